//! The steps of one ordinary object: compare, apply, wait.

use std::sync::Arc;
use std::time::Duration;

use davit_cluster::TrackOptions;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;

use super::{ObjectState, Run};
use crate::live::address::Addressed;
use crate::live::apply::Sent;
use crate::live::apply::{Applier, SendOptions};
use crate::live::read::{self};
use crate::live::stateful_sets::PodReplacer;
use crate::live::ttl;
use crate::live::watch::Watched;
use crate::prepare::dry_run::try_change;
use crate::storage::session::Session;
use davit_plan::model::action::Action;
use davit_plan::model::action::Change;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::key::Key;
use davit_plan::model::key::uid;
use davit_plan::model::kinds::Group;
use davit_plan::model::object::Object;
use davit_plan::model::replicas::Scaling;
use davit_plan::model::report::{Report, Scrubber};
use davit_plan::model::selector::FieldPath;
use davit_plan::plan::change::{Subject, Terms, run_digest};
use davit_plan::plan::release::awaits_transform;
use davit_plan::plan::steps::Removal;

/// How long an object's status may stand still before its step hands the wait over.
const STANDSTILL: Duration = Duration::from_secs(20);
/// How long a step runs before the failure of another object ends it.
const ALARM_DELAY: Duration = Duration::from_secs(2);

/// How an object's own wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    Ready,
    /// The object is applied but not ready. A later step waits for it.
    HandedOver,
}

impl Run {
    /// Notes that the engine holds the object as a resource.
    pub fn mark_in_engine_state(&self, index: usize) {
        self.state().objects.entry(index).or_default().in_engine_state = true;
    }

    /// Notes that the engine drops its resource for `key`. Returns whether the revision has an object or a hook there.
    pub fn drop_from_engine_state(&self, key: &Key) -> bool {
        let (revision, mut state) = (&self.plan.revision, self.state());
        let transformed = |index: usize| state.objects.get(&index).and_then(|object| object.transformed.as_deref());
        let mut objects = revision.objects.iter().enumerate();
        let index = objects.position(|(index, planned)| transformed(index).unwrap_or(planned).key == *key);
        if let Some(index) = index {
            state.objects.entry(index).or_default().in_engine_state = false;
        }
        index.is_some() || revision.hooks.iter().any(|hook| hook.object.key == *key)
    }

    /// What [`Self::apply`] will do.
    pub async fn change(&self, index: usize) -> Result<Change> {
        let (plan, state) = (&self.plan, self.object_state(index));
        let (object, planned) = (self.object(index, &state), &plan.revision.objects[index]);
        let is_as_expected = object.manifest.value == plan.revision.as_sent(planned).manifest.value
            && !awaits_transform(&plan.spec, &plan.snapshot, &plan.revision, &planned.key);
        // The plan neither knew of the fields to ignore nor had the server check what it only expected.
        let in_plan = &plan.objects[index].change;
        let is_settled = !in_plan.writes() || (state.ignored.is_empty() && state.transformed.is_none());
        let change = match &state.change {
            _ if let Some(requested) = &state.requested => requested.clone(),
            _ if is_as_expected && is_settled => in_plan.clone(),
            // What the engine was told, and has shown, is what happens.
            Some(change) => change.clone(),
            None => {
                let (change, terms) = self.plan_again(index, object, &state).await?;
                let mut state = self.state();
                let state = state.objects.entry(index).or_default();
                state.terms = Some(terms.into());
                state.change.insert(change).clone()
            }
        };
        // A new owner stamps its token on each object.
        let has_old_stamp =
            self.owner.get().is_some_and(|owner| plan.record().is_some_and(|record| record.owner != *owner));
        if change == Change::None && has_old_stamp && plan.snapshot.live.contains_key(&object.key) {
            return Ok(Change::Update { drift: Vec::new() });
        }
        if !change.writes() {
            self.state().objects.entry(index).or_default().is_current = true;
        }
        Ok(change)
    }

