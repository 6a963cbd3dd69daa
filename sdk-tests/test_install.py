"""What a new user does: unpack or build davit, run `install-plugins` in an empty home folder, and install a chart.

`make test` packs the binary under test and goes that way once. `make test-dist` runs it all, on the release's archives.
"""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from harness.charts import config_map
from harness.terraform_tool import SOURCE
from harness.tool import ARCH, DAVIT, ROOT, VERSION

DIST = os.environ.get("DAVIT_TEST_DIST")
COMMANDS = [
    "install-plugins",
    "template",
    "lint",
    "list",
    "status",
    "history",
    "rollback",
    "report",
    "uninstall",
    "completions",
]

release_only = pytest.mark.skipif(not DIST, reason="run by `make test-dist`")


@pytest.fixture
def env(env, tmp_path):
    """Pulumi does not look at HOME. Without PULUMI_HOME, the tests would write to the developer's own folder."""
    (tmp_path / "home").mkdir()
    return env | {"HOME": str(tmp_path / "home"), "PULUMI_HOME": str(tmp_path / "home/.pulumi")}


@pytest.fixture
def pulumi(pulumi, env):
    shutil.rmtree(pulumi.env["PULUMI_HOME"])
    pulumi.env["PULUMI_HOME"] = env["PULUMI_HOME"]
    return pulumi


@pytest.fixture
def terraform(terraform):
    Path(terraform.env.pop("TF_CLI_CONFIG_FILE")).unlink()
    return terraform


@pytest.fixture
def dist(tmp_path):
    if DIST:
        return Path(DIST)
    flags = ["--binary", DAVIT, "--output", tmp_path / "dist", "--compression=0"]
    subprocess.run([sys.executable, ROOT / "package/dist.py", *flags], check=True)
    return tmp_path / "dist"


