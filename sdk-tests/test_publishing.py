"""What the registries would do with the files of `make test-dist`, with a server on loopback in their place."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from harness.charts import config_map
from harness.cli import TERRAFORM
from harness.terraform_tool import SOURCE
from harness.tool import ARCH, DAVIT, ROOT, VERSION

DIST = os.environ.get("DAVIT_TEST_DIST")
PROVIDER = f"terraform-provider-davit_{VERSION}"
ZIP, SUMS = f"{PROVIDER}_linux_{ARCH}.zip", f"{PROVIDER}_SHA256SUMS"

release_only = pytest.mark.skipif(not DIST, reason="run by `make test-dist`")


class Key:
    """A throwaway signing key of the type that the registries take."""

    def __init__(self, folder):
        self.env = os.environ | {"GNUPGHOME": str(folder), "GPG_PASSPHRASE": "throwaway"}
        unlock = ["--pinentry-mode=loopback", "--passphrase=throwaway"]
        self.gpg(*unlock, "--quick-generate-key", "Test key", "rsa2048", "sign", "never")
        self.id = self.gpg("--list-keys", "--with-colons").partition("pub:")[2].split(":")[3]
        self.public = self.gpg("--export", "--armor")

    def gpg(self, *arguments):
        return subprocess.check_output(["gpg", "--batch", "--quiet", *arguments], env=self.env, text=True)

    def sign(self, folder):
        subprocess.run([ROOT / "package/sign", folder], env=self.env, check=True)


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    keys = [Key(tmp_path_factory.mktemp("gpg")) for _ in range(2)]
    yield keys
    for key in keys:
        subprocess.run(["gpgconf", "--kill", "gpg-agent"], env=key.env, check=True)


def serve(server, path):
    folder = server.folder / path
    folder.mkdir(parents=True)
    for file in Path(DIST).iterdir():
        if file.suffix != ".sig":
            (folder / file.name).symlink_to(file)
    return folder


def publish(server, key):
    """Answers by the provider registry protocol, with what a registry reads from the release's files."""
    release = serve(server, "release")
    protocols = json.loads((release / f"{PROVIDER}_manifest.json").read_text())["metadata"]["protocol_versions"]
    sums = {name: digest for digest, name in map(str.split, (release / SUMS).read_text().splitlines())}
    platform = {"os": "linux", "arch": ARCH}
    answers = {
        "v1/davit/davit/versions": {
            "versions": [{"version": VERSION, "protocols": protocols, "platforms": [platform]}]
        },
        f"v1/davit/davit/{VERSION}/download/linux/{ARCH}": {
            **platform,
            "protocols": protocols,
            "filename": ZIP,
            "shasum": sums[ZIP],
            "download_url": f"{server.url}/release/{ZIP}",
            "shasums_url": f"{server.url}/release/{SUMS}",
            "shasums_signature_url": f"{server.url}/release/{SUMS}.sig",
            "signing_keys": {"gpg_public_keys": [{"key_id": key.id, "ascii_armor": key.public}]},
        },
        ".well-known/terraform.json": {"providers.v1": "/v1/"},
    }
    for path, answer in answers.items():
        (server.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (server.folder / path).write_text(json.dumps(answer))
    return release


@release_only
@pytest.mark.parametrize("program", ["tofu", TERRAFORM], ids=["opentofu", "terraform"])
def test_the_provider_installs_from_a_registry_only_with_its_signature(
    program, monkeypatch, terraform, start_repository, authority, keys, chart, kube
):
    monkeypatch.setattr("harness.terraform_tool.CLI", program)
    (ours, another), registry = keys, start_repository(tls=authority)
    release = publish(registry, ours)
    requirement = terraform.folder / "provider.tf"
    requirement.write_text(requirement.read_text().replace(SOURCE, f"{registry.host}/davit/davit"))
    Path(terraform.env["TF_CLI_CONFIG_FILE"]).write_text("")
    terraform.env["SSL_CERT_FILE"] = str(authority.root.certificate)

    another.sign(release)
    terraform.run(*terraform.command("init")).failed("unknown issuer")
    ours.sign(release)
    terraform.run(*terraform.command("init")).succeeded().says(f"signed, key ID {ours.id}")

    terraform.up(chart(config_map("settings")))
    assert kube.find("configmap/settings")


@release_only
def test_pulumi_downloads_the_plugin_from_its_download_url(pulumi, repository, chart, kube):
    serve(repository, f"v{VERSION}")
    shutil.rmtree(Path(pulumi.env["PULUMI_HOME"], "plugins"))
    del pulumi.env["PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION"]
    pulumi.program(f'chart(version="{VERSION}", plugin_download_url="{repository.url}/v${{VERSION}}")')

    pulumi.up(chart(config_map("settings")))

    assert kube.find("configmap/settings")
    assert {it.path for it in repository.requests} == {
        f"/v{VERSION}/pulumi-resource-davit-v{VERSION}-linux-{ARCH}.tar.gz"
    }


@release_only
def test_the_check_of_the_release_workflow_passes(env):
    subprocess.run([sys.executable, ROOT / "package/smoke.py", DIST], env=env, check=True)


def test_the_registries_get_their_pages_and_the_download_url(tmp_path, env):
    repository = "someone/terraform-provider-davit"
    flags = [repository, "--binary", DAVIT, "--output", tmp_path]
    subprocess.run([sys.executable, ROOT / "package/registries.py", *flags], env=env, check=True)

    schema = json.loads((tmp_path / "schema/schema.json").read_text())
    assert schema["pluginDownloadURL"] == f"github://api.github.com/{repository}"
    assert schema.items() > json.loads((ROOT / "schema/schema.json").read_text()).items()
    for name, phrases in {
        "index": ['source = "someone/davit"', "* `token` - (Optional, Sensitive, string)", "  * `command` - (Required"],
        "resources/chart": ['resource "davit_chart"', "* `chart` - (Required, string)", "## Attribute Reference"],
        "resources/object": ["* `manifest` - (Required, any)"],
        "data-sources/manifests": ['data "davit_manifests"'],
        "_index": ["type: davit:"],
        "installation-configuration": [f"--server github://api.github.com/{repository}", "`davit:kubeconfig`"],
    }.items():
        assert not (ROOT / f"docs/{name}.md").exists(), "a release would overwrite this page of the manual"
        _, front_matter, text = (tmp_path / f"docs/{name}.md").read_text().split("---\n", 2)
        assert yaml.safe_load(front_matter).keys() & {"title", "page_title"}
        assert [phrase for phrase in phrases if phrase not in text] == []
