//! JSON values whose parts are marked as secret, generated, volatile or not yet known.

mod origins;
mod secrets;
mod stand_ins;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{BitOr, BitOrAssign};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use secrets::{SHORTEST_SECRET, Secrets, is_harmless, names_credential};
pub use stand_ins::GENERAL as GENERAL_STAND_IN;

/// Where a piece of data came from, as far as that decides how it may be shown.
///
/// During a render the bits above the first eight say which generated values it derives from, or else which text
/// stands for it. They are never stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "u8", into = "u8")]
pub struct Marks(u32);

const FLAG_BITS: u32 = 8;
const FLAGS: u32 = (1 << FLAG_BITS) - 1;
const STORED: u32 = FLAGS & !(Marks::PARTIAL.0 | Marks::BLENDED.0);

// The bits are stored in release records, so they never change meaning.
impl Marks {
    pub const NONE: Self = Self(0);
    /// Derives from a secret input or a looked-up Secret.
    pub const SECRET: Self = Self(1);
    /// Derives from a generated value, such as a random password or a certificate.
    pub const GENERATED: Self = Self(2);
    /// Derives from an input that the engine does not know yet. The data is a stand-in.
    pub const UNKNOWN: Self = Self(4);
    /// Derives from the clock or a live lookup, so two plans of one change may disagree on it.
    pub const VOLATILE: Self = Self(8);
    /// Derives from a value that may be secret, since Terraform does not tell a provider which are.
    pub const FROM_VALUES: Self = Self(16);
    /// What must never be shown.
    pub const HIDDEN: Self = Self(Self::SECRET.0 | Self::GENERATED.0);

    /// Holds a generated value beside other text, as a URL with a password does. It is never stored.
    pub const PARTIAL: Self = Self(64);
    /// Was computed from a generated value and other text, as the checksum of a Secret is. It is never stored.
    pub const BLENDED: Self = Self(128);

    /// The marks of the generated value with this number in its render.
    pub fn generated(number: usize) -> Self {
        Self(Self::GENERATED.0 | origins::one(number) << FLAG_BITS)
    }

    /// The numbers of the generated values that the data derives from.
    pub fn origins(self) -> BTreeSet<usize> {
        origins::members(if self.has(Self::GENERATED) { self.0 >> FLAG_BITS } else { 0 })
    }

    /// The marks of data from the values, for which a reader gets `stand_in`.
    pub fn from_values(stand_in: &str) -> Self {
        Self(Self::FROM_VALUES.0 | stand_ins::number(stand_in) << FLAG_BITS)
    }

    /// What a reader gets for data that is marked as coming from the values.
    pub fn stand_in(self) -> Arc<str> {
        stand_ins::text(if self.has(Self::GENERATED) { stand_ins::NONE } else { self.0 >> FLAG_BITS })
    }

    /// The marks for data that has changed since its stand-in was made.
    pub fn with_general_stand_in(self) -> Self {
        let has_stand_in = self.has(Self::FROM_VALUES) && !self.has(Self::GENERATED);
        if has_stand_in { Self(self.0 | stand_ins::NONE << FLAG_BITS) } else { self }
    }

    /// Without what has a meaning only during a render.
    pub fn lasting(self) -> Self {
        u8::from(self).into()
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether any mark of `other` is set.
    pub const fn has(self, other: Self) -> bool {
        self.0 & other.0 & FLAGS != 0
    }

    pub const fn without(self, other: Self) -> Self {
        // Origins and stand-ins go with the mark that they belong to.
        let owner = if self.has(Self::GENERATED) { Self::GENERATED } else { Self::FROM_VALUES };
        let kept = if other.has(owner) { STORED } else { u32::MAX };
        Self(self.0 & kept & !(other.0 & FLAGS))
    }
}

impl BitOr for Marks {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        let both = Self(self.0 | other.0);
        if both.0 <= FLAGS || self.0 == other.0 {
            return both;
        }
        // Generated data is hidden as a whole, so it needs no stand-in.
        let is_generated = both.has(Self::GENERATED);
        let number = |it: Self| if it.has(Self::GENERATED) == is_generated { it.0 >> FLAG_BITS } else { 0 };
        let number = match (number(self), number(other)) {
            (ours, theirs) if ours == 0 || theirs == 0 || ours == theirs => ours | theirs,
            (ours, theirs) if is_generated => origins::union(ours, theirs),
            _ => stand_ins::NONE,
        };
        Self(both.0 & FLAGS | number << FLAG_BITS)
    }
}

