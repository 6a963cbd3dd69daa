//! Compares the fields that a manifest sets with a live object.
//!
//! Right after an apply, every difference is the server's doing: a default, another spelling, a mutating webhook.
//! Those are kept as a [`Baseline`], and only a difference that is not in it is drift.

use std::collections::BTreeMap;

use davit_marks::{Marked, Marks, child, segments};
use davit_readiness::fields::is_blank;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::model::additions::{Addition, additions, is_guarded};
use crate::model::claims;
use crate::model::digest;
use crate::model::key::Key;
use crate::model::managers::{self, Manager, Owned, descend, key_part};
use crate::model::named_path::is_within;
use crate::model::replicas::{self, Count, Scaling};
use crate::model::selector::FieldPath;

/// A field of the manifest that the live object does not have as written.
#[derive(Clone, PartialEq, Serialize)]
pub struct Difference {
    /// The field's place in the manifest.
    pub pointer: String,
    pub live: Option<Value>,
    /// Those who own the live field.
    pub managers: Vec<Manager>,
}

// The live value may be a secret.
impl std::fmt::Debug for Difference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Difference").field("pointer", &self.pointer).finish_non_exhaustive()
    }
}

/// Digests of the server's own values, for the fields where they differed from the manifest.
///
/// A key that is no JSON pointer stands for an addition that was there from the start, or an entry from admission.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline(BTreeMap<String, String>);

/// The key by which a workload's baseline tells that it lists the additions of its time.
const COUNTS_ADDITIONS: &str = "additions";
const POD_SPEC: &str = "/spec/template/spec";

impl Baseline {
    /// Whether an addition calls for a repair. One that an earlier davit has accepted must not restart pods now.
    pub fn counts_additions(&self, manifest: &Value) -> bool {
        !is_guarded(manifest, POD_SPEC) || self.0.contains_key(COUNTS_ADDITIONS)
    }

    pub fn of(manifest: &Value, applied: &Value, digest_key: &str) -> Self {
        let mut baseline = Self::default();
        baseline.absorb(manifest, applied, digest_key, |_| true);
        baseline.0.extend(is_guarded(manifest, POD_SPEC).then(|| (COUNTS_ADDITIONS.into(), String::new())));
        baseline
    }

    /// Also accepts those of the present differences for which `is_accepted` holds.
    pub fn absorb(
        &mut self,
        manifest: &Value,
        live: &Value,
        digest_key: &str,
        is_accepted: impl Fn(&Difference) -> bool,
    ) {
        let accepted = differences(manifest, live).into_iter().filter(&is_accepted);
        self.0.extend(accepted.map(|found| (found.pointer, fingerprint(digest_key, found.live.as_ref()))));
        let added = additions(manifest, live).into_iter().filter(|it| it.is_by_hand() && is_accepted(&it.into()));
        self.0.extend(added.map(|addition| (addition_key(&addition, digest_key), String::new())));
    }

    /// Notes the entries that admission has added to the manifest's lists. `is_sent` tells those that the apply carried.
    pub fn note_admitted(
        &mut self,
        manifest: &Value,
        applied: &Value,
        digest_key: &str,
        is_sent: impl Fn(&Value) -> bool,
    ) {
        let found = differences(manifest, applied);
        let entries = found.iter().filter_map(|it| extra_entries(manifest.pointer(&it.pointer)?, it.live.as_ref()));
        self.0.extend(
            entries
                .flatten()
                .filter(|entry| !is_sent(entry))
                .map(|entry| (entry_key(&entry, digest_key), String::new())),
        );
    }

    pub fn is_admitted(&self, entry: &Value, digest_key: &str) -> bool {
        self.0.contains_key(&entry_key(entry, digest_key))
    }

