//! What a chart can learn about the cluster without a `lookup`: `.Capabilities`.

use std::cell::RefCell;
use std::collections::BTreeSet;

use davit_marks::Marks;
use davit_template::{Call, Function, List, Map, Object, Outcome, Shape, Str, Type, Value};
use serde::{Deserialize, Serialize};

use crate::Error;

/// The cluster's version and APIs. The default is what Helm assumes when it has no cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capabilities {
    /// Such as `v1.34.3` or `1.33.4-gke.1245000`.
    pub kube_version: String,
    /// The minor version as the server spells it, such as `33+`. Without it, the number in `kube_version` serves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kube_minor: Option<String>,
    /// Each is `group/version` or `group/version/Kind`.
    pub api_versions: Vec<String>,
}

/// The groups and versions that Helm is built with, in its order.
const BUILT_IN_APIS: &str = "v1 \
    admissionregistration.k8s.io/v1 admissionregistration.k8s.io/v1alpha1 admissionregistration.k8s.io/v1beta1 \
    internal.apiserver.k8s.io/v1alpha1 apps/v1 apps/v1beta1 apps/v1beta2 \
    authentication.k8s.io/v1 authentication.k8s.io/v1alpha1 authentication.k8s.io/v1beta1 \
    authorization.k8s.io/v1 authorization.k8s.io/v1beta1 autoscaling/v1 autoscaling/v2 batch/v1 batch/v1beta1 \
    certificates.k8s.io/v1 certificates.k8s.io/v1beta1 certificates.k8s.io/v1alpha1 \
    coordination.k8s.io/v1alpha2 coordination.k8s.io/v1beta1 coordination.k8s.io/v1 \
    discovery.k8s.io/v1 discovery.k8s.io/v1beta1 events.k8s.io/v1 events.k8s.io/v1beta1 extensions/v1beta1 \
    flowcontrol.apiserver.k8s.io/v1 flowcontrol.apiserver.k8s.io/v1beta1 flowcontrol.apiserver.k8s.io/v1beta2 \
    flowcontrol.apiserver.k8s.io/v1beta3 networking.k8s.io/v1 networking.k8s.io/v1beta1 \
    node.k8s.io/v1 node.k8s.io/v1alpha1 node.k8s.io/v1beta1 policy/v1 policy/v1beta1 \
    rbac.authorization.k8s.io/v1 rbac.authorization.k8s.io/v1beta1 rbac.authorization.k8s.io/v1alpha1 \
    resource.k8s.io/v1 resource.k8s.io/v1beta2 resource.k8s.io/v1beta1 resource.k8s.io/v1alpha3 \
    scheduling.k8s.io/v1alpha2 scheduling.k8s.io/v1beta1 scheduling.k8s.io/v1 \
    storage.k8s.io/v1beta1 storage.k8s.io/v1 storage.k8s.io/v1alpha1 storagemigration.k8s.io/v1beta1 \
    apiextensions.k8s.io/v1beta1 apiextensions.k8s.io/v1";

/// The Helm whose behaviour charts get: each field's name in templates, its name in JSON, and its value.
const HELM_VERSION: [(&str, &str, &str); 5] = [
    ("Version", "version", "v4.2.0"),
    ("GitCommit", "git_commit", "06468084e85c244c712834933d25ea232a4c2093"),
    ("GitTreeState", "git_tree_state", "clean"),
    ("GoVersion", "go_version", "go1.26.3"),
    ("KubeClientVersion", "kube_client_version", "v1.36"),
];

impl Default for Capabilities {
    fn default() -> Self {
        Self {
            kube_version: "v1.36.0".into(),
            kube_minor: None,
            api_versions: BUILT_IN_APIS.split(' ').map(Into::into).collect(),
        }
    }
}

#[derive(Clone)]
pub(crate) struct KubeVersion {
    full: String,
    /// Without a vendor's suffix, which a version range would take for a pre-release.
    pub plain: String,
    major: u64,
    minor: String,
}

