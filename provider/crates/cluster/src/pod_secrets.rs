//! Reads the Secrets that a tracked object's pods reference, so that what those pods say can be shown without them.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use davit_marks::Secrets;
use futures::future::join_all;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::reference::escape;
use crate::transport::Request;
use crate::{Cluster, items, lock, text};

/// How long the read of a Secret is retried while the server is busy.
const PATIENCE: Duration = Duration::from_secs(3);
const READ_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct PodSecrets {
    cluster: Cluster,
    namespace: String,
    /// The caller's secrets, then every value that has been read. Old values stay, because a container keeps the one
    /// that it started with when its Secret changes.
    values: Mutex<Vec<Arc<Secrets>>>,
    /// The latest read of each Secret, by name.
    reads: Mutex<HashMap<String, Read>>,
    /// When each attempt of a container was first asked about, by its ID.
    starts: Mutex<HashMap<String, Instant>>,
    /// Held during reads, so that pods which share a Secret share its read.
    turn: tokio::sync::Mutex<()>,
}

struct Read {
    begun: Instant,
    version: String,
    failure: Option<String>,
    /// Whether this read or an earlier one found the Secret.
    was_found: bool,
}

/// A Secret that could not be read, so that its values cannot be hidden.
#[derive(Clone, Debug, thiserror::Error)]
#[error("it may quote Secret {name}, which davit cannot read ({reason})")]
pub(crate) struct Unreadable {
    name: String,
    reason: String,
}

/// The names of the Secrets that a pod gets by variable or by volume, or pulls its images with.
fn referenced(pod: &Value) -> BTreeSet<&str> {
    let spec = &pod["spec"];
    let mut names: Vec<_> = items(&spec["imagePullSecrets"]).iter().map(|secret| &secret["name"]).collect();
    for container in containers(pod) {
        names.extend(items(&container["env"]).iter().map(|entry| &entry["valueFrom"]["secretKeyRef"]["name"]));
        names.extend(items(&container["envFrom"]).iter().map(|entry| &entry["secretRef"]["name"]));
    }
    // A volume has one field for its kind, and the kinds name their Secret in these few ways.
    for source in items(&spec["volumes"]).iter().filter_map(Value::as_object).flat_map(|volume| volume.values()) {
        names.extend([&source["secretName"], &source["secretRef"]["name"], &source["nodePublishSecretRef"]["name"]]);
        names.extend(items(&source["sources"]).iter().map(|projected| &projected["secret"]["name"]));
    }
    names.into_iter().map(text).filter(|name| !name.is_empty()).collect()
}

/// Whether a container has started that could not have done so without this Secret.
fn was_given(pod: &Value, secret: &str) -> bool {
    let spec = &pod["spec"];
    let demands = |source: &Value, field: &str| source[field] == secret && source["optional"] != true;
    let is_in_volume = |mount: &Value| {
        items(&spec["volumes"]).iter().filter(|volume| volume["name"] == mount["name"]).any(|volume| {
            demands(&volume["secret"], "secretName")
                || items(&volume["projected"]["sources"]).iter().any(|source| demands(&source["secret"], "name"))
        })
    };
    let has_started = |container: &&Value| {
        container_statuses(pod).any(|status| status["name"] == container["name"] && status["containerID"].is_string())
    };
    containers(pod).filter(has_started).any(|container| {
        items(&container["env"]).iter().any(|entry| demands(&entry["valueFrom"]["secretKeyRef"], "name"))
            || items(&container["envFrom"]).iter().any(|entry| demands(&entry["secretRef"], "name"))
            || items(&container["volumeMounts"]).iter().any(is_in_volume)
    })
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["initContainers", "containers", "ephemeralContainers"].into_iter().flat_map(|list| items(&pod["spec"][list]))
}

/// Whether hiding the Secrets of one pod also hides those of the other.
pub(crate) fn have_same_secrets(pod: &Value, other: &Value) -> bool {
    referenced(pod) == referenced(other)
}

pub(crate) fn container_statuses(pod: &Value) -> impl Iterator<Item = &Value> {
    let lists = ["initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"];
    lists.into_iter().flat_map(|list| items(&pod["status"][list]))
}

impl PodSecrets {
    /// `given` are the secrets to hide besides those that the pods in `namespace` reference.
    pub(crate) fn new(cluster: Cluster, namespace: String, given: Vec<Arc<Secrets>>) -> Self {
        Self {
            cluster,
            namespace,
            values: Mutex::new(given),
            reads: Mutex::default(),
            starts: Mutex::default(),
            turn: Default::default(),
        }
    }

