//! Errors of templates and of the functions that they call. Neither ever holds hidden text.

use std::fmt;

use crate::Str;
use crate::limits::{MAX_ITEMS, MAX_TEXT_SIZE, MAX_VALUE_DEPTH};

/// Why a template could not be parsed or rendered, and where.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Error {
    pub kind: ErrorKind,
    /// What went wrong, in Go's words, or the chart's own message.
    pub message: String,
    /// The place of the fault, then each `include`, `template` or `tpl` call that led there, innermost first.
    pub trace: Vec<Location>,
}

/// The stage at which an [`Error`] arose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Parse,
    Execution,
    /// The chart itself refused, with `fail` or `required`.
    Refused,
}

/// A place in a template's source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The name given to [`Engine::add`](crate::Engine::add), or `tpl text`.
    pub file: String,
    /// The `define` that contains the place, if any.
    pub define: Option<String>,
    /// Counted from 1.
    pub line: usize,
    /// In bytes, counted from 1.
    pub column: usize,
    /// The line, shortened if it is long.
    pub source_line: String,
}

impl Location {
    pub(crate) fn new(file: &str, define: Option<&Str>, source: &Str, offset: usize) -> Self {
        const REACH: usize = 160;
        let offset = offset.min(source.len());
        let start = memchr::memrchr(b'\n', &source[..offset]).map_or(0, |at| at + 1);
        let end = memchr::memchr(b'\n', &source[offset..]).map_or(source.len(), |at| offset + at);
        let shown = source.slice(start.max(offset.saturating_sub(REACH))..end.min(offset + REACH));
        Self {
            file: file.to_owned(),
            define: define.map(Str::redacted),
            line: memchr::memchr_iter(b'\n', &source[..start]).count() + 1,
            column: offset - start + 1,
            source_line: shown.redacted().trim().to_owned(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)?;
        self.define.iter().try_for_each(|define| write!(f, " (in {define:?})"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_AT_EACH_END: usize = 6;
        let Some((place, callers)) = self.trace.split_first() else { return f.write_str(&self.message) };
        let stage = if self.kind == ErrorKind::Parse { "parse error: " } else { "" };
        write!(f, "{place}: {stage}{}\n    {} | {}", self.message, place.line, place.source_line)?;
        let left_out = SHOWN_AT_EACH_END..callers.len().saturating_sub(SHOWN_AT_EACH_END);
        for (index, caller) in callers.iter().enumerate() {
            if !left_out.contains(&index) {
                write!(f, "\n  called from {caller}")?;
            } else if index == left_out.start {
                write!(f, "\n  ... {} more calls ...", left_out.len())?;
            }
        }
        Ok(())
    }
}

/// Why a function failed. Make one from a `String` or `&str`; the executor adds the function and the place.
///
/// If any argument of the function is hidden, such a message is withheld, since it may quote the argument in any
/// encoding. Use [`Fault::safe`] for a message that may always be shown.
#[derive(Debug)]
pub struct Fault(pub(crate) Box<Cause>);

#[derive(Debug)]
pub(crate) enum Cause {
    Message(String),
    Safe(String),
    Refused(String),
    /// A template that the function ran has failed.
    Template(Error),
}

impl Fault {
    /// A message that quotes no argument, or only [redacted](Str::redacted) ones.
    pub fn safe(message: impl Into<String>) -> Self {
        Self(Box::new(Cause::Safe(message.into())))
    }

    pub(crate) fn refused(message: &Str) -> Self {
        Self(Box::new(Cause::Refused(message.redacted())))
    }

    /// Refuses to go deeper into a value than [`MAX_VALUE_DEPTH`].
    #[inline]
    pub fn check_depth(depth: usize) -> Result<(), Self> {
        if depth > MAX_VALUE_DEPTH {
            return Err(Self::safe(format!(
                "a value contains itself or nests more than {MAX_VALUE_DEPTH} levels deep"
            )));
        }
        // A value whose parts are shared can grow without bound in the course of one copy.
        crate::memory::check_held()
    }

    /// Refuses a string of more than [`MAX_TEXT_SIZE`] bytes.
    #[inline]
    pub fn check_size(bytes: usize) -> Result<(), Self> {
        if bytes > MAX_TEXT_SIZE {
            return Err(Self::safe(format!("text exceeds the limit of {} MiB", MAX_TEXT_SIZE >> 20)));
        }
        Ok(())
    }

    /// Refuses a list of more than [`MAX_ITEMS`] items.
    #[inline]
    pub fn check_items(items: usize) -> Result<(), Self> {
        if items > MAX_ITEMS {
            return Err(Self::safe(format!("list exceeds the limit of {MAX_ITEMS} items")));
        }
        Ok(())
    }
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self(Box::new(Cause::Message(message)))
    }
}

impl From<&str> for Fault {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self(Box::new(Cause::Template(error)))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Cause::Message(message) | Cause::Safe(message) | Cause::Refused(message) => f.write_str(message),
            Cause::Template(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Fault {}
