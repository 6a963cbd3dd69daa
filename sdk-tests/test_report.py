"""`davit report` on what each engine really prints."""

import json

from harness.charts import claim, config_map, deployment, hook, job, secret
from harness.terraform_tool import Terraform
from harness.tool import Secret

MARKUP = "@octocat #1 <img src=x> | ``` [a](https://example.com)"


def test_a_report_tells_an_upgrade_and_a_destroy_and_no_secret(tool, chart, cli, kube):
    def declare(version, *more):
        app = chart(
            deployment("web", image=f"registry.example/web:{version}", replicas=0),
            secret("login", password="{{ .Values.password }}"),
            config_map("page", text=f"{MARKUP}\nversion {version}\n{MARKUP} {version}"),
            *(config_map(f"part-{number}", size=f"{number}0{version}") for number in range(12)),
            claim("data"),
            hook("pre-upgrade", job("migrate", completions=0)),
            *more,
            version=f"{version}.0.0",
        )
        tool.declare(app, sensitiveValues=Secret({"password": f"correct-horse-{version}"}))

    def report():
        if isinstance(tool, Terraform):
            printed = json.dumps(tool.plan().document)
        else:
            output = tool.run(*tool.command("preview", "--json", "--show-secrets")).succeeded().output
            printed = output[output.index("{") :]
        (cli.home / "preview.json").write_text(printed)
        text = cli.davit("report", "preview.json").succeeded().stdout
        assert "correct-horse" not in text
        return text

    declare(1, config_map("old"))
    tool.up()
    assert report() == "davit: no release or object changes.\n"

    declare(2)
    visible, folded = report().split("<details>")
    dangers, table = visible.split("| Release |")
    assert f"Secret {kube.namespace}/login" in dangers
    assert "delete ConfigMap old" in dangers
    for phrase in (f"`{kube.namespace}/rel`", "upgrade to revision 2", "1.0.0 -> 2.0.0", "`web:1 -> 2`", "Job migrate"):
        assert phrase in table
    # The summary stops at eight edits, and the fold has them all.
    for number in range(12):
        assert f"~ ConfigMap part-{number}: data.size: {number}01 -> {number}02" in folded
    assert f"      + {MARKUP} 2" in folded.split("```diff\n")[1].split("\n```\n")[0]

    tool.program("")
    visible, _ = report().split("<details>")
    assert "destroy the release" in visible
    assert f"PersistentVolumeClaim {kube.namespace}/data" in visible
