"""Measures the time from a Deployment's last status change to each engine's report that it is complete.

It uses the harness in `sdk-tests`, and the cluster that $DAVIT_TEST_KUBECONFIG names, or else a throwaway one.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping

from rig import workplace

from harness import cluster
from harness.charts import Charts, deployment
from harness.kube import Object
from harness.process import COMMAND_LIMIT, Process
from harness.pulumi_tool import Pulumi
from harness.terraform_tool import Terraform

TARGET_MS = 250
POLL_SECONDS = 0.005
WORKLOAD = "web"


@contextlib.contextmanager
def status_changes(namespace: str, env: Mapping[str, str]) -> Iterator[list[tuple[float, Object]]]:
    """A list that gains each new status of the namespace's Deployment, with the time at which it arrived."""
    changes: list[tuple[float, Object]] = []
    path = f"/apis/apps/v1/namespaces/{namespace}/deployments?watch=true&resourceVersion=0"
    command = ["kubectl", "get", "--raw", path]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as watch:

        def record() -> None:
            for line in watch.stdout or []:
                arrived, event = time.monotonic(), json.loads(line)
                status = event["object"] if event["type"] == "ERROR" else event["object"]["status"]
                if not changes or changes[-1][1] != status:
                    changes.append((arrived, status))

        reader = threading.Thread(target=record)
        reader.start()
        try:
            yield changes
        finally:
            watch.terminate()
            reader.join()


def time_of(is_reported: Callable[[], bool], run: Process) -> float:
    """When the report first shows."""
    deadline = time.monotonic() + COMMAND_LIMIT
    while not is_reported():
        if time.monotonic() > deadline or "error:" in run.output.lower():
            raise SystemExit(f"the run did not complete:\n{run.output}")
        time.sleep(POLL_SECONDS)
    return time.monotonic()


def has_completed(tool: Pulumi | Terraform, run: Process) -> bool:
    if isinstance(tool, Terraform):
        return "Creation complete" in run.output
    return any(event["metadata"]["type"] == "davit:apps/v1:Deployment" for event in tool.events("resOutputsEvent"))


def measure(engine: type[Pulumi | Terraform]) -> float:
    """Installs a chart of one Deployment in a new namespace. Returns the latency in milliseconds."""
    with workplace() as (folder, kube, env), status_changes(kube.namespace, env) as changes:
        tool = engine(folder / "program", kube.namespace, env)
        with tool.start_up(Charts(folder)(deployment(WORKLOAD))) as run:
            reported = time_of(lambda: has_completed(tool, run), run)
            run.wait().succeeded()
        changed, status = changes[-1]
    if status.get("availableReplicas") != 1:
        raise SystemExit(f"the last that the watch saw is not an available Deployment: {status}")
    return (reported - changed) * 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10, help="installs for each engine")
    runs = parser.parse_args().runs
    if runs < 1:
        parser.error("--runs must be at least 1")
    medians = []
    with cluster.given_or_throwaway():
        print(f"| Engine | Median of {runs} | Least | Most |\n|---|---|---|---|")
        for engine in (Pulumi, Terraform):
            times = [measure(engine) for _ in range(runs)]
            medians.append(statistics.median(times))
            print(
                f"| {engine.__name__} | {medians[-1]:.0f} ms | {min(times):.0f} ms | {max(times):.0f} ms |", flush=True
            )
    if max(medians) > TARGET_MS:
        print(f"A median is above the target of {TARGET_MS} ms.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
