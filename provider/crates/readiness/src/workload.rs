//! The kinds that keep pods running, and bare Pods.

use std::time::Duration;

use serde_json::Value;

use crate::evaluation::Evaluation;
use crate::fields::{
    condition, count, explain, generation, group_and_kind, is_terminating, items, join, name_of, number, one_line,
    text, true_condition,
};
use crate::pod::{self, Obstacle, Trouble};
use crate::{Context, Pause, Verdict};

const REVISION: &str = "deployment.kubernetes.io/revision";

/// A rollout that had timed out before this wait began gets this long, since its cause may just have been mended.
const RETRY_GRACE: Duration = Duration::from_secs(20);

/// The ReplicaSet of a Deployment's current revision.
pub fn current_replica_set<'a>(deployment: &Value, replica_sets: &[&'a Value]) -> Option<&'a Value> {
    let revision = deployment["metadata"]["annotations"].get(REVISION)?;
    replica_sets.iter().copied().find(|set| set["metadata"]["annotations"][REVISION] == *revision)
}

/// Whether the pod was made from the workload's current template.
pub fn is_current_pod(workload: &Value, pod: &Value, context: &Context) -> bool {
    let labels = &pod["metadata"]["labels"];
    match group_and_kind(workload).1 {
        "Deployment" => current_replica_set(workload, &context.replica_sets).is_some_and(|set| {
            items(&pod["metadata"]["ownerReferences"]).iter().any(|owner| owner["uid"] == set["metadata"]["uid"])
        }),
        "StatefulSet" => labels["controller-revision-hash"] == workload["status"]["updateRevision"],
        "DaemonSet" => {
            labels["pod-template-generation"]
                == workload["metadata"]["annotations"]["deprecated.daemonset.template.generation"]
        }
        // These never replace their pods, so a pod with other images is from an earlier template.
        "ReplicaSet" | "ReplicationController" => items(&workload["spec"]["template"]["spec"]["containers"])
            .iter()
            .all(|wanted| items(&pod["spec"]["containers"]).iter().any(|running| running["image"] == wanted["image"])),
        _ => true,
    }
}

fn is_observed(object: &Value) -> bool {
    number(&object["status"]["observedGeneration"]).is_some_and(|observed| observed >= generation(object))
}

fn desired_replicas(object: &Value) -> i64 {
    number(&object["spec"]["replicas"]).unwrap_or(1)
}

fn is_on_delete(object: &Value) -> bool {
    object["spec"]["updateStrategy"]["type"] == "OnDelete"
}

fn partition(object: &Value) -> i64 {
    count(&object["spec"]["updateStrategy"]["rollingUpdate"]["partition"]).max(0)
}

fn first_ordinal(set: &Value) -> i64 {
    count(&set["spec"]["ordinals"]["start"])
}

/// Whether the workload's counts may add up although the wrong pods make them up.
pub fn needs_pods(workload: &Value) -> bool {
    let has_moved_ordinals = workload["spec"].get("ordinals").is_some() || generation(workload) > 1;
    group_and_kind(workload) == ("apps", "StatefulSet") && (partition(workload) > 0 || has_moved_ordinals)
}

/// A controller that pauses a Deployment resumes it too, and a person may have forgotten to.
fn is_paused_by_hand(deployment: &Value) -> bool {
    let holds = |entry: &&Value| entry["fieldsV1"]["f:spec"]["f:paused"].is_object();
    items(&deployment["metadata"]["managedFields"])
        .iter()
        .filter(holds)
        .any(|it| text(&it["manager"]).starts_with("kubectl"))
}

/// The counts of a rollout, in the same terms for every kind.
struct Rollout {
    desired: i64,
    /// How many pods have to be of the current revision.
    to_update: i64,
    updated: i64,
    /// Available pods that count toward `desired`.
    available: i64,
    /// Pods that have yet to be removed.
    surplus: i64,
    /// Pods of earlier revisions that are available.
    serving: i64,
}

