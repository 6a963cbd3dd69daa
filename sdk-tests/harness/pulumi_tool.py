"""The Pulumi CLI, or the one that $PULUMI names, with a Python program and a file backend."""

import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from harness.kube import Object
from harness.tool import DAVIT, VERSION, Secret, Tool, Unknown

CLI = os.environ.get("PULUMI", "pulumi")
PROJECT = STACK = "test"
STATE_FILE = f".pulumi/stacks/{PROJECT}/{STACK}.json"


class Pulumi(Tool):
    # The files of an empty stack. Making one derives a key, which is slow by design, so a worker does it once.
    _empty_stack: ClassVar[dict[str, bytes]] = {}

    def __init__(self, folder: Path, namespace: str, env: Mapping[str, str]) -> None:
        super().__init__(folder, namespace, env)
        self._events = folder / "events.jsonl"
        self.env |= isolate(folder) | {
            "PULUMI_DEBUG_COMMANDS": "true",  # for --event-log
            "PULUMI_PYTHON_CMD": sys.executable,
        }
        (folder / "Pulumi.yaml").write_text(f"name: {PROJECT}\nruntime: python\n")
        shutil.copy(Path(__file__).with_name("pulumi_program.py"), folder)
        # The language host runs `python -m pip list` for each command, which takes longer than the program.
        (folder / "pip.py").write_text("print([])\n")
        self.program("chart()")
        self._create_stack()

    @cached_property
    def version(self) -> tuple[int, ...]:
        """The CLI's version, to compare as in `pulumi.version >= (3, 217)`."""
        output = self.run(CLI, "version").succeeded().output
        found = re.search(r"^v?(\d+)\.(\d+)\.(\d+)", output, re.MULTILINE)
        assert found, f"{CLI} was built without a version: {output!r}"
        return tuple(map(int, found.groups()))

    def program(self, code: str) -> None:
        """Replaces the program. It can use `pulumi`, and `chart` from `pulumi_program.py`."""
        prelude = "import pulumi\nfrom pulumi_program import chart\n"
        (self.folder / "__main__.py").write_text(prelude + textwrap.dedent(code))

    def command(self, *arguments: str) -> list[str]:
        """A command line for this stack, to give to `run` or `start`."""
        return [CLI, *arguments, f"--stack={STACK}", "--non-interactive", "--color=never"]

    def events(self, kind: str) -> list[Object]:
        """The engine's events of one kind so far, from the latest up, preview, refresh or destroy."""
        lines = self._events.read_text().split("\n")[:-1] if self._events.exists() else []
        return [event[kind] for event in map(json.loads, lines) if kind in event]

    def steps(self) -> dict[str, Object]:
        """The latest command's last step for each of the charts' children, by name: `op`, `type`, `detailedDiff`."""
        steps = (event["metadata"] for event in self.events("resourcePreEvent"))
        return {name_of(step): step for step in steps if "davit:index:Chart$" in step["urn"]}

    def resources(self) -> dict[str, Object]:
        """The resources in the state by name, with their secrets encrypted."""
        return {
            name_of(entry): entry for entry in json.loads(self.state())["checkpoint"]["latest"].get("resources", [])
        }

    def children(self) -> dict[str, Object]:
        return {name: entry for name, entry in self.resources().items() if "davit:index:Chart$" in entry["urn"]}

    def settled(self) -> bool:
        self.refresh()
        if self._changed():
            return False
        self.preview()
        return not self._changed()

    def limit_parallelism(self, operations: int) -> None:
        self.flags.append(f"--parallel={operations}")

    def outputs(self) -> dict[str, Any]:
        run = self.run(*self.command("stack", "output", "--json", "--show-secrets")).succeeded()
        outputs: dict[str, Any] = json.loads(run.output)
        return outputs

    def state(self) -> str:
        return (self.folder / STATE_FILE).read_text()

    def _changed(self) -> bool:
        (summary,) = self.events("summaryEvent")
        return any(count for operation, count in summary["resourceChanges"].items() if operation != "same")

    def _create_stack(self) -> None:
        if not self._empty_stack:
            self.run(*self.command("stack", "init")).succeeded()
            for path in (STATE_FILE, ".pulumi/meta.yaml", f"Pulumi.{STACK}.yaml"):
                self._empty_stack[path] = (self.folder / path).read_bytes()
        for path, content in self._empty_stack.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(content)

    def _write_inputs(self, inputs: Object) -> None:
        (self.folder / "inputs.json").write_text(json.dumps(inputs, default=tagged))

    def _operation(self, *arguments: str) -> list[str]:
        self._events.unlink(missing_ok=True)
        return self.command(*arguments, f"--event-log={self._events}")

    def _up_command(self) -> list[str]:
        return self._operation("up", "--yes", "--skip-preview")

    def _preview_command(self) -> list[str]:
        return self._operation("preview", "--diff")

    def _refresh_command(self) -> list[str]:
        return self._operation("refresh", "--yes", "--skip-preview")

    def _destroy_command(self) -> list[str]:
        return self._operation("destroy", "--yes", "--skip-preview")


def isolate(folder: Path) -> dict[str, str]:
    """Installs the plugin, and returns the variables that keep Pulumi's state, plugins and settings in `folder`."""
    plugin = folder / f"home/plugins/resource-davit-v{VERSION}"
    plugin.mkdir(parents=True)
    (plugin / "pulumi-resource-davit").symlink_to(DAVIT)
    return {
        "PULUMI_BACKEND_URL": folder.as_uri(),
        "PULUMI_CONFIG_PASSPHRASE": "test",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        "PULUMI_HOME": str(folder / "home"),
        "PULUMI_SKIP_UPDATE_CHECK": "true",
    }


def name_of(resource: Object) -> str:
    urn: str = resource["urn"]
    return urn.split("::", 3)[3]


def tagged(value: object) -> object:
    """The JSON form of a value that is not plain data. `pulumi_program.py` reads it back."""
    match value:
        case Secret():
            return {"$secret": value.value}
        case Unknown():
            return {"$unknown": value.value}
        case Path():
            return str(value)
    raise TypeError(f"{value!r} cannot be an input")
