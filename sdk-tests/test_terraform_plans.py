"""A plan shows what will change, field by field, and the apply keeps to it."""

import json
from pathlib import Path

from harness.charts import config_map, crd, deployment, hook, job, manifest, service
from harness.terraform_plan import CHART
from harness.tool import Secret, Unknown

IMAGE_FIELD = "spec.template.spec.containers[0].image"

VOLATILE = """
apiVersion: v1
kind: Secret
metadata: {name: generated}
stringData:
  password: {{ randAlphaNum 24 | quote }}
  tls.crt: {{ (genSelfSignedCert "web" nil nil 365).Cert | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: clock}
data:
  time: {{ now | date "15:04:05.000000000" | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: copy}
data:
  colour: {{ (lookup "v1" "ConfigMap" .Release.Namespace "foreign").data.colour | quote }}
"""

SHAPES = """
apiVersion: v1
kind: ConfigMap
metadata: {name: shapes}
data:
  json: {{ toJson .Values.shapes | quote }}
  large: {{ .Values.shapes.large | quote }}
"""


def test_a_new_image_tag_shows_as_that_field_and_names_the_hooks(terraform, chart, kube):
    web = deployment("web", image="local/busybox:{{ .Values.tag }}", replicas=0)
    app = chart(web, service("web"), hook("pre-upgrade", job("migrate")))
    terraform.up(app, {"tag": "1"})

    plan = terraform.plan(app, {"tag": "2"})

    migration = f"pre-upgrade: Job {kube.namespace}/migrate"
    assert plan.changed_fields() == {f"Deployment.apps/{kube.namespace}/web": [IMAGE_FIELD]}
    assert plan.change()["after"]["hooks"] == [migration]
    plan.run.says('"local/busybox:1" -> "local/busybox:2"', migration)


def test_a_hand_edit_and_a_deletion_are_all_that_the_plan_shows(terraform, chart, kube):
    terraform.up(chart(deployment("web", replicas=0), service("web"), config_map("settings", mode="fast")))
    kube("set", "image", "deployment/web", "main=local/busybox:edited")
    kube("delete", "service/web")

    assert terraform.plan().changed_fields() == {
        f"Deployment.apps/{kube.namespace}/web": [IMAGE_FIELD],
        f"Service/{kube.namespace}/web": [""],
    }
    terraform.apply_saved()

    assert kube.get("deployment/web")["spec"]["template"]["spec"]["containers"][0]["image"] == "local/busybox:1"
    assert kube.find("service/web")
    assert terraform.outputs()["revision"] == 1


def test_an_edited_template_shows_without_a_new_chart_version(terraform, chart, kube):
    app = chart(config_map("other"), files={"templates/settings.yaml": config_map("settings", mode="fast")})
    terraform.up(app)
    template = app / "templates/settings.yaml"
    template.write_text(template.read_text().replace("fast", "slow"))

    assert terraform.plan().changed_fields() == {f"ConfigMap/{kube.namespace}/settings": ["data.mode"]}
    terraform.apply_saved()

    assert kube.get("configmap/settings")["data"] == {"mode": "slow"}


def test_saved_plans_hold_with_generated_values_the_time_and_lookups(terraform, chart, kube):
    kube.create(config_map("foreign", colour="red"))
    app = chart(VOLATILE, config_map("settings", mode="{{ .Values.mode }}"))

    planned = terraform.plan(app, {"mode": "fast"}).objects()
    kube.patch("configmap/foreign", {"data": {"colour": "blue"}})
    terraform.apply_saved()

    known = {key: found for key, found in planned.items() if found}
    assert known.keys() == {f"Secret/{kube.namespace}/generated", f"ConfigMap/{kube.namespace}/settings"}
    assert planned.keys() - known.keys() == {f"ConfigMap/{kube.namespace}/{name}" for name in ("clock", "copy")}
    assert known.items() <= terraform.outputs()["resources"].items()
    assert kube.get("configmap/copy")["data"] == {"colour": "blue"}
    generated = kube.secret("generated")
    assert terraform.settled()

    terraform.plan(app, {"mode": "slow"})
    terraform.apply_saved()

    assert kube.get("configmap/settings")["data"] == {"mode": "slow"}
    assert kube.secret("generated") == generated
    assert generated["password"] not in terraform.state()
    assert kube.get("secret/generated")["data"]["password"] not in terraform.state()


