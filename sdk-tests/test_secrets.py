"""A secret input stays out of all that davit prints or stores, whatever the chart makes of it."""

import base64
import hashlib
import json

import pytest

from harness.terraform_plan import CHART
from harness.tool import Secret

# One for each way to pass a secret.
MARKERS = {"first": "Marker-Alpha-7391", "second": "Marker-Bravo-2846", "dbPassword": "Marker-Delta-5170"}

SPREAD = """
{{- $secrets := .Values.vault }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  annotations:
    checksum: {{ toYaml $secrets | sha256sum }}
data:
  readable: nothing-to-hide
  whole: {{ toYaml $secrets | quote }}
  {{- range $name, $secret := $secrets }}
  {{ $name }}.encoded: {{ b64enc $secret }}
  {{ $name }}.hashed: {{ sha256sum $secret }}
  {{ $name }}.printed: {{ printf "db://app:%s@db" $secret }}
  {{ $name }}.templated: {{ tpl (printf "is {{ .Values.vault.%s }}" $name) $ }}
  {{- end }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: talker}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: local/busybox:1
          command:
            - sh
            - -c
            - |
              echo last words
              {{- range $name, $secret := $secrets }}
              echo "${{ $name }}" {{ sha256sum $secret }} {{ printf "app:%s" $secret | b64enc }}
              {{- end }}
              exit {{ if eq .Values.fault "crash" }}1{{ else }}0{{ end }}
          env:
            {{- range $name, $secret := $secrets }}
            - {name: {{ $name }}, value: {{ $secret }}}
            {{- end }}
{{- $all := list }}
{{- range $secrets }}{{ $all = append $all (printf "%s %s %s" . (b64enc .) (sha256sum .)) }}{{ end }}
{{- if eq .Values.fault "render" }}{{ fail (printf "unusable: %v" $all) }}{{ end }}
{{- if eq .Values.fault "refusal" }}
---
apiVersion: v1
kind: Service
metadata: {name: refused}
spec:
  ports: [{port: 80}]
  externalIPs: {{ toJson $all }}
{{- end }}
"""

NOTES = "{{ range .Values.vault }}Log in with {{ . }} or {{ b64enc . }}. {{ end }}"


def spellings(marker):
    yield marker
    yield hashlib.sha256(marker.encode()).hexdigest()
    yield from (base64.b64encode(text.encode()).decode() for text in (marker, f"app:{marker}"))


def secret_inputs(engine, fault):
    first, second, named = ({name: marker} for name, marker in MARKERS.items())
    if engine == "pulumi":
        hidden = {name: Secret(marker) for name, marker in (first | named).items()}
        return {"values": {"fault": fault, "vault": hidden}, "sensitiveValues": {"vault": second}}
    return {
        "values": {"fault": fault, "vault": named},
        "sensitiveValues": Secret({"vault": first}),
        "sensitiveValuesWo": Secret({"vault": second}),
    }


@pytest.mark.real_pods
@pytest.mark.parametrize("engine", ["pulumi", "terraform"])
def test_a_marker_is_in_no_output_log_or_state(engine, request, chart, kube, tmp_path):
    tool = request.getfixturevalue(engine)
    app = chart(SPREAD, files={"templates/NOTES.txt": NOTES})
    log = tmp_path / "provider.log"
    tool.env |= {"TF_LOG_PROVIDER": "trace", "TF_LOG_PATH": str(log)}
    forbidden = [spelling for marker in MARKERS.values() for spelling in spellings(marker)]

    def check(run):
        texts = {"output": run.output, "state": tool.state()}
        if engine == "pulumi":
            # Pulumi's Python SDK puts every input and output in its own debug messages.
            texts["log"] = json.dumps([said for said in tool.events("diagnosticEvent") if said["severity"] != "debug"])
        else:
            # Terraform itself stores a resource's inputs, and prints those that are not marked as sensitive.
            texts["output"] = run.output.replace(f'dbPassword = "{MARKERS["dbPassword"]}"', "")
            inputs = dict.fromkeys(["values", "sensitive_values"])
            texts |= {"state": json.dumps(tool.resources().get(CHART, {}) | inputs), "log": log.read_text()}
            assert MARKERS["second"] not in tool.state()
        leaks = [(where, leak) for where, text in texts.items() for leak in forbidden if leak in text]
        assert not leaks, run.command

    check(tool.preview(app, **secret_inputs(engine, "none")).says("nothing-to-hide"))
    check(tool.up())
    settings = kube.get("configmap/settings")
    assert settings["data"]["second.templated"] == f"is {MARKERS['second']}"
    assert "nothing-to-hide" in tool.state()
    forbidden.append(settings["metadata"]["annotations"]["checksum"])

    # A hand edit that moves a secret to a field which was readable.
    kube.patch("configmap/settings", {"data": {"readable": MARKERS["first"], "first.printed": MARKERS["second"]}})
    check(tool.refresh())
    check(tool.try_preview(app, **secret_inputs(engine, "render")).failed("unusable"))
    check(tool.try_preview(app, **secret_inputs(engine, "refusal")).failed("spec.externalIPs"))
    check(tool.try_up(app, **secret_inputs(engine, "crash")).failed("last words"))
    check(tool.destroy())
