//! A create keeps its Lease until the CLI has the answer. Should either process die sooner, the Lease stays, and tells
//! the next run that no state holds the new owner token.

use std::sync::Arc;
use std::time::Duration;

use davit_release::Lease;
use tokio::sync::RwLock;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

/// How long the CLI may need to receive an answer and write it to its state.
const DELIVERY: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub struct Handovers {
    /// Cancelled when the CLI asks the plugin to end, by when it has every answer.
    dismissed: CancellationToken,
    /// Cancelled when the plugin ends, in whichever way.
    ended: CancellationToken,
    /// Each Lease that is still to be released holds it for reading.
    pending: Arc<RwLock<()>>,
}

impl Handovers {
    pub async fn release_after_answer(&self, lease: Lease) {
        let Self { dismissed, ended, pending } = self.clone();
        let pending = pending.read_owned().await;
        tokio::spawn(async move {
            if ended.run_until_cancelled(timeout(DELIVERY, dismissed.cancelled())).await.is_some() {
                lease.release().await;
            }
            drop(pending);
        });
    }

    /// Releases what is left. The CLI waits for its Shutdown call, but kills the plugin two seconds after that.
    pub async fn finish(&self) {
        self.dismissed.cancel();
        drop(self.pending.write().await);
    }

    /// Leaves the Leases that are left to expire.
    pub fn abandon(&self) {
        self.ended.cancel();
    }
}
