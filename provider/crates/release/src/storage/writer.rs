//! Writes a release's record, on the condition that no other run has done so meanwhile.

use std::ops::Deref;
use std::sync::Mutex;
use std::time::Duration;

use davit_cluster::{Cluster, Propagation};
use davit_plan::model::digest;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::history::Head;
use davit_plan::model::key::{ReleaseId, text, uid};
use davit_plan::model::record::{Record, RevisionRef};
use davit_plan::model::revision::Revision;
use davit_plan::model::sync::lock;
use davit_plan::plan::journal::{Note, note};
use davit_plan::plan::steps::Plan;
use futures::future::try_join_all;

use crate::live::during::During;
use crate::storage::lease::Lease;
use crate::storage::store::{
    CONTENT_LABEL, RELEASE_LABEL, STATUS_LABEL, delete_secrets_after, head_name, new_secret, pack, part_name,
    read_head, secret_reference,
};

const CONFIRM_PATIENCE: Duration = Duration::from_secs(60);
const LAST_LOOK_PATIENCE: Duration = Duration::from_secs(3);
/// A Secret holds 1 MiB.
const PART_BYTES: usize = 900 * 1024;

/// A record that this run may write.
pub struct RecordWriter {
    cluster: Cluster,
    release: ReleaseId,
    run: String,
    /// The `write` of the head that this run has read, if there was one.
    first_write: Option<String>,
    record: Mutex<Record>,
    /// `None` for an object on its own, whose record lasts only as long as the run.
    saved: Option<tokio::sync::Mutex<Saved>>,
}

struct Saved {
    resource_version: Option<String>,
    uid: Option<String>,
    count: u64,
}

impl RecordWriter {
    pub fn new(cluster: Cluster, release: ReleaseId, head: Head) -> Result<Self> {
        let resource_version = Some(head.resource_version).filter(|version| !version.is_empty());
        let first_write = resource_version.as_ref().map(|_| head.record.write.clone());
        let saved = Some(Saved { resource_version, uid: None, count: 0 }.into());
        Ok(Self { cluster, release, run: digest::token()?, first_write, record: head.record.into(), saved })
    }

    pub fn in_memory(cluster: Cluster, record: Record) -> Self {
        let (release, run, first_write, saved) = Default::default();
        Self { cluster, release, run, first_write, record: record.into(), saved }
    }

    pub fn record(&self) -> impl Deref<Target = Record> {
        lock(&self.record)
    }

    /// Changes the record in memory. That lasts once [`Self::save`] has run.
    pub fn note(&self, plan: &Plan, news: Note) {
        note(&mut lock(&self.record), plan, news);
    }

    /// Fails if another run has written the record since this one read it. Returns the head's resource version.
    pub async fn confirm(&self) -> Result<Option<String>> {
        let (release, head) =
            (&self.release, read_head(&self.cluster.urgent().with_patience(CONFIRM_PATIENCE), &self.release).await?);
        let write = head.as_ref().map(|head| &head.record.write);
        // A write whose answer was lost, or a label that someone added, also moves the version.
        if write == self.first_write.as_ref() || write.is_some_and(|write| write.starts_with(&self.run)) {
            return Ok(head.map(|head| head.resource_version));
        }
        Err(ErrorKind::Record
            .error(format_args!("another run changed release {release} after this one read it; run again")))
    }

    /// Writes the head, unless another run has written it since this one read it.
    pub async fn save(&self) -> Result<()> {
        let Some(saved) = &self.saved else { return Ok(()) };
        let (release, mut saved) = (&self.release, saved.lock().await);
        saved.count += 1;
        let write = format!("{}.{}", self.run, saved.count);
        let mut secret = {
            let mut record = lock(&self.record);
            record.write = write;
            let mut secret = new_secret(release, &head_name(release), "record", &pack(&*record));
            secret["metadata"]["labels"][STATUS_LABEL] = record.status.name().into();
            secret
        };
        loop {
            let written = match &saved.resource_version {
                Some(version) => {
                    secret["metadata"]["resourceVersion"] = version.as_str().into();
                    self.cluster.replace(&secret, false).await
                }
                None => self.cluster.create(&secret, false).await,
            };
            if !written.as_ref().is_err_and(|error| error.is_conflict() || error.is_already_exists()) {
                let written = written.during(|| format!("write the record of release {release}"))?;
                saved.resource_version = Some(text(&written, "/metadata/resourceVersion").into());
                saved.uid = Some(uid(&written).into());
                return Ok(());
            }
            saved.resource_version = self.confirm().await?;
        }
    }

    pub async fn write_revision(&self, revision: &Revision) -> Result<RevisionRef> {
        let (release, id, packed) = (&self.release, digest::token()?[..10].to_owned(), pack(revision));
        let parts = packed.chunks(PART_BYTES).enumerate().map(|(part, bytes)| {
            let mut secret = new_secret(release, &part_name(release, &id, part), "part", bytes);
            secret["metadata"]["labels"][CONTENT_LABEL] = id.as_str().into();
            async move { self.cluster.apply(&secret, false).await }
        });
        let parts = try_join_all(parts).await.during(|| format!("write the record of release {release}"))?.len();
        Ok(RevisionRef { number: revision.number, digest: revision.digest.clone(), id, parts })
    }

    /// Writes the head, and then deletes the revisions that it no longer points to.
    pub async fn save_and_collect(&self) -> Result<()> {
        self.collect_after(self.save()).await
    }

    /// Deletes the revisions that the head no longer points to, if no other run has written it.
    pub async fn collect(&self) -> Result<()> {
        self.collect_after(async { self.confirm().await.map(drop) }).await
    }

    async fn collect_after(&self, first: impl Future<Output = Result<()>>) -> Result<()> {
        if self.saved.is_none() {
            return Ok(());
        }
        let others: String = self.record().revisions().map(|it| format!(",{CONTENT_LABEL}!={}", it.id)).collect();
        let selector = format!("{RELEASE_LABEL}={},{CONTENT_LABEL}{others}", self.release.name);
        delete_secrets_after(first, &self.cluster, &self.release, &selector).await
    }

    /// The uid of the head, once this run has written it.
    async fn head_uid(&self) -> Option<String> {
        self.saved.as_ref()?.lock().await.uid.clone()
    }

    /// Has the Lease go with the head.
    pub async fn tie_lease(&self) {
        if let Some(uid) = self.head_uid().await {
            Lease::tie_to(&self.cluster, &self.release, &head_name(&self.release), &uid).await;
        }
    }

    /// Deletes the head that this run has written. Nothing may be left to do, as no later run would know of it.
    pub async fn erase_head(&self) -> Result<()> {
        let Some(ours) = self.head_uid().await else { return Ok(()) };
        let (release, head) = (&self.release, secret_reference(&self.release, &head_name(&self.release)));
        #[expect(clippy::disallowed_methods, reason = "the record is davit's own")]
        let deleted = self.cluster.delete(&head, Some(&ours), Propagation::Background).await;
        // The Lease goes with the head, so a deletion whose answer was lost may not be sent again.
        if deleted.is_err()
            && let Ok(live) = self.cluster.with_patience(LAST_LOOK_PATIENCE).get(&head).await
            && live.is_none_or(|live| uid(&live) != ours)
        {
            return Ok(());
        }
        deleted.map(drop).during(|| format!("delete the record of release {release}"))
    }
}
