//! Shows a failed install or upgrade in `helm list` and `helm history`.

use std::time::Duration;

use davit_plan::model::action::Action;
use davit_plan::model::error::{Error, ErrorKind};
use davit_plan::model::record::Status;

use super::Run;
use crate::storage::helm;
use crate::storage::session::Session;

/// The run may have failed because the cluster is gone, and davit's own record has yet to be saved.
const TIME_LIMIT: Duration = Duration::from_secs(3);

impl Run {
    /// Nothing of davit's depends on this note, so a failure to write it does not hide the run's own error.
    pub(super) async fn show_failure_to_helm(&self, error: &Error) {
        let Some((session, rendering)) = self.session.get().zip(self.plan.rendering.as_ref()) else { return };
        // A run that has lost its record has no right to write.
        if self.plan.action == Action::Keep || !session.is_open() || error.kind == ErrorKind::Record {
            return;
        }
        let (Session { release, claimant, writer, .. }, revision) = (&**session, &self.plan.revision);
        let cluster = session.cluster.with_patience(Duration::ZERO);
        let is_rolled_back = writer.record().status == Status::Deployed;
        let write = async {
            match is_rolled_back {
                true => helm::forget_failure(&cluster, release, revision).await,
                false => {
                    helm::note_failure(&cluster, release, &claimant.owner, (revision, rendering), &error.message).await
                }
            }
        };
        let _ = tokio::time::timeout(TIME_LIMIT, write).await;
    }
}
