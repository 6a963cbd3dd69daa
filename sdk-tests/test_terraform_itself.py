"""One release's life under Terraform, for which OpenTofu stands in elsewhere. `make test-terraform` runs the rest."""

from harness.charts import config_map, secret
from harness.cli import TERRAFORM
from harness.tool import Secret, Unknown


def test_a_release_is_installed_repaired_upgraded_and_destroyed(monkeypatch, terraform, chart, kube):
    monkeypatch.setattr("harness.terraform_tool.CLI", TERRAFORM)
    terraform.run(*terraform.command("version")).succeeded().says("Terraform v1.15.")
    app = chart(
        config_map("settings", colour="{{ .Values.colour }}", password="{{ .Values.password }}"),
        secret("generated", key="{{ randAlphaNum 20 }}"),
    )
    write_only = {"sensitiveValuesWo": Secret({"password": "hunter2"})}

    printed = terraform.up(app, {"colour": Unknown("blue")}, **write_only).output
    assert kube.get("configmap/settings")["data"] == {"colour": "blue", "password": "hunter2"}
    assert "hunter2" not in printed + terraform.state()
    assert terraform.settled()
    generated = kube.get("secret/generated")["data"]

    kube.patch("configmap/settings", {"data": {"password": "edited"}})
    terraform.plan(app, {"colour": "green"}, **write_only)
    terraform.apply_saved()
    assert kube.get("configmap/settings")["data"] == {"colour": "green", "password": "hunter2"}
    assert kube.get("secret/generated")["data"] == generated

    terraform.destroy()
    assert not kube.find("configmap/settings")
