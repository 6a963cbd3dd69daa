//! Decides which earlier value each call of a render gets: the one that its fields held.

use std::collections::{BTreeMap, HashMap, HashSet};

use davit_chart::generated::{Class, Draw, Entry, Landing, Place, Share, Turn};

use super::fields::key_of;

type Entries = BTreeMap<String, Entry>;
/// The key of the earlier entry, by the key of the call that gets it.
pub type Owners = BTreeMap<String, String>;

/// One value in one field.
#[derive(Clone, Copy)]
struct ValueInField<'a> {
    key: &'a str,
    turn: Option<&'a Turn>,
    landing: &'a Landing,
}

impl ValueInField<'_> {
    fn label(&self) -> &str {
        self.key.rsplit(':').nth(1).unwrap_or_default()
    }

    fn number(&self) -> usize {
        self.key.rsplit(':').next().and_then(|number| number.parse().ok()).unwrap_or_default()
    }
}

/// The values of one class in one field, now and before.
#[derive(Default)]
struct Group<'a> {
    new: Vec<ValueInField<'a>>,
    old: Vec<ValueInField<'a>>,
}

/// The keys of the objects of both renders, without the generated parts of their names.
pub struct Objects {
    pub new: HashSet<String>,
    pub old: HashSet<String>,
}

/// `new` holds the entries of `draws`. The matching rules run from the most reliable to the least, and each assigns
/// only the calls that have no value yet.
pub fn assign(draws: &[Draw], new: &Entries, old: &Entries, objects: &Objects) -> Owners {
    let groups = groups(new, old);
    let mut owners = Owners::new();
    for group in groups.values() {
        if let ([new], [old]) = (&group.new[..], &group.old[..])
            && [new, old].iter().all(|it| it.landing.share == Share::Whole)
        {
            owners.entry(new.key.into()).or_insert_with(|| old.key.into());
        }
    }
    for group in groups.values() {
        let mut turns: BTreeMap<_, Group<'_>> = BTreeMap::new();
        group.new.iter().for_each(|it| turns.entry(it.turn).or_default().new.push(*it));
        group.old.iter().for_each(|it| turns.entry(it.turn).or_default().old.push(*it));
        turns.values().for_each(|turn| turn.pair(&mut owners));
    }
    groups.values().for_each(|group| group.pair(&mut owners));

    let taken: HashSet<String> = owners.values().cloned().collect();
    let files_in_use: HashSet<_> = taken.iter().map(|key| file(key)).collect();
    for Draw { key, is_variable } in draws {
        let Some((now, before)) = new.get(key).zip(old.get(key)) else { continue };
        // If the record does not say which loop item a value was for, an equal key may now belong to another item,
        // because the key may hold only the item's position.
        let is_same_turn = match &before.turn {
            Some(_) => before.turn == now.turn,
            None => {
                before.landings.is_empty() || now.turn == Some(Turn::default()) || !files_in_use.contains(file(key))
            }
        };
        let is_free = !taken.contains(key) && before.class() == now.class() && is_same_turn;
        if is_free && (before.landings.is_empty() || is_renamed(now, before, *is_variable, objects)) {
            owners.entry(key.clone()).or_insert_with(|| key.clone());
        }
    }
    owners
}

/// The template that holds the call with this key.
pub fn file(key: &str) -> &str {
    key.rsplitn(3, ':').last().unwrap_or_default()
}

fn groups<'a>(new: &'a Entries, old: &'a Entries) -> BTreeMap<(&'a Place, Class), Group<'a>> {
    let mut groups: BTreeMap<_, Group<'_>> = BTreeMap::new();
    for (entries, is_new) in [(new, true), (old, false)] {
        for (key, entry) in entries {
            for landing in &entry.landings {
                let group = groups.entry((&landing.place, entry.class())).or_default();
                let side = if is_new { &mut group.new } else { &mut group.old };
                side.push(ValueInField { key, turn: entry.turn.as_ref(), landing });
            }
        }
    }
    groups
}

