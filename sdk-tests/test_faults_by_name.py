"""Interruptions that leave other tools stuck, or their state untrue."""

import pytest

from harness.charts import config_map, gated, hook, job, secret, service
from harness.faults import LEASE, kill_provider
from harness.process import eventually

terraform_only = pytest.mark.parametrize("tool", ["terraform"], indirect=True)


def test_a_kill_during_a_hook_and_another_during_the_wait_repeat_nothing(tool, chart, kube, saboteur):
    # A suspended Job stands for one that is still running, on the simulated node too.
    tool.declare(chart(hook("pre-install", job("migrate", suspend=True)), gated(config_map("app"))))
    with tool.start_up() as up:
        up.wait_until(lambda: kube.find("job/migrate"), "the hook runs")
        kill_provider(up)
        up.wait().failed()
    migration, dead = kube.uids("job/migrate"), kube.uids(LEASE)

    # This run waits for the dead holder's Lease to expire by itself.
    with tool.start_up() as up:
        up.wait_until(
            lambda: (lease := kube.find(LEASE)) and lease["metadata"]["uid"] != dead[LEASE], "it has the lock"
        )
        kube.patch("job/migrate", {"spec": {"suspend": False}})
        up.wait_until(lambda: kube.find("configmap/app"), "the wait begins")
        kill_provider(up)
        up.wait().failed()
    app = kube.uids("configmap/app")

    saboteur.expire_lease()
    kube.release("configmap/app")
    tool.up()

    assert kube.uids("job/migrate", "configmap/app") == migration | app
    assert saboteur.proxy.jobs == {"migrate": 1}
    assert not kube.find(LEASE)


def test_a_run_that_failed_halfway_is_continued_and_destroys_nothing(tool, chart, kube, saboteur):
    applied = ["configmap/one", "secret/two", "service/three"]
    first = [config_map("one"), secret("two", password="{{ randAlphaNum 16 }}"), service("three")]
    app = chart(*first, job("four"), job("five"))
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}}

    def forbid_jobs_once_checked(write, moment):
        if write.path.endswith("/configmaps/one") and moment == "before":
            kube.create(quota | {"spec": {"hard": {"count/jobs.batch": "0"}}})
            eventually(lambda: "exceeded quota" in kube.refusal(job("probe")), "the quota to hold")
        return False

    saboteur.proxy.trap = forbid_jobs_once_checked
    tool.try_up(app, timeout=20).failed("exceeded quota")
    before = kube.uids(*applied), kube.secret("two")
    assert not kube.all("jobs")

    saboteur.proxy.trap = None
    kube("delete", "resourcequota/none")
    tool.up(app)

    assert (kube.uids(*applied), kube.secret("two")) == before
    assert saboteur.proxy.jobs == {"four": 1, "five": 1}


@terraform_only
def test_a_job_that_ends_while_no_run_watches_is_not_run_again(tool, chart, kube, saboteur):
    with tool.start_up(chart(job("seed", ttlSecondsAfterFinished=0), gated(config_map("app")))) as up:
        up.wait_until(lambda: (seed := kube.find("job/seed")) and seed["status"].get("completionTime"), "the Job ends")
        kill_provider(up)
        up.wait().failed()

    saboteur.expire_lease()
    kube.release("configmap/app")
    tool.up()

    eventually(lambda: not kube.find("job/seed"), "the Job to be collected")
    assert saboteur.proxy.jobs == {"seed": 1}
    assert tool.settled()


@terraform_only
@pytest.mark.parametrize("last_write", ["PUT secrets/davit.release.rel", "DELETE leases/davit.release.rel"])
def test_a_create_that_is_killed_at_its_very_end_keeps_its_release(tool, last_write, chart, kube, saboteur):
    def kill(write, moment):
        if (str(write), moment) == (last_write, "after"):
            kill_provider(up)
        return False

    saboteur.proxy.trap = kill
    with tool.start_up(chart(secret("login", password="{{ randAlphaNum 16 }}"))) as up:
        up.wait()
    saboteur.proxy.trap = None
    assert kube.get("secret/davit.release.rel")["metadata"]["labels"]["davit.dev/status"] == "deployed"
    login = kube.secret("login")

    saboteur.expire_lease()
    tool.up()

    assert (kube.secret("login"), tool.outputs()["revision"]) == (login, 1)
    assert tool.settled()
