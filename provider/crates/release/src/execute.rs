//! Carries out the steps of a [`Plan`], whichever engine asks for them and whatever the plan is for.
//!
//! The executor sees neither the inputs nor the snapshot. All that it may do is in the plan, and it passes over a
//! deletion only if its [`davit_plan::plan::deletion::Permit`] objects to what has changed since.

mod apply;
mod claims;
mod delete;
mod hooks;
mod pods;
mod record;
mod verify;
mod wait;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use davit_cluster::{Cluster, OpenWatch};
use davit_plan::model::action::Action;
use davit_plan::model::error::{Error, ErrorKind, Result};
use davit_plan::model::helm::HelmHistory;
use davit_plan::model::history::Head;
use davit_plan::model::key::Key;
use davit_plan::model::report::{Report, Scrubber};
use davit_plan::model::sync::lock;
use davit_plan::plan::journal::Note;
use davit_plan::plan::steps::{Deleter, Op, Plan, Step, StepId};
use futures::StreamExt;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

pub use self::wait::Awaited;
use crate::live::concurrent::{CONCURRENCY, each};
use crate::live::watch::{ReadinessNotifier, Watched};
use crate::storage::helm::Rendering;
use crate::storage::session::{Session, unless_stopped};

/// A delete mostly waits, and the garbage collector works through many at once.
const CONCURRENT_DELETIONS: usize = 128;

/// The records from which a run starts.
#[derive(Clone)]
pub struct Records {
    pub head: Head,
    pub helm: HelmHistory,
    /// What Helm's record of the plan's revision is written from.
    pub rendering: Option<Arc<Rendering>>,
}

impl Records {
    pub fn of(head: Head) -> Self {
        Self { head, helm: HelmHistory::default(), rendering: None }
    }
}

pub struct Executor {
    pub plan: Arc<Plan>,
    /// For reads, and for the writes before the lock is taken. All others go through the session's handle.
    cluster: Cluster,
    records: Records,
    scrubber: Scrubber,
    /// Whether an engine asks for each step that it has shown as a change. The executor then runs only the others.
    is_engine_scheduling: bool,
    owner: OnceLock<String>,
    session: OnceCell<Arc<Session>>,
    stop: CancellationToken,
    outcomes: HashMap<StepId, OnceCell<Result<()>>>,
    /// By removal, whether there was an object to delete. A successor may bring a deletion forward.
    deletions: Vec<OnceCell<Result<bool>>>,
    /// The first round, as a stage and a place in it, that has not been passed.
    next_round: tokio::sync::Mutex<(usize, usize)>,
    is_finishing: AtomicBool,
    failure: OnceLock<Error>,
    notifier: ReadinessNotifier,
    claims: delete::RecentClaims,
    state: Mutex<State>,
}

/// How a step has ended, short of failing.
#[derive(PartialEq)]
enum Outcome {
    Done,
    /// The next [`Op::Await`] tries it again.
    Parked,
}

/// What the steps so far have found. Objects and removals are known by their indices in the plan.
#[derive(Default)]
struct State {
    watched: BTreeMap<usize, Arc<Watched>>,
    open_watches: Vec<OpenWatch>,
    sent: HashSet<usize>,
    /// Unchanged objects that a hook has changed.
    disturbed: HashSet<usize>,
    /// The objects whose replacement the engine has asked for.
    requested: HashSet<usize>,
    /// The removals that the engine has asked for, and that wait for the end of the destroy.
    postponed: HashSet<usize>,
    /// Jobs that have yet to get their TTL.
    lacking_ttl: BTreeSet<usize>,
    started_hooks: HashSet<Key>,
    /// The hooks that are deleted on success, as they were last seen.
    ended_hooks: HashMap<Key, Value>,
    parked: BTreeSet<StepId>,
    /// Why a rollback could not write an object.
    unrestored: BTreeMap<usize, Error>,
    standing: wait::Standing,
    exported: BTreeMap<String, String>,
}

impl Executor {
    /// `stop` ends every step, and leaves the release for the next run to resume.
    pub fn new(
        plan: Arc<Plan>,
        cluster: &Cluster,
        records: Records,
        scrubber: Scrubber,
        stop: &CancellationToken,
    ) -> Self {
        Self {
            cluster: cluster.with_patience(plan.settings.timeout()),
            records,
            scrubber,
            is_engine_scheduling: false,
            owner: OnceLock::new(),
            session: OnceCell::new(),
            stop: stop.child_token(),
            outcomes: plan.steps().map(|step| (step.id, OnceCell::new())).collect(),
            deletions: plan.removals.iter().map(|_| OnceCell::new()).collect(),
            next_round: Default::default(),
            is_finishing: false.into(),
            failure: OnceLock::new(),
            notifier: ReadinessNotifier::default(),
            claims: Default::default(),
            state: Mutex::default(),
            plan,
        }
    }

    /// Leaves each apply, hook and deletion that an engine shows to that engine's call of [`Self::run`].
    pub fn scheduled_by_engine(self, is_engine_scheduling: bool) -> Self {
        Self { is_engine_scheduling, ..self }
    }

