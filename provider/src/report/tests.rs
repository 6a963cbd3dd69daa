//! From an engine's JSON to the comment.

use serde_json::{Value, json};

fn report(document: &Value) -> String {
    super::report(document.to_string().as_bytes()).unwrap()
}

/// Checks that the phrases come in this order, and that the tests' one secret is nowhere.
#[track_caller]
fn says(document: &Value, phrases: &[&str]) {
    let text = report(document);
    assert!(!text.contains("hunter"), "{text}");
    let mut rest = text.as_str();
    for phrase in phrases {
        rest = rest.split_once(phrase).unwrap_or_else(|| panic!("no {phrase:?} at its place in:\n{text}")).1;
    }
}

fn plan(kind: &str, actions: &[&str], mut change: Value) -> Value {
    change["actions"] = json!(actions);
    let resource = json!({"address": format!("module.m.{kind}.x[\"a\"]"), "type": kind, "change": change});
    json!({"format_version": "1.2", "resource_changes": [resource]})
}

fn chart(resources: &[(&str, Value)]) -> Value {
    let resources: Value = resources.iter().map(|(id, manifest)| (*id, manifest.to_string())).collect();
    json!({"id": "ns/web", "resources": resources, "sensitive_values": {"a": "hunter2"}, "notes": "hunter2"})
}

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn pods(image: &str) -> Value {
    json!({"spec": {"template": {"spec": {"containers": [{"name": "a", "image": image}]}}}})
}

#[test]
fn a_run_without_work_is_one_line() {
    let stale = json!({"after": {"summary": "ns/web: install revision 1 (app 1)"}});
    let same = json!({"steps": [{"op": "same", "urn": "urn:pulumi:s::p::davit:index:Chart::web"}]});
    for document in [plan("davit_chart", &["no-op"], stale), same, plan("other_thing", &["create"], json!({}))] {
        let text = report(&document);
        assert!(text.contains("no release or object changes") && text.lines().count() == 1, "{text}");
    }
}

#[test]
fn a_failure_comes_first_and_a_programs_error_is_not_quoted() {
    let error = |token, message| json!({"severity": "error", "urn": format!("urn:pulumi:s::p::{token}::x"), "message": message});
    let digest =
        json!({"diagnostics": [error("pulumi:pulumi:Stack", "hunter2"), error("davit:index:Chart", "error: no")]});
    says(&digest, &["### The preview failed", "- `x`: `no`", "- `x`: see the log"]);
    assert!(report(&json!({"errored": true})).starts_with("### The preview failed"));
}

#[test]
fn a_summary_is_completed_from_the_objects() {
    let gone: Vec<_> = (0..25).map(|at| format!("Service/ns/s{at}")).collect();
    let summary = "ns/web: upgrade to revision 2 (app 1 -> 2)\n  ! replace Job j: it must\n  ! delete Volume v with its data\n  \
                   - delete 25 objects (25 Service)\n  * restart the pods of Deployment web\n  \
                   > run pre-upgrade hooks: Job m, with 2 more objects\n  ~ Deployment web: image: r/a:1 -> r/a:2\n  \
                   ~ 1 more changes in ConfigMap c";
    let side =
        |tag| chart(&[("Deployment.apps/ns/web", pods(&format!("r/a:{tag}"))), ("ConfigMap/ns/c", json!({"a": tag}))]);
    let after = with(side(2), json!({"summary": summary, "changes": {"deleted": gone}}));
    let document = plan("davit_chart", &["update"], json!({"before": side(1), "after": after}));
    let row =
        "| `ns/web` | upgrade to revision 2 | `app 1 -> 2` | `a:1 -> 2` | `Deployment web` | `pre-upgrade: Job m` |";
    says(&document, &["with its data", "replace Job j", "s24", row, "<details>", "~ ConfigMap c: a: 1 -> 2"]);
    let text = report(&document);
    assert!(text.matches("image:").count() == 1 && !text.contains("more changes"), "{text}");
}

