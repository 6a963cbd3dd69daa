//! Follows one object, and keeps a verdict on it up to date.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use davit_marks::Secrets;
use davit_readiness::fields::label_selector;
use davit_readiness::{Basis, Binding, Context, Definition, Judge, Rule, Source, Suspicion, Verdict};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::arrivals::Arrival;
use crate::discovery::{Proof, Resource, Version};
use crate::feed::{Feed, Signal, Subscription};
use crate::log_state::LogState;
use crate::pod_secrets::PodSecrets;
use crate::{Cluster, Error, ObjectRef, Sink, lock, text, uid_of};

/// How to follow an object.
#[derive(Clone, Default)]
pub struct TrackOptions {
    /// On a first install, crashing pods count as stalled.
    pub installing: bool,
    /// Whether the run installs both the object's kind and a workload, which may be its operator.
    pub is_operator_new: bool,
    /// Whether the object is only checked and was not just applied. The verdict then allows no time for a controller to
    /// react.
    pub is_at_rest: bool,
    /// Receives the log lines of the object's pods as they run.
    pub on_log: Option<Sink>,
    /// What to hide in logs, events and messages, besides the Secrets that the pods reference.
    pub secrets: Vec<Arc<Secrets>>,
}

/// Where a tracked object stands. Neither `Ready` nor `Failed` is final: the tracker goes on judging.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The latest verdict.
    pub verdict: Verdict,
    /// Whether it is stuck in a way that a post hook might end.
    pub stalled: bool,
    /// Whether it is likely to be what holds a release up.
    pub suspicion: Suspicion,
    /// What davit went by, if the verdict is its own reading of a custom resource.
    pub basis: Option<Basis>,
}

/// Follows one object until it is dropped.
pub struct Tracker {
    pub(crate) inner: Arc<Tracked>,
    _subscription: Subscription,
    _stop: DropGuard,
}

pub(crate) struct Tracked {
    pub(crate) cluster: Cluster,
    pub(crate) target: ObjectRef,
    pub(crate) namespace: String,
    pub(crate) resource: Resource,
    definition: Option<Arc<Definition>>,
    rule: Rule,
    pub(crate) options: TrackOptions,
    pub(crate) state: Mutex<State>,
    pub(crate) logs: LogState,
    pub(crate) pod_secrets: PodSecrets,
    pub(crate) progress: watch::Sender<Progress>,
    /// Wakes the task that runs timers and polls.
    pub(crate) wake: Arc<Notify>,
    runtime: Handle,
    stop: CancellationToken,
}

/// Which object of the tracked name is judged.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) enum Aim {
    #[default]
    NotYet,
    Uid(String),
    Any,
}

/// The latest state of an object that a watch event, a read or an apply has returned.
pub(crate) struct ObservedObject {
    pub(crate) object: Arc<Value>,
    pub(crate) is_deleted: bool,
}

struct Wait {
    uid: String,
    judge: Judge,
    begun: Instant,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) aim: Aim,
    /// The latest state of each object that has had the name. Events can come before we learn which one is ours.
    observed_by_uid: HashMap<String, ObservedObject>,
    latest_uid: String,
    wait: Option<Wait>,
    /// When readiness must be judged again even if nothing changes, such as at the end of a grace period.
    pub(crate) recheck_at: Option<Instant>,
    /// Whether the watch may have missed a change.
    pub(crate) needs_read: bool,
    /// When the watch last told of the object.
    pub(crate) last_event: Option<Instant>,
    pub(crate) read_error: Option<Error>,
    /// Present while the object is waiting and none of its pods has crashed.
    arrival: Option<Arrival>,
    /// Whether the pods are to be followed although the object is ready.
    pub(crate) wants_pods: bool,
    /// What the feeds were asked to select.
    pod_selector: String,
    pod_feed: Option<Arc<Feed>>,
    replica_set_feed: Option<Arc<Feed>>,
    /// By the uid of the owner and the kind that it owns.
    owner_subscriptions: HashMap<(String, &'static str), Subscription>,
    pub(crate) replica_sets: Vec<Arc<Value>>,
    pods: Option<Vec<Arc<Value>>>,
    /// The pods whose Secrets are being read, so that the verdict can quote them.
    pub(crate) unread_pods: Vec<Arc<Value>>,
    pub(crate) missing: BTreeSet<Source>,
    pub(crate) refusal: Option<String>,
    pub(crate) binding: Binding,
    pub(crate) do_others_have_status: bool,
}

