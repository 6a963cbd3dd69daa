"""A fault at each step of an install, an upgrade and a destroy. The same command, run again, ends as if undisturbed.

A step is one write to the cluster. $DAVIT_FAULT_SEED picks the sample that runs, and whether each fault comes just
before its write or just after. With $DAVIT_FAULTS=all, which `make test-faults` sets, every step has its turn.
"""

import base64
import functools
import os
import random
from collections import Counter

import pytest

from harness.charts import config_map, deployment, hook, job, secret
from harness.faults import Fault, Strike
from harness.process import eventually
from harness.pulumi_tool import Pulumi

SEED = int(os.environ.get("DAVIT_FAULT_SEED", "1"))
# No command on this chart takes more.
STEPS = 23
# An outage lasts until the command gives up, which takes this long.
OUTAGE_TIMEOUT = 20

# These need no pod, and so cost little. The Jobs end at once, which is the hard case: before the rerun can see them.
instant_job = functools.partial(job, completions=0)
WEB = deployment("web", replicas=0) | {"metadata": {"name": "web", "labels": {"round": "{{ .Values.round }}"}}}
CHART = [
    hook("pre-install,pre-upgrade,pre-delete", instant_job("before", ttlSecondsAfterFinished=0)),
    hook("post-install,post-upgrade,post-delete", instant_job("after"), delete="hook-succeeded"),
    secret("login", password="{{ randAlphaNum 16 }}", round="{{ .Values.round }}"),
    config_map("settings-{{ .Values.round }}"),
    WEB,
    instant_job("seed-{{ .Values.round }}", ttlSecondsAfterFinished=0),
]


def cases():
    chance = random.Random(SEED)

    def strike(fault, step):
        return Strike(fault, step, chance.choice(["before", "after"]))

    def anywhere(fault):
        return strike(fault, chance.randint(2, STEPS - 5))

    if os.environ.get("DAVIT_FAULTS") != "all":
        yield "pulumi", anywhere(Fault.KILL)
        yield from (("terraform", anywhere(fault)) for fault in (Fault.KILL, Fault.KILL_ALL, Fault.CTRL_C))
        return
    for step in range(1, STEPS + 1):
        for engine in ("pulumi", "terraform"):
            yield from ((engine, strike(fault, step)) for fault in (Fault.OUTAGE, Fault.KILL))
            # These two take turns, and fewer of them with the engine that costs more.
            if engine == "terraform" or step % 3 == SEED % 3:
                yield engine, strike(chance.choice([Fault.KILL_ALL, Fault.CTRL_C]), step)


def contents(saboteur):
    """What the namespace holds, by name, without the parts that differ from run to run."""
    found = Counter()
    for (kind, name), live in saboteur.objects().items():
        labels = live["metadata"].get("labels", {})
        name = "davit.revision" if name.startswith("davit.revision.") else name
        detail = labels.get("davit.dev/status") or labels.get("status") or labels.get("round")
        if name == "login":
            detail = base64.b64decode(live["data"]["round"]).decode()
        found[kind, name, detail] += 1
    return found


def assert_holds(saboteur, expected):
    """Allows the cluster the time to collect Jobs, and a Lease whose owner is gone."""
    found = Counter()

    def is_collected():
        nonlocal found
        found = contents(saboteur)
        return not any(kind == "Job" or (kind == "Lease" and not expected) for kind, _, _ in found)

    try:
        eventually(is_collected, "the cluster to collect what has ended")
    finally:
        assert found == Counter(expected)


def deployed(round_, *helm_statuses):
    return [
        ("ConfigMap", f"settings-{round_}", None),
        ("Deployment", "web", round_),
        ("Secret", "login", round_),
        ("Secret", "davit.release.rel", "deployed"),
        *[("Secret", "davit.revision", None)] * len(helm_statuses),
        *(("Secret", f"sh.helm.release.v1.rel.v{number}", status) for number, status in enumerate(helm_statuses, 1)),
    ]


def assert_state_holds(tool, round_):
    objects = [
        ("ConfigMap", f"settings-{round_}"),
        ("Deployment", "web"),
        ("Job", f"seed-{round_}"),
        ("Secret", "login"),
    ]
    if isinstance(tool, Pulumi):
        children = [child["inputs"] for name, child in tool.children().items() if "hook:" not in name]
        held = [(child["kind"], child["metadata"]["name"]) for child in children if "kind" in child]
    else:
        held = [(found["kind"], found["metadata"]["name"]) for found in tool.outputs()["resources"].values()]
    assert sorted(held) == objects


def lasting_parts(saboteur):
    objects = saboteur.objects()
    return objects["Secret", "login"]["data"]["password"], objects["Deployment", "web"]["metadata"]["uid"]


def live_through(tool, app, saboteur, run, timeout=120):
    """Has `run` carry out an install, an upgrade and a destroy, and checks what each leaves."""
    jobs = saboteur.proxy.jobs

    run(lambda: tool.start_up(app, {"round": "one"}, timeout=timeout))
    assert jobs == {"before": 1, "after": 1, "seed-one": 1}
    assert_holds(saboteur, deployed("one", "deployed"))
    assert_state_holds(tool, "one")
    installed = lasting_parts(saboteur)

    run(lambda: tool.start_up(app, {"round": "two"}, timeout=timeout))
    assert jobs == {"before": 2, "after": 2, "seed-one": 1, "seed-two": 1}
    assert_holds(saboteur, deployed("two", "superseded", "deployed"))
    assert_state_holds(tool, "two")
    assert lasting_parts(saboteur) == installed

    run(tool.start_destroy)
    assert jobs == {"before": 3, "after": 3, "seed-one": 1, "seed-two": 1}
    assert_holds(saboteur, [])
    assert not tool.resources()


def test_the_steps_cover_an_undisturbed_run(tool, chart, saboteur):
    counts = []

    live_through(tool, chart(*CHART), saboteur, lambda start: counts.append(saboteur.count_steps(start)))

    assert STEPS - 2 <= max(counts) <= STEPS, counts


def test_a_brief_cut_at_every_step_is_ridden_out(tool, chart, saboteur):
    def run(start):
        assert saboteur.cut_each_step(start)

    live_through(tool, chart(*CHART), saboteur, run)


@pytest.mark.parametrize(("tool", "strike"), list(cases()), indirect=["tool"], ids=str)
def test_a_rerun_converges(tool, strike, chart, saboteur):
    print(f"DAVIT_FAULT_SEED={SEED}")
    timeout = OUTAGE_TIMEOUT if strike.fault is Fault.OUTAGE else 120

    live_through(tool, chart(*CHART), saboteur, lambda start: saboteur.converge(start, strike), timeout)
