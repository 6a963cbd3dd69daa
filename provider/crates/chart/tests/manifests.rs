use davit_chart::{Event, Request, parse_manifest};
use serde_json::json;

use crate::{HEAD, chart, config_map, golden_chart, only_object, render, with_request};

#[test]
fn crds_come_first_and_hooks_last() {
    let rendered = render(&golden_chart("layout"), &[]).unwrap();
    let manifests = rendered.manifests().unwrap();
    let names: Vec<_> = manifests.iter().map(|manifest| &manifest.object.value["metadata"]["name"]).collect();
    assert_eq!(names, ["widgets.example.com", "old", "ns", "s", "a", "listed", "z", "early", "probe", "migrate"]);
    assert_eq!(manifests.iter().filter(|manifest| manifest.from_crds).count(), 2);
    let hook = manifests[9].hook.as_ref().unwrap();
    assert_eq!((hook.events.as_slice(), hook.weight), ([Event::PreInstall, Event::PreUpgrade].as_slice(), -5));
    assert!(manifests[9].text.starts_with("apiVersion: v1\nkind: Job"));
    assert_eq!(
        rendered.warnings,
        [r#"layout/templates/hooks.yaml: a document is left out for its unknown hook event "test-failure""#]
    );
    assert_eq!(rendered.notes.value, "Installed rel.\n");
}

#[test]
fn helms_manifest_reads_back_as_the_ordinary_objects() {
    let rendered = render(&golden_chart("layout"), &[]).unwrap();
    let ordinary =
        rendered.manifests().unwrap().into_iter().filter(|manifest| !manifest.from_crds && manifest.hook.is_none());
    let ordinary: Vec<_> = ordinary.map(|manifest| manifest.object.value).collect();
    assert_eq!(parse_manifest(&rendered.helm_manifest()).unwrap(), ordinary);
}

#[test]
fn a_block_scalar_at_the_end_keeps_its_newline() {
    let rendered = render(&config_map("data:\n  a: |\n    text\n---\n"), &[]).unwrap();
    assert_eq!(only_object(&rendered).value["data"]["a"], "text\n");
}

#[test]
fn the_items_of_a_typed_list_get_its_type() {
    let objects = parse_manifest("apiVersion: v1\nkind: SecretList\nitems: [{metadata: {name: a}}]").unwrap();
    assert_eq!(objects, [json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}})]);
}

#[test]
fn a_bad_document_names_its_template_and_line() {
    for (document, expected) in [
        ("kind: A\nmetadata: {name: a}", "line 6 of the output: an object has no apiVersion"),
        ("apiVersion: v1\nkind: A\nmetadata: {name: 1}", "line 6 of the output: an object has no metadata.name"),
        ("kind: A\nmetadata:\n  annotations:\n    a: [1]", "line 9 of the output: an annotation must be a string"),
        ("just text", "line 6 of the output: a document must be a map"),
        (
            "a: 1\nb: c: d",
            "line 7 of the output: invalid YAML: mapping values are not allowed in this context\n    7 | b: c: d",
        ),
    ] {
        let result = render(&config_map(&format!("---\n{document}")), &[]).and_then(|rendered| rendered.manifests());
        let error = result.unwrap_err().to_string();
        assert!(error.starts_with(&format!("app/templates/a.yaml: {expected}")), "{error}");
    }
}

#[test]
fn own_crds_can_count_as_served() {
    let crd = include_str!("golden/charts/layout/crds/widget.yaml");
    let tests = r#"{{ range list "v1" "v1/Widget" "v0" }} {{ $.Capabilities.APIVersions.Has (print "example.com/" .) }}{{ end }}"#;
    let chart = chart(&[("crds/widget.yaml", crd), ("templates/a.yaml", &format!("{HEAD}has:{tests}"))]).unwrap();
    let rendered = with_request(|request| chart.render(&Request { own_crds_are_served: true, ..request })).unwrap();
    assert_eq!(rendered.manifests().unwrap()[1].object.value["has"], "true true false");
    assert_eq!(rendered.absent_apis, ["example.com/v0"]);
    assert_eq!(render(&chart, &[]).unwrap().absent_apis.len(), 3);
}

#[test]
fn the_deepest_document_fits_on_an_ordinary_stack() {
    let nested = |depth| config_map(&format!("a: {}{{{{ randAlpha 9 }}}}{}", "[".repeat(depth), "]".repeat(depth)));
    let object = only_object(&render(&nested(davit_yaml::MAX_DEPTH - 1), &[]).unwrap());
    assert_eq!(object.marks.len(), 1);
    assert!(render(&nested(davit_yaml::MAX_DEPTH), &[]).is_err());
}

#[test]
fn a_template_without_a_separator_loses_an_object_as_in_helm_and_warns() {
    let (first, second) = (super::HEAD, super::HEAD.replace("app", "second"));
    let indented = format!("#\n  {}\n", first.trim_end().replace('\n', "\n  "));
    for (text, kept, line) in [(format!("{first}{second}"), "second", 6), (format!("{indented}{second}"), "app", 7)] {
        let rendered = super::render(&super::chart(&[("templates/a.yaml", &text)]).unwrap(), &[]).unwrap();
        assert_eq!(super::only_object(&rendered).value["metadata"]["name"], kept);
        let expected =
            format!("a.yaml: line {line} of the output: a second `kind` in one document, so an object is lost");
        assert!(rendered.warnings.concat().contains(&expected), "{:?}", rendered.warnings);
    }
}
