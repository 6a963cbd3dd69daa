use serde_json::json;

use super::*;

fn live(spec: Value, owners: &[(&str, Value)]) -> Value {
    let entry = |(manager, set): &(&str, Value)| {
        let (manager, subresource) = manager.split_once('/').unwrap_or((manager, ""));
        json!({"manager": manager, "subresource": subresource, "fieldsV1": {"f:spec": set}})
    };
    json!({"metadata": {"managedFields": owners.iter().map(entry).collect::<Vec<_>>()}, "spec": spec})
}

fn drifted(spec: Value, applied: &Value, now: &Value) -> Vec<String> {
    let manifest = json!({"spec": spec});
    let baseline = Baseline::of(&manifest, applied, "key");
    drift(&manifest, now, &baseline, "key", &Tolerance::default()).into_iter().map(|found| found.pointer).collect()
}

#[test]
fn the_servers_spelling_is_no_drift_but_a_later_edit_is() {
    let spec = json!({"cpu": 0.5, "hostPID": false, "tolerations": []});
    let applied = live(json!({"cpu": "500m", "added": 1}), &[]);
    assert!(drifted(spec.clone(), &applied, &applied).is_empty());
    let edited = live(json!({"cpu": "600m", "hostPID": true}), &[]);
    assert_eq!(drifted(spec, &applied, &edited), ["/spec/cpu", "/spec/hostPID"]);
}

#[test]
fn a_keyed_list_may_gain_items_but_not_lose_or_change_ours() {
    let spec = json!({"env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]});
    let set = [("davit", json!({"f:env": {r#"k:{"name":"A"}"#: {"f:value": {}}}}))];
    let applied = live(spec.clone(), &set);
    let injected = live(json!({"env": [{"name": "X"}, spec["env"][1], spec["env"][0]]}), &set);
    assert!(drifted(spec.clone(), &applied, &injected).is_empty());
    let edited = live(json!({"env": [{"name": "A", "value": "9"}]}), &set);
    assert_eq!(drifted(spec, &applied, &edited), ["/spec/env/0/value", "/spec/env/1"]);
}

#[test]
fn an_addition_to_an_atomic_list_or_map_is_drift() {
    let spec = json!({"args": ["a"], "selector": {"app": "web"}});
    let set = [("kubectl-edit", json!({"f:args": {}, "f:selector": {}}))];
    let edited = live(json!({"args": ["a", "b"], "selector": {"app": "web", "x": "y"}}), &set);
    assert_eq!(drifted(spec.clone(), &live(spec, &[]), &edited), ["/spec/args", "/spec/selector"]);
}

#[test]
fn a_controller_may_add_to_a_list_but_not_change_it() {
    let spec = json!({"args": ["a", "b"]});
    let by_controller = |args| live(json!({"args": args}), &[("operator", json!({"f:args": {}}))]);
    let applied = live(spec.clone(), &[]);
    assert!(drifted(spec.clone(), &applied, &by_controller(["a", "x", "b"])).is_empty());
    assert_eq!(drifted(spec, &applied, &by_controller(["a", "x", "y"])), ["/spec/args"]);
}

#[test]
fn controllers_keep_replicas_and_blank_fields_but_people_do_not() {
    let spec = json!({"replicas": 2, "token": ""});
    let (applied, changed) = (live(spec.clone(), &[]), json!({"replicas": 6, "token": "x"}));
    let by = |manager| live(changed.clone(), &[(manager, json!({"f:replicas": {}, "f:token": {}}))]);
    assert!(drifted(spec.clone(), &applied, &by("keda/scale")).is_empty());
    assert_eq!(drifted(spec, &applied, &by("kubectl/scale")), ["/spec/replicas", "/spec/token"]);
}

#[test]
fn an_overlay_keeps_a_moved_secret_hidden() {
    let mut manifest = Marked::from(json!({"args": ["--password=x"]}));
    manifest.mark("/args/0", Marks::SECRET);
    let seen = overlay(&manifest, &differences(&manifest.value, &json!({"args": ["-v", "--password=x"]})));
    assert_eq!(seen.at("/args/1"), Marks::SECRET);
}

#[test]
fn an_addition_to_a_pod_is_no_drift_until_a_baseline_has_been_taken_that_would_list_it() {
    let manifest = json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"template": {"spec": {"a": 1}}}});
    let set = json!({"f:template": {"f:spec": {"f:hostPID": {}}}});
    let mut edited = live(json!({"template": {"spec": {"a": 1, "hostPID": true}}}), &[("kubectl-edit", set)]);
    edited["kind"] = "Deployment".into();
    let count = |baseline| drift(&manifest, &edited, &baseline, "key", &Tolerance::default()).len();
    let baselines =
        [Baseline::of(&manifest, &manifest, "key"), Baseline::of(&manifest, &edited, "key"), Baseline::default()];
    assert_eq!(baselines.map(count), [1, 0, 0]);
}
