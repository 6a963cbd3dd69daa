"""The manual's examples run as they are written, but for the namespace, the image and the servers' addresses."""

import base64
import json
import os
import re
import shlex
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml

from harness.charts import secret
from harness.cli import PEERS
from harness.manual import DOCS, FENCED, PAGES, README, blocks, copy_chart, in_namespace
from harness.process import Process
from harness.pulumi_tool import CLI as PULUMI
from harness.terraform_tool import CLI as TERRAFORM
from harness.tool import DAVIT, ROOT
from harness.web import BASIC, PASSWORD

HELM_PROVIDER = "registry.terraform.io/hashicorp/helm"
# Pages that show inputs of the README's `davit_chart`.
INPUT_PAGES = [
    "how-to/keep-or-delete-data.md",
    "how-to/order-and-hooks.md",
    "how-to/pass-secrets.md",
    "how-to/review-a-change.md",
    "how-to/wait.md",
    "reference/inputs.md",
    "reference/rendering.md",
]


def example(page, language, kube):
    (code,) = blocks(DOCS / page, language)
    return in_namespace(code, kube.namespace)


@pytest.fixture
def shell(tmp_path):
    """Runs a script with `davit`, `tofu` and `pulumi` as the programs under test."""
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "davit").symlink_to(DAVIT)
    functions = (
        f'tofu() {{ command {shlex.quote(TERRAFORM)} "$@"; }}; pulumi() {{ command {shlex.quote(PULUMI)} "$@"; }}'
    )

    def run(script, folder, env):
        env = env | {"PATH": f"{programs}{os.pathsep}{env['PATH']}"}
        command = ["bash", "-e", "-o", "pipefail", "-c", f"{functions}\n{script}"]
        with Process(command, folder, env, tmp_path / "shell.log") as process:
            return process.wait().succeeded()

    return run


def test_no_example_is_left_out():
    """Whoever adds an example learns here that it needs a test."""
    run_here = {
        "README.md": {"hcl": 1},
        "docs/how-to/connect.md": {"hcl": 1},
        "docs/how-to/fetch-a-chart.md": {"hcl": 1, "sh": 1},
        "docs/how-to/keep-or-delete-data.md": {"hcl": 1},
        "docs/how-to/moving.md": {"hcl": 1},
        "docs/how-to/on-call.md": {"sh": 2},
        "docs/how-to/order-and-hooks.md": {"hcl": 1},
        "docs/how-to/pass-secrets.md": {"hcl": 1},
        "docs/how-to/pipelines.md": {"sh": 1},
        "docs/how-to/review-a-change.md": {"hcl": 1},
        "docs/how-to/use-pulumi.md": {"python": 1, "sh": 1},
        "docs/how-to/use-terraform.md": {"hcl": 1, "sh": 1},
        "docs/how-to/wait.md": {"hcl": 2, "sh": 1},
        "docs/reference/inputs.md": {"hcl": 1},
        "docs/reference/objects.md": {"sh": 1},
        "docs/reference/releases.md": {"sh": 1},
        "docs/reference/rendering.md": {"hcl": 1},
    }
    # `make test-dist` installs as the README does, and sdks/test_readme.py runs its TypeScript.
    run_here["README.md"] |= {"sh": 1, "typescript": 1}
    # sdks/test_typed.py runs these.
    run_here["docs/how-to/type-a-chart.md"] = {"python": 2, "sh": 1}
    # No test runs the workflow, which needs GitHub. Its page says so.
    run_here["docs/how-to/pipelines.md"] |= {"yaml": 1}
    # Every block of the tutorial is run. The others are about building, installing and measuring davit itself.
    apart = {"tutorial.md", "install.md", "sdks.md", "releasing.md", "performance.md", "architecture.md"}

    found = {
        page.relative_to(ROOT).as_posix(): Counter(
            language for language, _ in FENCED.findall(page.read_text()) if language != "text"
        )
        for page in PAGES
        if page.name not in apart
    }

    assert {name: dict(counts) for name, counts in found.items() if counts} == run_here


