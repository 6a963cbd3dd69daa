"""Workloads, Jobs, claims and Services that other tools pass too early or wait on for ever."""

import time

import pytest

from harness.charts import (
    IDLE,
    READY_FILE,
    SERVE,
    config_map,
    daemon_set,
    deployment,
    job,
    manifest,
    service,
    stateful_set,
)
from harness.process import eventually

pytestmark = pytest.mark.real_pods

OLD, NEW = "local/busybox:1", "local/busybox:2"
ON_DELETE = {"type": "OnDelete"}


def ready_images(kube, app):
    """The images of a workload's ready pods, in the order of their names."""
    pods = [pod for pod in kube.all("pods") if pod["metadata"]["labels"].get("app") == app]
    ready = [pod for pod in pods if any(status["ready"] for status in pod["status"].get("containerStatuses", []))]
    return [pod["spec"]["containers"][0]["image"] for pod in ready]


def on_pods(workload, **fields):
    workload["spec"]["template"]["spec"] |= fields
    return workload


def claim(name, **spec):
    request = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    return manifest("v1", "PersistentVolumeClaim", name, spec=request | spec)


def test_a_partitioned_update_waits_for_the_pods_it_replaces_and_no_others(terraform, chart, kube):
    def database(image, partition):
        strategy = {"rollingUpdate": {"partition": partition}}
        spec = {"replicas": 3, "podManagementPolicy": "Parallel", "updateStrategy": strategy}
        return chart(stateful_set("db", f"sleep 1; {SERVE}", image=image, **spec))

    terraform.up(database(OLD, 0))

    for partition, images in [(5, [OLD] * 3), (3, [OLD] * 3), (2, [OLD, OLD, NEW])]:
        terraform.up(database(NEW, partition)).says(f"{images.count(OLD)} of 3 pods still run an old revision")
        assert ready_images(kube, "db") == images


def test_workloads_that_will_not_roll_out_pass_with_a_note(tool, chart, kube):
    def app(image, paused):
        return chart(
            stateful_set("db", image=image, updateStrategy=ON_DELETE),
            daemon_set("agent", image=image, updateStrategy=ON_DELETE),
            deployment("web", image=image, paused=paused),
            deployment("spare", image=image, replicas=0),
            service("spare"),
            on_pods(daemon_set("nowhere", image=image), nodeSelector={"example.com/absent": "true"}),
        )

    tool.up(app(OLD, paused=False))

    tool.up(app(NEW, paused=True)).says(
        "db: 1 of 1 pods still run an old revision",
        "agent: 1 of 1 pods still run an old revision",
        "web: it is paused, so no rollout took place",
        "nowhere: no node matches its selector",
    )
    assert [ready_images(kube, name) for name in ("db", "agent", "web")] == [[OLD]] * 3


def test_a_pod_that_crashes_after_it_has_passed_fails_the_run(tool, chart, kube, journal):
    brief = deployment("brief", f"touch {READY_FILE}; {journal.wait_for('crash')}; exit 7", journal=journal)

    with tool.start_up(chart(brief, deployment("never", IDLE))) as run:
        run.wait_until(lambda: ready_images(kube, "brief"), "the first pod is ready")
        kube("wait", "--for=condition=Available", "deployment/brief")
        time.sleep(2)
        journal.open("crash")
        run.wait().failed("crashed after it had turned ready", "exited with code 7")


def test_stable_for_holds_a_run_and_an_empty_one_warns_of_crashing_pods(tool, chart, kube, journal):
    broken = journal.folder / "broken"
    script = f"test -e /journal/broken && exit 7; touch {READY_FILE}; {journal.wait_for('broken')}; exit 7"
    app = chart(deployment("web", script, journal=journal))
    tool.try_up(app, waitFor=[{"object": "Deployment/web", "stableFor": 600}], timeout=30).failed("ready for 600 s")
    tool.up(app, waitFor=[{"object": "Deployment/web", "stableFor": 1}])

    broken.touch()
    kube("wait", "--for=condition=Available=False", "deployment/web")

    tool.up().says("has no changes, but is not ready", "0/1 ready")


def test_a_daemon_set_names_a_dead_node_and_can_tolerate_it(terraform, chart, kube, cluster_wide):
    # The taint keeps the DaemonSets of other tests away.
    taint = {"key": kube.unique("dead"), "effect": "NoSchedule"}
    node = cluster_wide("node", "dead")
    kube.create(manifest("v1", "Node", node, spec={"taints": [taint]}))
    app = chart(on_pods(daemon_set("agent"), tolerations=[{"operator": "Exists"}]))
    tolerance = [{"object": "DaemonSet/agent", "tolerateUnready": 1}]

    terraform.up(app, waitFor=tolerance).says("1/2 ready, which is within the tolerance")

    terraform.try_up(app, trigger="again", timeout=3).failed("1/2 ready", f"on node {node}", "tolerate_unready")


def test_a_collected_job_runs_again_only_when_it_changes(tool, chart, kube, journal):
    def collected(entry):
        return job("work", journal.note(entry), journal=journal, ttlSecondsAfterFinished=0)

    tool.up(chart(collected("first")))
    eventually(lambda: not kube.find("job/work"), "the Job to be collected")
    assert tool.settled()

    tool.up(chart(collected("first"), config_map("unrelated")))
    assert journal.entries() == ["first"]

    tool.up(chart(collected("second")))
    assert journal.entries() == ["first", "second"]


def test_claims_and_addresses_are_awaited_only_where_they_can_come(terraform, chart, kube, cluster_wide):
    lazy, eager = cluster_wide("storageclass", "lazy"), cluster_wide("storageclass", "eager")
    classes = [
        manifest("storage.k8s.io/v1", "StorageClass", name, provisioner="example.com/none", volumeBindingMode=mode)
        for name, mode in [(lazy, "WaitForFirstConsumer"), (eager, "Immediate")]
    ]
    backend = {"defaultBackend": {"service": {"name": "web", "port": {"number": 7000}}}}
    ingresses = [manifest("networking.k8s.io/v1", "Ingress", name, spec=backend) for name in ("quiet", "public")]
    rest = [*classes, *ingresses, service("web", type="LoadBalancer"), claim("lazy", storageClassName=lazy)]
    rules = [{"object": "Ingress/public", "success": ["jsonpath={.status.loadBalancer.ingress}"]}]

    failure = terraform.try_up(chart(*rest, claim("eager", storageClassName=eager)), waitFor=rules, timeout=3)
    failure.failed(f"waiting for a volume of StorageClass {eager}", "a load balancer address", "public was not ready")
    assert "quiet was not ready" not in failure.output

    with terraform.start_up(chart(*rest, claim("classless")), waitFor=rules, deleteData=["*/eager"]) as run:
        run.wait_until(lambda: kube.find("pvc/classless"), "the claim exists")
        # This is what Kubernetes does with a default class. A real one would reach the claims of other tests.
        kube.patch("pvc/classless", {"spec": {"storageClassName": lazy}})
        kube.set_status("service/web", {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}})
        kube.set_status("ingress/public", {"loadBalancer": {"ingress": [{"hostname": "shop.example.com"}]}})
        run.wait().succeeded()

    addresses = terraform.outputs()["addresses"]
    assert addresses[f"Service/{kube.namespace}/web"] == ["192.0.2.1"]
    assert addresses[f"Ingress.networking.k8s.io/{kube.namespace}/public"] == ["shop.example.com"]
    assert [found["status"]["phase"] for found in kube.all("pvc")] == ["Pending"] * 2