impl BitOrAssign for Marks {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl From<u8> for Marks {
    fn from(flags: u8) -> Self {
        Self(flags.into())
    }
}

impl From<Marks> for u8 {
    fn from(marks: Marks) -> Self {
        (marks.0 & STORED) as Self
    }
}

/// A JSON value and the marks on its parts. A mark covers everything below its place.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Marked {
    pub value: Value,
    /// Keyed by JSON pointer; the empty pointer is the whole value.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub marks: BTreeMap<String, Marks>,
}

impl From<Value> for Marked {
    fn from(value: Value) -> Self {
        Self { value, marks: BTreeMap::new() }
    }
}

impl std::fmt::Debug for Marked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let shown = self.replaced(Marks::HIDDEN, |_, _| "[secret]".into());
        f.debug_struct("Marked").field("value", &shown).field("marks", &self.marks).finish()
    }
}

impl Marked {
    pub fn mark(&mut self, pointer: impl Into<String>, marks: Marks) {
        if !marks.is_empty() {
            *self.marks.entry(pointer.into()).or_default() |= marks;
        }
    }

    /// Drops what has a meaning only during a render, so that this equals its stored copy.
    pub fn forget_origins(&mut self) {
        self.marks.values_mut().for_each(|marks| *marks = marks.lasting());
    }

    /// The marks on `pointer` itself and on everything that contains it.
    pub fn at(&self, pointer: &str) -> Marks {
        let ends = pointer.match_indices('/').map(|(at, _)| at).chain([pointer.len()]);
        ends.filter_map(|end| self.marks.get(&pointer[..end])).fold(Marks::NONE, |all, marks| all | *marks)
    }

    /// The marks that touch any part of the value at `pointer`.
    pub fn within(&self, pointer: &str) -> Marks {
        self.below(pointer).fold(self.at(pointer), |all, (_, marks)| all | marks)
    }

    /// The value at `pointer` with its own marks and those that it inherits.
    pub fn part(&self, pointer: &str) -> Option<Self> {
        let mut part = Self::from(self.value.pointer(pointer)?.clone());
        part.mark("", self.at(pointer));
        for (rest, marks) in self.below(pointer) {
            part.mark(rest, marks);
        }
        Some(part)
    }

    /// Sets a top-level key of an object, replacing its old value and marks.
    pub fn insert(&mut self, key: &str, part: Self) {
        self.remove(key);
        if self.value.is_null() {
            self.value = Value::Object(serde_json::Map::new());
        }
        if let Some(fields) = self.value.as_object_mut() {
            fields.insert(key.to_owned(), part.value);
            let pointer = child("", key);
            for (rest, marks) in part.marks {
                self.mark(format!("{pointer}{rest}"), marks);
            }
        }
    }

    /// Takes a top-level key out of an object, with its marks.
    pub fn remove(&mut self, key: &str) -> Option<Self> {
        let pointer = child("", key);
        let part = self.part(&pointer)?;
        self.value.as_object_mut()?.remove(key);
        self.marks.retain(|place, _| !contains(&pointer, place));
        Some(part)
    }

    /// Removes the field or list item at `pointer`. The marks of later items move up with them.
    pub fn remove_at(&mut self, pointer: &str) {
        let Some((parent, last)) = pointer.rsplit_once('/') else { return };
        let Some(removed) = remove(&mut self.value, pointer).map(|_| last.parse::<usize>()) else { return };
        self.marks.retain(|place, _| !contains(pointer, place));
        let (Ok(removed), Some(Value::Array(_))) = (removed, self.value.pointer(parent)) else { return };
        let moved = |place: &str| {
            let rest = place.strip_prefix(parent)?.strip_prefix('/')?;
            let (index, below) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            let index = index.parse::<usize>().ok().filter(|index| *index > removed)?;
            Some(format!("{parent}/{}{below}", index - 1))
        };
        let marks = std::mem::take(&mut self.marks);
        self.marks = marks.into_iter().map(|(place, marks)| (moved(&place).unwrap_or(place), marks)).collect();
    }

    /// The value with each outermost part that has one of `marks` replaced by `stand_in(pointer, part)`.
    pub fn replaced(&self, marks: Marks, mut stand_in: impl FnMut(&str, &Value) -> Value) -> Value {
        let mut value = self.value.clone();
        for pointer in self.outermost(marks) {
            if let Some(part) = value.pointer_mut(pointer) {
                *part = stand_in(pointer, part);
            }
        }
        value
    }

