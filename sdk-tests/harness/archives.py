"""Packaged charts to publish."""

import os
import subprocess
from pathlib import Path

from harness.charts import Charts, config_map
from harness.cli import Printed
from harness.tool import ROOT

# A chart without templates that Helm signed, and keyrings with and without the signer's key.
SIGNED = ROOT / "provider/crates/source/src/provenance/fixtures/app-1.0.0.tgz"
PROVENANCE = SIGNED.with_name(f"{SIGNED.name}.prov")
KEYRING = SIGNED.with_name("keyring.gpg")
OTHER_KEYRING = SIGNED.with_name("subkey.asc")


def package(chart: Path) -> Path:
    """Runs `helm package`, which leaves the archive in the chart's folder."""
    env = {"PATH": os.environ["PATH"], "HOME": str(chart.parent)}
    subprocess.run(["helm", "package", "."], cwd=chart, env=env, check=True, capture_output=True)
    (archive,) = chart.glob("*.tgz")
    return archive


class Archives:
    """Versions of the chart `app`, whose one ConfigMap tells its version. Each is packaged once."""

    def __init__(self, folder: Path) -> None:
        self._charts = Charts(folder)
        self._made: dict[str, Path] = {}

    def __call__(self, version: str = "1.0.0") -> Path:
        if version not in self._made:
            chart = self._charts(config_map("{{ .Chart.Name }}", version="{{ .Chart.Version }}"), version=version)
            self._made[version] = package(chart)
        return self._made[version]


def version_of(printed: Printed, name: str = "app") -> str:
    """Which of the `Archives` a command rendered."""
    version: str = printed.objects()[name]["data"]["version"]
    return version
