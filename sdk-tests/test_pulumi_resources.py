"""How a chart's objects appear in Pulumi's previews, display and state."""

import base64

import pytest

from harness.charts import SERVE, config_map, crd, deployment, hook, job, manifest, secret, service
from harness.tool import Secret, Unknown


def in_the_clear(text, where):
    return text in where or base64.b64encode(text.encode()).decode() in where


def test_the_first_preview_lists_every_object_and_hook_by_type(pulumi, chart, kube):
    group = f"{kube.unique('crds')}.example.com"
    pulumi.preview(
        chart(
            deployment("web"),
            service("web-http"),
            manifest(f"{group}/v1", "Widget", "one"),
            hook("pre-install", job("migrate")),
            hook("post-install", job("seed")),
            files={"crds/widget.yaml": crd(group, "Widget")},
        )
    )

    steps = pulumi.steps()
    assert {step["op"] for step in steps.values()} == {"create"}
    types = {name: step["type"] for name, step in steps.items()}
    expected = {
        "rel:begin": "davit:index:Stage",
        f"rel:pre-hook:{kube.namespace}/migrate": "davit:batch/v1:Job",
        f"rel:{kube.namespace}/web": "davit:apps/v1:Deployment",
        f"rel:{kube.namespace}/web-http": "davit:core/v1:Service",
        f"rel:{kube.namespace}/one": f"davit:{group}/v1:Widget",
        f"rel:post-hook:{kube.namespace}/seed": "davit:batch/v1:Job",
        "rel:done": "davit:index:Stage",
    }
    assert {name: types.get(name) for name in expected} == expected
    assert "davit:apiextensions.k8s.io/v1:CustomResourceDefinition" in types.values()


def test_a_preview_shows_the_changed_field_of_the_changed_object(pulumi, chart, kube):
    app = chart(config_map("settings", mode="{{ .Values.mode }}", size="1"), config_map("bystander", size="1"))
    pulumi.up(app, {"mode": "fast"})

    pulumi.preview(app, {"mode": "slow"}).says('"fast" => "slow"')

    steps = pulumi.steps()
    changed = steps[f"rel:{kube.namespace}/settings"]
    assert changed["op"] == "update"
    assert {path: diff["diffKind"] for path, diff in changed["detailedDiff"].items()} == {"data.mode": "update"}
    assert steps[f"rel:{kube.namespace}/bystander"]["op"] == "same"


def test_secret_data_is_secret_in_previews_and_state(pulumi, chart, kube):
    app = chart(
        secret("login", written="written-in-the-chart", generated="{{ randAlphaNum 24 }}"),
        config_map("settings", url="db://app:{{ .Values.password }}@db", plain="nothing-to-hide"),
    )
    pulumi.declare(app, {"password": Secret("given-by-the-program")})

    shown = pulumi.preview().output + pulumi.up().output + pulumi.refresh().output

    assert kube.get("configmap/settings")["data"]["url"] == "db://app:given-by-the-program@db"
    for hidden in ["given-by-the-program", *kube.secret("login").values()]:
        assert not in_the_clear(hidden, shown)
        assert not in_the_clear(hidden, pulumi.state())
    assert "nothing-to-hide" in pulumi.state()


def test_an_unknown_value_still_previews_the_objects(pulumi, chart, kube):
    pulumi.preview(chart(config_map("settings", host="{{ .Values.host }}")), {"host": Unknown("db.internal")})
    assert pulumi.steps()[f"rel:{kube.namespace}/settings"]["op"] == "create"

    pulumi.up()
    assert kube.get("configmap/settings")["data"] == {"host": "db.internal"}


@pytest.mark.real_pods
def test_a_waiting_child_shows_its_status_on_its_row(pulumi, chart, kube, journal):
    def statuses():
        events = pulumi.events("diagnosticEvent")
        row = f"::rel:{kube.namespace}/web"
        return [event["message"] for event in events if event.get("ephemeral") and event.get("urn", "").endswith(row)]

    with pulumi.start_up(chart(deployment("web", f"{journal.wait_for('go')}; {SERVE}", journal=journal))) as up:
        up.wait_until(lambda: any("0/1 ready" in status for status in statuses()), "a status is shown")
        journal.open("go")
        up.wait().succeeded()


def test_the_state_holds_each_dependency_of_a_child_once(pulumi, chart):
    pulumi.up(chart(config_map("settings")))

    children = pulumi.children().values()
    assert any(child.get("dependencies") for child in children)
    assert not any(urns for child in children for urns in child.get("propertyDependencies", {}).values())
