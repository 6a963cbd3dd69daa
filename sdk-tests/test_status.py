"""`davit list` and `davit status`."""

import json
from pathlib import Path

import pytest

from harness.charts import annotated, config_map, deployment, gated, hook, job, manifest, secret
from harness.fault_proxy import FaultProxy
from harness.helm import Helm
from harness.tool import DAVIT

PASSWORD = "correct-horse-battery"


def test_a_watch_follows_an_install_from_before_it_begins(terraform, chart, kube, cli):
    place = ["--namespace", kube.namespace]
    app = chart(
        hook("pre-install", gated(job("migrate"))),
        gated(config_map("settings", mode="fast")),
        secret("login", password="{{ .Values.password }}"),
        config_map("{{ .Values.password }}"),
    )
    assert cli.davit("list", *place, "-o", "json").succeeded().stdout == "[]\n"

    with terraform.start(str(DAVIT), "status", "rel", *place, "--watch", "--exit-code") as watch:
        watch.wait_until(lambda: "waiting for a run" in watch.output, "the watch to start")
        with terraform.start_up(app, sensitiveValues={"password": PASSWORD}) as up:
            up.wait_until(lambda: "migrate: running: " in watch.output, "the hook to show")
            assert cli.davit("status", "rel", *place, "--exit-code").code == 3
            kube.release("job/migrate")
            up.wait_until(lambda: "settings: not ready: " in watch.output, "the object to show")
            kube.release("configmap/settings")
            up.wait().succeeded()
        watched = watch.wait().succeeded()

    watched.says("pre-install hook Job", "migrate: succeeded", "settings: ready", "is deployed: revision 1")
    lines = [line.split("s  ", 1)[-1] for line in watched.output.splitlines()]
    assert len(lines) == len(set(lines))

    kube.patch("configmap/settings", {"data": {"mode": "edited"}})
    status = cli.davit("status", "rel", *place, "--exit-code", "-o", "json")
    drift = {row["name"]: row["drift"] for row in json.loads(status.stdout)["objects"] if row["drift"]}
    assert (status.code, drift) == (4, {"settings": ["data.mode"]})
    assert PASSWORD not in watched.output + status.output

    everywhere = json.loads(cli.davit("list", "-A", "-o", "json").succeeded().stdout)
    (listed,) = (release for release in everywhere if release["namespace"] == kube.namespace)
    assert (listed["name"], listed["status"], listed["revision"], listed["chart"]) == ("rel", "deployed", 1, "app")
    cli.davit("list", *place).succeeded().says(f"rel {kube.namespace} 1 deployed app-1.0.0")


def statuses(cli, kube, *flags):
    """The exit code of a status of the whole namespace, and its releases by name."""
    status = cli.davit("status", "--namespace", kube.namespace, "--exit-code", "-o", "json", *flags)
    return status.code, {release["name"]: release for release in json.loads(status.stdout)}


def test_a_namespace_costs_few_requests_and_gives_its_worst_code(terraform, chart, kube, cli, tmp_path):
    app = chart(*(config_map(f"{{{{ .Release.Name }}}}-{serial}", mode="fast") for serial in range(5)))
    program = """
        resource "davit_chart" "all" {
          count     = 6
          name      = "r${count.index}"
          namespace = local.namespace
          chart     = local.chart
        }
    """
    assert statuses(cli, kube) == (0, {})
    terraform.program(program, chart=str(app))
    terraform.up()
    proxy = FaultProxy(Path(cli.env["KUBECONFIG"]), tmp_path / "proxied")
    code, releases = statuses(cli, kube, f"--kubeconfig={proxy.kubeconfig}")
    proxy.stop()
    assert (code, len(releases)) == (0, 6)
    assert sum("/namespaces/" in path for path in proxy.requests) == 6, proxy.requests

    kube("patch", "configmap/r1-0", "--field-manager=night-shift", "--patch", '{"data": {"mode": "slow"}}')
    kube("label", "configmap/r2-0", "app.kubernetes.io/managed-by-")
    code, releases = statuses(cli, kube)
    (change,) = (change for row in releases["r1"]["objects"] for change in row["changes"])
    assert (code, change["field"], change["manager"]) == (4, "data.mode", "night-shift")

    kube.patch("secret/davit.release.r0", {"data": {"record": "AAAA"}})
    code, releases = statuses(cli, kube)
    assert (code, [release["status"] for release in releases.values()]) == (3, ["unreadable"] + ["deployed"] * 5)
    shown = cli.davit("status", "--namespace", kube.namespace).succeeded()
    shown.says("r0 is unreadable", f"data.mode (by night-shift at {change['time']})")
    assert "r2-0" not in shown.output


