"""What only a current Pulumi engine does."""

import pytest

from harness.charts import config_map, deployment, gated, hook, job

OBJECTS = ["configmap/settings", "deployment/web"]
RUN_PROGRAM = "--run-program"


@pytest.fixture
def app(chart, journal):
    return chart(
        config_map("settings", mode="{{ .Values.mode }}"),
        deployment("web"),
        hook("pre-upgrade", job("migrate", journal.note("migrate"), journal=journal)),
        hook("pre-delete", job("drain", journal.note("drain"), journal=journal)),
        hook("post-delete", job("sweep", journal.note("sweep"), journal=journal)),
        values={"mode": "fast"},
    )


def versions(kube):
    """The record and Helm's release are Secrets, and a run that writes holds a Lease."""
    return {found["metadata"]["uid"]: found["metadata"]["resourceVersion"] for found in kube.all("cm,secrets,leases")}


def assert_uninstalled(kube, journal):
    assert journal.entries() == ["drain", "sweep"]
    assert not kube.names("configmaps,deployments,secrets,leases")


@pytest.mark.real_pods
@pytest.mark.parametrize("has_changed", [False, True])
def test_a_destroy_that_runs_the_program_uninstalls(pulumi, app, chart, kube, journal, has_changed):
    pulumi.up(app)
    if has_changed:
        pulumi.declare(chart(config_map("extra"), deployment("web"), hook("pre-upgrade", job("fail", "false"))))
    pulumi.flags.append(RUN_PROGRAM)

    pulumi.destroy()

    assert_uninstalled(kube, journal)


def test_a_destroy_that_runs_the_program_removes_a_failed_install(pulumi, chart, kube):
    pulumi.try_up(chart(config_map("settings"), gated(config_map("never"))), timeout=1).failed("never")
    pulumi.flags.append(RUN_PROGRAM)

    pulumi.destroy()

    assert not kube.names("configmaps,secrets,leases")


@pytest.mark.real_pods
def test_a_destroy_that_runs_a_renamed_program_is_refused(pulumi, app, kube, journal):
    pulumi.up(app)
    pulumi.program('chart("renamed")')
    pulumi.flags.append(RUN_PROGRAM)

    pulumi.try_destroy().failed("without `--run-program`")
    assert all(map(kube.find, OBJECTS))

    pulumi.flags.clear()
    pulumi.destroy()
    assert_uninstalled(kube, journal)


def test_a_refresh_that_runs_the_program_changes_nothing(pulumi, app, kube, journal):
    pulumi.up(app)
    before, outputs = versions(kube), pulumi.outputs()
    pulumi.flags += [RUN_PROGRAM, "--expect-no-changes"]

    pulumi.refresh()
    pulumi.declare(app, {"mode": "slow"})
    pulumi.refresh()

    assert versions(kube) == before
    assert pulumi.outputs() == outputs
    assert journal.entries() == []

    pulumi.flags.clear()
    pulumi.up()
    assert kube.get("configmap/settings")["data"] == {"mode": "slow"}


def test_an_up_that_refreshes_as_it_goes_repairs_and_upgrades(pulumi, app, kube):
    pulumi.up(app)
    pulumi.flags += [RUN_PROGRAM, "--refresh"]

    kube.patch("configmap/settings", {"data": {"mode": "edited"}})
    kube("delete", "deployment/web")
    pulumi.up()
    assert kube.get("configmap/settings")["data"] == {"mode": "fast"}
    assert kube.get("deployment/web")["status"]["readyReplicas"] == 1

    pulumi.up(app, {"mode": "slow"})
    assert kube.get("configmap/settings")["data"] == {"mode": "slow"}
    assert pulumi.outputs()["revision"] == 2

    pulumi.flags.clear()
    assert pulumi.settled()


def test_a_preview_passes_while_the_cluster_is_unknown(pulumi, chart, kube):
    kubeconfig = pulumi.env.pop("KUBECONFIG")
    pulumi.program(f"""
        from pulumi_program import untagged
        kubeconfig = untagged({{"$unknown": {kubeconfig!r}}})
        cluster = pulumi.ProviderResource("davit", "cluster", {{"kubeconfig": kubeconfig}})
        chart(providers=[cluster])
    """)

    pulumi.preview(chart(config_map("settings"))).says("not known yet")
    assert {step["op"] for step in pulumi.steps().values()} == {"create"}

    pulumi.up()
    uids = kube.uids("configmap/settings")

    pulumi.preview()
    assert {step["op"] for step in pulumi.steps().values()} <= {"same", "update"}

    pulumi.up()
    assert kube.uids("configmap/settings") == uids
