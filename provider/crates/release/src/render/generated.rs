//! Carries generated values from one revision to the next. A value belongs to the fields that it lands in.
//!
//! Only a render shows which call fills which field. So the chart is rendered, each earlier value is given to the call
//! that now fills its fields, and the chart is rendered again if that has moved any.

pub mod fields;
mod holding;
mod notices;
mod owners;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};

use davit_chart::generated::{Entry, Generated, Place};
use davit_marks::Marks;
use davit_plan::model::digest;
use davit_plan::model::key::Key;
use davit_plan::model::pin::Pin;
use davit_plan::model::revision::Revision;
use jiff::Timestamp;

use self::fields::{Field, by_place, fields, is_rolling, locate_by_text, steady_key};
use self::owners::{Objects, Owners};

type Entries = BTreeMap<String, Entry>;

/// An idle value is dropped once this many later revisions have made other values of its template idle. Without a
/// limit, a template that fills a new field in every revision would grow the record for ever.
///
/// The count is per template, so that such a template cannot push out the password of a disabled database. It counts
/// revisions and not values, so that a revert finds every value however many one upgrade has removed.
const MAX_IDLE_AGE: u32 = 100;

/// The values of an earlier revision, given to the calls of a first render.
pub struct Handover<'a> {
    earlier: &'a Revision,
    old: Entries,
    owners: Owners,
    /// The store for a second render, unless the first has used the right values.
    pub store: Option<Generated>,
}

impl<'a> Handover<'a> {
    /// `tried` was rendered with the store of `earlier`, by the calls in `drawn`.
    pub fn new(earlier: &'a Revision, tried: &Revision, drawn: &Generated) -> Self {
        let old = locate_by_text(&earlier.generated, earlier.objects_and_hooks()).entries().clone();
        let keys = |it: &Revision| it.objects_and_hooks().map(|object| steady_key(object, &it.generated)).collect();
        let new = in_use(tried);
        let owners = owners::assign(drawn.draws(), &new, &old, &Objects { new: keys(tried), old: keys(earlier) });

        let (mut entries, mut seeds, mut is_right) = (Entries::new(), BTreeMap::new(), true);
        for (key, entry) in new {
            match owners.get(&key) {
                // The seed makes a preview and its apply agree on the new value.
                Some(owner) if is_rolling(&entry) => {
                    seeds.insert(key, digest::plain(&(&old[owner].parts, tried.number)));
                }
                Some(owner) => {
                    is_right &= *owner == key;
                    entries.insert(key, old[owner].clone());
                }
                None if old.get(&key).is_some_and(|other| other.parts == entry.parts) => is_right = false,
                None => drop(entries.insert(key, entry)),
            }
        }
        let store = (!is_right || !seeds.is_empty()).then(|| Generated::from(entries).with_seeds(seeds));
        Self { earlier, old, owners, store }
    }

    /// For a revision that takes no value from `deployed`.
    pub fn nothing_of(deployed: &'a Revision) -> Self {
        Self { earlier: deployed, old: Entries::new(), owners: Owners::new(), store: None }
    }

    pub fn pins(&self, revision: &Revision, digest_key: &str) -> Vec<Pin> {
        self.compare(revision, |comparison| comparison.pins(digest_key))
    }

    pub fn notices(&self, revision: &Revision, held: &[Pin], digest_key: &str) -> notices::Notices {
        let is_regenerated = revision.regenerate != self.earlier.regenerate;
        self.compare(revision, |comparison| comparison.notices(is_regenerated, held, digest_key))
    }

