//! The state of one release or of many at a glance, for a person without the engine's state.

mod drift;
mod hooks;
mod judge;
mod locks;
mod logs;
mod look;
mod objects;
mod row;
mod survey;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use davit_cluster::Cluster;
use davit_plan::model::error::Result;
use davit_plan::model::history::Stored;
use davit_plan::model::key::ReleaseId;
use davit_plan::model::record::Status;
use futures::{StreamExt, stream};
use serde::Serialize;

use self::locks::Locks;
use self::logs::HookLogs;
use self::look::Look;
pub use self::row::{ObjectStatus, State};
use self::survey::Survey;
use crate::ops::list::{HelmChanges, ListedRelease};
use crate::storage::listing::{Listing, Scope};

/// How many releases are judged at a time. Those that are share their lists of a namespace's pods.
const MOST_JUDGED: usize = 128;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseStatus {
    #[serde(flatten)]
    pub release: ListedRelease,
    /// The run that holds the lock, and still renews it.
    pub locked_by: Option<String>,
    /// The hooks of the run that is going or has failed.
    pub hooks: Vec<ObjectStatus>,
    /// The objects of the current revision, and then those that have left the chart.
    pub objects: Vec<ObjectStatus>,
    /// Differs with each renewal of the lock.
    #[serde(skip)]
    pub renewal: Option<String>,
    /// Differs with each write of the record.
    #[serde(skip)]
    pub write: String,
    /// Whether the record says that a run has begun and not ended.
    #[serde(skip)]
    pub is_unfinished: bool,
    /// How long a run waits for one step.
    #[serde(skip)]
    pub timeout: Duration,
}

impl ReleaseStatus {
    /// Whether the latest revision is deployed and all its objects are ready.
    pub fn is_ready(&self) -> bool {
        self.release.status == Status::Deployed.name()
            && self.release.attempted_revision.is_none()
            && self.objects.iter().all(ObjectStatus::is_ready)
    }

    /// Whether something other than davit has changed the release.
    pub fn has_drifted(&self) -> bool {
        self.release.by_helm || self.objects.iter().any(|object| !object.drift.is_empty())
    }

    /// Whether it is only what a destroy has left with the data that it kept.
    pub fn is_uninstalled(&self) -> bool {
        self.release.status == Status::Uninstalled.name()
    }
}

/// Each release's status, or why it cannot be read.
pub type Statuses = BTreeMap<ReleaseId, Result<ReleaseStatus>>;

/// Reads the status of the releases in a scope, once or again and again. It writes nothing.
pub struct StatusReader {
    cluster: Cluster,
    scope: Scope,
    listing: Listing,
    helm: HelmChanges,
    locks: Locks,
    logs: Option<HookLogs>,
    /// What the last read knew of each release.
    looks: BTreeMap<ReleaseId, Look>,
    /// The last write of each record at the first read, and the number of its deployed revision or 0.
    first: Option<HashMap<ReleaseId, (String, u32)>>,
}

impl StatusReader {
    pub fn new(cluster: Cluster, scope: Scope) -> Self {
        let (listing, helm, locks, logs, looks, first) = Default::default();
        Self { cluster, scope, listing, helm, locks, logs, looks, first }
    }

    /// Has `on_line` get the release, the hook's title and the masked line, for the log of each hook that a read finds.
    pub fn follow_logs(&mut self, on_line: impl Fn(&ReleaseId, &str, &str) + Send + Sync + 'static) {
        self.logs = Some(HookLogs::new(Arc::new(on_line)));
    }

    /// Waits, for a moment at most, for the last lines of the hooks that have ended.
    pub async fn finish_logs(&mut self) {
        if let Some(logs) = &mut self.logs {
            logs.finish().await;
        }
    }

    /// A release of which davit has no record is left out.
    pub async fn read(&mut self) -> Result<Statuses> {
        let Self { cluster, scope, listing, helm, locks, logs, looks, first } = self;
        // The locks are read before and after, so that a status without one was read wholly outside a run.
        let held_before = locks.read(cluster, scope, looks.keys()).await?;
        let records = listing.read(cluster, scope).await?;
        helm.read(cluster, scope, &records).await?;

        let mark =
            |stored: &Stored| (stored.record().write.clone(), stored.deployed.as_ref().map_or(0, |it| it.number));
        let marks = records.iter().filter_map(|(release, it)| Some((release.clone(), mark(it.as_ref().ok()?))));
        let first = &*first.get_or_insert_with(|| marks.collect());
        let (mut earlier, mut statuses) = (std::mem::take(looks), Statuses::new());
        for (release, stored) in records {
            match stored.and_then(|stored| Ok((stored, helm.of(&release).map_err(Clone::clone)?.cloned()))) {
                Ok((stored, by_helm)) => {
                    let is_new = first.get(&release).map_or(0, |(_, number)| *number) != mark(&stored).1;
                    let mut look = Look::new(stored, by_helm, earlier.remove(&release));
                    look.is_new = is_new;
                    look.is_running = held_before.get(&release).is_some_and(|lock| lock.is_live);
                    looks.insert(release, look);
                }
                Err(error) => drop(statuses.insert(release, Err(error))),
            }
        }

        let survey = Survey::read(cluster, scope, looks.values().flat_map(Look::wanted).collect()).await;
        if let Some(logs) = logs {
            // The hooks of a run that ended before the first read are no news.
            let is_written =
                |release, look: &Look| first.get(release).is_none_or(|it| it.0 != look.stored.record().write);
            for (release, look) in looks.iter().filter(|(release, look)| look.is_running || is_written(*release, look))
            {
                look.started(&survey).for_each(|hook| logs.follow(cluster, release, &look.scrubber, hook));
            }
        }
        let rows = looks.values().map(async |look| tokio::try_join!(look.hooks(&survey), look.objects(&survey)));
        let rows: Vec<_> = stream::iter(rows).buffered(MOST_JUDGED).collect().await;

        let held = locks.read(cluster, scope, looks.keys()).await?;
        for ((release, look), rows) in looks.iter().zip(rows) {
            let (record, lock) = (look.stored.record(), held.get(release).or(held_before.get(release)));
            let status = rows.map_err(|error| look.scrubber.error(error)).map(|(hooks, objects)| ReleaseStatus {
                release: ListedRelease::of(release, &look.stored, look.by_helm.as_ref()),
                locked_by: lock.filter(|lock| lock.is_live).map(|lock| lock.holder.clone()),
                hooks,
                objects,
                renewal: lock.map(|lock| lock.renewal.clone()),
                write: record.write.clone(),
                is_unfinished: matches!(record.status, Status::Pending | Status::Deleting),
                timeout: record.settings.timeout(),
            });
            statuses.insert(release.clone(), status);
        }
        Ok(statuses)
    }
}
