"""What a run may delete, and what it keeps until `deleteData` allows otherwise."""

import pytest

from harness.charts import annotated, claim, config_map, crd, deployment, hook, manifest, secret, stateful_set
from harness.pulumi_tool import Pulumi

SETTINGS = config_map("settings", round="{{ .Values.round }}")


def consent(tool):
    return "deleteData" if isinstance(tool, Pulumi) else "delete_data"


def preview_deletes(tool, name, *declaration, **inputs):
    """Previews a declaration, and returns that run and whether it shows the object as deleted."""
    if isinstance(tool, Pulumi):
        run = tool.preview(*declaration, **inputs)
        return run, any(step["op"] == "delete" for child, step in tool.steps().items() if child.endswith(f"/{name}"))
    plan = tool.plan(*declaration, **inputs)
    return plan.run, not any(key.endswith(f"/{name}") for key in plan.objects())


@pytest.fixture
def database(kube):
    """Makes custom resources of a kind that is installed outside the release, and whose `encoding` cannot change."""
    group = f"{kube.unique('db')}.example.com"
    definition = crd(group, "Database", encoding="string")
    spec = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    spec["properties"]["encoding"]["x-kubernetes-validations"] = [
        {"rule": "self == oldSelf", "message": "is immutable"}
    ]
    kube.create(definition)
    kube("wait", "--for=condition=Established", f"crd/databases.{group}")

    def make(name, encoding="UTF8"):
        return f"databases.{group}/{name}", manifest(f"{group}/v1", "Database", name, spec={"encoding": encoding})

    yield make
    kube("delete", f"crd/databases.{group}", "--wait=false")


def test_a_claim_that_leaves_the_chart_stays_until_the_user_consents(tool, chart, kube, cli):
    whole, without = chart(SETTINGS, claim("ledger")), chart(SETTINGS)
    tool.up(whole)
    before = kube.living("pvc/ledger")

    def is_listed_as_kept():
        status = cli.davit("status", "rel", "--namespace", kube.namespace).succeeded()
        return any("ledger" in line and "kept" in line for line in status.stdout.splitlines())

    preview, is_deleted = preview_deletes(tool, "ledger", without)
    preview.says("ledger", "kept", consent(tool))
    assert not is_deleted
    tool.up()

    assert kube.living("pvc/ledger") == before
    assert is_listed_as_kept()
    assert "kept" not in tool.preview().output
    assert tool.settled()

    tool.up(whole)

    assert kube.living("pvc/ledger") == before
    assert not is_listed_as_kept()

    tool.up(without)
    _, is_deleted = preview_deletes(tool, "ledger", without, deleteData=["PersistentVolumeClaim/ledger"])
    assert is_deleted
    tool.up()

    assert not kube.living("pvc/ledger")
    assert not is_listed_as_kept()
    assert tool.settled()


def test_a_rollback_leaves_a_claim_that_the_failed_upgrade_added(tool, chart, kube):
    settings = annotated(SETTINGS, {"davit.dev/fail-on": "jsonpath={.data.round}=bad"})
    tool.up(chart(settings), {"round": "good"}, rollbackOnFailure=True)

    # The failing object comes last, so that the others have been made by then.
    check = hook("post-upgrade", annotated(config_map("check", round="bad"), settings["metadata"]["annotations"]))
    larger = chart(settings, claim("ledger"), config_map("added"), check)
    tool.try_up(larger, {"round": "next"}, rollbackOnFailure=True).failed("check")

    assert kube.get("configmap/settings")["data"] == {"round": "good"}
    assert not kube.find("configmap/added")
    assert kube.living("pvc/ledger")


