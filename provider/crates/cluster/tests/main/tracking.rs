//! Trackers and their watches.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use davit_cluster::{Cluster, TrackOptions, Tracker};
use davit_readiness::{Rule, Verdict};
use serde_json::{Value, json};

use crate::server::{GIVE_UP, Reply, Server, ok, reference, refusal, stream};

fn job(name: &str, uid: &str, version: u32, outcome: Option<&str>) -> Value {
    let conditions: Vec<_> = outcome.iter().map(|kind| json!({ "type": kind, "status": "True" })).collect();
    let metadata = json!({ "name": name, "uid": uid, "resourceVersion": version.to_string() });
    json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "status": { "conditions": conditions } })
}

fn event(change: &str, object: Value) -> Value {
    json!({ "type": change, "object": object })
}

fn list(version: u32, items: &[Value]) -> Reply {
    ok(json!({ "metadata": { "resourceVersion": version.to_string() }, "items": items }))
}

/// A server that lists jobs and lets nobody read pods or events.
async fn server_with_jobs() -> Server {
    let server = Server::start().await;
    server.on("jobs?limit", [list(1, &[])]);
    server.on("/pods", [refusal(403, "Forbidden", "")]);
    server.on("/events", [refusal(403, "Forbidden", "")]);
    server
}

async fn track_job(cluster: &Cluster, name: &str) -> Tracker {
    cluster.track(&reference("batch/v1", "Job", name), Rule::default(), TrackOptions::default()).await.unwrap()
}

async fn outcome(tracker: &Tracker) -> Verdict {
    let mut progress = tracker.progress();
    let settled = tokio::time::timeout(GIVE_UP, progress.wait_for(|progress| !progress.verdict.is_waiting())).await;
    settled.expect("still waiting").unwrap().verdict.clone()
}

#[tokio::test]
async fn a_job_that_is_gone_before_the_apply_returns_keeps_its_outcome() {
    let deleted = Verdict::failed("it was deleted during the wait");
    let table =
        [(Some("Complete"), Verdict::Ready { note: None }), (Some("Failed"), Verdict::failed("the Job failed"))];
    for (condition, expected) in table.into_iter().chain([(None, deleted)]) {
        let server = server_with_jobs().await;
        let (events, watch) = stream();
        server.on("jobs?watch", [watch]);
        let tracker = track_job(&server.cluster().await, "web").await;
        events.send(event("DELETED", job("web", "earlier", 2, Some("Complete")))).unwrap();
        events.send(event("DELETED", job("web", "ours", 5, condition))).unwrap();
        drop(events);
        server.until_seen("resourceVersion=5").await;
        assert!(tracker.progress().borrow().verdict.is_waiting());
        tracker.applied(&job("web", "ours", 3, None));
        assert_eq!(tracker.progress().borrow().verdict, expected);
    }
}

#[tokio::test]
async fn a_watch_survives_disconnects_throttling_and_expiry() {
    let server = server_with_jobs().await;
    let (events, watch) = stream();
    let (_open, quiet) = stream();
    server.on("jobs?limit", [list(1, &[]), list(9, &[])]);
    server.on("jobs?watch", [Reply::Hangup, Reply::Raw(429, "", ""), watch, quiet]);
    server.on("jobs/web", [ok(job("web", "ours", 8, Some("Complete")))]);
    let tracker = track_job(&server.cluster().await, "web").await;
    tracker.applied(&job("web", "ours", 2, None));
    events.send(event("ERROR", json!({ "kind": "Status", "code": 410 }))).unwrap();
    server.until_seen("resourceVersion=9").await;
    assert!(outcome(&tracker).await.is_ready());
}