    /// What people have added to `live` since, and an apply is to remove.
    pub fn additions_to<'a>(
        &self,
        manifest: &Value,
        live: &'a Value,
        digest_key: &str,
        tolerance: &Tolerance,
    ) -> Vec<Addition<'a>> {
        let mut found = additions(manifest, live);
        found.retain(|it| {
            it.is_by_hand() && !self.0.contains_key(&addition_key(it, digest_key)) && !tolerance.ignores_addition(it)
        });
        found
    }

    /// Whether the field was already so right after the apply.
    pub fn accepts(&self, difference: &Difference, digest_key: &str) -> bool {
        self.0.get(&difference.pointer).is_some_and(|known| *known == fingerprint(digest_key, difference.live.as_ref()))
    }

    /// The fields that `manifest` gives a value and that the server has left out of `live`, as unknown to its schema.
    pub fn left_out(&self, manifest: &Value, live: &Value) -> Vec<String> {
        // The server also leaves out what equals a field's zero value.
        let is_set = |pointer: &str| {
            manifest.pointer(pointer).is_some_and(|it| !is_within(it, &Value::Null) && *it != false && *it != 0)
        };
        if !self.0.keys().any(|pointer| is_set(pointer)) {
            return Vec::new();
        }
        let absent = differences(manifest, live).into_iter().filter(|it| it.live.is_none()).map(|it| it.pointer);
        absent.filter(|pointer| self.0.contains_key(pointer) && is_set(pointer)).collect()
    }

    /// Has the field count as drift again.
    pub fn forget(&mut self, pointer: &str) {
        self.0.remove(pointer);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<&Addition<'_>> for Difference {
    fn from(addition: &Addition) -> Self {
        Self { pointer: addition.pointer.clone(), live: Some(addition.shown()), managers: addition.managers.clone() }
    }
}

fn addition_key(addition: &Addition, digest_key: &str) -> String {
    format!("added {}", &digest::keyed(digest_key, &addition.identity())[..12])
}

fn entry_key(entry: &Value, digest_key: &str) -> String {
    format!("admitted {}", fingerprint(digest_key, Some(entry)))
}

fn fingerprint(digest_key: &str, live: Option<&Value>) -> String {
    digest::keyed(digest_key, &live)[..12].to_owned()
}

/// What decides whether a differing field is left as it is.
#[derive(Clone, Default)]
pub struct Tolerance {
    pub ignored: Vec<FieldPath>,
    pub scaling: Scaling,
}

impl Tolerance {
    pub fn ignores(&self, difference: &Difference) -> bool {
        self.ignored.iter().any(|path| path.covers(&difference.pointer))
    }

    /// An ignored field may lie within the addition, as one variable does in a new `env`.
    pub fn ignores_addition(&self, addition: &Addition) -> bool {
        let overlaps = |path: &FieldPath, pointer| {
            path.0.iter().zip(segments(pointer)).all(|(own, step)| own == "*" || *own == step)
        };
        self.ignored.iter().any(|path| overlaps(path, &addition.pointer) || overlaps(path, &addition.pointer_in_live))
    }

    /// Whether the field of `object` is a controller's to set, although the manifest names it.
    pub fn yields(&self, manifest: &Value, object: &Value, difference: &Difference) -> bool {
        let Difference { pointer, live, managers } = difference;
        let mut others = managers.iter().filter(|manager| !manager.is_installer());
        let wanted = manifest.pointer(pointer).unwrap_or(&Value::Null);
        if pointer == replicas::POINTER {
            replicas::count(manifest, object, self.scaling) != Count::AsWritten
        } else if pointer == claims::SIZE && Key::of(manifest).is_claim() {
            claims::has_outgrown(object, manifest)
        } else if live.as_ref().is_none_or(is_blank) {
            false
        } else if pointer.ends_with("/caBundle") {
            // Charts hold the place with "" or an encoded newline, where an old schema demanded a value.
            wanted.as_str().is_some_and(|bundle| bundle.len() < 100) && others.next().is_some()
        } else {
            // Emptying a credential that someone filled in would do more harm than keeping it.
            let is_secret = Key::of(manifest).is("", "Secret");
            is_blank(wanted) && others.any(|manager| is_secret || !is_by_hand(manager, manifest, pointer))
        }
    }
}

