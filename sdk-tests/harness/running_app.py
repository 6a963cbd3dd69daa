"""A chart with every kind of generated value, for the tests that take it over from another tool."""

import json
from pathlib import Path

from harness.charts import Charts, config_map, deployment, hook
from harness.kube import Kube, Object

CREDENTIALS = """
{{- $key := genPrivateKey "ecdsa" }}
{{- $ca := genCAWithKey "ca" 365 $key }}
{{- $server := genSignedCertWithKey "web" nil (list "web") 365 $ca (genPrivateKey "ecdsa") }}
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
stringData:
  cookie: {{ printf "%s=%s" .Values.cookie (randAlpha 12 | lower) }}
  {{- if .Values.optional }}
  optional: present
  {{- end }}
"""
SETTINGS = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {{ toJson .Values.settings }}\n"
# Helm 3 and Helm 4 read this with different numbers of newlines at the end.
BANNER = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: banner}\ndata:\n  text: |+\n    hello\n"
# Values that change a setting, and drop an object and two fields.
SLIMMER = {"host": "two", "optional": False, "settings": {"dropped": None}}


def application(chart: Charts, *more: Object | str) -> Path:
    """Its hooks leave a ConfigMap that is named after their event."""
    web = deployment("web", replicas=0)
    web["spec"]["template"]["metadata"]["annotations"] = {
        "checksum": '{{ include "app/templates/0.yaml" . | sha256sum }}',
        "started": "{{ now | unixEpoch }}",
    }
    optional = "{{- if .Values.optional }}\n" + json.dumps(config_map("optional")) + "\n{{- end }}"
    hooks = [hook(event, config_map(event)) for event in ("pre-install", "post-install", "pre-upgrade")]
    values = {"host": "one", "cookie": "id", "optional": True, "settings": {"kept": "1", "dropped": "2"}}
    return chart(CREDENTIALS, web, SETTINGS, BANNER, optional, *hooks, *more, values=values)


def snapshot(kube: Kube) -> Object:
    """What taking the release over must not change. A hook or a second object would add a name, a restart a spec."""
    found = kube.all("configmaps,secrets,deployments")
    return {
        f"{it['kind']}/{it['metadata']['name']}": (it["metadata"]["uid"], it.get("data"), it.get("spec"))
        for it in found
        if not it["metadata"]["name"].startswith(("davit.", "sh.helm.", "kube-root-ca"))
    }


def assert_slimmer(kube: Kube, login: dict[str, str]) -> None:
    """Checks that `SLIMMER` has been applied as an upgrade, and that the rest of `login` is as it was."""
    kept = {name: value for name, value in login.items() if name != "optional"}
    assert kube.secret("login") == kept | {"url": f"db://app:{login['password']}@two"}
    assert kube.get("configmap/settings")["data"] == {"kept": "1"}
    names = kube.names("configmaps")
    assert "pre-upgrade" in names
    assert not names & {"optional", "pre-install", "post-install"}
