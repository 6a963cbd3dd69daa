"""Resource options on a Chart, and renaming it in the program."""

import pytest

from harness.charts import annotated, config_map, deployment, gated, hook, job, secret
from harness.cluster import throwaway_cluster
from harness.kube import Kube

OBJECTS = ["configmap/settings", "secret/login", "deployment/web"]
ALIASES_SINCE = (3, 217)


@pytest.fixture
def installed(pulumi, chart, kube):
    """Installs a chart, and returns a check that nothing of it has been lost or uninstalled since."""
    app = chart(
        config_map("settings"),
        secret("login", password="{{ randAlphaNum 24 }}"),
        deployment("web"),
        hook("pre-delete", job("drain")),
    )
    pulumi.up(app)
    uids, login = kube.uids(*OBJECTS), kube.secret("login")

    def assert_intact():
        assert kube.uids(*OBJECTS) == uids
        assert kube.secret("login") == login
        assert not kube.find("job/drain")

    return assert_intact


def test_a_rename_without_an_alias_is_refused_and_loses_nothing(pulumi, installed):
    pulumi.program('chart("renamed")')

    pulumi.try_preview().failed("alias", "adopt")
    pulumi.try_up().failed("alias", "adopt")
    installed()

    pulumi.program("chart()")
    pulumi.up()
    installed()
    assert pulumi.settled()


def test_a_rename_with_adopt_keeps_every_object(pulumi, kube, installed):
    pulumi.program('chart("renamed", {"adopt": True})')

    pulumi.up()

    installed()
    assert {name.split(":")[0] for name in pulumi.children()} == {"renamed"}
    assert pulumi.settled()

    pulumi.destroy()
    assert not any(kube.find(name) for name in OBJECTS)


def test_children_come_after_the_charts_dependencies_and_go_before_them(pulumi, chart):
    def charts_in_order():
        names = (event["metadata"]["urn"].split("::")[-1] for event in pulumi.events("resOutputsEvent"))
        return [name.split(":")[0] for name in names if ":" in name]

    base = chart(deployment("base"))
    pulumi.program(f"""
        base = chart("base", {{"name": "base", "chart": {str(base)!r}}})
        chart("app", depends_on=[base])
    """)

    pulumi.up(chart(deployment("app")))
    created = charts_in_order()
    assert created == ["base"] * created.count("base") + ["app"] * created.count("app")
    assert set(created) == {"base", "app"}

    pulumi.destroy()
    assert charts_in_order() == created[::-1]


def test_children_inherit_protection(pulumi, chart, kube):
    pulumi.program("chart(protect=True)")
    pulumi.up(chart(config_map("settings")))
    assert {child.get("protect") for child in pulumi.children().values()} == {True}

    pulumi.try_destroy().failed("protect")
    assert kube.find("configmap/settings")

    pulumi.program("chart()")
    pulumi.up()
    pulumi.destroy()
    assert not kube.find("configmap/settings")


def test_a_retained_chart_leaves_its_release_whole(pulumi, chart, kube, cli):
    pulumi.program("chart(retain_on_delete=True)")
    pulumi.up(chart(config_map("settings"), hook("pre-delete", job("drain"))))

    pulumi.destroy()

    assert kube.names("configmaps,jobs") == {"settings"}
    cli.davit("status", "rel", "--namespace", kube.namespace).succeeded().says("deployed")


def test_a_rename_with_an_alias_changes_nothing(pulumi, request):
    if pulumi.version < ALIASES_SINCE:
        pytest.skip("this engine does not pass aliases to a component's provider")
    installed = request.getfixturevalue("installed")
    pulumi.program('chart("renamed", aliases=[pulumi.Alias(name="rel")])')

    pulumi.up()

    installed()
    assert {step["op"] for step in pulumi.steps().values()} <= {"same"}
    assert {name.split(":")[0] for name in pulumi.children()} == {"renamed"}