/// The fields that someone changed since `baseline` was taken, and that the next apply would set again.
pub fn drift(
    manifest: &Value,
    live: &Value,
    baseline: &Baseline,
    digest_key: &str,
    tolerance: &Tolerance,
) -> Vec<Difference> {
    let mut found = differences(manifest, live);
    found.retain(|difference| {
        let is_due = difference.pointer == replicas::POINTER && replicas::is_due(manifest, live, tolerance.scaling);
        (is_due || !baseline.accepts(difference, digest_key))
            && !tolerance.ignores(difference)
            && !tolerance.yields(manifest, live, difference)
            && !only_appends(manifest, difference)
    });
    if baseline.counts_additions(manifest) {
        found.extend(baseline.additions_to(manifest, live, digest_key, tolerance).iter().map(Difference::from));
    }
    found
}

/// The entries of the live list besides those that were `written`, if it still has all of those in their order.
pub fn extra_entries(written: &Value, live: Option<&Value>) -> Option<Vec<Value>> {
    let mut written = written.as_array()?.iter().peekable();
    let is_extra = |entry: &&Value| written.next_if(|next| is_within(next, entry)).is_none();
    let extra: Vec<_> = live?.as_array()?.iter().filter(is_extra).cloned().collect();
    (written.peek().is_none() && !extra.is_empty()).then_some(extra)
}

fn is_by_hand(manager: &Manager, manifest: &Value, pointer: &str) -> bool {
    if is_guarded(manifest, pointer) { manager.may_be_person() } else { manager.is_person() }
}

pub fn is_by_controller(manifest: &Value, Difference { pointer, managers, .. }: &Difference) -> bool {
    !managers.iter().any(|it| is_by_hand(it, manifest, pointer)) && managers.iter().any(|it| !it.is_installer())
}

/// Whether a controller has added entries to a list, and left the manifest's as they are.
fn only_appends(manifest: &Value, difference: &Difference) -> bool {
    let has_extra = |written| extra_entries(written, difference.live.as_ref()).is_some();
    is_by_controller(manifest, difference) && manifest.pointer(&difference.pointer).is_some_and(has_extra)
}

/// The manifest with the live values of `differences` in place of its own.
pub fn overlay(manifest: &Marked, differences: &[Difference]) -> Marked {
    let mut seen = manifest.clone();
    // Backwards, so that a removed list item does not move those still to be visited.
    for Difference { pointer, live, .. } in differences.iter().rev() {
        // The live part may hold the same secret in another place.
        let marks = seen.within(pointer);
        match (live, seen.value.pointer_mut(pointer)) {
            (Some(live), Some(place)) => {
                *place = live.clone();
                seen.mark(pointer, marks.without(Marks::UNKNOWN));
            }
            (Some(added), None) => insert(&mut seen.value, pointer, added.clone()),
            (None, _) => seen.remove_at(pointer),
        }
    }
    seen
}

/// Adds a field to its map, or an entry to the end of its list.
pub(crate) fn insert(object: &mut Value, pointer: &str, value: Value) {
    let parent = pointer.rsplit_once('/').and_then(|(parent, _)| object.pointer_mut(parent));
    match parent.zip(segments(pointer).last()) {
        Some((Value::Array(items), _)) => items.push(value),
        Some((Value::Object(fields), name)) => drop(fields.insert(name, value)),
        _ => {}
    }
}

/// Every field of `manifest` that `live` lacks or has otherwise, in the manifest's order.
pub fn differences(manifest: &Value, live: &Value) -> Vec<Difference> {
    let owners = managers::field_sets(live);
    let sets: Vec<Owned> = owners.iter().map(|(manager, set)| (manager, *set)).collect();
    let mut walk = Walk::default();
    for (name, wanted) in manifest.as_object().into_iter().flatten() {
        if name != "apiVersion" {
            walk.field(name, wanted, live.get(name), &sets, false);
        }
    }
    walk.found
}

#[derive(Default)]
struct Walk {
    pointer: String,
    found: Vec<Difference>,
}

impl Walk {
    fn field(&mut self, name: &str, wanted: &Value, live: Option<&Value>, sets: &[Owned], in_atom: bool) {
        if live == Some(wanted) {
            return;
        }
        let below = if in_atom { sets.to_vec() } else { descend(sets, &format!("f:{name}")) };
        let known = self.found.len();
        self.step(name, wanted, live, &below, in_atom);
        // A selector or a list of rules is one value, so what a person adds inside it changes what the chart set.
        let is_taken_whole = |(manager, set): &Owned| manager.is_person() && is_blank(set);
        let is_composite = wanted.is_object() || wanted.is_array();
        if !in_atom
            && is_composite
            && self.found.len() == known
            && !below.is_empty()
            && below.iter().all(is_taken_whole)
        {
            let managers = below.iter().map(|(manager, _)| (*manager).clone()).collect();
            self.found.push(Difference { pointer: child(&self.pointer, name), live: live.cloned(), managers });
        }
    }

