//! The live object as a program may see it.

use davit_marks::{Marked, Marks, child};
use serde_json::Value;

use super::variables::Variables;
use super::{LAST_APPLIED, StandaloneObject, secret_copies};
use davit_plan::model::normalize::hide_secret_data;
use davit_plan::model::ownership::{CREATED, DIGEST, OWNER};

/// The maps in which each field is hidden or shown on its own. One secret hides all of any other field, since the
/// server may have moved list items.
const ITEMIZED: [&str; 4] = ["", "/metadata", "/metadata/annotations", "/metadata/labels"];

impl StandaloneObject {
    /// `live` without davit's and kubectl's notes, and marked wherever it may hold one of the manifest's secrets.
    pub fn marked(&self, live: &Value) -> Marked {
        let mut marked = Marked::from(live.clone());
        self.hide(&mut marked, "", live);
        hide_secret_data(&mut marked);
        secret_copies::places(live).into_iter().for_each(|place| marked.mark(place, Marks::SECRET));
        // Nobody has said whether the variables that an import has left out are secret.
        for variables in Variables::all_in(live).iter().filter(|it| !it.are_declared_in(&self.object.manifest.value)) {
            marked.mark(variables.place(), Marks::SECRET);
        }
        // A controller may echo any of the manifest in the status, in any encoding.
        if self.object.manifest.within("").has(Marks::HIDDEN) {
            marked.mark("/status", Marks::SECRET);
        }
        for note in [OWNER, CREATED, DIGEST, LAST_APPLIED] {
            marked.remove_at(&child("/metadata/annotations", note));
        }
        marked
    }

    fn hide(&self, marked: &mut Marked, pointer: &str, part: &Value) {
        let manifest = &self.object.manifest;
        let is_itemized = ITEMIZED.contains(&pointer) && !manifest.at(pointer).has(Marks::HIDDEN);
        if let Some(fields) = part.as_object().filter(|_| is_itemized) {
            fields.iter().for_each(|(name, field)| self.hide(marked, &child(pointer, name), field));
        } else if manifest.within(pointer).has(Marks::HIDDEN)
            || (manifest.value.pointer(pointer) != Some(part) && self.scrubber.finds_in(part))
        {
            marked.mark(pointer, Marks::SECRET);
        }
    }
}
