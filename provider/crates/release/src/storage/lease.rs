//! Keeps two runs off one release.

use std::time::Duration;

use davit_cluster::{Cluster, ObjectRef, Propagation};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::live::address::Versioned;
use crate::live::during::During;
use davit_plan::model::digest;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::key::{Key, ReleaseId, text, uid};
use davit_plan::model::report::Report;

const API_VERSION: &str = "coordination.k8s.io/v1";
const DURATION: Duration = Duration::from_secs(15);
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// Clocks of two machines differ, so a holder's own timestamp counts only when it is this far past its end.
const CLOCK_SKEW: Duration = Duration::from_secs(45);
const RELEASE_PATIENCE: Duration = Duration::from_secs(3);

/// A held Lease. Dropping it stops the renewal, after which it expires.
pub struct Lease {
    cluster: Cluster,
    reference: ObjectRef,
    /// The Lease's uid and its renewal. `None` for a user who may not make Leases.
    hold: Option<(String, DropGuard)>,
    /// Whether it was taken from a holder that had let it expire.
    pub(crate) follows_dead_run: bool,
}

impl Lease {
    /// How long a Lease lasts without being renewed.
    pub const DURATION: Duration = DURATION;

    /// Takes the Lease, waiting out a dead holder and refusing to wait for a live one. Cancels `lost` if it is lost.
    pub(crate) async fn acquire(
        cluster: &Cluster,
        release: &ReleaseId,
        lost: CancellationToken,
        report: &Report,
    ) -> Result<Self> {
        let (reference, holder) = (reference(release), identity()?);
        let action = || format!("lock release {release}");
        let mut watched: Option<(Value, Instant)> = None;
        let mut follows_dead_run = false;
        let held = loop {
            match cluster.create(&manifest(&reference, &holder), false).await {
                Err(error) if error.is_already_exists() => {}
                // Helm needs no such right, so roles that were written for it lack it.
                Err(error) if error.is_forbidden() => {
                    report.warning(format!("release {release} is not locked against other runs: {error}"));
                    return Ok(Self { cluster: cluster.clone(), reference, hold: None, follows_dead_run });
                }
                created => break created.during(action)?,
            }
            let Some(lease) = cluster.get(&reference).await.during(action)? else { continue };
            let other = text(&lease, "/spec/holderIdentity");
            if other == holder {
                break lease;
            }
            let (first, since) = watched.get_or_insert_with(|| (lease["spec"].clone(), Instant::now()));
            if *first != lease["spec"] {
                return Err(ErrorKind::Record.error(format_args!(
                    "release {release} is locked by a run that is still going: {other}. Run again when it has ended"
                )));
            }
            let renewed = text(&lease, "/spec/renewTime").parse::<Timestamp>().unwrap_or_default();
            let is_long_dead =
                Timestamp::now().duration_since(renewed).as_secs_f64() > (DURATION + CLOCK_SKEW).as_secs_f64();
            if is_long_dead || since.elapsed() > DURATION {
                cluster.delete(&reference, Some(uid(&lease)), Propagation::Background).await.during(action)?;
                follows_dead_run = true;
            } else {
                report.status(format!("waiting for the lock of {other} to expire"));
                sleep(Duration::from_millis(500)).await;
            }
        };
        let stop = CancellationToken::new();
        let renewal = renew(cluster.clone(), reference.clone(), uid(&held).into(), lost);
        tokio::spawn(stop.clone().run_until_cancelled_owned(renewal));
        Ok(Self {
            cluster: cluster.clone(),
            reference,
            hold: Some((uid(&held).into(), stop.drop_guard())),
            follows_dead_run,
        })
    }

    /// Who holds the release's Lease, if anyone does.
    pub(crate) async fn holder(cluster: &Cluster, release: &ReleaseId) -> Result<Option<String>> {
        Ok(Self::look(cluster, release).await?.map(|(holder, _)| holder))
    }

    /// Who holds the release's Lease and when it was last renewed, by the holder's clock.
    pub(crate) async fn look(cluster: &Cluster, release: &ReleaseId) -> Result<Option<(String, String)>> {
        let lease = match cluster.get(&reference(release)).await {
            Err(error) if error.is_forbidden() => None,
            read => read.during(|| format!("read the lock of release {release}"))?,
        };
        Ok(lease.map(|lease| (text(&lease, "/spec/holderIdentity").into(), text(&lease, "/spec/renewTime").into())))
    }

    /// Has the cluster collect the Lease once the Secret `owner` is gone, should this run not live to release it.
    pub(crate) async fn tie_to(cluster: &Cluster, release: &ReleaseId, owner: &Value) {
        let metadata = &owner["metadata"];
        let owners = json!([{"apiVersion": "v1", "kind": "Secret", "name": metadata["name"], "uid": metadata["uid"]}]);
        // A Lease that stays does no harm, and some users may not have one.
        let _ = cluster.merge_patch(&reference(release), &json!({"metadata": {"ownerReferences": owners}})).await;
    }

    /// Gives the Lease up. If that fails it expires, so there is no error.
    pub async fn release(self) {
        let Self { cluster, reference, hold: Some((uid, renewal)), .. } = self else { return };
        drop(renewal);
        let delete = cluster.delete(&reference, Some(&uid), Propagation::Background);
        let _ = tokio::time::timeout(RELEASE_PATIENCE, delete).await;
    }
}

async fn renew(cluster: Cluster, reference: ObjectRef, uid: String, lost: CancellationToken) {
    loop {
        sleep(RENEW_EVERY).await;
        // The uid makes the server refuse the patch when another run has made the Lease anew.
        let patch = json!({"metadata": {"uid": uid}, "spec": {"renewTime": now()}});
        let refusal = cluster.merge_patch(&reference, &patch).await.err();
        if refusal.as_ref().and_then(|error| error.api()).is_some_and(|error| matches!(error.code, 404 | 409 | 422)) {
            return lost.cancel();
        }
    }
}

fn reference(release: &ReleaseId) -> ObjectRef {
    Key::new(API_VERSION, "Lease", &release.namespace, &format!("davit.release.{}", release.name)).at(API_VERSION)
}

fn manifest(lease: &ObjectRef, holder: &str) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": "Lease",
        "metadata": {"name": lease.name, "namespace": lease.namespace},
        "spec": {"holderIdentity": holder, "leaseDurationSeconds": DURATION.as_secs(), "acquireTime": now(), "renewTime": now()},
    })
}

fn now() -> String {
    format!("{:.6}", Timestamp::now())
}

fn identity() -> Result<String> {
    let variable = |names: [&str; 2]| names.iter().find_map(|name| std::env::var(name).ok());
    let user = variable(["USER", "USERNAME"]).unwrap_or_else(|| "someone".into());
    let host = davit_os::host_name().unwrap_or_else(|| "an unknown host".into());
    Ok(format!("{user} on {host} (process {}, run {})", std::process::id(), &digest::token()?[..8]))
}
