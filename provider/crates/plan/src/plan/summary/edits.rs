//! The differences between two versions of an object, worded so that the same edit of many objects reads the same.

use std::collections::HashSet;

use serde_json::Value;

use crate::model::foreign::twin_of;
use crate::model::placeholder::{DRIFTED, found_in, undated};

pub const UNKNOWN: &str = "(known after apply)";

const LONGEST_VALUE: usize = 70;
/// How much of what two long values share is shown before their difference.
const CONTEXT: usize = 15;
/// How many lines of a text are shown as removed, and as added.
const MOST_LINES: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edit {
    /// Labels mostly follow the chart's version, and say least.
    pub is_of_label: bool,
    pub text: String,
    /// The changed lines of a text.
    pub lines: Vec<String>,
}

pub fn edits(before: &Value, after: &Value) -> Vec<Edit> {
    let mut found = Vec::new();
    compare(&mut Vec::new(), before, after, &mut found);
    found
}

fn compare(path: &mut Vec<String>, before: &Value, after: &Value, found: &mut Vec<Edit>) {
    let mut descend = |step: String, before: &Value, after: &Value| {
        path.push(step);
        compare(path, before, after, found);
        path.pop();
    };
    let is_named = |list: &[Value]| list.iter().all(|item| item["name"].is_string());
    match (before, after) {
        _ if before == after => {}
        (Value::Object(old), Value::Object(new)) => {
            let names = new.keys().chain(old.keys().filter(|name| !new.contains_key(*name)));
            names.for_each(|name| descend(name.clone(), &before[name], &after[name]));
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() || (is_named(old) && is_named(new)) => {
            let step = |item: &Value, index: usize| {
                format!("[{}]", item["name"].as_str().map_or(index.to_string(), String::from))
            };
            let (mut matched, mut is_any_edited) = (HashSet::new(), false);
            for (index, item) in new.iter().enumerate() {
                let twin = twin_of(after, index, before);
                matched.extend(twin);
                let twin = twin.map_or(&Value::Null, |at| &old[at]);
                is_any_edited |= twin != item;
                descend(step(item, index), twin, item);
            }
            let removed: Vec<_> = old.iter().enumerate().filter(|(index, _)| !matched.contains(index)).collect();
            removed.iter().for_each(|(index, item)| descend(step(item, *index), item, &Value::Null));
            if !is_any_edited && removed.is_empty() {
                found.push(Edit {
                    is_of_label: false,
                    text: format!("{}: reordered", name_of(path)),
                    lines: Vec::new(),
                });
            }
        }
        _ => found.push(edit(path, before, after)),
    }
}

fn edit(path: &[String], before: &Value, after: &Value) -> Edit {
    let [old, new] =
        [before, after].map(|value| value.as_str().map_or_else(|| value.to_string(), |it| undated(it).into()));
    let [old, new] = [old, new].map(shortened);
    let is_masked = |text: &str| found_in(text) == Some(text);
    let (name, mut lines) = (name_of(path), Vec::new());
    let text = match (before, after) {
        (_, Value::Null) => format!("{name}: removed"),
        (Value::Null, _) => format!("{name}: set to {}", excerpt(&new, 0)),
        _ if new.starts_with("(sensitive") && is_masked(&new) => format!("{name}: (sensitive)"),
        _ if is_masked(&new) && (old == new || (old.starts_with("(sensitive") && is_masked(&old))) => {
            format!("{name}: new text from {new}")
        }
        _ if found_in(&new).is_some() && (old == new || old == DRIFTED) => format!("{name}: new text from the values"),
        (Value::String(_), Value::String(_)) if old.contains('\n') || new.contains('\n') => {
            lines = changed_lines(&old, &new);
            format!("{name}:{}", if lines.is_empty() { " lines reordered or repeated" } else { "" })
        }
        _ if old == new => format!("{name}: {before} -> {after}"),
        _ => format!(
            "{name}: {} -> {}",
            excerpt(&old, shared_start(&old, &new)),
            excerpt(&new, shared_start(&old, &new))
        ),
    };
    Edit { is_of_label: name.starts_with("label "), text, lines }
}

/// The start of a checksum tells a reader as much as the whole.
fn shortened(text: String) -> String {
    let is_checksum = text.len() >= 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_checksum { format!("{}...", &text[..8]) } else { text }
}

/// The field's name, without the steps that every workload has before it.
fn name_of(path: &[String]) -> String {
    let steps: Vec<_> = path.iter().map(String::as_str).collect();
    let rest = match steps[..] {
        [.., "metadata", "labels", name] => return format!("label {name}"),
        [.., "metadata", "annotations", name] => return format!("annotation {name}"),
        // Containers of many names often get one image.
        [.., "containers" | "initContainers", _, "image"] => return "image".into(),
        ["spec", "template", "spec", ref rest @ ..] if !rest.is_empty() => rest,
        ["spec", "versions", _, "schema", "openAPIV3Schema", ref rest @ ..] => {
            let fields = rest.iter().filter(|step| **step != "properties");
            return ["schema"].iter().chain(fields).copied().collect::<Vec<_>>().join(".");
        }
        ref all => all,
    };
    rest.join(".").replace(".[", "[")
}

/// How many characters to skip so that the difference of two long values shows.
fn shared_start(old: &str, new: &str) -> usize {
    let shared = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count();
    if old.len().max(new.len()) > LONGEST_VALUE { shared.saturating_sub(CONTEXT) } else { 0 }
}

fn excerpt(text: &str, skipped: usize) -> String {
    let mut rest = text.chars().skip(skipped).map(|letter| if letter.is_control() { ' ' } else { letter });
    let shown: String = rest.by_ref().take(LONGEST_VALUE).collect();
    let dots = |is_cut| if is_cut { "..." } else { "" };
    if text.is_empty() { "\"\"".into() } else { format!("{}{shown}{}", dots(skipped > 0), dots(rest.next().is_some())) }
}

fn changed_lines(old: &str, new: &str) -> Vec<String> {
    let [old, new] = [old, new].map(|text| text.lines().collect::<Vec<_>>());
    let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(old, new)| old == new).count();
    let [old, new] = [&old, &new].map(|lines| &lines[start..lines.len() - end]);
    let [removed, added] = [(old, new), (new, old)].map(|(own, other)| {
        let other: HashSet<_> = other.iter().collect();
        own.iter().filter(|line| !other.contains(line)).map(|line| line.trim()).collect::<Vec<_>>()
    });
    let skipped = if let ([old], [new]) = (&removed[..], &added[..]) { shared_start(old, new) } else { 0 };
    let side = |sign: char, lines: &[&str]| {
        let more = (lines.len() > MOST_LINES).then(|| format!("{sign} ({} more lines)", lines.len() - MOST_LINES));
        lines
            .iter()
            .take(MOST_LINES)
            .map(|line| format!("{sign} {}", excerpt(line, skipped)))
            .chain(more)
            .collect::<Vec<_>>()
    };
    [side('-', &removed), side('+', &added)].concat()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_edit_is_named_by_what_a_reader_knows() {
        let pods = |spec| json!({"spec": {"template": {"spec": spec}}});
        let long = |word| format!("{}{word}{}", "x".repeat(500), "y".repeat(60));
        let table = [
            (
                json!({"metadata": {"labels": {"v": "1"}}}),
                json!({"metadata": {"labels": {"v": "2"}}}),
                "label v: 1 -> 2".into(),
            ),
            (
                pods(json!({"containers": [{"name": "a", "image": "a:1"}, {"name": "b"}]})),
                pods(json!({"containers": [{"name": "c"}, {"name": "a", "image": "a:2"}]})),
                r#"containers[c]: set to {"name":"c"}|image: a:1 -> a:2|containers[b]: removed"#.into(),
            ),
            (
                json!({"a": [{"name": "x"}, {"name": "y"}]}),
                json!({"a": [{"name": "y"}, {"name": "x"}]}),
                "a: reordered".into(),
            ),
            (
                json!({"a": "(values.a)"}),
                json!({"a": "(values.a) (set in revision 2)"}),
                "a: new text from (values.a)".into(),
            ),
            (json!({"a": "0f".repeat(32)}), json!({"a": "1e".repeat(32)}), "a: 0f0f0f0f... -> 1e1e1e1e...".into()),
            (json!({"a": "1"}), json!({"a": 1}), r#"a: "1" -> 1"#.into()),
            (json!({"a": "x\n}\nold\n}\ny"}), json!({"a": "x\n}\nnew\n}\ny"}), "a:|- old|+ new".into()),
            (json!({"a": "(sensitive)"}), json!({"a": "(sensitive, set in revision 2)"}), "a: (sensitive)".into()),
            (
                json!({"a": long("1")}),
                json!({"a": long("2")}),
                format!("a: ...{0}1{1}... -> ...{0}2{1}...", "x".repeat(15), "y".repeat(54)),
            ),
        ];
        for (before, after, expected) in table {
            let lines: Vec<_> =
                edits(&before, &after).into_iter().flat_map(|it| [vec![it.text], it.lines].concat()).collect();
            let expected: String = expected;
            assert_eq!(lines.join("|"), expected);
        }
    }
}
