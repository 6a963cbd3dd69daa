//! Carries out a plan, one step at a time. An engine, or the scheduler, says which step is next.

mod begin;
mod done;
mod failure;
mod gates;
pub mod hooks;
mod objects;
mod prune;
mod replace;
mod rollback;
mod schedule;
pub mod teardown;
mod transforms;
mod verify;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use davit_cluster::Cluster;
use futures::future::BoxFuture;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

pub use self::objects::Awaited;
use crate::live::watch::{ReadinessNotifier, Watched};
use crate::prepare::dry_run::CheckedPlan;
use crate::storage::lease::Lease;
use crate::storage::session::{Session, unless_stopped};
use davit_plan::model::action::{Action, Change};
use davit_plan::model::error::{Error, ErrorKind, Result};
use davit_plan::model::keep::Guard;
use davit_plan::model::key::Key;
use davit_plan::model::object::Object;
use davit_plan::model::record::Status;
use davit_plan::model::report::Report;
use davit_plan::model::selector::FieldPath;
use davit_plan::model::sync::lock;
use davit_plan::plan::change::Terms;
use davit_plan::plan::steps::HookStart;

/// Who deletes the objects that leave the chart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pruning {
    /// The run does.
    Ours,
    /// The engine deletes those that it holds as resources, last of all. Workloads cannot wait that long, so the run
    /// deletes those of which it knows that the engine would.
    Shared,
}

pub struct Run {
    pub plan: CheckedPlan,
    cluster: Cluster,
    pruning: Pruning,
    keeps_lease: bool,
    owner: OnceLock<String>,
    session: OnceCell<Arc<Session>>,
    /// The engine's word to stop. `stop` also follows a failed step.
    interrupt: CancellationToken,
    stop: CancellationToken,
    /// Set by the first step that fails.
    failure: OnceCell<Error>,
    pruned_workloads: OnceCell<()>,
    notifier: ReadinessNotifier,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By index into the revision's objects.
    objects: BTreeMap<usize, ObjectState>,
    /// The hooks that the engine passed on otherwise than planned, by index into the revision's.
    hooks: BTreeMap<usize, Object>,
    /// The options with which the engine is about to hold each object and hook, by the key that the chart gave it.
    guards: BTreeMap<Key, Guard>,
    /// The mode under which post hooks were last let through, and what the objects were doing then.
    post_hook_gate: Option<(HookStart, gates::Objects)>,
}

#[derive(Clone, Default)]
struct ObjectState {
    /// The object as the engine passes it on, where that is not as the chart has it.
    transformed: Option<Arc<Object>>,
    /// What the engine's options for this one object say to ignore.
    ignored: Vec<FieldPath>,
    /// What happens to it, where the engine has made that differ from the plan.
    change: Option<Change>,
    /// The replacement that the engine has asked for, which outranks any other change.
    requested: Option<Change>,
    /// The terms of that change.
    terms: Option<Arc<Terms>>,
    /// Whether this run has written it.
    is_sent: bool,
    /// Why a rollback could not write it.
    unrestored: Option<Error>,
    in_engine_state: bool,
    /// Whether the cluster is known to hold what is wanted.
    is_current: bool,
    /// Whether it is a Job that has yet to get its TTL.
    lacks_ttl: bool,
    watched: Option<Arc<Watched>>,
}

impl Run {
    /// `stop` ends every step, and leaves the release for the next run to resume.
    pub fn new(plan: CheckedPlan, cluster: &Cluster, pruning: Pruning, stop: &CancellationToken) -> Self {
        let expected = |(index, object): (usize, &Object)| {
            let transformed = Some(Arc::new(plan.revision.transformed.get(&object.key)?.clone()));
            Some((index, ObjectState { transformed, ..ObjectState::default() }))
        };
        let objects = plan.revision.objects.iter().enumerate().filter_map(expected).collect();
        Self {
            cluster: cluster.with_patience(plan.spec.timeout()),
            plan,
            pruning,
            keeps_lease: false,
            owner: OnceLock::new(),
            session: OnceCell::new(),
            interrupt: stop.clone(),
            stop: stop.child_token(),
            failure: OnceCell::new(),
            pruned_workloads: OnceCell::new(),
            notifier: ReadinessNotifier::default(),
            state: Mutex::new(State { objects, ..State::default() }),
        }
    }

