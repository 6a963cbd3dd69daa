"""The preview is the contract: over seeded sequences of charts, a run sends no write that its preview lacks."""

import json
import random

import pytest

from harness.charts import config_map, deployment, hook, manifest, secret
from harness.pulumi_tool import Pulumi

ROUNDS = 4
PLURALS = {
    "ConfigMap": "configmaps",
    "Secret": "secrets",
    "Deployment": "deployments",
    "PersistentVolumeClaim": "persistentvolumeclaims",
}
BOOKKEEPING = ("davit.re", "sh.helm.release.")


def draw(luck):
    """A chart's objects, each of which may be absent, changed in place, or changed in an immutable field."""

    def word():
        return luck.choice(["one", "two"])

    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    pool = [
        config_map("settings", word=word()),
        config_map("frozen", word=word()) | {"immutable": True},
        secret("login", word=word()),
        deployment("web", f"echo {word()}", replicas=0),
        manifest("v1", "PersistentVolumeClaim", "data", spec=size),
        hook("pre-install,pre-upgrade", config_map(f"hook-{word()}")),
    ]
    return luck.sample(pool, luck.randint(3, 5))


def previewed(tool, app, inputs):
    """The objects that the preview says are written and deleted, as (plural, name). A hook may be either."""
    if isinstance(tool, Pulumi):
        tool.preview(app, **inputs)
        steps = [(name, step) for name, step in tool.steps().items() if "/" in name and step["op"] != "same"]
        found = [(step["type"].split(":")[-1], name, step["op"]) for name, step in steps]
        written = {(kind, name) for kind, name, op in found if op != "delete"}
        deleted = {(kind, name) for kind, name, op in found if op not in ("create", "update") or "-hook:" in name}
    else:
        change = tool.plan(app, **inputs).change()
        before, after = (change["before"] or {}).get("resources", {}), change["after"]["resources"]
        is_revision = (change["before"] or {}).get("revision") != change["after"]["revision"]
        hooks = {f"{line.split()[1]}/{line.split()[2]}" for line in change["after"]["hooks"] if is_revision}
        changed = {key for key in after if before.get(key) != after[key]} | hooks
        gone = (before.keys() - after.keys()) | set(change["after"]["replacements"]) | hooks
        written, deleted = ({(key.split("/")[0].split(".")[0], key) for key in keys} for keys in (changed, gone))
    return [{(PLURALS[kind], name.split("/")[-1]) for kind, name in found} for found in (written, deleted)]


@pytest.mark.parametrize("seed", [1, 2])
def test_a_run_sends_no_write_that_its_preview_lacks(tool, saboteur, chart, seed):
    luck, writes, total = random.Random(seed), [], 0

    def note(write, moment):
        writes.extend([write] if moment == "before" else [])
        return False

    saboteur.proxy.trap = note
    for _ in range(ROUNDS):
        inputs = {"skipAwait": ["*"], "deleteData": luck.choice([[], [], ["PersistentVolumeClaim"]])}
        written, deleted = previewed(tool, chart(*draw(luck)), inputs)
        assert writes == []

        tool.up()

        sent = {"DELETE": set(), "other": set()}
        for write in writes:
            parts = write.path.split("/")
            target = (parts[-1], json.loads(write.body)["metadata"]["name"]) if write.method == "POST" else parts[-2:]
            if not target[1].startswith(BOOKKEEPING):
                sent[write.method if write.method == "DELETE" else "other"].add(tuple(target))
        assert sent["other"] == written
        assert {target for target in deleted if "hook" not in target[1]} <= sent["DELETE"] <= deleted
        total += len(written)
        writes.clear()
    assert total > ROUNDS
