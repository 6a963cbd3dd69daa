//! Runs the hooks of one event, for an install, an upgrade or a destroy alike.

use std::sync::Arc;
use std::time::Duration;

use davit_chart::{DeletePolicy, Event};
use davit_cluster::{Propagation, TrackOptions};
use davit_readiness::Rule;
use serde_json::Value;
use tokio::time::Instant;

use crate::live::address::Addressed;
use crate::live::apply::SendOptions;
use crate::live::during::During;
use crate::live::read::{self};
use crate::live::ttl;
use crate::live::watch::Watched;
use crate::storage::session::Session;
use davit_plan::model::digest;
use davit_plan::model::error::{Error, ErrorKind, Result};
use davit_plan::model::key::has_failed;
use davit_plan::model::key::{Key, annotation, uid};
use davit_plan::model::object::Object;
use davit_plan::model::ownership::{DIGEST, Holder, is_hook_leftover};
use davit_plan::model::report::Report;
use davit_plan::model::revision::{HookObject, Revision};

pub struct EventRunner<'a> {
    pub session: &'a Session,
    pub revision: &'a Revision,
    pub event: Event,
    pub adopts: bool,
}

impl EventRunner<'_> {
    /// Runs every hook of the event.
    pub async fn run_all(&self, report: &Report) -> Result<()> {
        for index in self.revision.hooks_at(self.event) {
            let hook = &self.revision.hooks[index];
            if let Err(error) = self.run(hook, None, &report.about(hook.object.key.title())).await {
                return Err(self.fail(index, &hook.object, error).await);
            }
        }
        self.finish().await
    }

    /// Runs one hook to its end, or attaches to it if an interrupted run left it going.
    ///
    /// `rule` is how the user wants it awaited; without one only Jobs, Pods and CRDs are.
    pub async fn run(&self, hook: &HookObject, rule: Option<Rule>, report: &Report) -> Result<()> {
        let (Self { session, event, .. }, object) = (self, &hook.object);
        let attempt = {
            let record = session.writer.record();
            if record.progress.is_done(*event, &object.key) {
                return Ok(());
            }
            record.progress.id.clone()
        };
        let stamp = digest::keyed(&session.digest_key, &(attempt, event, &object.manifest.value));
        let live = read::read(&session.cluster, object).await?;
        if let Some(live) = &live
            && object.key.is_crd()
            && session.claimant.holder(live) != Holder::Us
            && !self.adopts
        {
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
            live => self.start(hook, live, &stamp, report).await?,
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
        let options = TrackOptions { installing: false, on_log: Some(Arc::new(move |line| log.status(line))) };
        Watched::start(&session.cluster, &object.reference(), &rule, options, session.timeout, report).await
    }

    async fn start(&self, hook: &HookObject, live: Option<Value>, stamp: &str, report: &Report) -> Result<Value> {
        let (session, object) = (self.session, &hook.object);
        let applier = session.applier(&[], report);
        if let Some(live) = &live {
            let holder = session.claimant.holder(live);
            if matches!(holder, Holder::Other(_)) && !self.adopts {
                return Err(holder.refusal(&object.key));
            }
            let is_renewed = hook.is_deleted(DeletePolicy::BeforeHookCreation) && !self.is_ordinary(&object.key);
            if object.key.runs() || is_renewed {
                // An earlier attempt's pods must not go on working beside the new ones.
                let is_working = object.key.runs() && live["status"]["active"].as_u64().is_some_and(|pods| pods > 0);
                let propagation = if is_working { Propagation::Foreground } else { Propagation::Background };
                applier.clear(object, live, propagation, Instant::now() + session.timeout).await?;
            }
        }
        let options = SendOptions { timeout: session.timeout, adopts: self.adopts, retries_failures: true };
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
        let (writer, hooks) = (&self.session.writer, self.revision.hooks_at(self.event));
        if hooks.is_empty() || writer.record().progress.events.contains(&self.event) {
            return Ok(());
        }
        self.delete_succeeded(&hooks).await?;
        self.grant_missed_ttls(&hooks).await?;
        writer.record().progress.events.insert(self.event);
        writer.save().await
    }

    /// A run may have ended between recording a hook's outcome and giving it its TTL.
    async fn grant_missed_ttls(&self, indices: &[usize]) -> Result<()> {
        let Session { cluster, claimant, .. } = self.session;
        let is_missed = |live: Value| claimant.holder(&live) == Holder::Us && live.pointer(ttl::POINTER).is_none();
        for object in indices.iter().map(|index| &self.revision.hooks[*index].object) {
            if ttl::of(object).is_some() && read::read(cluster, object).await?.is_some_and(is_missed) {
                ttl::grant(cluster, object).await?;
            }
        }
        Ok(())
    }

    /// Cleans up after the hook at `index` has failed, and says that it was a hook that did.
    pub async fn fail(&self, index: usize, object: &Object, error: Error) -> Error {
        let mut earlier = self.revision.hooks_at(self.event);
        earlier.truncate(earlier.iter().position(|other| *other == index).unwrap_or_default());
        if error.kind == ErrorKind::NotReady {
            // The hook's failure is the news. What cannot be deleted now is replaced on the next run.
            if self.revision.hooks[index].is_deleted(DeletePolicy::HookFailed) {
                let _ = self.delete(object).await;
            }
            let _ = self.delete_succeeded(&earlier).await;
        }
        error.kind.error(format_args!("{} hook: {error}", self.event))
    }

    async fn delete_succeeded(&self, indices: &[usize]) -> Result<()> {
        for hook in indices.iter().rev().map(|index| &self.revision.hooks[*index]) {
            if hook.is_deleted(DeletePolicy::HookSucceeded) {
                self.delete(&hook.object).await?;
            }
        }
        Ok(())
    }

    async fn delete(&self, object: &Object) -> Result<()> {
        let Session { cluster, claimant, .. } = self.session;
        let is_ours = |live: &Value| claimant.holder(live) == Holder::Us && is_hook_leftover(live);
        match read::read(cluster, object).await?.filter(is_ours) {
            Some(live) if !self.is_ordinary(&object.key) => {
                let deleted = cluster.delete(&object.reference(), Some(uid(&live)), Propagation::Background).await;
                deleted.during(|| format!("delete the hook {}", object.key.title()))
            }
            _ => Ok(()),
        }
    }

    /// Whether the chart also holds the hook's object as an ordinary one, which no hook policy may delete.
    fn is_ordinary(&self, key: &Key) -> bool {
        self.event != Event::PostDelete && self.revision.objects.iter().any(|object| object.key == *key)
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
    !has_failed(live) && live["metadata"].get("deletionTimestamp").is_none()
}
