"""A preview tells an update from a replacement, knows what the server would refuse, and admits what it cannot know."""

import base64
import json
from pathlib import Path

import pytest
import yaml

from harness.charts import config_map, deployment, job, manifest, pod, secret, service, stateful_set
from harness.tool import Unknown

RBAC = "rbac.authorization.k8s.io"

# Helm 3 installs this, and server-side apply refuses it.
SLOPPY = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, colour: blue}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: main
          image: local/busybox:{{ .Values.tag }}
          securityContext: {enabled: true, runAsUser: 1}
          env:
            - {name: MODE, value: first}
            - {name: COPY, value: $(MODE)}
            - {name: MODE, value: last}
          ports: [{containerPort: 80}, {containerPort: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: aliased}
spec:
  replicas: 0
  selector: {matchLabels: {app: aliased}}
  template:
    metadata: {labels: {app: aliased}}
    spec:
      containers:
        - name: main
          image: local/busybox:{{ .Values.tag }}
          ports: [{name: http, containerPort: 80}, {name: metrics, containerPort: 80}]
"""

GENERATED = """
{{- $authority := genCA "quiet" 365 }}
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}-generated}
stringData:
  EXTRA
  password: {{ randAlphaNum 24 | quote }}
  ca.crt: {{ $authority.Cert | quote }}
