//! The step that replaces those pods of a StatefulSet which the plan has found stale.

use std::time::Duration;

use davit_cluster::{ObjectRef, TrackOptions};
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::report::Report;
use davit_plan::plan::stale_pods::{Staleness, is_of_earlier_revision};
use davit_plan::plan::steps::Op;
use davit_readiness::{Rule, is_pod_ready};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Executor, Outcome};
use crate::live::address::{Addressed, Versioned};
use crate::live::during::During;
use crate::live::remove;
use crate::live::watch::Watched;

const POLL: Duration = Duration::from_millis(100);

impl Executor {
    /// Stuck pods serve nobody, so they go at once. Any other goes once the one before it is ready again.
    ///
    /// For a set that is not awaited, only a pod that serves has to wait its turn.
    pub(super) async fn replace_pods(&self, index: usize, report: &Report) -> Result<Outcome> {
        let is_its_apply = |id: &_| matches!(self.plan.op(*id), Op::Apply { object, .. } if object == index);
        let (is_sent, is_parked) = {
            let state = self.state();
            (state.sent.contains(&index), state.parked.iter().any(is_its_apply))
        };
        if !is_sent {
            return Ok(if is_parked { Outcome::Parked } else { Outcome::Done });
        }
        let (set, planned, cluster) = (self.plan.object(index), &self.plan.objects[index], &self.held()?.cluster);
        let mut stale: Vec<_> =
            planned.options.stale_pods.iter().filter_map(|pod| Some((pod, pod.permit.as_ref()?))).collect();
        stale.sort_by_key(|(pod, _)| pod.reason != Staleness::Stuck);
        let mut successors = Vec::new();
        for (stale, permit) in stale {
            let Some((set, pod)) = self.observed_set(&set.reference()).await?.zip(self.find(permit).await?) else {
                continue;
            };
            let is_stuck = stale.reason == Staleness::Stuck;
            if is_stuck && (is_pod_ready(&pod) || !is_of_earlier_revision(&pod, &set)) {
                continue;
            } else if is_pod_ready(&pod) {
                self.await_pods(std::mem::take(&mut successors), report).await?;
            }
            report.info(format!("replacing pod {}, which is {}", stale.name, stale.reason.describe()));
            remove::delete(cluster, permit, &pod, (!is_stuck).then(|| self.timeout())).await?;
            successors.extend((!is_stuck).then(|| permit.key().at("v1")));
            if planned.wait.rule.is_some() {
                self.await_pods(std::mem::take(&mut successors), report).await?;
            }
        }
        Ok(Outcome::Done)
    }

    async fn await_pods(&self, pods: Vec<ObjectRef>, report: &Report) -> Result<()> {
        for pod in pods {
            let (rule, options) = (Rule::default(), TrackOptions::default());
            let watched = Watched::start(&self.cluster, &pod, &rule, options, self.timeout(), report).await?;
            watched.tracker.follow_any();
            watched.wait(self.timeout(), None, report).await?;
        }
        Ok(())
    }

    /// The set once its controller has seen it. A pod that was deleted earlier would come back as it was.
    pub(super) async fn observed_set(&self, set: &ObjectRef) -> Result<Option<Value>> {
        let deadline = Instant::now() + self.timeout();
        loop {
            let live = self.cluster.get(set).await.during(|| format!("read {set}"))?;
            if live.as_ref().is_none_or(|set| set["status"]["observedGeneration"] == set["metadata"]["generation"]) {
                return Ok(live);
            } else if Instant::now() >= deadline {
                return Err(ErrorKind::NotReady.error(format_args!("the controller of {set} has not seen its change")));
            }
            sleep(POLL).await;
        }
    }
}
