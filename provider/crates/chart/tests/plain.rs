//! Folders and files of manifests that are not templates.

use std::fs;

use davit_chart::{Chart, Error, Layout, ValuesLayer};
use serde_json::{Value, json};

use super::{HEAD, render};

fn folder<D: AsRef<[u8]>>(files: &[(&str, D)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, data) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, data).unwrap();
    }
    folder
}

fn load<D: AsRef<[u8]>>(files: &[(&str, D)]) -> Result<Chart, Error> {
    Chart::load_manifests(folder(files).path())
}

fn objects(chart: &Chart) -> Vec<Value> {
    render(chart, &[]).unwrap().manifests().unwrap().into_iter().map(|manifest| manifest.object.value).collect()
}

fn config_map(name: &str, text: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"text": text}})
}

#[test]
fn a_path_is_told_by_what_it_holds() {
    for (names, expected) in [
        (&["Chart.yaml", "kustomization.yaml"][..], "chart"),
        (&["templates/a.yaml", "values.yaml", "kustomization.yaml"], "chart"),
        (&["kustomization.yml", "values.yaml"], "kustomization"),
        (&["Kustomization"], "kustomization"),
        (&["a.yaml"], "manifests"),
    ] {
        let folder = folder(&names.iter().map(|name| (*name, "")).collect::<Vec<_>>());
        let found = match Layout::of(folder.path()) {
            Layout::Chart => "chart",
            Layout::Manifests => "manifests",
            Layout::Kustomization(_) => "kustomization",
        };
        assert_eq!(found, expected, "{names:?}");
    }
    let folder = folder(&[("kustomization.yaml", ""), ("a.YML", ""), ("a.tgz", "")]);
    let paths = ["kustomization.yaml", "a.YML", "a.tgz", "absent.yaml"].map(|name| folder.path().join(name));
    let expected = [Layout::Kustomization(folder.path()), Layout::Manifests, Layout::Chart, Layout::Chart];
    assert_eq!(paths.each_ref().map(|path| Layout::of(path)), expected);
}

#[test]
fn every_text_arrives_as_it_was_written() {
    for text in ["{{ no template }}", "yes", "010", "a\n", "a\n\n", "\n", "a \n", "a\n---\nb", "\u{1f600}\t", "a\r\n"] {
        let both = [config_map("a", text), config_map("b", text)];
        let last = |object: &Value| json!({"apiVersion": "v1", "kind": "A", "metadata": object["metadata"], "z": text});
        for written in [both.each_ref().map(last), both.clone()] {
            let chart = load(&[("a.json", format!("{}\n{}", written[0], written[1]))]).unwrap();
            assert_eq!(objects(&chart), written, "{text:?}");
        }
    }
}

#[test]
fn the_way_that_a_file_is_saved_changes_nothing() {
    let text = format!("{HEAD}data:\n  text: |\n    \u{e9}/\n");
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let object = config_map("app", "\u{e9}/\n");
    let expected = load(&[("a.yaml", &text)]).unwrap();
    assert_eq!(objects(&expected), std::slice::from_ref(&object));
    for variant in [
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        format!("# Title\n\n--- # first\n{}", text.trim_end()).into_bytes(),
        format!("---\n---\n{text}...\n---\n# The end.\n").into_bytes(),
        utf16,
    ] {
        assert_eq!(load(&[("a.yaml", &variant)]).unwrap().digest(), expected.digest(), "{variant:?}");
    }
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [object]}).to_string().replace('/', "\\/");
    assert_eq!(objects(&load(&[("a.json", list)]).unwrap()), [object]);
}

#[test]
fn a_folder_is_read_to_its_depths_without_what_is_hidden_or_ignored() {
    let [a, b] = ["a", "b"].map(|name| config_map(name, ""));
    let (first, second) = (a.to_string(), b.to_string());
    let others = ["README.md", "a.yaml~", "._a.yaml", ".git/c.yaml", "Pulumi.yaml"].map(|name| (name, "other"));
    let own = [("a.yaml", &*first), ("deep/_b.YML", &*second), (".helmignore", "Pulumi.yaml"), ("off.yaml", "# a")];
    assert_eq!(objects(&load(&[&others[..], &own].concat()).unwrap()), [a, b]);
}

#[test]
fn what_would_lose_an_object_is_refused_by_file_and_line() {
    let after = |rest: &str| format!("{HEAD}{rest}");
    for (name, text, expected) in [
        ("a.yaml", "# nothing\n".into(), "holds neither a chart nor any Kubernetes object"),
        ("a.txt", after(""), "holds neither"),
        ("templates/a.yaml", after(""), "Chart.yaml is missing"),
        ("values.yaml", String::new(), "Chart.yaml is missing"),
        ("web/Chart.yaml", String::new(), "web/Chart.yaml: a folder of plain manifests cannot hold a chart"),
        ("base/Kustomization", String::new(), "base/Kustomization: a folder of plain manifests cannot"),
        ("a.yaml", after(HEAD), "a.yaml:6: a second `kind`"),
        ("a.yaml", format!("  {}\n{HEAD}", config_map("a", "")), "a.yaml:2: invalid YAML"),
        ("a.yaml", after("---\na: 1\n\tb: hunter2\n"), "a.yaml:7: invalid YAML"),
        ("a.yaml", after("---\n# note\nhunter2: 1\n"), "a.yaml:7: this is no Kubernetes object"),
        ("a.yaml", after("---\napiVersion: v1\nkind: Pod\n"), "a.yaml:6: an object has no metadata.name"),
        ("a.yaml", after("  annotations: [hunter2]\n"), "a.yaml:1: metadata.annotations must be"),
        ("a.yaml", after("sops: {mac: a}\n"), "a.yaml:1: this object is encrypted with SOPS"),
    ] {
        let error = load(&[(name, &text)]).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn values_are_refused_unless_they_are_empty() {
    let chart = load(&[("a.yaml", HEAD)]).unwrap();
    let with = |values: Value| render(&chart, &[ValuesLayer::Typed(values.into())]);
    assert!(with(json!({})).is_ok());
    assert!(with(json!({"a": 1})).unwrap_err().to_string().contains("values were given"));
}

#[test]
fn the_data_of_a_secret_is_in_no_annotation_and_not_in_the_digest_to_show() {
    let [old, new] = ["old", "new"].map(|password| {
        let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": password});
        let metadata = json!({"name": "a", "annotations": annotations});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"a": password}});
        load(&[("a.json", secret.to_string())]).unwrap()
    });
    assert_eq!(objects(&old)[0]["metadata"]["annotations"], json!({}));
    assert_ne!(old.digest(), new.digest());
    assert_eq!(old.digest_without_secrets().unwrap(), new.digest_without_secrets().unwrap());
}
