//! A run with nothing to do awaits nothing, and would otherwise pass in silence while the release's pods crash.

use davit_cluster::Cluster;
use davit_plan::model::kinds::Group;
use davit_plan::model::report::Report;
use davit_readiness::{Context, Judge, Verdict};
use futures::future::join_all;

use crate::live::glance::glance;
use crate::prepare::prepared::PreparedPlan;

const MOST_EXPLAINED: usize = 5;

pub async fn warn_of_unready(cluster: &Cluster, plan: &PreparedPlan, report: &Report) {
    let report = plan.scrubber.report(report);
    let workloads = plan.revision.sent_objects().filter(|object| object.group == Group::Workloads);
    let awaited = workloads.filter_map(|object| {
        let (live, rule) = (plan.snapshot.live(&object.key)?, plan.spec.rules.for_object(object).ok()?.rule?);
        (!Judge::at_rest(&rule, live, &Context::default()).verdict.is_ready()).then_some((object, live, rule))
    });
    let unready: Vec<_> = awaited.collect();
    let lines = unready.iter().take(MOST_EXPLAINED).map(async |(object, live, rule)| {
        match glance(cluster, object, live, rule.clone(), &report).await.ok()? {
            Verdict::Waiting { status: text } | Verdict::Failed { reason: text } => {
                Some(format!("\n  {}: {text}", object.public_key(plan.digest_key()).title()))
            }
            Verdict::Ready { .. } => None,
        }
    });
    let lines: Vec<_> = lines.collect();
    let lines: String = join_all(lines).await.into_iter().flatten().collect();
    if !lines.is_empty() {
        let more = unready.len().saturating_sub(MOST_EXPLAINED);
        let more = if more > 0 { format!("\n  and {more} more") } else { String::new() };
        report.warning(format!("release {} has no changes, but is not ready:{lines}{more}", plan.release));
    }
}
