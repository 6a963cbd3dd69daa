//! Tells the user which live values a revision renews, and which it keeps although the chart now asks for another
//! length or kind.

use std::collections::{BTreeMap, BTreeSet};

use davit_chart::generated::Place;
use davit_marks::Marks;
use davit_plan::model::pin::Pin;
use jiff::Timestamp;

use super::RevisionComparison;
use super::fields::{Field, only_restarts};

pub struct Notices {
    pub lines: Vec<String>,
    /// The fields that are renewed.
    pub renewed: Vec<String>,
}

impl RevisionComparison<'_> {
    /// `held` are the pins that this revision adds.
    pub(super) fn notices(&self, is_regenerated: bool, held: &[Pin], digest_key: &str) -> Notices {
        let title = |field: &Field<'_>| format!("{} of {}", field.pointer, field.object.public_key(digest_key).title());
        let (mut renewed, mut kept) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        let held: BTreeSet<_> = held.iter().map(|pin| (&pin.key, pin.pointer.as_str())).collect();
        for (place, keys) in self.landed.iter().filter(|(place, _)| !only_restarts(place)) {
            let Some((field, before)) = self.fields.get(place).zip(self.old_fields.get(place)) else { continue };
            if field.value == before.value {
                if held.contains(&(&field.object.key, field.pointer)) || keys.iter().any(|key| self.is_asked_anew(key))
                {
                    kept.push(title(field));
                }
            } else if !field.marks.has(Marks::UNKNOWN) {
                let reason = if is_regenerated { Some("`regenerate` is new") } else { self.reason(place, keys) };
                reason.into_iter().for_each(|reason| renewed.entry(reason).or_default().push(title(field)));
            }
        }
        let fields = renewed.values().flatten().cloned().collect();
        let renewed = renewed
            .into_iter()
            .map(|(reason, fields)| format!("these live values are renewed, because {reason}: {}", fields.join(", ")));
        let kept = (!kept.is_empty()).then(|| {
            format!(
                "these generated values stay as they are, although the chart now asks for another length or kind: {}. \
                 A new `regenerate` renews all generated values",
                kept.join(", ")
            )
        });
        Notices { lines: renewed.chain(kept).collect(), renewed: fields }
    }

    fn is_asked_anew(&self, key: &str) -> bool {
        let now = &self.new[key];
        self.predecessor(key)
            .is_some_and(|old| !old.args.is_empty() && (&old.function, &old.args) != (&now.function, &now.args))
    }

    /// Why the generated part of a changed field is new, if it is.
    fn reason(&self, place: &Place, keys: &[&str]) -> Option<&'static str> {
        let earlier = || keys.iter().filter_map(|key| Some((self.predecessor(key)?, &self.new[*key])));
        let replaced: Vec<_> = earlier().filter(|(old, new)| old.parts != new.parts).map(|(old, _)| old).collect();
        let is_ours = self.old_fields.get(place).is_some_and(|field| field.marks.has(Marks::GENERATED));
        if replaced.iter().any(|old| old.expiry.is_some_and(|expiry| expiry.is_due(Timestamp::now()))) {
            Some("a certificate is near its end")
        } else if replaced.iter().any(|old| old.class().is_certificate()) {
            Some("a certificate's names, key or authority have changed")
        } else if !replaced.is_empty() {
            Some("what they are hashed or encrypted from has changed")
        } else {
            (is_ours && earlier().next().is_none()).then_some("the chart now generates something else there")
        }
    }
}
