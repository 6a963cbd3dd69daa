//! Uninstalls a release from its record alone: no chart and no registry.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use davit_chart::Event;
use davit_cluster::Cluster;
use davit_plan::model::digest;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::keep::Guard;
use davit_plan::model::key::{Key, ReleaseId};
use davit_plan::model::record::Status;
use davit_plan::model::report::{Report, Scrubber};
use davit_plan::model::revision::scrubber;
use davit_plan::model::snapshot::Snapshot;
use davit_plan::model::sync::lock;
use davit_plan::plan::destroy::{destroy_rules, plan_destroy};
use davit_plan::plan::steps::{Moment, Plan, Removal};
use davit_plan::plan::warnings::warnings;
use tokio_util::sync::CancellationToken;

use crate::prepare::observe::observe_stored;
use crate::run::hooks::EventRunner;
use crate::storage::helm;
use crate::storage::session::{Session, unless_stopped};
use crate::storage::store::{read_head, read_stored};

/// A planned destroy, for which nothing has been locked or written yet.
pub struct DestroyPlan {
    pub plan: Plan,
    snapshot: Snapshot,
    scrubber: Scrubber,
}

impl DestroyPlan {
    /// Gives `None` if there is no such release, or if `owner` is given and does not own it.
    pub async fn read(
        cluster: &Cluster,
        release: &ReleaseId,
        owner: Option<&str>,
        skips_hooks: bool,
        report: &Report,
    ) -> Result<Option<Self>> {
        let Some(mut stored) = read_stored(cluster, release).await? else { return Ok(None) };
        match owner {
            Some(owner) if owner != stored.record().owner => {
                report.info(format!("release {release} stays, as it now belongs to another resource"));
                return Ok(None);
            }
            Some(_) => {}
            // Whoever removes a release without its engine is not bound by that engine's options.
            None => stored.head.record.inventory.values_mut().for_each(|entry| entry.guard = None),
        }
        let (scrubber, record) = (scrubber(&stored.revisions(), &[]), stored.record().clone());
        let cluster = cluster.with_patience(record.settings.timeout());
        let snapshot = observe_stored(&cluster, release, stored, |_, _| true).await.map_err(|it| scrubber.error(it))?;
        // A destroy sees only the inputs of the last apply, so the environment has a say too.
        let is_told_to = std::env::var("DAVIT_SKIP_HOOKS").is_ok_and(|value| matches!(&*value, "1" | "true"));
        Ok(Some(Self { plan: plan_destroy(&snapshot, &record, skips_hooks || is_told_to), snapshot, scrubber }))
    }

    /// Names the data that goes, and what is kept.
    pub fn warn(&self, report: &Report) {
        warnings(&self.plan, &self.snapshot).iter().for_each(|warning| report.warning(self.scrubber.text(warning)));
    }

    /// Locks the release.
    pub async fn open(self, cluster: &Cluster, stop: &CancellationToken, report: &Report) -> Result<Teardown> {
        self.warn(report);
        let Self { plan, snapshot, scrubber } = self;
        let head = snapshot.history.stored.as_ref().map(|stored| &stored.head);
        let timeout = head.map(|head| head.record.settings.timeout()).unwrap_or_default();
        let owner = snapshot.claimant().owner;
        let opening = Session::open(cluster, &plan.release, &owner, head, &snapshot.digest_key, timeout, report);
        let session = unless_stopped(stop, opening).await?;
        Ok(Teardown {
            session,
            plan,
            snapshot,
            scrubber,
            stop: stop.clone(),
            has_started: false.into(),
            deferred: Mutex::default(),
        })
    }
}

/// A destroy under way: [`Self::start`], then the objects, then [`Self::finish`].
pub struct Teardown {
    session: Session,
    plan: Plan,
    snapshot: Snapshot,
    scrubber: Scrubber,
    stop: CancellationToken,
    has_started: AtomicBool,
    /// The objects with data whose deletion the engine has asked for.
    deferred: Mutex<HashSet<Key>>,
}

impl Teardown {
    /// Plans the destroy of `owner`'s release and locks it. Gives `None` if it has no such release.
    pub async fn open(
        cluster: &Cluster,
        release: &ReleaseId,
        owner: &str,
        stop: &CancellationToken,
        report: &Report,
    ) -> Result<Option<Self>> {
        match unless_stopped(stop, DestroyPlan::read(cluster, release, Some(owner), false, report)).await? {
            Some(planned) => planned.open(cluster, stop, report).await.map(Some),
            None => Ok(None),
        }
    }

    /// Runs the pre-delete hooks. If one fails, nothing has been deleted and the release is as it was.
    pub async fn start(&self, report: &Report) -> Result<()> {
        let (writer, report) = (&self.session.writer, self.scrubber.report(report));
        self.guarded(async {
            self.run_hooks(Event::PreDelete, &report).await?;
            writer.record().status = Status::Deleting;
            writer.save().await?;
            self.remove_at(Moment::BeforeWorkloads, |_| true, &report).await?;
            self.has_started.store(true, Ordering::Relaxed);
            self.empty_crds(&report).await
        })
        .await
    }

