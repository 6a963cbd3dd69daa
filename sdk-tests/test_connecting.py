"""Whatever kubectl can reach, davit can: kubeconfigs, certificates, proxies, OIDC and credential plugins."""

import base64
import json
import os
import select
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from harness.certificates import PROXIED_HOST, SERVER_NAMES, Authority, Identity
from harness.charts import config_map
from harness.process import COMMAND_LIMIT
from harness.stand_in import StandIn, id_token
from harness.tool import DAVIT
from harness.web import Proxy

REACHED = "has no release"


@pytest.fixture
def serve(request, authority):
    def start(identity=authority.server, client_ca=None):
        server = StandIn(identity, client_ca)
        request.addfinalizer(server.stop)
        return server

    return start


@pytest.fixture
def api(serve):
    return serve()


@pytest.fixture
def proxy(api):
    proxy = Proxy(api)
    yield proxy
    proxy.stop()


@pytest.fixture
def kubeconfig(api, authority):
    def make(cluster=None, user=None, users=(), contexts=()):
        trust = {"server": api.url, "certificate-authority": str(authority.root.certificate)}
        return {
            "current-context": "c",
            "clusters": [{"name": "c", "cluster": trust | (cluster or {})}],
            "users": [*users, {"name": "u", "user": user or {"token": "t"}}],
            "contexts": [*contexts, {"name": "c", "context": {"cluster": "c", "user": "u"}}],
        }

    return make


@pytest.fixture
def file(cli):
    cli.env["KUBECONFIG"] = str(cli.home / "config")
    return cli.home / "config"


@pytest.fixture
def status(cli, file, kubeconfig):
    def run(**parts):
        file.write_text(json.dumps(kubeconfig(**parts)))
        return cli.davit("status", "x")

    return run


@pytest.fixture(scope="module")
def identities(authority):
    marked = "basicConstraints=critical,CA:TRUE"
    return {
        "self-signed": authority.issue("self-signed", marked, SERVER_NAMES),
        "marked": authority.issue("marked", marked, SERVER_NAMES, issuer=authority.root),
        "signed": authority.server,
    }


@pytest.mark.parametrize(
    "parts",
    [
        {},
        {"user": {"token": "t\n", "client-certificate-data": "", "client-key-data": "", "exec": None, "as": ""}},
        {"cluster": {"tls-server-name": "", "proxy-url": "", "certificate-authority-data": ""}},
        {"users": [{"name": "old", "user": {"auth-provider": {"name": "gcp", "config": None}}}]},
        {"contexts": [{"name": "old", "context": {"namespace": "a"}}, {"context": None}]},
    ],
)
def test_empty_fields_and_unused_entries_do_not_matter(status, api, parts):
    status(**parts).says(REACHED)
    assert api.authorizations == {"Bearer t"}


def test_base64_may_have_line_breaks(status, authority):
    data = base64.encodebytes(authority.root.certificate.read_bytes()).decode().replace("\n", "\r\n")
    status(cluster={"certificate-authority": "", "certificate-authority-data": data}).says(REACHED)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"])
def test_a_kubeconfig_is_read_as_windows_saves_it(cli, file, kubeconfig, encoding):
    mark = "\ufeff" if "16" in encoding else ""
    for text in (yaml.safe_dump(kubeconfig()), json.dumps(kubeconfig(), indent="\t")):
        file.write_text(mark + text, encoding, newline="\r\n")
        cli.davit("status", "x").says(REACHED)


def test_the_first_of_several_files_gives_an_entry_and_its_paths(cli, file, kubeconfig, api):
    first, empty = cli.home / "team/config", cli.home / "empty"
    first.parent.mkdir()
    empty.touch()
    first.with_name("token").write_text("first\n")
    first.write_text(json.dumps({"current-context": "", "users": [{"name": "u", "user": {"tokenFile": "token"}}]}))
    file.write_text(json.dumps(kubeconfig()))
    cli.env["KUBECONFIG"] = f"missing::{empty}:{first}:{file}"
    cli.davit("status", "x").says(REACHED)
    assert api.authorizations == {"Bearer first"}


