"""Charts from HTTP repositories and URLs, and the cache."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus

import pytest
import yaml

from harness.archives import version_of
from harness.certificates import PROXIED_HOST
from harness.web import BASIC, LOGIN, PASSWORD, USERNAME, Proxy


def test_a_range_picks_the_version_that_helm_picks(cli, repository, archive):
    repository.publish(*map(archive, ["1.0.0", "1.2.0", "1.10.0", "2.0.0", "2.1.0-rc.1"]))

    for wanted, version in {
        "": "2.0.0",
        "1.2.0": "1.2.0",
        "^1": "1.10.0",
        "~1.2": "1.2.0",
        ">=1 <1.2 || 9.x": "1.0.0",
        ">0.0.0-0": "2.1.0-rc.1",
    }.items():
        flags = ("--repo", repository.url, "--version", wanted)
        printed = cli.template("app", *flags)
        assert version_of(printed) == version
        assert printed.stdout == cli.helm("template", "rel", "app", *flags).stdout

    cli.template("app", "--repo", repository.url, "--version", "^3").failed("app", "^3")
    cli.template("absent", "--repo", repository.url).failed("absent", repository.url)


def test_a_range_sees_a_version_that_was_published_since_the_last_run(cli, repository, archive):
    for version in ("1.0.0", "1.2.0"):
        repository.publish(archive(version))
        assert version_of(cli.template("app", "--repo", repository.url, "--version", "^1")) == version


def test_a_url_needs_no_index(cli, repository, archive):
    shutil.copy(archive(), repository.folder)

    assert version_of(cli.template(f"{repository.url}/app-1.0.0.tgz")) == "1.0.0"
    cli.template(f"{repository.url}/app-9.0.0.tgz").failed("app-9.0.0.tgz", "404")


def test_a_repository_that_helm_knows_is_used_with_its_login(cli, start_repository, archive, authority):
    repository = start_repository(authority)
    repository.publish(archive())
    repository.demands = BASIC
    cli.helm("repo", "add", "team", repository.url, *LOGIN, "--ca-file", authority.root.certificate)

    assert version_of(cli.template("team/app")) == "1.0.0"
    cli.template("other/app").failed("other")


def test_a_password_is_sent_and_never_shown(cli, repository, archive):
    repository.publish(archive())
    repository.demands = BASIC

    cli.template("app", "--repo", repository.url).failed("401")
    for refused in (
        cli.template("app", "--repo", repository.url, "--username", USERNAME, "--password", "mistyped"),
        cli.template("app", "--repo", f"http://{USERNAME}:mistyped@{repository.host}"),
    ):
        assert "mistyped" not in refused.failed("401").output
    accepted = cli.template("app", "--repo", repository.url, *LOGIN)
    assert version_of(accepted) == "1.0.0"
    assert PASSWORD not in accepted.output


def test_a_token_is_sent_as_a_bearer(cli, repository, archive):
    repository.publish(archive())
    repository.demands = "Bearer a-token"

    assert version_of(cli.template("app", "--repo", repository.url, DAVIT_REGISTRY_TOKEN="a-token")) == "1.0.0"


def test_a_private_authority_is_trusted_only_when_asked(cli, start_repository, archive, authority):
    repository = start_repository(authority)
    repository.publish(archive())
    chart = ("app", "--repo", repository.url)

    cli.template(*chart).failed("certificate")
    assert repository.requests == []
    assert version_of(cli.template(*chart, "--ca-file", authority.root.certificate)) == "1.0.0"
    assert version_of(cli.template(*chart, "--insecure-skip-tls-verify")) == "1.0.0"


def test_a_client_certificate_is_presented(cli, start_repository, archive, authority):
    repository = start_repository(authority, mutual=True)
    repository.publish(archive())
    chart = ("app", "--repo", repository.url, "--ca-file", authority.root.certificate)

    cli.template(*chart).failed(repository.host)
    printed = cli.template(*chart, "--cert-file", authority.client.certificate, "--key-file", authority.client.key)
    assert version_of(printed) == "1.0.0"


@pytest.mark.parametrize(
    ("variable", "scheme", "method"),
    [("HTTP_PROXY", "http", "GET"), ("HTTPS_PROXY", "http", "CONNECT"), ("HTTPS_PROXY", "socks5", "SOCKS")],
)
def test_a_proxy_is_used_unless_the_host_is_exempt(
    cli, start_repository, archive, authority, request, variable, scheme, method
):
    repository = start_repository(authority if variable == "HTTPS_PROXY" else None)
    repository.publish(archive())
    proxy = Proxy(repository)
    request.addfinalizer(proxy.stop)
    cli.env[variable] = cli.env["ALL_PROXY"] = f"{scheme}://me:p%40ss@{proxy.host}"
    chart = ("app", "--ca-file", authority.root.certificate, "--repo")

    assert version_of(cli.template(*chart, repository.url)) == "1.0.0"
    assert proxy.requests == []
    remote = repository.url.replace("127.0.0.1", PROXIED_HOST)
    assert version_of(cli.template(*chart, remote)) == "1.0.0"
    assert {line.split()[0] for line in proxy.requests} == {method}
    assert proxy.logins == {"me:p@ss"}


def test_credentials_follow_a_redirect_only_on_their_own_host(cli, repository, start_repository, archive):
    storage = start_repository()
    storage.publish(archive())
    repository.publish(archive())
    repository.demands = BASIC
    repository.redirects = {"/app-1.0.0.tgz": "/moved", "/moved": f"{storage.url}/first"}
    storage.redirects = {"/first": "/app-1.0.0.tgz"}

    assert version_of(cli.template("app", "--repo", repository.url, *LOGIN)) == "1.0.0"
    assert storage.authorizations() == {None}


def test_credentials_go_to_a_host_in_the_index_only_when_asked(cli, repository, start_repository, archive):
    storage = start_repository()
    storage.publish(archive())
    repository.publish(archive(), url=storage.url)
    repository.demands = storage.demands = BASIC
    chart = ("app", "--repo", repository.url, *LOGIN)

    cli.template(*chart).failed("401")
    assert storage.authorizations() == {None}
    assert version_of(cli.template(*chart, "--pass-credentials")) == "1.0.0"


def test_a_redirect_loop_is_an_error(cli, repository):
    repository.redirects = {"/index.yaml": "/index.yaml"}

    cli.template("app", "--repo", repository.url).failed("redirect")


def test_a_passing_server_error_is_retried(cli, repository, archive):
    repository.publish(archive())
    repository.failures = [HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.TOO_MANY_REQUESTS]

    assert version_of(cli.template("app", "--repo", repository.url)) == "1.0.0"


def test_an_archive_that_differs_from_the_index_is_refused_and_not_kept(cli, repository, archive):
    repository.publish(archive())
    chart = ("app", "--repo", repository.url, "--version", "1.0.0")

    shutil.copy(archive("2.0.0"), repository.folder / "app-1.0.0.tgz")
    cli.template(*chart).failed("digest")

    shutil.copy(archive(), repository.folder)
    assert version_of(cli.template(*chart)) == "1.0.0"


def test_a_pinned_chart_needs_no_server_the_second_time(cli, repository, archive, tmp_path):
    repository.publish(archive())
    chart = ("app", "--repo", repository.url, "--version", "1.0.0")
    first = cli.template(*chart).succeeded()
    repository.stop()

    assert cli.template(*chart).succeeded().stdout == first.stdout
    cli.template(*chart, DAVIT_CACHE_DIR=str(tmp_path / "empty")).failed(repository.host)


def test_a_damaged_cache_is_filled_again(cli, repository, archive, tmp_path):
    repository.publish(archive())
    cache = tmp_path / "cache"
    cli.env["DAVIT_CACHE_DIR"] = str(cache)
    chart = ("app", "--repo", repository.url, "--version", "1.0.0")
    cli.template(*chart).succeeded()

    (kept,) = (file for file in cache.rglob("*") if file.is_file() and file.read_bytes() == archive().read_bytes())
    kept.write_bytes(archive("2.0.0").read_bytes())

    assert version_of(cli.template(*chart)) == "1.0.0"


def test_concurrent_runs_share_one_cache(cli, repository, archive):
    repository.publish(archive("1.0.0"), archive("2.0.0"))
    versions = ["1.0.0", "2.0.0"] * 6

    def render(version):
        return version_of(cli.template("app", "--repo", repository.url, "--version", version))

    with ThreadPoolExecutor(len(versions)) as pool:
        assert list(pool.map(render, versions)) == versions
    repository.stop()
    assert list(map(render, versions[:2])) == versions[:2]


def test_a_chart_is_found_in_the_middle_of_a_30_megabyte_index(cli, repository, archive):
    repository.publish(archive("1.0.0"), archive("1.2.0"))
    index = repository.folder / "index.yaml"
    head, entries = index.read_text().split("entries:\n")
    # Each neighbour mentions the wanted name at a deeper level.
    notes = "Long notes.\napp:\n- version: 9.0.0\n" * 20
    version = {"name": "other", "version": "1.9.0", "urls": ["other.tgz"], "annotations": {"app": notes}}
    versions = "".join(f"  {line}\n" for line in yaml.safe_dump([version], default_style="|").splitlines()) * 50
    before, after = ("".join(f"  {prefix}-{n}:\n{versions}" for n in range(300)) for prefix in ("an-app", "app"))
    ours, generated = entries.split("generated:")
    index.write_text(f"{head}entries:\n{before}{ours}{after}generated:{generated}")
    assert index.stat().st_size > 30_000_000

    assert version_of(cli.template("app", "--repo", repository.url, "--version", "^1")) == "1.2.0"
