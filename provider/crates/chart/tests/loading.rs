use std::fs;

use davit_chart::{Capabilities, Chart, Release, Request};
use serde_json::json;

use crate::{CHART_YAML, HEAD, archive, chart, golden_chart, render, with_request};

fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

#[test]
fn a_folder_and_its_package_have_one_digest() {
    let (sub, template) = ("name: sub\nversion: 1.0.0\n", ("templates/a.yaml", HEAD));
    let unpacked = folder(&[CHART_YAML, template, ("charts/sub/Chart.yaml", sub), ("charts/sub/values.yaml", "a: 1")]);
    let packed = |values: &str| {
        let nested = archive(&[("Chart.yaml", sub), ("values.yaml", values)]);
        let reworded = b"# packed\nversion: 1.0.0\nname: app\napiVersion: v2\n".as_slice();
        let files =
            [("charts/sub-1.0.0.tgz", nested.as_slice()), (template.0, HEAD.as_bytes()), ("Chart.yaml", reworded)];
        Chart::from_archive("app.tgz", &archive(&files)).unwrap().digest()
    };
    assert_eq!(Chart::load(unpacked.path()).unwrap().digest(), packed("a: 1"));
    assert_ne!(packed("a: 1"), packed("a: 2"));
}

#[test]
fn a_bad_chart_is_refused_with_its_cause() {
    for (file, text, expected) in [
        ("Chart.yaml", "", "app.tgz/Chart.yaml: name is required"),
        ("Chart.yaml", "name: ../a\nversion: 1.0.0", r#"name "../a" is not allowed"#),
        ("Chart.yaml", "name: a\nversion: one", r#"version "one" is not a semantic version"#),
        ("Chart.yaml", "name: a\nversion: 1.0.0\napiVersion: v9", "apiVersion must be v1 or v2"),
        ("Chart.yaml", "name: a\nversion: 1.0.0\nkeywords: a", "keywords must be a list"),
        ("Chart.yaml", "name: a\nversion: a: b", "app.tgz/Chart.yaml:2: invalid YAML"),
        ("requirements.yaml", "dependencies: [{name: a}, {name: b, alias: a}]", "more than one dependency"),
        ("requirements.yaml", "dependencies: [{name: a, alias: ../a}]", "dependencies[0]: the alias"),
        ("charts/sub/values.yaml", "", "app.tgz/charts/sub: Chart.yaml is missing"),
        ("charts/sub.tgz", "text", "app.tgz/charts/sub.tgz: is not a chart archive"),
        ("../escape", "", "reaches outside the chart"),
    ] {
        let error = chart(&[(file, text)]).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn only_the_total_size_is_limited() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(CHART_YAML.0), CHART_YAML.1).unwrap();
    let large = std::fs::File::create(folder.path().join("large")).unwrap();
    large.set_len(6 << 20).unwrap();
    assert!(Chart::load(folder.path()).is_ok() && chart(&[("large", &"x".repeat(6 << 20))]).is_ok());
    large.set_len(100 << 20).unwrap();
    assert!(Chart::load(folder.path()).unwrap_err().to_string().contains("limit of 100 MiB"));
}

#[test]
fn a_cut_archive_is_refused() {
    let whole = archive(&[CHART_YAML]);
    for length in 0..whole.len() {
        assert!(Chart::from_archive("app.tgz", &whole[..length]).is_err(), "{length}");
    }
}

#[test]
fn archives_cannot_nest_without_end() {
    let wrap = |inner: Vec<u8>, _| archive(&[("Chart.yaml", CHART_YAML.1.as_bytes()), ("charts/a.tgz", &inner)]);
    let error = Chart::from_archive("app.tgz", &(0..40).fold(archive(&[CHART_YAML]), wrap)).unwrap_err();
    assert!(error.to_string().ends_with("subcharts nest more than 32 levels deep"));
}

#[cfg(unix)]
#[test]
fn links_are_followed_but_not_in_circles() {
    let (root, elsewhere) = (folder(&[CHART_YAML]), folder(&[("a.yaml", HEAD)]));
    std::os::unix::fs::symlink(elsewhere.path(), root.path().join("templates")).unwrap();
    assert_eq!(render(&Chart::load(root.path()).unwrap(), &[]).unwrap().manifests().unwrap().len(), 1);
    std::os::unix::fs::symlink(root.path(), elsewhere.path().join("loop")).unwrap();
    assert!(Chart::load(root.path()).unwrap_err().to_string().ends_with("is a link to a folder that contains it"));
}

#[test]
fn a_missing_dependency_can_be_added() {
    let mut parent = chart(&[("requirements.yaml", "dependencies: [{name: layout, version: 1.x}]")]).unwrap();
    assert!(render(&parent, &[]).unwrap_err().to_string().ends_with("missing from charts/: layout"));
    parent.add_subchart(golden_chart("layout"));
    assert_eq!(render(&parent, &[]).unwrap().manifests().unwrap()[0].subchart, ["layout"]);
}

#[test]
fn the_cluster_and_the_release_name_must_suit() {
    let (legacy, old) = (
        golden_chart("legacy"),
        Capabilities { kube_version: "1.19.9-eks".into(), kube_minor: None, api_versions: vec![] },
    );
    let error = with_request(|request| legacy.render(&Request { capabilities: &old, ..request })).unwrap_err();
    assert!(error.to_string().ends_with("requires kubeVersion >=1.20.0, but Kubernetes is v1.19.9"));
    for name in ["Upper", "a-", "", &"a".repeat(54)] {
        let result = with_request(|request| {
            legacy.render(&Request { release: &Release { name: name.into(), ..request.release.clone() }, ..request })
        });
        assert!(result.unwrap_err().to_string().contains("cannot name a release"));
    }
}

#[test]
fn the_record_has_helms_fields() {
    let chart = chart(&[("values.yaml", "a: 1"), ("templates/a.yaml", "a"), ("README.md", "b")]).unwrap();
    let expected = json!({
        "metadata": {"apiVersion": "v2", "name": "app", "version": "1.0.0"},
        "lock": null,
        "templates": [{"name": "templates/a.yaml", "data": "YQ=="}],
        "values": {"a": 1},
        "schema": null,
        "files": [{"name": "README.md", "data": "Yg=="}],
    });
    assert_eq!(chart.helm_record(), expected);
}

#[test]
fn aliases_cannot_multiply_without_end() {
    let aliases: Vec<_> = (0..10).map(|n| format!("{{name: app, version: 1.0.0, alias: a{n}}}")).collect();
    let requirements = format!("dependencies: [{}]", aliases.join(", "));
    let wrap = |inner, _| {
        let mut outer = chart(&[("requirements.yaml", &requirements)]).unwrap();
        outer.add_subchart(inner);
        outer
    };
    let error = render(&(0..9).fold(chart(&[]).unwrap(), wrap), &[]).unwrap_err();
    assert!(error.to_string().ends_with("has more than 5000 subcharts"));
}
