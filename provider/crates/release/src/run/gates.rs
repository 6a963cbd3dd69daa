//! The steps between objects: hooks, and the waits that end a phase.

use std::sync::Arc;

use davit_chart::Event;
use davit_schema::PostHooks;
use futures::{FutureExt, TryStreamExt};

use super::Run;
use crate::live::concurrent::{CONCURRENCY, each};
use crate::live::watch::{Watched, summary};
use crate::run::hooks::EventRunner;
use crate::storage::session::Session;
use davit_plan::model::action::Action;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::input::Input;
use davit_plan::model::report::{Report, Scrubber};
use davit_plan::model::revision::Revision;
use davit_plan::plan::steps::{HookStart, HookStep, Phase, Work};

/// How the release's objects stood when a hook was let through.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Objects {
    Ready,
    /// Some are unready, and the user has said not to wait for them.
    NotAwaited,
    /// Some are unready, and it is only a guess that they wait for the hook.
    Stalled,
}

impl Run {
    /// Whether the hook still has to run, or did so in the attempt that this run resumes.
    pub fn is_hook_pending(&self, event: Event, index: usize) -> bool {
        let (plan, key) = (&self.plan, &self.plan.revision.hooks[index].object.key);
        !(plan.resumes_attempt() && plan.record().is_some_and(|record| record.progress.is_done(event, key)))
    }

    /// Runs one of the plan's hooks.
    pub async fn hook(&self, event: Event, step: &HookStep, report: &Report) -> Result<()> {
        let (index, report) = (step.index, self.report(report));
        self.step(async {
            let (session, transformed) = (self.session(&report).await?, self.with_transformed_hooks());
            let revision = transformed.as_ref().unwrap_or(&self.plan.revision);
            if !self.is_hook_pending(event, index) {
                return Ok(());
            }
            let is_stalled = match event {
                Event::PostInstall | Event::PostUpgrade => {
                    self.admit_post_hook(event, step.start, &report).await? == Objects::Stalled
                }
                Event::Test => self.await_ready(u32::MAX, |_| true, &report).await.map(|_| false)?,
                _ => false,
            };
            let runner = self.runner(session, revision, event);
            let mut result = self.run_hook(&runner, step, &report).await;
            if let Some(first) = result.clone().err().filter(|error| is_stalled && error.kind == ErrorKind::NotReady) {
                report.info("it failed while objects were unready, and gets one more try if they turn ready");
                result = match self.await_ready(u32::MAX, |_| true, &report).await {
                    Ok(_) => self.run_hook(&runner, step, &report).await,
                    Err(unready) => Err(first.kind.error(format_args!("{first}\n{unready}"))),
                };
            }
            match result {
                Ok(()) => Ok(()),
                Err(error) => Err(runner.fail(step, error).await),
            }
        })
        .await
    }

    /// Ends the phase at `index`: cleans up after its hooks, or waits for its wave.
    pub async fn pass(&self, index: usize, report: &Report) -> Result<()> {
        let (phase, report) = (&self.plan.phases[index], self.report(report));
        if !phase.has_gate() || (self.plan.action == Action::Keep && !self.is_open()) {
            return Ok(());
        }
        self.step(async {
            let session = self.session(&report).await?;
            let wave = match &phase.work {
                Work::Hooks { event, .. } => {
                    let transformed = self.with_transformed_hooks();
                    let revision = transformed.as_ref().unwrap_or(&self.plan.revision);
                    return self.runner(session, revision, *event).finish().await;
                }
                Work::Objects { wave, .. } => *wave,
            };
            self.prune_workloads(session, &report).await?;
            let next = self.plan.phases.get(index + 1);
            let mut hooks = next.filter(|next| next.holds_post_hooks()).into_iter().flat_map(Phase::due_hooks);
            let pending = hooks.find(|(event, hook)| self.is_hook_pending(*event, hook.index));
            let pending = pending.map(|(event, hook)| (event, hook.start));
            let objects = match pending {
                Some((event, start)) => self.admit_post_hook(event, start, &report).await?,
                None => self.await_ready(wave, |_| true, &report).await.map(|_| Objects::Ready)?,
            };
            // Old pods may need the old objects for as long as the new pods are not ready.
            if objects == Objects::Ready && !next.is_some_and(|next| matches!(next.work, Work::Objects { .. })) {
                self.prune(session, &report).await?;
            }
            Ok(())
        })
        .await
    }

