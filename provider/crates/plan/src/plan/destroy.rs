//! Plans a destroy from the record alone.

use std::collections::BTreeMap;

use davit_chart::Event;

use crate::model::action::Action;
use crate::model::hook::{HookKey, Slot};
use crate::model::keep::{Guard, KeepReason};
use crate::model::key::Key;
use crate::model::kinds::Group;
use crate::model::record::{Entry, Record};
use crate::model::snapshot::Snapshot;
use crate::plan::change::ChangeRules;
use crate::plan::deletion::{Cause, Consent};
use crate::plan::hooks::plan_deletions;
use crate::plan::phases::between_hooks;
use crate::plan::removals::RemovalPlanner;
use crate::plan::steps::{Fate, Moment, Phase, Plan, Removal};

/// `skips_hooks` is the user's word for this destroy, beside that of the last apply.
pub fn plan_destroy(snapshot: &Snapshot, record: &Record, skips_hooks: bool) -> Plan {
    // The delete hooks are those of the version that is running, or else of the one that was tried.
    let revision = snapshot.history.revisions().pop().cloned().unwrap_or_default();
    let events = (!skips_hooks && !record.settings.skip_hooks).then_some([Event::PreDelete, Event::PostDelete]);
    let mut phases = between_hooks(&revision, events, Vec::new());
    let rules = destroy_rules(snapshot);
    // A hook whose name another owner holds fails when its turn comes, and so does not block `skipHooks`.
    plan_deletions(&mut phases, &revision, &rules, snapshot);

    let planner = RemovalPlanner::new(snapshot, &rules.consent);
    let plan = |key: &Key, entry: &Entry, live| {
        let removal = planner.plan(key, entry, live, retention(entry), Cause::Destroyed);
        Removal { moment: moment(snapshot, record, key, entry), ..removal }
    };
    let mut removals: Vec<_> =
        record.inventory.iter().map(|(key, entry)| plan(key, entry, snapshot.live(key))).collect();
    let due = phases.iter().flat_map(Phase::due_hooks).map(|(event, step)| (&revision.hooks[step.index].object, event));
    for (object, event) in due {
        let (key, listed) = (&object.key, record.inventory.get(&object.key));
        // A pre-delete hook only amends an ordinary object of its name.
        if listed.is_some_and(|entry| !entry.is_hook) && event == Event::PreDelete {
            continue;
        }
        let entry = Entry { guard: listed.and_then(|entry| entry.guard), ..Entry::new(object, true) };
        let made = rules.claimant.stamp(&object.manifest.value, "");
        let removal =
            Removal { before: None, ..planner.plan(key, &entry, Some(&made), retention(&entry), Cause::Destroyed) };
        let moment =
            if event == Event::PostDelete { Moment::AfterHooks } else { moment(snapshot, record, key, &entry) };
        removals.push(Removal { moment, ..removal });
    }
    spare_namespaces(&mut removals);
    let release = snapshot.release.clone();
    Plan { release, action: Action::Destroy, revision, is_shape_unknown: false, objects: Vec::new(), phases, removals }
}

/// A destroy has the consent of the last apply, and adopts nothing.
pub fn destroy_rules(snapshot: &Snapshot) -> ChangeRules {
    ChangeRules {
        claimant: snapshot.claimant(),
        digest_key: snapshot.digest_key.clone(),
        adopts: false,
        retries_failures: true,
        consent: snapshot.record().map(|record| Consent::of(&record.settings)).unwrap_or_default(),
    }
}

/// An engine starts no destroy while it protects an object, so a record that says it does is out of date.
fn retention(entry: &Entry) -> Guard {
    entry.guard.filter(|guard| *guard == Guard::Retain).unwrap_or_default()
}

fn moment(snapshot: &Snapshot, record: &Record, key: &Key, entry: &Entry) -> Moment {
    match entry.is_hook {
        // An OpenShift Project is a view of its namespace.
        _ if entry.group == Group::Namespaces && key.name == snapshot.release.namespace => Moment::WithRecord,
        // Once a destroy has come to its post-delete hooks, a hook's Job is one of those.
        true if record.progress.is_emptied => Moment::AfterHooks,
        true if key.runs() || needs_a_server(record, key) => Moment::BeforeWorkloads,
        true => Moment::AfterHooks,
        false => Moment::AfterObjects,
    }
}

/// Keeps each namespace that holds an object which was asked to stay.
fn spare_namespaces(removals: &mut [Removal]) {
    let is_asked_to_stay = |removal: &&Removal| match &removal.fate {
        Fate::Keep { reason, .. } => !matches!(reason, KeepReason::Foreign(_) | KeepReason::MadeByHook),
        _ => false,
    };
    let staying = removals.iter().filter(is_asked_to_stay);
    let staying: BTreeMap<_, _> = staying.map(|it| (it.key.namespace.clone(), it.public_key.title())).collect();
    for removal in removals.iter_mut().filter(|removal| removal.deletes() && removal.place.1 == Group::Namespaces) {
        if let Some(occupant) = staying.get(&removal.key.name) {
            removal.fate = Fate::Keep { reason: KeepReason::Occupied(occupant.clone()), is_news: true };
        }
    }
}

/// Whether what a hook left at `key` may need one of the release's workloads, and so has to go before them: a custom
/// resource for its finalizer, or a webhook that would refuse every delete once its server is gone.
fn needs_a_server(record: &Record, key: &Key) -> bool {
    let is_its_crd = |crd: &Key| crd.is_crd() && crd.name.split_once('.').is_some_and(|(_, group)| group == key.group);
    match Group::of(key) {
        Group::Webhooks => key.group == "admissionregistration.k8s.io",
        Group::CustomResources => {
            record.hooks_seen.contains(&HookKey::new(Slot::Post, key)) || record.inventory.keys().any(is_its_crd)
        }
        _ => false,
    }
}
