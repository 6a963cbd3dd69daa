//! Uninstalls a release from its record alone: no chart and no registry.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use davit_cluster::Cluster;
use davit_plan::model::digest;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::history::{Head, Stored};
use davit_plan::model::key::{Key, ReleaseId, items, text};
use davit_plan::model::object::Object;
use davit_plan::model::ownership::Claimant;
use davit_plan::model::record::{Record, Status};
use davit_plan::model::report::{Report, Scrubber};
use davit_plan::model::revision::{HookObject, Revision, scrubber};
use davit_plan::model::snapshot::Snapshot;
use davit_plan::model::spec::DEFAULT_TIMEOUT;
use davit_plan::plan::change::ChangeRules;
use davit_plan::plan::deletion::{Cause, Permit};
use davit_plan::plan::destroy::{DestroyOptions, plan_destroy};
use davit_plan::plan::leftover::is_kept_data;
use davit_plan::plan::standalone::{plan_delete, plan_removal};
use davit_plan::plan::steps::{Deleter, Fate, Op, Plan, Removal, StepId};
use davit_plan::plan::warnings::warnings;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::execute::{Executor, Records};
use crate::live::dependents::read_dependents;
use crate::live::read::{Seen, read};
use crate::prepare::observe::observe_stored;
use crate::render::donor::by_force;
use crate::storage::helm;
use crate::storage::store::{read_head, read_with_objects};

/// A planned destroy, for which nothing has been locked or written yet.
pub struct DestroyPlan {
    pub plan: Plan,
    snapshot: Snapshot,
    head: Head,
    scrubber: Scrubber,
}

impl DestroyPlan {
    /// Gives `None` if there is no such release, or if `owner` is given and does not own it.
    pub async fn read(
        cluster: &Cluster,
        release: &ReleaseId,
        owner: Option<&str>,
        options: DestroyOptions,
        report: &Report,
    ) -> Result<Option<Self>> {
        let (Some(mut stored), seen) = read_with_objects(cluster, release, |_| true).await? else { return Ok(None) };
        let is_leftover = stored.record().status == Status::Uninstalled;
        match owner {
            Some(_) if is_leftover => return Ok(None),
            None if is_leftover && helm::read(cluster, release).await?.exists() => {
                return Err(ErrorKind::Ownership.error(format_args!(
                    "Helm has installed release {release} over the data that davit kept, so that is no longer davit's \
                     to delete"
                )));
            }
            Some(owner) if owner != stored.record().owner => {
                report.info(format!("release {release} stays, as it now belongs to another resource"));
                return Ok(None);
            }
            Some(_) => {}
            // Whoever removes a release without its engine is not bound by that engine's options.
            None => stored.head.record.inventory.values_mut().for_each(|entry| entry.guard = None),
        }
        Self::of(cluster, release, (stored, seen), options).await.map(Some)
    }

    /// The destroy of a release that an engine has imported and not yet applied, whether davit or Helm has it on record.
    pub async fn read_imported(
        cluster: &Cluster,
        release: &ReleaseId,
        owner: &str,
        report: &Report,
    ) -> Result<Option<Self>> {
        let head = read_head(cluster, release).await?;
        if head.as_ref().is_some_and(|head| head.record.status != Status::Uninstalled) {
            return Self::read(cluster, release, None, DestroyOptions::default(), report).await;
        }
        let mut record = Record { owner: owner.into(), inherited: true, ..Record::new(digest::token()?) };
        record.settings.timeout_seconds = DEFAULT_TIMEOUT.as_secs();
        let mut deployed = None;
        for helms in helm::releases(&helm::read(cluster, release).await?)? {
            let chart_name = text(&helms, "/chart/metadata/name").into();
            let revision = deployed.insert(Revision { chart_name, ..Revision::default() });
            for (object, is_hook) in helm::objects_in(Some(cluster), None, release, &helms).await? {
                record.enter(&object, is_hook);
                match is_hook {
                    true => revision.hooks.extend(as_hook(&helms, object)),
                    false => revision.objects.push(object),
                }
            }
        }
        let Some(deployed) = deployed else { return Ok(None) };
        let resource_version = head.map(|head| head.resource_version).unwrap_or_default();
        let stored =
            Stored { head: Head { record, resource_version }, deployed: Some(Arc::new(deployed)), attempt: None };
        Self::of(cluster, release, (stored, Seen::default()), DestroyOptions::default()).await.map(Some)
    }

    async fn of(
        cluster: &Cluster,
        release: &ReleaseId,
        (stored, seen): (Stored, Seen),
        mut options: DestroyOptions,
    ) -> Result<Self> {
        let (scrubber, head) = (scrubber(&stored.revisions(), &[]), stored.head.clone());
        let cluster = cluster.with_patience(head.record.settings.timeout());
        let snapshot = observe_stored(&cluster, release, (stored, seen), &options.consent(&head.record)).await;
        let snapshot = snapshot.map_err(|error| scrubber.error(error))?;
        let in_force = by_force(Some(&cluster), &snapshot.history).await?.into_iter().next().unwrap_or_default();
        // A destroy sees only the inputs of the last apply, so the environment has a say too.
        options.skips_hooks |= std::env::var("DAVIT_SKIP_HOOKS").is_ok_and(|value| matches!(&*value, "1" | "true"));
        let plan = plan_destroy(&snapshot, &head.record, &in_force, options);
        Ok(Self { plan, snapshot, head, scrubber })
    }

    /// The custom resources that go without consent, although an operator may delete data with them.
    pub fn finalized(&self) -> impl Iterator<Item = &Removal> {
        self.plan.removals.iter().filter(|removal| removal.permit().is_some_and(Permit::sets_off_finalizer))
    }

