//! Tells the lock of a run that is going from the one that a dead run has left.

use std::collections::HashMap;
use std::time::Duration;

use davit_cluster::Cluster;
use davit_plan::model::error::Result;
use davit_plan::model::key::ReleaseId;
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use crate::storage::lease::Lease;
use crate::storage::listing::Scope;

/// A holder that lives has renewed its lock within this time.
const PROOF: Duration = Lease::RENEW_EVERY.saturating_add(Duration::from_secs(1));

#[derive(Clone)]
pub struct Lock {
    pub holder: String,
    /// When it was last renewed, by its holder's clock.
    pub renewal: String,
    pub is_live: bool,
    /// When a look first showed this renewal, and whether the look before had shown another.
    seen: (Instant, bool),
}

/// The locks at the last look.
#[derive(Default)]
pub struct Locks(HashMap<ReleaseId, Lock>);

/// Whether a lock's holder lives, or `None` if only a later look can tell.
///
/// `age` is that of its renewal by the holder's clock, which may be wrong. `quiet` is how long it has been seen unchanged.
fn is_live(age: Duration, quiet: Duration, was_seen_renewed: bool) -> Option<bool> {
    match () {
        () if quiet > Lease::DURATION => Some(false),
        () if was_seen_renewed || age <= Lease::DURATION => Some(true),
        () if quiet >= PROOF || age > Lease::DURATION + Lease::CLOCK_SKEW => Some(false),
        () => None,
    }
}

impl Locks {
    /// The locks in the scope. For a user who may not list them, those of the `known` releases.
    pub async fn read<'a>(
        &mut self,
        cluster: &Cluster,
        scope: &Scope,
        known: impl Iterator<Item = &'a ReleaseId>,
    ) -> Result<HashMap<ReleaseId, Lock>> {
        let known: Vec<_> = known.collect();
        if !self.see(look(cluster, scope, &known).await?) {
            sleep(PROOF).await;
            self.see(look(cluster, scope, &known).await?);
        }
        Ok(self.0.clone())
    }

    /// Returns whether it is clear of each lock if its holder lives.
    fn see(&mut self, held: HashMap<ReleaseId, (String, String)>) -> bool {
        let (earlier, mut is_clear) = (std::mem::take(&mut self.0), true);
        for (release, (holder, renewal)) in held {
            let seen = match earlier.get(&release) {
                Some(lock) if lock.renewal == renewal => lock.seen,
                lock => (Instant::now(), lock.is_some()),
            };
            let age = Timestamp::now().duration_since(renewal.parse().unwrap_or_default());
            let verdict = is_live(age.try_into().unwrap_or_default(), seen.0.elapsed(), seen.1);
            is_clear &= verdict.is_some();
            self.0.insert(release, Lock { holder, renewal, is_live: verdict == Some(true), seen });
        }
        is_clear
    }
}

async fn look(cluster: &Cluster, scope: &Scope, known: &[&ReleaseId]) -> Result<HashMap<ReleaseId, (String, String)>> {
    let releases = match scope {
        Scope::Release(release) => vec![release],
        _ => match Lease::look_at_all(cluster, scope.namespace()).await? {
            Some(held) => return Ok(held),
            None => known.to_vec(),
        },
    };
    let mut held = HashMap::new();
    for release in releases {
        held.extend(Lease::look(cluster, release).await?.map(|lock| (release.clone(), lock)));
    }
    Ok(held)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_lives_while_it_is_renewed_whatever_its_holders_clock_says() {
        for (age, quiet, was_seen_renewed, expected) in [
            (1, 0, false, Some(true)),
            (20, 0, false, None),
            (23, 3, false, Some(false)),
            (23, 0, true, Some(true)),
            (600, 0, false, Some(false)),
            (600, 1, true, Some(true)),
            (0, 16, true, Some(false)),
        ] {
            let verdict = is_live(Duration::from_secs(age), Duration::from_secs(quiet), was_seen_renewed);
            assert_eq!(verdict, expected, "{age} s old and quiet for {quiet} s");
        }
    }
}
