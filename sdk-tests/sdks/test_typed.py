"""The package that Pulumi makes for one chart: its types, and its life in Python, TypeScript, YAML and Java."""

import json
import os
import re
import shlex
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest
import yaml
from test_examples import CURRENT, DRIVERS, NODE, Example

from harness.charts import config_map, crd, manifest, secret
from harness.manual import DOCS, blocks, copy_chart, in_namespace

GIVEN_CHARTS = sorted(Path(folder).absolute().iterdir()) if (folder := os.environ.get("DAVIT_TEST_CHARTS")) else []
HOW_TO = DOCS / "how-to/type-a-chart.md"
VALUES = {
    "replicaCount": 1,
    "log-level": "info",
    "image": {"pullPolicy": "Always"},
    "password": "",
    "installCRDs": False,
}
SETTINGS = config_map(
    "settings",
    replicas="{{ .Values.replicaCount }}",
    level="{{ index .Values `log-level` }}",
    policy="{{ .Values.image.pullPolicy }}",
    extra="{{ .Values.image.extra }}",
)


@pytest.fixture
def group(kube, cluster_wide):
    name = f"widgets.{kube.namespace}.example.com"
    cluster_wide("customresourcedefinition", f"widgets.{name}")
    return name


@pytest.fixture
def app(chart, group):
    definition = yaml.safe_dump(crd(group, "Widget", maxSize="integer"))
    password = secret("db", password="{{ .Values.password }}", drawn="{{ randAlphaNum 16 }}")
    return chart(SETTINGS, password, "{{ if .Values.installCRDs }}\n" + definition + "{{ end }}", values=VALUES)


@pytest.fixture
def project(tmp_path, env, kube):
    """Makes a project whose only way to the cluster is a setting of davit's own provider."""

    def make(language):
        example = Example(language, tmp_path / language, env | {"KUBECONFIG": os.devnull}, CURRENT / "bin/pulumi")
        example.cli("stack", "init", "dev")
        example.cli("config", "set", "davit:kubeconfig", env["KUBECONFIG"], "--plaintext")
        return example

    return make


def generate(example, language, *arguments):
    """The hosts for Python and Node.js that `package add` needs cannot be had, so this calls their generators."""
    schema, sdk = example.folder / "schema.json", example.folder / "typed"
    schema.write_text(example.cli("package", "get-schema", "davit", *map(str, arguments)).output)
    example.build(CURRENT / "bin/generate-sdk", language, schema, sdk)
    return sdk


def add_to_python(python, *arguments):
    (python.folder / "venv").symlink_to(CURRENT / "venv")
    sdk = generate(python, "python", *arguments)
    python.build("venv/bin/pip", "install", "--quiet", "--no-deps", "--no-compile", "--target=.", sdk)
    return python


def errors(example, *command):
    checked = subprocess.run(command, cwd=example.folder, capture_output=True, text=True)
    return [line for line in checked.stdout.splitlines() if "error" in line and not line.startswith("Found")]


def mypy(python, file):
    options = ["--strict", "--follow-imports=silent", "--python-executable=venv/bin/python"]
    return errors(python, "mypy", *options, f"--cache-dir={CURRENT}/mypy-typed", file)


def live_a_life(example, kube, group):
    preview = example.drive("preview", "--diff")
    preview.says("davit:core/v1:ConfigMap", f"davit:{group}/v1:Widget")
    assert not kube.find("configmap/settings")

    done = example.drive("up", "--yes", "--skip-preview")
    assert kube.get("configmap/settings")["data"] == {
        "replicas": "2",
        "level": "debug",
        "policy": "Never",
        "extra": "x",
    }
    assert kube.secret("db")["password"] == "planted-password"
    widget = kube.get(f"widgets.{group}/one")
    assert widget["spec"] == {"maxSize": 3}
    assert json.loads(example.cli("stack", "output", "--json").output) == {"uid": widget["metadata"]["uid"]}
    assert "planted" not in preview.output + done.output + example.cli("stack", "export").output

    example.drive("preview", "--expect-no-changes")

    example.drive("destroy", "--yes", "--skip-preview")
    assert not kube.find("configmap/settings")
    assert not kube.find(f"widgets.{group}/one")