#[tokio::test]
async fn two_thousand_trackers_share_one_watch() {
    let server = server_with_jobs().await;
    let (events, watch) = stream();
    server.on("jobs?watch", [watch]);
    let cluster = server.cluster().await;
    let mut trackers = Vec::new();
    for name in (0..2000).map(|number| format!("job-{number}")) {
        let tracker = track_job(&cluster, &name).await;
        tracker.applied(&job(&name, &name, 2, None));
        events.send(event("MODIFIED", job(&name, &name, 3, Some("Complete")))).unwrap();
        trackers.push(tracker);
    }
    for tracker in &trackers {
        assert!(outcome(tracker).await.is_ready());
    }
    assert_eq!(server.seen("watch=true").len(), 1);
}

#[tokio::test]
async fn without_the_right_to_watch_an_object_is_polled() {
    let server = server_with_jobs().await;
    server.on("jobs?", [refusal(403, "Forbidden", "")]);
    server.on("jobs/web", [refusal(404, "NotFound", ""), ok(job("web", "theirs", 3, Some("Failed")))]);
    let tracker = track_job(&server.cluster().await, "web").await;
    tracker.follow_any();
    assert_eq!(outcome(&tracker).await, Verdict::failed("the Job failed"));
    assert_eq!(tracker.diagnose().await, "");
}

#[tokio::test]
async fn a_crash_is_explained_after_its_pod_is_gone() {
    let server = server_with_jobs().await;
    let ((job_events, job_watch), (pod_events, pod_watch)) = (stream(), stream());
    let crashed = json!({ "name": "app", "state": { "terminated": { "exitCode": 137, "reason": "OOMKilled" } } });
    let pod = json!({
        "metadata": { "name": "web-x", "uid": "pod", "ownerReferences": [{ "uid": "ours", "controller": true }] },
        "status": { "phase": "Failed", "containerStatuses": [crashed] },
    });
    let warning = |reason: &str, message: &str| {
        let subject = json!({ "kind": "Job", "name": "web" });
        json!({ "type": "Warning", "reason": reason, "message": message, "involvedObject": subject })
    };
    server.on("jobs?watch", [job_watch]);
    server.on("jobs/web", [ok(job("web", "ours", 2, None))]);
    server.on("pods?limit", [list(1, std::slice::from_ref(&pod))]);
    server.on("pods?watch", [pod_watch]);
    server.on("web-x/log", [Reply::Raw(200, "", "loading\n\u{1b}[31mout of memory\u{1b}[0m\n")]);
    server.on("uid%3Dours", [list(1, &[warning("FailedCreate", "exceeded quota"), warning("BackOff", "noise")])]);
    let lines = Arc::new(Mutex::new(Vec::new()));
    let sink = lines.clone();
    let on_log = Arc::new(move |line: &str| sink.lock().unwrap().push(line.to_owned()));
    let options = TrackOptions { installing: true, on_log: Some(on_log), ..TrackOptions::default() };
    let tracker =
        server.cluster().await.track(&reference("batch/v1", "Job", "web"), Rule::default(), options).await.unwrap();
    tracker.applied(&job("web", "ours", 2, None));
    server.until_seen("tailLines").await;
    server.until_seen("follow=true").await;

    server.on("web-x/log", [refusal(404, "NotFound", "")]);
    pod_events.send(event("DELETED", pod)).unwrap();
    let mut progress = tracker.progress();
    let without_pod = progress.wait_for(|progress| progress.verdict == Verdict::waiting("0/1 completed"));
    drop(tokio::time::timeout(GIVE_UP, without_pod).await.unwrap());
    job_events.send(event("DELETED", job("web", "ours", 9, Some("Failed")))).unwrap();
    assert!(outcome(&tracker).await.is_failed());
    let expected = [
        "pod web-x: container app exited with code 137 (OOMKilled)",
        "  last log lines of container app:",
        "    loading",
        "    out of memory",
        "event FailedCreate on Job web: exceeded quota",
    ];
    assert_eq!(tracker.diagnose().await, expected.join("\n"));
    assert_eq!(*lines.lock().unwrap(), ["loading", "out of memory"]);
}