    /// Carries out the plan's step for an ordinary object on the engine's word. `None` if it has no such step.
    pub async fn remove(&self, key: &Key, report: &Report) -> Option<Result<()>> {
        let removal = self.plan.removals.iter().find(|removal| removal.key == *key && !removal.is_hook)?;
        // A destroy that is limited to some children starts like a whole one, but never comes to `finish`. Data waits for
        // that, so that such a destroy loses none.
        if key.holds_data() {
            lock(&self.deferred).insert(key.clone());
            return Some(Ok(()));
        }
        let removed = self.session.remover(&self.scrubber.report(report)).remove(removal).await;
        Some(removed.map(drop).map_err(|error| self.scrubber.error(error)))
    }

    /// Deletes the objects that are left, runs the post-delete hooks and erases the record.
    ///
    /// With `engine_deletes`, an object that the engine holds as a resource has had its turn, and stays if it is there.
    pub async fn finish(&self, engine_deletes: bool, report: &Report) -> Result<()> {
        let (Session { cluster, release, writer, .. }, report) = (&self.session, self.scrubber.report(report));
        self.guarded(async {
            writer.record().status = Status::Deleting;
            if !self.has_started.load(Ordering::Relaxed) {
                self.remove_at(Moment::BeforeWorkloads, |_| true, &report).await?;
            }
            let deferred = lock(&self.deferred).clone();
            // An interrupted destroy may have deferred it, too.
            let is_unguarded =
                |key: &Key| self.snapshot.entry(key).is_some_and(|entry| entry.guard == Some(Guard::None));
            let is_deferred = |key: &Key| deferred.contains(key) || (key.holds_data() && is_unguarded(key));
            let is_ours =
                |removal: &Removal| !(engine_deletes && removal.is_in_engine_state) || is_deferred(&removal.key);
            self.remove_at(Moment::AfterObjects, is_ours, &report).await?;
            if !self.plan.hooks_at(Event::PostDelete).is_empty() && !writer.record().progress.is_emptied {
                writer.record().progress.is_emptied = true;
                writer.save().await?;
            }
            self.run_hooks(Event::PostDelete, &report).await?;
            self.remove_at(Moment::AfterHooks, |_| true, &report).await?;
            helm::erase(cluster, release).await?;
            writer.erase_revisions().await
        })
        .await?;
        // Either of these takes the Lease with it, which is no loss of the lock.
        let erase =
            async { if self.remove_own_namespace(&report).await? { Ok(()) } else { writer.erase_head().await } };
        let erased = unless_stopped(&self.stop, erase).await;
        self.session.close().await;
        erased
    }

    /// The whole destroy, for an engine that holds no objects of its own.
    pub async fn execute(&self, report: &Report) -> Result<()> {
        self.start(report).await?;
        self.finish(false, report).await
    }

    /// Gives up the lock without finishing.
    pub async fn close(&self) {
        self.session.close().await;
    }

    async fn run_hooks(&self, event: Event, report: &Report) -> Result<()> {
        let Self { session, plan, snapshot, .. } = self;
        let (revision, steps, rules) = (&plan.revision, plan.hooks_at(event), destroy_rules(snapshot));
        let runner = EventRunner { session, revision, event, steps, rules, snapshot };
        let Err(error) = runner.run_all(report).await else { return Ok(()) };
        let Session { cluster, release, writer, .. } = &self.session;
        // An outage is an interruption, from which the next destroy carries on.
        if error.kind == ErrorKind::Cluster && read_head(&cluster.with_patience(Duration::ZERO), release).await.is_err()
        {
            return Err(error);
        }
        // The next destroy may come long after a hook has failed, so it starts the event afresh.
        let mut record = writer.record();
        record.progress.forget(event);
        record.progress.id = digest::token().unwrap_or_default();
        Err(error.kind.error(format_args!("{error}\nTo destroy without hooks, set DAVIT_SKIP_HOOKS=1")))
    }

    async fn remove_at(&self, moment: Moment, is_chosen: impl Fn(&Removal) -> bool, report: &Report) -> Result<()> {
        let due = self.plan.removals.iter().filter(|removal| removal.moment == moment && is_chosen(removal));
        self.session.remover(report).remove_all(due.collect()).await
    }

    /// Deletes what others made of the kinds whose CRDs are about to go, while their operator still runs.
    async fn empty_crds(&self, report: &Report) -> Result<()> {
        let own: HashSet<_> = self.plan.removals.iter().filter(|it| it.deletes()).map(|removal| &removal.key).collect();
        for crd in &self.plan.removals {
            if crd.key.is_crd() {
                self.session.remover(report).remove_instances(crd, |key| own.contains(key)).await?;
            }
        }
        Ok(())
    }

    /// A chart may hold its own namespace. That goes last, and takes the record with it. Returns whether it did.
    async fn remove_own_namespace(&self, report: &Report) -> Result<bool> {
        match self.plan.removals.iter().find(|removal| removal.moment == Moment::WithRecord) {
            Some(namespace) => self.session.remover(report).remove(namespace).await,
            None => Ok(false),
        }
    }

    async fn guarded(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let result = unless_stopped(&self.stop, self.session.while_held(work)).await;
        if result.is_err() {
            self.session.abandon().await;
        }
        result.map_err(|error| self.scrubber.error(error))
    }
}
