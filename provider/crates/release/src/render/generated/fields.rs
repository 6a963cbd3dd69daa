//! Finds the fields that generated values land in.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use davit_chart::generated::{Entry, Generated, Landing, Place, Share, name_rank, short_digest};
use davit_marks::{Marks, SHORTEST_SECRET, child, segments};
use davit_plan::model::key::Key;
use davit_plan::model::object::Object;
use davit_plan::model::pin::decoded;
use serde_json::Value;

/// How many lines before a value are kept as clues.
const MOST_CLUES: usize = 6;

pub struct Field<'a> {
    pub object: &'a Object,
    pub pointer: &'a str,
    pub value: &'a Value,
    pub marks: Marks,
    pub place: Place,
}

impl Field<'_> {
    /// The field's text, and what that stands for if it is base64.
    fn texts(&self) -> Vec<String> {
        let text = self.value.as_str().map_or_else(|| self.value.to_string(), str::to_owned);
        std::iter::successors(Some(text), |text| decoded(text).filter(|_| !text.is_empty())).collect()
    }
}

/// The fields of `objects` that have one of the marks `wanted`.
pub fn fields<'a>(objects: impl Iterator<Item = &'a Object>, wanted: Marks, generated: &Generated) -> Vec<Field<'a>> {
    let mut fields = Vec::new();
    for object in objects.filter(|object| object.manifest.within("").has(wanted)) {
        let name = steady_key(object, generated);
        for (pointer, &marks) in object.manifest.marks.iter().filter(|(_, marks)| marks.has(wanted)) {
            let Some(value) = object.manifest.value.pointer(pointer) else { continue };
            let place = Place { object: name.clone(), field: steady_pointer(object, pointer) };
            fields.push(Field { object, pointer, value, marks, place });
        }
    }
    fields
}

/// The fields by their place, without the places that several fields with different values share. A hook that is
/// rendered for several events counts once.
pub fn by_place<'a>(fields: &'a [Field<'a>]) -> BTreeMap<&'a Place, &'a Field<'a>> {
    let (mut found, mut shared) = (BTreeMap::new(), HashSet::new());
    for field in fields {
        if found.insert(&field.place, field).is_some_and(|other| other.value != field.value) {
            shared.insert(&field.place);
        }
    }
    found.retain(|place, _| !shared.contains(place));
    found
}

/// The object's key with `*` for the generated parts of its name, so that the key is the same in every render.
pub fn steady_key(object: &Object, generated: &Generated) -> String {
    let mut key = object.key.clone();
    if object.manifest.at("/metadata/name").has(Marks::GENERATED) {
        let spelt = generated.entries().values().flat_map(spellings).filter(|text| text.len() >= SHORTEST_SECRET);
        key.name = spelt.fold(key.name, |name, text| name.replace(&text, "*"));
        if !key.name.contains('*') {
            key.name = "*".into();
        }
    }
    key.to_string()
}

fn steady_pointer(object: &Object, pointer: &str) -> String {
    let (mut walked, mut steady, mut part) = (String::new(), String::new(), &object.manifest.value);
    for step in segments(pointer) {
        walked = child(&walked, &step);
        let Some(item) = part.as_array().and_then(|items| items.get(step.parse::<usize>().ok()?)) else {
            (steady, part) = (child(&steady, &step), &part[&step]);
            continue;
        };
        let is_steady = |name: &str| !object.manifest.at(&child(&walked, name)).has(Marks::GENERATED);
        let fields = item.as_object().into_iter().flatten().filter(|(name, _)| is_steady(name));
        let name = fields.filter_map(|(name, value)| Some((name_rank(name)?, value.as_str()?))).min();
        (steady, part) = (child(&steady, name.map_or("*", |(_, name)| name)), item);
    }
    steady
}

/// The ways in which a value may show. Charts often change the case of a random text.
fn spellings(entry: &Entry) -> impl Iterator<Item = String> {
    let parts = entry.parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty());
    parts.flat_map(|part| [part.to_owned(), part.to_lowercase(), part.to_uppercase(), STANDARD.encode(part)])
}

/// The entries of a render, each with the fields that are derived from its value.
pub fn locate<'a>(drawn: &Generated, objects: impl Iterator<Item = &'a Object>) -> BTreeMap<String, Entry> {
    let mut entries = drawn.entries().clone();
    for field in fields(objects, Marks::GENERATED, drawn) {
        let keys: Vec<_> = field.marks.origins().iter().filter_map(|number| drawn.draws().get(*number)).collect();
        let share = match (field.marks.has(Marks::BLENDED), field.marks.has(Marks::PARTIAL)) {
            (true, _) => Share::Blended,
            (false, true) => Share::Part,
            (false, false) => Share::Whole,
        };
        land(&mut entries, &keys.iter().map(|draw| draw.key.as_str()).collect::<Vec<_>>(), &field, share);
    }
    entries
}

