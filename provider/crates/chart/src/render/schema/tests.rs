use davit_marks::{Marked, Marks};
use davit_template::Value;
use serde_json::{Value as Json, json};

use super::validator::validate;
use crate::findings::Findings;

const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";
const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

fn violations(schema: &Json, values: impl Into<Marked>) -> Result<Vec<String>, String> {
    let values = Value::from_marked(&values.into());
    validate("schema", schema.to_string().as_bytes(), &values, &[], &mut Findings::default())
        .map_err(|error| error.to_string())
}

#[test]
fn each_keyword_accepts_and_refuses() {
    for (schema, good, bad) in [
        (json!({"type": ["integer", "null"]}), json!(2.0), json!(2.5)),
        (json!({"enum": [1, {"a": [true]}]}), json!({"a": [true]}), json!({"a": [false]})),
        (json!({"const": "a"}), json!("a"), json!("b")),
        (json!({"minimum": 1, "exclusiveMaximum": 3}), json!(1), json!(3)),
        (json!({"$schema": DRAFT_4, "minimum": 1, "exclusiveMinimum": true}), json!(2), json!(1)),
        (json!({"multipleOf": 0.1}), json!(0.3), json!(0.35)),
        (json!({"maxLength": 2}), json!("éé"), json!("abc")),
        (json!({"pattern": "^\\d+Mi$"}), json!("10Mi"), json!("10Gi")),
        (json!({"$schema": DRAFT_7, "format": "ipv4"}), json!("10.0.0.1"), json!("10.0.0")),
        (json!({"format": "ipv4", "type": "string"}), json!("only an annotation"), json!(1)),
        (json!({"uniqueItems": true}), json!([1, "1"]), json!([{"a": 1}, {"a": 1.0}])),
        (json!({"prefixItems": [{"type": "string"}], "items": false}), json!(["a"]), json!(["a", 1])),
        (json!({"$schema": DRAFT_7, "items": [true], "additionalItems": false}), json!([1]), json!([1, 2])),
        (json!({"contains": {"const": 1}, "maxContains": 1}), json!([1, 2]), json!([1, 1])),
        (json!({"required": ["a"]}), json!({"a": null}), json!({})),
        (
            json!({"patternProperties": {"^x-": true}, "additionalProperties": false}),
            json!({"x-a": 1}),
            json!({"a": 1}),
        ),
        (json!({"propertyNames": {"maxLength": 1}}), json!({"a": 1}), json!({"ab": 1})),
        (json!({"dependencies": {"a": ["b"]}}), json!({"b": 1}), json!({"a": 1})),
        (json!({"dependentSchemas": {"a": {"required": ["b"]}}}), json!({"a": 1, "b": 1}), json!({"a": 1})),
        (json!({"oneOf": [{"minimum": 1}, {"maximum": 2}]}), json!(3), json!(2)),
        (json!({"anyOf": [{"type": "string"}, {"not": {"minimum": 1}}]}), json!(0), json!(1)),
        (json!({"if": {"minimum": 10}, "then": {"multipleOf": 10}, "else": {"const": 1}}), json!(20), json!(2)),
        (
            json!({"allOf": [{"properties": {"a": true}}], "unevaluatedProperties": false}),
            json!({"a": 1}),
            json!({"b": 1}),
        ),
        (json!({"$ref": "#/$defs/a~1b%20c", "$defs": {"a/b c": {"type": "null"}}}), json!(null), json!(1)),
        (json!({"$ref": "#port", "$defs": {"a": {"$anchor": "port", "maximum": 9}}}), json!(9), json!(10)),
        (
            json!({"$schema": DRAFT_7, "$ref": "#/definitions/a", "type": "null", "definitions": {"a": {"minimum": 1}}}),
            json!(1),
            json!(0),
        ),
        (
            json!({
                "$id": "https://example.com/a/root.json",
                "$ref": "../b.json",
                "$defs": {"b": {"$id": "/b.json", "$ref": "#/$defs/b", "$defs": {"b": {"const": 1}}}},
            }),
            json!(1),
            json!(2),
        ),
    ] {
        assert_eq!(violations(&schema, good), Ok(vec![]), "{schema}");
        assert_eq!(violations(&schema, bad).map(|found| found.len()), Ok(1), "{schema}");
    }
}

