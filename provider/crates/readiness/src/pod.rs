//! Why a pod is not ready.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use serde_json::Value;

use crate::fields::{
    condition, count, explain, is_terminating, is_true, items, join, name_of, one_line, text, true_condition,
};

/// A Secret or ConfigMap in a pod's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    /// `Secret` or `ConfigMap`.
    pub kind: &'static str,
    /// The object's name.
    pub name: String,
}

/// The latest attempt of a container that ended badly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Crash {
    /// The pod's name.
    pub pod: String,
    /// The container's name.
    pub container: String,
    /// The runtime's identifier of the attempt.
    pub attempt: String,
    /// The process's exit code.
    pub exit_code: i64,
    /// Such as `Error` or `OOMKilled`.
    pub reason: String,
    /// The termination message, if any.
    pub message: String,
    /// When the attempt ended, by the node's clock. Good for ordering only.
    pub finished_at: String,
    /// Whether the container has moved on, so that this attempt's log is the "previous" one.
    pub previous: bool,
}

impl fmt::Display for Crash {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "container {} exited with code {}", self.container, self.exit_code)?;
        match join(&self.reason, &self.message).as_str() {
            "" | "Error" if matches!(self.exit_code, 137 | 143) => {
                formatter.write_str(" (stopped by a signal, not for lack of memory)")
            }
            "" | "Error" => Ok(()),
            detail => write!(formatter, " ({detail})"),
        }
    }
}

/// What keeps a pod from being ready, from the least to the most telling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Obstacle {
    /// Being scheduled, created or removed.
    InTransit,
    /// Running unready, or in an init container.
    Running,
    MissingSource,
    /// Cannot be scheduled, pull its image or create its container.
    CannotStart,
    Crashing,
    /// Cannot start unless its spec changes.
    Fatal,
}

pub(crate) struct Trouble {
    pub(crate) obstacle: Obstacle,
    /// Reads on from the pod's name.
    pub(crate) phrase: String,
}

impl Trouble {
    fn new(obstacle: Obstacle, phrase: impl Into<String>) -> Trouble {
        Trouble { obstacle, phrase: phrase.into() }
    }
}

/// Whether the pod's `Ready` condition is true.
pub fn is_pod_ready(pod: &Value) -> bool {
    true_condition(pod, "Ready").is_some()
}

/// Why the pod is not ready or not finished, as a phrase that reads on from its name.
pub fn pod_trouble(pod: &Value, missing: &BTreeSet<Source>) -> String {
    trouble(pod, missing).phrase
}

/// The node that the pod runs on or, for a DaemonSet's pod that could not be scheduled, the one it was made for.
pub fn pod_node(pod: &Value) -> Option<&str> {
    let required = &pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let mut fields = items(&required["nodeSelectorTerms"]).iter().flat_map(|term| items(&term["matchFields"]));
    let pinned = fields.find(|field| field["key"] == "metadata.name" && field["operator"] == "In");
    pod["spec"]["nodeName"].as_str().or_else(|| pinned?["values"][0].as_str())
}

pub(crate) fn phase(pod: &Value) -> &str {
    text(&pod["status"]["phase"])
}

pub(crate) fn statuses(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["status"]["initContainerStatuses"]).iter().chain(items(&pod["status"]["containerStatuses"]))
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["spec"]["initContainers"]).iter().chain(items(&pod["spec"]["containers"]))
}

/// Whether the container has a probe. Without one it counts as ready merely because it runs.
pub(crate) fn is_probed(pod: &Value, container: &str) -> bool {
    containers(pod).any(|spec| {
        spec["name"] == container && (spec["readinessProbe"].is_object() || spec["startupProbe"].is_object())
    })
}

/// How long the pod's probes wait before their first try.
pub(crate) fn probe_delay(pod: &Value) -> Duration {
    let delays = containers(pod)
        .flat_map(|spec| ["startupProbe", "readinessProbe"].map(|probe| count(&spec[probe]["initialDelaySeconds"])));
    Duration::from_secs(delays.max().unwrap_or(0).clamp(0, i32::MAX.into()) as u64)
}

