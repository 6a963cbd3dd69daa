//! Go strings: bytes that need not be UTF-8, here with marks on parts of them.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::rc::Rc;

use davit_marks::Marks;

use crate::memory::Held;

/// A longer string is stored in the form whose memory is counted.
const LONGEST_PLAIN: usize = 128;

/// Marked bytes of a string. It is empty where an empty string was marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
    pub marks: Marks,
}

impl Span {
    /// `text[range]` with `[secret]` for each hidden part, and `write(stand_in)` for each part from the values.
    pub fn redact<'a>(
        spans: impl IntoIterator<Item = &'a Self>,
        text: &[u8],
        range: Range<usize>,
        mut write: impl FnMut(&str) -> String,
    ) -> String {
        let (mut shown, mut done, mut last) = (Vec::new(), range.start, None);
        for span in spans.into_iter().filter(|span| span.marks.has(Marks::HIDDEN | Marks::FROM_VALUES)) {
            let gap = &text[done..span.start.clamp(done, range.end)];
            let stand_in = (!span.marks.has(Marks::HIDDEN)).then(|| span.marks.stand_in());
            // The lines of an indented value are one part, and so are two secrets that touch.
            let is_joined = if stand_in.is_some() { gap.trim_ascii().is_empty() } else { gap.is_empty() };
            if !is_joined || last.as_ref() != Some(&stand_in) {
                shown.extend_from_slice(gap);
                shown.extend(stand_in.as_deref().map_or_else(|| "[secret]".into(), &mut write).bytes());
            }
            (done, last) = (span.end.clamp(done, range.end), Some(stand_in));
        }
        shown.extend_from_slice(&text[done..range.end]);
        String::from_utf8_lossy(&shown).into_owned()
    }

    /// Whether `text[range]` holds nothing but generated values, white space and quotes.
    pub fn generate_all_of<'a>(spans: impl IntoIterator<Item = &'a Self>, text: &[u8], range: Range<usize>) -> bool {
        let is_padding = |gap: &[u8]| gap.iter().all(|byte| byte.is_ascii_whitespace() || b"\"'".contains(byte));
        let mut done = range.start;
        for span in spans.into_iter().filter(|span| span.marks.has(Marks::GENERATED)) {
            if !is_padding(&text[done..span.start.clamp(done, range.end)]) {
                return false;
            }
            done = span.end.clamp(done, range.end);
        }
        is_padding(&text[done..range.end])
    }
}

/// A string under construction. Its spans are in order and do not overlap.
#[derive(Clone, Default)]
pub struct Text {
    bytes: Vec<u8>,
    spans: Vec<Span>,
}

impl Text {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_capacity(capacity: usize) -> Self {
        Self { bytes: Vec::with_capacity(capacity), spans: Vec::new() }
    }

    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// Appends unmarked bytes.
    #[inline]
    pub fn push(&mut self, bytes: impl AsRef<[u8]>) {
        self.bytes.extend_from_slice(bytes.as_ref());
    }

    /// Appends one unmarked byte `count` times.
    pub fn fill(&mut self, byte: u8, count: usize) {
        self.bytes.resize(self.bytes.len() + count, byte);
    }

    /// Appends bytes that all have `marks`.
    pub fn push_marked(&mut self, bytes: impl AsRef<[u8]>, marks: Marks) {
        let start = self.bytes.len();
        self.push(bytes);
        self.add_span(Span { start, end: self.bytes.len(), marks });
    }

    /// Appends a string with its marks.
    #[inline]
    pub fn append(&mut self, text: &Str) {
        self.append_range(text, 0..text.len());
    }

    /// Appends a part of a string with its marks.
    #[inline]
    pub fn append_range(&mut self, text: &Str, range: Range<usize>) {
        let base = self.bytes.len();
        self.bytes.extend_from_slice(&text[range.clone()]);
        if text.is_marked() {
            for span in text.spans_in(range.clone()) {
                let start = base + span.start.max(range.start) - range.start;
                self.add_span(Span { start, end: base + span.end.min(range.end) - range.start, marks: span.marks });
            }
        }
    }

    fn add_span(&mut self, span: Span) {
        match self.spans.last_mut() {
            _ if span.marks.is_empty() => {}
            Some(last) if last.end == span.start && last.marks == span.marks => last.end = span.end,
            _ => self.spans.push(span),
        }
    }
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl fmt::Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text);
        Ok(())
    }
}

/// An immutable string that is cheap to clone. Equality, order and hash ignore the marks.
#[derive(Clone)]
pub struct Str(Repr);

#[derive(Clone)]
enum Repr {
    Plain(Rc<[u8]>),
    Stored(Rc<Storage>),
}

