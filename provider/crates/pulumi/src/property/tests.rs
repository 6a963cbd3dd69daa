use super::*;

fn wire(value: Value) -> Struct {
    encode(&value.into())
}

fn secret(value: Value) -> Value {
    json!({SIGNATURE_KEY: SECRET, "value": value})
}

fn read(value: Value) -> Result<Marked, Error> {
    decode(Some(&wire(value)))
}

fn marked(value: Value, marks: &[(&str, Marks)]) -> Marked {
    Marked { value, marks: marks.iter().map(|(pointer, marks)| (pointer.to_string(), *marks)).collect() }
}

#[test]
fn plain_values_come_back_exactly() {
    let value = json!({
        "null": null, "empty": [{}, [], ""], "flag": true, "numbers": [3, -1, 0.5, 1e300],
        "large": [i64::MAX, i64::MIN, u64::MAX, MAX_EXACT_INTEGER, MAX_EXACT_INTEGER + 1],
        "lookalike": {LARGE_INTEGER_KEY: "12"},
    });
    assert_eq!(read(value.clone()).unwrap(), value.into());
    assert_eq!(decode(None).unwrap(), json!({}).into());
}

#[test]
fn secrets_and_unknowns_become_marks_and_back() {
    let sent = json!({"a/b": [1, secret(json!({"c": 2}))], "d": UNKNOWN_STRING, "e": secret(UNKNOWN_STRING.into())});
    let expected = marked(
        json!({"a/b": [1, {"c": 2}], "d": STAND_IN, "e": STAND_IN}),
        &[("/a~1b/1", Marks::SECRET), ("/d", Marks::UNKNOWN), ("/e", Marks::SECRET | Marks::UNKNOWN)],
    );
    assert_eq!(read(sent.clone()).unwrap(), expected);
    assert_eq!(encode(&expected), wire(sent));
}

#[test]
fn every_sentinel_is_unknown() {
    for sentinel in UNKNOWNS {
        assert_eq!(read(json!({"a": sentinel})).unwrap().at("/a"), Marks::UNKNOWN);
    }
}

#[test]
fn generated_parts_are_secret_once_and_volatile_ones_are_not() {
    let marks = [("/a", Marks::GENERATED), ("/a/b", Marks::SECRET), ("/c", Marks::VOLATILE)];
    let encoded = encode(&marked(json!({"a": {"b": 1}, "c": 2}), &marks));
    assert_eq!(encoded, wire(json!({"a": secret(json!({"b": 1})), "c": 2})));
}

#[test]
fn a_mark_on_the_whole_covers_each_property() {
    let encoded = encode(&marked(json!({"a": 1, "b": 2}), &[("", Marks::SECRET)]));
    assert_eq!(encoded, wire(json!({"a": secret(1.into()), "b": secret(2.into())})));
}

#[test]
fn outputs_and_references_give_their_values() {
    let decoded = read(json!({
        "known": {SIGNATURE_KEY: OUTPUT, "value": 1, "dependencies": ["urn"]},
        "hidden": {SIGNATURE_KEY: OUTPUT, "value": 2, "secret": true},
        "pending": {SIGNATURE_KEY: OUTPUT},
        "custom": {SIGNATURE_KEY: RESOURCE_REFERENCE, "urn": "urn", "id": "id"},
        "planned": {SIGNATURE_KEY: RESOURCE_REFERENCE, "urn": "urn", "id": ""},
        "component": {SIGNATURE_KEY: RESOURCE_REFERENCE, "urn": "urn"},
    }));
    let value =
        json!({"known": 1, "hidden": 2, "pending": STAND_IN, "custom": "id", "planned": STAND_IN, "component": "urn"});
    let marks = [("/hidden", Marks::SECRET), ("/pending", Marks::UNKNOWN), ("/planned", Marks::UNKNOWN)];
    assert_eq!(decoded.unwrap(), marked(value, &marks));
}

#[test]
fn an_asset_is_its_text_in_the_values_and_its_path_in_the_values_files() {
    let asset = |key: &str, text: &str| json!({SIGNATURE_KEY: ASSET, key: text});
    let (file, missing) = (asset("path", "build.rs"), asset("path", "missing"));
    let given = json!({"values": {"file": file, "text": asset("text", "hello")}, "valuesFiles": [file]});
    let expected = json!({"file": include_str!("../../build.rs"), "text": "hello"});
    assert_eq!(read(given).unwrap().value, json!({"values": expected, "valuesFiles": ["build.rs"]}));
    assert!(matches!(read(json!({"values": {"file": missing}})), Err(Error::UnreadableAsset { .. })));
}

#[test]
fn errors_name_the_place_but_no_key_of_a_secret() {
    let asset = json!({SIGNATURE_KEY: ASSET, "uri": "https://example.com/values.yaml"});
    assert_eq!(read(json!({"valuesFiles": [asset]})), Err(Error::Asset { place: "valuesFiles.0".into() }));
    let hidden = json!({"values": secret(json!({"hunter2": {SIGNATURE_KEY: "other"}}))});
    assert_eq!(read(hidden), Err(Error::Unsupported { place: "a value in values".into() }));
    let infinite = Struct { fields: [("timeout".into(), f64::INFINITY.into())].into() };
    assert_eq!(decode(Some(&infinite)), Err(Error::NotFinite { place: "timeout".into() }));
}

#[test]
fn depth_is_bounded() {
    let nested = |depth| json!({"values": (1..depth).fold(json!(1), |inner, _| json!({"a": inner}))});
    assert!(read(nested(MAX_DEPTH)).is_ok());
    assert_eq!(read(nested(MAX_DEPTH + 1)), Err(Error::TooDeep { place: "values".into() }));
}