/// The crashed attempts of the pod's containers that are not ready.
pub fn crashes(pod: &Value) -> Vec<Crash> {
    statuses(pod).filter_map(|status| crash(pod, status)).collect()
}

/// Whether the container is an init container that runs on beside the others.
pub(crate) fn is_sidecar(pod: &Value, status: &Value) -> bool {
    items(&pod["spec"]["initContainers"])
        .iter()
        .any(|spec| spec["name"] == status["name"] && spec["restartPolicy"] == "Always")
}

/// The statuses of the containers that run side by side once the pod has started.
pub(crate) fn lasting_statuses(pod: &Value) -> impl Iterator<Item = &Value> {
    let sidecars = items(&pod["status"]["initContainerStatuses"]).iter().filter(|status| is_sidecar(pod, status));
    sidecars.chain(items(&pod["status"]["containerStatuses"]))
}

pub(crate) fn crash(pod: &Value, status: &Value) -> Option<Crash> {
    let previous = status["state"]["terminated"].is_null();
    let ended = &status[if previous { "lastState" } else { "state" }]["terminated"];
    let exit_code = count(&ended["exitCode"]);
    // A server that keeps exiting with 0 is as broken as one that exits with 1.
    let should_run =
        text(&pod["spec"]["restartPolicy"]) == "Always" && lasting_statuses(pod).any(|it| it["name"] == status["name"]);
    // The kubelet stops sidecars when the main containers end; that is not their fault.
    let stopped_sidecar = matches!(phase(pod), "Succeeded" | "Failed") && is_sidecar(pod, status);
    (ended.is_object() && status["ready"] != true && !stopped_sidecar && (exit_code != 0 || should_run)).then(|| {
        Crash {
            pod: name_of(pod).into(),
            container: text(&status["name"]).into(),
            attempt: text(&ended["containerID"]).into(),
            exit_code,
            reason: text(&ended["reason"]).into(),
            message: one_line(text(&ended["message"])),
            finished_at: text(&ended["finishedAt"]).into(),
            previous,
        }
    })
}

/// The Secrets and ConfigMaps that a scheduled pod must mount before its first container can start. Its status does
/// not tell when one is missing. Empty once a container has started.
pub fn awaited_mounts(pod: &Value) -> Vec<Source> {
    let is_creating =
        |status: &Value| matches!(text(&status["state"]["waiting"]["reason"]), "ContainerCreating" | "PodInitializing");
    if phase(pod) != "Pending" || pod["spec"]["nodeName"].is_null() || !statuses(pod).all(is_creating) {
        return Vec::new();
    }
    items(&pod["spec"]["volumes"])
        .iter()
        .flat_map(|volume| std::iter::once(volume).chain(items(&volume["projected"]["sources"])))
        .flat_map(|volume| [("Secret", &volume["secret"]), ("ConfigMap", &volume["configMap"])])
        .filter(|(_, source)| source["optional"] != true)
        .filter_map(|(kind, source)| {
            let name = source["secretName"].as_str().or(source["name"].as_str())?;
            Some(Source { kind, name: name.into() })
        })
        .collect()
}

