"""A change shows when something that the chart sets has changed, and only then."""

import json

from harness.charts import config_map, deployment, hook, job, manifest, secret, service
from harness.process import eventually

# The server drops, fills in or respells much of this.
NOISY = """
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, annotations: null, creationTimestamp: null}
data: {mode: fast}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: ClusterIP
  clusterIP: ""
  selector: {app: web}
  ports: [{name: http, port: 80, nodePort: null}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web}
spec:
  serviceName: web
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {creationTimestamp: null, labels: {app: web}}
    spec:
      hostNetwork: false
      affinity: {nodeAffinity: null, podAffinity: null}
      tolerations: []
      containers:
        - name: main
          image: local/busybox:1
          env: [{name: EMPTY, value: ""}]
          resources: {limits: {cpu: 0.5, memory: 1024Mi}, requests: {}}
        - name: side
          image: local/busybox:1
          resources: {limits: {cpu: 1000m}, requests: {cpu: 1}}
          readinessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 0}
  volumeClaimTemplates:
    - metadata: {name: data, creationTimestamp: null}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
"""

GENERATED = """
apiVersion: v1
kind: Secret
metadata: {name: generated}
stringData:
  password: {{ randAlphaNum 24 | quote }}
  ca.crt: {{ (genCA "quiet" 365).Cert | quote }}
"""


def test_nulls_defaults_and_unit_spellings_are_no_change(tool, chart):
    tool.up(chart(NOISY))

    assert tool.settled()


def test_generated_values_stay_put_across_runs_and_upgrades(tool, chart, kube):
    app = chart(GENERATED)
    tool.up(app)
    before = kube.secret("generated")
    assert tool.settled()

    tool.up(app, {"unused": 1})

    assert kube.secret("generated") == before


def test_a_hand_edit_shows_and_is_undone_without_running_hooks(tool, chart, kube):
    tool.up(chart(config_map("settings", mode="fast"), hook("pre-install,pre-upgrade", job("migrate"))))
    migration = kube.uids("job/migrate")
    kube.patch("configmap/settings", {"data": {"mode": "slow"}})

    assert not tool.settled()
    tool.up()

    assert kube.get("configmap/settings")["data"] == {"mode": "fast"}
    assert kube.uids("job/migrate") == migration
    assert tool.settled()


def test_a_deleted_object_shows_and_is_put_back(tool, chart, kube):
    tool.up(chart(config_map("settings", mode="fast")))
    kube("delete", "configmap/settings")

    assert not tool.settled()
    tool.up()

    assert kube.get("configmap/settings")["data"] == {"mode": "fast"}


def test_fields_that_others_add_are_no_change(tool, chart, kube):
    tool.up(chart(config_map("settings", mode="fast")))
    kube.patch("configmap/settings", {"metadata": {"labels": {"team": "web"}}, "data": {"extra": "1"}})

    assert tool.settled()


def test_a_job_that_its_ttl_removed_is_no_change(tool, chart, kube):
    tool.up(chart(job("vanishing", ttlSecondsAfterFinished=0)))
    eventually(lambda: not kube.find("job/vanishing"), "the Job to be collected")

    assert tool.settled()


def test_what_controllers_fill_in_is_no_change_and_outlives_an_upgrade(terraform, chart, kube, cluster_wide):
    webhooks = cluster_wide("validatingwebhookconfiguration", "injected")
    role, part = cluster_wide("clusterrole", "aggregate"), cluster_wide("clusterrole", "part")
    webhook = {
        "name": "idle.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"caBundle": "", "service": {"name": "web", "namespace": kube.namespace}},
    }
    rule = {"apiGroups": ["example.com"], "resources": ["widgets"], "verbs": ["get"]}
    aggregation = {"clusterRoleSelectors": [{"matchLabels": {"part-of": role}}]}
    rbac = "rbac.authorization.k8s.io/v1"
    objects = [
        manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", webhooks, webhooks=[webhook]),
        manifest(rbac, "ClusterRole", role, aggregationRule=aggregation, rules=[]),
        secret("certificate", key=""),
        config_map("leader", holder=""),
        deployment("web", replicas=2, paused=True),
    ]
    for target in objects:
        target["metadata"]["labels"] = {"round": "{{ .Values.round }}"}
    app = chart(*objects)
    terraform.up(app, {"round": "one"})

    kube.create(manifest(rbac, "ClusterRole", part, rules=[rule]))
    kube("label", "clusterrole", part, f"part-of={role}")
    injection = {"webhooks": [{"name": webhook["name"], "clientConfig": {"caBundle": "Y2E="}}]}
    kube("patch", "validatingwebhookconfiguration", webhooks, "--patch", json.dumps(injection))
    kube.patch("secret/certificate", {"stringData": {"key": "issued"}})
    kube("patch", "configmap/leader", "--field-manager=elector", '--patch={"data": {"holder": "a"}}')
    kube("patch", "deployment/web", "--field-manager=scaler", "--subresource=scale", '--patch={"spec":{"replicas":6}}')
    eventually(lambda: kube.get(f"clusterrole/{role}")["rules"], "the rules to be aggregated")
    assert terraform.settled()
    terraform.up(app, {"round": "two"})

    assert kube.get(f"validatingwebhookconfiguration/{webhooks}")["webhooks"][0]["clientConfig"]["caBundle"] == "Y2E="
    assert kube.get(f"clusterrole/{role}")["rules"] == [rule]
    assert kube.secret("certificate") == {"key": "issued"}
    assert kube.get("configmap/leader")["data"] == {"holder": "a"}
    assert kube.get("deployment/web")["spec"]["replicas"] == 6
    assert terraform.settled()


