"""Times the command line's `lint`, `report`, `status`, `history` and `rollback` on a small and a large release."""

import argparse
import json
import statistics
import time

from large_chart import GROUP_SIZE, TEMPLATE
from rig import MirroredTerraform, row, workplace

from harness import cluster
from harness.charts import Charts
from harness.cli import Cli
from harness.terraform_tool import SAVED_PLAN
from harness.tool import RELEASE

TIMEOUT_SECONDS = 1800
# An upgrade changes the text of every ConfigMap, which is half of the objects.
CHART = TEMPLATE.replace('repeat 200 "line "', "repeat 200 $.Values.word")


def measure(objects: int, runs: int) -> dict[str, float]:
    """The median seconds of each command. The rollbacks take turns between the two versions of the text."""
    with cluster.given_or_throwaway(), workplace() as (folder, kube, env):
        tool, cli = MirroredTerraform(folder / "program", kube.namespace, env), Cli(env)
        chart, groups, plan = Charts(folder)(CHART), objects // GROUP_SIZE, folder / "plan.json"
        with tool.start_up(chart, {"groups": groups, "word": "old "}, timeout=TIMEOUT_SECONDS) as up:
            up.wait(limit=None).succeeded()
        tool.plan(chart, {"groups": groups, "word": "new "}, timeout=TIMEOUT_SECONDS)
        plan.write_text(json.dumps(tool.document("show", SAVED_PLAN)))
        tool.apply_saved()

        def seconds(command: list[str]) -> float:
            started = time.perf_counter()
            cli.davit(*command).succeeded()
            return time.perf_counter() - started

        release = [RELEASE, "--namespace", kube.namespace]
        commands = {
            "lint": ["lint", RELEASE, str(chart), f"--set=groups={groups},word=new"],
            "report": ["report", str(plan)],
            "status": ["status", *release],
            "history": ["history", *release],
            "rollback --dry-run": ["rollback", *release, "--dry-run"],
        }
        times = {name: [seconds(command) for _ in range(runs)] for name, command in commands.items()}
        times["rollback"] = [seconds(["rollback", *release, str(revision)]) for revision in range(1, runs + 1)]
        return {name: statistics.median(each) for name, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[10, 2000], help="numbers of objects")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    if min(arguments.sizes) < GROUP_SIZE:
        parser.error(f"a size must be at least {GROUP_SIZE}")

    results = [measure(size, arguments.runs) for size in arguments.sizes]
    row("Command", *(f"{size} objects" for size in arguments.sizes))
    row(*["---"] * (len(results) + 1))
    for name in results[0]:
        row(f"`davit {name}`", *(f"{result[name]:.3f} s" for result in results))


if __name__ == "__main__":
    main()
