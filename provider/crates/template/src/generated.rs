//! Generated values: made once from the system's secure source, then replayed by every later render.
//!
//! ```
//! use davit_template::generated::Generated;
//! use davit_template::{Engine, Offline, Value};
//!
//! let render = |previous: &Generated| {
//!     let mut engine = Engine::new();
//!     engine.add("demo/secret.yaml", "password: {{ randAlphaNum 16 }}")?;
//!     engine.generated().replay(previous, jiff::Timestamp::now());
//!     let text = engine.render("demo/secret.yaml", &Value::Nil, &Offline::default())?;
//!     let used = engine.generated().finish();
//!     Ok::<_, davit_template::Error>((text, used))
//! };
//! let (first, used) = render(&Generated::default())?;
//! let (second, used_again) = render(&used)?;
//! assert!(first == second && used == used_again);
//! # Ok::<(), davit_template::Error>(())
//! ```

mod entry;
mod key;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

use davit_marks::Marks;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::entry::{Class, Entry, Expiry, Landing, Place, Share, Turn, name_rank};
use self::key::Label;
pub use self::key::short_digest;
use crate::{Call, Fault, Str, UNKNOWN_STAND_IN, Value};

/// The generated values of a release. Its JSON form, an object of [`Entry`] by key, is stored in clusters and so never
/// changes meaning. A key is `file:label:number`, where the label is a digest and the number tells apart calls with
/// one label.
///
/// A call gets the entry under its key. That is right for the chart and values that made the store. For any others,
/// the caller first moves each entry to the key of the call that now fills the entry's fields.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Generated {
    entries: BTreeMap<String, Entry>,
    /// By key, what the random calls without an entry draw from in place of the system's source.
    #[serde(skip)]
    seeds: BTreeMap<String, String>,
    #[serde(skip)]
    draws: Vec<Draw>,
    #[serde(skip)]
    replay: Replay,
}

/// One call of a render. Its position among the others is the number that [`Marks::origins`] gives.
#[derive(Clone)]
pub struct Draw {
    pub key: String,
    /// Whether the chart knows the value by a variable alone, and not by the field that it prints it in.
    pub is_variable: bool,
}

/// The state of a render in progress.
#[derive(Clone, Default)]
struct Replay {
    /// Earlier entries that no call has taken yet.
    waiting: BTreeMap<String, Entry>,
    /// How many calls each label has seen.
    calls: BTreeMap<Label, usize>,
    clock: Option<Timestamp>,
}

impl Generated {
    /// Prepares an engine's store to replay `previous`. Without this call every value is fresh.
    ///
    /// `clock` is the real time, which dates and renews certificates; [`Host::now`](crate::Host::now) may be that of an
    /// old revision.
    pub fn replay(&mut self, previous: &Self, clock: Timestamp) {
        let replay = Replay { waiting: previous.entries.clone(), calls: BTreeMap::new(), clock: Some(clock) };
        *self = Self { seeds: previous.seeds.clone(), replay, ..Self::default() };
    }

    /// Takes the store for the next render: the entries that were used since [`Generated::replay`].
    pub fn finish(&mut self) -> Self {
        let Self { entries, draws, .. } = std::mem::take(self);
        Self { entries, draws, ..Self::default() }
    }

    pub fn with_seeds(self, seeds: BTreeMap<String, String>) -> Self {
        Self { seeds, ..self }
    }

    pub fn entries(&self) -> &BTreeMap<String, Entry> {
        &self.entries
    }

    /// The calls of the render that gave this store.
    pub fn draws(&self) -> &[Draw] {
        &self.draws
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

impl From<BTreeMap<String, Entry>> for Generated {
    fn from(entries: BTreeMap<String, Entry>) -> Self {
        Self { entries, ..Self::default() }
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

/// What a value is made with.
pub(crate) struct Supplies {
    /// The real time.
    pub now: Timestamp,
    pub seed: Option<String>,
}

/// A value that has just been made.
pub(crate) struct Made<const N: usize> {
    pub parts: [String; N],
    pub expiry: Option<Expiry>,
}

/// Replays the parts that this call gave before, or else makes them.
pub(crate) fn replay_or_make<const N: usize>(
    call: &Call<'_>,
    function: &str,
    make: impl FnOnce(Supplies) -> Result<Made<N>, Fault>,
) -> Result<[Str; N], Fault> {
    let ((label, is_variable), class) = (Label::of(&call.site()), Class::of(function));
    let store = &mut *call.generated();
    let calls = store.replay.calls.entry(label.clone()).or_default();
    let key = label.key(*calls);
    *calls += 1;
    if call.marks().has(Marks::UNKNOWN) {
        return Ok(std::array::from_fn(|_| Str::marked(UNKNOWN_STAND_IN, Marks::UNKNOWN | Marks::GENERATED)));
    }

    let salted = |arguments: &[Value], parts: &[String]| {
        key::digest(parts.iter().map(String::as_bytes).chain([&key::encode_arguments(arguments)[..]]))
    };
    let but_days: Vec<_> = call.args().iter().filter(|argument| !matches!(argument, Value::Int(..))).cloned().collect();
    let subject = |parts: &[String]| if class.is_certificate() { salted(&but_days, parts) } else { String::new() };
    let now = store.replay.clock.unwrap_or_else(|| call.host().now());
    let holds = |entry: &Entry| {
        let is_for_these_arguments = entry.args.is_empty()
            || entry.args == salted(call.args(), &entry.parts)
            || (class.is_certificate() && entry.subject == subject(&entry.parts));
        (entry.class() == class && entry.parts.len() == N)
            && (class.is_random() || is_for_these_arguments)
            && !entry.expiry.is_some_and(|expiry| expiry.is_due(now))
    };
    let (parts, expiry) = match store.replay.waiting.remove(&key).filter(holds) {
        Some(entry) => (entry.parts, entry.expiry),
        None => make(Supplies { now, seed: store.seeds.remove(&key) }).map(|made| (made.parts.into(), made.expiry))?,
    };

    let result = std::array::from_fn(|index| Str::marked(&parts[index], Marks::generated(store.draws.len())));
    let (args, subject, turn) = (salted(call.args(), &parts), subject(&parts), Some(call.frame.turn()));
    let entry = Entry { function: function.to_owned(), args, subject, parts, expiry, turn, ..Entry::default() };
    store.entries.insert(key.clone(), entry);
    store.draws.push(Draw { key, is_variable });
    Ok(result)
}

/// [`replay_or_make`] for one string that does not expire. `make` gets the call's seed, if it has one.
pub(crate) fn text(
    call: &Call<'_>,
    function: &str,
    make: impl FnOnce(Option<String>) -> Result<String, Fault>,
) -> Result<Str, Fault> {
    replay_or_make(call, function, |supplies| Ok(Made { parts: [make(supplies.seed)?], expiry: None }))
        .map(|[text]| text)
}
