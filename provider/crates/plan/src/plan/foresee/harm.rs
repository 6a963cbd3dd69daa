//! What a run that passes may break: pods that keep an old setting, a Service without pods, another's workload.

use std::collections::{BTreeSet, HashMap};

use davit_marks::Marks;
use serde_json::Value;

use super::needs::{containers, entry_of, needs, template, template_pointer};
use super::{Facts, Risk};
use crate::model::key::{Key, items, text};
use crate::model::object::Object;
use crate::model::snapshot::Snapshot;
use crate::plan::change::Change;
use crate::plan::steps::Plan;

const OLD_SETTING: &str = "old-setting";
const WITHOUT_PODS: &str = "service-without-pods";
const NEEDED: &str = "needed-by-others";
pub const CHECKS: [&str; 3] = [OLD_SETTING, WITHOUT_PODS, NEEDED];

pub fn check(plan: &Plan, snapshot: &Snapshot, facts: &Facts) -> Vec<Risk> {
    [old_settings(plan, snapshot), lonely_services(plan, snapshot, facts), others_needs(plan, snapshot, facts)].concat()
}

fn old_settings(plan: &Plan, snapshot: &Snapshot) -> Vec<Risk> {
    let Some(deployed) = snapshot.history.deployed() else { return Vec::new() };
    let deployed: HashMap<_, _> = deployed.sent_objects().map(|object| (&object.key, &object.manifest.value)).collect();
    let all = || plan.revision.sent_objects().zip(&plan.objects);
    let written: HashMap<_, _> =
        all().filter(|(_, it)| it.change.writes()).map(|(it, planned)| (&it.key, (it, planned))).collect();
    let mut risks = Vec::new();
    for (object, planned) in all().filter(|(object, planned)| object.key.group == "apps" && planned.before.is_some()) {
        let (manifest, old) = (&object.manifest, deployed.get(&object.key).map(|old| &old["spec"]["template"]));
        let is_repaired = matches!(&planned.change, Change::Update { drift } if drift.iter().any(|it| it.pointer.starts_with("/spec/template")));
        let may_restart = is_repaired
            || planned.change.replacement().is_some()
            || manifest.within("/spec/template").has(Marks::UNKNOWN)
            || manifest.value["metadata"]["annotations"].to_string().contains("reloader");
        let Some(template) = template(object).filter(|new| !may_restart && Some(*new) == old) else { continue };
        for need in needs(&manifest.value, template, &object.key.namespace).iter().filter(|need| need.is_read_once) {
            let Some((source, planned)) = written.get(&need.key) else { continue };
            let (new, live) = (&source.manifest.value, planned.before.as_deref().unwrap_or(&Value::Null));
            let entries = new["data"]
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(name, _)| need.entry.is_none_or(|it| it == *name));
            let mut changed = entries.filter(|(name, value)| {
                let pointer = davit_marks::child("/data", name);
                let is_left =
                    planned.options.tolerance.ignored.iter().any(|path| path.covers(&pointer)) || *value == "";
                !is_left && !source.manifest.within(&pointer).has(Marks::UNKNOWN) && entry_of(live, name) != Some(value)
            });
            let Some((name, value)) = changed.next().filter(|_| !live.is_null()) else { continue };
            let Key { kind, name: source, .. } = source.public_key(&plan.rules.digest_key);
            let text = match deployed.get(&need.key).is_some_and(|old| entry_of(old, name) == Some(value)) {
                true => format!(
                    "pods that have started since {kind} {source} was edited keep that edit until they restart. Restart them after this run"
                ),
                false => format!(
                    "its pods read {kind} {source} only as they start, and keep the old setting until they restart. Restart them after this run, or put a checksum in the pod template"
                ),
            };
            risks.push(Risk::new(OLD_SETTING, plan, object, text));
        }
    }
    risks
}

fn selects(selector: &Value, template: &Value) -> bool {
    let labels = &template["metadata"]["labels"];
    selector.as_object().is_some_and(|all| !all.is_empty() && all.iter().all(|(name, value)| labels[name] == *value))
}

/// The pod templates among `objects` that the Service selects.
fn selected<'a>(service: &Key, selector: &Value, objects: impl Iterator<Item = &'a Object>) -> Vec<&'a Value> {
    let near = objects.filter(|object| object.key.namespace == service.namespace && object.key.group == "apps");
    near.map(|object| &object.manifest.value["spec"]["template"])
        .filter(|template| selects(selector, template))
        .collect()
}

fn ports<'a>(templates: &[&'a Value]) -> impl Iterator<Item = &'a Value> {
    templates.iter().flat_map(|it| containers(it)).flat_map(|it| items(it, "/ports"))
}

