//! Sprig's regular expressions.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;
use regex::bytes::{Captures, Regex, RegexBuilder};

use super::strings::string_list;
use super::{edited, re2, unknown_in};
use crate::{Call, Fault, Function, List, Outcome, Shape, Str, Text, Type};

const TWO: &[Type] = &[Type::String; 2];
const THREE: &[Type] = &[Type::String; 3];
const LIMITED: &[Type] = &[Type::String, Type::String, Type::Int];

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("regexMatch", TWO, |call| Ok(is_match(call).unwrap_or(false).into())),
    Function::new("mustRegexMatch", TWO, |call| Ok(is_match(call)?.into())),
    Function::new("regexFind", TWO, find).tracks_marks(),
    Function::new("mustRegexFind", TWO, find).tracks_marks(),
    Function::new("regexFindAll", LIMITED, find_all).tracks_marks(),
    Function::new("mustRegexFindAll", LIMITED, find_all).tracks_marks(),
    Function::new("regexReplaceAll", THREE, |call| replace_all(call, true)).tracks_marks(),
    Function::new("mustRegexReplaceAll", THREE, |call| replace_all(call, true)).tracks_marks(),
    Function::new("regexReplaceAllLiteral", THREE, |call| replace_all(call, false)).tracks_marks(),
    Function::new("mustRegexReplaceAllLiteral", THREE, |call| replace_all(call, false)).tracks_marks(),
    Function::new("regexSplit", LIMITED, split).tracks_marks(),
    Function::new("mustRegexSplit", LIMITED, split).tracks_marks(),
    Function::new("regexQuoteMeta", &[Type::String], quote_meta),
];

/// Compiles a pattern in Go's dialect. One that is only `for_ascii` text compiles many times faster, and compiling is
/// most of what a pattern costs.
pub fn compile_regex(pattern: &Str, for_ascii: bool) -> Result<Regex, Fault> {
    let invalid = |reason: &str| Fault::safe(format!("error parsing regexp {pattern:?}: {reason}"));
    let translation =
        re2::translate(str::from_utf8(pattern).map_err(|_| invalid("invalid UTF-8"))?).map_err(invalid)?;
    let built = RegexBuilder::new(&translation.pattern).unicode(translation.needs_unicode || !for_ascii).build();
    // The crate's message quotes the pattern, and gives the reason on its last line.
    built.map_err(|error| invalid(&error.to_string().lines().last().unwrap_or_default().replace("error: ", "")))
}

/// Whether Go accepts `pattern`. This costs far less than compiling it.
pub fn is_regex(pattern: &str) -> bool {
    use regex_syntax::ast::ErrorKind::{FlagDuplicate, GroupNameDuplicate, GroupNameInvalid, NestLimitExceeded};
    let Ok(translation) = re2::translate(pattern) else { return false };
    // Go is more lenient than the crate about these.
    regex_syntax::ast::parse::Parser::new().parse(&translation.pattern).err().is_none_or(|error| {
        matches!(
            error.kind(),
            FlagDuplicate { .. } | GroupNameDuplicate { .. } | GroupNameInvalid | NestLimitExceeded(_)
        )
    })
}

/// Compiled patterns, by their source and by whether they are for ASCII text only.
#[derive(Default)]
pub(crate) struct RegexCache(RefCell<HashMap<(Str, bool), Rc<Regex>>>);

impl RegexCache {
    const CAPACITY: usize = 512;

    fn get(&self, pattern: &Str, text: &[u8]) -> Result<Rc<Regex>, Fault> {
        let (key, mut cache) = ((pattern.clone(), text.is_ascii()), self.0.borrow_mut());
        if let Some(regex) = cache.get(&key) {
            return Ok(regex.clone());
        }
        let regex = Rc::new(compile_regex(pattern, key.1)?);
        if cache.len() >= Self::CAPACITY {
            cache.clear();
        }
        cache.insert(key, regex.clone());
        Ok(regex)
    }
}

/// The pattern in the first argument, compiled for the text in the second.
fn compiled(call: &Call<'_>) -> Result<Rc<Regex>, Fault> {
    call.frame.engine.regexes().get(call.str(0), call.str(1))
}

/// Go steps by characters, so no match starts within one. The crate's empty matches can.
fn starts_character(text: &[u8], at: usize) -> bool {
    text.get(at).is_none_or(|byte| byte & 0xc0 != 0x80)
}

