"""`davit list` and `davit status`."""

import json

from harness.charts import config_map, gated, hook, job, secret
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
