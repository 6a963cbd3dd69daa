//! The steps that run hooks, at whichever event.

use std::sync::Arc;
use std::time::Duration;

use davit_chart::Event;
use davit_cluster::TrackOptions;
use davit_plan::model::action::Action;
use davit_plan::model::digest;
use davit_plan::model::error::{Error, ErrorKind, Result};
use davit_plan::model::key::{Key, annotation, has_failed, is_terminating, text, uid};
use davit_plan::model::object::Object;
use davit_plan::model::ownership::{DIGEST, Holder, is_hook};
use davit_plan::model::report::Report;
use davit_plan::plan::change::Subject;
use davit_plan::plan::deletion::{Cascade, Permit};
use davit_plan::plan::hooks::stamp;
use davit_plan::plan::journal::Note;
use davit_plan::plan::steps::HookTurn;
use davit_readiness::has_run;
use futures::FutureExt;
use futures::future::join_all;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::Executor;
use super::apply::Write;
use super::wait::Standing;
use crate::live::address::{Addressed, Versioned};
use crate::live::during::During;
use crate::live::pods::{has_given_up, is_working};
use crate::live::read::read;
use crate::live::watch::Watched;
use crate::live::{remove, ttl};
use crate::storage::store::read_head;

/// How often a hook of another release or of an earlier run is read while this one waits for it.
const POLL: Duration = Duration::from_millis(500);

/// How many workloads' logs the error of a failed test shows.
const MOST_APPLICATIONS: usize = 3;

impl Executor {
    pub(super) async fn await_unfinished_hooks(&self, report: &Report) -> Result<()> {
        let deadline = Instant::now() + self.timeout();
        for hook in &self.plan.unfinished_hooks {
            let key = Key::of(hook);
            let (reference, title) = (key.at(text(hook, "/apiVersion")), key.title());
            while let Some(live) = self.cluster.get(&reference).await.during(|| format!("read {title}"))?
                && uid(&live) == uid(hook)
                && !has_run(&live)
                && is_working(&self.cluster, &live).await?
            {
                if Instant::now() >= deadline {
                    return Err(ErrorKind::NotReady.error(format_args!(
                        "the hook {title} is still running, and no other hook or rollback starts beside it. Run again \
                         when it has ended, or stop it with: kubectl delete {} {} --namespace {}",
                        key.kind.to_lowercase(),
                        key.name,
                        key.namespace
                    )));
                }
                report.status(format!("waiting for the earlier hook {title} to end"));
                sleep(POLL).await;
            }
        }
        Ok(())
    }

    pub(super) async fn hook(&self, turn: &HookTurn, report: &Report) -> Result<()> {
        if !turn.is_pending {
            return Ok(());
        }
        report.status(format!("running as a {} hook", turn.event));
        let run = async || {
            let result = self.unless_another_fails(self.run_hook(turn, report).boxed()).await;
            // What the hook has made possible gets its own time to happen.
            self.watched().iter().for_each(|watched| watched.restart_clock());
            result
        };
        let is_stalled = self.state().standing == Standing::Stalled;
        let mut result = run().await;
        if let Some(first) = result.clone().err().filter(|error| is_stalled && error.kind == ErrorKind::NotReady) {
            report.info("it failed while objects were unready, and gets one more try if they turn ready");
            result = match self.await_ready(|_| true, report).await {
                Ok(_) => run().await,
                Err(unready) => Err(first.kind.error(format_args!("{first}\n{unready}"))),
            };
        }
        match result {
            Ok(()) => Ok(()),
            Err(error) => Err(self.fail_hook(turn, error).await),
        }
    }

    /// Runs one hook to its end.
    async fn run_hook(&self, turn: &HookTurn, report: &Report) -> Result<()> {
        let (session, object) = (self.held()?, self.plan.hook_object(turn));
        let attempt = session.writer.record().progress.id.clone();
        let stamp = stamp(&self.plan.rules.digest_key, &attempt, turn.event, object);
        let mut watched = None;
        if let Some(rule) = &turn.rule {
            let log = report.clone();
            let options =
                TrackOptions { on_log: Some(Arc::new(move |line| log.status(line))), ..TrackOptions::default() };
            watched = Some(
                Watched::start(&session.cluster, &object.reference(), rule, options, self.timeout(), report).await?,
            );
        }
        // The create of a Job or Pod that the plan found missing tells as well as a read whether its name is still free.
        let is_first = self.state().started_hooks.insert(object.key.clone());
        let is_missing = is_first && turn.before.is_none() && object.key.runs();
        let live = if is_missing { None } else { read(&session.cluster, object).await? };
        if object.key.is_crd() && live.as_ref().is_some_and(|live| self.rival(turn, live).is_some()) {
            report.warning("it is left alone, as it belongs to something else");
            return Ok(());
        }
        let mut applied = self.start_hook(turn, live, &stamp, report).await?;
        let mut outcome = Ok(());
        if let Some(watched) = watched {
            watched.tracker.applied(&applied);
            watched.restart_clock();
            outcome = watched.wait(self.timeout(), None, report).await.map(drop);
            watched.tracker.finish_logs().await;
            applied = watched.tracker.latest().unwrap_or(applied);
            if outcome.is_err() && !watched.has_failed() {
                // Time that ran out while the cluster was out of reach says nothing about the hook.
                read(&session.cluster.with_patience(Duration::ZERO), object).await?;
            }
        }
        if object.key.runs() && outcome.is_ok() {
            self.save(Note::HookSucceeded(turn.event, &object.key)).await?;
        }
        if turn.cleans_on_success.is_some() && ttl::of(object).is_none() {
            self.state().ended_hooks.insert(object.key.clone(), applied);
        }
        // A failure here must not hide the hook's outcome. The end of the event makes up for a TTL that is missed.
        let _ = ttl::grant(&session.cluster, object).await;
        outcome
    }

