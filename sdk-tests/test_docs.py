"""The manual's examples run, its links lead somewhere, and the messages that it quotes exist."""

import re
import shlex
import shutil
import textwrap

import pytest

from harness.tool import ROOT

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def blocks(page, language):
    return [textwrap.dedent(code) for name, code in FENCED.findall(page.read_text()) if name == language]


def prose(page):
    return FENCED.sub("", page.read_text())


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


def from_the_readme(language, tool):
    """The README's example, moved to the test's namespace, with its chart on the one image that the cluster has."""
    values = shutil.copytree(ROOT / "examples/chart", tool.folder / "chart") / "values.yaml"
    values.write_text(values.read_text().replace("busybox:stable", "local/busybox:1"))
    (code,) = blocks(README, language)
    return code.replace("demo", tool.namespace)


def test_the_readmes_pulumi_program_previews_as_shown_and_installs(pulumi, kube):
    pulumi.program(from_the_readme("python", pulumi))
    _command, *rows = blocks(README, "console")[0].splitlines()

    printed = pulumi.run(*pulumi.command("preview")).succeeded().output
    pulumi.up()

    shown = {tuple(row.replace("demo", kube.namespace).split()[1:3]) for row in rows}
    assert set(re.findall(r"^ \+ +(davit:\S+) (\S+) create", printed, re.MULTILINE)) == shown
    assert kube.get("deployment/web")["status"]["readyReplicas"] == 2


def test_the_readmes_terraform_configuration_installs(terraform, cli, kube):
    (terraform.folder / "provider.tf").unlink()
    (terraform.folder / "main.tf").write_text(from_the_readme("hcl", terraform))

    terraform.up()

    cli.davit("status", "web", "-n", kube.namespace).succeeded().says("STATUS: deployed", "/web ready")
    cli.helm("list", "-n", kube.namespace).says("web", "deployed")


def test_every_hcl_block_is_valid(terraform):
    requirements = (terraform.folder / "provider.tf").read_text().partition('provider "davit"')[0]
    for page in PAGES[1:]:
        for code in blocks(page, "hcl"):
            if code.startswith("provider_installation"):  # the CLI's own configuration
                continue
            if re.match(r"\w+ *=", code):
                code = f'resource "davit_chart" "web" {{\nname = "web"\nchart = "web"\n{code}}}\n'
            variables = "".join(f'variable "{name}" {{}}\n' for name in set(re.findall(r"\bvar\.(\w+)", code)))
            (terraform.folder / "provider.tf").write_text("" if "required_providers" in code else requirements)
            (terraform.folder / "main.tf").write_text(variables + code)
            run = terraform.run(*terraform.command("validate"))
            assert run.ok, f"{page.name}:\n{code}\n{run.output}"


def test_davit_accepts_every_command_line_and_renders_the_example_chart(cli):
    (cli.home / "examples").symlink_to(ROOT / "examples")
    calls = {tuple(words) for page in PAGES for words in commands(page, "davit")}
    renders = {words for words in calls if words[0] == "template" and "examples/chart" in words}
    assert renders

    for words in renders:
        assert cli.davit(*words).objects()
    # The others name servers and releases that do not exist. `--help` comes last, so all before it is parsed.
    for words in calls - renders:
        cli.davit(*words, "--help").succeeded()


def test_every_make_target_exists():
    targets = set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    named = {(page.name, words[0]) for page in PAGES for words in commands(page, "make")}
    assert named
    assert [(page, target) for page, target in named if target not in targets] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not resolves(link)] == []


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links(README))


def test_the_messages_under_troubleshooting_are_in_the_source():
    source = "".join(path.read_text() for path in (ROOT / "provider").rglob("*.rs"))
    source = re.sub(r"\\\n\s*", "", source)
    messages = re.findall(r"^\| `([^`]+)` \|", (ROOT / "docs/troubleshooting.md").read_text(), re.MULTILINE)
    assert messages
    assert [part for message in messages for part in message.split("…") if part.strip() not in source] == []
