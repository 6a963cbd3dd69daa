"""Commands whose output goes to a file, so that a test can watch and interrupt them."""

import contextlib
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

# These only end a hung test. No test passes or fails on how fast something is.
COMMAND_LIMIT = 400
CONDITION_LIMIT = 120


def eventually[T](condition: Callable[[], T | None], what: str) -> T:
    """Polls until `condition` returns something true, and returns that."""
    deadline = time.monotonic() + CONDITION_LIMIT
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.3)
    return found


@dataclass(frozen=True)
class Run:
    """A finished command, with its standard output and error together."""

    command: str
    code: int
    output: str

    @property
    def ok(self) -> bool:
        return self.code == 0

    def succeeded(self) -> Self:
        assert self.ok, f"`{self.command}` failed:\n{self.output}"
        return self

    def failed(self, *phrases: str) -> Self:
        assert not self.ok, f"`{self.command}` succeeded:\n{self.output}"
        return self.says(*phrases)

    def says(self, *phrases: str) -> Self:
        """Checks for each phrase, wherever the CLI has wrapped its lines."""
        flat = " ".join(self.output.split())
        for phrase in phrases:
            assert phrase in flat, f"`{self.command}` did not say {phrase!r}:\n{self.output}"
        return self


class Process:
    """A running command. As a context manager it ends the command and all that it started."""

    def __init__(self, command: Sequence[str], folder: Path, env: Mapping[str, str], log: Path) -> None:
        self._command, self._log = shlex.join(command), log
        with log.open("w") as output:
            self._child = subprocess.Popen(
                command,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill_all()
        self._child.wait()
        print(f"$ {self._command}\n{self.output}")  # pytest shows this if the test fails

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def wait(self, limit: float | None = COMMAND_LIMIT) -> Run:
        return Run(self._command, self._child.wait(limit), self.output)

    def wait_until[T](self, condition: Callable[[], T | None], what: str) -> T:
        """Like `eventually`, but fails at once if the command ends first."""

        def poll() -> T | None:
            ended = self._child.poll() is not None
            found = condition()
            assert found or not ended, f"`{self._command}` ended before {what}:\n{self.output}"
            return found

        return eventually(poll, what)

    def interrupt(self) -> None:
        """Ctrl-C, which a terminal sends to the whole process group."""
        os.killpg(self._child.pid, signal.SIGINT)

    def kill(self) -> None:
        """`kill -9` of the command alone, which orphans its plugins."""
        self._child.kill()
        self._child.wait()

    def kill_all(self) -> None:
        """`kill -9` of the command and all that it started, as when a pipeline's machine goes away."""
        for pid in self.session():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def instances_of(self, program: Path) -> list[int]:
        """The live processes of `program` that the command started."""
        instances = []
        for pid in self.session():
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/exe").readlink() == program:
                    instances.append(pid)
        return instances

    def session(self) -> list[int]:
        """The command and all that it started. A plugin has a process group of its own, but stays in the session."""
        members = []
        for pid in (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit()):
            with contextlib.suppress(OSError):
                if os.getsid(pid) == self._child.pid:
                    members.append(pid)
        return members
