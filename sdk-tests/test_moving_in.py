"""Taking over what Helm, `helm_release` or pulumi-kubernetes has installed."""

import json
import ssl

import pytest

from harness.charts import config_map, deployment, hook, manifest, service
from harness.cli import PEERS
from harness.helm import Helm
from harness.running_app import SLIMMER, application, assert_slimmer, snapshot
from harness.tool import RELEASE

HELM_PROVIDER = "registry.terraform.io/hashicorp/helm"


@pytest.mark.parametrize(("engine", "version"), [("pulumi", 3), ("terraform", 4)])
def test_a_helm_release_moves_in_unchanged_and_can_then_lose_fields(engine, version, request, cli, chart, kube):
    tool, helm = request.getfixturevalue(engine), Helm(cli, kube, version)
    app = application(chart, config_map("run-{{ randAlphaNum 6 | lower }}"))
    helm("install", app, "--no-hooks")
    before, login = snapshot(kube), kube.secret("login")

    tool.try_up(app).failed("belongs to Helm", "adopt")
    assert not any(name.startswith("davit.") for name in kube.names("secrets"))
    tool.up(app, adopt=True)

    assert snapshot(kube) == before
    assert helm.history() == [(1, "deployed")]
    assert tool.settled()

    tool.up(app, SLIMMER)

    assert_slimmer(kube, login)
    assert helm.history() == [(1, "superseded"), (2, "deployed")]
    # A `helm rollback` would write this.
    assert helm("get manifest").objects()["login"]["data"] == kube.get("secret/login")["data"]


def test_values_that_change_while_moving_in_take_effect_and_restart_the_pods(terraform, cli, chart, kube):
    app = application(chart)
    Helm(cli, kube, 4)("install", app, "--no-hooks")
    login, pods = kube.secret("login"), kube.get("deployment/web")["spec"]["template"]

    terraform.up(app, SLIMMER, adopt=True).says("/data/tls.crt of Secret", "stay as they are live")

    assert_slimmer(kube, login)
    assert kube.get("deployment/web")["spec"]["template"] != pods


LOOKED_UP = """
{{- define "token" }}
{{- $live := lookup "v1" "Secret" .Release.Namespace "token" | dig "data" "token" "" }}
{apiVersion: v1, kind: Secret, metadata: {name: token}, data: {token: {{ $live | default (randAlpha 9 | b64enc) }}}}
{{- end }}
{{- include "token" . }}
"""


def test_a_moved_block_takes_the_place_of_a_helm_release(terraform, chart, kube):
    # Helm's checksum is of another token than the Secret has, as each `include` draws anew.
    reader = deployment("reader", replicas=0)
    reader["spec"]["template"]["metadata"]["annotations"] = {"sum": '{{ include "token" . | sha256sum }}'}
    app = application(chart, LOOKED_UP, reader)
    (plugins,) = (PEERS / "plugins" / HELM_PROVIDER).glob("*/*")
    terraform.override(HELM_PROVIDER, plugins)
    terraform.env["KUBE_CONFIG_PATH"] = terraform.env["KUBECONFIG"]
    # Providers are required once for a module, or in an override file.
    required = f'terraform {{\n  required_providers {{\n    helm = {{ source = "{HELM_PROVIDER}" }}\n  }}\n}}\n'
    (terraform.folder / "helm_override.tf").write_text(required)
    terraform.program(
        """
        resource "helm_release" "old" {
          name             = "rel"
          namespace        = local.namespace
          chart            = local.chart
          disable_webhooks = true
          wait             = false
        }
        """,
        chart=str(app),
    )
    terraform.up()
    before, login = snapshot(kube), kube.secret("login")

    (terraform.folder / "moved.tf").write_text("moved {\n  from = helm_release.old\n  to = davit_chart.rel\n}\n")
    assert terraform.plan(app).changed_fields().get(f"Secret/{kube.namespace}/token") is None
    terraform.apply_saved().says("0 added, 1 changed, 0 destroyed")

    assert snapshot(kube) == before
    assert set(terraform.resources()) == {"davit_chart.rel"}
    terraform.up(app, SLIMMER)
    assert_slimmer(kube, login)