    /// Says on whose behalf the run acts. The caller has asked the plan to admit it.
    pub fn set_owner(&self, owner: &str) {
        self.owner.get_or_init(|| owner.into());
    }

    pub fn owner(&self) -> Option<&str> {
        self.owner.get().map(String::as_str)
    }

    /// Whether this run holds the release and has yet to finish.
    pub fn is_open(&self) -> bool {
        self.session.get().is_some_and(|session| session.is_open())
    }

    /// Whether this run has written to the cluster.
    pub fn has_begun(&self) -> bool {
        self.session.initialized()
    }

    /// The error of the step that failed first.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.get()
    }

    /// Lets go of a release that the engine will take no further in this run.
    pub async fn close(&self) {
        let Some(session) = self.session.get() else { return };
        let writes = async {
            self.settle_jobs(session).await?;
            session.writer.save().await
        };
        session.write_last(writes).await;
        let lease = session.take_lease();
        if let Some(lease) = lease.filter(|_| !self.has_loose_ends(session)) {
            lease.release().await;
        }
    }

    /// Whether the record says that all is done although the run was cut short. Its Lease then has to stay, as the only
    /// sign that old revisions are left to delete and that no state may hold the owner token.
    fn has_loose_ends(&self, session: &Session) -> bool {
        let record = session.writer.record();
        let is_mere_repair =
            self.plan.action == Action::Keep && !record.is_owner_new && !self.plan.snapshot.history.is_locked;
        record.status == Status::Deployed && record.attempt.is_none() && !is_mere_repair
    }

    /// Has [`Self::done`] keep the Lease for [`Self::take_lease`], for an engine that stores the owner token only after.
    pub fn keep_lease(&mut self) {
        self.keeps_lease = true;
    }

    /// The Lease that a finished run has kept.
    pub fn take_lease(&self) -> Option<Lease> {
        self.session.get()?.take_lease()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// The session for a step. A repair opens it on first use; a revision must have been begun.
    async fn session(&self, report: &Report) -> Result<&Session> {
        if self.plan.action == Action::Keep {
            return self.open(report).await;
        }
        self.session.get().map(Arc::as_ref).ok_or_else(|| {
            ErrorKind::Input.error(format_args!(
                "release {} has a new revision, whose steps cannot run alone: its hooks and checks would be skipped. \
                 Target the whole chart",
                self.plan.release
            ))
        })
    }

    /// Runs a step. The first one to fail stops the others, marks the record and gives up the lock.
    ///
    /// Each future that wraps another holds copies of it. Unboxed, a step within a rollback overflows the stack.
    fn step<'a, T: Send + 'a>(&'a self, work: impl Future<Output = Result<T>> + Send + 'a) -> BoxFuture<'a, Result<T>> {
        Box::pin(self.run_step(Box::pin(work)))
    }

    async fn run_step<T>(&self, work: BoxFuture<'_, Result<T>>) -> Result<T> {
        let held = async {
            match self.session.get() {
                Some(session) => session.while_held(work).await,
                None => work.await,
            }
        };
        let error = match unless_stopped(&self.stop, held).await {
            Ok(value) => return Ok(value),
            Err(error) => self.plan.scrubber.error(error),
        };
        let first = self.failure.get_or_init(|| self.give_up(error.clone())).await;
        // The first failure has the outcome of a rollback added to it.
        Err(if first.message.starts_with(&error.message) { first.clone() } else { error })
    }

    async fn give_up(&self, error: Error) -> Error {
        self.stop.cancel();
        if let Some(session) = self.session.get() {
            let mut record = session.writer.record();
            if record.status == Status::Pending {
                record.status = Status::Failed;
            }
        }
        let error = self.plan.scrubber.error(self.roll_back(error).await);
        self.show_failure_to_helm(&error).await;
        self.close().await;
        error
    }

    fn report(&self, report: &Report) -> Report {
        self.plan.scrubber.report(report)
    }
}
