"""Hooks run at their event, in weight order, once."""

import pytest

from harness.charts import SERVE, config_map, deployment, hook, job, manifest, pod

CLEAN_UP = "before-hook-creation,hook-succeeded"


@pytest.mark.real_pods
def test_each_hook_runs_once_at_its_event(tool, chart, kube, journal):
    def noting(events, name, weight=0, **options):
        return hook(events, job(name, journal.note(name), journal=journal, **options), weight=weight, delete=CLEAN_UP)

    app = chart(
        deployment("app", f"sleep 2; {journal.note('app-{{ .Values.greeting }}')}; {SERVE}", journal=journal),
        hook("pre-install,pre-upgrade", manifest("v1", "ServiceAccount", "migrator"), weight=-10, delete=CLEAN_UP),
        noting("pre-install,pre-upgrade", "migrate", weight=5, account="migrator"),
        noting("pre-install", "z-prepare", weight=-5, account="migrator"),
        noting("post-install", "seed"),
        noting("post-upgrade", "announce"),
        noting("pre-delete", "drain"),
        noting("post-delete", "sweep"),
    )
    install = ["z-prepare", "migrate", "app-hello", "seed"]
    upgrade = ["migrate", "app-again", "announce"]

    tool.up(app, {"greeting": "hello"})
    assert journal.entries() == install
    assert not kube.all("jobs")
    assert not kube.find("serviceaccount/migrator")

    assert tool.settled()
    tool.up()
    assert journal.entries() == install

    tool.up(app, {"greeting": "again"})
    assert journal.entries() == [*install, *upgrade]

    tool.destroy()
    assert journal.entries() == [*install, *upgrade, "drain", "sweep"]


@pytest.mark.real_pods
def test_a_failed_pre_install_hook_holds_the_objects_back_until_a_retry(tool, chart, kube, journal):
    migrate = job("migrate", "cat /journal/schema", journal=journal)
    app = chart(hook("pre-install", migrate), config_map("settings"))

    tool.try_up(app).failed("migrate", "No such file or directory")
    assert not kube.find("configmap/settings")

    journal.open("schema")
    tool.up()
    assert kube.find("configmap/settings")


def test_a_hook_without_a_delete_policy_stays_until_it_is_due_again(tool, chart, kube):
    app = chart(hook("pre-install,pre-upgrade", job("migrate")), config_map("settings", mode="{{ .Values.mode }}"))
    tool.up(app, {"mode": "fast"})
    first = kube.uids("job/migrate")

    tool.up(app, {"mode": "slow"})

    assert kube.uids("job/migrate") != first


def test_test_hooks_do_not_run(tool, chart, kube):
    tool.up(chart(config_map("settings"), hook("test", pod("check", "false"))))

    assert not kube.all("pods")
