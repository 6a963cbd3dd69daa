"""What Pulumi shows as changed or replaced is changed or replaced, and nothing else."""

import re

from harness.charts import claim, config_map, deployment, hook
from harness.tool import Secret

NAME = "correct-horse-battery"


def test_a_secret_renames_no_child_and_shows_in_no_new_name(pulumi, chart, kube):
    app = chart(config_map("{{ .Values.name }}", text="{{ .Values.text }}"), "{{ toYaml .Values.extra }}")
    values = {"name": "shop", "text": "x" * 9000, "extra": {}}
    pulumi.up(app, values)
    names = pulumi.children().keys()

    pulumi.program('chart(inputs={"values": pulumi.Output.secret(VALUES)})'.replace("VALUES", repr(values)))
    pulumi.up()
    assert {step["op"] for step in pulumi.steps().values()} <= {"same"}

    pulumi.program("chart()")
    run = pulumi.up(app, values | {"name": Secret("shop"), "extra": Secret(config_map(NAME))})
    (added,) = pulumi.children().keys() - names
    assert names < pulumi.children().keys()
    assert added.startswith(f"rel:{kube.namespace}/secret-")
    assert NAME not in pulumi.state() + run.output


def test_a_replacement_happens_or_is_refused(pulumi, chart, kube):
    def replace(name):
        pulumi.flags = ["--replace", pulumi.resources()[name]["urn"]]
        return pulumi.try_up()

    objects = [deployment("web", replicas=0), claim("data"), hook("pre-install", config_map("early"))]
    app = chart(config_map("settings", mode="{{ .Values.mode }}"), *objects)
    pulumi.up(app, {"mode": "slow"})
    uids = kube.uids("configmap/settings", "deployment/web", "pvc/data")

    replace(f"rel:{kube.namespace}/data").failed("is not replaced", "deleteData")
    replace(f"rel:pre-hook:{kube.namespace}/early").failed("a hook cannot be replaced")
    replace("rel:begin").failed("a Stage cannot be replaced")
    replace(f"rel:{kube.namespace}/web").succeeded()
    pulumi.flags = []
    pulumi.program('chart(replace_on_changes=["data"])')
    pulumi.up(app, {"mode": "fast"})

    assert [name for name, uid in kube.uids(*uids).items() if uid == uids[name]] == ["pvc/data"]
    assert pulumi.settled()


def test_renaming_a_chart_that_has_no_name_keeps_its_data(pulumi, chart, kube):
    pulumi.up(chart(claim("{{ .Release.Name }}-data")))
    uid = kube.living("pvc/rel-data")

    pulumi.program('chart("renamed", {"name": None})')
    pulumi.try_up().failed("holds data, and is kept")
    pulumi.program("chart()")
    pulumi.up().says("davit uninstall renamed")
    pulumi.program('chart("renamed", {"name": "rel", "adopt": True})')
    pulumi.up()
    assert kube.living("pvc/rel-data") == uid

    pulumi.program('chart("other", {"name": None})')
    pulumi.try_up().failed("run `up` again")
    pulumi.up()
    assert kube.living("pvc/rel-data") == uid


def test_previews_explain_what_the_engine_shows(pulumi, chart, kube):
    pulumi.up(chart(config_map("{{ .Release.Name }}", mode="fast")))

    kube.patch("configmap/rel", {"data": {"mode": "edited"}})
    assert "=>" not in pulumi.preview().says("changed in the cluster: data.mode").output

    pulumi.program('chart("renamed", {"name": None}, custom_timeouts=pulumi.CustomTimeouts(create="1m"))')
    pulumi.preview().says("beside rel of the same chart", "`customTimeouts` has no effect")

    pulumi.program('chart(providers=[pulumi.ProviderResource("davit", "own", {})])')
    pulumi.try_preview().failed("moved to another provider")

    pulumi.program('chart(providers=[pulumi.ProviderResource("davit", "own", {"context": pulumi.UNKNOWN})])')
    pulumi.try_preview().says("configuration is not known yet")

    pulumi.program('chart(inputs={"chart": "./missing"})')
    assert not re.search(r"Exception: .*missing", pulumi.try_preview().failed("missing").output)
