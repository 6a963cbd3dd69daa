use davit_chart::ValuesLayer;
use serde_json::json;

use crate::{chart, config_map, golden_chart, only_object, render};

fn file(bytes: impl Into<Vec<u8>>) -> ValuesLayer {
    ValuesLayer::File { name: "mine.yaml".into(), bytes: bytes.into() }
}

#[test]
fn a_large_number_keeps_its_digits_if_typed_and_is_warned_of_if_not() {
    let chart = config_map("data:\n  limit: --limit={{ .Values.cache.limit }}");
    let typed = render(&chart, &[ValuesLayer::Typed(json!({"cache": {"limit": 1_000_000.0}}).into())]).unwrap();
    assert_eq!(only_object(&typed).value["data"]["limit"], "--limit=1000000");
    assert!(typed.warnings.is_empty());
    let read = render(&chart, &[file("cache: {limit: 1000000}")]).unwrap();
    assert_eq!(only_object(&read).value["data"]["limit"], "--limit=1e+06");
    assert!(read.warnings[0].starts_with("app/templates/a.yaml prints the value cache.limit with an exponent"));
}

#[test]
fn a_boolean_key_is_warned_of() {
    let rendered = render(&config_map(""), &[file("'true': 1\n'no': 2\n---\npoint:\n  y: 3\n")]).unwrap();
    assert_eq!(rendered.user_values.value, json!({"true": 1, "no": 2, "point": {"true": 3}}));
    assert_eq!(rendered.warnings, ["mine.yaml:5: the key y is read as true; quote it to keep it as written"]);
}

#[test]
fn layers_merge_in_order_and_keep_nulls() {
    let layers = [
        file("a: {b: 1, c: 2}\nlist: [1]"),
        ValuesLayer::Typed(json!({"a": {"b": null, "d": "on"}, "list": []}).into()),
    ];
    assert_eq!(
        render(&config_map(""), &layers).unwrap().user_values.value,
        json!({"a": {"b": null, "c": 2, "d": "on"}, "list": []})
    );
}

#[test]
fn files_are_read_as_people_save_them() {
    let utf16: Vec<_> = "\u{feff}a: é\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, expected) in [(utf16, json!({"a": "é"})), (vec![], json!({})), ("---\n# none\n---\n".into(), json!({}))]
    {
        assert_eq!(render(&config_map(""), &[file(bytes)]).unwrap().user_values.value, expected);
    }
    for (bytes, expected) in [
        (b"a: 1\n---\n- b".as_slice(), "mine.yaml:3: values must be a map"),
        (b"a: 1\n---\nb: 1\nc: d: e", "mine.yaml:4: invalid YAML"),
        (b"a: 1\n--- b: 2", "mine.yaml:2: only a comment may follow"),
        (b"a: 1\nb: \xe9", "mine.yaml:2: invalid YAML at column 4: invalid UTF-8"),
    ] {
        let error = render(&config_map(""), &[file(bytes)]).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn a_cause_that_is_hard_to_see_is_named() {
    for (text, cause) in [
        ("a:\n\tb: 1\n", "(indent with spaces, not tabs)"),
        ("a: 1\n\tb: 1\n", "(indent with spaces, not tabs)"),
        ("```yaml\na: 1\n```\n", "(remove the Markdown code fence)"),
        ("a:\u{a0}1\nb: 2\n", "U+00A0, in place of a space)"),
        ("a: b: c\n", "mapping values are not allowed in this context"),
    ] {
        let error = render(&config_map(""), &[file(text)]).unwrap_err().to_string();
        assert!(error.ends_with(cause), "{text:?} gives {error}");
    }
}

#[test]
fn a_subcharts_values_must_be_a_map() {
    let error = render(&golden_chart("umbrella"), &[file("primary: {queue: true}")]).unwrap_err();
    assert_eq!(error.to_string(), "the value primary.queue must be a map, as it is for a subchart");
}

#[test]
fn only_enabled_subcharts_are_held_to_their_schema() {
    let chart = chart(&[
        ("requirements.yaml", "dependencies: [{name: sub, version: 1.0.0, alias: db, condition: db.enabled}]"),
        ("charts/sub/Chart.yaml", "name: sub\nversion: 1.0.0"),
        ("charts/sub/values.schema.json", r#"{"properties": {"port": {"type": "integer"}}}"#),
    ])
    .unwrap();
    let error = render(&chart, &[file("db: {port: high}")]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the values do not meet the chart's schema:\n- db.port: must be of type integer, not string"
    );
    render(&chart, &[file("db: {port: high, enabled: false}")]).unwrap();
}

#[test]
fn a_looping_schema_is_refused() {
    let chart = chart(&[("values.schema.json", r##"{"anyOf": [{"$ref": "#"}]}"##)]).unwrap();
    assert!(render(&chart, &[]).unwrap_err().to_string().ends_with("references loop or multiply without end"));
}
