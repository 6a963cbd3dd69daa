//! Sets of numbers that fit in 24 bits, so that marks stay small and `Copy`.
//!
//! A set is empty (0), one number, or the union of two sets in a table. What a set means depends on no render, so one
//! table serves the whole process, and rendering a chart again adds nothing to it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

/// Sets from here on are unions.
const FIRST_UNION: u32 = 1 << 23;
/// This bounds the table's memory. Past it a union is its first part, and the data keeps all of its flags.
const MOST_UNIONS: usize = 1 << 20;

#[derive(Default)]
struct Unions {
    parts: Vec<[u32; 2]>,
    sets: HashMap<[u32; 2], u32>,
}

impl Unions {
    fn parts(&self, set: u32) -> Option<[u32; 2]> {
        self.parts.get(set.checked_sub(FIRST_UNION)? as usize).copied()
    }
}

fn unions() -> MutexGuard<'static, Unions> {
    static UNIONS: LazyLock<Mutex<Unions>> = LazyLock::new(Mutex::default);
    UNIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn one(number: usize) -> u32 {
    u32::try_from(number + 1).ok().filter(|set| *set < FIRST_UNION).unwrap_or(0)
}

#[cold]
pub(crate) fn union(a: u32, b: u32) -> u32 {
    let (pair, mut unions) = ([a.max(b), a.min(b)], unions());
    if unions.parts(pair[0]).is_some_and(|parts| parts.contains(&pair[1])) {
        return pair[0];
    }
    if let Some(set) = unions.sets.get(&pair) {
        return *set;
    }
    if unions.parts.len() == MOST_UNIONS {
        return pair[0];
    }
    let set = FIRST_UNION + unions.parts.len() as u32;
    unions.parts.push(pair);
    unions.sets.insert(pair, set);
    set
}

pub(crate) fn members(set: u32) -> BTreeSet<usize> {
    let (unions, mut pending, mut seen, mut members) = (unions(), vec![set], HashSet::new(), BTreeSet::new());
    while let Some(set) = pending.pop() {
        match unions.parts(set) {
            Some(parts) => pending.extend(parts.into_iter().filter(|part| seen.insert(*part))),
            None => members.extend((set as usize).checked_sub(1)),
        }
    }
    members
}
