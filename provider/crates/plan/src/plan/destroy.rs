//! Plans a destroy from the record alone.

use std::collections::BTreeMap;

use davit_chart::Event;
use serde_json::Value;

use crate::model::action::Action;
use crate::model::hook::{HookKey, Slot};
use crate::model::keep::{Guard, KeepReason};
use crate::model::key::Key;
use crate::model::kinds::Group;
use crate::model::managers::{self, FIELD_MANAGER, Manager};
use crate::model::ownership::{Claimant, Holder};
use crate::model::record::{Entry, Record};
use crate::model::revision::Revision;
use crate::model::rules::Rules;
use crate::model::snapshot::Snapshot;
use crate::plan::change::ChangeRules;
use crate::plan::deletion::{Cause, Consent};
use crate::plan::hooks::{plan_turns, turns_around};
use crate::plan::leftover::keep_with_data;
use crate::plan::removals::{RemovalPlanner, forget_claims_that_go_along};
use crate::plan::stages::{BEGIN, Stages};
use crate::plan::steps::{Deleter, Fate, Op, Opening, Plan, Removal, Stage};

/// What the one who asks for a destroy adds to the record.
#[derive(Clone, Copy, Default)]
pub struct DestroyOptions {
    pub skips_hooks: bool,
    /// Whether to act as if the last apply had `deleteData = ["*"]`.
    pub deletes_data: bool,
    /// Whether an engine holds the objects as resources, and asks for the deletion of each.
    pub is_by_engine: bool,
    /// Whether the engine may stop short of the end, and leave some objects and all that they depend on.
    pub may_be_partial: bool,
}

impl DestroyOptions {
    /// A destroy has the consent of the last apply.
    pub fn consent(self, record: &Record) -> Consent {
        let given = Consent::of(&record.settings);
        if self.deletes_data { given.with_all_data() } else { given }
    }
}

/// Where in a destroy an object has its turn.
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    /// It may need one of the release's workloads, as a custom resource does for its finalizer.
    BeforeObjects,
    WithObjects,
    /// Once it is certain that the destroy is a whole one.
    AfterObjects,
    /// The post-delete hooks may need it.
    AfterHooks,
    /// The release's own namespace takes the record with it.
    WithRecord,
}

/// `in_force` is the stored revision whose generated values are live.
pub fn plan_destroy(snapshot: &Snapshot, record: &Record, in_force: &Revision, options: DestroyOptions) -> Plan {
    // The delete hooks are those of the version that is running, or else of the one that was tried.
    let revision = snapshot.history.revisions().pop().cloned().unwrap_or_default();
    let runs_hooks = !options.skips_hooks && !record.settings.skip_hooks;
    // An engine's preview shows the pre-delete hooks on a resource that only a successful install has made.
    let runs_pre_hooks = runs_hooks && (record.deployed.is_some() || !options.is_by_engine);
    let events = [runs_pre_hooks.then_some(Event::PreDelete), runs_hooks.then_some(Event::PostDelete)];
    let mut plan = Plan {
        release: snapshot.release.clone(),
        action: Action::Destroy,
        hooks: turns_around(&revision, events),
        revision,
        rules: ChangeRules {
            claimant: snapshot.claimant(),
            digest_key: snapshot.digest_key.clone(),
            adopts: false,
            retries_failures: true,
            consent: options.consent(record),
        },
        settings: record.settings.clone(),
        opening: Opening {
            owner: Some(record.owner.clone()),
            // A release that only Helm has on record gets its hooks stored, in case the destroy has to be resumed.
            stores_revision: record.deployed.is_none() && snapshot.history.deployed().is_some(),
            inherited: snapshot.inherited.clone(),
            ..Opening::default()
        },
        ..Plan::default()
    };
    // A hook whose name another owner holds fails when its turn comes, and so does not block `skipHooks`.
    plan_turns(
        &mut plan,
        snapshot,
        &Rules::parse(&record.settings.awaited.clone().unwrap_or_default()).unwrap_or_default(),
    );
    let turns: Vec<_>;
    (plan.removals, turns) = removals(&plan, snapshot, record, options).into_iter().unzip();
    keep_with_data(&mut plan, snapshot, in_force);
    spare_namespaces(&mut plan.removals);
    forget_claims_that_go_along(&mut plan.removals);
    plan.opening.marks_deleting = plan.hooks.iter().all(|turn| turn.slot != Slot::Pre);
    Plan { stages: lay_out(&plan, &turns), ..plan }
}

