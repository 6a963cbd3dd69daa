//! Tables for the readiness rules.

#[path = "main/custom.rs"]
mod custom;
#[path = "main/kinds.rs"]
mod kinds;
#[path = "main/recorded.rs"]
mod recorded;
#[path = "main/rules.rs"]
mod rules;
#[path = "main/stability.rs"]
mod stability;

use std::time::Duration;

use davit_readiness::{Context, Judge, Rule, Verdict};
use serde_json::{Value, json};

fn object(api_version: &str, kind: &str, spec: Value, status: Value) -> Value {
    let metadata = json!({ "name": "web", "uid": "web", "generation": 2 });
    json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": status })
}

fn conditions(entries: &[(&str, &str)]) -> Value {
    let entries: Vec<_> = entries.iter().map(|(kind, status)| json!({ "type": kind, "status": status })).collect();
    json!({ "conditions": entries })
}

fn summary(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Ready { note: None } => "ready".into(),
        Verdict::Ready { note: Some(note) } => format!("ready: {note}"),
        Verdict::Waiting { status } => format!("waiting: {status}"),
        Verdict::Failed { reason } => format!("failed: {reason}"),
    }
}

/// The verdict on an object that has not changed in the `seconds` since it was applied.
fn judge(object: &Value, rule: &Rule, context: &Context, seconds: u64) -> String {
    summary(&Judge::new(rule.clone(), false, object).assess(object, context, Duration::from_secs(seconds)).verdict)
}