    fn runner<'a>(&'a self, session: &'a Session, revision: &'a Revision, event: Event) -> EventRunner<'a> {
        let (steps, rules, snapshot) = (self.plan.hooks_at(event), self.plan.planner().rules, &self.plan.snapshot);
        EventRunner { session, revision, event, steps, rules, snapshot }
    }

    async fn run_hook(&self, runner: &EventRunner<'_>, step: &HookStep, report: &Report) -> Result<()> {
        let hook = &runner.revision.hooks[step.index];
        let rule = self.plan.spec.rules.for_object(&hook.object)?.rule;
        let custom = rule.filter(|rule| !rule.success.is_empty() || !rule.failure.is_empty());
        // A transform may have put in secrets that the plan does not know.
        let scrubber = Scrubber::new([], [&hook.object.manifest]);
        let result = self.unless_another_fails(runner.run(step, custom, &scrubber.report(report)).boxed()).await;
        // What the hook has made possible gets its own time to happen.
        self.watched().iter().for_each(|watched| watched.restart_clock());
        result.map_err(|error| scrubber.error(error))
    }

    /// Waits until a post hook may start.
    async fn admit_post_hook(&self, event: Event, start: HookStart, report: &Report) -> Result<Objects> {
        let general = self.plan.spec.inputs.post_hooks.unwrap_or_default();
        let gate = HookStart { mode: start.mode.or(Some(general)), ..start };
        if let Some((_, objects)) = self.state().post_hook_gate.filter(|(passed, _)| *passed == gate) {
            return Ok(objects);
        }
        let mode = |watched: &Watched| start.mode.or(watched.post_hooks).unwrap_or(general);
        let holds = |watched: &Watched| match mode(watched) {
            PostHooks::Auto => !(start.on_stall && watched.is_stalled()),
            PostHooks::AfterReady => true,
            PostHooks::AfterApply => false,
        };
        let unready = self.await_ready(u32::MAX, holds, report).await.map_err(|error| {
            let is_held = |watched: &Arc<Watched>| mode(watched) == PostHooks::Auto && watched.is_stalled();
            if start.on_stall || event != Event::PostUpgrade || !self.watched().iter().any(is_held) {
                return error;
            }
            error.kind.error(format_args!(
                "{error}\nThe {event} hooks did not run. If the objects need them first, set `{}` to afterApply",
                Input::PostHooks
            ))
        })?;
        let mut objects = if unready.is_empty() { Objects::Ready } else { Objects::NotAwaited };
        if let Some(stalled) = unready.iter().find(|watched| mode(watched) == PostHooks::Auto) {
            report.info(format!(
                "starting the {event} hooks, as the objects have stalled and may be waiting for them ({})",
                summary(stalled)
            ));
            objects = Objects::Stalled;
        }
        if event == Event::PostInstall && objects != Objects::Ready {
            let writer = &self.session(report).await?.writer;
            if writer.record().install_needed_hooks.replace(true) != Some(true) {
                writer.save().await?;
            }
        }
        self.state().post_hook_gate = Some((gate, objects));
        Ok(objects)
    }

    /// Waits for the objects of the waves up to `wave`. Returns those that are unready but did not hold the wait.
    pub(super) async fn await_ready(
        &self,
        wave: u32,
        holds: impl Fn(&Watched) -> bool,
        report: &Report,
    ) -> Result<Vec<Arc<Watched>>> {
        // A repair answers only for the objects that it has sent.
        if self.plan.action != Action::Keep {
            let objects = self.plan.revision.objects.iter().enumerate().filter(|(_, object)| object.wave <= wave);
            let due: Vec<_> = objects.map(|(index, _)| index).collect();
            each(due.len(), CONCURRENCY, |at| self.watch_unchanged(due[at], report)).try_collect::<()>().await?;
        }
        self.replace_misfit_pods(wave, report).await?;
        let (all, timeout) = (self.watched(), self.plan.spec.timeout());
        let unready = self.notifier.wait(&all, &holds, timeout, report).await?;
        if unready.is_empty() && self.notifier.recall_silent(&all) {
            return self.notifier.wait(&all, &holds, timeout, report).await;
        }
        Ok(unready)
    }
}
