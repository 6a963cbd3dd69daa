//! Deletes the objects that a failed upgrade has added, where no rollback does. The run still fails.

use std::sync::{Arc, Mutex};

use davit_cluster::Cluster;
use davit_plan::model::action::Action;
use davit_plan::model::draft::Draft;
use davit_plan::model::error::Result;
use davit_plan::model::record::Status;
use davit_plan::model::report::{Level, Report};
use davit_plan::model::sync::lock;
use davit_plan::plan::cleanup::{added, plan_cleanup, staying};
use davit_plan::plan::steps::{Fate, Removal};
use tokio_util::sync::CancellationToken;

use super::rollback::snapshot_after;
use crate::execute::Executor;
use crate::prepare::dry_run::CheckedPlan;
use crate::prepare::observe::observe_objects;

/// Cleans up after the run of `failed` if its inputs ask for that, and says what came of it.
///
/// The cleanup's executor goes into `next`, as it is the one to close the run.
pub async fn clean_up(
    failed: &CheckedPlan,
    executor: &Executor,
    cluster: &Cluster,
    stop: &CancellationToken,
    next: &mut Option<Executor>,
) -> Option<String> {
    let (session, added) = (executor.session()?, added(&failed.revision, &failed.snapshot));
    let is_wanted = failed.spec.cleans_up && failed.action == Action::Upgrade && !added.is_empty();
    if !is_wanted || session.writer.record().status != Status::Pending {
        return None;
    }
    let cleaned = async {
        executor.settle_jobs().await?;
        let record = session.writer.record().clone();
        let (mut after, mut spec) = (snapshot_after(failed, record), failed.spec.clone());
        // The plan has no consent to lose data, so all that may hold some has to be read.
        (spec.delete_data, spec.inputs.delete_crds) = Default::default();
        let revision = staying(&failed.revision, &added);
        let draft = Draft { revision, action: Action::Rollback, is_shape_unknown: false };
        observe_objects(cluster, &spec, &mut after, &draft, Default::default()).await?;
        let plan = Arc::new(plan_cleanup(failed, &added, &after));

        let kept = Arc::new(Mutex::new(Vec::from_iter(plan.removals.iter().filter_map(why_kept))));
        let spared = Arc::clone(&kept);
        let report =
            Report::new(move |level, text| lock(&spared).extend((level == Level::Warning).then(|| text.into())));
        next.insert(executor.followed_by(Arc::clone(&plan), stop)).finish(&report).await?;
        let (all, kept) = (plan.removals.len(), lock(&kept).clone());
        let deleted = all.saturating_sub(kept.len());
        let outcome = format!("`cleanupOnFail` has deleted {deleted} of the {all} objects that the upgrade had added");
        Result::<_>::Ok((all > 0).then(|| [vec![outcome], kept].concat().join("\n")))
    };
    cleaned.await.unwrap_or_else(|second| Some(format!("`cleanupOnFail` failed too: {second}")))
}

fn why_kept(removal: &Removal) -> Option<String> {
    let Fate::Keep { reason, .. } = &removal.fate else { return None };
    Some(format!("{} is kept, as {reason}", removal.public_key.title()))
}
