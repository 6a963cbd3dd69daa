//! What a tracker keeps about its pods' logs: the latest crash, and the reads that are under way.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use davit_readiness::Crash;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::timeout;

/// The latest crash seen.
#[derive(Clone)]
pub(crate) struct Evidence {
    pub(crate) pod: Arc<Value>,
    pub(crate) crash: Crash,
    /// From this attempt, or from an earlier one if this one's could not be read. It is not scrubbed yet.
    pub(crate) log: Vec<String>,
}

#[derive(Default)]
pub(crate) struct LogState {
    pub(crate) evidence: Mutex<Option<Evidence>>,
    /// The attempts that have been streamed: pod uid, container and restart count.
    pub(crate) streamed: Mutex<HashSet<(String, String, i64)>>,
    pub(crate) streams: Busy,
    pub(crate) captures: Busy,
}

/// Counts running tasks.
#[derive(Default)]
pub(crate) struct Busy(watch::Sender<usize>);

impl Busy {
    pub(crate) fn count(&self) -> usize {
        *self.0.borrow()
    }

    pub(crate) fn begin(&self) {
        self.0.send_modify(|count| *count += 1);
    }

    pub(crate) fn end(&self) {
        self.0.send_modify(|count| *count -= 1);
    }

    pub(crate) async fn idle(&self, limit: Duration) {
        // A log that is late is left out.
        let _ = timeout(limit, self.0.subscribe().wait_for(|count| *count == 0)).await;
    }
}
