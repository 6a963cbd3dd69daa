use davit_schema::terraform::{chart, provider};
use serde_json::json;

use super::*;
use crate::cty::STAND_IN;

/// An unknown that is refined as "not null".
const REFINED: &[u8] = &[0xc7, 3, 12, 0x81, 1, 0xc2];

fn wire(msgpack: &[u8]) -> DynamicValue {
    DynamicValue { msgpack: msgpack.to_vec(), json: Vec::new() }
}

fn text(text: &str) -> Vec<u8> {
    [&[0xda], &(text.len() as u16).to_be_bytes()[..], text.as_bytes()].concat()
}

fn dynamic(kind: &str, value: &[u8]) -> Vec<u8> {
    [&[0x92, 0xc5], &(kind.len() as u16).to_be_bytes()[..], kind.as_bytes(), value].concat()
}

fn with_values(values: &[u8]) -> Vec<u8> {
    [&[0x81], &text("values")[..], values].concat()
}

fn decode(msgpack: &[u8]) -> Block {
    Block::decode(chart(), Some(&wire(msgpack))).unwrap().unwrap()
}

fn marks(marked: &Marked) -> Vec<(&str, Marks)> {
    marked.marks.iter().map(|(place, marks)| (place.as_str(), *marks)).collect()
}

fn problem<T>(result: Result<T, Error>) -> cty::Error {
    match result {
        Err(Error::Block(source) | Error::Attribute { source, .. }) => source,
        _ => panic!("expected a problem with the encoding"),
    }
}

#[test]
fn a_null_is_no_block_and_an_unknown_is_all_unknown() {
    assert!(Block::decode(chart(), None).unwrap().is_none());
    assert!(Block::decode(chart(), Some(&null())).unwrap().is_none());
    let block = decode(REFINED);
    assert!(chart().attributes.iter().all(|attribute| block.is_unknown(&attribute.name)));
}