fn resource_version(object: &Value) -> Option<u128> {
    text(&object["metadata"]["resourceVersion"]).parse().ok()
}

impl State {
    pub(crate) fn observed(&self) -> Option<&ObservedObject> {
        self.observed_by_uid.get(if let Aim::Uid(uid) = &self.aim { uid } else { &self.latest_uid })
    }

    /// Stores a state of the object unless a later one is known, because reads and watch events can arrive out of
    /// order.
    pub(crate) fn observe(&mut self, object: Arc<Value>, is_deleted: bool) {
        let is_older_than = |known: &ObservedObject| {
            let generation = |object: &Value| object["metadata"]["generation"].as_i64();
            match resource_version(&object).zip(resource_version(&known.object)) {
                Some((new, known)) => new < known,
                None => generation(&object) < generation(&known.object),
            }
        };
        let uid = uid_of(&object).to_owned();
        if !self.observed_by_uid.get(&self.latest_uid).is_some_and(is_older_than) {
            self.latest_uid.clone_from(&uid);
        }
        match self.observed_by_uid.get_mut(&uid) {
            Some(known) if is_older_than(known) => known.is_deleted |= is_deleted,
            Some(known) => *known = ObservedObject { object, is_deleted: is_deleted || known.is_deleted },
            None => drop(self.observed_by_uid.insert(uid, ObservedObject { object, is_deleted })),
        }
    }

    fn selector(&self) -> Option<String> {
        Some(label_selector(&self.observed()?.object["spec"]["selector"]["matchLabels"]))
    }

    pub(crate) fn mark_deleted(&mut self, uid: &str) {
        if let Some(observed) = self.observed_by_uid.get_mut(uid) {
            observed.is_deleted = true;
        }
    }

    pub(crate) fn context(&self) -> Context<'_> {
        Context {
            pods: self.pods.as_ref().map(|pods| pods.iter().map(Arc::as_ref).collect()),
            replica_sets: self.replica_sets.iter().map(Arc::as_ref).collect(),
            missing: self.missing.clone(),
            refusal: self.refusal.as_deref(),
            binding: self.binding,
            do_others_have_status: self.do_others_have_status,
            ..Context::default()
        }
    }

    /// The pods of every revision, or the object itself if it is a pod.
    pub(crate) fn all_pods(&self) -> Vec<Arc<Value>> {
        self.pods.clone().unwrap_or_else(|| self.current_pods())
    }

    /// The pods of the object's current revision, or the object itself if it is a pod.
    pub(crate) fn current_pods(&self) -> Vec<Arc<Value>> {
        let Some(ObservedObject { object, .. }) = self.observed().filter(|_| self.aim != Aim::NotYet) else {
            return Vec::new();
        };
        if object["apiVersion"] == "v1" && object["kind"] == "Pod" {
            return vec![object.clone()];
        }
        let context = self.context();
        self.pods
            .iter()
            .flatten()
            .filter(|pod| davit_readiness::is_current_pod(object, pod, &context))
            .cloned()
            .collect()
    }
}

impl Cluster {
    /// Begins to follow an object, which need not exist yet. Call it before the apply, so that the outcome of a Job
    /// that is deleted the moment it ends is still seen.
    pub async fn track(&self, object: &ObjectRef, rule: Rule, options: TrackOptions) -> Result<Tracker, Error> {
        let resource = self.resolve(&object.api_version, &object.kind, Version::Any, Proof::Fresh).await?;
        let namespace = self.namespace_of(object).to_owned();
        let feed = self.feed_of_changes(&resource, &namespace)?;
        let is_ours_to_judge = rule.success.is_empty() && davit_readiness::is_custom(object.group(), &object.kind);
        let definition = if is_ours_to_judge { self.definition_of(&resource).await } else { None };
        let pod_secrets = PodSecrets::new(self.in_background(), namespace.clone(), options.secrets.clone());
        let stop = CancellationToken::new();
        let inner = Arc::new(Tracked {
            cluster: self.in_background(),
            target: object.clone(),
            namespace,
            resource,
            definition,
            rule,
            options,
            state: Mutex::default(),
            logs: LogState::default(),
            pod_secrets,
            progress: watch::Sender::new(Progress {
                verdict: Verdict::waiting("not applied yet"),
                stalled: false,
                suspicion: Suspicion::Unclear,
                basis: None,
            }),
            wake: Arc::default(),
            runtime: Handle::current(),
            stop: stop.clone(),
        });
        let weak = Arc::downgrade(&inner);
        let subscription = feed.subscribe(&object.name, move |signal| {
            if let Some(inner) = weak.upgrade() {
                inner.update(|state| match signal {
                    Signal::Changed(object) | Signal::Deleted(object) => {
                        state.last_event = Some(Instant::now());
                        state.observe(Arc::clone(object), matches!(signal, Signal::Deleted(_)));
                    }
                    Signal::Gap => state.needs_read = true,
                });
            }
        });
        let tracker = Tracker { inner: inner.clone(), _subscription: subscription, _stop: stop.drop_guard() };
        feed.started().await;
        inner.spawn(inner.clone().poll());
        Ok(tracker)
    }
}

