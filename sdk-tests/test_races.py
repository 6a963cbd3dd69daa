"""A write or a deletion that was decided for one state of an object never lands on another."""

import threading

import pytest

from harness.charts import annotated, config_map, deployment, hook, job
from harness.faults import LEASE
from harness.process import eventually

ANOTHERS = {"meta.helm.sh/release-name": "other", "meta.helm.sh/release-namespace": "elsewhere"}

pytestmark = pytest.mark.parametrize("tool", ["terraform"], indirect=True)


def just_before(saboteur, request, act):
    """Calls `act` once, when davit has sent `request` and the server does not have it yet."""
    pending = [act]

    def trap(write, moment):
        if (str(write), moment) == (request, "before") and pending:
            pending.pop()()
        return False

    saboteur.proxy.trap = trap
    return pending


def test_an_object_that_another_makes_at_the_last_moment_is_not_taken(tool, chart, kube, saboteur):
    theirs = config_map("settings", level="theirs")
    theirs["metadata"] |= {"annotations": ANOTHERS, "labels": {"app.kubernetes.io/managed-by": "Helm"}}
    just_before(saboteur, "PATCH configmaps/settings", lambda: kube.create(theirs))

    tool.try_up(chart(config_map("settings", level="ours"))).failed("belongs to", "other")

    assert kube.get("configmap/settings")["data"] == {"level": "theirs"}


@pytest.mark.parametrize("meddling", [("label", "deployment/web", "team=shop"), ("delete", "deployment/web")])
def test_an_object_that_changes_at_the_last_moment_is_still_applied(tool, meddling, chart, kube, saboteur):
    tool.up(chart(deployment("web", replicas=0)))
    pending = just_before(saboteur, "PATCH deployments/web", lambda: kube(*meddling))

    tool.up(chart(deployment("web", replicas=0, minReadySeconds=3)))

    assert not pending
    assert kube.get("deployment/web")["spec"]["minReadySeconds"] == 3
    assert tool.settled()


def test_an_object_that_asks_to_stay_at_the_last_moment_stays(tool, chart, kube, saboteur):
    tool.up(chart(config_map("kept"), config_map("edited")))
    keep = ("annotate", "configmap/kept", "helm.sh/resource-policy=keep")
    just_before(saboteur, "DELETE configmaps/kept", lambda: kube(*keep))
    tool.up(chart(config_map("edited"))).says("kept")

    pending = just_before(saboteur, "DELETE configmaps/edited", lambda: kube("label", "configmap/edited", "team=shop"))
    tool.destroy()

    assert not pending
    assert kube.living("configmap/kept")
    assert not kube.find("configmap/edited")


def test_a_hook_whose_name_is_taken_at_the_last_moment_still_runs(tool, chart, kube, saboteur):
    tool.up(chart(config_map("settings"), hook("pre-install", job("migrate"))))
    earlier = kube.get("job/migrate")["metadata"]
    kube("delete", "job/migrate")
    stale = job("migrate")
    stale["metadata"] |= {"annotations": earlier["annotations"], "labels": {"app.kubernetes.io/managed-by": "Helm"}}
    made = {}

    def take_the_name():
        kube.create(stale)
        made.update(kube.uids("job/migrate"))

    just_before(saboteur, f"POST {kube.namespace}/jobs", take_the_name)
    tool.up(chart(config_map("settings"), hook("pre-upgrade", job("migrate"))))

    assert made
    assert kube.uids("job/migrate") != made


def test_a_hook_of_another_release_that_starts_during_the_plan_does_not_fail_it(tool, chart, kube, saboteur):
    pending = [annotated(hook("pre-install", job("prepare", "echo theirs")), ANOTHERS)]

    def start_theirs(path):
        if "/jobs" in path and pending:
            kube.create(pending.pop())

    saboteur.proxy.on_dry_run = start_theirs
    tool.preview(chart(config_map("settings"), hook("pre-install", job("prepare"))))

    assert not pending


def test_a_destroy_passes_if_its_lock_goes_before_the_last_answer_comes(tool, chart, kube, saboteur):
    def withhold(write, moment):
        if (str(write), moment) == ("DELETE secrets/davit.release.rel", "after") and not lost:
            lost.append(write)
            eventually(lambda: not kube.find(LEASE), "the Lease to go with the record")
            # The cluster stays out of reach until davit's next renewal is due.
            threading.Timer(3, saboteur.proxy.mend).start()
            saboteur.proxy.cut()
        return False

    lost = []
    tool.up(chart(config_map("settings")))
    saboteur.proxy.trap = withhold
    tool.destroy()

    assert lost
    assert not kube.names("secrets")
