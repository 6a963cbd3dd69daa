"""A preview foresees a failed run from what only a cluster can tell."""

from harness.charts import config_map, deployment


def test_a_refused_pod_and_a_missing_secret_are_foreseen_and_the_error_repeats_them(tool, chart, kube):
    web = deployment("web")
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": "login"}}]
    kube("label", "namespace", kube.namespace, "pod-security.kubernetes.io/enforce=restricted")

    tool.preview(chart(web), timeout=5).says(
        "? Deployment web: it needs Secret login, which does not exist",
        "? Deployment web: the cluster would not admit its pods: violates PodSecurity",
    )

    kube("create", "secret", "generic", "login")
    run = tool.try_up().failed("? Deployment web: the cluster would not admit its pods")
    assert "needs Secret login" not in run.output


def test_a_misspelt_key_is_named_without_its_value(tool, chart):
    app = chart(config_map("settings", mode="{{ .Values.mode }}"))
    (app / "values.yaml").write_text("mode: fast\n")

    run = tool.preview(app, {"mdoe": "planted"}).says("? values.mdoe: the chart does not use it. Did you mean mode?")
    assert "planted" not in run.output.partition("? values.mdoe")[2].splitlines()[0]
