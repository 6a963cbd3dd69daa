//! Reads a StatefulSet's pods, and replaces those that a plan has found stale.

use std::time::Duration;

use davit_cluster::{Cluster, ObjectRef, Propagation, TrackOptions};
use davit_plan::model::action::Cascade;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::key::{Key, items, text, uid};
use davit_plan::model::object::Object;
use davit_plan::model::report::Report;
use davit_plan::model::snapshot::Live;
use davit_plan::plan::stale_pods::{StalePod, Staleness, is_of_earlier_revision};
use davit_readiness::{Rule, is_pod_ready};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::live::address::{Addressed, Versioned};
use crate::live::during::During;
use crate::live::watch::Watched;
use crate::live::{read, remove};

const POLL: Duration = Duration::from_millis(100);

/// The pods that the set has, or would adopt. None if they may not be listed.
pub async fn read_pods(cluster: &Cluster, set: &Object, live: Option<&Value>) -> Vec<Live> {
    let labels = set.manifest.value["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    let selector: Vec<_> = labels.filter_map(|(name, value)| Some(format!("{name}={}", value.as_str()?))).collect();
    let pods = cluster.list("v1", "Pod", Some(&set.key.namespace), Some(&selector.join(","))).await;
    let is_its = |pod: &Value| {
        let controller = items(pod, "/metadata/ownerReferences").iter().find(|owner| owner["controller"] == true);
        // An interrupted replacement leaves the pods without an owner.
        controller.map_or(live.is_none(), |owner| live.is_some_and(|live| uid(live) == text(owner, "/uid")))
    };
    pods.unwrap_or_default().into_iter().filter(is_its).map(Live::from).collect()
}

pub struct PodReplacer<'a> {
    pub cluster: &'a Cluster,
    pub set: &'a Object,
    pub stale: &'a [StalePod],
    pub timeout: Duration,
    pub report: &'a Report,
}

impl PodReplacer<'_> {
    /// Deletes the stuck pods that are still stuck. They serve nobody, so they go at once.
    pub async fn replace_stuck(&self) -> Result<()> {
        for stale in self.stale.iter().filter(|pod| pod.reason == Staleness::Stuck) {
            let Some(set) = self.observed_set().await? else { return Ok(()) };
            if self.read(stale).await?.is_some_and(|pod| !is_pod_ready(&pod) && is_of_earlier_revision(&pod, &set)) {
                self.report.info(format!("replacing pod {}, which is {}", stale.name, stale.reason.describe()));
                let deleted =
                    self.cluster.delete(&self.reference(stale), Some(&stale.uid), Propagation::Background).await;
                deleted.during(|| format!("delete pod {}", stale.name))?;
            }
        }
        Ok(())
    }

    /// Replaces the pods that do not fit the set, each once the one before it is ready again.
    ///
    /// For a set that is not awaited, only a pod that serves has to wait its turn.
    pub async fn replace_misfits(&self, is_awaited: bool) -> Result<()> {
        let mut successors = Vec::new();
        for stale in self.stale.iter().filter(|pod| pod.reason != Staleness::Stuck && !pod.is_held) {
            let reference = self.reference(stale);
            let Some((_, pod)) = self.observed_set().await?.zip(self.read(stale).await?) else { continue };
            if is_pod_ready(&pod) {
                self.await_pods(std::mem::take(&mut successors)).await?;
            }
            self.report.info(format!("replacing pod {}, which is {}", stale.name, stale.reason.describe()));
            let deleted = remove::delete(self.cluster, &reference, &pod, Cascade::Background, self.timeout).await;
            deleted.during(|| format!("delete pod {}", stale.name))?;
            successors.push(reference);
            if is_awaited {
                self.await_pods(std::mem::take(&mut successors)).await?;
            }
        }
        Ok(())
    }

    async fn await_pods(&self, pods: Vec<ObjectRef>) -> Result<()> {
        for pod in pods {
            let (rule, options) = (Rule::default(), TrackOptions::default());
            let watched = Watched::start(self.cluster, &pod, &rule, options, self.timeout, self.report).await?;
            watched.tracker.follow_any();
            watched.wait(self.timeout, None, self.report).await?;
        }
        Ok(())
    }

    fn reference(&self, pod: &StalePod) -> ObjectRef {
        Key::new("v1", "Pod", &self.set.key.namespace, &pod.name).at("v1")
    }

    /// The pod, if it is still the one that the plan names.
    async fn read(&self, stale: &StalePod) -> Result<Option<Value>> {
        let pod = self.cluster.get(&self.reference(stale)).await.during(|| format!("read pod {}", stale.name))?;
        Ok(pod.filter(|pod| uid(pod) == stale.uid))
    }

    /// The set once its controller has seen it. A pod that was deleted earlier would come back as it was.
    async fn observed_set(&self) -> Result<Option<Value>> {
        let deadline = Instant::now() + self.timeout;
        loop {
            let set = read::read(self.cluster, self.set).await?;
            if set.as_ref().is_none_or(|set| set["status"]["observedGeneration"] == set["metadata"]["generation"]) {
                return Ok(set);
            } else if Instant::now() >= deadline {
                return Err(ErrorKind::NotReady
                    .error(format_args!("the controller of {} has not seen its change", self.set.reference())));
            }
            sleep(POLL).await;
        }
    }
}
