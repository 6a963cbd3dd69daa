"""The inputs that stand for lesser arguments of `helm_release`."""

from harness.charts import config_map
from harness.helm import Helm


def test_the_history_the_description_and_the_labels_of_the_namespace(terraform, chart, kube, cli, cluster_wide):
    namespace = cluster_wide("namespace", "labelled")
    helm, app = Helm(cli, kube.in_namespace(namespace), 4), chart(config_map("settings"))
    inputs = {"namespace": namespace, "createNamespace": True, "maxHistory": 2, "namespaceLabels": {"team": "shop"}}

    for trigger in "abc":
        terraform.up(app, trigger=trigger, description=f"ticket {trigger}", **inputs)
    relabelled = inputs | {"namespaceLabels": {"team": "other"}}
    unchanged = terraform.up(app, trigger="c", description="no revision", **relabelled)

    assert [(it["revision"], it["description"]) for it in helm.json("history")] == [(2, "ticket b"), (3, "ticket c")]
    assert kube.get(f"namespace/{namespace}")["metadata"]["labels"]["team"] == "shop"
    assert "team=other" in unchanged.output
