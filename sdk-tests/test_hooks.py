"""Hooks run at their event, in weight order, once."""

import pytest

from harness.charts import SERVE, annotated, config_map, deployment, gated, hook, job, manifest, pod, secret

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


def test_test_hooks_run_only_when_asked_and_a_trigger_repeats_them(terraform, chart, kube):
    app = chart(config_map("settings"), hook("test", pod("check", "echo verdict-$((6 * 7)); {{ .Values.check }}")))
    terraform.up(app, {"check": "true"})
    assert not kube.all("pods")

    terraform.up(app, {"check": "true"}, runTests=True)
    first = kube.get("pod/check")
    assert first["status"]["phase"] == "Succeeded"

    terraform.up(app, {"check": "true"}, runTests=True, trigger="again")
    assert kube.get("pod/check")["metadata"]["uid"] != first["metadata"]["uid"]


@pytest.mark.real_pods
def test_a_hook_has_its_account_and_shows_its_log_and_its_failure_outlives_it(tool, chart, kube, journal):
    script = f"echo step-$((6 * 7)); {journal.wait_for('go')}; echo broken-$((6 * 7)); exit 3"
    migrate = job("a-migrate", script, journal=journal, account="z-account")
    app = chart(
        hook("pre-install", migrate, delete="hook-failed"),
        hook("pre-install", manifest("v1", "ServiceAccount", "z-account"), delete="hook-succeeded"),
        hook("pre-install", config_map("later"), weight=1),
    )
    tool.env["TF_LOG"] = "info"

    with tool.start_up(app) as up:
        up.wait_until(lambda: "step-42" in up.output, "the log shows")
        journal.open("go")
        up.wait().failed("pre-install hook", "a-migrate", "code 3", "broken-42")

    assert kube.names("jobs,configmaps,serviceaccounts") == set()


@pytest.mark.real_pods
def test_hooks_that_their_ttl_removes_report_their_real_outcome(terraform, chart, kube):
    app = chart(
        hook("pre-install", job("passes", ttlSecondsAfterFinished=0)),
        config_map("settings"),
        hook("post-install", job("fails", "exit 1", ttlSecondsAfterFinished=0)),
    )

    terraform.try_up(app, timeout=3600).failed("post-install hook", "fails", "BackoffLimitExceeded")

    assert kube.find("configmap/settings")


def test_one_name_serves_two_events_and_an_ordinary_object(tool, chart, kube):
    app = chart(
        hook("pre-install,pre-upgrade", config_map("shared", by="pre"), delete=CLEAN_UP),
        config_map("shared", by="chart"),
        hook("pre-install,pre-upgrade", config_map("twice", by="pre")),
        hook("post-install,post-upgrade", config_map("twice", by="post")),
        hook("post-install,post-upgrade", config_map("late", by="post"), delete=CLEAN_UP),
        config_map("late", by="chart"),
    )
    for trigger in ("install", "upgrade"):
        tool.up(app, trigger=trigger)
        written = {found["metadata"]["name"]: found["data"].get("by") for found in kube.all("configmaps")}
        assert (written["shared"], written["twice"]) == ("chart", "post")
        assert "late" in written
    assert tool.settled()


def test_two_templates_that_disagree_about_an_object_are_both_named(terraform, chart):
    app = chart(hook("pre-install", config_map("twice", by="one")), hook("pre-install", config_map("twice", by="two")))

    terraform.try_preview(app).failed("twice", "app/templates/0.yaml", "app/templates/1.yaml")


@pytest.mark.real_pods
def test_a_failed_pre_delete_hook_deletes_nothing_and_strands_nothing(tool, chart, kube):
    app = chart(config_map("settings", mode="{{ .Values.mode }}"), hook("pre-delete", job("drain", "exit 1")))
    tool.up(app, {"mode": "fast"})
    before = kube.uids("configmap/settings")

    tool.try_destroy().failed("pre-delete hook", "drain", "DAVIT_SKIP_HOOKS")
    tool.up(app, {"mode": "slow"})
    assert kube.uids("configmap/settings") == before

    tool.env["DAVIT_SKIP_HOOKS"] = "1"
    tool.destroy()
    assert kube.names("configmaps,jobs,secrets") == set()


def test_skip_hooks_reaches_a_destroy_through_an_apply_that_failed(tool, chart, kube):
    # A destroy would leave these hooks behind, had they run.
    hooks = [hook(event, secret(event, ran="yes")) for event in ("pre-upgrade", "pre-delete", "post-delete")]
    tool.up(chart(config_map("settings"), *hooks))

    tool.try_up(chart(gated(config_map("settings")), *hooks), skipHooks=True, timeout=2).failed("settings")
    tool.destroy()

    assert kube.names("configmaps,secrets") == set()


def test_each_post_hook_starts_by_its_own_mode_or_else_the_charts(tool, chart, kube):
    patient = annotated(config_map("patient"), {"davit.dev/post-hooks": "afterReady"})
    app = chart(
        gated(config_map("database")),
        hook("post-install", config_map("eager")),
        hook("post-install", patient, weight=1),
    )

    with tool.start_up(app, postHooks="afterApply") as up:
        up.wait_until(lambda: kube.find("configmap/eager"), "the first hook has run")
        assert not kube.find("configmap/patient")
        kube.release("configmap/database")
        up.wait().succeeded()

    assert kube.find("configmap/patient")


@pytest.mark.real_pods
def test_a_hook_that_was_told_not_to_wait_fails_at_once(terraform, chart):
    app = chart(gated(config_map("database")), hook("post-install", job("seed", "exit 1")))

    # The timeout is far beyond the harness's own limit.
    terraform.try_up(app, postHooks="afterApply", timeout=3600).failed("post-install hook", "seed")


@pytest.mark.real_pods
def test_a_hook_that_fails_in_a_stall_is_tried_again_once_the_app_is_ready(tool, chart, kube, journal):
    slow = deployment("slow", f"{journal.wait_for('warm')}; {SERVE}", journal=journal)
    seed = job("seed", f"{journal.note('seed')}; test -e /journal/warm", journal=journal)

    with tool.start_up(chart(slow, hook("post-install", seed))) as up:
        up.wait_until(journal.entries, "the stall starts the hook")
        up.wait_until(lambda: kube.get("job/seed")["status"].get("failed"), "the hook fails")
        journal.open("warm")
        up.wait().succeeded()

    assert journal.entries() == ["seed", "seed"]