def test_an_imported_release_is_taken_over_by_the_next_apply(terraform, cli, chart, kube):
    app, helm = chart(config_map("settings", password="{{ randAlphaNum 8 }}")), Helm(cli, kube, 4)
    helm("install", app)
    before = snapshot(kube)
    terraform.declare(app)

    terraform.run(*terraform.command("import", "davit_chart.rel", f"{kube.namespace}/rel")).succeeded()
    terraform.up()

    assert snapshot(kube) == before
    assert terraform.settled()
    # Helm 4 installed this server-side, and would now meet davit's field manager if it went on that way.
    helm("upgrade", app)
    terraform.destroy()
    assert not snapshot(kube)


def test_a_release_that_helm_left_unfinished_moves_in_as_an_upgrade(terraform, cli, chart, kube):
    helm = Helm(cli, kube, 3)
    kept = [config_map("settings", password="{{ randAlphaNum 8 }}")]
    kept += [hook(event, config_map(event)) for event in ("pre-install", "pre-upgrade")]
    helm("install", chart(*kept), "--no-hooks")
    broken = chart(*kept, config_map("abandoned"), service("refused", port=0))
    helm.attempt("upgrade", broken, "--no-hooks").failed("UPGRADE FAILED")
    helm.restate(2, "pending-upgrade", 3)
    helm.attempt("upgrade", broken).failed("another operation")
    before = snapshot(kube)
    assert "ConfigMap/abandoned" in before

    terraform.up(chart(*kept), adopt=True)

    assert kube.get("configmap/settings")["data"] == before["ConfigMap/settings"][1]
    assert kube.names("configmaps") == {"settings", "pre-upgrade"}
    assert helm.history() == [(1, "superseded"), (2, "failed"), (3, "superseded"), (4, "deployed")]


def test_objects_that_were_applied_as_by_pulumi_kubernetes_move_in(terraform, cli, chart, kube):
    limits = {"limits": [{"type": "Pod", "max": {"cpu": "0.5"}}]}
    app = application(chart, manifest("v1", "LimitRange", "respelt", spec=limits))
    objects = cli.helm("template", RELEASE, app, "--no-hooks").objects()
    # As in its client-side mode, and then as in its default one.
    kube("create", "--field-manager=pulumi-kubernetes", "--filename=-", stdin=json.dumps(objects.pop("login")))
    others = "\n".join(map(json.dumps, objects.values()))
    kube("apply", "--server-side", "--field-manager=pulumi-kubernetes-1a2b3c4d", "--filename=-", stdin=others)
    # As by a `ConfigMapPatch`.
    patch = json.dumps(config_map("settings", patched="yes"))
    kube("apply", "--server-side", "--field-manager=pulumi-kubernetes-5e6f7a8b", "--filename=-", stdin=patch)
    before, login = snapshot(kube), kube.secret("login")

    terraform.up(app, adopt=True)

    assert snapshot(kube) == before
    assert Helm(cli, kube, 3).history() == [(1, "deployed")]

    terraform.up(app, SLIMMER)

    assert kube.get("configmap/settings")["data"]["patched"] == "yes"
    kube.patch("configmap/settings", {"data": {"patched": None}})
    assert_slimmer(kube, login)


def test_a_certificate_is_made_anew_if_the_move_adds_a_host_name(terraform, cli, chart, kube):
    template = """{{- $made := genSelfSignedCertWithKey "web" nil .Values.hosts 365 (genPrivateKey "ecdsa") }}
{apiVersion: v1, kind: Secret, metadata: {name: tls}, data: {crt: {{ b64enc $made.Cert }}}}"""
    app = chart(template, values={"hosts": ["old.test"]})
    Helm(cli, kube, 4)("install", app)

    terraform.up(app, {"hosts": ["old.test", "new.test"]}, adopt=True)

    assert b"new.test" in ssl.PEM_cert_to_DER_cert(kube.secret("tls")["crt"])
