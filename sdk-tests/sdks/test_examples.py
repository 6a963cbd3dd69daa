"""Each program in examples/ passes its language's checks. All but C# go through preview, up and destroy."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import pulumi_tool
from harness.charts import IMAGE
from harness.process import Process
from harness.tool import ROOT

CURRENT = ROOT / ".tools/current"
OLDEST_CLI = ROOT / ".tools/env/bin/pulumi"
NODE = CURRENT / "node/bin"
DOTNET = CURRENT / "dotnet/lib/dotnet"
BUILT = shutil.ignore_patterns("bin", "node_modules", "obj", "target", "venv")
DRIVERS = Path(__file__).with_name("drivers")
OBJECTS = ["deployment/web", "service/web", "secret/web", "poddisruptionbudget/web"]


class Example:
    """A copy of a Pulumi example, laid out as in the repository."""

    def __init__(self, name, root, env, cli):
        self.folder = root / "examples" / name
        shutil.copytree(ROOT / "examples" / name, self.folder, ignore=BUILT)
        shutil.copytree(ROOT / "examples/chart", root / "examples/chart")
        (root / "sdk").symlink_to(ROOT / "sdk")
        # What takes `preview`, `up` and `destroy`: the CLI, or a driver that finds the CLI on PATH.
        self.driver = ["pulumi"]
        path = os.pathsep.join([str(cli.parent), str(CURRENT / "bin"), env["PATH"]])
        self._env = env | pulumi_tool.isolate(root) | {"PATH": path}
        self._logs = (root / f"command-{serial}.log" for serial in itertools.count(1))

    def build(self, *command):
        """Runs a compiler or a package manager, which keep the developer's caches and settings."""
        subprocess.run(command, cwd=self.folder, check=True)

    def cli(self, *arguments):
        return self._run(["pulumi", *arguments])

    def drive(self, *arguments):
        return self._run([*self.driver, *arguments])

    def _run(self, command):
        with Process(command, self.folder, self._env, next(self._logs)) as process:
            return process.wait().succeeded()


@pytest.fixture
def example(tmp_path, env):
    return lambda name, cli=CURRENT / "bin/pulumi": Example(name, tmp_path, env, cli)


def assert_installed(kube, notes, disruptions_allowed):
    assert kube.get("job/web-migrate")["status"]["succeeded"] == 1
    assert kube.get("deployment/web")["status"]["readyReplicas"] == 2
    assert kube.get("poddisruptionbudget/web")["spec"]["minAvailable"] == 1
    assert f"--namespace {kube.namespace} port-forward service/web" in notes
    assert disruptions_allowed == 1


def live_a_life(example, kube, history_limit=2):
    """The transform of each example that has one lowers the Deployment's history limit."""
    example.cli("stack", "init", "dev")
    example.cli("config", "set-all", f"--plaintext=namespace={kube.namespace}", f"--plaintext=image={IMAGE}")

    preview = example.drive("preview")
    preview.says(f"davit:apps/v1:Deployment web:{kube.namespace}/web create", "PodDisruptionBudget budget create")
    assert not any(map(kube.find, OBJECTS))

    example.drive("up", "--yes", "--skip-preview")
    outputs = json.loads(example.cli("stack", "output", "--json").output)
    assert_installed(kube, outputs["notes"], outputs["disruptionsAllowed"])
    assert kube.get("deployment/web")["spec"]["revisionHistoryLimit"] == history_limit

    example.drive("preview", "--expect-no-changes")

    example.drive("destroy", "--yes", "--skip-preview")
    assert not any(map(kube.find, OBJECTS))


@pytest.mark.parametrize("cli", [CURRENT / "bin/pulumi", OLDEST_CLI], ids=["current", "oldest"])
def test_python(example, kube, cli):
    python = example("python", cli)
    (python.folder / "venv").symlink_to(CURRENT / "venv")

    python.build(
        "mypy", "--strict", "--python-executable=venv/bin/python", f"--cache-dir={CURRENT}/mypy", "__main__.py"
    )
    live_a_life(python, kube)


