//! Compares one desired object with the cluster, and says what an apply would do.

use davit_marks::Marks;
use serde_json::Value;

use crate::live::apply::{Applier, Trial};
use crate::live::read::tolerance;
use davit_plan::model::action::Change;
use davit_plan::model::digest;
use davit_plan::model::drift::{self, Baseline};
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::key::annotation;
use davit_plan::model::key::has_failed;
use davit_plan::model::object::Object;
use davit_plan::model::ownership::{DIGEST, Holder, is_hook_leftover};
use davit_plan::model::record::Entry;

const LARGEST_DRY_RUN_CRD: usize = 16 * 1024;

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
    pub applier: Applier<'a>,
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
                Err(self.applier.claimant.holder(live).refusal(&object.key))
            };
        }
        if self.retries_failures && object.key.runs() && has_failed(live) {
            return Ok(Change::Replace { reason: "it failed, and runs again".into() });
        }
        let digest = digest::keyed(self.digest_key, &object.manifest.value);
        // A `helm upgrade` by hand may have added fields, which go only with another apply.
        let is_in_revision = self.retries_failures && self.applier.claimant.release.is_some();
        let has_helms_fields = is_in_revision && davit_plan::model::managers::taken_over(live).is_some();
        let is_sent = last.digest == digest && annotation(live, DIGEST) == Some(&digest) && !has_helms_fields;
        let is_leaving = live["metadata"].get("deletionTimestamp").is_some();
        let mut drift = Vec::new();
        if last.digest == digest {
            let tolerance = tolerance(self.applier.cluster, object, live, self.applier.ignored).await;
            drift = drift::drift(&object.manifest.value, live, &last.baseline, self.digest_key, &tolerance);
        }
        Ok(match (is_sent && drift.is_empty() && !last.unsettled, is_leaving && last.finished.is_none()) {
            (_, true) => Change::Create,
            (true, false) => Change::None,
            (false, false) => Change::Update { drift },
        })
    }

    pub fn may_take(&self, object: &Object, live: &Value, was_ours: bool) -> bool {
        let is_home = |release: &davit_plan::model::key::ReleaseId| {
            object.key.is("", "Namespace") && object.key.name == release.namespace
        };
        match self.applier.claimant.holder(live) {
            Holder::Us => true,
            Holder::Nobody => {
                self.adopts
                    || was_ours
                    || is_hook_leftover(live)
                    || self.applier.claimant.release.as_ref().is_some_and(is_home)
            }
            Holder::Other(_) => self.adopts,
        }
    }

    /// Asks the server, in a dry run, whether it would take `change`, and whether that needs a replacement.
    pub async fn dry_run(&self, object: &Object, live: Option<&Value>, change: Change) -> Result<Change> {
        // CRDs are the first thing that a run sends, and checking a large one takes the server seconds.
        let is_large_crd = || object.key.is_crd() && object.manifest.value.to_string().len() > LARGEST_DRY_RUN_CRD;
        let is_open = matches!(change, Change::Create | Change::Update { .. });
        if !is_open || is_large_crd() || object.manifest.within("").has(Marks::UNKNOWN) {
            return Ok(change);
        }
        let digest = digest::keyed(self.digest_key, &object.manifest.value);
        match self.applier.try_out(object, live, &digest).await? {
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
