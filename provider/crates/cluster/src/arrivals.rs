//! Whether any object that this process awaits is still coming up, since a crashing pod may only be waiting for that.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use crate::lock;

/// How many objects are coming up, and when the last one stopped doing so.
#[derive(Default)]
pub(crate) struct Arrivals(Mutex<(usize, Option<Instant>)>);

/// One object that is coming up, until this is dropped.
pub(crate) struct Arrival {
    all: Arc<Arrivals>,
    /// Whether the object has turned ready. Only then can it have given another what that lacked.
    pub(crate) has_arrived: bool,
}

impl Arrivals {
    pub(crate) fn add(self: &Arc<Self>) -> Arrival {
        lock(&self.0).0 += 1;
        Arrival { all: self.clone(), has_arrived: false }
    }

    /// Zero while an object other than `own` is coming up, and `None` if none has come up.
    pub(crate) fn since_last(&self, own: Option<&Arrival>) -> Option<Duration> {
        let (count, last) = *lock(&self.0);
        if count > usize::from(own.is_some()) { Some(Duration::ZERO) } else { last.map(|at| at.elapsed()) }
    }
}

impl Drop for Arrival {
    fn drop(&mut self) {
        let (count, last) = &mut *lock(&self.all.0);
        *count -= 1;
        *last = self.has_arrived.then(Instant::now).or(*last);
    }
}
