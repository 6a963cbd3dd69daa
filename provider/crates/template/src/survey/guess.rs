//! What an expression may hold, as far as a survey can tell.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{Place, Places};
use crate::Str;

/// A template can nest its own dictionaries without end, so a larger guess keeps only its places.
const MAX_SIZE: usize = 4_000;

/// The default holds nothing that comes from the values. Text that is made of a place counts as that place.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Guess(Option<Rc<Choices>>);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Choices {
    places: BTreeSet<Place>,
    /// String literals.
    texts: BTreeSet<Str>,
    /// What a template has put into a dictionary or list. An item of a list has no key, and neither has a computed key.
    entries: BTreeMap<Option<Str>, Guess>,
    size: usize,
}

impl From<Choices> for Guess {
    fn from(mut choices: Choices) -> Self {
        let within: usize = choices.entries.values().map(|entry| 1 + entry.size()).sum();
        if within > MAX_SIZE {
            let entries = std::mem::take(&mut choices.entries);
            choices.places.extend(entries.values().flat_map(Self::all_places));
            return choices.into();
        }
        choices.size = choices.places.len() + choices.texts.len() + within;
        Self((choices.size > 0).then(|| Rc::new(choices)))
    }
}

impl Guess {
    pub fn at(place: Place) -> Self {
        Choices { places: [place].into(), ..Choices::default() }.into()
    }

    pub fn of_text(text: &Str) -> Self {
        Choices { texts: [text.clone()].into(), ..Choices::default() }.into()
    }

    pub fn of_entries(entries: impl IntoIterator<Item = (Option<Str>, Self)>) -> Self {
        let mut choices = Choices::default();
        for (key, entry) in entries.into_iter().filter(|(_, entry)| entry.size() > 0) {
            choices.entries.entry(key).or_default().add(&entry);
        }
        choices.into()
    }

    pub fn list_of(item: Self) -> Self {
        Self::of_entries([(None, item)])
    }

    pub fn any_of<'a>(guesses: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        guesses.into_iter().for_each(|guess| all.add(guess));
        all
    }

    pub fn size(&self) -> usize {
        self.0.as_ref().map_or(0, |choices| choices.size)
    }

    /// Makes this also hold what `other` may.
    pub fn add(&mut self, other: &Self) {
        let Some(theirs) = &other.0 else { return };
        let Some(ours) = self.0.take().filter(|ours| !Rc::ptr_eq(ours, theirs)) else { return self.clone_from(other) };
        let mut ours = Rc::unwrap_or_clone(ours);
        ours.places.extend(&theirs.places);
        ours.texts.extend(theirs.texts.iter().cloned());
        for (key, entry) in &theirs.entries {
            ours.entries.entry(key.clone()).or_default().add(entry);
        }
        *self = ours.into();
    }

    pub fn texts(&self) -> impl Iterator<Item = &Str> {
        self.0.iter().flat_map(|choices| &choices.texts)
    }

    pub fn without_texts(&self) -> Self {
        match &self.0 {
            Some(choices) if !choices.texts.is_empty() => {
                Choices { places: choices.places.clone(), entries: choices.entries.clone(), ..Choices::default() }
                    .into()
            }
            _ => self.clone(),
        }
    }

    /// The keys that this may be. `None` is a key that only a render can tell.
    pub fn as_keys(&self) -> impl Iterator<Item = Option<&Str>> {
        let is_computed = self.0.as_ref().is_none_or(|choices| choices.size > choices.texts.len());
        self.texts().map(Some).chain(is_computed.then_some(None))
    }

    /// The places at any depth.
    pub fn all_places(&self) -> Vec<Place> {
        let Some(choices) = &self.0 else { return Vec::new() };
        choices.places.iter().copied().chain(choices.entries.values().flat_map(Self::all_places)).collect()
    }

    /// What is under `key`, or under any key if there is none. `places` learns that a template asks for it.
    pub fn entry(&self, key: Option<&[u8]>, places: &mut Places) -> Self {
        let Some(choices) = &self.0 else { return Self::default() };
        let name = key.map(String::from_utf8_lossy);
        let inner = choices.places.iter().map(|parent| {
            let Some(name) = &name else { return places.any_key(*parent) };
            let place = places.key(*parent, name);
            places[place].is_named = true;
            place
        });
        let mut found = Self::from(Choices { places: inner.collect(), ..Choices::default() });
        let fits = |own: &Option<Str>| own.as_ref().zip(key).is_none_or(|(own, key)| own.as_bytes() == key);
        choices.entries.iter().filter(|(own, _)| fits(own)).for_each(|(_, entry)| found.add(entry));
        found
    }
}
