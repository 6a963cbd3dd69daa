"""A program between the templates and the cluster."""

import base64

import yaml

from harness.charts import config_map, crd, hook
from harness.pulumi_tool import Pulumi
from harness.tool import Secret


def post_renderer(program, *arguments):
    return ["--post-renderer", program, *(f"--post-renderer-args={argument}" for argument in arguments)]


def test_it_edits_objects_and_hooks_but_not_crds(cli, chart):
    app = chart(
        config_map("plain", colour="crimson"),
        hook("pre-install", config_map("early", colour="crimson")),
        files={"crds/crd.yaml": crd("crimson.example.com", "Thing")},
    )

    objects = cli.template(app, "--include-crds", *post_renderer("sed", "-e", "s/crimson/blue/")).objects()

    assert objects["plain"]["data"] == objects["early"]["data"] == {"colour": "blue"}
    assert "things.crimson.example.com" in objects


def test_kustomize_edits_hooks_that_share_a_name(cli, chart, tmp_path):
    hooks = [hook(event, config_map("step", event=event)) for event in ("pre-install", "pre-upgrade", "post-upgrade")]
    patches = [{"patch": yaml.safe_dump(config_map(name, patched="yes"))} for name in ("plain", "step")]
    kustomization = {"resources": ["all.yaml"], "patches": patches, "configMapGenerator": [{"name": "made"}]}
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
    script = f"cd {tmp_path} && cat >all.yaml && kubectl kustomize"

    printed = cli.template(chart(config_map("plain"), config_map("step"), *hooks), *post_renderer("sh", "-c", script))

    objects = [it for it in yaml.safe_load_all(printed.succeeded().output) if it]
    edited = sorted(it["data"].get("event", "") for it in objects if "patched" in it.get("data", {}))
    assert (len(objects), edited) == (6, ["", "", "post-upgrade", "pre-install", "pre-upgrade"])
    assert "davit.dev" not in printed.output


def test_its_arguments_meet_no_shell(cli, chart):
    text = "$HOME; `id` *"

    printed = cli.template(chart(config_map("plain", text="old")), *post_renderer("sed", f"s/old/{text}/"))

    assert printed.objects()["plain"]["data"] == {"text": text}


def test_it_can_stream_more_than_a_pipe_holds(cli, chart):
    app = chart(config_map("large", text='{{ repeat 500000 "x" }}'))

    assert cli.template(app, *post_renderer("cat")).objects()["large"]["data"] == {"text": "x" * 500_000}


def test_its_failure_is_reported(cli, chart):
    app = chart(config_map("plain"))

    cli.template(app, *post_renderer("sh", "-c", "echo no such $0 >&2; exit 3", "patch")).failed("no such patch")
    cli.template(app, *post_renderer("./absent")).failed("./absent")
    cli.template(app, *post_renderer("echo", "a: [")).failed("post")
    # Empty output would otherwise prune the whole release.
    cli.template(app, *post_renderer("true")).failed("post")


def test_what_it_prints_is_applied_and_secrets_stay_secret(tool, chart, kube):
    app = chart(config_map("settings", colour="crimson", password="{{ .Values.password }}"))
    recolour_and_copy = ["sed", "-e", "s/crimson/blue/", "-e", r"/^ *password:/{p;s/password:/copy:/}"]
    password = "hunter2-hunter2"

    up = tool.up(app, sensitiveValues=Secret({"password": password}), postRenderer=recolour_and_copy)

    assert kube.get("configmap/settings")["data"] == {"colour": "blue", "password": password, "copy": password}
    assert password not in up.output
    # Terraform keeps every input in its state; the objects there must not hold the password.
    stored = tool.state() if isinstance(tool, Pulumi) else str(tool.outputs()["resources"])
    assert "blue" in stored
    assert password not in stored
    assert base64.b64encode(password.encode()).decode() not in stored
    assert tool.settled()

    complain_with_the_input = ["sh", "-c", "cat >&2; exit 1"]
    refused = tool.try_preview(
        app, sensitiveValues=Secret({"password": password}), postRenderer=complain_with_the_input
    )
    assert password not in refused.failed("crimson").output
