"""Decides whether an output is one that Helm could have printed.

Outputs must be equal byte for byte, except for scalars in which Helm differs from itself, such as passwords and
certificates. Those must still be present and about as long. Where Helm's layout varies too, objects are compared.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import yaml

type Address = tuple[int | str, ...]

# A random string that is shorter than this may be a number, whose length says nothing.
TELLING_LENGTH = 8
LEAST_SHARE_OF_LENGTH = 0.7


class Leaf(NamedTuple):
    """A scalar or an empty collection."""

    tag: str
    text: str


def mismatch(samples: list[str], actual: str) -> str | None:
    """Says how `actual` differs from what the `samples` of Helm's output allow, if it does."""
    if actual in samples:
        return None
    if len(set(samples)) == 1:
        return first_changed_line(samples[0], actual)
    try:
        ours, *helms = (leaves(text) for text in (actual, *samples))
    except yaml.YAMLError as error:
        return "not YAML: " + " ".join(str(error).split())

    seen = {address: [sample.get(address) for sample in helms] for address in set(ours).union(*helms)}
    varying = {address for address, found in seen.items() if len(set(found)) > 1}
    wrong = [
        address
        for address, found in seen.items()
        if ours.get(address) not in found and not (address in varying and is_plausible(ours.get(address), found))
    ]
    if wrong:
        return f"{len(wrong)} values differ, such as {min(wrong, key=str)}"
    layouts = {masked(text, varying) for text in samples}
    return first_changed_line(layouts.pop(), masked(actual, varying)) if len(layouts) == 1 else None


def first_changed_line(expected: str, actual: str) -> str | None:
    for number, (old, new) in enumerate(itertools.zip_longest(expected.split("\n"), actual.split("\n")), 1):
        if old != new:
            return f"line {number}: {old!r:.100} became {new!r:.100}"
    return None


def is_plausible(leaf: Leaf | None, samples: list[Leaf | None]) -> bool:
    if leaf is None or leaf.tag.endswith(":null"):
        return False
    shortest = min(len(sample.text) for sample in samples if sample)
    return len(leaf.text) > (shortest * LEAST_SHARE_OF_LENGTH if shortest >= TELLING_LENGTH else 0)


def leaves(text: str) -> dict[Address, Leaf]:
    return {address: Leaf(node.tag, node.value or "") for address, node in leaf_nodes(text).items()}


def masked(text: str, varying: set[Address]) -> str:
    nodes = (node for address, node in leaf_nodes(text).items() if address in varying)
    for start, end in sorted({(node.start_mark.index, node.end_mark.index) for node in nodes}, reverse=True):
        text = text[:start] + "<varies>" + text[end:]
    return text


@functools.lru_cache(8)
def leaf_nodes(text: str) -> dict[Address, yaml.Node]:
    return dict(walk(yaml.SequenceNode("", list(yaml.compose_all(text, yaml.CSafeLoader))), ()))


def walk(node: yaml.Node, address: Address) -> Iterator[tuple[Address, yaml.Node]]:
    if isinstance(node, yaml.ScalarNode) or not node.value:
        yield address, node
    elif isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield from walk(item, (*address, index))
    else:
        for key, value in node.value:
            yield from walk(value, (*address, str(key.value)))
