"""One cluster for the run; a namespace, a folder and an engine for each test."""

import contextlib
import itertools
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from harness import cluster
from harness.archives import Archives
from harness.certificates import Authority
from harness.charts import Charts, Journal
from harness.cli import Cli
from harness.fault_proxy import FaultProxy
from harness.faults import Saboteur
from harness.kube import Kube
from harness.pulumi_tool import Pulumi
from harness.registry import PROGRAM, Access, Registry
from harness.terraform_tool import Terraform
from harness.tool import DAVIT, Tool
from harness.web import Repository

ENGINES = ["pulumi", "terraform"]
# The run is bound by the CPU, most of which goes to Go programs. With this setting they collect garbage less often.
LESS_COLLECTING = {"GOGC": "300"}
NEEDS_REAL_PODS = "needs real pods"
NEEDS_REGISTRY = f"needs {PROGRAM}"
LEFT_OUT = {
    NEEDS_REAL_PODS: "left out on the simulated node; run as root for real pods",
    NEEDS_REGISTRY: f"left out for want of a registry; install {PROGRAM}, or run as root",
}


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    """Starts the cluster before xdist starts its workers, which inherit the variable that names it."""
    if session.config.option.collectonly:
        return
    if not DAVIT.is_file():
        raise pytest.UsageError(f"{DAVIT} does not exist; run the tests with `make e2e`")
    os.environ.update(LESS_COLLECTING)
    stack = contextlib.ExitStack()
    session.config.add_cleanup(stack.close)
    stack.enter_context(cluster.given_or_throwaway())


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    # `make test-terraform` selects by this keyword, which a test that takes `tool` has in its id.
    for item in items:
        if "terraform" in getattr(item, "fixturenames", ()):
            item.extra_keyword_matches.add("terraform")
    if not cluster.runs_real_pods():
        for item in items:
            if item.get_closest_marker("real_pods"):
                item.add_marker(pytest.mark.skip(reason=NEEDS_REAL_PODS))


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    skipped = terminalreporter.stats.get("skipped", [])
    for reason, title in LEFT_OUT.items():
        if left_out := sorted(report.nodeid for report in skipped if reason in str(report.longrepr)):
            terminalreporter.section(title)
            terminalreporter.line("\n".join(left_out))


@pytest.fixture(scope="session")
def kubectl_cache(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("kubectl")


@pytest.fixture
def env(tmp_path: Path, kubectl_cache: Path) -> dict[str, str]:
    return cluster.environment(home=tmp_path) | LESS_COLLECTING | {"KUBECACHEDIR": str(kubectl_cache)}


@pytest.fixture
def kube(request: pytest.FixtureRequest, env: dict[str, str]) -> Iterator[Kube]:
    """kubectl in a new namespace that is named after the test."""
    words = re.sub("[^a-z0-9]+", "-", request.node.name.removeprefix("test_").lower())
    kube = Kube(f"{words[:20].strip('-')}-{secrets.token_hex(3)}", env)
    kube("create", "namespace", kube.namespace)
    yield kube
    kube("delete", "namespace", kube.namespace, "--wait=false", "--ignore-not-found")


@pytest.fixture
def cluster_wide(request: pytest.FixtureRequest, kube: Kube) -> Callable[[str, str], str]:
    """Makes a unique name for a cluster-scoped object of some kind, which is deleted after the test."""

    def reserve(kind: str, name: str) -> str:
        request.addfinalizer(lambda: kube("delete", kind, kube.unique(name), "--wait=false", "--ignore-not-found"))
        return kube.unique(name)

    return reserve


@pytest.fixture
def pulumi(tmp_path: Path, kube: Kube, env: dict[str, str]) -> Pulumi:
    """For tests of what only Pulumi has."""
    return Pulumi(tmp_path / "pulumi", kube.namespace, env)


@pytest.fixture
def terraform(tmp_path: Path, kube: Kube, env: dict[str, str]) -> Terraform:
    """For tests of what only Terraform and OpenTofu have."""
    return Terraform(tmp_path / "terraform", kube.namespace, env)


@pytest.fixture(params=ENGINES)
def tool(request: pytest.FixtureRequest) -> Tool:
    """Runs the test once with each engine."""
    engine: Tool = request.getfixturevalue(request.param)
    return engine


@pytest.fixture
def saboteur(tmp_path: Path, tool: Tool, env: dict[str, str]) -> Iterator[Saboteur]:
    """Puts a proxy between `tool` and the cluster, at which faults can strike."""
    proxy = FaultProxy(Path(env["KUBECONFIG"]), tmp_path / "proxied-kubeconfig")
    yield Saboteur(tool, proxy)
    proxy.stop()


@pytest.fixture
def chart(tmp_path: Path) -> Charts:
    return Charts(tmp_path)


@pytest.fixture
def journal(tmp_path: Path) -> Journal:
    return Journal(tmp_path / "journal")


@pytest.fixture
def cli(env: dict[str, str]) -> Cli:
    return Cli(env)


@pytest.fixture(scope="session")
def archive(tmp_path_factory: pytest.TempPathFactory) -> Archives:
    return Archives(tmp_path_factory.mktemp("archives"))


@pytest.fixture(scope="session")
def authority(tmp_path_factory: pytest.TempPathFactory) -> Authority:
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def start_repository(request: pytest.FixtureRequest, tmp_path: Path, cli: Cli) -> Callable[..., Repository]:
    serials = itertools.count(1)

    def start(tls: Authority | None = None, mutual: bool = False) -> Repository:
        repository = Repository(tmp_path / f"repository-{next(serials)}", cli, tls, mutual)
        request.addfinalizer(repository.stop)
        return repository

    return start


@pytest.fixture
def repository(start_repository: Callable[..., Repository]) -> Repository:
    """An empty chart repository over plain HTTP."""
    return start_repository()


@pytest.fixture
def start_registry(
    request: pytest.FixtureRequest, tmp_path: Path, cli: Cli, authority: Authority
) -> Callable[..., Registry]:
    if not shutil.which(PROGRAM):
        pytest.skip(NEEDS_REGISTRY)
    serials = itertools.count(1)

    def start(access: Access = "open", tls: bool = False) -> Registry:
        registry = Registry(tmp_path / f"registry-{next(serials)}", cli, authority, access, tls)
        request.addfinalizer(registry.stop)
        return registry

    return start
