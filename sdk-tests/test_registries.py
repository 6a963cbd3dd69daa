"""Charts from OCI registries."""

import hashlib
import json
import os

import pytest

from harness.archives import version_of
from harness.registry import IDENTITY_TOKEN
from harness.web import BASIC, LOGIN, PASSWORD, USERNAME


def write_docker_config(cli, **config):
    (cli.home / ".docker").mkdir(exist_ok=True)
    (cli.home / ".docker/config.json").write_text(json.dumps(config))


def test_a_chart_is_found_by_tag_range_or_digest(cli, start_registry, archive):
    registry = start_registry()
    digests = {
        version: registry.push(archive(version)) for version in ("1.0.0", "1.2.0+build.5", "2.0.0", "2.1.0-rc.1")
    }
    app = f"{registry.url}/app"

    for arguments, version in [
        ([app], "2.0.0"),
        ([f"{app}:1.0.0"], "1.0.0"),
        ([app, "--version", "2.1.0-rc.1"], "2.1.0-rc.1"),
        ([app, "--version", "1.2.0+build.5"], "1.2.0+build.5"),
        ([app, "--version", "^1"], "1.2.0+build.5"),
        ([f"{app}@{digests['1.0.0']}"], "1.0.0"),
        (["app", "--repo", registry.url, "--version", "~1.0"], "1.0.0"),
    ]:
        assert version_of(cli.template(*arguments, *registry.flags)) == version, arguments

    cli.template(app, "--version", "3.0.0", *registry.flags).failed("3.0.0")
    cli.template(f"{app}@{digests['1.0.0']}", "--version", "2.0.0", *registry.flags).failed("2.0.0")


def test_a_registry_is_reached_over_plain_http_only_when_asked(cli, start_registry, archive):
    registry = start_registry()
    registry.push(archive())

    cli.template(f"{registry.url}/app:1.0.0").failed(registry.host)


@pytest.mark.parametrize(("access", "tls"), [("basic", True), ("token", False)])
def test_a_registry_takes_a_password(cli, start_registry, archive, access, tls):
    registry = start_registry(access, tls)
    registry.push(archive())
    chart = (f"{registry.url}/app", *registry.flags)

    cli.template(*chart).failed("401")
    assert "mistyped" not in cli.template(*chart, "--username", USERNAME, "--password", "mistyped").failed("401").output
    assert version_of(cli.template(*chart, *LOGIN)) == "1.0.0"


def test_a_registry_takes_a_given_or_an_anonymous_token(cli, start_registry, archive):
    registry = start_registry("token")
    registry.push(archive())
    chart = (f"{registry.url}/app", *registry.flags)

    assert version_of(cli.template(*chart, DAVIT_REGISTRY_TOKEN=registry.tokens.issue())) == "1.0.0"
    registry.tokens.public = True
    assert version_of(cli.template(*chart)) == "1.0.0"


def test_helms_registry_login_is_used(cli, start_registry, archive):
    registry = start_registry("basic", tls=True)
    registry.push(archive())
    cli.helm("registry", "login", registry.host, *LOGIN, *registry.flags)

    assert version_of(cli.template(f"{registry.url}/app", *registry.flags)) == "1.0.0"


def test_dockers_login_is_used_for_its_own_host_alone(cli, start_registry, archive):
    registry = start_registry("basic")
    registry.push(archive())
    chart = (f"{registry.url}/app", *registry.flags)
    login = {"auth": BASIC.removeprefix("Basic ")}

    write_docker_config(cli, auths={registry.tokens.host: login})
    cli.template(*chart).failed("401")
    write_docker_config(cli, auths={registry.host: login})
    assert version_of(cli.template(*chart)) == "1.0.0"


@pytest.mark.parametrize(
    ("username", "secret"), [(USERNAME, PASSWORD), ("<token>", IDENTITY_TOKEN)], ids=["password", "identity-token"]
)
def test_a_credential_helper_is_asked(cli, start_registry, archive, tmp_path, username, secret):
    registry = start_registry("token")
    registry.push(archive())
    helper = tmp_path / "docker-credential-test"
    answer = json.dumps({"Username": username, "Secret": secret})
    helper.write_text(f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get {registry.host}' ] && echo '{answer}'\n")
    helper.chmod(0o755)
    cli.env["PATH"] += f"{os.pathsep}{tmp_path}"

    for config in ({"credHelpers": {registry.host: "test"}}, {"credsStore": "test"}):
        write_docker_config(cli, **config)
        assert version_of(cli.template(f"{registry.url}/app", *registry.flags)) == "1.0.0"


def test_a_credential_helpers_reason_is_shown(cli, start_registry, tmp_path):
    registry = start_registry("basic")
    helper = tmp_path / "docker-credential-test"
    helper.write_text("#!/bin/sh\necho 'the session has expired'; exit 1\n")
    helper.chmod(0o755)
    cli.env["PATH"] += f"{os.pathsep}{tmp_path}"
    write_docker_config(cli, credsStore="test")

    cli.template(f"{registry.url}/app:1.0.0", *registry.flags).failed("the session has expired")


def test_a_layer_that_differs_from_its_digest_is_refused(cli, start_registry, archive):
    registry = start_registry()
    registry.push(archive())
    content = archive().read_bytes()
    # Bytes 4 to 8 of a gzip file are a time, so the archive still unpacks.
    registry.blob(hashlib.sha256(content).hexdigest()).write_bytes(content[:4] + b"time" + content[8:])

    cli.template(f"{registry.url}/app:1.0.0", *registry.flags).failed("digest")


def test_a_manifest_that_differs_from_its_digest_is_refused(cli, start_registry, archive):
    registry = start_registry()
    wanted, other = (registry.push(archive(version)).removeprefix("sha256:") for version in ("1.0.0", "2.0.0"))
    registry.blob(wanted).write_bytes(registry.blob(other).read_bytes())

    cli.template(f"{registry.url}/app@sha256:{wanted}", *registry.flags).failed("digest")


def test_a_pinned_chart_needs_no_registry_the_second_time(cli, start_registry, archive):
    registry = start_registry()
    registry.push(archive("1.0.0"))
    pins = {f"{registry.url}/app:1.0.0": "1.0.0", f"{registry.url}/app@{registry.push(archive('2.0.0'))}": "2.0.0"}
    for chart in pins:
        cli.template(chart, *registry.flags).succeeded()
    registry.stop()

    assert {chart: version_of(cli.template(chart, *registry.flags)) for chart in pins} == pins
