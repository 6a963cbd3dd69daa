//! The little language of `--set`: `a.b[0].c=x,d={y,z}`.

use davit_template::{List, Map, Value};
use serde_json::Value as Json;

use super::tree;
use crate::Error;

/// Helm's limits.
const MAX_INDEX: usize = 65_536;
const MAX_DEPTH: usize = 31;
/// Helm has no limit on lists within lists, nor on all the nulls that fill their gaps.
const MAX_STEPS: usize = 128;
const MAX_SKIPPED: usize = 4 * MAX_INDEX;

/// How the values in a [`ValuesLayer::Set`](crate::ValuesLayer::Set) are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetKind {
    /// `--set`: integers, booleans and null are recognised.
    Typed,
    /// `--set-string`
    String,
    /// `--set-json`: each value is JSON, or the whole text is one JSON object.
    Json,
    /// `--set-file`: each value is the path of a file to read, or `-` for standard input.
    File,
    /// `--set-literal`: one key, and all that follows its `=`.
    Literal,
}

enum Step {
    Key(String),
    Index(usize),
}

/// Applies the assignments in `text` to `target`.
pub(crate) fn apply(kind: SetKind, text: &str, target: &Map) -> Result<(), Error> {
    let flag = match kind {
        SetKind::Typed => "--set",
        SetKind::String => "--set-string",
        SetKind::Json => "--set-json",
        SetKind::File => "--set-file",
        SetKind::Literal => "--set-literal",
    };
    Parser { kind, rest: text }.apply(target).map_err(|problem| Error::Request(format!("{flag}: {problem}")))
}

struct Parser<'a> {
    kind: SetKind,
    rest: &'a str,
}

impl Parser<'_> {
    fn apply(&mut self, target: &Map) -> Result<(), String> {
        if self.kind == SetKind::Json && self.rest.trim_start().starts_with('{') {
            let object = serde_json::from_str(self.rest).map_err(|error| format!("invalid JSON: {error}"))?;
            tree::from_json(&object).as_map().into_iter().for_each(|map| tree::overlay(target, map));
            return Ok(());
        }
        let mut skipped = 0;
        while !self.rest.is_empty() {
            let start = self.rest;
            let path = self.path()?;
            let key = &start[..start.len() - self.rest.len() - 1];
            let value = self.value().map_err(|problem| format!("{key}: {problem}"))?;
            assign(Some(target.clone().into()), &path, value, &mut skipped)
                .map_err(|problem| format!("{key}: {problem}"))?;
        }
        Ok(())
    }

    /// Reads up to one of `stops`, which it consumes and returns. A backslash escapes the next character.
    fn until(&mut self, stops: &[char]) -> (String, Option<char>) {
        let (mut chars, mut text) = (self.rest.chars(), String::new());
        let stop = loop {
            match chars.next() {
                Some('\\') if self.kind != SetKind::Literal => text.extend(chars.next()),
                Some(next) if !stops.contains(&next) => text.push(next),
                stop => break stop,
            }
        };
        self.rest = chars.as_str();
        (text, stop)
    }

    fn skip(&mut self, expected: char) -> bool {
        self.rest.strip_prefix(expected).map(|rest| self.rest = rest).is_some()
    }

    /// Reads a key and the `=` after it.
    fn path(&mut self) -> Result<Vec<Step>, String> {
        let stops: &[char] = if self.kind == SetKind::Literal { &['=', '[', '.'] } else { &['=', '[', '.', ','] };
        let mut path = Vec::new();
        for _ in 0..MAX_DEPTH {
            let (key, mut stop) = self.until(stops);
            if matches!(stop, None | Some(',')) {
                return Err(format!("key {key:?} has no value"));
            }
            path.push(Step::Key(key.clone()));
            while stop == Some('[') {
                let (digits, _) = self.until(&[']']);
                let index = digits.parse().ok().filter(|index| *index <= MAX_INDEX && path.len() < MAX_STEPS);
                let problem = || format!("the index of {key:?} must be a number from 0 to {MAX_INDEX}");
                path.push(Step::Index(index.ok_or_else(problem)?));
                stop = ['[', '.', '='].into_iter().find(|next| self.skip(*next));
            }
            match stop {
                Some('=') => return Ok(path),
                Some(_) => {}
                None => return Err(format!("the index of {key:?} must be followed by =, . or [")),
            }
        }
        Err(format!("a key nests more than {MAX_DEPTH} levels deep"))
    }

    /// Reads a value and the comma after it.
    fn value(&mut self) -> Result<Value, String> {
        match self.kind {
            SetKind::Literal => Ok(std::mem::take(&mut self.rest).into()),
            SetKind::Json => self.json(),
            _ if self.rest.is_empty() => Ok("".into()),
            _ if self.rest.starts_with('{') => self.list(),
            _ => {
                let (text, _) = self.until(&[',']);
                self.scalar(text)
            }
        }
    }

    fn list(&mut self) -> Result<Value, String> {
        self.skip('{');
        let mut items = Vec::new();
        loop {
            let (text, stop) = self.until(&[',', '}']);
            let stop = stop.ok_or("a list must end with }")?;
            items.push(self.scalar(text)?);
            if stop == '}' {
                self.skip(',');
                return Ok(items.into());
            }
        }
    }

    fn json(&mut self) -> Result<Value, String> {
        self.rest = self.rest.trim_start();
        if self.rest.is_empty() || self.skip(',') {
            return Ok(Value::Nil);
        }
        let mut stream = serde_json::Deserializer::from_str(self.rest).into_iter::<Json>();
        let json = stream.next().transpose().map_err(|error| format!("invalid JSON: {error}"))?;
        self.rest = self.rest[stream.byte_offset()..].trim_start();
        self.skip(',');
        Ok(tree::from_json(&json.unwrap_or_default()))
    }

    fn scalar(&self, text: String) -> Result<Value, String> {
        Ok(match self.kind {
            SetKind::File => read_file(&text).map_err(|error| format!("{text}: {error}"))?.into(),
            SetKind::Typed if text.eq_ignore_ascii_case("true") => true.into(),
            SetKind::Typed if text.eq_ignore_ascii_case("false") => false.into(),
            SetKind::Typed if text.eq_ignore_ascii_case("null") => Value::Nil,
            SetKind::Typed if text == "0" || !text.starts_with('0') => {
                text.parse().map_or_else(|_| text.into(), Value::int64)
            }
            _ => text.into(),
        })
    }
}

