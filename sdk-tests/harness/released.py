"""What a released version of davit left in a cluster and in an engine's state, and how it is put back.

`make record-state DAVIT=binary NAME=version` adds a folder of recordings to `sdk-tests/released`. The chart and the
inputs are those of every recording, so they must not change.
"""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from harness import cluster
from harness.kube import Kube, Object
from harness.pulumi_tool import STACK, STATE_FILE, Pulumi
from harness.terraform_tool import Terraform
from harness.tool import Tool

FOLDER = Path(__file__).parents[1] / "released"
ENGINES: dict[str, type[Tool]] = {"pulumi": Pulumi, "terraform": Terraform}
STATE_FILES = {"pulumi": STATE_FILE, "terraform": "terraform.tfstate"}
KINDS = "secrets,configmaps,persistentvolumeclaims,services,deployments,jobs"


class Recording:
    """One engine's release, whose status is `deployed` or, after an upgrade, `failed`."""

    def __init__(self, version: str, engine: str, status: str) -> None:
        self._engine, self._status = engine, status
        self._file = FOLDER / version / f"{engine}-{status}.json"
        # Digests in the record cover the namespace, so a recording can go back only into one of the same name.
        self._namespace = f"released-{version.replace('.', '-')}-{engine}-{status}"

    @contextmanager
    def stage(self, folder: Path, env: Mapping[str, str]) -> Iterator[tuple[Tool, Kube]]:
        """The engine with a copy of the chart, and the recording's namespace with nothing in it."""
        tool, kube = ENGINES[self._engine](folder / self._engine, self._namespace, env), Kube(self._namespace, env)
        shutil.copytree(FOLDER / "chart", tool.folder / "chart")
        kube("delete", "namespace", kube.namespace, "--ignore-not-found")
        kube("create", "namespace", kube.namespace)
        try:
            yield tool, kube
        finally:
            kube("delete", "namespace", kube.namespace, "--wait=false")

    def record(self, tool: Tool, kube: Kube) -> None:
        declare(tool, "installed")
        tool.up()
        if self._status == "failed":
            kube("label", "configmap/settings", "broken=yes")
            declare(tool, "failed")
            tool.try_up().failed("settings", "broken")
            kube("label", "configmap/settings", "broken-")
        found = json.loads(kube("get", KINDS, "--output=json", "--show-managed-fields"))["items"]
        state = json.loads(tool.state())
        for resource in state.get("checkpoint", {}).get("latest", {}).get("resources", []):
            # These name the files of the Python installation that made the recording.
            resource.pop("sourcePosition", None)
            resource.pop("stackTrace", None)
        recording = {"objects": [it for it in found if it["metadata"]["name"] != "kube-root-ca.crt"], "state": state}
        if self._engine == "pulumi":
            recording["stackSettings"] = (tool.folder / f"Pulumi.{STACK}.yaml").read_text()
        self._file.parent.mkdir(exist_ok=True)
        # One line for each part keeps the files small, and no one edits them.
        parts = (f"{json.dumps(name)}: {json.dumps(part)}" for name, part in recording.items())
        self._file.write_text("{\n" + ",\n".join(parts) + "\n}\n")

    def restore(self, tool: Tool, kube: Kube) -> None:
        """Puts the objects and the state back, and declares what the last recorded run declared."""
        recording = json.loads(self._file.read_text())
        state = json.dumps(recording["state"])
        for recorded in recording["objects"]:
            state = state.replace(recorded["metadata"]["uid"], recreate(kube, recorded))
        (tool.folder / STATE_FILES[self._engine]).write_text(state)
        if "stackSettings" in recording:
            (tool.folder / f"Pulumi.{STACK}.yaml").write_text(recording["stackSettings"])
        declare(tool, "failed" if self._status == "failed" else "installed")
        kube("wait", "--for=condition=Available", "deployment/web", "--timeout=120s")
        kube("wait", "--for=condition=Complete", "job/migrate", "--timeout=120s")


def declare(tool: Tool, round_: str) -> None:
    rule = {"object": "ConfigMap/settings", "failure": ["jsonpath={.metadata.labels.broken}=yes"]}
    tool.declare("./chart", {"round": round_}, waitFor=[rule], skipAwait=["PersistentVolumeClaim"])


def recreate(kube: Kube, recorded: Object) -> str:
    """Creates the object with the field managers that it had, and returns its new UID."""
    old = recorded["metadata"]
    manifest = recorded | {"metadata": {key: old[key] for key in ("name", "labels", "annotations") if key in old}}
    if recorded["kind"] == "Job":
        # The server refuses a Job with the selector and labels that it derived from another UID.
        del manifest["spec"]["selector"], manifest["spec"]["template"]["metadata"]["labels"]
    kube.create(manifest)
    name = f"{recorded['kind']}/{old['name']}"
    # A create makes its sender the manager of every field, so the managers need a write of their own.
    kube.patch(name, {"metadata": {"managedFields": old["managedFields"]}})
    return kube.uids(name)[name]


def main(version: str) -> None:
    with cluster.given_or_throwaway():
        for recording in (Recording(version, engine, it) for engine in ENGINES for it in ("deployed", "failed")):
            with (
                tempfile.TemporaryDirectory() as home,
                recording.stage(Path(home), cluster.environment(Path(home))) as (tool, kube),
            ):
                recording.record(tool, kube)


if __name__ == "__main__":
    main(*sys.argv[1:])