def test_pulumi_makes_an_sdk_from_the_installed_plugin(example, kube):
    python = example("python", OLDEST_CLI)
    requirements = python.folder / "requirements.txt"
    requirements.write_text(requirements.read_text().replace("../../sdk/python", "./sdk/python"))

    python.cli("package", "gen-sdk", "davit", "--language", "python")

    python.build(sys.executable, "-m", "venv", "venv")
    python.build("venv/bin/pip", "install", "--quiet", "--requirement", requirements)
    live_a_life(python, kube)


def test_typescript(example, kube, monkeypatch):
    monkeypatch.setenv("PATH", str(NODE), prepend=os.pathsep)
    typescript = example("typescript")
    shutil.copy(DRIVERS / "driver.ts", typescript.folder)
    typescript.driver = [str(NODE / "node"), "bin/driver.js"]
    typescript.build("npm", "install", "--prefer-offline", "--no-audit", "--no-fund")

    typescript.build("node_modules/.bin/tsc", "--strict")
    live_a_life(typescript, kube)


def test_go(example, kube):
    go = example("go")
    # Go's build cache knows a package by its folder, so the SDK is compiled once only if it is used where it is.
    go.build("go", "mod", "edit", f"-replace=davit.dev/sdk/go={ROOT}/sdk/go")
    go.build("go", "vet")

    shutil.copy(DRIVERS / "driver_test.go", go.folder)
    go.build("go", "test", "-c", "-mod=mod", "-vet=off", "-o", "driver")
    go.driver = ["./driver"]
    live_a_life(go, kube)


def test_java(example, kube):
    """The example's build compiles the whole SDK. Pulumi's Java library has no transforms."""
    java = example("java", OLDEST_CLI)

    java.build("mvn", "--batch-mode", "--quiet", "spotless:check", "compile")
    live_a_life(java, kube, history_limit=10)


def test_pulumi_adds_the_package_to_a_project(example, kube):
    """The project is in Java because the pinned Python host is older than `package add`."""
    java = example("java")
    pom = java.folder / "pom.xml"
    pom.write_text(pom.read_text().replace("../../sdk/java", "sdks/davit"))

    java.cli("package", "add", "davit")

    assert (java.folder / "sdks/davit/src/main/java/dev/davit/Chart.java").is_file()
    live_a_life(java, kube, history_limit=10)


def test_csharp(example, tmp_path):
    """Without Pulumi's library the compiler checks the syntax and the declared names, but no body of a method."""
    csharp = example("csharp")
    env = {"HOME": str(tmp_path), "DOTNET_CLI_TELEMETRY_OPTOUT": "true", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}

    def dotnet(*arguments):
        with Process([str(DOTNET / "dotnet"), *map(str, arguments)], csharp.folder, env, tmp_path / "log") as process:
            return process.wait()

    dotnet("format", "whitespace", "--folder", "--verify-no-changes").succeeded()

    (compiler,) = DOTNET.glob("sdk/*/Roslyn/bincore/csc.dll")
    references = [f"-reference:{path}" for path in DOTNET.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll")]
    output = dotnet(compiler, "-nullable", *references, "Program.cs", f"-recurse:{ROOT}/sdk/dotnet/*.cs").output
    # The library's types are not found, and the SDK's attribute derives from one of them.
    assert set(re.findall(r"error (CS\d+)", output)) == {"CS0234", "CS0246", "CS0616"}


def test_yaml(example, kube):
    """The YAML host checks the program against the schema in each run."""
    live_a_life(example("yaml"), kube, history_limit=10)


def test_terraform(terraform, kube, tmp_path):
    (terraform.folder / "provider.tf").unlink()
    shutil.copy(ROOT / "examples/terraform/main.tf", terraform.folder)
    shutil.copytree(ROOT / "examples/chart", tmp_path / "chart")
    terraform.env |= {"TF_VAR_namespace": kube.namespace, "TF_VAR_image": IMAGE}
    terraform.run(*terraform.command("validate")).succeeded()

    terraform.preview().says(f"Deployment.apps/{kube.namespace}/web", "davit_object.budget will be created")
    assert not any(map(kube.find, OBJECTS))

    terraform.up()
    outputs = json.loads(terraform.state())["outputs"]
    assert_installed(kube, outputs["notes"]["value"], outputs["disruptions_allowed"]["value"])
    assert terraform.settled()

    terraform.destroy()
    assert not any(map(kube.find, OBJECTS))
