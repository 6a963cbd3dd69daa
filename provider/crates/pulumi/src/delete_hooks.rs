//! Puts the hooks of a later destroy into the inputs of `begin` and `done`, since no preview of a destroy asks davit.

use davit_marks::{Marked, child};
use davit_release::{BEGIN, DONE, Event, PreparedPlan, Revision};
use serde_json::{Value, json};

use crate::abridge::abridge;

/// The event that the Delete of a Stage starts, the input that lists its hooks, and the input with their manifests.
fn inputs_of(stage: &str) -> Option<(Event, &'static str, &'static str)> {
    match stage {
        BEGIN => Some((Event::PostDelete, "postDeleteHooks", "postDeleteManifests")),
        DONE => Some((Event::PreDelete, "preDeleteHooks", "preDeleteManifests")),
        _ => None,
    }
}

pub fn add(stage: &str, plan: &PreparedPlan, inputs: &mut Marked) {
    let Some((event, list, bodies)) = inputs_of(stage) else { return };
    let hooks = plan.delete_hooks(event);
    if !hooks.is_empty() {
        inputs.insert(list, json!(hooks).into());
        inputs.insert(bodies, manifests(&plan.revision, event, plan.digest_key()));
    }
}

/// Completes the inputs that an earlier davit stored, which list hooks without their manifests. Those that are the same
/// in the deployed revision as in `new` are added, so that they are no change.
pub fn complete(stage: &str, plan: &PreparedPlan, old: &mut Marked, new: &Marked) {
    let Some(((event, list, bodies), deployed)) = inputs_of(stage).zip(plan.snapshot.history.deployed()) else {
        return;
    };
    if old.value.get(list).is_none() || old.value.get(bodies).is_some() || new.value.get(bodies).is_none() {
        return;
    }
    let (before, now) = [deployed, &plan.revision].map(|it| manifests(it, event, plan.digest_key()).value).into();
    let mut unchanged = Marked::from(json!({}));
    for (title, _) in now.as_object().into_iter().flatten().filter(|(title, now)| before.get(title) == Some(now)) {
        unchanged.insert(title, new.part(&child(&child("", bodies), title)).unwrap_or_default());
    }
    old.insert(bodies, unchanged);
}

/// By title, so that one hook's arrival does not show as a change of those after it.
fn manifests(revision: &Revision, event: Event, digest_key: &str) -> Marked {
    let mut all = Marked::from(Value::Object(Default::default()));
    for object in revision.hooks_at(event).into_iter().map(|index| &revision.hooks[index].object) {
        let title = object.public_key(digest_key).title();
        // A chart may run two hooks of one name at one event.
        let numbered = (2..).map(|number| format!("{title} #{number}"));
        let free = [title.clone()].into_iter().chain(numbered).find(|title| all.value.get(title).is_none());
        all.insert(&free.unwrap_or_default(), abridge(&object.manifest));
    }
    all
}
