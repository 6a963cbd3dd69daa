//! Fields and list entries that a live object has beyond its manifest, in the parts that decide what runs, who may do
//! what, and what can be reached.
//!
//! Others may add labels, annotations and a ConfigMap's keys as they like, and a controller may add anything.

use davit_marks::{child, contains, segments};
use davit_readiness::fields::is_blank;
use serde_json::{Map, Value};

use crate::model::key::Key;
use crate::model::managers::{self, Manager, Owned, descend};
use crate::model::masking::with_stand_ins;
use crate::model::placeholder::DRIFTED;

fn guarded_parts(manifest: &Value) -> &'static [&'static str] {
    let key = Key::of(manifest);
    match (key.group.as_str(), key.kind.as_str()) {
        ("apps", _) | ("", "ReplicationController") => &["/spec/template/spec"],
        ("batch", "CronJob") => &["/spec/jobTemplate/spec/template/spec"],
        ("rbac.authorization.k8s.io", _) if manifest.get("aggregationRule").is_some() => &["/aggregationRule"],
        ("rbac.authorization.k8s.io", _) => &["/rules", "/subjects", "/aggregationRule"],
        ("", "Service") => &["/spec/type", "/spec/externalIPs", "/spec/ports", "/spec/selector"],
        ("networking.k8s.io", "NetworkPolicy") => &["/spec"],
        ("networking.k8s.io", "Ingress") => &["/spec/rules", "/spec/defaultBackend"],
        _ => &[],
    }
}

/// Whether an edit of this field by a manager of an unknown name counts as a person's.
pub fn is_guarded(manifest: &Value, pointer: &str) -> bool {
    guarded_parts(manifest).iter().any(|part| contains(part, pointer))
}

pub struct Addition<'a> {
    /// Where it would stand in the manifest. An entry comes after those of its list.
    pub pointer: String,
    pub pointer_in_live: String,
    pub value: &'a Value,
    /// Empty for what admission has added, which the server credits to nobody.
    pub managers: Vec<Manager>,
}

impl Addition<'_> {
    pub fn is_by_hand(&self) -> bool {
        !self.managers.is_empty()
    }

    /// What tells this addition from others in any version of the object.
    pub fn identity(&self) -> (Option<String>, &Value) {
        (segments(&self.pointer).filter(|step| step.parse::<usize>().is_err()).last(), self.value)
    }

    /// The value with its public fields alone, since a variable that someone adds may well hold a password.
    pub fn shown(&self) -> Value {
        let field = self.identity().0.unwrap_or_default();
        let holder = serde_json::json!({"apiVersion": "v1", &field: self.value});
        with_stand_ins(&holder, |_| Some(DRIFTED.into()))[&field].take()
    }
}

/// What people and admission have added to `live`, in the order in which it stands there.
pub fn additions<'a>(manifest: &Value, live: &'a Value) -> Vec<Addition<'a>> {
    let (owners, mut found) = (managers::field_sets(live), Vec::new());
    for part in guarded_parts(manifest).iter().filter(|_| !owners.is_empty()) {
        let sets: Vec<Owned> = owners.iter().map(|(manager, set)| (manager, *set)).collect();
        let sets = segments(part).fold(sets, |sets, step| descend(&sets, &format!("f:{step}")));
        if let Some(value) = live.pointer(part) {
            collect([part, part], manifest.pointer(part).unwrap_or(&Value::Null), value, &sets, &mut found);
        }
    }
    found
}

