"""A release that an earlier version of davit installed, or left failed, carries on under this one."""

import pytest

from harness.cli import Cli
from harness.released import ENGINES, FOLDER, KINDS, Recording, declare

VERSIONS = sorted({file.parent.name for file in FOLDER.glob("*/*.json")})

pytestmark = [pytest.mark.parametrize("engine", ENGINES), pytest.mark.parametrize("version", VERSIONS)]


def lasting(kube):
    """What no run may change: the password, the objects' identities, and the pod template, which restarts pods."""
    uids = kube.uids("secret/login", "configmap/settings", "pvc/data", "service/web", "deployment/web")
    return kube.secret("login"), uids, kube.get("deployment/web")["spec"]["template"]


def test_a_deployed_release_is_settled_and_can_be_upgraded_and_destroyed(version, engine, tmp_path, env):
    recording = Recording(version, engine, "deployed")
    with recording.stage(tmp_path, env) as (tool, kube):
        recording.restore(tool, kube)
        before, migration = lasting(kube), kube.uids("job/migrate")

        assert tool.settled()
        tool.up()

        assert (lasting(kube), kube.uids("job/migrate")) == (before, migration)
        assert tool.outputs()["revision"] == 1

        declare(tool, "upgraded")
        tool.up()

        assert kube.get("configmap/settings")["data"] == {"round": "upgraded"}
        assert kube.uids("job/migrate") != migration
        assert lasting(kube) == before
        assert tool.outputs()["revision"] == 2

        tool.destroy().says("--delete-data")
        Cli(env).davit("uninstall", "rel", "--namespace", kube.namespace, "--delete-data").succeeded()

        assert not kube.names(KINDS)


def test_a_failed_upgrade_carries_on_without_repeating_its_hook(version, engine, tmp_path, env):
    recording = Recording(version, engine, "failed")
    with recording.stage(tmp_path, env) as (tool, kube):
        recording.restore(tool, kube)
        before, migration = lasting(kube), kube.uids("job/migrate")

        tool.up()

        assert (lasting(kube), kube.uids("job/migrate")) == (before, migration)
        assert kube.get("configmap/settings")["data"] == {"round": "failed"}
        assert tool.outputs()["revision"] == 2
        assert tool.settled()
