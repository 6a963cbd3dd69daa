//! Reads into a snapshot the objects that a plan has to know of.

use std::collections::HashMap;

use davit_cluster::Cluster;
use davit_plan::model::action::Action;
use davit_plan::model::draft::Draft;
use davit_plan::model::error::Result;
use davit_plan::model::foreign::as_edited;
use davit_plan::model::history::{ReleaseHistory, Stored};
use davit_plan::model::key::{Key, ReleaseId};
use davit_plan::model::record::Entry;
use davit_plan::model::replicas;
use davit_plan::model::snapshot::Snapshot;
use davit_plan::plan::removals::leftovers;
use davit_plan::plan::stale_pods::may_have_stale_pods;

use serde_json::Value;

use crate::live::dependents::read_dependents;
use crate::live::read::{is_at_zero, is_rescaled, read_keys, read_scalers};
use crate::live::stateful_sets::read_pods;
use crate::storage::helm;

/// Reads the draft's objects and hooks, and what the release has besides. Those in `live` have just been read.
pub async fn observe_objects(
    cluster: &Cluster,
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
    let hooks = revision.hooks.iter().map(|hook| &hook.object).filter(|_| *action != Action::Keep);
    let left = leftovers(snapshot, revision, *action).into_iter().map(|(key, entry)| (key, entry.api_version.as_str()));
    let deletable: HashMap<_, _> = left.chain(hooks.map(|hook| (&hook.key, hook.api_version()))).collect();
    let mut keys = deletable.clone();
    keys.extend(revision.sent_objects().map(|object| (&object.key, object.api_version())));
    live.retain(|key, live| keys.get(key).is_some_and(|api_version| live["apiVersion"] == *api_version));
    keys.retain(|key, _| !live.contains_key(key));
    live.extend(read_keys(cluster, keys.into_iter().collect()).await?);

    let dependents =
        read_dependents(cluster, deletable.into_keys().filter(|key| live.contains_key(key)).collect()).await?;
    let helms = std::mem::take(&mut snapshot.helms).into_iter();
    snapshot.helms =
        helms.filter_map(|(key, manifest)| Some((key.clone(), as_edited(manifest, live.get(&key)?)))).collect();

    // By namespace, whether any workload is at zero.
    let mut namespaces: HashMap<&str, bool> = HashMap::new();
    // A run that was stopped may have replaced a StatefulSet and left its pods.
    let is_resumed = *action != Action::Keep && snapshot.history.attempt().is_some();
    for object in revision.sent_objects() {
        let live = live.get(&object.key);
        if let Some(live) = live.filter(|live| live.pointer(replicas::POINTER).is_some())
            && (*action != Action::Keep || is_rescaled(object, live))
        {
            *namespaces.entry(&object.key.namespace).or_default() |= is_at_zero(live);
        }
        let may_be_stale = || is_resumed || live.is_some_and(|live| may_have_stale_pods(&object.manifest.value, live));
        if object.key.is("apps", "StatefulSet") && may_be_stale() {
            snapshot.pods.insert(object.key.clone(), read_pods(cluster, object, live).await);
        }
    }
    for (namespace, at_zero) in namespaces {
        snapshot.scalers.extend(read_scalers(cluster, namespace, at_zero).await.map(|all| (namespace.into(), all)));
    }
    (snapshot.live, snapshot.dependents) =
        (live.into_iter().map(|(key, live)| (key, live.into())).collect(), dependents);
    Ok(())
}

/// A snapshot for a destroy, with those of the record's objects and the delete hooks that are `chosen`.
pub async fn observe_stored(
    cluster: &Cluster,
    release: &ReleaseId,
    stored: Stored,
    is_chosen: impl Fn(&Key, bool) -> bool,
) -> Result<Snapshot> {
    let entries = stored.record().inventory.iter().filter(|(key, entry)| is_chosen(key, entry.is_hook));
    let mut keys: HashMap<_, _> = entries.map(|(key, entry)| (key, entry.api_version.as_str())).collect();
    let hooks = stored.revisions().pop().into_iter().flat_map(|revision| &revision.hooks).map(|hook| &hook.object);
    keys.extend(hooks.filter(|hook| is_chosen(&hook.key, true)).map(|hook| (&hook.key, hook.api_version())));
    let live = read_keys(cluster, keys.into_iter().collect()).await?;
    let dependents = read_dependents(cluster, live.keys().collect()).await?;

    let digest_key = stored.record().digest_key.clone();
    let history = ReleaseHistory { stored: Some(stored), ..ReleaseHistory::default() };
    let live = live.into_iter().map(|(key, live)| (key, live.into())).collect();
    Ok(Snapshot { live, dependents, ..Snapshot::new(release.clone(), digest_key, history) })
}
