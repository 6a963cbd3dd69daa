//! Laws of `--set` and its kin, on seeded random values.

use davit_chart::{SetKind, ValuesLayer};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

fn set(kind: SetKind, text: String) -> Value {
    ValuesLayer::Set { kind, text }.alone().unwrap().value
}

/// Text with all that has a meaning in the language. It is never empty, and never reads as another type.
fn text() -> impl Strategy<Value = String> {
    let pieces = select(&["a", "1", "null", ".", ",", "=", "[", "]", "{", "}", "\\", " ", "\"", "é"][..]);
    (prop::collection::vec(pieces, 0..4), any::<Index>()).prop_map(|(mut pieces, at)| {
        pieces.insert(at.index(pieces.len() + 1), "x");
        pieces.concat()
    })
}

fn escaped(text: &str) -> String {
    text.chars().flat_map(|letter| ".,=[{}\\".contains(letter).then_some('\\').into_iter().chain([letter])).collect()
}

/// A map without empty collections, which no assignment of a scalar makes.
fn values() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        text().prop_map(Value::from),
        any::<Option<bool>>().prop_map(Value::from),
        (any::<i64>(), 0..64).prop_map(|(number, shift)| Value::from(number >> shift)),
    ];
    let map = |part| prop::collection::vec((text(), part), 1..4).prop_map(Value::from_iter);
    map(scalar
        .prop_recursive(3, 12, 3, move |part| {
            prop_oneof![prop::collection::vec(part.clone(), 1..4).prop_map(Value::from), map(part)]
        })
        .boxed())
}

/// Each scalar with its key.
fn scalars(value: &Value, key: &str) -> Vec<(String, Value)> {
    let dot = if key.is_empty() { "" } else { "." };
    match value {
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, part)| scalars(part, &format!("{key}{dot}{}", escaped(name)))).collect()
        }
        Value::Array(items) => (0..).zip(items).flat_map(|(at, item)| scalars(item, &format!("{key}[{at}]"))).collect(),
        scalar => vec![(key.to_owned(), scalar.clone())],
    }
}

fn spelled(scalar: &Value) -> String {
    scalar.as_str().map_or_else(|| scalar.to_string(), escaped)
}

fn with_strings(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields.iter().map(|(name, part)| (name, with_strings(part))).collect(),
        Value::Array(items) => items.iter().map(with_strings).collect(),
        Value::String(_) => value.clone(),
        other => other.to_string().into(),
    }
}

fn assignments(scalars: &[(String, Value)], spell: fn(&Value) -> String) -> String {
    Vec::from_iter(scalars.iter().map(|(key, scalar)| format!("{key}={}", spell(scalar)))).join(",")
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn assigning_each_scalar_in_any_order_gives_the_values(
        (scalars, values) in values().prop_flat_map(|it| (Just(scalars(&it, "")).prop_shuffle(), Just(it))),
    ) {
        prop_assert_eq!(set(SetKind::String, assignments(&scalars, spelled)), with_strings(&values));
        prop_assert_eq!(set(SetKind::Typed, assignments(&scalars, spelled)), values);
    }

    #[test]
    fn the_last_assignment_wins_and_changes_nothing_else(values in values(), pick: Index, new in text()) {
        let mut scalars = scalars(&values, "");
        let (at, earlier) = (pick.index(scalars.len()), assignments(&scalars, spelled));
        scalars[at].1 = new.into();
        let both = set(SetKind::Typed, format!("{earlier},{}", assignments(&scalars[at..=at], spelled)));
        prop_assert_eq!(self::scalars(&both, ""), scalars);
    }

    #[test]
    fn json_by_key_is_the_same_as_one_object(values in values()) {
        let entries = values.as_object().unwrap().iter().map(|(name, part)| (escaped(name), part.clone()));
        let by_key = set(SetKind::Json, assignments(&Vec::from_iter(entries), Value::to_string));
        prop_assert_eq!(by_key, set(SetKind::Json, values.to_string()));
    }

    #[test]
    fn braces_make_a_list_and_a_literal_stays_as_it_is(items in prop::collection::vec(text(), 1..4)) {
        let list = format!("{{{}}}", Vec::from_iter(items.iter().map(|item| escaped(item))).join(","));
        prop_assert_eq!(set(SetKind::Typed, format!("a={list},b=1")), json!({"a": items, "b": 1}));
        prop_assert_eq!(set(SetKind::Literal, format!("a={list},b=1")), json!({"a": format!("{list},b=1")}));
    }
}
