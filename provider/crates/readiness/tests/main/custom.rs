//! Custom resources.

use std::path::Path;
use std::time::Duration;

use davit_readiness::{Context, Declared, Definition, Judge, Pause, Rule, shows_a_report_is_due};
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
        (ready_at(1.into()), ["waiting"; 3]),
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
    assert_eq!([0, 600].map(|seconds| state(&defaulted, seconds)), ["waiting"; 2]);
    defaulted["status"] = json!({ "phase": "Active" });
    assert_eq!([0, 5].map(|seconds| state(&defaulted, seconds)), ["waiting", "ready"]);
    let mut unchanged = widget(conditions(&[("Ready", "True")]));
    unchanged["metadata"]["managedFields"] = json!([applied, reported]);
    assert_eq!(state(&unchanged, 0), "ready");
}

#[test]
fn a_status_that_is_several_generations_behind_is_believed_only_if_it_may_be_newer_than_the_change() {
    let mut behind = widget(json!({ "observedGeneration": 1, "phase": "Ready" }));
    behind["metadata"]["generation"] = 4.into();
    let write =
        |second: u8, subresource| json!({ "subresource": subresource, "time": format!("2026-01-01T00:00:0{second}Z") });
    for (status_written, expected) in [(9, ["waiting", "ready"]), (1, ["waiting", "waiting"])] {
        behind["metadata"]["managedFields"] = json!([write(5, ""), write(status_written, "status")]);
        assert_eq!([59, 60].map(|seconds| state(&behind, seconds)), expected);
    }
}

fn definition(version: Value) -> Definition {
    let mut version = version;
    version["name"] = "v1".into();
    Definition::of(&json!({ "spec": { "versions": [version] } }), "example.com/v1").unwrap()
}

fn with_column(name: &str, path: &str) -> Definition {
    definition(json!({ "additionalPrinterColumns": [{ "name": name, "type": "string", "jsonPath": path }] }))
}

#[test]
fn a_first_status_is_awaited_only_when_something_shows_that_it_will_come() {
    let (ready, message) = (with_column("Ready", ".status.up"), with_column("Status", ".status.message"));
    let (size, url) = (with_column("Ready", ".spec.ready"), with_column("URL", ".status.url"));
    let empty = json!({ "openAPIV3Schema": { "properties": { "status": { "type": "object" } } } });
    let empty = definition(json!({ "schema": empty }));
    let defined = |definition| Context { definition: Some(definition), ..with_status() };
    let table = [
        (defined(&ready), ["waiting"; 3]),
        (Context { do_others_have_status: true, ..with_status() }, ["waiting"; 3]),
        (Context { is_operator_new: true, ..with_status() }, ["waiting", "waiting", "ready"]),
        (defined(&message), ["waiting", "ready", "ready"]),
        (defined(&size), ["waiting", "ready", "ready"]),
        (defined(&url), ["waiting", "ready", "ready"]),
        (Context { is_operator_new: true, ..defined(&empty) }, ["ready"; 3]),
    ];
    for (context, expected) in table {
        let found = [0, 19, 600].map(|seconds| judge(&widget(Value::Null), &Rule::default(), &context, seconds));
        assert_eq!(found.each_ref().map(|it| it.split(':').next().unwrap()), expected, "{context:?}");
    }
}

#[test]
fn printer_columns_point_to_the_field_that_matters() {
    let ready = r#".status.conditions[?(@.type=="Live")].status"#;
    let table = [
        (
            "Ready",
            ready,
            conditions(&[("Launched", "True")]),
            "waiting: waiting for its controller to fill in the Ready column",
        ),
        ("Ready", ".status.up", json!({ "up": "1/2" }), "waiting: status.up is 1/2"),
        ("Ready", ".status.fit", json!({ "fit": false }), "waiting: status.fit is false"),
        ("Ready", ".status.fit", json!({ "fit": true }), "ready"),
        ("State", ".status.summary", json!({ "summary": "Creating" }), "waiting: status.summary is Creating"),
        ("State", ".status.summary", json!({ "summary": "Online" }), "ready"),
        (
            "State",
            ".status.summary",
            json!({ "id": "a" }),
            "waiting: waiting for its controller to fill in the State column",
        ),
        ("State", ".status.summary", conditions(&[("Ready", "True")]), "ready"),
    ];
    for (name, path, status, expected) in table {
        let definition = with_column(name, path);
        let context = Context { definition: Some(&definition), ..with_status() };
        assert_eq!(judge(&widget(status), &Rule::default(), &context, 60), expected);
    }
}

