//! Retries, discovery and the verbs.
#![expect(clippy::disallowed_methods, reason = "these tests are of the method itself")]

use std::sync::{Arc, Mutex};
use std::time::Duration;

use davit_cluster::{Error, Propagation};
use serde_json::{Value, json};

use crate::server::{Reply, Server, group, groups, ok, reference, refusal};

fn config_map() -> Value {
    let metadata = json!({ "name": "web", "namespace": "shop" });
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "holder": "us" } })
}

#[tokio::test]
async fn passing_faults_are_ridden_out_and_warnings_reported() {
    let server = Server::start().await;
    let faults = [
        Reply::Raw(502, "", "Bad Gateway"),
        Reply::Hangup,
        Reply::Raw(429, "retry-after: 0\r\n", ""),
        refusal(500, "", "etcdserver: leader changed"),
        refusal(401, "Unauthorized", ""),
        Reply::Raw(200, "warning: 299 - \"\\\"x\\\" is deprecated\"\r\n", "{}"),
    ];
    server
        .on("PATCH /api/v1/namespaces/shop/configmaps/web?fieldManager=davit&fieldValidation=Warn&force=true$", faults);
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let sink = warnings.clone();
    let cluster =
        server.cluster().await.with_warnings(Arc::new(move |text| sink.lock().unwrap().push(text.to_owned())));
    cluster.apply(&config_map(), false).await.unwrap();
    assert_eq!(server.seen("PATCH").iter().map(|seen| &seen.body).collect::<Vec<_>>(), [&config_map(); 6]);
    assert_eq!(*warnings.lock().unwrap(), ["\"x\" is deprecated"]);
}

#[tokio::test]
async fn lasting_faults_are_not_retried() {
    for message in ["Internal error occurred: failed calling webhook \"x\"", "failed to create typed patch object"] {
        let server = Server::start().await;
        server.on("PATCH", [refusal(500, "InternalError", message), ok(json!({}))]);
        assert_eq!(server.cluster().await.apply(&config_map(), false).await.unwrap_err().to_string(), message);
    }
}

#[tokio::test]
async fn only_the_servers_own_not_found_means_gone() {
    let server = Server::start().await;
    let cluster = server.cluster().await.with_patience(Duration::ZERO);
    let web = reference("v1", "ConfigMap", "web");
    let lookalikes = [
        Reply::Raw(404, "", "<html>no such tunnel</html>"),
        Reply::Json(404, json!({ "kind": "Status", "reason": "NotFound", "details": {} })),
        Reply::Raw(200, "", "<html>sign in</html>"),
        refusal(401, "Unauthorized", ""),
        refusal(403, "Forbidden", ""),
        Reply::Hangup,
    ];
    for reply in lookalikes {
        server.on("configmaps/web", [reply]);
        assert!(cluster.get(&web).await.is_err());
    }
    server.on("configmaps/web", [refusal(404, "NotFound", "configmaps \"web\" not found")]);
    assert_eq!(cluster.get(&web).await.unwrap(), None);
}

#[tokio::test]
async fn a_removed_version_is_read_through_another_and_a_removed_kind_is_gone() {
    let server = Server::start().await;
    let cluster = server.cluster().await;
    let widget = reference("example.com/v1", "Widget", "web");
    server.on("GET /apis/example.com/v2/namespaces/shop/widgets/web", [ok(json!({ "kind": "Widget" }))]);
    assert!(cluster.get(&widget).await.unwrap().is_some());
    let old = json!({ "apiVersion": "example.com/v1", "kind": "Widget", "metadata": { "name": "web" } });
    let error = cluster.apply(&old, false).await.unwrap_err();
    assert_eq!(error.to_string(), "the cluster does not serve kind Widget in example.com/v1, only in example.com/v2");

    server.on("GET /apis$", [groups(&[])]);
    server.on("widgets/web", [Reply::Raw(404, "", "404 page not found")]);
    assert_eq!(cluster.get(&widget).await.unwrap(), None);
    cluster.delete(&widget, None, Propagation::Background).await.unwrap();
}

#[tokio::test]
async fn many_misses_share_refreshes_and_a_write_sees_a_new_kind() {
    let server = Server::start().await;
    let cluster = server.cluster().await;
    let misses = futures::future::join_all((0..500).map(|_| cluster.is_namespaced("new.example/v1", "Gadget"))).await;
    assert!(misses.into_iter().all(|answer| answer.unwrap().is_none()));
    assert!(server.seen("GET /apis$").len() <= 2);

    server.on("GET /apis$", [groups(&[group("new.example", "v1", &["Gadget"])])]);
    server.on("PATCH /apis/new.example/v1/namespaces/default/gadgets/web", [ok(json!({}))]);
    let gadget = json!({ "apiVersion": "new.example/v1", "kind": "Gadget", "metadata": { "name": "web" } });
    cluster.apply(&gadget, false).await.unwrap();
}

