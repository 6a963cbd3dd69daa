"""Waves come up one after another and go down in reverse, and a destroy keeps what it is told to."""

from harness.charts import annotated, config_map, finalized, gated, hook

DEPENDS_ON = "config.kubernetes.io/depends-on"
KEEP = {"helm.sh/resource-policy": "keep"}


def needing(name, target):
    return annotated(target, {DEPENDS_ON: f"/namespaces/{{{{ .Release.Namespace }}}}/ConfigMap/{name}"})


def test_each_wave_is_ready_before_the_next_and_gone_before_the_last(tool, chart, kube):
    def step(name):
        return finalized(gated(config_map(name)))

    app = chart(
        needing("api", step("ui")),
        step("api"),
        annotated(step("schema"), {"davit.dev/wave": "-1"}),
        files={
            "charts/store/Chart.yaml": {"apiVersion": "v2", "name": "store", "version": "1.0.0"},
            "charts/store/templates/db.yaml": step("db"),
        },
    )
    order = ["db", "schema", "api", "ui"]

    with tool.start_up(app, order=["store"]) as up:
        for count, name in enumerate(order, 1):
            up.wait_until(lambda name=name: kube.find(f"configmap/{name}"), f"{name} exists")
            assert kube.names("configmaps") == set(order[:count])
            kube.release(f"configmap/{name}")
        up.wait().succeeded()

    def deleting():
        return [
            found["metadata"]["name"] for found in kube.all("configmaps") if "deletionTimestamp" in found["metadata"]
        ]

    with tool.start_destroy() as destroy:
        for name in reversed(order):
            assert destroy.wait_until(deleting, f"{name} is deleted") == [name]
            kube.finalize(f"configmap/{name}")
        destroy.wait().succeeded()


def test_a_cycle_is_named_in_the_preview(terraform, chart, kube):
    app = chart(needing("egg", config_map("hen")), needing("hen", config_map("egg")))
    hen, egg = (f"ConfigMap {kube.namespace}/{name}" for name in ("hen", "egg"))

    terraform.try_preview(app).failed(f"cycle: {hen} -> {egg} -> {hen}")


def test_a_destroy_names_a_stuck_finalizer_and_keeps_what_it_should(terraform, chart, kube, request):
    kube.namespace, first = kube.unique("new"), kube.namespace
    request.addfinalizer(lambda: kube("delete", "namespace", first, "--wait=false"))
    lasting = [
        finalized(config_map("stuck")),
        annotated(config_map("kept"), KEEP),
        hook("pre-install", annotated(config_map("kept-hook"), KEEP)),
        hook("pre-install", config_map("leftover")),
    ]
    inputs = {"namespace": kube.namespace, "createNamespace": True}
    terraform.up(chart(*lasting, annotated(config_map("dropped"), KEEP)), **inputs)
    terraform.up(chart(*lasting), **inputs, timeout=5)

    terraform.try_destroy().failed("stuck", "example.com/cleanup")
    kube.finalize("configmap/stuck")
    terraform.destroy()

    assert kube.names("configmaps,secrets") == {"kept", "kept-hook", "dropped"}
