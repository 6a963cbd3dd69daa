"""Tries this machine's archive without a cluster: it renders as Helm does, and both engines can start it.

The release workflow runs this on each platform. It needs `tofu` and `pulumi` on PATH.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from targets import ROOT, target_named

GOLDEN = ROOT / "provider/crates/chart/tests/golden"
CONFIGURATION = """
terraform {
  required_providers {
    davit = { source = "registry.terraform.io/davit/davit" }
  }
}
data "davit_manifests" "web" {
  name         = "web"
  chart        = "${path.module}/chart"
  kube_version = "1.34.0"
}
output "manifests" { value = data.davit_manifests.web.manifests }
"""


def check(dist: Path, folder: Path) -> None:
    env = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "KUBE", "TF_", "HELM_"))}
    env |= dict.fromkeys(["HOME", "USERPROFILE", "APPDATA", "PULUMI_HOME"], str(folder))
    env |= {"PULUMI_SKIP_UPDATE_CHECK": "true", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true"}
    env["PULUMI_BACKEND_URL"] = "file://~"

    def run(*command: str | Path, cwd: Path = folder) -> bytes:
        return subprocess.check_output(command, cwd=cwd, env=env, timeout=120)

    target = target_named("host")
    (archive,) = dist.glob(f"davit-v*-{target.name}.*")
    shutil.unpack_archive(archive, folder)
    davit = folder / f"davit{target.suffix}"
    cases = sorted(GOLDEN.glob("*.args"))
    assert cases
    for case in cases:
        printed = run(davit, "template", *case.read_text().splitlines(), cwd=GOLDEN)
        assert printed == case.with_suffix(".out").read_bytes(), f"{case.stem} differs from Helm's output"

    run(davit, "install-plugins")
    assert "davit:index:Chart" in json.loads(run("pulumi", "package", "get-schema", "davit"))["resources"]

    mirror = folder / ("terraform.d" if target.system == "windows" else ".terraform.d") / "plugins"
    shutil.copytree(ROOT / "examples/chart", folder / "chart")
    (folder / "main.tf").write_text(CONFIGURATION)
    run("tofu", "init", f"-plugin-dir={mirror}")
    run("tofu", "apply", "-auto-approve")
    assert any("Deployment" in key for key in json.loads(run("tofu", "output", "-json", "manifests")))
    print(f"{archive.name} works")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        check(Path(sys.argv[1]).resolve(), Path(temporary))
