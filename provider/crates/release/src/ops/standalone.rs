//! One object that is declared on its own, with the rules that a chart's objects have but no record.

mod authored;
mod import;
mod live;
mod secret_copies;
mod variables;

use std::sync::Arc;
use std::time::Duration;

use davit_cluster::Cluster;
use davit_marks::{Marked, Marks};
use davit_plan::model::drift::Baseline;
use davit_plan::model::error::{Error, Result};
use davit_plan::model::history::Head;
use davit_plan::model::key::{Key, annotation, uid};
use davit_plan::model::normalize::normalize;
use davit_plan::model::object::Object;
use davit_plan::model::ownership::{Claimant, OWNER, UNFINISHED};
use davit_plan::model::record::Record;
use davit_plan::model::report::{Report, Scrubber};
use davit_plan::model::revision::Revision;
use davit_plan::model::rules::Rules;
use davit_plan::model::selector::FieldPath;
use davit_plan::model::snapshot::Dependents;
use davit_plan::plan::change::{ApplyOptions, Change, ChangeRules, DELETE_DATA, LastApply, Subject};
use davit_plan::plan::deletion::{Cause, Consent};
use davit_plan::plan::growth::{growth, needs_claims};
use davit_plan::plan::losses::losses;
use davit_plan::plan::pruned_fields::may_prune;
use davit_plan::plan::stale_pods::{describe, may_have_stale_pods};
use davit_plan::plan::standalone::{plan_apply, plan_delete};
use davit_plan::plan::steps::ObjectChange;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::execute::{Executor, Records};
use crate::live::address::Addressed;
use crate::live::apply::Applier;
use crate::live::dependents::{list_claims, read_dependents, read_instances};
use crate::live::during::During;
use crate::live::pods::read_pods;
use crate::live::read::{self};
use crate::live::scopes::Scopes;
use crate::ops::destroy::execute_alone;
use crate::ops::observe::{DriftStatus, drift_status};
use crate::prepare::dry_run::Trial;
use crate::storage::session::unless_stopped;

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
        LastApply { digest, baseline, finished, unsettled, ..LastApply::default() }
    }
}

/// An apply that failed. With a receipt, the object exists all the same.
pub struct Unfinished {
    pub error: Error,
    pub receipt: Option<Receipt>,
}