/// The matches, at most as many as the third argument says unless that is negative.
fn matches<'a>(call: &Call<'a>, regex: &'a Regex) -> impl Iterator<Item = regex::bytes::Match<'a>> + use<'a> {
    let (text, limit) = (call.str(1), usize::try_from(call.int(2)).unwrap_or(usize::MAX));
    regex.find_iter(text).filter(|found| starts_character(text, found.start())).take(limit)
}

fn is_match(call: &Call<'_>) -> Result<bool, Fault> {
    Ok(compiled(call)?.is_match(call.str(1)))
}

fn find(call: &Call<'_>) -> Outcome {
    let text = call.str(1);
    edited(call, 1, compiled(call)?.find(text).map(|found| text.slice(found.range())).unwrap_or_default())
}

fn find_all(call: &Call<'_>) -> Outcome {
    let found: Vec<Str> = matches(call, &*compiled(call)?).map(|found| call.str(1).slice(found.range())).collect();
    if found.is_empty() && unknown_in(call).is_empty() {
        Ok(List::nil(Shape::STRING_LIST).into())
    } else {
        string_list(call, found)
    }
}

fn split(call: &Call<'_>) -> Outcome {
    let (regex, text, limit) = (compiled(call)?, call.str(1), call.int(2));
    if limit == 0 && unknown_in(call).is_empty() {
        return Ok(List::nil(Shape::STRING_LIST).into());
    } else if text.is_empty() && !call.str(0).is_empty() {
        return string_list(call, vec![text.clone()]);
    }
    // An empty match at either end of the text makes no empty part.
    let (mut parts, mut latest) = (Vec::new(), 0..0);
    for found in matches(call, &regex) {
        if parts.len() as i64 + 1 == limit {
            break;
        } else if found.end() > 0 {
            parts.push(text.slice(latest.end..found.start()));
        }
        latest = found.range();
    }
    if latest.start < text.len() {
        parts.push(text.slice(latest.end..text.len()));
    }
    string_list(call, parts)
}

fn replace_all(call: &Call<'_>, expands: bool) -> Outcome {
    let (regex, text, replacement) = (compiled(call)?, call.str(1), call.str(2));
    let (mut output, mut done) = (Text::with_capacity(text.len()), 0);
    for groups in regex.captures_iter(text) {
        let found = groups.get_match().range();
        if starts_character(text, found.start) {
            output.append_range(text, done..found.start);
            done = found.end;
            let part = if expands { expanded(replacement, &groups)? } else { replacement.clone() };
            output.append(&part.with_marks(text.marks_in(found)));
            Fault::check_size(output.len())?;
        }
    }
    output.append_range(text, done..text.len());
    edited(call, 1, output)
}

/// Fills in `$1`, `${1}`, `$name` and `$$`. A name is as long as possible, and one that names no group is empty.
fn expanded(replacement: &Str, groups: &Captures<'_>) -> Result<Str, Fault> {
    let (mut output, mut done) = (Text::new(), 0);
    while let Some(dollar) = memchr::memchr(b'$', &replacement[done..]).map(|at| done + at) {
        output.append_range(replacement, done..dollar);
        let braces = usize::from(replacement.get(dollar + 1) == Some(&b'{'));
        let rest = &replacement[dollar + 1 + braces..];
        let length = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
        if length == 0 || (braces == 1 && rest.get(length) != Some(&b'}')) {
            output.append_range(replacement, dollar..dollar + 1);
            done = dollar + 1 + usize::from(replacement.get(dollar + 1) == Some(&b'$'));
            continue;
        }
        let name = String::from_utf8_lossy(&rest[..length]);
        let number = name.parse().ok().filter(|_| length == 1 || !name.starts_with('0'));
        if let Some(group) = number.map_or_else(|| groups.name(&name), |number| groups.get(number)) {
            output.push(group.as_bytes());
            Fault::check_size(output.len())?;
        }
        done = dollar + 1 + length + 2 * braces;
    }
    output.append_range(replacement, done..replacement.len());
    Ok(output.into())
}

fn quote_meta(call: &Call<'_>) -> Outcome {
    let mut output = Vec::new();
    for byte in call.str(0).iter() {
        if br"\.+*?()|[]{}^$".contains(byte) {
            output.push(b'\\');
        }
        output.push(*byte);
    }
    Ok(output.into())
}
