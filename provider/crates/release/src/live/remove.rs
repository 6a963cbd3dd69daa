//! The one place that deletes an object of a release. It takes a [`Permit`], and decides nothing.

use std::time::Duration;

use davit_cluster::{Cluster, Propagation};
use davit_plan::model::error::Result;
use davit_plan::model::key::{is_terminating, uid};
use davit_plan::plan::deletion::{Cascade, Permit};
use serde_json::Value;

use crate::live::address::Versioned;
use crate::live::during::During;

/// Deletes `live`, and no other object of its name. With `patience`, also waits until it is gone.
pub async fn delete(cluster: &Cluster, permit: &Permit, live: &Value, patience: Option<Duration>) -> Result<()> {
    let (reference, action) = (permit.key().at(permit.api_version()), || format!("delete {}", permit.key().title()));
    let propagation = match permit.cascade(live) {
        Cascade::Background => Propagation::Background,
        Cascade::Foreground => Propagation::Foreground,
        Cascade::Orphan => Propagation::Orphan,
    };
    #[expect(clippy::disallowed_methods, reason = "the permit allows it")]
    let is_gone =
        !is_terminating(live) && cluster.delete(&reference, Some(uid(live)), propagation).await.during(action)?;
    match patience.filter(|_| !is_gone) {
        Some(patience) => cluster.wait_gone(&reference, uid(live), patience).await.during(action),
        None => Ok(()),
    }
}
