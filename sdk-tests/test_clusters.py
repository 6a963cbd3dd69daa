"""A release belongs to a cluster. A gateway plays the other one: it has an address and an identity of its own."""

import json
import re
from http import HTTPStatus
from pathlib import Path

import pytest

from harness.charts import config_map, hook, job
from harness.gateway import Answer, Gateway
from harness.pulumi_tool import STATE_FILE, Pulumi

KUBE_SYSTEM = "/api/v1/namespaces/kube-system"
OTHER_UID = "the-other-uid"


@pytest.fixture
def gateway(env, tmp_path):
    gateway = Gateway(Path(env["KUBECONFIG"]), tmp_path / "gateway")
    yield gateway
    gateway.stop()


def as_another_cluster(gateway, *, is_empty):
    def intercept(path):
        if path.endswith(KUBE_SYSTEM):
            return Answer(HTTPStatus.OK, json.dumps({"metadata": {"uid": OTHER_UID}}))
        if is_empty and (named := re.search(r"/(?:secrets|configmaps)/([^?]+)", path)):
            status = {"kind": "Status", "code": 404, "reason": "NotFound", "details": {"name": named[1]}}
            return Answer(HTTPStatus.NOT_FOUND, json.dumps(status))
        return None

    gateway.intercept = intercept
    return str(gateway.kubeconfig)


def held(tool):
    return set(tool.resources()) - {"test-test", "default"}


def declare_an_object(tool, kube):
    target = config_map("alone") | {"metadata": {"name": "alone", "namespace": kube.namespace}}
    if isinstance(tool, Pulumi):
        tool.program(f"pulumi.CustomResource('davit:core/v1:ConfigMap', 'alone', {target})")
    else:
        tool.program('resource "davit_object" "alone" { manifest = local.target }', target=target)


@pytest.mark.parametrize("subject", ["release", "object"])
def test_another_cluster_is_refused_until_the_first_is_said_to_be_gone(tool, subject, chart, kube, gateway):
    if subject == "release":
        tool.declare(chart(config_map("alone")))
    else:
        declare_an_object(tool, kube)
    tool.up()
    before, uid = held(tool), kube.uids("namespace/kube-system")["namespace/kube-system"]

    tool.env["KUBECONFIG"] = as_another_cluster(gateway, is_empty=True)
    for attempt in (tool.try_refresh, tool.try_up, tool.try_destroy):
        attempt().failed(uid, OTHER_UID, "DAVIT_CLUSTER_GONE=1")
    assert held(tool) == before

    requests: list[str] = []
    gateway.intercept = requests.append
    tool.env["DAVIT_CLUSTER_GONE"] = "1"
    tool.refresh()
    tool.destroy()
    assert (held(tool), requests) == (set(), [])
    assert kube.find("configmap/alone")


def test_a_refresh_in_another_cluster_says_so_once(pulumi, chart, gateway):
    pulumi.up(chart(config_map("one"), config_map("two")))
    before = held(pulumi)

    pulumi.env["KUBECONFIG"] = as_another_cluster(gateway, is_empty=True)
    pulumi.try_refresh().failed()

    assert sum(OTHER_UID in event["message"] for event in pulumi.events("diagnosticEvent")) == 1
    assert held(pulumi) == before


def test_a_failed_install_stays_in_the_state_too(pulumi, chart, gateway):
    app = chart(hook("pre-install", config_map("first")), config_map("second"), job("broken", "exit 1"))
    pulumi.try_up(app).failed("broken")
    before = held(pulumi)

    pulumi.env["KUBECONFIG"] = as_another_cluster(gateway, is_empty=True)
    pulumi.try_destroy().failed(OTHER_UID)

    assert held(pulumi) == before


def test_a_rebuilt_cluster_gets_the_release_anew_only_when_asked(tool, chart, kube, cli, gateway):
    tool.env["KUBECONFIG"] = str(gateway.kubeconfig)
    tool.up(chart(config_map("settings")))
    cli.davit("uninstall", "rel", "-n", kube.namespace).succeeded()

    as_another_cluster(gateway, is_empty=False)
    tool.try_up().failed("rebuilt", "DAVIT_CLUSTER_GONE")
    tool.env["DAVIT_CLUSTER_GONE"] = "1"
    tool.up()
    del tool.env["DAVIT_CLUSTER_GONE"]

    assert kube.find("configmap/settings")
    assert OTHER_UID in tool.state()


def test_a_release_that_replaces_a_lost_one_is_not_forgotten_in_turn(tool, chart, kube, cli, gateway):
    tool.up(chart(config_map("settings")))
    cli.davit("uninstall", "rel", "-n", kube.namespace).succeeded()

    tool.env |= {"KUBECONFIG": as_another_cluster(gateway, is_empty=False), "DAVIT_CLUSTER_GONE": "1"}
    tool.up()
    assert kube.find("configmap/settings")
    assert tool.settled()

    tool.destroy()
    assert not kube.find("configmap/settings")


def test_an_older_state_gains_its_cluster_without_a_change(tool, chart, kube, gateway):
    tool.up(chart(config_map("settings")))
    uid = kube.uids("namespace/kube-system")["namespace/kube-system"]
    newer = {"__cluster", "cluster", "hook_manifests", "source_digests"}
    older = json.loads(tool.state(), object_hook=lambda fields: {key: fields[key] for key in fields.keys() - newer})
    (tool.folder / (STATE_FILE if isinstance(tool, Pulumi) else "terraform.tfstate")).write_text(json.dumps(older))
    assert uid not in tool.state()

    assert tool.settled()
    tool.up()
    assert uid in tool.state()

    # A user at another address who may not read kube-system still finds the release.
    gateway.intercept = lambda path: Answer.status(HTTPStatus.FORBIDDEN) if path.endswith(KUBE_SYSTEM) else None
    tool.env["KUBECONFIG"] = str(gateway.kubeconfig)
    assert tool.settled()


def test_the_helm_providers_variables_name_the_cluster_unless_the_settings_do(terraform, chart, kube, gateway):
    real, terraform.env["KUBECONFIG"] = terraform.env["KUBECONFIG"], "no-such-file"
    terraform.env["KUBE_CONFIG_PATH"] = real
    terraform.up(chart(config_map("settings")))
    assert kube.find("configmap/settings")

    terraform.configure(kubeconfig=real)
    terraform.env |= {"KUBE_CONFIG_PATH": as_another_cluster(gateway, is_empty=True), "KUBE_TOKEN": "wrong"}
    assert terraform.settled()
