"""Fails if the modules of a crate import each other in a circle, or if a folder imports a later layer.

A module may use its ancestors and its descendants. Any other use counts as one between the two modules, or the two
folders, that are siblings. A re-exported name counts as a use of the module that defines it. Test code does not count.
"""

import graphlib
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

CRATES = Path(__file__).parents[1] / "provider/crates"

# The crates that are checked, each with its folders from the lowest layer up. A module outside them is below them all.
LAYERS: dict[str, list[str]] = {
    "chart": ["load", "values", "output", "plain", "render", "outline"],
    "cluster": [],
    "marks": [],
    "package": [],
    "plan": ["model", "plan"],
    "pulumi": [],
    "readiness": [],
    "release": ["live", "storage", "render", "prepare", "execute", "ops"],
    "source": [],
    "terraform": [],
}

TOKEN = re.compile(
    r"""
      (?P<ignored> //[^\n]* | /\*.*?\*/
        | [bc]?r(?P<hashes>\#*)".*?"(?P=hashes) | [bc]?"(?:\\.|[^"\\])*" | b?'(?:\\.[^']*|[^'\\])' )
    | (?:r\#)?\w+ | :: | \S
    """,
    re.VERBOSE | re.DOTALL,
)
TEST_ONLY = ["#", "[", "cfg", "(", "test", ")", "]"]
DEFINING = {"const", "enum", "fn", "static", "struct", "trait", "type"}
NESTING = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}

type Names = tuple[str, ...]


class Tokens:
    """A cursor over a file's tokens, without its comments and literals."""

    def __init__(self, file: Path) -> None:
        self.file, self._text, self._at = file, file.read_text(), 0
        self._tokens = [found for found in TOKEN.finditer(self._text) if not found["ignored"]]

    def peek(self, ahead: int = 0) -> str:
        """The empty string at the end of the file."""
        return self._tokens[self._at + ahead][0] if self._at + ahead < len(self._tokens) else ""

    def next(self) -> str:
        self._at += 1
        return self.peek(-1)

    def accept(self, *expected: str) -> bool:
        found = all(self.peek(ahead) == token for ahead, token in enumerate(expected))
        self._at += len(expected) if found else 0
        return found

    def place(self) -> str:
        line = self._text.count("\n", 0, self._tokens[self._at].start()) + 1
        return f"{self.file}:{line}"

    def skip_item(self) -> None:
        """Passes an item, a statement or a field, but not the bracket that closes what it is in."""
        depth = 0
        while self.peek() and depth + NESTING.get(self.peek(), 0) >= 0:
            token = self.next()
            depth += NESTING.get(token, 0)
            if depth == 0 and token in (";", "}"):
                return


