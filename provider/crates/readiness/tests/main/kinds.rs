//! The built-in kinds.

use std::time::Duration;

use davit_readiness::{Binding, Blame, Context, Judge, Rule, has_readiness};
use serde_json::{Value, json};

use crate::{conditions, judge, object, summary};

fn workload(kind: &str, spec: Value, mut status: Value) -> Value {
    status["observedGeneration"] = 2.into();
    object("apps/v1", kind, spec, status)
}

fn replicated(kind: &str, spec: Value, [total, updated, available]: [u32; 3]) -> Value {
    let status = json!({
        "replicas": total, "updatedReplicas": updated, "readyReplicas": available, "availableReplicas": available,
    });
    workload(kind, spec, status)
}

fn daemon_set(spec: Value, [desired, updated, available]: [u32; 3]) -> Value {
    let status =
        json!({ "desiredNumberScheduled": desired, "updatedNumberScheduled": updated, "numberAvailable": available });
    workload("DaemonSet", spec, status)
}

fn pod(container: Value, container_status: Value) -> Value {
    let is_ready = container_status["ready"] == true;
    let mut status = conditions(&[("Ready", if is_ready { "True" } else { "False" })]);
    status["phase"] = "Running".into();
    status["containerStatuses"] = json!([container_status]);
    object("v1", "Pod", json!({ "restartPolicy": "Always", "nodeName": "a", "containers": [container] }), status)
}

fn blocked_pod(reason: &str) -> Value {
    pod(
        json!({ "name": "app", "image": "web:2" }),
        json!({ "name": "app", "state": { "waiting": { "reason": reason } } }),
    )
}

fn running_pod(id: &str, restarts: u32) -> Value {
    let status = json!({ "name": "app", "ready": true, "containerID": id, "restartCount": restarts, "state": { "running": {} } });
    let mut pod = pod(json!({ "name": "app" }), status);
    pod["metadata"]["uid"] = if id == "old" { "old" } else { "new" }.into();
    pod
}

fn with_pods(pods: &[Value]) -> Context<'_> {
    Context { pods: Some(pods.iter().collect()), ..Default::default() }
}

