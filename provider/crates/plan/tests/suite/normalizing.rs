//! Laws of normalizing, on seeded random objects: the form changes, and neither the effect nor what is hidden.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use davit_marks::{Marked, Marks};
use davit_plan::model::key::{items, text};
use davit_plan::model::normalize::normalize;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use regex::{Captures, Regex};
use serde_json::{Value, json};

const ENV: &str = "/spec/containers/0/env";
const PORTS: &str = "/spec/containers/0/ports";
const SECRET: &str = "hunter2";

fn pod(container: Value) -> Marked {
    json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [container]}}).into()
}

/// Also checks that a second pass finds nothing to do.
fn normalized(manifest: &Marked) -> Marked {
    let mut once = manifest.clone();
    normalize(&mut once);
    let mut twice = once.clone();
    assert_eq!((normalize(&mut twice), &twice), (vec![], &once));
    once
}

fn env() -> impl Strategy<Value = Vec<Value>> {
    let name = || select(&["A", "B", "C"][..]);
    let pieces = select(&["x", SECRET, "$(A)", "$(B)", "$(C)", "$$", "$$(A)"][..]);
    let entry = prop_oneof![
        6 => (name(), prop::collection::vec(pieces, 0..3)).prop_map(|(name, it)| json!({"name": name, "value": it.concat()})),
        1 => (name(), 0..9).prop_map(|(name, source)| json!({"name": name, "valueFrom": {"source": source}})),
        1 => Just(Value::Null),
    ];
    prop::collection::vec(entry, 0..7)
}

/// The values that the container gets. `$$` is a dollar sign, and a reference to no earlier entry stays as it is.
fn environment(pod: &Value) -> [Option<String>; 3] {
    static REFERENCE: std::sync::LazyLock<Regex> =
        std::sync::LazyLock::new(|| Regex::new(r"\$\$|\$\((.*?)\)").unwrap());
    let mut known = BTreeMap::<&str, String>::new();
    for entry in items(pod, ENV).iter().filter(|entry| !entry.is_null()) {
        let expanded = REFERENCE.replace_all(text(entry, "/value"), |found: &Captures| match found.get(1) {
            Some(name) => known.get(name.as_str()).map_or(&found[0], |value| value).to_owned(),
            None => "$".to_owned(),
        });
        known.insert(text(entry, "/name"), entry.get("valueFrom").map_or(expanded.into_owned(), Value::to_string));
    }
    ["A", "B", "C"].map(|name| known.remove(name))
}

fn port() -> impl Strategy<Value = Value> {
    (80..82, select(vec![None, Some("TCP"), Some("UDP")]), select(vec![None, Some("web"), Some("admin")]))
        .prop_map(|(number, protocol, name)| json!({"containerPort": number, "protocol": protocol, "name": name}))
}

/// Each port that is open, and each name by which a Service can reach it.
fn reachable(pod: &Value) -> BTreeSet<String> {
    let spell = |port: &Value, name| format!("{} {} {name}", port["containerPort"], port["protocol"] == "UDP");
    items(pod, PORTS).iter().flat_map(|port| [spell(port, ""), spell(port, text(port, "/name"))]).collect()
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_container_gets_the_same_environment_from_unique_names_and_its_secrets_stay_hidden(env in env()) {
        let mut before = pod(json!({"env": env}));
        for index in (0..env.len()).filter(|index| text(&env[*index], "/value").contains(SECRET)) {
            before.mark(format!("{ENV}/{index}/value"), Marks::SECRET);
        }
        let after = normalized(&before);
        prop_assert_eq!(environment(&after.value), environment(&before.value), "{}", after.value);
        let names: BTreeSet<_> = items(&after.value, ENV).iter().map(|entry| text(entry, "/name")).collect();
        prop_assert_eq!(names.len(), items(&after.value, ENV).len());
        prop_assert!(!after.replaced(Marks::SECRET, |_, _| Value::Null).to_string().contains(SECRET));
    }

    #[test]
    fn every_port_stays_reachable_by_number_and_by_name(ports in prop::collection::vec(port(), 0..5)) {
        let before = pod(json!({"ports": ports}));
        prop_assert_eq!(reachable(&normalized(&before).value), reachable(&before.value));
    }

    #[test]
    fn a_secret_holds_what_the_server_would_store_and_shows_only_its_keys(
        encoded in prop::collection::btree_map(select(&["a", "b", "c/~"][..]), any::<Option<String>>(), 0..3),
        plain in prop::collection::btree_map(select(&["a", "b", "c/~"][..]), any::<Option<String>>(), 1..3),
    ) {
        let encode = |text: &Option<String>| text.as_ref().map(|text| BASE64_STANDARD.encode(text));
        let data = Value::from_iter(encoded.iter().map(|(key, text)| (*key, encode(text))));
        let after = normalized(&json!({"apiVersion": "v1", "kind": "Secret", "data": data, "stringData": plain}).into());
        let stored = || encoded.iter().chain(&plain);
        let expected = Value::from_iter(stored().map(|(key, text)| (*key, encode(text).unwrap_or_default())));
        prop_assert_eq!(&after.value, &json!({"apiVersion": "v1", "kind": "Secret", "data": expected}));
        let shown = after.replaced(Marks::SECRET, |_, _| "hidden".into());
        prop_assert_eq!(&shown["data"], &Value::from_iter(stored().map(|(key, _)| (*key, "hidden"))));
    }
}
