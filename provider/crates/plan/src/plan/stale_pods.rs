//! The pods of a StatefulSet that Kubernetes would leave as they are, although they do not match the set.

use std::collections::BTreeSet;

use davit_readiness::is_pod_ready;
use serde_json::Value;

use crate::model::keep::Guard;
use crate::model::key::{Key, is_terminating, items, text};
use crate::model::ownership::Holder;
use crate::model::snapshot::Live;
use crate::plan::deletion::{Candidate, Cause, Permit, Policy, Target, decide};

#[derive(Clone, Debug, PartialEq)]
pub struct StalePod {
    pub name: String,
    pub reason: Staleness,
    /// `None` if the set's update strategy leaves this pod to the user, so that the run does too.
    pub permit: Option<Permit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Staleness {
    /// It is unready on an earlier revision, and a rollout waits for it to turn ready first.
    Stuck,
    /// Its DNS name is under another Service than the set's.
    OtherService,
    /// It lacks a claim of the set. The controller tries in vain to add that, and does nothing else meanwhile.
    LacksClaim,
    /// It holds a claim of a template that the set has lost. That claim cannot be deleted meanwhile.
    HasOldClaim,
}

impl Staleness {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Stuck => "unready on an earlier revision, which holds up the rollout",
            Self::OtherService => "named under another Service",
            Self::LacksClaim => "without a claim of the new templates",
            Self::HasOldClaim => "attached to a claim of an old template",
        }
    }
}

fn claim_templates(set: &Value) -> BTreeSet<&str> {
    items(set, "/spec/volumeClaimTemplates").iter().map(|template| text(template, "/metadata/name")).collect()
}

/// Whether the pods of `live` have to be read to plan its change.
pub fn may_have_stale_pods(manifest: &Value, live: &Value) -> bool {
    let count = |name: &str| live["status"][name].as_i64().unwrap_or(0);
    count("readyReplicas") < count("replicas") || changes_pod_identity(manifest, live)
}

/// Whether the set's pods get another DNS name or other claims, which no rollout gives them.
pub fn changes_pod_identity(manifest: &Value, live: &Value) -> bool {
    text(manifest, "/spec/serviceName") != text(live, "/spec/serviceName")
        || claim_templates(manifest) != claim_templates(live)
}

/// Whether the pod was made from another template than the set's latest.
pub fn is_of_earlier_revision(pod: &Value, set: &Value) -> bool {
    pod["metadata"]["labels"]["controller-revision-hash"] != set["status"]["updateRevision"]
}

/// The number at the end of `name`, if that is the name of one of the set's pods.
pub fn ordinal(set: &Value, name: &str) -> Option<u64> {
    name.strip_prefix(text(set, "/metadata/name"))?.strip_prefix('-')?.parse().ok()
}

/// Whether the workload leaves some of its pods on an earlier template for as long as the user likes.
pub fn holds_pods_back(workload: &Value) -> bool {
    let (spec, strategy) = (&workload["spec"], &workload["spec"]["updateStrategy"]);
    spec["paused"] == true
        || strategy["type"] == "OnDelete"
        || strategy["rollingUpdate"]["partition"].as_u64() > Some(0)
}

/// Whether the workload leaves its pod of this name as it is.
pub fn is_held(workload: &Value, name: &str) -> bool {
    let (spec, strategy) = (&workload["spec"], &workload["spec"]["updateStrategy"]);
    let first_updated =
        spec["ordinals"]["start"].as_u64().unwrap_or(0) + strategy["rollingUpdate"]["partition"].as_u64().unwrap_or(0);
    spec["paused"] == true
        || strategy["type"] == "OnDelete"
        || ordinal(workload, name).is_some_and(|it| it < first_updated)
}

/// A run that may write to a set may replace its pods. Their claims are the set's, and stay.
fn permit(pod: &Value) -> Option<Permit> {
    let (consent, dependents) = Default::default();
    let policy = Policy { consent: &consent, dependents: &dependents, release: None, may_go_along: &|_| false };
    let (key, holder, target) = (&Key::of(pod), Holder::Us, Target::Examined);
    decide(policy, &Candidate { key, live: pod, holder, entry: None, guard: Guard::None, target }, Cause::StalePod).ok()
}

