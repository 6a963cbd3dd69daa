"""The manual's links lead somewhere, and the commands and messages that it quotes exist."""

import re
import shlex

import pytest

from harness.manual import PAGES, README, blocks, prose
from harness.tool import ROOT


def commands(page, program):
    """The arguments of each call of `program`, in a shell block or between backticks."""
    lines = [line for code in blocks(page, "sh") for line in code.replace("\\\n", " ").splitlines()]
    for line in lines + re.findall(r"`([^`]+)`", prose(page)):
        if call := re.match(rf"(?:\w+=\S+ )*(?:\S*/)?{program} (.*)", line):
            words = shlex.split(call[1], comments=True)
            yield words[: next((at for at, word in enumerate(words) if word in ("|", ">", ">>", "&&")), len(words))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    return [target for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in target]


def test_davit_accepts_every_command_line(cli):
    calls = {tuple(words) for page in PAGES for words in commands(page, "davit")}
    assert calls
    # `--help` comes last, so all before it is parsed.
    for words in calls:
        cli.davit(*words, "--help").succeeded()


def test_every_make_target_exists():
    targets = set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    named = {(page.name, words[0]) for page in PAGES for words in commands(page, "make")}
    assert named
    assert [(page, target) for page, target in named if target not in targets] == []


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", *(ROOT / "provider").rglob("README.md")], ids=lambda page: page.name
)
def test_every_link_resolves(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not resolves(link)] == []


def test_the_readme_lists_every_page():
    assert {page.relative_to(ROOT).as_posix() for page in PAGES[1:]} <= set(links(README))


def test_the_messages_under_troubleshooting_are_in_the_source():
    source = "".join(path.read_text() for path in (ROOT / "provider").rglob("*.rs"))
    source = re.sub(r"\\\n\s*", "", source)
    messages = re.findall(r"^\| `([^`]+)` \|", (ROOT / "docs/reference/troubleshooting.md").read_text(), re.MULTILINE)
    assert messages
    assert [part for message in messages for part in message.split("…") if part.strip() not in source] == []
