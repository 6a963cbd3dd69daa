//! A release as plain JSON with placeholders for secrets, for an engine that cannot hide single fields.

use std::collections::BTreeMap;

use davit_marks::Marks;

use crate::prepare::prepared::Plan;
use davit_plan::model::object::Object;
use davit_plan::plan::phases::Phase;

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
        let (unknowns, revision) = (&self.unknowns, &self.revision);
        let is_sure = unknowns.reason.is_none() && !self.is_shape_unknown;
        let promise = |object: &Object| {
            let shown = (!unknowns.objects.contains(&object.key)).then(|| revision.show(object, &object.manifest));
            (object.public_key(&self.digest_key).to_string(), shown)
        };
        let are_hooks_sure = !["skipHooks", "runTests"].iter().any(|input| self.spec.unknown.contains(*input));
        let are_notes_sure = !revision.notes.within("").has(Marks::UNKNOWN | Marks::VOLATILE);
        Forecast {
            resources: is_sure.then(|| revision.objects.iter().map(promise).collect()),
            hooks: (is_sure && are_hooks_sure && !unknowns.revision).then(|| self.shown_hooks()),
            revision: (is_sure && !unknowns.revision).then_some(revision.number),
            notes: (is_sure && are_notes_sure && !unknowns.revision).then(|| revision.shown_notes()),
            doubt: unknowns.reason.as_ref().map(|reason| self.scrubber.text(reason)),
        }
    }
}
