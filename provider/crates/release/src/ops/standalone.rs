//! One object that is declared on its own, with the rules that a chart's objects have but no record.

mod authored;
mod import;
mod live;

use std::time::Duration;

use davit_cluster::{Cluster, TrackOptions};
use davit_marks::Marked;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::live::address::Addressed;
use crate::live::apply::{Applier, SendOptions};
use crate::live::during::During;
use crate::live::read::{self};
use crate::live::remove::Remover;
use crate::live::scopes::Scopes;
use crate::live::watch::Watched;
use crate::ops::observe::{DriftStatus, drift_status};
use crate::prepare::inspect::{Inspector, LastApply, run_digest};
use crate::storage::session::unless_stopped;
use davit_plan::model::action::Change;
use davit_plan::model::digest;
use davit_plan::model::drift::Baseline;
use davit_plan::model::error::{Error, Result};
use davit_plan::model::key::{Key, annotation};
use davit_plan::model::normalize::normalize;
use davit_plan::model::object::Object;
use davit_plan::model::ownership::{Claimant, OWNER, UNFINISHED};
use davit_plan::model::report::{Report, Scrubber};
use davit_plan::model::rules::Rules;
use davit_plan::model::selector::FieldPath;

/// The annotation by which an object asks to take the place of one that exists.
const ADOPT: &str = "davit.dev/adopt";
/// kubectl's copy of the whole manifest, a Secret's data included.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// What an engine stores for the object, in place of a record. A new field needs a default.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub owner: String,
    /// Where the object lives, which the manifest may leave open.
    pub namespace: String,
    digest: String,
    #[serde(skip_serializing_if = "Baseline::is_empty")]
    baseline: Baseline,
    #[serde(skip_serializing_if = "Option::is_none")]
    finished: Option<String>,
    /// Whether the object was applied and did not turn ready.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unsettled: bool,
    /// The uid of an object that was imported and has not been written since, and so bears no token.
    #[serde(skip_serializing_if = "Option::is_none")]
    imported: Option<String>,
}

impl Receipt {
    pub fn new(owner: &str) -> Self {
        Self { owner: owner.into(), ..Self::default() }
    }

    pub fn is_imported(&self) -> bool {
        self.imported.is_some()
    }

    fn last_apply(&self) -> LastApply {
        let Self { digest, baseline, finished, unsettled, .. } = self.clone();
        LastApply { digest, baseline, finished, unsettled }
    }
}

/// An apply that failed. With a receipt, the object exists all the same.
pub struct Unfinished {
    pub error: Error,
    pub receipt: Option<Receipt>,
}

pub struct StandaloneObject {
    pub object: Object,
    pub timeout: Duration,
    pub ignored: Vec<FieldPath>,
    pub adopts: bool,
    pub skips_await: bool,
    /// The manifest that the engine held before this one. An imported object has no other record of its fields.
    pub previous: Option<Value>,
    cluster: Cluster,
    claimant: Claimant,
    receipt: Receipt,
    scrubber: Scrubber,
}

impl StandaloneObject {
    pub async fn new(cluster: &Cluster, mut manifest: Marked, receipt: Receipt, timeout: Duration) -> Result<Self> {
        normalize(&mut manifest);
        let scrubber = Scrubber::new([], [&manifest]);
        // Checked before a request is built from it.
        Object::new(manifest.clone(), "the manifest")?;
        let namespace = if receipt.namespace.is_empty() { cluster.default_namespace() } else { &receipt.namespace };
        Scopes::new(Some(cluster), None, &[]).place(&mut manifest, namespace).await?;
        let object = Object::new(manifest, "the manifest")?;
        Rules::default().for_object(&object)?;
        let adopts = Self::asks_to_adopt(&object.manifest.value);
        let claimant = Claimant { owner: receipt.owner.clone(), release: None };
        Ok(Self {
            object,
            timeout,
            ignored: Vec::new(),
            adopts,
            skips_await: false,
            previous: None,
            cluster: cluster.with_patience(timeout),
            claimant,
            receipt,
            scrubber,
        })
    }

    pub fn asks_to_adopt(manifest: &Value) -> bool {
        annotation(manifest, ADOPT) == Some("true")
    }

    pub fn receipt(&self) -> &Receipt {
        &self.receipt
    }

    pub fn key(&self) -> &Key {
        &self.object.key
    }

    /// What [`Self::apply`] would do, checked by a dry run.
    pub async fn change(&self, report: &Report) -> Result<Change> {
        let report = self.scrubber.report(report);
        let inspected = async {
            let (live, change) = self.compare(&report).await?;
            if live.as_ref().is_some_and(|live| self.can_stay_as_imported(live, &change)) {
                return Ok(Change::None);
            }
            self.inspector(&report).dry_run(&self.object, live.as_ref(), change).await
        };
        inspected.await.map_err(|error| self.scrubber.error(error))
    }

