//! Which workloads have an autoscaler once a run is over, and which have just lost theirs.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::model::action::Action;
use crate::model::key::{Key, items, text, uid};
use crate::model::replicas::{self, Scaling};
use crate::model::revision::Revision;
use crate::model::snapshot::Snapshot;
use crate::plan::steps::Removal;

/// A workload's namespace, kind and name.
type Target<'a> = (&'a str, &'a str, &'a str);

fn targets<'a>(scalers: impl Iterator<Item = &'a Value>) -> HashSet<Target<'a>> {
    let target =
        |scaler| replicas::target(scaler).map(|(kind, name)| (text(scaler, "/metadata/namespace"), kind, name));
    scalers.filter_map(target).collect()
}

/// Whether the object has a count of replicas, in the cluster or saved by an interrupted run.
pub fn has_count(snapshot: &Snapshot, key: &Key) -> bool {
    snapshot.live(key).is_some_and(|live| live.pointer(replicas::POINTER).is_some())
        || snapshot.entry(key).is_some_and(|entry| entry.replicas.is_some())
}

/// The scaling of each object of `revision` that has a count of replicas.
pub fn plan_scaling(
    snapshot: &Snapshot,
    revision: &Revision,
    action: Action,
    removals: &[Removal],
) -> HashMap<Key, Scaling> {
    let manifests = |revision| Revision::sent_objects(revision).map(|object| &object.manifest.value);
    // What the revision holds is about to be written anew, and KEDA deletes or retargets the autoscalers that it made.
    let rewritten = revision.sent_objects().filter_map(|object| snapshot.live(&object.key));
    let deleted = removals.iter().filter(|removal| removal.deletes()).filter_map(|removal| removal.before.as_deref());
    let passing: HashSet<_> =
        rewritten.chain(deleted).filter(|live| replicas::target(live).is_some()).map(uid).collect();
    let is_passing = |live: &&Value| {
        passing.contains(uid(live))
            || items(live, "/metadata/ownerReferences").iter().any(|it| passing.contains(text(it, "/uid")))
    };
    let (passing, staying): (Vec<_>, Vec<_>) =
        snapshot.scalers.values().flatten().map(|live| &**live).partition(is_passing);
    let autoscaled = targets(staying.into_iter().chain(manifests(revision)));
    // An interrupted run may have deleted the autoscaler already, so the stored revisions count too.
    let earlier = if action == Action::Keep { Vec::new() } else { snapshot.history.revisions() };
    let were_autoscaled = targets(passing.into_iter().chain(earlier.iter().copied().flat_map(manifests)));
    let mut earlier_counts: HashMap<&Key, Vec<Option<&Value>>> = HashMap::new();
    for object in earlier.iter().flat_map(|revision| revision.sent_objects()) {
        earlier_counts.entry(&object.key).or_default().push(object.manifest.value.pointer(replicas::POINTER));
    }

    let scalable = revision.sent_objects().filter(|object| has_count(snapshot, &object.key));
    let scaling = scalable.map(|object| {
        let (key, written) = (&object.key, object.manifest.value.pointer(replicas::POINTER));
        let target = (key.namespace.as_str(), key.kind.as_str(), key.name.as_str());
        let earlier = earlier_counts.get(key).map_or(&[][..], Vec::as_slice);
        let is_new_count = match written {
            Some(_) => earlier.iter().any(|it| *it != written),
            // A count that leaves the chart goes back to the default, unless someone has set another since.
            None => snapshot.live(key).is_some_and(|live| earlier.contains(&Some(&live["spec"]["replicas"]))),
        };
        let scaling = match snapshot.scalers.contains_key(&key.namespace) {
            _ if autoscaled.contains(&target) => Scaling::Autoscaled,
            _ if were_autoscaled.contains(&target) => Scaling::Reset,
            true if is_new_count => Scaling::Reset,
            true => Scaling::Manual,
            false => Scaling::Unknown,
        };
        (key.clone(), scaling)
    });
    scaling.collect()
}

/// The scaling of one object by the autoscalers that are in its namespace now.
pub fn scaling_among(scalers: &[impl std::ops::Deref<Target = Value>], key: &Key) -> Scaling {
    let is_target = scalers.iter().any(|scaler| replicas::target(scaler) == Some((&key.kind, &key.name)));
    if is_target { Scaling::Autoscaled } else { Scaling::Manual }
}

/// The least count that the revision's autoscalers give each workload, with the wave of that autoscaler.
pub fn minimum_counts(revision: &Revision) -> HashMap<Target<'_>, (i64, u32)> {
    let mut minima = HashMap::new();
    for scaler in revision.sent_objects() {
        let manifest = &scaler.manifest.value;
        let Some((kind, name)) = replicas::target(manifest) else { continue };
        let annotations = manifest["metadata"]["annotations"].as_object().into_iter().flatten();
        let is_paused = annotations.into_iter().any(|(name, _)| name.starts_with("autoscaling.keda.sh/paused"));
        let least = ["minReplicas", "minReplicaCount"].iter().find_map(|field| manifest["spec"][field].as_i64());
        minima.extend(
            least.filter(|_| !is_paused).map(|least| ((&*scaler.key.namespace, kind, name), (least, scaler.wave))),
        );
    }
    minima
}
