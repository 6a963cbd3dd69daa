"""Custom resources, APIServices and the user's own rules. The tests play the controllers."""

import json
import time

import pytest

from harness.charts import IDLE, SERVE, annotated, config_map, crd, deployment, manifest

# Longer than a custom resource gets for its first status.
PAST_THE_GRACE = 7


@pytest.fixture
def group(kube):
    name = f"{kube.unique('rules')}.example.com"
    yield name
    kube("delete", "crd", f"widgets.{name}", "--wait=false", "--ignore-not-found")


def widgets(group, **version_fields):
    definition = crd(group, "Widget", size="integer")
    (version,) = definition["spec"]["versions"]
    version |= {"subresources": {"status": {}}, **version_fields}
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version["schema"]["openAPIV3Schema"]["properties"]["status"] = anything
    return {"crds/widget.yaml": definition}


def widget(group, name, size=1):
    return manifest(f"{group}/v1", "Widget", name, spec={"size": size})


def condition(kind, status="True", **fields):
    return {"conditions": [{"type": kind, "status": status, **fields}]}


def await_widget(run, kube, group, name):
    run.wait_until(lambda: kube.find(f"crd/widgets.{group}"), "the kind exists")
    kube("wait", "--for=condition=Established", f"crd/widgets.{group}")
    run.wait_until(lambda: kube.find(f"widgets.{group}/{name}"), "the object exists")


@pytest.mark.real_pods
def test_a_custom_resource_is_judged_once_its_operator_has_started(tool, chart, kube, journal, group):
    operator = deployment("operator", f"{journal.wait_for('start')}; {SERVE}", journal=journal)

    with tool.start_up(chart(operator, widget(group, "one"), files=widgets(group))) as run:
        await_widget(run, kube, group, "one")
        time.sleep(PAST_THE_GRACE)
        journal.open("start")
        kube("wait", "--for=condition=Available", "deployment/operator", "--timeout=120s")
        kube.set_status(f"widgets.{group}/one", condition("Stalled", message="no such size"))

        run.wait().failed("Widget", "no such size")


def test_a_first_status_is_awaited_where_a_column_or_another_object_shows_that_it_will_come(tool, chart, kube, group):
    column = {"name": "Phase", "type": "string", "jsonPath": ".status.phase"}
    with_column = chart(widget(group, "one"), files=widgets(group, additionalPrinterColumns=[column]))
    tool.try_up(with_column, timeout=PAST_THE_GRACE).failed("its CRD has a Phase column")

    kube.set_status(f"widgets.{group}/one", {"phase": "Sealed", "message": "no such class"})
    overruling = [{"object": "Widget/one", "success": ["jsonpath={.status.phase}=Sealed"]}]
    line = json.dumps(overruling, separators=(",", ":"))
    tool.try_up(with_column, timeout=2).failed("no such class", "davit went by status.phase", line)

    both = chart(widget(group, "one"), widget(group, "two"), files=widgets(group))
    tool.try_up(both, waitFor=overruling, timeout=PAST_THE_GRACE).failed("other objects of its kind have one")

    kube.set_status(f"widgets.{group}/two", {"members": 1})
    tool.up(both, waitFor=[*overruling, {"object": "Widget/two", "success": ["cel=status.members == spec.size"]}])


def test_a_status_counts_only_for_the_generation_it_describes(terraform, chart, kube, group):
    def app(size):
        return chart(widget(group, "usual", size), widget(group, "odd", size), files=widgets(group))

    def report(generation):
        kube.set_status(f"widgets.{group}/usual", condition("Ready", observedGeneration=generation))
        kube.set_status(f"widgets.{group}/odd", {"observedGeneration": str(generation), "conditions": "none"})

    terraform.up(app(1)).says("no controller has reported a status")
    report(1)

    stale = "was not ready after 7 s: waiting for its controller to see the change"
    terraform.try_up(app(2), timeout=PAST_THE_GRACE).failed(f"usual {stale}", f"odd {stale}")

    report(2)
    kube.set_status(f"widgets.{group}/usual", condition("Ready", "False", message="resizing", observedGeneration=2))
    terraform.try_up(app(2), timeout=2).failed("usual was not ready", "resizing")
    terraform.up(app(2), skipAwait=["Widget/usual"])


