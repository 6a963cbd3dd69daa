//! A tracker's timers, and the reads that its watch cannot replace.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use davit_readiness::{Binding, Source, awaited_mounts, class_of, has_status, is_custom, is_pod_ready};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use crate::diagnose::last_seen;
use crate::tracker::{Aim, State, Tracked};
use crate::{Error, ObjectRef, lock, text, uid_of};

/// An awaited object is read again after this much silence, in case its watch has stalled.
const REREAD: Duration = Duration::from_secs(15);

/// The first such read comes sooner, since the state that the wait began with may be older than the watch.
const FIRST_REREAD: Duration = Duration::from_secs(2);

/// How often a missing mount, a StorageClass, a refusal or another object's status is looked for, and a failed read repeated.
const POLL: Duration = Duration::from_secs(2);

/// How long a claim's events get to tell its binding mode when its class may not be read.
const EVENT_GRACE: Duration = Duration::from_secs(3);

/// Most controllers answer within this time, and then the other objects of the kind need not be listed.
const FIRST_STATUS: Duration = Duration::from_millis(300);

/// Fires once its subject has been wanted for `delay`, and then every [`POLL`].
struct Schedule {
    delay: Duration,
    due: Option<Instant>,
}

impl Schedule {
    fn fires(&mut self, is_wanted: bool) -> bool {
        let now = Instant::now();
        let due = self.due.unwrap_or(now + self.delay);
        self.due = is_wanted.then_some(if due <= now { now + POLL } else { due });
        is_wanted && due <= now
    }
}

/// The claim, if its class has to be looked up.
fn pending_claim(state: &State) -> Option<Arc<Value>> {
    let claim = &state.observed()?.object;
    let is_pending =
        claim["kind"] == "PersistentVolumeClaim" && claim["status"]["phase"] != "Bound" && !class_of(claim).is_empty();
    (is_pending && matches!(state.binding, Binding::Unknown | Binding::NoSuchClass)).then(|| claim.clone())
}

/// The workload's uid, if it may be waiting for a pod that could not be created. A StatefulSet, a DaemonSet and a Job
/// report that only in events.
fn short_of_pods(state: &State, pods: &[Arc<Value>]) -> Option<String> {
    let workload = &state.observed()?.object;
    let is_silent = matches!(text(&workload["kind"]), "StatefulSet" | "DaemonSet" | "Job");
    let is_unexplained = pods.is_empty() || (workload["kind"] != "Job" && pods.iter().all(|pod| is_pod_ready(pod)));
    (is_silent && is_unexplained && state.context().pods.is_some()).then(|| uid_of(workload).to_owned())
}

impl Tracked {
    pub(crate) async fn poll(self: Arc<Self>) {
        let mut mounts = Schedule { delay: POLL, due: None };
        let mut class = Schedule { delay: Duration::ZERO, due: None };
        let mut refusals = Schedule { delay: POLL, due: None };
        let mut others = Schedule { delay: FIRST_STATUS, due: None };
        let may_lack_status = is_custom(self.target.group(), &self.target.kind);
        let (mut wait_begun, mut last_read) = (None, None);
        loop {
            let (read_at, sources, claim, workload, is_silent, recheck_at) = {
                let mut state = lock(&self.state);
                self.reassess(&mut state);
                let is_aimed = state.aim != Aim::NotYet;
                let is_waiting = is_aimed && self.progress.borrow().verdict.is_waiting();
                let begun = is_aimed.then(|| *wait_begun.get_or_insert_with(Instant::now));
                let read_at = match last_read.max(state.last_event) {
                    _ if is_aimed && state.needs_read => Some(Instant::now()),
                    _ if is_aimed && state.read_error.is_some() => last_read.map(|at| at + POLL),
                    _ if !is_waiting => None,
                    Some(heard) => Some(heard + REREAD),
                    None => begun.map(|begun| begun + FIRST_REREAD),
                };
                let pods = if is_waiting { state.current_pods() } else { Vec::new() };
                let sources: BTreeSet<_> = pods.iter().flat_map(|pod| awaited_mounts(pod)).collect();
                let workload = short_of_pods(&state, &pods).filter(|_| is_waiting);
                if workload.is_none() {
                    state.refusal = None;
                }
                let is_silent = is_waiting
                    && may_lack_status
                    && !state.do_others_have_status
                    && state.observed().is_some_and(|seen| !has_status(&seen.object));
                (read_at, sources, pending_claim(&state).filter(|_| is_waiting), workload, is_silent, state.recheck_at)
            };
            if read_at.is_some_and(|at| at <= Instant::now()) {
                self.read().await;
                last_read = Some(Instant::now());
            } else if mounts.fires(!sources.is_empty()) {
                let missing = self.missing_among(sources).await;
                lock(&self.state).missing = missing;
            } else if class.fires(claim.is_some())
                && let Some(claim) = claim
            {
                let binding = self.binding_of(&claim, wait_begun.map(|at| at.elapsed()).unwrap_or_default()).await;
                lock(&self.state).binding = binding;
            } else if refusals.fires(workload.is_some())
                && let Some(uid) = workload
            {
                let refusal = latest_refusal(&self.events_of(&uid).await.unwrap_or_default());
                lock(&self.state).refusal = refusal;
            } else if others.fires(is_silent) {
                let do_others_have_status = self.cluster.has_any_status(&self.resource, &self.namespace).await;
                lock(&self.state).do_others_have_status = do_others_have_status;
            } else {
                match [read_at, recheck_at, mounts.due, class.due, refusals.due, others.due].into_iter().flatten().min()
                {
                    Some(deadline) => drop(timeout_at(deadline, self.wake.notified()).await),
                    None => self.wake.notified().await,
                }
            }
        }
    }