/// Whether the call's field, or the object that holds it, has been renamed since the last render.
fn is_renamed(now: &Entry, before: &Entry, is_variable: bool, objects: &Objects) -> bool {
    let kind = |place: &Place| key_of(place).map(|key| key.kind);
    let replaces = |new: &Place, old: &Place| {
        let is_new_object = !objects.old.contains(&new.object) && !objects.new.contains(&old.object);
        // A field's own name is part of the call's key, unless the chart knows the value by a variable.
        (is_new_object && new.field == old.field && kind(new) == kind(old)) || is_variable
    };
    !before.is_idle && now.landings.iter().any(|new| before.landings.iter().any(|old| replaces(&new.place, &old.place)))
}

impl Group<'_> {
    fn pair(&self, owners: &mut Owners) {
        if self.old.is_empty() || self.new.iter().all(|it| owners.contains_key(it.key)) {
            return;
        }
        let mut taken: HashSet<String> = self.new.iter().filter_map(|it| owners.get(it.key).cloned()).collect();
        let mut give = |owners: &mut Owners, new: &ValueInField<'_>, old: &ValueInField<'_>| {
            let is_for_another = new.turn.zip(old.turn).is_some_and(|(new, old)| new.contradicts(old));
            if !is_for_another && !owners.contains_key(new.key) && taken.insert(old.key.into()) {
                owners.insert(new.key.into(), old.key.into());
            }
        };
        if let ([new], [old]) = (&self.new[..], &self.old[..]) {
            return give(owners, new, old);
        }

        // If a password is now built from fewer calls, no old piece is reused and a pin keeps the whole password. One
        // piece alone could be parsed as a number or a boolean.
        let is_whole = self.new.iter().chain(&self.old).all(|it| it.landing.share == Share::Whole);
        if is_whole && self.new.len() < self.old.len() {
            return;
        }

        let common: HashSet<_> = [&self.new, &self.old].into_iter().flat_map(|side| repeated_clues(side)).collect();
        let signature =
            |it: &ValueInField<'_>| it.landing.clues.iter().find(|clue| !common.contains(clue.as_str())).cloned();
        let signed: HashMap<_, _> = self.old.iter().filter_map(|old| Some((signature(old)?, old))).collect();
        for new in &self.new {
            if let Some(old) = signature(new).and_then(|signature| signed.get(&signature)) {
                give(owners, new, old);
            }
        }

        // Values that the text before them does not identify are matched by the label in their key, and then by the
        // order of the calls.
        let used: HashSet<_> = self.new.iter().filter_map(|it| owners.get(it.key).cloned()).collect();
        let mut labels: BTreeMap<_, Group<'_>> = BTreeMap::new();
        let left = self.new.iter().filter(|it| !owners.contains_key(it.key));
        left.for_each(|it| labels.entry(it.label()).or_default().new.push(*it));
        let left = self.old.iter().filter(|it| !used.contains(it.key));
        left.for_each(|it| labels.entry(it.label()).or_default().old.push(*it));
        for Group { mut new, mut old } in labels.into_values() {
            [&mut new, &mut old].into_iter().for_each(|side| side.sort_by_key(ValueInField::number));
            let is_in_order = new.len() == old.len() || new.iter().chain(&old).all(|it| signature(it).is_none());
            for (new, old) in new.iter().zip(&old).filter(|_| is_in_order) {
                // In a loop a label may hold just the item's position.
                if new.turn == old.turn || new.turn == Some(&Turn::default()) || signature(new).is_none() {
                    give(owners, new, old);
                }
            }
        }
    }
}

fn repeated_clues<'a>(side: &[ValueInField<'a>]) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    side.iter().flat_map(|it| &it.landing.clues).map(String::as_str).filter(|clue| !seen.insert(*clue)).collect()
}
