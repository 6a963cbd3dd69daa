//! The steps between objects: hooks, and the waits that end a phase.

use std::sync::Arc;

use davit_chart::Event;
use davit_schema::PostHooks;
use futures::{StreamExt, TryStreamExt, stream};

use super::Run;
use crate::live::read::CONCURRENCY;
use crate::live::watch::{Watched, summary};
use crate::run::hooks::EventRunner;
use crate::storage::session::Session;
use davit_plan::model::action::Action;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::kinds::Group;
use davit_plan::model::report::{Report, Scrubber};
use davit_plan::model::revision::{HookObject, Revision};
use davit_plan::plan::phases::{Phase, Slot, Work};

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

    /// Runs the hook at `index`.
    pub async fn hook(&self, event: Event, index: usize, report: &Report) -> Result<()> {
        let report = self.report(report);
        self.step(async {
            let (session, transformed) = (self.session(&report).await?, self.with_transformed_hooks());
            let revision = transformed.as_ref().unwrap_or(&self.plan.revision);
            let hook = &revision.hooks[index];
            if !self.is_hook_pending(event, index) {
                return Ok(());
            }
            let is_stalled = match event {
                Event::PostInstall | Event::PostUpgrade => {
                    self.admit_post_hook(event, index, &report).await? == Objects::Stalled
                }
                Event::Test => self.await_ready(u32::MAX, |_| true, &report).await.map(|_| false)?,
                _ => false,
            };
            let runner = self.runner(session, revision, event);
            let mut result = self.run_hook(&runner, hook, &report).await;
            if let Some(first) = result.clone().err().filter(|error| is_stalled && error.kind == ErrorKind::NotReady) {
                report.info("it failed while objects were unready, and gets one more try if they turn ready");
                result = match self.await_ready(u32::MAX, |_| true, &report).await {
                    Ok(_) => self.run_hook(&runner, hook, &report).await,
                    Err(unready) => Err(first.kind.error(format_args!("{first}\n{unready}"))),
                };
            }
            match result {
                Ok(()) => Ok(()),
                Err(error) => Err(runner.fail(index, &hook.object, error).await),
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
            let is_post = |next: &&Phase| matches!(next.work, Work::Hooks { slot: Slot::Post, .. });
            let mut hooks = next.filter(is_post).map(Phase::due_hooks).unwrap_or_default().into_iter();
            let objects = match hooks.find(|(event, hook)| self.is_hook_pending(*event, *hook)) {
                Some((event, hook)) => self.admit_post_hook(event, hook, &report).await?,
                None => self.await_ready(wave, |_| true, &report).await.map(|_| Objects::Ready)?,
            };
            // Old pods may need the old objects for as long as the new pods are not ready.
            if objects == Objects::Ready && !next.is_some_and(|next| matches!(next.work, Work::Objects { .. })) {
                self.prune(session, |_, _| true, &report).await?;
            }
            Ok(())
        })
        .await
    }

    fn runner<'a>(&self, session: &'a Session, revision: &'a Revision, event: Event) -> EventRunner<'a> {
        EventRunner { session, revision, event, adopts: self.plan.spec.adopts() }
    }

    async fn run_hook(&self, runner: &EventRunner<'_>, hook: &HookObject, report: &Report) -> Result<()> {
        let rule = self.plan.spec.rules.for_object(&hook.object)?.rule;
        let custom = rule.filter(|rule| !rule.success.is_empty() || !rule.failure.is_empty());
        // A transform may have put in secrets that the plan does not know.
        let scrubber = Scrubber::new([], [&hook.object.manifest]);
        let result = self.unless_another_fails(runner.run(hook, custom, &scrubber.report(report))).await;
        // What the hook has made possible gets its own time to happen.
        self.watched().iter().for_each(|watched| watched.restart_clock());
        result.map_err(|error| scrubber.error(error))
    }

    /// Waits until the post hook at `index` may start.
    async fn admit_post_hook(&self, event: Event, index: usize, report: &Report) -> Result<Objects> {
        let own = self.post_hook_mode(event, index)?;
        let general = self.plan.spec.inputs.post_hooks.unwrap_or_default();
        if let Some((mode, objects)) = self.state().post_hook_gate
            && mode == own.unwrap_or(general)
        {
            return Ok(objects);
        }
        let mode = |watched: &Watched| own.or(watched.post_hooks).unwrap_or(general);
        let holds = |watched: &Watched| match mode(watched) {
            PostHooks::Auto => !watched.is_stalled(),
            PostHooks::AfterReady => true,
            PostHooks::AfterApply => false,
        };
        let unready = self.await_ready(u32::MAX, holds, report).await?;
        let mut objects = if unready.is_empty() { Objects::Ready } else { Objects::NotAwaited };
        if let Some(stalled) = unready.iter().find(|watched| mode(watched) == PostHooks::Auto) {
            report.info(format!(
                "starting the {event} hooks, as the objects have stalled and may be waiting for them ({})",
                summary(stalled)
            ));
            objects = Objects::Stalled;
        }
        self.state().post_hook_gate = Some((own.unwrap_or(general), objects));
        Ok(objects)
    }

    /// The hook's own choice. An account or a ConfigMap hurries along with the Job that follows it, but does not wait
    /// with it: the objects may need it too.
    fn post_hook_mode(&self, event: Event, index: usize) -> Result<Option<PostHooks>> {
        let revision = &self.plan.revision;
        for hook in revision.hooks_at(event).into_iter().skip_while(|other| *other != index) {
            let object = &revision.hooks[hook].object;
            let mode = self.plan.spec.rules.for_object(object)?.post_hooks;
            if mode.is_some() || object.group > Group::Config {
                let general = self.plan.spec.inputs.post_hooks.unwrap_or_default();
                return Ok(mode.filter(|mode| hook == index || patience(*mode) <= patience(general)));
            }
        }
        Ok(None)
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
            let starts: Vec<_> = objects.map(|(index, _)| self.watch_unchanged(index, report)).collect();
            stream::iter(starts).buffer_unordered(CONCURRENCY).try_collect::<()>().await?;
        }
        let (all, timeout) = (self.watched(), self.plan.spec.timeout());
        let unready = self.notifier.wait(&all, &holds, timeout, report).await?;
        if unready.is_empty() && self.notifier.recall_silent(&all) {
            return self.notifier.wait(&all, &holds, timeout, report).await;
        }
        Ok(unready)
    }
}

fn patience(mode: PostHooks) -> u8 {
    match mode {
        PostHooks::AfterApply => 0,
        PostHooks::Auto => 1,
        PostHooks::AfterReady => 2,
    }
}
