use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use davit_schema::json_schema::{self, items};
use davit_schema::pulumi::{CHART_TOKEN, CUSTOM_RESOURCE_TOKEN};
use serde_json::{Value, json};

use crate::{kinds, package, reference};

static PACKAGE: LazyLock<Value> = LazyLock::new(package);

fn assert_current(file: &str, current: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(file);
    let is_current = fs::read_to_string(&path).is_ok_and(|committed| committed == current);
    if !is_current {
        assert!(env::var_os("DAVIT_WRITE_SCHEMA").is_some(), "{file} is stale; run `make schema`");
        fs::write(&path, current).unwrap();
    }
}

#[test]
fn the_committed_schema_is_current() {
    assert_current("schema/schema.json", &format!("{:#}\n", *PACKAGE));
}

#[test]
fn the_committed_reference_is_current() {
    assert_current("docs/reference/schema.md", &reference(&PACKAGE));
}

/// The folder of k8s-openapi's sources for the version of Kubernetes that is selected.
fn kubernetes_sources() -> PathBuf {
    let arguments = ["metadata", "--format-version=1", "--offline", "--filter-platform=host-tuple"];
    let output = Command::new(env!("CARGO")).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let package = items(&metadata["packages"]).find(|package| package["name"] == "k8s-openapi").unwrap();
    let resolved = items(&metadata["resolve"]["nodes"]).find(|node| node["id"] == package["id"]).unwrap();
    let version = items(&resolved["features"]).filter_map(Value::as_str).find(|name| name.starts_with("v1_")).unwrap();
    Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("src").join(version)
}

/// The schema names of the kinds that can be listed. Reviews and subresources cannot.
fn listable_kinds(path: &Path) -> Vec<String> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| listable_kinds(&entry.unwrap().path())).collect();
    }
    let source = fs::read_to_string(path).unwrap();
    let name = source.split_once("fn schema_name()").and_then(|(_, body)| body.split('"').nth(1));
    name.filter(|_| source.contains("impl crate::ListableResource for")).map(String::from).into_iter().collect()
}

#[test]
fn the_table_has_every_kind_that_can_be_stored() {
    let mut expected: BTreeSet<_> = listable_kinds(&kubernetes_sources()).into_iter().collect();
    // The server makes these up for each request.
    expected.remove("io.k8s.api.core.v1.ComponentStatus");
    let listed: BTreeSet<_> =
        kinds::all(&mut json_schema::generator()).into_iter().map(|kind| kind.definition).collect();
    assert_eq!(expected.symmetric_difference(&listed).collect::<Vec<_>>(), [] as [&String; 0]);
}

#[test]
fn a_charts_inputs_keep_their_types_and_secrecy() {
    let chart = &PACKAGE["resources"][CHART_TOKEN];
    let inputs = &chart["inputProperties"];
    assert_eq!(chart["requiredInputs"], json!(["chart"]));
    assert_eq!(inputs["timeout"]["type"], "integer");
    assert_eq!(inputs["values"]["additionalProperties"]["$ref"], "pulumi.json#/Any");
    assert_eq!(inputs["waitFor"]["items"]["$ref"], "#/types/davit:index:WaitRule");
    assert_eq!(inputs["postHooks"]["$ref"], "#/types/davit:index:PostHooks");
    assert_eq!(PACKAGE["types"]["davit:index:PostHooks"]["enum"][1]["value"], "afterReady");
    assert_eq!(inputs["values"]["secret"], Value::Null);
    assert_eq!(inputs["sensitiveValues"]["secret"], true);
    assert_eq!(PACKAGE["config"]["variables"]["token"]["secret"], true);
}

#[test]
fn what_the_server_sets_is_no_input() {
    let (resources, types) = (&PACKAGE["resources"], &PACKAGE["types"]);
    for token in ["davit:apps/v1:Deployment", "davit:core/v1:Service", CUSTOM_RESOURCE_TOKEN] {
        assert!(resources[token]["properties"]["status"].is_object(), "{token}");
        assert_eq!(resources[token]["inputProperties"]["status"], Value::Null);
    }
    assert_eq!(resources["davit:apps/v1:Deployment"]["requiredInputs"], json!(["spec"]));
    assert_eq!(types["davit:meta/v1:ObjectMeta"]["properties"]["uid"], Value::Null);
    assert_eq!(types["davit:meta/v1:LiveObjectMeta"]["properties"]["uid"]["type"], "string");
}

#[test]
fn a_secrets_data_is_secret() {
    let secret = &PACKAGE["resources"]["davit:core/v1:Secret"];
    for place in ["/inputProperties/data/secret", "/inputProperties/stringData/secret", "/properties/data/secret"] {
        assert_eq!(secret.pointer(place), Some(&json!(true)), "{place}");
    }
}

#[test]
fn loose_and_recursive_types_take_what_the_server_takes() {
    let field = |token: &str, name: &str| &PACKAGE["types"][token]["properties"][name];
    let or_string = |number| json!([{"type": number}, {"type": "string"}]);
    assert_eq!(field("davit:core/v1:ServicePort", "targetPort")["oneOf"], or_string("integer"));
    let limits = field("davit:core/v1:ResourceRequirements", "limits");
    assert_eq!(limits["additionalProperties"]["oneOf"], or_string("number"));
    let props = "davit:apiextensions.k8s.io/v1:JSONSchemaProps";
    assert_eq!(field(props, "default")["$ref"], "pulumi.json#/Any");
    assert_eq!(field(props, "not")["$ref"], format!("#/types/{props}"));
    assert_eq!(field(props, "$ref")["type"], "string");
    assert_eq!(field(props, "x-kubernetes-preserve-unknown-fields")["type"], "boolean");
}

#[test]
fn nothing_trips_pulumis_generators() {
    for (token, resource) in PACKAGE["resources"].as_object().unwrap() {
        assert_eq!(PACKAGE["types"].get(token), None, "{token} is also a type");
        for reserved in ["id", "urn", "pulumi"] {
            assert_eq!(resource["properties"].get(reserved), None, "{token}");
        }
    }
    assert!(!PACKAGE.to_string().contains("{{%"), "a description holds a shortcode of Pulumi's documentation");
    let modules = &PACKAGE["language"]["python"]["moduleNameOverrides"];
    assert_eq!(modules["rbac.authorization.k8s.io/v1"], "rbac/v1");
}

#[test]
fn java_and_csharp_get_names_that_compile() {
    let (languages, rbac) = (&PACKAGE["language"], "rbac.authorization.k8s.io/v1");
    assert_eq!(languages["java"]["packages"][rbac], "rbac.v1");
    assert_eq!(languages["csharp"]["namespaces"][rbac], "Rbac.V1");
    let props = "davit:apiextensions.k8s.io/v1:JSONSchemaProps";
    for (token, property, name) in [
        ("davit:core/v1:ContainerPort", "containerPort", Some("ContainerPortValue")),
        ("davit:core/v1:ContainerPort", "hostPort", None),
        (props, "$ref", Some("Ref")),
        (props, "x-kubernetes-list-type", Some("XKubernetesListType")),
    ] {
        let language = &PACKAGE["types"][token]["properties"][property]["language"];
        assert_eq!(language["csharp"]["name"].as_str(), name, "{property}");
    }
    let keys = &PACKAGE["types"][props]["properties"]["x-kubernetes-list-map-keys"];
    assert_eq!(keys["type"], Value::Null);
    assert_eq!(keys["oneOf"][0], json!({"type": "array", "items": {"type": "string"}}));
}
