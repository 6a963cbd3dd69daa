"""The import check, on crates of a few lines."""

from collections.abc import Sequence
from pathlib import Path

import pytest
from imports import problems


def check(source: Path, files: dict[str, str], layers: Sequence[str] = ()) -> list[str]:
    for name, text in files.items():
        (source / name).parent.mkdir(exist_ok=True)
        (source / f"{name}.rs").write_text(text)
    return [problem.replace(f"{source}/", "") for problem in problems(source, layers)]


def with_b_using_a(a: str) -> dict[str, str]:
    return {
        "lib": "mod a; mod b; pub use b::{B, B as Renamed}; pub use b::inner::*; pub struct Own;",
        "a": a,
        "b": "use crate::a::A; pub struct B; pub mod inner { pub fn globbed() {} }",
    }


@pytest.mark.parametrize(
    "code",
    [
        "use crate::b::B;",
        "use super::b;",
        "use crate::b::*;",
        "use crate::{Own, b::{self, B}};",
        "use crate::B;",
        "use crate::Renamed as Again;",
        "use crate::globbed;",
        "fn f() { crate::b::g::<u8>() }",
        "fn f<'x>(_: &'x super::B, _: &'x str) {}",
        "use super::*; fn f() { b::g() }",
        "mod nested { use super::super::B; }",
        'const QUOTE: char = \'"\'; use crate::B; const TEXT: &str = "";',
        "#[cfg(test)] mod tests; use crate::B;",
        "#[cfg(test)] mod tests { fn f() {} } use crate::B;",
    ],
)
def test_every_way_to_name_a_module_closes_a_circle(tmp_path: Path, code: str) -> None:
    (problem,) = check(tmp_path, with_b_using_a(f"//! A comment.\n{code}"))

    assert set(problem.split("\n  ")) == {"an import circle:", "a.rs:2: a imports b", "b.rs:1: b imports a"}


@pytest.mark.parametrize(
    "code",
    [
        "use crate::Own;",
        "use other::b::B;",
        "use other; fn f() { other::b::g() }",
        "/// See [`crate::B`].\n/* crate::B */",
        'const TEXT: &str = "\\" crate::B";',
        'const TEXT: &str = r#"" crate::B"#;',
        "#[cfg(test)] mod tests { fn f() {} use crate::B; }",
        "#[cfg(test)] use crate::{B, b};",
        "#[cfg(test)] fn f(_: u8, _: [u8; 2]) { crate::b::g() }",
    ],
)
def test_comments_literals_tests_and_other_crates_do_not_count(tmp_path: Path, code: str) -> None:
    assert check(tmp_path, with_b_using_a(code)) == []


def test_a_parent_and_its_children_may_use_each_other(tmp_path: Path) -> None:
    files = {"lib": "mod a;", "a": "mod x; use x::X; struct A;", "a/x": "use super::A;"}

    assert check(tmp_path, files) == []


def test_a_parent_that_re_exports_hides_no_circle_among_its_children(tmp_path: Path) -> None:
    files = {
        "lib": "mod a;",
        "a": "mod x; mod y; mod z; pub use self::x::X;",
        "a/x": "use super::y::Y;",
        "a/y": "use crate::a::z::Z;",
        "a/z": "use super::X;",
    }

    (problem,) = check(tmp_path, files)

    assert sorted(problem.split("\n  ")[1:]) == [
        "a/x.rs:1: a::x imports a::y",
        "a/y.rs:1: a::y imports a::z",
        "a/z.rs:1: a::z imports a::x",
    ]


def test_two_folders_form_a_circle_through_different_files(tmp_path: Path) -> None:
    files = {"lib": "mod a; mod b;", "a": "mod x; mod y {}", "b": "mod x; mod y {}"}

    (problem,) = check(tmp_path, files | {"a/x": "use crate::b::y::Y;", "b/x": "use crate::a::y::Y;"})

    assert sorted(problem.split("\n  ")[1:]) == ["a/x.rs:1: a imports b", "b/x.rs:1: b imports a"]


def test_only_a_later_layer_may_import_an_earlier_one(tmp_path: Path) -> None:
    files = {"lib": "mod a; mod b; pub use b::B;", "a": "mod x;", "a/x": "\nuse crate::B;", "b": ""}

    assert check(tmp_path, files, ["b", "a"]) == []
    assert check(tmp_path, files, ["a", "b"]) == ["a/x.rs:2: a imports b, which is a later layer (a < b)"]


def test_a_module_outside_the_layers_may_import_none_of_them(tmp_path: Path) -> None:
    files = {"lib": "mod a; mod error;", "a": "", "error": "use crate::a::A;"}

    assert check(tmp_path, files, ["a"]) == ["error.rs:1: error imports a, which is a later layer (a)"]


def test_a_layer_that_was_renamed_is_noticed(tmp_path: Path) -> None:
    assert check(tmp_path, {"lib": ""}, ["gone"]) == [f"{tmp_path}: the layer gone does not exist"]