    /// Plans an object that the engine has passed on otherwise than the plan expected.
    async fn plan_again(&self, index: usize, object: &Object, state: &ObjectState) -> Result<(Change, Terms)> {
        let (planner, cluster) = (self.plan.planner(), &self.cluster);
        let (ignored, report) = (self.ignored(object, state), Report::silent());
        let planned = async {
            let live = read::read(cluster, object).await?;
            let scaling = self.plan.objects[index].terms.tolerance.scaling;
            let mut subject = Subject { live: live.as_ref(), ..planner.subject(object, scaling) };
            if let Some(live) = live.as_ref().filter(|_| scaling == Scaling::Unknown) {
                subject.tolerance = read::tolerance(cluster, object, live, &ignored).await;
            }
            subject.tolerance.ignored = ignored;
            let change = planner.rules.change(&subject)?;
            let (terms, removals) = (planner.rules.terms(&subject, &change), &self.plan.removals);
            let applier = Applier {
                cluster,
                claimant: &planner.rules.claimant,
                terms: &terms,
                removals,
                may_remove: &|_| false,
                report: &report,
            };
            Ok((try_change(applier, &planner.rules, &subject, change).await?, terms))
        };
        planned.await.map_err(|error| self.plan.scrubber.error(own_scrubber(state).error(error)))
    }

    pub(super) fn ignored(&self, object: &Object, state: &ObjectState) -> Vec<FieldPath> {
        [self.plan.spec.ignored_fields(&object.key), state.ignored.clone()].concat()
    }

    pub(super) fn terms<'a>(&'a self, index: usize, state: &'a ObjectState) -> &'a Terms {
        state.terms.as_deref().unwrap_or(&self.plan.objects[index].terms)
    }

    /// Replaces the pods that do not fit their StatefulSets, in the waves up to `wave`.
    pub(super) async fn replace_misfit_pods(&self, wave: u32, report: &Report) -> Result<()> {
        let states = self.state().objects.clone();
        let sets = states.iter().filter(|(index, state)| {
            state.is_sent
                && !self.terms(**index, state).stale_pods.is_empty()
                && self.object(**index, state).wave <= wave
        });
        let replacements = sets.map(async |(index, state)| {
            let (set, stale) = (self.object(*index, state), &self.terms(*index, state).stale_pods);
            PodReplacer { cluster: &self.cluster, set, stale, timeout: self.plan.spec.timeout(), report }
                .replace_misfits(self.plan.spec.rules.for_object(set)?.rule.is_some())
                .await
        });
        futures::future::try_join_all(replacements.collect::<Vec<_>>()).await.map(drop)
    }

    /// Makes the cluster hold the object, without waiting for it to be ready.
    pub async fn apply(&self, index: usize, report: &Report) -> Result<()> {
        let report = self.report(report);
        self.step(async {
            let change = self.change(index).await?;
            if !change.writes() {
                return Ok(());
            }
            let session = self.session(&report).await?;
            if self.plan.revision.objects[index].group >= Group::Workloads {
                self.prune_workloads(session, &report).await?;
            }
            let scrubber = own_scrubber(&self.object_state(index));
            let sent =
                self.unless_another_fails(self.send(session, index, &change, &scrubber.report(&report)).boxed()).await;
            match sent.map_err(|error| scrubber.error(error)) {
                // A rollback restores all that it can.
                Err(refusal)
                    if self.plan.action == Action::Rollback
                        && matches!(refusal.kind, ErrorKind::Input | ErrorKind::Cluster) =>
                {
                    self.state().objects.entry(index).or_default().unrestored = Some(refusal);
                    Ok(())
                }
                sent => sent,
            }
        })
        .await
    }

    /// Waits on the object's own step for as long as it makes progress. With `may_block` false it does not wait.
    pub async fn wait(&self, index: usize, may_block: bool, report: &Report) -> Result<Awaited> {
        let Some(watched) = self.object_state(index).watched else { return Ok(Awaited::Ready) };
        // A CRD needs nothing else to turn ready, and everything else needs the CRD.
        let patience = match (self.plan.revision.objects[index].key.is_crd(), may_block) {
            (true, _) => None,
            (false, true) => Some(STANDSTILL),
            (false, false) => Some(Duration::ZERO),
        };
        let report = self.report(report);
        self.step(async {
            let others = || self.watched().into_iter().filter(|other| !Arc::ptr_eq(other, &watched)).collect();
            let is_ready = tokio::select! {
                biased;
                is_ready = watched.wait(self.plan.spec.timeout(), patience, &report) => is_ready?,
                _ = self.notifier.first_failure(others) => false,
            };
            Ok(if is_ready { Awaited::Ready } else { Awaited::HandedOver })
        })
        .await
    }

