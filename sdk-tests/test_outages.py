"""An API server that restarts, is overloaded, or rejects the credentials."""

import itertools
from pathlib import Path

import pytest

from harness.charts import config_map, gated, hook
from harness.gateway import WATCH_EXPIRED, Answer, Gateway
from harness.running_app import snapshot


@pytest.fixture
def gateway(tmp_path, env):
    gateway = Gateway(Path(env["KUBECONFIG"]), tmp_path / "gateway")
    yield gateway
    gateway.stop()


def test_errors_a_restart_and_an_expired_token_are_ridden_out(terraform, gateway, chart, kube):
    terraform.env["KUBECONFIG"] = str(gateway.kubeconfig)
    overloaded = [Answer.status(429), Answer.status(500), Answer(502, "<h1>Bad Gateway</h1>"), Answer.status(504)]
    turns, watches = itertools.cycle(turn for fault in overloaded for turn in (fault, None, None)), []

    def under_load(path):
        turn = next(turns)
        watches.extend([path] if "watch=true" in path and not turn else [])
        return turn

    gateway.intercept = under_load
    app = chart(gated(config_map("slow")), hook("post-install", config_map("after")))

    with terraform.start_up(app, postHooks="afterReady") as up:
        up.wait_until(lambda: watches and kube.find("configmap/slow"), "the wait begins")
        assert set(gateway.answers) == set(overloaded)

        gateway.cut()
        # No watch will ever tell of this.
        kube.release("configmap/slow")
        gateway.intercept = lambda _: Answer.status(503)
        gateway.expire_token()
        gateway.mend()
        up.wait_until(lambda: gateway.answers.count(Answer.status(503)) > 3, "the server is starting")
        gateway.intercept = lambda path: WATCH_EXPIRED if "watch=true" in path else None

        up.wait().succeeded()

    assert {Answer.status(401), WATCH_EXPIRED} <= set(gateway.answers)
    assert kube.find("configmap/after")


def test_a_plugin_that_fails_during_a_wait_is_quoted(terraform, gateway, chart, kube):
    terraform.env["KUBECONFIG"] = str(gateway.kubeconfig)

    def end_the_session(path):
        if "watch=true" in path:
            gateway.break_plugin("your session has ended")
            gateway.expire_token()
            return WATCH_EXPIRED
        return None

    gateway.intercept = end_the_session

    terraform.try_up(chart(gated(config_map("slow"))), timeout=5).failed("your session has ended")


def test_a_release_that_cannot_be_read_is_not_taken_for_deleted(tool, gateway, chart, kube):
    tool.env["KUBECONFIG"] = str(gateway.kubeconfig)
    tool.up(chart(config_map("settings", password="{{ randAlphaNum 8 }}")))
    before = snapshot(kube)

    gateway.intercept = lambda _: Answer.status(401)
    tool.try_refresh().failed("rejected the credentials")
    gateway.intercept = lambda path: Answer.status(403) if "/namespaces/" in path else None
    tool.try_destroy().failed("Forbidden")

    assert snapshot(kube) == before
    gateway.intercept = lambda _: None
    # Only a state that still holds the release has the token that this takes.
    tool.destroy()
    assert not snapshot(kube)


def test_no_fault_on_the_way_to_the_cluster_reads_as_deleted(terraform, gateway, chart):
    terraform.env["KUBECONFIG"] = str(gateway.kubeconfig)
    terraform.up(chart(config_map("settings")))
    before = terraform.resources()
    # A destroy would otherwise fail in its refresh, and never get to its own reads.
    destroy = terraform.command("destroy", "-auto-approve", "-refresh=false")

    gateway.intercept = lambda path: Answer(404, "no such route") if "/namespaces/" in path else None
    terraform.try_refresh().failed("no such route")
    terraform.run(*destroy).failed("no such route")
    gateway.break_plugin("please sign in again")
    terraform.try_preview().failed("credential plugin", "please sign in again")
    gateway.mend_plugin()
    gateway.cut()
    terraform.run(*destroy).failed("cannot reach the cluster")

    assert terraform.resources() == before