impl KubeVersion {
    pub fn of(capabilities: &Capabilities) -> Result<Self, Error> {
        let text = &capabilities.kube_version;
        let bare = text.strip_prefix('v').unwrap_or(text);
        let end = bare.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(bare.len());
        let numbers: Vec<u64> = bare[..end].split('.').map_while(|number| number.parse().ok()).collect();
        let [major, minor, ..] = numbers[..] else {
            return Err(Error::Request(format!("{text:?} is not a Kubernetes version such as 1.34.3")));
        };
        let plain = numbers.iter().map(u64::to_string).collect::<Vec<_>>().join(".");
        let minor = capabilities.kube_minor.clone().unwrap_or_else(|| minor.to_string());
        Ok(Self { full: format!("v{bare}"), plain: format!("v{plain}"), major, minor })
    }
}

impl Object for KubeVersion {
    fn type_name(&self) -> &'static str {
        "common.KubeVersion"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        let (major, minor) = (self.major.to_string(), self.minor.as_str());
        vec![("Version", self.full.as_str().into()), ("Major", major.into()), ("Minor", minor.into())]
    }

    fn methods(&self) -> &'static [Function] {
        static METHODS: &[Function] = &[
            Function::new("GitVersion", &[], |call| Ok(call.this::<KubeVersion>()?.full.as_str().into())),
            Function::new("String", &[], |call| Ok(call.this::<KubeVersion>()?.plain.as_str().into())),
        ];
        METHODS
    }

    /// Go finds `String()` only through the pointer that an action has. A function gets a copy, and prints its fields.
    fn display(&self) -> Option<Str> {
        let Self { full, plain, major, minor } = self;
        Some(format!("{{{full} {plain} {major} {minor}}}").into())
    }

    fn printed(&self) -> Option<Str> {
        Some(self.plain.as_str().into())
    }
}

struct HelmVersion;

impl Object for HelmVersion {
    fn type_name(&self) -> &'static str {
        "version.BuildInfo"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        HELM_VERSION.iter().map(|&(name, _, value)| (name, value.into())).collect()
    }

    fn to_json(&self) -> Value {
        HELM_VERSION.iter().map(|&(_, name, value)| (name, value)).collect::<Map>().into()
    }
}

struct CapabilitiesObject([(&'static str, Value); 3]);

impl Object for CapabilitiesObject {
    fn type_name(&self) -> &'static str {
        "*common.Capabilities"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        self.0.to_vec()
    }

    fn methods(&self) -> &'static [Function] {
        static METHODS: &[Function] = &[Function::new("Copy", &[], |call| Ok(call.receiver().clone()))];
        METHODS
    }
}

/// The value of `.Capabilities`.
pub(crate) fn object<'a>(version: KubeVersion, apis: impl Iterator<Item = &'a String>) -> Value {
    static VERSION_SET: Shape = Shape {
        name: "common.VersionSet",
        item: Type::String,
        methods: &[Function::new("Has", &[Type::String], has).tracks_marks()],
    };
    Value::object(CapabilitiesObject([
        ("KubeVersion", Value::object(version)),
        ("APIVersions", List::strings(apis.map(String::as_str)).with_shape(&VERSION_SET).into()),
        ("HelmVersion", Value::object(HelmVersion)),
    ]))
}

thread_local! {
    /// A method of a list has nowhere else to write, and each render has a thread of its own.
    static ABSENT: RefCell<BTreeSet<String>> = const { RefCell::new(BTreeSet::new()) };
}

fn has(call: &Call) -> Outcome {
    let wanted = call.str(0);
    let found = call.receiver().as_list().is_some_and(|apis| apis.iter().any(|api| api.as_str() == Some(wanted)));
    if !found && !wanted.marks().has(Marks::HIDDEN | Marks::UNKNOWN) {
        ABSENT.with_borrow_mut(|absent| absent.insert(wanted.lossy().into_owned()));
    }
    Ok(Value::Bool(found, wanted.marks()))
}

/// The arguments for which `APIVersions.Has` has answered false on this thread.
pub(crate) fn take_absent_apis() -> Vec<String> {
    ABSENT.take().into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_minor_version_is_the_servers_own_if_it_is_on_record() {
        for (stored, expected) in [(r#""kube_minor": "33+","#, "33+"), ("", "33")] {
            let stored = format!(r#"{{"kube_version": "v1.33.4-eks-1", {stored} "api_versions": []}}"#);
            assert_eq!(KubeVersion::of(&serde_json::from_str(&stored).unwrap()).unwrap().minor, expected);
        }
    }
}
