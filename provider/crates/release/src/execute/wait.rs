//! The steps that wait for objects.

use std::sync::Arc;
use std::time::Duration;

use davit_chart::Event;
use davit_cluster::TrackOptions;
use davit_plan::model::error::Result;
use davit_plan::model::input::Input;
use davit_plan::model::kinds::{Group, is_built_in};
use davit_plan::model::report::Report;
use davit_plan::model::rules::Outside;
use davit_plan::plan::deletion::Cascade;
use davit_plan::plan::journal::Note;
use davit_plan::plan::steps::{HookTurn, Op, Until};
use davit_readiness::has_run;
use davit_schema::PostHooks;
use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};
use serde_json::Value;

use super::Executor;
use crate::live::address::{Addressed, Versioned};
use crate::live::concurrent::{CONCURRENCY, each};
use crate::live::during::During;
use crate::live::exports::await_exports;
use crate::live::read::read;
use crate::live::ttl;
use crate::live::watch::{Watched, explain, summary};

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

/// How the objects stood at the end of the last wait.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Standing {
    Ready,
    /// Some are unready, and the user has said not to wait for them.
    #[default]
    NotAwaited,
    /// Some are unready, and it is only a guess that they wait for a hook.
    Stalled,
}

impl Executor {
    /// Waits for one object for as long as it makes progress. With `may_block` false it does not wait.
    pub async fn wait_for(&self, index: usize, may_block: bool, report: &Report) -> Result<Awaited> {
        let Some(watched) = self.state().watched.get(&index).cloned() else { return Ok(Awaited::Ready) };
        // A CRD needs nothing else to turn ready, and everything else needs the CRD.
        let patience = match (self.plan.object(index).key.is_crd(), may_block) {
            (true, _) => None,
            (false, true) => Some(STANDSTILL),
            (false, false) => Some(Duration::ZERO),
        };
        let report = self.scrubber.report(report);
        let wait = async {
            let others = || self.watched().into_iter().filter(|other| !Arc::ptr_eq(other, &watched)).collect();
            let is_ready = tokio::select! {
                biased;
                is_ready = watched.wait(self.timeout(), patience, &report) => is_ready?,
                _ = self.notifier.first_failure(others) => false,
            };
            Ok(if is_ready { Awaited::Ready } else { Awaited::HandedOver })
        };
        self.guarded(true, wait.boxed()).await
    }

    /// Opens the watches that the steps will need, so that none of them waits for its own.
    pub(super) fn watch_ahead(&self) {
        let objects = self.plan.revision.sent_objects().zip(&self.plan.objects);
        let objects = objects.filter(|(_, it)| it.wait.rule.is_some() && (it.change.writes() || it.is_always_awaited));
        let hooks = self.plan.due_hooks().filter(|turn| turn.is_pending && turn.rule.is_some());
        let awaited = objects.map(|(object, _)| object).chain(hooks.map(|turn| self.plan.hook_object(turn)));
        // The run may yet change how a custom kind is served.
        let awaited = awaited.filter(|object| is_built_in(&object.key.group));
        let lingering = self.plan.removals.iter().filter_map(|it| it.permit().zip(it.before.as_deref()));
        let lingering = lingering.filter(|(permit, live)| permit.cascade(live) == Cascade::Foreground);
        let lingering = lingering.map(|(permit, _)| permit.key().at(permit.api_version()));
        let watched = awaited.map(|object| object.reference()).chain(lingering);
        self.state().open_watches = watched.filter_map(|it| self.cluster.watch_ahead(&it)).collect();
    }

    /// The object as it was last seen in this run.
    pub fn latest(&self, index: usize) -> Option<Value> {
        self.state().watched.get(&index)?.tracker.latest()
    }

    pub(super) async fn pass_wait(&self, up_to: (u32, Group), until: Until, report: &Report) -> Result<()> {
        self.resume_parked(|op| !matches!(op, Op::Delete { .. }), report).await?;
        let is_reached = |index: &usize| (self.plan.object(*index).wave, self.plan.object(*index).group) <= up_to;
        let unchanged = (0..self.plan.objects.len()).filter(|index| self.plan.objects[*index].is_always_awaited);
        let unchanged: Vec<_> = unchanged.filter(is_reached).collect();
        each(unchanged.len(), CONCURRENCY, |at| self.watch_unchanged(unchanged[at], report))
            .try_collect::<()>()
            .await?;
        let standing = match until {
            Until::Ready => self.await_ready(|_| true, report).await.map(|_| Standing::Ready)?,
            Until::HookMayStart(turn) => self.admit_post_hook(&self.plan.hooks[turn], report).await?,
        };
        self.state().standing = standing;
        if standing == Standing::Ready {
            self.resume_parked(|_| true, report).await?;
        }
        Ok(())
    }

    async fn admit_post_hook(&self, turn: &HookTurn, report: &Report) -> Result<Standing> {
        let HookTurn { event, start, .. } = *turn;
        let mode = |watched: &Watched| start.mode.or(watched.post_hooks).unwrap_or(self.plan.post_hooks);
        let holds = |watched: &Watched| match mode(watched) {
            PostHooks::Auto => !(start.on_stall && watched.is_stalled()),
            PostHooks::AfterReady => true,
            PostHooks::AfterApply => false,
        };
        let unready = self.await_ready(holds, report).await.map_err(|error| {
            let is_held = |watched: &Arc<Watched>| mode(watched) == PostHooks::Auto && watched.is_stalled();
            if start.on_stall || event != Event::PostUpgrade || !self.watched().iter().any(is_held) {
                return error;
            }
            error.kind.error(format_args!(
                "{error}\nThe {event} hooks did not run. If the objects need them first, set `{}` to afterApply",
                Input::PostHooks
            ))
        })?;
        let mut standing = if unready.is_empty() { Standing::Ready } else { Standing::NotAwaited };
        if let Some(stalled) = unready.iter().find(|watched| mode(watched) == PostHooks::Auto) {
            report.info(format!(
                "starting the {event} hooks, as the objects have stalled and may be waiting for them ({})",
                summary(stalled)
            ));
            standing = Standing::Stalled;
        }
        if event == Event::PostInstall && standing != Standing::Ready {
            self.save(Note::InstallNeededHooks).await?;
        }
        Ok(standing)
    }

