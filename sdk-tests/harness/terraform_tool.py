"""The OpenTofu CLI, or the one that $TERRAFORM names, with a local state."""

import json
import os
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness import hcl
from harness.kube import Object
from harness.process import Run
from harness.terraform_plan import CHART, Plan
from harness.tool import DAVIT, RELEASE, Tool

CLI = os.environ.get("TERRAFORM", "tofu")
SOURCE = "registry.terraform.io/davit/davit"
SAVED_PLAN = "saved.tfplan"


class Terraform(Tool):
    def __init__(self, folder: Path, namespace: str, env: Mapping[str, str]) -> None:
        super().__init__(folder, namespace, env)
        # HCL that later declarations put in the chart's block, such as a `lifecycle`.
        self.meta_arguments = ""
        # An override needs no `init`, and spares each command a hash of the large debug binary.
        plugins = folder / "plugins"
        plugins.mkdir()
        (plugins / "terraform-provider-davit").symlink_to(DAVIT)
        self._overrides: dict[str, Path] = {}
        self.override(SOURCE, plugins)
        self.env |= {"CHECKPOINT_DISABLE": "1", "TF_CLI_CONFIG_FILE": str(folder / "cli.tfrc"), "TF_INPUT": "0"}
        self.configure()

    def override(self, source: str, plugins: Path) -> None:
        """Takes a provider from a folder."""
        self._overrides[source] = plugins
        lines = "".join(f'    "{name}" = "{path}"\n' for name, path in self._overrides.items())
        (self.folder / "cli.tfrc").write_text(f"provider_installation {{\n  dev_overrides {{\n{lines}  }}\n}}\n")

    def configure(self, **settings: object) -> None:
        """Sets the provider's configuration, spelt in camelCase."""
        file = hcl.File(self.folder / "provider.tf")
        file.block("terraform", {}, f'  required_providers {{\n    davit = {{ source = "{SOURCE}" }}\n  }}')
        file.block('provider "davit"', hcl.snake_case(settings))
        file.write()

    def program(self, code: str, **local_values: object) -> None:
        """Takes the place of a declaration. The HCL can use `local.namespace`, and the given locals."""
        file = hcl.File(self.folder / "main.tf")
        file.block("locals", {"namespace": self.namespace} | local_values)
        file.write(textwrap.dedent(code))

    def command(self, verb: str, *arguments: str) -> list[str]:
        """A command line to give to `run` or `start`."""
        return [CLI, *verb.split(), "-no-color", *arguments]

    def plan(self, chart: Path | str | None = None, values: Object | None = None, **inputs: object) -> Plan:
        """Like `preview`, but saves the plan for `apply_saved` and reads it."""
        self._redeclare(chart, values, inputs)
        run = self.run(*self.command("plan", f"-out={SAVED_PLAN}", *self.flags)).succeeded()
        return Plan(run, self.document("show", SAVED_PLAN))

    def apply_saved(self) -> Run:
        return self.run(*self.command("apply", SAVED_PLAN)).succeeded()

    def document(self, verb: str, *arguments: str) -> Object:
        """What a command prints with `-json`, without any warnings around it."""
        output = self.run(*self.command(verb, "-json", *arguments)).succeeded().output
        document: Object = json.loads(next(line for line in output.split("\n") if line.startswith("{")))
        return document

    def resources(self) -> dict[str, Object]:
        """The attributes of the resources and data sources in the state, by address."""
        found = {}
        for resource in json.loads(self.state() or "{}").get("resources", []):
            address = f"{'data.' if resource['mode'] == 'data' else ''}{resource['type']}.{resource['name']}"
            for instance in resource["instances"]:
                index = f"[{json.dumps(instance['index_key'])}]" if "index_key" in instance else ""
                found[address + index] = instance["attributes"]
        return found

    def settled(self) -> bool:
        run = self.run(*self.command("plan", "-detailed-exitcode", *self.flags))
        assert run.code in (0, 2), f"`{run.command}` failed:\n{run.output}"
        return run.ok

    def limit_parallelism(self, operations: int) -> None:
        self.flags.append(f"-parallelism={operations}")

    def outputs(self) -> dict[str, Any]:
        chart = self.resources()[CHART]
        return {
            "addresses": chart["addresses"],
            "appVersion": chart["app_version"],
            "chartVersion": chart["chart_version"],
            "notes": chart["notes"],
            "resources": {key: json.loads(text) for key, text in chart["resources"].items()},
            "revision": chart["revision"],
        }

    def state(self) -> str:
        path = self.folder / "terraform.tfstate"
        return path.read_text() if path.exists() else ""

    def _write_inputs(self, inputs: Object) -> None:
        file = hcl.File(self.folder / "main.tf")
        file.block(f'resource "davit_chart" "{RELEASE}"', hcl.snake_case(inputs), self.meta_arguments)
        file.write()

    def _up_command(self) -> list[str]:
        return self.command("apply", "-auto-approve")

    def _preview_command(self) -> list[str]:
        return self.command("plan")

    def _refresh_command(self) -> list[str]:
        return self.command("apply", "-refresh-only", "-auto-approve")

    def _destroy_command(self) -> list[str]:
        return self.command("destroy", "-auto-approve")
