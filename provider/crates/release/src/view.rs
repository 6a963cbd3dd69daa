//! A release as plain JSON with placeholders for secrets, for an engine that cannot hide single fields.

use std::collections::BTreeMap;

use davit_marks::{Marked, Marks};

use crate::abridge::abridge;
use crate::object::{Object, text};
use crate::phases::Phase;
use crate::plan::Plan;
use crate::revision::Revision;

pub const PLACEHOLDER: &str = "(sensitive)";
/// What every placeholder starts with.
pub const PLACEHOLDER_START: &str = "(sensitive";
const LONGEST_TEXT: usize = 64 * 1024;

/// What a plan promises. `None` stands for what only the apply can tell.
pub struct Forecast {
    pub resources: Option<BTreeMap<String, Option<String>>>,
    pub hooks: Option<Vec<String>>,
    pub revision: Option<u32>,
    pub notes: Option<String>,
    /// Why `resources` is not known.
    pub doubt: Option<String>,
}

impl Plan {
    /// The plan's objects by key, whether or not it can promise them.
    pub fn shown_objects(&self) -> BTreeMap<String, String> {
        let show = |object: &Object| {
            (object.public_key(&self.digest_key).to_string(), self.revision.show(object, &object.manifest))
        };
        self.revision.objects.iter().map(show).collect()
    }

    /// The hooks that this run will start, in order. The number makes each revision's list a change of its own.
    pub fn shown_hooks(&self) -> Vec<String> {
        let (revision, due) = (&self.revision, self.phases.iter().flat_map(Phase::due_hooks));
        let title = |index: usize| revision.hooks[index].object.public_key(&self.digest_key).title();
        due.map(|(event, index)| format!("{event}: {} (revision {})", title(index), revision.number)).collect()
    }

    pub fn forecast(&self) -> Forecast {
        let (doubts, revision) = (&self.doubts, &self.revision);
        let is_sure = doubts.reason.is_none() && !self.is_shape_unknown;
        let promise = |object: &Object| {
            let shown = (!doubts.objects.contains(&object.key)).then(|| revision.show(object, &object.manifest));
            (object.public_key(&self.digest_key).to_string(), shown)
        };
        let are_hooks_sure = !["skipHooks", "runTests"].iter().any(|input| self.spec.unknown.contains(*input));
        let are_notes_sure = !revision.notes.within("").has(Marks::UNKNOWN | Marks::VOLATILE);
        Forecast {
            resources: is_sure.then(|| revision.objects.iter().map(promise).collect()),
            hooks: (is_sure && are_hooks_sure && !doubts.revision).then(|| self.shown_hooks()),
            revision: (is_sure && !doubts.revision).then_some(revision.number),
            notes: (is_sure && are_notes_sure && !doubts.revision).then(|| revision.shown_notes()),
            doubt: doubts.reason.as_ref().map(|reason| self.scrubber.text(reason)),
        }
    }
}

impl Revision {
    /// `seen` is the manifest of `object`, or that with live values in it.
    pub(crate) fn show(&self, object: &Object, seen: &Marked) -> String {
        let since = self.secrets_since.get(&object.key);
        let placeholder = |pointer: &str, value: &serde_json::Value| match since.and_then(|since| since.get(pointer)) {
            _ if object.manifest.value.pointer(pointer) != Some(value) => "(sensitive, changed in the cluster)".into(),
            Some(revision) => format!("(sensitive, set in revision {revision})").into(),
            None => PLACEHOLDER.into(),
        };
        abridge(seen, LONGEST_TEXT).replaced(Marks::HIDDEN, placeholder).to_string()
    }

    pub(crate) fn shown_notes(&self) -> String {
        if self.notes.within("").has(Marks::HIDDEN) { PLACEHOLDER } else { text(&self.notes.value, "") }.into()
    }

    /// Notes which secret fields differ from those of `deployed`. A digest would tell as much, and invite guessing.
    pub(crate) fn date_secrets(&mut self, deployed: &Self) {
        let earlier: BTreeMap<_, _> =
            deployed.objects.iter().map(|object| (&object.key, &object.manifest.value)).collect();
        for Object { key, manifest, .. } in &self.objects {
            let Some(earlier) = earlier.get(key) else { continue };
            let date = |pointer: &str| match earlier.pointer(pointer) {
                Some(old) if Some(old) != manifest.value.pointer(pointer) => Some(self.number),
                _ => deployed.secrets_since.get(key)?.get(pointer).copied(),
            };
            let dates =
                manifest.outermost(Marks::HIDDEN).filter_map(|pointer| Some((pointer.to_owned(), date(pointer)?)));
            let dates: BTreeMap<_, _> = dates.collect();
            if !dates.is_empty() {
                self.secrets_since.insert(key.clone(), dates);
            }
        }
    }
}
