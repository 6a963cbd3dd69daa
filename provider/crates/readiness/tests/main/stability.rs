//! Pods that turn ready, and may not stay so.

use std::time::Duration;

use davit_readiness::{Context, Judge, Rule};
use serde_json::{Value, json};

use crate::{judge, object, summary};

fn pod(policy: &str, is_probed: bool, restarts: u32, is_up: bool) -> Value {
    let ended = json!({ "terminated": { "exitCode": 7 } });
    let container = json!({
        "name": "main", "containerID": format!("run-{restarts}"), "restartCount": restarts, "ready": is_up,
        "state": if is_up { json!({ "running": {} }) } else { ended.clone() },
        "lastState": if restarts > 0 { ended } else { json!({}) },
    });
    let ready = json!({ "type": "Ready", "status": if is_up { "True" } else { "False" } });
    let status = json!({ "phase": "Running", "conditions": [ready], "containerStatuses": [container] });
    let probe = if is_probed { json!({ "exec": {} }) } else { Value::Null };
    object(
        "v1",
        "Pod",
        json!({ "restartPolicy": policy, "containers": [{ "name": "main", "readinessProbe": probe }] }),
        status,
    )
}

#[test]
fn a_pod_with_a_readiness_probe_serves_unless_it_is_a_hook() {
    let hook = Rule { to_completion: true, ..Rule::default() };
    let table = [
        (true, Rule::default(), "ready"),
        (false, Rule::default(), "waiting: running"),
        (true, hook, "waiting: running"),
    ];
    for (is_probed, rule, expected) in table {
        assert_eq!(judge(&pod("Never", is_probed, 0, true), &rule, &Context::default(), 10), expected);
    }
}

#[test]
fn a_crash_counts_by_what_had_been_concluded_before_it() {
    // Each step is the second, the restarts so far, whether the container runs, and the verdict.
    type Steps = &'static [(u64, u32, bool, &'static str)];
    let table: [(&str, bool, bool, u64, Steps); 6] = [
        (
            "a crash after a pass",
            true,
            true,
            0,
            &[(0, 0, true, "ready"), (4, 0, false, "failed"), (9, 1, true, "failed")],
        ),
        ("a restart between two looks", false, false, 0, &[(0, 3, true, "ready"), (4, 4, true, "failed")]),
        ("a crash before a pass", true, true, 0, &[(0, 0, false, "waiting"), (4, 1, true, "ready")]),
        (
            "a guess on an install",
            false,
            true,
            0,
            &[
                (0, 0, true, "ready"),
                (4, 0, false, "waiting"),
                (5, 1, true, "waiting"),
                (17, 1, true, "waiting"),
                (18, 1, true, "ready"),
            ],
        ),
        ("stableFor", true, true, 10, &[(0, 0, true, "waiting"), (9, 0, true, "waiting"), (10, 0, true, "ready")]),
        (
            "stableFor anew",
            true,
            true,
            10,
            &[(0, 0, true, "waiting"), (8, 1, true, "waiting"), (17, 1, true, "waiting"), (18, 1, true, "ready")],
        ),
    ];
    for (title, is_probed, installing, stable_for, steps) in table {
        let rule = Rule { stable_for: Duration::from_secs(stable_for), ..Rule::default() };
        let mut judge = Judge::new(rule, installing, &Value::Null);
        for &(second, restarts, is_up, expected) in steps {
            let now = Duration::from_secs(second);
            let found =
                summary(&judge.assess(&pod("Always", is_probed, restarts, is_up), &Context::default(), now).verdict);
            assert!(found.starts_with(expected), "{title}, at {second} s: {found}");
        }
    }
}
