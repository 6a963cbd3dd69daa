"""Custom resources install and upgrade in the same run as their definitions."""

import pytest

from harness.charts import crd, manifest


@pytest.fixture
def group(kube):
    return f"{kube.unique('crds')}.example.com"


def test_custom_resources_install_with_their_crds_and_again_after_a_destroy(tool, chart, kube, group):
    app = chart(
        manifest(f"{group}/v1", "Widget", "one", spec={"size": 1}),
        manifest(f"{group}/v1", "Gadget", "one", spec={"size": 2}),
        files={
            "crds/gadget.yaml": crd(group, "Gadget", size="integer"),
            "charts/operator/Chart.yaml": {"apiVersion": "v2", "name": "operator", "version": "1.0.0"},
            "charts/operator/templates/widget.yaml": crd(group, "Widget", size="integer"),
        },
    )
    both = f"widgets.{group},gadgets.{group}"
    for _ in range(2):
        tool.up(app)
        assert {found["kind"]: found["spec"]["size"] for found in kube.all(both)} == {"Widget": 1, "Gadget": 2}

        tool.destroy()
        assert kube.all(both) == [], "the definitions stay, and their objects go"


def test_an_upgrade_changes_one_crd_adds_another_and_uses_both(tool, chart, kube, group):
    dial = manifest(f"{group}/v1", "Dial", "one", spec={"size": 1})
    tool.up(chart(dial, files={"crds/dial.yaml": crd(group, "Dial", size="integer")}))

    tool.up(
        chart(
            dial | {"spec": {"size": 1, "colour": "red"}},
            manifest(f"{group}/v1", "Knob", "one", spec={"size": 1}),
            files={
                "crds/dial.yaml": crd(group, "Dial", size="integer", colour="string"),
                "crds/knob.yaml": crd(group, "Knob", size="integer"),
            },
            version="2.0.0",
        )
    )

    assert kube.get(f"dials.{group}/one")["spec"] == {"size": 1, "colour": "red"}
    assert kube.find(f"knobs.{group}/one")
    assert tool.settled()