/// The targets of the Service with this `spec` that no container declares.
fn lacking_ports<'a>(spec: &'a Value, templates: &[&Value]) -> Vec<&'a Value> {
    let targets = items(spec, "/ports").iter().map(|port| port.get("targetPort").unwrap_or(&port["port"]));
    targets
        .filter(|target| !ports(templates).any(|port| port["name"] == **target || port["containerPort"] == **target))
        .collect()
}

fn lonely_services(plan: &Plan, snapshot: &Snapshot, facts: &Facts) -> Vec<Risk> {
    let Some(deployed) = snapshot.history.deployed() else { return Vec::new() };
    if plan
        .revision
        .sent_objects()
        .any(|object| object.key.group == "apps" && object.manifest.within("").has(Marks::UNKNOWN))
    {
        return Vec::new();
    }
    let is_service =
        |object: &&Object| object.key.is("", "Service") && !object.manifest.within("/spec").has(Marks::UNKNOWN);
    let earlier: HashMap<_, _> =
        deployed.sent_objects().filter(is_service).map(|it| (&it.key, &it.manifest.value["spec"])).collect();
    let check = |service: &Object| {
        let (key, old, new) = (&service.key, earlier.get(&service.key)?, &service.manifest.value["spec"]);
        let before = selected(key, &old["selector"], deployed.sent_objects());
        let after = selected(key, &new["selector"], plan.revision.sent_objects());
        if !after.is_empty() {
            let lacked = lacking_ports(old, &before);
            let port =
                lacking_ports(new, &after).into_iter().find(|port| !before.is_empty() && !lacked.contains(port))?;
            // A port that the Service gains may be one that the container has always served.
            if port.is_number() && items(new, "/ports").len() > items(old, "/ports").len() {
                return None;
            }
            // A container may listen on a number that it does not declare, but then has rarely declared others.
            let declares_ports = |templates: &[&Value]| ports(templates).next().is_some();
            let is_telling = port.is_string() || (declares_ports(&before) && declares_ports(&after));
            return is_telling.then(|| {
                format!("its pods will have no port {port}. Correct its targetPort, or the container's port")
            });
        }
        // An operator of the chart may take the pods over from a workload.
        let has_new_operand = plan
            .revision
            .sent_objects()
            .zip(&plan.objects)
            .any(|(it, planned)| !crate::model::kinds::is_built_in(&it.key.group) && planned.before.is_none());
        let selector =
            new["selector"].as_object().filter(|all| !all.is_empty() && !before.is_empty() && !has_new_operand)?;
        let selector: Vec<_> = selector.iter().map(|(name, value)| format!("{name}={}", text(value, ""))).collect();
        let is_ours = |pod: &Value| before.iter().any(|template| selects(&template["metadata"]["labels"], pod));
        let is_lonely = facts.list("v1", "Pod", &key.namespace, &selector.join(","))?.iter().all(is_ours);
        is_lonely.then(|| "its selector will match no pod. Make it agree with the labels of the pod template".into())
    };
    let services = plan.revision.sent_objects().filter(is_service);
    services.filter_map(|service| Some(Risk::new(WITHOUT_PODS, plan, service, check(service)?))).collect()
}

fn others_needs(plan: &Plan, snapshot: &Snapshot, facts: &Facts) -> Vec<Risk> {
    const WORKLOADS: [(&str, &str); 4] =
        [("apps/v1", "Deployment"), ("apps/v1", "StatefulSet"), ("apps/v1", "DaemonSet"), ("batch/v1", "CronJob")];
    let may_be_needed =
        |key: &Key| key.group.is_empty() && ["Secret", "ConfigMap", "ServiceAccount"].contains(&key.kind.as_str());
    let leaving = plan.removals.iter().filter(|it| it.deletes() && it.before.is_some() && may_be_needed(&it.key));
    let leaving: HashMap<_, _> = leaving.map(|removal| (&removal.key, &removal.public_key)).collect();
    let mut risks = Vec::new();
    for namespace in BTreeSet::from_iter(leaving.keys().map(|key| &key.namespace)) {
        for (api_version, kind) in WORKLOADS {
            for live in facts.list(api_version, kind, namespace, "").unwrap_or_default() {
                let user = Key::new(api_version, kind, namespace, text(live, "/metadata/name"));
                // An operator rewrites its own workloads when the chart changes their resource.
                let is_others = snapshot.entry(&user).is_none() && items(live, "/metadata/ownerReferences").is_empty();
                let template = template_pointer(&user).and_then(|pointer| live.pointer(pointer)).filter(|_| is_others);
                let needed = template.map(|template| needs(live, template, namespace)).unwrap_or_default();
                for key in needed.iter().filter(|need| !need.is_optional).filter_map(|need| leaving.get(&need.key)) {
                    let text = format!(
                        "it is deleted, although {kind} {} outside the release needs it. Keep it in the chart until that has moved on",
                        user.name
                    );
                    risks.push(Risk { check: NEEDED, object: Key::clone(key), text });
                }
            }
        }
    }
    risks
}