    fn rival(&self, turn: &HookTurn, live: &Value) -> Option<Holder> {
        let subject = Subject::new(self.plan.hook_object(turn), Some(live));
        self.plan.rules.rival(&Subject { is_in_helms_record: turn.is_in_helms_record, ..subject }, live)
    }

    /// Sends the hook, or attaches to it if an interrupted run left it going. Another release's Job or Pod of the same
    /// name gets to end first.
    async fn start_hook(
        &self,
        turn: &HookTurn,
        mut live: Option<Value>,
        stamp: &str,
        report: &Report,
    ) -> Result<Value> {
        let (session, object) = (self.held()?, self.plan.hook_object(turn));
        let deadline = Instant::now() + self.timeout();
        loop {
            if let Some(going) = live.as_ref().filter(|live| annotation(live, DIGEST) == Some(stamp) && is_alive(live))
                && !has_given_up(&self.cluster, going).await?
            {
                return Ok(going.clone());
            }
            if let Some(holder) = live.as_ref().and_then(|live| self.rival(turn, live)) {
                return Err(holder.refusal(&object.key));
            }
            let holder = live.as_ref().map(|live| session.claimant.holder_given(live, turn.is_in_helms_record));
            let is_going = object.key.runs()
                && live.as_ref().is_some_and(|live| is_hook(live) && is_alive(live) && !has_run(live));
            let outcome = match holder.filter(|holder| is_going && *holder != Holder::Us) {
                Some(holder) => {
                    let (title, holder) = (object.key.title(), holder.describe());
                    report.status(format!("waiting for the hook of {holder} that has its name"));
                    Err(ErrorKind::Ownership.error(format_args!("{title} is still running as a hook of {holder}")))
                }
                None => self.send_hook(turn, live.as_ref(), stamp, report).await,
            };
            match outcome {
                Ok(Some(sent)) => return Ok(sent),
                Ok(None) if Instant::now() < deadline => {}
                Ok(None) => {
                    let title = object.key.title();
                    return Err(ErrorKind::Ownership.error(format_args!("something else keeps making {title}")));
                }
                Err(error) if error.kind == ErrorKind::Ownership && Instant::now() < deadline => sleep(POLL).await,
                Err(error) => return Err(error),
            }
            live = read(&session.cluster, object).await?;
        }
    }

    /// `None` if a Job or Pod has appeared under its name.
    async fn send_hook(
        &self,
        turn: &HookTurn,
        live: Option<&Value>,
        stamp: &str,
        report: &Report,
    ) -> Result<Option<Value>> {
        let (hook, mut examined) = (self.plan.hook_object(turn), live);
        if let Some((permit, live)) = turn.renews.as_ref().zip(live) {
            report.status("waiting for the old object to go");
            remove::delete(&self.held()?.cluster, permit, live, Some(self.timeout())).await?;
            examined = None;
        }
        let (object, digest) =
            self.amended(turn).unwrap_or_else(|| (ttl::withheld(hook).unwrap_or_else(|| hook.clone()), stamp.into()));
        let (options, must_be_new) = (&Default::default(), examined.is_none() && hook.key.runs());
        let write = Write {
            object: &object,
            digest: &digest,
            options,
            examined,
            must_be_new,
            replacement: None,
            may_park: false,
        };
        self.send(write, report).await
    }

    /// A hook that follows the ordinary object of its name amends it. That keeps its digest, and so reads as applied.
    fn amended(&self, turn: &HookTurn) -> Option<(Object, String)> {
        let follows = matches!(turn.event, Event::PostInstall | Event::PostUpgrade | Event::Test | Event::PreDelete);
        let hook = Some(self.plan.hook_object(turn)).filter(|hook| follows && !hook.key.runs())?;
        let mut amended = self.plan.revision.sent_objects().find(|object| object.key == hook.key)?.clone();
        overlay(&mut amended.manifest.value, &hook.manifest.value);
        let digest = self.session()?.writer.record().inventory.get(&hook.key)?.digest.clone();
        Some((amended, digest))
    }