def test_a_saved_plan_holds_with_a_random_object_name(terraform, chart, kube):
    plan = terraform.plan(chart(config_map("run-{{ randAlpha 8 | lower }}"), config_map("settings")))
    assert plan.objects() is None
    plan.run.says(f"{kube.namespace}/settings")

    terraform.apply_saved()

    names = [found["metadata"]["name"] for found in kube.all("configmaps")]
    assert len([name for name in names if name.startswith("run-")]) == 1
    assert terraform.settled()


def test_a_crd_and_its_custom_resource_plan_together(terraform, chart, kube):
    group = f"{kube.unique('plans')}.example.com"
    widget = manifest(f"{group}/v1", "Widget", "one", spec={"size": 1})

    plan = terraform.plan(chart(widget, files={"crds/widget.yaml": crd(group, "Widget", size="integer")}))
    assert plan.objects()[f"Widget.{group}/{kube.namespace}/one"]["spec"] == {"size": 1}
    terraform.apply_saved()

    assert kube.get(f"widgets.{group}/one")["spec"] == {"size": 1}


def test_a_saved_plan_holds_when_an_earlier_chart_adds_a_crd(terraform, chart, kube):
    group = f"{kube.unique('plans')}.example.com"

    def widget(name):
        return json.dumps(manifest(f"{group}/v1", "Widget", name, spec={"size": 1}))

    optional = f'{{{{ if .Capabilities.APIVersions.Has "{group}/v1" }}}}\n{widget("optional")}\n{{{{ end }}}}'
    terraform.program(
        """
        resource "davit_chart" "operator" {
          name      = "operator"
          namespace = local.namespace
          chart     = local.operator
        }

        resource "davit_chart" "user" {
          for_each   = local.users
          name       = each.key
          namespace  = local.namespace
          chart      = each.value
          depends_on = [davit_chart.operator]
        }
        """,
        operator=chart(files={"crds/widget.yaml": crd(group, "Widget", size="integer")}),
        users={"tests": chart(optional, config_map("settings")), "needs": chart(widget("needed"))},
    )

    plan = terraform.plan()
    assert plan.objects('davit_chart.user["tests"]') is None
    assert plan.objects('davit_chart.user["needs"]') is None
    terraform.apply_saved()

    assert {found["metadata"]["name"] for found in kube.all(f"widgets.{group}")} == {"optional", "needed"}
    assert terraform.settled()


def test_an_unknown_value_hides_only_the_objects_that_use_it(terraform, chart, kube):
    app = chart(config_map("early", mode="{{ .Values.mode }}"), config_map("late", host="{{ .Values.host }}"))

    planned = terraform.plan(app, {"mode": "fast", "host": Unknown("db.example.com")}).objects()
    assert planned[f"ConfigMap/{kube.namespace}/early"]["data"] == {"mode": "(values.mode)"}
    assert planned[f"ConfigMap/{kube.namespace}/late"] is None
    terraform.apply_saved()

    assert kube.get("configmap/late")["data"] == {"host": "db.example.com"}


def test_an_unknown_value_that_decides_the_structure_hides_all_objects(terraform, chart, kube):
    app = chart(f"{{{{ if .Values.enabled }}}}\n{json.dumps(config_map('optional'))}\n{{{{ end }}}}")

    assert terraform.plan(app, {"enabled": Unknown(True)}).objects() is None
    terraform.apply_saved()

    assert kube.find("configmap/optional")


