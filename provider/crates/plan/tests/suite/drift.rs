//! Laws of drift, on seeded random objects.

use davit_marks::{Marked, Marks, child, segments};
use davit_plan::model::drift::{Baseline, Tolerance, differences, drift, overlay};
use davit_plan::model::selector::FieldPath;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

/// Few keys and scalars, so that two objects often have a part in common.
fn object() -> impl Strategy<Value = Value> {
    let scalar = select(vec![json!(null), json!(false), json!(0), json!(1.5), json!(""), json!("text")]);
    let fields = |part| prop::collection::vec((select(&["a", "0", "b/~"][..]), part), 0..4).prop_map(Value::from_iter);
    let part = scalar.prop_recursive(3, 16, 3, move |part| {
        prop_oneof![prop::collection::vec(part.clone(), 0..3).prop_map(Value::from), fields(part)]
    });
    fields(part.boxed()).prop_map(|spec| json!({"spec": spec, "data": "text"}))
}

/// The place of each scalar that is not null.
fn scalars(value: &Value, pointer: &str) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::Object(fields) => fields.iter().flat_map(|(key, part)| scalars(part, &child(pointer, key))).collect(),
        Value::Array(items) => (0..).zip(items).flat_map(|(at, it)| scalars(it, &format!("{pointer}/{at}"))).collect(),
        _ => vec![pointer.to_owned()],
    }
}

/// What a server may store for a manifest: other spellings, and a default in each map.
fn stored(value: &Value) -> Value {
    match value {
        Value::Number(number) => number.to_string().into(),
        Value::Array(items) => items.iter().map(stored).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, part)| (key.as_str(), stored(part))).chain([("default", json!(1))]).collect()
        }
        other => other.clone(),
    }
}

fn drifted(manifest: &Value, applied: &Value, live: &Value, ignored: Vec<FieldPath>) -> Vec<String> {
    let (baseline, tolerance) = (Baseline::of(manifest, applied, "key"), Tolerance { ignored, ..Default::default() });
    drift(manifest, live, &baseline, "key", &tolerance).into_iter().map(|found| found.pointer).collect()
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn neither_what_the_apply_left_nor_the_manifest_itself_is_drift(manifest in object(), applied in object()) {
        prop_assert!(drifted(&manifest, &applied, &applied, vec![]).is_empty());
        prop_assert!(drifted(&manifest, &applied, &manifest, vec![]).is_empty());
    }

    #[test]
    fn an_edit_is_drift_at_its_place_alone_unless_that_is_ignored(manifest in object(), pick: Index, depth: Index) {
        let (applied, place) = (stored(&manifest), pick.get(&scalars(&manifest, "")).clone());
        let mut live = applied.clone();
        live["status"] = json!({"ready": true});
        *live.pointer_mut(&place).unwrap() = "edited".into();
        let mut steps: Vec<_> = segments(&place).collect();
        let elsewhere = FieldPath([&steps[..], &["below".into()]].concat());
        prop_assert_eq!(drifted(&manifest, &applied, &live, vec![elsewhere]), [place]);
        steps.truncate(depth.index(steps.len()) + 1);
        prop_assert!(drifted(&manifest, &applied, &live, vec![FieldPath(steps)]).is_empty());
    }

    #[test]
    fn an_overlay_agrees_with_the_live_object_and_hides_what_replaced_a_secret(
        manifest in object(), live in object(), pick: Index,
    ) {
        let secret = pick.get(&scalars(&manifest, "")).clone();
        let mut manifest = Marked::from(manifest);
        manifest.mark(&secret, Marks::SECRET);
        let found = differences(&manifest.value, &live);
        let seen = overlay(&manifest, &found);
        prop_assert_eq!(differences(&seen.value, &live), []);
        for difference in found.iter().filter(|it| it.live.is_some() && davit_marks::contains(&it.pointer, &secret)) {
            prop_assert!(seen.at(&difference.pointer).has(Marks::SECRET));
        }
    }

    #[test]
    fn a_keyed_list_drifts_only_by_the_items_that_it_loses(
        written in 1..5_usize, present in Just(Vec::from_iter(0..8_usize)).prop_shuffle(), kept in 0..=8_usize,
    ) {
        let item = |number: usize| json!({"name": format!("n{number}"), "value": number});
        let manifest = json!({"env": Value::from_iter((0..written).map(item))});
        let set = json!({"f:env": {r#"k:{"name":"n0"}"#: {"f:value": {}}}});
        let live = json!({
            "metadata": {"managedFields": [{"manager": "davit", "fieldsV1": set}]},
            "env": Value::from_iter(present[..kept].iter().copied().map(item)),
        });
        let lost = (0..written).filter(|number| !present[..kept].contains(number)).map(|at| format!("/env/{at}"));
        prop_assert_eq!(drifted(&manifest, &manifest, &live, vec![]), Vec::from_iter(lost));
    }
}
