//! Generated values: made once from the system's secure source, then replayed by every later render.
//!
//! ```
//! use davit_template::generated::Generated;
//! use davit_template::{Engine, Offline, Value};
//!
//! let render = |previous: &Generated| {
//!     let mut engine = Engine::new();
//!     engine.add("demo/secret.yaml", "password: {{ randAlphaNum 16 }}")?;
//!     engine.generated().replay(previous, jiff::Timestamp::now(), ["demo/secret.yaml"]);
//!     let text = engine.render("demo/secret.yaml", &Value::Nil, &Offline::default())?;
//!     let used = engine.generated().finish();
//!     Ok::<_, davit_template::Error>((text, used))
//! };
//! let (first, used) = render(&Generated::default())?;
//! let (second, used_again) = render(&used)?;
//! assert!(first == second && used == used_again);
//! # Ok::<(), davit_template::Error>(())
//! ```

mod key;
mod owners;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;

use davit_marks::Marks;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::key::Place;
use self::owners::Surroundings;
use crate::{Call, Fault, Str, UNKNOWN_STAND_IN};

/// The generated values of a release. Its JSON form, an object of [`Entry`] by key, is stored in clusters and so never
/// changes meaning. A key is `file:label:number`, where the label is a digest and the number tells apart calls with
/// one label.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Generated {
    entries: BTreeMap<String, Entry>,
    #[serde(skip)]
    replay: Replay,
}

/// The result of one call.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The template function that made it.
    pub function: String,
    /// A digest of the arguments, salted with the parts. Empty for a value that has yet to meet its call.
    pub args: String,
    /// The value, or a certificate and its key.
    pub parts: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expiry: Option<Expiry>,
    /// Digests of the names of the object and list item that hold the value. They decide between entries of one label.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<String>,
}

impl Entry {
    /// Takes on the value that this call gave when another tool rendered the chart.
    pub fn inherit(&mut self, value: &str) {
        (self.parts, self.args) = (vec![value.into()], String::new());
    }
}

/// The life of a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expiry {
    pub issued: Timestamp,
    pub expires: Timestamp,
}

impl Expiry {
    /// Whether `now` is in the last sixth of the life, or past it. Renewing a certificate that never was valid is futile.
    pub fn is_due(self, now: Timestamp) -> bool {
        let life = self.expires.duration_since(self.issued);
        life.is_positive() && self.expires.duration_since(now) <= life / 6
    }
}

/// The state of a render in progress.
#[derive(Clone, Default)]
struct Replay {
    /// Earlier entries that no call has taken yet, in the order of their numbers.
    waiting: BTreeMap<Place, VecDeque<Entry>>,
    /// How many calls each place has seen.
    calls: BTreeMap<Place, usize>,
    /// Files that have entries and are no longer in the chart.
    lost_files: BTreeSet<String>,
    clock: Option<Timestamp>,
}

impl Generated {
    /// Prepares an engine's store to replay `previous`. Without this call every value is fresh.
    ///
    /// `clock` is the real time, which dates and renews certificates; [`Host::now`](crate::Host::now) may be that of an
    /// old revision. `files` are the names of the chart's templates: the values of a file that is not among them pass
    /// to matching calls in other files, so that renaming it changes nothing.
    pub fn replay(&mut self, previous: &Self, clock: Timestamp, files: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut numbered: Vec<_> =
            previous.entries.iter().filter_map(|(key, entry)| Some((Place::from_key(key)?, entry))).collect();
        numbered.sort_by(|(a, _), (b, _)| a.cmp(b));
        let mut replay = Replay { clock: Some(clock), ..Replay::default() };
        for ((place, _), entry) in numbered {
            replay.lost_files.insert(place.file.clone());
            replay.waiting.entry(place).or_default().push_back(entry.clone());
        }
        for file in files {
            replay.lost_files.remove(key::within_chart(file.as_ref()));
        }
        *self = Self { entries: BTreeMap::new(), replay };
    }

    /// Takes the store for the next render: the entries that were used since [`Generated::replay`].
    pub fn finish(&mut self) -> Self {
        std::mem::take(self).entries.into()
    }

