"""`rollbackOnFailure`."""

from harness.charts import annotated, config_map, hook, job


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