#[test]
fn an_object_alone_decides() {
    let three = || json!({ "replicas": 3 });
    let partition = |at: u32| json!({ "replicas": 3, "updateStrategy": { "rollingUpdate": { "partition": at } } });
    let stale = json!({ "observedGeneration": 1, "replicas": 3, "updatedReplicas": 3, "readyReplicas": 3 });
    let balancer = |status| object("v1", "Service", json!({ "type": "LoadBalancer" }), status);
    let definition =
        |entries| object("apiextensions.k8s.io/v1", "CustomResourceDefinition", json!({}), conditions(entries));
    let api =
        |status| object("apiregistration.k8s.io/v1", "APIService", json!({}), conditions(&[("Available", status)]));
    let table = [
        (replicated("Deployment", json!({ "replicas": 1 }), [1, 1, 0]), "waiting: 0/1 ready"),
        (
            workload(
                "Deployment",
                json!({ "minReadySeconds": 10 }),
                json!({ "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1 }),
            ),
            "waiting: 0/1 ready, as a pod counts only once it has been ready for 10 s (minReadySeconds)",
        ),
        (replicated("Deployment", json!({ "replicas": 0 }), [0, 0, 0]), "ready"),
        (replicated("Deployment", json!({ "replicas": 0 }), [2, 2, 2]), "waiting: 0/0 ready, 2 to be removed"),
        (replicated("Deployment", three(), [4, 3, 3]), "waiting: 2/3 ready, 1 to be removed"),
        (
            replicated("Deployment", json!({ "paused": true }), [1, 0, 1]),
            "ready: it is paused, so no rollout took place",
        ),
        (object("apps/v1", "StatefulSet", three(), stale), "waiting: waiting for its controller to see the change"),
        (replicated("StatefulSet", three(), [3, 2, 3]), "waiting: 3/3 ready, 2/3 updated"),
        (replicated("StatefulSet", partition(2), [3, 0, 3]), "waiting: 3/3 ready, 0/1 updated"),
        (replicated("StatefulSet", partition(2), [3, 1, 3]), "ready: 2 of 3 pods still run an old revision"),
        (replicated("StatefulSet", partition(3), [3, 0, 3]), "ready: 3 of 3 pods still run an old revision"),
        (replicated("StatefulSet", partition(5), [3, 0, 2]), "waiting: 2/3 ready"),
        (replicated("ReplicaSet", three(), [3, 0, 3]), "ready"),
        (daemon_set(json!({}), [1, 1, 0]), "waiting: 0/1 ready"),
        (daemon_set(json!({}), [0, 0, 0]), "ready: no node matches its selector and tolerations, so it runs no pod"),
        (daemon_set(json!({}), [100, 99, 99]), "waiting: 99/100 ready, 99/100 updated"),
        (
            daemon_set(json!({ "updateStrategy": { "type": "OnDelete" } }), [2, 0, 2]),
            "ready: 2 of 2 pods still run an old revision",
        ),
        (object("batch/v1", "Job", json!({}), json!({ "active": 1, "failed": 1 })), "waiting: 0/1 completed, 1 failed"),
        (object("batch/v1", "Job", json!({ "suspend": true }), json!({})), "ready: it is suspended, so it has not run"),
        (running_pod("a", 0), "ready"),
        (blocked_pod("InvalidImageName"), "failed: cannot start container app: InvalidImageName"),
        (blocked_pod("ErrImagePull"), "waiting: cannot pull image web:2 for container app (ImagePullBackOff)"),
        (object("v1", "Service", json!({ "type": "ClusterIP" }), json!({})), "ready"),
        (balancer(json!({})), "waiting: waiting for a load balancer address"),
        (balancer(json!({ "loadBalancer": { "ingress": [{ "ip": "192.0.2.1" }] } })), "ready"),
        (object("networking.k8s.io/v1", "Ingress", json!({}), json!({ "loadBalancer": {} })), "ready"),
        (definition(&[("Established", "True")]), "ready"),
        (definition(&[("NamesAccepted", "True")]), "waiting: waiting to be established"),
        (definition(&[("NamesAccepted", "False")]), "failed: its names were not accepted"),
        (api("False"), "waiting: waiting to be available"),
        (api("True"), "ready"),
        (object("v1", "Namespace", json!({}), json!({ "phase": "Terminating" })), "waiting: being deleted"),
    ];
    for (object, expected) in table {
        assert_eq!(judge(&object, &Rule::default(), &Context::default(), 0), expected, "{object}");
    }
}

#[test]
fn a_claim_waits_unless_its_class_waits_for_a_pod() {
    let table = [
        ("Bound", Binding::Immediate, "ready"),
        ("Pending", Binding::Immediate, "waiting"),
        ("Pending", Binding::Unknown, "waiting"),
        ("Pending", Binding::NoSuchClass, "waiting"),
        ("Pending", Binding::WaitForFirstConsumer, "ready: it will be bound"),
        ("Pending", Binding::Unreadable, "ready: it is not bound yet"),
        ("Lost", Binding::Immediate, "failed"),
    ];
    for (phase, binding, expected) in table {
        let claim =
            object("v1", "PersistentVolumeClaim", json!({ "storageClassName": "ssd" }), json!({ "phase": phase }));
        let verdict = judge(&claim, &Rule::default(), &Context { binding, ..Default::default() }, 0);
        assert!(verdict.starts_with(expected), "{phase} {binding:?}: {verdict}");
    }
}

#[test]
fn a_tolerance_covers_a_dead_node_but_not_a_dead_workload() {
    let rule = Rule { tolerate_unready: 1, ..Default::default() };
    let verdict = |counts| judge(&daemon_set(json!({}), counts), &rule, &Context::default(), 0);
    assert_eq!(verdict([100, 99, 99]), "ready: 99/100 ready, which is within the tolerance");
    assert_eq!(verdict([100, 100, 98]), "waiting: 98/100 ready");
    assert_eq!(verdict([1, 1, 0]), "waiting: 0/1 ready");
}

#[test]
fn a_hook_must_run_to_its_end() {
    let rule = Rule { to_completion: true, ..Default::default() };
    assert_eq!(judge(&running_pod("a", 0), &rule, &Context::default(), 0), "waiting: running");
    let suspended = object("batch/v1", "Job", json!({ "suspend": true }), json!({}));
    assert_eq!(judge(&suspended, &rule, &Context::default(), 0), "waiting: suspended");
}

#[test]
fn only_a_pod_of_the_current_revision_can_fail_a_workload() {
    let mut set = replicated("StatefulSet", json!({ "replicas": 1 }), [1, 0, 0]);
    set["status"]["updateRevision"] = "new".into();
    for (revision, expected) in
        [("old", "waiting: 0/1 ready, 0/1 updated: web (old revision)"), ("new", "failed: pod web")]
    {
        let mut pod = blocked_pod("InvalidImageName");
        pod["metadata"]["labels"] = json!({ "controller-revision-hash": revision });
        let verdict = judge(&set, &Rule::default(), &with_pods(&[pod]), 0);
        assert!(verdict.starts_with(expected), "{verdict}");
    }
}

#[test]
fn a_stall_needs_every_unready_pod_stuck_past_its_probe_delay() {
    let set = replicated("StatefulSet", json!({ "replicas": 2 }), [2, 2, 0]);
    let unready = pod(
        json!({ "name": "app", "readinessProbe": { "initialDelaySeconds": 30 } }),
        json!({ "name": "app", "state": { "running": {} } }),
    );
    let stalls = |pods: &[Value]| {
        let mut judge = Judge::new(Rule::default(), true, &set);
        [0, 49, 50].map(|second| judge.assess(&set, &with_pods(pods), Duration::from_secs(second)).stalled)
    };
    assert_eq!(stalls(std::slice::from_ref(&unready)), [false, false, true]);
    assert_eq!(stalls(&[unready, blocked_pod("ImagePullBackOff")]), [false; 3]);
    assert_eq!(stalls(&[]), [false; 3]);
}

#[test]
fn a_new_container_without_a_probe_has_to_stay_up() {
    let set = replicated("StatefulSet", json!({ "replicas": 1 }), [1, 1, 1]);
    let mut judge = Judge::new(Rule::default(), true, &set);
    let steps =
        [(0, "old", 3, true), (1, "new", 0, false), (3, "new", 0, true), (4, "next", 1, false), (8, "next", 1, false)];
    for (second, id, restarts, is_ready) in steps.into_iter().chain([(9, "next", 1, true)]) {
        let outcome = judge.assess(&set, &with_pods(&[running_pod(id, restarts)]), Duration::from_secs(second));
        assert_eq!(outcome.verdict.is_ready(), is_ready, "at {second} s");
        assert_eq!(outcome.recheck_at.is_none(), is_ready, "at {second} s");
    }
}

#[test]
fn disappearance_is_failure_unless_the_run_had_ended() {
    let table = [
        (object("batch/v1", "Job", json!({}), conditions(&[("Complete", "True")])), "ready"),
        (object("batch/v1", "Job", json!({}), json!({ "active": 1 })), "failed: it was deleted during the wait"),
        (replicated("Deployment", json!({}), [1, 1, 1]), "failed: it was deleted during the wait"),
    ];
    for (object, expected) in table {
        let outcome = Judge::new(Rule::default(), false, &object).assess_deleted(&object, Duration::ZERO);
        assert_eq!(summary(&outcome.verdict), expected);
    }
}

#[test]
fn kinds_without_a_state_need_no_wait() {
    let inert = [
        ("", "ConfigMap"),
        ("batch", "CronJob"),
        ("rbac.authorization.k8s.io", "Role"),
        ("monitoring.coreos.com", "Probe"),
    ];
    assert!(inert.iter().all(|(group, kind)| !has_readiness(group, kind)));
    let awaited = [("apps", "Deployment"), ("example.com", "ConfigMap"), ("gateway.networking.k8s.io", "Gateway")];
    assert!(awaited.iter().all(|(group, kind)| has_readiness(group, kind)));
}

#[test]
fn broken_pods_and_missing_ones_take_the_blame_before_unready_ones() {
    let job = object("batch/v1", "Job", json!({}), json!({}));
    let blame =
        |context: &Context| Judge::new(Rule::default(), false, &job).assess(&job, context, Duration::ZERO).blame;
    assert_eq!(blame(&with_pods(&[blocked_pod("ErrImagePull")])), Blame::Culprit);
    assert_eq!(blame(&with_pods(&[])), Blame::Culprit);
    assert_eq!(blame(&Context::default()), Blame::Unclear);
    assert_eq!(blame(&with_pods(&[running_pod("a", 0)])), Blame::Bystander);
}

#[test]
fn a_workload_without_pods_says_why_they_were_refused() {
    let context = Context { refusal: Some("exceeded quota"), ..with_pods(&[]) };
    let job = object("batch/v1", "Job", json!({}), json!({}));
    assert_eq!(judge(&job, &Rule::default(), &context, 0), "waiting: 0/1 completed: exceeded quota");
}