    /// Waits for the objects that are watched. Returns those that are unready but did not hold the wait.
    pub(super) async fn await_ready(
        &self,
        holds: impl Fn(&Watched) -> bool,
        report: &Report,
    ) -> Result<Vec<Arc<Watched>>> {
        let all = self.watched();
        let unready = self.notifier.wait(&all, &holds, self.timeout(), report).await?;
        if unready.is_empty() && self.notifier.recall_silent(&all) {
            return self.notifier.wait(&all, &holds, self.timeout(), report).await;
        }
        Ok(unready)
    }

    pub(super) async fn await_outside(&self, report: &Report) -> Result<()> {
        let (timeout, mut all) = (self.timeout(), Vec::new());
        for Outside { key, api_version, rule } in &self.plan.outside {
            let mut object = key.at(api_version);
            let scope = self.cluster.is_namespaced(&object.api_version, &object.kind).await;
            if scope.during(|| format!("look up the kind {}", object.kind))? == Some(false) {
                object.namespace = None;
            }
            let watched =
                Watched::start(&self.cluster, &object, rule, TrackOptions::default(), timeout, report).await?;
            self.notifier.attach(&watched);
            watched.tracker.follow_any();
            all.push(Arc::new(watched));
        }
        self.notifier.wait(&all, |_| true, timeout, report).await?;
        let exported = await_exports(&self.cluster, &self.plan.exports, timeout).await?;
        self.state().exported = exported;
        Ok(())
    }

    /// Starts to watch an object that this run has not written.
    async fn watch_unchanged(&self, index: usize, report: &Report) -> Result<()> {
        let is_settled = {
            let state = self.state();
            state.watched.contains_key(&index) || state.unrestored.contains_key(&index)
        };
        if is_settled {
            return Ok(());
        }
        let (object, watched) = (self.plan.object(index), self.watch(index, report).await?);
        // One that is gone by now is a Job that the cluster has collected, or else fails as deleted.
        let live = read(&self.cluster, object).await?;
        let has_run =
            self.held()?.writer.record().inventory.get(&object.key).is_some_and(|entry| entry.finished.is_some());
        if let Some(live) = live.as_ref().or(self.plan.objects[index].before.as_deref().filter(|_| !has_run)) {
            self.follow(index, watched, live);
        }
        Ok(())
    }

    /// `None` for an object that counts as ready once it is applied.
    pub(super) async fn watch(&self, index: usize, report: &Report) -> Result<Option<Watched>> {
        let (plan, planned) = (&self.plan, &self.plan.objects[index]);
        let Some(rule) = &planned.wait.rule else { return Ok(None) };
        let options = TrackOptions {
            installing: plan.revision.is_install,
            is_operator_new: planned.is_operator_new,
            ..TrackOptions::default()
        };
        let mut watched =
            Watched::start(&self.cluster, &plan.object(index).reference(), rule, options, self.timeout(), report)
                .await?;
        // The run that made the claim has said why it is not bound.
        if plan.object(index).key.is_claim()
            && planned.before.as_ref().is_some_and(|it| it["status"]["phase"] == "Pending")
        {
            watched.skip_note();
        }
        watched.post_hooks = planned.wait.post_hooks;
        watched.selector.take_if(|_| plan.rules.claimant.release.is_none());
        Ok(Some(watched))
    }

    pub(super) fn follow(&self, index: usize, watched: Option<Watched>, live: &Value) {
        let Some(watched) = watched else { return };
        self.notifier.attach(&watched);
        watched.tracker.applied(live);
        watched.restart_clock();
        self.state().watched.insert(index, Arc::new(watched));
    }

    /// Notes which objects are ready, and once that is saved, lets the cluster collect the Jobs that have ended.
    pub async fn settle_jobs(&self) -> Result<()> {
        let (watched, mut due) = {
            let state = self.state();
            (state.watched.clone(), state.lacking_ttl.clone())
        };
        due.retain(|index| watched.get(index).is_none_or(|watched| watched.is_ready() || watched.has_failed()));
        for (&index, watched) in watched.iter().filter(|(_, watched)| watched.is_ready()) {
            let has_run = self.plan.object(index).key.runs() && watched.tracker.latest().as_ref().is_some_and(has_run);
            self.note(Note::Ready { index, has_run });
        }
        let session = self.held()?;
        if !due.is_empty() {
            session.writer.save().await?;
        }
        for index in due {
            ttl::grant(&session.cluster, self.plan.object(index)).await?;
            self.state().lacking_ttl.remove(&index);
        }
        Ok(())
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
            failed = alarm => Err(explain(&[&failed], self.timeout()).await),
        }
    }

    /// The objects being awaited, in the revision's order.
    pub(super) fn watched(&self) -> Vec<Arc<Watched>> {
        self.state().watched.values().cloned().collect()
    }
}
