//! Tells when `namespaceLabels` have no effect.

use davit_cluster::Cluster;
use davit_plan::model::key::Key;
use davit_plan::model::report::Report;

use super::prepared::PreparedPlan;
use crate::live::address::Versioned;

/// Others may share a namespace that exists, and no preview shows it, so its labels are not changed.
pub(super) async fn warn_of_missing(cluster: &Cluster, plan: &PreparedPlan, report: &Report) {
    let (Some(labels), name) = (&plan.spec.inputs.namespace_labels, &plan.release.namespace) else { return };
    let Ok(Some(live)) = cluster.get(&Key::new("v1", "Namespace", "", name).at("v1")).await else { return };
    let missing = labels.iter().filter(|(label, value)| live["metadata"]["labels"][label] != **value);
    let missing: Vec<_> = missing.map(|(label, value)| format!("{label}={value}")).collect();
    if !missing.is_empty() {
        report.warning(plan.scrubber.text(&format!(
            "namespace {name} lacks the labels {}, as `namespaceLabels` are set only when davit creates it",
            missing.join(", ")
        )));
    }
}
