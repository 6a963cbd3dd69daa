//! Does each ResourceQuota have room for the pods and the claims that the run adds?

use davit_readiness::quantity::amount_of;
use serde_json::{Value, json};

use super::needs::template;
use super::{Facts, Risk};
use crate::model::claims::TEMPLATES;
use crate::model::hook::Slot;
use crate::model::key::{Key, items, text};
use crate::model::named_path::is_within;
use crate::model::object::Object;
use crate::model::snapshot::Snapshot;
use crate::plan::quota::usage;
use crate::plan::steps::Plan;

/// A workload before and after the run, each as a count of pods and their template.
struct Move<'a> {
    key: &'a Key,
    /// `None` if it is deleted.
    object: Option<&'a Object>,
    pods: [(f64, &'a Value); 2],
}

impl Move<'_> {
    fn growth(&self, resource: &str) -> f64 {
        let [old, new] = self.pods.map(|(count, template)| count * pod_usage(template, resource));
        new - old
    }

    /// What the claims take that a StatefulSet has yet to make.
    fn new_storage(&self, resource: &str, facts: &Facts) -> f64 {
        let is_of_claims = resource.ends_with("requests.storage") || resource.ends_with("persistentvolumeclaims");
        let Some(set) = self.object.map(|it| &it.manifest.value).filter(|_| is_of_claims) else { return 0.0 };
        let new = |claim: &Value| {
            let listed = facts.list("v1", "PersistentVolumeClaim", &self.key.namespace, "")?;
            let prefix = format!("{}-{}-", text(claim, "/metadata/name"), self.key.name);
            let made = listed.iter().filter(|it| text(it, "/metadata/name").starts_with(&prefix)).count();
            Some((self.pods[1].0 - made as f64).max(0.0) * usage(claim, resource))
        };
        items(set, TEMPLATES).iter().filter_map(new).sum()
    }

    /// What its first new pod takes, if no old one may go before that is ready.
    fn surge(&self, resource: &str) -> f64 {
        let ([(old_count, old), (count, new)], Some(object)) = (self.pods, self.object) else { return 0.0 };
        let strategy = &object.manifest.value["spec"]["strategy"];
        let may_go = match &strategy["rollingUpdate"]["maxUnavailable"] {
            Value::Number(pods) => pods.as_f64().unwrap_or_default(),
            share => (share.as_str().and_then(|it| it.trim_end_matches('%').parse().ok()).unwrap_or(25.0) * count
                / 100.0)
                .floor(),
        };
        let is_rolled = self.key.kind == "Deployment" && strategy["type"] != "Recreate" && !is_within(new, old);
        if is_rolled && may_go == 0.0 && old_count > 0.0 && count >= old_count { pod_usage(new, resource) } else { 0.0 }
    }
}

fn pod_usage(template: &Value, resource: &str) -> f64 {
    let is_of_pods = ["pods", "count/pods", "cpu", "memory"].contains(&resource)
        || (resource.starts_with("requests.") && resource != "requests.storage")
        || resource.starts_with("limits.");
    if is_of_pods {
        usage(&json!({"apiVersion": "v1", "kind": "Pod", "spec": template["spec"]}), resource)
    } else {
        0.0
    }
}

fn pods_of(live: Option<&Value>) -> (f64, &Value) {
    live.map_or((0.0, &Value::Null), |live| {
        (live["spec"]["replicas"].as_f64().unwrap_or(1.0), &live["spec"]["template"])
    })
}