def test_rules_come_from_inputs_and_annotations_and_reach_outside_the_chart(tool, chart, kube, group, cluster_wide):
    phase = "jsonpath={.status.phase}"
    storage_class = cluster_wide("storageclass", "made")
    app = chart(
        annotated(deployment("moved", IDLE), {"pulumi.com/skipAwait": "true"}),
        annotated(deployment("skipped", IDLE), {"davit.dev/skip-await": "true"}),
        annotated(widget(group, "old"), {"pulumi.com/waitFor": f'["condition=Synced", "{phase}=Up"]'}),
        annotated(widget(group, "new"), {"davit.dev/wait-for": f"{phase}=Up", "davit.dev/fail-on": f"{phase}=Lost"}),
        annotated(widget(group, "given"), {"davit.dev/wait-for": "condition=Overridden"}),
        files=widgets(group),
    )
    rules = [
        {"object": "Widget/given", "success": [f"{phase}=Up"]},
        {"object": "Widget/given", "failure": [f"{phase}=Broken"]},
        {"object": "Widget/old", "failure": [f"{phase}=Broken"]},
        {"object": f"StorageClass/{storage_class}", "apiVersion": "storage.k8s.io/v1"},
    ]

    def report(**phases):
        for name, value in phases.items():
            kube.set_status(f"widgets.{group}/{name}", {"phase": value})

    with tool.start_up(app, waitFor=rules) as run:
        for name in ("old", "new", "given"):
            await_widget(run, kube, group, name)
        report(new="Lost")
        run.wait().failed("new failed", "Lost")

    report(new="Up", old="Up", given="Broken")
    tool.try_up().failed("given failed", "Broken")

    report(given="Up")
    tool.try_up(app, waitFor=rules, timeout=2).failed("old was not ready", "Synced")

    kube.set_status(f"widgets.{group}/old", condition("Synced") | {"phase": "Up"})
    tool.try_up().failed(f"{storage_class} was not ready", "waiting for it to exist")

    kube.create(manifest("storage.k8s.io/v1", "StorageClass", storage_class, provisioner="example.com/none"))
    tool.up(app, waitFor=rules)


def test_an_unavailable_api_service_is_awaited_and_breaks_nothing_else(terraform, chart, kube, group, cluster_wide):
    name = cluster_wide("apiservice", "v1.down")
    server = {"name": "absent", "namespace": kube.namespace}
    spec = {"group": name.removeprefix("v1."), "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100}
    api = manifest("apiregistration.k8s.io/v1", "APIService", name, spec=spec | {"service": server})

    terraform.try_up(chart(api), timeout=2).failed("APIService", "waiting to be available", "ServiceNotFound")

    seen = config_map("seen", apps='{{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }}')
    app = chart(api, seen, widget(group, "one"), files={"crds/widget.yaml": crd(group, "Widget", size="integer")})
    terraform.up(app, skipAwait=["APIService"])
    assert kube.get("configmap/seen")["data"] == {"apps": "true"}
    assert terraform.settled()

    terraform.destroy()
    assert not kube.find(f"apiservice/{name}")


def test_status_goes_by_the_rules_that_the_release_was_deployed_with(tool, chart, kube, cli):
    app = chart(config_map("switch"), deployment("broken", "exit 1"))
    gate = {"object": "ConfigMap/switch", "success": ["jsonpath={.metadata.labels.gate}=open"]}
    rules = {"skipAwait": ["Deployment/broken"], "waitFor": [gate]}
    with tool.start_up(app, **rules) as up:
        up.wait_until(lambda: kube.find("configmap/switch"), "the ConfigMap exists")
        kube.release("configmap/switch")
        up.wait().succeeded()
    kube("label", "configmap/switch", "gate-")

    lines = cli.davit("status", "rel", "--namespace", kube.namespace).stdout.splitlines()

    assert any("/switch" in line and "gate" in line for line in lines)
    assert any("/broken" in line and line.endswith(" present") for line in lines)