    async fn read(&self) {
        // The uid is taken before the read, because an object that appears during the read may be missing from the
        // answer without having been deleted.
        let known = {
            let mut state = lock(&self.state);
            state.needs_read = false;
            state.observed().map(|observed| uid_of(&observed.object).to_owned())
        };
        let answer = self.cluster.get(&self.target).await;
        let mut state = lock(&self.state);
        state.read_error = answer.as_ref().err().cloned();
        let Ok(live) = answer else { return };
        if let Some(known) = known.filter(|known| live.as_ref().is_none_or(|live| uid_of(live) != known)) {
            state.mark_deleted(&known);
        }
        if let Some(live) = live {
            state.observe(Arc::new(live), false);
        }
    }

    async fn missing_among(&self, sources: BTreeSet<Source>) -> BTreeSet<Source> {
        let mut missing = BTreeSet::new();
        for source in sources {
            let reference = ObjectRef {
                api_version: "v1".into(),
                kind: source.kind.into(),
                namespace: Some(self.namespace.clone()),
                name: source.name.clone(),
            };
            let is_missing = match self.cluster.get(&reference).await {
                Ok(found) => found.is_none(),
                Err(_) => lock(&self.state).missing.contains(&source),
            };
            if is_missing {
                missing.insert(source);
            }
        }
        missing
    }

    async fn binding_of(&self, claim: &Value, waited: Duration) -> Binding {
        let class = ObjectRef {
            api_version: "storage.k8s.io/v1".into(),
            kind: "StorageClass".into(),
            namespace: None,
            name: class_of(claim).into(),
        };
        match self.cluster.get(&class).await {
            Ok(Some(class)) if class["volumeBindingMode"] == "WaitForFirstConsumer" => Binding::WaitForFirstConsumer,
            Ok(Some(_)) => Binding::Immediate,
            Ok(None) => Binding::NoSuchClass,
            Err(error) if error.is_forbidden() => binding_from_events(self.events_of(uid_of(claim)).await, waited),
            Err(_) => Binding::Unknown,
        }
    }
}

/// Why the controller's latest try to make a pod failed, if it did.
fn latest_refusal(events: &[Value]) -> Option<String> {
    let tries = events.iter().filter(|event| matches!(text(&event["reason"]), "FailedCreate" | "SuccessfulCreate"));
    let latest = tries.max_by_key(|event| last_seen(event))?;
    (latest["reason"] == "FailedCreate").then(|| text(&latest["message"]).into())
}

/// The volume controller says in an event whether it waits for a consumer.
fn binding_from_events(events: Result<Vec<Value>, Error>, waited: Duration) -> Binding {
    match events {
        Ok(events) if events.iter().any(|event| text(&event["reason"]).starts_with("WaitFor")) => {
            Binding::WaitForFirstConsumer
        }
        Ok(events) if !events.is_empty() => Binding::Immediate,
        Err(error) if !error.is_forbidden() => Binding::Unknown,
        _ if waited < EVENT_GRACE => Binding::Unknown,
        _ => Binding::Unreadable,
    }
}
