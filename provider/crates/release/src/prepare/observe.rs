//! Reads into a snapshot the objects that a plan has to know of.

use std::collections::HashMap;

use davit_cluster::Cluster;
use davit_plan::model::action::Action;
use davit_plan::model::draft::Draft;
use davit_plan::model::error::Result;
use davit_plan::model::foreign::as_edited;
use davit_plan::model::history::{ReleaseHistory, Stored};
use davit_plan::model::key::{Key, ReleaseId, is_terminating};
use davit_plan::model::record::Entry;
use davit_plan::model::replicas;
use davit_plan::model::revision::Revision;
use davit_plan::model::snapshot::Snapshot;
use davit_plan::model::spec::Spec;
use davit_plan::plan::deletion::Consent;
use davit_plan::plan::removals::leftovers;
use davit_plan::plan::scaling::has_count;
use davit_plan::plan::stale_pods::{holds_pods_back, may_have_stale_pods};

use serde_json::Value;

use crate::live::dependents::read_dependents;
use crate::live::pods::{read_orphans, read_pods, read_pods_of_account};
use crate::live::read::{is_rescaled, read_keys, read_scalers};
use crate::storage::helm;

/// Reads the draft's objects and hooks, and what the release has besides. Those in `live` have just been read.
pub async fn observe_objects(
    cluster: &Cluster,
    spec: &Spec,
    snapshot: &mut Snapshot,
    draft: &Draft,
    mut live: HashMap<Key, Value>,
) -> Result<()> {
    if snapshot.history.has_helm_moved() {
        for release in helm::releases(&snapshot.history.helm)? {
            let objects = helm::objects_in(Some(cluster), snapshot.record(), &snapshot.release, &release).await?;
            snapshot.helms.clear();
            for (object, is_hook) in objects {
                snapshot.inherited.entry(object.key.clone()).or_insert_with(|| Entry::new(&object, is_hook));
                snapshot.helms.extend((!is_hook).then_some((object.key, object.manifest.value)));
            }
        }
    }
    let Draft { revision, action, .. } = draft;
    let hooks = revision.hooks.iter().map(|hook| &hook.object).chain(revision.transformed_hooks.values());
    let hooks = hooks.filter(|_| *action != Action::Keep);
    let left = leftovers(snapshot, revision, *action).into_iter().map(|(key, entry)| (key, entry.api_version.as_str()));
    let deletable: HashMap<_, _> = left.chain(hooks.map(|hook| (&hook.key, hook.api_version()))).collect();
    let mut keys = deletable.clone();
    keys.extend(revision.sent_objects().map(|object| (&object.key, object.api_version())));
    live.retain(|key, live| keys.get(key).is_some_and(|api_version| live["apiVersion"] == *api_version));
    keys.retain(|key, _| !live.contains_key(key));
    live.extend(read_keys(cluster, keys.into_iter().collect()).await?);

    let deletable = deletable.into_keys().filter_map(|key| Some((key, live.get(key)?))).collect();
    let dependents = read_dependents(cluster, deletable, &Consent::of_inputs(spec)).await?;

    let helms = std::mem::take(&mut snapshot.helms).into_iter();
    snapshot.helms =
        helms.filter_map(|(key, manifest)| Some((key.clone(), as_edited(manifest, live.get(&key)?)))).collect();

    (snapshot.live, snapshot.dependents) =
        (live.into_iter().map(|(key, live)| (key, live.into())).collect(), dependents);
    observe_scalers(cluster, snapshot, draft).await;
    observe_pods(cluster, snapshot, draft).await
}

async fn observe_scalers(cluster: &Cluster, snapshot: &mut Snapshot, Draft { revision, action, .. }: &Draft) {
    // By namespace, whether any workload is at zero.
    let mut namespaces: HashMap<&str, bool> = HashMap::new();
    for object in revision.sent_objects().filter(|object| has_count(snapshot, &object.key)) {
        let live = snapshot.live(&object.key);
        if *action != Action::Keep || live.is_none_or(|live| is_rescaled(object, live)) {
            *namespaces.entry(&object.key.namespace).or_default() |= replicas::is_stopped(live);
        }
    }
    for (namespace, at_zero) in namespaces {
        snapshot.scalers.extend(read_scalers(cluster, namespace, at_zero).await.map(|all| (namespace.into(), all)));
    }
}