/// All that is said of a failed Pod that gets `hunter-two` from a Secret and prints it, and how often that was read.
async fn said_of_a_pod(secret: Reply, message: &str) -> (String, usize) {
    let server = Server::start().await;
    let (_open, quiet) = stream();
    let ended = json!({ "terminated": { "exitCode": 1, "reason": "Error", "message": message } });
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": { "name": "web", "uid": "pod", "resourceVersion": "2" },
        "spec": { "containers": [{ "name": "app", "envFrom": [{ "secretRef": { "name": "login" } }] }] },
        "status": { "phase": "Failed", "containerStatuses": [{ "name": "app", "containerID": "1", "state": ended }] },
    });
    let subject = json!({ "kind": "Pod", "name": "web" });
    let probe = format!("probe: {} hunter-two", "x".repeat(486));
    let warning = json!({ "type": "Warning", "reason": "Unhealthy", "message": probe, "involvedObject": subject });
    server.on("pods?limit", [list(1, &[])]);
    server.on("pods?watch", [quiet]);
    server.on("pods/web$", [ok(pod.clone())]);
    server.on("web/log", [Reply::Raw(200, "", "signing in with hunter\u{1b}[0m-two\n")]);
    server.on("/events", [list(1, &[warning])]);
    server.on("secrets/login", [secret]);
    let lines = Arc::new(Mutex::new(Vec::new()));
    let sink = lines.clone();
    let on_log = Arc::new(move |line: &str| sink.lock().unwrap().push(line.to_owned()));
    let options = TrackOptions { on_log: Some(on_log), ..TrackOptions::default() };
    let tracker = server.cluster().await.track(&reference("v1", "Pod", "web"), Rule::default(), options).await.unwrap();
    tracker.applied(&pod);
    let first = tracker.progress().borrow().verdict.clone();
    let (last, details) = (outcome(&tracker).await, tracker.diagnose().await);
    (format!("{first:?}\n{last:?}\n{details}\n{:?}", lines.lock().unwrap()), server.seen("secrets/login").len())
}

#[tokio::test]
async fn a_pods_secret_is_read_once_and_no_cut_shows_half_of_it() {
    // The first is cut at its end by davit, and the second was cut at its start by the kubelet.
    for message in [format!("{} hunter-two", "x".repeat(293)), format!("ter-two {}", "x ".repeat(1020))] {
        let (said, reads) = said_of_a_pod(ok(json!({ "data": { "password": "aHVudGVyLXR3bw==" } })), &message).await;
        assert!(said.contains("signing in with [secret]") && said.contains("probe: xxx"), "{said}");
        assert!(!said.contains("hunt") && !said.contains("-two"), "{said}");
        assert_eq!(reads, 1);
    }
}

#[tokio::test]
async fn what_a_pod_says_is_withheld_unless_its_secret_is_read() {
    for refused in [refusal(403, "Forbidden", ""), refusal(400, "BadRequest", "no"), refusal(404, "NotFound", "")] {
        let (said, _) = said_of_a_pod(refused, "bye hunter-two").await;
        assert!(said.contains("may quote Secret login") && said.contains("kubectl logs -n shop web -c app"), "{said}");
        assert!(said.contains("exited with code 1") && !said.contains("hunt"), "{said}");
    }
}

#[tokio::test]
async fn a_deletion_is_awaited_and_a_timeout_names_the_finalizers() {
    let server = server_with_jobs().await;
    let (events, watch) = stream();
    let mut held = job("web", "ours", 2, None);
    held["metadata"]["finalizers"] = json!(["example.com/backup"]);
    server.on("jobs/web", [ok(held.clone())]);
    let web = reference("batch/v1", "Job", "web");
    let error = server.cluster().await.wait_gone(&web, "ours", Duration::ZERO).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "timed out waiting for Job shop/web to be deleted; finalizers that hold it: example.com/backup"
    );

    server.on("jobs?watch", [watch]);
    server.on("jobs/web", [ok(held.clone()), ok(held.clone()), ok(job("web", "successor", 4, None))]);
    events.send(event("DELETED", held)).unwrap();
    server.cluster().await.wait_gone(&web, "ours", GIVE_UP).await.unwrap();
}
