//! The hold that one run has on a release: its Lease and its writable record.

use std::sync::Mutex;
use std::time::Duration;

use crate::live::remove::Remover;
use davit_cluster::Cluster;
use tokio_util::sync::CancellationToken;

use crate::live::apply::Applier;
use crate::storage::lease::Lease;
use crate::storage::store::RecordWriter;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::history::Head;
use davit_plan::model::key::ReleaseId;
use davit_plan::model::ownership::Claimant;
use davit_plan::model::report::Report;
use davit_plan::model::sync::lock;
use davit_plan::plan::change::Terms;

/// How long a run that has failed keeps trying to say so in its record.
const LAST_WRITE_PATIENCE: Duration = Duration::from_secs(10);

pub struct Session {
    pub cluster: Cluster,
    pub release: ReleaseId,
    pub claimant: Claimant,
    pub digest_key: String,
    pub timeout: Duration,
    pub writer: RecordWriter,
    /// Whether the run before this one let its Lease expire.
    pub follows_dead_run: bool,
    lease: Mutex<Option<Lease>>,
    lost: CancellationToken,
}

impl Session {
    /// Takes the release's Lease. The first save then fails if `head` is no longer what the cluster holds.
    pub async fn open(
        cluster: &Cluster,
        release: &ReleaseId,
        owner: &str,
        head: Option<&Head>,
        digest_key: &str,
        timeout: Duration,
        report: &Report,
    ) -> Result<Self> {
        let (cluster, lost) = (reporting_retries(&cluster.with_patience(timeout), report), CancellationToken::new());
        let writer = RecordWriter::new(cluster.clone(), release.clone(), head, digest_key)?;
        let lease = Lease::acquire(&cluster, release, lost.clone(), report).await?;
        let claimant = Claimant { owner: owner.into(), release: Some(release.clone()) };
        Ok(Self {
            cluster,
            release: release.clone(),
            claimant,
            digest_key: digest_key.into(),
            timeout,
            writer,
            follows_dead_run: lease.follows_dead_run,
            lease: Some(lease).into(),
            lost,
        })
    }

    pub fn applier<'a>(&'a self, terms: &'a Terms, report: &'a Report) -> Applier<'a> {
        Applier {
            cluster: &self.cluster,
            claimant: &self.claimant,
            terms,
            removals: &[],
            may_remove: &|_| false,
            report,
        }
    }

    pub fn remover<'a>(&'a self, report: &'a Report) -> Remover<'a> {
        Remover { cluster: &self.cluster, claimant: &self.claimant, timeout: self.timeout, report }
    }

    /// Runs `work` for as long as the Lease is held.
    pub async fn while_held<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let lost =
            || ErrorKind::Record.error(format_args!("this run lost its lock on release {}; run again", self.release));
        self.lost.run_until_cancelled(work).await.unwrap_or_else(|| Err(lost()))
    }

    pub fn is_open(&self) -> bool {
        lock(&self.lease).is_some()
    }

    /// Ends the session, and leaves it to the caller to release the Lease or to let it expire.
    pub fn take_lease(&self) -> Option<Lease> {
        lock(&self.lease).take()
    }

    /// Gives up the Lease.
    pub async fn close(&self) {
        if let Some(lease) = self.take_lease() {
            lease.release().await;
        }
    }

    /// Saves what it can and gives up the Lease. The record was written ahead, so a failure here loses nothing.
    pub async fn abandon(&self) {
        self.write_last(self.writer.save()).await;
        self.close().await;
    }

    /// Gives the last writes of a run that has failed a short while, if it still holds the release.
    pub async fn write_last(&self, writes: impl Future<Output = Result<()>>) {
        if self.is_open() && !self.lost.is_cancelled() {
            let _ = tokio::time::timeout(LAST_WRITE_PATIENCE, writes).await;
        }
    }
}

/// Runs `work` until the engine or a failed step cancels `stop`.
pub async fn unless_stopped<T>(stop: &CancellationToken, work: impl Future<Output = Result<T>>) -> Result<T> {
    let stopped = || ErrorKind::Stopped.error("the run was stopped; the next one resumes it");
    stop.run_until_cancelled(work).await.unwrap_or_else(|| Err(stopped()))
}

/// A handle that tells the user why a request takes long.
pub fn reporting_retries(cluster: &Cluster, report: &Report) -> Cluster {
    let report = report.clone();
    cluster.with_retry_notices(move |notice| report.status(notice))
}
