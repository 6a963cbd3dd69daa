//! Tells what the authors of a live object wrote from what the server and controllers added, by its `managedFields`.

#[cfg(test)]
mod tests;

use davit_cluster::FIELD_MANAGER;
use davit_marks::{child, remove, segments};
use serde_json::{Map, Value, json};

use super::variables::Variables;
use super::{LAST_APPLIED, secret_copies};
use davit_plan::model::key::{Key, annotation, items, text};
use davit_plan::model::kinds::is_built_in;
use davit_plan::model::managers::{DATA_KEEPER, Manager};
use davit_plan::model::ownership::{CREATED, DIGEST, OWNER};

const HELM_RELEASE: &str = "meta.helm.sh/release-name";
/// Annotations that tools and controllers keep their books in.
const NOTES: [&str; 8] = [
    OWNER,
    CREATED,
    DIGEST,
    LAST_APPLIED,
    HELM_RELEASE,
    "meta.helm.sh/release-namespace",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
];

const CONTAINERS: &[&str] = &["containers", "initContainers"];
const PROBES: &[&str] = &["livenessProbe", "readinessProbe", "startupProbe"];
/// Fields that the server fills in, and books to whoever created the object: their parents, name and value as JSON.
const DEFAULTS: &[(&[&str], &str, &str)] = &[
    (&["spec"], "allocateLoadBalancerNodePorts", "true"),
    (&["spec"], "backoffLimit", "6"),
    (&["spec"], "completionMode", r#""NonIndexed""#),
    (&["spec"], "concurrencyPolicy", r#""Allow""#),
    (&["spec"], "dnsPolicy", r#""ClusterFirst""#),
    (&["spec"], "enableServiceLinks", "true"),
    (&["spec"], "externalTrafficPolicy", r#""Cluster""#),
    (&["spec"], "failedJobsHistoryLimit", "1"),
    (&["spec"], "internalTrafficPolicy", r#""Cluster""#),
    (&["spec"], "manualSelector", "false"),
    (&["spec"], "persistentVolumeClaimRetentionPolicy", r#"{"whenDeleted":"Retain","whenScaled":"Retain"}"#),
    (&["spec"], "podManagementPolicy", r#""OrderedReady""#),
    (&["spec"], "podReplacementPolicy", r#""TerminatingOrFailed""#),
    (&["spec"], "progressDeadlineSeconds", "600"),
    (&["spec"], "replicas", "1"),
    (&["spec"], "restartPolicy", r#""Always""#),
    (&["spec"], "revisionHistoryLimit", "10"),
    (&["spec"], "schedulerName", r#""default-scheduler""#),
    (&["spec"], "securityContext", "{}"),
    (&["spec"], "sessionAffinity", r#""None""#),
    (&["spec"], "strategy", r#"{"rollingUpdate":{"maxSurge":"25%","maxUnavailable":"25%"},"type":"RollingUpdate"}"#),
    (&["spec"], "successfulJobsHistoryLimit", "3"),
    (&["spec"], "suspend", "false"),
    (&["spec"], "terminationGracePeriodSeconds", "30"),
    (&["spec"], "type", r#""ClusterIP""#),
    (&["spec"], "updateStrategy", r#"{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1},"type":"RollingUpdate"}"#),
    (&["spec"], "updateStrategy", r#"{"rollingUpdate":{"maxUnavailable":1,"partition":0},"type":"RollingUpdate"}"#),
    (&["spec"], "updateStrategy", r#"{"rollingUpdate":{"partition":0},"type":"RollingUpdate"}"#),
    (&["spec"], "volumeMode", r#""Filesystem""#),
    (CONTAINERS, "resources", "{}"),
    (CONTAINERS, "terminationMessagePath", r#""/dev/termination-log""#),
    (CONTAINERS, "terminationMessagePolicy", r#""File""#),
    (PROBES, "failureThreshold", "3"),
    (PROBES, "periodSeconds", "10"),
    (PROBES, "successThreshold", "1"),
    (PROBES, "timeoutSeconds", "1"),
    (&["configMap", "downwardAPI", "projected", "secret"], "defaultMode", "420"),
    (&["fieldRef"], "apiVersion", r#""v1""#),
    (&["hostPath"], "type", r#""""#),
    (&["httpGet"], "scheme", r#""HTTP""#),
    (&["ports"], "protocol", r#""TCP""#),
    (&["volumeClaimTemplates"], "status", r#"{"phase":"Pending"}"#),
];

/// A manifest that would have made `live`.
pub fn manifest(live: &Value) -> Value {
    let sets: Vec<_> = entries(live).iter().filter(|entry| is_author(entry, live)).map(fields_of).collect();
    let mut manifest = owned(live, &sets.iter().collect::<Vec<_>>());
    for field in ["apiVersion", "kind"] {
        manifest[field] = live[field].clone();
    }
    for field in ["name", "namespace"] {
        if let Some(value) = live["metadata"].get(field) {
            manifest["metadata"][field] = value.clone();
        }
    }
    remove(&mut manifest, "/status");
    drop_notes(&mut manifest, live);
    let key = Key::of(live);
    if key.is("", "Secret") && live["type"] == "Opaque" {
        remove(&mut manifest, "/type");
    }
    if let Some(spec) = manifest.get_mut("spec").filter(|_| is_built_in(&key.group) && !key.is_crd()) {
        drop_defaults(spec, "spec");
    }
    manifest
}

/// New `managedFields`, in which the authors keep only what they wrote beyond `declared`. `None` if nothing moves.
///
/// The rest is booked as a plain write of davit's, which its next apply inherits.
pub fn handed_over(live: &Value, declared: &Value) -> Option<Vec<Value>> {
    let (written, mut ours, mut kept) = (manifest(live), Map::new(), Vec::new());
    let mut undeclared = Value::Null;
    for entry in entries(live) {
        let mut entry = entry.clone();
        if is_author(&entry, live) && !Manager::of(&entry).is_installer() {
            entry["fieldsV1"] = split(&fields_of(&entry), &written, declared, &mut ours).into();
        } else if Manager::of(&entry).is_installer() {
            entry["fieldsV1"] = fields_of(&entry);
            keep_undeclared(&mut entry["fieldsV1"], live, declared, &mut undeclared);
        }
        kept.extend(Some(entry).filter(|entry| !is_whole(&entry["fieldsV1"])));
    }
    let write = |manager: &str, fields: Value| {
        json!({
            "manager": manager,
            "operation": "Update",
            "apiVersion": live["apiVersion"],
            "time": live["metadata"]["creationTimestamp"],
            "fieldsType": "FieldsV1",
            "fieldsV1": fields,
        })
    };
    let mut added = Vec::from_iter((!ours.is_empty()).then(|| write(FIELD_MANAGER, ours.into())));
    added.extend((!undeclared.is_null()).then(|| write(DATA_KEEPER, undeclared)));
    (!added.is_empty()).then(|| [kept, added].concat())
}

/// Moves what an import leaves out, and `declared` lacks, from an installer's `set` to `kept`.
///
/// davit's apply inherits an installer's fields, and would otherwise delete the data.
fn keep_undeclared(set: &mut Value, live: &Value, declared: &Value, kept: &mut Value) {
    let keys = live["data"].as_object().into_iter().flat_map(Map::keys).map(|key| child("/data", key));
    let keys = keys.filter(|_| Key::of(live).is("", "Secret"));
    let places = keys.chain(secret_copies::places(live)).filter(|place| declared.pointer(place).is_none());
    let variables = Variables::all_in(live).into_iter().filter(|variables| !variables.are_declared_in(declared));
    for member in places.map(|place| place.replace('/', "/f:")).chain(variables.map(|variables| variables.member())) {
        if let Some(below) = remove(set, &member) {
            *segments(&member).fold(&mut *kept, |set, name| &mut set[name]) = below;
        }
    }
    // A set that names no key would stand for all of the data.
    if set.get("f:data").and_then(Value::as_object).is_some_and(|members| members.keys().all(|member| member == ".")) {
        remove(set, "/f:data");
    }
}

fn entries(live: &Value) -> &[Value] {
    items(live, "/metadata/managedFields")
}

/// People, installers, and whichever program wrote the most of the object, as its maker did.
fn is_author(entry: &Value, live: &Value) -> bool {
    // A restart's timestamp is nothing to declare, and dropping it would restart the pods again.
    let is_direct = |entry: &&Value| text(entry, "/subresource").is_empty() && entry["manager"] != "kubectl-rollout";
    let size = |entry: &&Value| entry["fieldsV1"].to_string().len();
    let (manager, maker) = (Manager::of(entry), entries(live).iter().filter(is_direct).max_by_key(size));
    is_direct(&entry) && (manager.is_person() || manager.is_installer() || maker == Some(entry))
}

/// An apply of a Secret's `stringData` is on record under that name, but the server stores it as `data`.
fn fields_of(entry: &Value) -> Value {
    let mut set = entry["fieldsV1"].clone();
    if entry["apiVersion"] == "v1"
        && let Some(Value::Object(keys)) = remove(&mut set, "/f:stringData")
    {
        keys.into_iter().for_each(|(key, below)| set["f:data"][key] = below);
    }
    set
}

/// A set without members stands for the whole value at its place.
fn is_whole(set: &Value) -> bool {
    set.as_object().is_none_or(Map::is_empty)
}

/// The part of `value` that any of `sets` names. With none, as for an object without `managedFields`, all of it.
fn owned(value: &Value, sets: &[&Value]) -> Value {
    if sets.iter().all(|set| is_whole(set)) {
        return value.clone();
    }
    let part = |part: &Value, is_named: &dyn Fn(&str) -> bool| {
        let members = sets.iter().filter_map(|set| set.as_object()).flatten();
        let below: Vec<_> = members.filter(|(member, _)| is_named(member)).map(|(_, below)| below).collect();
        (!below.is_empty()).then(|| owned(part, &below))
    };
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter_map(|(name, field)| {
                Some((name.clone(), part(field, &|member| member.strip_prefix("f:") == Some(name.as_str()))?))
            })
            .collect(),
        Value::Array(items) => items.iter().filter_map(|item| part(item, &|member| names_item(member, item))).collect(),
        _ => value.clone(),
    }
}

/// Whether a member of a set names a list's `item`, by its keys or by its value.
fn names_item(member: &str, item: &Value) -> bool {
    let Some((form, json)) = member.split_once(':') else { return false };
    match (form, serde_json::from_str(json)) {
        // A manifest may leave a port's protocol to its default.
        ("k", Ok(Value::Object(keys))) => {
            keys.iter().all(|(name, key)| item.get(name).map_or(key == "TCP", |own| own == key))
        }
        ("v", Ok(value)) => value == *item,
        _ => false,
    }
}

fn member_of<'a>(value: &'a Value, member: &str) -> Option<&'a Value> {
    match member.strip_prefix("f:") {
        Some(name) => value.get(name),
        None => value.as_array()?.iter().find(|item| names_item(member, item)),
    }
}

/// Returns the members of `set` that were `written` and are not `declared`, and adds the others to `ours`.
fn split(set: &Value, written: &Value, declared: &Value, ours: &mut Map<String, Value>) -> Map<String, Value> {
    let mut theirs = Map::new();
    for (member, below) in set.as_object().into_iter().flatten() {
        let (written, declared) = (member_of(written, member), member_of(declared, member));
        let left = if written.is_some() && declared.is_none() {
            Some(below.clone())
        } else if let Value::Object(ours) = ours.entry(member).or_insert_with(|| json!({})) {
            let left = split(below, written.unwrap_or(&Value::Null), declared.unwrap_or(&Value::Null), ours);
            (!left.is_empty()).then(|| left.into())
        } else {
            None
        };
        theirs.extend(left.map(|left| (member.clone(), left)));
    }
    theirs
}

fn drop_notes(manifest: &mut Value, live: &Value) {
    for note in NOTES {
        remove(manifest, &child("/metadata/annotations", note));
    }
    if annotation(live, HELM_RELEASE).is_some() {
        remove(manifest, &child("/metadata/labels", "app.kubernetes.io/managed-by"));
    }
    if Key::of(live).is("", "Namespace") {
        remove(manifest, &child("/metadata/labels", "kubernetes.io/metadata.name"));
    }
    for map in ["/metadata/annotations", "/metadata/labels"] {
        if manifest.pointer(map).is_some_and(is_whole) {
            remove(manifest, map);
        }
    }
}

/// `parent` is the name of the field that holds `value`, or the list that it is in.
fn drop_defaults(value: &mut Value, parent: &str) {
    let derived = derived_default(value, parent);
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| drop_defaults(item, parent)),
        Value::Object(fields) => fields.retain(|name, field| {
            let mut defaults = DEFAULTS.iter().filter(|(parents, known, _)| parents.contains(&parent) && known == name);
            let is_default = defaults
                .any(|(_, _, json)| serde_json::from_str::<Value>(json).is_ok_and(|it| it == *field))
                || derived.as_ref().is_some_and(|(known, default)| known == name && default == field);
            drop_defaults(field, name);
            !is_default
        }),
        _ => {}
    }
}

/// The field of `value` whose default follows from another, with that default.
fn derived_default(value: &Value, parent: &str) -> Option<(&'static str, Value)> {
    match parent {
        "ports" => Some(("targetPort", value.get("port")?.clone())),
        "spec" => Some(("serviceAccount", value.get("serviceAccountName")?.clone())),
        _ if CONTAINERS.contains(&parent) => {
            let image = value["image"].as_str()?.rsplit('/').next()?;
            let floats = !image.contains(':') || image.split('@').next()?.ends_with(":latest");
            Some(("imagePullPolicy", if floats { "Always" } else { "IfNotPresent" }.into()))
        }
        _ => None,
    }
}
