"""Custom resources install and upgrade in the same run as their definitions."""

import pytest

from harness.charts import crd, finalized, hook, manifest
from harness.process import eventually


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


def test_a_crd_moves_freely_and_goes_only_when_asked_and_only_if_it_is_ours(terraform, chart, kube, group):
    foreign = crd(group, "Foreign", size="integer", newer="string")
    kube.create(foreign)
    moved, old = crd(group, "Moved"), hook("crd-install", crd(group, "Old"))
    files = {"crds/foreign.yaml": crd(group, "Foreign", size="integer")}
    ours = [f"crd/{plural}.{group}" for plural in ("moveds", "olds")]

    terraform.up(chart(moved, old, manifest(f"{group}/v1", "Old", "one"), files=files)).says("foreigns", "left alone")
    before = kube.uids(*ours)

    files |= {"crds/moved.yaml": moved}
    assert f"CustomResourceDefinition.apiextensions.k8s.io//moveds.{group}" not in (
        terraform.plan(chart(files=files)).changed_fields()
    )
    terraform.apply_saved()
    assert kube.uids(*ours) == before

    terraform.up(chart(files=files | {"crds/skipped.yaml": crd(group, "Skipped")}), skipCrds=True)
    assert kube.uids(*ours) == before
    assert not kube.find(f"crd/skippeds.{group}")

    terraform.up(chart(files=files), deleteCrds=True)
    assert [bool(kube.find(name)) for name in ours] == [True, False]
    terraform.destroy()
    assert not kube.find(ours[0])
    assert kube.get(f"crd/foreigns.{group}")["spec"]["versions"] == foreign["spec"]["versions"]


def test_custom_resources_go_while_their_operator_is_there_whoever_made_them(tool, chart, kube, group):
    def widget(name):
        return finalized(manifest(f"{group}/v1", "Widget", name))

    operator = manifest("v1", "ServiceAccount", "operator")
    app = chart(crd(group, "Widget"), operator, widget("ordinary"), hook("post-install", widget("hook")))
    tool.up(app, deleteCrds=True)
    kube.create(widget("by-hand"))
    left = {f"widgets.{group}/{name}" for name in ("ordinary", "hook", "by-hand")}

    with tool.start_destroy() as destroy:
        while left:
            name = destroy.wait_until(lambda: next(filter(kube.is_deleting, left), None), "a Widget is deleted")
            assert kube.find("serviceaccount/operator"), f"{name} has outlived its operator"
            kube.finalize(name)
            left.remove(name)
        destroy.wait().succeeded()

    assert not kube.find(f"crd/widgets.{group}")


def test_a_version_or_kind_that_the_cluster_dropped_blocks_nothing(tool, chart, kube, group):
    dial = crd(group, "Dial", size="integer")
    (stable,) = dial["spec"]["versions"]
    dial["spec"]["versions"].append(stable | {"name": "v1beta1", "storage": False})
    kube.create(dial)
    kube.create(crd(group, "Knob"))
    tool.up(
        chart(manifest(f"{group}/v1beta1", "Dial", "one", spec={"size": 1}), manifest(f"{group}/v1", "Knob", "one"))
    )
    before = kube.uids(f"dials.v1.{group}/one")
    kube.patch(f"crd/dials.{group}", {"spec": {"versions": [stable]}})
    kube("delete", f"crd/knobs.{group}")

    tool.refresh()
    tool.up(chart(manifest(f"{group}/v1", "Dial", "one", spec={"size": 2})))

    assert kube.uids(*before) == before
    assert kube.get(f"dials.v1.{group}/one")["spec"] == {"size": 2}


def test_a_silent_webhook_is_tried_again_and_a_denial_fails_at_once(terraform, chart, kube, group):
    api, name = "admissionregistration.k8s.io/v1", kube.unique("widgets")
    rules = [{"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": ["*"]}]
    webhook = {
        "name": f"check.{group}",
        "rules": rules,
        "clientConfig": {"service": {"namespace": kube.namespace, "name": "operator"}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    policy = {
        "matchConstraints": {"resourceRules": rules},
        "validations": [{"expression": "object.spec.size < 10", "message": "that is too large"}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    kube.create(crd(group, "Widget", size="integer"))
    kube.create(manifest(api, "ValidatingWebhookConfiguration", name, webhooks=[webhook]))
    kube.create(manifest(api, "ValidatingAdmissionPolicy", name, spec=policy))
    kube.create(manifest(api, "ValidatingAdmissionPolicyBinding", name, spec=binding))
    small, large = (manifest(f"{group}/v1", "Widget", "one", spec={"size": size}) for size in (1, 11))
    eventually(lambda: "too large" in kube.refusal(large), "the policy to hold")
    eventually(lambda: "failed calling webhook" in kube.refusal(small), "the webhook to be called")
    terraform.env["TF_LOG"] = "info"

    # The timeout is far beyond the harness's own limit.
    terraform.try_up(chart(large), timeout=3600).failed("Widget", "that is too large")

    with terraform.start_up(chart(small), timeout=3600) as up:
        up.wait_until(lambda: "trying again" in up.output, "the webhook is called")
        kube(
            "delete", "validatingwebhookconfiguration,validatingadmissionpolicy,validatingadmissionpolicybinding", name
        )
        up.wait().succeeded()
    assert kube.find(f"widgets.{group}/one")
