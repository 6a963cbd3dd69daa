//! Sprig's functions that cut, join and pad text. They keep the spans of marks exact.

use std::ops::Range;

use memchr::memmem;

use super::{edited, unknown_in};
use crate::{Call, Fault, Function, List, Map, Outcome, Shape, Str, Text, Type, Value, format, runes};

const TWO: &[Type] = &[Type::String, Type::String];
const COUNT_AND_TEXT: &[Type] = &[Type::Int, Type::String];

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("hello", &[], |_| Ok("Hello!".into())),
    Function::new("contains", TWO, |call| Ok(memmem::find(call.str(1), call.str(0)).is_some().into())),
    Function::new("hasPrefix", TWO, |call| Ok(call.str(1).starts_with(call.str(0)).into())),
    Function::new("hasSuffix", TWO, |call| Ok(call.str(1).ends_with(call.str(0)).into())),
    Function::new("trim", &[Type::String], |call| edited(call, 0, trimmed(call.str(0), char::is_whitespace)))
        .tracks_marks(),
    Function::new("trimAll", TWO, trim_all).tracks_marks(),
    Function::new("trimall", TWO, trim_all).tracks_marks(),
    Function::new("trimPrefix", TWO, trim_prefix).tracks_marks(),
    Function::new("trimSuffix", TWO, trim_suffix).tracks_marks(),
    Function::new("trunc", COUNT_AND_TEXT, trunc).tracks_marks(),
    Function::new("substr", &[Type::Int, Type::Int, Type::String], substr).tracks_marks(),
    Function::new("repeat", COUNT_AND_TEXT, repeat),
    Function::new("indent", COUNT_AND_TEXT, |call| indent(call, "")).tracks_marks(),
    Function::new("nindent", COUNT_AND_TEXT, |call| indent(call, "\n")).tracks_marks(),
    Function::new("replace", &[Type::String; 3], replace).tracks_marks(),
    Function::new("plural", &[Type::String, Type::String, Type::Int], plural).tracks_marks(),
    Function::new("quote", &[], quote).variadic(Type::Any).tracks_marks(),
    Function::new("squote", &[], squote).variadic(Type::Any).tracks_marks(),
    Function::new("cat", &[], |call| spaced(call, format::write)).variadic(Type::Any).tracks_marks(),
    Function::new("toString", &[Type::Any], |call| Ok(format::to_text(call.arg(0))?.into())).tracks_marks(),
    Function::new("toStrings", &[Type::Any], |call| string_list(call, texts(call.arg(0))?)).tracks_marks(),
    Function::new("sortAlpha", &[Type::Any], sort_alpha).tracks_marks(),
    Function::new("join", &[Type::String, Type::Any], join).tracks_marks(),
    Function::new("splitList", TWO, |call| string_list(call, split(call.str(1), call.str(0), -1)?)).tracks_marks(),
    Function::new("split", TWO, |call| numbered(call, split(call.str(1), call.str(0), -1)?)).tracks_marks(),
    Function::new("splitn", &[Type::String, Type::Int, Type::String], splitn).tracks_marks(),
];

fn trimmed(text: &Str, is_cut: impl Fn(char) -> bool) -> Str {
    let start = runes::indexed(text).find(|(rune, _)| !is_cut(*rune)).map_or(text.len(), |(_, bytes)| bytes.start);
    let mut end = text.len();
    while let Some((_, width)) = runes::last(&text[start..end]).filter(|(rune, _)| is_cut(*rune)) {
        end -= width;
    }
    text.slice(start..end)
}

fn trim_all(call: &Call<'_>) -> Outcome {
    edited(call, 1, trimmed(call.str(1), |rune| runes::all(call.str(0)).any(|cut| cut == rune)))
}

fn trim_prefix(call: &Call<'_>) -> Outcome {
    let (prefix, text) = (call.str(0), call.str(1));
    edited(call, 1, text.slice(if text.starts_with(prefix) { prefix.len() } else { 0 }..text.len()))
}

fn trim_suffix(call: &Call<'_>) -> Outcome {
    let (suffix, text) = (call.str(0), call.str(1));
    edited(call, 1, text.slice(0..text.len() - if text.ends_with(suffix) { suffix.len() } else { 0 }))
}

fn trunc(call: &Call<'_>) -> Outcome {
    let (count, text) = (call.int(0), call.str(1));
    let kept = text.len().min(count.unsigned_abs() as usize);
    edited(call, 1, text.slice(if count < 0 { text.len() - kept..text.len() } else { 0..kept }))
}

fn substr(call: &Call<'_>) -> Outcome {
    let (start, end, text) = (call.int(0), call.int(1), call.str(2));
    let length = text.len() as i64;
    let (start, end) =
        if start < 0 { (0, end) } else { (start, if (0..=length).contains(&end) { end } else { length }) };
    if start > end || end > length {
        return Err(format!("slice bounds out of range [{start}:{end}] with length {length}").into());
    }
    edited(call, 2, text.slice(start as usize..end as usize))
}

fn count(call: &Call<'_>) -> Result<usize, Fault> {
    call.int(0).try_into().map_err(|_| Fault::safe("negative count"))
}

fn repeat(call: &Call<'_>) -> Outcome {
    let (count, text) = (count(call)?, call.str(1));
    Fault::check_size(text.len().saturating_mul(count))?;
    Ok(text.repeat(count).into())
}