    /// The pod's Secrets that have not been read since its latest container started, which may have got newer values.
    fn unread<'a>(&self, pod: &'a Value) -> Vec<&'a str> {
        let mut starts = lock(&self.starts);
        let attempts = container_statuses(pod).filter_map(|status| status["containerID"].as_str());
        let started = attempts.map(|id| *starts.entry(id.into()).or_insert_with(Instant::now)).max();
        let reads = lock(&self.reads);
        referenced(pod).into_iter().filter(|name| reads.get(*name).is_none_or(|it| Some(it.begun) < started)).collect()
    }

    pub(crate) fn are_read(&self, pod: &Value) -> bool {
        self.unread(pod).is_empty()
    }

    /// Fails if the latest read of one of the pod's Secrets failed, or if a Secret that the pod uses was deleted before
    /// davit could read it.
    pub(crate) fn check(&self, pod: &Value) -> Result<(), Unreadable> {
        let reads = lock(&self.reads);
        let failure = |name: &str| {
            let reason = match reads.get(name) {
                None => "not tried yet".into(),
                Some(Read { failure: Some(failure), .. }) => failure.clone(),
                Some(read) if !read.was_found && was_given(pod, name) => "deleted since the pod got it".into(),
                Some(_) => return None,
            };
            Some(Unreadable { name: name.into(), reason })
        };
        referenced(pod).into_iter().find_map(failure).map_or(Ok(()), Err)
    }

    fn store(&self, name: &str, begun: Instant, answer: Result<Value, String>) {
        let mut reads = lock(&self.reads);
        let secret = answer.as_ref().unwrap_or(&Value::Null);
        let version = text(&secret["metadata"]["resourceVersion"]).to_owned();
        if let Some(data) = secret["data"].as_object()
            && (version.is_empty() || reads.get(name).is_none_or(|known| known.version != version))
        {
            lock(&self.values).push(Arc::new(Secrets::new(data.values().map(text), [])));
        }
        let was_found = secret.is_object() || reads.get(name).is_some_and(|known| known.was_found);
        reads.insert(name.into(), Read { begun, version, failure: answer.err(), was_found });
    }

    /// Makes [`Self::scrub`] hide the pod's Secrets. If this fails, nothing that the pod wrote may be shown.
    pub(crate) async fn read_for(&self, pod: &Value) -> Result<(), Unreadable> {
        if !self.are_read(pod) {
            let _turn = self.turn.lock().await;
            self.read_secrets(self.unread(pod)).await;
        }
        self.check(pod)
    }

    /// Tries the failed reads once more, as an outage during the wait may be over by its end.
    pub(crate) async fn retry_failed(&self) {
        let _turn = self.turn.lock().await;
        let failed = |(name, read): (&String, &Read)| read.failure.is_some().then(|| name.clone());
        let names: Vec<_> = lock(&self.reads).iter().filter_map(failed).collect();
        self.read_secrets(names.iter().map(String::as_str).collect()).await;
    }

    async fn read_secrets(&self, names: Vec<&str>) {
        let begun = Instant::now();
        let answers = join_all(names.iter().map(|name| self.read_secret(name))).await;
        names.iter().zip(answers).for_each(|(name, answer)| self.store(name, begun, answer));
    }

    /// The Secret, which is null if it does not exist.
    async fn read_secret(&self, name: &str) -> Result<Value, String> {
        let request = Request::get(format!("/api/v1/namespaces/{}/secrets/{}", escape(&self.namespace), escape(name)));
        match timeout(READ_TIMEOUT, self.cluster.with_patience(PATIENCE).json(&request)).await {
            Ok(Ok(secret)) => Ok(secret),
            Ok(Err(error)) if error.is_not_found() => Ok(Value::Null),
            Ok(Err(error)) if error.is_forbidden() => Err("forbidden".into()),
            Ok(Err(error)) => Err(error.to_string()),
            Err(_) => Err("the API server did not answer".into()),
        }
    }

    /// The text without the caller's secrets and the Secrets that have been read. Shorten a text only after this.
    pub(crate) fn scrub(&self, text: &str) -> String {
        let values = lock(&self.values).clone();
        Secrets::scrub_all(values.iter().map(Arc::as_ref), text)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_way_to_reference_a_secret_counts_and_nothing_else() {
        let variable = |source: &str, name: &str| json!({"valueFrom": {source: {"name": name, "key": "key"}}});
        let pod = json!({"spec": {
            "initContainers": [{"env": [variable("secretKeyRef", "a"), variable("configMapKeyRef", "no")]}],
            "containers": [{"envFrom": [{"secretRef": {"name": "b"}}, {"configMapRef": {"name": "no"}}]}],
            "ephemeralContainers": [{"env": [variable("secretKeyRef", "c"), {"name": "no", "value": "no"}]}],
            "imagePullSecrets": [{"name": "d"}, {}],
            "volumes": [
                {"name": "no", "secret": {"secretName": "e"}},
                {"projected": {"sources": [{"secret": {"name": "f"}}, {"configMap": {"name": "no"}}]}},
                {"csi": {"nodePublishSecretRef": {"name": "g"}}},
                {"iscsi": {"secretRef": {"name": "h"}}},
                {"azureFile": {"secretName": "i"}},
                {"configMap": {"name": "no"}},
            ],
        }});
        assert_eq!(Vec::from_iter(referenced(&pod)), ["a", "b", "c", "d", "e", "f", "g", "h", "i"]);
    }

    #[test]
    fn an_absent_secret_was_deleted_only_if_a_container_has_started_with_it() {
        let pod = json!({
            "spec": {
                "initContainers": [{
                    "name": "started",
                    "env": [{"valueFrom": {"secretKeyRef": {"name": "a"}}}],
                    "envFrom": [{"secretRef": {"name": "b"}}, {"secretRef": {"name": "optional", "optional": true}}],
                    "volumeMounts": [{"name": "one"}, {"name": "two"}],
                }],
                "containers": [{"name": "waiting", "envFrom": [{"secretRef": {"name": "awaited"}}]}],
                "imagePullSecrets": [{"name": "pull"}],
                "volumes": [
                    {"name": "one", "secret": {"secretName": "c"}},
                    {"name": "two", "projected": {"sources": [{"secret": {"name": "d"}}]}},
                    {"name": "three", "secret": {"secretName": "unmounted"}},
                ],
            },
            "status": {
                "initContainerStatuses": [{"name": "started", "containerID": "1"}],
                "containerStatuses": [{"name": "waiting"}],
            },
        });
        let given = referenced(&pod).into_iter().filter(|name| was_given(&pod, name));
        assert_eq!(Vec::from_iter(given), ["a", "b", "c", "d"]);
    }
}
