//! Limits the undoing of a failed first install to what that very run has made.
//!
//! An object that was there before may have been adopted, by this run or by an earlier one. It then bears the release's
//! token like any other, so only the snapshot from before the run tells the two apart.

use crate::model::key::Key;
use crate::model::kinds::Group;
use crate::model::snapshot::Snapshot;
use crate::plan::stages::lay_out;
use crate::plan::steps::Plan;

/// Why nothing may be deleted. An older object may be in use, and may by now need the new ones.
pub fn reason_not_to_undo(before: &Snapshot) -> Option<&'static str> {
    let is_passive = |key: &Key| {
        key.is_crd()
            || Group::of(key) == Group::Namespaces
            || before.entry(key).is_some_and(|entry| entry.is_hook || entry.kept.is_some())
    };
    if before.history.helm.exists() || before.record().is_some_and(|record| record.inherited) {
        return Some("Helm has a record of the release");
    }
    (!before.live.keys().all(is_passive)).then_some("some of its objects were there before this run")
}

pub fn spare_older_objects(plan: &mut Plan, before: &Snapshot) {
    plan.removals.retain(|removal| !removal.deletes() || before.live(&removal.key).is_none());
    plan.stages = lay_out(plan);
}