#[test]
fn untouched_attributes_go_back_byte_for_byte() {
    let values = dynamic(r#"["set","string"]"#, &[&[0x92], &text("a")[..], REFINED].concat());
    let mut block = decode(&with_values(&values));
    block.set("name", &json!("web").into()).unwrap();
    block.set_unknown("notes");
    let back = decode(&block.encode().msgpack);
    assert_eq!(back.raw("values"), values);
    assert_eq!(back.get("values").unwrap().value, json!(["a", STAND_IN]));
    assert_eq!(marks(&back.get("values").unwrap()), [("/1", Marks::UNKNOWN)]);
    assert!(back.is_unknown("values") && back.is_unknown("notes") && !back.is_unknown("name"));
}

#[test]
fn values_survive_being_set() {
    let mut values = Marked::from(json!({
        "null": null, "list": [], "map": {}, "mixed": [1, "1", true, null], "a/b": {"later": STAND_IN},
        "max": u64::MAX, "min": i64::MIN, "tenth": 0.1, "huge": 1e300,
    }));
    values.mark("/a~1b/later", Marks::UNKNOWN);
    let mut block = Block::empty(chart());
    block.set("values", &values).unwrap();
    assert_eq!(decode(&block.encode().msgpack).get("values").unwrap(), values);
}

#[test]
fn whole_numbers_are_exact_however_they_are_sent() {
    let float = |number: f64| [&[0xcb], &number.to_be_bytes()[..]].concat();
    let number = |bytes: &[u8]| decode(&with_values(&dynamic(r#""number""#, bytes))).get("values");
    for (bytes, expected) in [
        (float(3.0), "3"),
        (float(1e19), "10000000000000000000"),
        (float(0.5), "0.5"),
        (text("18446744073709551615"), "18446744073709551615"),
        (text("-9007199254740993"), "-9007199254740993"),
        (text("1e3"), "1000"),
        (text("0.1"), "0.1"),
        (vec![0xd0, 0x80], "-128"),
    ] {
        assert_eq!(number(&bytes).unwrap().value.to_string(), expected);
    }
    assert_eq!(problem(number(&float(f64::INFINITY))), cty::Error::Number);
    assert_eq!(problem(number(&text("1e999"))), cty::Error::Number);
}

#[test]
fn inputs_rename_attributes_and_nothing_of_the_users() {
    let mut block = Block::empty(chart());
    let mut rules = Marked::from(json!([{"object": "Job", "api_version": STAND_IN}, STAND_IN]));
    rules.mark("/0/api_version", Marks::UNKNOWN);
    rules.mark("/1", Marks::UNKNOWN);
    block.set("wait_for", &rules).unwrap();
    block.set("ignore_fields", &json!({"my_kind": []}).into()).unwrap();
    block.set("sensitive_values", &json!({"api_version": null}).into()).unwrap();
    block.set("notes", &json!("computed").into()).unwrap();
    let inputs = block.inputs().unwrap();
    let expected = json!({
        "waitFor": [{"object": "Job", "apiVersion": STAND_IN}, STAND_IN],
        "ignoreFields": {"my_kind": []},
        "sensitiveValues": {"api_version": null},
    });
    assert_eq!(inputs.value, expected);
    assert_eq!(
        marks(&inputs),
        [
            ("/sensitiveValues", Marks::SECRET),
            ("/waitFor/0/apiVersion", Marks::UNKNOWN),
            ("/waitFor/1", Marks::UNKNOWN)
        ]
    );
}

#[test]
fn nested_secrets_are_marked() {
    let mut block = Block::empty(provider());
    assert_eq!(block.inputs().unwrap().value, json!({}));
    block.set("exec", &json!({"command": "login", "env": {"KEY": "hunter2"}}).into()).unwrap();
    assert_eq!(marks(&block.inputs().unwrap()), [("/exec/env", Marks::SECRET)]);
}

#[test]
fn a_state_keeps_its_types_and_digits_and_follows_the_schema() {
    let state = br#"{
        "name": "a \"1\" \\", "revision": 2, "gone": [1], "wait_for": [{"object": "Job", "gone": 1}],
        "values": {"value": [123456789012345678901234567890, -1], "type": ["list", "number"]}
    }"#;
    let block = Block::from_state_json(chart(), state).unwrap();
    assert_eq!(block.get("name").unwrap().value, r#"a "1" \"#);
    assert_eq!(block.get("revision").unwrap().value, 2);
    assert_eq!(block.get("notes").unwrap().value, Value::Null);
    assert_eq!(block.inputs().unwrap().value["waitFor"], json!([{"object": "Job"}]));
    assert_eq!(block.raw("values"), b"\x92\xc4\x11[\"list\",\"number\"]\x92\xbe123456789012345678901234567890\xff");
}

#[test]
fn bad_input_is_an_error_that_does_not_quote_it() {
    let whole = with_values(&dynamic(r#"["list","string"]"#, &[&[0x91], &text("hunter2")[..]].concat()));
    for length in 1..whole.len() {
        assert_eq!(problem(Block::decode(chart(), Some(&wire(&whole[..length])))), cty::Error::Malformed);
    }
    let endless = with_values(&[0xdd, 0xff, 0xff, 0xff, 0xff]);
    assert_eq!(problem(Block::decode(chart(), Some(&wire(&endless)))), cty::Error::Malformed);
    assert_eq!(problem(Block::from_state_json(chart(), b"[]")), cty::Error::Mismatch);
    assert_eq!(problem(Block::from_state_json(chart(), br#"{"values": 1}"#)), cty::Error::Malformed);

    let error = Block::empty(chart()).set("timeout", &json!("hunter2").into()).unwrap_err().to_string();
    assert!(error.contains("`timeout`") && !error.contains("hunter2"), "{error}");
    assert_eq!(Block::empty(chart()).get("nope"), Err(Error::NoSuchAttribute("nope".to_owned())));
}

#[test]
fn depth_is_bounded() {
    let nested = |levels| Marked::from((0..levels).fold(json!(1), |inner, _| Value::Array(vec![inner])));
    let mut block = Block::empty(chart());
    block.set("values", &nested(190)).unwrap();
    assert_eq!(block.get("values").unwrap(), nested(190));
    assert_eq!(problem(block.set("values", &nested(300))), cty::Error::TooDeep);

    let wrapped = [dynamic(r#""dynamic""#, &[]).repeat(100_000), NULL.to_vec()].concat();
    assert_eq!(problem(decode(&with_values(&wrapped)).get("values")), cty::Error::TooDeep);
    assert_eq!(problem(Block::from_state_json(chart(), &b"[".repeat(100_000))), cty::Error::TooDeep);
}
