use davit_chart::{Lookup, Request, ValuesLayer};
use davit_marks::{Marked, Marks};
use serde_json::{Value, json};

use crate::{HEAD, chart, config_map, only_object, render, with_request};

/// Values whose `x` is marked.
fn marked(x: Value, marks: Marks) -> [ValuesLayer; 1] {
    let mut values = Marked::from(json!({"x": x, "plain": "text"}));
    values.mark("/x", marks);
    [ValuesLayer::Typed(values)]
}

fn places(object: &Marked, marks: Marks) -> Vec<&str> {
    object.marks.iter().filter(|(_, own)| own.has(marks)).map(|(place, _)| place.as_str()).collect()
}

#[test]
fn a_secret_marks_exactly_the_scalars_that_it_touches() {
    let chart = config_map(
        r#"data:
  before: {{ .Values.plain }} # {{ .Values.x }}
  a/b: {{ .Values.x | b64enc }}
  block: |
    user
    {{ .Values.x }}
  after: plain
  replaced: {{ .Values.x }}
  replaced: plain
list: [1, [&anchor "pre-{{ .Values.x }}", 2], *anchor]
all: {{- toYaml .Values | nindent 2 }}
"#,
    );
    let rendered = render(&chart, &marked(json!("hunter2"), Marks::SECRET)).unwrap();
    assert_eq!(
        places(&only_object(&rendered), Marks::SECRET),
        ["/all/x", "/data/a~1b", "/data/block", "/list/1/0", "/list/2"]
    );
    assert_eq!(rendered.secrets, ["aHVudGVyMg==", "hunter2"]);
    assert_eq!(places(&rendered.user_values, Marks::SECRET), ["/x"]);
}

#[test]
fn a_secret_key_marks_its_map_and_is_in_no_pointer() {
    let chart = config_map("users:\n  {{ .Values.x }}: {password: {{ .Values.x }}}\nother: 1");
    let object = only_object(&render(&chart, &marked(json!("hunter2"), Marks::SECRET)).unwrap());
    assert_eq!(places(&object, Marks::SECRET), ["/users"]);
}

#[test]
fn the_items_of_a_list_keep_their_marks() {
    let list =
        "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: A, metadata: {name: a}, b: {{ .Values.x }} }";
    let chart = chart(&[("templates/a.yaml", list), ("templates/NOTES.txt", "Use {{ .Values.x }}.")]).unwrap();
    let rendered = render(&chart, &marked(json!("hunter2"), Marks::SECRET)).unwrap();
    assert_eq!(places(&only_object(&rendered), Marks::SECRET), ["/b"]);
    assert_eq!(rendered.notes.at(""), Marks::SECRET);
}

#[test]
fn no_error_or_warning_holds_a_secret() {
    for rest in
        ["a: {{ .Values.x }}: b: c", "a: *{{ .Values.x }}", "{{ fail .Values.x }}", "---\nkind: {{ .Values.x }}"]
    {
        let result = render(&config_map(rest), &marked(json!("hunter2"), Marks::SECRET))
            .and_then(|rendered| rendered.manifests());
        let error = result.unwrap_err();
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
    let hook = config_map("  annotations:\n    helm.sh/hook: {{ .Values.x }}");
    let warnings = render(&hook, &marked(json!("hunter2"), Marks::SECRET)).unwrap().warnings;
    assert_eq!(warnings, ["app/templates/a.yaml: a document is left out for its unknown hook event"]);
    let unmarked = render(&config_map("---\nkind: Secret\nstringData:\n  a: hunter2: b"), &[]).unwrap_err();
    assert!(!unmarked.to_string().contains("hunter2"));
}

#[test]
fn an_unknown_scalar_leaves_the_rest_known() {
    let rendered =
        render(&config_map("a: {{ .Values.x | quote }}\nb: 1"), &marked(Value::Null, Marks::UNKNOWN)).unwrap();
    assert_eq!(places(&only_object(&rendered), Marks::UNKNOWN), ["/a"]);
    assert!(!rendered.unknown_decided_structure);
}

#[test]
fn an_unknown_in_place_of_entries_keeps_the_object() {
    for rest in
        ["  labels:\n    a: b\n    {{- toYaml .Values.x | nindent 4 }}\nc: d", "  annotations: {{ .Values.x }}\nc: d"]
    {
        let rendered = render(&config_map(rest), &marked(Value::Null, Marks::UNKNOWN)).unwrap();
        assert_eq!(only_object(&rendered).value["c"], "d");
        assert!(rendered.unknown_decided_structure);
    }
}

#[test]
fn an_unknown_condition_keeps_the_subchart() {
    let chart = chart(&[
        ("requirements.yaml", "dependencies: [{name: sub, version: 1.0.0, condition: x.enabled}]"),
        ("charts/sub/Chart.yaml", "name: sub\nversion: 1.0.0"),
        ("charts/sub/templates/a.yaml", HEAD),
    ]);
    let rendered = render(&chart.unwrap(), &marked(Value::Null, Marks::UNKNOWN)).unwrap();
    assert_eq!(rendered.manifests().unwrap()[0].source, "app/charts/sub/templates/a.yaml");
    assert!(rendered.unknown_decided_structure);
}

#[test]
fn generated_values_are_marked_and_replayed() {
    let chart = config_map("password: x{{ randAlphaNum 20 }}");
    let first = render(&chart, &[]).unwrap();
    let second = with_request(|request| chart.render(&Request { generated: &first.generated, ..request })).unwrap();
    assert!(!first.generated.is_empty() && first.generated == second.generated);
    assert_eq!(only_object(&first), only_object(&second));
    assert_eq!(places(&only_object(&second), Marks::GENERATED), ["/password"]);
}

#[test]
fn a_lookup_brings_its_marks() {
    struct Cluster;
    impl Lookup for Cluster {
        fn lookup(&self, _: &str, kind: &str, _: &str, name: &str) -> Result<Marked, String> {
            let mut secret = Marked::from(json!({"kind": kind, "data": {"key": name}}));
            secret.mark("/data", Marks::SECRET);
            Ok(secret)
        }
    }
    let chart =
        config_map("{{- $old := lookup \"v1\" \"Secret\" \"ns\" \"db\" }}\na: {{ $old.kind }}\nb: {{ $old.data.key }}");
    let object =
        only_object(&with_request(|request| chart.render(&Request { lookup: Some(&Cluster), ..request })).unwrap());
    assert_eq!((&object.value["b"], places(&object, Marks::SECRET)), (&json!("db"), vec!["/b"]));
}

#[cfg(unix)]
#[test]
fn a_failing_post_renderer_is_quoted_without_secrets() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  literal: swordfish\n  key: |\n";
    let chart = chart(&[("templates/a.yaml", &format!("{secret}{{{{ .Values.x | indent 4 }}}}"))]).unwrap();
    let mut rendered = render(&chart, &marked(json!("the first line\nthe second line"), Marks::SECRET)).unwrap();
    let error = rendered.post_render(&["sh", "-c", "cat >&2; exit 1"].map(String::from), true).unwrap_err().to_string();
    assert!(error.contains("name: login") && error.contains("literal: [secret]"), "{error}");
    assert!(!error.contains("first line") && !error.contains("second line"), "{error}");
}