    fn step(&mut self, step: &str, wanted: &Value, live: Option<&Value>, sets: &[Owned], in_atom: bool) {
        let length = self.pointer.len();
        self.pointer.push_str(&child("", step));
        match (wanted, live) {
            (Value::Object(wanted), Some(Value::Object(fields))) => {
                let is_atom =
                    !in_atom && !wanted.is_empty() && !sets.is_empty() && sets.iter().all(|(_, set)| is_blank(set));
                // A selector with one more label selects something else.
                if is_atom
                    && fields.keys().any(|name| !wanted.contains_key(name))
                    && fields.values().all(Value::is_string)
                {
                    self.differs(live, sets);
                } else {
                    wanted
                        .iter()
                        .for_each(|(name, part)| self.field(name, part, fields.get(name), sets, in_atom || is_atom));
                }
            }
            // Naming each lost key keeps the others out of it, and a secret's keys apart.
            (Value::Object(wanted), None) => {
                wanted.iter().for_each(|(name, part)| self.step(name, part, None, &[], in_atom))
            }
            (Value::Array(wanted), Some(live @ Value::Array(_))) => self.list(wanted, live, sets, in_atom),
            (Value::Number(wanted), Some(Value::Number(live))) if wanted.as_f64() == live.as_f64() => {}
            (Value::Null, _) => {}
            _ if live == Some(wanted) => {}
            _ => self.differs(live, sets),
        }
        self.pointer.truncate(length);
    }

    fn list(&mut self, wanted: &[Value], live: &Value, sets: &[Owned], in_atom: bool) {
        let present = live.as_array().map_or(&[][..], Vec::as_slice);
        let members = || sets.iter().filter(|_| !in_atom).filter_map(|(_, set)| set.as_object()).flat_map(Map::keys);
        let keys: Vec<(&String, Map<String, Value>)> = members()
            .filter_map(|member| Some((member, serde_json::from_str(member.strip_prefix("k:")?).ok()?)))
            .collect();
        if let Some((_, sample)) = keys.first() {
            // The server merges this list by key, so order and other managers' items do not count.
            for (index, item) in wanted.iter().enumerate() {
                let agrees = |other: &&Value| {
                    sample
                        .keys()
                        .all(|name| key_part(item, name).is_none_or(|part| key_part(other, name) == Some(part)))
                };
                let Some(twin) = present.iter().find(agrees) else {
                    self.lost(index);
                    continue;
                };
                let member = keys.iter().find(|(_, key)| key.iter().all(|(name, part)| twin.get(name) == Some(part)));
                let below = member.map(|(member, _)| descend(sets, member)).unwrap_or_default();
                self.step(&index.to_string(), item, Some(twin), &below, below.iter().all(|(_, set)| is_blank(set)));
            }
        } else if members().any(|member| member.starts_with("v:")) {
            (0..wanted.len()).filter(|index| !present.contains(&wanted[*index])).for_each(|index| self.lost(index));
        } else if wanted.len() == present.len() {
            for (index, (item, twin)) in wanted.iter().zip(present).enumerate().filter(|(_, (item, twin))| item != twin)
            {
                self.step(&index.to_string(), item, Some(twin), sets, true);
            }
        } else {
            self.differs(Some(live), sets);
        }
    }

    fn lost(&mut self, index: usize) {
        self.found.push(Difference { pointer: format!("{}/{index}", self.pointer), live: None, managers: Vec::new() });
    }

    fn differs(&mut self, live: Option<&Value>, sets: &[Owned]) {
        let managers = sets.iter().map(|(manager, _)| (*manager).clone()).collect();
        self.found.push(Difference { pointer: self.pointer.clone(), live: live.cloned(), managers });
    }
}

#[cfg(test)]
mod tests;
