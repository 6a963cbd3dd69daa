"""A saved plan, as `show -json` prints it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from harness.kube import Object
from harness.process import Run
from harness.tool import RELEASE

CHART = f"davit_chart.{RELEASE}"


@dataclass(frozen=True)
class Plan:
    """Methods take a resource's address, by default that of the test's chart."""

    run: Run
    document: Object

    def change(self, address: str = CHART) -> Object:
        """The resource's `actions`, `before`, `after` and `after_unknown`."""
        changes: dict[str, Object] = {entry["address"]: entry["change"] for entry in self.document["resource_changes"]}
        return changes[address]

    def objects(self, address: str = CHART) -> dict[str, Object | None] | None:
        """The planned `resources`, with None for an unknown object, or None if the whole map is unknown."""
        change = self.change(address)
        unknown = change["after_unknown"].get("resources") or {}
        if unknown is True:
            return None
        known = {key: json.loads(text) for key, text in change["after"]["resources"].items() if text}
        return known | {key: None for key, is_unknown in unknown.items() if is_unknown}

    def changed_fields(self, address: str = CHART) -> dict[str, list[str]]:
        """The paths that differ in each changed object. An object that comes, goes or is unknown has the path ""."""
        before = {key: json.loads(text) for key, text in self.change(address)["before"]["resources"].items()}
        after = self.objects(address)
        assert after is not None, f"the objects of {address} are unknown:\n{self.run.output}"
        paths = {key: sorted(differences(before.get(key), after.get(key))) for key in before.keys() | after.keys()}
        return {key: found for key, found in paths.items() if found}


def differences(before: object, after: object, path: str = "") -> Iterator[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before.keys() | after.keys():
            yield from differences(before.get(key), after.get(key), f"{path}.{key}" if path else key)
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from differences(old, new, f"{path}[{index}]")
    elif before != after:
        yield path