/// Behind one more pointer, which keeps a [`Str`] at two words.
enum Storage {
    /// Marked text, or text too long to be worth copying.
    Built {
        text: Text,
        _held: Held,
    },
    Shared(Box<dyn AsRef<[u8]>>),
}

impl Str {
    /// A string that reads its bytes from their owner, such as a part of an unpacked archive, without copying them.
    pub fn shared(owner: impl AsRef<[u8]> + 'static) -> Self {
        Self(Repr::Stored(Rc::new(Storage::Shared(Box::new(owner)))))
    }

    /// A string that has `marks` throughout.
    pub fn marked(bytes: impl AsRef<[u8]>, marks: Marks) -> Self {
        if marks.is_empty() {
            return bytes.as_ref().into();
        }
        let mut text = Text::new();
        text.push_marked(bytes, marks);
        text.into()
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        match &self.0 {
            Repr::Plain(bytes) => bytes,
            Repr::Stored(storage) => match &**storage {
                Storage::Built { text, .. } => &text.bytes,
                Storage::Shared(owner) => (**owner).as_ref(),
            },
        }
    }

    /// The text without its marks, with U+FFFD for what is not UTF-8. Messages use [`Str::redacted`] instead.
    pub fn lossy(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self)
    }

    /// The text with `[secret]` in place of each hidden part, and its stand-in for each part from the values.
    pub fn redacted(&self) -> String {
        Span::redact(self.spans(), self, 0..self.len(), |stand_in| stand_in.into())
    }

    /// The marked parts, in order and without overlap.
    #[inline]
    pub fn spans(&self) -> &[Span] {
        match &self.0 {
            Repr::Stored(storage) if let Storage::Built { text, .. } = &**storage => &text.spans,
            _ => &[],
        }
    }

    #[inline]
    pub fn is_marked(&self) -> bool {
        !self.spans().is_empty()
    }

    /// Every mark on any part.
    #[inline]
    pub fn marks(&self) -> Marks {
        self.spans().iter().fold(Marks::NONE, |all, span| all | span.marks)
    }

    /// The marks on any byte of `range`, and those of empty spans within it or at its ends.
    pub fn marks_in(&self, range: Range<usize>) -> Marks {
        self.spans_in(range).fold(Marks::NONE, |all, span| all | span.marks)
    }

    fn spans_in(&self, range: Range<usize>) -> impl Iterator<Item = &Span> {
        let spans = self.spans();
        let first = spans.partition_point(|span| span.end < range.start);
        let near = spans[first..].iter().take_while(move |span| span.start <= range.end);
        near.filter(move |span| span.start == span.end || (span.start < range.end && span.end > range.start))
    }

    /// A part of the string with its marks.
    pub fn slice(&self, range: Range<usize>) -> Self {
        if range.len() == self.len() {
            return self.clone();
        }
        if !self.is_marked() {
            return self[range].into();
        }
        let mut text = Text::with_capacity(range.len());
        text.append_range(self, range);
        text.into()
    }

    /// The string with `marks` added throughout.
    pub fn with_marks(&self, marks: Marks) -> Self {
        if marks.is_empty() {
            return self.clone();
        }
        let (mut text, mut done) = (Text::with_capacity(self.len()), 0);
        for span in self.spans() {
            if span.start > done {
                text.push_marked(&self[done..span.start], marks);
            }
            text.push_marked(&self[span.start..span.end], span.marks | marks);
            done = span.end;
        }
        if done < self.len() || self.is_empty() {
            text.push_marked(&self[done..], marks);
        }
        text.into()
    }
}

impl Deref for Str {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl AsRef<[u8]> for Str {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Borrow<[u8]> for Str {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl Default for Str {
    fn default() -> Self {
        thread_local!(static EMPTY: Str = Str::from(""));
        EMPTY.with(Self::clone)
    }
}

impl From<Text> for Str {
    fn from(text: Text) -> Self {
        let held = Held::new(size_of::<Storage>() + text.len() + size_of_val(text.spans()));
        Self(Repr::Stored(Rc::new(Storage::Built { text, _held: held })))
    }
}

impl From<&[u8]> for Str {
    fn from(bytes: &[u8]) -> Self {
        if bytes.len() > LONGEST_PLAIN { bytes.to_vec().into() } else { Self(Repr::Plain(bytes.into())) }
    }
}

impl From<&str> for Str {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<Vec<u8>> for Str {
    fn from(bytes: Vec<u8>) -> Self {
        Text { bytes, spans: Vec::new() }.into()
    }
}

impl From<String> for Str {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl PartialEq for Str {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl Eq for Str {}

impl PartialOrd for Str {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Str {
    #[inline]
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.as_bytes().cmp(other.as_bytes())
    }
}

impl Hash for Str {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_bytes().hash(state);
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.redacted().fmt(f)
    }
}
