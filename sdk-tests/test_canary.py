"""Test hooks between waves."""

import pytest

from harness.charts import IMAGE, annotated, config_map, gated, hook
from harness.tool import ROOT


@pytest.mark.real_pods
def test_the_canary_example_keeps_a_bad_version_from_the_stable_pods(tool, kube):
    example, inputs = ROOT / "examples/canary", {"runTests": True, "rollbackOnFailure": True}

    def greeting(track):
        return kube.get(f"deployment/rel-{track}")["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"]

    tool.up(example, {"image": IMAGE, "replicas": 1}, **inputs)
    assert tool.settled()

    bad = {"image": IMAGE, "replicas": 1, "greeting": "Goodbye"}
    tool.try_up(example, bad, **inputs).failed("the canary says: Goodbye")
    assert greeting("canary") == "Hello from davit"
    assert kube.get("deployment/rel-stable")["metadata"]["generation"] == 1

    tool.up(example, bad | {"greeting": "Hello again"}, **inputs)
    assert greeting("stable") == "Hello again"
    tool.destroy()
    assert kube.all("deployments,services") == []


def test_a_test_can_move_between_waves_in_a_run_that_is_resumed(tool, chart, kube):
    first, last = annotated(config_map("first"), {"davit.dev/wave": "-1"}), config_map("last", v="{{ .Values.v }}")
    check = hook("test", config_map("check"))
    tool.up(chart(first, last, check), {"v": "a"}, runTests=True)

    held = chart(first, last, gated(annotated(check, {"davit.dev/wave": "-1"})))
    with tool.start_up(held, {"v": "b"}, runTests=True) as up:
        up.wait_until(lambda: "davit.dev/wave" in str(kube.find("configmap/check")), "the test to start")
        up.interrupt()
        up.wait()
    assert kube.get("configmap/last")["data"] == {"v": "a"}

    kube.release("configmap/check")
    tool.up()
    assert kube.get("configmap/last")["data"] == {"v": "b"}
    assert tool.settled()

    tool.up(chart(first, last, check), {"v": "c"}, runTests=True)
    assert tool.settled()
