"""What a user is told when a run cannot succeed, with all rights and with few."""

from pathlib import Path

import pytest
import yaml

from harness.charts import IDLE, SERVE, deployment, job, manifest, service, stateful_set

pytestmark = pytest.mark.real_pods

# The message is put together at run time, so that only the log can supply it.
CRASH = 'printf "fatal: %s is not set" DATABASE_URL; exit 3'
CRASH_LOG = "fatal: DATABASE_URL is not set"


def pods_of(workload):
    return workload["spec"]["template"]["spec"]


def asking_for(resource, workload):
    pods_of(workload)["containers"][0]["resources"] = {"limits": {resource: 1}}
    return workload


def test_a_timeout_explains_each_cause_before_the_objects_that_only_wait(terraform, chart, kube):
    kube.create(manifest("v1", "ResourceQuota", "none", spec={"hard": {"requests.example.com/rationed": 0}}))
    unmountable = deployment("mount")
    pods_of(unmountable)["volumes"] = [{"name": "data", "hostPath": {"path": "/absent", "type": "Directory"}}]
    pods_of(unmountable)["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    app = chart(
        deployment("client", IDLE, probe="printf 'no %s yet' database; false"),
        unmountable,
        deployment("pull", image="registry.invalid/absent:1"),
        asking_for("example.com/absent", deployment("schedule")),
        asking_for("example.com/rationed", job("quota")),
        stateful_set("store", CRASH),
    )

    failure = terraform.try_up(app, timeout=30).failed(
        "pod store-0",
        "container main exited with code 3",
        CRASH_LOG,
        "cannot pull image registry.invalid/absent:1",
        "failed to resolve",
        "Insufficient example.com/absent",
        "0/1 completed: Error creating",
        "exceeded quota: none",
        "hostPath type check failed",
        "Readiness probe failed: no database yet",
    )
    assert failure.output.index("store was not ready") < failure.output.index("client was not ready")


def test_a_terminal_failure_ends_the_other_waits(tool, chart):
    app = chart(deployment("idle", IDLE), job("endless", IDLE), deployment("typo", image="NOT VALID"))

    # No test runs for as long as this timeout.
    failure = tool.try_up(app, timeout=3600).failed("typo", "container main", "InvalidImageName")

    assert "was not ready" not in failure.output


def test_early_restarts_are_tolerated_and_api_warnings_are_passed_on(tool, chart, kube, journal):
    second_try = f"if [ -s /journal/entries ]; then {SERVE}; fi; {journal.note('crashed')}; exit 1"
    app = chart(
        deployment("app", second_try, journal=journal), service("app", clusterIP="None", sessionAffinity="ClientIP")
    )

    tool.up(app).says("spec.SessionAffinity is ignored for headless services")

    (pod,) = kube.all("pods")
    assert pod["status"]["containerStatuses"][0]["restartCount"] == 1


def test_a_user_of_one_namespace_without_logs_or_events_is_only_told_less(tool, chart, kube, tmp_path):
    kube("create", "serviceaccount", "tenant")
    kube("create", "role", "tenant", "--verb=*", "--resource=secrets,services,pods,deployments,replicasets,jobs")
    kube("create", "rolebinding", "tenant", "--role=tenant", f"--serviceaccount={kube.namespace}:tenant")
    config = yaml.safe_load(Path(tool.env["KUBECONFIG"]).read_text())
    config["users"][0]["user"] = {"token": kube("create", "token", "tenant").strip()}
    (tmp_path / "tenant").write_text(yaml.safe_dump(config))
    tool.env["KUBECONFIG"] = str(tmp_path / "tenant")
    app = chart(deployment("app"), service("app"), job("work", "{{ .Values.run }}"))

    failure = tool.try_up(app, {"run": CRASH}, createNamespace=True).failed("work", "container main exited with code 3")
    assert CRASH_LOG not in failure.output

    tool.up(app, {"run": "true"}, createNamespace=True).says("is not locked, so a later run can take it over")
    assert tool.settled()

    tool.destroy()
    assert kube.all("deployments,services,jobs,secrets") == []
