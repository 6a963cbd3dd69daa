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
    assert_eq!(outside.unwrap_err(), r#"schema: the reference "../other.json" leads to nothing in this file"#);
}
