//! What a run writes to the inventory about its plan: first all that it may do, and at its end what is gone.

use std::collections::HashSet;

use crate::model::hook::HookKey;
use crate::model::key::Key;
use crate::model::record::Record;
use crate::model::snapshot::Snapshot;
use crate::plan::steps::{Plan, Work};

/// Lists each object before it can exist, and marks those that are kept, so that a destroy treats them rightly whatever
/// becomes of the run.
pub fn enter_plan(record: &mut Record, plan: &Plan, snapshot: &Snapshot) {
    for (key, entry) in &snapshot.inherited {
        record.inventory.entry(key.clone()).or_insert_with(|| entry.clone());
    }
    for phase in &plan.phases {
        let Work::Hooks { slot, .. } = &phase.work else { continue };
        for (event, step) in phase.due_hooks() {
            let object = plan.hook_object(step);
            if slot.events().contains(&event) {
                record.hooks_seen.insert(HookKey::new(*slot, &object.key));
            }
            record.enter(object, true);
        }
    }
    for object in plan.revision.hooks.iter().map(|hook| &hook.object) {
        if let Some(entry) = record.inventory.get_mut(&object.key).filter(|entry| entry.is_hook) {
            entry.kept = None;
        }
    }
    for object in &plan.revision.objects {
        record.enter(object, false);
    }
    for removal in &plan.removals {
        if let Some((entry, reason)) = record.inventory.get_mut(&removal.key).zip(removal.listed_as()) {
            entry.kept = Some(reason.clone());
        }
    }
}

/// Drops what the run has deleted or let go of. `sent` names the objects that an engine's transforms have added.
pub fn drop_removed(record: &mut Record, plan: &Plan, sent: &HashSet<Key>) {
    for removal in plan.removals.iter().filter(|it| it.listed_as().is_none() && !sent.contains(&it.key)) {
        record.inventory.remove(&removal.key);
    }
}
