"""Installing with values A and upgrading to B gives the same live objects as installing with B."""

import random

import pytest

from harness.upgrade_law import Trial, unexplained

SEED = 1
APPS = 4
# Each app has one of the choices for each switch. A number or a text is put into the templates as it is.
SWITCHES = {
    **dict.fromkeys(
        ["account", "annotations", "labels", "env", "secondPort", "resources", "security", "tolerations", "sidecar"],
        (False, True),
    ),
    "replicas": (None, 2, "autoscaler"),
    "service": (
        {},
        {"type": "ClusterIP", "internalTrafficPolicy": "Local"},
        {"type": "NodePort"},
        {"type": "NodePort", "externalTrafficPolicy": "Local"},
        {"type": "LoadBalancer", "externalTrafficPolicy": "Local"},
        {"type": "LoadBalancer", "allocateLoadBalancerNodePorts": False},
    ),
    "affinity": (None, "ClientIP"),
    "strategy": (None, {"type": "Recreate"}, {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2}}),
    "probe": (None, {"exec": {"command": ["true"]}}, {"tcpSocket": {"port": 80}}, {"httpGet": {"port": 80}}),
    "volume": (None, {"emptyDir": {}}, {"configMap": {"name": "settings"}}, {"secret": {"secretName": "generated"}}),
    "mode": ({"value": "fast"}, {"valueFrom": {"configMapKeyRef": {"name": "settings", "key": "mode"}}}),
}

SHARED = """
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {mode: slow}
---
apiVersion: v1
kind: Secret
metadata: {name: generated}
stringData: {password: {{ randAlphaNum 24 | quote }}}
"""

APP = """
{{- range $name, $app := .Values.apps }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  {{ if .annotations }}annotations: {example.com/team: shop}{{ end }}
  {{ if .labels }}labels: {tier: web}{{ end }}
spec:
  {{ if eq (toString .replicas) "2" }}replicas: 2{{ end }}
  {{ with .strategy }}strategy: {{ toJson . }}{{ end }}
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata:
      labels: {app: {{ $name }}{{ if .labels }}, tier: web{{ end }}}
      {{ if .annotations }}annotations: {example.com/scrape: "true"}{{ end }}
    spec:
      terminationGracePeriodSeconds: 0
      {{ if .account }}serviceAccountName: {{ $name }}{{ end }}
      {{ if .security }}securityContext: {runAsUser: 1000}{{ end }}
      {{ if .tolerations }}tolerations: [{key: spare, operator: Exists}]{{ end }}
      {{ with .volume }}volumes: [{{ merge (dict "name" "files") . | toJson }}]{{ end }}
      containers:
        - name: main
          image: local/busybox:1
          command: [sleep, "86400"]
          ports: [{{ if .secondPort }}{name: metrics, containerPort: 9090}, {{ end }}{name: http, containerPort: 80}]
          env:
            {{ if .env }}- {name: FIRST, value: "1"}{{ end }}
            - {{ merge (dict "name" "MODE") .mode | toJson }}
          {{ with .probe }}livenessProbe: {{ merge (dict "initialDelaySeconds" 3600) . | toJson }}{{ end }}
          {{ if .volume }}volumeMounts: [{name: files, mountPath: /files}]{{ end }}
          {{ if .resources }}resources: {requests: {cpu: 1m}, limits: {memory: 64Mi}}{{ end }}
          {{ if .security }}securityContext: {capabilities: {drop: [ALL]}}{{ end }}
        {{ if .sidecar }}- {name: side, image: "local/busybox:1", command: [sleep, "86400"]}{{ end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  {{ if .annotations }}annotations: {example.com/team: shop}{{ end }}
spec:
  {{- range $field, $value := .service }}
  {{ $field }}: {{ $value }}
  {{- end }}
  {{ with .affinity }}sessionAffinity: {{ . }}{{ end }}
  selector: {app: {{ $name }}}
  ports: [{{ if .secondPort }}{name: metrics, port: 9090}, {{ end }}{name: http, port: 80}]
{{- if .account }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}}
{{- end }}
{{- if eq (toString .replicas) "autoscaler" }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: {{ $name }}}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  maxReplicas: 3
{{- end }}
{{- end }}
"""


def sample(seed):
    """Two cases, between which every switch of every app changes."""
    draw = random.Random(seed)
    cases = {"a": {"apps": {}}, "b": {"apps": {}}}
    for index in range(APPS):
        for switch, choices in SWITCHES.items():
            for values, choice in zip(cases.values(), draw.sample(choices, 2), strict=True):
                values["apps"].setdefault(f"app{index}", {})[switch] = choice
    return cases


def test_upgrades_end_as_installs_do(tmp_path, kube, env, chart):
    # Readiness has its own tests, and only the simulated node gives a load balancer its address.
    unawaited = ["Deployment", "Service", "HorizontalPodAutoscaler"]
    trial = Trial(tmp_path, kube, env, chart(SHARED, APP), skipAwait=unawaited)
    outcomes = trial.both_ways(sample(SEED))
    assert not any(outcome.untested for outcome in outcomes), outcomes[0].untested
    faults = [f"{outcome.start} to {outcome.end}: {fault}" for outcome in outcomes for fault in outcome.faults]
    assert not faults, "\n".join(faults)


def port(**fields):
    return {"Service/shop/web": {"kind": "Service", "spec": {"ports": [{"port": 80, **fields}]}}}


def password(text, **metadata):
    return {"Secret/shop/db": {"kind": "Secret", "metadata": metadata, "data": {"password": text}}}


@pytest.mark.parametrize(
    ("upgraded", "installed", "renders", "status", "broken"),
    [
        (port(nodePort=1), port(nodePort=2), [port(), port()], "", []),
        (port(nodePort=1), port(), [port(), port()], "", ["spec.ports[0].nodePort"]),
        (port(nodePort=1), port(nodePort=2), [port(nodePort="2")] * 2, "", ["spec.ports[0].nodePort"]),
        (password("a"), password("b"), [password("c"), password("d")], "", []),
        (password("a"), password("b"), [password("b"), password("b")], "", ["data.password"]),
        (password("a"), {}, [{}, {}], "Secret shop/db  kept, as it is in use", []),
        (password("a"), {}, [{}, {}], "Secret shop/db2  kept, as it is in use", [""]),
        (password("a", annotations={"helm.sh/resource-policy": "keep"}), {}, [{}, {}], "", []),
        ({}, password("a"), [{}, {}], "Secret shop/db  kept, as it is in use", [""]),
    ],
)
def test_only_allocated_generated_and_kept_things_may_differ(upgraded, installed, renders, status, broken):
    assert [found.field for found in unexplained(upgraded, installed, renders, status)] == broken
