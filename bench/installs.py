"""Installs a folder of charts with `helm_release` and with davit under both engines, and compares the times."""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml
from rig import HelmRelease, MirroredTerraform, PlainPulumi, seconds, workplace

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


@dataclass(frozen=True)
class Column:
    tool: str
    step: str
    # The most that its total may be, as a share of `helm_release`'s for the same step.
    target: float | None = None


COLUMNS = [
    Column("helm_release", "install"),
    Column("tofu", "install", 0.5),
    Column("pulumi", "install", 1),
    Column("helm_release", "empty plan"),
    Column("tofu", "empty plan", 1),
]
type Times = dict[tuple[str, str], float]


def measure(name: str, chart: Path, values: Object | None) -> Times:
    """Installs and plans. The release and its CRDs are removed afterwards, so that the next tool has the same work."""
    with workplace() as (folder, kube, env):
        crds = set(kube("get", "crds", "--output=name").split())
        tool = TOOLS[name](folder / "program", kube.namespace, env)
        tool.declare(chart, values, timeout=TIMEOUT_SECONDS, skipAwait=NEVER_READY)
        try:
            times = {(name, "install"): seconds(tool.up)}
            if isinstance(tool, MirroredTerraform):
                plan = tool.command("plan", "-detailed-exitcode")
                times[name, "empty plan"] = seconds(lambda: tool.run(*plan).succeeded())
        finally:
            program, flag = ("helm", "--no-hooks") if isinstance(tool, HelmRelease) else (str(DAVIT), "--skip-hooks")
            tool.run(program, "uninstall", RELEASE, "--namespace", kube.namespace, flag)
            if added := set(kube("get", "crds", "--output=name").split()) - crds:
                kube("delete", "--timeout=60s", "--ignore-not-found", *added)
    return times


def row(title: str, cells: list[str]) -> None:
    print(f"| {' | '.join([title, *cells])} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("charts", type=Path, help="a folder of charts, packed or not")
    parser.add_argument("--values", type=Path, help="a folder that may hold CHART/default.yaml for each chart")
    parser.add_argument("--names", type=Path, help="a file that lists the charts to take; by default all")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    arguments = parser.parse_args()
    charts = {chart.name.removesuffix(".tgz"): chart.absolute() for chart in sorted(arguments.charts.iterdir())}
    names = arguments.names.read_text().split() if arguments.names else list(charts)
    if missing := [name for name in names if name not in charts]:
        parser.error(f"not in {arguments.charts}: {' '.join(missing)}")

    columns = [column for column in COLUMNS if column.tool in arguments.tools]
    row("Chart", [f"{column.tool}: {column.step}" for column in columns])
    row("---", ["---"] * len(columns))
    results: list[Times] = []
    with cluster.given_or_throwaway():
        for name in names:
            file = arguments.values and arguments.values / name / "default.yaml"
            values = yaml.safe_load(file.read_text()) if file and file.exists() else None
            times: Times = {}
            try:
                for tool in arguments.tools:
                    times |= measure(tool, charts[name], values)
            except AssertionError as failure:
                print(f"{name} is left out, as {tool} failed: {' '.join(str(failure).split())[-300:]}", file=sys.stderr)
                continue
            results.append(times)
            row(name, [f"{times[column.tool, column.step]:.1f}" for column in columns])
    if not results:
        return 1

    totals = {key: sum(times[key] for times in results) for key in results[0]}
    row(f"Seconds for {len(results)} charts", [f"{totals[column.tool, column.step]:.0f}" for column in columns])
    if "helm_release" not in arguments.tools:
        return 0
    shares = {column: totals[column.tool, column.step] / totals["helm_release", column.step] for column in columns}
    row("Share of helm_release's", [f"{share:.2f}" for share in shares.values()])
    missed = [column for column, share in shares.items() if column.target and share > column.target]
    for column in missed:
        print(f"{column.tool}: {column.step} is above its target of {column.target}.", file=sys.stderr)
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
