//! The built-in kinds.

use std::time::Duration;

use davit_readiness::{Binding, Context, Declared, Judge, Rule, Suspicion, cron_failure, has_readiness};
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
    pod["metadata"]["name"] = "web-0".into();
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
        let rule = Rule { declared: Declared::of(&object), ..Rule::default() };
        assert_eq!(judge(&object, &rule, &Context::default(), 0), expected, "{object}");
    }
}

#[test]
fn only_the_chart_can_excuse_an_object() {
    let paused = |counts, manager: &str| {
        let mut deployment = replicated("Deployment", json!({ "paused": true }), counts);
        deployment["metadata"]["managedFields"] =
            json!([{ "manager": manager, "fieldsV1": { "f:spec": { "f:paused": {} } } }]);
        deployment
    };
    for (object, expected) in [
        (paused([1, 0, 1], "kubectl-rollout"), "failed: 0/1 ready, 0/1 updated, 1 to be removed. It is paused"),
        (paused([1, 0, 1], "canary-controller"), "waiting: 0/1 ready"),
        (paused([1, 1, 1], "kubectl-rollout"), "ready"),
        (object("batch/v1", "Job", json!({ "suspend": true }), json!({})), "waiting: suspended by something other"),
    ] {
        let verdict = judge(&object, &Rule::default(), &Context::default(), 0);
        assert!(verdict.starts_with(expected), "{verdict}");
    }
}

#[test]
fn a_workload_needs_the_minimum_of_its_autoscaler() {
    let rule = Rule { declared: Declared { least_replicas: 3, ..Declared::default() }, ..Rule::default() };
    let verdict = |count| {
        judge(&replicated("Deployment", json!({ "replicas": count }), [count; 3]), &rule, &Context::default(), 0)
    };
    assert_eq!([1, 3, 0].map(verdict), ["waiting: 1 ready, of its autoscaler's minimum of 3", "ready", "ready"]);
}

#[test]
fn each_ordinal_of_a_stateful_set_needs_its_own_pod_at_its_revision() {
    let canary = json!({ "replicas": 2, "updateStrategy": { "rollingUpdate": { "partition": 1 } } });
    let moved = json!({ "replicas": 2, "ordinals": { "start": 1 } });
    for (spec, pods, expected) in [
        (&canary, [(0, "new"), (1, "old")], "waiting: 2/2 ready, 0/1 updated"),
        (&canary, [(0, "old"), (1, "new")], "ready"),
        (&moved, [(0, "new"), (1, "new")], "waiting: 1/2 ready, 1/2 updated, 1 to be removed"),
        (&moved, [(1, "new"), (2, "new")], "ready"),
    ] {
        let mut set = replicated("StatefulSet", spec.clone(), [2, 2, 2]);
        set["status"]["updateRevision"] = "new".into();
        let pods = pods.map(|(ordinal, revision)| {
            let mut pod = running_pod("a", 0);
            pod["metadata"] =
                json!({ "name": format!("web-{ordinal}"), "labels": { "controller-revision-hash": revision } });
            pod
        });
        assert_eq!(judge(&set, &Rule::default(), &with_pods(&pods), 0), expected);
    }
}

#[test]
fn a_bound_claim_needs_the_size_and_the_attributes_that_the_chart_asks_for() {
    let node = json!({ "conditions": [{ "type": "FileSystemResizePending", "status": "True" }] });
    for (written, mut status, seconds, expected) in [
        ("2Gi", json!({}), 600, "waiting"),
        ("1Gi", json!({}), 0, "ready"),
        ("2Gi", json!({ "allocatedResourceStatuses": { "storage": "ControllerResizeInfeasible" } }), 0, "failed"),
        ("2Gi", node.clone(), 10, "waiting"),
        ("2Gi", node, 600, "ready: its volume has grown"),
        ("1Gi", json!({ "modifyVolumeStatus": { "status": "Infeasible" } }), 0, "waiting"),
    ] {
        (status["phase"], status["capacity"]) = ("Bound".into(), json!({ "storage": "1Gi" }));
        let sized = |size| {
            object(
                "v1",
                "PersistentVolumeClaim",
                json!({ "resources": { "requests": { "storage": size } } }),
                status.clone(),
            )
        };
        let rule = Rule { declared: Declared::of(&sized(written)), ..Rule::default() };
        let verdict = judge(&sized("2Gi"), &rule, &Context::default(), seconds);
        assert!(verdict.starts_with(expected), "{written} {status}: {verdict}");
    }
}

#[test]
fn a_pod_with_a_new_image_is_not_ready_while_its_old_container_runs() {
    let with = |image, id| {
        let mut pod = running_pod(id, 0);
        pod["spec"]["containers"][0]["image"] = json!(image);
        pod
    };
    let mut rule = Rule::default();
    rule.declared.follow(&with("web:1", "a"));
    let verdicts = [("web:1", "a"), ("web:2", "a"), ("web:2", "b")]
        .map(|(image, id)| judge(&with(image, id), &rule, &Context::default(), 0));
    assert_eq!(verdicts, ["ready", "waiting: waiting for container app to restart with its new image", "ready"]);
}