    /// Applies the object and waits until it is ready. Returns it as it then is.
    pub async fn apply(&self, stop: &CancellationToken, report: &Report) -> Result<(Receipt, Value), Box<Unfinished>> {
        let (report, mut receipt) = (self.scrubber.report(report), None);
        let applied = unless_stopped(stop, self.send_and_wait(&mut receipt, &report)).await;
        applied.map_err(|error| Box::new(Unfinished { error: self.scrubber.error(error), receipt }))
    }

    /// [`Self::apply`] for an engine that stores nothing of a failed create.
    ///
    /// Until the object is ready its owner token says so, and any later create may take it up.
    pub async fn create(mut self, stop: &CancellationToken, report: &Report) -> Result<(Receipt, Value)> {
        self.claimant.owner.insert_str(0, UNFINISHED);
        self.receipt.unsettled = true;
        let applied = self.apply(stop, report).await.map_err(|unfinished| unfinished.error)?;
        let patch = json!({"metadata": {"annotations": {OWNER: self.receipt.owner}}});
        match self.cluster.merge_patch(&self.object.reference(), &patch).await {
            Err(error) if error.is_not_found() => Ok(applied),
            claimed => claimed.map(|_| applied).during(|| format!("claim {}", self.object.key.title())),
        }
    }

    pub async fn look(&self) -> Result<(DriftStatus, Option<Value>)> {
        let live = read::read(&self.cluster, &self.object).await?;
        let last = self.last_apply(live.as_ref()).await;
        Ok((
            drift_status(&self.cluster, &self.object, live.as_ref(), &last, &self.receipt.owner, &self.ignored, &[])
                .await,
            live,
        ))
    }

    pub async fn delete(&self, stop: &CancellationToken, report: &Report) -> Result<()> {
        self.claim_imported().await?;
        let remover = Remover {
            cluster: &self.cluster,
            claimant: &self.claimant,
            deletes_crds: true,
            timeout: self.timeout,
            report,
        };
        unless_stopped(stop, remover.remove(&self.object.key, self.object.api_version())).await
    }

    fn inspector<'a>(&'a self, report: &'a Report) -> Inspector<'a> {
        let applier = Applier { cluster: &self.cluster, claimant: &self.claimant, ignored: &self.ignored, report };
        Inspector {
            applier,
            digest_key: &self.receipt.owner,
            adopts: self.adopts,
            retries_failures: self.receipt.unsettled,
        }
    }

    async fn last_apply(&self, live: Option<&Value>) -> LastApply {
        match live.filter(|_| self.receipt.is_imported()) {
            Some(live) => self.assumed_apply(live).await,
            None => self.receipt.last_apply(),
        }
    }

    async fn compare(&self, report: &Report) -> Result<(Option<Value>, Change)> {
        let live = read::read(&self.cluster, &self.object).await?;
        let last = self.last_apply(live.as_ref()).await;
        let change = self.inspector(report).compare(&self.object, live.as_ref(), &last).await?;
        match &live {
            // A chart may share a CRD with others. An object that was asked for by name may not.
            Some(live) if change == Change::Foreign => Err(self.claimant.holder(live).refusal(&self.object.key)),
            _ => Ok((live, change)),
        }
    }

    async fn send_and_wait(&self, sent: &mut Option<Receipt>, report: &Report) -> Result<(Receipt, Value)> {
        let (object, owner) = (&self.object, &self.receipt.owner);
        match self.compare(report).await? {
            (live, Change::None) => return Ok((self.receipt.clone(), live.unwrap_or_default())),
            (Some(live), _) if self.receipt.is_imported() => self.take_declared_fields(live).await?,
            _ => {}
        }
        let mut watched = None;
        if let Some(rule) = Rules::default().for_object(object)?.rule.filter(|_| !self.skips_await) {
            let options = TrackOptions { installing: false, on_log: None };
            watched =
                Some(Watched::start(&self.cluster, &object.reference(), &rule, options, self.timeout, report).await?);
        }
        let digest = digest::keyed(owner, &object.manifest.value);
        let options = SendOptions { timeout: self.timeout, adopts: self.adopts, retries_failures: true };
        let mut live = self.inspector(report).applier.send(object, &digest, options).await?;
        let baseline = Baseline::of(&object.manifest.value, &live, owner);
        let namespace = object.key.namespace.clone();
        let receipt = sent.insert(Receipt { namespace, digest, baseline, unsettled: true, ..Receipt::new(owner) });
        let mut has_run = live["spec"].get("ttlSecondsAfterFinished").is_some();
        if let Some(watched) = watched {
            watched.tracker.applied(&live);
            watched.wait(self.timeout, None, report).await?;
            live = watched.tracker.latest().unwrap_or(live);
            has_run = davit_readiness::has_run(&live);
        }
        let finished = (has_run && object.key.runs()).then(|| run_digest(owner, object));
        Ok((Receipt { finished, unsettled: false, ..receipt.clone() }, live))
    }
}
