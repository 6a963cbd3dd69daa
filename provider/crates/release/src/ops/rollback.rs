//! Restores the deployed revision after an upgrade has failed, or undoes a first install. The run still fails.

use std::sync::Arc;

use davit_cluster::Cluster;
use davit_plan::model::action::Action;
use davit_plan::model::draft::Draft;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::history::{Head, ReleaseHistory, Stored};
use davit_plan::model::record::{Record, Status};
use davit_plan::model::report::Report;
use davit_plan::model::revision::Revision;
use davit_plan::model::snapshot::Snapshot;
use davit_plan::plan::release::plan;
use davit_plan::plan::steps::Restoring;
use davit_plan::plan::undo::{reason_not_to_undo, spare_older_objects};
use davit_plan::plan::warnings::warnings;
use tokio_util::sync::CancellationToken;

use crate::execute::Executor;
use crate::prepare::dry_run::CheckedPlan;
use crate::prepare::observe::observe_objects;
use crate::prepare::prepared::PreparedPlan;

/// Rolls back the run of `failed` if its inputs ask for that, and says what came of it.
///
/// The rollback's executor goes into `next`, as it is the one to close the run.
pub async fn roll_back(
    failed: &CheckedPlan,
    executor: &Executor,
    cluster: &Cluster,
    stop: &CancellationToken,
    next: &mut Option<Executor>,
) -> Option<String> {
    let (inputs, is_install, session) = (&failed.spec.inputs, failed.action == Action::Install, executor.session()?);
    let is_wanted = inputs.atomic == Some(true) || (!is_install && inputs.rollback_on_failure == Some(true));
    if !is_wanted || failed.action == Action::Keep || session.writer.record().status != Status::Pending {
        return None;
    }
    // An install goes back to a revision with no objects, so that data is kept as when it leaves a chart. The record
    // stays, as it holds the generated passwords that such data was written with.
    let nothing = Revision::default();
    let target = match failed.snapshot.history.deployed() {
        _ if is_install => match reason_not_to_undo(&failed.snapshot) {
            Some(doubt) => return Some(format!("The install was not undone, as {doubt}")),
            None => &nothing,
        },
        None => return Some("Nothing was rolled back, as davit has deployed no earlier revision".into()),
        Some(deployed) => deployed,
    };
    let restored = async {
        executor.settle_jobs().await?;
        let record = session.writer.record().clone();
        let plan = plan_rollback(failed, record, target, cluster).await?;
        let rollback = next.insert(executor.followed_by(Arc::clone(&plan.plan), stop));
        if let Err(error) = rollback.finish(&Report::silent()).await {
            rollback.keep_evidence(&error).await;
            return Err(error);
        }
        let refused = rollback.unrestored().into_iter().map(|refusal| format!("This was not restored: {refusal}"));
        Result::<_>::Ok(
            warnings(&plan, &plan.snapshot)
                .into_iter()
                .chain(refused)
                .map(|line| format!("\n{line}"))
                .collect::<String>(),
        )
    };
    Some(match (restored.await, is_install) {
        (Ok(notes), true) => format!("The install was undone, as `atomic` asks{notes}"),
        (Ok(notes), false) => format!("Rolled back to revision {}{notes}", target.number),
        (Err(second), true) => format!("Undoing the install failed too: {second}"),
        (Err(second), false) => format!("The rollback to revision {} failed too: {second}", target.number),
    })
}

/// A snapshot of the record that the run of `failed` has left, with no object read yet.
pub fn snapshot_after(failed: &CheckedPlan, record: Record) -> Snapshot {
    // The session does the writing, so the head's version is of no use here.
    let stored = Some(Stored {
        head: Head::unsaved(record),
        deployed: failed.snapshot.history.stored.as_ref().and_then(|stored| stored.deployed.clone()),
        attempt: Some(Arc::new(failed.revision.clone())),
    });
    let history = ReleaseHistory { stored, ..ReleaseHistory::default() };
    Snapshot::new(failed.release.clone(), failed.digest_key().into(), history)
}

async fn plan_rollback(
    failed: &CheckedPlan,
    record: Record,
    target: &Revision,
    cluster: &Cluster,
) -> Result<CheckedPlan> {
    // Not every record of format 1 holds what the transforms made.
    let is_lost =
        |key| failed.snapshot.entry(key).is_some_and(|it| it.transformed) && !target.transformed.contains_key(key);
    if let Some(object) = target.objects.iter().find(|object| is_lost(&object.key)) {
        return Err(ErrorKind::Input.error(format_args!(
            "{} is transformed, and the record has only the chart's version of it",
            object.key.title()
        )));
    }
    let (spec, mut snapshot) = (failed.spec.clone(), snapshot_after(failed, record));
    let draft = Draft {
        revision: Revision { is_install: false, ..target.clone() },
        action: Action::Rollback,
        is_shape_unknown: false,
    };
    observe_objects(cluster, &spec, &mut snapshot, &draft, Default::default()).await?;
    let mut plan = plan(&spec, &snapshot, draft)?;
    if failed.action == Action::Install {
        spare_older_objects(&mut plan, &failed.snapshot);
    } else {
        plan.opening.restoring = Some(Restoring { number: failed.revision.number + 1, by_hand: None });
    }
    // What the failed run was not to delete on its own word, neither is its rollback.
    for removal in &mut plan.removals {
        removal.by = failed.removals.iter().find(|it| it.key == removal.key).map_or(removal.by, |it| it.by);
    }
    PreparedPlan::new(plan, spec, snapshot, failed.scrubber.clone()).dry_run(Some(cluster), &Report::silent()).await
}