pub(crate) fn trouble(pod: &Value, missing: &BTreeSet<Source>) -> Trouble {
    if phase(pod) == "Failed" {
        let cause = match (explain(&pod["status"]), crashes(pod).first()) {
            (cause, Some(crash)) if cause.is_empty() => crash.to_string(),
            (cause, _) => cause,
        };
        return Trouble::new(Obstacle::Crashing, join("failed", &cause));
    }
    if is_terminating(pod) {
        return Trouble::new(Obstacle::InTransit, "terminating");
    }
    if let Some(scheduling) = condition(pod, "PodScheduled").filter(|entry| !is_true(entry)) {
        return Trouble::new(
            Obstacle::CannotStart,
            join("cannot be scheduled", &one_line(text(&scheduling["message"]))),
        );
    }
    if let Some(source) = awaited_mounts(pod).iter().find(|source| missing.contains(source)) {
        let phrase = format!("waiting for {} {}, which it mounts", source.kind, source.name);
        return Trouble::new(Obstacle::MissingSource, phrase);
    }
    let worst = statuses(pod).filter_map(|status| container_trouble(pod, status)).max_by_key(|found| found.obstacle);
    worst.unwrap_or_else(|| match phase(pod) {
        "Running" if is_pod_ready(pod) => Trouble::new(Obstacle::Running, "running"),
        "Running" => without_unready_container(pod),
        "Succeeded" => Trouble::new(Obstacle::InTransit, "completed"),
        "Unknown" => Trouble::new(Obstacle::CannotStart, "on a node that does not answer"),
        _ if pod["spec"]["nodeName"].is_null() => Trouble::new(Obstacle::InTransit, "waiting to be scheduled"),
        _ => Trouble::new(Obstacle::InTransit, "starting"),
    })
}

fn without_unready_container(pod: &Value) -> Trouble {
    if statuses(pod).next().is_some() && statuses(pod).all(|status| status["state"]["terminated"].is_object()) {
        return Trouble::new(Obstacle::InTransit, "finishing");
    }
    let mut gates = items(&pod["spec"]["readinessGates"]).iter().map(|gate| text(&gate["conditionType"]));
    match gates.find(|gate| true_condition(pod, gate).is_none()) {
        Some(gate) => Trouble::new(Obstacle::Running, format!("waiting for its readiness gate {gate}")),
        None => Trouble::new(Obstacle::Running, "running but not ready"),
    }
}

fn container_trouble(pod: &Value, status: &Value) -> Option<Trouble> {
    let container = text(&status["name"]);
    let spec = containers(pod).find(|spec| spec["name"] == status["name"]).unwrap_or(&Value::Null);
    let waiting = &status["state"]["waiting"];
    let (reason, message) = (text(&waiting["reason"]), one_line(text(&waiting["message"])));
    let image = spec["image"].as_str().unwrap_or(text(&status["image"]));
    let cannot_start = || format!("cannot start container {container}: {}", explain(waiting));
    match reason {
        "InvalidImageName" | "ErrImageNeverPull" => return Some(Trouble::new(Obstacle::Fatal, cannot_start())),
        // The kubelet alternates between these two; one phrase for both keeps that from looking like progress.
        "ErrImagePull" | "ImagePullBackOff" => {
            let phrase = format!("cannot pull image {image} for container {container} (ImagePullBackOff)");
            return Some(Trouble::new(Obstacle::CannotStart, phrase));
        }
        "CreateContainerConfigError" if message.contains("not found") || message.contains("couldn't find key") => {
            return Some(Trouble::new(Obstacle::MissingSource, cannot_start()));
        }
        "" | "ContainerCreating" | "PodInitializing" | "CrashLoopBackOff" | "RunContainerError" => {}
        _ => return Some(Trouble::new(Obstacle::CannotStart, cannot_start())),
    }
    if let Some(crash) = crash(pod, status) {
        let again = if count(&status["restartCount"]) > 0 { " (CrashLoopBackOff)" } else { "" };
        return Some(Trouble::new(Obstacle::Crashing, format!("crashing{again}: {crash}")));
    }
    if matches!(reason, "CrashLoopBackOff" | "RunContainerError") {
        return Some(Trouble::new(Obstacle::Crashing, format!("crashing ({reason}): container {container}")));
    }
    if status["state"]["running"].is_null() {
        return None;
    }
    let is_init = items(&pod["spec"]["initContainers"]).iter().any(|init| init["name"] == status["name"]);
    let phrase = if is_init && spec["restartPolicy"] != "Always" {
        format!("running its init container {container}")
    } else if status["ready"] == true {
        return None;
    } else if status["started"] == false && !spec["startupProbe"].is_null() {
        "waiting for its startup probe".into()
    } else {
        "waiting for its readiness probe".into()
    };
    Some(Trouble::new(Obstacle::Running, phrase))
}