fn read_file(path: &str) -> std::io::Result<Vec<u8>> {
    if path.trim() != "-" {
        return std::fs::read(path);
    }
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut std::io::stdin(), &mut bytes).map(|_| bytes)
}

/// What `old` becomes when `value` is put at `path` within it. `skipped` counts the nulls that fill gaps in lists.
fn assign(old: Option<Value>, path: &[Step], value: Value, skipped: &mut usize) -> Result<Value, String> {
    let Some((step, rest)) = path.split_first() else { return Ok(value) };
    match step {
        Step::Key(key) => {
            let map = match old {
                None => Map::new(),
                Some(Value::Map(map)) => map,
                Some(_) => return Err("an earlier value on this path is not a map".into()),
            };
            if !key.is_empty() {
                // A list that the map no longer holds grows without being copied.
                let old = map.insert(key.as_str(), Value::Nil);
                map.insert(key.as_str(), assign(old, rest, value, skipped)?);
            }
            Ok(map.into())
        }
        Step::Index(index) => {
            let mut items = match old {
                None => Vec::new(),
                Some(Value::List(list)) => list.into_vec(),
                Some(_) => return Err("an earlier value on this path is not a list".into()),
            };
            *skipped += index.saturating_sub(items.len());
            if *skipped > MAX_SKIPPED {
                return Err(format!("the indexes skip more than {MAX_SKIPPED} items in all"));
            }
            items.resize(items.len().max(index + 1), Value::Nil);
            // Unlike an entry of a map, an item gives way to a map that is set in its place.
            let old = match (std::mem::take(&mut items[*index]), rest.first()) {
                (map @ Value::Map(_), _) => Some(map),
                (Value::Nil, _) | (_, Some(Step::Key(_))) => None,
                (other, _) => Some(other),
            };
            items[*index] = assign(old, rest, value, skipped)?;
            Ok(List::from(items).into())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn set(kind: SetKind, text: &str) -> Result<Json, String> {
        let map = Map::new();
        apply(kind, text, &map).map_err(|error| error.to_string())?;
        Ok(Value::Map(map).to_marked().unwrap().value)
    }

    #[test]
    fn assignments() {
        for (kind, text, expected) in [
            (
                SetKind::Typed,
                "a=1,b=TRUE,c=Null,d=01,e=1.5,f=",
                json!({"a": 1, "b": true, "c": null, "d": "01", "e": "1.5", "f": ""}),
            ),
            (SetKind::Typed, r"a\.b.c=x\,y=z,", json!({"a.b": {"c": "x,y=z"}})),
            (SetKind::Typed, "a={1,x},b={}", json!({"a": [1, "x"], "b": [""]})),
            (SetKind::Typed, "a[1].b=1,a[1].c=2,a[2][1]=3", json!({"a": [null, {"b": 1, "c": 2}, [null, 3]]})),
            (SetKind::String, "a=1,b={true}", json!({"a": "1", "b": ["true"]})),
            (SetKind::Json, r#"a={"b":[1,2]} ,c=3,d="#, json!({"a": {"b": [1, 2]}, "c": 3, "d": null})),
            (SetKind::Json, r#" {"a":null}"#, json!({"a": null})),
            (SetKind::Literal, r"a.b[0]={x,y\}", json!({"a": {"b": [r"{x,y\}"]}})),
        ] {
            assert_eq!(set(kind, text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn a_short_text_cannot_fill_the_memory_with_nulls() {
        for text in [format!("a{}=1", "[65536]".repeat(100)), ["a", "b", "c", "d", "e", ""].join("[65536]=1,")] {
            assert!(set(SetKind::Typed, &text).unwrap_err().ends_with("skip more than 262144 items in all"));
        }
    }

    #[test]
    fn refusals() {
        for (text, expected) in [
            ("a", r#"--set: key "a" has no value"#),
            ("a={x", "--set: a: a list must end with }"),
            ("a=1,a.b=2", "--set: a.b: an earlier value on this path is not a map"),
            ("a[-1]=1", r#"--set: the index of "a" must be a number from 0 to 65536"#),
            ("a[0]b=1", r#"--set: the index of "a" must be followed by =, . or ["#),
            (&format!("{}a=1", "a.".repeat(31)), "--set: a key nests more than 31 levels deep"),
        ] {
            assert_eq!(set(SetKind::Typed, text), Err(expected.to_owned()));
        }
    }
}
