//! Replays watch events that were recorded on Kubernetes 1.34 with real pods, trimmed to the fields that matter.

use std::collections::BTreeMap;
use std::time::Duration;

use davit_readiness::{Context, Judge, Rule, Source};
use serde_json::Value;

use crate::summary;

/// Every change of verdict, over a minute. A new generation begins a new wait, as an apply would.
fn replay(name: &str, installing: bool) -> Vec<String> {
    let path = format!("{}/tests/recorded/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let events = std::fs::read_to_string(path).unwrap();
    let mut events: Vec<Value> = events.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    events.extend((1..=60).map(|second| serde_json::json!({ "ms": second * 1000 })));
    events.sort_by_key(|event| event["ms"].as_u64());
    let is_subject = |object: &Value| object.is_object() && object["metadata"]["ownerReferences"].is_null();
    let mut owned = BTreeMap::new();
    let mut subject: Option<(&Value, bool)> = None;
    let mut wait = None;
    let mut seen: Vec<String> = Vec::new();
    for event in &events {
        let (object, now) = (&event["object"], Duration::from_millis(event["ms"].as_u64().unwrap()));
        let (metadata, is_deleted) = (&object["metadata"], event["deleted"] == true);
        if is_subject(object) {
            let is_new = subject.is_none_or(|(last, _)| last["metadata"]["generation"] != metadata["generation"]);
            if is_new && metadata["deletionTimestamp"].is_null() {
                wait = Some((Judge::new(Rule::default(), installing, object), now));
            }
            subject = Some((object, is_deleted));
        } else if let Some(uid) = metadata["uid"].as_str() {
            owned.insert(uid, (!is_deleted).then_some(object));
        }
        let (Some((subject, is_deleted)), Some((judge, begun))) = (subject, &mut wait) else { continue };
        let of_kind = |kind: &str| owned.values().flatten().copied().filter(|it| it["kind"] == kind).collect();
        let context = Context {
            pods: Some(of_kind("Pod")),
            replica_sets: of_kind("ReplicaSet"),
            missing: [Source { kind: "Secret", name: "late".into() }].into(),
            ..Default::default()
        };
        let waited = now - *begun;
        let outcome =
            if is_deleted { judge.assess_deleted(subject, waited) } else { judge.assess(subject, &context, waited) };
        let line =
            summary(&outcome.verdict).replacen("waiting", if outcome.stalled { "stalled" } else { "waiting" }, 1);
        if seen.last() != Some(&line) {
            seen.push(line);
        }
    }
    seen
}

#[test]
fn recorded_sequences_pass_through_the_right_states() {
    // The recording, whether it is an install, the states that it passes through, and a phrase that it shows.
    let table = [
        ("deployment-rollout", true, "waiting ready waiting ready", "waiting for its readiness probe"),
        ("deployment-crash-loop", true, "waiting stalled", "(CrashLoopBackOff): container app exited with code 3"),
        ("deployment-crash-loop", false, "waiting", "container app exited with code 3"),
        ("deployment-absent-image", true, "waiting failed", "container app: ErrImageNeverPull"),
        ("deployment-deadline-then-fix", true, "waiting failed waiting ready", "ProgressDeadlineExceeded: 0/1 ready"),
        ("deployment-missing-mount", false, "waiting stalled", "waiting for Secret late, which it mounts"),
        ("deployment-missing-env", false, "waiting stalled", "secret \"late\" not found"),
        ("deployment-unschedulable", true, "waiting", "cannot be scheduled: 0/1 nodes are available"),
        ("deployment-refused", true, "waiting", "serviceaccount \"absent\" not found"),
        ("statefulset-partition", true, "waiting ready", "1 of 2 pods still run an old revision"),
        ("statefulset-on-delete", true, "waiting ready", "1 of 1 pods still run an old revision"),
        ("daemonset-rollout", true, "waiting ready waiting ready", "on node node waiting for its readiness probe"),
        ("job-ttl-passes", true, "waiting ready", "0/1 completed"),
        ("job-ttl-fails", true, "waiting failed", "container app exited with code 7"),
        ("job-backoff-limit", true, "waiting failed", "the Job failed: BackoffLimitExceeded"),
        ("pod-run-once", true, "waiting ready", "waiting: running"),
    ];
    for (name, installing, expected, phrase) in table {
        let lines = replay(name, installing);
        let mut states: Vec<_> = lines.iter().map(|line| line.split(':').next().unwrap()).collect();
        states.dedup();
        assert_eq!(states.join(" "), expected, "{name}: {lines:#?}");
        assert!(lines.iter().any(|line| line.contains(phrase)), "{name}: {lines:#?}");
    }
}