@pytest.mark.real_pods
def test_one_watch_shows_every_release_of_an_apply_with_its_logs(terraform, chart, kube, cli):
    migrate = job("{{ .Release.Name }}", "echo {{ .Values.password }} opens table $((6*7)); exit {{ .Values.code }}")
    app = chart(hook("pre-install", migrate), config_map("{{ .Release.Name }}"))
    program = """
        resource "davit_chart" "first" {
          name             = "first"
          namespace        = local.namespace
          chart            = local.chart
          values           = { code = 0 }
          sensitive_values = { password = local.password }
        }
        resource "davit_chart" "second" {
          name             = "second"
          namespace        = local.namespace
          chart            = local.chart
          values           = { code = 1 }
          sensitive_values = { password = local.password }
          depends_on       = [davit_chart.first]
        }
    """
    terraform.program(program, chart=str(app), password=PASSWORD)
    place, log = ["--namespace", kube.namespace], "[secret] opens table 42"

    with terraform.start(str(DAVIT), "status", *place, "--watch", "--exit-code") as watch:
        watch.wait_until(lambda: "waiting for a run" in watch.output, "the watch to start")
        terraform.try_up().failed(log)
        watched = watch.wait()

    assert watched.code == 3
    watched.says("first is deployed", "second is failed", f"/first | {log}", f"/second | {log}")
    status = cli.davit("status", "second", *place).says("BackoffLimitExceeded", log)
    assert PASSWORD not in watched.output + status.output


def test_a_status_after_helm_has_rolled_back(terraform, chart, kube, cli):
    terraform.up(chart(config_map("settings", mode="old"), version="1.0.0"))
    terraform.up(chart(config_map("settings", mode="new"), config_map("added"), version="2.0.0"))
    Helm(cli, kube, 4)("rollback", "1")

    code, releases = statuses(cli, kube)

    assert (code, releases["rel"]["revision"], releases["rel"]["chartVersion"]) == (4, 3, "1.0.0")
    assert [(row["name"], row["drift"]) for row in releases["rel"]["objects"]] == [("settings", ["data.mode"])]
    cli.davit("list", "--namespace", kube.namespace).says("3 deployed app-1.0.0")
    terraform.up()
    code, releases = statuses(cli, kube)
    assert (code, releases["rel"]["revision"], releases["rel"]["chartVersion"]) == (0, 4, "2.0.0")


def test_a_status_after_a_killed_upgrade(terraform, chart, kube, cli):
    app = chart(hook("pre-upgrade", gated(config_map("gate"))), deployment("app", minReadySeconds=0))
    terraform.up(app)
    newer = chart(hook("pre-upgrade", gated(config_map("gate"))), deployment("app", revisionHistoryLimit=2))
    with terraform.start_up(newer) as up:
        up.wait_until(lambda: kube.find("configmap/gate"), "the hook to start")
        going = statuses(cli, kube)[1]["rel"]
        up.kill_all()
    kube.patch("lease/davit.release.rel", {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}})

    assert (bool(going["lockedBy"]), going["objects"][0]["state"]) == (True, "pending")
    status = cli.davit("status", "rel", "--namespace", kube.namespace)
    assert "LOCKED BY" not in status.says("the run has stopped", "/app ready; not updated yet").output


@pytest.mark.real_pods
def test_skip_await_silences_a_failing_cron_job(terraform, chart, kube, cli):
    spec = {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": {"spec": job("run", "false")["spec"]}}
    loud, quiet = (manifest("batch/v1", "CronJob", name, spec=spec) for name in ("loud", "quiet"))
    marked = annotated(manifest("batch/v1", "CronJob", "marked", spec=spec), {"davit.dev/skip-await": "true"})
    terraform.up(chart(loud, quiet, marked), skipAwait=["CronJob/quiet"])
    for name in ("loud", "quiet", "marked"):
        kube("create", "job", name, f"--from=cronjob/{name}")
        kube.set_status(f"cronjob/{name}", {"lastScheduleTime": "2020-01-01T00:00:00Z"})
    kube("wait", "jobs", "--all", "--for=condition=Failed", "--timeout=120s")

    states = {row["name"]: row["state"] for row in statuses(cli, kube)[1]["rel"]["objects"]}

    assert states == {"loud": "failed", "quiet": "present", "marked": "present"}
