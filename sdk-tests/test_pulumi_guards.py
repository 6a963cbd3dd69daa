"""`protect` and `retainOnDelete` hold against davit's own pruning, and do not stand in the way of an upgrade."""

import pytest

from harness.charts import config_map, hook, job, stateful_set

GUARDED_WORKLOADS = """
def guard(args):
    if args.props.get("kind") == "StatefulSet":
        return pulumi.ResourceTransformResult(args.props, args.opts.merge(pulumi.ResourceOptions({option}=True)))

chart(transforms=[guard])
"""
SETTINGS = config_map("settings", round="{{ .Values.round }}")


@pytest.mark.parametrize("transform", ["stays", "goes"])
@pytest.mark.parametrize("option", ["retain_on_delete", "protect"])
def test_a_guard_from_a_transform_holds_when_its_workload_leaves(pulumi, chart, kube, option, transform):
    pulumi.program(GUARDED_WORKLOADS.format(option=option))
    pulumi.up(chart(SETTINGS, stateful_set("orders", replicas=0, serviceName="orders")), {"round": "one"})
    before = kube.living("statefulset/orders")

    if transform == "goes":
        pulumi.program("chart()")
    run = pulumi.try_up(chart(SETTINGS), {"round": "two"})

    assert kube.living("statefulset/orders") == before
    # The engine fails a run in which a protected resource is no longer declared.
    if option == "protect" and not run.ok:
        run.says("orders")
    else:
        run.succeeded()
        assert kube.get("configmap/settings")["data"] == {"round": "two"}


def test_a_protected_chart_upgrades_and_loses_no_object(pulumi, chart, kube):
    migration = hook("pre-install,pre-upgrade", job("migrate-{{ .Release.Revision }}", completions=0))
    pulumi.program("chart(protect=True)")
    pulumi.up(chart(SETTINGS, migration, config_map("dropped")), {"round": "one"})
    before = kube.living("configmap/dropped")

    for revision, round_ in enumerate(("two", "three"), start=2):
        pulumi.up(chart(SETTINGS, migration), {"round": round_})

        assert kube.find(f"job/migrate-{revision}")
        assert kube.get("configmap/settings")["data"] == {"round": round_}
        assert kube.living("configmap/dropped") == before
    assert pulumi.settled()
