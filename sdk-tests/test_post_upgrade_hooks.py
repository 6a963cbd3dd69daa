"""When an upgrade starts its post hooks."""

from harness.charts import config_map, gated, hook

# An upgrade that is given this many seconds has stalled well before it fails.
PAST_A_STALL = 30


def noting(events, name, **options):
    """A hook that leaves a ConfigMap with the round in which it last ran."""
    return hook(events, config_map(name, round="{{ .Values.round }}"), **options)


def last_round(kube, name):
    return (kube.find(f"configmap/{name}") or {}).get("data", {}).get("round")


def test_no_post_hook_runs_for_a_version_that_is_not_ready(tool, chart, kube):
    hooks = [noting("post-upgrade", "drop-columns"), noting("post-install,post-upgrade", "announce")]
    tool.up(chart(config_map("app"), *hooks), {"round": "one"})

    tool.try_up(chart(gated(config_map("app")), *hooks), {"round": "two"}, timeout=PAST_A_STALL).failed("app")

    assert (last_round(kube, "drop-columns"), last_round(kube, "announce")) == (None, "one")

    kube.release("configmap/app")
    tool.up()

    assert (last_round(kube, "drop-columns"), last_round(kube, "announce")) == ("two", "two")


def test_a_hook_that_the_install_needed_starts_when_an_upgrade_stalls(tool, chart, kube):
    app = chart(
        gated(config_map("app-{{ .Values.round }}")),
        noting("post-install,post-upgrade", "migrate"),
        noting("post-upgrade", "drop-columns", weight=1),
    )

    def become_ready_after_the_migration(round_):
        with tool.start_up(app, {"round": round_}) as run:
            run.wait_until(lambda: last_round(kube, "migrate") == round_, "the migration runs")
            assert not last_round(kube, "drop-columns")
            kube.release(f"configmap/app-{round_}")
            run.wait().succeeded()

    become_ready_after_the_migration("one")
    become_ready_after_the_migration("two")

    assert last_round(kube, "drop-columns") == "two"


def test_the_variable_that_skips_a_destroys_hooks_leaves_other_runs_alone(tool, chart, kube):
    hooks = [noting("pre-install,pre-upgrade", "migrate"), noting("post-upgrade", "announce")]
    app = chart(config_map("settings", round="{{ .Values.round }}"), *hooks)
    tool.env["DAVIT_SKIP_HOOKS"] = "1"

    tool.up(app, {"round": "one"})
    assert last_round(kube, "migrate") == "one"

    tool.up(app, {"round": "two"})
    assert (last_round(kube, "migrate"), last_round(kube, "announce")) == ("two", "two")
