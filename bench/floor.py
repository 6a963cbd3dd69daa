"""Compares `pulumi up` of a large chart with the engine's floor: the same objects on a provider that does nothing."""

import argparse
import json
import shlex
import subprocess
import sys
from pathlib import Path

import yaml
from large_chart import GROUP_SIZE, TEMPLATE
from rig import Cost, PlainPulumi, cost_of, median, row, workplace

from harness import cluster
from harness.charts import Charts
from harness.tool import DAVIT

TARGET = 1.5
PROGRAM = """
import json, pulumi
parent = pulumi.ComponentResource("idle:index:Chart", "rel")
for it in json.load(open("objects.json")):
    name = f"rel:{it['metadata']['name']}"
    pulumi.CustomResource(f"idle:index:{it['kind']}", name, it, pulumi.ResourceOptions(parent=parent, version="1.0.0"))
"""


def use_idle_provider(tool: PlainPulumi, chart: Path, groups: int) -> None:
    plugin = tool.folder / "home/plugins/resource-idle-v1.0.0/pulumi-resource-idle"
    plugin.parent.mkdir()
    plugin.write_text(
        f"#!/bin/sh\nexec {shlex.join([sys.executable, str(Path(__file__).with_name('idle_provider.py'))])}\n"
    )
    plugin.chmod(0o755)
    manifests = subprocess.check_output([DAVIT, "template", "rel", chart, f"--set=groups={groups}"], env=tool.env)
    (tool.folder / "objects.json").write_text(json.dumps([it for it in yaml.safe_load_all(manifests) if it]))
    (tool.folder / "__main__.py").write_text(PROGRAM)


def measure(objects: int, is_idle: bool) -> tuple[Cost, int]:
    """The cost of the first `up`, and the size of the state in bytes."""
    with cluster.given_or_throwaway(), workplace() as (folder, kube, env):
        tool, chart = PlainPulumi(folder / "program", kube.namespace, env), Charts(folder)(TEMPLATE)
        tool.declare(chart, {"groups": objects // GROUP_SIZE}, timeout=1800)
        if is_idle:
            use_idle_provider(tool, chart, objects // GROUP_SIZE)
        return cost_of(tool.start_up), len(tool.state())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objects", type=int, nargs="?", default=1000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    row("Provider", "pulumi up", "State")
    row(*["---"] * 3)
    seconds = []
    for name, is_idle in (("one that does nothing", True), ("davit", False)):
        costs, sizes = zip(*(measure(arguments.objects, is_idle) for _ in range(arguments.runs)), strict=True)
        seconds.append(median(costs).seconds)
        row(name, f"{seconds[-1]:.1f} s", f"{max(sizes) / 1e6:.2f} MB")
    floor, ours = seconds
    print(f"\ndavit takes {ours / floor:.2f} times the floor. The target is {TARGET}.")
    return int(ours > floor * TARGET)


if __name__ == "__main__":
    sys.exit(main())
