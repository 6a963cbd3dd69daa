//! Would the server admit the pods? A dry run of a workload does not ask that, so one of its pods is tried.

use serde_json::{Value, json};

use super::needs::{template, volumes};
use super::{Facts, Question, Risk};
use crate::model::claims::TEMPLATES;
use crate::model::key::{Key, items};
use crate::model::named_path::is_within;
use crate::model::object::Object;
use crate::model::snapshot::Snapshot;
use crate::plan::steps::Plan;

/// An object of one of these kinds changes what is admitted.
const POLICIES: [&str; 5] =
    ["Namespace", "LimitRange", "ResourceQuota", "PolicyException", "SecurityContextConstraints"];

pub fn check(plan: &Plan, snapshot: &Snapshot, facts: &Facts) -> Vec<Risk> {
    let objects = plan.revision.sent_objects().zip(&plan.objects).filter(|(_, planned)| planned.change.writes());
    let hooks = plan.due_hooks().filter(|turn| turn.is_pending).map(|turn| plan.hook_object(turn));
    let written: Vec<_> = objects.map(|(object, _)| object).chain(hooks).collect();
    if written.iter().any(|object| POLICIES.contains(&object.key.kind.as_str())) {
        return Vec::new();
    }
    let is_due = |kind: &str, name: &Value| {
        written.iter().any(|it| it.key.kind == kind && *name == *it.key.name && snapshot.live(&it.key).is_none())
    };
    let refusal = |object: &Object| {
        let template = template(object).filter(|_| !object.key.is("", "Pod"))?;
        let live = snapshot.live(&object.key).filter(|_| !object.key.runs());
        if live.is_some_and(|live| is_within(template, &live["spec"]["template"]) && live["spec"]["replicas"] != 0) {
            return None;
        }
        let mut pod = pod_of(object, template);
        // The server would stop at these before it came to any policy.
        for (kind, field) in [
            ("ServiceAccount", "serviceAccountName"),
            ("ServiceAccount", "serviceAccount"),
            ("PriorityClass", "priorityClassName"),
        ] {
            if is_due(kind, &pod["spec"][field]) {
                davit_marks::remove(&mut pod, &format!("/spec/{field}"));
            }
        }
        let why = facts.ask(Question::Pod(pod.to_string()))?.as_str()?;
        // OpenShift decides by the account, whose bindings the run may bring.
        let text = format!("the cluster would not admit its pods: {why}. Change the pods, or the namespace's policy");
        (!why.contains("security context constraint")).then(|| Risk::new("pod-refused", plan, object, text))
    };
    written.iter().copied().filter_map(refusal).collect()
}

fn pod_of(Object { key: Key { kind, namespace, name, .. }, manifest, .. }: &Object, template: &Value) -> Value {
    let (api_version, kind) = match kind.as_str() {
        "Deployment" => (&json!("apps/v1"), "ReplicaSet"),
        "CronJob" => (&json!("batch/v1"), "Job"),
        kind => (&manifest.value["apiVersion"], kind),
    };
    // Many policies refuse a pod that has no controller.
    let owner = json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": "00000000-0000-0000-0000-000000000000", "controller": true});
    let metadata = json!({
        "name": format!("{}-dry-run", &name[..name.floor_char_boundary(50)].trim_end_matches(['.', '-'])),
        "namespace": namespace,
        "labels": template["metadata"]["labels"],
        "annotations": template["metadata"]["annotations"],
        "ownerReferences": [owner],
    });
    let mut spec = template["spec"].as_object().cloned().unwrap_or_default();
    let claims = items(&manifest.value, TEMPLATES).iter().map(|claim| &claim["metadata"]["name"]);
    let claims = claims.map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
    spec.insert("volumes".into(), volumes(&manifest.value, template).cloned().chain(claims).collect());
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}
