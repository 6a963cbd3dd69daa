"""Helm and the `davit` command at work on a release that davit installed."""

import base64
import random

import pytest

from harness.charts import config_map, hook
from harness.helm import Helm
from harness.running_app import application
from harness.tool import RELEASE


@pytest.mark.parametrize("version", [3, 4])
def test_helm_reads_changes_and_uninstalls_a_release(version, terraform, cli, chart, kube):
    helm, app = Helm(cli, kube, version), application(chart, hook("pre-delete", config_map("pre-delete")))
    terraform.up(app, {"host": "mine"})

    assert [(it["name"], it["status"], it["chart"]) for it in helm.json("list")] == [(RELEASE, "deployed", "app-1.0.0")]
    assert helm.json("get values") == {"host": "mine"}
    assert set(helm("get manifest").objects()) == {"login", "web", "settings", "banner", "optional"}
    assert set(helm("get hooks").objects()) == {"pre-install", "post-install", "pre-upgrade", "pre-delete"}

    helm("upgrade", app, "--set=host=theirs,settings.added=yes,optional=false")
    # Helm itself cannot remove a key of `stringData`.
    login = {name: value for name, value in kube.secret("login").items() if name != "optional"}
    assert not kube.find("configmap/optional")
    terraform.up().says("1 to change")

    assert kube.secret("login") == login | {"url": f"db://app:{login['password']}@mine", "optional": "present"}
    assert kube.get("configmap/settings")["data"] == {"kept": "1", "dropped": "2"}
    assert kube.find("configmap/optional")

    assert len([name for name in kube.names("secrets") if name.startswith("davit.revision.")]) == 2

    helm("rollback", "2")
    assert kube.secret("login") == login
    assert not terraform.settled()
    assert helm.history() == [(1, "superseded"), (2, "superseded"), (3, "superseded"), (4, "deployed")]

    helm("uninstall")
    assert kube.names("configmaps,deployments") == {"pre-install", "post-install", "pre-upgrade", "pre-delete"}


def test_a_helm_upgrade_by_hand_shows_in_a_pulumi_preview(pulumi, cli, chart, kube):
    app = chart(config_map("settings", state="{{ .Values.state }}"))
    pulumi.up(app, {"state": "mine"})

    Helm(cli, kube, 3)("upgrade", app, "--set=state=theirs")

    pulumi.preview()
    assert [step["op"] for step in pulumi.steps().values() if step["type"].endswith("ConfigMap")] == ["update"]
    pulumi.up()
    assert kube.get("configmap/settings")["data"] == {"state": "mine"}


def test_the_history_is_bounded(terraform, cli, chart, kube):
    helm, app = Helm(cli, kube, 4), chart(config_map("settings"))
    helm("install", app)
    helm.restate(1, "superseded", 2)
    helm.restate(1, "deployed", 10)
    helm.restate(1, "superseded")

    terraform.up(chart(config_map("other")), adopt=True)

    assert helm.history() == [(2, "superseded"), (10, "superseded"), (11, "deployed")]


def test_a_release_too_large_for_helms_record_installs_with_a_warning(terraform, cli, chart, kube):
    noise = [base64.b64encode(random.Random(seed).randbytes(220_000)).decode() for seed in range(2)]
    app = chart(*(config_map(f"part-{index}", text=text) for index, text in enumerate(noise)))

    terraform.up(app).says("too large for Helm's own record")

    assert kube.get("configmap/part-1")["data"]["text"] == noise[1]
    assert not Helm(cli, kube, 4).json("list")


def test_status_and_uninstall_need_no_engine(terraform, cli, chart, kube):
    target = (RELEASE, f"--namespace={kube.namespace}")
    objects = [config_map(name, state="good") for name in ("edited", "lost")]
    terraform.up(chart(*objects, hook("pre-delete", config_map("farewell"))))
    kube.patch("configmap/edited", {"data": {"state": "bad"}})
    kube("delete", "configmap/lost")

    status = cli.davit("status", *target).succeeded()
    status.says("STATUS: deployed", "REVISION: 1", "CHART: app 1.0.0", "lost missing", "cluster: data.state")

    cli.davit("uninstall", *target).succeeded()

    assert kube.names("configmaps,secrets,leases") <= {"farewell"}
    cli.davit("status", *target).failed("has no release rel")
    cli.davit("uninstall", *target).failed("has no release rel")
    terraform.preview().says("1 to add")


NEVER_READY = """apiVersion: v1
kind: Pod
metadata: {name: never}
spec: {nodeSelector: {absent: such-node}, containers: [{name: main, image: none}]}
"""
TEXT = """apiVersion: v1
kind: ConfigMap
metadata: {name: text}
data: {text: {{ .Values.text | default "" | quote }} }
"""


def test_helm_shows_a_failed_run_and_keeps_its_labels(terraform, cli, chart, kube):
    text = "a \u2028 b\x85c\x9d\x7f"
    never = "{{- if .Values.broken }}\n" + NEVER_READY + "{{- end }}\n"
    helm, app = Helm(cli, kube, 4), chart(config_map("settings", state="{{ .Values.state | b64enc }}"), never, TEXT)
    helm("install", app, "--set=state=first", "--labels=team=blue")

    terraform.try_up(app, {"state": "second", "broken": True}, adopt=True, timeout=2).failed("never")
    assert helm.history() == [(1, "deployed"), (2, "failed")]

    terraform.up(app, {"state": "third", "text": text}, adopt=True, timeout=30)
    assert helm.history() == [(1, "superseded"), (2, "deployed")]
    assert kube.get("secret/sh.helm.release.v1.rel.v2")["metadata"]["labels"]["team"] == "blue"
    assert kube.get("configmap/text")["data"]["text"] == text
