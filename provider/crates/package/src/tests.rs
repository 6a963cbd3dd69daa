use davit_chart::Chart;
use serde_json::{Value, json};

use crate::{Arguments, Package, object_token};

const BASE: &str = include_str!("../../../../schema/schema.json");

fn arguments(words: &str) -> Result<Arguments, String> {
    Arguments::from_words(&words.split(' ').map(Into::into).collect::<Vec<_>>())
}

fn package(files: &[(&str, &str)]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("Chart.yaml", "{apiVersion: v2, name: My_app, version: v1.2.3-x.y}")].iter().chain(files) {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    Package::new(&arguments("app 1.2.3").unwrap(), &Chart::load(folder.path()).unwrap(), BASE).unwrap().schema
}

/// A type in short, such as `{a: [string], b!: map<any>}`, where `!` marks a required field.
fn spelt(schema: &Value, it: &Value) -> String {
    let list = |parts: Vec<String>, separator| parts.join(separator);
    match (it["$ref"].as_str(), it["type"].as_str()) {
        (Some("pulumi.json#/Any"), _) => "any".into(),
        (Some(to), _) => {
            let object = &schema["types"][to.strip_prefix("#/types/").unwrap()];
            let mark = |key: &str| if object["required"].as_array().unwrap().contains(&json!(key)) { "!" } else { "" };
            let fields = object["properties"].as_object().unwrap().iter();
            let fields = fields.map(|(key, field)| format!("{key}{}: {}", mark(key), spelt(schema, field)));
            format!("{{{}}}", list(fields.collect(), ", "))
        }
        (_, Some("array")) => format!("[{}]", spelt(schema, &it["items"])),
        (_, Some("object")) => format!("map<{}>", spelt(schema, &it["additionalProperties"])),
        (_, Some(kind)) => kind.into(),
        _ => list(it["oneOf"].as_array().unwrap().iter().map(|member| spelt(schema, member)).collect(), "|"),
    }
}

fn values(files: &[(&str, &str)]) -> String {
    let schema = package(files);
    spelt(&schema, &schema["resources"]["davit-my-app:index:Chart"]["inputProperties"]["values"])
}

fn crd(group: &str, kind: &str, versions: &[&str], schema: &Value) -> String {
    let version = |name: &&str| json!({"name": name, "served": *name != "v0", "schema": {"openAPIV3Schema": schema}});
    let spec =
        json!({"group": group, "names": {"kind": kind}, "versions": Value::from_iter(versions.iter().map(version))});
    let metadata = json!({"name": format!("{}s.{group}", kind.to_lowercase())});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec})
        .to_string()
}

#[test]
fn a_default_gives_its_key_a_type() {
    for (text, expected) in [
        (
            "{a: 1, b: 0.5, c: x, d: true, e: null, f: [1], g: {}}",
            "{a: integer, b: number, c: string, d: boolean, e: any, f: [any], g: map<any>}",
        ),
        ("\u{feff}image:\r\n  tag: '1'\r\n", "{image: {tag: string}}"),
        ("{resources: {limits: {cpu: 1}}, podLabels: {a: b}}", "{podLabels: map<any>, resources: map<any>}"),
        ("{a: 1, b-c: 1, grafana.ini: {x: 1}}", "{a: integer, b-c: integer}"),
        (
            "{a: 1, b: 1, c: 1, d: 1, fooBar: 1, foo_bar: 1, pulumi: 1}",
            "{a: integer, b: integer, c: integer, d: integer}",
        ),
        ("files: {a.txt: x, 404: y}", "{files: map<any>}"),
        ("", "map<any>"),
    ] {
        assert_eq!(values(&[("values.yaml", text)]), expected, "{text}");
    }
}

