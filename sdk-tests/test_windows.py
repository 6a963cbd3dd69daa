"""The Windows archives of `make test-dist`, under Wine. The engines are Linux programs that start davit through it."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from harness.charts import config_map
from harness.process import COMMAND_LIMIT, eventually
from harness.tool import DAVIT, ROOT, VERSION
from harness.wine import Wine, on_drive

DIST, CHARTS, VALUES = (os.environ.get(f"DAVIT_TEST_{name}") for name in ("DIST", "CHARTS", "VALUES"))
GOLDEN = ROOT / "provider/crates/chart/tests/golden"

pytestmark = pytest.mark.skipif(not DIST, reason="run by `make test-dist`")


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    wine = Wine(tmp_path_factory.mktemp("wine"))
    yield wine
    wine.stop()


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("windows")
    for archive in Path(DIST).glob(f"*{VERSION}[-_]windows[-_]amd64.*"):
        shutil.unpack_archive(archive, folder, **({"filter": "data"} if archive.suffix == ".gz" else {}))
    return folder


@pytest.fixture
def script(wine, unpacked, tmp_path):
    return wine.wrap(unpacked / "davit.exe", tmp_path / "davit")


@pytest.fixture
def davit(script, env, tmp_path):
    def run(*arguments, cwd=tmp_path, **variables):
        done = subprocess.run(
            [script, *arguments], cwd=cwd, env=env | variables, capture_output=True, timeout=COMMAND_LIMIT
        )
        return done.returncode, done.stdout if done.returncode == 0 else done.stderr

    return run


def on_linux(*arguments):
    return 0, subprocess.check_output([DAVIT, *arguments])


def test_the_recorded_charts_render_as_with_helm(davit):
    cases = list(GOLDEN.glob("*.args"))
    assert cases
    for case in cases:
        assert davit("template", *case.read_text().splitlines(), cwd=GOLDEN) == (
            0,
            case.with_suffix(".out").read_bytes(),
        )


@pytest.mark.skipif(not CHARTS, reason="needs CHARTS=folder")
def test_a_folder_of_charts_renders_as_on_linux(script, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    from compare import difference, find_cases, render

    cases, same_bytes, problems = find_cases(Path(CHARTS), Path(VALUES) if VALUES else None), 0, {}
    for case in cases:
        linux, windows = render([str(DAVIT)], case), render([str(script)], case)
        same_bytes += not linux.failed and linux.output == windows.output
        # This leaves out only what differs between two runs on Linux too, such as a generated password.
        if problem := difference(str(DAVIT), case, linux, windows):
            problems[str(case)] = problem
    print(f"{len(cases) - len(problems)} of {len(cases)} cases agree, {same_bytes} in every byte", file=sys.stderr)
    assert cases
    assert problems == {}


def test_paths_zones_and_deep_values_give_the_same_bytes(davit, chart):
    facts = config_map(
        "facts",
        template="{{ .Template.Name }}",
        files='{{ range $name, $_ := .Files.Glob "conf/**" }}{{ $name }} {{ end }}',
        folder='{{ osDir "a/b/c" }}',
        summer='{{ dateInZone "15:04 MST" 1720000000 "Europe/Berlin" }}',
        deep="{{ toJson .Values | sha256sum }}",
    )
    files = {
        "conf/a/Z.txt": "1",
        "conf/a/b.txt": "2",
        "conf/\u00e4.txt": "3",
        "values.yaml": f"a: {'[' * 490}{']' * 490}",
    }
    app = chart(facts, files=files)
    expected = on_linux("template", "rel", app)
    assert b"11:46 CEST" in expected[1]

    for spelling in on_drive(app), f".\\{app.name}", f"file:///Z:{app}":
        assert davit("template", "rel", spelling) == expected


def test_the_deepest_rule_is_judged(davit, tmp_path):
    (tmp_path / "object.json").write_text(json.dumps(config_map("settings")))
    for depth in 20, 60, 200, 1000:
        arguments = ["health", "-f", tmp_path / "object.json", "--success", f"cel={'(' * depth}true{')' * depth}"]
        linux = subprocess.run([DAVIT, *arguments], capture_output=True)
        assert davit(*arguments) == (linux.returncode, linux.stderr if linux.returncode else linux.stdout)


def test_a_charts_name_leads_to_no_other_drive(davit, chart, tmp_path):
    app = chart(config_map("settings"), files={"Chart.yaml": {"apiVersion": "v2", "name": "C:", "version": "1.0.0"}})
    code, printed = davit("template", "rel", app, "--output-dir", "out")
    assert (code, b"outside the output folder" in printed) == (1, True), printed


def test_a_credential_plugin_may_be_a_cmd_file(davit, env, kube, tmp_path):
    config = yaml.safe_load(Path(env["KUBECONFIG"]).read_text())
    user = config["users"][0]["user"]
    answer = {"kind": "ExecCredential", "status": {"token": user.pop("token")}}
    user["exec"] = {"apiVersion": "client.authentication.k8s.io/v1", "command": "sign-in"}
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/sign-in.cmd").write_text(f"@echo {json.dumps(answer)}\r\n")
    (tmp_path / "config").write_text(json.dumps(config))

    code, printed = davit("list", "-n", kube.namespace, KUBECONFIG="config", WINEPATH=on_drive(tmp_path / "bin"))

    assert code == 0, printed


def test_the_plugins_are_installed_under_their_windows_names(davit, wine):
    for verb in b"installed", b"already has":
        code, printed = davit("install-plugins")
        assert (code, printed.count(verb)) == (0, 2), printed

    (home,) = Path(wine.variables["WINEPREFIX"]).glob("drive_c/users/*/.pulumi/..")
    assert (home / f".pulumi/plugins/resource-davit-v{VERSION}/pulumi-resource-davit.exe").is_file()
    mirror = home / "AppData/Roaming/terraform.d/plugins/registry.terraform.io/davit/davit"
    assert (mirror / VERSION / f"windows_amd64/terraform-provider-davit_v{VERSION}.exe").is_file()


def test_an_engine_installs_and_destroys_a_chart(tool, wine, unpacked, chart, kube):
    (link,) = tool.folder.glob("**/*-*-davit")
    (program,) = unpacked.glob(f"{link.name}*.exe")
    wine.wrap(program, link)

    tool.up(on_drive(chart(config_map("settings", colour="{{ .Values.colour }}"))), {"colour": "blue"})
    assert kube.get("configmap/settings")["data"] == {"colour": "blue"}
    tool.destroy()
    assert not kube.find("configmap/settings")


def test_the_terraform_plugin_ends_with_its_parent(wine, unpacked, terraform, authority):
    terraform.env |= wine.variables | {
        "TF_PLUGIN_MAGIC_COOKIE": "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
        "PLUGIN_PROTOCOL_VERSIONS": "6",
        "PLUGIN_CLIENT_CERT": authority.client.certificate.read_text(),
    }
    program = on_drive(unpacked / "davit.exe")

    def is_listening(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with terraform.start("wine", "cmd", "/c", program) as parent:
        port = int(parent.wait_until(lambda: re.search(r":(\d+)\|grpc", parent.output), "the plugin listens")[1])
        assert is_listening(port)
        parent.kill()
        eventually(lambda: not is_listening(port), "the plugin ends")
