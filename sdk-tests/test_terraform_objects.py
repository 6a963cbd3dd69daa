"""`data.davit_manifests` renders a chart, and `davit_object` manages one object."""

import json

import yaml

from harness.charts import annotated, config_map, crd, hook, job, manifest, secret

OBJECT = "davit_object.it"
ONE_OBJECT = """
    resource "davit_object" "it" {
      manifest      = local.manifest
      ignore_fields = ["data.tuned"]
      timeout       = 120
    }
"""
RENDER = """
    data "davit_manifests" "app" {
      name             = "rel"
      namespace        = local.namespace
      chart            = local.app
      kube_version     = local.kube_version
      sensitive_values = { password = "hunter2" }
    }
"""
EACH_OBJECT = """
    resource "davit_object" "app" {
      for_each = data.davit_manifests.app.manifests
      manifest = try(data.davit_manifests.app.sensitive_manifests[each.key], each.value)
    }
"""


def placed(target, kube):
    return target | {"metadata": target["metadata"] | {"namespace": kube.namespace}}


def test_rendered_manifests_become_objects_under_for_each(terraform, chart, kube):
    group = f"{kube.unique('objects')}.example.com"
    app = chart(
        config_map("settings", mode="fast"),
        secret("login", password="{{ .Values.password }}"),
        manifest(f"{group}/v1", "Widget", "one", spec={"size": 1}),
        hook("pre-install", job("migrate")),
        files={"crds/widget.yaml": crd(group, "Widget", size="integer")},
    )
    terraform.program(RENDER + EACH_OBJECT, app=app, kube_version=None)

    assert "hunter2" not in terraform.up().output

    assert kube.get("configmap/settings")["data"] == {"mode": "fast"}
    assert kube.secret("login") == {"password": "hunter2"}
    assert kube.get(f"widgets.{group}/one")["spec"] == {"size": 1}
    assert not kube.find("job/migrate")
    assert terraform.settled()

    terraform.destroy()
    assert not kube.find("configmap/settings")
    assert kube.all("secrets") == []


def test_a_render_needs_no_cluster_and_keeps_secrets_and_hooks_apart(terraform, chart, kube):
    app = chart(
        config_map("settings", version="{{ .Capabilities.KubeVersion.Version }}"),
        secret("login", password="{{ .Values.password }}", salt="{{ randAlpha 8 }}"),
        hook("pre-install", job("migrate")),
    )
    settings, login = f"ConfigMap/{kube.namespace}/settings", f"Secret/{kube.namespace}/login"
    terraform.env["KUBECONFIG"] = str(terraform.folder / "missing")
    terraform.program(RENDER, app=app, kube_version="v1.31.2")

    terraform.up().says("generate")

    rendered = terraform.resources()["data.davit_manifests.app"]
    assert rendered["manifests"].keys() == {settings, login}
    assert json.loads(rendered["manifests"][settings])["data"] == {"version": "v1.31.2"}
    assert "(sensitive)" in rendered["manifests"][login]
    assert "hunter2" not in rendered["manifests"][login]
    assert rendered["sensitive_manifests"].keys() == {login}
    assert "(sensitive)" not in rendered["sensitive_manifests"][login]
    assert "migrate" in json.dumps(rendered["hooks"])
    assert rendered["chart_version"] == "1.0.0"


def test_a_manifest_with_a_placeholder_is_refused(terraform, kube):
    terraform.program(ONE_OBJECT, manifest=json.dumps(placed(secret("login", password="(sensitive)"), kube)))

    terraform.try_up().failed("sensitive_manifests")

    assert not kube.find("secret/login")


def test_drift_of_an_object_is_named_and_repaired(terraform, kube):
    terraform.program(ONE_OBJECT, manifest=placed(config_map("settings", mode="fast", tuned="1"), kube))
    terraform.up()
    kube.patch("configmap/settings", {"data": {"mode": "slow", "tuned": "2", "extra": "1"}})

    change = terraform.plan().change(OBJECT)
    assert change["actions"] == ["update"]
    assert change["before"]["drift"] == ["data.mode"]
    terraform.apply_saved()
    assert kube.get("configmap/settings")["data"] == {"mode": "fast", "tuned": "2", "extra": "1"}
    assert terraform.settled()

    kube("delete", "configmap/settings")
    terraform.up()
    assert kube.get("configmap/settings")["data"] == {"mode": "fast", "tuned": "1"}


def test_a_failed_create_of_an_object_is_resumed_in_place(terraform, kube):
    rules = {"davit.dev/wait-for": "jsonpath={.data.state}=good", "davit.dev/fail-on": "jsonpath={.data.state}=broken"}

    def declare(state):
        target = placed(annotated(config_map("turnstile", state=state), rules), kube)
        terraform.program(ONE_OBJECT, manifest=yaml.safe_dump(target))

    declare("broken")
    terraform.try_up().failed(f"{kube.namespace}/turnstile")
    assert terraform.resources() == {}
    before = kube.uids("configmap/turnstile")

    declare("good")
    terraform.up()

    assert kube.uids("configmap/turnstile") == before
    assert kube.get("configmap/turnstile")["data"] == {"state": "good"}


def test_a_job_gets_its_time_to_live_only_after_its_outcome_is_known(terraform, kube, journal):
    seed = job("seed", journal.wait_for("end"), journal=journal, ttlSecondsAfterFinished=600)
    terraform.program(ONE_OBJECT, manifest=placed(seed, kube))

    with terraform.start_up() as up:
        up.wait_until(lambda: kube.find("job/seed"), "the Job exists")
        assert "ttlSecondsAfterFinished" not in kube.get("job/seed")["spec"]
        journal.open("end")
        up.wait().succeeded()

    assert kube.get("job/seed")["spec"]["ttlSecondsAfterFinished"] == 600
    assert terraform.settled()


def test_an_object_is_imported_without_a_write_and_managed_from_then_on(terraform, kube):
    kube.create(config_map("settings", mode="fast"))
    kube.create(secret("login", password="hunter2"))
    before = kube.get("configmap/settings")["metadata"]
    imports = """
        import {
          to = davit_object.it
          id = "v1:ConfigMap:${local.namespace}/settings"
        }
        import {
          to = davit_object.login
          id = "v1:Secret:${local.namespace}/login"
        }
    """
    terraform.program(ONE_OBJECT + imports, manifest=config_map("settings", mode="fast"))
    terraform.run(*terraform.command("plan", "-generate-config-out=generated.tf")).succeeded()
    terraform.up()

    assert kube.get("configmap/settings")["metadata"] == before
    assert "aHVudGVyMg" not in terraform.state() + (terraform.folder / "generated.tf").read_text()
    assert terraform.settled()

    terraform.program(ONE_OBJECT, manifest=config_map("settings", size="2"))
    terraform.up()

    assert kube.get("configmap/settings")["data"] == {"size": "2"}
    assert kube.secret("login") == {"password": "hunter2"}

    terraform.destroy()
    assert not kube.find("configmap/settings")
    assert not kube.find("secret/login")


def test_a_generated_password_of_the_data_source_stays_once_it_is_applied(terraform, chart, kube):
    terraform.program(
        """
        data "davit_manifests" "app" {
          name      = "app"
          namespace = local.namespace
          chart     = local.chart
        }
        resource "davit_object" "login" {
          manifest = one(values(data.davit_manifests.app.sensitive_manifests))
        }
        """,
        chart=str(chart(secret("login", password="{{ randAlphaNum 20 }}"))),
    )
    terraform.up()
    first = kube.secret("login")

    terraform.up().says("0 added, 0 changed")

    assert kube.secret("login") == first
