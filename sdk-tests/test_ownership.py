"""A release and its objects have one owner, and one run at a time."""

import pytest

from harness.charts import config_map, gated, hook, secret
from harness.running_app import snapshot
from harness.terraform_tool import Terraform


@pytest.fixture
def rival(tmp_path, kube, env):
    """A second stack in the same namespace."""
    return Terraform(tmp_path / "rival", kube.namespace, env)


def test_a_second_stack_gets_neither_the_release_nor_its_objects(terraform, rival, chart, kube):
    app = chart(config_map("added-{{ .Release.Name }}"), config_map("shared"))
    with terraform.start_up(chart(gated(config_map("shared")))) as first:
        first.wait_until(lambda: kube.find("configmap/shared"), "the object is applied")
        holder = kube.get("lease/davit.release.rel")["spec"]["holderIdentity"]

        rival.try_up(app).failed("is locked by a run that is still going", holder)

        kube.release("configmap/shared")
        first.wait().succeeded()
    kube.create(config_map("added-third"))
    before, records = snapshot(kube), kube.names("secrets")

    rival.try_up(app).failed("belongs to another resource or stack", "adopt")
    rival.try_up(app, name="third").failed(
        f"shared exists and belongs to release {kube.namespace}/rel", "added-third exists and belongs to something else"
    )

    assert (snapshot(kube), kube.names("secrets")) == (before, records)

    rival.up(app, name="third", adopt=True)
    terraform.destroy()

    assert snapshot(kube) == before


def test_a_deleted_record_is_refused_and_then_rebuilt_with_the_same_password(terraform, chart, kube):
    hooks = [hook(event, config_map(event)) for event in ("pre-install", "pre-upgrade")]
    app = chart(secret("login", password="{{ randAlphaNum 16 }}"), *hooks)
    terraform.up(app)
    before = snapshot(kube)

    for lost in ("davit.", ("davit.", "sh.helm.")):
        kube("delete", "secrets", *(name for name in kube.names("secrets") if name.startswith(lost)))

        terraform.try_up(app).failed("record of it is missing", "adopt")
        terraform.up(app, adopt=True)

        assert snapshot(kube) == before

    terraform.up(app, trigger="again")
    assert snapshot(kube)["Secret/login"] == before["Secret/login"]
