//! Describes the place of a call without line numbers, for the keys of generated values.

use davit_marks::Marks;

use super::Frame;
use crate::{CallSite, Str, Text, Value, format};

/// Which text of the values gets masked depends on the engine and on davit's version, and a key must depend on neither.
fn counts(marks: Marks) -> bool {
    !marks.without(Marks::FROM_VALUES).is_empty()
}

/// The unmarked parts of `text[start..]`.
fn unmarked(text: &[u8], spans: &[crate::Span], start: usize) -> String {
    let (mut kept, mut done) = (Vec::new(), start);
    for span in spans[spans.partition_point(|span| span.end <= start)..].iter().filter(|span| counts(span.marks)) {
        kept.extend_from_slice(&text[done..span.start.max(done)]);
        done = span.end;
    }
    kept.extend_from_slice(&text[done..]);
    String::from_utf8_lossy(&kept).into_owned()
}

fn plain(text: &Str) -> String {
    unmarked(text, text.spans(), 0)
}

fn last_line(output: &Text) -> String {
    // Bounded, so that many calls on one long line stay cheap.
    const LONGEST: usize = 1024;
    let earliest = output.len().saturating_sub(LONGEST);
    let start = memchr::memrchr(b'\n', &output[earliest..]).map_or(earliest, |at| earliest + at + 1);
    unmarked(output, output.spans(), start)
}

/// What tells one turn of a `range` from the others, even if items are added or removed.
fn identity(key: &Value, item: &Value) -> String {
    let is_plain_scalar = |value: &&Value| {
        matches!(value, Value::Str(_) | Value::Int(..) | Value::Float(..)) && !counts(value.own_marks())
    };
    let name = item.as_map().and_then(|map| map.get("name"));
    let chosen = match key {
        Value::Str(_) => key,
        _ => name.iter().chain([item]).find(is_plain_scalar).unwrap_or(key),
    };
    format::display(chosen).map(|text| plain(&text)).unwrap_or_default()
}

impl Frame<'_> {
    pub fn site(&self) -> CallSite {
        let mut frames: Vec<&Self> = self.chain().collect();
        frames.reverse();
        let mut site = CallSite::default();
        for frame in frames {
            match frame.caller {
                None => site.file = plain(frame.name),
                Some(_) => site.includes.push(plain(frame.name)),
            }
            let targets = frame.action.iter().flat_map(|action| &action.targets);
            site.variables.extend(targets.map(|target| plain(&frame.tree.source.slice(target.name.range()))));
            site.lines.push(last_line(&frame.output));
            site.ranges.extend(frame.ranges.iter().map(|(key, item)| identity(key, item)));
        }
        site.action = self.action.map(|action| plain(&self.tree.source.slice(action.at.range()))).unwrap_or_default();
        site
    }
}