@dataclass(eq=False)
class Module:
    parent: "Module | None" = None
    path: Names = ()
    children: dict[str, "Module"] = field(default_factory=dict)
    defined: set[str] = field(default_factory=set)
    imported: dict[str, Names] = field(default_factory=dict)
    globs: list[Names] = field(default_factory=list)
    # Every path in the module's code, with its file and line.
    mentions: list[tuple[Names, str]] = field(default_factory=list)

    def read(self, tokens: Tokens, folder: Path) -> None:
        """Reads to the end of the file or of the module's braces. Its children's files are in `folder`."""
        depth = 0
        while tokens.peek() and depth >= 0:
            if tokens.accept(*TEST_ONLY):
                tokens.skip_item()
            elif tokens.accept("mod"):
                self._read_child(tokens, folder)
            elif tokens.accept("use"):
                self._read_use(tokens, ())
            elif tokens.peek().isidentifier() and tokens.peek(1) == "::":
                place, names = tokens.place(), [tokens.next()]
                while tokens.accept("::") and tokens.peek().isidentifier():
                    names.append(tokens.next())
                self.mentions.append((tuple(names), place))
            else:
                token = tokens.next()
                depth += NESTING.get(token, 0)
                if depth == 0 and token in DEFINING:
                    self.defined.add(tokens.peek())

    def _read_child(self, tokens: Tokens, folder: Path) -> None:
        name = tokens.next().removeprefix("r#")
        child = self.children[name] = Module(self, (*self.path, name))
        child.read(tokens if tokens.accept("{") else Tokens(folder / f"{name}.rs"), folder / name)

    def _read_use(self, tokens: Tokens, prefix: Names) -> None:
        tokens.accept("::")
        if tokens.accept("{"):
            while tokens.peek() and not tokens.accept("}"):
                self._read_use(tokens, prefix)
                tokens.accept(",")
            return
        place, name = tokens.place(), tokens.next()
        if tokens.peek() == "::":
            self._read_use(tokens, (*prefix, name))
            return
        names = prefix if name in ("self", "*") else (*prefix, name)
        self.mentions.append((names, place))
        if name == "*":
            self.globs.append(names)
        else:
            self.imported[tokens.next() if tokens.accept("as") else names[-1]] = names

    def family(self) -> Iterator["Module"]:
        yield self
        for child in self.children.values():
            yield from child.family()

    def follow(self, names: Names, seen: frozenset[tuple["Module", str]] = frozenset()) -> list["Module"]:
        """The modules that a path leads through, from this one to the one that defines what it names."""
        if not names or (self, names[0]) in seen:
            return [self]
        name, rest = names[0], names[1:]
        if name == "self":
            return self.follow(rest, seen)
        if name in ("crate", "super"):
            return (
                self.parent.follow(names if name == "crate" else rest, seen) if self.parent else self.follow(rest, seen)
            )
        if name in self.children:
            return [self, *self.children[name].follow(rest, seen)]
        seen |= {(self, name)}
        if name in self.imported:
            return [self, *self.follow(self.imported[name] + rest, seen)]
        for glob in self.globs:
            route = self.follow(glob + names, seen)
            if name in route[-1].defined or any(module.path[-1:] == (name,) for module in route):
                return [self, *route]
        return [self]


def sibling_uses(source: Path) -> dict[tuple[Names, Names], str]:
    """Each pair of siblings of which the first uses the second, with the first place where it does."""
    root = Module()
    root.read(Tokens(source / "lib.rs"), source)
    uses: dict[tuple[Names, Names], str] = {}
    for module in root.family():
        for names, place in module.mentions:
            for used in module.follow(names):
                pairs = enumerate(zip(module.path, used.path, strict=False), start=1)
                if length := next((length for length, (ours, theirs) in pairs if ours != theirs), None):
                    uses.setdefault((module.path[:length], used.path[:length]), place)
    return uses


def problems(source: Path, layers: Sequence[str]) -> Iterator[str]:
    """What is wrong with the crate whose `lib.rs` is in `source`."""
    uses = sibling_uses(source)

    def describe(user: Names, used: Names) -> str:
        return f"{uses[user, used]}: {'::'.join(user)} imports {'::'.join(used)}"

    yield from (f"{source}: the layer {name} does not exist" for name in layers if not (source / f"{name}.rs").exists())
    rank: dict[Names, int] = {(name,): index for index, name in enumerate(layers)}
    users: dict[Names, list[Names]] = defaultdict(list)
    for user, used in uses:
        if rank.get(user, -1) < rank.get(used, -1):
            yield f"{describe(user, used)}, which is a later layer ({' < '.join(layers)})"
        else:
            users[used].append(user)
    while circle := find_circle(users):
        steps = list(itertools.pairwise(circle))
        yield "\n  ".join(["an import circle:", *(describe(*step) for step in steps)])
        for user, used in steps:
            users[used].remove(user)


def find_circle(users: dict[Names, list[Names]]) -> list[Names]:
    """Modules that each use the next, with the first one again at the end. It is empty if there is no circle."""
    try:
        graphlib.TopologicalSorter(users).prepare()
    except graphlib.CycleError as error:
        return list(error.args[1])
    return []


def main() -> None:
    found = [problem for crate, layers in LAYERS.items() for problem in problems(CRATES / crate / "src", layers)]
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
