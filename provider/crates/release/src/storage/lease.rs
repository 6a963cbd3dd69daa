//! Keeps two runs off one release.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use davit_cluster::{Cluster, Deletion, ObjectRef, Propagation, WriteGuard};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::live::address::Versioned;
use crate::live::during::During;
use davit_plan::model::digest;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::key::{Key, ReleaseId, text, uid};
use davit_plan::model::report::Report;

const API_VERSION: &str = "coordination.k8s.io/v1";
const NAME_PREFIX: &str = "davit.release.";
const DURATION: Duration = Duration::from_secs(15);
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// Clocks of two machines differ, so a holder's own timestamp counts only when it is this far past its end.
const CLOCK_SKEW: Duration = Duration::from_secs(45);
const RELEASE_PATIENCE: Duration = Duration::from_secs(3);

/// A renewal that takes longer is given up, since its connection may be dead.
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(4);
/// How long after a renewal a write may start. That leaves it time to arrive before another run can take the Lease.
const TRUSTED_FOR: Duration = Duration::from_secs(10);

/// A held Lease. Dropping it stops the renewal, after which it expires.
pub struct Lease {
    cluster: Cluster,
    reference: ObjectRef,
    uid: String,
    renewed: watch::Receiver<Renewal>,
    renewing: DropGuard,
    /// Whether it was taken from a holder that had let it expire.
    pub(crate) follows_dead_run: bool,
}

struct Renewal {
    /// When the last renewal that succeeded was sent.
    sent: Instant,
    /// Why the latest one failed, if it did.
    problem: String,
}

impl Lease {
    /// How long a Lease lasts without being renewed.
    pub const DURATION: Duration = DURATION;
    pub(crate) const RENEW_EVERY: Duration = RENEW_EVERY;
    pub(crate) const CLOCK_SKEW: Duration = CLOCK_SKEW;

    /// Takes the Lease, waiting out a dead holder and refusing to wait for a live one. Cancels `lost` if it is lost.
    ///
    /// Gives `None` to a user who may not make Leases.
    pub(crate) async fn acquire(
        cluster: &Cluster,
        release: &ReleaseId,
        lost: CancellationToken,
        report: &Report,
    ) -> Result<Option<Self>> {
        let (reference, holder) = (reference(release), identity()?);
        let action = || format!("lock release {release}");
        let mut watched: Option<(Value, Instant)> = None;
        let mut follows_dead_run = false;
        let mut sent;
        let held = loop {
            sent = Instant::now();
            match cluster.create(&manifest(&reference, &holder), false).await {
                Err(error) if error.is_already_exists() => {}
                // Helm needs no such right, so roles that were written for it lack it.
                Err(error) if error.is_forbidden() => {
                    report.warning(format!(
                        "release {release} is not locked, so a later run can take it over from this one: {error}"
                    ));
                    return Ok(None);
                }
                created => break created.during(action)?,
            }
            let Some(lease) = cluster.get(&reference).await.during(action)? else { continue };
            let other = text(&lease, "/spec/holderIdentity");
            if other == holder {
                // An earlier attempt made it at some unknown time, so it counts only from its first renewal.
                sent = sent.checked_sub(TRUSTED_FOR).unwrap_or(sent);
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
                #[expect(clippy::disallowed_methods, reason = "the Lease is davit's own")]
                let deletion = cluster.delete_unchanged(&lease, Propagation::Background).await.during(action)?;
                follows_dead_run = deletion != Deletion::Changed;
            } else {
                report.status(format!("waiting for the lock of {other} to expire"));
                sleep(Duration::from_millis(500)).await;
            }
        };
        let (stop, uid) = (CancellationToken::new(), uid(&held).to_owned());
        let (sender, renewed) = watch::channel(Renewal { sent, problem: String::new() });
        let (urgent, place) = (cluster.urgent(), reference.clone());
        // The uid makes the server refuse the patch when another run has made the Lease anew.
        let metadata = json!({"uid": uid});
        let send = move || {
            let (cluster, place) = (urgent.clone(), place.clone());
            let patch = json!({"metadata": metadata, "spec": {"renewTime": now()}});
            async move { cluster.merge_patch(&place, &patch).await.map(drop) }
        };
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            renew(send, sender).await;
            lost.cancel();
        }));
        Ok(Some(Self {
            cluster: cluster.clone(),
            reference,
            uid,
            renewed,
            renewing: stop.drop_guard(),
            follows_dead_run,
        }))
    }

    /// Lets a write through only while the Lease is known to be held.
    pub(crate) fn write_guard(&self) -> WriteGuard {
        let renewed = self.renewed.clone();
        Arc::new(move |patience| Box::pin(confirm(renewed.clone(), patience)))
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
        Ok(lease.as_ref().map(holding))
    }

    /// The same for each release of one namespace or of all. `None` for a user who may not list those Leases.
    pub(crate) async fn look_at_all(
        cluster: &Cluster,
        namespace: Option<&str>,
    ) -> Result<Option<HashMap<ReleaseId, (String, String)>>> {
        let leases = match cluster.list(API_VERSION, "Lease", namespace, None).await {
            Err(error) if error.is_forbidden() => return Ok(None),
            listed => listed.during(|| "read the locks of the releases".into())?,
        };
        let held = leases.iter().filter_map(|lease| {
            let name = text(lease, "/metadata/name").strip_prefix(NAME_PREFIX)?.into();
            Some((ReleaseId { namespace: text(lease, "/metadata/namespace").into(), name }, holding(lease)))
        });
        Ok(Some(held.collect()))
    }

    /// Has the cluster collect the Lease once this Secret is gone, should this run not live to release it.
    pub(crate) async fn tie_to(cluster: &Cluster, release: &ReleaseId, name: &str, uid: &str) {
        let owners = json!([{"apiVersion": "v1", "kind": "Secret", "name": name, "uid": uid}]);
        // A Lease that stays does no harm, and some users may not have one.
        let _ = cluster.merge_patch(&reference(release), &json!({"metadata": {"ownerReferences": owners}})).await;
    }

    /// Gives the Lease up. If that fails it expires, so there is no error.
    pub async fn release(self) {
        let Self { cluster, reference, uid, renewing, .. } = self;
        drop(renewing);
        #[expect(clippy::disallowed_methods, reason = "the Lease is davit's own")]
        let _ = timeout(RELEASE_PATIENCE, cluster.delete(&reference, Some(&uid), Propagation::Background)).await;
    }
}

