"""Installs from git, from under an image index and through a Helm plugin."""

import subprocess
from pathlib import Path

from harness.charts import config_map
from harness.terraform_tool import SAVED_PLAN, Terraform
from harness.web import PASSWORD, USERNAME


def test_a_chart_installs_from_git_and_a_moved_branch_is_a_change(tool, chart, kube, env):
    folder = chart(config_map("settings", color="red"))
    template = folder / "templates/0.yaml"

    def commit(old, new):
        template.write_text(template.read_text().replace(old, new))
        for command in ("init -b main", "add .", "-c user.name=a -c user.email=a@b commit -m x"):
            subprocess.run(["git", *command.split()], cwd=folder, env=env, check=True, capture_output=True)

    commit("red", "green")
    tool.up(f"git+file://{folder}?ref=main")
    assert kube.get("configmap/settings")["data"] == {"color": "green"}

    commit("green", "violet")
    if isinstance(tool, Terraform):
        assert "violet" in tool.run(*tool.command("plan", f"-out={SAVED_PLAN}")).succeeded().output
        commit("violet", "orange")
        tool.run(*tool.command("apply", SAVED_PLAN)).failed("source_digests")
    else:
        tool.preview()
        assert any(step["op"] == "update" for name, step in tool.steps().items() if "settings" in name)
    assert kube.get("configmap/settings")["data"] == {"color": "green"}


def test_pulumi_up_applies_only_the_chart_of_its_preview(pulumi, chart, kube, env):
    folder = chart(config_map("settings", color="green"))
    commit = "git add . && git -c user.name=test -c user.email=test@example.com commit --quiet --message=edit"
    subprocess.run(f"git init --quiet --initial-branch=main && {commit}", shell=True, cwd=folder, env=env, check=True)
    pulumi.declare(f"git+file://{folder}?ref=main")
    # The branch moves after the preview, in the first run only.
    pulumi.program(f"""
        import subprocess
        if not pulumi.runtime.is_dry_run():
            subprocess.run({"sed -i s/green/violet/ templates/* && " + commit!r}, shell=True, cwd={str(folder)!r})
        chart()
    """)

    pulumi.run(*pulumi.command("up", "--yes")).failed("has changed at its source since the preview")
    assert not kube.find("configmap/settings")
    pulumi.run(*pulumi.command("up", "--yes")).succeeded()
    assert kube.get("configmap/settings")["data"] == {"color": "violet"}


def test_a_chart_installs_from_under_an_image_index_with_the_providers_login(tool, start_registry, archive, kube):
    registry = start_registry("basic")
    registry.add_index("app", "1.0.0", registry.push(archive()))
    registries = [{"url": f"oci://{registry.host}", "username": USERNAME, "password": PASSWORD}]
    if isinstance(tool, Terraform):
        tool.configure(registries=registries)
    else:
        tool.program(f"""
            import json
            provider = pulumi.ProviderResource("davit", "mine", {{"registries": json.dumps({registries})}})
            chart(providers=[provider])
        """)

    tool.up(f"{registry.url}/app", version="1.0.0", auth={"plainHttp": True})

    assert kube.get("configmap/app")["data"] == {"version": "1.0.0"}
    assert PASSWORD not in tool.state()


def test_a_chart_installs_through_a_downloader_plugin(tool, archive, kube, env):
    plugin = Path(env["HOME"]) / ".local/share/helm/plugins/buckets"
    plugin.mkdir(parents=True)
    (plugin / "plugin.yaml").write_text(
        "{name: buckets, version: 1.0.0, downloaders: [{command: get, protocols: [s3]}]}"
    )
    (plugin / "index.yaml").write_text("entries: {app: [{version: 1.0.0, urls: ['s3://bucket/app.tgz']}]}")
    (plugin / "app.tgz").write_bytes(archive().read_bytes())
    (plugin / "get").write_text('#!/bin/sh\ncat "$HELM_PLUGIN_DIR/${4#s3://bucket/}"\n')
    (plugin / "get").chmod(0o755)

    tool.up("app", repository="s3://bucket")

    assert kube.get("configmap/app")["data"] == {"version": "1.0.0"}
