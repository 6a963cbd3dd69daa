"""Install, upgrade and destroy, and runs that are cut short."""

import pytest

from harness.charts import SERVE, config_map, deployment, service
from harness.process import eventually
from harness.tool import DAVIT, ROOT


def test_the_demo_chart_installs_and_leaves_nothing_behind(tool, kube):
    tool.up(ROOT / "examples/chart", {"image": "local/busybox:1"})

    assert kube.get("deployment/rel")["status"].get("readyReplicas") == 1
    assert len(kube.secret("rel")["PASSWORD"]) == 24
    outputs = tool.outputs()
    assert outputs["revision"] == 1
    assert f"--namespace {kube.namespace} port-forward service/rel" in outputs["notes"]
    assert tool.settled()

    tool.destroy()
    assert kube.all("deployments,services,secrets") == []


def test_a_preview_writes_nothing(tool, chart, kube):
    tool.preview(chart(config_map("settings"), service("web"))).says("settings", "web")

    assert not kube.find("configmap/settings")
    assert kube.all("services,secrets,leases") == []


def test_objects_and_fields_that_leave_the_chart_are_pruned(tool, chart, kube):
    tool.up(chart(config_map("kept", stays="1", goes="2"), config_map("dropped"), deployment("old")))
    before = kube.uids("configmap/kept")

    tool.up(chart(config_map("kept", stays="1")))

    assert kube.uids("configmap/kept") == before
    assert kube.get("configmap/kept")["data"] == {"stays": "1"}
    assert not kube.find("configmap/dropped")
    assert not kube.find("deployment/old")
    assert tool.settled()


def test_a_template_error_names_the_file_and_line(tool, chart):
    app = chart(files={"templates/broken.yaml": '# one\n# two\n{{ required "set a host" .Values.host }}\n'})

    tool.try_preview(app).failed("templates/broken.yaml:3", "set a host")


@pytest.mark.real_pods
def test_an_interrupted_install_is_finished_by_the_next_run(tool, chart, kube, journal):
    app = chart(deployment("app", f"{journal.wait_for('go')}; {SERVE}", journal=journal))
    with tool.start_up(app) as up:
        up.wait_until(lambda: kube.find("deployment/app"), "the Deployment exists")
        up.interrupt()
        up.wait().failed()
    before = kube.uids("deployment/app")

    journal.open("go")
    tool.up()

    assert kube.uids("deployment/app") == before
    assert tool.settled()


def test_the_provider_exits_when_its_engine_is_killed(tool, chart, kube):
    unschedulable = deployment("app")
    unschedulable["spec"]["template"]["spec"]["nodeSelector"] = {"no-such": "node"}
    with tool.start_up(chart(unschedulable), timeout=3600) as up:
        up.wait_until(lambda: kube.find("deployment/app"), "the Deployment exists")
        assert up.instances_of(DAVIT)

        up.kill()

        eventually(lambda: not up.instances_of(DAVIT), "the provider to exit")
