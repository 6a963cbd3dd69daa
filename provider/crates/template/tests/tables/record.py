"""Records what the `helm` on PATH makes of each case in the tables named on the command line.

A table has one template on each line, with ⏎ for a line break. The line after it, written here, starts with `  => `
and gives the quoted output for the dot in data.json, or `error`. Lines that start with `#` are comments.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ANSWER = "  => "


def render(cases: list[str]) -> list[str]:
    """Renders all cases as one chart, leaving out each that fails until the rest pass."""
    with tempfile.TemporaryDirectory() as folder:
        chart = Path(folder)
        (chart / "templates").mkdir()
        (chart / "Chart.yaml").write_text("apiVersion: v2\nname: t\nversion: 1.0.0\n")
        shutil.copy(Path(__file__).with_name("data.json"), chart)
        for index, case in enumerate(cases):
            include = f'include "t/templates/_case{index}.tpl" (.Files.Get "data.json" | fromJson)'
            (chart / f"templates/_case{index}.tpl").write_text(case.replace("⏎", "\n"))
            (chart / f"templates/case{index}.yaml").write_text(f"# answer {index} {{{{ {include} | quote }}}}\n")
        while (run := subprocess.run(["helm", "template", chart], capture_output=True, text=True)).returncode:
            failed = re.search(r"templates/_?case(\d+)\.", run.stderr)
            if not failed:
                sys.exit(run.stderr)
            (chart / f"templates/_case{failed[1]}.tpl").unlink()
            (chart / f"templates/case{failed[1]}.yaml").unlink()
    answers = dict(re.findall(r"^# answer (\d+) (.*)$", run.stdout, re.MULTILINE))
    return [answers.get(str(index), "error") for index in range(len(cases))]


def record(table: Path) -> None:
    """Answers the cases that have no answer yet."""
    lines = table.read_text().splitlines()
    open_cases = [
        index
        for index, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True))
        if line and not line.startswith(("#", ANSWER)) and not following.startswith(ANSWER)
    ]
    # Helm stops at the first error, so small charts keep the reruns short.
    for start in range(0, len(open_cases), 20):
        batch = open_cases[start : start + 20]
        for index, answer in zip(batch, render([lines[index] for index in batch]), strict=True):
            lines[index] += f"\n{ANSWER}{answer}"
    table.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        record(Path(name))