/// Finds the fields of entries that an older record stored without any, by searching the objects for their values.
pub fn locate_by_text<'a>(stored: &Generated, objects: impl Iterator<Item = &'a Object>) -> Generated {
    let unplaced = stored.entries().iter().filter(|(_, entry)| entry.turn.is_none() && entry.landings.is_empty());
    let spelt: HashMap<String, &str> =
        unplaced.flat_map(|(key, entry)| spellings(entry).map(move |text| (text, key.as_str()))).collect();
    let mut entries = stored.entries().clone();
    for field in fields(objects.filter(|_| !spelt.is_empty()), Marks::GENERATED, stored) {
        let texts = field.texts();
        if let Some(key) = texts.iter().find_map(|text| spelt.get(text.trim())) {
            land(&mut entries, &[key], &field, Share::Whole);
            continue;
        }
        let shows = |value: &str| value.len() >= SHORTEST_SECRET && texts.iter().any(|text| text.contains(value));
        let mut keys: Vec<_> = spelt.iter().filter(|(value, _)| shows(value)).map(|(_, key)| *key).collect();
        keys.sort_unstable();
        keys.dedup();
        let share = if texts.iter().any(|text| is_made_of(text, &spelt)) { Share::Whole } else { Share::Part };
        land(&mut entries, &keys, &field, share);
    }
    entries.into()
}

/// Whether `text` is nothing but generated values, one after the other.
fn is_made_of(text: &str, spelt: &HashMap<String, &str>) -> bool {
    let first_length = |rest: &str| spelt.keys().filter(|value| rest.starts_with(*value)).map(String::len).max();
    std::iter::successors(Some(text.trim()), |rest| Some(&rest[first_length(rest)?..])).any(str::is_empty)
}

/// Adds `field` to the entries under `keys`, which are all that land in it.
fn land(entries: &mut BTreeMap<String, Entry>, keys: &[&str], field: &Field<'_>, share: Share) {
    let mut clues = HashMap::new();
    for text in field.texts() {
        let find = |key: &str| spellings(entries.get(key)?).find_map(|it| text.find(&it).map(|at| at..at + it.len()));
        let mut seen: Vec<(Range<usize>, &str)> = keys.iter().filter_map(|key| Some((find(key)?, *key))).collect();
        seen.sort_by_key(|(range, _)| range.start);
        let mut done = 0;
        for (range, key) in seen {
            clues.insert(key, clues_in(&text[done.min(range.start)..range.start], done > 0));
            done = range.end;
        }
    }
    for key in keys {
        let Some(entry) = entries.get_mut(*key) else { continue };
        if entry.landings.iter().all(|landing| landing.place != field.place) {
            entry.landings.push(Landing {
                place: field.place.clone(),
                share,
                clues: clues.remove(key).unwrap_or_default(),
            });
        }
    }
}

/// `before` reaches from the start of the text, or from the value before, up to a value.
fn clues_in(before: &str, follows_a_value: bool) -> Vec<String> {
    // The rest of the other value's line says nothing about this one.
    let own = before.split_once('\n').filter(|_| follows_a_value).map_or(before, |(_, rest)| rest);
    let lines = own.rsplit('\n').map(|line| line.trim_matches(|letter: char| !letter.is_alphanumeric()));
    let lines = lines.enumerate().filter(|(distance, line)| *distance == 0 || !line.is_empty());
    lines.take(MOST_CLUES).map(|(_, line)| short_digest([line])).collect()
}

pub fn key_of(place: &Place) -> Option<Key> {
    Key::try_from(place.object.clone()).ok()
}

/// Whether a change of this field does no more than restart pods, or name a Job or a Pod.
pub fn only_restarts(place: &Place) -> bool {
    let field = place.field.to_lowercase();
    let of_pods = ["template/metadata/", "/podmetadata/", "/podannotations/", "/podlabels/"];
    of_pods.iter().any(|part| field.contains(part)) && !field.contains("claimtemplate")
        || (field.starts_with("/metadata/") && key_of(place).is_some_and(|key| key.runs()))
}

/// Whether the chart uses the value only to restart pods or to run a Job again, so that it must be new in each
/// revision. A password that is drawn only for the checksum of a Secret does not count, because the checksum must stay
/// the same while the Secret does.
pub fn is_rolling(entry: &Entry) -> bool {
    let rolls = |it: &Landing| only_restarts(&it.place) && (it.share != Share::Blended || !it.clues.is_empty());
    entry.class().is_random() && !entry.landings.is_empty() && entry.landings.iter().all(rolls)
}
