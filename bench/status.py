"""Installs many releases, and counts the requests and the time of one `davit status --all-namespaces`."""

import argparse
import contextlib
import json
import statistics
import time

from rig import row, workplace

from harness import cluster
from harness.charts import Charts, config_map, deployment, hook, job, manifest, secret, service
from harness.cli import Cli
from harness.fault_proxy import FaultProxy
from harness.terraform_tool import Terraform

NAME = "{{ .Release.Name }}"
TEMPLATES = [
    *(config_map(f"{NAME}-{serial}", mode="fast") for serial in range(5)),
    secret(NAME, password="{{ randAlphaNum 16 }}"),
    manifest("v1", "ServiceAccount", NAME),
    manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "{{ .Release.Namespace }}-" + NAME),
    service(NAME, clusterIP="None"),
    deployment(NAME),
    hook("pre-upgrade", job(NAME)),
]
PROGRAM = """
resource "davit_chart" "all" {
  count     = local.releases
  name      = "release-${count.index}"
  namespace = element(local.namespaces, count.index)
  chart     = local.chart
}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--releases", type=int, default=100)
    parser.add_argument("--namespaces", type=int, default=10)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()

    with cluster.given_or_throwaway(), workplace() as (folder, kube, env), contextlib.ExitStack() as stack:
        namespaces = [f"{kube.namespace}-{serial}" for serial in range(arguments.namespaces)]
        for namespace in namespaces:
            kube("create", "namespace", namespace)
            stack.callback(kube, "delete", "namespace", namespace, "--wait=false")
        tool, cli = Terraform(folder / "program", kube.namespace, env), Cli(env)
        chart = str(Charts(folder)(*TEMPLATES))
        tool.program(PROGRAM, releases=arguments.releases, namespaces=namespaces, chart=chart)
        stack.callback(lambda: tool.start_destroy().wait(limit=None))
        with tool.start_up() as up:
            up.wait(limit=None).succeeded()

        command, seconds = ["status", "--all-namespaces", "--output=json"], []
        for _ in range(arguments.runs):
            started = time.perf_counter()
            releases = json.loads(cli.davit(*command).succeeded().stdout)
            seconds.append(time.perf_counter() - started)
        proxy = FaultProxy(folder / env["KUBECONFIG"], folder / "proxied")
        stack.callback(proxy.stop)
        cli.davit(*command, f"--kubeconfig={proxy.kubeconfig}").succeeded()

    objects = sum(len(release["objects"]) for release in releases)
    row("Releases", "Namespaces", "Objects", "Requests", "Time")
    row(*["---"] * 5)
    row(
        len(releases),
        len({release["namespace"] for release in releases}),
        objects,
        len(proxy.requests),
        f"{statistics.median(seconds):.2f} s",
    )


if __name__ == "__main__":
    main()
