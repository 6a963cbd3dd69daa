//! A release as plain JSON with placeholders for secrets, for an engine that cannot hide single fields.

use std::collections::BTreeMap;

use davit_marks::Marks;

use crate::prepare::prepared::PreparedPlan;
use davit_plan::model::input::Input;
use davit_plan::model::object::Object;

/// What a plan promises. `None` stands for what only the apply can tell.
#[derive(Default)]
pub struct Forecast {
    pub resources: Option<BTreeMap<String, Option<String>>>,
    pub hooks: Option<Vec<String>>,
    pub replacements: Option<Vec<String>>,
    pub revision: Option<u32>,
    pub notes: Option<String>,
    /// Why `resources` is not known.
    pub doubt: Option<String>,
}

impl PreparedPlan {
    /// The plan's objects by key, whether or not it can promise them.
    pub fn shown_objects(&self) -> BTreeMap<String, String> {
        let show = |object: &Object| {
            (object.public_key(self.digest_key()).to_string(), self.revision.show(object, &object.manifest))
        };
        self.revision.objects.iter().chain(self.revision.kept_objects()).map(show).collect()
    }

    /// The hooks that this run will start, in order.
    pub fn shown_hooks(&self) -> Vec<String> {
        let title = |turn| self.hook_object(turn).public_key(self.digest_key()).title();
        self.due_hooks().map(|turn| format!("{}: {}", turn.event, title(turn))).collect()
    }

    /// The objects that this run deletes and makes anew, by key. A Job or Pod may fail or be collected at any time, which
    /// changes nothing about what runs, so those are left out.
    pub fn shown_replacements(&self) -> Vec<String> {
        let objects = self.revision.objects.iter().zip(&self.objects);
        let replaced = objects.filter(|(object, planned)| planned.change.replacement().is_some() && !object.key.runs());
        replaced.map(|(object, _)| object.public_key(self.digest_key()).to_string()).collect()
    }

    pub fn forecast(&self) -> Forecast {
        let (unknowns, revision) = (&self.unknowns, &self.revision);
        let is_sure = unknowns.reason.is_none() && !self.is_shape_unknown;
        let promise = |object: &Object| {
            let shown = (!unknowns.objects.contains(&object.key)).then(|| revision.show(object, &object.manifest));
            (object.public_key(self.digest_key()).to_string(), shown)
        };
        let are_hooks_sure = !self.spec.is_unknown(Input::SkipHooks) && !self.spec.is_unknown(Input::RunTests);
        let is_consent_known = !self.spec.is_unknown(Input::DeleteData) && !self.spec.is_unknown(Input::DeleteCrds);
        let are_notes_sure = !revision.notes.within("").has(Marks::UNKNOWN | Marks::VOLATILE);
        Forecast {
            resources: (is_sure && (is_consent_known || self.removals.is_empty()))
                .then(|| revision.objects.iter().chain(revision.kept_objects()).map(promise).collect()),
            hooks: (is_sure && are_hooks_sure && !unknowns.revision).then(|| self.shown_hooks()),
            replacements: (is_sure && unknowns.objects.is_empty() && is_consent_known)
                .then(|| self.shown_replacements()),
            revision: (is_sure && !unknowns.revision).then_some(revision.number),
            notes: (is_sure && are_notes_sure && !unknowns.revision).then(|| revision.shown_notes()),
            doubt: unknowns.reason.as_ref().map(|reason| self.scrubber.text(reason)),
        }
    }
}