    pub fn entries(&self) -> &BTreeMap<String, Entry> {
        &self.entries
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

impl From<BTreeMap<String, Entry>> for Generated {
    fn from(entries: BTreeMap<String, Entry>) -> Self {
        Self { entries, replay: Replay::default() }
    }
}

impl PartialEq for Generated {
    fn eq(&self, other: &Self) -> bool {
        self.entries == other.entries
    }
}

impl Eq for Generated {}

impl fmt::Debug for Generated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.entries.iter().map(|(key, entry)| (key, &entry.function))).finish()
    }
}

impl Replay {
    /// Takes the first waiting entry that `fits`: from this place, or else from the same label in a lost file.
    fn take(&mut self, place: &Place, fits: impl Fn(&Entry) -> bool) -> Option<Entry> {
        let elsewhere = self.lost_files.iter().filter_map(|file| place.moved_from(file));
        std::iter::once(place.clone()).chain(elsewhere).find_map(|place| {
            let entries = self.waiting.get_mut(&place)?;
            entries.remove(entries.iter().position(&fits)?)
        })
    }
}

/// A value that has just been made.
pub(crate) struct Made<const N: usize> {
    pub parts: [String; N],
    pub expiry: Option<Expiry>,
}

/// Replays the parts that this call gave before, or else makes them. `make` gets the real time.
pub(crate) fn replay_or_make<const N: usize>(
    call: &Call<'_>,
    function: &str,
    make: impl FnOnce(Timestamp) -> Result<Made<N>, Fault>,
) -> Result<[Str; N], Fault> {
    let place = Place::of(&call.site());
    let surroundings = Surroundings(call.frame.printing_sources());
    let owners = surroundings.owners();
    let store = &mut *call.generated();
    let mut take = |fits: &dyn Fn(&Entry) -> bool| {
        let is_free = |entry: &Entry| {
            entry.owners.iter().all(|owner| owners.contains(owner)) || !surroundings.contain(&entry.owners)
        };
        let own = store.replay.take(&place, |entry| entry.owners == owners && fits(entry));
        own.or_else(|| store.replay.take(&place, |entry| fits(entry) && is_free(entry)))
    };
    let is_same_kind = |entry: &Entry| entry.function == function && entry.parts.len() == N;
    if call.marks().has(Marks::UNKNOWN) {
        // The entry is probably this call's, so the next call with the same label must not get it.
        take(&is_same_kind);
        return Ok(std::array::from_fn(|_| Str::marked(UNKNOWN_STAND_IN, Marks::UNKNOWN | Marks::GENERATED)));
    }

    let arguments = key::encode_arguments(call.args());
    let digest = |parts: &[String]| key::digest(parts.iter().map(String::as_bytes).chain([&arguments[..]]));
    let earlier = take(&|entry| is_same_kind(entry) && (entry.args.is_empty() || entry.args == digest(&entry.parts)));
    let clock = store.replay.clock.unwrap_or_else(|| call.host().now());
    let entry = match earlier.filter(|entry| !entry.expiry.is_some_and(|expiry| expiry.is_due(clock))) {
        Some(entry) => Entry { owners, args: digest(&entry.parts), ..entry },
        None => {
            let Made { parts, expiry } = make(clock)?;
            Entry { function: function.to_owned(), args: digest(&parts), parts: parts.into(), expiry, owners }
        }
    };

    let parts = std::array::from_fn(|index| Str::marked(&entry.parts[index], Marks::GENERATED));
    let calls = store.replay.calls.entry(place.clone()).or_default();
    store.entries.insert(place.key(*calls), entry);
    *calls += 1;
    Ok(parts)
}

/// [`replay_or_make`] for one string that does not expire.
pub(crate) fn text(
    call: &Call<'_>,
    function: &str,
    make: impl FnOnce() -> Result<String, Fault>,
) -> Result<Str, Fault> {
    replay_or_make(call, function, |_| Ok(Made { parts: [make()?], expiry: None })).map(|[text]| text)
}