def test_a_client_certificate_may_be_of_version_1(status, serve, authority):
    cluster = {"server": serve(client_ca=authority.root.certificate).url}
    client = authority.as_version_1(authority.client)
    user = {"client-certificate": str(client.certificate), "client-key": str(client.key)}
    status(cluster=cluster, user=user).says(REACHED)
    status(cluster=cluster, user=user | {"client-key": str(authority.server.key)}).failed("does not belong to")


@pytest.mark.parametrize(("kind", "by_root"), [("self-signed", False), ("signed", False), ("marked", True)])
def test_a_servers_certificate_is_trusted_as_go_would_and_still_checked(
    status, serve, authority, identities, kind, by_root
):
    def trusting(identity: Identity):
        trusted = authority.root if by_root else identity
        return {"server": serve(identity).url, "certificate-authority": str(trusted.certificate)}

    cluster = trusting(identities[kind])
    status(cluster=cluster).says(REACHED)
    status(cluster=cluster | {"tls-server-name": PROXIED_HOST}).says(REACHED)
    status(cluster=cluster | {"tls-server-name": "other.localhost"}).failed("not valid for name")
    status(cluster=cluster | {"certificate-authority": str(authority.client.certificate)}).failed("invalid peer")
    status(cluster=trusting(authority.as_expired(identities[kind]))).failed("Expired")


def test_an_authority_of_the_same_name_is_not_trusted(status, serve, identities, tmp_path):
    other = str(Authority(tmp_path).root.certificate)
    for identity in identities.values():
        status(cluster={"server": serve(identity).url, "certificate-authority": other}).failed("invalid peer")


def test_a_cluster_on_this_machine_needs_no_proxy(cli, status, proxy):
    for variables in ({"HTTPS_PROXY": proxy.url}, {"HTTPS_PROXY": proxy.host, "NO_PROXY": "127.0.0.1,.corp,"}):
        cli.env |= variables
        status().says(REACHED)
    assert proxy.requests == []


@pytest.mark.parametrize(("scheme", "method"), [("", "CONNECT"), ("http://", "CONNECT"), ("socks5://", "SOCKS")])
def test_the_environments_proxy_is_used_and_named(cli, status, api, proxy, scheme, method):
    cli.env |= {"HTTPS_PROXY": f"{scheme}me:hunter%402@{proxy.host}", "NO_PROXY": "other,"}
    cluster = {"server": f"https://{PROXIED_HOST}:{api.port}"}
    status(cluster=cluster).says(REACHED)
    assert proxy.requests[0].split()[:2] == [method, f"{PROXIED_HOST}:{api.port}"]
    assert proxy.logins == {"me:hunter@2"}
    named = f"through the proxy {scheme or 'http://'}{proxy.host}"
    assert "hunter" not in status(cluster=cluster | {"tls-server-name": "other"}).failed(named).output


def test_proxy_url_wins_over_no_proxy(cli, status, proxy):
    cli.env["NO_PROXY"] = "127.0.0.1"
    status(cluster={"proxy-url": proxy.url}).says(REACHED)
    assert proxy.requests


@pytest.fixture
def oidc(api, authority):
    def user(**settings):
        config = {"client-id": "a", "idp-issuer-url": api.url, "id-token": id_token(1), "refresh-token": "hunter2"}
        config["idp-certificate-authority"] = str(authority.root.certificate)
        return {"auth-provider": {"name": "oidc", "config": config | settings}}

    return user