    /// The entries that `revision` uses, and those whose fields may come back: a disabled database may return to its old
    /// volume, and a failed upgrade may be reverted. [`MAX_IDLE_AGE`] limits the latter.
    pub fn with_idle(&self, revision: &Revision) -> Generated {
        let mut entries = in_use(revision);
        let unused = self.unused(&entries);
        let newly_idle = unused.iter().filter(|(_, entry)| !entry.is_idle);
        let aging_files: HashSet<_> = newly_idle.map(|(key, _)| owners::file(key)).collect();
        for (key, entry) in unused {
            let idle_age = entry.idle_age + u32::from(entry.is_idle && aging_files.contains(owners::file(key)));
            if idle_age < MAX_IDLE_AGE {
                // A key ends in a number that tells apart the calls with one label.
                let label = key.rsplit_once(':').map_or(key, |(label, _)| label);
                let others = (entries.len()..).map(|number| format!("{label}:{number}"));
                let free = [key.to_owned()].into_iter().chain(others).find(|key| !entries.contains_key(key));
                entries.extend(free.map(|key| (key, Entry { is_idle: true, idle_age, ..entry })));
            }
        }
        entries.into()
    }

    /// The earlier entries that no call has taken and that could be used again, each without the fields that an entry
    /// of `used` fills now.
    fn unused(&self, used: &Entries) -> Vec<(&str, Entry)> {
        let (mut unused, now) = (Vec::new(), Timestamp::now());
        let taken: HashSet<_> = self.owners.values().collect();
        let filled: HashSet<_> = (used.values())
            .flat_map(|entry| entry.landings.iter().map(|it| (it.place.clone(), entry.class(), entry.turn.clone())))
            .collect();
        for (key, entry) in self.old.iter().filter(|(key, _)| !taken.contains(key)) {
            let is_unplaced = entry.turn.is_none() && entry.landings.is_empty();
            let mut kept = entry.clone();
            kept.landings.retain(|it| !filled.contains(&(it.place.clone(), entry.class(), entry.turn.clone())));
            kept.landings.retain(|it| !fields::only_restarts(&it.place) || !is_rolling(entry));
            if (is_unplaced || !kept.landings.is_empty()) && !entry.expiry.is_some_and(|expiry| expiry.is_due(now)) {
                unused.push((key.as_str(), kept));
            }
        }
        unused
    }

    fn compare<T>(&self, revision: &Revision, judge: impl FnOnce(&RevisionComparison<'_>) -> T) -> T {
        let (earlier, new) = (self.earlier, in_use(revision));
        let now = fields(revision.objects_and_hooks(), Marks::GENERATED, &revision.generated);
        let mut before = fields(earlier.objects_and_hooks(), Marks::HIDDEN, &earlier.generated);
        // A field that the chart filled from a `lookup` of its own object counts as generated too, because charts keep
        // a generated password that way.
        let looked_up: HashMap<_, _> = earlier.lookups.values().map(|it| (Key::of(&it.value), &it.value)).collect();
        before.retain(|field| {
            let live = looked_up.get(&field.object.key).and_then(|live| live.pointer(field.pointer));
            field.marks.has(Marks::GENERATED) || live == Some(field.value)
        });
        let mut landed: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (key, entry) in &new {
            entry.landings.iter().for_each(|landing| landed.entry(&landing.place).or_default().push(key.as_str()));
        }
        let (fields, old_fields) = (by_place(&now), by_place(&before));
        judge(&RevisionComparison { new: &new, old: &self.old, owners: &self.owners, landed, fields, old_fields })
    }
}

fn in_use(revision: &Revision) -> Entries {
    let entries = revision.generated.entries().iter().filter(|(_, entry)| !entry.is_idle);
    entries.map(|(key, entry)| (key.clone(), entry.clone())).collect()
}

/// The generated values and their fields, in a revision and in the one before it.
struct RevisionComparison<'a> {
    new: &'a Entries,
    old: &'a Entries,
    owners: &'a Owners,
    /// The keys of the new entries in each field.
    landed: BTreeMap<&'a Place, Vec<&'a str>>,
    fields: BTreeMap<&'a Place, &'a Field<'a>>,
    old_fields: BTreeMap<&'a Place, &'a Field<'a>>,
}

impl RevisionComparison<'_> {
    fn predecessor(&self, key: &str) -> Option<&Entry> {
        self.old.get(self.owners.get(key)?)
    }
}
