"""What a reviewer sees in a preview, and what other resources can read from a chart."""

import json

from harness.charts import config_map, deployment, secret, service
from harness.helm import Helm
from harness.tool import Secret, Unknown

SETTINGS = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {{ toJson .Values.config }}"
LOGIN = secret("login", password="{{ .Values.password | default (randAlphaNum 16) }}")


def test_a_preview_opens_with_a_summary_that_shows_the_changed_lines_of_a_long_text(tool, chart):
    def app(image, line):
        page = "".join(f"line {number} of a long page\n" for number in range(500)) + f"{line}\nthe end\n"
        return chart(deployment("web", image=image, replicas=0), config_map("page", text=page))

    tool.up(app("web:1", "refresh every minute"))

    tool.preview(app("web:2", "refresh every hour")).says(
        "upgrade to revision 2",
        "Deployment web: image: web:1 -> web:2",
        "- refresh every minute",
        "+ refresh every hour",
    )


def test_an_unknown_that_is_only_tested_for_being_given_leaves_other_objects_known(terraform, chart, kube):
    flag = config_map("flag", mode="{{ if .Values.password }}given{{ else }}generated{{ end }}")
    app = chart(LOGIN, flag, config_map("plain", a="b"))

    objects = terraform.plan(app, {"password": Unknown("")}).objects()

    assert {key.rsplit("/", 1)[1] for key, found in objects.items() if found} == {"plain"}
    terraform.apply_saved()
    assert kube.get("configmap/flag")["data"] == {"mode": "generated"}

    compared = chart(LOGIN, '{{ if eq .Values.mode "extra" }}' + json.dumps(config_map("extra")) + "{{ end }}")
    plan = terraform.plan(compared, {"mode": Unknown("extra")})
    assert plan.objects() is None
    plan.run.says("values.mode")


def test_exports_and_addresses_stay_known_while_their_objects_do(terraform, chart, kube):
    exports = {"password": {"object": "Secret/login", "path": "data.password"}}
    run = terraform.up(chart(LOGIN, service("db"), config_map("other", a="1")), exports=exports)
    password = kube.secret("login")["password"]
    assert terraform.resources()["davit_chart.rel"]["exported"] == {"password": password}
    assert password not in run.output
    assert terraform.settled()

    exports["port"] = {"object": "Service", "path": "spec.ports[0].port"}
    change = terraform.plan(chart(LOGIN, service("db"), config_map("other", a="2")), exports=exports).change()
    assert change["after"]["exported"]["password"] == password
    assert change["after"]["addresses"] == change["before"]["addresses"]
    assert change["after"]["changes"]["updated"] == [f"ConfigMap/{kube.namespace}/other"]
    terraform.apply_saved()
    assert terraform.resources()["davit_chart.rel"]["exported"]["port"] == "7000"


def test_an_exported_field_is_secret_in_pulumi_where_the_field_is(pulumi, chart, kube):
    exports = {
        "password": {"object": "Secret", "path": "data.password"},
        "a": {"object": "ConfigMap", "path": "data.a"},
    }
    pulumi.up(chart(LOGIN, config_map("plain", a="readable")), exports=exports)

    resources = json.loads(pulumi.state())["checkpoint"]["latest"]["resources"]
    (exported,) = (found["outputs"]["exported"] for found in resources if found["type"] == "davit:index:Chart")
    assert exported["a"] == "readable"
    assert "ciphertext" in exported["password"]
    assert kube.secret("login")["password"] not in pulumi.state()


def test_values_as_the_helm_provider_takes_them(terraform, chart, kube):
    run = terraform.up(
        chart(SETTINGS),
        ["config: {a: first, b: first}", "", "config: {b: second}"],
        set=[{"name": "config.c", "value": "007", "type": "string"}],
        setSensitive=[{"name": "config.d", "value": Secret("marlin")}],
    )

    assert kube.get("configmap/settings")["data"] == {"a": "first", "b": "second", "c": "007", "d": "marlin"}
    assert "marlin" not in run.output + json.dumps(terraform.outputs())
    assert terraform.settled()


def test_an_import_shows_the_diff_against_the_live_release_and_no_secret(terraform, cli, chart, kube):
    app = chart(SETTINGS, LOGIN)
    Helm(cli, kube, 4)("install", app, "--set", "config.region=north,config.word=marlin")
    (terraform.folder / "import.tf").write_text(
        f'import {{\n  to = davit_chart.rel\n  id = "{kube.namespace}/rel"\n}}\n'
    )

    assert "marlin" not in terraform.preview(app, sensitiveValues={"config": {"word": "marlin"}}).output

    plan = terraform.plan(app, {"config": {"word": "marlin"}})
    assert plan.changed_fields() == {f"ConfigMap/{kube.namespace}/settings": ["data.region"]}
    plan.run.says("data.region: removed")
    assert kube.secret("login")["password"] not in plan.run.output
    terraform.apply_saved()
    assert terraform.settled()


def test_a_saved_repair_still_applies_once_the_drift_has_been_mended_by_hand(terraform, chart, kube):
    terraform.up(chart(config_map("settings", mode="fast")))
    kube.patch("configmap/settings", {"data": {"mode": "slow"}})
    assert terraform.plan().change()["after"]["changes"]["repaired"] == [f"ConfigMap/{kube.namespace}/settings"]
    kube.patch("configmap/settings", {"data": {"mode": "fast"}})

    terraform.apply_saved()

    assert terraform.settled()