@pytest.mark.parametrize(
    ("settings", "sent"),
    [
        ({"client-secret": "b"}, {"login": "Basic YTpi"}),
        ({}, {"login": "", "client_id": "a"}),
        ({"idp-certificate-authority": ""}, {"login": "", "client_id": "a"}),
    ],
)
def test_renewed_oidc_tokens_are_saved_and_nothing_else_changes(
    cli, file, kubeconfig, api, authority, oidc, settings, sent
):
    if "idp-certificate-authority" in settings:
        cli.env["SSL_CERT_FILE"] = str(authority.root.certificate)
    first, real = cli.home / "first", cli.home / "real"
    first.write_text("current-context: c\n")
    before = "# mine\n" + yaml.safe_dump(kubeconfig(user=oidc(**settings)))
    real.write_text(before)
    real.chmod(0o640)
    file.symlink_to(real)
    cli.env["KUBECONFIG"] = f"{first}:{file}"
    for _ in range(2):
        cli.davit("status", "x").says(REACHED)
    assert api.renewals == [{"grant_type": "refresh_token", "refresh_token": "hunter2"} | sent]
    assert api.authorizations == {f"Bearer {api.id_token}"}
    assert real.read_text() == before.replace("hunter2", "hunter2-next").replace(id_token(1), api.id_token)
    assert (file.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert first.read_text() == "current-context: c\n"
    assert not list(cli.home.glob("*.lock"))


def test_runs_at_the_same_time_spend_one_token(cli, file, kubeconfig, api, oidc):
    file.write_text(json.dumps(kubeconfig(user=oidc())))
    api.before_renewal = lambda: time.sleep(0.5)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: cli.davit("status", "x").says(REACHED), range(4)))
    assert len(api.renewals) == 1


def test_no_token_is_spent_while_kubectl_holds_its_lock(status, file, api, oidc):
    file.with_suffix(".lock").touch()
    status(user=oidc()).failed("config.lock exists")
    assert api.renewals == []
    assert file.with_suffix(".lock").exists()


def test_the_issuers_reason_is_shown_without_the_token(status, oidc):
    status(user=oidc()).says(REACHED)
    assert "hunter2" not in status(user=oidc()).failed("invalid_grant", "is spent").output


def prompting_plugin(seen: Path):
    """Asks for a sign-in, and goes on only once `seen` exists."""
    script = 'printf "enter the code WXYZ" >&2; until [ -e "$0" ]; do sleep 0.1; done; echo " denied" >&2; exit 1'
    return {"exec": {"command": "sh", "args": ["-c", script, str(seen)]}}


def test_a_plugins_prompt_reaches_the_terminal_while_it_waits(cli, file, kubeconfig):
    seen = cli.home / "seen"
    file.write_text(json.dumps(kubeconfig(user=prompting_plugin(seen))))
    screen, terminal = os.openpty()
    # As under Terraform, there is a terminal, but standard error does not lead to it.
    command = ["setsid", "--ctty", "--wait", DAVIT, "status", "x"]
    with subprocess.Popen(command, env=cli.env, stdin=terminal, stderr=subprocess.PIPE, text=True) as process:
        shown = os.read(screen, 100) if select.select([screen], [], [], COMMAND_LIMIT)[0] else b""
        seen.touch()
        assert "WXYZ denied" in process.communicate()[1]
    os.close(screen)
    os.close(terminal)
    assert b"enter the code WXYZ" in shown


def test_a_plugins_error_reaches_the_user_of_an_engine(tool, chart, kubeconfig, tmp_path):
    (tmp_path / "config").write_text(json.dumps(kubeconfig(user=prompting_plugin(tmp_path))))
    tool.env["KUBECONFIG"] = str(tmp_path / "config")
    tool.try_preview(chart(config_map("settings"))).failed("enter the code WXYZ denied")


def test_the_provider_takes_the_helm_providers_settings(terraform, chart, kube):
    real, terraform.env["KUBECONFIG"] = terraform.env["KUBECONFIG"], "no-such-file"
    terraform.configure(configPaths=["no-such-file", real], qps=50.5, burstLimit=2)
    terraform.up(chart(config_map("settings")))
    assert kube.find("configmap/settings")
    terraform.configure(configPaths=[real], tlsServerName="other.localhost")
    terraform.try_preview().failed("not valid for name")


def test_pulumi_may_give_those_settings_as_json_text(pulumi, chart):
    real, pulumi.env["KUBECONFIG"] = pulumi.env["KUBECONFIG"], "no-such-file"
    pulumi.declare(chart(config_map("settings")))
    for name, value in {"configPaths": [real], "qps": 50.5, "burstLimit": 2}.items():
        pulumi.run(*pulumi.command("config", "set", f"davit:{name}", json.dumps(value))).succeeded()
    pulumi.preview().says("settings")
