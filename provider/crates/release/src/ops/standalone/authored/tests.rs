use super::*;

fn entry(manager: &str, fields: Value) -> Value {
    json!({"manager": manager, "operation": "Update", "apiVersion": "v1", "fieldsV1": fields})
}

/// As `kubectl create` leaves a Service, after a controller has annotated it.
fn service() -> Value {
    let port = json!({".": {}, "f:port": {}, "f:protocol": {}, "f:targetPort": {}});
    let created = json!({
        "f:metadata": {"f:labels": {".": {}, "f:app": {}, "f:team": {}}},
        "f:spec": {"f:ports": {".": {}, r#"k:{"port":80,"protocol":"TCP"}"#: port}, "f:selector": {}, "f:type": {}},
    });
    let managers =
        [entry("kubectl-create", created), entry("mesh", json!({"f:metadata": {"f:annotations": {"f:mesh": {}}}}))];
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {
            "name": "web",
            "namespace": "shop",
            "uid": "1",
            "labels": {"app": "web", "team": "a"},
            "annotations": {"mesh": "on"},
            "managedFields": managers,
        },
        "spec": {
            "clusterIP": "10.0.0.1",
            "ports": [{"port": 80, "protocol": "TCP", "targetPort": 80}],
            "selector": {"app": "web"},
            "type": "ClusterIP",
        },
        "status": {"loadBalancer": {}},
    })
}

#[test]
fn a_manifest_has_nothing_of_the_servers_or_a_controllers() {
    let expected = json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "web", "namespace": "shop", "labels": {"app": "web", "team": "a"}},
        "spec": {"ports": [{"port": 80}], "selector": {"app": "web"}},
    });
    assert_eq!(manifest(&service()), expected);
}

#[test]
fn an_author_keeps_only_what_the_program_never_declared() {
    let mut declared = manifest(&service());
    remove(&mut declared, "/metadata/labels/team");
    let entries = handed_over(&service(), &declared).unwrap();
    assert_eq!(entries[0]["fieldsV1"], json!({"f:metadata": {"f:labels": {"f:team": {}}}}));
    assert_eq!(entries[1], service()["metadata"]["managedFields"][1]);
    let ours = &entries[2]["fieldsV1"];
    assert_eq!(ours["f:metadata"], json!({"f:labels": {".": {}, "f:app": {}}}));
    assert_eq!(ours["f:spec"], service()["metadata"]["managedFields"][0]["fieldsV1"]["f:spec"]);
}

#[test]
fn a_value_is_a_default_only_in_its_own_place() {
    let sidecar =
        json!({"name": "a", "image": "host:5000/a", "imagePullPolicy": "IfNotPresent", "restartPolicy": "Always"});
    let mut spec = json!({
        "restartPolicy": "Always",
        "initContainers": [sidecar],
        "containers": [{"name": "b", "image": "b:1", "imagePullPolicy": "IfNotPresent"}],
    });
    drop_defaults(&mut spec, "spec");
    assert_eq!(spec, json!({"initContainers": [sidecar], "containers": [{"name": "b", "image": "b:1"}]}));
}

#[test]
fn data_that_was_applied_as_text_is_found() {
    let managers = [entry("kubectl", json!({"f:stringData": {"f:key": {}}}))];
    let metadata = json!({"name": "login", "managedFields": managers});
    let live = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"key": "eA=="}});
    assert_eq!(manifest(&live)["data"], live["data"]);
}
