//! Plans an install, an upgrade, a repair or a rollback.

use std::collections::{HashMap, HashSet};

use davit_chart::Event;

use crate::model::action::{Action, Cascade, Change, Replacement};
use crate::model::draft::Draft;
use crate::model::drift::Tolerance;
use crate::model::error::{Result, together};
use crate::model::input::Input;
use crate::model::key::{Key, text};
use crate::model::object::Object;
use crate::model::record::{Settings, Status};
use crate::model::replicas::Scaling;
use crate::model::revision::Revision;
use crate::model::selector::FieldPath;
use crate::model::snapshot::Snapshot;
use crate::model::spec::{Engine, Spec};
use crate::plan::change::{ChangeRules, LastApply, Subject};
use crate::plan::deletion::Consent;
use crate::plan::hooks::{plan_deletions, plan_starts};
use crate::plan::phases::{between_hooks, lay_out, object_phases};
use crate::plan::removals::RemovalPlanner;
use crate::plan::scaling::plan_scaling;
use crate::plan::steps::{ObjectChange, Phase, Plan};

const SIZE: &str = "/spec/resources/requests/storage";

/// Decides all that a run does. Only a dry run can add to it, by turning updates into replacements.
pub fn plan(spec: &Spec, snapshot: &Snapshot, draft: Draft) -> Result<Plan> {
    let Draft { mut revision, action, is_shape_unknown } = draft;
    let mut phases = phases(spec, snapshot, &revision, action);
    let planner = ObjectPlanner::new(spec, snapshot, action);
    plan_starts(&mut phases, &revision, spec, snapshot)?;

    let (mut objects, mut faults) = (Vec::new(), Vec::new());
    let hooks = phases.iter().flat_map(Phase::due_hooks);
    let hooks: Vec<_> = hooks.map(|(event, step)| (event, &revision.hooks[step.index].object.key)).collect();
    let overwritten: HashSet<_> = hooks.iter().map(|(_, key)| *key).collect();
    let is_pre = |event: &Event| matches!(event, Event::PreInstall | Event::PreUpgrade | Event::PreRollback);
    let preceded: HashSet<_> = hooks.iter().filter(|(event, _)| is_pre(event)).map(|(_, key)| *key).collect();
    let remover = RemovalPlanner::new(snapshot, &planner.rules.consent);
    let removals = remover.prune(&revision, action, spec.guard);
    let scalings = plan_scaling(snapshot, &revision, action, &removals);
    for object in revision.sent_objects() {
        let (key, before) = (&object.key, snapshot.live.get(&object.key).cloned());
        let subject = planner.subject(object, scalings.get(key).copied().unwrap_or_default());
        let mut unrestored =
            planner.grown_size(object).map(|size| format!("a claim cannot shrink, so it stays at {size}"));
        let change = match planner.change(&revision, &subject) {
            // The hook has left a finished Job under this name, which cannot be updated.
            Ok(_) if key.runs() && preceded.contains(key) => {
                let reason = "a hook of the same name runs before it".into();
                Change::Replace(Replacement { reason, uid: None, dependents: Cascade::Background })
            }
            // A hook of the same name writes over an object, which therefore has to be sent again.
            Ok(Change::None) if before.is_some() && overwritten.contains(key) => Change::Update { drift: Vec::new() },
            Ok(Change::Update { .. }) if action == Action::Rollback && key.is_crd() => {
                unrestored = Some("objects may already be stored with its new fields".into());
                Change::Foreign
            }
            Ok(change) => change,
            Err(fault) if action == Action::Rollback => {
                unrestored = Some(fault.message);
                Change::Foreign
            }
            Err(fault) => {
                faults.push(fault);
                continue;
            }
        };
        objects.push(ObjectChange { before, terms: planner.rules.terms(&subject, &change), change, unrestored });
    }
    faults.extend(plan_deletions(&mut phases, &revision, &planner.rules, snapshot));
    together(faults)?;

    revision.kept = remover.kept(&removals);
    if let Some(deployed) = snapshot.history.deployed() {
        revision.date_secrets(deployed);
    }
    Ok(Plan { release: snapshot.release.clone(), action, revision, is_shape_unknown, objects, phases, removals })
}