#[test]
fn a_crash_loop_ends_the_wait_only_when_nothing_else_can_end_it() {
    let mut set = replicated("StatefulSet", json!({ "replicas": 2 }), [2, 1, 1]);
    set["status"]["updateRevision"] = "new".into();
    let crashing = |restarts: u64| {
        let status = json!({ "name": "app", "restartCount": restarts, "state": { "terminated": { "exitCode": 1 } } });
        let mut pod = pod(json!({ "name": "app" }), status);
        pod["metadata"]["labels"] = json!({ "controller-revision-hash": "new" });
        pod
    };
    // The count of restarts, one every ten seconds, at which the wait fails.
    for (installing, has_old_pod, others_came_up_at, max_restarts, expected) in [
        (false, true, None, None, Some(3)),
        (false, false, None, None, None),
        (true, true, None, None, None),
        (false, true, Some(45), None, Some(5)),
        (false, true, Some(600), None, None),
        (true, false, None, Some(1), Some(2)),
        (false, true, None, Some(6), Some(7)),
    ] {
        let mut judge = Judge::new(Rule { max_restarts, ..Rule::default() }, installing, &set);
        let fails = |restarts: &u64| {
            let (pods, now) = ([crashing(*restarts), running_pod("old", 0)], Duration::from_secs(restarts * 10));
            let since_others_came_up = others_came_up_at.map(|at| now.saturating_sub(Duration::from_secs(at)));
            let context = Context { since_others_came_up, ..with_pods(&pods[..1 + usize::from(has_old_pod)]) };
            judge.assess(&set, &context, now).verdict.is_failed()
        };
        assert_eq!((0..10).find(fails), expected, "{installing} {has_old_pod} {others_came_up_at:?} {max_restarts:?}");
    }
}

#[test]
fn a_job_has_failed_when_its_work_has_and_no_retry_can_come() {
    for (other, retries, exit_code, expected) in
        [("proxy", 6, 1, true), ("upload", 0, 1, true), ("upload", 6, 1, false), ("proxy", 0, 0, false)]
    {
        let statuses = json!([{ "name": "work", "state": { "terminated": { "exitCode": exit_code } } }, { "name": other, "state": { "running": {} } }]);
        let spec = json!({ "restartPolicy": "Never", "containers": [{ "name": "work" }, { "name": other }] });
        let pods = [object("v1", "Pod", spec, json!({ "phase": "Running", "containerStatuses": statuses }))];
        let job = object("batch/v1", "Job", json!({ "backoffLimit": retries }), json!({}));
        let mut judge = Judge::new(Rule::default(), true, &job);
        let failed = [0, 15]
            .map(|second| judge.assess(&job, &with_pods(&pods), Duration::from_secs(second)).verdict.is_failed());
        assert_eq!(failed, [false, expected], "{other} {retries} {exit_code}");
    }
}

#[test]
fn a_cron_job_fails_with_its_latest_finished_run() {
    let run = |minute: u8, outcome| {
        let mut job = object("batch/v1", "Job", json!({}), conditions(&[(outcome, "True")]));
        job["metadata"]["creationTimestamp"] = format!("2026-01-01T00:0{minute}:00Z").into();
        job
    };
    let fails = |runs: [Value; 2]| cron_failure(&json!({}), &runs.each_ref()).is_some();
    assert!(fails([run(2, "Failed"), run(1, "Complete")]) && fails([run(1, "Failed"), run(2, "Running")]));
    assert!(!fails([run(1, "Failed"), run(2, "Complete")]));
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
    let declared = Declared::of(&json!({ "spec": { "suspend": true } }));
    let rule = Rule { to_completion: true, declared, ..Default::default() };
    assert_eq!(judge(&running_pod("a", 0), &rule, &Context::default(), 0), "waiting: running");
    let suspended = object("batch/v1", "Job", json!({ "suspend": true }), json!({}));
    assert_eq!(judge(&suspended, &rule, &Context::default(), 0), "waiting: suspended");
}

#[test]
fn only_a_pod_of_the_current_revision_can_fail_a_workload() {
    let mut set = replicated("StatefulSet", json!({ "replicas": 1 }), [1, 0, 0]);
    set["status"]["updateRevision"] = "new".into();
    for (revision, expected) in
        [("old", "waiting: 0/1 ready, 0/1 updated: web-0 (old revision)"), ("new", "failed: pod web")]
    {
        let mut pod = blocked_pod("InvalidImageName");
        pod["metadata"] = json!({ "name": "web-0", "labels": { "controller-revision-hash": revision } });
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
fn broken_pods_and_missing_ones_are_suspected_before_unready_ones() {
    let job = object("batch/v1", "Job", json!({}), json!({}));
    let suspicion =
        |context: &Context| Judge::new(Rule::default(), false, &job).assess(&job, context, Duration::ZERO).suspicion;
    assert_eq!(suspicion(&with_pods(&[blocked_pod("ErrImagePull")])), Suspicion::High);
    assert_eq!(suspicion(&with_pods(&[])), Suspicion::High);
    assert_eq!(suspicion(&Context::default()), Suspicion::Unclear);
    assert_eq!(suspicion(&with_pods(&[running_pod("a", 0)])), Suspicion::Low);
}

#[test]
fn a_workload_without_pods_says_why_they_were_refused() {
    let context = Context { refusal: Some("exceeded quota"), ..with_pods(&[]) };
    let job = object("batch/v1", "Job", json!({}), json!({}));
    assert_eq!(judge(&job, &Rule::default(), &context, 0), "waiting: 0/1 completed: exceeded quota");
}