def test_an_object_that_owns_a_claim_stays_when_it_leaves_the_chart(tool, chart, kube, database):
    (owner, owning), (idle, idling) = database("orders"), database("empty")
    tool.up(chart(SETTINGS, owning, idling))
    uid = kube.living(owner)
    volume = claim("orders-1")
    reference = {"apiVersion": owning["apiVersion"], "kind": "Database", "name": "orders", "uid": uid}
    volume["metadata"]["ownerReferences"] = [reference]
    kube.create(volume)

    tool.up(chart(SETTINGS)).says("orders", "kept")

    assert kube.living(owner) == uid
    assert kube.living("pvc/orders-1")
    assert not kube.find(idle)


def test_a_secret_that_leaves_the_chart_stays_while_a_workload_uses_it(tool, chart, kube):
    user = deployment("web", replicas=0)
    user["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": "login"}}]
    tool.up(chart(user, secret("login", password="one")))
    before = kube.living("secret/login")

    tool.up(chart(user))

    assert kube.living("secret/login") == before
    assert tool.settled()

    tool.up(chart(deployment("web", replicas=0)))

    assert not kube.find("secret/login")


def test_what_an_install_hook_made_stays_until_the_destroy(tool, chart, kube):
    identity = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: identity, annotations: {helm.sh/hook: pre-install}}\n"
    app = chart(SETTINGS, "{{- if .Release.IsInstall }}\n" + identity + "{{- end }}")
    tool.up(app, {"round": "one"})
    before = kube.uids("configmap/identity")

    tool.up(app, {"round": "two"})

    assert kube.uids("configmap/identity") == before
    assert tool.settled()

    tool.destroy()

    assert not kube.names("configmaps")


def test_a_custom_resource_is_replaced_only_with_consent(tool, chart, kube, database):
    (name, old), (_, new) = database("orders", "LATIN1"), database("orders", "UTF8")
    tool.up(chart(old))
    before = kube.living(name)

    tool.try_preview(chart(new)).failed("orders", consent(tool))
    tool.try_up().failed("orders", consent(tool))

    assert kube.living(name) == before

    tool.up(chart(new), deleteData=["Database/orders"])

    assert kube.living(name) != before
    assert kube.get(name)["spec"] == {"encoding": "UTF8"}


def test_a_stateful_set_may_not_lose_or_rename_a_claim_template(tool, chart, kube):
    def version(*names):
        templates = [{"metadata": {"name": name}, "spec": claim(name)["spec"]} for name in names]
        return chart(stateful_set("orders", replicas=0, serviceName="orders", volumeClaimTemplates=templates))

    tool.up(version("ledger"))
    before = kube.living("statefulset/orders")

    tool.try_preview(version("renamed")).failed("orders", consent(tool))
    tool.try_up(version()).failed("orders", consent(tool))

    assert kube.living("statefulset/orders") == before


def test_a_destroy_deletes_only_a_namespace_that_is_wholly_the_releases(tool, chart, kube, cluster_wide):
    made, found, shared = (cluster_wide("namespace", name) for name in ("made", "found", "shared"))

    def claim_in(namespace):
        ledger = claim("ledger")
        return ledger | {"metadata": ledger["metadata"] | {"namespace": namespace}}

    kube("create", "namespace", found)
    tool.up(
        chart(*(manifest("v1", "Namespace", name) for name in (made, found, shared)), claim_in(made)),
        adopt=True,
        deleteData=["PersistentVolumeClaim"],
    )
    neighbour = kube.in_namespace(shared)
    neighbour.create(claim_in(shared))

    tool.destroy()

    assert not kube.living(f"namespace/{made}")
    assert kube.living(f"namespace/{found}")
    assert kube.living(f"namespace/{shared}")
    assert neighbour.living("pvc/ledger")


def test_a_destroy_of_some_children_keeps_their_data(pulumi, chart, kube):
    pulumi.up(chart(SETTINGS, claim("ledger")))
    before = kube.living("pvc/ledger")

    pulumi.run(*pulumi.command("destroy", "--yes", "--skip-preview", "--target", "**/ledger"))

    assert kube.living("pvc/ledger") == before