fn phases(spec: &Spec, snapshot: &Snapshot, revision: &Revision, action: Action) -> Vec<Phase> {
    let runs_hooks = spec.inputs.skip_hooks != Some(true);
    if action == Action::Rollback {
        let events = runs_hooks.then_some([Event::PreRollback, Event::PostRollback]);
        return between_hooks(revision, events, object_phases(revision));
    }
    let runs_hooks = runs_hooks && action != Action::Keep && !revision.is_takeover;
    lay_out(revision, runs_hooks, spec.inputs.run_tests == Some(true), snapshot.record())
}

/// Knows what the snapshot says about each object of a release.
pub struct ObjectPlanner<'a> {
    pub rules: ChangeRules,
    spec: &'a Spec,
    snapshot: &'a Snapshot,
    action: Action,
    deployed: HashMap<&'a Key, &'a Object>,
    /// The objects of a later revision that has not succeeded.
    attempted: HashMap<&'a Key, &'a Object>,
}

impl<'a> ObjectPlanner<'a> {
    pub fn new(spec: &'a Spec, snapshot: &'a Snapshot, action: Action) -> Self {
        // A preview must show every deletion that the apply may make.
        let consent = match (spec.is_unknown(Input::DeleteData), spec.is_unknown(Input::DeleteCrds)) {
            (true, _) => Consent::all(),
            (false, true) => Consent::of(&Settings { delete_crds: true, ..Settings::of(spec) }),
            (false, false) => Consent::of(&Settings::of(spec)),
        };
        let rules = ChangeRules {
            claimant: snapshot.claimant(),
            digest_key: snapshot.digest_key.clone(),
            adopts: spec.may_adopt(),
            retries_failures: action != Action::Keep,
            consent,
        };
        let attempt = snapshot.history.stored.as_ref().and_then(|stored| stored.attempt.as_deref());
        let [deployed, attempted] = [snapshot.history.deployed(), attempt].map(|revision| {
            revision.into_iter().flat_map(Revision::sent_objects).map(|object| (&object.key, object)).collect()
        });
        Self { rules, spec, snapshot, action, deployed, attempted }
    }

    pub fn subject<'b>(&'b self, object: &'b Object, scaling: Scaling) -> Subject<'b> {
        let (snapshot, key) = (self.snapshot, &object.key);
        let entry = snapshot.entry(key);
        let is_standing =
            !snapshot.history.is_uninstalled && snapshot.record().is_some_and(|it| it.status != Status::Deleting);
        let mut ignored = self.spec.ignored_fields(key);
        ignored.extend(self.grown_size(object).map(|_| FieldPath(davit_marks::segments(SIZE).collect())));
        let earlier = [&self.attempted, &self.deployed].into_iter().filter_map(|objects| objects.get(key));
        Subject {
            object,
            live: snapshot.live(key),
            last: LastApply::of(entry.filter(|_| is_standing)),
            tolerance: Tolerance { ignored, scaling },
            is_in_helms_record: snapshot.is_in_helms_record(key),
            guard: entry.and_then(|entry| entry.guard).unwrap_or_default(),
            deployed: self.deployed.get(key).copied(),
            earlier: earlier.map(|object| &object.manifest.value).collect(),
            pods: snapshot.pods.get(key).map_or(&[], Vec::as_slice),
        }
    }

    fn change(&self, revision: &Revision, subject: &Subject) -> Result<Change> {
        if awaits_transform(self.spec, self.snapshot, revision, &subject.object.key) {
            return Ok(Change::Update { drift: Vec::new() });
        }
        self.rules.change(subject)
    }

    /// In a rollback, the size to which the failed upgrade has grown a claim.
    fn grown_size(&self, object: &Object) -> Option<&'a str> {
        let key =
            Some(&object.key).filter(|key| self.action == Action::Rollback && key.is("", "PersistentVolumeClaim"))?;
        let (live, attempted) = (self.snapshot.live(key)?, &self.attempted.get(key)?.manifest.value);
        let was_sent =
            self.snapshot.entry(key)?.digest == crate::model::digest::keyed(&self.rules.digest_key, attempted);
        (was_sent && attempted.pointer(SIZE) != object.manifest.value.pointer(SIZE)).then(|| text(live, SIZE))
    }
}

/// Whether the chart has changed an object that was transformed. Only the engine can tell what will be sent.
pub fn awaits_transform(spec: &Spec, snapshot: &Snapshot, revision: &Revision, key: &Key) -> bool {
    spec.engine == Engine::Pulumi
        && snapshot.history.deployed().is_some_and(|deployed| deployed.transformed.contains_key(key))
        && !revision.transformed.contains_key(key)
}
