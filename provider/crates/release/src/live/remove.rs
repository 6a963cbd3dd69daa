//! The one place that deletes an object of a release. It takes a [`Permit`], and decides nothing.

use std::time::Duration;

use davit_cluster::{Cluster, Deletion, Propagation};
use davit_plan::model::error::Result;
use davit_plan::model::key::{is_terminating, uid};
use davit_plan::plan::deletion::{Cascade, Permit};
use serde_json::Value;

use crate::live::address::Versioned;
use crate::live::apply::is_condition_checked;
use crate::live::during::During;

/// Deletes `live`, and no other object of its name. With `patience`, also waits until it is gone.
pub async fn delete(cluster: &Cluster, permit: &Permit, live: &Value, patience: Option<Duration>) -> Result<()> {
    let (reference, propagation) = (permit.key().at(permit.api_version()), propagation(permit, live));
    #[expect(clippy::disallowed_methods, reason = "the permit allows it")]
    let is_gone = !is_terminating(live)
        && cluster.delete(&reference, Some(uid(live)), propagation).await.during(action(permit))?;
    wait_gone(cluster, permit, live, patience.filter(|_| !is_gone)).await
}

/// The same for an object that was `seen` a while ago. Returns `false`, and deletes nothing, unless it is still just so.
pub async fn delete_unchanged(
    cluster: &Cluster,
    permit: &Permit,
    seen: &Value,
    patience: Option<Duration>,
) -> Result<bool> {
    if !is_condition_checked(permit.key(), Some(seen)) {
        return Ok(false);
    }
    #[expect(clippy::disallowed_methods, reason = "the permit allows it")]
    match cluster.delete_unchanged(seen, propagation(permit, seen)).await.during(action(permit))? {
        Deletion::Done => Ok(true),
        Deletion::Begun => wait_gone(cluster, permit, seen, patience).await.map(|()| true),
        Deletion::Changed | Deletion::Missing => Ok(false),
    }
}

async fn wait_gone(cluster: &Cluster, permit: &Permit, live: &Value, patience: Option<Duration>) -> Result<()> {
    let Some(patience) = patience else { return Ok(()) };
    cluster.wait_gone(&permit.key().at(permit.api_version()), uid(live), patience).await.during(action(permit))
}

fn propagation(permit: &Permit, live: &Value) -> Propagation {
    match permit.cascade(live) {
        Cascade::Background => Propagation::Background,
        Cascade::Foreground => Propagation::Foreground,
        Cascade::Orphan => Propagation::Orphan,
    }
}

fn action(permit: &Permit) -> impl Fn() -> String {
    || format!("delete {}", permit.key().title())
}