def test_hand_edits_that_a_merge_cannot_undo_are_repaired_unless_ignored(terraform, chart, kube):
    app = chart(
        service("web", 80),
        deployment("web", replicas=0, paused=True),
        manifest("networking.k8s.io/v1", "NetworkPolicy", "deny", spec={"podSelector": {}}),
        config_map("settings", tuned="1", mode="{{ .Values.mode }}"),
    )
    ignored = {"ConfigMap/settings": ["data.tuned"]}
    terraform.up(app, {"mode": "fast"}, ignoreFields=ignored)
    address = kube.get("service/web")["spec"]["clusterIP"]
    kube.patch("service/web", {"spec": {"ports": [{"port": 81}], "selector": {"extra": "label"}}})
    kube.patch("networkpolicy/deny", {"spec": {"podSelector": {"matchLabels": {"only": "these"}}}})
    kube("scale", "deployment/web", "--replicas=3")
    kube.patch("configmap/settings", {"data": {"tuned": "2"}})

    changed = terraform.plan().changed_fields()
    assert {key.split("/")[0] for key in changed} == {"Service", "Deployment.apps", "NetworkPolicy.networking.k8s.io"}
    assert changed[f"Deployment.apps/{kube.namespace}/web"] == ["spec.replicas"]
    terraform.apply_saved()

    repaired = kube.get("service/web")["spec"]
    assert [port["port"] for port in repaired["ports"]] == [80]
    assert (repaired["selector"], repaired["clusterIP"]) == ({"app": "web"}, address)
    assert kube.get("deployment/web")["spec"]["replicas"] == 0
    assert kube.get("networkpolicy/deny")["spec"]["podSelector"] == {}

    terraform.up(app, {"mode": "slow"}, ignoreFields=ignored)
    assert kube.get("configmap/settings")["data"] == {"tuned": "2", "mode": "slow"}
    assert terraform.settled()


def test_what_a_person_adds_to_a_pod_or_a_service_is_drift_and_a_controllers_addition_stays(tool, chart, kube):
    def add(manager, variable):
        containers = [{"name": "main", "env": [{"name": variable, "value": "swordfish"}]}]
        patch = json.dumps({"spec": {"template": {"spec": {"containers": containers}}}})
        kube("patch", "deployment/web", f"--field-manager={manager}", "--patch", patch)

    tool.up(chart(deployment("web", replicas=0), service("web")))
    add("Reloader", "RELOADED")
    assert tool.settled()
    add("some-dashboard", "ADDED")
    kube.patch("deployment/web", {"spec": {"template": {"spec": {"hostNetwork": True}}}})
    kube.patch("service/web", {"spec": {"type": "NodePort"}})

    assert "swordfish" not in tool.refresh().output + tool.up().says("repair").output

    pod = kube.get("deployment/web")["spec"]["template"]["spec"]
    assert [variable["name"] for variable in pod["containers"][0]["env"]] == ["RELOADED"]
    assert "hostNetwork" not in pod
    assert kube.get("service/web")["spec"]["type"] == "ClusterIP"
    assert tool.settled()


def test_an_ignored_count_stays_when_it_leaves_the_chart(terraform, chart, kube):
    web, ignored = deployment("web", replicas=2), {"Deployment/web": ["spec.replicas"]}
    terraform.up(chart(web), ignoreFields=ignored)

    del web["spec"]["replicas"]
    terraform.up(chart(web), ignoreFields=ignored)

    assert kube("get", "deployment/web", "--output=jsonpath={.spec.replicas}") == "2"