    /// An executor for `plan` that carries on under this one's lock.
    pub fn followed_by(&self, plan: Arc<Plan>, stop: &CancellationToken) -> Self {
        let next = Self::new(plan, &self.cluster, self.records.clone(), self.scrubber.clone(), stop);
        Self { owner: self.owner.clone(), session: self.session.clone(), ..next }
    }

    /// Says on whose behalf the run acts, if that is not the owner on record.
    pub fn set_owner(&self, owner: &str) {
        self.owner.get_or_init(|| owner.into());
    }

    pub fn owner(&self) -> Option<&str> {
        self.owner.get().map(String::as_str)
    }

    /// `None` until the run has taken the release.
    pub fn session(&self) -> Option<&Session> {
        self.session.get().map(Arc::as_ref)
    }

    /// The error of the step that failed first.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.get()
    }

    /// Why a rollback could not write some objects.
    pub fn unrestored(&self) -> Vec<Error> {
        self.state().unrestored.values().cloned().collect()
    }

    pub fn exported(&self) -> BTreeMap<String, String> {
        self.state().exported.clone()
    }

    /// Runs the step, after all earlier ones that are not an engine's to ask for. No step runs twice.
    pub async fn run(&self, id: StepId, report: &Report) -> Result<()> {
        let report = self.scrubber.report(report);
        self.pass_rounds_before(id, &report).await?;
        self.once(id, &report).await
    }

    /// Runs all the steps that are left. The error is that of the step that failed first.
    pub async fn finish(&self, report: &Report) -> Result<()> {
        // An engine that has come this far asks for no further deletion, so the rounds are looked through again.
        self.is_finishing.store(true, Ordering::Relaxed);
        *self.next_round.lock().await = (0, 0);
        let Some(last) = self.plan.steps().last() else { return Ok(()) };
        self.run(last.id, report).await.map_err(|error| self.failure().cloned().unwrap_or(error))
    }

    async fn pass_rounds_before(&self, id: StepId, report: &Report) -> Result<()> {
        let mut next = self.next_round.lock().await;
        while *next < (id.stage, id.round) {
            let (rounds, (stage, round)) = (&self.plan.stages[next.0].rounds, *next);
            let (engines, own): (Vec<_>, Vec<_>) = rounds[round].iter().partition(|step| self.is_engines(step.op));
            engines.into_iter().try_for_each(|step| self.check_was_run(step))?;
            self.side_by_side(&own, |step| self.once(step.id, report)).await?;
            *next = if round + 1 < rounds.len() { (stage, round + 1) } else { (stage + 1, 0) };
        }
        Ok(())
    }

    async fn side_by_side<'a, F: Future<Output = Result<()>>>(
        &self,
        steps: &[&'a Step],
        run: impl Fn(&'a Step) -> F,
    ) -> Result<()> {
        let are_deletions = steps.first().is_some_and(|step| matches!(step.op, Op::Delete { .. }));
        let limit = if are_deletions { CONCURRENT_DELETIONS } else { CONCURRENCY };
        // A failure stops the other steps, and each of them gets to note what it has done.
        each(steps.len(), limit, |index| run(steps[index])).collect::<Vec<_>>().await.into_iter().collect()
    }

    /// Whether the step runs only on an engine's word.
    fn is_engines(&self, op: Op) -> bool {
        let is_finishing = self.is_finishing.load(Ordering::Relaxed);
        match op {
            Op::Delete { removal, .. } => match self.plan.removals[removal].by {
                Deleter::Run => false,
                Deleter::EngineOrRun => !is_finishing,
                Deleter::Engine => !(is_finishing && self.state().postponed.contains(&removal)),
            },
            _ if !self.is_engine_scheduling => false,
            Op::Open => self.is_revision(),
            Op::Apply { object, .. } => self.plan.objects[object].change.writes(),
            Op::Hook(turn) => self.is_revision() && self.plan.hooks[turn].is_pending,
            _ => false,
        }
    }

    fn is_revision(&self) -> bool {
        matches!(self.plan.action, Action::Install | Action::Upgrade)
    }

    /// An engine can skip steps, as with `--target`. A repair may do without them, and a new revision may not.
    fn check_was_run(&self, step: &Step) -> Result<()> {
        match self.outcomes[&step.id].get() {
            Some(outcome) => outcome.clone(),
            None if !self.is_revision() || matches!(step.op, Op::Delete { .. }) => Ok(()),
            None => Err(ErrorKind::Input.error(format_args!(
                "release {} has a new revision, whose steps cannot run alone: {} would be skipped. Target the whole chart",
                self.plan.release,
                self.title(step.op).unwrap_or_else(|| "its hooks and checks".into()),
            ))),
        }
    }

    /// The name of the object or hook that the step is about.
    fn title(&self, op: Op) -> Option<String> {
        let object = match op {
            Op::Apply { object, .. } | Op::Try { object, .. } => self.plan.object(object),
            Op::Hook(turn) => self.plan.hook_object(&self.plan.hooks[turn]),
            _ => return None,
        };
        Some(object.public_key(&self.plan.rules.digest_key).title())
    }

    async fn once(&self, id: StepId, report: &Report) -> Result<()> {
        let op = self.plan.op(id);
        let run = async {
            // An engine shows each of its steps on a row of its own, and so does the caller for an object on its own.
            let title = self.title(op).filter(|_| !self.is_engines(op) && self.plan.rules.claimant.release.is_some());
            let report = title.map_or_else(|| report.clone(), |title| report.about(title));
            if self.guarded(!matches!(op, Op::Erase { .. } | Op::End), self.perform(op, true, &report)).await?
                == Outcome::Parked
            {
                self.state().parked.insert(id);
            }
            Ok(())
        };
        self.outcomes[&id].get_or_init(|| run).await.clone()
    }

    /// Runs `work` until the run is stopped, or with `needs_lock` until the lock is lost. The first failure stops the run.
    async fn guarded<T>(&self, needs_lock: bool, work: BoxFuture<'_, Result<T>>) -> Result<T> {
        let held = async {
            match self.session().filter(|_| needs_lock) {
                Some(session) => session.while_held(work).await,
                None => work.await,
            }
        };
        unless_stopped(&self.stop, held).await.map_err(|error| {
            let error = self.scrubber.error(error);
            self.failure.get_or_init(|| error.clone());
            self.stop.cancel();
            error
        })
    }

    /// Each step is boxed on its own, as one future for all kinds of step would take tens of kilobytes for each object.
    fn perform<'a>(&'a self, op: Op, may_park: bool, report: &'a Report) -> BoxFuture<'a, Result<Outcome>> {
        fn done<'a>(work: impl Future<Output = Result<()>> + Send + 'a) -> BoxFuture<'a, Result<Outcome>> {
            Box::pin(async { work.await.map(|()| Outcome::Done) })
        }
        match op {
            Op::EnsureNamespace => done(self.ensure_namespace(report)),
            Op::Open => done(self.open(report)),
            Op::AwaitUnfinishedHooks => done(self.await_unfinished_hooks(report)),
            Op::Hook(turn) => done(self.hook(&self.plan.hooks[turn], report)),
            Op::EndHooks(event) => done(self.end_hooks(event)),
            Op::Recheck => done(self.recheck()),
            Op::Try { object, is_next } => done(self.try_successor(object, is_next, report)),
            Op::Apply { object, .. } if !self.is_due(object) => done(async { Ok(()) }),
            Op::Apply { object, .. } => Box::pin(self.apply(object, may_park, report)),
            Op::Grow(set) => done(self.grow(set, report)),
            Op::ReplacePods(set) => Box::pin(self.replace_pods(set, report)),
            Op::Await { up_to, until } => done(self.pass_wait(up_to, until, report)),
            Op::AwaitOutside => done(self.await_outside(report)),
            Op::Delete { needs_ready: true, .. } if self.state().standing != wait::Standing::Ready => {
                Box::pin(async { Ok(Outcome::Parked) })
            }
            Op::Delete { removal, .. } => done(async move { self.delete(removal, report).await.map(drop) }),
            Op::Verify => done(self.verify(report)),
            Op::Commit => done(self.commit(report)),
            Op::MarkDeleting => done(self.save(Note::Deleting)),
            Op::MarkEmptied => done(self.save(Note::Emptied)),
            Op::Erase { namespace } => done(self.erase(namespace, report)),
            Op::End => done(async { Ok(()) }),
        }
    }

    /// Tries the parked steps that are `chosen` again, in their order. None is parked a second time.
    async fn resume_parked(&self, chosen: impl Fn(Op) -> bool, report: &Report) -> Result<()> {
        let parked = self.state().parked.clone();
        let steps: Vec<_> = self.plan.steps().filter(|step| parked.contains(&step.id) && chosen(step.op)).collect();
        for round in steps.chunk_by(|one, next| (one.id.stage, one.id.round) == (next.id.stage, next.id.round)) {
            let resume = async |step: &Step| {
                let report = self.title(step.op).map_or_else(|| report.clone(), |title| report.about(title));
                self.guarded(true, self.perform(step.op, false, &report)).await?;
                self.state().parked.remove(&step.id);
                Ok(())
            };
            self.side_by_side(round, |step| Box::pin(resume(step)) as BoxFuture<'_, _>).await?;
        }
        Ok(())
    }

    /// The session, which every step after [`Op::Open`] has.
    fn held(&self) -> Result<&Session> {
        self.session()
            .ok_or_else(|| ErrorKind::Record.error("the run has not taken the release; this is a bug in davit"))
    }

    fn note(&self, news: Note) {
        self.session().into_iter().zip([news]).for_each(|(session, news)| session.writer.note(&self.plan, news));
    }

    async fn save(&self, news: Note<'_>) -> Result<()> {
        self.note(news);
        self.held()?.writer.save().await
    }

    fn timeout(&self) -> Duration {
        self.plan.settings.timeout()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}
