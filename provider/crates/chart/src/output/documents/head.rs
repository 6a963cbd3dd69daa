//! Reads what decides a document's place, and checks the rest without building it.

use std::ops::Range;

use davit_marks::Marks;
use davit_yaml::{Parser, Scalar, Sink, Span};

use super::{LargeNumbers, Output};
use crate::Error;
use crate::output::hook::Annotations;
use crate::output::pasted;

#[derive(Default)]
pub(super) struct Head {
    pub kind: String,
    pub annotations: Annotations,
    /// An unknown stands where the document's identity or role is decided.
    pub has_unknown: bool,
    /// The paths of the values that a string holds in exponent form.
    pub large_numbers: Vec<String>,
    /// Where in the document a second object is.
    pub pasted: Option<usize>,
}

impl Head {
    pub fn read(output: &Output, range: Range<usize>, numbers: &LargeNumbers) -> Result<Self, Error> {
        let fail = |offset, problem: &str| output.error(range.clone(), range.start + offset, problem);
        let text = std::str::from_utf8(&output.text[range.clone()])
            .map_err(|error| fail(error.valid_up_to(), "invalid UTF-8"))?;
        let mut reader = Reader {
            head: Self::default(),
            output,
            start: range.start,
            numbers: Some(numbers).filter(|numbers| numbers.may_be_in(text)),
            next: Field::Document,
            open: Vec::new(),
            skipped: 0,
            annotation: String::new(),
            last_key: 0,
            fault: None,
            pasted: pasted::Search::default(),
        };
        let mut parser = Parser::new(text);
        parser
            .next_document(&mut reader)
            .map_err(|error| fail(error.offset, &format!("invalid YAML: {}", error.problem)))?;
        // Helm ignores whatever follows the first node, such as an object that is indented less.
        let ignored = parser.next_document(&mut ()).err().map(|error| error.offset);
        let ignored = ignored.and_then(|offset| Some(offset + text.get(offset..)?.find("kind")?));
        reader.head.pasted = reader.pasted.found.or(ignored);
        match reader.fault {
            Some((offset, problem)) => Err(fail(offset, problem)),
            None => Ok(reader.head),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Document,
    ApiVersion,
    Kind,
    Metadata,
    Name,
    Annotations,
    Annotation,
    Other,
}

impl Field {
    fn is_map(self) -> bool {
        matches!(self, Self::Document | Self::Metadata | Self::Annotations)
    }

    /// What Helm insists on.
    fn rule(self) -> Option<&'static str> {
        Some(match self {
            Self::Document => "a document must be a map",
            Self::ApiVersion => "apiVersion must be a string",
            Self::Kind => "kind must be a string",
            Self::Metadata => "metadata must be a map",
            Self::Name => "metadata.name must be a string",
            Self::Annotations => "metadata.annotations must be a map",
            Self::Annotation => "an annotation must be a string",
            Self::Other => return None,
        })
    }
}

struct Reader<'a> {
    head: Head,
    output: &'a Output,
    start: usize,
    numbers: Option<&'a LargeNumbers>,
    /// What the next value is.
    next: Field,
    /// The maps of interest that the parser is in.
    open: Vec<Field>,
    /// How deep it is in collections of no interest.
    skipped: usize,
    annotation: String,
    last_key: usize,
    fault: Option<(usize, &'static str)>,
    pasted: pasted::Search,
}

impl Reader<'_> {
    fn break_rule(&mut self) {
        self.fault = self.fault.or(self.next.rule().map(|rule| (self.last_key, rule)));
    }

    fn skip(&mut self) {
        self.break_rule();
        self.next = Field::Other;
        self.skipped += 1;
    }
}

impl Sink for Reader<'_> {
    fn scalar(&mut self, value: Scalar<'_>, span: Span) {
        self.pasted.scalar(value, span.clone());
        if let (Some(numbers), Scalar::Str(text)) = (self.numbers, value) {
            self.head.large_numbers.extend(numbers.found_in(text));
        }
        if self.next == Field::Other {
            return;
        }
        let is_unknown = self.output.marks_in(self.start + span.start..self.start + span.end).has(Marks::UNKNOWN);
        let text = || value.to_text().unwrap_or_default().into_owned();
        match self.next {
            Field::Annotation => {
                let Some(slot) = self.head.annotations.slot(&self.annotation) else { return };
                *slot = Some(text());
            }
            Field::Kind => self.head.kind = text(),
            field if field.is_map() && value != Scalar::Null && !is_unknown => self.break_rule(),
            _ => {}
        }
        self.head.has_unknown |= is_unknown;
    }

    fn key(&mut self, key: &str, span: Span) {
        self.pasted.key(key, span.clone());
        if self.skipped > 0 {
            return;
        }
        let is = |name: &str| key.eq_ignore_ascii_case(name);
        self.last_key = span.start;
        self.next = match self.open.last() {
            Some(Field::Document) if is("apiVersion") => Field::ApiVersion,
            Some(Field::Document) if is("kind") => Field::Kind,
            Some(Field::Document) if is("metadata") => Field::Metadata,
            Some(Field::Metadata) if is("name") => Field::Name,
            Some(Field::Metadata) if is("annotations") => Field::Annotations,
            Some(Field::Annotations) => Field::Annotation,
            _ => Field::Other,
        };
        match self.next {
            // A repeated key replaces all that the earlier one had.
            Field::Metadata | Field::Annotations => self.head.annotations = Annotations::default(),
            Field::Annotation => key.clone_into(&mut self.annotation),
            _ => {}
        }
    }

    fn begin_mapping(&mut self) {
        self.pasted.begin_mapping();
        if self.next.is_map() { self.open.push(self.next) } else { self.skip() }
    }

    fn end_mapping(&mut self) {
        self.pasted.end_mapping();
        match self.skipped {
            0 => drop(self.open.pop()),
            _ => self.skipped -= 1,
        }
    }

    fn begin_sequence(&mut self) {
        self.pasted.begin_sequence();
        self.skip();
    }

    fn end_sequence(&mut self) {
        self.pasted.end_sequence();
        self.skipped -= 1;
    }
}
