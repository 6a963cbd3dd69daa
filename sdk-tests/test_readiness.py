"""A run ends when everything is ready, and says why if it cannot."""

import pytest

from harness.charts import IDLE, SERVE, config_map, daemon_set, deployment, hook, job, pod, service, stateful_set

pytestmark = pytest.mark.real_pods

# The message is put together at run time, so that only the log can supply it.
CRASH = "printf 'fatal: %s is not set' DATABASE_URL; exit 3"


def test_jobs_are_awaited_to_completion(tool, chart, kube):
    tool.up(chart(job("work", "sleep 5"), pod("once")))

    assert kube.get("job/work")["status"].get("succeeded") == 1
    assert kube.get("pod/once")["status"]["phase"] == "Succeeded"
    assert tool.settled()


def test_every_replica_is_updated_and_ready_despite_max_unavailable(tool, chart, kube):
    strategy = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    for replicas in (1, 2):
        image = f"local/busybox:{replicas}"
        tool.up(chart(deployment("slow", f"sleep 6; {SERVE}", image=image, replicas=replicas, strategy=strategy)))

        status = kube.get("deployment/slow")["status"]
        assert [status.get(count) for count in ("replicas", "updatedReplicas", "readyReplicas")] == [replicas] * 3


def test_stateful_sets_and_daemon_sets_are_awaited(tool, chart, kube):
    tool.up(chart(stateful_set("db", f"sleep 3; {SERVE}", replicas=2), daemon_set("agent", f"sleep 5; {SERVE}")))

    assert kube.get("statefulset/db")["status"].get("readyReplicas") == 2
    assert kube.get("daemonset/agent")["status"].get("numberReady") == 1


def test_a_crash_loop_fails_with_its_log_until_it_is_fixed_in_place(tool, chart, kube):
    broken = chart(config_map("bystander"), deployment("app", CRASH))
    tool.try_up(broken, timeout=30).failed("Deployment", "main", "fatal: DATABASE_URL is not set")
    before = kube.uids("configmap/bystander", "deployment/app")

    tool.try_up(broken, timeout=5).failed("Deployment")

    tool.up(chart(config_map("bystander"), deployment("app")))
    assert kube.uids(*before) == before
    assert tool.settled()


def test_a_failed_job_fails_the_run_with_its_log(tool, chart):
    tool.try_up(chart(job("work", CRASH))).failed("Job", "work", "fatal: DATABASE_URL is not set")


def test_reverting_a_failed_upgrade_brings_the_old_version_back(tool, chart, kube):
    app = chart(deployment("app", "{{ .Values.run }}"))
    tool.up(app, {"run": SERVE})
    tool.try_up(app, {"run": "exit 3"}, timeout=8).failed("Deployment")
    tool.refresh()

    tool.up(app, {"run": SERVE})

    (container,) = kube.get("deployment/app")["spec"]["template"]["spec"]["containers"]
    assert container["command"][-1] == SERVE
    assert tool.settled()


def test_workloads_that_need_a_sibling_come_up_one_operation_at_a_time(tool, chart, kube):
    reach_store = "nc -w 1 $STORE_SERVICE_HOST 7000 </dev/null"
    clients = [deployment(f"client-{letter}", probe=reach_store) for letter in "abc"]
    tool.limit_parallelism(1)

    tool.up(chart(*clients, service("store"), stateful_set("store", f"httpd -p 7000; {SERVE}")))

    assert [client["status"].get("readyReplicas") for client in kube.all("deployments")] == [1, 1, 1]


@pytest.mark.parametrize("rule", ["*", "Deployment", "Deployment/stuck"])
def test_skip_await_ends_the_run_without_readiness(tool, chart, kube, rule):
    tool.up(chart(deployment("stuck", IDLE)), skipAwait=[rule])

    assert not kube.get("deployment/stuck")["status"].get("readyReplicas")


def test_skip_await_spares_only_what_it_names(tool, chart):
    app = chart(deployment("skipped", IDLE), deployment("awaited", IDLE))

    tool.try_up(app, skipAwait=["Deployment/skipped"], timeout=5).failed("awaited")


def test_a_database_that_waits_for_its_post_install_job_comes_up(tool, chart, kube):
    database = stateful_set("db", f"echo ok | nc -l -p 7000; {SERVE}", serviceName="db")
    initialise = job("init", "until echo init | nc -w 2 $DB_SERVICE_HOST 7000; do sleep 1; done")

    tool.up(chart(service("db", publishNotReadyAddresses=True), database, hook("post-install", initialise)))

    assert kube.get("statefulset/db")["status"].get("readyReplicas") == 1
