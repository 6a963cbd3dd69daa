//! Which rule judges which kind, and the rules of the built-in kinds that run no pods.

use serde_json::Value;

use crate::Verdict;
use crate::evaluation::Evaluation;
use crate::fields::{condition, explain, group_and_kind, is_true, items, join, true_condition};
use crate::projects::rule_for;

/// The groups of Kubernetes itself, apart from those without a dot.
const BUILT_IN_GROUPS: [&str; 17] = [
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "authentication.k8s.io",
    "authorization.k8s.io",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "internal.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Replicated,
    Job,
    Pod,
    Service,
    Claim,
    Definition,
    ApiService,
    Namespace,
    Custom,
    /// Ready once it exists.
    Inert,
}

impl Family {
    fn new(group: &str, kind: &str) -> Family {
        match (group, kind) {
            ("apps" | "extensions", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
            | ("", "ReplicationController") => Family::Replicated,
            ("batch", "Job") => Family::Job,
            ("", "Pod") => Family::Pod,
            ("", "Service") => Family::Service,
            ("", "PersistentVolumeClaim") => Family::Claim,
            ("", "Namespace") => Family::Namespace,
            ("apiextensions.k8s.io", "CustomResourceDefinition") => Family::Definition,
            ("apiregistration.k8s.io", "APIService") => Family::ApiService,
            _ if !group.contains('.') || is_built_in(group) => Family::Inert,
            _ if rule_for(group, kind).is_some_and(|rule| rule.configuration) => Family::Inert,
            _ => Family::Custom,
        }
    }

    pub(crate) fn of(object: &Value) -> Family {
        let (group, kind) = group_and_kind(object);
        Family::new(group, kind)
    }

    pub(crate) fn runs_pods(self) -> bool {
        matches!(self, Family::Replicated | Family::Job | Family::Pod)
    }
}

/// Whether the API group is part of Kubernetes itself.
pub fn is_built_in(group: &str) -> bool {
    matches!(group, "" | "apps" | "autoscaling" | "batch" | "extensions" | "policy") || BUILT_IN_GROUPS.contains(&group)
}

/// False for kinds that are ready once they exist, such as ConfigMap, Role, Ingress and ServiceMonitor.
pub fn has_readiness(group: &str, kind: &str) -> bool {
    Family::new(group, kind) != Family::Inert
}

/// Whether the kind is a custom resource that may have a status to wait for.
pub fn is_custom(group: &str, kind: &str) -> bool {
    Family::new(group, kind) == Family::Custom
}

/// Whether objects of the kind are judged together with the pods that they own.
pub fn owns_pods(group: &str, kind: &str) -> bool {
    matches!(Family::new(group, kind), Family::Replicated | Family::Job)
}

impl Evaluation<'_> {
    /// The verdict of the kind's own rule.
    pub(crate) fn by_kind(&self) -> Verdict {
        let object = self.object;
        match Family::of(object) {
            Family::Replicated => self.replicated(group_and_kind(object).1),
            Family::Job => self.job(),
            Family::Pod => self.pod(),
            Family::Service => service(object),
            Family::Claim => self.claim(),
            Family::Definition => definition(object),
            Family::ApiService => until_true(object, "Available", "waiting to be available"),
            Family::Namespace if object["status"]["phase"] == "Terminating" => Verdict::waiting("being deleted"),
            Family::Custom => self.custom(),
            Family::Inert if self.context.ignores_project_rules && !is_built_in(group_and_kind(object).0) => {
                self.custom()
            }
            Family::Inert if object["kind"] == "HorizontalPodAutoscaler" => autoscaler(object),
            Family::Namespace | Family::Inert => Verdict::READY,
        }
    }
}

fn until_true(object: &Value, kind: &str, status: &str) -> Verdict {
    match condition(object, kind) {
        Some(found) if is_true(found) => Verdict::READY,
        found => Verdict::waiting(join(status, &found.map(explain).unwrap_or_default())),
    }
}

fn service(service: &Value) -> Verdict {
    let has_address = !items(&service["status"]["loadBalancer"]["ingress"]).is_empty()
        || !items(&service["spec"]["externalIPs"]).is_empty();
    if service["spec"]["type"] == "LoadBalancer" && !has_address {
        Verdict::waiting("waiting for a load balancer address")
    } else {
        Verdict::READY
    }
}

/// An autoscaler is not awaited, since it reports only after some time and its workload serves without it.
fn autoscaler(scaler: &Value) -> Verdict {
    match condition(scaler, "AbleToScale").filter(|it| !is_true(it)) {
        Some(unable) => Verdict::noted(join("it cannot scale", &explain(unable))),
        None => Verdict::READY,
    }
}

fn definition(definition: &Value) -> Verdict {
    match condition(definition, "NamesAccepted") {
        Some(names) if names["status"] == "False" && true_condition(definition, "Established").is_none() => {
            Verdict::failed(join("its names were not accepted", &explain(names)))
        }
        _ => until_true(definition, "Established", "waiting to be established"),
    }
}
