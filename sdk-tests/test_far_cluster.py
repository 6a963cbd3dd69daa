"""A run shares one connection, and goes on when that falls silent."""

from pathlib import Path

import pytest

from harness.charts import config_map, deployment
from harness.far_link import FarLink


@pytest.fixture
def link(terraform, tmp_path):
    link = FarLink(Path(terraform.env["KUBECONFIG"]), tmp_path / "far")
    terraform.env["KUBECONFIG"] = str(link.kubeconfig)
    yield link
    link.close()


def test_a_plan_takes_one_connection_and_outlives_it(terraform, chart, link):
    terraform.up(chart(deployment("web", replicas=0), *(config_map(f"settings-{serial}") for serial in range(5))))

    link.connections = 0
    assert terraform.settled()
    assert link.connections == 1

    # This is past the handshake and the first requests.
    link.silent_after = 3000
    assert terraform.settled()
    assert link.silent_after is None
    assert link.connections > 2