    /// Ends the event after its last hook, deleting those that ask for it.
    pub(super) async fn end_hooks(&self, event: Event) -> Result<()> {
        let (session, turns) = (self.held()?, self.plan.hooks_at(event));
        if session.writer.record().progress.events.contains(&event) {
            return Ok(());
        }
        self.clean_succeeded(&turns).await?;
        // A run may have ended between recording a hook's outcome and giving it its TTL.
        let is_missed =
            |live: Value| session.claimant.holder(&live) == Holder::Us && live.pointer(ttl::POINTER).is_none();
        for turn in &turns {
            let object = self.plan.hook_object(turn);
            if ttl::of(object).is_some() && read(&session.cluster, object).await?.is_some_and(is_missed) {
                ttl::grant(&session.cluster, object).await?;
            }
        }
        // Each Job and Pod is on record as done already, so an event of only those can wait for the next write.
        let is_saved = turns.iter().all(|turn| self.plan.hook_object(turn).key.runs());
        self.note(Note::HooksEnded(event));
        if is_saved { Ok(()) } else { session.writer.save().await }
    }

    /// Cleans up after a hook has failed, and says that it was a hook that did.
    async fn fail_hook(&self, turn: &HookTurn, error: Error) -> Error {
        let turns = self.plan.hooks_at(turn.event);
        if error.kind == ErrorKind::NotReady {
            // A failure here must not hide the hook's own. What cannot be deleted now is replaced on the next run.
            let _ = self.clean(turn.cleans_on_failure.as_ref()).await;
            let _ = self
                .clean_succeeded(&turns[..turns.iter().position(|it| it.index == turn.index).unwrap_or_default()])
                .await;
        }
        let mut error = error.kind.error(format_args!("{} hook: {error}", turn.event));
        if turn.event == Event::Test && error.kind == ErrorKind::NotReady {
            error.message += &self.application_logs().await;
        }
        // An outage is an interruption, from which the next destroy carries on.
        let impatient = self.cluster.with_patience(Duration::ZERO);
        if self.plan.action != Action::Destroy
            || (error.kind == ErrorKind::Cluster && read_head(&impatient, &self.plan.release).await.is_err())
        {
            return error;
        }
        self.note(Note::HooksAbandoned(turn.event, digest::token().unwrap_or_default()));
        error.kind.error(format_args!("{error}\nTo destroy without hooks, set DAVIT_SKIP_HOOKS=1"))
    }

    /// A test often sees only a status code, and a rollback deletes the pods whose logs hold the cause.
    async fn application_logs(&self) -> String {
        let (all, sent) = {
            let state = self.state();
            (state.watched.clone(), state.sent.clone())
        };
        let mut workloads: Vec<_> =
            all.iter().filter(|(index, _)| self.plan.object(**index).key.group == "apps").collect();
        workloads.sort_by_key(|(index, _)| !sent.contains(index));
        let logs = workloads.iter().take(MOST_APPLICATIONS).map(async |(_, watched)| {
            let lines = watched.tracker.application_log().await;
            lines
                .iter()
                .enumerate()
                .map(|(at, line)| if at == 0 { format!("\n{}, {line}", watched.title) } else { format!("\n{line}") })
                .collect::<String>()
        });
        join_all(logs.collect::<Vec<_>>()).await.concat()
    }

    async fn clean_succeeded(&self, turns: &[&HookTurn]) -> Result<()> {
        for turn in turns.iter().rev() {
            self.clean(turn.cleans_on_success.as_ref()).await?;
        }
        Ok(())
    }

    async fn clean(&self, permit: Option<&Permit>) -> Result<()> {
        let Some(permit) = permit else { return Ok(()) };
        let (session, seen) = (self.held()?, self.state().ended_hooks.remove(permit.key()));
        // Only a Job whose pods still work is worth waiting for.
        let patience = |live| (permit.cascade(live) == Cascade::Foreground).then(|| self.timeout());
        if let Some(seen) = seen.as_ref().filter(|seen| permit.is_for(seen, &session.claimant))
            && remove::delete_unchanged(&session.cluster, permit, seen, patience(seen)).await?
        {
            return Ok(());
        }
        let Some(live) = &self.find(permit).await? else { return Ok(()) };
        remove::delete(&session.cluster, permit, live, patience(live)).await
    }
}

fn overlay(base: &mut Value, top: &Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            top.iter().for_each(|(name, value)| overlay(base.entry(name).or_insert(Value::Null), value));
        }
        (base, top) => *base = top.clone(),
    }
}

fn is_alive(live: &Value) -> bool {
    !has_failed(live) && !is_terminating(live)
}
