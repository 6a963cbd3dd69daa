"""Checks that an upgrade from one set of values to another ends in the same live objects as an install."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from harness.cli import Cli
from harness.kube import Kube, Object
from harness.terraform_tool import Terraform
from harness.tool import RELEASE

# Objects by `Kind/namespace/name`.
type Objects = dict[str, Object]
type FieldPath = tuple[str | int, ...]

ABSENT = "(absent)"
# What tells one life of an object from another, and not what the object is.
HISTORY = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")
HISTORY_ANNOTATIONS = (
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    # Each install draws its own owner and digest key.
    "davit.dev/owner",
    "davit.dev/digest",
)
# Fields whose value the server picks. They must still be present on both sides or on neither.
ALLOCATED = {
    "Service": r"spec\.(clusterIP|clusterIPs\[\d+]|healthCheckNodePort|ports\[\d+]\.nodePort)",
    "PersistentVolumeClaim": r"spec\.volumeName",
    "Job": r".*\.(labels|matchLabels)\.(batch\.kubernetes\.io/)?controller-uid",
    "Pod": r"spec\.(volumes|\w*[cC]ontainers\[\d+]\.volumeMounts)\[\d+]\.name",
    "Secret": r"metadata\.annotations\.kubernetes\.io/service-account\.uid",
}


@dataclass(frozen=True)
class Difference:
    key: str
    path: FieldPath
    upgraded: object
    installed: object

    @property
    def field(self) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).lstrip(".")

    def __str__(self) -> str:
        upgraded, installed = (json.dumps(value)[:200] for value in (self.upgraded, self.installed))
        return f"{self.key} {self.field or 'as a whole'}: {upgraded} after the upgrade, {installed} after an install"


def differences(upgraded: object, installed: object, path: FieldPath = ()) -> Iterator[Difference]:
    """Compares two maps of objects."""
    if isinstance(upgraded, dict) and isinstance(installed, dict):
        for name in sorted(upgraded.keys() | installed.keys()):
            yield from differences(upgraded.get(name, ABSENT), installed.get(name, ABSENT), (*path, name))
    elif isinstance(upgraded, list) and isinstance(installed, list) and len(upgraded) == len(installed):
        for index, pair in enumerate(zip(upgraded, installed, strict=True)):
            yield from differences(*pair, (*path, index))
    elif upgraded != installed:
        yield Difference(str(path[0]), path[1:], upgraded, installed)


def without_history(live: Object) -> Object:
    metadata = {name: value for name, value in live["metadata"].items() if name not in HISTORY}
    metadata["annotations"] = {
        name: text for name, text in metadata["annotations"].items() if name not in HISTORY_ANNOTATIONS
    }
    return {name: value for name, value in live.items() if name != "status"} | {"metadata": metadata}


def key_of(found: Object) -> str:
    return f"{found['kind']}/{found['metadata'].get('namespace', '')}/{found['metadata']['name']}"


def short(key: str) -> str:
    """A key without its namespace, which a rendered object need not have."""
    kind, _, name = key.split("/", 2)
    return f"{kind}/{name}"


def unexplained(
    upgraded: Objects, installed: Objects, renders: Sequence[Objects], status_text: str
) -> list[Difference]:
    """The differences that break the law, given two renders of the final values and what `davit status` prints."""
    generated = {(short(found.key), found.path) for found in differences(renders[0], renders[1])}
    rendered = {short(key): found for key, found in renders[0].items()}
    autoscaled = {
        "{kind}/{name}".format_map(found["spec"]["scaleTargetRef"])
        for found in installed.values()
        if found["kind"] == "HorizontalPodAutoscaler"
    }

    def explained(found: Difference) -> bool:
        kind, namespace, name = found.key.split("/", 2)
        if not found.path:
            if found.installed != ABSENT:
                return False
            policy = upgraded[found.key].get("metadata", {}).get("annotations", {}).get("helm.sh/resource-policy")
            title = re.escape(f"{namespace}/{name}".lstrip("/"))
            return policy == "keep" or bool(re.search(rf"{kind}\S*\s+{title}\s+kept", status_text))
        if ABSENT in (found.upgraded, found.installed):
            return False
        if found.field == "spec.replicas" and short(found.key) in autoscaled:
            return True
        if re.fullmatch(ALLOCATED.get(kind, ""), found.field):
            return not sets(rendered.get(short(found.key)), found.path)
        return (short(found.key), found.path) in generated

    return [found for found in differences(upgraded, installed) if not explained(found)]


def sets(rendered: object, path: FieldPath) -> bool:
    """Whether a rendered object gives the field a value."""
    for step in path:
        fields = dict(enumerate(rendered)) if isinstance(rendered, list) else rendered
        rendered = fields.get(step) if isinstance(fields, dict) else None
    return rendered not in (None, "", "null", "0")


def render(chart: Path, values: Object, kube: Kube, env: Mapping[str, str], *flags: str) -> Objects:
    """The chart's objects with every scalar as text, and a Secret's `stringData` under `data`."""
    cli = Cli(env)
    version = json.loads(kube("get", "--raw=/version"))["gitVersion"]
    file = cli.home / "values.json"
    file.write_text(json.dumps(values))
    flags += ("--namespace", kube.namespace, "--kube-version", version, "--no-hooks")
    printed = cli.template(chart, "--values", file, *flags)
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    objects = {}
    for document in yaml.load_all(printed.stdout, loader):
        if not isinstance(document, dict):
            continue
        for found in (document["items"] or []) if "items" in document else [document]:
            if found.get("stringData"):
                found["data"] = (found.get("data") or {}) | found.pop("stringData")
            objects[key_of(found)] = found
    return objects


@dataclass(frozen=True)
class Outcome:
    """The values cases of one upgrade, and what went wrong with it."""

    start: str
    end: str
    faults: list[str]
    # Why one of the two cases could not be installed, which leaves nothing to compare.
    untested: str = ""


class Trial:
    """Installs and upgrades one chart with OpenTofu.

    Every install uses the same namespace, made anew, since charts put its name into other names and checksums.
    """

    def __init__(self, folder: Path, kube: Kube, env: Mapping[str, str], chart: Path, **inputs: object) -> None:
        self._tool = Terraform(folder / "upgrades", kube.namespace, env)
        self._kube, self._cli, self._chart, self._inputs = kube, Cli(env), chart, inputs
        self._kinds: set[str] = set()

    def both_ways(self, cases: Mapping[str, Object]) -> list[Outcome]:
        """Upgrades each of two named cases to the other."""
        first, second = cases
        directions = [(first, second), (second, first)]
        installed: dict[str, Objects] = {}
        upgraded: dict[str, tuple[Objects, str]] = {}
        faults: dict[str, list[str]] = {first: [], second: []}
        for start, end in directions:
            try:
                install = self._tool.try_up(self._chart, cases[start], **self._inputs)
                if not install.ok:
                    reason = f"{start} cannot be installed: {error_in(install.output)}"
                    return [Outcome(*direction, [], reason) for direction in directions]
                installed[start] = self._live()
                upgrade = self._tool.try_up(self._chart, cases[end], **self._inputs)
                if not upgrade.ok:
                    faults[end].append(f"the upgrade failed: {error_in(upgrade.output)}")
                    continue
                status = self._cli.davit("status", RELEASE, "--namespace", self._kube.namespace)
                upgraded[end] = self._live(), status.stdout
                preview = self._tool.run(*self._tool.command("plan", "-detailed-exitcode"))
                if not preview.ok:
                    faults[end].append(f"the next preview is not empty: {changes_in(preview.output)}")
            finally:
                self._clear()
        for end, (objects, status_text) in upgraded.items():
            if objects != installed[end]:
                renders = [render(self._chart, cases[end], self._kube, self._cli.env) for _ in range(2)]
                faults[end] += map(str, unexplained(objects, installed[end], renders, status_text))
        return [Outcome(start, end, faults[end]) for start, end in directions]

    def _live(self) -> Objects:
        """Asks the cluster for the release's objects, so that it also finds those that the state has lost."""
        self._kinds |= {key.split("/")[0] for key in self._tool.outputs()["resources"]}
        return {key_of(found): without_history(found) for found in self._of_release()}

    def _of_release(self) -> list[Object]:
        def listed(kinds: Sequence[str]) -> list[Object]:
            try:
                text = self._kube("get", ",".join(kinds), "--all-namespaces", "--output=json")
            except AssertionError as failure:
                # A kind goes when its CRD leaves the chart.
                if not re.search("doesn't have a resource type|could not find the requested", str(failure)):
                    raise
                return [found for kind in kinds for found in listed([kind])] if len(kinds) > 1 else []
            items: list[Object] = json.loads(text)["items"]
            return items

        return [
            found
            for found in (listed(sorted(self._kinds)) if self._kinds else [])
            if found["metadata"].get("annotations", {}).get("meta.helm.sh/release-namespace") == self._kube.namespace
            and not found["metadata"].get("ownerReferences")
            and "helm.sh/hook" not in found["metadata"]["annotations"]
        ]

    def _clear(self) -> None:
        """Removes the release and all that an uninstall keeps."""
        namespace = self._kube.namespace
        self._cli.davit("uninstall", RELEASE, "--namespace", namespace, "--skip-hooks")
        (self._tool.folder / "terraform.tfstate").unlink(missing_ok=True)
        for found in self._of_release():
            home = self._kube.in_namespace(found["metadata"].get("namespace", namespace))
            home("delete", "--filename=-", "--timeout=120s", "--ignore-not-found", stdin=json.dumps(found))
        self._kube("delete", "namespace", namespace, "--timeout=120s", "--ignore-not-found")
        self._kube("create", "namespace", namespace)


def error_in(output: str) -> str:
    return " ".join(output[max(output.find("\nError:"), 0) :].split())[:900]


def changes_in(plan: str) -> str:
    """The lines of a plan that show a change, or else its error."""
    return "; ".join(" ".join(line.split()) for line in re.findall(r"(?m)^ +[-+~] .*", plan))[:900] or error_in(plan)
