"""What a Pulumi preview shows, says and promises when something is unknown, drawn anew or secret."""

import json

from harness.charts import config_map, hook, job, secret
from harness.tool import Secret, Unknown

SETTINGS = config_map("settings", mode="{{ .Values.mode }}")
LATE_PROVIDER = """
import os
path = pulumi.Output.from_input(pulumi.UNKNOWN if pulumi.runtime.is_dry_run() else os.environ["KUBECONFIG"])
provider = pulumi.ProviderResource("davit", "late", {{"kubeconfig": path}})
chart(providers=[provider])
inputs = {{"metadata": {{"name": "alone", "namespace": "{namespace}"}}, "data": {{"a": "b"}}}}
pulumi.CustomResource("davit:core/v1:ConfigMap", "alone", inputs, pulumi.ResourceOptions(provider=provider))
options = pulumi.ResourceOptions(provider=provider, id="{namespace}/theirs")
pulumi.CustomResource("davit:core/v1:ConfigMap", "theirs", {{}}, options)
"""


def operations(pulumi):
    return {event["metadata"]["op"] for event in pulumi.events("resourcePreEvent")}


def test_a_cluster_of_the_same_run_is_previewed_from_the_chart_and_the_state(pulumi, chart, kube):
    early = hook("pre-upgrade", secret("early", token="planted-token"))
    app = chart(SETTINGS, early, secret("db", password="{{ randAlphaNum 16 }}"))
    kube.create(config_map("theirs"))
    pulumi.program(LATE_PROVIDER.format(namespace=kube.namespace))

    pulumi.preview(app, {"mode": "first"}).says("not known yet", "first", "alone")
    pulumi.up()
    pulumi.up(app, {"mode": "second"})
    password = kube.secret("db")

    run = pulumi.preview(app, {"mode": "third"}).says("compares the state", '"second" => "third"')
    assert operations(pulumi) <= {"same", "update", "read"}
    assert pulumi.steps()[f"rel:pre-hook:{kube.namespace}/early"]["op"] == "same"
    assert "planted" not in run.output
    pulumi.run(*pulumi.command("up", "--yes")).succeeded()
    assert kube.secret("db") == password
    assert "not known yet" not in pulumi.state()


def test_a_run_keeps_to_its_update_plan(pulumi, chart, kube):
    drawn = {"password": "{{ randAlphaNum 16 }}"}
    app = chart(
        SETTINGS,
        secret("db", **drawn),
        config_map("stamp", at="{{ now.UnixNano }}", sum="{{ randAlphaNum 8 | sha256sum }}"),
        hook("pre-install,pre-upgrade", secret("early", **drawn)),
        hook("pre-upgrade", job("migrate-{{ randAlpha 6 | lower }}", completions=0)),
        hook("pre-delete", secret("late", **drawn)),
        files={"templates/NOTES.txt": "{{ randAlphaNum 8 }} at {{ now.UnixNano }}"},
    )
    pulumi.env["PULUMI_EXPERIMENTAL"] = "true"

    def planned(mode, **inputs):
        pulumi.declare(app, {"mode": mode}, **inputs)
        assert "refuse" not in pulumi.run(*pulumi.command("preview", "--save-plan=plan.json")).succeeded().output
        pulumi.run(*pulumi.command("up", "--yes", "--skip-preview", "--plan=plan.json")).succeeded()
        return kube.secret("db")

    password = planned("first")
    assert planned("second") == password
    assert planned("second", regenerate="again", regenerateFields={"Secret/db": ["data.password"]}) != password


def test_a_preview_says_what_no_plan_can_hold_and_what_it_cannot_show(pulumi, chart):
    pulumi.env["PULUMI_EXPERIMENTAL"] = "true"
    pulumi.declare(chart(hook("pre-install", config_map("once-{{ randAlpha 6 | lower }}"))))
    pulumi.run(*pulumi.command("preview", "--save-plan=plan.json")).succeeded().says("will refuse this plan")

    pulumi.up(chart(SETTINGS), {"mode": "first"})
    run = pulumi.preview(chart(SETTINGS), {"mode": "second"}, sensitiveValues=Secret({"a": Unknown("b")}))
    run.says("this preview is incomplete", "`sensitiveValues`")
    run = pulumi.preview(chart(SETTINGS, secret("db", a="{{ .Values.a }}")), {"mode": "second", "a": Unknown("b")})
    assert "incomplete" not in run.says('"first" => "second"').output