#[test]
fn only_an_unknown_word_or_an_idle_state_comes_with_a_test_that_accepts_it() {
    let table = [
        (json!({ "phase": "Failed", "message": "no such class" }), "status.phase is Failed: no such class", false),
        (conditions(&[("Ready", "True"), ("Degraded", "True")]), "Degraded=True", false),
        (conditions(&[("Ready", "False")]), "Ready=False", false),
        (json!({ "shards": [{ "state": "DOWN", "reason": "disk" }] }), "status.shards[0].state is DOWN: disk", false),
        (json!({ "replicas": 3, "readyReplicas": 2 }), "status.readyReplicas is 2 of 3", false),
        (json!({ "phase": "Sealed", "error": "no key" }), "status.error is set: no key", false),
        (json!({ "phase": "Sealed" }), "status.phase is Sealed, which davit does not know to mean ready", true),
        (json!({ "phase": "Stopped" }), "status.phase is Stopped, which the chart does not ask for", true),
        (conditions(&[("Paused", "True")]), "its conditions say Paused, which the chart does not ask for", true),
    ];
    for (status, expected, has_test) in table {
        let object = widget(status);
        let assessment = Judge::at_rest(&Rule::default(), &object, &with_status());
        assert_eq!(summary(&assessment.verdict), format!("waiting: {expected}"));
        let success: Vec<_> = assessment.basis.unwrap().test.iter().map(|test| test.parse().unwrap()).collect();
        assert_eq!(success.len(), usize::from(has_test), "{expected}");
        assert_eq!(judge(&object, &Rule { success, ..Rule::default() }, &with_status(), 60) == "ready", has_test);
    }
}

#[test]
fn a_pause_in_the_spec_passes_only_if_the_chart_sets_it() {
    let paused = object("example.com/v1", "Widget", json!({ "paused": true }), conditions(&[("Ready", "True")]));
    let unasked = "waiting: it is paused, which the chart does not ask for";
    for (pause, expected) in [(Pause::None, unasked), (Pause::Idle, unasked), (Pause::Paused, "ready: it is paused")] {
        let rule = Rule { declared: Declared { pause, ..Declared::default() }, ..Rule::default() };
        assert_eq!(judge(&paused, &rule, &with_status(), 60), expected);
    }
}

#[test]
fn kopf_is_awaited_without_a_status_subresource() {
    let annotated = |name: &str, record: Value| {
        let mut object = widget(Value::Null);
        object["metadata"]["annotations"] = json!({ format!("kopf.zalando.org/{name}"): record.to_string() });
        object
    };
    let handled = annotated("last-handled-configuration", json!({ "spec": {} }));
    let retrying = annotated("create", json!({ "retries": 1, "message": "no quota" }));
    let open = definition(json!({}));
    let at = |object: &Value, do_others_have_status, seconds| {
        let context = Context { definition: Some(&open), do_others_have_status, ..Context::default() };
        judge(object, &Rule::default(), &context, seconds)
    };
    assert_eq!([0, 5].map(|seconds| at(&widget(Value::Null), false, seconds) == "ready"), [false, true]);
    assert!(at(&widget(Value::Null), true, 600).starts_with("waiting"));
    assert_eq!(at(&retrying, false, 600), "waiting: its operator's handler create has not succeeded yet: no quota");
    assert_eq!(at(&handled, true, 0), "ready");
    assert!(shows_a_report_is_due(&handled));
}

#[test]
fn only_a_status_that_speaks_of_readiness_is_evidence_for_other_objects() {
    let statuses = [json!({ "users": 3 }), json!({ "phase": "Failed" }), conditions(&[("Ready", "True")])];
    assert_eq!(statuses.map(|status| shows_a_report_is_due(&widget(status))), [false, true, true]);
}

#[test]
fn a_schema_with_no_field_for_readiness_overrules_what_the_spec_suggests() {
    let asking = object("example.com/v1", "Widget", json!({ "image": "shop" }), Value::Null);
    for (field, expected) in [("version", "ready"), ("conditions", "waiting")] {
        let schema = json!({ "properties": { "status": { "type": "object", "properties": { field: {} } } } });
        let definition = definition(json!({ "schema": { "openAPIV3Schema": schema } }));
        let context = Context { definition: Some(&definition), ..with_status() };
        assert!(judge(&asking, &Rule::default(), &context, 600).starts_with(expected), "{field}");
    }
}

/// Judges each object of a file of cases, and returns how many there are.
fn check_cases(path: &Path) -> usize {
    let text = std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let cases = davit_yaml::to_json(&text).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let mut wrong = Vec::new();
    for mut case in cases.as_array().unwrap().iter().cloned() {
        for (field, default) in [("apiVersion", "example.com/v1"), ("kind", "Widget")] {
            case.as_object_mut().unwrap().entry(field).or_insert(default.into());
        }
        let rule = Rule { declared: Declared::of(&case), ..Rule::default() };
        let found = summary(&Judge::at_rest(&rule, &case, &with_status()).verdict);
        if found.split(':').next() != case["expect"].as_str() {
            wrong.push(format!("{case}\n  is {found}"));
        }
    }
    assert!(wrong.is_empty(), "{}:\n{}", path.display(), wrong.join("\n"));
    cases.as_array().unwrap().len()
}

#[test]
fn the_general_reading_follows_its_principles() {
    assert!(check_cases(Path::new("tests/main/general.yaml")) > 0);
}

#[test]
fn each_project_rule_has_cases_and_passes_them() {
    for entry in std::fs::read_dir("rules").unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|it| it == "yaml") && !path.to_string_lossy().ends_with(".cases.yaml") {
            assert!(check_cases(&path.with_extension("cases.yaml")) > 0);
        }
    }
}