/// `pointers` are the place in the manifest and in the live object.
fn collect<'a>(pointers: [&str; 2], wanted: &Value, live: &'a Value, sets: &[Owned], found: &mut Vec<Addition<'a>>) {
    let [pointer, in_live] = pointers;
    // A port of a load balancer stays as it was allocated.
    if wanted == live || is_blank(live) || pointer.ends_with("/nodePort") {
        return;
    }
    if wanted.is_null() && sets.iter().all(|(manager, _)| manager.may_be_person()) {
        // The server's defaults belong to nobody either, and are single values.
        if !sets.is_empty() || live.is_object() || live.is_array() {
            let managers = sets.iter().map(|(manager, _)| (*manager).clone()).collect();
            found.push(Addition { pointer: pointer.into(), pointer_in_live: in_live.into(), value: live, managers });
        }
        return;
    }
    // Within a value that is owned as a whole, any change is a difference from the manifest.
    if sets.iter().all(|(_, set)| is_blank(set)) {
        return;
    }
    for (name, field) in live.as_object().into_iter().flatten() {
        let below = descend(sets, &format!("f:{name}"));
        collect([&child(pointer, name), &child(in_live, name)], &wanted[name], field, &below, found);
    }
    let members = sets.iter().filter_map(|(_, set)| set.as_object()).flat_map(Map::keys);
    let keys: Vec<(&String, Map<String, Value>)> =
        members.filter_map(|member| Some((member, serde_json::from_str(member.strip_prefix("k:")?).ok()?))).collect();
    let (written, mut next) = (wanted.as_array().map_or(&[][..], Vec::as_slice), 0);
    for (index, item) in live.as_array().into_iter().flatten().enumerate() {
        let Some((_, sample)) = keys.first() else { return };
        let is_twin =
            |own: &Value| sample.keys().all(|name| managers::key_part(own, name) == managers::key_part(item, name));
        let twin = written.iter().position(is_twin);
        let place = twin.unwrap_or(written.len() + next);
        next += usize::from(twin.is_none());
        let member = keys.iter().find(|(_, key)| key.iter().all(|(name, part)| item.get(name) == Some(part)));
        let below = member.map(|(member, _)| descend(sets, member)).unwrap_or_default();
        let own = twin.map_or(&Value::Null, |at| &written[at]);
        collect([&format!("{pointer}/{place}"), &format!("{in_live}/{index}")], own, item, &below, found);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_addition_is_found_by_who_made_it_and_where() {
        let workload =
            |pod: Value| json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"template": {"spec": pod}}});
        let main = r#"k:{"name":"main"}"#;
        let ours = json!({"f:containers": {main: {".": {}, "f:name": {}}}});
        let variable = (
            json!({"containers": [{"name": "main", "env": [{"name": "A", "value": "1"}]}]}),
            json!({"f:containers": {main: {"f:env": {".": {}, r#"k:{"name":"A"}"#: {".": {}, "f:value": {}}}}}}),
        );
        let sidecar = (
            json!({"containers": [{"name": "x"}, {"name": "main"}]}),
            json!({"f:containers": {r#"k:{"name":"x"}"#: {".": {}}}}),
        );
        let network = (json!({"containers": [{"name": "main"}], "hostNetwork": true}), json!({"f:hostNetwork": {}}));
        for ((pod, set), manager, expected) in [
            (&variable, "kubectl-set", "by hand: /containers/0/env"),
            (&variable, "OpenAPI-Generator", "by hand: /containers/0/env"),
            (&variable, "Reloader", ""),
            (&variable, "Terraform", ""),
            (&variable, managers::DATA_KEEPER, ""),
            (&variable, "", "admitted: /containers/0/env"),
            (&sidecar, "agent", "by hand: /containers/1"),
            (&sidecar, "manager", ""),
            (&sidecar, "", "admitted: /containers/1"),
            (&network, "k9s", "by hand: /hostNetwork"),
            (&network, "", ""),
        ] {
            let entry = |manager: &str, set: &Value| json!({"manager": manager, "fieldsV1": {"f:spec": {"f:template": {"f:spec": set}}}});
            let mut live = workload(pod.clone());
            let entries = [entry("davit", &ours)].into_iter().chain((!manager.is_empty()).then(|| entry(manager, set)));
            live["metadata"]["managedFields"] = entries.collect();
            let describe = |it: &Addition| {
                let who = if it.is_by_hand() { "by hand" } else { "admitted" };
                format!("{who}: {}", &it.pointer["/spec/template/spec".len()..])
            };
            let found = additions(&workload(json!({"containers": [{"name": "main"}]})), &live);
            assert_eq!(found.iter().map(describe).collect::<String>(), expected, "{manager} {pod}");
        }
    }
}
