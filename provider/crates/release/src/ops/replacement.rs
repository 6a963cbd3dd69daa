//! Checks the release that is to take another's place, while the other still stands.

use davit_cluster::Cluster;
use davit_plan::model::action::Purpose;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::key::{Key, ReleaseId};
use davit_plan::model::report::Report;
use davit_plan::model::spec::Spec;

use super::destroy::DestroyPlan;
use crate::live::address::Versioned;
use crate::prepare::{Vacated, prepare_after};

/// Fails if `spec` could not be installed once `owner`'s release `old` has been destroyed, and names what that deletes.
///
/// `is_namespace_declared` says whether another resource of the same plan makes a namespace.
pub async fn check_replacement(
    cluster: &Cluster,
    spec: Spec,
    old: &ReleaseId,
    owner: &str,
    is_namespace_declared: impl Fn(&str) -> bool,
    report: &Report,
) -> Result<()> {
    let (mut vacated, mut kept, mut finalized) = (Vacated::default(), Vec::new(), Vec::new());
    if let Some(destroy) = DestroyPlan::read(cluster, old, Some(owner), Default::default(), report).await? {
        destroy.warn(report);
        kept.extend(destroy.kept_data().map(|removal| (removal.key.clone(), removal.public_key.title())));
        finalized.extend(destroy.finalized().map(|removal| (removal.key.clone(), removal.public_key.title())));
        let deleted = destroy.plan.removals.into_iter().filter(|removal| removal.deletes());
        vacated = Vacated { release: Some(old.clone()), objects: deleted.map(|removal| removal.key).collect() };
    }
    let prepared =
        prepare_after(Some(cluster), spec, Purpose::Preview, vacated, Default::default(), &Report::silent()).await?;
    prepared.admit(None)?;
    let is_left = |key: &Key| {
        let is_adopted = prepared.spec.may_adopt() && prepared.revision.uses_claim(key);
        !is_adopted && !prepared.rules.consent.covers(key)
    };
    let is_renamed = prepared.release != *old && prepared.spec.is_release_known();
    if let Some((_, title)) = finalized.iter().find(|(key, _)| is_renamed && !prepared.rules.consent.covers(key)) {
        return Err(ErrorKind::Input.error(format_args!(
            "release {old} would become {}, which deletes {title} and whatever its operator keeps for it. Undo the \
             change of `name` or `namespace`, or list the object in `deleteData`",
            prepared.release
        )));
    }
    if let Some((_, title)) = kept.iter().find(|(key, _)| is_renamed && is_left(key)) {
        return Err(ErrorKind::Input.error(format_args!(
            "release {old} would become {}, and leave its data behind in {title}. Undo the change of `name` or \
             `namespace`. If the new release uses the same claims, set `adopt` for one run. To start afresh, list the \
             data in `deleteData`",
            prepared.release
        )));
    }
    let name = &prepared.release.namespace;
    let is_needed =
        prepared.opening.namespace.is_none() && prepared.spec.is_release_known() && !is_namespace_declared(name);
    if is_needed && cluster.get(&Key::new("v1", "Namespace", "", name).at("v1")).await.is_ok_and(|live| live.is_none())
    {
        return Err(ErrorKind::Input.error(format_args!(
            "namespace {name} does not exist, and release {old} would be destroyed before the install finds that out. \
             Create the namespace first, or set `createNamespace`"
        )));
    }
    prepared.dry_run(Some(cluster), report).await.map(drop)
}