#[test]
fn without_a_summary_the_objects_speak_and_the_rest_is_said_to_be_open() {
    let secret = |text| ("Secret/ns/db", json!({"data": {"password": text}}));
    let before = chart(&[
        ("Deployment.apps/ns/web", pods("a:1")),
        ("Job.batch/ns/old", json!({})),
        ("Role/ns/r", json!({})),
        secret("(sensitive)"),
    ]);
    let after = chart(&[("Deployment.apps/ns/web", pods("a:2")), secret("(sensitive, set in revision 2)")]);
    let after = with(after, json!({"changes": {"deleted": ["Job.batch/ns/old"]}}));
    let unknown = json!({"summary": true, "hooks": true, "resources": {"Role/ns/r": true}});
    says(
        &plan("davit_chart", &["update"], json!({"before": before, "after": after, "after_unknown": unknown})),
        &[
            "data.password of Secret ns/db",
            "delete Job old",
            "`a:1 -> 2` | `Deployment web`",
            "which hooks run",
            "fields of Role r",
        ],
    );
    let change = json!({"before": before, "after": {"id": "ns/web"}, "after_unknown": {"resources": true}});
    let text = report(&plan("davit_chart", &["update"], change));
    assert!(text.contains("which objects there are") && !text.contains("Dangers"), "{text}");
}

#[test]
fn what_is_masked_now_is_not_shown_as_it_was() {
    let before = chart(&[("Pod/ns/p", json!({"a": "hunter2", "args": ["x", "hunter2"], "b": "(values.b)", "c": 1}))]);
    let after = json!({"a": "(values.a)", "args": ["x", "y", "(values.a)"], "b": "(values.b)", "c": 2});
    let document = plan("davit_chart", &["update"], json!({"before": before, "after": chart(&[("Pod/ns/p", after)])}));
    says(&document, &["a: new text from (values.a)", "args: ", "c: 1 -> 2"]);
    assert!(!report(&document).contains("values.b"));
}

#[test]
fn a_destroy_names_the_data_that_goes_and_stays() {
    let set = json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}});
    let before = chart(&[("PersistentVolumeClaim/ns/cache", json!({})), ("StatefulSet.apps/ns/db", set)]);
    let table: [(&[&str], &[&str]); 3] = [
        (&[], &["destroy the release and delete 1 object`", "does not cover it", "ns/cache", "ns/data-db-*"]),
        (&["*"], &["delete with its data", "ns/cache", "ns/data-db-*", "destroy the release"]),
        (&["PersistentVolumeClaim/data-db-0"], &["otherwise keep", "ns/data-db-*", "does not cover it", "ns/cache"]),
    ];
    for (consent, phrases) in table {
        let before = with(before.clone(), json!({"delete_data": consent}));
        says(&plan("davit_chart", &["delete"], json!({"before": before})), phrases);
    }
    let replaced = plan("davit_chart", &["delete", "create"], json!({"before": before, "after": {"id": "ns/web"}}));
    says(&replaced, &["changes to 1 release", "Dangers", "to replace it", "| install |"]);
}

#[test]
fn a_standalone_objects_secrets_are_hidden_on_both_sides() {
    let object = |kind, data: Value| json!({"kind": kind, "metadata": {"name": "o", "namespace": "ns"}, "data": data});
    let [old, new] = [1, 2].map(|at| json!({"a": format!("hunter{at}"), "b": at}));
    let maps = [object("ConfigMap", old.clone()), object("ConfigMap", new.clone())];
    let secrets = [object("Secret", old), object("Secret", new)];
    let field = json!({"data": {"a": true}});
    let table = [
        (maps.clone(), [field.clone(), field.clone()], "data.a: (sensitive)"),
        (maps.clone(), [json!({}), field.clone()], "data.b: 1 -> 2"),
        (maps.clone(), [field.clone(), json!({})], "data.a: (sensitive)"),
        ([maps[0].clone(), maps[1].to_string().into()], [field, json!(false)], "data.a: (sensitive)"),
        (maps.clone(), [json!(false), json!(true)], "not shown: object module.m.davit_object.x"),
        (secrets.clone(), [json!({}), json!({})], "change the secret data.a, data.b of Secret ns/o"),
        (secrets.map(|it| it.to_string().into()), [json!(false), json!(false)], "data.a: (sensitive)"),
    ];
    for ([before, after], [old_marks, new_marks], expected) in table {
        let change = json!({
            "before": {"manifest": before, "receipt": "hunter2"}, "before_sensitive": {"manifest": old_marks},
            "after": {"manifest": after}, "after_sensitive": {"manifest": new_marks},
        });
        says(&plan("davit_object", &["update"], change), &[expected]);
    }
    let named = json!({"id": "Role/ns/hunter2", "manifest": {"kind": "Role", "metadata": {"name": "hunter2"}}});
    let change = json!({"before": named, "before_sensitive": {"manifest": {"metadata": {"name": true}}}});
    says(&plan("davit_object", &["delete"], change), &["delete Role module.m"]);
}

