"""Adds the inputs of the unit tests to each fuzzer's corpus."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).parent
CRATES = HERE.parent / "provider/crates"


def lines(pattern: str) -> Iterator[str]:
    for file in CRATES.glob(pattern):
        yield from file.read_text(errors="replace").split("\n")


def literals(file: str) -> Iterator[str]:
    """The string literals in a Rust file's tests."""
    tests = (CRATES / file).read_text().partition("#[cfg(test)]")[2]
    for found in re.finditer(r'r#"(.*?)"#|"((?:\\.|[^"\\])*)"', tests):
        yield found[1] or found[2]


def yaml() -> Iterator[str]:
    yield from (json.loads(line)[0] for line in lines("yaml/src/testdata/read.jsonl") if line)
    yield from (file.read_text() for file in CRATES.glob("chart/tests/golden/charts/**/values.yaml"))


def template() -> Iterator[str]:
    for pattern in "template/tests/tables/*.txt", "template/src/functions/testdata/*.golden":
        for line in lines(pattern):
            if "{{" in line and not line.startswith("  => "):
                yield line.replace("⏎", "\n")
                # An error in one action hides all those after it, so each is also a seed of its own.
                yield from re.findall(r"{{.*?}}", line)


def assignments() -> Iterator[str]:
    yield from literals("chart/src/values/set.rs")
    yield from (line for line in lines("chart/tests/golden/*.args") if "=" in line)


def main() -> None:
    seeds = {
        "selector": literals("plan/src/model/selector.rs"),
        "set": assignments(),
        "template": template(),
        "yaml": yaml(),
    }
    for target, texts in seeds.items():
        corpus = HERE / "corpus" / target
        corpus.mkdir(parents=True, exist_ok=True)
        for text in texts:
            (corpus / hashlib.sha1(text.encode()).hexdigest()).write_bytes(text.encode())


if __name__ == "__main__":
    main()
