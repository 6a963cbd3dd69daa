"""Writes what the registries read from a release's commit: their pages, and the download URL in Pulumi's schema."""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from targets import ROOT

Json = dict[str, Any]
SCHEMA = "schema/schema.json"
SOURCE = "registry.terraform.io/davit/davit"


def read(path: str) -> str:
    return (ROOT / path).read_text(encoding="utf-8")


def pulumi_schema(repository: str) -> Json:
    schema: Json = json.loads(read(SCHEMA))
    return schema | {
        "homepage": f"https://github.com/{repository}",
        "repository": f"https://github.com/{repository}",
        "publisher": repository.partition("/")[0],
        "pluginDownloadURL": f"github://api.github.com/{repository}",
    }


def terraform_schema(binary: Path) -> Json:
    """What the provider itself tells the CLI."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "terraform-provider-davit").symlink_to(binary.resolve())
        overrides = f'dev_overrides {{ "{SOURCE}" = {json.dumps(name)} }}'
        (folder / "cli.tfrc").write_text(f"provider_installation {{\n{overrides}\n}}\n")
        (folder / "main.tf").write_text(requirement(SOURCE))
        env = os.environ | {"TF_CLI_CONFIG_FILE": str(folder / "cli.tfrc")}
        printed = subprocess.check_output(["tofu", "providers", "schema", "-json"], cwd=folder, env=env)
    schema: Json = json.loads(printed)["provider_schemas"][SOURCE]
    return schema


def requirement(source: str) -> str:
    return f'terraform {{\n  required_providers {{\n    davit = {{ source = "{source}" }}\n  }}\n}}\n'


def page(front_matter: dict[str, str], *parts: str) -> str:
    head = "".join(f"{name}: {json.dumps(value)}\n" for name, value in front_matter.items())
    return "\n\n".join([f"---\n{head}---", *filter(None, parts)]) + "\n"


def code(language: str, text: str) -> str:
    return f"```{language}\n{text.strip()}\n```"


def type_name(attribute: Json) -> str:
    def spelt(kind: Any) -> str:
        if isinstance(kind, str):
            return "any" if kind == "dynamic" else kind
        return "object" if kind[0] == "object" else f"{kind[0]} of {spelt(kind[1])}"

    if nested := attribute.get("nested_type"):
        return "object" if nested["nesting_mode"] == "single" else f"{nested['nesting_mode']} of object"
    return spelt(attribute["type"])


def bullets(attributes: Json, indent: str = "") -> Iterator[str]:
    for name, attribute in attributes.items():
        flags = [flag for flag in ("required", "optional", "sensitive", "write_only") if attribute.get(flag)]
        facts = ", ".join([*(flag.replace("_", "-").capitalize() for flag in flags), type_name(attribute)])
        yield f"{indent}* `{name}` - ({facts}) {' '.join(attribute.get('description', '').split())}"
        yield from bullets(attribute.get("nested_type", {}).get("attributes", {}), indent + "  ")


def reference(block: Json) -> str:
    arguments = {name: it for name, it in block["attributes"].items() if it.get("required") or it.get("optional")}
    results = {name: it for name, it in block["attributes"].items() if name not in arguments}
    sections = {"Argument Reference": arguments, "Attribute Reference": results}
    return "\n\n".join(f"## {title}\n\n" + "\n".join(bullets(found)) for title, found in sections.items() if found)


def example(keyword: str, name: str) -> str:
    """The first block of that type in the examples or the manual, which the tests run."""
    for path in [ROOT / "examples/terraform/main.tf", *sorted((ROOT / "docs").glob("*/*.md"))]:
        if found := re.search(rf'(?ms)^{keyword} "{name}" .*?^}}', path.read_text(encoding="utf-8")):
            return found[0]
    raise SystemExit(f"registries: neither the examples nor the manual show {name}")


def terraform_pages(schema: Json, owner: str, summary: str) -> dict[str, str]:
    provider = schema["provider"]["block"]
    usage = code("hcl", requirement(f"{owner}/davit") + "\n" + example("resource", "davit_chart"))
    parts = ["# davit Provider", summary, provider["description"], "## Example Usage", usage, reference(provider)]
    pages = {"docs/index.md": page({"page_title": "davit Provider"}, *parts)}
    for key, keyword, kind in [
        ("resource_schemas", "resource", "Resource"),
        ("data_source_schemas", "data", "Data Source"),
    ]:
        for name, described in schema[key].items():
            block, title, usage = described["block"], f"{name} {kind}", code("hcl", example(keyword, name))
            parts = [f"# {title}", block["description"], "## Example Usage", usage, reference(block)]
            path = f"docs/{kind.lower().replace(' ', '-')}s/{name.removeprefix('davit_')}.md"
            pages[path] = page({"page_title": title}, *parts)
    return pages


def pulumi_pages(schema: Json, summary: str) -> dict[str, str]:
    def front_matter(title: str) -> dict[str, str]:
        return {"title": title, "meta_desc": schema["description"], "layout": "package"}

    version, title = schema["version"], schema["displayName"]
    install = f"pulumi plugin install resource davit {version} --server {schema['pluginDownloadURL']}"
    settings = schema["config"]["variables"].items()
    return {
        "docs/_index.md": page(
            front_matter(title), summary, "## Example", code("yaml", read("examples/yaml/Pulumi.yaml"))
        ),
        "docs/installation-configuration.md": page(
            front_matter(f"{title} Installation & Configuration"),
            "## Installation",
            "This installs the plugin, and makes an SDK in the language of the project in the current folder.",
            code("sh", f"{install}\npulumi package add davit@{version}"),
            "## Configuration",
            schema["provider"]["description"],
            "\n".join(f"* `davit:{name}` - {' '.join(it['description'].split())}" for name, it in settings),
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", help="OWNER/terraform-provider-davit, on GitHub")
    parser.add_argument("--binary", type=Path, help="the davit to describe (default: write only the schema)")
    parser.add_argument("--output", type=Path, default=ROOT)
    arguments = parser.parse_args()
    owner, _, name = arguments.repository.partition("/")
    if name != "terraform-provider-davit":
        parser.error("the Terraform and OpenTofu registries need a repository named terraform-provider-davit")

    schema = pulumi_schema(arguments.repository)
    files = {SCHEMA: json.dumps(schema, indent=2, sort_keys=True, ensure_ascii=False) + "\n"}
    if arguments.binary:
        manual = f"{schema['repository']}/blob/v{schema['version']}/README.md"
        summary = f"{schema['description']} The [manual]({manual}) has the rest."
        files |= terraform_pages(terraform_schema(arguments.binary), owner, summary) | pulumi_pages(schema, summary)
    for relative, text in files.items():
        path = arguments.output / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        print(path)


if __name__ == "__main__":
    main()