#[test]
fn a_violation_gives_the_path_and_not_the_value() {
    let schema = json!({"additionalProperties": {"items": {"additionalProperties": {"enum": ["a"]}}}});
    let found = violations(&schema, json!({"users": [{}, {"pass.word": "hunter2"}]}));
    assert_eq!(found.unwrap(), [r#"users[1]["pass.word"]: must be one of ["a"]"#]);
}

#[test]
fn an_unknown_breaks_no_rule() {
    let mut values = Marked::from(json!({"a": null}));
    values.mark("/a", Marks::UNKNOWN);
    let is_one = json!({"properties": {"a": {"const": 1}}});
    for schema in
        [&is_one, &json!({"not": is_one}), &json!({"oneOf": [is_one, is_one]}), &json!({"if": is_one, "then": false})]
    {
        assert_eq!(violations(schema, values.clone()), Ok(vec![]), "{schema}");
    }
}

#[test]
fn references_stay_within_the_file() {
    assert_eq!(violations(&json!({"$ref": "urn:example:anything"}), json!(1)), Ok(vec![]));
    let outside = violations(&json!({"$ref": "../other.json"}), json!(1));
    assert_eq!(
        outside.unwrap_err(),
        r#"schema: invalid schema: #/$ref is "../other.json", which leads to nothing in this file"#
    );
}

#[test]
fn keywords_take_the_arguments_that_helm_takes() {
    let mut lines = include_str!("../../../tests/schemas/keywords.txt").lines();
    let arguments: Vec<Json> = serde_json::from_str(lines.next().unwrap()).unwrap();
    let mut differences = Vec::new();
    for line in lines {
        let [keyword, draft, verdicts] = line.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{line}") };
        for (argument, verdict) in arguments.iter().zip(verdicts.chars()) {
            let found = violations(&json!({"$schema": draft, "properties": {"unset": {keyword: argument}}}), json!({}));
            if found.is_ok() != (verdict == '+') {
                differences.push(format!("{draft} {keyword}: {argument} gives {found:?}"));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn a_malformed_keyword_is_named_by_its_place() {
    for (schema, expected) in [
        (
            json!({"properties": {"a/b": {"required": true}}}),
            "#/properties/a~1b/required must be a list of different strings",
        ),
        (
            json!({"anyOf": [{}, {"pattern": "(?!a)"}]}),
            "#/anyOf/1/pattern must be a regular expression that Go accepts",
        ),
        (json!({"$ref": "#/own/a", "own": {"a": {"minimum": "1"}}}), "#/own/a/minimum must be a number"),
    ] {
        assert_eq!(violations(&schema, json!({})), Err(format!("schema: invalid schema: {expected}")));
    }
}

#[test]
fn only_the_keywords_of_the_draft_in_force_count() {
    let old = json!({"$schema": DRAFT_7, "$id": "old.json", "items": [{"const": 1}], "prefixItems": [false]});
    for schema in [&old, &json!({"allOf": [old]}), &json!({"$ref": "old.json", "$defs": {"old": old}})] {
        assert_eq!(violations(schema, json!([1, 2])), Ok(vec![]), "{schema}");
        assert_eq!(violations(schema, json!([2])).unwrap(), ["[0]: must be 1"], "{schema}");
    }
}

#[test]
fn patterns_have_the_syntax_of_go() {
    for pattern in ["^{{.*}}$", r"[\w-.]\Q(\E", "(?P<a>x)(?P<a>y)", "(?P<1a>x)"] {
        assert_eq!(violations(&json!({"pattern": pattern}), json!(1)), Ok(vec![]), "{pattern}");
    }
}
