"""Takes a release through its life on a far cluster, with `helm_release` and with davit under both engines."""

import argparse
import contextlib
import statistics

from rig import HelmRelease, MirroredTerraform, PlainPulumi, cost_of, row, workplace

from harness import cluster
from harness.charts import Charts, config_map, deployment, hook, job, manifest, secret, service
from harness.far_link import FarLink

TOOLS: dict[str, type[MirroredTerraform | PlainPulumi]] = {
    "helm_release": HelmRelease,
    "davit, OpenTofu": MirroredTerraform,
    "davit, Pulumi": PlainPulumi,
}
WEB = deployment("web")
WEB["spec"]["template"]["metadata"]["annotations"] = {"round": "{{ .Values.round }}"}
TEMPLATES = [
    manifest("v1", "ServiceAccount", "web"),
    config_map("settings", mode="fast"),
    secret("login", password="constant"),
    service("web"),
    WEB,
    hook("pre-install,pre-upgrade", job("migrate"), delete="before-hook-creation,hook-succeeded"),
]


def life(name: str, round_trip: float) -> dict[str, float]:
    """The seconds of each step."""
    with workplace() as (folder, kube, env), contextlib.ExitStack() as stack:
        link = FarLink(folder / env["KUBECONFIG"], folder / "far", round_trip)
        stack.callback(link.close)
        tool = TOOLS[name](folder / "program", kube.namespace, env | {"KUBECONFIG": str(link.kubeconfig)})
        chart = Charts(folder)(*TEMPLATES)
        plan = tool.command("preview" if isinstance(tool, PlainPulumi) else "plan")
        steps = {
            "Install": lambda: tool.start_up(chart, {"round": "one"}, timeout=60),
            "Empty plan": lambda: tool.start(*plan),
            "Upgrade": lambda: tool.start_up(chart, {"round": "two"}, timeout=60),
            "Destroy": tool.start_destroy,
        }
        return {step: cost_of(start).seconds for step, start in steps.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--milliseconds", type=int, default=80, help="the round trip to the cluster")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()

    with cluster.given_or_throwaway():
        runs = [{name: life(name, arguments.milliseconds / 1000) for name in TOOLS} for _ in range(arguments.runs)]
    row("Seconds", *TOOLS)
    row(*["---"] * (len(TOOLS) + 1))
    for step in runs[0]["helm_release"]:
        theirs, *ours = (statistics.median(run[name][step] for run in runs) for name in TOOLS)
        row(step, f"{theirs:.1f}", *(f"{seconds:.1f} ({seconds / theirs:.2f})" for seconds in ours))


if __name__ == "__main__":
    main()