@pytest.mark.parametrize(("engine", "other"), [("tofu", "pulumi"), ("pulumi", "tofu")], ids=["terraform", "pulumi"])
def test_the_tutorial_from_first_step_to_last(engine, other, shell, tmp_path, env, kube):
    folder = tmp_path / "clone"
    copy_chart(folder / "examples/chart")
    env = env | {
        "CHECKPOINT_DISABLE": "1",
        "TF_CLI_ARGS": "-no-color",
        "TF_CLI_ARGS_apply": "-auto-approve",
        "TF_CLI_ARGS_destroy": "-auto-approve",
        "PULUMI_BACKEND_URL": tmp_path.as_uri(),
        "PULUMI_CONFIG_PASSPHRASE": "test",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        "PULUMI_HOME": str(tmp_path / ".pulumi-home"),
        "PULUMI_PYTHON_CMD": sys.executable,
        "PULUMI_SKIP_CONFIRMATIONS": "true",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
    }
    text = in_namespace((DOCS / "start/tutorial.md").read_text(), kube.namespace)
    passwords, has_service = set(), []

    for step in text.split("\n## ")[1:]:
        for block in FENCED.finditer(step):
            language, code = block.groups()
            if language == "sh":
                lines = [line for line in code.splitlines() if not line.startswith(other)]
                printed = shell("\n".join([*lines, "pwd"]), folder, env)
                folder = Path(printed.output.splitlines()[-1])
            elif language == "text":
                printed.says(*(" ".join(line.split()) for line in code.splitlines()))
            else:
                name = re.findall(r"as `(\S+)`:", step[: block.start()])[-1]
                (folder / name).write_text(code)
        has_service.append(bool(kube.find("service/web")))
        if has_service[-1]:
            passwords.add(kube.secret("web")["PASSWORD"])
            assert kube.get("deployment/web")["status"]["readyReplicas"] == 2

    assert has_service == [False, True, True, True, False]
    assert len(passwords) == 1


def test_the_readmes_chart_takes_each_pages_inputs_and_commands(terraform, shell, cli, kube):
    copy_chart(terraform.folder / "chart")
    (terraform.folder / "provider.tf").write_text('variable "password" { default = "Hello stranger" }\n')
    (program,) = blocks(README, "hcl")
    inputs = "".join(code for page in INPUT_PAGES for code in blocks(DOCS / page, "hcl"))
    program = in_namespace(program, kube.namespace).rstrip().removesuffix("}")
    (terraform.folder / "main.tf").write_text(f"{program}{inputs}}}\n")

    assert "stranger" not in terraform.up().output

    (container,) = kube.get("deployment/web")["spec"]["template"]["spec"]["containers"]
    assert container["env"] == [{"name": "GREETING", "value": "Welcome stranger"}]
    assert terraform.resources()["davit_chart.web"]["exported"] == {"password": kube.secret("web")["PASSWORD"]}
    cli.helm("list", "-n", kube.namespace).says("web", "deployed")
    shell(example("how-to/wait.md", "sh", kube), terraform.folder, terraform.env).says("ready")
    kube("scale", "deployment/web", "--replicas=1")
    assert terraform.settled()

    shell(example("reference/releases.md", "sh", kube), terraform.folder, terraform.env).says("STATUS: deployed")
    assert not kube.living("deployment/web")


def test_from_a_red_pipeline_to_a_mended_release(tool, shell, kube):
    page, app = DOCS / "how-to/on-call.md", tool.folder / "chart"
    copy_chart(app)
    look, go_back = (in_namespace(code, kube.namespace) for code in blocks(page, "sh"))
    tool.up(app, name="web")
    password = kube.secret("web")
    tool.try_up(app, {"image": "not/an:image:"}, name="web", timeout=10).failed()

    shell(look, tool.folder, tool.env).says("Revision 2 failed", "InvalidImageName")
    shell(go_back, tool.folder, tool.env).says("nothing was changed", "is back at revision 1")

    tool.preview().says(*(code.strip() for code in blocks(page, "text")))
    tool.up(app, name="web")
    assert tool.settled()
    assert (tool.outputs()["revision"], kube.secret("web")) == (1, password)


def test_a_saved_plan_is_applied_and_reported(terraform, shell, kube):
    copy_chart(terraform.folder / "chart")
    terraform.declare(terraform.folder / "chart", name="web")
    report, _ = example("how-to/pipelines.md", "sh", kube).splitlines()
    plan, apply = example("how-to/use-terraform.md", "sh", kube).splitlines()

    shell(f"{plan}\n{report}\n{apply}", terraform.folder, terraform.env)

    assert f"{kube.namespace}/web" in (terraform.folder / "comment.md").read_text()
    assert kube.living("deployment/web")


