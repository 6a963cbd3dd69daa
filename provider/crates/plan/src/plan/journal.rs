//! The one function that changes a release's record.
//!
//! What a resumed run must know is noted, and saved, before the step that would destroy it.

use std::collections::{BTreeMap, HashSet};

use davit_chart::Event;
use jiff::Timestamp;

use crate::model::action::Action;
use crate::model::drift::Baseline;
use crate::model::hook::HookKey;
use crate::model::keep::KeepReason;
use crate::model::key::Key;
use crate::model::record::{Progress, Record, RevisionRef, Settings, Status};
use crate::model::replicas::is_stopped;
use crate::model::runs::Run;
use crate::plan::change::run_digest;
use crate::plan::steps::{Deleter, Fate, Plan};

/// Something that has happened in a run. An index is one into the plan's objects.
pub enum Note<'a> {
    Opened {
        owner: &'a str,
        /// Where the plan's revision has been stored, if that was needed.
        revision: Option<RevisionRef>,
        /// Tells the hooks of a new attempt from earlier ones.
        attempt_id: String,
    },
    /// When the run that has just been opened began.
    Began(Timestamp),
    /// The masked error that ends the run.
    Evidence(&'a str),
    /// An object is about to be repaired, or replaced on the engine's request.
    Applying(usize),
    Applied {
        index: usize,
        uid: &'a str,
        digest: String,
        baseline: Baseline,
        /// Whether it is a Job that will be collected while no run watches it.
        goes_unseen: bool,
    },
    Ready {
        index: usize,
        has_run: bool,
    },
    /// The release's own hooks or operators have changed these fields, which is therefore no drift.
    Settled(usize, Baseline),
    HookSucceeded(Event, &'a Key),
    HooksEnded(Event),
    /// A delete hook has failed. The next destroy may come much later, and starts the event afresh under this id.
    HooksAbandoned(Event, String),
    /// A post-install hook is starting before the objects are ready.
    InstallNeededHooks,
    /// A deletion was passed over, since this has come about after the plan.
    Spared(&'a Key, &'a KeepReason),
    Failed,
    Committed {
        /// The revision of a repair, if the engine's transforms have changed it.
        amended: Option<RevisionRef>,
        in_helm: bool,
    },
    /// Digests of what each `lookup` finds now that the revision is done.
    LookupsSettled(BTreeMap<String, String>),
    Deleting,
    Emptied,
    RevisionsErased,
    /// The destroy is done and has kept data. This is where the plan's leftover revision has been stored.
    Uninstalled(RevisionRef),
}

pub fn note(record: &mut Record, plan: &Plan, note: Note) {
    let digest_of_run = |index: usize| {
        Some(plan.object(index)).filter(|it| it.key.runs()).map(|it| run_digest(&plan.rules.digest_key, it))
    };
    match note {
        Note::Opened { owner, revision, attempt_id } => {
            open(record, plan, owner, revision, attempt_id);
            if plan.opening.marks_deleting {
                self::note(record, plan, Note::Deleting);
            }
        }
        Note::Began(started) => run_of(plan, started).into_iter().for_each(|run| record.runs.begin(run)),
        Note::Evidence(error) => record.runs.fail(error),
        Note::Applying(index) => {
            let (planned, entry) = (&plan.objects[index], record.enter(plan.object(index), false));
            entry.unsettled = plan.action == Action::Keep && planned.wait.rule.is_some();
            entry.replicas = planned.options.replicas;
        }
        Note::Applied { index, uid, digest, baseline, goes_unseen } => {
            let entry = record.enter(plan.object(index), false);
            (entry.digest, entry.baseline, entry.uid, entry.replicas) = (digest, baseline, Some(uid.into()), None);
            entry.transformed = plan.revision.transformed.contains_key(&plan.revision.objects[index].key);
            entry.in_engine_state |= plan.opening.guards.is_some() && plan.action != Action::Rollback;
            entry.finished = digest_of_run(index).filter(|_| goes_unseen);
        }
        Note::Ready { index, has_run } => {
            let entry = record.enter(plan.object(index), false);
            entry.unsettled = false;
            entry.finished = digest_of_run(index).filter(|_| has_run).or(entry.finished.take());
        }
        Note::Settled(index, baseline) => record.enter(plan.object(index), false).baseline = baseline,
        Note::HookSucceeded(event, key) => record.progress.finish(event, key),
        Note::HooksEnded(event) => drop(record.progress.events.insert(event)),
        Note::HooksAbandoned(event, attempt_id) => {
            record.progress.forget(event);
            record.progress.id = attempt_id;
        }
        Note::InstallNeededHooks => record.install_needed_hooks = Some(true),
        Note::Spared(key, reason) => {
            let entry = record.inventory.get_mut(key).filter(|_| reason.is_listed());
            entry.into_iter().for_each(|entry| entry.kept = Some(reason.clone()));
        }
        Note::Failed if record.status == Status::Pending => {
            record.status = Status::Failed;
            record.runs.fail("the engine ended the run before the release was done");
        }
        Note::Failed => {}
        Note::Committed { amended, in_helm } => commit(record, plan, amended, in_helm),
        Note::LookupsSettled(lookups) => record.settled_lookups = lookups,
        Note::Deleting => {
            record.status = Status::Deleting;
            for removal in &plan.removals {
                record
                    .inventory
                    .get_mut(&removal.key)
                    .into_iter()
                    .for_each(|it| it.kept = removal.listed_as().cloned());
            }
        }
        Note::Uninstalled(revision) => leave_data(record, revision),
        Note::Emptied => record.progress.is_emptied = true,
        Note::RevisionsErased => (record.deployed, record.attempt, record.earlier) = Default::default(),
    }
}

/// The row for the run, unless that is a repair or a destroy.
fn run_of(plan: &Plan, started: Timestamp) -> Option<Run> {
    let (revision, restoring) = (&plan.revision, plan.opening.restoring.as_ref());
    let reason = match (plan.action, restoring) {
        (_, Some(_)) => format!("rollback to {}", revision.number),
        (Action::Install | Action::Upgrade, _) if revision.is_takeover => "takeover".into(),
        (Action::Install, _) => "install".into(),
        (Action::Upgrade, _) => "upgrade".into(),
        _ => return None,
    };
    Some(Run {
        revision: restoring.map_or(revision.number, |it| it.number),
        started,
        chart: revision.chart_name.clone(),
        chart_version: revision.chart_version.clone(),
        app_version: revision.app_version.clone(),
        restores: restoring.map(|_| revision.number),
        by_hand: restoring.is_some_and(|it| it.by_hand.is_some()),
        reason,
        ..Run::default()
    })
}

fn open(record: &mut Record, plan: &Plan, owner: &str, revision: Option<RevisionRef>, attempt_id: String) {
    let opening = &plan.opening;
    record.release.clone_from(&plan.rules.claimant.release);
    if opening.is_new_attempt {
        record.progress = Progress { id: attempt_id, ..Progress::default() };
    }
    if !matches!(plan.action, Action::Rollback | Action::Destroy) {
        record.is_owner_new = record.owner != owner;
        if record.is_owner_new {
            record.owner = owner.into();
            record.inventory.values_mut().for_each(|entry| (entry.in_engine_state, entry.guard) = (false, None));
        }
        // Without a new revision, only the old rules on record make the next run wait again if this one fails.
        let awaited = if plan.action == Action::Keep { &record.settings.awaited } else { &plan.settings.awaited };
        record.settings = Settings { awaited: awaited.clone(), ..plan.settings.clone() };
        if opening.is_uninstalled || !record.is_standing() {
            record.inventory.values_mut().for_each(|entry| entry.finished = None);
        }
    }
    if let Some(revisions) = opening.restoring.as_ref().and_then(|it| it.by_hand.clone()) {
        record.go_back(revisions);
    } else if plan.action == Action::Destroy {
        record.deployed = record.deployed.take().or(revision);
    } else if matches!(plan.action, Action::Install | Action::Upgrade) {
        record.moved_in |= opening.has_helm_moved && record.deployed.is_none();
        if opening.is_uninstalled {
            (record.deployed, record.earlier, record.runs) = Default::default();
        }
        record.attempt = revision.or(record.attempt.take());
        record.status = Status::Pending;
        record.inherited |= opening.has_helm_moved;
        record.settled_lookups.retain(|_, _| !opening.is_new_attempt);
        // Another tool did the install, so nothing is known of what its hooks were needed for.
        if opening.owner.is_none() && (plan.revision.is_takeover || !plan.revision.is_install) {
            record.install_needed_hooks = None;
        }
    }
    enter_plan(record, plan);
}

/// Lists each object before it can exist, and marks those that are kept, so that a destroy treats them rightly whatever
/// becomes of the run.
fn enter_plan(record: &mut Record, plan: &Plan) {
    for (key, entry) in &plan.opening.inherited {
        record.inventory.entry(key.clone()).or_insert_with(|| entry.clone());
    }
    if plan.action == Action::Destroy {
        for hook in plan.due_hooks().map(|turn| plan.hook_object(turn)) {
            if !record.inventory.contains_key(&hook.key) {
                record.enter(hook, true);
            }
        }
        return;
    }
    for turn in plan.due_hooks() {
        if turn.slot.events().contains(&turn.event) {
            record.hooks_seen.insert(HookKey::new(turn.slot, &plan.revision.hooks[turn.index].object.key));
        }
        record.enter(plan.hook_object(turn), true);
    }
    for object in plan.revision.hooks.iter().map(|hook| &hook.object) {
        record.inventory.get_mut(&object.key).filter(|entry| entry.is_hook).into_iter().for_each(|it| it.kept = None);
    }
    let has_acting_pre_hook = plan.has_acting_pre_hook();
    for (object, planned) in plan.revision.sent_objects().zip(&plan.objects) {
        let entry = record.enter(object, false);
        if has_acting_pre_hook || planned.change.replacement().is_some() {
            entry.replicas = planned.options.replicas;
        }
    }
    for removal in &plan.removals {
        match record.inventory.get_mut(&removal.key) {
            // Hooks that are named after their revision would otherwise pile up while upgrades fail.
            Some(_) if removal.is_hook && removal.before.is_none() => drop(record.inventory.remove(&removal.key)),
            // A repair finds what it has to delete only by this mark, so one that fails must leave it.
            Some(entry) if plan.action != Action::Keep || !removal.deletes() => {
                entry.kept = removal.listed_as().cloned()
            }
            _ => {}
        }
    }
    // A claim whose set has come back needs no entry of its own.
    let removed: HashSet<_> = plan.removals.iter().map(|removal| &removal.key).collect();
    record.inventory.retain(|key, entry| entry.made_by.is_none() || removed.contains(key));
    for (key, guard) in plan.opening.guards.iter().flatten() {
        record.inventory.get_mut(key).into_iter().for_each(|entry| entry.guard = Some(*guard));
    }
}

/// Leaves of the record what the next install needs. It belongs to no resource, so no engine's Delete acts on it.
fn leave_data(record: &mut Record, leftover: RevisionRef) {
    let old = std::mem::replace(record, Record::new(record.digest_key.clone()));
    (record.release, record.write, record.settings.timeout_seconds) =
        (old.release, old.write, old.settings.timeout_seconds);
    (record.status, record.attempt, record.inventory) = (Status::Uninstalled, Some(leftover), old.inventory);
    record.inventory.retain(|_, entry| entry.kept.is_some());
    record.inventory.values_mut().for_each(|entry| (entry.in_engine_state, entry.guard) = (false, None));
}

fn commit(record: &mut Record, plan: &Plan, amended: Option<RevisionRef>, in_helm: bool) {
    for removal in plan.removals.iter().filter(|removal| removal.listed_as().is_none()) {
        let was_spared =
            plan.action != Action::Keep && record.inventory.get(&removal.key).is_some_and(|it| it.kept.is_some());
        if !(matches!(removal.fate, Fate::Delete(_)) && (was_spared || removal.by != Deleter::Run)) {
            record.inventory.remove(&removal.key);
        }
    }
    for (index, object) in plan.revision.sent_objects().enumerate() {
        let entry = record.enter(object, false);
        // A rollback goes on without a workload that it cannot make again, whose count the next run still needs.
        let may_be_missing = plan.action == Action::Rollback && is_stopped(plan.objects[index].before.as_deref());
        entry.replicas = entry.replicas.filter(|_| may_be_missing);
        entry.in_engine_state |= plan.opening.guards.is_some();
    }
    if plan.action != Action::Keep {
        record.runs.succeed();
    }
    match plan.action {
        Action::Keep => {
            record.settings = plan.settings.clone();
            record.deployed = amended.or(record.deployed.take());
        }
        // The attempt stays stored, and with it the values that it generated.
        Action::Rollback if record.deployed.is_some() => record.status = Status::Deployed,
        Action::Rollback | Action::Destroy => {}
        Action::Install | Action::Upgrade => {
            let hooks: HashSet<_> = plan.revision.hooks.iter().map(|hook| &hook.object.key).collect();
            record.hooks_seen.retain(|seen| hooks.contains(&seen.key));
            record.progress = Progress { id: std::mem::take(&mut record.progress.id), ..Progress::default() };
            let attempt = record.attempt.take();
            record.deploy(attempt);
            record.status = Status::Deployed;
            record.in_helm = in_helm;
        }
    }
}