#[tokio::test]
async fn an_unavailable_api_is_never_read_as_absent() {
    let server = Server::start().await;
    let stale =
        json!({ "metadata": { "name": "example.com" }, "versions": [{ "version": "v2", "freshness": "Stale" }] });
    let cluster = server.cluster().await;
    cluster.api_versions().await.unwrap();
    server.on("GET /apis$", [groups(&[stale])]);
    assert!(cluster.api_versions().await.unwrap().names.contains(&"example.com/v2/Widget".into()));
    assert_eq!(cluster.is_namespaced("example.com/v2", "Widget").await.unwrap(), Some(true));
    let newcomer = server.cluster().await;
    assert_eq!(newcomer.api_versions().await.unwrap().unlisted, ["example.com/v2"]);
    assert!(matches!(newcomer.get(&reference("example.com/v2", "Widget", "web")).await, Err(Error::Unavailable(_))));
}

#[tokio::test]
async fn legacy_discovery_survives_a_broken_api_service() {
    let server = Server::start().await;
    let listed = |name: &str| json!({ "versions": [{ "groupVersion": name }] });
    let resources = json!([
        { "name": "deployments", "kind": "Deployment", "namespaced": true },
        { "name": "deployments/scale", "kind": "Scale", "namespaced": true },
    ]);
    server.on("GET /api$", [ok(json!({ "kind": "APIVersions", "versions": ["v1"] }))]);
    server.on("GET /api/v1$", [ok(json!({ "resources": [{ "name": "nodes", "kind": "Node" }] }))]);
    server.on(
        "GET /apis$",
        [ok(json!({ "kind": "APIGroupList", "groups": [listed("apps/v1"), listed("metrics.k8s.io/v1")] }))],
    );
    server.on("GET /apis/apps/v1$", [ok(json!({ "resources": resources }))]);
    server.on("GET /apis/metrics.k8s.io/v1$", [Reply::Raw(503, "", "service unavailable")]);
    let cluster = server.cluster().await;
    let expected = ["apps/v1", "apps/v1/Deployment", "apps/v1/Scale", "metrics.k8s.io/v1", "v1", "v1/Node"];
    assert_eq!(cluster.api_versions().await.unwrap().names, expected);
    assert_eq!(cluster.is_namespaced("v1", "Node").await.unwrap(), Some(false));
}

#[tokio::test]
async fn lists_are_paged_and_names_stay_text() {
    let server = Server::start().await;
    let cluster = server.cluster().await;
    let page = |name: &str, next: &str| {
        ok(json!({ "metadata": { "continue": next }, "items": [{ "metadata": { "name": name } }] }))
    };
    server.on("configmaps?limit=500&labelSelector=a%20in%20%28b%26c%29$", [page("one", "x+y")]);
    server.on("configmaps?limit=500&continue=x%2By&labelSelector=", [page("two", "")]);
    let listed = cluster.list("v1", "ConfigMap", Some("shop"), Some("a in (b&c)")).await.unwrap();
    assert_eq!(listed[1..], [json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "two" } })]);

    server.on("GET /api/v1/namespaces/shop/configmaps/a%3Ab%3Fc$", [ok(json!({}))]);
    assert!(cluster.get(&reference("v1", "ConfigMap", "a:b?c")).await.unwrap().is_some());
    for name in ["", "..", "a/b"] {
        let deletion = cluster.delete(&reference("v1", "ConfigMap", name), None, Propagation::Orphan).await;
        assert!(matches!(deletion, Err(Error::BadObject(_))), "{name}");
    }
}

#[tokio::test]
async fn a_create_whose_answer_was_lost_is_recognised() {
    for (holder, is_ours) in [("us", true), ("them", false)] {
        let server = Server::start().await;
        let mut live = config_map();
        live["data"]["holder"] = holder.into();
        server.on("POST", [Reply::Hangup, refusal(409, "AlreadyExists", "")]);
        server.on("configmaps/web$", [ok(live)]);
        let created = server.cluster().await.create(&config_map(), false).await;
        assert_eq!(created.is_ok(), is_ours);
    }
}

#[tokio::test]
async fn a_delete_spares_a_namesake() {
    let server = Server::start().await;
    server.on("DELETE", [refusal(409, "Conflict", "Precondition failed")]);
    server.on("GET /api/v1/namespaces/shop/configmaps/web$", [ok(json!({ "metadata": { "uid": "theirs" } }))]);
    let web = reference("v1", "ConfigMap", "web");
    server.cluster().await.delete(&web, Some("ours"), Propagation::Foreground).await.unwrap();
    let options = &server.seen("DELETE")[0].body;
    assert_eq!([&options["preconditions"]["uid"], &options["propagationPolicy"]], ["ours", "Foreground"]);
}

#[tokio::test]
async fn a_fault_that_goes_on_is_reported_once_without_its_message() {
    let server = Server::start().await;
    let fault = || refusal(500, "InternalError", "hunter2");
    let version = ok(json!({ "gitVersion": "v1.33.4-eks-1", "minor": "33+" }));
    server.on("/version", [fault(), fault(), fault(), fault(), fault(), version]);
    let notices = Arc::new(Mutex::new(Vec::new()));
    let sink = notices.clone();
    let cluster = server.cluster().await.with_retry_notices(move |text| sink.lock().unwrap().push(text.to_owned()));
    assert_eq!(cluster.minor_version().await.unwrap().as_deref(), Some("33+"));
    assert_eq!(*notices.lock().unwrap(), ["the cluster answers 500 InternalError; trying again"]);
}
