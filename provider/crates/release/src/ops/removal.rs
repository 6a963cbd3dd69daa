//! Deletions that an engine asks for and for which this process holds no plan: after a failed install, with `--target`,
//! and when a transform renames an object. Each is planned on its own, by the same rules.

use davit_cluster::Cluster;
use davit_plan::model::error::Result;
use davit_plan::model::history::{Head, Stored};
use davit_plan::model::keep::Guard;
use davit_plan::model::key::{Key, ReleaseId};
use davit_plan::model::kinds::Group;
use davit_plan::model::object::Object;
use davit_plan::model::record::{Entry, Record};
use davit_plan::model::report::Report;
use davit_plan::model::spec::DEFAULT_TIMEOUT;
use davit_plan::plan::deletion::Cause;
use davit_plan::plan::destroy::{destroy_rules, plan_destroy};
use davit_plan::plan::removals::RemovalPlanner;
use davit_plan::plan::steps::{Fate, Moment, Removal};

use crate::live::remove::Remover;
use crate::prepare::observe::observe_stored;
use crate::storage::store::{read_head, read_stored};

/// Deletes one object of a release, if the release and the object are still `owner`'s.
///
/// `is_destroy` tells a destroy from an update, in which the object has left the chart.
pub async fn remove_object(
    cluster: &Cluster,
    release: &ReleaseId,
    owner: &str,
    object: &Object,
    is_destroy: bool,
    report: &Report,
) -> Result<()> {
    let key = &object.key;
    // Only the revisions tell which of a namespace's claims are the release's own.
    let is_namespace = object.group == Group::Namespaces;
    let stored = match is_namespace {
        true => read_stored(cluster, release).await?,
        false => read_head(cluster, release).await?.map(|head| Stored { head, deployed: None, attempt: None }),
    };
    if stored.as_ref().is_some_and(|stored| stored.record().owner != owner) {
        return Ok(());
    }
    // Without a record nothing says that the chart still declared the object.
    let is_destroy = is_destroy && stored.is_some();
    let is_recorded = stored.is_some();
    let mut stored = stored.unwrap_or_else(|| unrecorded(owner));
    stored.head.record.inventory.entry(key.clone()).or_insert_with(|| Entry::new(object, false));
    let record = stored.record().clone();

    // After a failed install the engine holds no step that would start the destroy. The pod of a failed hook holds the
    // claims that it mounted, and what a hook has left may need a workload to serve it.
    let is_in_the_way =
        key.is("", "PersistentVolumeClaim") || (record.deployed.is_none() && object.group == Group::Workloads);
    let hooks_go_first = is_destroy && record.attempt.is_some() && is_in_the_way;
    let (cluster, timeout) = (&cluster.with_patience(record.settings.timeout()), record.settings.timeout());
    let is_chosen = |other: &Key, is_hook| other == key || is_namespace || (is_hook && hooks_go_first);
    let snapshot = observe_stored(cluster, release, stored, is_chosen).await?;

    let mut rules = destroy_rules(&snapshot);
    let mut removals = if hooks_go_first { plan_destroy(&snapshot, &record, true).removals } else { Vec::new() };
    removals.retain(|removal| removal.moment == Moment::BeforeWorkloads);
    let cause = if is_destroy { Cause::Destroyed } else { Cause::Pruned { used_by: None } };
    let entry = Entry { is_hook: false, ..record.inventory[key].clone() };
    let planner = RemovalPlanner::new(&snapshot, &rules.consent);
    let removal = planner.plan(key, &entry, snapshot.live(key), Guard::None, cause);
    if let Removal { fate: Fate::Keep { reason, .. }, .. } = &removal {
        report.info(format!("it is kept, as {reason}"));
    }
    // Without a record nothing says whose the release is, so only the token on the object counts.
    rules.claimant.release.take_if(|_| !is_recorded);
    let remover = Remover { cluster, claimant: &rules.claimant, timeout, report };
    remover.remove_all(removals.iter().collect()).await?;
    // The release's own namespace goes with the record.
    if !(is_namespace && key.name == release.namespace) {
        remover.remove(&removal).await?;
    }
    Ok(())
}

fn unrecorded(owner: &str) -> Stored {
    let mut record = Record { owner: owner.into(), ..Record::new(String::new()) };
    record.settings.timeout_seconds = DEFAULT_TIMEOUT.as_secs();
    Stored { head: Head { record, resource_version: String::new() }, deployed: None, attempt: None }
}
