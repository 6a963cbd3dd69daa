"""The manual's pages, and the examples in them."""

import re
import shutil
import textwrap
from pathlib import Path

from harness.charts import IMAGE
from harness.tool import ROOT

README = ROOT / "README.md"
DOCS = ROOT / "docs"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def blocks(page: Path, language: str) -> list[str]:
    return [textwrap.dedent(code) for name, code in FENCED.findall(page.read_text()) if name == language]


def prose(page: Path) -> str:
    return FENCED.sub("", page.read_text())


def in_namespace(text: str, namespace: str) -> str:
    """Replaces the manual's namespace, `demo`. The example chart has the same name, which its version follows."""
    return re.sub(r"\bdemo\b(?! \d)", namespace, text)


def copy_chart(folder: Path) -> None:
    """Copies the example chart, and gives it the one image that the test cluster has."""
    values = shutil.copytree(ROOT / "examples/chart", folder) / "values.yaml"
    values.write_text(values.read_text().replace("busybox:stable", IMAGE))
