"""A preview foresees a failed run from what only a cluster can tell."""

from harness.charts import deployment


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