    async fn send(&self, session: &Session, index: usize, change: &Change, report: &Report) -> Result<()> {
        let (plan, state) = (&self.plan, self.object_state(index));
        let object = self.object(index, &state);
        let (is_new, is_repair) =
            (!session.writer.record().inventory.contains_key(&object.key), plan.action == Action::Keep);
        let watched = self.watch(object, report).await?;
        session.writer.record().enter(object, false).unsettled = is_repair && watched.is_some();
        if is_new || (is_repair && watched.is_some()) {
            session.writer.save().await?;
        }

        let (examined, mut terms) = (plan.snapshot.live(&object.key), self.terms(index, &state).clone());
        terms.tolerance.ignored.extend_from_slice(&state.ignored);
        let may_remove = |removal: &Removal| self.may_remove_early(removal);
        let (adopts, replacement) = (plan.spec.adopts(), change.replacement());
        let options = SendOptions { timeout: session.timeout, adopts, examined, replacement };
        let Sent { live: applied, digest, baseline, lacks_ttl } =
            Applier { removals: &plan.removals, may_remove: &may_remove, ..session.applier(&terms, report) }
                .apply(object, plan.digest_key(), options)
                .await?;
        {
            let mut record = session.writer.record();
            let entry = record.enter(object, false);
            (entry.baseline, entry.uid) = (baseline, Some(uid(&applied).into()));
            (entry.digest, entry.transformed) = (digest, state.transformed.is_some());
            // Nobody will see an unawaited Job finish, so its going is taken to mean that it did.
            let goes_unseen = watched.is_none() && applied["spec"].get("ttlSecondsAfterFinished").is_some();
            entry.finished = (goes_unseen && object.key.runs()).then(|| run_digest(plan.digest_key(), object));
        }
        report.status("applied");
        {
            let mut all = self.state();
            let state = all.objects.entry(index).or_default();
            (state.lacks_ttl, state.is_sent) = (lacks_ttl, true);
        }
        self.follow(index, watched, &applied);
        let (stale, timeout) = (&terms.stale_pods, session.timeout);
        PodReplacer { cluster: &self.cluster, set: object, stale, timeout, report }.replace_stuck().await
    }

    /// Starts to watch an object that this run found as it should be, since the revision needs it ready too.
    pub(super) async fn watch_unchanged(&self, index: usize, report: &Report) -> Result<()> {
        let state = self.object_state(index);
        let object = self.object(index, &state);
        let was_live = self.plan.snapshot.live.contains_key(&object.key) || state.transformed.is_some();
        if state.watched.is_some()
            || state.unrestored.is_some()
            || !was_live
            || self.plan.objects[index].change == Change::Foreign
        {
            return Ok(());
        }
        let Some(watched) = self.watch(object, report).await? else { return Ok(()) };
        // One that is gone by now is a Job that the cluster has collected, or else fails as deleted.
        let live = read::read(&self.cluster, object).await?;
        let has_run = self.plan.snapshot.entry(&object.key).is_some_and(|entry| entry.finished.is_some());
        if let Some(live) = live.as_ref().or_else(|| self.plan.snapshot.live(&object.key).filter(|_| !has_run)) {
            self.follow(index, Some(watched), live);
        }
        Ok(())
    }

    async fn watch(&self, object: &Object, report: &Report) -> Result<Option<Watched>> {
        let wait = self.plan.spec.rules.for_object(object)?;
        let Some(rule) = wait.rule else { return Ok(None) };
        let options = TrackOptions {
            installing: self.plan.revision.is_install,
            is_operator_new: self.brings_operator_of(object),
            ..TrackOptions::default()
        };
        let mut watched =
            Watched::start(&self.cluster, &object.reference(), &rule, options, self.plan.spec.timeout(), report)
                .await?;
        watched.post_hooks = wait.post_hooks;
        Ok(Some(watched))
    }

