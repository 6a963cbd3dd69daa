"""A rename destroys nothing, and a saved plan runs what it showed."""

import json

import pytest

from harness.charts import claim, config_map, hook, secret
from harness.terraform_tool import SAVED_PLAN

CHART = """
    resource "davit_chart" "%s" {
      name      = "rel"
      namespace = local.namespace
      chart     = local.app
      adopt     = true
    }
"""
OBJECT = """
    resource "davit_object" "%s" {
      manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "rel", namespace = local.namespace } }
      adopt    = true
    }
"""
COUNTED = """
    resource "davit_chart" "each" {
      count     = length(local.names)
      name      = local.names[count.index]
      namespace = local.namespace
      chart     = local.app
    }
"""


@pytest.mark.parametrize(("kind", "resource"), [("davit_chart", CHART), ("davit_object", OBJECT)], ids=["chart", "one"])
def test_a_rename_with_adopt_is_refused_until_it_is_moved(terraform, chart, kube, kind, resource):
    app = chart(config_map("rel"))
    terraform.program(resource % "old", app=app)
    terraform.up()
    before = kube.uids("configmap/rel")

    terraform.program(resource % "new", app=app)
    terraform.try_up().failed("this plan destroys", "`moved` block")
    if kind == "davit_chart":
        imported = f'import {{\nto = davit_chart.new\nid = "{kube.namespace}/rel"\n}}\n'
        terraform.program(resource % "new" + imported, app=app)
        terraform.try_up().failed("this plan destroys")

    terraform.program(resource % "new" + f"moved {{\nfrom = {kind}.old\nto = {kind}.new\n}}\n", app=app)
    terraform.up()
    assert kube.uids("configmap/rel") == before

    terraform.flags = [f"-replace={kind}.new"]
    terraform.up()
    assert kube.uids("configmap/rel") != before


def test_a_release_whose_index_shifts_is_not_reinstalled(terraform, chart, kube):
    app = chart(config_map("{{ .Release.Name }}"))
    terraform.program(COUNTED, app=app, names=["one", "two"])
    terraform.up()

    terraform.program(COUNTED, app=app, names=["two"])

    terraform.try_up().failed(f"this plan destroys release {kube.namespace}/two")
    assert kube.names("configmaps") == {"one", "two"}


@pytest.mark.parametrize("edited", ["template", "values file"])
def test_a_saved_plan_fails_if_a_hooks_hidden_text_has_changed(terraform, chart, kube, tmp_path, edited):
    app = chart(hook("pre-install", secret("login", password="{{ .Values.password }}-as-reviewed")))
    values = tmp_path / "values.yaml"
    values.write_text("password: as-reviewed")
    plan = terraform.plan(app, valuesFiles=[str(values)])
    (shown,) = plan.change()["after"]["hook_manifests"].values()
    assert json.loads(shown)["metadata"]["name"] == "login"
    assert "as-reviewed" not in plan.run.output

    for file in (app / "templates").iterdir() if edited == "template" else [values]:
        file.write_text(file.read_text().replace("as-reviewed", "swapped"))

    terraform.run(*terraform.command("apply", SAVED_PLAN)).failed("source_digests")
    assert not kube.find("secret/login")


def test_a_plan_shows_a_hooks_manifest_and_a_repair_leaves_it(terraform, chart, kube):
    steady = hook("pre-install", config_map("steady", step="drop-nothing"))
    timed = hook("pre-install", config_map("timed", step="note-the-time", at="{{ now | unixEpoch }}"))
    terraform.plan(chart(steady, timed, config_map("settings"))).run.says("drop-nothing", "note-the-time")
    terraform.apply_saved()
    kube("delete", "configmap/settings")

    repair = terraform.plan().change()

    for attribute in ("hooks", "hook_manifests"):
        assert len(repair["after"][attribute]) == 2
        assert repair["after"][attribute] == repair["before"][attribute]
    terraform.apply_saved()


def test_an_error_spells_an_input_as_terraform_does(terraform, chart):
    terraform.try_preview(chart(config_map("one")), ignoreFields={"*": ["a["]}).failed("ignore_fields: ")


def test_a_replacement_that_cannot_succeed_leaves_the_old_release(terraform, chart, kube):
    kube.create(config_map("taken"))
    app = chart(config_map("{{ .Release.Name }}"))
    terraform.up(app)
    before = kube.living("configmap/rel")

    terraform.try_up(app, name="taken").failed("ConfigMap", "adopt")

    assert kube.living("configmap/rel") == before


def test_the_plan_of_a_destroy_names_the_data_that_goes(terraform, chart):
    terraform.up(chart(config_map("settings"), claim("ledger")))

    terraform.run(*terraform.command("plan", "-destroy")).succeeded().says("PersistentVolumeClaim", "ledger", "data")
