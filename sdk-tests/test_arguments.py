"""The arguments of `helm_release` on `davit_chart`, and the chart that a release has after it has moved in."""

import base64
import json
import re

from harness.charts import annotated, claim, config_map, deployment, hook, job
from harness.cli import PEERS
from harness.helm import Helm
from harness.terraform_tool import SOURCE
from harness.tool import ROOT, Unknown

HELM_PROVIDER = "registry.terraform.io/hashicorp/helm"
PASSWORD = "Zq8xK2mP9vLw"


def use_helm_provider(terraform):
    (plugins,) = (PEERS / "plugins" / HELM_PROVIDER).glob("*/*")
    terraform.override(HELM_PROVIDER, plugins)
    terraform.env["KUBE_CONFIG_PATH"] = terraform.env["KUBECONFIG"]
    required = f'terraform {{\n  required_providers {{\n    helm = {{ source = "{HELM_PROVIDER}" }}\n  }}\n}}\n'
    (terraform.folder / "helm_override.tf").write_text(required)


def samples(attribute):
    """Values of an attribute's type, with every nested attribute set."""
    if nested := attribute.get("nested_type"):
        fields = {name: "string" if name == "type" else samples(it)[0] for name, it in nested["attributes"].items()}
        return [fields if nested["nesting_mode"] == "single" else [fields]]
    kind = attribute["type"]
    return [["a: b"]] if isinstance(kind, list) else {"bool": [True, False], "number": [7], "string": ["text"]}[kind]


def test_every_argument_of_the_helm_provider_passes_or_is_refused_with_advice(terraform):
    use_helm_provider(terraform)
    schemas = terraform.document("providers schema")["provider_schemas"]
    theirs = schemas[HELM_PROVIDER]["resource_schemas"]["helm_release"]["block"]
    ours = schemas[SOURCE]["resource_schemas"]["davit_chart"]["block"]["attributes"]
    arguments = {name: it for name, it in theirs["attributes"].items() if it.get("optional") or it.get("required")}
    blocks = {
        f"{name}-{index}": {"name": "rel", "chart": "app", name: value}
        for name, attribute in arguments.items()
        for index, value in enumerate(samples(attribute))
    }
    (terraform.folder / "main.tf.json").write_text(json.dumps({"resource": {"davit_chart": blocks}}, indent=1))

    output = terraform.run(*terraform.command("validate")).output

    assert len(arguments) > 40
    assert "block_types" not in theirs
    assert set(re.findall("Error: (.*)", output)) == {"Cannot use these arguments"}
    assert set(re.findall(r"with davit_chart\.(\S+),", output)) == {"recreate_pods-0", "reuse_values-0", "timeouts-0"}
    assert [name for name, it in arguments.items() if it.get("sensitive") and not ours[name].get("sensitive")] == []
    page = (ROOT / "docs/reference/arguments.md").read_text().partition("## pulumi-kubernetes")[0]
    assert [name for name in theirs["attributes"] if f"`{name}`" not in page] == []


def test_credentials_and_write_only_values_work_although_unknown_at_first(terraform, repository, archive, kube):
    repository.publish(archive("1.0.0"), archive("2.0.0-rc.1"))
    repository.demands = "Basic " + base64.b64encode(f"reader:{PASSWORD}".encode()).decode()
    login = {"repository": repository.url, "repositoryUsername": "reader", "repositoryPassword": Unknown(PASSWORD)}
    secrets = {"setWo": [{"name": "token", "value": "k3Yv7Qw1xZ"}], "setWoRevision": 1}

    terraform.up("app", devel=Unknown(True), wait=Unknown(False), **login, **secrets)

    assert kube.get("configmap/app")["data"] == {"version": "2.0.0-rc.1"}
    assert "k3Yv7Qw1xZ" not in terraform.state()
    assert terraform.settled()


def test_two_spellings_must_agree_and_set_wo_reaches_only_the_chart(terraform, chart, kube):
    app = chart(config_map("settings", token="{{ .Values.token }}"))

    terraform.try_preview(app, disableWebhooks=True, skipHooks=False).failed("`disable_webhooks` and `skip_hooks`")
    up = terraform.up(app, setWo=[{"name": "token", "value": PASSWORD}])

    assert kube.get("configmap/settings")["data"] == {"token": PASSWORD}
    assert PASSWORD not in up.output + terraform.state()


def test_wait_and_wait_for_jobs_say_what_is_awaited(terraform, chart):
    failing = job("work", "false")
    broken = annotated(config_map("settings", state="bad"), {"davit.dev/fail-on": "jsonpath={.data.state}=bad"})

    terraform.up(chart(failing), waitForJobs=False)
    terraform.try_up(chart(failing, broken), waitForJobs=False).failed("ConfigMap")
    terraform.up(chart(failing, broken), wait=False)
    assert terraform.settled()