fn indent(call: &Call<'_>, before: &str) -> Outcome {
    let (spaces, text) = (count(call)?, call.str(1));
    let lines = memchr::memchr_iter(b'\n', text).count() + 1;
    let size = spaces.saturating_mul(lines).saturating_add(text.len() + 1);
    Fault::check_size(size)?;
    let (mut output, mut done) = (Text::with_capacity(size), 0);
    output.push(before);
    for end in memchr::memchr_iter(b'\n', text).map(|at| at + 1).chain([text.len()]) {
        output.fill(b' ', spaces);
        output.append_range(text, done..end);
        done = end;
    }
    edited(call, 1, output)
}

/// Where `needle` is. An empty one is before each character and at the end.
fn occurrences<'a>(text: &'a [u8], needle: &'a [u8]) -> Box<dyn Iterator<Item = Range<usize>> + 'a> {
    match needle {
        [] => Box::new(runes::indexed(text).map(|(_, bytes)| bytes.start).chain([text.len()]).map(|at| at..at)),
        [byte] => Box::new(memchr::memchr_iter(*byte, text).map(|at| at..at + 1)),
        _ => Box::new(memmem::find_iter(text, needle).map(|at| at..at + needle.len())),
    }
}

fn replace(call: &Call<'_>) -> Outcome {
    let (old, new, text) = (call.str(0), call.str(1), call.str(2));
    let (mut output, mut done) = (Text::with_capacity(text.len()), 0);
    for found in occurrences(text, old) {
        output.append_range(text, done..found.start);
        done = found.end;
        output.append(&new.with_marks(text.marks_in(found)));
        Fault::check_size(output.len())?;
    }
    output.append_range(text, done..text.len());
    if new.is_marked() && !call.arg(0).is_unknown() && !call.arg(2).is_unknown() {
        // An unknown replacement is unknown only where it was put.
        return Ok(output.into());
    }
    edited(call, 2, output)
}

fn plural(call: &Call<'_>) -> Outcome {
    Ok(call.frame.chosen_by(call.arg(2).own_marks(), call.arg(usize::from(call.int(2) != 1)).clone()))
}

/// Writes each argument that is not nil, with spaces between them.
fn spaced(call: &Call<'_>, write: impl Fn(&mut Text, &Value) -> Result<(), Fault>) -> Outcome {
    let mut output = Text::with_capacity(call.str(0).len() + 16);
    for (index, value) in call.args().iter().filter(|value| !value.is_nil()).enumerate() {
        output.push(if index > 0 { " " } else { "" });
        write(&mut output, value)?;
    }
    Ok(output.into())
}

fn quote(call: &Call<'_>) -> Outcome {
    spaced(call, |output, value| format::to_text(value).map(|text| format::write_quoted(output, &text)))
}

fn squote(call: &Call<'_>) -> Outcome {
    spaced(call, |output, value| {
        output.push("'");
        format::write(output, value).map(|()| output.push("'"))
    })
}

/// The text of each item of a list, or of a lone value. Nils are left out.
fn texts(value: &Value) -> Result<Vec<Str>, Fault> {
    let items = super::lists::items(value).unwrap_or_else(|| std::slice::from_ref(value).into());
    items.iter().filter(|item| !item.is_nil()).map(format::to_text).collect()
}

/// A `[]string`, unless an unknown decided how many parts there are.
pub(super) fn string_list(call: &Call<'_>, parts: Vec<Str>) -> Outcome {
    Ok(if unknown_in(call).is_empty() {
        List::strings(parts).into()
    } else {
        Value::unknown().with_marks(call.marks())
    })
}

fn sort_alpha(call: &Call<'_>) -> Outcome {
    let mut parts = if call.arg(0).is_nil() { vec![format::display(call.arg(0))?] } else { texts(call.arg(0))? };
    parts.sort();
    let result = string_list(call, parts)?;
    // Sprig copies every other type of list first, but sorts a `[]string` in place.
    if let (Value::List(given), Value::List(sorted)) = (call.arg(0), &result)
        && given.shape().name == Shape::STRING_LIST.name
    {
        given.set_sorted(sorted);
    }
    Ok(result)
}

fn join(call: &Call<'_>) -> Outcome {
    let mut output = Text::new();
    for (index, part) in texts(call.arg(1))?.iter().enumerate() {
        if index > 0 {
            output.append(call.str(0));
        }
        output.append(part);
        Fault::check_size(output.len())?;
    }
    Ok(output.into())
}

/// Go's `strings.SplitN`: at most `limit` parts, or all if it is negative.
fn split(text: &Str, separator: &Str, limit: i64) -> Result<Vec<Str>, Fault> {
    if limit == 0 || (text.is_empty() && separator.is_empty()) {
        return Ok(Vec::new());
    }
    let cuts = occurrences(text, separator).filter(|cut| !cut.is_empty() || (cut.start > 0 && cut.end < text.len()));
    let (mut parts, mut done) = (Vec::new(), 0);
    for cut in cuts.take(usize::try_from(limit).map_or(usize::MAX, |limit| limit - 1)) {
        parts.push(text.slice(done..cut.start));
        done = cut.end;
        Fault::check_items(parts.len())?;
    }
    parts.push(text.slice(done..text.len()));
    Ok(parts)
}

fn splitn(call: &Call<'_>) -> Outcome {
    numbered(call, split(call.str(2), call.str(0), call.int(1))?)
}

/// A map from `_0`, `_1` and so on to the parts.
fn numbered(call: &Call<'_>, parts: Vec<Str>) -> Outcome {
    if !unknown_in(call).is_empty() {
        return string_list(call, parts);
    }
    let entries = parts.into_iter().enumerate().map(|(index, part)| (format!("_{index}"), part));
    Ok(Map::from_iter(entries).with_shape(Shape::STRING_MAP).into())
}