PYTHON = """
import pulumi
import pulumi_davit_app as app

web = app.Chart(
    "web",
    namespace="{namespace}",
    values={{"replica_count": 2, "log_level": "debug", "image": {{"pull_policy": "Never"}}, "install_crds": True}},
    extra_values={{"image": {{"extra": "x"}}}},
    sensitive_values={{"password": "planted-password"}},
)
widget = app.widgets.v1.Widget(
    "one",
    metadata={{"namespace": "{namespace}"}},
    spec={{"max_size": 3}},
    opts=pulumi.ResourceOptions(depends_on=[web]),
)
pulumi.export("uid", widget.uid)
"""


def test_python(project, app, kube, group):
    python, program = add_to_python(project("python"), app), PYTHON.format(namespace=kube.namespace)
    (python.folder / "__main__.py").write_text(program)
    assert mypy(python, "__main__.py") == []
    for right, wrong in [("replica_count", "replicas"), ('count": 2', 'count": "2"'), ("max_size", "size")]:
        (python.folder / "wrong.py").write_text(program.replace(right, wrong))
        assert mypy(python, "wrong.py"), wrong

    live_a_life(python, kube, group)


TYPESCRIPT = """
import * as app from "./typed";

const web = new app.Chart("web", {{
  namespace: "{namespace}",
  values: {{ replicaCount: 2, "log-level": "debug", image: {{ pullPolicy: "Never" }}, installCRDs: true }},
  extraValues: {{ image: {{ extra: "x" }} }},
  sensitiveValues: {{ password: "planted-password" }},
}});
const inputs = {{ metadata: {{ namespace: "{namespace}" }} }};
export const uid = new app.widgets.v1.Widget("one", {{ ...inputs, spec: {{ maxSize: 3 }} }}, {{ dependsOn: web }}).uid;
"""


def test_typescript(project, app, kube, group, monkeypatch):
    monkeypatch.setenv("PATH", str(NODE), prepend=os.pathsep)
    typescript, program = project("typescript"), TYPESCRIPT.format(namespace=kube.namespace)
    sdk = generate(typescript, "nodejs", app)
    shutil.copy(DRIVERS / "driver.ts", typescript.folder)
    typescript.driver = [str(NODE / "node"), "bin/driver.js"]
    typescript.build("npm", "install", "--prefer-offline", "--no-audit", "--no-fund")
    for right, wrong in [("replicaCount", "replicas"), ("Count: 2", 'Count: "2"'), ("maxSize", "size"), ("", "")]:
        (typescript.folder / "index.ts").write_text(program.replace(right, wrong))
        assert len(errors(typescript, "node_modules/.bin/tsc", "--strict")) == bool(wrong), wrong
    shutil.copy(sdk / "package.json", typescript.folder / "bin/typed")

    live_a_life(typescript, kube, group)


def test_pulumi_adds_the_package_to_a_yaml_project(project, app, kube, group):
    example = project("yaml")
    values = {"replicaCount": 2, "log-level": "debug", "image": {"pullPolicy": "Never"}, "installCRDs": True}
    chart = {"namespace": kube.namespace, "values": values, "extraValues": {"image": {"extra": "x"}}}
    chart["sensitiveValues"] = {"password": "planted-password"}
    widget = {"metadata": {"namespace": kube.namespace}, "spec": {"maxSize": 3}}
    resources = {
        "web": {"type": "davit-app:index:Chart", "properties": chart},
        "one": {"type": f"davit-app:{group}/v1:Widget", "properties": widget, "options": {"dependsOn": ["${web}"]}},
    }
    program = {"name": "demo", "runtime": "yaml", "resources": resources, "outputs": {"uid": "${one.uid}"}}
    (example.folder / "Pulumi.yaml").write_text(yaml.safe_dump(program))

    example.cli("package", "add", "davit", str(app))

    live_a_life(example, kube, group)


def test_pulumi_adds_the_package_to_a_java_project(project, app):
    java = project("java")
    pom = java.folder / "pom.xml"
    pom.write_text(pom.read_text().replace("../../sdk/java", "sdks/davit-app"))
    (source,) = java.folder.glob("src/**/*.java")
    source.unlink()

    java.cli("package", "add", "davit", str(app))

    java.build("mvn", "--batch-mode", "--quiet", "compile")
    assert {"ValuesImageArgs.class", "Widget.class"} <= {path.name for path in java.folder.glob("target/**/*.class")}