pub fn check(plan: &Plan, _: &Snapshot, facts: &Facts) -> Vec<Risk> {
    let is_counted =
        |key: &Key| key.group == "apps" && matches!(key.kind.as_str(), "Deployment" | "StatefulSet" | "ReplicaSet");
    let written = || plan.revision.sent_objects().zip(&plan.objects).filter(|(_, planned)| planned.change.writes());
    let changed = written().filter(|(object, _)| is_counted(&object.key)).map(|(object, planned)| {
        let count = planned.options.replicas.or(object.manifest.value["spec"]["replicas"].as_i64()).unwrap_or(1);
        let new = template(object).map_or((0.0, &Value::Null), |template| (count as f64, template));
        Move { key: &object.key, object: Some(object), pods: [pods_of(planned.before.as_deref()), new] }
    });
    let deleted = plan.removals.iter().filter(|removal| removal.deletes() && is_counted(&removal.key));
    let deleted =
        deleted.map(|it| Move { key: &it.key, object: None, pods: [pods_of(it.before.as_deref()), pods_of(None)] });
    let moves: Vec<_> = changed.chain(deleted).collect();
    let is_demanding =
        |it: &&Move| it.pods[1].0 > it.pods[0].0 || (it.pods[1].0 > 0.0 && !is_within(it.pods[1].1, it.pods[0].1));
    // Each with whether it runs before any workload has made room.
    let hooks =
        plan.due_hooks().filter(|turn| turn.is_pending).map(|turn| (plan.hook_object(turn), turn.slot == Slot::Pre));
    let tasks =
        written().filter(|(_, planned)| planned.before.is_none()).map(|(object, _)| (object, false)).chain(hooks);
    let tasks = tasks.filter(|(task, _)| task.key.runs() && task.manifest.value["spec"]["completions"] != 0);
    let tasks: Vec<_> = tasks.filter_map(|(task, is_first)| Some((task, template(task)?, is_first))).collect();
    let demanding = moves.iter().filter(is_demanding).map(|it| it.key).chain(tasks.iter().map(|(task, ..)| &task.key));
    let namespaces = std::collections::BTreeSet::from_iter(demanding.map(|key| &key.namespace));

    let mut risks = Vec::new();
    for quota in namespaces.into_iter().flat_map(|it| facts.list("v1", "ResourceQuota", it, "").unwrap_or_default()) {
        let (name, namespace) = (text(quota, "/metadata/name"), text(quota, "/metadata/namespace"));
        let is_rewritten = written().any(|(it, _)| it.key == Key::new("v1", "ResourceQuota", namespace, name));
        if is_rewritten || !items(quota, "/spec/scopes").is_empty() || quota["spec"]["scopeSelector"].is_object() {
            continue;
        }
        let here = || moves.iter().filter(|it| it.key.namespace == namespace);
        for (resource, hard) in quota["spec"]["hard"].as_object().into_iter().flatten() {
            let used = &quota["status"]["used"][resource];
            // Sums of fractions of a CPU are not exact.
            let room = (amount_of(hard).unwrap_or(f64::MAX) - amount_of(used).unwrap_or_default()).max(0.0) + 1e-6;
            let growth: f64 = here().map(|it| it.growth(resource)).sum();
            let freed: f64 = here().map(|it| (-it.growth(resource)).max(0.0)).sum();
            let largest =
                here().max_by(|a, b| a.growth(resource).total_cmp(&b.growth(resource))).filter(|_| growth > room);
            let stuck = || here().find(|it| it.surge(resource) > room + freed);
            let tasks = tasks.iter().filter(|(task, ..)| task.key.namespace == namespace);
            let is_too_large = |(_, pod, is_first): &&(_, &Value, bool)| {
                pod_usage(pod, resource) > room + if *is_first { 0.0 } else { freed }
            };
            let storage = || here().map(|it| (it, it.new_storage(resource, facts))).filter(|(_, amount)| *amount > 0.0);
            let frees_storage = plan.removals.iter().any(|removal| removal.deletes() && removal.key.is_claim());
            let hoarder = storage().next().filter(|_| !frees_storage && storage().map(|it| it.1).sum::<f64>() > room);
            let found = [
                (largest.and_then(|it| it.object), "its pods", "ask for less"),
                (stuck().and_then(|it| it.object), "the extra pod of its rolling update", "set maxUnavailable to 1"),
                (tasks.clone().find(is_too_large).map(|(task, ..)| *task), "its pod", "ask for less"),
                (hoarder.and_then(|(it, _)| it.object), "its claims", "ask for less"),
            ];
            if let Some((Some(object), what, remedy)) = found.into_iter().find(|(object, ..)| object.is_some()) {
                let (hard, used) = (text(hard, ""), used.as_str().unwrap_or("0"));
                let text = format!(
                    "ResourceQuota {name} has no room for {what}: {resource} is at {used} of {hard}. Raise the quota, or {remedy}"
                );
                risks.push(Risk::new("over-quota", plan, object, text));
            }
        }
    }
    risks
}
