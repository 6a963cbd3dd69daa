//! Compares one desired object with the cluster, and says what an apply would do.

use davit_cluster::Cluster;
use davit_marks::Marks;
use serde_json::Value;

use crate::apply::{Sender, Trial};
use crate::digest;
use crate::drift::{self, Baseline, Difference, Tolerance};
use crate::error::{During, ErrorKind, Result};
use crate::object::{Object, annotation, items, text};
use crate::ownership::{DIGEST, Holder, is_hook_leftover};
use crate::record::Entry;
use crate::selector::FieldPath;

const LARGEST_VETTED_CRD: usize = 16 * 1024;

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    None,
    Create,
    Update {
        drift: Vec<Difference>,
    },
    /// The object is deleted and made anew, for the given reason.
    Replace {
        reason: String,
    },
    /// A CRD that someone else installed. It is left as it is.
    Foreign,
}

impl Change {
    pub fn writes(&self) -> bool {
        !matches!(self, Self::None | Self::Foreign)
    }
}

/// What is known of an object's last apply.
#[derive(Clone, Default)]
pub struct LastApply {
    pub digest: String,
    pub baseline: Baseline,
    pub finished: Option<String>,
    pub unsettled: bool,
}

impl LastApply {
    pub fn of(entry: Option<&Entry>) -> Self {
        entry.filter(|entry| !entry.is_hook).map_or_else(Self::default, |entry| Self {
            digest: entry.digest.clone(),
            baseline: entry.baseline.clone(),
            finished: entry.finished.clone(),
            unsettled: entry.unsettled,
        })
    }
}

/// The digest that decides whether a finished Job or Pod has to run again.
pub fn run_digest(digest_key: &str, object: &Object) -> String {
    digest::keyed(digest_key, &object.manifest.value["spec"])
}

pub struct Inspector<'a> {
    pub sender: Sender<'a>,
    pub digest_key: &'a str,
    pub adopts: bool,
    /// Whether a Job or Pod that failed is run again.
    pub retries_failures: bool,
}

impl Inspector<'_> {
    /// Fails for an object that is not ours to change. It sends nothing, not even as a dry run.
    pub async fn compare(&self, object: &Object, live: Option<&Value>, last: &LastApply) -> Result<Change> {
        let Some(live) = live else {
            let has_run = last.finished.as_ref() == Some(&run_digest(self.digest_key, object));
            return Ok(if has_run { Change::None } else { Change::Create });
        };
        if !self.may_take(object, live, !last.digest.is_empty()) {
            return if object.key.is_crd() {
                Ok(Change::Foreign)
            } else {
                Err(self.sender.claimant.holder(live).refusal(&object.key))
            };
        }
        if self.retries_failures && object.key.runs() && has_failed(live) {
            return Ok(Change::Replace { reason: "it failed, and runs again".into() });
        }
        let digest = digest::keyed(self.digest_key, &object.manifest.value);
        // A `helm upgrade` by hand may have added fields, which go only with another apply.
        let is_in_revision = self.retries_failures && self.sender.claimant.release.is_some();
        let has_helms_fields = is_in_revision && crate::managers::taken_over(live).is_some();
        let is_sent = last.digest == digest && annotation(live, DIGEST) == Some(&digest) && !has_helms_fields;
        let is_leaving = live["metadata"].get("deletionTimestamp").is_some();
        let mut drift = Vec::new();
        if last.digest == digest {
            let tolerance = tolerance(self.sender.cluster, object, live, self.sender.ignored).await;
            drift = drift::drift(&object.manifest.value, live, &last.baseline, self.digest_key, &tolerance);
        }
        Ok(match (is_sent && drift.is_empty() && !last.unsettled, is_leaving && last.finished.is_none()) {
            (_, true) => Change::Create,
            (true, false) => Change::None,
            (false, false) => Change::Update { drift },
        })
    }

    pub fn may_take(&self, object: &Object, live: &Value, was_ours: bool) -> bool {
        let is_home =
            |release: &crate::ReleaseId| object.key.is("", "Namespace") && object.key.name == release.namespace;
        match self.sender.claimant.holder(live) {
            Holder::Us => true,
            Holder::Nobody => {
                self.adopts
                    || was_ours
                    || is_hook_leftover(live)
                    || self.sender.claimant.release.as_ref().is_some_and(is_home)
            }
            Holder::Other(_) => self.adopts,
        }
    }

    /// Asks the server, in a dry run, whether it would take `change`, and whether that needs a replacement.
    pub async fn vet(&self, object: &Object, live: Option<&Value>, change: Change) -> Result<Change> {
        // CRDs are the first thing that a run sends, and checking a large one takes the server seconds.
        let is_large_crd = || object.key.is_crd() && object.manifest.value.to_string().len() > LARGEST_VETTED_CRD;
        let is_open = matches!(change, Change::Create | Change::Update { .. });
        if !is_open || is_large_crd() || object.manifest.within("").has(Marks::UNKNOWN) {
            return Ok(change);
        }
        let digest = digest::keyed(self.digest_key, &object.manifest.value);
        match self.sender.try_out(object, live, &digest).await? {
            Trial::Passes => Ok(change),
            Trial::NeedsReplacement { reason } => Ok(Change::Replace { reason }),
            Trial::Refused(error) => Err(ErrorKind::Input.error(format_args!(
                "{}: the API server would refuse {}: {error}",
                object.source,
                object.key.title()
            ))),
        }
    }
}

pub fn has_failed(live: &Value) -> bool {
    let is_failure = |condition: &Value| condition["type"] == "Failed" && condition["status"] == "True";
    text(live, "/status/phase") == "Failed" || items(live, "/status/conditions").iter().any(is_failure)
}

pub async fn read(cluster: &Cluster, object: &Object) -> Result<Option<Value>> {
    cluster.get(&object.reference()).await.during(|| format!("read {}", object.key.title()))
}

pub async fn tolerance(cluster: &Cluster, object: &Object, live: &Value, ignored: &[FieldPath]) -> Tolerance {
    let wanted = object.manifest.value.pointer("/spec/replicas");
    let is_rescaled = wanted.is_some() && wanted != live.pointer("/spec/replicas") && was_scaled(live);
    Tolerance { ignored: ignored.to_vec(), autoscaled: is_rescaled && is_autoscaled(cluster, object, live).await }
}

/// Whether a HorizontalPodAutoscaler drives the object.
pub async fn is_autoscaled(cluster: &Cluster, object: &Object, live: &Value) -> bool {
    let key = &object.key;
    // Without the right to list autoscalers, the managers of the field still tell.
    let scalers = cluster.list("autoscaling/v2", "HorizontalPodAutoscaler", Some(&key.namespace), None).await;
    let targets = |scaler: &Value| {
        text(scaler, "/spec/scaleTargetRef/kind") == key.kind && text(scaler, "/spec/scaleTargetRef/name") == key.name
    };
    // An autoscaler does nothing for a workload at zero.
    live["spec"]["replicas"] != 0 && scalers.unwrap_or_default().iter().any(targets)
}

fn was_scaled(live: &Value) -> bool {
    crate::managers::field_sets(live).iter().any(|(manager, _)| manager.scales)
}