/// The keys of those secret maps whose keys are the user's own words, which the server quotes when it refuses one.
///
/// Those of a Secret's data are left out, since SDKs always wrap that map and logs are full of keys such as `password`.
fn secret_keys(manifest: &Marked) -> impl Iterator<Item = &str> {
    let is_secret = Key::of(&manifest.value).is("", "Secret");
    let maps = ["/data", "/binaryData", "/metadata/labels", "/metadata/annotations"].into_iter();
    let maps = maps.filter(move |place| manifest.at(place).has(Marks::HIDDEN) && !(is_secret && *place == "/data"));
    maps.filter_map(|place| manifest.value.pointer(place)?.as_object()).flat_map(|map| map.keys()).map(String::as_str)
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
        let scrubber = Scrubber::new(secret_keys(&manifest), [&manifest]);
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
            let ObjectChange { before, change, options, .. } = self.plan(&report).await?;
            describe(&self.key().title(), &options.stale_pods).iter().for_each(|line| report.warning(line));
            Ok(if before.is_some_and(|live| self.can_stay_as_imported(&live, &change)) { Change::None } else { change })
        };
        planned.await.map_err(|error| self.scrubber.error(error))
    }

    /// Fails if the server would refuse the object once the one that has its name is gone.
    pub async fn check_as_new(&self, report: &Report) -> Result<()> {
        let (rules, options, report) = (self.rules(), ApplyOptions::default(), self.scrubber.report(report));
        let tried = self.trial(&rules, &options, &report).try_as_new(&self.object).await;
        tried.map_err(|error| self.scrubber.error(error))
    }

    /// Applies the object and waits until it is ready. Returns it as it then is.
    pub async fn apply(&self, stop: &CancellationToken, report: &Report) -> Result<(Receipt, Value), Box<Unfinished>> {
        let unfinished = |error, receipt| Box::new(Unfinished { error: self.scrubber.error(error), receipt });
        let planning = async {
            let planned = self.plan(&Report::silent()).await?;
            if let Some(live) =
                planned.before.as_deref().filter(|_| self.receipt.is_imported() && planned.change.writes())
            {
                self.take_declared_fields(live.clone()).await?;
            }
            Ok(planned)
        };
        let planned = unless_stopped(stop, planning).await.map_err(|error| unfinished(error, None))?;
        if planned.change == Change::None {
            return Ok((self.receipt.clone(), planned.before.as_deref().cloned().unwrap_or_default()));
        }
        let plan = Arc::new(plan_apply(self.object.clone(), planned, self.rules(), self.timeout));
        let records = Records::of(Head::unsaved(Record::new(self.receipt.owner.clone())));
        let executor = Executor::new(plan, &self.cluster, records, self.scrubber.clone(), stop);
        let outcome = executor.finish(report).await;
        if outcome.is_err() {
            executor.close().await;
        }
        let entry = executor.session().and_then(|session| session.writer.record().inventory.get(self.key()).cloned());
        let receipt = entry.filter(|entry| !entry.digest.is_empty()).map(|entry| Receipt {
            namespace: self.key().namespace.clone(),
            digest: entry.digest,
            baseline: entry.baseline,
            finished: entry.finished,
            unsettled: outcome.is_err(),
            ..Receipt::new(&self.receipt.owner)
        });
        outcome.map_err(|error| unfinished(error, receipt.clone()))?;
        // A Job with a TTL may be gone by now.
        let live = read::read(&self.cluster, &self.object).await.map_err(|error| unfinished(error, receipt.clone()))?;
        Ok((receipt.unwrap_or_default(), live.or_else(|| executor.latest(0)).unwrap_or_default()))
    }

    /// [`Self::apply`] for an engine that stores nothing of a failed create.
    ///
    /// Until the object is ready its owner token says so, and any later create may take it up.
    pub async fn create(mut self, stop: &CancellationToken, report: &Report) -> Result<(Receipt, Value)> {
        self.claimant.owner.insert_str(0, UNFINISHED);
        self.receipt.unsettled = true;
        let applied = self.apply(stop, report).await.map_err(|unfinished| unfinished.error)?;
        self.stamp_owner(&self.receipt.owner).await.map(|()| applied)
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
        let rules = self.rules();
        let dependents = read_dependents(cluster, vec![(key, &live)], &rules.consent).await?;
        let plan = plan_delete(&self.object, live.into(), Cause::Destroyed, rules, &dependents, self.timeout);
        let is_kept = plan.removals.iter().any(|removal| removal.listed_as().is_some());
        execute_alone(cluster, plan, self.scrubber.clone(), stop, report).await?;
        // No state holds the token from now on, so the next create of the object may take it up.
        if is_kept { self.stamp_owner(&format!("{UNFINISHED}{}", self.receipt.owner)).await } else { Ok(()) }
    }

    async fn stamp_owner(&self, owner: &str) -> Result<()> {
        match self
            .cluster
            .merge_patch(&self.object.reference(), &json!({"metadata": {"annotations": {OWNER: owner}}}))
            .await
        {
            Err(error) if error.is_not_found() => Ok(()),
            stamped => stamped.map(drop).during(|| format!("mark the owner of {}", self.key().title())),
        }
    }

    fn trial<'a>(&'a self, rules: &'a ChangeRules, options: &'a ApplyOptions, report: &'a Report) -> Trial<'a> {
        Trial {
            applier: Applier { cluster: &self.cluster, claimant: &self.claimant, options, report },
            rules,
            removals: &[],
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
    async fn plan(&self, report: &Report) -> Result<ObjectChange> {
        let (live, rules) = (read::read(&self.cluster, &self.object).await?, self.rules());
        let is_set = |live: &&Value| {
            self.key().is("apps", "StatefulSet") && may_have_stale_pods(&self.object.manifest.value, live)
        };
        let mut pods = Some(Vec::new());
        if let Some(live) = live.as_ref().filter(is_set) {
            pods = read_pods(&self.cluster, &self.object.manifest.value, Some(live)).await?;
        }
        let (last, earlier) = (self.last_apply(live.as_ref()).await, self.previous.iter().collect());
        let mut subject = Subject { last, earlier, pods: pods.as_deref(), ..Subject::new(&self.object, live.as_ref()) };
        if let Some(live) = &live {
            // A chart may share a CRD with others. An object that was asked for by name may not.
            if let Some(holder) = rules.rival(&subject, live) {
                return Err(holder.refusal(self.key()));
            }
            subject.tolerance = read::tolerance(&self.cluster, &self.object, live, &self.ignored).await;
        }
        let mut change = rules.change(&subject)?;
        let options = rules.options(&subject, &change);
        if !live.as_ref().is_some_and(|live| self.can_stay_as_imported(live, &change)) {
            change = self.trial(&rules, &options, report).try_change(&subject, change).await?;
        }
        let mut wait = Rules::default().for_object(&self.object)?;
        wait.rule.take_if(|_| self.skips_await);
        let (manifest, mut dependents) = (&self.object.manifest.value, Dependents::default());
        if self.key().is_stateful_set() && needs_claims(manifest, subject.live, &subject.earlier) {
            list_claims(&self.cluster, &self.key().namespace, &mut dependents).await?;
        } else if let Some(live) = subject.live.filter(|live| self.key().is_crd() && may_prune(live, manifest)) {
            dependents.instances.extend(read_instances(&self.cluster, live).await.map(|it| (self.key().clone(), it)));
        }
        let lost = change.writes().then(|| losses(&rules, &subject, (&Revision::default(), &[]), &dependents));
        let (losses, growth) = (lost.transpose()?.unwrap_or_default(), growth(&subject, &dependents));
        losses.iter().for_each(|loss| report.warning(format!("the change will {}", loss.describe())));
        Ok(ObjectChange { losses, growth, ..ObjectChange::new(live.map(Into::into), change, options, wait) })
    }
}
