//! Reads the arguments of `helm_release` as davit's inputs, so that a move changes only the resource's type.

mod table;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use davit_marks::{Marked, Marks, child};
use davit_release::{Engine, ErrorKind, Result, Spec};
use davit_schema::terraform::{self as schemas, Schema};
use serde_json::{Value, json};

use self::table::{ARGUMENTS, Argument, Rule};

const SKIP_AWAIT: &str = "skipAwait";

/// The schema of `davit_chart`: davit's own attributes, and those of the table.
pub fn schema() -> &'static Schema {
    static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
        let mut schema = schemas::chart().clone();
        schema.attributes.extend(ARGUMENTS.iter().map(Argument::attribute));
        schema
    });
    &SCHEMA
}

/// Checks a chart's inputs, as [`crate::block::Block::inputs`] gives them.
pub fn spec(given: Marked) -> Result<Spec> {
    let mut spec = Spec::parse(translate(&given)?, Engine::Terraform)?;
    for (argument, value) in in_force(&given) {
        for rule in argument.rules {
            if let Rule::Sets(set) = rule {
                set(&mut spec, &value);
            }
        }
    }
    Ok(spec)
}

/// The inputs in davit's own spelling. A message names arguments and never quotes them, since any may be secret.
pub fn translate(given: &Marked) -> Result<Marked> {
    let mut inputs = given.clone();
    ARGUMENTS.iter().for_each(|argument| drop(inputs.remove(argument.field)));
    for (argument, value) in in_force(given) {
        let name = schemas::snake_case(argument.field);
        let differs = |own: &str| {
            ErrorKind::Input.error(format_args!("`{name}` and `{own}` are both given, and they differ. Keep one"))
        };
        for rule in argument.rules {
            match *rule {
                Rule::Becomes(path, convert) => {
                    let converted = match is_unknown(&value) {
                        true => unknown(),
                        false => Marked::from(convert(&value.value)),
                    };
                    let converted = with_secrecy_of(&value, converted);
                    agree(&mut inputs, path, converted).ok_or_else(|| differs(path))?;
                }
                Rule::Awaits(selectors) => {
                    skip_unless(&mut inputs, &value, selectors).ok_or_else(|| differs(SKIP_AWAIT))?
                }
                Rule::Refused(is_harmless) if !is_unknown(&value) && !is_harmless(&value.value) => {
                    return Err(ErrorKind::Input.error(format_args!("`{name}`: {}", argument.meaning)));
                }
                Rule::Stays => inputs.insert(argument.field, value.clone()),
                Rule::Refused(_) | Rule::Sets(_) => {}
            }
        }
    }
    Ok(inputs)
}

/// The arguments that are given and that no other overrules. One that may yet be overruled counts as unknown.
fn in_force(given: &Marked) -> impl Iterator<Item = (&'static Argument, Marked)> {
    let get = |field| given.part(&child("", field)).filter(|value| !value.value.is_null());
    ARGUMENTS.iter().filter_map(move |argument| {
        let value = get(argument.field)?;
        let other = argument.overruled.filter(|(void, _)| value.value == *void).and_then(|(_, other)| get(other));
        match other {
            Some(other) if is_unknown(&other) => Some((argument, unknown())),
            Some(other) if other.value == true => None,
            _ => Some((argument, value)),
        }
    })
}

/// Sets the input at `path`, which has at most two steps. `None` if it has another value already.
fn agree(inputs: &mut Marked, path: &str, value: Marked) -> Option<()> {
    let (field, below) = path.split_once('.').map_or((path, None), |(field, below)| (field, Some(below)));
    let own = inputs.part(&child("", field)).unwrap_or_default();
    match below {
        // Modules pass an empty text for an argument that they do not use.
        _ if value.value.is_null() || value.value == "" => {}
        _ if own.at("").has(Marks::UNKNOWN) => {}
        Some(below) => {
            let mut own = own;
            agree(&mut own, below, value)?;
            inputs.insert(field, own);
        }
        None if own.value.is_null() || own.value == "" => inputs.insert(field, value),
        // The CLI has the arguments checked again once they are known.
        None if is_unknown(&own) || is_unknown(&value) || own.value == value.value => {}
        None => return None,
    }
    Some(())
}

/// Adds the first of `selectors` to `skipAwait` if `is_awaited` is false. `None` if it is true and one is listed.
fn skip_unless(inputs: &mut Marked, is_awaited: &Marked, selectors: &[&str]) -> Option<()> {
    let own = inputs.part(&child("", SKIP_AWAIT)).unwrap_or_default();
    if is_unknown(&own) || is_unknown(is_awaited) {
        inputs.insert(SKIP_AWAIT, unknown());
        return Some(());
    }
    let mut skipped = own.value.as_array().cloned().unwrap_or_default();
    let is_listed =
        skipped.iter().filter_map(Value::as_str).any(|it| selectors.iter().any(|one| one.eq_ignore_ascii_case(it)));
    if is_awaited.value == true {
        return (!is_listed).then_some(());
    }
    skipped.extend(selectors.first().filter(|_| !is_listed).map(|selector| json!(selector)));
    inputs.insert(SKIP_AWAIT, Value::from(skipped).into());
    Some(())
}

fn with_secrecy_of(source: &Marked, mut value: Marked) -> Marked {
    if source.within("").has(Marks::SECRET) {
        value.mark("", Marks::SECRET);
    }
    value
}

fn is_unknown(value: &Marked) -> bool {
    value.within("").has(Marks::UNKNOWN)
}

fn unknown() -> Marked {
    let mut value = Marked::from(json!(crate::cty::STAND_IN));
    value.mark("", Marks::UNKNOWN);
    value
}