@pytest.mark.parametrize("provider", ["", "providers=[own]", "provider=own"])
def test_a_live_release_moves_to_the_package_and_back_with_no_change(project, app, kube, env, group, provider):
    python = add_to_python(project("python"), app)
    if provider:
        python.cli("config", "rm", "davit:kubeconfig")
    kube.create(crd(group, "Widget", maxSize="integer"))
    widget = manifest(f"{group}/v1", "Widget", "one", spec={"maxSize": 3})
    widget["metadata"]["namespace"] = kube.namespace

    def declare(chart, custom, chart_alias=None, custom_alias=None):
        program = f"""
            import pulumi, pulumi_davit as davit, pulumi_davit_app as app

            def label(child):
                if child.type_ == "davit:core/v1:ConfigMap":
                    child.props["metadata"]["labels"] = {{"by": "transform"}}
                    return pulumi.ResourceTransformResult(child.props, child.opts)

            def options(alias):
                aliases = alias and [pulumi.Alias(type_=alias)]
                return pulumi.ResourceOptions(transforms=[label], aliases=aliases, {provider})

            own = davit.Provider("own", kubeconfig={env["KUBECONFIG"]!r})
            {chart}, namespace={kube.namespace!r}, opts=options({chart_alias!r}))
            {custom}, metadata={widget["metadata"]}, spec={widget["spec"]}, opts=options({custom_alias!r}))
        """
        (python.folder / "__main__.py").write_text(textwrap.dedent(program))

    plain = f'davit.Chart("web", chart={str(app)!r}, values={{"replicaCount": 2}}'
    untyped = f'davit.CustomResource("one", api_version="{group}/v1", kind="Widget"'
    declare(plain, untyped)
    python.drive("up", "--yes", "--skip-preview")
    before = [kube.get(name) for name in ("configmap/settings", "secret/db", f"widgets.{group}/one")]
    assert before[0]["metadata"]["labels"]["by"] == "transform"

    typed = 'app.Chart("web", values={"replica_count": 2}'
    declare(typed, 'app.widgets.v1.Widget("one"', custom_alias="davit:index:CustomResource")
    python.drive("up", "--yes", "--expect-no-changes")
    declare(plain, untyped, "davit-app:index:Chart", f"davit:{group}/v1:Widget")
    python.drive("up", "--yes", "--expect-no-changes")

    assert [kube.get(name) for name in ("configmap/settings", "secret/db", f"widgets.{group}/one")] == before


def test_the_how_to_page(project, kube):
    (command,), (program, unit_test) = blocks(HOW_TO, "sh"), blocks(HOW_TO, "python")
    *_, source = shlex.split(command)
    python = project("python")
    copy_chart(python.folder / source)
    add_to_python(python, source)
    (python.folder / "program.py").write_text(in_namespace(program, kube.namespace))
    (python.folder / "unit.py").write_text(f"{unit_test}\ntest_the_password_is_exported()\n")
    (python.folder / "__main__.py").write_text("import program\n")

    python.build("venv/bin/python", "unit.py")
    python.drive("up", "--yes", "--skip-preview")

    assert kube.get("deployment/web")["status"]["readyReplicas"] == 2


@pytest.mark.parametrize("source", GIVEN_CHARTS, ids=lambda source: source.name)
def test_the_package_of_a_given_chart_catches_mistakes(project, source, monkeypatch):
    """Each program has one right line, and then a misspelt key and a wrong type."""
    monkeypatch.setenv("PATH", str(NODE), prepend=os.pathsep)
    python, typescript = add_to_python(project("python"), source), project("typescript")
    generate(typescript, "nodejs", source)
    schema = json.loads((python.folder / "schema.json").read_text())
    fields = schema["types"][f"{schema['name']}:index:Values"]["properties"]
    key = next(
        key
        for key, field in fields.items()
        if field.get("type") == "string" and re.fullmatch("([A-Z]?[a-z]{2,})+", key)
    )
    cases = [(key, '"text"'), (f"{key}x", '"text"'), (key, "[1]")]

    lines = [f'app.Chart("a", values={{"{re.sub("(?=[A-Z])", "_", key).lower()}": {value}}})' for key, value in cases]
    (python.folder / "use.py").write_text(
        "\n".join([f"import {schema['language']['python']['packageName']} as app", *lines])
    )
    assert {line.split(":")[1] for line in mypy(python, "use.py")} == {"3", "4"}

    lines = [f'new app.Chart("a", {{ values: {{ {key}: {value} }} }});' for key, value in cases]
    (typescript.folder / "index.ts").write_text("\n".join(['import * as app from "./typed";', *lines]))
    typescript.build("npm", "install", "--prefer-offline", "--no-audit", "--no-fund")
    found = errors(typescript, "node_modules/.bin/tsc", "--strict", "--noEmit")
    assert [line.partition(",")[0] for line in found] == ["index.ts(3", "index.ts(4"]
