"""Installs a folder of charts with `helm_release` and with davit under both engines, and compares time and memory."""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml
from rig import Cost, HelmRelease, MirroredTerraform, NullResource, PlainPulumi, cost_of, median, row, workplace

from harness import cluster
from harness.kube import Object
from harness.tool import DAVIT, RELEASE

TOOLS: dict[str, type[MirroredTerraform | PlainPulumi]] = {
    "helm_release": HelmRelease,
    "tofu": MirroredTerraform,
    "pulumi": PlainPulumi,
}
# These need a running program, which a simulated node cannot give. `helm_release` does not wait for them either.
NEVER_READY = ["APIService", "Prometheus", "Alertmanager"]
TIMEOUT_SECONDS = 60
# The most that an empty plan may take, as a multiple of that of a provider that does nothing.
FLOOR_TARGET = 1.25


@dataclass(frozen=True)
class Column:
    tool: str
    step: str
    # The most that its total may be, as a share of `helm_release`'s for the same step.
    target: float | None = None


COLUMNS = [
    Column("helm_release", "install"),
    Column("tofu", "install", 0.3),
    Column("pulumi", "install", 0.5),
    Column("helm_release", "empty plan"),
    Column("tofu", "empty plan"),
]
type Costs = dict[tuple[str, str], Cost]


def measure(name: str, chart: Path, values: Object | None) -> Costs:
    """Installs and plans. The release and its CRDs are removed afterwards, so that the next tool has the same work."""
    with workplace() as (folder, kube, env):
        crds = set(kube("get", "crds", "--output=name").split())
        tool = TOOLS[name](folder / "program", kube.namespace, env)
        tool.declare(chart, values, timeout=TIMEOUT_SECONDS, skipAwait=NEVER_READY)
        try:
            costs = {(name, "install"): cost_of(tool.start_up)}
            if isinstance(tool, MirroredTerraform):
                plan = tool.command("plan", "-detailed-exitcode")
                costs[name, "empty plan"] = cost_of(lambda: tool.start(*plan))
        finally:
            program, flag = ("helm", "--no-hooks") if isinstance(tool, HelmRelease) else (str(DAVIT), "--skip-hooks")
            tool.run(program, "uninstall", RELEASE, "--namespace", kube.namespace, flag)
            if added := set(kube("get", "crds", "--output=name").split()) - crds:
                kube("delete", "--timeout=60s", "--ignore-not-found", *added)
    return costs


def floor() -> float:
    """The seconds of an empty plan with a provider that does nothing."""
    with workplace() as (folder, kube, env):
        tool = NullResource(folder / "program", kube.namespace, env)
        tool.up()
        return cost_of(lambda: tool.start(*tool.command("plan", "-detailed-exitcode"))).seconds


def total(costs: dict[str, Cost]) -> float:
    return sum(cost.seconds for cost in costs.values())


def compare(by_column: dict[Column, dict[str, Cost]]) -> list[str]:
    """Prints each column's share of `helm_release`'s time, and returns the targets that are missed."""
    shares, missed = [], []
    for column, ours in by_column.items():
        theirs = by_column[Column("helm_release", column.step)]
        shares.append(total(ours) / total(theirs))
        if column.target and shares[-1] > column.target:
            missed.append(f"{column.tool}: {column.step} is above its target of {column.target}.")
        slower = [name for name, cost in ours.items() if cost.seconds > theirs[name].seconds]
        if slower and column.tool == "tofu":
            missed.append(f"{column.tool}: {column.step} is slower than helm_release's for {', '.join(slower)}.")
    row("Share of helm_release's", *(f"{share:.2f}" for share in shares))
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("charts", type=Path, help="a folder of charts, packed or not")
    parser.add_argument("--values", type=Path, help="a folder that may hold CHART/default.yaml for each chart")
    parser.add_argument("--names", type=Path, help="a file that lists the charts to take; by default all")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    charts = {chart.name.removesuffix(".tgz"): chart.absolute() for chart in sorted(arguments.charts.iterdir())}
    names = arguments.names.read_text().split() if arguments.names else list(charts)
    if missing := [name for name in names if name not in charts]:
        parser.error(f"not in {arguments.charts}: {' '.join(missing)}")

    columns = [column for column in COLUMNS if column.tool in arguments.tools]
    row("Chart", *(f"{column.tool}: {column.step}" for column in columns))
    row(*["---"] * (len(columns) + 1))
    results: dict[str, list[Cost]] = {}
    floors: list[float] = []
    with cluster.given_or_throwaway():
        for name in names:
            file = arguments.values and arguments.values / name / "default.yaml"
            values = yaml.safe_load(file.read_text()) if file and file.exists() else None
            try:
                runs = [measure(tool, charts[name], values) for _ in range(arguments.runs) for tool in arguments.tools]
            except AssertionError as failure:
                print(f"{name} is left out: {' '.join(str(failure).split())[-300:]}", file=sys.stderr)
                continue
            floors += [floor()] if "tofu" in arguments.tools else []
            steps = [(column.tool, column.step) for column in columns]
            results[name] = [median([run[step] for run in runs if step in run]) for step in steps]
            row(name, *(f"{cost.seconds:.2f} s, {cost.mebibytes:.0f} MiB" for cost in results[name]))
    if not results:
        return 1
    by_column = {column: {name: costs[at] for name, costs in results.items()} for at, column in enumerate(columns)}
    row(f"All {len(results)}", *(f"{total(costs):.0f} s" for costs in by_column.values()))
    missed = compare(by_column) if "helm_release" in arguments.tools else []
    if plans := by_column.get(Column("tofu", "empty plan")):
        multiple = total(plans) / sum(floors)
        print(f"\nThe empty plans take {multiple:.2f} times the {sum(floors):.1f} s of a provider that does nothing.")
        missed += [f"tofu: empty plan is above its target of {FLOOR_TARGET}."] if multiple > FLOOR_TARGET else []
    print(*missed, sep="\n", file=sys.stderr)
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
