"""One version of Helm, pointed at a test's release."""

import base64
import gzip
import json
from pathlib import Path
from typing import Any

from harness.cli import Cli, Printed
from harness.kube import Kube
from harness.tool import RELEASE


class Helm:
    def __init__(self, cli: Cli, kube: Kube, version: int) -> None:
        self._cli, self._kube, self._version = cli, kube, version

    def __call__(self, verb: str, *arguments: Path | str) -> Printed:
        return self.attempt(verb, *arguments).succeeded()

    def attempt(self, verb: str, *arguments: Path | str) -> Printed:
        name = [] if verb == "list" else [RELEASE]
        words = [*verb.split(), *name, *arguments, f"--namespace={self._kube.namespace}"]
        return self._cli.try_helm(*words, version=self._version)

    def json(self, verb: str) -> Any:
        return json.loads(self(verb, "--output=json").stdout)

    def history(self) -> list[tuple[int, str]]:
        return [(entry["revision"], entry["status"]) for entry in self.json("history")]

    def restate(self, revision: int, status: str, number: int | None = None) -> None:
        """Stores a revision again with another status, and perhaps as another revision."""
        secret, number = self._kube.get(f"secret/sh.helm.release.v1.{RELEASE}.v{revision}"), number or revision
        release = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))
        release["version"], release["info"]["status"] = number, status
        packed = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(release).encode())))
        labels = secret["metadata"]["labels"] | {"status": status, "version": str(number)}
        secret["metadata"] = {"name": f"sh.helm.release.v1.{RELEASE}.v{number}", "labels": labels}
        secret["data"]["release"] = packed.decode()
        self._kube("apply", "--server-side", "--force-conflicts", "--filename=-", stdin=json.dumps(secret))
