//! Laws of the encodings, on seeded random types and values.

use davit_marks::{Marked, Marks, child};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn text() -> impl Strategy<Value = String> {
    let pieces =
        select(&["a", "0", "-1e3", "/", "~", "\"", "\\", "[", "é", "forty bytes, which is past a short string"][..]);
    prop::collection::vec(pieces, 0..3).prop_map(|pieces| pieces.concat())
}

fn kind() -> impl Strategy<Value = Type> {
    select(vec![Type::String, Type::Number, Type::Bool, Type::Dynamic]).prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            inner.clone().prop_map(|element| Type::List(element.into())),
            inner.clone().prop_map(|element| Type::Set(element.into())),
            inner.clone().prop_map(|element| Type::Map(element.into())),
            prop::collection::vec(inner.clone(), 0..3).prop_map(Type::Tuple),
            prop::collection::btree_map(text(), inner, 0..3).prop_map(Type::Object),
        ]
    })
}

/// A value of `kind` as plain JSON, in which [`STAND_IN`] is an unknown, and as the text of a state file.
fn value_of(kind: &Type) -> BoxedStrategy<(Value, String)> {
    fn scalar(value: impl Into<Value>) -> (Value, String) {
        let value = value.into();
        (value.clone(), value.to_string())
    }
    fn sequence(items: Vec<(Value, String)>) -> (Value, String) {
        let (values, states): (Vec<_>, Vec<_>) = items.into_iter().unzip();
        (values.into(), format!("[{}]", states.join(",")))
    }
    fn mapping(entries: impl IntoIterator<Item = (String, (Value, String))>) -> (Value, String) {
        let split = |(key, (value, state)): (String, _)| ((key.clone(), value), format!("{}:{state}", json!(key)));
        let (values, states): (Map<_, _>, Vec<_>) = entries.into_iter().map(split).unzip();
        (values.into(), format!("{{{}}}", states.join(",")))
    }
    let known = match kind {
        Type::String => text().prop_map(scalar).boxed(),
        Type::Bool => any::<bool>().prop_map(scalar).boxed(),
        Type::Number => prop_oneof![
            (any::<i64>(), 0..64).prop_map(|(number, shift)| scalar(number >> shift)),
            any::<u64>().prop_map(scalar),
            // A small whole float reads back as an integer.
            any::<f64>().prop_map(|number| scalar(if number.abs() < 1e20 { number.fract() + 1e-3 } else { number })),
        ]
        .boxed(),
        Type::Dynamic => self::kind()
            .prop_filter("a dynamic value has a concrete type", |kind| !kind.to_json().to_string().contains("dynamic"))
            .prop_flat_map(|kind| (value_of(&kind), Just(kind.to_json())))
            .prop_map(|((value, state), kind)| (value, format!(r#"{{"value":{state},"type":{kind}}}"#)))
            .boxed(),
        Type::List(element) | Type::Set(element) => {
            prop::collection::vec(value_of(element), 0..3).prop_map(sequence).boxed()
        }
        Type::Tuple(elements) => Vec::from_iter(elements.iter().map(value_of)).prop_map(sequence).boxed(),
        Type::Map(element) => prop::collection::btree_map(text(), value_of(element), 0..3).prop_map(mapping).boxed(),
        Type::Object(fields) => {
            let fields = fields.iter().map(|(name, field)| (Just(name.clone()), value_of(field)));
            Vec::from_iter(fields).prop_map(mapping).boxed()
        }
    };
    prop_oneof![12 => known, 1 => Just(scalar(Value::Null)), 1 => Just((STAND_IN.into(), "null".into()))].boxed()
}

fn unknowns(value: &Value, pointer: &str) -> Vec<String> {
    match value {
        Value::Object(fields) => fields.iter().flat_map(|(key, part)| unknowns(part, &child(pointer, key))).collect(),
        Value::Array(items) => (0..).zip(items).flat_map(|(at, it)| unknowns(it, &format!("{pointer}/{at}"))).collect(),
        _ => Vec::from_iter((value == STAND_IN).then(|| pointer.to_owned())),
    }
}

/// A type, a value of it, and that value in a state file, which has null for each unknown.
fn typed() -> impl Strategy<Value = (Type, Marked, String)> {
    kind().prop_flat_map(|kind| (value_of(&kind), Just(kind))).prop_map(|((value, state), kind)| {
        let marks = unknowns(&value, "").into_iter().map(|place| (place, Marks::UNKNOWN)).collect();
        (kind, Marked { value, marks }, state)
    })
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_value_reads_back_with_its_unknowns((kind, marked, _) in typed()) {
        let bytes = encode(&marked, &kind).unwrap();
        prop_assert_eq!(has_unknown(&bytes), !marked.marks.is_empty());
        prop_assert_eq!(decode(&bytes, &kind), Ok(marked));
    }

    #[test]
    fn a_state_file_gives_the_value_that_was_stored((kind, marked, state) in typed()) {
        let bytes = encode_state(&parse_json(state.as_bytes()).unwrap(), &kind).unwrap();
        prop_assert_eq!(decode(&bytes, &kind), Ok(marked.replaced(Marks::UNKNOWN, |_, _| Value::Null).into()));
    }

    #[test]
    fn a_value_ends_where_its_bytes_end((kind, marked, _) in typed(), cut: Index) {
        let bytes = encode(&marked, &kind).unwrap();
        let followed = [&bytes, NULL].concat();
        prop_assert_eq!(Reader(&followed).raw_value(), Ok(&bytes[..]));
        prop_assert_eq!(decode(&bytes[..cut.index(bytes.len())], &kind), Err(Error::Malformed));
    }

    #[test]
    fn damaged_bytes_never_give_a_stand_in_without_its_mark((kind, marked, _) in typed(), at: Index, byte: u8) {
        let mut bytes = encode(&marked, &kind).unwrap();
        *at.get_mut(&mut bytes) = byte;
        if let Ok(read) = decode(&bytes, &kind) {
            prop_assert!(unknowns(&read.value, "").iter().all(|place| read.at(place).has(Marks::UNKNOWN)));
        }
    }

    #[test]
    fn a_type_reads_back_from_its_notation(kind in kind()) {
        prop_assert_eq!(Type::from_json(&parse_json(kind.to_json().to_string().as_bytes()).unwrap()), Ok(kind));
    }
}
