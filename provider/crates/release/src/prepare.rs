//! From a chart's inputs to a plan that can be run: render, observe, plan, dry run.

pub mod drafted;
pub mod dry_run;
mod kept_data;
mod namespace_labels;
mod new_fields;
pub mod observe;
pub mod prepared;
mod risks;
mod unready;
pub mod view;

use std::collections::HashSet;

use davit_cluster::Cluster;
use davit_plan::model::action::Purpose;
use davit_plan::model::error::Result;
use davit_plan::model::key::{Key, ReleaseId};
use davit_plan::model::report::Report;
use davit_plan::model::spec::Spec;

use crate::prepare::drafted::Drafted;
use crate::prepare::prepared::PreparedPlan;
use crate::storage::history::Found;

/// What the destroy of another release, which comes first, will have removed.
#[derive(Default)]
pub struct Vacated {
    pub release: Option<ReleaseId>,
    pub objects: HashSet<Key>,
}

/// Plans a run. Without a cluster it plans an install from the chart alone.
pub async fn prepare(cluster: Option<&Cluster>, spec: Spec, purpose: Purpose, report: &Report) -> Result<PreparedPlan> {
    prepare_after(cluster, spec, purpose, Vacated::default(), None, report).await
}

/// [`prepare`] for the cluster as it will be once `vacated` is gone, without reading again what has been `refreshed`.
pub async fn prepare_after(
    cluster: Option<&Cluster>,
    spec: Spec,
    purpose: Purpose,
    vacated: Vacated,
    refreshed: Option<Found>,
    report: &Report,
) -> Result<PreparedPlan> {
    Box::pin(Drafted::after(cluster, spec, purpose, vacated, refreshed, report)).await?.plan(report).await
}
