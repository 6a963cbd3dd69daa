//! Custom resources.

use std::time::Duration;

use davit_readiness::{Context, Judge, Rule};
use serde_json::{Value, json};

use crate::{conditions, judge, object, summary};

fn with_status() -> Context<'static> {
    Context { has_status_subresource: true, ..Default::default() }
}

fn widget(status: Value) -> Value {
    object("example.com/v1", "Widget", json!({}), status)
}

fn state(object: &Value, seconds: u64) -> String {
    judge(object, &Rule::default(), &with_status(), seconds).split(':').next().unwrap().into()
}

#[test]
fn a_late_or_stale_status_gets_a_bounded_grace() {
    let ready_at = |generation: Value| json!({ "conditions": [{ "type": "Ready", "status": "True", "observedGeneration": generation }] });
    // The state at once, after the short grace, and after the long one.
    let table = [
        (Value::Null, ["waiting", "ready", "ready"]),
        (conditions(&[("Ready", "True")]), ["waiting", "ready", "ready"]),
        (conditions(&[("Ready", "False")]), ["waiting"; 3]),
        (conditions(&[("Stalled", "True")]), ["waiting", "failed", "failed"]),
        (conditions(&[("Ready", "True"), ("Reconciling", "True")]), ["waiting"; 3]),
        (ready_at(2.into()), ["ready"; 3]),
        (ready_at("2".into()), ["ready"; 3]),
        (ready_at(1.into()), ["waiting", "waiting", "ready"]),
        (json!({ "observedGeneration": 2 }), ["ready"; 3]),
        (json!({ "observedGeneration": "7c9f", "conditions": { "Ready": 1 } }), ["waiting", "ready", "ready"]),
        (json!("Done"), ["waiting", "ready", "ready"]),
    ];
    for (status, expected) in table {
        assert_eq!([0, 5, 60].map(|seconds| state(&widget(status.clone()), seconds)), expected, "{status}");
    }
    assert_eq!(judge(&widget(Value::Null), &Rule::default(), &Context::default(), 0), "ready");
}

#[test]
fn a_status_that_comes_after_the_grace_still_counts() {
    let mut judge = Judge::new(Rule::default(), true, &widget(Value::Null));
    let mut at = |second, status| judge.assess(&widget(status), &with_status(), Duration::from_secs(second));
    assert_eq!(at(0, Value::Null).recheck_at, Some(Duration::from_secs(5)));
    assert_eq!(summary(&at(6, Value::Null).verdict), "ready: no controller has reported a status");
    assert_eq!(summary(&at(7, conditions(&[("Ready", "False")])).verdict), "waiting: Ready=False");
    assert!(at(27, conditions(&[("Ready", "False")])).stalled);
    assert_eq!(summary(&at(28, conditions(&[("Ready", "True")])).verdict), "ready");
}

#[test]
fn field_managers_tell_a_default_status_from_a_written_one() {
    let applied = json!({ "manager": "davit", "time": "2026-01-01T00:00:00Z" });
    let reported = json!({ "manager": "operator", "subresource": "status", "time": "2026-01-01T00:00:09Z" });
    let mut defaulted = widget(conditions(&[("Ready", "Unknown")]));
    defaulted["metadata"]["managedFields"] = json!([applied]);
    assert_eq!([0, 5].map(|seconds| state(&defaulted, seconds)), ["waiting", "ready"]);
    let mut unchanged = widget(conditions(&[("Ready", "True")]));
    unchanged["metadata"]["managedFields"] = json!([applied, reported]);
    assert_eq!(state(&unchanged, 0), "ready");
}

#[test]
fn known_kinds_follow_their_own_status() {
    let rollout = ("argoproj.io/v1alpha1", "Rollout");
    let prometheus = ("monitoring.coreos.com/v1", "Prometheus");
    let gateway = ("gateway.networking.k8s.io/v1", "Gateway");
    let route = ("gateway.networking.k8s.io/v1", "HTTPRoute");
    let postgres = ("postgresql.cnpg.io/v1", "Cluster");
    let elastic = ("elasticsearch.k8s.elastic.co/v1", "Elasticsearch");
    let postgres_in = |phase: &str| json!({ "phase": phase, "conditions": [{ "type": "Ready", "status": "True" }] });
    let table = [
        (rollout, json!({ "observedGeneration": "2", "phase": "Healthy" }), "ready"),
        (rollout, json!({ "observedGeneration": "1", "phase": "Healthy" }), "waiting"),
        (rollout, json!({ "observedGeneration": "2", "phase": "Progressing" }), "waiting"),
        (rollout, json!({ "observedGeneration": "2", "phase": "Paused" }), "ready"),
        (rollout, json!({ "observedGeneration": "2", "phase": "Degraded" }), "failed"),
        (prometheus, conditions(&[("Reconciled", "True"), ("Available", "Degraded")]), "waiting"),
        (prometheus, conditions(&[("Reconciled", "True"), ("Available", "True")]), "ready"),
        (gateway, conditions(&[("Accepted", "True"), ("Programmed", "False")]), "waiting"),
        (gateway, conditions(&[("Accepted", "True"), ("Programmed", "True")]), "ready"),
        (route, json!({ "parents": [conditions(&[("Accepted", "True"), ("ResolvedRefs", "False")])] }), "waiting"),
        (route, json!({ "parents": [conditions(&[("Accepted", "True"), ("ResolvedRefs", "True")])] }), "ready"),
        (postgres, postgres_in("Creating a new replica"), "waiting"),
        (postgres, postgres_in("Cluster in healthy state"), "ready"),
        (elastic, json!({ "phase": "ApplyingChanges", "health": "green" }), "waiting"),
        (elastic, json!({ "phase": "Ready", "health": "red" }), "waiting"),
        (elastic, json!({ "phase": "Ready", "health": "yellow" }), "ready"),
        (elastic, json!({ "phase": "Invalid" }), "failed"),
        (("cert-manager.io/v1", "Certificate"), conditions(&[("Issuing", "True")]), "waiting"),
    ];
    for ((api_version, kind), status, expected) in table {
        assert_eq!(state(&object(api_version, kind, json!({}), status.clone()), 10), expected, "{kind} {status}");
    }
}
