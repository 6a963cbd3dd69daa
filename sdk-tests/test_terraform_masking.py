"""Terraform does not say which of `values` are sensitive, so their text shows only in public fields."""

import base64
import gzip
import json

from harness.charts import config_map, hook
from harness.terraform_plan import CHART
from harness.tool import Secret, Unknown

FIRST, SECOND, TOKEN = "swordfish", "marlinspike", "sk_made_up_9fK2mQ8zLw4Rt7Yb1Nc6Vd3H"
SETTINGS = """
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  file: {{ toYaml .Values.app | quote }}
  encoded: {{ .Values.app.url | b64enc }}
"""
NOTES = {"templates/NOTES.txt": "Connect to {{ .Values.app.url }}"}
FILE = "level: (values.app.level)\nstripe: (values.app.stripe)\nurl: (values.app.url)"


def url(password):
    return f"postgres://app:{password}@db/app"


def values(password):
    return {"app": {"level": "debug", "stripe": Secret(TOKEN), "url": Secret(url(password))}}


def leaks(terraform, *runs):
    computed = terraform.resources()[CHART] | {"values": None}
    text = json.dumps(computed) + "".join(run.output for run in runs)
    encoded = [base64.b64encode(url(password).encode()).decode() for password in (FIRST, SECOND)]
    return [secret for secret in (FIRST, SECOND, TOKEN, *encoded) if secret in text]


def test_a_secret_in_values_is_masked_and_the_text_around_it_shows(terraform, chart, kube):
    migration = hook("pre-install,pre-upgrade", config_map("migration", target="{{ .Values.app.url }}"))
    app = chart(SETTINGS, migration, files=NOTES)
    key = f"ConfigMap/{kube.namespace}/settings"

    install = terraform.up(app, values(FIRST))

    assert terraform.outputs()["resources"][key]["data"] == {"file": FILE, "encoded": "(values.app.url)"}
    assert terraform.outputs()["notes"] == "Connect to (values.app.url)"
    assert url(FIRST) in kube.get("configmap/settings")["data"]["file"]
    assert not leaks(terraform, install)
    assert terraform.settled()

    upgrade = terraform.up(app, values(SECOND)).says(
        "(set in revision 2)", "data.encoded: new text from (values.app.url)"
    )
    kube.patch("configmap/settings", {"data": {"file": f"url: {url(FIRST)}"}})
    assert not leaks(terraform, upgrade, terraform.refresh().says("(sensitive, changed in the cluster)"))


def test_public_values_show_without_a_new_revision(terraform, chart, kube):
    app = chart(SETTINGS)
    terraform.up(app, values(FIRST))

    terraform.up(app, values(FIRST), publicValues=["app.level"])

    assert terraform.settled()
    outputs = terraform.outputs()
    assert outputs["resources"][f"ConfigMap/{kube.namespace}/settings"]["data"]["file"].startswith("level: debug\n")
    assert outputs["revision"] == 1


def test_a_secret_that_is_not_known_in_the_plan_is_masked_on_apply(terraform, chart):
    given = {"app": {"level": "debug", "stripe": Secret(TOKEN), "url": Unknown(Secret(url(FIRST)))}}

    terraform.up(chart(SETTINGS, config_map("other", key="{{ .Values.app.stripe }}"), files=NOTES), given)

    assert not leaks(terraform)
    assert terraform.settled()


def forget_masking(terraform, kube):
    """Leaves the record and the state as a version of davit did that masked nothing in `values`."""
    (part,) = (f"secret/{name}" for name in kube.names("secrets") if "davit.revision." in name)
    revision = json.loads(gzip.decompress(base64.b64decode(kube.get(part)["data"]["part"])))
    (settings,) = revision["objects"]
    del revision["is_masked"], revision["notes_stand_in"], settings["stand_ins"]
    settings["manifest"]["marks"], revision["notes"]["marks"], revision["secrets"] = {}, {}, []
    stored = kube.get(part)
    stored["data"]["part"] = base64.b64encode(gzip.compress(json.dumps(revision).encode())).decode()
    kube("replace", "--force", "--filename=-", stdin=json.dumps(stored))

    state = json.loads(terraform.state())
    attributes = state["resources"][0]["instances"][0]["attributes"]
    shown = json.dumps(settings["manifest"]["value"], separators=(",", ":"))
    attributes |= {"resources": dict.fromkeys(attributes["resources"], shown), "notes": revision["notes"]["value"]}
    state["resources"][0]["instances"][0]["schema_version"] = 1
    (terraform.folder / "terraform.tfstate").write_text(json.dumps(state))


def test_what_an_earlier_version_stored_in_the_clear_is_masked_without_a_change(terraform, chart, kube):
    app = chart(SETTINGS, files=NOTES)
    terraform.up(app, values(FIRST))
    forget_masking(terraform, kube)
    assert len(leaks(terraform)) == 3

    assert terraform.settled()
    assert not leaks(terraform, terraform.refresh())
    assert terraform.outputs()["resources"][f"ConfigMap/{kube.namespace}/settings"]["data"]["file"] == FILE
    assert not leaks(terraform, terraform.up(app, values(SECOND)))
    assert terraform.outputs()["revision"] == 2


def test_a_name_that_derives_from_a_secret_is_in_no_log(terraform, chart, tmp_path):
    log = tmp_path / "provider.log"
    terraform.env |= {"TF_LOG_PROVIDER": "info", "TF_LOG_PATH": str(log)}
    names = (config_map(name + "-{{ .Values.tenant }}", a="b") for name in ("settings", "before", "after"))
    app = chart(next(names), hook("pre-install", next(names)), hook("pre-delete", next(names)))

    runs = terraform.up(app, sensitiveValuesWo=Secret({"tenant": FIRST})), terraform.destroy()

    assert "ConfigMap" in log.read_text()
    assert FIRST not in log.read_text() + "".join(run.output for run in runs)


def test_a_placeholder_in_values_is_refused(terraform, chart, kube):
    terraform.try_up(chart(SETTINGS), {"app": {"url": url("(sensitive)")}}).failed("app.url", "placeholder")

    assert not kube.find("configmap/settings")


def test_the_summary_does_not_make_the_cli_quote_the_configuration(terraform, chart, kube):
    release = {"name": "rel", "namespace": kube.namespace, "chart": str(chart(config_map("settings")))}
    release |= {"sensitive_values": {"token": TOKEN}, "trigger": "${timestamp()}"}
    (terraform.folder / "main.tf.json").write_text(json.dumps({"resource": {"davit_chart": {"rel": release}}}))

    assert TOKEN not in terraform.preview().says("Summary from davit", f"with {CHART}").output
