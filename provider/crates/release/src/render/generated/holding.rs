//! Pins a password to its old value when the chart now computes it differently, so that replaying the stored values
//! would not reproduce it.

use std::collections::{BTreeMap, HashSet};

use davit_chart::generated::{Class, Entry, Place, Share};
use davit_marks::Marks;
use davit_plan::model::pin::Pin;

use super::RevisionComparison;
use super::fields::{Field, only_restarts};

impl RevisionComparison<'_> {
    /// Pins for the fields that consist only of random values and whose value would otherwise change in this revision.
    pub(super) fn pins(&self, digest_key: &str) -> Vec<Pin> {
        let was_more_than_chance: HashSet<&Place> = (self.old.values().filter(|entry| !entry.is_idle))
            .flat_map(|entry| entry.landings.iter().filter(|it| it.share != Share::Whole || !is_chance(entry)))
            .map(|landing| &landing.place)
            .collect();
        let mut pins = Vec::new();
        for (place, keys) in &self.landed {
            let Some(field) = self.fields.get(place).filter(|field| !field.marks.has(Marks::UNKNOWN)) else { continue };
            let entries = || keys.iter().map(|key| &self.new[*key]);
            let is_whole =
                |entry: &Entry| entry.landings.iter().any(|it| it.place == **place && it.share == Share::Whole);
            let is_password = entries().all(|entry| is_chance(entry) && is_whole(entry))
                && entries().any(|entry| entry.class().is_random())
                && !only_restarts(place)
                && !place.field.starts_with("/metadata/name");
            let Some(before) = self.before(place, keys).filter(|before| is_password && before.value != field.value)
            else {
                continue;
            };
            // If another field still holds the value unchanged, this field is derived from the value, as a hash is. It
            // must then follow the chart and gets no pin.
            let stays_elsewhere =
                entries().any(|entry| entry.landings.iter().any(|it| self.is_unchanged(&it.place, it.share)));
            let had_it = keys.iter().filter_map(|key| self.predecessor(key)).flat_map(|entry| &entry.landings);
            let is_derived = stays_elsewhere && had_it.into_iter().any(|landing| landing.place == **place);
            if !is_derived && !was_more_than_chance.contains(&before.place) {
                let pin = Pin::new(field.object, field.pointer, field.value, before.value, digest_key);
                pins.push(Pin { spreads: Some(!stays_elsewhere), ..pin });
            }
        }
        pins
    }

    fn is_unchanged(&self, place: &Place, share: Share) -> bool {
        let value = |fields: &BTreeMap<&Place, &Field<'_>>| fields.get(place).map(|field| field.value.clone());
        share == Share::Whole && value(&self.fields).is_some() && value(&self.fields) == value(&self.old_fields)
    }

    /// The field in the earlier revision, where its object may have had another name.
    fn before(&self, place: &Place, keys: &[&str]) -> Option<&Field<'_>> {
        let earlier = keys.iter().filter_map(|key| self.predecessor(key)).flat_map(|entry| &entry.landings);
        let renamed =
            earlier.map(|it| &it.place).filter(|old| old.field == place.field && !self.fields.contains_key(old));
        [place].into_iter().chain(renamed).find_map(|place| self.old_fields.get(place).copied())
    }
}

fn is_chance(entry: &Entry) -> bool {
    matches!(entry.class(), Class::Text | Class::Bytes | Class::Number | Class::Shuffled)
}
