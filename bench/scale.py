"""Installs ever larger releases through OpenTofu, to show how time and memory grow with the number of objects."""

import argparse
import contextlib
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from rig import seconds, workplace

from harness import cluster
from harness.charts import Charts
from harness.process import Process
from harness.terraform_tool import Terraform
from harness.tool import DAVIT

SAMPLE_SECONDS = 0.05
# The cost per object at the largest size may be this many times that at the smallest.
TOLERANCE = 1.5
# Ten objects, as a small service has them.
GROUP_SIZE = 10
TEMPLATE = """
{{- range $group := until (int .Values.groups) }}
{{- $name := printf "app-%d" $group }}
{{- range until 5 }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ $name }}-{{ . }}}, data: {text: {{ repeat 200 "line " | quote }}}}
{{- end }}
{{- range until 2 }}
---
{apiVersion: v1, kind: Secret, metadata: {name: {{ $name }}-{{ . }}}, stringData: {key: {{ randAlphaNum 32 | quote }}}}
{{- end }}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: {{ $name }}}}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec: {selector: {app: {{ $name }}}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata: {labels: {app: {{ $name }}}}
    spec: {containers: [{name: main, image: "local/busybox:1"}]}
{{- end }}
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    mebibytes: float


def cost_of(start: Callable[[], Process]) -> Cost:
    """The command's time, with the CPU time of its providers and the peak memory of the largest."""
    started, ticks, peak = time.perf_counter(), {}, 0
    with start() as command, ThreadPoolExecutor() as pool:
        run = pool.submit(command.wait)
        while not run.done():
            for pid in command.instances_of(DAVIT):
                with contextlib.suppress(OSError, IndexError):
                    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
                    ticks[pid] = int(user) + int(system)
                    peak = max(peak, int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]))
            time.sleep(SAMPLE_SECONDS)
        run.result().succeeded()
    return Cost(time.perf_counter() - started, sum(ticks.values()) / os.sysconf("SC_CLK_TCK"), peak / 1024)


def measure(objects: int) -> tuple[Cost, float, float]:
    """The cost of the install, and the seconds of an empty plan and of the destroy."""
    with workplace() as (folder, kube, env):
        tool = Terraform(folder / "program", kube.namespace, env)
        tool.declare(Charts(folder)(TEMPLATE), {"groups": objects // GROUP_SIZE}, timeout=300)
        install = cost_of(tool.start_up)
        plan = seconds(lambda: tool.run(*tool.command("plan", "-detailed-exitcode")).succeeded())
        return install, plan, seconds(tool.destroy)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[250, 500, 1000, 2000], help="numbers of objects")
    sizes = sorted(parser.parse_args().sizes)
    if sizes[0] < GROUP_SIZE:
        parser.error(f"a size must be at least {GROUP_SIZE}")
    print("| Objects | Install | davit's CPU | davit's memory | Empty plan | Destroy |\n" + "|---" * 6 + "|")
    costs = []
    with cluster.given_or_throwaway():
        for size in sizes:
            cost, plan, destroy = measure(size)
            costs.append((cost.seconds / size, cost.mebibytes / size))
            cells = f"{cost.seconds:.1f} s | {cost.cpu_seconds:.1f} s | {cost.mebibytes:.0f} MiB"
            print(f"| {size} | {cells} | {plan:.1f} s | {destroy:.1f} s |", flush=True)
    if any(large > small * TOLERANCE for small, large in zip(costs[0], costs[-1], strict=True)):
        print("Time or memory grows faster than the release.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