#[test]
fn a_standalone_claim_is_a_danger_only_with_consent() {
    let claim = |name: &str, class, consent| {
        let metadata = json!({"name": name, "namespace": "ns", "annotations": {"davit.dev/delete-data": consent}});
        json!({"manifest": {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": class}})
    };
    let table: [(&[&str], _, _, _); 5] = [
        (&["delete"], "", Value::Null, "keep in the cluster PersistentVolumeClaim ns/a"),
        (&["delete"], "true", Value::Null, "delete, with its data: PersistentVolumeClaim ns/a"),
        (&["delete", "create"], "", claim("b", 1, ""), "keep in the cluster PersistentVolumeClaim ns/a"),
        (&["delete", "create"], "true", claim("a", 1, "true"), "replace, and lose its data"),
        (&["update"], "true", claim("a", 2, "true"), "lose the data of PersistentVolumeClaim ns/a if"),
    ];
    for (actions, consent, after, expected) in table {
        let document = plan("davit_object", actions, json!({"before": claim("a", 1, consent), "after": after}));
        says(&document, &[expected]);
        assert_eq!(report(&document).contains("Dangers"), consent == "true");
    }
}

fn child(op: &str, stack: &str, token: &str, [old, new]: [Value; 2]) -> Value {
    let types = format!("urn:pulumi:{stack}::p::my:index:App$davit:index:Chart");
    let state = |inputs: Value| {
        if inputs.is_null() { inputs } else { json!({"parent": format!("{types}::web"), "inputs": inputs}) }
    };
    json!({"op": op, "urn": format!("{types}${token}::web:x"), "oldState": state(old), "newState": state(new)})
}

#[test]
fn pulumis_secrets_are_hidden_in_both_forms() {
    let envelope =
        json!({"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "plaintext": "\"hunter2\""});
    for secret in [json!("[secret]"), envelope] {
        let inputs = |b| json!({"kind": "ConfigMap", "metadata": {"name": "c"}, "davit": {"release": "ns/web"}, "data": {"a": secret, "b": b, "c": secret}});
        let step = child("update", "s", "davit:core/v1:ConfigMap", [inputs(json!("hunter1")), inputs(secret.clone())]);
        let digest = json!({"steps": [with(step, json!({"detailedDiff": {"data.a": {}, "data.b": {}}}))]});
        says(&digest, &["`ns/web`", "data.a: (sensitive)", "data.b: (sensitive)"]);
        assert!(!report(&digest).contains("data.c"));
    }
}

#[test]
fn pulumis_destroy_is_told_for_each_stack() {
    let begin = json!({"stage": "begin", "release": "ns/web", "postDeleteHooks": ["post-delete: Job ns/bye"]});
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "davit": {}});
    let steps = [
        child("delete", "dev", "davit:index:Stage", [begin.clone(), Value::Null]),
        child("delete", "dev", "davit:core/v1:PersistentVolumeClaim", [claim, Value::Null]),
        child("create", "prod", "davit:index:Stage", [Value::Null, begin]),
    ];
    says(
        &json!({"steps": steps}),
        &[
            "otherwise keep: PersistentVolumeClaim data",
            "(p/dev/web)`: `destroy",
            "Job ns/bye",
            "(p/prod/web)` | install",
        ],
    );
}
