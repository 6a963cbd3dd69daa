//! How an object stands at present, for those who do not wait for it.

use std::time::Duration;

use davit_cluster::{Cluster, TrackOptions};
use davit_plan::model::error::Result;
use davit_plan::model::object::Object;
use davit_plan::model::report::Report;
use davit_readiness::{Rule, Verdict};
use serde_json::Value;

use crate::live::address::Addressed;
use crate::live::watch::Watched;

/// Time for the pods of an unready workload to be listed, which tell why it is.
pub const SETTLE: Duration = Duration::from_millis(500);

pub async fn glance(cluster: &Cluster, object: &Object, live: &Value, rule: Rule, report: &Report) -> Result<Verdict> {
    Ok(settled(cluster, object, live, rule, report).await?.verdict())
}

/// The tracker behind a [`glance`], which can also tell the details.
pub async fn settled(cluster: &Cluster, object: &Object, live: &Value, rule: Rule, report: &Report) -> Result<Watched> {
    let (rule, options) =
        (Rule { stable_for: Duration::ZERO, ..rule }, TrackOptions { is_at_rest: true, ..TrackOptions::default() });
    let watched = Watched::start(cluster, &object.reference(), &rule, options, SETTLE, report).await?;
    watched.tracker.applied(live);
    if !watched.is_ready() {
        tokio::time::sleep(SETTLE).await;
        watched.tracker.finish_verdict().await;
    }
    Ok(watched)
}
