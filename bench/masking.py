"""Counts the harmless strings from `values` that Terraform's plan masks, over a folder of charts.

Each values file is given to `davit_manifests` as `values`. Each distinct string of that file counts once if a field of
a rendered object other than a Secret holds it, and if no key on its path is named like a secret. It counts as masked
if a single one of those fields does not show it.
"""

import argparse
import contextlib
import json
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import yaml
from compare import Case, find_cases

from harness import cluster
from harness.terraform_tool import Terraform

LARGEST_SHARE = 0.02
# A shorter string turns up inside others by chance, so it counts only where it is a whole field.
SHORTEST_PART = 8
SECRET_NAME = re.compile(r"password|passwd|token|credential|(secret|key|pass)$", re.IGNORECASE)
PROGRAM = """
data "davit_manifests" "case" {
  name         = "rel"
  namespace    = "ns"
  chart        = local.chart
  kube_version = "1.34.3"
  values       = jsondecode(file("values.json"))
}
"""

type Address = tuple[str, ...]


def strings(value: object, path: Address = ()) -> Iterator[tuple[Address, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            # An entry of an `env` list is named by its sibling.
            name = f"{value.get('name', '')}" if key == "value" else ""
            yield from strings(item, (*path, name or str(key)))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from strings(item, (*path, str(index)))
    elif isinstance(value, str) and value:
        yield path, value


def fields(real: object, shown: object) -> Iterator[tuple[str, str]]:
    """Each string of an object, with what stands in its place in the masked one."""
    if isinstance(real, dict):
        for key, item in real.items():
            yield from fields(item, shown.get(key) if isinstance(shown, dict) else None)
    elif isinstance(real, list):
        for index, item in enumerate(real):
            yield from fields(item, shown[index] if isinstance(shown, list) else None)
    elif isinstance(real, str):
        yield real, shown if isinstance(shown, str) else ""


def verdicts(terraform: Terraform, case: Case) -> dict[str, bool]:
    """For each string that counts, whether it is masked."""
    values = (yaml.safe_load(case.values.read_text()) if case.values else None) or {}
    found = list(strings(values))
    named = {text for path, text in found if any(SECRET_NAME.search(key) for key in path)}
    texts = {text for _, text in found} - named
    if not texts:
        return {}
    (terraform.folder / "values.json").write_text(json.dumps(values, default=str))
    terraform.program(PROGRAM, chart=case.chart.resolve())
    (terraform.folder / "terraform.tfstate").unlink(missing_ok=True)
    terraform.up()
    result = terraform.resources()["data.davit_manifests.case"]
    pairs: set[tuple[str, str]] = set()
    for key, shown in result["manifests"].items():
        if not key.startswith("Secret/"):
            pairs.update(fields(json.loads(result["sensitive_manifests"].get(key, shown)), json.loads(shown)))

    def places(text: str) -> list[str]:
        return [shown for real, shown in pairs if real == text or (len(text) >= SHORTEST_PART and text in real)]

    return {text: any(text not in shown for shown in held) for text in texts if (held := places(text))}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("charts", type=Path)
    parser.add_argument("--values", type=Path, required=True, help="a folder of values files for each chart")
    arguments = parser.parse_args()
    cases = [case for case in find_cases(arguments.charts, arguments.values) if case.values]
    counted = masked = 0
    with tempfile.TemporaryDirectory() as home:
        terraform = Terraform(Path(home) / "terraform", "ns", cluster.environment(home=Path(home)))
        for case in cases:
            # The harness prints each command's output, for the sake of failed tests.
            with contextlib.redirect_stdout(None):
                found = verdicts(terraform, case)
            hidden = sorted(text for text, is_masked in found.items() if is_masked)
            counted, masked = counted + len(found), masked + len(hidden)
            for text in hidden:
                print(f"{case}: {text!r:.100}", flush=True)
    print(f"{masked} of {counted} strings masked ({masked / max(counted, 1):.2%}) in {len(cases)} cases")
    return int(masked >= LARGEST_SHARE * counted)


if __name__ == "__main__":
    sys.exit(main())