    /// Whether this run creates a CRD in the object's group, and has a workload that may be its operator.
    fn brings_operator_of(&self, object: &Object) -> bool {
        let (objects, snapshot) = (&self.plan.revision.objects, &self.plan.snapshot);
        let is_new_crd = |crd: &Object| {
            crd.key.is_crd()
                && crd.manifest.value["spec"]["group"] == *object.key.group
                && snapshot.live(&crd.key).is_none()
        };
        let serves = |other: &Object| other.key.group == "apps";
        object.group == Group::CustomResources && objects.iter().any(is_new_crd) && objects.iter().any(serves)
    }

    fn follow(&self, index: usize, watched: Option<Watched>, live: &Value) {
        if let Some(watched) = &watched {
            self.notifier.attach(watched);
            watched.tracker.applied(live);
            watched.restart_clock();
        }
        let mut state = self.state();
        let object = state.objects.entry(index).or_default();
        (object.is_current, object.watched) = (true, watched.map(Arc::new));
    }

    /// Notes how the objects stand, and once that is saved, lets the cluster collect the Jobs that have ended.
    pub(super) async fn settle_jobs(&self, session: &Session) -> Result<()> {
        let is_over = |watched: &Arc<Watched>| watched.is_ready() || watched.has_failed();
        let mut due = self.state().objects.clone();
        due.retain(|_, state| state.lacks_ttl && state.watched.as_ref().is_none_or(is_over));
        self.note_finished(session);
        if !due.is_empty() {
            session.writer.save().await?;
        }
        for (index, state) in due {
            ttl::grant(&self.cluster, self.object(index, &state)).await?;
            self.state().objects.entry(index).or_default().lacks_ttl = false;
        }
        Ok(())
    }

    /// Writes down how the engine holds each object, and which Jobs and Pods have run to their end, so that no later run repeats them once they are gone.
    fn note_finished(&self, session: &Session) {
        let guards = self.guards();
        let states = self.state().objects.clone();
        let mut record = session.writer.record();
        for (key, guard) in guards {
            record.inventory.entry(key).and_modify(|entry| entry.guard = Some(guard));
        }
        for (index, state) in &states {
            let object = self.object(*index, state);
            let Some(entry) = record.inventory.get_mut(&object.key) else { continue };
            entry.in_engine_state = state.in_engine_state;
            let Some(watched) = state.watched.as_ref().filter(|watched| watched.is_ready()) else { continue };
            entry.unsettled = false;
            if object.key.runs() && watched.tracker.latest().as_ref().is_some_and(davit_readiness::has_run) {
                entry.finished = Some(run_digest(self.plan.digest_key(), object));
            }
        }
    }

    /// Runs `work`, unless an awaited object fails for good meanwhile.
    pub(super) async fn unless_another_fails<T>(&self, work: BoxFuture<'_, Result<T>>) -> Result<T> {
        let alarm = async {
            // The failed object's own step gets the first word.
            tokio::time::sleep(ALARM_DELAY).await;
            self.notifier.first_failure(|| self.watched()).await
        };
        tokio::select! {
            result = work => result,
            failed = alarm => Err(crate::live::watch::explain(&[&failed], self.plan.spec.timeout()).await),
        }
    }

    pub(super) fn object_state(&self, index: usize) -> ObjectState {
        self.state().objects.get(&index).cloned().unwrap_or_default()
    }

    pub(super) fn object<'a>(&'a self, index: usize, state: &'a ObjectState) -> &'a Object {
        state.transformed.as_deref().unwrap_or(&self.plan.revision.objects[index])
    }

    /// The objects being awaited, in the revision's order.
    pub(super) fn watched(&self) -> Vec<Arc<Watched>> {
        self.state().objects.values().filter_map(|object| object.watched.clone()).collect()
    }
}

/// For the secrets that a transform has put in, which the plan cannot know.
fn own_scrubber(state: &ObjectState) -> Scrubber {
    Scrubber::new([], state.transformed.as_deref().map(|object| &object.manifest))
}