def test_a_delete_hook_shows_when_it_arrives_or_changes(pulumi, chart):
    def preview(script, mode):
        hooks = [hook("pre-delete", job("farewell", script)), hook("post-delete", secret("key", key="planted-key"))]
        run = pulumi.preview(chart(SETTINGS, *hooks), {"mode": mode})
        assert "planted" not in run.output
        return run.output

    def forget_manifests():
        """Leaves the state as a davit without them has stored it."""
        state = json.loads(pulumi.state())
        for resource in state["checkpoint"]["latest"]["resources"]:
            for name in ("preDeleteManifests", "postDeleteManifests"):
                resource.get("inputs", {}).pop(name, None)
        (pulumi.folder / ".pulumi/stacks/test/test.json").write_text(json.dumps(state))

    assert "echo farewell" in preview("echo farewell", "first")
    pulumi.up()
    assert "planted" not in pulumi.state()
    for prepare in (lambda: None, forget_manifests):
        prepare()
        preview("echo farewell", "first")
        assert operations(pulumi) == {"same"}
        assert "farewell" not in preview("echo farewell", "second")
        assert "drop table" in preview("echo drop table", "first")


def test_an_export_is_known_while_its_field_stays(pulumi, chart):
    app = chart(config_map("settings", mode="{{ .Values.mode }}", port="80"))
    exports = {name: {"object": "ConfigMap", "path": f"data.{name}"} for name in ("mode", "port")}
    pulumi.up(app, {"mode": "first"}, exports=exports)

    pulumi.preview(app, {"mode": "second"}, exports=exports)

    states = [event["metadata"] for event in pulumi.events("resOutputsEvent")]
    *_, exported = (state["new"]["outputs"]["exported"] for state in states if state["type"] == "davit:index:Chart")
    assert exported["port"] == "80"
    assert exported["mode"] not in ("first", "second")


def test_an_export_beside_a_secret_one_is_secret_only_by_the_sdk(pulumi, chart):
    pulumi.program("""
        exported = chart(inputs={"exported": None}).exported
        pulumi.export("wrapped", exported["mode"])
        pulumi.export("plain", pulumi.Output.unsecret(exported["mode"]))
    """)
    exports = {"mode": {"object": "ConfigMap", "path": "data.mode"}, "key": {"object": "Secret", "path": "data.key"}}
    pulumi.preview(chart(SETTINGS, secret("db", key="planted")), {"mode": "first"}, exports=exports).says("`unsecret`")
    pulumi.up()

    resources = pulumi.resources()
    assert resources["rel"]["outputs"]["exported"]["mode"] == resources["test-test"]["outputs"]["plain"] == "first"
    assert "ciphertext" in resources["test-test"]["outputs"]["wrapped"]


def test_names_from_a_secret_are_explained_and_come_back_with_the_same_objects(pulumi, chart, kube):
    app = chart(config_map("{{ .Values.name }}"))
    pulumi.preview(app, Secret({"name": "plain"})).says("all of `values` is secret")
    pulumi.up()
    uid = kube.living("configmap/plain")

    pulumi.up(app, {"name": "plain"})

    assert operations(pulumi) == {"same"}
    assert f"rel:{kube.namespace}/plain" in pulumi.children()
    assert kube.living("configmap/plain") == uid
    assert pulumi.settled()


def test_a_rename_with_adopt_explains_its_deletions(pulumi, chart, kube):
    pulumi.up(chart(SETTINGS, hook("pre-install,pre-upgrade", config_map("early"))), {"mode": "first"})
    uids = kube.uids("configmap/settings", "configmap/early")
    pulumi.program('chart("renamed", {"name": "rel", "adopt": True})')

    pulumi.preview().says("passes from the Chart rel")
    pulumi.up()

    assert kube.uids(*uids) == uids
    assert "passes from" not in pulumi.preview().output


def test_drift_under_a_secret_key_names_only_its_map(pulumi, chart, kube):
    pulumi.program(f"""
        chart()
        data = pulumi.Output.secret({{"planted-key": "admin"}})
        inputs = {{"metadata": {{"namespace": "{kube.namespace}"}}, "data": data}}
        pulumi.CustomResource("davit:core/v1:ConfigMap", "alone", inputs)
    """)
    pulumi.up(chart(config_map("tokens", **{"{{ .Values.key }}": "admin"})), {"key": Secret("planted-key")})
    for name in ("tokens", "alone"):
        kube.patch(f"configmap/{name}", {"data": {"planted-key": "reader"}})
    pulumi.flags.append("--diff")

    shown = [pulumi.preview().says("changed in the cluster: data").output, pulumi.refresh().output, pulumi.state()]

    assert pulumi.resources()["alone"]["outputs"]["drift"] == ["data"]
    assert "planted" not in "".join([*shown, pulumi.preview().output, pulumi.up().output])
