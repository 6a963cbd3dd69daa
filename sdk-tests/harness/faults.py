"""Runs an engine's command into a fault, and then again, as a pipeline would."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from harness.fault_proxy import FaultProxy, Moment, Write
from harness.kube import Object
from harness.process import Process, Run
from harness.pulumi_tool import Pulumi
from harness.tool import DAVIT, RELEASE, Tool

LEASE = f"lease/davit.release.{RELEASE}"
KINDS = {
    "ConfigMap": "/api/v1",
    "Secret": "/api/v1",
    "Deployment": "/apis/apps/v1",
    "Job": "/apis/batch/v1",
    "Lease": "/apis/coordination.k8s.io/v1",
}


class Fault(StrEnum):
    KILL = "kill"  # kill -9 of the provider
    KILL_ALL = "kill-all"  # kill -9 of the CLI and all that it started
    CTRL_C = "ctrl-c"
    OUTAGE = "outage"  # no connection until the command has ended


@dataclass(frozen=True)
class Strike:
    """A fault at one of a command's writes, which count from 1."""

    fault: Fault
    step: int
    moment: Moment

    def __str__(self) -> str:
        return f"{self.fault}-{self.moment}-{self.step}"


class Saboteur:
    """Sends all that `tool` asks of the cluster through `proxy`."""

    def __init__(self, tool: Tool, proxy: FaultProxy) -> None:
        self.proxy, self._tool = proxy, tool
        tool.env["KUBECONFIG"] = str(proxy.kubeconfig)

    def converge(self, start: Callable[[], Process], strike: Strike) -> None:
        """Runs a command into `strike` and then once more. One that has too few steps just runs to its end."""
        run, was_struck = self._run_into(start, strike)
        if not was_struck:
            run.succeeded()
            return
        self.proxy.mend()
        if strike.fault is Fault.KILL_ALL:
            self._unlock_state()
        self.expire_lease()
        with start() as rerun:
            rerun.wait().succeeded()

    def cut_each_step(self, start: Callable[[], Process]) -> list[Write]:
        """Runs a command, with all connections reset before each write and again after it. Returns the writes."""
        struck: list[tuple[Write, Moment]] = []
        under_way: dict[Write, set[Moment]] = {}

        def trap(write: Write, moment: Moment) -> bool:
            moments = under_way.setdefault(write, set())
            if moment in moments:
                return False
            moments.add(moment)
            struck.append((write, moment))
            self.proxy.cut()
            self.proxy.mend()
            return True

        self.proxy.trap = trap
        with start() as process:
            process.wait().succeeded()
        self.proxy.trap = None
        return [write for write, moment in struck if moment == "before"]

    def count_steps(self, start: Callable[[], Process]) -> int:
        """Runs a command undisturbed."""
        moments: list[Moment] = []

        def trap(_: Write, moment: Moment) -> bool:
            moments.append(moment)
            return False

        self.proxy.trap = trap
        with start() as process:
            process.wait().succeeded()
        self.proxy.trap = None
        return moments.count("before")

    def expire_lease(self) -> None:
        """Spares the next run the wait for a dead holder's Lease, if there is one."""
        lease = f"/apis/coordination.k8s.io/v1/namespaces/{self._tool.namespace}/leases/davit.release.{RELEASE}"
        self.proxy.ask(lease, {"spec": {"renewTime": "2000-01-01T00:00:00.000000Z"}})

    def objects(self) -> dict[tuple[str, str], Object]:
        """What the namespace holds of the kinds that these tests use, by kind and name."""
        found: dict[tuple[str, str], Object] = {}
        for kind, api in KINDS.items():
            listed = self.proxy.ask(f"{api}/namespaces/{self._tool.namespace}/{kind.lower()}s")
            assert listed
            found |= {(kind, live["metadata"]["name"]): live for live in listed["items"]}
        found.pop(("ConfigMap", "kube-root-ca.crt"), None)
        return found

    def _run_into(self, start: Callable[[], Process], strike: Strike) -> tuple[Run, bool]:
        writes: list[Write] = []
        started, struck = threading.Event(), threading.Event()

        def trap(write: Write, moment: Moment) -> bool:
            if moment == "before":
                writes.append(write)
            is_due = moment == strike.moment and len(writes) >= strike.step and write is writes[strike.step - 1]
            if not is_due:
                return False
            started.wait()
            self._inflict(strike.fault, process)
            struck.set()
            return True

        self.proxy.trap = trap
        with start() as process:
            started.set()
            run = process.wait()
        self.proxy.trap = None
        print(f"{strike}, of these writes:", *(f"{step}. {write}" for step, write in enumerate(writes, 1)), sep="\n")
        return run, struck.is_set()

    def _inflict(self, fault: Fault, process: Process) -> None:
        match fault:
            case Fault.KILL:
                kill_provider(process)
            case Fault.KILL_ALL:
                process.kill_all()
            case Fault.CTRL_C:
                process.interrupt()
            case Fault.OUTAGE:
                self.proxy.cut()

    def _unlock_state(self) -> None:
        """The only repair that a user may have to make. The lock on a local Terraform state ends with its process."""
        if isinstance(self._tool, Pulumi):
            self._tool.run(*self._tool.command("cancel", "--yes")).succeeded()


def kill_provider(process: Process) -> None:
    for pid in process.instances_of(DAVIT):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
