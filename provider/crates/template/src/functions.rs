//! The functions of Go, Sprig and Helm, with one table for each family.

mod builtins;
mod case;
mod compare;
mod crypto;
mod decimal;
mod dicts;
mod encoding;
#[cfg(test)]
mod golden_tests;
mod helm;
mod json;
mod lists;
mod logic;
mod math;
mod paths;
mod patterns;
mod random;
mod re2;
mod semver;
mod strings;
mod time;
mod toml;
mod urls;
mod wrap;
mod yaml;

use std::sync::LazyLock;

use davit_marks::Marks;
use foldhash::HashMap;
pub(crate) use patterns::RegexCache;
pub use patterns::{compile_regex, is_regex};

use crate::{Call, Function, Outcome, Str};

static FAMILIES: &[&[Function]] = &[
    builtins::FUNCTIONS,
    case::FUNCTIONS,
    compare::FUNCTIONS,
    crypto::FUNCTIONS,
    decimal::FUNCTIONS,
    dicts::FUNCTIONS,
    encoding::FUNCTIONS,
    helm::FUNCTIONS,
    json::FUNCTIONS,
    lists::FUNCTIONS,
    logic::FUNCTIONS,
    math::FUNCTIONS,
    paths::FUNCTIONS,
    patterns::FUNCTIONS,
    random::FUNCTIONS,
    semver::FUNCTIONS,
    strings::FUNCTIONS,
    time::FUNCTIONS,
    time::units::FUNCTIONS,
    toml::FUNCTIONS,
    urls::FUNCTIONS,
    wrap::FUNCTIONS,
    yaml::FUNCTIONS,
];

pub(crate) fn all() -> impl Iterator<Item = &'static Function> {
    FAMILIES.iter().copied().flatten()
}

pub(crate) fn find(name: &[u8]) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&[u8], &Function>> =
        LazyLock::new(|| all().map(|function| (function.name.as_bytes(), function)).collect());
    BY_NAME.get(name).copied()
}

/// The unknown mark, if any of the call's arguments has it.
fn unknown_in(call: &Call<'_>) -> Marks {
    if call.args().iter().any(crate::Value::is_unknown) { Marks::UNKNOWN } else { Marks::NONE }
}

/// Finishes a function that edits the text at argument `subject` and keeps its spans. All of the result is unknown if
/// an unknown steered the edit, or if the edit happened to remove the stand-in.
fn edited(call: &Call<'_>, subject: usize, result: impl Into<Str>) -> Outcome {
    let result: Str = result.into();
    let is_lost = |index| index != subject || !result.marks().has(Marks::UNKNOWN);
    let is_unknown = call.args().iter().enumerate().any(|(index, arg)| arg.is_unknown() && is_lost(index));
    Ok(if is_unknown { result.with_marks(Marks::UNKNOWN) } else { result }.into())
}
