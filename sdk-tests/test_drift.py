"""A change shows when something that the chart sets has changed, and only then."""

from harness.charts import config_map, hook, job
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
