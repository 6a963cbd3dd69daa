//! Cuts text into documents as Helm and Kubernetes do: by a pattern, not by parsing YAML.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem;

use crate::error::{Error, line_at};

/// The documents of a template's output, none of them blank.
///
/// A separator is `---` at the start of a line, with all white space on both sides. So only the last document
/// keeps its trailing newlines, and of two separators in a row the second stays in the next document.
pub(crate) fn documents(text: &[u8]) -> Vec<Range<usize>> {
    let mut start = leading_space(text);
    if text[start..].starts_with(b"---") {
        start = after_separator(text, start);
    }
    let mut found = Vec::new();
    loop {
        let newline = memmem::find(&text[start..], b"\n---").map(|offset| start + offset);
        let end = newline.map_or(text.len(), |at| start + text[start..at].trim_ascii_end().len());
        let first = start + leading_space(&text[start..end]);
        if first < end {
            found.push(first..end);
        }
        match newline {
            Some(at) => start = after_separator(text, at + 1),
            None => return found,
        }
    }
}

fn after_separator(text: &[u8], dashes: usize) -> usize {
    text.len() - text[dashes + 3..].trim_ascii_start().len()
}

/// The documents of a values file or a manifest, where a separator is a whole line and white space is kept.
pub(crate) fn stream(file: &str, text: &str) -> Result<Vec<Range<usize>>, Error> {
    let (mut found, mut start) = (Vec::new(), 0);
    let later = memmem::find_iter(text.as_bytes(), b"\n---").map(|newline| newline + 1);
    for at in text.starts_with("---").then_some(0).into_iter().chain(later) {
        let line = text[at..].split_inclusive('\n').next().unwrap_or_default();
        if !matches!(line[3..].trim_start().chars().next(), None | Some('#')) {
            let problem = "only a comment may follow a document separator (---) on its line";
            return Err(Error::at_line(file, line_at(text.as_bytes(), at), problem));
        }
        found.push(start..at);
        start = at + line.len();
    }
    found.push(start..text.len());
    found.retain(|range| !range.is_empty());
    Ok(found)
}

/// `text` with a final newline. Kubernetes' reader adds one, and a block scalar at the end keeps it.
pub(crate) fn terminated(text: &str) -> Cow<'_, str> {
    if text.ends_with('\n') { text.into() } else { format!("{text}\n").into() }
}

/// The length of the Unicode white space that `text` starts with.
fn leading_space(text: &[u8]) -> usize {
    let mut at = 0;
    loop {
        let window = &text[at..text.len().min(at + 3)];
        match window.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) {
            Some(space) if space.is_whitespace() => at += space.len_utf8(),
            _ => return at,
        }
    }
}

/// `text` without the Unicode white space at its end.
pub(crate) fn trim_end(mut text: &[u8]) -> &[u8] {
    let is_space = |tail: &[u8]| leading_space(tail) == tail.len();
    while let Some(length) = (1..=text.len().min(3)).find(|length| is_space(&text[text.len() - length..])) {
        text = &text[..text.len() - length];
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_like_helm() {
        let cases: [(&str, &[&str]); 7] = [
            (" \n\u{a0}\n", &[]),
            ("\n  ---\na: 1\n\n", &["a: 1\n\n"]),
            ("a: 1 \n\n---\n\n  b: 2\n", &["a: 1", "b: 2\n"]),
            ("a: 1\r\n---b: 2", &["a: 1", "b: 2"]),
            ("a: 1\n---\n---\nb: 2", &["a: 1", "---\nb: 2"]),
            ("a: |\n  ---\n---\n", &["a: |\n  ---"]),
            ("--- # note\na: 1", &["# note\na: 1"]),
        ];
        for (text, expected) in cases {
            let found: Vec<_> = documents(text.as_bytes()).into_iter().map(|range| &text[range]).collect();
            assert_eq!(found, expected, "{text:?}");
        }
    }

    #[test]
    fn trims_unicode_space_from_the_end() {
        assert_eq!(trim_end("é\u{2003} \n".as_bytes()), "é".as_bytes());
    }
}
