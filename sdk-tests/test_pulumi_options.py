"""Resource options on a Chart, and renaming it in the program."""

import pytest

from harness.charts import config_map, deployment, hook, job, secret

OBJECTS = ["configmap/settings", "secret/login", "deployment/web"]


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


def test_children_use_the_charts_provider(pulumi, chart, kube):
    # With no default cluster, a child that fell back to the default provider would fail.
    kubeconfig = pulumi.env.pop("KUBECONFIG")
    pulumi.program(f"""
        cluster = pulumi.ProviderResource("davit", "cluster", {{"kubeconfig": {kubeconfig!r}}})
        chart(providers=[cluster])
    """)

    pulumi.up(chart(config_map("settings"), hook("pre-install", job("migrate"))))

    provider = pulumi.resources()["cluster"]
    assert {child["provider"] for child in pulumi.children().values()} == {f"{provider['urn']}::{provider['id']}"}
    assert kube.find("configmap/settings")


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
