//! What is known about Kubernetes' own kinds without asking a cluster.

pub use davit_readiness::is_built_in;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::key::{Key, items};

/// The order in which the objects of a wave are applied, and in reverse deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Group {
    Crds,
    Namespaces,
    Config,
    Workloads,
    Webhooks,
    CustomResources,
}

impl Group {
    pub fn of(key: &Key) -> Self {
        match (key.group.as_str(), key.kind.as_str()) {
            _ if key.is_crd() => Self::Crds,
            ("", "Namespace") | ("project.openshift.io", "Project" | "ProjectRequest") => Self::Namespaces,
            // Without its constraints OpenShift admits no pod.
            ("security.openshift.io", _) => Self::Config,
            ("apps" | "batch" | "autoscaling", _) | ("", "Pod" | "ReplicationController") => Self::Workloads,
            // An Ingress may pass through the webhook of a controller that the same run repairs.
            ("networking.k8s.io" | "extensions", "Ingress" | "Deployment" | "DaemonSet") => Self::Workloads,
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Self::Webhooks,
            (group, _) if is_built_in(group) => Self::Config,
            _ => Self::CustomResources,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Crds => "crds",
            Self::Namespaces => "namespaces",
            Self::Config => "config",
            Self::Workloads => "workloads",
            Self::Webhooks => "webhooks",
            Self::CustomResources => "custom-resources",
        }
    }
}

impl Key {
    /// Whether deleting the object would delete data with it.
    pub fn holds_data(&self) -> bool {
        Group::of(self) <= Group::Namespaces || self.is_claim() || self.is("", "PersistentVolume")
    }

    /// Whether this is a custom resource whose operator may keep data for it.
    pub fn may_stand_for_data(&self) -> bool {
        Group::of(self) == Group::CustomResources && !davit_readiness::holds_no_data(&self.group, &self.kind)
    }
}

/// The finalizer by which an operator would delete something along with a custom resource.
pub fn data_finalizer(live: &Value) -> Option<&str> {
    let mut finalizers = items(live, "/metadata/finalizers").iter().filter_map(Value::as_str);
    // The garbage collector sets these two itself.
    finalizers
        .find(|name| !matches!(*name, "foregroundDeletion" | "orphan"))
        .filter(|_| Key::of(live).may_stand_for_data())
}

/// Whether a chart could add this API (`group/version[/Kind]`) to a cluster, unlike those of the platform itself.
pub fn is_add_on(api: &str) -> bool {
    let group = api.split('/').next().unwrap_or_default();
    let platforms = [".openshift.io", ".gke.io", "cloud.google.com"];
    group.contains('.') && !is_built_in(group) && !platforms.iter().any(|platform| group.ends_with(platform))
}

/// The scope to assume where no cluster or CRD tells it.
pub fn is_probably_namespaced(key: &Key) -> bool {
    let whole_groups = ["admissionregistration", "apiextensions", "apiregistration", "flowcontrol.apiserver", "node"];
    let kinds = [
        "CSIDriver",
        "CSINode",
        "CertificateSigningRequest",
        "DeviceClass",
        "GatewayClass",
        "IngressClass",
        "Namespace",
        "Node",
        "PersistentVolume",
        "PodSecurityPolicy",
        "PriorityClass",
        "Project",
        "ProjectRequest",
        "StorageClass",
        "VolumeAttributesClass",
        "VolumeSnapshotClass",
    ];
    !(key.group.strip_suffix(".k8s.io").is_some_and(|prefix| whole_groups.contains(&prefix))
        || kinds.contains(&key.kind.as_str())
        || key.kind.strip_prefix("Cluster").is_some_and(|rest| !rest.is_empty()))
}