/// Ends once the server says that the Lease is no longer this run's.
async fn renew<F: Future<Output = Result<(), davit_cluster::Error>>>(
    send: impl Fn() -> F,
    renewed: watch::Sender<Renewal>,
) {
    loop {
        sleep(RENEW_EVERY).await;
        let sent = Instant::now();
        let problem = match timeout(RENEWAL_TIMEOUT, send()).await {
            Ok(Ok(())) => {
                renewed.send_replace(Renewal { sent, problem: String::new() });
                continue;
            }
            Ok(Err(error)) if error.api().is_some_and(|answer| matches!(answer.code, 404 | 409 | 422)) => return,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the cluster does not answer".into(),
        };
        renewed.send_modify(|renewal| renewal.problem = problem);
    }
}

/// Waits, for `patience` at most, until a renewal is recent enough for a write to start.
async fn confirm(mut renewed: watch::Receiver<Renewal>, patience: Duration) -> Result<(), String> {
    let is_trusted =
        timeout(patience, renewed.wait_for(|it| it.sent.elapsed() < TRUSTED_FOR)).await.is_ok_and(|it| it.is_ok());
    match renewed.has_changed() {
        Err(_) => Err("this run no longer holds the release's lock; run again".into()),
        Ok(_) if is_trusted => Ok(()),
        Ok(_) => Err(format!("this run cannot renew its lock on the release: {}", renewed.borrow().problem)),
    }
}

fn holding(lease: &Value) -> (String, String) {
    (text(lease, "/spec/holderIdentity").into(), text(lease, "/spec/renewTime").into())
}

fn reference(release: &ReleaseId) -> ObjectRef {
    Key::new(API_VERSION, "Lease", &release.namespace, &format!("{NAME_PREFIX}{}", release.name)).at(API_VERSION)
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

#[cfg(test)]
mod tests {
    use davit_cluster::{ApiError, Error};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_write_waits_while_the_lease_is_in_doubt_and_is_refused_once_it_is_lost() {
        let start = Instant::now();
        let send = move || async move {
            match start.elapsed().as_secs() {
                0..5 | 30..40 => Ok(()),
                5..30 => std::future::pending().await,
                _ => Err(Error::Api(ApiError { code: 404, ..ApiError::default() })),
            }
        };
        let (sender, renewed) = watch::channel(Renewal { sent: start, problem: String::new() });
        tokio::spawn(renew(send, sender));
        let write_at = async |second, patience| {
            tokio::time::sleep_until(start + Duration::from_secs(second)).await;
            let allowed = confirm(renewed.clone(), Duration::from_secs(patience)).await;
            (allowed, start.elapsed().as_secs())
        };

        assert_eq!(write_at(13, 0).await, (Ok(()), 13));
        let unrenewed = "this run cannot renew its lock on the release: the cluster does not answer";
        assert_eq!(write_at(15, 5).await, (Err(unrenewed.into()), 20));
        assert_eq!(write_at(21, 60).await, (Ok(()), 30));
        assert_eq!(write_at(41, 60).await, (Err("this run no longer holds the release's lock; run again".into()), 41));
    }
}
