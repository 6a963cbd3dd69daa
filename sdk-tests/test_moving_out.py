"""Moving a live release in from Helm, and back out."""

import json

from harness.charts import config_map, deployment, hook, job

CREDENTIALS = """
{{- $ca := genCA "ca" 365 }}
{{- $server := genSignedCert "web" nil (list "web") 365 $ca }}
{{- $password := randAlphaNum 16 }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  password: {{ $password | b64enc }}
  url: {{ printf "db://app:%s@%s" $password .Values.host | b64enc }}
  ca.crt: {{ $ca.Cert | b64enc }}
  tls.crt: {{ $server.Cert | b64enc }}
  tls.key: {{ $server.Key | b64enc }}
"""


def application(chart, journal):
    web = deployment("web", replicas=0)
    web["spec"]["template"]["metadata"]["annotations"] = {
        "checksum": '{{ include "app/templates/0.yaml" . | sha256sum }}',
        "started": "{{ now | unixEpoch }}",
    }
    settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {{ toJson .Values.settings }}\n"
    optional = "{{- if .Values.optional }}\n" + json.dumps(config_map("optional")) + "\n{{- end }}"
    hooks = [hook(event, job(event, journal.note(event), journal=journal)) for event in ("pre-install", "pre-upgrade")]
    values = {"host": "one", "optional": True, "settings": {"kept": "1", "dropped": "2"}}
    return chart(CREDENTIALS, web, settings, optional, *hooks, values=values)


def test_a_release_moves_in_from_helm_unchanged_and_back_out(tool, cli, chart, kube, journal):
    app, namespace = application(chart, journal), f"--namespace={kube.namespace}"
    cli.helm("install", "rel", app, namespace, "--no-hooks")
    names = ("secret/login", "deployment/web", "configmap/settings")
    uids, login, pods = kube.uids(*names), kube.secret("login"), kube.get("deployment/web")["spec"]

    tool.try_preview(app).failed("belongs to Helm", "adopt")
    tool.up(app, adopt=True)

    assert (kube.uids(*names), kube.secret("login"), kube.get("deployment/web")["spec"]) == (uids, login, pods)
    assert not kube.all("jobs")
    assert tool.settled()

    tool.up(app, {"host": "two", "optional": False, "settings": {"dropped": None}}, skipHooks=True)

    assert kube.secret("login") == login | {"url": f"db://app:{login['password']}@two"}
    assert kube.get("configmap/settings")["data"] == {"kept": "1"}
    assert not kube.find("configmap/optional")
    history = json.loads(cli.helm("history", "rel", namespace, "--output=json").stdout)
    assert [(entry["revision"], entry["status"]) for entry in history] == [(1, "superseded"), (2, "deployed")]
    assert json.loads(cli.helm("get", "values", "rel", namespace, "--output=json").stdout)["host"] == "two"

    cli.helm("upgrade", "rel", app, namespace, "--no-hooks", "--set=settings.kept=by-hand")
    by_hand = kube.secret("login")["password"]
    tool.up()

    assert kube.get("configmap/settings")["data"] == {"kept": "1"}
    assert kube.secret("login")["password"] == by_hand
    assert not kube.find("configmap/optional")

    cli.helm("uninstall", "rel", namespace)
    assert not any(kube.find(name) for name in names)


def test_an_imported_release_is_taken_over_by_the_next_apply(terraform, cli, chart, kube):
    app = chart(config_map("settings", password="{{ randAlphaNum 8 }}"))
    cli.helm("install", "rel", app, f"--namespace={kube.namespace}")
    before = kube.get("configmap/settings")
    terraform.declare(app)

    terraform.run(*terraform.command("import", "davit_chart.rel", f"{kube.namespace}/rel")).succeeded()
    terraform.up()

    after = kube.get("configmap/settings")
    assert (after["metadata"]["uid"], after["data"]) == (before["metadata"]["uid"], before["data"])
    assert terraform.settled()
    terraform.destroy()
    assert not kube.find("configmap/settings")
