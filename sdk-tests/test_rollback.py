"""`rollbackOnFailure` and `atomic`."""

from harness.charts import annotated, claim, config_map, deployment, hook, job, secret


def test_a_failed_upgrade_is_rolled_back_and_stays_pending(tool, chart, kube):
    settings = config_map("settings", state="{{ .Values.state }}")
    settings = annotated(settings, {"davit.dev/fail-on": "jsonpath={.data.state}=bad"})
    hooks = [hook("pre-rollback", job("undo")), hook("post-rollback", config_map("undone"))]
    good, bad = chart(settings, *hooks), chart(settings, config_map("added"), *hooks)
    tool.up(good, {"state": "good"}, rollbackOnFailure=True)

    tool.try_up(bad, {"state": "bad"}, rollbackOnFailure=True).failed("ConfigMap", "Rolled back to revision 1")

    assert kube.get("configmap/settings")["data"] == {"state": "good"}
    assert kube.get("job/undo")["status"]["succeeded"] == 1
    assert kube.find("configmap/undone")
    assert not kube.find("configmap/added")
    assert not tool.settled()

    tool.up(bad, {"state": "mended"}, rollbackOnFailure=True)

    assert kube.get("configmap/settings")["data"] == {"state": "mended"}
    assert kube.find("configmap/added")


def failing_if_bad(state):
    """A workload, which is applied after claims and Secrets."""
    gate = deployment("gate", replicas=0)
    gate["metadata"]["labels"] = {"state": state}
    return annotated(gate, {"davit.dev/fail-on": "jsonpath={.metadata.labels.state}=bad"})


def test_a_failed_atomic_install_leaves_only_data_and_its_passwords(tool, chart, kube):
    early = hook("pre-install", config_map("early", password="{{ randAlpha 16 }}"))
    app = chart(claim("data"), secret("login", user="admin"), failing_if_bad("{{ .Values.state }}"), early)

    tool.try_up(app, {"state": "bad"}, atomic=True).failed("The install was undone", "data")

    assert not kube.find("secret/login")
    kept, password = kube.uids("persistentvolumeclaim/data"), kube.get("configmap/early")["data"]

    tool.try_up().failed("The install was undone")
    tool.up(app, {"state": "good"}, atomic=True)

    assert kube.secret("login") == {"user": "admin"}
    assert kube.uids("persistentvolumeclaim/data") == kept
    assert kube.get("configmap/early")["data"] == password
    assert tool.settled()


def test_atomic_deletes_nothing_of_an_install_that_has_adopted(terraform, chart, kube):
    kube.create(config_map("theirs"))
    app = chart(config_map("theirs"), failing_if_bad("bad"))

    terraform.try_up(app, atomic=True, adopt=True).failed("not undone")
    terraform.try_up(app, atomic=True).failed()

    assert kube.find("configmap/theirs")
