//! Finds what running pods depend on, beyond what the new manifests say.

use std::collections::HashSet;

use davit_readiness::has_run;
use serde_json::Value;

use crate::model::keep::KeepReason;
use crate::model::key::{Key, text};
use crate::model::kinds::Group;
use crate::model::object::Object;
use crate::model::revision::Revision;
use crate::model::snapshot::Snapshot;
use crate::plan::references::Wanted;
use crate::plan::stale_pods::{holds_pods_back, is_held};

/// Those of `hooks` that running pods use and that can be applied over. Making an account anew revokes its pods' tokens.
pub fn hooks_in_use<'a>(snapshot: &Snapshot, hooks: impl Iterator<Item = &'a Object>) -> HashSet<Key> {
    let can_be_applied_over = |hook: &Object, live: &Value| {
        let is_same_type =
            |written: &Value| written.as_str().unwrap_or("Opaque") == live["type"].as_str().unwrap_or("Opaque");
        ["ServiceAccount", "ConfigMap", "Secret"].iter().any(|kind| hook.key.is("", kind))
            && live["immutable"] != true
            && is_same_type(&hook.manifest.value["type"])
    };
    let hooks = hooks.filter_map(|hook| Some((hook, snapshot.live(&hook.key)?)));
    let hooks: Vec<_> = hooks.filter(|(hook, live)| can_be_applied_over(hook, live)).collect();
    let wanted = Wanted::among(hooks.iter().map(|(hook, live)| (&hook.key, *live)));

    let workloads = snapshot.inventory().filter(|(key, entry)| !entry.is_hook && Group::of(key) == Group::Workloads);
    let running = workloads.filter_map(|(key, _)| Some((key, snapshot.live(key)?)));
    let running = running.filter(|(_, live)| !hooks.is_empty() && !has_run(live) && live["spec"]["replicas"] != 0);
    let has_pods = |key: &&Key| snapshot.pods.get(key).into_iter().flatten().flatten().any(|pod| !has_run(pod));
    let accounts = hooks.iter().map(|(hook, _)| &hook.key).filter(has_pods);
    running.flat_map(|(key, live)| wanted.by(key, live)).chain(accounts).cloned().collect()
}

/// The workloads that leave pods on an earlier template, each with one of the objects that those pods need.
pub fn used_by_held_pods<'a>(
    snapshot: &'a Snapshot,
    revision: &'a Revision,
    wanted: &Wanted<'a>,
) -> Vec<(&'a Key, &'a Key)> {
    let mut used = Vec::new();
    for Object { key, manifest, .. } in revision.sent_objects().filter(|it| holds_pods_back(&it.manifest.value)) {
        let Some(live) = snapshot.live(key) else { continue };
        let pods = snapshot.pods.get(key).and_then(Option::as_deref);
        let held = pods.unwrap_or_default().iter().filter(|pod| is_held(&manifest.value, text(pod, "/metadata/name")));
        used.extend(held.flat_map(|pod| wanted.by(key, pod)).map(|needed| (key, needed)));
        // A pod that cannot be seen just now may come back with the live template, or with an earlier one.
        if pods.is_none_or(|pods| Some(pods.len() as u64) < live["spec"]["replicas"].as_u64()) {
            let was_in_use =
                snapshot.inventory().filter(|(_, entry)| entry.kept == Some(KeepReason::InUse(key.clone())));
            used.extend(was_in_use.map(|(needed, _)| needed).chain(wanted.by(key, live)).map(|needed| (key, needed)));
        }
    }
    used
}
