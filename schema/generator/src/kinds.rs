//! The kinds of Kubernetes that are resources: all that a cluster stores.

use k8s_openapi::api::{
    admissionregistration, apiserverinternal, apps, autoscaling, batch, certificates, coordination, core, discovery,
    events, flowcontrol, lifecycle, networking, node, policy, rbac, resource, scheduling, storage, storagemigration,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration;
use k8s_openapi::{ListableResource, Resource};
use schemars::{JsonSchema, SchemaGenerator};

/// One kind in one version of its API.
pub struct Kind {
    pub name: &'static str,
    pub group: &'static str,
    pub version: &'static str,
    pub api_version: &'static str,
    /// The group's short name, which is its module in the SDKs.
    pub package: &'static str,
    /// The name of its JSON Schema, such as `io.k8s.api.apps.v1.Deployment`.
    pub definition: String,
}

impl Kind {
    fn of<T: ListableResource + JsonSchema>(package: &'static str, generator: &mut SchemaGenerator) -> Self {
        generator.subschema_for::<T>();
        Self {
            name: <T as Resource>::KIND,
            group: T::GROUP,
            version: T::VERSION,
            api_version: T::API_VERSION,
            package,
            definition: T::schema_name().into_owned(),
        }
    }

    /// The middle part of its type token.
    pub fn module(&self) -> String {
        format!("{}/{}", if self.group.is_empty() { "core" } else { self.group }, self.version)
    }

    pub fn token(&self) -> String {
        format!("davit:{}:{}", self.module(), self.name)
    }
}

macro_rules! kinds {
    ($generator:ident; $($package:ident::$version:ident { $($kind:ident),+ })+) => {
        vec![$($(Kind::of::<$package::$version::$kind>(stringify!($package), $generator)),+),+]
    };
}

/// Every kind. Their JSON Schemas, and those that they refer to, are left in `generator`.
pub fn all(generator: &mut SchemaGenerator) -> Vec<Kind> {
    kinds! {
        generator;
        admissionregistration::v1 {
            MutatingAdmissionPolicy, MutatingAdmissionPolicyBinding, MutatingWebhookConfiguration,
            ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding, ValidatingWebhookConfiguration
        }
        admissionregistration::v1alpha1 { MutatingAdmissionPolicy, MutatingAdmissionPolicyBinding }
        admissionregistration::v1beta1 { MutatingAdmissionPolicy, MutatingAdmissionPolicyBinding }
        apiextensions::v1 { CustomResourceDefinition }
        apiregistration::v1 { APIService }
        apiserverinternal::v1alpha1 { StorageVersion }
        apps::v1 { ControllerRevision, DaemonSet, Deployment, ReplicaSet, StatefulSet }
        autoscaling::v1 { HorizontalPodAutoscaler }
        autoscaling::v2 { HorizontalPodAutoscaler }
        batch::v1 { CronJob, Job }
        certificates::v1 { CertificateSigningRequest, ClusterTrustBundle, PodCertificateRequest }
        certificates::v1beta1 { ClusterTrustBundle, PodCertificateRequest }
        coordination::v1 { Lease }
        coordination::v1alpha2 { LeaseCandidate }
        coordination::v1beta1 { LeaseCandidate }
        core::v1 {
            ConfigMap, Endpoints, Event, LimitRange, Namespace, Node, PersistentVolume, PersistentVolumeClaim, Pod,
            PodTemplate, ReplicationController, ResourceQuota, Secret, Service, ServiceAccount
        }
        discovery::v1 { EndpointSlice }
        events::v1 { Event }
        flowcontrol::v1 { FlowSchema, PriorityLevelConfiguration }
        lifecycle::v1alpha1 { Eviction, EvictionRequest }
        networking::v1 { IPAddress, Ingress, IngressClass, NetworkPolicy, ServiceCIDR }
        node::v1 { RuntimeClass }
        policy::v1 { PodDisruptionBudget }
        rbac::v1 { ClusterRole, ClusterRoleBinding, Role, RoleBinding }
        resource::v1 { DeviceClass, DeviceTaintRule, ResourceClaim, ResourceClaimTemplate, ResourceSlice }
        resource::v1alpha3 { DeviceTaintRule, ResourcePoolStatusRequest }
        resource::v1beta1 { DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice }
        resource::v1beta2 { DeviceClass, DeviceTaintRule, ResourceClaim, ResourceClaimTemplate, ResourceSlice }
        scheduling::v1 { PriorityClass }
        scheduling::v1alpha3 { CompositePodGroup, PodGroup, Workload }
        scheduling::v1beta1 { PodGroup, Workload }
        storage::v1 { CSIDriver, CSINode, CSIStorageCapacity, StorageClass, VolumeAttachment, VolumeAttributesClass }
        storagemigration::v1 { StorageVersionMigration }
        storagemigration::v1beta1 { StorageVersionMigration }
    }
}
