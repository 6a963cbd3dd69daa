use davit_release::Input;

use super::*;

/// Stands for an unknown value in the tables.
const OPEN: &str = crate::cty::STAND_IN;

fn marked(value: Value) -> Marked {
    fn open_places(pointer: String, value: &Value) -> Vec<String> {
        match value {
            Value::Object(fields) => {
                fields.iter().flat_map(|(name, it)| open_places(child(&pointer, name), it)).collect()
            }
            _ => Vec::from_iter((value == OPEN).then_some(pointer)),
        }
    }
    let (places, mut marked) = (open_places(String::new(), &value), Marked::from(value));
    places.into_iter().for_each(|place| marked.mark(place, Marks::UNKNOWN));
    marked
}

fn spec_of(mut given: Value) -> Spec {
    given["chart"] = json!("web");
    spec(marked(given)).unwrap()
}

#[test]
fn arguments_become_inputs() {
    for (given, expected) in [
        (json!({"wait": true, "waitForJobs": true, "lint": true, "reuseValues": false}), json!({})),
        (json!({"wait": false}), json!({"skipAwait": ["*"]})),
        (json!({"wait": false, "waitForJobs": true}), json!({"skipAwait": ["*"]})),
        (json!({"wait": false, "atomic": true}), json!({"atomic": true})),
        (json!({"wait": false, "atomic": OPEN}), json!({"atomic": OPEN, "skipAwait": OPEN})),
        (json!({"wait": OPEN, "waitForJobs": false}), json!({"skipAwait": OPEN})),
        (json!({"wait": true, "skipAwait": ["Job"]}), json!({"skipAwait": ["Job"]})),
        (json!({"waitForJobs": false, "skipAwait": ["Pod"]}), json!({"skipAwait": ["Pod", "Job.batch"]})),
        (json!({"disableWebhooks": true, "skipHooks": true}), json!({"skipHooks": true})),
        (json!({"disableWebhooks": OPEN}), json!({"skipHooks": OPEN})),
        (json!({"disableWebhooks": OPEN, "skipHooks": true}), json!({"skipHooks": true})),
        (json!({"takeOwnership": false, "upgradeInstall": true}), json!({"adopt": true})),
        (json!({"takeOwnership": true, "upgradeInstall": false}), json!({"adopt": true})),
        (json!({"takeOwnership": false, "upgradeInstall": OPEN}), json!({"adopt": OPEN})),
        (json!({"repositoryUsername": "a", "auth": {"token": "t"}}), json!({"auth": {"username": "a", "token": "t"}})),
        (json!({"repositoryUsername": "a", "auth": OPEN}), json!({"auth": OPEN})),
        (json!({"repositoryPassword": OPEN}), json!({"auth": {"password": OPEN}})),
        (json!({"repositoryUsername": "", "postrender": {"binaryPath": ""}}), json!({})),
        (json!({"postrender": {"binaryPath": "sed", "args": ["p"]}}), json!({"postRenderer": ["sed", "p"]})),
        (json!({"postrender": {"binaryPath": "sed", "args": OPEN}}), json!({"postRenderer": OPEN})),
        (json!({"reuseValues": true, "resetValues": true, "recreatePods": OPEN}), json!({})),
        (json!({"timeouts": {"create": "20m"}}), json!({})),
    ] {
        let (found, expected) = (translate(&marked(given.clone())).unwrap(), marked(expected));
        assert_eq!((found.value, found.marks), (expected.value, expected.marks), "{given}");
    }
}

#[test]
fn a_refusal_names_what_to_write_and_quotes_nothing() {
    for (given, expected) in [
        (json!({"reuseValues": true, "resetValues": false}), "first in `values`"),
        (json!({"recreatePods": true}), "kubectl rollout restart"),
        (json!({"timeouts": {"create": "20m", "delete": "1h"}}), "Write `timeout`"),
        (json!({"disableWebhooks": false, "skipHooks": true}), "`disable_webhooks` and `skipHooks` are both"),
        (json!({"takeOwnership": true, "adopt": false}), "`take_ownership` and `adopt` are both"),
        (json!({"wait": true, "skipAwait": ["*"]}), "`wait` and `skipAwait` are both"),
        (json!({"waitForJobs": true, "skipAwait": ["job"]}), "`wait_for_jobs` and `skipAwait` are both"),
        (json!({"repositoryKeyFile": "fish", "auth": {"clientKey": "swordfish"}}), "and `auth.clientKey` are both"),
    ] {
        let message = translate(&marked(given)).unwrap_err().message;
        assert!(message.contains(expected) && !message.contains("fish"), "{message}");
    }
}

#[test]
fn some_arguments_reach_the_release_engine() {
    let plain = spec_of(json!({"postRenderer": ["cat"], "cleanupOnFail": false, "devel": false}));
    assert!(plain.post_renders_hooks && !plain.cleans_up && !plain.takes_prereleases);
    let moved = spec_of(json!({"postrender": {"binaryPath": "cat"}, "cleanupOnFail": true, "devel": true}));
    assert!(!moved.post_renders_hooks && moved.cleans_up && moved.takes_prereleases);
    assert!(spec_of(json!({"devel": OPEN})).is_unknown(Input::Version));
    assert!(!spec_of(json!({"devel": OPEN, "version": "1.0.0"})).has_unknowns());
}

#[test]
fn secret_arguments_are_sensitive_and_scrubbed() {
    for name in ["repository_password", "repository_key_file", "set_wo"] {
        assert!(schema().attribute(name).unwrap().sensitive, "{name}");
    }
    let spec = spec_of(json!({"repositoryPassword": "Zq8xK2mP9v", "setWo": [{"name": "a", "value": "k3Yv7Qw1xZ"}]}));
    let shown = spec.scrubber.text("Zq8xK2mP9v k3Yv7Qw1xZ");
    assert!(spec.has_sensitive_values() && !shown.contains("Zq8x") && !shown.contains("k3Yv"), "{shown}");
}

#[test]
fn every_argument_may_be_unknown_and_is_new_to_the_schema() {
    for argument in ARGUMENTS {
        spec_of(json!({argument.field: OPEN}));
        assert_eq!(schemas::chart().attribute(&argument.attribute().name), None);
    }
}

#[test]
fn the_manual_has_the_table() {
    let page = include_str!("../../../../../docs/reference/arguments.md");
    let rows = ARGUMENTS.iter().map(|it| format!("| `{}` | {} |\n", it.attribute().name, it.meaning));
    let table = format!("| Argument | On `davit_chart` |\n|---|---|\n{}\n", String::from_iter(rows));
    assert!(page.replace("\r\n", "\n").contains(&table), "docs/reference/arguments.md must hold this table:\n{table}");
}