def test_a_preview_is_reported_and_one_charts_password_reaches_another(pulumi, chart, shell, kube):
    copy_chart(pulumi.folder / "db")
    pulumi.declare(
        pulumi.folder / "db", name="web", exports={"password": {"object": "Secret/web", "path": "data.PASSWORD"}}
    )
    app = str(chart(secret("copy", password="{{ .Values.database.password }}")))
    pulumi.program(
        'db = chart(inputs={"exported": None})\n'
        + example("how-to/use-pulumi.md", "python", kube)
        + f'chart("app", dict(name="app", chart={app!r}, values=values, exports=None))\n'
    )
    _, report = example("how-to/pipelines.md", "sh", kube).splitlines()

    shell(
        f"pulumi stack select test\n{report}\n" + example("how-to/use-pulumi.md", "sh", kube), pulumi.folder, pulumi.env
    )

    assert f"{kube.namespace}/web" in (pulumi.folder / "comment.md").read_text()
    assert kube.secret("copy")["password"] == kube.secret("web")["PASSWORD"]


def test_rendering_the_example_chart(shell, tmp_path, env):
    copy_chart(tmp_path / "examples/chart")
    (command,) = blocks(DOCS / "how-to/fetch-a-chart.md", "sh")

    shell(command, tmp_path, env).says("kind: Deployment", "replicas: 3")


def test_a_private_chart_installs_through_a_credential_plugin(terraform, repository, archive, tmp_path, kube):
    repository.publish(archive())
    repository.demands = BASIC
    kubeconfig = yaml.safe_load(Path(terraform.env.pop("KUBECONFIG")).read_text())
    cluster, user = kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]
    credential = {"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": user}
    aws = tmp_path / "bin/aws"
    aws.parent.mkdir()
    aws.write_text(f"#!/bin/sh\necho {shlex.quote(json.dumps(credential))}\n")
    aws.chmod(0o755)
    terraform.env["PATH"] = f"{aws.parent}{os.pathsep}{terraform.env['PATH']}"
    variables = {
        "cluster_endpoint": cluster["server"],
        "cluster_ca_pem": base64.b64decode(cluster["certificate-authority-data"]).decode(),
        "password": PASSWORD,
    }
    provider = terraform.folder / "provider.tf"
    provider.write_text(
        provider.read_text().partition('provider "davit"')[0] + example("how-to/connect.md", "hcl", kube)
    )
    declared = "".join(f'variable "{name}" {{ default = {json.dumps(value)} }}\n' for name, value in variables.items())
    chart = example("how-to/fetch-a-chart.md", "hcl", kube).replace("https://example.com/charts", repository.url)
    terraform.program(declared + chart)

    terraform.up()

    assert kube.get("configmap/app")["data"] == {"version": "1.0.0"}


def test_a_helm_release_moves_in(terraform, kube):
    copy_chart(terraform.folder / "chart")
    (plugins,) = (PEERS / "plugins" / HELM_PROVIDER).glob("*/*")
    terraform.override(HELM_PROVIDER, plugins)
    terraform.env["KUBE_CONFIG_PATH"] = terraform.env["KUBECONFIG"]
    required = f'terraform {{\n  required_providers {{\n    helm = {{ source = "{HELM_PROVIDER}" }}\n  }}\n}}\n'
    (terraform.folder / "helm_override.tf").write_text(required)
    moved = example("how-to/moving.md", "hcl", kube)
    old = moved.partition("moved {")[0].replace("davit_chart", "helm_release")
    terraform.program(old.replace("{\n", "{\n  wait = false\n  disable_webhooks = true\n", 1))
    terraform.up()
    before = kube.uids("deployment/web"), kube.secret("web")

    terraform.program(moved)
    terraform.up().says("0 added, 1 changed, 0 destroyed")

    assert (kube.uids("deployment/web"), kube.secret("web")) == before


def test_rendered_manifests_are_applied_with_their_real_secrets(terraform, kube):
    copy_chart(terraform.folder / "chart")
    terraform.program(example("how-to/use-terraform.md", "hcl", kube))

    terraform.up()

    assert kube.get("deployment/web")["status"]["readyReplicas"] == 1
    assert re.fullmatch(r"\w{24}", kube.secret("web")["PASSWORD"])


def test_an_object_is_imported(pulumi, shell, kube):
    kube("create", "configmap", "settings", "--from-literal=colour=blue")
    env = pulumi.env | {"PULUMI_SKIP_CONFIRMATIONS": "true"}

    shell("pulumi stack select test\n" + example("reference/objects.md", "sh", kube), pulumi.folder, env)

    assert pulumi.resources()["settings"]["inputs"]["data"] == {"colour": "blue"}
