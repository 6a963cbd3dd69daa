//! What the calls of one provider process share.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use davit_package::{Arguments, Package};
use davit_release::{
    Cluster, Connector, Deploy, Destroy, Level, Location, Observer, Op, ReleaseId, Report, StepId, lock,
};
use davit_schema::ChartOutputs;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::charts::Charts;
use crate::engine::Engine;
use crate::failure::failed;
use crate::fresh::Fresh;

/// A chart that Construct has planned in this process.
pub struct Install {
    pub deploy: Deploy,
    /// Set by the `done` Stage.
    pub outputs: OnceLock<ChartOutputs>,
}

/// The step of a plan that one child carries out.
#[derive(Clone)]
pub struct Planned {
    pub install: Arc<Install>,
    /// `None` for an object or a hook that has left the chart and stays.
    pub step: Option<StepId>,
    /// Whether the child may wait for its object, since nothing that the object may need has yet to start.
    pub can_wait: bool,
}

impl Planned {
    pub fn op(&self) -> Option<Op> {
        self.step.map(|step| self.install.deploy.plan.op(step))
    }
}

/// How far the engine has come with a child in this run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LastCall {
    /// Diff has asked for no replacement.
    Diffed,
    /// davit knows that the child is being replaced.
    Replaced,
    /// It was created as if it were new.
    Created,
}

/// A child's release, type token and name.
pub type ChildId = (ReleaseId, String, String);

/// What the Read of an import has found, for the Check that follows.
pub struct Arrival {
    /// Why the object needs adopting, if it does.
    pub refusal: Option<String>,
    pub live: serde_json::Value,
}

pub struct Configuration {
    pub connector: Connector,
    /// The version by which the program asked for this provider.
    pub version: String,
    /// The `pluginDownloadURL` by which it did, if the engine tells.
    pub download_url: String,
    /// This provider as `urn::id`, if the engine made it for a `pluginDownloadURL` and does not tell which.
    pub reference: String,
}

pub struct ChartPackage {
    pub arguments: Arguments,
    /// Made when it is asked for, since a run that has an SDK needs none.
    pub made: OnceCell<Package>,
}

pub struct Context {
    pub engine: Engine,
    pub configuration: OnceLock<Configuration>,
    /// Set if this process serves the package of a chart, and is not davit's own provider.
    pub package: OnceLock<ChartPackage>,
    pub stop: CancellationToken,
    pub slots: Slots,
    pub charts: Charts,
    registry: Mutex<Registry>,
}

#[derive(Default)]
pub struct Registry {
    /// The releases that the program declares, with their runs once they are planned.
    pub releases: HashMap<ReleaseId, Option<Arc<Install>>>,
    pub children: HashMap<ChildId, Planned>,
    /// The children that the engine has checked, which it does only to create or update them.
    pub checked: HashSet<ChildId>,
    /// The same for resources of every role, by URN.
    pub checked_urns: HashSet<String>,
    /// By subject, owner token and stored cluster, so that the children of a release share one answer and one warning.
    pub locations: HashMap<[String; 3], Arc<OnceCell<davit_release::Result<Location>>>>,
    /// The failures to find a cluster that a refresh has reported.
    pub reported: HashSet<String>,
    /// By the URN of a chart's child.
    pub last_calls: HashMap<String, LastCall>,
    /// The URNs of the `begin` Stages that the state holds.
    pub stored_begins: HashSet<String>,
    /// The releases that this run installs under their Chart's name, each with the name of its chart.
    pub named_by_default: Vec<(ReleaseId, String)>,
    /// Why a chart could not be planned, by the name of its `begin`.
    pub refusals: HashMap<String, Status>,
    /// `None` once a release has been found gone, or another's.
    pub destroys: HashMap<ReleaseId, Arc<OnceCell<Option<Arc<Destroy>>>>>,
    /// The objects that this run has read without a state, by URN.
    pub arrivals: HashMap<String, Arrival>,
    /// In a preview, the fields of each child that its update will fill differently, by URN.
    pub fresh: HashMap<String, Fresh>,
    /// The URNs of the children that a preview without a cluster shows as they are stored.
    pub held: HashSet<String>,
    observers: HashMap<ReleaseId, Arc<OnceCell<Arc<Observer>>>>,
}