def test_an_unknown_provider_configuration_never_falls_back_to_the_environment(terraform, chart, kube):
    # $KUBECONFIG works, so a provider that used it would plan the object.
    terraform.configure(kubeconfig=Unknown(Path(terraform.env["KUBECONFIG"])))

    plan = terraform.plan(chart(config_map("turnstile")))
    assert plan.objects() is None
    assert "turnstile" not in plan.run.output
    terraform.apply_saved()

    assert kube.find("configmap/turnstile")


def test_nulls_empty_collections_and_large_integers_reach_the_chart(terraform, chart, kube):
    large = 2**53 + 1
    shapes = {"emptyList": [], "emptyMap": {}, "large": large, "mixed": [1, "1", None, 0.5], "text": "${a} %{b}"}
    app = chart(SHAPES, values={"shapes": {"dropped": "default", "emptyList": ["default"], "kept": True}})

    terraform.up(app, {"shapes": shapes | {"dropped": None}})

    data = kube.get("configmap/shapes")["data"]
    assert json.loads(data["json"]) == shapes | {"kept": True}
    assert data["large"] == str(large)
    assert terraform.settled()


def test_a_secret_input_shows_as_a_placeholder_that_tells_when_it_changed(terraform, chart, kube):
    app = chart(
        config_map("settings", url="db://{{ .Values.password }}", mode="fast"),
        files={"templates/NOTES.txt": "Log in with {{ .Values.password }}"},
    )
    key = f"ConfigMap/{kube.namespace}/settings"

    install = terraform.up(app, sensitiveValues=Secret({"password": "first-hunter2"}))
    assert terraform.outputs()["resources"][key]["data"] == {"url": "(sensitive)", "mode": "fast"}
    assert terraform.outputs()["notes"] == "(sensitive)"

    upgrade = terraform.up(app, sensitiveValues=Secret({"password": "second-hunter2"}))
    upgrade.says("(sensitive, set in revision 2)")
    assert kube.get("configmap/settings")["data"]["url"] == "db://second-hunter2"
    assert "hunter2" not in install.output + upgrade.output + json.dumps(terraform.resources()[CHART]["resources"])


def test_a_write_only_value_reaches_the_cluster_but_not_the_state(terraform, chart, kube):
    app = chart(config_map("settings", password="{{ .Values.password }}"))

    run = terraform.up(app, sensitiveValuesWo=Secret({"password": "hunter2"}))

    assert kube.get("configmap/settings")["data"] == {"password": "hunter2"}
    assert "hunter2" not in run.output + terraform.state()
    assert terraform.settled()


def test_a_short_plan_holds_digests_and_the_summary(terraform, chart, kube):
    terraform.configure(plan_detail="summary")
    app = chart(deployment("web", image="local/busybox:{{ .Values.tag }}", replicas=0), config_map("same", text="long"))
    terraform.up(app, {"tag": "1"})

    change = terraform.plan(app, {"tag": "2"}).change()

    assert "image: local/busybox:1 -> local/busybox:2" in change["after"]["summary"]
    assert change["before"]["summary"] is None
    assert not any(shown.startswith("{") for shown in change["after"]["resources"].values())
    terraform.apply_saved()
    kube("delete", "configmap/same")
    terraform.up().says(f"repair ConfigMap/{kube.namespace}/same")
    terraform.preview().says("No changes")


def test_a_plan_that_cannot_tell_what_it_deletes_deletes_nothing(terraform, chart, kube):
    app = chart(config_map("main"), f"{{{{ if .Values.extra }}}}\n{json.dumps(config_map('extra'))}\n{{{{ end }}}}")
    terraform.up(app, {"extra": True})

    terraform.try_up(app, {"extra": Unknown(False)}).failed("Plan again then", "deletions")

    assert kube.find("configmap/extra")
    terraform.up().says("delete ConfigMap extra")
    assert not kube.find("configmap/extra")
