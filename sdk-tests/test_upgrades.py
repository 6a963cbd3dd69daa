"""Upgrades in which applying the new manifests is not enough to reach what the chart describes."""

import json

import pytest

from harness.charts import IDLE, config_map, deployment, gated, hook, manifest, service, stateful_set
from harness.process import eventually

TEMPLATE = deployment("web")["spec"]["template"]


def pod_uids(kube):
    return {pod["metadata"]["uid"] for pod in kube.all("pods") if "deletionTimestamp" not in pod["metadata"]}


def patch_as(kube, manager, name, patch, *flags):
    kube("patch", name, f"--field-manager={manager}", "--type=merge", "--patch", json.dumps(patch), *flags)


def test_replicas_pass_to_an_autoscaler_and_back(tool, chart, kube):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 5}
    scaler = manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec)
    tool.up(chart(deployment("web", replicas=2)))
    before = pod_uids(kube)

    tool.up(chart(deployment("web"), scaler))
    assert pod_uids(kube) == before

    patch_as(kube, "keda", "deployment/web", {"spec": {"replicas": 0}}, "--subresource=scale")
    assert tool.settled()

    tool.up(chart(deployment("web")))
    assert kube.get("deployment/web")["spec"]["replicas"] == 1


def test_what_leaves_the_chart_leaves_the_object_and_what_a_controller_added_stays(terraform, chart, kube):
    def account(secret):
        return manifest("v1", "ServiceAccount", "own", imagePullSecrets=[{"name": secret}])

    web = deployment("web", replicas=0)
    web["spec"]["template"]["spec"]["serviceAccountName"] = "own"
    terraform.up(chart(account("old"), web, service("web", clusterIP="None"), config_map("settings", a="1", b="2")))
    patch_as(kube, "platform", "serviceaccount/own", {"imagePullSecrets": [{"name": "old"}, {"name": "theirs"}]})
    kube("apply", "--server-side", "--filename=-", stdin=json.dumps(config_map("settings", b="2")))
    assert terraform.settled()

    for secret in ("new", "newer"):
        terraform.up(
            chart(account(secret), deployment("web", replicas=0), service("web"), config_map("settings", a="1"))
        )
        assert kube.get("serviceaccount/own")["imagePullSecrets"] == [{"name": secret}, {"name": "theirs"}]

    assert "serviceAccountName" not in kube.get("deployment/web")["spec"]["template"]["spec"]
    assert kube.get("service/web")["spec"]["clusterIP"] != "None"
    assert kube.get("configmap/settings")["data"] == {"a": "1"}
    assert terraform.settled()


@pytest.mark.real_pods
def test_a_stateful_set_gets_past_a_stuck_pod_and_pods_that_do_not_fit(tool, chart, kube):
    tool.try_up(chart(stateful_set("db", IDLE, replicas=2, serviceName="old")), timeout=3).failed("db-0")

    tool.up(chart(stateful_set("db", replicas=2, serviceName="old"))).says("pod 0 will be replaced")

    tool.up(chart(stateful_set("db", replicas=2, serviceName="new"))).says("pods 0, 1 will be replaced")
    assert [pod["spec"]["subdomain"] for pod in kube.all("pods")] == ["new"] * 2


def test_a_renamed_object_takes_its_predecessors_port_and_place_in_a_quota(tool, chart, kube):
    tool.up(chart(service("before", type="NodePort"), manifest("v1", "PodTemplate", "before", template=TEMPLATE)))
    ports = kube.get("service/before")["spec"]["ports"]
    kube.create(manifest("v1", "ResourceQuota", "one", spec={"hard": {"count/podtemplates": "1"}}))
    eventually(lambda: kube.get("quota/one")["status"].get("used"), "the quota to count")

    renamed = service("after", type="NodePort", ports=ports), manifest("v1", "PodTemplate", "after", template=TEMPLATE)
    tool.up(chart(*renamed)).says("before will be deleted before")

    assert kube.names("services,podtemplates") == {"after"}


def test_a_run_fails_if_its_pruning_takes_a_planned_object_along(terraform, chart, kube):
    terraform.up(chart(config_map("owner"), config_map("owned")))
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": kube.living("configmap/owner")}
    kube.patch("configmap/owned", {"metadata": {"ownerReferences": [owner]}})
    wait = gated(config_map("late"))

    with terraform.start_up(chart(config_map("owned"), hook("post-upgrade", wait))) as run:
        run.wait_until(lambda: kube.find("configmap/late") and not kube.find("configmap/owned"), "the pruning is over")
        kube.release("configmap/late")
        run.wait().failed("owned has been deleted along with")

    terraform.up(chart(config_map("owned")))
    assert kube.find("configmap/owned")
