//! The texts that stand for data from the values, each under a number that fits in a mark.
//!
//! One table serves the whole process, and rendering a chart again adds nothing to it.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

/// The number of [`GENERAL`]. No text in the table has it.
pub(crate) const NONE: u32 = (1 << 24) - 1;
/// What stands for data that derives from several values at once.
pub const GENERAL: &str = "(values)";

#[derive(Default)]
struct Table {
    texts: Vec<Arc<str>>,
    numbers: HashMap<Arc<str>, u32>,
}

fn table() -> MutexGuard<'static, Table> {
    static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Numbers start at 1.
pub(crate) fn number(text: &str) -> u32 {
    let mut table = table();
    if let Some(number) = table.numbers.get(text) {
        return *number;
    }
    let Some(number) = u32::try_from(table.texts.len() + 1).ok().filter(|number| *number < NONE) else { return NONE };
    let text = Arc::<str>::from(text);
    table.texts.push(text.clone());
    table.numbers.insert(text, number);
    number
}

pub(crate) fn text(number: u32) -> Arc<str> {
    (number as usize).checked_sub(1).and_then(|at| table().texts.get(at).cloned()).unwrap_or_else(|| GENERAL.into())
}
