"""Transforms and `ignoreChanges` on a Chart, and what the record knows of them."""

import pytest

from harness.charts import annotated, config_map, deployment, hook, job, secret, service
from harness.helm import Helm

# `edit` changes a child's inputs in place, and may return options for it.
PROGRAM = """
def edit(kind, inputs):
{body}

def transform(args):
    if "kind" not in args.props:
        return None
    inputs = dict(args.props)
    options = edit(inputs["kind"], inputs) or {{}}
    return pulumi.ResourceTransformResult(inputs, args.opts.merge(pulumi.ResourceOptions(**options)))

chart(transforms=[transform])
"""


def transform(pulumi, *lines):
    pulumi.program(PROGRAM.format(body="\n".join(f"    {line}" for line in lines)))


def is_unchanged(pulumi):
    return pulumi.run(*pulumi.command("preview", "--expect-no-changes")).ok


def test_the_record_and_the_drift_check_see_the_transformed_object(pulumi, chart, kube, cli):
    def tint(colour):
        transform(
            pulumi,
            f'if kind == "ConfigMap": inputs["data"]["colour"] = "{colour}"',
            'if kind == "Secret": inputs["metadata"]["labels"] = {"tinted": "yes"}',
            'if kind in ("Service", "Job"): inputs["metadata"]["name"] += "-renamed"',
        )

    migration = hook("pre-install,pre-upgrade", job("migrate", completions=0), delete="hook-succeeded")
    tint("blue")
    login = secret("login", password="{{ randAlphaNum 24 }}")
    pulumi.up(chart(config_map("settings", colour="grey"), service("web"), login, migration))

    assert kube.get("secret/login")["metadata"]["labels"]["tinted"] == "yes"
    assert kube.get("secret/login")["data"]["password"] not in pulumi.state()
    assert kube.names("services,jobs") == {"web-renamed"}
    assert list(pulumi.outputs()["addresses"]) == [f"Service/{kube.namespace}/web-renamed"]
    assert '"colour": "blue"' in Helm(cli, kube, 4)("get manifest").output
    assert is_unchanged(pulumi)

    # The chart's own value is drift now.
    kube.patch("configmap/settings", {"data": {"colour": "grey"}})
    cli.davit("status", "rel", "--namespace", kube.namespace).says("web-renamed", "changed in the cluster: data.colour")

    tint("green")
    pulumi.up()

    assert kube.get("configmap/settings")["data"] == {"colour": "green"}
    assert "changed" not in cli.davit("status", "rel", "--namespace", kube.namespace).output
    assert Helm(cli, kube, 4).history() == [(1, "deployed")]
    assert '"colour": "green"' in Helm(cli, kube, 4)("get manifest").output

    pulumi.destroy()
    assert not kube.names("configmaps,services,secrets")


def test_a_rollback_restores_the_transformed_object(pulumi, chart, kube):
    settings = config_map("settings", state="{{ .Values.state }}")
    app = chart(annotated(settings, {"davit.dev/fail-on": "jsonpath={.data.state}=bad"}))
    transform(pulumi, 'inputs["data"]["copy"] = inputs["data"]["state"]')
    pulumi.up(app, {"state": "good"}, rollbackOnFailure=True)

    pulumi.try_up(app, {"state": "bad"}, rollbackOnFailure=True).failed("Rolled back to revision 1")

    assert kube.get("configmap/settings")["data"] == {"state": "good", "copy": "good"}


def test_the_first_preview_checks_what_a_transform_makes_and_keeps_its_secret(pulumi, chart):
    transform(pulumi, 'inputs["metadata"]["labels"] = {"key": pulumi.Output.secret("not a valid label")}')

    run = pulumi.try_preview(chart(config_map("settings"))).failed("would refuse", "ConfigMap")

    assert "not a valid label" not in run.output


@pytest.mark.parametrize("given_to", ["chart", "child"])
def test_an_ignored_field_keeps_its_live_value(pulumi, chart, kube, given_to):
    if given_to == "chart":
        pulumi.program('chart(ignore_changes=["spec.replicas"])')
    else:
        transform(pulumi, 'return {"ignore_changes": ["spec.replicas"]}')
    web = deployment("web", replicas=0, paused=True)
    app = chart(annotated(web, {"round": "{{ .Values.round }}"}))
    pulumi.up(app, {"round": "one"}, skipAwait=["*"])

    kube("scale", "deployment/web", "--replicas=2")
    pulumi.refresh()
    assert is_unchanged(pulumi)

    pulumi.up(app, {"round": "two"}, skipAwait=["*"])
    live = kube.get("deployment/web")
    assert (live["metadata"]["annotations"]["round"], live["spec"]["replicas"]) == ("two", 2)


def test_a_transform_can_retain_one_child(pulumi, chart, kube):
    transform(pulumi, 'return {"retain_on_delete": inputs["metadata"]["name"] == "kept"}')
    pulumi.up(chart(config_map("kept"), config_map("settings")))

    pulumi.destroy()

    assert kube.names("configmaps,secrets") == {"kept"}
