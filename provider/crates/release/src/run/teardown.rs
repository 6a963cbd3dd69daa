//! Uninstalls a release from its record alone: no chart and no registry.

use std::time::Duration;

use davit_chart::Event;
use davit_cluster::{Cluster, Propagation};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::live::address::Versioned;
use crate::live::during::During;
use crate::live::remove::Remover;
use crate::run::hooks::EventRunner;
use crate::storage::helm::HelmHistory;
use crate::storage::session::{Session, unless_stopped};
use crate::storage::store::{Head, Stored};
use davit_plan::model::digest;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::key::{Key, ReleaseId, is_kept};
use davit_plan::model::kinds::Group;
use davit_plan::model::ownership::{Claimant, Holder};
use davit_plan::model::record::{Entry, Record, Settings, Status};
use davit_plan::model::report::{Report, Scrubber};
use davit_plan::model::revision::{Revision, scrubber};
use davit_plan::model::spec::DEFAULT_TIMEOUT;
use davit_plan::plan::phases::Slot;

/// A destroy under way: [`Self::start`], then the objects, then [`Self::finish`].
pub struct Teardown {
    session: Session,
    stored: Stored,
    scrubber: Scrubber,
    stop: CancellationToken,
    skips_hooks: bool,
}

impl Teardown {
    /// Locks the release. Gives `None` if there is no such release, or if `owner` is given and does not own it.
    pub async fn open(
        cluster: &Cluster,
        release: &ReleaseId,
        owner: Option<&str>,
        stop: &CancellationToken,
        report: &Report,
    ) -> Result<Option<Self>> {
        let Some(stored) = Stored::read(cluster, release).await? else { return Ok(None) };
        let record = stored.record();
        if owner.is_some_and(|owner| owner != record.owner) {
            report.info(format!("release {release} stays, as it now belongs to another resource"));
            return Ok(None);
        }
        let opening = Session::open(
            cluster,
            release,
            &record.owner,
            Some(&stored.head),
            &record.digest_key,
            record.settings.timeout(),
            report,
        );
        let session = unless_stopped(stop, opening).await?;
        let (scrubber, skips_hooks) = (scrubber(&stored.revisions(), &[]), record.settings.skips_hooks());
        Ok(Some(Self { session, scrubber, stop: stop.clone(), skips_hooks, stored }))
    }

    pub fn skip_hooks(&mut self) {
        self.skips_hooks = true;
    }

    /// Runs the pre-delete hooks. If one fails, nothing has been deleted and the release is as it was.
    pub async fn start(&self, report: &Report) -> Result<()> {
        let (writer, report) = (&self.session.writer, self.scrubber.report(report));
        self.guarded(async {
            self.run_hooks(Event::PreDelete, &report).await?;
            writer.record().status = Status::Deleting;
            writer.save().await?;
            let record = writer.record().clone();
            if record.progress.is_emptied {
                return Ok(());
            }
            self.remove(|key, entry| entry.is_hook && (key.runs() || needs_a_server(&record, key)), &report).await?;
            self.empty_crds(&record, &report).await
        })
        .await
    }