    /// The places that have one of `marks` and lie in no other such place.
    pub fn outermost(&self, marks: Marks) -> impl Iterator<Item = &str> {
        let inherits = move |pointer: &str| pointer.rfind('/').is_some_and(|end| self.at(&pointer[..end]).has(marks));
        self.marks.iter().filter(move |(pointer, own)| own.has(marks) && !inherits(pointer)).map(|(at, _)| at.as_str())
    }

    fn below(&self, pointer: &str) -> impl Iterator<Item = (&str, Marks)> {
        // '0' follows '/' in ASCII, so this range is exactly the pointers that start with "{pointer}/".
        let (range, skip) = (format!("{pointer}/")..format!("{pointer}0"), pointer.len());
        self.marks.range(range).map(move |(place, marks)| (&place[skip..], *marks))
    }
}

/// The JSON pointer of `key` inside the value at `pointer`.
pub fn child(pointer: &str, key: &str) -> String {
    if key.contains(['~', '/']) {
        format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
    } else {
        format!("{pointer}/{key}")
    }
}

/// The keys and indices that a JSON pointer walks through.
pub fn segments(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|segment| segment.replace("~1", "/").replace("~0", "~"))
}

/// Takes the field or list item at `pointer` out of `value`.
pub fn remove(value: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, last) = pointer.split_at(pointer.rfind('/')?);
    let last = segments(last).next()?;
    match value.pointer_mut(parent)? {
        Value::Object(fields) => fields.remove(&last),
        Value::Array(items) => last.parse().ok().filter(|index| *index < items.len()).map(|index| items.remove(index)),
        _ => None,
    }
}

/// Whether `inner` is `outer` or lies below it.
pub fn contains(outer: &str, inner: &str) -> bool {
    inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sample() -> Marked {
        let mut sample = Marked::from(json!({"a": {"b/c": "hunter2", "d": 1}, "a-b": 2}));
        sample.mark(child("/a", "b/c"), Marks::SECRET);
        sample.mark("/a-b", Marks::UNKNOWN);
        sample
    }

    #[test]
    fn marks_cover_what_is_below_and_no_sibling() {
        assert_eq!(sample().at("/a"), Marks::NONE);
        assert_eq!(sample().within("/a"), Marks::SECRET);
        assert_eq!(sample().at("/a-b/x"), Marks::UNKNOWN);
    }

    #[test]
    fn parts_move_with_their_marks() {
        let (mut from, mut to) = (sample(), Marked::default());
        to.insert("x", from.remove("a").unwrap());
        assert_eq!(to.at("/x/b~1c"), Marks::SECRET);
        assert_eq!(from.within(""), Marks::UNKNOWN);
    }

    #[test]
    fn marks_follow_list_items_that_move_up() {
        let mut list = Marked::from(json!({"env": [{"v": 0}, {"v": 1}, {"v": 2}]}));
        list.mark("/env/0/v", Marks::UNKNOWN);
        list.mark("/env/2/v", Marks::SECRET);
        list.remove_at("/env/0");
        assert_eq!(list.marks, BTreeMap::from([("/env/1/v".to_owned(), Marks::SECRET)]));
    }

    #[test]
    fn origins_add_up_and_are_not_stored() {
        let all =
            [0, 7, 3, 7].map(Marks::generated).into_iter().fold(Marks::SECRET | Marks::BLENDED, |all, one| all | one);
        assert_eq!(all.origins(), BTreeSet::from([0, 3, 7]));
        assert_eq!(all.without(Marks::SECRET).origins(), all.origins());
        assert_eq!(all.without(Marks::GENERATED), Marks::SECRET);
        assert_eq!(all.lasting(), Marks::HIDDEN);
        assert_eq!(json!(all), json!(3));
    }

    #[test]
    fn a_stand_in_lasts_until_it_meets_another_and_is_never_taken_for_an_origin() {
        let (one, two) = (Marks::from_values("(values.one)"), Marks::from_values("(values.two)"));
        assert_eq!(&*(one | Marks::VOLATILE | one).stand_in(), "(values.one)");
        assert_eq!(&*(one | two | one).stand_in(), GENERAL_STAND_IN);
        assert_eq!((one | Marks::generated(5) | two).origins(), BTreeSet::from([5]));
        assert_eq!((Marks::GENERATED | one).origins(), BTreeSet::new());
        assert_eq!((Marks::generated(5) | one).without(Marks::FROM_VALUES), Marks::generated(5));
        assert_eq!(one.without(Marks::FROM_VALUES), Marks::NONE);
    }

    #[test]
    fn debug_output_hides_secrets() {
        assert!(!format!("{:?}", sample()).contains("hunter2"));
    }
}
