"""Custom resources of a real operator, which runs beside the cluster."""

from pathlib import Path

from harness.charts import config_map, crd, manifest
from harness.process import Process

OPERATOR = Path(__file__).parent / "operators/gadgets.py"


def test_a_run_ends_when_the_operator_has_done_its_work(terraform, chart, kube, env, tmp_path):
    group = f"{kube.unique('kopf')}.example.com"
    definition = crd(group, "Gadget", part="string")
    status = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"] = status
    kube.create(definition)
    kube("wait", "--for=condition=Established", f"crd/gadgets.{group}")
    app = chart(manifest(f"{group}/v1", "Gadget", "one", spec={"part": "{{ .Values.part }}"}))
    name, part = f"gadgets.{group}/one", tmp_path / "part"
    command = ["kopf", "run", "--standalone", "--verbose", "--namespace", kube.namespace, str(OPERATOR)]

    with Process(command, tmp_path, env | {"GADGET_GROUP": group}, tmp_path / "operator.log") as operator:
        operator.wait_until(lambda: "Starting the watch-stream for gadgets" in operator.output, "the operator to watch")
        terraform.try_up(app, {"part": str(part)}, timeout=8).failed("the part has not arrived")

        part.touch()
        terraform.up(app, {"part": str(part)})
        assert "kopf.zalando.org/last-handled-configuration" in kube.get(name)["metadata"]["annotations"]

        terraform.up(chart(config_map("other"))).says("is kept, as its finalizer")
        terraform.destroy()
        assert not kube.find(name)
    kube("delete", f"crd/gadgets.{group}", "--wait=false")
