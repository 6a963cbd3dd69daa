"""Installs ever larger releases through OpenTofu, with davit and with `helm_release`, and compares time and memory."""

import argparse
import sys

from large_chart import GROUP_SIZE, TEMPLATE
from rig import Cost, HelmRelease, MirroredTerraform, cost_of, median, row, workplace

from harness import cluster
from harness.charts import Charts

# The cost per object at the largest size may be this many times that at the smallest.
TOLERANCE = 1.5
# The most that davit may take, as shares of what `helm_release` takes.
TIME_TARGET = 0.1
MEMORY_TARGET = 0.65
TIMEOUT_SECONDS = 1800


def measure(engine: type[MirroredTerraform], objects: int) -> tuple[Cost, Cost]:
    """The install and an empty plan. Each gets a cluster of its own, as deleting a release keeps one busy for long."""
    with cluster.given_or_throwaway(), workplace() as (folder, kube, env):
        tool = engine(folder / "program", kube.namespace, env)
        tool.declare(Charts(folder)(TEMPLATE), {"groups": objects // GROUP_SIZE}, timeout=TIMEOUT_SECONDS)
        return cost_of(tool.start_up), cost_of(lambda: tool.start(*tool.command("plan", "-detailed-exitcode")))


def report(name: str, engine: type[MirroredTerraform], objects: int, runs: int) -> Cost:
    install, plan = map(median, zip(*(measure(engine, objects) for _ in range(runs)), strict=True))
    row(name, objects, *(cell for it in (install, plan) for cell in (f"{it.seconds:.1f} s", f"{it.mebibytes:.0f} MiB")))
    return install


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[500, 2000, 10000], help="numbers of objects")
    parser.add_argument("--compare-at", type=int, default=2000, help="the size for helm_release, or 0 for none")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    sizes = sorted({*arguments.sizes, arguments.compare_at} - {0})
    if not sizes or sizes[0] < GROUP_SIZE:
        parser.error(f"a size must be at least {GROUP_SIZE}")

    row("Tool", "Objects", "Install", "Memory", "Empty plan", "Memory")
    row(*["---"] * 6)
    costs = {size: report("davit", MirroredTerraform, size, arguments.runs) for size in sizes}
    small, large, growth = costs[sizes[0]], costs[sizes[-1]], sizes[-1] / sizes[0] * TOLERANCE
    missed = []
    if large.seconds > small.seconds * growth or large.mebibytes > small.mebibytes * growth:
        missed.append("Time or memory grows faster than the release.")
    if arguments.compare_at:
        ours, theirs = (
            costs[arguments.compare_at],
            report("helm_release", HelmRelease, arguments.compare_at, arguments.runs),
        )
        if ours.seconds > theirs.seconds * TIME_TARGET:
            missed.append(f"The install takes more than {TIME_TARGET} of helm_release's time.")
        if ours.mebibytes > theirs.mebibytes * MEMORY_TARGET:
            missed.append(f"The install takes more than {MEMORY_TARGET} of helm_release's memory.")
    print(*missed, sep="\n", file=sys.stderr)
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
