"""A destroy keeps data with its passwords, and consent removes all of it."""

import json

from harness.charts import claim, manifest, secret, stateful_set
from harness.process import eventually

LOGIN = secret("login", password="{{ randAlphaNum 16 }}")
# No volume serves these claims, so the pods never start and the set is not awaited.
DATABASE = stateful_set(
    "db",
    volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": claim("data")["spec"]}],
    persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"},
)


def test_a_destroy_keeps_claims_and_passwords_until_they_are_given_up(tool, cli, chart, kube):
    tool.up(chart(DATABASE, claim("uploads"), LOGIN), skipAwait=["StatefulSet"])
    eventually(lambda: kube.find("pvc/data-db-0"), "the set's claim")
    before = kube.uids("pvc/data-db-0", "pvc/uploads"), kube.secret("login")

    tool.destroy().says("data-db-0 is kept", "--delete-data")

    assert not kube.names("statefulsets")
    assert not kube.find("secret/login")
    [listed] = json.loads(cli.davit("list", "--namespace", kube.namespace, "--output", "json").stdout)
    assert (listed["status"], len(listed["kept"])) == ("uninstalled", 2)

    tool.up().says("take back")

    assert (kube.uids("pvc/data-db-0", "pvc/uploads"), kube.secret("login")) == before
    assert tool.settled()

    cli.davit("uninstall", "rel", "--namespace", kube.namespace, "--delete-data").succeeded()

    assert not kube.names("statefulsets,persistentvolumeclaims,secrets")


def test_another_release_gets_kept_claims_only_with_adopt_and_then_with_their_password(terraform, chart, kube):
    app = chart(DATABASE, LOGIN)
    terraform.up(app, skipAwait=["StatefulSet"])
    eventually(lambda: kube.find("pvc/data-db-0"), "the set's claim")
    before = kube.uids("pvc/data-db-0"), kube.secret("login")

    terraform.try_up(app, name="other", skipAwait=["StatefulSet"]).failed("leave its data behind", "data-db-0")
    terraform.up(app, name="other", adopt=True, skipAwait=["StatefulSet"])

    assert (kube.uids("pvc/data-db-0"), kube.secret("login")) == before


def test_consent_for_everything_takes_a_made_namespace_unless_someone_else_uses_it(
    terraform, chart, kube, cluster_wide
):
    for name, is_shared in [("own", False), ("shared", True)]:
        namespace = cluster_wide("namespace", name)
        terraform.up(chart(claim("uploads"), LOGIN), namespace=namespace, createNamespace=True, deleteData=["*"])
        if is_shared:
            kube.in_namespace(namespace).create(secret("theirs", token="x"))

        terraform.destroy()

        assert bool(kube.living(f"namespace/{namespace}")) == is_shared


def test_a_standalone_object_that_a_destroy_has_kept_is_taken_up_again(terraform, kube):
    data = claim("data")
    data["metadata"]["namespace"] = kube.namespace
    terraform.program('resource "davit_object" "it" { manifest = local.manifest }', manifest=data)
    terraform.up()
    uid = kube.living("pvc/data")

    terraform.destroy().says("is kept, as it holds data")
    terraform.up()

    assert kube.living("pvc/data") == uid


def test_the_data_source_keeps_live_certificates_and_hashed_keys(terraform, chart, kube):
    made = """{{ $ca := genCA "ca" 30 }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data:
  ca: {{ $ca.Cert | b64enc }}
  key: {{ randAlphaNum 16 | sha256sum | b64enc }}
"""
    program = """
        data "davit_manifests" "app" {
          name      = "rel"
          namespace = local.namespace
          chart     = local.app
        }
        resource "davit_object" "app" {
          for_each = data.davit_manifests.app.manifests
          manifest = try(data.davit_manifests.app.sensitive_manifests[each.key], each.value)
        }
    """
    terraform.program(program, app=chart(made, manifest("v1", "ConfigMap", "settings")))
    terraform.up()

    assert terraform.settled()
