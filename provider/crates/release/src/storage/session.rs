//! The hold that one run has on a release: its Lease and its writable record.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use davit_cluster::{Cluster, WriteGuard};
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::history::Head;
use davit_plan::model::key::ReleaseId;
use davit_plan::model::ownership::Claimant;
use davit_plan::model::report::Report;
use davit_plan::model::sync::lock;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::storage::lease::Lease;
use crate::storage::writer::RecordWriter;

/// How long a run that has failed keeps trying to say so in its record.
const LAST_WRITE_PATIENCE: Duration = Duration::from_secs(10);
/// Without a Lease, the writes that start within this time share one look at the record.
const SHARED_LOOK: Duration = Duration::from_millis(100);

pub struct Session {
    /// Sends a write only while this run can show that the release is its own.
    pub cluster: Cluster,
    pub claimant: Claimant,
    pub writer: Arc<RecordWriter>,
    /// Whether the run before this one let its Lease expire.
    pub follows_dead_run: bool,
    lease: Mutex<Option<Lease>>,
    is_open: AtomicBool,
    lost: CancellationToken,
}

impl Session {
    /// Takes the release's Lease. The first save then fails if `head` is no longer what the cluster holds.
    ///
    /// An object on its own has no release, and so no Lease and only a record in memory.
    pub async fn open(cluster: &Cluster, claimant: Claimant, head: Head, report: &Report) -> Result<Self> {
        let (mut cluster, lost) = (reporting_retries(cluster, report), CancellationToken::new());
        let (writer, lease) = match &claimant.release {
            None => (Arc::new(RecordWriter::in_memory(cluster.clone(), head.record)), None),
            Some(release) => Self::lock(&mut cluster, release, head, &lost, report).await?,
        };
        let follows_dead_run = lease.as_ref().is_some_and(|lease| lease.follows_dead_run);
        Ok(Self { cluster, claimant, writer, follows_dead_run, lease: lease.into(), is_open: true.into(), lost })
    }

    async fn lock(
        cluster: &mut Cluster,
        release: &ReleaseId,
        head: Head,
        lost: &CancellationToken,
        report: &Report,
    ) -> Result<(Arc<RecordWriter>, Option<Lease>)> {
        let lease = Lease::acquire(cluster, release, lost.clone(), report).await?;
        if let Some(lease) = &lease {
            *cluster = cluster.with_write_guard(lease.write_guard());
        }
        let writer = Arc::new(RecordWriter::new(cluster.clone(), release.clone(), head)?);
        if lease.is_none() {
            *cluster = cluster.with_write_guard(guard_by_record(Arc::clone(&writer)));
        }
        Ok((writer, lease))
    }

    /// Runs `work` for as long as the Lease is held.
    pub async fn while_held<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let lost = || ErrorKind::Record.error("this run lost its lock on the release to another run; run again");
        self.lost.run_until_cancelled(work).await.unwrap_or_else(|| Err(lost()))
    }

    pub fn is_open(&self) -> bool {
        self.is_open.load(Ordering::Relaxed)
    }

    /// Ends the session, and leaves it to the caller to release the Lease or to let it expire.
    pub fn take_lease(&self) -> Option<Lease> {
        self.is_open.store(false, Ordering::Relaxed);
        lock(&self.lease).take()
    }

    /// Gives up the Lease.
    pub async fn close(&self) {
        if let Some(lease) = self.take_lease() {
            lease.release().await;
        }
    }

    /// Gives the last writes of a run that has failed a short while, if it still holds the release.
    pub async fn write_last(&self, writes: impl Future<Output = Result<()>>) {
        if self.is_open() && !self.lost.is_cancelled() {
            let _ = tokio::time::timeout(LAST_WRITE_PATIENCE, writes).await;
        }
    }
}

/// Lets a write through only while this run is the last to have written the record.
fn guard_by_record(writer: Arc<RecordWriter>) -> WriteGuard {
    let last_look = Arc::new(tokio::sync::Mutex::new(None::<Instant>));
    Arc::new(move |_| {
        let (writer, last_look) = (Arc::clone(&writer), Arc::clone(&last_look));
        Box::pin(async move {
            let mut last_look = last_look.lock().await;
            if last_look.is_none_or(|at| at.elapsed() > SHARED_LOOK) {
                writer.confirm().await.map_err(|error| error.message)?;
                *last_look = Some(Instant::now());
            }
            Ok(())
        })
    })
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
