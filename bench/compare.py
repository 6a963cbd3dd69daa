"""Renders a folder of charts with Helm and with davit, and compares output, time and peak memory."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from equality import mismatch

FLAGS = ["--namespace", "ns", "--kube-version", "1.34.3", "--include-crds"]
TIMEOUT_SECONDS = 120
# How often Helm may run to show what it varies. Some orders of a Go map are rare.
SAMPLES, SAMPLES_FOR_REORDERING = 5, 60
# The kernel counts a parent's memory in its child's peak, so a parent smaller than Python has to measure it.
GNU_TIME = shutil.which("time" if sys.platform == "linux" else "gtime")


@dataclass(frozen=True)
class Case:
    chart: Path
    values: Path | None

    def __str__(self) -> str:
        return f"{self.chart.name} {self.values.name}" if self.values else self.chart.name


@dataclass(frozen=True)
class Run:
    failed: bool
    output: str
    errors: str
    seconds: float

    def complaint(self) -> str:
        return " ".join(self.errors.split())[:300]


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float | None

    def __str__(self) -> str:
        return f"{self.seconds * 1000:7.1f} ms" + (f" {self.mebibytes:4.0f} MiB" if self.mebibytes else "")


def find_cases(charts: Path, values: Path | None) -> list[Case]:
    cases: list[Case] = []
    for chart in sorted(charts.iterdir()):
        if chart.suffix == ".tgz" or (chart / "Chart.yaml").is_file():
            files = sorted((values / chart.name.removesuffix(".tgz")).glob("*.y*ml")) if values else []
            cases += [Case(chart, file) for file in files] or [Case(chart, None)]
    return cases


def render(program: list[str], case: Case) -> Run:
    command = [*program, "template", "rel", str(case.chart.absolute()), *FLAGS]
    if case.values:
        command += ["--values", str(case.values)]
    environment = os.environ | {"KUBECONFIG": os.devnull}
    started = time.perf_counter()
    try:
        done = subprocess.run(command, capture_output=True, timeout=TIMEOUT_SECONDS, env=environment, check=False)
    except subprocess.TimeoutExpired:
        return Run(True, "", f"no result after {TIMEOUT_SECONDS} s", TIMEOUT_SECONDS)
    seconds = time.perf_counter() - started
    output, errors = (stream.decode(errors="backslashreplace") for stream in (done.stdout, done.stderr))
    return Run(done.returncode != 0, output, errors, seconds)


def difference(helm: str, case: Case, expected: Run, actual: Run) -> str | None:
    if expected.failed:
        return None if actual.failed else f"only Helm refuses it: {expected.complaint()}"
    if actual.failed:
        return f"only davit refuses it: {actual.complaint()}"
    if actual.output == expected.output:
        return None
    samples = [expected.output]
    most = SAMPLES_FOR_REORDERING if sorted(expected.output) == sorted(actual.output) else SAMPLES
    while (problem := mismatch(samples, actual.output)) and len(samples) < most:
        if len(samples) == 2:
            time.sleep(1)  # so that the clock moves for charts that print it
        samples.append(render([helm], case).output)
    return problem


def measure(program: str, case: Case, runs: int) -> Cost:
    seconds = statistics.median(render([program], case).seconds for _ in range(runs))
    if not GNU_TIME:
        return Cost(seconds, None)
    kibibytes = render([GNU_TIME, "--format=%M", program], case).errors.split()[-1]
    return Cost(seconds, int(kibibytes) / 1024)


def summarise(costs: list[tuple[Cost, Cost]]) -> None:
    if speeds := [helm.seconds / davit.seconds for helm, davit in costs]:
        print(f"speed: {statistics.geometric_mean(speeds):.1f}x Helm's (geometric mean), {min(speeds):.1f}x at worst")
    if shares := [davit.mebibytes / helm.mebibytes for helm, davit in costs if helm.mebibytes and davit.mebibytes]:
        print(f"memory: {statistics.geometric_mean(shares):.0%} of Helm's (geometric mean), {max(shares):.0%} at worst")
    elif costs:
        print("memory: install GNU time to measure it")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("charts", type=Path, help="a folder of charts, each NAME.tgz or a folder NAME")
    parser.add_argument("--values", type=Path, help="a folder in which each NAME/*.yaml is a case for that chart")
    parser.add_argument("--runs", type=int, default=3, help="timed runs for each case; 0 compares only the output")
    parser.add_argument("--helm", default="helm")
    parser.add_argument("--davit", default="target/release/davit")
    arguments = parser.parse_args()
    for folder in filter(None, (arguments.charts, arguments.values)):
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    for program in (arguments.helm, arguments.davit):
        if not shutil.which(program):
            parser.error(f"cannot run {program}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    helm, davit = arguments.helm, arguments.davit
    cases = find_cases(arguments.charts, arguments.values)
    if not cases:
        sys.exit(f"{arguments.charts} holds no NAME.tgz and no NAME/Chart.yaml")

    costs: list[tuple[Cost, Cost]] = []
    different = refused = 0
    for case in cases:
        expected, actual = render([helm], case), render([davit], case)
        if problem := difference(helm, case, expected, actual):
            different += 1
            print(f"DIFFERS {case}: {problem}", flush=True)
        elif expected.failed:
            refused += 1
            print(f"refused {case}: {expected.complaint()}", flush=True)
        elif arguments.runs > 0:
            theirs, ours = measure(helm, case, arguments.runs), measure(davit, case, arguments.runs)
            costs.append((theirs, ours))
            print(f"equal   Helm {theirs}  davit {ours} {theirs.seconds / ours.seconds:5.1f}x  {case}", flush=True)

    equal = len(cases) - different - refused
    print(f"{len(cases)} cases: {equal} equal, {different} different, {refused} refused by both")
    summarise(costs)
    return 1 if different or not equal else 0


if __name__ == "__main__":
    sys.exit(main())
