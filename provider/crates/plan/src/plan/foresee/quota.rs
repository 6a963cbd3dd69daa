//! Does each ResourceQuota have room for the pods that the run adds?

use davit_readiness::quantity::amount_of;
use serde_json::{Value, json};

use super::needs::template;
use super::{Facts, Risk};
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
    let namespaces =
        std::collections::BTreeSet::from_iter(moves.iter().filter(is_demanding).map(|it| &it.key.namespace));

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
            let found = largest.map(|it| (it, "its pods", "ask for less"));
            let found = found
                .or_else(|| stuck().map(|it| (it, "the extra pod of its rolling update", "set maxUnavailable to 1")));
            if let Some((Move { object: Some(object), .. }, what, remedy)) = found {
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