def unpack(dist, folder):
    folder.mkdir()
    subprocess.run(["tar", "-xzf", dist / f"davit-v{VERSION}-linux-{ARCH}.tar.gz", "-C", folder], check=True)
    assert (folder / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    return folder / "davit"


def cargo_install(folder):
    """Builds the last commit, with the developer's own Cargo and its caches, which $CARGO_TARGET_DIR can add to."""
    cargo = shlex.split(os.environ.get("CARGO", "cargo"))
    command = [*cargo, "install", "--locked", "--git", ROOT.as_uri(), "--root", folder, "davit"]
    # Cargo takes a git checkout to be unchanging, so in a shared target folder it would reuse davit's crates from
    # another commit. A wrapper at a new path makes it build those again, and only those.
    wrapper = folder.with_name("env")
    wrapper.symlink_to(shutil.which("env"))
    variables = {"AWS_LC_SYS_NO_JITTER_ENTROPY": "1", "RUSTC_WORKSPACE_WRAPPER": str(wrapper)}
    subprocess.run(command, cwd=folder.parent, env=os.environ | variables, check=True)
    return folder / "bin/davit"


def install_plugins(tool, davit):
    return tool.run(str(davit), "install-plugins").succeeded()


def offline(terraform, *command):
    """Runs a command behind a proxy that refuses every connection."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        return terraform.run("env", f"HTTPS_PROXY=http://127.0.0.1:{closed.getsockname()[1]}", *command)


def try_init(terraform, *flags):
    return offline(terraform, *terraform.command("init", *flags))


def install_and_destroy(tool, chart, kube):
    tool.up(chart(config_map("settings", colour="{{ .Values.colour }}")), {"colour": "blue"})
    assert kube.get("configmap/settings")["data"] == {"colour": "blue"}
    tool.destroy()
    assert not kube.find("configmap/settings")


@pytest.mark.parametrize("source", ["archive", pytest.param("git", marks=release_only)])
def test_both_engines_find_the_installed_plugins(source, dist, tmp_path, env, pulumi, terraform, chart, kube):
    download = tmp_path / "download"
    davit = unpack(dist, download) if source == "archive" else cargo_install(download)
    assert not list(Path(env["HOME"]).iterdir())

    install_plugins(pulumi, davit).says("Pulumi: installed", "Terraform and OpenTofu: installed")
    shutil.rmtree(download)

    install_and_destroy(pulumi, chart, kube)
    try_init(terraform).succeeded()
    install_and_destroy(terraform, chart, kube)


@release_only
def test_the_checksums_cover_every_file(dist):
    def checked(sums):
        output = subprocess.check_output(["sha256sum", "--check", sums], cwd=dist, text=True)
        return {line.rpartition(":")[0] for line in output.splitlines()}

    provider = f"terraform-provider-davit_{VERSION}"
    assert checked("SHA256SUMS") == {path.name for path in dist.glob(f"*{VERSION}[-_]*") if path.suffix != ".sig"}
    zips = {path.name for path in dist.glob(f"{provider}_*.zip")}
    assert f"{provider}_linux_{ARCH}.zip" in zips
    assert checked(f"{provider}_SHA256SUMS") == zips | {f"{provider}_manifest.json"}
    assert json.loads((dist / f"{provider}_manifest.json").read_text())["metadata"]["protocol_versions"] == ["6.0"]


@release_only
def test_pulumi_installs_its_own_archive(dist, pulumi, chart, kube):
    archive = dist / f"pulumi-resource-davit-v{VERSION}-linux-{ARCH}.tar.gz"
    pulumi.run("pulumi", "plugin", "install", "resource", "davit", VERSION, "--file", str(archive)).succeeded()

    install_and_destroy(pulumi, chart, kube)


@release_only
@pytest.mark.real_pods  # which come with the right to mount
def test_without_pulumi_home_the_plugin_goes_to_the_home_of_the_account(tmp_path, pulumi):
    accounts = tmp_path / "passwd"
    accounts.write_text(f"me:x:{os.getuid()}:0::{tmp_path}/account:/bin/sh\n")
    del pulumi.env["PULUMI_HOME"]

    script = 'mount --bind "$1" /etc/passwd && "$2" install-plugins && pulumi plugin ls --json'
    run = pulumi.run("unshare", "--mount", "sh", "-c", script, "sh", str(accounts), str(DAVIT))

    run.succeeded().says(f"installed {tmp_path}/account/.pulumi", '"name": "davit"')


@release_only
def test_the_zip_works_in_a_packed_mirror_and_its_lock_fits_install_plugins(dist, tmp_path, terraform, chart, kube):
    mirror = tmp_path / "mirror"
    (mirror / SOURCE).mkdir(parents=True)
    shutil.copy(dist / f"terraform-provider-davit_{VERSION}_linux_{ARCH}.zip", mirror / SOURCE)
    try_init(terraform, f"-plugin-dir={mirror}").succeeded()
    install_and_destroy(terraform, chart, kube)

    shutil.rmtree(terraform.folder / ".terraform")
    install_plugins(terraform, unpack(dist, tmp_path / "download"))
    try_init(terraform, "-lockfile=readonly").succeeded()


@release_only
@pytest.mark.parametrize("variable", ["XDG_CONFIG_HOME", "XDG_DATA_HOME"])
def test_a_user_of_xdg_folders_keeps_them(variable, tmp_path, terraform):
    terraform.env[variable] = str(tmp_path / "xdg")
    install_plugins(terraform, DAVIT)

    assert not Path(terraform.env["HOME"], ".terraform.d").exists()
    try_init(terraform).succeeded()


@release_only
def test_the_printed_lines_mend_a_provider_installation_block(terraform):
    config = Path(terraform.env["HOME"], ".terraformrc")
    config.write_text("provider_installation {\n  direct {}\n}\n")
    advice = install_plugins(terraform, DAVIT).says(f"{config} has a provider_installation block").output
    try_init(terraform).failed()

    mirror, exclude = re.findall(r"(?s)filesystem_mirror \{.*?\}|exclude = \S+", advice)
    config.write_text(f"provider_installation {{\n{mirror}\ndirect {{\n{exclude}\n}}\n}}\n")

    try_init(terraform).succeeded()
    assert "provider_installation" not in install_plugins(terraform, DAVIT).output


@release_only
def test_the_printed_command_mends_a_lock_file_after_a_new_build(tmp_path, terraform):
    install_plugins(terraform, DAVIT)
    try_init(terraform).succeeded()
    rebuilt = Path(shutil.copy(DAVIT, tmp_path / "davit"))
    with rebuilt.open("ab") as file:
        file.write(b"another build")
    advice = install_plugins(terraform, rebuilt).output
    terraform.run(*terraform.command("validate")).failed("checksums")

    (command,) = re.findall(r"tofu providers lock .*", advice)
    offline(terraform, "sh", "-c", command.replace("tofu ", f"{terraform.command('init')[0]} ")).succeeded()

    terraform.run(*terraform.command("validate")).succeeded()


def test_the_version_and_each_command_s_help(cli):
    assert cli.davit("--version").succeeded().stdout == f"davit {VERSION}\n"
    cli.davit("--help").succeeded().says(*COMMANDS)
    for command in COMMANDS:
        cli.davit(command, "--help").succeeded().says(f"Usage: davit {command}")


def test_bash_completes_commands_and_flags(cli):
    script = cli.davit("completions", "bash").succeeded().stdout

    def completed(*words):
        ask = f"COMP_WORDS=({' '.join(words)}) COMP_CWORD={len(words) - 1}; _davit davit {words[-1]} {words[-2]}"
        return subprocess.check_output(["bash"], input=f'{script}\n{ask}; echo "${{COMPREPLY[@]}}"', text=True).split()

    assert completed("davit", "inst") == ["install-plugins"]
    assert completed("davit", "template", "--kube") == ["--kube-version"]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [(["--help"], 0), (["completions", "zsh"], 0), (["template", ROOT / "examples/chart"], 0), (["template", "."], 1)],
)
def test_a_closed_pipe_is_no_crash(arguments, code, env):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        assert (
            subprocess.run([DAVIT, *arguments], cwd=env["HOME"], env=env, stdout=pipe, stderr=pipe).returncode == code
        )
