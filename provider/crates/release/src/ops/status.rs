//! A release's state at a glance, for a person without the engine's state.

mod hooks;
mod objects;

use std::collections::HashMap;
use std::time::Duration;

use davit_cluster::Cluster;
use davit_plan::model::error::Result;
use davit_plan::model::history::Stored;
use davit_plan::model::key::{Key, ReleaseId};
use davit_plan::model::record::{RevisionRef, Status};
use davit_plan::model::report::Scrubber;
use davit_plan::model::revision::scrubber;
use davit_plan::model::rules::Rules;
use serde::Serialize;

use crate::ops::list::ListedRelease;
use crate::storage::lease::Lease;
use crate::storage::store::{read_head, read_revisions};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseStatus {
    #[serde(flatten)]
    pub release: ListedRelease,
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

#[derive(Clone, PartialEq, Serialize)]
pub struct ObjectStatus {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// The event at which a hook runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    pub state: State,
    /// What it waits for, why it has failed, or why it is kept.
    pub reason: String,
    /// The fields that were changed in the cluster.
    pub drift: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// The run has not come to it.
    Pending,
    Waiting,
    Ready,
    /// It exists, and is not awaited.
    Present,
    /// A hook that has run.
    Succeeded,
    /// A Job that has finished, and that the cluster has removed.
    Collected,
    Failed,
    Missing,
    Kept,
    /// The run will delete it, or has begun to.
    Deleting,
    Deleted,
}

impl ObjectStatus {
    pub fn title(&self) -> String {
        let title = Key::new("", &self.kind, &self.namespace, &self.name).title();
        self.event.as_ref().map_or_else(|| title.clone(), |event| format!("{event} hook {title}"))
    }

    pub fn condition(&self) -> String {
        let reason = &self.reason;
        let state = match self.state {
            State::Pending => "not started".into(),
            State::Waiting if self.event.is_some() => format!("running: {reason}"),
            State::Waiting => format!("not ready: {reason}"),
            State::Ready => "ready".into(),
            State::Present => "present".into(),
            State::Succeeded => "succeeded".into(),
            State::Collected => "finished and collected".into(),
            State::Failed => format!("failed: {reason}"),
            State::Missing => "missing".into(),
            State::Kept => format!("kept, as {reason}"),
            State::Deleting if reason.is_empty() => "not deleted yet".into(),
            State::Deleting => format!("being deleted: {reason}"),
            State::Deleted => "deleted".into(),
        };
        if self.drift.is_empty() {
            state
        } else {
            format!("{state}; changed in the cluster: {}", self.drift.join(", "))
        }
    }
}

impl ReleaseStatus {
    /// Whether the latest revision is deployed and all its objects are ready.
    pub fn is_ready(&self) -> bool {
        let is_ready = |object: &ObjectStatus| {
            matches!(object.state, State::Ready | State::Present | State::Collected | State::Kept)
        };
        self.release.status == Status::Deployed.name()
            && self.release.attempted_revision.is_none()
            && self.objects.iter().all(is_ready)
    }
}

/// Reads a release's status, once or again and again. It writes nothing.
pub struct StatusReader {
    cluster: Cluster,
    release: ReleaseId,
    /// The record as it was last read. Its revisions are large, and are read again only if it points to others.
    last: Option<(Stored, Scrubber)>,
    /// The number of the revision that was deployed at the first read, or 0.
    first_revision: Option<u32>,
    /// The resource versions at which objects were found ready, which spares judging them again.
    ready_at: HashMap<Key, String>,
}

/// What all the rows of one read share.
struct Look<'a> {
    cluster: &'a Cluster,
    stored: &'a Stored,
    scrubber: &'a Scrubber,
    rules: Rules,
}

impl Look<'_> {
    fn row(&self, public_key: Key, state: State, reason: &str) -> ObjectStatus {
        let Key { kind, namespace, name, .. } = public_key;
        ObjectStatus {
            kind,
            namespace,
            name,
            event: None,
            state,
            reason: self.scrubber.text(reason),
            drift: Vec::new(),
        }
    }
}

impl StatusReader {
    pub fn new(cluster: Cluster, release: ReleaseId) -> Self {
        Self { cluster, release, last: None, first_revision: None, ready_at: HashMap::new() }
    }

    /// `None` if davit has no record of the release.
    pub async fn read(&mut self) -> Result<Option<ReleaseStatus>> {
        let (cluster, release) = (&self.cluster, &self.release);
        // The lock is read before and after, so that a status without one was read wholly outside a run.
        let lock = Lease::look(cluster, release).await?;
        let head = read_head(cluster, release).await?;
        let number =
            head.as_ref().and_then(|head| head.record.deployed.as_ref()).map_or(0, |it: &RevisionRef| it.number);
        let is_new = *self.first_revision.get_or_insert(number) != number;
        let Some(head) = head else { return Ok(None) };
        let is_same = |(last, _): &(Stored, Scrubber)| {
            last.record().deployed == head.record.deployed && last.record().attempt == head.record.attempt
        };
        let last = match self.last.take().filter(is_same) {
            Some((last, scrubber)) => (Stored { head, ..last }, scrubber),
            None => {
                let stored = read_revisions(cluster, release, head).await?;
                let scrubber = scrubber(&stored.revisions(), &[]);
                self.ready_at.clear();
                (stored, scrubber)
            }
        };
        let (stored, scrubber) = &*self.last.insert(last);
        let record = stored.record();
        let rules = Rules::parse(&record.settings.awaited.clone().unwrap_or_default()).unwrap_or_default();
        let look = Look { cluster, stored, scrubber, rules };
        let rows = tokio::try_join!(look.hooks(is_new), look.objects(&mut self.ready_at));
        let (hooks, objects) = rows.map_err(|error| scrubber.error(error))?;
        let (locked_by, renewal) = Lease::look(cluster, release).await?.or(lock).unzip();
        Ok(Some(ReleaseStatus {
            release: ListedRelease::of(release, stored),
            locked_by,
            hooks,
            objects,
            renewal,
            write: record.write.clone(),
            is_unfinished: matches!(record.status, Status::Pending | Status::Deleting),
            timeout: record.settings.timeout(),
        }))
    }
}
