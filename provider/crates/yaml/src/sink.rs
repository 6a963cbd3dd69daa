//! What the parser hands to its caller.

use std::borrow::Cow;
use std::vec::Drain;

use crate::resolve;

/// A range of bytes in the parsed or emitted text.
///
/// A scalar's span includes its quotes or block header, and is empty for an omitted value. Nodes that come through an
/// alias have the spans of the anchored text.
pub type Span = std::ops::Range<usize>;

/// A resolved scalar. The parser never gives a NaN or an infinity, since JSON has none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// An integer above `i64::MAX`.
    Uint(u64),
    Float(f64),
    Str(&'a str),
}

impl<'a> Scalar<'a> {
    /// The text that `sigs.k8s.io/yaml` stores when a string is wanted, as for a key or `version: 1.10` (`"1.1"`).
    /// Null has none.
    pub fn to_text(self) -> Option<Cow<'a, str>> {
        Some(match self {
            Scalar::Null => return None,
            Scalar::Bool(value) => Cow::Borrowed(if value { "true" } else { "false" }),
            Scalar::Int(value) => Cow::Owned(value.to_string()),
            Scalar::Uint(value) => Cow::Owned(value.to_string()),
            Scalar::Float(value) => Cow::Owned(resolve::float_text(value as f32)),
            Scalar::Str(text) => Cow::Borrowed(text),
        })
    }
}

/// Receives one document as a stream of events, with aliases and merge keys already expanded.
///
/// In a mapping each `key` is followed by one value. A key can come twice; the later value replaces the earlier one.
/// After an error the events stop anywhere.
#[allow(unused_variables)]
pub trait Sink {
    fn scalar(&mut self, value: Scalar<'_>, span: Span) {}
    fn key(&mut self, key: &str, span: Span) {}
    fn begin_mapping(&mut self) {}
    fn end_mapping(&mut self) {}
    fn begin_sequence(&mut self) {}
    fn end_sequence(&mut self) {}
    /// Ends the reading with an error, for a sink that can hold no more.
    fn is_full(&self) -> bool {
        false
    }
}

/// Ignores every event.
impl Sink for () {}

/// Builds a tree from its leaves up.
pub trait Builder {
    type Key;
    type Value;

    fn scalar(&mut self, value: Scalar<'_>, span: Span) -> Self::Value;
    fn key(&mut self, key: &str, span: Span) -> Self::Key;
    fn sequence(&mut self, items: Drain<'_, Self::Value>) -> Self::Value;
    /// Entries come in source order. Of two with the same key, the later must win.
    fn mapping(&mut self, entries: impl ExactSizeIterator<Item = (Self::Key, Self::Value)>) -> Self::Value;
    /// As [`Sink::is_full`]. It is told how many values wait for their collections to end.
    fn is_full(&self, _loose: usize) -> bool {
        false
    }
}

/// Adapts a [`Builder`] to a [`Sink`]. All open collections share two stacks, so each is allocated at its final size.
pub(crate) struct Assembler<'b, B: Builder> {
    builder: &'b mut B,
    keys: Vec<B::Key>,
    values: Vec<B::Value>,
    /// Where each open collection starts in `values`.
    starts: Vec<usize>,
}

impl<'b, B: Builder> Assembler<'b, B> {
    pub(crate) fn new(builder: &'b mut B) -> Self {
        Self { builder, keys: Vec::new(), values: Vec::new(), starts: Vec::new() }
    }

    pub(crate) fn finish(mut self) -> Option<B::Value> {
        self.values.pop()
    }
}

impl<B: Builder> Sink for Assembler<'_, B> {
    fn is_full(&self) -> bool {
        self.builder.is_full(self.values.len() + self.keys.len())
    }

    fn scalar(&mut self, value: Scalar<'_>, span: Span) {
        self.values.push(self.builder.scalar(value, span));
    }

    fn key(&mut self, key: &str, span: Span) {
        self.keys.push(self.builder.key(key, span));
    }

    fn begin_mapping(&mut self) {
        self.starts.push(self.values.len());
    }

    fn end_mapping(&mut self) {
        let start = self.starts.pop().unwrap_or_default();
        let first_key = self.keys.len() - (self.values.len() - start);
        let mapping = self.builder.mapping(self.keys.drain(first_key..).zip(self.values.drain(start..)));
        self.values.push(mapping);
    }

    fn begin_sequence(&mut self) {
        self.starts.push(self.values.len());
    }

    fn end_sequence(&mut self) {
        let start = self.starts.pop().unwrap_or_default();
        let sequence = self.builder.sequence(self.values.drain(start..));
        self.values.push(sequence);
    }
}
