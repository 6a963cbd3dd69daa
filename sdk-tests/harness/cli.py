"""The `davit` command and Helm, in a test's own home folder."""

import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from harness.kube import Object
from harness.process import COMMAND_LIMIT, Run
from harness.tool import DAVIT, RELEASE, ROOT

PEERS = ROOT / ".tools/peers"
HELM = {3: str(PEERS / "bin/helm"), 4: "helm"}
TERRAFORM = str(ROOT / ".tools/extras/bin/terraform")


@dataclass(frozen=True)
class Printed(Run):
    stdout: str

    def objects(self) -> dict[str, Object]:
        """The manifests that a successful command printed, by name."""
        documents = yaml.safe_load_all(self.succeeded().stdout)
        return {document["metadata"]["name"]: document for document in documents if document}


class Cli:
    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = dict(env)
        self.home = Path(env["HOME"])

    def template(self, chart: Path | str, *flags: Path | str, **variables: str) -> Printed:
        return self._run([DAVIT, "template", RELEASE, chart, *flags], variables)

    def davit(self, *arguments: str) -> Printed:
        return self._run([DAVIT, *arguments], {})

    def helm(self, *arguments: Path | str, version: int = 4) -> Printed:
        return self.try_helm(*arguments, version=version).succeeded()

    def try_helm(self, *arguments: Path | str, version: int = 4) -> Printed:
        return self._run([HELM[version], *arguments], {})

    def _run(self, command: list[Path | str], variables: Mapping[str, str]) -> Printed:
        done = subprocess.run(
            command,
            cwd=self.home,
            env={**self.env, **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=COMMAND_LIMIT,
        )
        return Printed(shlex.join(map(str, command)), done.returncode, done.stdout + done.stderr, done.stdout)
