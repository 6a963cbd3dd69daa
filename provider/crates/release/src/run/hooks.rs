//! Runs the hooks of one event, for an install, an upgrade or a destroy alike.

use std::sync::Arc;
use std::time::Duration;

use davit_chart::Event;
use davit_cluster::{Propagation, TrackOptions};
use davit_plan::model::action::Cascade;
use davit_plan::model::digest;
use davit_plan::model::error::{Error, ErrorKind, Result};
use davit_plan::model::key::{annotation, has_failed, is_terminating, uid};
use davit_plan::model::object::Object;
use davit_plan::model::ownership::{DIGEST, Holder, is_hook};
use davit_plan::model::report::Report;
use davit_plan::model::revision::Revision;
use davit_plan::model::snapshot::Snapshot;
use davit_plan::plan::change::{ChangeRules, Subject};
use davit_plan::plan::steps::HookStep;
use davit_readiness::{Rule, has_run};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::live::address::Addressed;
use crate::live::apply::SendOptions;
use crate::live::during::During;
use crate::live::watch::Watched;
use crate::live::{read, ttl};
use crate::storage::session::Session;

/// How often a hook of another release is read while this one waits for its name.
const SHARED_NAME_POLL: Duration = Duration::from_millis(500);

pub struct EventRunner<'a> {
    pub session: &'a Session,
    pub revision: &'a Revision,
    pub event: Event,
    /// The plan's steps for the event.
    pub steps: Vec<&'a HookStep>,
    pub rules: ChangeRules,
    pub snapshot: &'a Snapshot,
}