/// An unready pod of a workload.
pub(crate) struct Laggard<'a> {
    pub(crate) pod: &'a Value,
    pub(crate) trouble: Trouble,
    is_current: bool,
    /// False for a pod that is about to be replaced.
    pub(crate) counts: bool,
}

impl<'a> Evaluation<'a> {
    /// The pods that hold the object back, the most telling first.
    pub(crate) fn laggards(&self) -> Vec<Laggard<'a>> {
        let kind = group_and_kind(self.object).1;
        let pods = match kind {
            "Pod" => vec![self.object],
            "Job" => self.context.pods.clone().unwrap_or_default(),
            _ if is_observed(self.object) => self.context.pods.clone().unwrap_or_default(),
            _ => Vec::new(),
        };
        let runs_once = matches!(kind, "Job" | "Pod");
        let keeps_old_pods = is_on_delete(self.object) || partition(self.object) > 0;
        let mut laggards: Vec<_> = pods
            .into_iter()
            .filter(|pod| match pod::phase(pod) {
                "Succeeded" => false,
                // Evicted pods linger beside their replacements.
                "Failed" => runs_once,
                _ => runs_once || !pod::is_pod_ready(pod) || is_terminating(pod),
            })
            .map(|pod| {
                let is_current = is_current_pod(self.object, pod, self.context);
                let counts = (is_current || keeps_old_pods) && !is_terminating(pod);
                Laggard { pod, trouble: pod::trouble(pod, &self.context.missing), is_current, counts }
            })
            .collect();
        laggards.sort_by_key(|one| (std::cmp::Reverse((one.counts, one.trouble.obstacle)), name_of(one.pod)));
        laggards
    }

    /// Waits with `headline` and the most telling pod, or fails if a current pod can never start.
    pub(crate) fn waiting_for_pods(&self, headline: &str) -> Verdict {
        let laggards = self.laggards();
        let describe = |one: &Laggard| {
            let place = match pod::pod_node(one.pod) {
                Some(node) if self.object["kind"] == "DaemonSet" => format!(" on node {node}"),
                _ => String::new(),
            };
            let age = if one.is_current { "" } else { " (old revision)" };
            format!("{}{place}{age} {}", name_of(one.pod), one.trouble.phrase)
        };
        let mut fatal = laggards.iter().filter(|one| one.is_current && one.trouble.obstacle == Obstacle::Fatal);
        if let Some(one) = fatal.nth(self.rule.tolerate_unready as usize) {
            return Verdict::failed(format!("pod {}", describe(one)));
        }
        let refusal = true_condition(self.object, "ReplicaFailure").map(explain);
        let cause = refusal.or_else(|| laggards.first().map(describe)).or_else(|| self.context.refusal.map(one_line));
        Verdict::waiting(join(headline, &cause.unwrap_or_default()))
    }

    fn rollout(&self, counts: Rollout) -> Verdict {
        let Rollout { desired, to_update, updated, available, surplus, serving } = counts;
        // An autoscaler leaves a workload at zero alone.
        let least = if desired > 0 { self.rule.declared.least_replicas } else { 0 };
        // A tolerance never passes a workload that has no ready pod at all.
        let tolerated = i64::from(self.rule.tolerate_unready).min(desired - 1).max(0);
        if updated + tolerated >= to_update && available + tolerated >= desired && surplus <= tolerated {
            return if available + tolerated < least {
                Verdict::waiting(format!("{available} ready, of its autoscaler's minimum of {least}"))
            } else if available < desired {
                Verdict::noted(format!("{available}/{desired} ready, which is within the tolerance"))
            } else if updated < desired {
                Verdict::noted(format!("{} of {desired} pods still run an old revision", desired - updated))
            } else {
                Verdict::READY
            };
        }
        let mut headline = format!("{}/{desired} ready", available.clamp(0, desired.max(0)));
        if updated < to_update {
            headline += &format!(", {updated}/{to_update} updated");
        }
        if surplus > 0 {
            headline += &format!(", {surplus} to be removed");
        }
        match serving {
            ..=0 => {}
            1 => headline += ", 1 old pod still serves",
            _ => headline += &format!(", {serving} old pods still serve"),
        }
        let least = count(&self.object["spec"]["minReadySeconds"]);
        let status = &self.object["status"];
        if least > 0 && count(&status["readyReplicas"]).max(count(&status["numberReady"])) > available {
            headline += &format!(", as a pod counts only once it has been ready for {least} s (minReadySeconds)");
        }
        self.waiting_for_pods(&headline)
    }

    /// Judges a Deployment, StatefulSet, DaemonSet, ReplicaSet or ReplicationController.
    pub(crate) fn replicated(&self, kind: &str) -> Verdict {
        if !is_observed(self.object) {
            return Verdict::waiting("waiting for its controller to see the change");
        }
        let (status, desired) = (&self.object["status"], desired_replicas(self.object));
        let surplus = count(&status["replicas"]) - desired;
        match kind {
            "Deployment" => self.deployment(),
            "StatefulSet" => self.stateful_set(),
            "DaemonSet" if count(&status["desiredNumberScheduled"]) == 0 => {
                Verdict::noted("no node matches its selector and tolerations, so it runs no pod")
            }
            "DaemonSet" => {
                let desired = count(&status["desiredNumberScheduled"]);
                let updated = count(&status["updatedNumberScheduled"]);
                let to_update = if is_on_delete(self.object) { 0 } else { desired };
                // A node that lacks the new pod and one whose new pod is unready both use up the tolerance.
                let unready = (desired - count(&status["numberAvailable"])).max(0);
                let unready_new = self.laggards().iter().filter(|one| one.is_current).count() as i64;
                let behind = unready.max((to_update - updated).max(0) + unready.min(unready_new));
                self.rollout(Rollout {
                    desired,
                    to_update,
                    updated,
                    available: desired - behind,
                    surplus: 0,
                    serving: 0,
                })
            }
            _ => {
                let available = count(&status["availableReplicas"]);
                self.rollout(Rollout { desired, to_update: 0, updated: desired, available, surplus, serving: 0 })
            }
        }
    }

    /// The controller counts the pods of all ordinals together, also those that are to go and those below the partition.
    fn stateful_set(&self) -> Verdict {
        let (set, status, desired) = (self.object, &self.object["status"], desired_replicas(self.object));
        let waits_after_ready = count(&set["spec"]["minReadySeconds"]) > 0;
        let mut counts = Rollout {
            desired,
            to_update: if is_on_delete(set) { 0 } else { desired - partition(set) },
            updated: count(&status["updatedReplicas"]),
            available: count(&status[if waits_after_ready { "availableReplicas" } else { "readyReplicas" }]),
            surplus: count(&status["replicas"]) - desired,
            serving: 0,
        };
        match &self.context.pods {
            Some(pods) if needs_pods(set) => {
                let place =
                    |pod: &Value| Some(name_of(pod).rsplit_once('-')?.1.parse::<i64>().ok()? - first_ordinal(set));
                let staying = pods.iter().filter(|pod| !is_terminating(pod));
                let wanted = staying.filter_map(|pod| Some((pod, place(pod).filter(|it| (0..desired).contains(it))?)));
                let is_due =
                    |(pod, place): &(&&Value, i64)| *place >= partition(set) && !is_current_pod(set, pod, self.context);
                let (present, due) =
                    (wanted.clone().filter(|(_, place)| *place >= partition(set)), wanted.clone().filter(is_due));
                let updated = (present.count() - due.count()) as i64;
                counts.updated = if updated < counts.to_update { updated } else { counts.updated };
                counts.available =
                    counts.available.min(wanted.clone().filter(|(pod, _)| pod::is_pod_ready(pod)).count() as i64);
                counts.surplus = counts.surplus.max((pods.len() - wanted.count()) as i64);
            }
            None if needs_pods(set) && self.context.are_pods_due => {
                return Verdict::waiting("waiting for the list of its pods");
            }
            _ => {}
        }
        self.rollout(counts)
    }

    fn deployment(&self) -> Verdict {
        let is_paused = self.object["spec"]["paused"] == true;
        if is_paused && self.rule.declared.pause == Pause::Paused {
            return Verdict::noted("it is paused, so no rollout took place");
        }
        let status = &self.object["status"];
        let desired = desired_replicas(self.object);
        let (total, updated) = (count(&status["replicas"]), count(&status["updatedReplicas"]));
        // The status counts old and new pods together. Assume that all the old ones are available.
        let available = (count(&status["availableReplicas"]) - (total - updated)).max(0);
        let surplus = total - updated.min(desired);
        let ready = self.context.pods.iter().flatten().filter(|pod| pod::is_pod_ready(pod) && !is_terminating(pod));
        let serving = ready.filter(|pod| !is_current_pod(self.object, pod, self.context)).count() as i64;
        match self.rollout(Rollout { desired, to_update: desired, updated, available, surplus, serving }) {
            Verdict::Waiting { status } if is_paused && total > updated => {
                let resume = format!(
                    "kubectl rollout resume deployment/{} --namespace {}",
                    name_of(self.object),
                    text(&self.object["metadata"]["namespace"])
                );
                let text = format!("{status}. It is paused, which the chart does not ask for. To go on: {resume}");
                if is_paused_by_hand(self.object) { Verdict::failed(text) } else { Verdict::waiting(text) }
            }
            Verdict::Waiting { status } if self.has_exceeded_deadline() => {
                Verdict::failed(format!("ProgressDeadlineExceeded: {status}"))
            }
            verdict => verdict,
        }
    }

    fn has_exceeded_deadline(&self) -> bool {
        let progress = condition(self.object, "Progressing");
        if !progress.is_some_and(|progress| progress["reason"] == "ProgressDeadlineExceeded") {
            return false;
        }
        // The controller carries the condition over to a new generation until that one makes progress.
        let is_inherited = condition(self.first, "Progressing") == progress;
        !is_inherited || (is_observed(self.first) && !self.is_within(RETRY_GRACE))
    }

    /// Whether a bare Pod is meant to run to an end. One with a readiness probe serves, whatever its restart policy.
    pub(crate) fn runs_once(&self) -> bool {
        let spec = &self.object["spec"];
        let serves = items(&spec["containers"]).iter().any(|container| container["readinessProbe"].is_object());
        self.rule.to_completion || (!serves && matches!(text(&spec["restartPolicy"]), "Never" | "OnFailure"))
    }

    fn outdated_container(&self) -> Option<&str> {
        let is_outdated = |status: &&Value| {
            let spec = items(&self.object["spec"]["containers"]).iter().find(|spec| spec["name"] == status["name"]);
            let mut earlier = self.rule.declared.earlier_containers.iter();
            status["state"]["running"].is_object()
                && earlier
                    .any(|(id, image)| status["containerID"] == **id && spec.is_some_and(|it| it["image"] != **image))
        };
        items(&self.object["status"]["containerStatuses"]).iter().find(is_outdated).map(|status| text(&status["name"]))
    }

    pub(crate) fn pod(&self) -> Verdict {
        let (pod, runs_once) = (self.object, self.runs_once());
        let trouble = pod::trouble(pod, &self.context.missing);
        match pod::phase(pod) {
            "Succeeded" => Verdict::READY,
            "Failed" => Verdict::failed(format!("the Pod {}", trouble.phrase)),
            _ if crate::fields::lags(&pod["status"], pod) => Verdict::waiting("waiting for its node to see the change"),
            _ if let Some(name) = self.outdated_container() => {
                Verdict::waiting(format!("waiting for container {name} to restart with its new image"))
            }
            _ if trouble.obstacle == Obstacle::Fatal => Verdict::failed(trouble.phrase),
            _ if !runs_once && pod::is_pod_ready(pod) => Verdict::READY,
            _ => Verdict::waiting(trouble.phrase),
        }
    }
}