"""

REUSED = """
{{- $old := lookup "v1" "Secret" .Release.Namespace (print .Release.Name "-reused") }}
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}-reused}
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 24 | b64enc }}{{ end }}
"""


def claim_spec(size="1Gi", mode="ReadWriteOnce"):
    return {"accessModes": [mode], "resources": {"requests": {"storage": size}}}


def test_what_helm_3_lets_pass_installs_with_a_warning(terraform, chart, kube):
    app = chart(SLOPPY)

    terraform.up(app, {"tag": 1}).says("sets MODE more than once", "port 80 more than once", "securityContext.enabled")
    assert terraform.settled()
    terraform.up(app, {"tag": 2})

    aliased, web = (found["spec"]["template"]["spec"]["containers"][0] for found in kube.all("deployments"))
    assert web["env"] == [{"name": "COPY", "value": "first"}, {"name": "MODE", "value": "last"}]
    assert web["securityContext"] == {"runAsUser": 1}
    assert [port["name"] for port in aliased["ports"]] == ["http", "metrics"]
    assert web["image"] == aliased["image"] == "local/busybox:2"
    assert terraform.settled()


@pytest.mark.real_pods
@pytest.mark.parametrize("engine", ["pulumi", "terraform"])
def test_only_an_immutable_field_leads_to_a_replacement(engine, request, chart, kube, cluster_wide, tmp_path):
    volume = cluster_wide("persistentvolume", "data")

    def version(word, size, strategy):
        role = {"apiGroup": RBAC, "kind": "Role", "name": word}
        claims = [{"metadata": {"name": "data"}, "spec": claim_spec(size) | {"volumeName": volume}}]
        return chart(
            job("task", f"echo {word}", suspend=True),
            manifest(f"{RBAC}/v1", "RoleBinding", "binding", roleRef=role),
            config_map("settings", word=word),
            config_map("frozen", word=word) | {"immutable": True},
            deployment("web", replicas=0, strategy=strategy),
            stateful_set("db", volumeClaimTemplates=claims),
        )

    disk = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": str(tmp_path)}}
    # Without this, a waiting claim of another test may take the volume.
    disk["claimRef"] = {"namespace": kube.namespace, "name": "data-db-0"}
    kube.create(manifest("v1", "PersistentVolume", volume, spec=disk))
    # The scheduler may miss a binding that comes just after the pod, and then tries again only after minutes.
    kube.create(manifest("v1", "PersistentVolumeClaim", "data-db-0", spec=claim_spec("1Gi") | {"volumeName": volume}))
    kube("wait", "pvc/data-db-0", "--for=jsonpath={.status.phase}=Bound", "--timeout=120s")
    tool = request.getfixturevalue(engine)
    replaced = ["job/task", "rolebinding/binding", "configmap/frozen", "statefulset/db"]
    kept = ["configmap/settings", "deployment/web", "pod/db-0", "pvc/data-db-0"]
    tool.up(version("one", "1Gi", {}), skipAwait=["Job"])
    before = kube.uids(*replaced, *kept)

    preview = tool.preview(version("two", "2Gi", {"type": "Recreate"}), skipAwait=["Job"])
    preview.says("roleRef cannot change in place", "grow to 2Gi: PersistentVolumeClaim data-db-0")
    if engine == "pulumi":
        steps = {name.split("/")[1]: step["op"] for name, step in tool.steps().items() if "/" in name}
        assert {name for name, op in steps.items() if "replace" in op} == {"task", "binding", "frozen", "db"}
        assert steps["settings"] == steps["web"] == "update"
    tool.up().says("data-db-0 stays at 1Gi")

    assert [name for name, uid in kube.uids(*before).items() if uid == before[name]] == kept
    assert kube.get("deployment/web")["spec"]["strategy"] == {"type": "Recreate"}
    assert tool.settled()


def test_a_scaled_workload_keeps_its_size_when_it_is_rewritten_or_replaced(terraform, chart, kube):
    def version(word, strategy):
        return chart(
            deployment("rewritten", paused=True, strategy=strategy),
            stateful_set("replaced", serviceName=word, replicas=1, template=unschedulable),
        )

    unschedulable = stateful_set("replaced")["spec"]["template"]
    unschedulable["spec"]["nodeSelector"] = {"example.com/absent": "true"}
    terraform.up(version("one", {}), skipAwait=["*"])
    for name in ("deployment/rewritten", "statefulset/replaced"):
        kube("patch", name, "--field-manager=scaler", "--subresource=scale", '--patch={"spec": {"replicas": 4}}')

    terraform.up(version("two", {"type": "Recreate"}), skipAwait=["*"]).says("will be replaced")

    assert [found["spec"]["replicas"] for found in kube.all("deployments,statefulsets")] == [4, 4]
    assert terraform.settled()


def test_a_preview_reports_refusals_but_not_what_the_run_will_mend(terraform, chart, kube):
    def version(mode="ReadWriteOnce", port=80, word="one"):
        claim = manifest("v1", "PersistentVolumeClaim", "data", spec=claim_spec(mode=mode))
        return chart(claim, service("web", port), config_map("settings", word=word))

    terraform.up(version(), skipAwait=["*"])
    before = kube.all("configmaps,secrets,services,leases")

    terraform.try_preview(version(port=70000, word="two")).failed("would refuse", "Service", "70000")
    terraform.try_up(version(mode="ReadWriteMany", word="two")).failed("PersistentVolumeClaim", "could lose data")
    dependent = pod("dependent")
    dependent["spec"] |= {"serviceAccountName": "runner", "priorityClassName": kube.unique("urgent")}
    priority = manifest("scheduling.k8s.io/v1", "PriorityClass", kube.unique("urgent"), value=1)
    terraform.preview(chart(dependent, priority, manifest("v1", "ServiceAccount", "runner")))

    assert kube.all("configmaps,secrets,services,leases") == before


def test_an_unknown_value_changes_only_its_fields_and_deletes_nothing(pulumi, chart, kube):
    app = chart(
        config_map("settings", host="{{ .Values.host }}", mode="fast"),
        config_map("bystander", mode="fast"),
        f"{{{{ if eq .Values.extras `yes` }}}}\n{json.dumps(config_map('optional'))}\n{{{{ end }}}}",
    )
    pulumi.up(app, {"host": "db", "extras": "yes"})
    settings, bystander, optional = (f"rel:{kube.namespace}/{name}" for name in ("settings", "bystander", "optional"))

    pulumi.preview(app, {"host": Unknown("db"), "extras": "yes"})
    steps = pulumi.steps()
    assert list(steps[settings]["detailedDiff"]) == ["data.host"]
    assert steps[bystander]["op"] == steps[optional]["op"] == "same"

    pulumi.preview(app, {"host": "db", "extras": Unknown("yes")})
    steps = pulumi.steps()
    assert steps[optional]["op"] == "update"
    assert {step["op"] for step in steps.values()} <= {"same", "update"}


def test_generated_values_outlive_edits_and_are_renewed_on_request(terraform, chart, kube):
    def declare(app, regenerate):
        terraform.program(
            """
            resource "davit_chart" "each" {
              for_each   = { one = local.regenerate, two = "never" }
              name       = each.key
              namespace  = local.namespace
              chart      = local.chart
              regenerate = each.value
            }
            """,
            chart=app,
            regenerate=regenerate,
        )

    declare(chart(GENERATED.replace("EXTRA", ""), REUSED), "first")
    terraform.up()
    one, two, reused = map(kube.secret, ["one-generated", "two-generated", "one-reused"])
    assert not set(one.values()) & set(two.values())
    assert terraform.settled()

    edited = GENERATED.replace("EXTRA", "newcomer: {{ randAlphaNum 24 | quote }}")
    declare(chart(edited, REUSED, config_map("{{ .Release.Name }}"), version="2.0.0"), "second")
    terraform.up()

    assert two.items() < kube.secret("two-generated").items()
    assert not set(one.values()) & set(kube.secret("one-generated").values())
    assert kube.secret("one-reused") == reused
    assert terraform.settled()


def test_a_lookup_waits_for_an_earlier_resource_and_stays_secret(terraform, chart, kube):
    found = '(lookup "v1" "Secret" .Release.Namespace "login").data.word | b64dec'
    terraform.program(
        """
        resource "davit_chart" "first" {
          name      = "first"
          namespace = local.namespace
          chart     = local.first
        }
        resource "davit_chart" "second" {
          name       = "second"
          namespace  = local.namespace
          chart      = local.second
          depends_on = [davit_chart.first]
        }
        """,
        first=chart(secret("login", word="open-sesame")),
        second=chart(config_map("copy", word=f"{{{{ {found} }}}}")),
    )

    shown = terraform.up().output + terraform.state()

    assert kube.get("configmap/copy")["data"] == {"word": "open-sesame"}
    assert "open-sesame" not in shown
    assert base64.b64encode(b"open-sesame").decode() not in shown
    assert terraform.settled()


def test_capabilities_are_the_clusters_or_those_given_for_a_preview_without_one(tool, chart, kube, tmp_path):
    facts = config_map(
        "facts",
        version="is-{{ .Capabilities.KubeVersion.Minor }}",
        kind="kind-{{ .Capabilities.APIVersions.Has `apps/v1/Deployment` }}",
        addOn="add-on-{{ .Capabilities.APIVersions.Has `example.com/v9` }}",
    )
    metadata = {"apiVersion": "v2", "name": "app", "version": "1.0.0", "kubeVersion": ">=1.25.0-0"}
    app = chart(facts, files={"Chart.yaml": metadata})
    minor = json.loads(kube("get", "--raw=/version"))["minor"]
    tool.preview(app, apiVersions=["example.com/v9"]).says(f"is-{minor}", "kind-true")

    tool.env["KUBECONFIG"] = str(tmp_path / "absent")
    tool.preview(app, kubeVersion="1.27.3", apiVersions=["example.com/v9"]).says("is-27", "add-on-true")


def test_an_edited_kubeconfig_replaces_nothing(pulumi, chart, kube):
    def use(kubeconfig):
        pulumi.program(f"""
            provider = pulumi.ProviderResource("davit", "cluster", {{"kubeconfig": {json.dumps(kubeconfig)!r}}})
            chart(providers=[provider])
        """)

    kubeconfig = yaml.safe_load(Path(pulumi.env["KUBECONFIG"]).read_text())
    use(kubeconfig)
    pulumi.up(chart(config_map("settings")))

    kubeconfig["clusters"][0]["cluster"]["disable-compression"] = True
    kubeconfig["current-context"] = kubeconfig["contexts"][0]["name"] = "renamed"
    use(kubeconfig)
    pulumi.preview()

    assert {step["op"] for step in pulumi.steps().values()} == {"same"}
