//! Checks the release that is to take another's place, while the other still stands.

use davit_cluster::Cluster;
use davit_plan::model::action::Purpose;
use davit_plan::model::error::Result;
use davit_plan::model::key::ReleaseId;
use davit_plan::model::report::Report;
use davit_plan::model::spec::Spec;

use crate::prepare::{Vacated, prepare_after};
use crate::run::teardown::DestroyPlan;

/// Fails if `spec` could not be installed once `owner`'s release `old` has been destroyed, and names what that deletes.
pub async fn check_replacement(
    cluster: &Cluster,
    spec: Spec,
    old: &ReleaseId,
    owner: &str,
    report: &Report,
) -> Result<()> {
    let mut vacated = Vacated::default();
    if let Some(destroy) = DestroyPlan::read(cluster, old, Some(owner), false, report).await? {
        destroy.warn(report);
        let deleted = destroy.plan.removals.into_iter().filter(|removal| removal.deletes());
        vacated = Vacated { release: Some(old.clone()), objects: deleted.map(|removal| removal.key).collect() };
    }
    let prepared =
        prepare_after(Some(cluster), spec, Purpose::Preview, vacated, Default::default(), &Report::silent()).await?;
    prepared.admit(None)?;
    prepared.dry_run(Some(cluster), report).await.map(drop)
}
