//! A release belongs to a cluster. The state says to which, so that a run in another one cannot take it for deleted.

use davit_cluster::{Cluster, Identity};
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::key::{ReleaseId, text};
use davit_plan::model::ownership::OWNER;
use serde::{Deserialize, Serialize};

use crate::live::connector::Connector;
use crate::live::during::During;
use crate::ops::standalone::StandaloneObject;
use crate::storage::store::read_head;

/// The cluster that holds a release or a standalone object, as an engine stores it. A new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Home {
    #[serde(flatten)]
    identity: Identity,
    /// Whether this cluster took the place of one that `clusterGone` spoke of. A setting that is left on afterwards
    /// must not make a destroy forget a release that runs here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_successor: bool,
}

/// Where a resource of the state is, as seen from the provider's cluster.
#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    /// This is its cluster, which the state should hold in this form.
    Here(Home),
    /// It is not here, and the state names no cluster. A run may install it anew.
    Missing,
    /// `clusterGone` says that its cluster is no more.
    Gone,
}

impl Home {
    /// `None` for the state of a davit that stored no cluster.
    pub fn parse(stored: &str) -> Option<Self> {
        serde_json::from_str(stored).ok().filter(|home: &Self| !home.identity.address.is_empty())
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// What to store for a resource that is applied to `cluster` now. `namespace` is empty for one that has none.
    pub async fn of(cluster: &Cluster, namespace: &str, stored: Option<&Self>, is_cluster_gone: bool) -> Result<Self> {
        Ok(Self::following(stored, identify(cluster, namespace, stored).await?, is_cluster_gone))
    }

    fn following(stored: Option<&Self>, mut identity: Identity, is_cluster_gone: bool) -> Self {
        let Some(same) = stored.filter(|stored| identity.is_same_as(&stored.identity)) else {
            return Self { identity, is_successor: is_cluster_gone && stored.is_some() };
        };
        // A user who may not read the UID keeps the one that another user stored.
        identity.uid = identity.uid.or_else(|| same.identity.uid.clone());
        identity.ca = identity.ca.or_else(|| same.identity.ca.clone());
        if identity.landmarks.is_empty() {
            identity.landmarks.clone_from(&same.identity.landmarks);
        }
        Self { identity, is_successor: is_cluster_gone && same.is_successor }
    }
}

async fn identify(cluster: &Cluster, namespace: &str, stored: Option<&Home>) -> Result<Identity> {
    cluster.identity(namespace, stored.map(|home| &home.identity)).await.during(|| "identify the cluster".into())
}

/// Finds out whether the provider's cluster is the stored one, and fails if `subject` has to be in another.
///
/// `is_held` says whether the cluster holds the subject under the state's owner token. That settles the matter for a
/// cluster that was restored from a backup.
pub async fn locate(
    connector: &Connector,
    stored: Option<&Home>,
    (subject, namespace): (&str, &str),
    is_held: impl Future<Output = Result<bool>>,
) -> Result<Location> {
    let look = async { identify(connector.cluster().await?, namespace, stored).await };
    if connector.is_cluster_gone() {
        let Some(successor) = stored.filter(|stored| stored.is_successor) else { return Ok(Location::Gone) };
        let same = look.await.ok().filter(|identity| identity.is_same_as(&successor.identity));
        return Ok(same.map_or(Location::Gone, |identity| Location::Here(Home::following(stored, identity, true))));
    }
    let identity = look.await?;
    if stored.is_some_and(|stored| identity.is_same_as(&stored.identity)) || is_held.await? {
        return Ok(Location::Here(Home::following(stored, identity, false)));
    }
    let Some(Home { identity: earlier, .. }) = stored else { return Ok(Location::Missing) };
    let other = match identity.uid.is_some() && earlier.uid.is_some() {
        true => format!("another one at {identity}"),
        false => format!("one at {identity} that does not hold it and may be another"),
    };
    Err(ErrorKind::Ownership.error(format_args!(
        "{subject} belongs to the cluster at {earlier}, but the provider is connected to {other}.\nPoint the provider at \
         the first cluster. If that one no longer exists or was rebuilt, set the provider's `clusterGone` or \
         DAVIT_CLUSTER_GONE=1: a destroy then forgets what it held, and an apply installs it anew"
    )))
}

/// Whether the cluster has a record of the release that names `owner`. Without a token, any record counts.
pub async fn holds_release(cluster: &Cluster, release: &ReleaseId, owner: &str) -> Result<bool> {
    Ok(read_head(cluster, release).await?.is_some_and(|head| owner.is_empty() || head.record.owner == owner))
}

/// Whether the cluster has the object, and it bears the token of its receipt.
pub async fn holds_object(object: &StandaloneObject) -> Result<bool> {
    let (_, live) = object.look().await?;
    let receipt = object.receipt();
    Ok(live.is_some_and(|live| {
        text(&live["metadata"]["annotations"][OWNER], "") == receipt.owner || receipt.imports(&live)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn home(address: &str, uid: Option<&str>, is_successor: bool) -> Home {
        Home {
            identity: Identity { address: address.into(), uid: uid.map(Into::into), ..Identity::default() },
            is_successor,
        }
    }

    #[test]
    fn what_is_stored_next() {
        let (first, second, successor) =
            (home("a", Some("1"), false), home("b", Some("2"), false), home("b", Some("2"), true));
        for (stored, seen, is_cluster_gone, expected) in [
            (None, &first, true, &first),
            (Some(&first), &home("a", None, false), false, &first),
            (Some(&first), &first, true, &first),
            (Some(&first), &second, false, &second),
            (Some(&first), &second, true, &successor),
            (Some(&successor), &second, true, &successor),
            (Some(&successor), &second, false, &second),
        ] {
            assert_eq!(Home::following(stored, seen.identity.clone(), is_cluster_gone), *expected, "{stored:?}");
        }
    }

    #[test]
    fn the_stored_form_stays_readable() {
        let stored = r#"{"address":"a","is_successor":true,"uid":"1"}"#;
        assert_eq!(Home::parse(stored), Some(home("a", Some("1"), true)));
        assert_eq!(home("a", Some("1"), true).to_json(), stored);
        assert_eq!(["", "{}", "[", "7"].map(Home::parse), [None, None, None, None]);
    }
}
