//! Fields that the server derives from others when it first stores an object, and keeps when those change.

use serde_json::Value;

use crate::model::key::{Key, items, text};
use crate::model::kinds::is_built_in;
use crate::model::named_path::NamedPath;

const POD_SPECS: [&str; 3] = ["/spec/jobTemplate/spec/template/spec", "/spec/template/spec", "/spec"];

/// Two names for one field. The server fills in either from the other, and goes by the first.
const ACCOUNT: [&str; 2] = ["serviceAccountName", "serviceAccount"];

/// Spells out in `body` what the server would derive for a new object, wherever it would keep something else of `live`.
pub fn derive_anew(body: &mut Value, live: &Value) {
    let has_containers = |pointer: &&str| body.pointer(pointer).is_some_and(|spec| spec["containers"].is_array());
    let pointer = POD_SPECS.into_iter().find(has_containers).filter(|_| is_built_in(&Key::of(live).group));
    let Some((pointer, old)) = pointer.and_then(|pointer| Some((pointer, live.pointer(pointer)?))) else { return };
    let managers = |field: String| NamedPath::of(live, &field).map(|path| path.managers_in(live)).unwrap_or_default();
    let Some(spec) = body.pointer_mut(pointer) else { return };

    let account = |spec: &Value| {
        ACCOUNT.iter().find_map(|name| spec[name].as_str().filter(|it| !it.is_empty()).map(String::from))
    };
    let is_ours = ACCOUNT.iter().flat_map(|name| managers(format!("{pointer}/{name}"))).any(|it| it.is_installer());
    let wanted = account(spec);
    if wanted != account(old) && is_ours {
        ACCOUNT.iter().for_each(|name| spec[name] = wanted.clone().unwrap_or_default().into());
    }

    for list in ["initContainers", "containers"] {
        for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            let mut olds = items(old, &format!("/{list}")).iter().enumerate();
            let Some((index, old)) = olds.find(|(_, old)| old["name"] == container["name"]) else { continue };
            let policy = pull_policy(text(container, "/image"));
            // With the image as it was, a new policy alone would restart the pods. A bare Pod's policy cannot change.
            let is_due = container["image"] != old["image"] && old["imagePullPolicy"] != policy && pointer != "/spec";
            let is_others =
                || managers(format!("{pointer}/{list}/{index}/imagePullPolicy")).iter().any(|it| !it.is_installer());
            if is_due && container.is_object() && text(container, "/imagePullPolicy").is_empty() && !is_others() {
                container["imagePullPolicy"] = policy.into();
            }
        }
    }
}

fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, "latest")) => "Always",
        None if digest.is_empty() => "Always",
        _ => "IfNotPresent",
    }
}

/// Whether the chart has stopped asking for a headless Service. The server would keep `None` as if it were an address.
pub fn stays_headless(manifest: &Value, live: &Value) -> bool {
    let asks_for_none = text(manifest, "/spec/clusterIP") == "None" || text(manifest, "/spec/clusterIPs/0") == "None";
    let is_exempt = asks_for_none || text(manifest, "/spec/type") == "ExternalName";
    Key::of(live).is("", "Service") && text(live, "/spec/clusterIP") == "None" && !is_exempt
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn derived(spec: Value, old: Value, manager: &str) -> Value {
        let owned = json!({"f:spec": {"f:template": {"f:spec": {"f:serviceAccountName": {}}}}});
        let live = json!({"apiVersion": "apps/v1", "spec": {"template": {"spec": old}},
            "metadata": {"managedFields": [{"manager": manager, "fieldsV1": owned}]}});
        let mut body = json!({"spec": {"template": {"spec": spec}}});
        derive_anew(&mut body, &live);
        body["spec"]["template"]["spec"].take()
    }

    #[test]
    fn an_account_leaves_under_both_its_names() {
        let old = json!({"serviceAccountName": "own", "serviceAccount": "own"});
        let table = [
            (json!({}), "davit", json!(["", ""])),
            (json!({"serviceAccount": "new"}), "helm", json!(["new", "new"])),
            (json!({"serviceAccountName": "own"}), "davit", json!(["own", null])),
            (json!({}), "injector", json!([null, null])),
        ];
        for (mut spec, manager, expected) in table {
            spec["containers"] = json!([]);
            let sent = derived(spec, old.clone(), manager);
            assert_eq!(json!(ACCOUNT.map(|name| &sent[name])), expected);
        }
    }

    #[test]
    fn a_pull_policy_follows_a_new_image() {
        let table = [
            ("app:latest", "Always", "app:2", json!("IfNotPresent")),
            ("app:1", "IfNotPresent", "host:5000/app", json!("Always")),
            ("app", "Always", "app@sha256:0", json!("IfNotPresent")),
            ("app:1", "IfNotPresent", "app:2", Value::Null),
            ("app:1", "Always", "app:1", Value::Null),
        ];
        for (old, policy, new, expected) in table {
            let old = json!({"containers": [{"name": "a", "image": old, "imagePullPolicy": policy}]});
            let sent = derived(json!({"containers": [{"name": "a", "image": new}]}), old, "davit");
            assert_eq!(sent["containers"][0]["imagePullPolicy"], expected, "{new}");
        }
    }
}
