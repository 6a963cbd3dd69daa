//! Plans the deletion of the objects that a failed upgrade has added. All else stays as the upgrade has left it.

use std::collections::HashSet;

use crate::model::action::Action;
use crate::model::keep::Guard;
use crate::model::key::Key;
use crate::model::revision::Revision;
use crate::model::snapshot::Snapshot;
use crate::plan::deletion::Consent;
use crate::plan::removals::RemovalPlanner;
use crate::plan::stages::Stages;
use crate::plan::steps::Plan;

/// The objects of `revision` that neither the cluster nor the release's last good revision had `before` the run.
pub fn added(revision: &Revision, before: &Snapshot) -> HashSet<Key> {
    let deployed = before.history.deployed().into_iter().flat_map(Revision::sent_objects);
    let known: HashSet<_> = deployed.map(|object| &object.key).chain(before.inherited.keys()).collect();
    let keys = revision.sent_objects().map(|object| &object.key);
    keys.filter(|key| before.live(key).is_none() && !known.contains(key)).cloned().collect()
}

/// The objects of `revision` that stay. They are not rolled back, so they keep the added objects that they use.
pub fn staying(revision: &Revision, added: &HashSet<Key>) -> Revision {
    let objects = revision.sent_objects().filter(|object| !added.contains(&object.key));
    Revision { objects: objects.cloned().collect(), ..Revision::default() }
}

/// A plan that only deletes, and leaves the record to say that the upgrade has failed. `after` is read since then.
pub fn plan_cleanup(failed: &Plan, added: &HashSet<Key>, after: &Snapshot) -> Plan {
    // A failure is no occasion to lose data, whatever the inputs give up for a change that succeeds.
    let (consent, staying) = (Consent::default(), staying(&failed.revision, added));
    let mut removals = RemovalPlanner::new(after, &consent).prune(&staying, Action::Rollback, Guard::None);
    removals.retain(|removal| added.contains(&removal.key) && removal.before.is_some());
    let (release, rules, settings) = (failed.release.clone(), failed.rules.clone(), failed.settings.clone());
    let plan = Plan { release, action: Action::Rollback, rules, settings, removals, ..Plan::default() };
    let mut stages = Stages::default();
    stages.delete(&plan, false, |_, _| true);
    Plan { stages: stages.finish(), ..plan }
}