def test_cleanup_on_fail_deletes_what_the_upgrade_added_but_no_data(terraform, chart, kube):
    gate = annotated(deployment("gate", replicas=0), {"davit.dev/fail-on": "jsonpath={.metadata.labels.state}=bad"})
    gate["metadata"]["labels"] = {"state": "{{ .Values.state }}"}
    inputs = {"cleanupOnFail": True, "deleteData": ["*"]}
    terraform.up(chart(gate, config_map("leaving")), {"state": "good"}, **inputs)
    gate["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"configMapRef": {"name": "used"}}]
    larger = chart(gate, config_map("added"), config_map("used"), claim("data"))

    terraform.try_up(larger, {"state": "bad"}, **inputs).failed("deleted 1 of the 3", "data is kept", "used is kept")

    assert kube.names("configmaps") == {"leaving", "used"}
    assert kube.find("persistentvolumeclaim/data")
    assert kube.get("deployment/gate")["metadata"]["labels"]["state"] == "bad"
    assert not terraform.settled()

    terraform.try_up().failed("deleted 1 of the 1")
    terraform.up(larger, {"state": "mended"}, **inputs)

    assert kube.names("configmaps") == {"added", "used"}
    assert terraform.settled()


def test_a_helm_release_with_no_version_stays_on_its_own(terraform, repository, archive, kube):
    use_helm_provider(terraform)
    repository.publish(archive("1.0.0"))
    block = """
        resource "%s" "rel" {
          name            = "rel"
          namespace       = local.namespace
          chart           = "app"
          repository      = local.url
          wait            = true
          cleanup_on_fail = true
        }
        """
    terraform.program(block % "helm_release", url=repository.url)
    terraform.up()
    repository.publish(archive("2.0.0"))

    terraform.program(block % "davit_chart", url=repository.url)
    (terraform.folder / "moved.tf").write_text("moved {\n  from = helm_release.rel\n  to = davit_chart.rel\n}\n")
    terraform.up().says("moved in with app 1.0.0")

    assert terraform.outputs()["revision"] == 1
    assert terraform.settled()
    terraform.up("app", Unknown({"a": 1}), repository=repository.url, devel=True)
    assert kube.get("configmap/app")["data"] == {"version": "1.0.0"}


def test_an_adopted_release_is_upgraded_only_on_request(tool, repository, archive, cli, kube):
    repository.publish(archive("1.0.0"), archive("2.0.0"), archive("3.0.0"))
    Helm(cli, kube, 3)("install", archive("1.0.0"))

    for inputs, version in [({"adopt": True}, "1.0.0"), ({"version": "2.0.0"}, "2.0.0"), ({}, "2.0.0")]:
        tool.up("app", repository=repository.url, **inputs)
        assert kube.get("configmap/app")["data"] == {"version": version}

    tool.up("app", repository=repository.url, version="*")
    assert kube.get("configmap/app")["data"] == {"version": "3.0.0"}


def test_a_repository_may_be_a_folder_and_postrender_leaves_hooks_alone(terraform, chart, kube):
    app = chart(config_map("plain", colour="crimson"), hook("pre-install", config_map("early", colour="crimson")))
    postrender = {"binary_path": "sed", "args": ["s/crimson/blue/"]}

    terraform.up(app.name, repository=f"../{app.parent.relative_to(terraform.folder.parent)}", postrender=postrender)

    assert [kube.get(f"configmap/{name}")["data"]["colour"] for name in ("plain", "early")] == ["blue", "crimson"]
    assert terraform.settled()


def test_the_history_the_description_and_the_labels_of_the_namespace(terraform, chart, kube, cli, cluster_wide):
    namespace = cluster_wide("namespace", "labelled")
    helm, app = Helm(cli, kube.in_namespace(namespace), 4), chart(config_map("settings"))
    inputs = {"namespace": namespace, "createNamespace": True, "maxHistory": 2, "namespaceLabels": {"team": "shop"}}

    for trigger in "abc":
        terraform.up(app, trigger=trigger, description=f"ticket {trigger}", **inputs)
    relabelled = inputs | {"namespaceLabels": {"team": "other"}}
    unchanged = terraform.up(app, trigger="c", description="no revision", **relabelled)

    assert [(it["revision"], it["description"]) for it in helm.json("history")] == [(2, "ticket b"), (3, "ticket c")]
    assert kube.get(f"namespace/{namespace}")["metadata"]["labels"]["team"] == "shop"
    assert "team=other" in unchanged.output
