"""What tests can ask of any engine."""

import itertools
import os
import platform
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.kube import Object
from harness.process import Process, Run

ROOT = Path(__file__).parents[2]
DAVIT = Path(os.environ.get("DAVIT", ROOT / "target/debug/davit")).resolve()
VERSION: str = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
# This machine's processor, as the engines name it.
ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]

# The name of the release, and of its resource in the program.
RELEASE = "rel"


@dataclass(frozen=True)
class Secret:
    """An input, or any part of one, that the engine treats as secret."""

    value: object


@dataclass(frozen=True)
class Unknown:
    """An input, or any part of one, that a preview does not know."""

    value: object


class Tool(ABC):
    """An engine with a program that declares one chart in the test's namespace.

    Inputs and outputs are spelt in camelCase for every engine. `up`, `preview`, `refresh` and `destroy` fail the
    test unless the command succeeds; their `try_` forms leave that to the caller, as in `try_up().failed("why")`.
    """

    def __init__(self, folder: Path, namespace: str, env: Mapping[str, str]) -> None:
        self.folder, self.namespace, self.env = folder, namespace, dict(env)
        # Flags for every later `up`, `preview`, `refresh` and `destroy`.
        self.flags: list[str] = []
        self._logs = (folder / f"command-{serial}.log" for serial in itertools.count(1))
        folder.mkdir()

    def declare(self, chart: Path | str, values: Object | None = None, **inputs: object) -> None:
        """Sets all of the chart's inputs. One that is given as None is left out, even if it has a default here."""
        defaults = {"name": RELEASE, "namespace": self.namespace, "timeout": 120}
        declared = defaults | {"chart": str(chart), "values": values} | inputs
        self._write_inputs({name: value for name, value in declared.items() if value is not None})

    def up(self, chart: Path | str | None = None, values: Object | None = None, **inputs: object) -> Run:
        """Declares the chart, or keeps the last declaration if none is given, and applies it."""
        return self.try_up(chart, values, **inputs).succeeded()

    def try_up(self, chart: Path | str | None = None, values: Object | None = None, **inputs: object) -> Run:
        with self.start_up(chart, values, **inputs) as process:
            return process.wait()

    def start_up(self, chart: Path | str | None = None, values: Object | None = None, **inputs: object) -> Process:
        """An `up` in the background, for use in a `with` statement."""
        self._redeclare(chart, values, inputs)
        return self.start(*self._up_command(), *self.flags)

    def preview(self, chart: Path | str | None = None, values: Object | None = None, **inputs: object) -> Run:
        return self.try_preview(chart, values, **inputs).succeeded()

    def try_preview(self, chart: Path | str | None = None, values: Object | None = None, **inputs: object) -> Run:
        self._redeclare(chart, values, inputs)
        return self.run(*self._preview_command(), *self.flags)

    def refresh(self) -> Run:
        return self.try_refresh().succeeded()

    def try_refresh(self) -> Run:
        return self.run(*self._refresh_command(), *self.flags)

    def destroy(self) -> Run:
        return self.try_destroy().succeeded()

    def try_destroy(self) -> Run:
        with self.start_destroy() as process:
            return process.wait()

    def start_destroy(self) -> Process:
        return self.start(*self._destroy_command(), *self.flags)

    def run(self, *command: str) -> Run:
        """Any command, in the program's folder and environment."""
        with self.start(*command) as process:
            return process.wait()

    def start(self, *command: str) -> Process:
        return Process(command, self.folder, self.env, next(self._logs))

    @abstractmethod
    def settled(self) -> bool:
        """Reads the cluster into the state, and tells whether neither that nor a preview shows a change."""

    @abstractmethod
    def limit_parallelism(self, operations: int) -> None:
        """Lets the engine run only so many operations at a time."""

    @abstractmethod
    def outputs(self) -> dict[str, Any]:
        """The chart's outputs as the program sees them, with secrets in the clear."""

    @abstractmethod
    def state(self) -> str:
        """The state file, as it is stored."""

    def _redeclare(self, chart: Path | str | None, values: Object | None, inputs: Mapping[str, object]) -> None:
        if chart is None:
            assert values is None, "values need their chart"
            assert not inputs, "inputs need their chart"
        else:
            self.declare(chart, values, **inputs)

    @abstractmethod
    def _write_inputs(self, inputs: Object) -> None: ...

    @abstractmethod
    def _up_command(self) -> list[str]: ...

    @abstractmethod
    def _preview_command(self) -> list[str]: ...

    @abstractmethod
    def _refresh_command(self) -> list[str]: ...

    @abstractmethod
    def _destroy_command(self) -> list[str]: ...
