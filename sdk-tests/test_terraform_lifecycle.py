"""Failures, interruptions and replacements lose nothing, and the provider installs and describes itself."""

import platform
import shutil

from harness.charts import IMAGE, annotated, config_map, hook, job
from harness.terraform_plan import CHART
from harness.terraform_tool import SOURCE
from harness.tool import DAVIT, ROOT, VERSION

HEALTH = {"davit.dev/wait-for": "jsonpath={.data.state}=good", "davit.dev/fail-on": "jsonpath={.data.state}=broken"}


def test_a_failed_create_resumes_and_a_failed_update_keeps_the_old_state(terraform, chart, kube):
    app = chart(
        config_map("one"),
        config_map("two"),
        annotated(config_map("three", state="{{ .Values.state }}"), HEALTH),
        *(annotated(config_map(name), {"davit.dev/wave": "1"}) for name in ("four", "five")),
    )
    terraform.try_up(app, {"state": "broken"}).failed(f"{kube.namespace}/three", "next apply", "davit uninstall")
    assert terraform.resources() == {}
    assert not kube.find("configmap/four")
    applied = kube.uids("configmap/one", "configmap/two", "configmap/three")

    terraform.up(app, {"state": "good"})
    assert kube.uids(*applied) == applied
    assert kube.find("configmap/five")
    values = terraform.resources()[CHART]["values"]

    terraform.try_up(app, {"state": "broken"}).failed(f"{kube.namespace}/three")
    assert terraform.resources()[CHART]["values"] == values

    revert = terraform.plan(app, {"state": "good"}).change()
    assert revert["before"]["status"] == "failed"
    assert revert["actions"] == ["update"]
    terraform.apply_saved()
    assert kube.get("configmap/three")["data"] == {"state": "good"}


def test_a_wait_is_logged_and_ends_on_ctrl_c_and_the_next_apply_resumes(terraform, chart, kube):
    app = chart(annotated(config_map("turnstile"), HEALTH))
    terraform.env["TF_LOG"] = "info"

    # The timeout is far beyond the harness's own limit, so only the interrupt can end this run.
    with terraform.start_up(app, timeout=3600) as up:
        up.wait_until(lambda: kube.find("configmap/turnstile"), "the ConfigMap exists")
        up.wait_until(
            lambda: any("[INFO]" in line and "turnstile" in line for line in up.output.splitlines()),
            "progress is logged",
        )
        up.interrupt()
        up.wait().failed("next apply")
    assert terraform.resources() == {}
    before = kube.uids("configmap/turnstile")

    kube.patch("configmap/turnstile", {"data": {"state": "good"}})
    terraform.up()

    assert kube.uids("configmap/turnstile") == before


def test_a_destroy_needs_no_chart_even_for_its_hooks(terraform, chart, kube):
    drain = annotated(hook("pre-delete", job("drain")), {"helm.sh/resource-policy": "keep"})
    app = chart(config_map("settings"), drain)
    terraform.up(app)
    shutil.rmtree(app)

    terraform.destroy()

    assert not kube.find("configmap/settings")
    assert kube.get("job/drain")["status"]["succeeded"] == 1


def test_create_before_destroy_cannot_lose_the_release(terraform, chart, kube):
    app = chart(config_map("settings"))
    terraform.meta_arguments = "lifecycle { create_before_destroy = true }"
    terraform.up(app)
    before = kube.uids("configmap/settings")

    terraform.flags = [f"-replace={CHART}"]
    terraform.try_up().failed("adopt")
    assert kube.uids("configmap/settings") == before

    # The CLI has left the old resource deposed, which a provider cannot tell from half of a rename.
    terraform.try_up(app, adopt=True).failed("state rm")
    terraform.run(*terraform.command("state rm", CHART)).succeeded()
    terraform.up()
    owner = terraform.resources()[CHART]["owner"]

    terraform.up()
    assert kube.uids("configmap/settings") == before
    assert terraform.resources()[CHART]["owner"] != owner

    terraform.flags = []
    assert terraform.settled()


def test_a_new_name_replaces_the_release(terraform, chart, kube):
    app = chart(config_map("{{ .Release.Name }}"), config_map("shared"))
    terraform.up(app)

    assert terraform.plan(app, name="next").change()["actions"] == ["delete", "create"]
    terraform.apply_saved()

    assert not kube.find("configmap/rel")
    assert kube.find("configmap/next")
    assert kube.find("configmap/shared")
    assert terraform.resources()[CHART]["id"] == f"{kube.namespace}/next"


def test_a_renamed_resource_is_refused_until_it_is_moved(terraform, chart, kube):
    app = chart(config_map("settings"))
    terraform.up(app)
    renamed = """
        resource "davit_chart" "renamed" {
          name      = "rel"
          namespace = local.namespace
          chart     = local.app
        }
    """
    moved = """
        moved {
          from = davit_chart.rel
          to   = davit_chart.renamed
        }
    """
    before = kube.uids("configmap/settings")

    terraform.program(renamed, app=app)
    terraform.try_up().failed("adopt")

    terraform.program(renamed + moved, app=app)
    terraform.up()
    assert kube.uids("configmap/settings") == before


def undescribed(path, block):
    for name, attribute in block.get("attributes", {}).items():
        if not attribute.get("description"):
            yield f"{path}.{name}"
        yield from undescribed(f"{path}.{name}", attribute.get("nested_type", {}))


def test_every_attribute_is_described_and_the_state_has_a_version(terraform):
    schemas = terraform.document("providers schema")["provider_schemas"][SOURCE]
    resources, data_sources = schemas["resource_schemas"], schemas["data_source_schemas"]

    assert {name: schema["version"] for name, schema in resources.items()} == {"davit_chart": 2, "davit_object": 2}
    assert "davit_manifests" in data_sources
    for name, schema in {"provider": schemas["provider"], **resources, **data_sources}.items():
        assert schema["block"]["attributes"]
        assert list(undescribed(name, schema["block"])) == []


def test_the_example_runs_from_a_filesystem_mirror(terraform, kube, tmp_path):
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    package = tmp_path / f"mirror/{SOURCE}/{VERSION}/linux_{architecture}"
    package.mkdir(parents=True)
    (package / f"terraform-provider-davit_v{VERSION}").symlink_to(DAVIT)
    del terraform.env["TF_CLI_CONFIG_FILE"]
    (terraform.folder / "provider.tf").unlink()
    shutil.copy(ROOT / "examples/terraform/main.tf", terraform.folder)
    shutil.copytree(ROOT / "examples/chart", tmp_path / "chart")
    terraform.env |= {"TF_VAR_namespace": kube.namespace, "TF_VAR_image": IMAGE}

    terraform.run(*terraform.command("init", f"-plugin-dir={tmp_path / 'mirror'}")).succeeded()
    terraform.up().says("port-forward service/web")

    assert kube.get("deployment/web")["status"]["readyReplicas"] == 2