impl Registry {
    /// Whether the engine is updating the release, and not merely running the program in a refresh or a destroy.
    pub fn is_updating(&self, release: &ReleaseId) -> bool {
        self.checked.iter().any(|(checked, ..)| checked == release)
    }
}

impl Context {
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            configuration: OnceLock::new(),
            package: OnceLock::new(),
            stop: CancellationToken::new(),
            slots: Slots::default(),
            charts: Charts::default(),
            registry: Mutex::default(),
        }
    }

    pub fn registry(&self) -> MutexGuard<'_, Registry> {
        lock(&self.registry)
    }

    pub fn configuration(&self) -> Result<&Configuration, Status> {
        self.configuration.get().ok_or_else(|| Status::failed_precondition("the provider is not configured"))
    }

    pub async fn cluster(&self) -> Result<&Cluster, Status> {
        self.configuration()?.connector.cluster().await.map_err(failed)
    }

    /// The release's record, read once for the refresh of all its children.
    pub async fn observer(&self, release: &ReleaseId) -> Result<Arc<Observer>, Status> {
        let (cluster, cell) =
            (self.cluster().await?, Arc::clone(self.registry().observers.entry(release.clone()).or_default()));
        cell.get_or_try_init(async || Observer::read(cluster, release).await.map(Arc::new))
            .await
            .cloned()
            .map_err(failed)
    }

    /// Writes on the row of the resource at `urn`.
    pub fn report(&self, urn: &str) -> Report {
        let (engine, urn) = (self.engine.clone(), urn.to_owned());
        Report::new(move |level, text| match level {
            Level::Status => engine.status(&urn, text),
            Level::Info | Level::Summary => engine.info(&urn, text),
            Level::Warning => engine.warning(&urn, text),
        })
    }

    /// Stops every step and gives up every lock, so that the next run need not wait for one to expire.
    pub async fn shut_down(&self) {
        self.stop.cancel();
        let (installs, destroys): (Vec<_>, Vec<_>) = {
            let registry = self.registry();
            let destroys = registry.destroys.values().filter_map(|destroy| destroy.get()?.clone());
            (registry.releases.values().flatten().cloned().collect(), destroys.collect())
        };
        let deploys = futures::future::join_all(installs.iter().map(|install| install.deploy.close()));
        futures::join!(deploys, futures::future::join_all(destroys.iter().map(|destroy| destroy.close())));
    }
}

/// Counts the engine's `--parallel` slots that waiting calls hold.
#[derive(Default)]
pub struct Slots {
    /// Zero until Construct has told it.
    total: AtomicUsize,
    held: AtomicUsize,
}

pub struct Slot<'a>(&'a AtomicUsize);

impl Slots {
    pub fn set_total(&self, parallel: i32) {
        let total = usize::try_from(parallel).ok().filter(|total| *total > 0);
        self.total.store(total.unwrap_or(usize::MAX), Ordering::Relaxed);
    }

    /// For a wait that cannot be handed over.
    pub fn hold(&self) -> Slot<'_> {
        self.held.fetch_add(1, Ordering::Relaxed);
        Slot(&self.held)
    }

    /// A slot to wait in, unless it is the last: what the wait needs may still have to be applied.
    pub fn try_hold(&self) -> Option<Slot<'_>> {
        let total = self.total.load(Ordering::Relaxed);
        let taken =
            self.held.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |held| (held + 1 < total).then_some(held + 1));
        taken.ok().map(|_| Slot(&self.held))
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_slot_is_never_given_to_a_wait() {
        let slots = Slots::default();
        slots.set_total(2);
        let first = slots.try_hold();
        assert!(first.is_some() && slots.try_hold().is_none());
        drop(first);
        assert!(slots.try_hold().is_some());
    }
}
