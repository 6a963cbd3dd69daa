"""Upgrades each chart of a folder between its values cases, and compares the live objects with those of an install."""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path

import yaml
from rig import workplace

from harness import cluster
from harness.kube import Kube, Object
from harness.upgrade_law import Outcome, Trial, render

TIMEOUT_SECONDS = 60
CUSTOM_API = re.compile(r"(gateway\.networking\.k8s\.io|(?!.*\.k8s\.io/).*\..*)/")


def pairs(folder: Path) -> list[dict[str, Object]]:
    """A chart's `default` case, or else its first, with each other case."""
    files = sorted(folder.glob("*.y*ml"), key=lambda file: (file.stem != "default", file.stem))
    cases = [{file.stem: yaml.safe_load(file.read_text()) or {}} for file in files]
    return [cases[0] | other for other in cases[1:]]


def crds(kube: Kube) -> set[str]:
    # The table is much cheaper than `--output=name`, which fetches every schema.
    return {line.split()[0] for line in kube("get", "crds", "--no-headers").splitlines()}


def check(chart: Path, cases: dict[str, Object]) -> list[Outcome]:
    with workplace() as (folder, kube, env):
        objects = [
            found for values in cases.values() for found in render(chart, values, kube, env, "--include-crds").values()
        ]
        # These need a running program, which a simulated node cannot give.
        never_ready = {"APIService"} | {found["kind"] for found in objects if CUSTOM_API.match(found["apiVersion"])}
        defined = {found["metadata"]["name"] for found in objects if found["kind"] == "CustomResourceDefinition"}
        added = defined - crds(kube)
        try:
            trial = Trial(folder, kube, env, chart, timeout=TIMEOUT_SECONDS, skipAwait=sorted(never_ready))
            return trial.both_ways(cases)
        finally:
            if added:
                kube("delete", "crds", "--timeout=120s", "--ignore-not-found", *added)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("charts", type=Path, help="a folder of charts, packed or not")
    parser.add_argument("--values", type=Path, required=True, help="a folder that holds CHART/CASE.yaml")
    parser.add_argument("--names", type=Path, help="a file that lists the charts to take; by default all")
    arguments = parser.parse_args()
    charts = {chart.name.removesuffix(".tgz"): chart.absolute() for chart in sorted(arguments.charts.iterdir())}
    names = arguments.names.read_text().split() if arguments.names else list(charts)
    if missing := [name for name in names if name not in charts]:
        parser.error(f"not in {arguments.charts}: {' '.join(missing)}")
    work = [(name, cases) for name in names for cases in pairs(arguments.values / name)]
    if not work:
        parser.error(f"no chart has two values files in {arguments.values}")

    verdicts: Counter[str] = Counter()
    with cluster.given_or_throwaway():
        for name, cases in work:
            for outcome in check(charts[name], cases):
                verdict = "untested" if outcome.untested else "broken" if outcome.faults else "holds"
                verdicts[verdict] += 1
                title = f"{verdict}: {name}, {outcome.start} to {outcome.end}"
                print(title, *filter(None, [outcome.untested, *outcome.faults]), sep="\n    ", flush=True)
    print(f"Upgrades: {verdicts['holds']} hold, {verdicts['broken']} broken, {verdicts['untested']} untested.")
    return int(verdicts["broken"] > 0 or verdicts["holds"] == 0)


if __name__ == "__main__":
    sys.exit(main())
