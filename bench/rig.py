"""What the benchmarks that need a cluster share. The engines are the tests' own, set up as a user has them."""

import contextlib
import json
import secrets
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import cluster, hcl
from harness.cli import PEERS
from harness.kube import Kube, Object
from harness.process import Process
from harness.pulumi_tool import Pulumi
from harness.terraform_tool import SOURCE, Terraform
from harness.tool import ARCH, DAVIT, RELEASE, VERSION

SAMPLE_SECONDS = 0.1
PLUGINS = ("terraform-provider-", "pulumi-resource-")
PULUMI_PROGRAM = """
import json, pulumi
pulumi.ComponentResource("davit:index:Chart", "rel", json.load(open("inputs.json")), remote=True)
"""


@contextlib.contextmanager
def workplace() -> Iterator[tuple[Path, Kube, dict[str, str]]]:
    """A new folder and namespace, and the environment for commands in them."""
    # The harness prints each command's output, for the sake of failed tests.
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(None):
        env = cluster.environment(home=Path(folder))
        kube = Kube(f"bench-{secrets.token_hex(3)}", env)
        kube("create", "namespace", kube.namespace)
        try:
            yield Path(folder), kube, env
        finally:
            kube("delete", "namespace", kube.namespace, "--wait=false")


@dataclass(frozen=True)
class Cost:
    seconds: float
    # The peak resident memory of the command's largest provider.
    mebibytes: float


def cost_of(start: Callable[[], Process]) -> Cost:
    """Runs a command, which must succeed."""

    def finish(command: Process) -> float:
        command.wait(limit=None).succeeded()
        return time.perf_counter()

    started, peak = time.perf_counter(), 0
    with start() as command, ThreadPoolExecutor() as pool:
        ended = pool.submit(finish, command)
        while not ended.done():
            peak = max([peak, *map(peak_kibibytes, command.session())])
            time.sleep(SAMPLE_SECONDS)
        return Cost(ended.result() - started, peak / 1024)


def peak_kibibytes(pid: int) -> int:
    """Zero for a process that is no provider, or that has ended."""
    with contextlib.suppress(OSError, IndexError):
        if Path(Path(f"/proc/{pid}/cmdline").read_text().split("\0")[0]).name.startswith(PLUGINS):
            return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
    return 0


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(statistics.median(it.seconds for it in costs), statistics.median(it.mebibytes for it in costs))


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


class MirroredTerraform(Terraform):
    """Takes the provider from a mirror, so that each command checks its hash."""

    def __init__(self, folder: Path, namespace: str, env: Mapping[str, str]) -> None:
        super().__init__(folder, namespace, env)
        del self.env["TF_CLI_CONFIG_FILE"]
        self.run(*self.command("init", f"-plugin-dir={self._mirror()}")).succeeded()

    def _mirror(self) -> Path:
        package = self.folder / f"mirror/{SOURCE}/{VERSION}/linux_{ARCH}"
        package.mkdir(parents=True)
        shutil.copy(DAVIT, package / f"terraform-provider-davit_v{VERSION}")
        return self.folder / "mirror"


class HelmRelease(MirroredTerraform):
    """hashicorp/helm's `helm_release`, waiting for all that it can."""

    def configure(self, **_: object) -> None:
        file = hcl.File(self.folder / "provider.tf")
        source = '  required_providers {\n    helm = { source = "registry.terraform.io/hashicorp/helm" }\n  }'
        file.block("terraform", {}, source)
        file.block('provider "helm"', {"kubernetes": {"config_path": self.env["KUBECONFIG"]}})
        file.write()

    def _mirror(self) -> Path:
        return PEERS / "plugins"

    def _write_inputs(self, inputs: Object) -> None:
        shared = {name: inputs[name] for name in ("name", "namespace", "chart", "timeout")}
        own = {"values": [json.dumps(inputs.get("values", {}))], "wait_for_jobs": True}
        file = hcl.File(self.folder / "main.tf")
        file.block(f'resource "helm_release" "{RELEASE}"', shared | own)
        file.write()


class NullResource(HelmRelease):
    """hashicorp/null's resource, which does nothing. Its time is the engine's own."""

    def configure(self, **_: object) -> None:
        file = hcl.File(self.folder / "main.tf")
        source = '  required_providers {\n    null = { source = "registry.terraform.io/hashicorp/null" }\n  }'
        file.block("terraform", {}, source)
        file.block('resource "null_resource" "nothing"', {})
        file.write()


class PlainPulumi(Pulumi):
    """Without the tests' short cuts and their event log."""

    def __init__(self, folder: Path, namespace: str, env: Mapping[str, str]) -> None:
        super().__init__(folder, namespace, env)
        (folder / "pip.py").unlink()
        (folder / "__main__.py").write_text(PULUMI_PROGRAM)

    def _operation(self, *arguments: str) -> list[str]:
        return self.command(*arguments)
