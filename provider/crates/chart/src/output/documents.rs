//! Turns the templates' output into documents, sorted by kind and told apart from hooks.

mod head;
mod large_numbers;

use std::ops::Range;

use davit_marks::Marks;
use davit_template::Span;

use self::head::Head;
pub(crate) use self::large_numbers::LargeNumbers;
use super::hook::Role;
use super::pasted;
use crate::error::line_at;
use crate::findings::Findings;
use crate::load::files::File;
use crate::{Error, kind_rank, split};

/// What one template put out.
pub(crate) struct Output {
    pub source: String,
    pub subchart: Vec<String>,
    pub text: Vec<u8>,
    /// In order and without overlap.
    pub spans: Vec<Span>,
}

/// A part of an [`Output`] that is known to be YAML.
pub(crate) struct Document {
    pub output: usize,
    pub range: Range<usize>,
    pub kind: String,
    pub role: Role,
}

/// A file from `crds/`, which is never templated.
pub(crate) struct CrdFile {
    pub source: String,
    pub subchart: Vec<String>,
    pub file: File,
}

impl Output {
    /// The spans that share a byte with `range`, and the empty ones within it or at its ends.
    fn spans_in(&self, range: Range<usize>) -> impl Iterator<Item = &Span> {
        let first = self.spans.partition_point(|span| span.end < range.start);
        let near = self.spans[first..].iter().take_while(move |span| span.start <= range.end);
        near.filter(move |span| span.start == span.end || (span.start < range.end && span.end > range.start))
    }

    pub fn marks_in(&self, range: Range<usize>) -> Marks {
        self.spans_in(range).fold(Marks::NONE, |all, span| all | span.marks)
    }

    /// The marks of a scalar, which is partial if generated values are only a part of it.
    pub fn marks_of_scalar(&self, range: Range<usize>) -> Marks {
        let (marks, range) =
            (self.marks_in(range.clone()), range.start.min(self.text.len())..range.end.min(self.text.len()));
        let is_whole = || Span::generate_all_of(self.spans_in(range.clone()), &self.text, range.clone());
        if marks.has(Marks::GENERATED) && !is_whole() { marks | Marks::PARTIAL } else { marks }
    }

    /// The text in `range` without what is hidden, and with `write(stand_in)` for each part from the values.
    pub fn redacted(&self, range: Range<usize>, write: impl FnMut(&str) -> String) -> String {
        let range = range.start.min(self.text.len())..range.end.min(self.text.len());
        Span::redact(self.spans_in(range.clone()), &self.text, range, write)
    }

    /// The marks of the values that lie wholly within `range`.
    pub fn values_within(&self, range: Range<usize>) -> Marks {
        let inner = self.spans_in(range.clone()).filter(|span| range.start <= span.start && span.end <= range.end);
        inner.filter(|span| span.marks.has(Marks::FROM_VALUES)).fold(Marks::NONE, |all, span| all | span.marks)
    }

    pub fn secrets(&self) -> impl Iterator<Item = String> {
        let hidden = self.spans.iter().filter(|span| span.marks.has(Marks::HIDDEN));
        let texts = hidden.map(|span| String::from_utf8_lossy(&self.text[span.start..span.end]).trim().to_owned());
        texts.filter(|text| !text.is_empty())
    }

    /// An error at `offset`, quoting the line unless its document is a Secret or holds anything hidden.
    pub fn error(&self, document: Range<usize>, offset: usize, problem: &str) -> Error {
        let offset = offset.min(self.text.len());
        let line = line_at(&self.text, offset);
        let mut message = format!("line {line} of the output: {problem}");
        let text = String::from_utf8_lossy(&self.text[document.clone()]);
        let is_secret = text.lines().any(|line| line.contains("kind") && line.contains("Secret"));
        if !is_secret && !(self.marks_in(document) | self.marks_in(self.line_around(offset))).has(Marks::HIDDEN) {
            let quoted: String = self.redacted(self.line_around(offset), str::to_owned).chars().take(200).collect();
            if !quoted.trim().is_empty() {
                message += &format!("\n    {line} | {}", quoted.trim_end());
            }
        }
        Error::in_file(&self.source, message)
    }

    fn line_around(&self, offset: usize) -> Range<usize> {
        let start = memchr::memrchr(b'\n', &self.text[..offset]).map_or(0, |newline| newline + 1);
        start..memchr::memchr(b'\n', &self.text[offset..]).map_or(self.text.len(), |length| offset + length)
    }

    /// Blanks out the unknowns that have a line to themselves. They stand for entries, where a scalar cannot be.
    fn blank_unknown_lines(&mut self, document: Range<usize>) {
        let unknown: Vec<_> = self.spans_in(document).filter(|span| span.marks.has(Marks::UNKNOWN)).copied().collect();
        for Span { start, end, .. } in unknown {
            let before = &self.text[self.line_around(start).start..start];
            let after = &self.text[end..self.line_around(end).end];
            let opens_line = before.trim_ascii().is_empty() || self.text[start..end].starts_with(b"\n");
            if opens_line && after.trim_ascii().is_empty() {
                self.text[start..end].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
            }
        }
    }
}

/// Splits `outputs`, checks that each document is YAML, and sorts them by kind.
pub(crate) fn classify(
    outputs: &mut [Output],
    numbers: &LargeNumbers,
    findings: &mut Findings,
) -> Result<Vec<Document>, Error> {
    let mut documents = Vec::new();
    for (index, output) in outputs.iter_mut().enumerate() {
        for range in split::documents(&output.text) {
            let marks = output.marks_in(range.clone());
            let mut head = Head::read(output, range.clone(), numbers);
            if head.is_err() && marks.has(Marks::UNKNOWN) {
                findings.unknown_decided_structure = true;
                output.blank_unknown_lines(range.clone());
                head = Head::read(output, range.clone(), numbers);
            }
            let head = match head {
                Ok(head) => head,
                Err(error) if marks.has(Marks::UNKNOWN) => {
                    findings.excuse(&output.source, &error);
                    continue;
                }
                Err(error) => return Err(error),
            };
            findings.unknown_decided_structure |= head.has_unknown;
            if let Some(offset) = head.pasted {
                findings.warn(format!(
                    "{}: line {} of the output: {}, so an object is lost, as in Helm; {}",
                    output.source,
                    line_at(&output.text, range.start + offset),
                    pasted::PROBLEM,
                    pasted::REMEDY
                ));
            }
            for path in head.large_numbers {
                findings.warn(format!(
                    "{} prints the value {path} with an exponent, as in 1e+06, inside a string; quote the value to keep its digits",
                    output.source
                ));
            }
            match head.annotations.role() {
                Role::UnknownEvent(event) => {
                    let event = if marks.has(Marks::HIDDEN | Marks::FROM_VALUES) {
                        String::new()
                    } else {
                        format!(" {event:?}")
                    };
                    findings
                        .warn(format!("{}: a document is left out for its unknown hook event{event}", output.source));
                }
                role => documents.push(Document { output: index, range, kind: head.kind, role }),
            }
        }
    }
    documents.sort_by_cached_key(|document| kind_rank(&document.kind).ok_or_else(|| document.kind.clone()));
    Ok(documents)
}