    /// Deletes the objects that are left, runs the post-delete hooks and erases the record.
    ///
    /// With `engine_deletes`, an object that the engine holds as a resource has had its turn, and stays if it is there.
    pub async fn finish(&self, engine_deletes: bool, report: &Report) -> Result<()> {
        let (Session { cluster, release, writer, .. }, report) = (&self.session, self.scrubber.report(report));
        self.guarded(async {
            writer.record().status = Status::Deleting;
            let was_emptied = writer.record().progress.is_emptied;
            let is_due = |key: &Key, entry: &Entry| match entry.is_hook {
                true => key.runs() && !was_emptied,
                false => !(engine_deletes && entry.in_engine_state),
            };
            self.remove(is_due, &report).await?;
            if !was_emptied && self.revision().is_some_and(|revision| !revision.hooks_at(Event::PostDelete).is_empty())
            {
                writer.record().progress.is_emptied = true;
                writer.save().await?;
            }
            self.run_hooks(Event::PostDelete, &report).await?;
            self.remove(|_, entry| entry.is_hook, &report).await?;
            HelmHistory::erase(cluster, release).await?;
            writer.erase_revisions().await
        })
        .await?;
        // Either of these takes the Lease with it, which is no loss of the lock.
        let erase = async { if self.remove_own_namespace().await? { Ok(()) } else { writer.erase_head().await } };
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

    /// The version whose delete hooks apply: the one that is running, or else the one that was tried.
    fn revision(&self) -> Option<&Revision> {
        self.stored.revisions().pop()
    }

    async fn run_hooks(&self, event: Event, report: &Report) -> Result<()> {
        let Some(revision) = self.revision().filter(|_| !self.skips_hooks) else { return Ok(()) };
        let runner = EventRunner { session: &self.session, revision, event, adopts: false };
        let Err(error) = runner.run_all(report).await else { return Ok(()) };
        let Session { cluster, release, writer, .. } = &self.session;
        // An outage is an interruption, from which the next destroy carries on.
        if error.kind == ErrorKind::Cluster
            && Head::read(&cluster.with_patience(Duration::ZERO), release).await.is_err()
        {
            return Err(error);
        }
        // The next destroy may come long after a hook has failed, so it starts the event afresh.
        let mut record = writer.record();
        record.progress.forget(event);
        record.progress.id = digest::token().unwrap_or_default();
        Err(error.kind.error(format_args!("{error}\nTo destroy without hooks, set DAVIT_SKIP_HOOKS=1")))
    }

    async fn remove(&self, is_chosen: impl Fn(&Key, &Entry) -> bool, report: &Report) -> Result<()> {
        let inventory = self.session.writer.record().inventory.clone();
        self.remover(report)
            .remove_all(inventory.into_iter().filter(|(key, entry)| is_chosen(key, entry)).collect())
            .await
    }

    /// Deletes what others made of the kinds that `deleteCrds` is about to remove, while their operator still runs.
    async fn empty_crds(&self, record: &Record, report: &Report) -> Result<()> {
        let has_own_turn = |key: &Key| record.inventory.get(key).is_some_and(|entry| !entry.keep);
        let doomed = record.inventory.iter().filter(|(key, entry)| key.is_crd() && !entry.keep);
        for (key, entry) in doomed.filter(|_| record.settings.delete_crds) {
            self.remover(report).remove_instances(key, &entry.api_version, has_own_turn).await?;
        }
        Ok(())
    }

    fn remover<'a>(&'a self, report: &'a Report) -> Remover<'a> {
        let Session { cluster, claimant, timeout, .. } = &self.session;
        let deletes_crds = self.stored.record().settings.delete_crds;
        Remover { cluster, claimant, deletes_crds, timeout: *timeout, report }
    }

    /// A chart may hold its own namespace. That goes last, and takes the record with it. Returns whether it did.
    async fn remove_own_namespace(&self) -> Result<bool> {
        let Session { cluster, claimant, release, writer, timeout, .. } = &self.session;
        let key = Key::new("v1", "Namespace", "", &release.namespace);
        // An OpenShift Project is a view of its namespace.
        let is_home = |held: &Key, entry: &Entry| entry.group == Group::Namespaces && held.name == key.name;
        if !writer.record().inventory.iter().any(|(held, entry)| is_home(held, entry) && !entry.is_hook && !entry.keep)
        {
            return Ok(false);
        }
        let (reference, action) = (key.at("v1"), || format!("delete {}", key.title()));
        let is_ours = |live: &Value| claimant.holder(live) == Holder::Us && !is_kept(live);
        let Some(live) = cluster.get(&reference).await.during(action)?.filter(is_ours) else { return Ok(false) };
        let uid = davit_plan::model::key::uid(&live);
        cluster.delete(&reference, Some(uid), Propagation::Background).await.during(action)?;
        cluster.wait_gone(&reference, uid, *timeout).await.during(action).map(|()| true)
    }

    async fn guarded(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let result = unless_stopped(&self.stop, self.session.while_held(work)).await;
        if result.is_err() {
            self.session.abandon().await;
        }
        result.map_err(|error| self.scrubber.error(error))
    }
}

/// Whether what a hook left at `key` may need one of the release's workloads, and so has to go before them: a custom
/// resource for its finalizer, or a webhook that would refuse every delete once its server is gone.
fn needs_a_server(record: &Record, key: &Key) -> bool {
    let is_its_crd = |crd: &Key| crd.is_crd() && crd.name.split_once('.').is_some_and(|(_, group)| group == key.group);
    match Group::of(key) {
        Group::Webhooks => key.group == "admissionregistration.k8s.io",
        Group::CustomResources => {
            record.hooks_seen.contains(&Slot::Post.entry(key)) || record.inventory.keys().any(is_its_crd)
        }
        _ => false,
    }
}

/// Deletes one object of a release on an engine's word, if the release and the object are still `owner`'s.
pub async fn remove_object(
    cluster: &Cluster,
    release: &ReleaseId,
    owner: &str,
    key: &Key,
    api_version: &str,
    report: &Report,
) -> Result<()> {
    let record = Head::read(cluster, release).await?.map(|head| head.record);
    if record.as_ref().is_some_and(|record| record.owner != owner) {
        return Ok(());
    }
    let fallback = Settings { timeout_seconds: DEFAULT_TIMEOUT.as_secs(), ..Settings::default() };
    let settings = record.as_ref().map_or(&fallback, |record| &record.settings);
    // Without a record nothing says whose the release is, so only the token on the object counts.
    let claimant = Claimant { owner: owner.into(), release: record.is_some().then(|| release.clone()) };
    if key.is_crd() && !settings.delete_crds {
        return Ok(());
    }
    let (cluster, timeout) = (&cluster.with_patience(settings.timeout()), settings.timeout());
    let remover = Remover { cluster, claimant: &claimant, deletes_crds: settings.delete_crds, timeout, report };
    if let Some(record) = record.as_ref().filter(|record| record.attempt.is_some()) {
        // The pod of a failed hook holds the claims that it mounted.
        let is_claim = key.is("", "PersistentVolumeClaim");
        // After a failed install the engine holds no step that would call `Teardown::start`.
        let is_server = record.deployed.is_none() && Group::of(key) == Group::Workloads;
        let goes_first = |hook: &Key| (is_claim && hook.runs()) || (is_server && needs_a_server(record, hook));
        let hooks = record.inventory.iter().filter(|(key, entry)| entry.is_hook && goes_first(key));
        remover.remove_all(hooks.map(|(key, entry)| (key.clone(), entry.clone())).collect()).await?;
    }
    remover.remove(key, api_version).await
}