/// Reads the pods that may be stale, that may need an object which leaves the chart, or that run as a hook's account.
async fn observe_pods(
    cluster: &Cluster,
    snapshot: &mut Snapshot,
    Draft { revision, action, .. }: &Draft,
) -> Result<()> {
    let left: Vec<_> = leftovers(snapshot, revision, *action).into_iter().map(|(key, _)| key.clone()).collect();
    // A run that was stopped may have replaced a StatefulSet and left its pods.
    let is_resumed = *action != Action::Keep && snapshot.history.attempt().is_some();
    for object in revision.sent_objects() {
        let (manifest, live) = (&object.manifest.value, snapshot.live(&object.key));
        let may_be_stale = is_resumed
            || live.is_some_and(|live| object.key.kind == "StatefulSet" && may_have_stale_pods(manifest, live));
        let may_need_old_objects =
            !left.is_empty() && live.is_some() && object.key.group == "apps" && holds_pods_back(manifest);
        if (object.key.is("apps", "StatefulSet") && may_be_stale) || may_need_old_objects {
            snapshot.pods.insert(object.key.clone(), read_pods(cluster, manifest, live).await?);
        }
    }
    let hooks = revision.hooks.iter().map(|hook| &hook.object).chain(revision.transformed_hooks.values());
    for account in hooks.map(|hook| &hook.key).filter(|key| *action != Action::Keep && key.is("", "ServiceAccount")) {
        if snapshot.live.contains_key(account) {
            snapshot.pods.insert(account.clone(), read_pods_of_account(cluster, account).await?);
        }
    }
    observe_orphans(cluster, snapshot, &left).await
}

/// Reads what is left of those StatefulSets among `keys` that an interrupted run has deleted and not made anew.
async fn observe_orphans(cluster: &Cluster, snapshot: &mut Snapshot, keys: &[Key]) -> Result<()> {
    for key in keys.iter().filter(|key| key.is("apps", "StatefulSet")) {
        let is_interrupted = snapshot.entry(key).is_some_and(|entry| entry.replicas.is_some());
        let revisions = snapshot.history.revisions().into_iter().rev();
        let set = revisions.flat_map(Revision::sent_objects).find(|object| object.key == *key);
        if let Some(set) = set.filter(|_| is_interrupted && snapshot.live(key).is_none_or(is_terminating)) {
            let orphans = read_orphans(cluster, &set.manifest.value).await?;
            snapshot.orphans.insert(key.clone(), orphans);
        }
    }
    Ok(())
}

/// A snapshot for a destroy, with the record's objects and the hooks of its revision.
pub async fn observe_stored(cluster: &Cluster, release: &ReleaseId, stored: Stored) -> Result<Snapshot> {
    let record = stored.record();
    let mut keys: HashMap<_, _> =
        record.inventory.iter().map(|(key, entry)| (key, entry.api_version.as_str())).collect();
    let hooks = stored.revisions().pop().into_iter().flat_map(|revision| &revision.hooks).map(|hook| &hook.object);
    keys.extend(hooks.map(|hook| (&hook.key, hook.api_version())));
    let live = read_keys(cluster, keys.into_iter().collect()).await?;
    let dependents = read_dependents(cluster, live.iter().collect(), &Consent::of(&record.settings)).await?;
    let (digest_key, listed) = (record.digest_key.clone(), record.inventory.keys().cloned().collect::<Vec<_>>());
    let history = ReleaseHistory { stored: Some(stored), ..ReleaseHistory::default() };
    let live = live.into_iter().map(|(key, live)| (key, live.into())).collect();
    let mut snapshot = Snapshot { live, dependents, ..Snapshot::new(release.clone(), digest_key, history) };
    observe_orphans(cluster, &mut snapshot, &listed).await?;
    Ok(snapshot)
}