impl Tracker {
    /// Starts the wait on the answer to an apply or a read: only this uid is judged, from this state on.
    /// Calling it again starts the grace periods and the stall timer anew.
    pub fn applied(&self, live: &Value) {
        self.inner.update(|state| {
            state.aim = Aim::Uid(uid_of(live).into());
            state.observe(Arc::new(live.clone()), false);
            state.wait = Some(self.inner.begin_wait(live));
        });
    }

    /// Starts the wait on whichever object has the name, now or later.
    pub fn follow_any(&self) {
        self.inner.update(|state| (state.aim, state.needs_read) = (Aim::Any, true));
    }

    /// The verdict, now and as it changes.
    pub fn progress(&self) -> watch::Receiver<Progress> {
        self.inner.progress.subscribe()
    }

    /// Whether the object's status has changed since the wait began.
    pub fn has_heard(&self) -> bool {
        let state = lock(&self.inner.state);
        state.wait.as_ref().zip(state.observed()).is_some_and(|(wait, seen)| wait.judge.has_heard(&seen.object))
    }

    /// The last state seen of the object, even if it has been deleted since.
    pub fn latest(&self) -> Option<Value> {
        lock(&self.inner.state).observed().map(|observed| Value::clone(&observed.object))
    }
}

impl Tracked {
    /// Runs a task until it ends or the tracker is dropped.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(self.stop.clone().run_until_cancelled_owned(task));
    }

    /// Changes the state, judges it, and lets the polling task react.
    pub(crate) fn update(self: &Arc<Self>, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.state);
        change(&mut state);
        self.reassess(&mut state);
        self.wake.notify_one();
    }

    pub(crate) fn reassess(self: &Arc<Self>, state: &mut State) {
        if state.aim == Aim::NotYet {
            return;
        }
        // A replacement may select other pods than the object that it follows.
        if state.pod_feed.is_some() && state.selector().is_some_and(|selector| selector != state.pod_selector) {
            self.start_pod_feeds(state);
        }
        self.collect_pods(state);
        let mut progress = self.assess(state);
        let transport = &self.cluster.shared.transport;
        if progress.verdict.is_waiting() && transport.is_locked_out() {
            progress.verdict = Verdict::failed(Error::Rejected(transport.server.clone()).to_string());
            progress.basis = None;
        }
        if state.pod_feed.is_none()
            && (!progress.verdict.is_ready() || state.wants_pods || self.options.on_log.is_some())
        {
            self.start_pod_feeds(state);
            if state.pod_feed.is_some() {
                return self.reassess(state);
            }
        }
        let pods = state.current_pods();
        let has_crashed = pods.iter().any(|pod| !davit_readiness::crashes(pod).is_empty());
        if progress.verdict.is_waiting() && !has_crashed && !self.options.is_at_rest {
            state.arrival.get_or_insert_with(|| self.cluster.shared.arrivals.add());
        } else if let Some(mut arrival) = state.arrival.take() {
            arrival.has_arrived = progress.verdict.is_ready();
        }
        self.read_logs(&pods, &progress.verdict);
        let progress = Progress { verdict: self.screened(progress.verdict, state), ..progress };
        self.progress.send_if_modified(|current| std::mem::replace(current, progress.clone()) != progress);
    }

    fn begin_wait(&self, first: &Value) -> Wait {
        let judge = Judge::new(self.rule.clone(), self.options.installing, first);
        Wait { uid: uid_of(first).into(), judge, begun: Instant::now() }
    }

    fn assess(&self, state: &mut State) -> Progress {
        let earlier = state.wait.take();
        let absent = |error: &Option<Error>| match error {
            Some(error) => Verdict::waiting(format!("cannot read it: {error}")),
            None => Verdict::waiting("waiting for it to exist"),
        };
        let Some(ObservedObject { object, is_deleted }) = state.observed() else {
            // A missing object can count as stalled, because the controller that creates it may be waiting for a post
            // hook.
            let wait = earlier.unwrap_or_else(|| self.begin_wait(&Value::Null));
            let assessment = wait.judge.assess_absent(wait.begun.elapsed());
            state.recheck_at = assessment.recheck_at.map(|offset| wait.begun + offset);
            state.wait = Some(wait);
            return Progress {
                verdict: absent(&state.read_error),
                stalled: assessment.stalled,
                suspicion: assessment.suspicion,
                basis: None,
            };
        };
        let mut wait = earlier.filter(|wait| wait.uid == uid_of(object)).unwrap_or_else(|| self.begin_wait(object));
        let mut assessment = if *is_deleted {
            wait.judge.assess_deleted(object, wait.begun.elapsed())
        } else {
            let context = Context {
                has_status_subresource: self.resource.has_status,
                definition: self.definition.as_deref(),
                is_operator_new: self.options.is_operator_new,
                are_pods_due: !self.options.is_at_rest
                    && state.pod_feed.as_ref().is_none_or(|feed| !feed.has_started()),
                since_others_came_up: self.cluster.shared.arrivals.since_last(state.arrival.as_ref()),
                ..state.context()
            };
            match self.options.is_at_rest {
                true => Judge::at_rest(&self.rule, object, &context),
                false => wait.judge.assess(object, &context, wait.begun.elapsed()),
            }
        };
        // An object that is not ours may be replaced by its controller.
        if *is_deleted && state.aim == Aim::Any && !davit_readiness::has_run(object) {
            assessment.verdict = absent(&state.read_error);
        }
        state.recheck_at = assessment.recheck_at.map(|offset| wait.begun + offset);
        state.wait = Some(wait);
        Progress {
            verdict: assessment.verdict,
            stalled: assessment.stalled,
            suspicion: assessment.suspicion,
            basis: assessment.basis,
        }
    }

    fn start_pod_feeds(&self, state: &mut State) {
        if !davit_readiness::owns_pods(self.target.group(), &self.target.kind) {
            return;
        }
        let Some(selector) = state.selector() else { return };
        let _runtime = self.runtime.enter();
        let feed = |api_version, kind, plural| {
            self.cluster.feed_of_owned(&Resource::built_in(api_version, kind, plural), &self.namespace, &selector).ok()
        };
        state.pod_feed = feed("v1", "Pod", "pods");
        if self.target.kind == "Deployment" {
            state.replica_set_feed = feed("apps/v1", "ReplicaSet", "replicasets");
        }
        state.owner_subscriptions.clear();
        state.pod_selector = selector;
    }

    /// Takes the object's pods from the feeds, and keeps us subscribed to exactly their owners.
    fn collect_pods(&self, state: &mut State) {
        let (Some(pod_feed), Some(observed)) = (state.pod_feed.clone(), state.observed()) else { return };
        let uid = uid_of(&observed.object).to_owned();
        let mut earlier = std::mem::take(&mut state.owner_subscriptions);
        let mut owned_by = |feed: &Arc<Feed>, owner: &str, kind: &'static str| {
            let key = (owner.to_owned(), kind);
            let subscription = earlier.remove(&key).unwrap_or_else(|| {
                let wake = self.wake.clone();
                feed.subscribe(owner, move |_| wake.notify_one())
            });
            state.owner_subscriptions.insert(key, subscription);
            feed.owned_by(owner)
        };
        let Some(replica_set_feed) = &state.replica_set_feed else {
            state.pods = owned_by(&pod_feed, &uid, "Pod");
            return;
        };
        let replica_sets = owned_by(replica_set_feed, &uid, "ReplicaSet");
        state.pods = replica_sets.as_ref().and_then(|sets| {
            let pods: Option<Vec<_>> = sets.iter().map(|set| owned_by(&pod_feed, uid_of(set), "Pod")).collect();
            Some(pods?.concat())
        });
        state.replica_sets = replica_sets.unwrap_or_default();
    }
}