#[test]
fn a_schema_comes_first_and_what_it_cannot_type_is_untyped() {
    let object = |properties: Value| json!({"type": "object", "properties": properties});
    for (a, expected) in [
        (json!({"type": "string"}), "string"),
        (json!({"type": ["string", "null", "integer"]}), "integer|string"),
        (json!({"anyOf": [{"type": "boolean"}, {"enum": ["x"]}]}), "boolean|string"),
        (json!({"oneOf": [{"type": "string"}, object(json!({"x": {}}))]}), "any"),
        (json!({"type": ["string", "object"]}), "any"),
        (json!({"type": "object"}), "map<any>"),
        (json!({"type": "object", "additionalProperties": {"type": "string"}}), "map<string>"),
        (json!({"type": "array", "items": object(json!({"x": {"type": "number"}}))}), "[{x: number}]"),
        (json!({"description": "only words"}), "{old: integer}"),
        (json!({"properties": {"new": {"type": "boolean"}}, "required": ["new"]}), "{new: boolean, old: integer}"),
        (json!({"properties": {"new": {}}, "additionalProperties": false}), "{new: any}"),
        (json!({"allOf": [object(json!({"x": {}})), {"$ref": "#/$defs/tree"}]}), "{next: any, old: integer, x: any}"),
        (json!({"$ref": "https://example.com/schema.json"}), "{old: integer}"),
        (json!({"type": 7, "properties": 7, "$ref": 7, "allOf": 7}), "{old: integer}"),
    ] {
        let tree = object(json!({"next": {"$ref": "#/$defs/tree"}}));
        let schema = json!({"properties": {"a": a}, "$defs": {"tree": tree}}).to_string();
        let found = values(&[("values.yaml", "a: {old: 1}"), ("values.schema.json", &schema)]);
        assert_eq!(found, format!("{{a: {expected}}}"), "{a}");
    }
    assert_eq!(values(&[("values.yaml", "a: 1"), ("values.schema.json", "{ no JSON")]), "{a: integer}");
}

#[test]
fn references_that_multiply_end_in_untyped_fields() {
    let level = |depth: usize| {
        let next = json!({"$ref": format!("#/$defs/{}", depth + 1)});
        (depth.to_string(), json!({"properties": {"a": next, "b": next, "c": next}}))
    };
    let schema = json!({"$ref": "#/$defs/0", "$defs": Value::from_iter((0..60).map(level))}).to_string();
    let types = package(&[("values.schema.json", &schema)])["types"].as_object().unwrap().len();
    assert!((20..20_000).contains(&types), "{types}");
}

#[test]
fn subcharts_and_their_globals_are_typed_under_their_aliases() {
    let found = values(&[
        (
            "Chart.yaml",
            "{apiVersion: v2, name: my-app, version: 1.0.0, dependencies: [{name: db, alias: store, version: 1.0.0}]}",
        ),
        ("values.yaml", "{store: {enabled: false, port: null}, global: {own: x}}"),
        ("charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}"),
        ("charts/db/values.yaml", "{port: 1, global: {shared: true}}"),
    ]);
    let store = "store: {enabled: boolean, global: {shared: boolean}, port: integer}";
    assert_eq!(found, format!("{{global: {{own: string, shared: boolean}}, {store}}}"));
}

#[test]
fn comments_are_descriptions() {
    let text = "\
# A heading.

# Two
# lines.
plain: {}
  # example: 1
## @param beside From a list.
# old: 1
# -- From here.
# @default -- x
marked: 1
beside: 1 # At the end.
script: |
  # Not a comment.
bare: 1
# */ C:\\users {{% ref %}}
unsafe: 1
";
    let schema = package(&[("values.yaml", text)]);
    let properties = &schema["types"]["davit-my-app:index:Values"]["properties"];
    let found =
        ["plain", "marked", "beside", "script", "bare", "unsafe"].map(|key| properties[key]["description"].as_str());
    let inert = "* / C:\\ users {{ % ref %}}";
    assert_eq!(
        found,
        [Some("Two\nlines."), Some("From here."), Some("From a list.\nAt the end."), None, None, Some(inert)]
    );
}

#[test]
fn no_two_types_give_a_class_of_the_same_name() {
    let schema = package(&[("values.yaml", "{a: {b: {x: 1}, args: {x: 1}}, aB: {x: 1}}")]);
    let tokens = schema["types"].as_object().unwrap().keys();
    let names: Vec<_> = tokens.filter_map(|token| token.strip_prefix("davit-my-app:index:Values")).collect();
    assert_eq!(names, ["", "A", "AArgs2", "AB", "AB2"]);
}