/// The stale ones among `pods`, in the order of their ordinals, which is the order in which the controller mends them.
///
/// `live` is the set as it is, and `is_template_new` says whether the run changes its pod template.
pub fn stale_pods(manifest: &Value, live: Option<&Value>, pods: &[Live], is_template_new: bool) -> Vec<StalePod> {
    let first = manifest["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
    let end = manifest["spec"]["replicas"].as_u64().map(|replicas| first + replicas);
    let mut stale = Vec::new();
    for pod in pods.iter().filter(|pod| !is_terminating(pod)) {
        let name = text(pod, "/metadata/name");
        let Some(ordinal) = ordinal(manifest, name) else { continue };
        let is_held = is_held(manifest, name);
        let has_claim = |template: &&str| {
            let claim = format!("{template}-{name}");
            items(pod, "/spec/volumes").iter().any(|volume| volume["persistentVolumeClaim"]["claimName"] == claim)
        };
        let is_old_claim = |volume: &Value| {
            let template = text(volume, "/name");
            volume["persistentVolumeClaim"]["claimName"] == format!("{template}-{name}")
                && !claim_templates(manifest).contains(template)
                && !items(manifest, "/spec/template/spec/volumes").iter().any(|it| it["name"] == template)
        };
        let is_earlier = is_template_new || live.is_some_and(|live| is_of_earlier_revision(pod, live));
        let reason = match end.is_some_and(|end| ordinal >= end) {
            _ if !is_held && is_earlier && !is_pod_ready(pod) => Staleness::Stuck,
            // The controller removes it anyway.
            true => continue,
            _ if !claim_templates(manifest).iter().all(has_claim) => Staleness::LacksClaim,
            // A rollout gives it the new name and volumes.
            _ if is_earlier && !is_held => continue,
            _ if text(pod, "/spec/subdomain") != text(manifest, "/spec/serviceName") => Staleness::OtherService,
            _ if items(pod, "/spec/volumes").iter().any(is_old_claim) => Staleness::HasOldClaim,
            _ => continue,
        };
        stale.push((ordinal, StalePod { name: name.into(), reason, permit: permit(pod).filter(|_| !is_held) }));
    }
    stale.sort_by_key(|(ordinal, _)| *ordinal);
    stale.into_iter().map(|(_, pod)| pod).collect()
}

/// One line for each reason among the stale pods of the set that is called `title`.
pub fn describe(title: &str, stale: &[StalePod]) -> Vec<String> {
    let groups = stale.chunk_by(|one, next| (one.reason, one.permit.is_none()) == (next.reason, next.permit.is_none()));
    let line = |group: &[StalePod]| {
        // A pod's name holds that of its set, which may derive from a secret.
        let ordinals: Vec<_> = group.iter().filter_map(|pod| pod.name.rsplit('-').next()).collect();
        let (pods, reason) = (if group.len() == 1 { "pod" } else { "pods" }, group[0].reason.describe());
        let fate = if group[0].permit.is_none() {
            "is left to you by the update strategy, though"
        } else {
            "will be replaced, being"
        };
        format!("{title}: {pods} {} {fate} {reason}", ordinals.join(", "))
    };
    groups.map(line).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Staleness::*;
    use super::*;

    #[test]
    fn a_pod_lets_go_of_the_claim_of_a_lost_template() {
        let volume = json!({"name": "logs", "persistentVolumeClaim": {"claimName": "logs-db-0"}});
        let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        let pods = [Live::from(json!({"metadata": {"name": "db-0"}, "spec": {"volumes": [volume]}, "status": ready}))];
        for (spec, is_template_new, expected) in [
            (json!({}), false, Some(HasOldClaim)),
            (json!({}), true, None),
            (json!({"volumeClaimTemplates": [{"metadata": {"name": "logs"}}]}), false, None),
            (json!({"template": {"spec": {"volumes": [volume]}}}), false, None),
        ] {
            let stale = stale_pods(&json!({"metadata": {"name": "db"}, "spec": spec}), None, &pods, is_template_new);
            assert_eq!(stale.first().map(|pod| pod.reason), expected, "{spec}");
        }
    }

    #[test]
    fn only_pods_that_kubernetes_would_leave_wrong_are_replaced() {
        let live = json!({"status": {"updateRevision": "latest"}});
        let (other, data) =
            (json!({"serviceName": "new"}), json!({"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}));
        let partition = json!({"updateStrategy": {"rollingUpdate": {"partition": 2}}});
        let on_delete = json!({"serviceName": "new", "updateStrategy": {"type": "OnDelete"}});
        // The set's new spec, whether its template is new, the pod's revision and readiness, and what is planned.
        let table = [
            (json!({}), true, "latest", false, Some((Stuck, false))),
            (json!({}), false, "earlier", false, Some((Stuck, false))),
            (json!({}), false, "latest", false, None),
            (json!({}), true, "latest", true, None),
            (partition, true, "latest", false, None),
            (other.clone(), false, "latest", true, Some((OtherService, false))),
            (other, true, "latest", true, None),
            (json!({"serviceName": "new", "replicas": 1}), false, "latest", true, None),
            (on_delete, true, "latest", true, Some((OtherService, true))),
            (data, true, "latest", true, Some((LacksClaim, false))),
        ];
        for (spec, is_template_new, revision, is_ready, expected) in table {
            let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
            let pod = |name| {
                let metadata = json!({"name": name, "labels": {"controller-revision-hash": revision}});
                Live::from(json!({"metadata": metadata, "status": {"conditions": [ready]}}))
            };
            let manifest = json!({"metadata": {"name": "db"}, "spec": spec});
            let stale = stale_pods(&manifest, Some(&live), &[pod("db-1"), pod("db-other-1")], is_template_new);
            assert_eq!(
                Vec::from_iter(stale.iter().map(|pod| (pod.reason, pod.permit.is_none()))),
                Vec::from_iter(expected),
                "{spec}"
            );
        }
    }
}