impl EventRunner<'_> {
    /// Runs every hook of the event.
    pub async fn run_all(&self, report: &Report) -> Result<()> {
        for step in &self.steps {
            if let Err(error) = self.run(step, None, &report.about(self.object(step).key.title())).await {
                return Err(self.fail(step, error).await);
            }
        }
        self.finish().await
    }

    fn object(&self, step: &HookStep) -> &Object {
        &self.revision.hooks[step.index].object
    }

    /// Runs one hook to its end, or attaches to it if an interrupted run left it going.
    ///
    /// `rule` is how the user wants it awaited; without one only Jobs, Pods and CRDs are.
    pub async fn run(&self, step: &HookStep, rule: Option<Rule>, report: &Report) -> Result<()> {
        let (Self { session, event, .. }, object) = (self, self.object(step));
        let attempt = {
            let record = session.writer.record();
            if record.progress.is_done(*event, &object.key) {
                return Ok(());
            }
            record.progress.id.clone()
        };
        let stamp = stamp(&session.digest_key, &attempt, *event, object);
        let live = read::read(&session.cluster, object).await?;
        if object.key.is_crd() && live.as_ref().is_some_and(|live| self.rival(object, live).is_some()) {
            report.warning("it is left alone, as it belongs to something else");
            return Ok(());
        }
        self.enter(object).await?;

        let is_awaited = object.key.runs() || object.key.is_crd();
        let watched = match rule.or_else(|| is_awaited.then(Rule::default)) {
            Some(rule) => Some(self.watch(object, Rule { to_completion: true, ..rule }, report).await?),
            None => None,
        };
        let applied = match live {
            Some(live) if annotation(&live, DIGEST) == Some(&stamp) && is_alive(&live) => live,
            live => self.start(step, live, &stamp, report).await?,
        };
        let mut outcome = Ok(());
        if let Some(watched) = watched {
            watched.tracker.applied(&applied);
            watched.restart_clock();
            outcome = watched.wait(session.timeout, None, report).await.map(drop);
            watched.tracker.finish_logs().await;
            if outcome.is_err() && !watched.has_failed() {
                // Time that ran out while the cluster was out of reach says nothing about the hook.
                read::read(&session.cluster.with_patience(Duration::ZERO), object).await?;
            }
        }
        if object.key.runs() && outcome.is_ok() {
            session.writer.record().progress.finish(*event, &object.key);
            session.writer.save().await?;
        }
        // The outcome is the news. The end of the event makes up for a TTL that is missed here.
        let _ = ttl::grant(&session.cluster, object).await;
        outcome
    }

    /// Lists the hook's object before it exists, so that a destroy finds it whatever happens next.
    async fn enter(&self, object: &Object) -> Result<()> {
        let writer = &self.session.writer;
        if writer.record().inventory.contains_key(&object.key) {
            return Ok(());
        }
        writer.record().enter(object, true);
        writer.save().await
    }

    async fn watch(&self, object: &Object, rule: Rule, report: &Report) -> Result<Watched> {
        let (session, log) = (self.session, report.clone());
        let options = TrackOptions { on_log: Some(Arc::new(move |line| log.status(line))), ..TrackOptions::default() };
        Watched::start(&session.cluster, &object.reference(), &rule, options, session.timeout, report).await
    }

    fn rival(&self, object: &Object, live: &Value) -> Option<Holder> {
        let is_in_helms_record = self.snapshot.is_in_helms_record(&object.key);
        self.rules.rival(&Subject { is_in_helms_record, ..Subject::new(object, Some(live)) }, live)
    }

    /// Sends the hook. Another release's Job or Pod of the same name gets to end first.
    async fn start(&self, step: &HookStep, mut live: Option<Value>, stamp: &str, report: &Report) -> Result<Value> {
        let (session, object) = (self.session, self.object(step));
        let deadline = Instant::now() + session.timeout;
        loop {
            if let Some(holder) = live.as_ref().and_then(|live| self.rival(object, live)) {
                return Err(holder.refusal(&object.key));
            }
            let is_in_helms_record = self.snapshot.is_in_helms_record(&object.key);
            let holder = live.as_ref().map(|live| session.claimant.holder_given(live, is_in_helms_record));
            let is_going = object.key.runs()
                && live.as_ref().is_some_and(|live| is_hook(live) && is_alive(live) && !has_run(live));
            let outcome = match holder.filter(|holder| is_going && *holder != Holder::Us) {
                Some(holder) => {
                    let (title, holder) = (object.key.title(), holder.describe());
                    report.status(format!("waiting for the hook of {holder} that has its name"));
                    Err(ErrorKind::Ownership.error(format_args!("{title} is still running as a hook of {holder}")))
                }
                None => self.send(step, live.as_ref(), stamp, report).await,
            };
            match outcome {
                Err(error) if error.kind == ErrorKind::Ownership && Instant::now() < deadline => {}
                outcome => return outcome,
            }
            sleep(SHARED_NAME_POLL).await;
            live = read::read(&session.cluster, object).await?;
        }
    }

    async fn send(&self, step: &HookStep, live: Option<&Value>, stamp: &str, report: &Report) -> Result<Value> {
        let (session, object) = (self.session, self.object(step));
        let terms = Default::default();
        let applier = session.applier(&terms, report);
        if let Some(live) = live.filter(|_| step.is_renewed) {
            // An earlier attempt's pods must not go on working beside the new ones.
            let is_working = object.key.runs() && live["status"]["active"].as_u64().is_some_and(|pods| pods > 0);
            let cascade = if is_working { Cascade::Foreground } else { Cascade::Background };
            applier.clear(object, live, cascade, Instant::now() + session.timeout).await?;
        }
        let options = SendOptions { timeout: session.timeout, adopts: false, examined: live, replacement: None };
        match self.amended(object) {
            Some((amended, digest)) => applier.send(&amended, &digest, options).await,
            None => applier.send(ttl::withheld(object).as_ref().unwrap_or(object), stamp, options).await,
        }
    }

    /// A hook that follows the ordinary object of its name amends it. That keeps its digest, and so reads as applied.
    fn amended(&self, hook: &Object) -> Option<(Object, String)> {
        let follows = matches!(self.event, Event::PostInstall | Event::PostUpgrade | Event::Test | Event::PreDelete);
        let ordinary = self.revision.objects.iter().find(|object| object.key == hook.key);
        let mut amended = ordinary.filter(|_| follows && !hook.key.runs())?.clone();
        overlay(&mut amended.manifest.value, &hook.manifest.value);
        let digest = self.session.writer.record().inventory.get(&hook.key)?.digest.clone();
        Some((amended, digest))
    }

    /// Ends the event after its last hook, deleting those that ask for it.
    pub async fn finish(&self) -> Result<()> {
        let writer = &self.session.writer;
        if self.steps.is_empty() || writer.record().progress.events.contains(&self.event) {
            return Ok(());
        }
        self.delete_succeeded(&self.steps).await?;
        self.grant_missed_ttls().await?;
        writer.record().progress.events.insert(self.event);
        writer.save().await
    }

    /// A run may have ended between recording a hook's outcome and giving it its TTL.
    async fn grant_missed_ttls(&self) -> Result<()> {
        let Session { cluster, claimant, .. } = self.session;
        let is_missed = |live: Value| claimant.holder(&live) == Holder::Us && live.pointer(ttl::POINTER).is_none();
        for step in &self.steps {
            let object = self.object(step);
            if ttl::of(object).is_some() && read::read(cluster, object).await?.is_some_and(is_missed) {
                ttl::grant(cluster, object).await?;
            }
        }
        Ok(())
    }

    /// Cleans up after the hook of `step` has failed, and says that it was a hook that did.
    pub async fn fail(&self, step: &HookStep, error: Error) -> Error {
        let place = self.steps.iter().position(|other| other.index == step.index).unwrap_or_default();
        if error.kind == ErrorKind::NotReady {
            // The hook's failure is the news. What cannot be deleted now is replaced on the next run.
            if step.is_deleted_on_failure {
                let _ = self.delete(self.object(step)).await;
            }
            let _ = self.delete_succeeded(&self.steps[..place]).await;
        }
        error.kind.error(format_args!("{} hook: {error}", self.event))
    }

    async fn delete_succeeded(&self, steps: &[&HookStep]) -> Result<()> {
        for step in steps.iter().rev() {
            if step.is_deleted_on_success {
                self.delete(self.object(step)).await?;
            }
        }
        Ok(())
    }

    async fn delete(&self, object: &Object) -> Result<()> {
        let Session { cluster, claimant, .. } = self.session;
        let is_ours = |live: &Value| claimant.holder(live) == Holder::Us && is_hook(live);
        let Some(live) = read::read(cluster, object).await?.filter(is_ours) else { return Ok(()) };
        let deleted = cluster.delete(&object.reference(), Some(uid(&live)), Propagation::Background).await;
        deleted.during(|| format!("delete the hook {}", object.key.title()))
    }
}

/// The digest that tells a hook's object of this attempt and event from any other of its name.
pub fn stamp(digest_key: &str, attempt: &str, event: Event, hook: &Object) -> String {
    digest::keyed(digest_key, &(attempt, event, &hook.manifest.value))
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
