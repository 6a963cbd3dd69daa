//! One object that is declared on its own, with the rules that a chart's objects have but no record.

mod authored;
mod import;
mod live;
mod secret_copies;

use std::time::Duration;

use davit_cluster::{Cluster, TrackOptions};
use davit_marks::Marked;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::live::address::Addressed;
use crate::live::apply::Sent;
use crate::live::apply::{Applier, SendOptions};
use crate::live::dependents::read_dependents;
use crate::live::during::During;
use crate::live::read::{self};
use crate::live::remove::Remover;
use crate::live::scopes::Scopes;
use crate::live::stateful_sets::{PodReplacer, read_pods};
use crate::live::ttl;
use crate::live::watch::Watched;
use crate::ops::observe::{DriftStatus, drift_status};
use crate::prepare::dry_run::{try_as_new, try_change};
use crate::storage::session::unless_stopped;
use davit_plan::model::action::Change;
use davit_plan::model::drift::Baseline;
use davit_plan::model::error::{Error, Result};
use davit_plan::model::key::{Key, annotation, uid};
use davit_plan::model::kinds::Group;
use davit_plan::model::normalize::normalize;
use davit_plan::model::object::Object;
use davit_plan::model::ownership::{Claimant, OWNER, UNFINISHED};
use davit_plan::model::report::{Report, Scrubber};
use davit_plan::model::rules::Rules;
use davit_plan::model::selector::FieldPath;
use davit_plan::plan::change::{ChangeRules, DELETE_DATA, LastApply, Subject, Terms, run_digest};
use davit_plan::plan::deletion::Consent;
use davit_plan::plan::removals::plan_standalone;
use davit_plan::plan::stale_pods::{describe, may_have_stale_pods};
use davit_plan::plan::steps::Fate;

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

    /// Whether `live` is the imported object, and nobody has taken it over since.
    pub fn imports(&self, live: &Value) -> bool {
        self.imported.as_deref() == Some(uid(live)) && annotation(live, OWNER).is_none()
    }

    fn last_apply(&self) -> LastApply {
        let Self { digest, baseline, finished, unsettled, .. } = self.clone();
        LastApply { digest, baseline, finished, unsettled, uid: None }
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
        let planned = async {
            let (live, change, terms) = self.plan(&report).await?;
            describe(&self.key().title(), &terms.stale_pods).iter().for_each(|line| report.warning(line));
            Ok(if live.is_some_and(|live| self.can_stay_as_imported(&live, &change)) { Change::None } else { change })
        };
        planned.await.map_err(|error| self.scrubber.error(error))
    }

    /// Fails if the server would refuse the object once the one that has its name is gone.
    pub async fn check_as_new(&self, report: &Report) -> Result<()> {
        let tried = try_as_new(self.applier(&Terms::default(), &self.scrubber.report(report)), &self.object).await;
        tried.map_err(|error| self.scrubber.error(error))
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
        let (cluster, key) = (&self.cluster, self.key());
        let Some(live) = read::read(cluster, &self.object).await? else { return Ok(()) };
        // Nothing else that would go with the object keeps a declared one from being deleted.
        let dependents =
            read_dependents(cluster, Vec::from_iter((self.object.group == Group::Namespaces).then_some(key))).await?;
        let removal = plan_standalone(&self.object, live.into(), &self.rules(), &dependents);
        if let Fate::Keep { reason, .. } = &removal.fate {
            report.warning(self.scrubber.text(&format!("{} is kept, as {reason}", key.title())));
        }
        let remover = Remover { cluster, claimant: &self.claimant, timeout: self.timeout, report };
        unless_stopped(stop, remover.remove(&removal)).await.map(drop)
    }

    fn applier<'a>(&'a self, terms: &'a Terms, report: &'a Report) -> Applier<'a> {
        Applier {
            cluster: &self.cluster,
            claimant: &self.claimant,
            terms,
            removals: &[],
            may_remove: &|_| false,
            report,
        }
    }

    fn rules(&self) -> ChangeRules {
        let consents = self.object.annotation(DELETE_DATA) == Some("true");
        ChangeRules {
            claimant: self.claimant.clone(),
            digest_key: self.receipt.owner.clone(),
            adopts: self.adopts,
            retries_failures: self.receipt.unsettled || (self.receipt.digest.is_empty() && !self.receipt.is_imported()),
            consent: if consents { Consent::all() } else { Consent::default() },
        }
    }

    async fn last_apply(&self, live: Option<&Value>) -> LastApply {
        match live.filter(|_| self.receipt.is_imported()) {
            Some(live) => self.assumed_apply(live).await,
            None => self.receipt.last_apply(),
        }
    }

    /// Reads the object and plans its change, as a chart's is planned.
    async fn plan(&self, report: &Report) -> Result<(Option<Value>, Change, Terms)> {
        let (live, rules) = (read::read(&self.cluster, &self.object).await?, self.rules());
        let is_set = |live: &&Value| {
            self.key().is("apps", "StatefulSet") && may_have_stale_pods(&self.object.manifest.value, live)
        };
        let mut pods = Vec::new();
        if let Some(live) = live.as_ref().filter(is_set) {
            pods = read_pods(&self.cluster, &self.object, Some(live)).await;
        }
        let (last, earlier) = (self.last_apply(live.as_ref()).await, self.previous.iter().collect());
        let mut subject = Subject { last, earlier, pods: &pods, ..Subject::new(&self.object, live.as_ref()) };
        if let Some(live) = &live {
            // A chart may share a CRD with others. An object that was asked for by name may not.
            if let Some(holder) = rules.rival(&subject, live) {
                return Err(holder.refusal(self.key()));
            }
            subject.tolerance = read::tolerance(&self.cluster, &self.object, live, &self.ignored).await;
        }
        let mut change = rules.change(&subject)?;
        let terms = rules.terms(&subject, &change);
        if !live.as_ref().is_some_and(|live| self.can_stay_as_imported(live, &change)) {
            change = try_change(self.applier(&terms, report), &rules, &subject, change).await?;
        }
        Ok((live, change, terms))
    }

    async fn send_and_wait(&self, sent: &mut Option<Receipt>, report: &Report) -> Result<(Receipt, Value)> {
        let (object, owner) = (&self.object, &self.receipt.owner);
        let (before, change, terms) = self.plan(&Report::silent()).await?;
        if change == Change::None {
            return Ok((self.receipt.clone(), before.unwrap_or_default()));
        }
        if let Some(live) = before.clone().filter(|_| self.receipt.is_imported()) {
            self.take_declared_fields(live).await?;
        }
        let mut watched = None;
        if let Some(rule) = Rules::default().for_object(object)?.rule.filter(|_| !self.skips_await) {
            let options = TrackOptions::default();
            let started =
                Watched::start(&self.cluster, &object.reference(), &rule, options, self.timeout, report).await?;
            watched.insert(started).selector = None;
        }
        let (examined, replacement) = (before.as_ref(), change.replacement());
        let options = SendOptions { timeout: self.timeout, adopts: self.adopts, examined, replacement };
        let Sent { mut live, digest, baseline, lacks_ttl } =
            self.applier(&terms, report).apply(object, owner, options).await?;
        let namespace = object.key.namespace.clone();
        let receipt = sent.insert(Receipt { namespace, digest, baseline, unsettled: true, ..Receipt::new(owner) });
        let replacer = PodReplacer {
            cluster: &self.cluster,
            set: object,
            stale: &terms.stale_pods,
            timeout: self.timeout,
            report,
        };
        replacer.replace_stuck().await?;
        replacer.replace_misfits(watched.is_some()).await?;
        // Nobody will see an unawaited Job finish, so its going is taken to mean that it did.
        let (mut has_run, mut outcome) = (live["spec"].get("ttlSecondsAfterFinished").is_some(), Ok(true));
        if let Some(watched) = &watched {
            watched.tracker.applied(&live);
            outcome = watched.wait(self.timeout, None, report).await;
            live = watched.tracker.latest().unwrap_or(live);
            has_run = davit_readiness::has_run(&live);
        }
        if lacks_ttl && watched.is_none_or(|watched| watched.is_ready() || watched.has_failed()) {
            ttl::grant(&self.cluster, object).await?;
            live["spec"]["ttlSecondsAfterFinished"] = json!(ttl::of(object));
        }
        outcome?;
        let finished = (has_run && object.key.runs()).then(|| run_digest(owner, object));
        Ok((Receipt { finished, unsettled: false, ..receipt.clone() }, live))
    }
}