    /// The volumes that stay, and the objects that stand for some.
    pub fn kept_data(&self) -> impl Iterator<Item = &Removal> {
        self.plan.removals.iter().filter(|removal| is_kept_data(removal, &self.snapshot))
    }

    /// Names the data that goes, and what is kept.
    pub fn warn(&self, report: &Report) {
        warnings(&self.plan, &self.snapshot).iter().for_each(|warning| report.warning(self.scrubber.text(warning)));
    }

    pub fn start(self, cluster: &Cluster, stop: &CancellationToken, report: &Report) -> Destroy {
        self.warn(report);
        let Self { plan, head, scrubber, .. } = self;
        let ordinary = plan.steps().filter_map(|step| match step.op {
            Op::Delete { removal, .. } if !plan.removals[removal].is_hook => {
                Some((plan.removals[removal].key.clone(), (step.id, removal)))
            }
            _ => None,
        });
        let deletions = ordinary.collect();
        Destroy { executor: Executor::new(Arc::new(plan), cluster, Records::of(head), scrubber, stop), deletions }
    }
}

/// `object` with the events and policies that Helm's record gives it.
fn as_hook(helms: &Value, object: Object) -> Option<HookObject> {
    let is_its = |entry: &&Value| text(entry, "/name") == object.key.name && text(entry, "/kind") == object.key.kind;
    let entry = items(helms, "/hooks").iter().find(is_its)?;
    let (weight, policies) = (entry["weight"].as_i64().unwrap_or(0), items(entry, "/delete_policies"));
    let hook = json!({"events": entry["events"], "weight": weight, "delete_policies": policies, "names_a_policy": !policies.is_empty()});
    Some(HookObject { hook: serde_json::from_value(hook).ok()?, object })
}

/// A destroy under way. It takes the lock with its first step.
pub struct Destroy {
    executor: Executor,
    /// The step and the removal of each ordinary object.
    deletions: HashMap<Key, (StepId, usize)>,
}

impl Destroy {
    /// Runs the pre-delete hooks, and deletes what must go before the objects. If a hook fails, nothing has been deleted.
    pub async fn begin(&self, report: &Report) -> Result<()> {
        let end = self.executor.plan.stages.first().and_then(|stage| stage.steps().next_back());
        let Some(end) = end else { return Ok(()) };
        self.or_close(self.executor.run(end.id, report).await).await
    }

    /// Whether the plan says what becomes of the object at `key`.
    pub fn names(&self, key: &Key) -> bool {
        self.deletions.contains_key(key) || self.executor.plan.removals.iter().any(|removal| removal.key == *key)
    }

    /// Carries out the plan's step for the object at `key` on an engine's word, now or in [`Self::finish`].
    pub async fn delete(&self, key: &Key, report: &Report) -> Result<()> {
        let Some(&(step, removal)) = self.deletions.get(key) else { return Ok(()) };
        if step.stage + 1 == self.executor.plan.stages.len() {
            self.executor.postpone(removal);
            return Ok(());
        }
        self.or_close(self.executor.run(step, report).await).await
    }

    /// Runs the steps that are left, up to erasing the record.
    pub async fn finish(&self, report: &Report) -> Result<()> {
        self.or_close(self.executor.finish(report).await).await
    }

    /// Gives up the lock without finishing.
    pub async fn close(&self) {
        self.executor.close().await;
    }

    async fn or_close(&self, result: Result<()>) -> Result<()> {
        if result.is_err() {
            self.close().await;
        }
        result
    }
}

/// Runs a plan that has no record and no lock.
pub(crate) async fn execute_alone(
    cluster: &Cluster,
    plan: Plan,
    scrubber: Scrubber,
    stop: &CancellationToken,
    report: &Report,
) -> Result<()> {
    for removal in &plan.removals {
        if let Fate::Keep { reason, .. } = &removal.fate {
            report.warning(scrubber.text(&format!("{} is kept, as {reason}", removal.public_key.title())));
        }
    }
    let records = Records::of(Head::unsaved(Record::new(String::new())));
    Executor::new(Arc::new(plan), cluster, records, scrubber, stop).finish(report).await
}

/// Deletes `object` on an engine's word, when no run of its release is under way to do so.
///
/// If `planned` has left the deletion to the engine, its permit holds. Any other object is treated like one that left
/// the chart without consent, and goes only if it bears the token of `owner`.
pub async fn delete_child(
    cluster: &Cluster,
    (release, owner): (&ReleaseId, &str),
    object: &Object,
    planned: Option<&Plan>,
    stop: &CancellationToken,
    report: &Report,
) -> Result<()> {
    let rules = ChangeRules { claimant: Claimant { owner: owner.into(), release: None }, ..ChangeRules::default() };
    let (scrubber, timeout): (_, Duration) =
        (Scrubber::new([], [&object.manifest]), planned.map_or(DEFAULT_TIMEOUT, |plan| plan.settings.timeout()));
    let plan = match planned.and_then(|plan| plan.removals.iter().find(|removal| removal.key == object.key)) {
        Some(removal) if removal.deletes() && removal.by != Deleter::Run => {
            plan_removal(removal.clone(), rules, timeout)
        }
        Some(_) => return Ok(()),
        None => {
            let (head, live) = tokio::try_join!(read_head(cluster, release), read(cluster, object))?;
            let Some(live) = live.filter(|_| head.is_none_or(|head| head.record.owner == owner)) else { return Ok(()) };
            let dependents = read_dependents(cluster, vec![(&object.key, &live)], &rules.consent).await?;
            plan_delete(object, live.into(), Cause::Pruned { used_by: None }, rules, &dependents, timeout)
        }
    };
    execute_alone(cluster, plan, scrubber, stop, report).await
}