#[test]
fn each_served_version_of_each_crd_has_a_class() {
    let switched = |switch: &str, kind| {
        format!("{{{{ if .Values.{switch} }}}}\n{}\n{{{{ end }}}}", crd("b.io", kind, &["v1"], &json!({})))
    };
    let schema = package(&[
        ("values.yaml", "{crds: {enabled: false}, installCRDs: false, sub: {enabled: false}}"),
        ("files/crds/a.yaml", &crd("3a.example.com", "Plain", &["v0", "v1", "v2"], &json!({}))),
        ("templates/one.yaml", &switched("crds.enabled", "One")),
        ("templates/two.yaml", &switched("installCRDs", "Two")),
        (
            "templates/crd-check.yaml",
            "{{ if and .Values.crds.enabled .Values.installCRDs }}{{ fail \"both\" }}{{ end }}",
        ),
        ("templates/app.yaml", "{{ required \"a password\" .Values.password }}"),
        ("charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}"),
        ("charts/sub/crds/a.yaml", &crd("b.org", "Sub", &["v1"], &json!({}))),
    ]);
    let tokens = schema["resources"].as_object().unwrap().keys().map(|class| object_token(class).replace("davit:", ""));
    assert_eq!(
        tokens.collect::<Vec<_>>(),
        [
            "3a.example.com/v1:Plain",
            "3a.example.com/v2:Plain",
            "b.io/v1:One",
            "b.io/v1:Two",
            "b.org/v1:Sub",
            "index:Chart"
        ]
    );
    let modules = schema["language"]["nodejs"]["moduleToPackage"].as_object().unwrap();
    assert_eq!(Vec::from_iter(modules.values()), ["x3a/v1", "x3a/v2", "bio/v1", "borg/v1", "meta/v1"]);
    let class = &schema["resources"]["davit-my-app:_3a.example.com/v2:Plain"];
    assert_eq!(class["aliases"], json!([{"type": "davit:3a.example.com/v1:Plain"}]));
}

#[test]
fn every_field_of_a_custom_resource_can_be_set() {
    let open = json!({"properties": {"a": {}}, "x-kubernetes-preserve-unknown-fields": true});
    let fields = json!({
        "size": {"type": "integer"},
        "port": {"x-kubernetes-int-or-string": true},
        "mode": {"type": "string", "default": "fast"},
        "open": open,
        "odd": {"properties": {"a": {}, "b": {}, "$ref": {}}},
    });
    let spec = json!({"properties": fields, "required": ["size", "mode"]});
    let status = json!({"properties": {"url": {"type": "string"}}});
    let root = json!({"properties": {"spec": spec, "status": status}, "required": ["spec"]});
    let schema = package(&[("crds/a.yaml", &crd("a.io", "Widget", &["v1"], &root))]);
    let class = &schema["resources"]["davit-my-app:a.io/v1:Widget"];
    assert_eq!(
        spelt(&schema, &class["inputProperties"]["spec"]),
        "{mode: string, odd: map<any>, open: map<any>, port: integer|string, size!: integer}"
    );
    assert_eq!(spelt(&schema, &class["properties"]["status"]), "{url: string}");
    assert_eq!(class["requiredInputs"], json!(["spec"]));
}

#[test]
fn the_package_is_named_after_its_chart_and_holds_every_type_that_it_uses() {
    let schema = package(&[("crds/a.yaml", &crd("a.io", "Widget", &["v1"], &json!({})))]);
    assert_eq!((&schema["name"], &schema["version"]), (&json!("davit-my-app"), &json!("1.2.3")));
    assert_eq!(schema["resources"]["davit-my-app:index:Chart"]["inputProperties"]["version"]["default"], "1.2.3");
    let text = schema.to_string();
    let tokens: Vec<_> = text.split("\"#/types/").skip(1).filter_map(|rest| rest.split('"').next()).collect();
    assert!(tokens.contains(&"davit-my-app:meta/v1:OwnerReference"));
    assert!(tokens.iter().all(|token| schema["types"].get(token).is_some()));
}

#[test]
fn arguments_are_helms_and_hold_no_login() {
    let inputs = |words| arguments(words).map(|arguments| Value::from_iter(arguments.inputs()));
    let expected = json!({"chart": "app", "version": "1", "repository": "https://example.com"});
    assert_eq!(inputs("app 1 --repo https://example.com"), Ok(expected.clone()));
    assert_eq!(inputs("app --version 1 --repo=https://example.com"), Ok(expected));
    assert!(inputs("git+ssh://git@example.com/charts").is_ok());
    for (words, problem) in [
        ("oci://me:hunter2@example.com/app", "holds a login"),
        ("app --repo=https://hunter2@example.com", "holds a login"),
        ("app --name davit", "is taken"),
        ("app --name A/b", "small letter"),
        ("app 1 2", "Usage: pulumi package add davit"),
    ] {
        let error = inputs(words).unwrap_err();
        assert!(error.contains(problem) && !error.contains("hunter2"), "{error}");
    }
}
