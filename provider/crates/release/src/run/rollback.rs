//! Restores the deployed revision after an upgrade has failed, or undoes a first install. The run still fails.

use std::sync::Arc;

use davit_plan::model::action::Action;
use davit_plan::model::digest;
use davit_plan::model::draft::Draft;
use davit_plan::model::error::{Error, ErrorKind, Result};
use davit_plan::model::history::{Head, ReleaseHistory, Stored};
use davit_plan::model::record::{Progress, Status};
use davit_plan::model::report::Report;
use davit_plan::model::revision::Revision;
use davit_plan::model::snapshot::Snapshot;
use davit_plan::plan::inventory::enter_plan;
use davit_plan::plan::release::plan;
use davit_plan::plan::undo::{reason_not_to_undo, spare_older_objects};
use davit_plan::plan::warnings::warnings;
use futures::future::BoxFuture;

use super::{Pruning, Run};
use crate::prepare::dry_run::CheckedPlan;
use crate::prepare::observe::observe_objects;
use crate::prepare::prepared::PreparedPlan;
use crate::storage::session::Session;

impl Run {
    /// Rolls back if the inputs ask for it, and adds the outcome to `error`.
    ///
    /// The future is boxed because a rollback is itself a run, whose steps can fail.
    pub(super) fn roll_back(&self, error: Error) -> BoxFuture<'_, Error> {
        Box::pin(async move {
            let inputs = &self.plan.spec.inputs;
            let is_wanted = match self.plan.action {
                Action::Install => inputs.atomic == Some(true),
                Action::Upgrade => inputs.atomic == Some(true) || inputs.rollback_on_failure == Some(true),
                _ => false,
            };
            // An interrupted run is resumed, and one that has lost its record has no right to go on.
            let is_possible = self.is_open() && !matches!(error.kind, ErrorKind::Stopped | ErrorKind::Record);
            let Some(session) = self.session.get().filter(|_| is_wanted && is_possible) else { return error };
            let outcome = match self.plan.snapshot.history.deployed() {
                _ if session.writer.record().status != Status::Failed => return error,
                _ if self.plan.action == Action::Install => self.undo_install(session).await,
                None => "Nothing was rolled back, as davit has deployed no earlier revision".into(),
                Some(deployed) => match self.restore(session, deployed).await {
                    Ok(notes) => {
                        [vec![format!("Rolled back to revision {}", deployed.number)], notes].concat().join("\n")
                    }
                    Err(second) => format!("The rollback to revision {} failed too: {second}", deployed.number),
                },
            };
            error.kind.error(format_args!("{error}\n{outcome}"))
        })
    }

    /// Rolls back to a revision with no objects, so that data is kept as when it leaves a chart.
    ///
    /// The record stays, as it holds the generated passwords that such data was written with.
    async fn undo_install(&self, session: &Arc<Session>) -> String {
        if let Some(doubt) = reason_not_to_undo(&self.plan.snapshot) {
            return format!("The install was not undone, as {doubt}");
        }
        match self.restore(session, &Revision::default()).await {
            Ok(notes) => [vec!["The install was undone, as `atomic` asks".into()], notes].concat().join("\n"),
            Err(second) => format!("Undoing the install failed too: {second}"),
        }
    }

    /// Returns the warnings of the rollback's plan.
    async fn restore(&self, session: &Arc<Session>, deployed: &Revision) -> Result<Vec<String>> {
        let report = Report::silent();
        self.settle_jobs(session).await?;
        let plan = self.plan_rollback(session, deployed).await?;
        {
            let mut record = session.writer.record();
            // From here on a rerun cannot resume the attempt, as what its hooks did may have been undone.
            record.progress = Progress { id: digest::token()?, ..Progress::default() };
            enter_plan(&mut record, &plan, &plan.snapshot);
            // A Job that is missing for this reason has to run again.
            for removal in plan.removals.iter().filter(|removal| removal.listed_as().is_none()) {
                record.inventory.entry(removal.key.clone()).and_modify(|entry| entry.finished = None);
            }
        }
        session.writer.save().await?;

        // An engine deletes nothing in a run that has failed.
        let run = Run::new(plan, &self.cluster, Pruning::Ours, &self.interrupt);
        run.set_owner(&session.claimant.owner);
        run.session.get_or_init(async || Arc::clone(session)).await;
        run.execute_phases(&report).await?;
        run.await_ready(u32::MAX, |_| true, &report).await?;
        run.prune(session, &report).await?;
        run.settle_jobs(session).await?;
        // The attempt stays stored, and with it the values that it generated.
        if self.plan.action != Action::Install {
            session.writer.record().status = Status::Deployed;
        }
        session.writer.save().await?;
        let refused = run.state().objects.values().filter_map(|state| state.unrestored.clone()).collect::<Vec<_>>();
        let refused = refused.into_iter().map(|refusal| format!("This was not restored: {refusal}"));
        Ok(warnings(&run.plan, &run.plan.snapshot).into_iter().chain(refused).collect())
    }

    async fn plan_rollback(&self, session: &Session, deployed: &Revision) -> Result<CheckedPlan> {
        let failed = &self.plan;
        // Not every record of format 1 holds what the transforms made.
        let is_lost = |key| {
            failed.snapshot.entry(key).is_some_and(|it| it.transformed) && !deployed.transformed.contains_key(key)
        };
        if let Some(object) = deployed.objects.iter().find(|object| is_lost(&object.key)) {
            return Err(ErrorKind::Input.error(format_args!(
                "{} is transformed, and the record has only the chart's version of it",
                object.key.title()
            )));
        }
        let mut spec = failed.spec.clone();
        (spec.inputs.rollback_on_failure, spec.inputs.atomic) = (None, None);
        // The session does the writing, so the head's version is of no use here.
        let stored = Some(Stored {
            head: Head { record: session.writer.record().clone(), resource_version: String::new() },
            deployed: failed.snapshot.history.stored.as_ref().and_then(|stored| stored.deployed.clone()),
            attempt: Some(Arc::new(self.retransformed().unwrap_or_else(|| failed.revision.clone()))),
        });
        let history = ReleaseHistory { stored, ..ReleaseHistory::default() };
        let mut snapshot = Snapshot::new(failed.release.clone(), failed.digest_key().into(), history);
        let revision = Revision { is_install: false, ..deployed.clone() };
        let draft = Draft { revision, action: Action::Rollback, is_shape_unknown: false };
        observe_objects(&self.cluster, &mut snapshot, &draft, Default::default()).await?;
        let (mut plan, scrubber) = (plan(&spec, &snapshot, draft)?, failed.scrubber.clone());
        if failed.action == Action::Install {
            spare_older_objects(&mut plan, &failed.snapshot);
        }
        PreparedPlan::new(plan, spec, snapshot, scrubber).dry_run(Some(&self.cluster), &Report::silent()).await
    }
}
