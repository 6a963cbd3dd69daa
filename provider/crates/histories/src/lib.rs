//! Seeded histories of chart edits, runs and troubles, and the laws that hold in all of them.
//!
//! A [`Level`] is a cluster with davit in front of it: a model in memory, or a real API server.

pub mod chart;
pub mod event;
mod laws;

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;

use crate::chart::Chart;
use crate::event::{Event, History, Run, Trouble};
pub use crate::laws::check;

/// A debug build of the executor nearly fills a thread's default stack.
const STACK_BYTES: usize = 16 << 20;

/// What a run has said and done.
#[derive(Debug, Default)]
pub struct Outcome {
    pub error: Option<String>,
    /// The summary, the warnings and all other messages.
    pub output: String,
    /// The writes that the run's plan does not name.
    pub unplanned: Vec<String>,
}

pub trait Level {
    fn namespace(&self) -> &str;
    /// Those objects of the namespace that a history can make, with the Secrets of the release's record.
    fn objects(&mut self) -> Vec<Value>;
    fn up(&mut self, chart: &Chart, run: &Run) -> Outcome;
    fn destroy(&mut self, trouble: Trouble) -> Outcome;
    /// Rolls back by hand. `None` at a level that stores no earlier revisions.
    fn go_back(&mut self, _: Trouble) -> Option<Outcome> {
        None
    }
    /// What a plan for `chart` would still do.
    fn work_left(&mut self, chart: &Chart, run: &Run) -> Option<String>;
    /// Has the engine lose its state, and with it the owner token.
    fn lose_state(&mut self);
    /// Restores the release's record into another namespace, and uninstalls it there.
    fn uninstall_copy(&mut self) -> Outcome;
    fn create(&mut self, object: Value);
    /// A person's merge patch of a live object.
    fn patch(&mut self, live: &Value, patch: Value);
    fn delete(&mut self, live: &Value);
}

/// Checks as many histories as the variable `count_variable` asks for, from the seed in `SEED` on.
///
/// # Panics
///
/// With the shrunk form of the first history that breaks a law.
pub fn check_many<L: Level>(count_variable: &str, sample: u64, threads: usize, level: impl Fn(&History) -> L + Sync) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a whole number"));
    let first = number("SEED").unwrap_or(0);
    let (next, end) = (AtomicU64::new(first), first + number(count_variable).unwrap_or(sample));
    let fault = |history: &History| check(&mut level(history), history).err();
    let failure = Mutex::new(None);
    let work = || {
        while let seed = next.fetch_add(1, Ordering::Relaxed)
            && seed < end
        {
            if let Some(found) = fault(&History::draw(seed)) {
                next.store(end, Ordering::Relaxed);
                failure.lock().unwrap().get_or_insert((seed, found));
            }
        }
    };
    let thread = || std::thread::Builder::new().stack_size(STACK_BYTES);
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(thread().spawn_scoped(scope, work).unwrap())));
    if let Some((seed, found)) = failure.into_inner().unwrap() {
        eprintln!("seed {seed} breaks a law, and is being shrunk: {found}");
        let (history, found) = shrink(History::draw(seed), found, fault);
        panic!("{found}\nReplay with SEED={seed} {count_variable}=1. Shrunk, the history is:\n{history}");
    }
}

/// Leaves out each event, and then each trouble, without which the same law still breaks.
fn shrink(mut history: History, mut found: String, fault: impl Fn(&History) -> Option<String>) -> (History, String) {
    let law = |fault: &str| fault.split(':').next().map(str::to_owned);
    for index in (0..history.events.len()).rev() {
        let (mut shorter, mut calmer) = (history.clone(), history.clone());
        shorter.events.remove(index);
        if let Event::Up(Run { trouble, .. }) | Event::Destroy(trouble) | Event::GoBack(trouble) =
            &mut calmer.events[index]
        {
            *trouble = Trouble::None;
        }
        let mut simpler = [shorter, calmer].into_iter().filter(|simpler| *simpler != history);
        let same = simpler.find_map(|it| fault(&it).filter(|fault| law(fault) == law(&found)).map(|fault| (it, fault)));
        (history, found) = same.unwrap_or((history, found));
    }
    (history, found)
}
