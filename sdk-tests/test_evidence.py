"""An object or a release that davit cannot show to be its own is another's."""

import pytest

from harness.charts import annotated, claim, config_map, hook, job, secret
from harness.helm import Helm


@pytest.fixture
def rival(tool, tmp_path, kube, env):
    """A second stack of the same engine in the same namespace."""
    return type(tool)(tmp_path / "rival", kube.namespace, env)


def test_an_object_does_not_overwrite_another_releases_hook(tool, chart, kube, cli):
    theirs = chart(hook("pre-install", secret("login", password="theirs")))
    cli.helm("install", "other", theirs, f"--namespace={kube.namespace}")

    tool.try_up(chart(secret("login", password="ours"))).failed("login", "adopt")

    assert kube.secret("login") == {"password": "theirs"}


def test_two_releases_may_share_the_name_of_a_hook(tool, rival, chart, kube):
    app = chart(config_map("{{ .Release.Name }}"), hook("post-install", job("prepare", completions=0)))
    tool.up(app)
    first = kube.uids("job/prepare")

    rival.up(app, name="other")

    assert kube.uids("job/prepare") != first
    assert kube.names("configmaps") == {"rel", "other"}
    assert tool.settled()


def test_a_failed_install_is_not_resumed_by_another_chart(tool, rival, chart, kube):
    broken = annotated(config_map("check", state="bad"), {"davit.dev/fail-on": "jsonpath={.data.state}=bad"})
    tool.try_up(chart(claim("ledger"), config_map("first"), hook("post-install", broken))).failed("check")
    before = kube.uids("pvc/ledger", "configmap/first")
    unrelated = {"Chart.yaml": {"apiVersion": "v2", "name": "unrelated", "version": "1.0.0"}}

    rival.try_up(chart(config_map("second"), files=unrelated)).failed("adopt")

    assert {name: kube.living(name) for name in before} == before
    assert not kube.find("configmap/second")


@pytest.mark.parametrize("record", ["in-config-maps", "gone"])
def test_a_helm_release_without_its_usual_record_is_taken_only_on_request(tool, chart, kube, cli, record):
    app = chart(secret("login", password="{{ randAlphaNum 16 }}"))
    if record == "in-config-maps":
        cli.env["HELM_DRIVER"] = "configmap"
    Helm(cli, kube, 4)("install", app)
    if record == "gone":
        kube("delete", "secret/sh.helm.release.v1.rel.v1")
    before = kube.secret("login"), kube.uids("secret/login")

    tool.try_up(app).failed("adopt")
    assert (kube.secret("login"), kube.uids("secret/login")) == before

    tool.up(app, adopt=True)
    assert (kube.secret("login"), kube.uids("secret/login")) == before
    assert tool.settled()


def test_two_releases_that_start_one_hook_together_each_run_it(tool, rival, chart, journal):
    run = journal.note("{{ .Release.Name }}") + "; sleep 2"
    app = chart(config_map("{{ .Release.Name }}"), hook("pre-install", job("prepare", run, journal=journal)))

    with tool.start_up(app) as one, rival.start_up(app, name="other") as two:
        one.wait().succeeded()
        two.wait().succeeded()

    assert sorted(journal.entries()) == ["other", "rel"]