def test_two_providers_put_one_release_name_in_two_clusters(pulumi, chart, kube):
    with throwaway_cluster("sim") as second:
        other = Kube(kube.namespace, pulumi.env | {"KUBECONFIG": str(second)})
        # With no default cluster, a child that fell back to the default provider would fail.
        clusters = {"east": pulumi.env.pop("KUBECONFIG"), "west": str(second)}
        pulumi.program(f"""
            for name, kubeconfig in {clusters!r}.items():
                cluster = pulumi.ProviderResource("davit", name + "-cluster", {{"kubeconfig": kubeconfig}})
                chart(name, {{"values": {{"place": name}}}}, providers=[cluster])
        """)
        app = chart(config_map("settings", place="{{ .Values.place }}"), hook("pre-install", config_map("early")))

        pulumi.up(app, createNamespace=True)
        assert [each.get("configmap/settings")["data"]["place"] for each in (kube, other)] == ["east", "west"]
        assert all(each.find("configmap/early") for each in (kube, other))

        pulumi.destroy()
        assert not kube.names("configmaps,secrets") | other.names("configmaps,secrets")


def test_a_target_limits_a_run_to_one_chart_or_one_repair(pulumi, chart, kube):
    def up_only(name, *flags):
        target = pulumi.resources()[name]["urn"]
        return pulumi.run(*pulumi.command("up", "--yes", "--skip-preview", "--target", target, *flags))

    def rounds():
        return [kube.get(f"configmap/{name}")["data"]["round"] for name in ("one", "two")]

    app = chart(config_map("{{ .Release.Name }}", round="{{ .Values.round }}"))
    pulumi.program('for name in "one", "two": chart(name, {"name": name})')
    pulumi.up(app, {"round": "a"})

    for name in "one", "two":
        kube.patch(f"configmap/{name}", {"data": {"round": "edited"}})
    up_only(f"one:{kube.namespace}/one").succeeded()
    assert rounds() == ["a", "edited"]

    pulumi.declare(app, {"round": "b"})
    up_only(f"one:{kube.namespace}/one").failed("Target the whole chart")
    up_only("one", "--target-dependents").succeeded()
    assert rounds() == ["b", "edited"]


def test_continue_on_error_finishes_other_charts_but_none_that_depends_on_the_failed_one(pulumi, chart, kube):
    failing = annotated(config_map("broken", state="bad"), {"davit.dev/fail-on": "jsonpath={.data.state}=bad"})
    pulumi.program(f"""
        broken = chart("broken", {{"name": "broken", "chart": {str(chart(failing))!r}}})
        chart("dependent", {{"name": "dependent"}}, depends_on=[broken])
        chart("other", {{"name": "other"}})
    """)
    pulumi.flags.append("--continue-on-error")
    app = chart(gated(config_map("{{ .Release.Name }}")))

    with pulumi.start_up(app) as run:
        run.wait_until(lambda: kube.find("configmap/other") and "failed" in run.output, "the first chart to fail")
        kube.release("configmap/other")
        run.wait().failed("broken")

    assert "other:done" in pulumi.children()
    assert not kube.find("configmap/dependent")
    assert not kube.names("leases")


def test_a_targeted_destroy_takes_a_whole_chart_or_nothing(pulumi, chart, kube):
    pulumi.up(chart(config_map("settings"), deployment("web", replicas=0)))
    before = pulumi.resources()

    pulumi.flags = ["--target", before[f"rel:{kube.namespace}/settings"]["urn"], "--target-dependents"]
    pulumi.try_destroy().failed("names part of a chart")
    assert pulumi.resources().keys() == before.keys()
    assert kube.find("deployment/web")

    pulumi.flags = ["--target", before["rel"]["urn"], "--target-dependents"]
    pulumi.destroy()
    assert not kube.find("deployment/web")


def test_a_chart_takes_a_plugin_download_url(pulumi, chart, kube):
    # The plugin is installed, so nothing is downloaded.
    pulumi.program('chart(plugin_download_url="http://127.0.0.1:1/davit")')

    pulumi.preview(chart(config_map("settings")))
    pulumi.up()

    assert kube.find("configmap/settings")
    assert pulumi.settled()
