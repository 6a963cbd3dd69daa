//! Counts the Constructs that are under way, for the sake of `--continue-on-error`.
//!
//! A chart whose child has failed must fail too, or the engine would create what depends on it. But a current engine ends
//! the whole run at a Construct's error, so that error waits for the other charts.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;
use tonic::{Code, Status};

use crate::failure::failed;

/// How long the program may need to declare a chart that has waited for another.
const PAUSE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Charts(watch::Sender<usize>);

/// The engine reports a child's failure, and does not end the run, only under `--continue-on-error`.
pub fn child_failed(name: &str) -> Status {
    Status::aborted(format!("{name} did not succeed"))
}

impl Charts {
    pub async fn run<T>(&self, construct: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
        self.0.send_modify(|running| *running += 1);
        let result = construct.await;
        self.0.send_modify(|running| *running -= 1);
        match result {
            Err(status) if status.code() == Code::Aborted => {
                let mut running = self.0.subscribe();
                loop {
                    let is_idle = *running.borrow_and_update() == 0;
                    if timeout(PAUSE, running.changed()).await.is_err() && is_idle {
                        return Err(failed(status.message()));
                    }
                }
            }
            other => other,
        }
    }
}