fn removals(plan: &Plan, snapshot: &Snapshot, record: &Record, options: DestroyOptions) -> Vec<(Removal, Turn)> {
    let planner = RemovalPlanner::new(snapshot, &plan.rules.consent);
    let mut removals = Vec::new();
    for (key, entry) in snapshot.inventory() {
        let mut removal = planner.plan(key, entry, snapshot.live(key), retention(entry), Cause::Destroyed);
        removal.by = match entry.guard {
            _ if !options.is_by_engine || !removal.is_in_engine_state => Deleter::Run,
            Some(Guard::None) => Deleter::EngineOrRun,
            _ => Deleter::Engine,
        };
        let loses_data = key.holds_data() || (options.may_be_partial && removal.deletes_data());
        let turn = match turn(snapshot, record, key, entry) {
            Turn::BeforeObjects | Turn::WithObjects if options.is_by_engine && loses_data => Turn::AfterObjects,
            turn => turn,
        };
        // The objects of a CRD's kind go while their operator still runs, unless the CRD may turn out to stay.
        let may_stay = options.may_be_partial || entry.guard == Some(Guard::Protect);
        let instances = planner.instances(&removal).into_iter().filter(|_| !(options.is_by_engine && may_stay));
        removals.extend(instances.map(|instance| (instance, Turn::BeforeObjects)));
        removals.extend(planner.orphans(key, entry).into_iter().map(|orphan| (orphan, Turn::WithObjects)));
        removals.push((removal, turn));
    }
    let home = snapshot.live.get(&Key::new("v1", "Namespace", "", &snapshot.release.namespace));
    if let Some(home) = home.filter(|live| snapshot.entry(&Key::of(live)).is_none() && is_made_for_releases(live)) {
        removals.extend(
            plan.rules.consent.covers(&Key::of(home)).then(|| (planner.plan_unlisted(home, 0), Turn::WithRecord)),
        );
    }
    for hook in plan.due_hooks() {
        let object = plan.hook_object(hook);
        let (key, listed) = (&object.key, record.inventory.get(&object.key));
        // A pre-delete hook only amends an ordinary object of its name.
        if listed.is_some_and(|entry| !entry.is_hook) && hook.event == Event::PreDelete {
            continue;
        }
        let entry = Entry { guard: listed.and_then(|entry| entry.guard), ..Entry::new(object, true) };
        let made = plan.rules.claimant.stamp(&object.manifest.value, "");
        let removal =
            Removal { before: None, ..planner.plan(key, &entry, Some(&made), retention(&entry), Cause::Destroyed) };
        let is_last = hook.event == Event::PostDelete;
        removals.push((removal, if is_last { Turn::AfterHooks } else { turn(snapshot, record, key, &entry) }));
    }
    removals
}

fn lay_out(plan: &Plan, turns: &[Turn]) -> Vec<Stage> {
    let mut stages = Stages::default();
    let delete = |stages: &mut Stages, turn: Turn| stages.delete(plan, false, |index, _| turns[index] == turn);
    stages.round([Op::Open]);
    stages.hooks(plan, Slot::Pre, |_| None);
    stages.round((!plan.opening.marks_deleting).then_some(Op::MarkDeleting));
    delete(&mut stages, Turn::BeforeObjects);
    stages.end(BEGIN);
    delete(&mut stages, Turn::WithObjects);
    stages.end("objects");
    delete(&mut stages, Turn::AfterObjects);
    stages.round(plan.hooks.iter().any(|turn| turn.slot == Slot::Post).then_some(Op::MarkEmptied));
    stages.hooks(plan, Slot::Post, |_| None);
    delete(&mut stages, Turn::AfterHooks);
    let namespace = (0..turns.len()).find(|index| turns[*index] == Turn::WithRecord && plan.removals[*index].deletes());
    stages.round([Op::Erase { namespace }]);
    stages.finish()
}

/// Whether `createNamespace` has made the namespace, and nothing has declared it since.
fn is_made_for_releases(namespace: &Value) -> bool {
    let managers = managers::field_sets(namespace);
    let is_maker = |(manager, set): &(Manager, &Value)| {
        manager.name == FIELD_MANAGER && set["f:metadata"]["f:labels"]["f:kubernetes.io/metadata.name"].is_object()
    };
    managers.iter().any(is_maker) && Claimant::default().holder(namespace) == Holder::Nobody
}

/// An engine starts no whole destroy while it protects an object, so only `retainOnDelete` keeps one here.
fn retention(entry: &Entry) -> Guard {
    entry.guard.filter(|guard| *guard == Guard::Retain).unwrap_or_default()
}

fn turn(snapshot: &Snapshot, record: &Record, key: &Key, entry: &Entry) -> Turn {
    match entry.is_hook {
        // An OpenShift Project is a view of its namespace.
        _ if entry.group == Group::Namespaces && key.name == snapshot.release.namespace => Turn::WithRecord,
        // Once a destroy has come to its post-delete hooks, a hook's Job is one of those.
        true if record.progress.is_emptied => Turn::AfterHooks,
        true if key.runs() || needs_a_server(record, key) => Turn::BeforeObjects,
        true => Turn::AfterHooks,
        false => Turn::WithObjects,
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
