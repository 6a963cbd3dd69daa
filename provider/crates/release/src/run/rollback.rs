//! Restores the deployed revision after an upgrade has failed. The run still fails.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::{Pruning, Run};
use crate::prepare::diff_live;
use crate::prepare::prepared::Plan;
use crate::storage::history::ReleaseHistory;
use crate::storage::session::Session;
use davit_plan::model::action::Action;
use davit_plan::model::action::Change;
use davit_plan::model::error::{Error, ErrorKind, Result};
use davit_plan::model::record::{Progress, Status};
use davit_plan::model::report::Report;
use davit_plan::model::revision::Revision;
use davit_plan::plan::phases::lay_out_rollback;

impl Run {
    /// Rolls back if the inputs ask for it, and adds the outcome to `error`.
    ///
    /// The future is boxed because a rollback is itself a run, whose steps can fail.
    pub(super) fn roll_back(&self, error: Error) -> BoxFuture<'_, Error> {
        Box::pin(async move {
            let is_wanted =
                self.plan.spec.inputs.rollback_on_failure == Some(true) && self.plan.action == Action::Upgrade;
            // An interrupted run is resumed, and one that has lost its record has no right to go on.
            let is_possible = self.is_open() && !matches!(error.kind, ErrorKind::Stopped | ErrorKind::Record);
            let Some(session) = self.session.get().filter(|_| is_wanted && is_possible) else { return error };
            let outcome = match self.plan.history.stored.as_ref().and_then(|stored| stored.deployed.as_ref()) {
                _ if session.writer.record().status != Status::Failed => return error,
                None => "Nothing was rolled back, as davit has deployed no earlier revision".into(),
                Some(deployed) => match self.restore(session, deployed).await {
                    Ok(()) => format!("Rolled back to revision {}", deployed.number),
                    Err(second) => format!("The rollback to revision {} failed too: {second}", deployed.number),
                },
            };
            error.kind.error(format_args!("{error}\n{outcome}"))
        })
    }

    async fn restore(&self, session: &Arc<Session>, deployed: &Revision) -> Result<()> {
        let report = Report::silent();
        self.settle_jobs(session).await?;
        // From here on a rerun cannot resume the attempt, as what its hooks did may have been undone.
        session.writer.record().progress = Progress { id: davit_plan::model::digest::token()?, ..Progress::default() };
        session.writer.save().await?;

        // An engine deletes nothing in a run that has failed.
        let pruning = if self.pruning == Pruning::Engine { Pruning::Engine } else { Pruning::Ours };
        let run = Run::new(self.plan_rollback(session, deployed).await?, &self.cluster, pruning, &self.interrupt);
        run.set_owner(&session.claimant.owner);
        run.session.get_or_init(async || Arc::clone(session)).await;
        run.execute_phases(&report).await?;
        run.await_ready(u32::MAX, |_| true, &report).await?;
        run.prune(session, |_, _| true, &report).await?;
        run.settle_jobs(session).await?;
        // The attempt stays stored, and with it the values that it generated.
        session.writer.record().status = Status::Deployed;
        session.writer.save().await
    }

    async fn plan_rollback(&self, session: &Session, deployed: &Revision) -> Result<Plan> {
        let (failed, mut spec, mut stored) = (&self.plan, self.plan.spec.clone(), self.plan.history.stored.clone());
        spec.inputs.rollback_on_failure = None;
        if let Some(stored) = &mut stored {
            (stored.head.record, stored.attempt) = (session.writer.record().clone(), None);
        }
        let mut plan = Plan {
            release: failed.release.clone(),
            phases: lay_out_rollback(deployed, &spec),
            spec,
            action: Action::Upgrade,
            revision: Revision { is_install: false, ..deployed.clone() },
            is_shape_unknown: false,
            changes: Vec::new(),
            digest_key: failed.digest_key.clone(),
            scrubber: failed.scrubber.clone(),
            history: ReleaseHistory { stored, ..ReleaseHistory::default() },
            unknowns: Default::default(),
            rendering: None,
            live: Default::default(),
            outside: Vec::new(),
        };
        diff_live(&self.cluster, &mut plan).await?;
        for (object, change) in plan.revision.objects.iter().zip(&mut plan.changes) {
            // Not every record of format 1 holds what the transforms made.
            let entry = failed.record().and_then(|record| record.inventory.get(&object.key));
            if entry.is_some_and(|entry| entry.transformed) && !deployed.transformed.contains_key(&object.key) {
                return Err(ErrorKind::Input.error(format_args!(
                    "{} is transformed, and the record has only the chart's version of it",
                    object.key.title()
                )));
            }
            // Objects may already be stored with a CRD's new fields, which the old schema would drop.
            if object.key.is_crd() && *change != Change::Create {
                *change = Change::Foreign;
            }
        }
        Ok(plan)
    }
}
