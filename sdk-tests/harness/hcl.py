"""Python data as HCL, in the spelling of davit's Terraform schema."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from harness.tool import Secret, Unknown

# The inputs and settings that hold objects of davit's own. The keys inside all others are the user's.
STRUCTURED = {"auth", "exec", "postRenderer", "verify", "waitFor"}


def snake_case(fields: Mapping[str, object]) -> dict[str, object]:
    """Respells the names of inputs and of their nested fields, but never the user's keys."""
    return {
        re.sub("[A-Z]", r"_\g<0>", name).lower(): respelt(value) if name in STRUCTURED else value
        for name, value in fields.items()
    }


def respelt(value: object) -> object:
    match value:
        case Secret() | Unknown():
            return replace(value, value=respelt(value.value))
        case list():
            return [respelt(item) for item in value]
        case dict():
            return snake_case(value)
    return value


class File:
    """A configuration file in the making. Each unknown value in it is the output of a `terraform_data`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._blocks: list[str] = []

    def block(self, header: str, attributes: Mapping[str, object], extra: str = "") -> None:
        lines = [f"  {name} = {self._expression(value)}" for name, value in attributes.items()]
        self._blocks.append("\n".join([f"{header} {{", *lines, extra, "}\n"]))

    def write(self, extra: str = "") -> None:
        self._path.write_text("\n".join([*self._blocks, extra]))

    def _expression(self, value: object) -> str:
        match value:
            case Secret():
                return f"sensitive({self._expression(value.value)})"
            case Unknown():
                return self._unknown(value.value)
            case str() | Path():
                return json.dumps(str(value), ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")
            case list():
                return f"[{', '.join(map(self._expression, value))}]"
            case dict():
                pairs = (f"{self._expression(key)} = {self._expression(item)}" for key, item in value.items())
                return f"{{{', '.join(pairs)}}}"
        return json.dumps(value)

    def _unknown(self, value: object) -> str:
        known = self._expression(value)
        name = f"{self._path.stem}_{len(self._blocks)}"
        self.block(f'resource "terraform_data" "{name}"', {}, f"  input = {known}")
        return f"terraform_data.{name}.output"
