//! Plans an install, an upgrade, a repair or a rollback.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use crate::model::action::Action;
use crate::model::claims;
use crate::model::draft::Draft;
use crate::model::drift::Tolerance;
use crate::model::error::{Result, together};
use crate::model::exports::resolve;
use crate::model::hook::Slot;
use crate::model::key::{Key, text};
use crate::model::kinds::Group;
use crate::model::object::Object;
use crate::model::ownership::CREATED;
use crate::model::record::{Record, Settings};
use crate::model::replicas::{self, Scaling};
use crate::model::report::Scrubber;
use crate::model::revision::{Revision, scrubber};
use crate::model::rules::AwaitInputs;
use crate::model::selector::{FieldPath, path_text};
use crate::model::snapshot::Snapshot;
use crate::model::spec::{Engine, Spec};
use crate::plan::change::{Change, ChangeRules, LastApply, Replacement, Subject};
use crate::plan::deletion::{Cause, Consent, Target};
use crate::plan::growth::growth;
use crate::plan::hooks::{plan_starts, plan_turns, turns};
use crate::plan::losses::{abandoned_claims, dropped_ordinals, losses};
use crate::plan::passwords::{changed_passwords, outlives_rollback};
use crate::plan::removals::RemovalPlanner;
use crate::plan::scaling::{minimum_counts, plan_scaling};
use crate::plan::stages::lay_out;
use crate::plan::steps::{ObjectChange, Opening, Plan};
use crate::plan::webhooks::OwnWebhooks;

/// Decides all that a run does. Only a dry run can add to it, by turning updates into replacements.
pub fn plan(spec: &Spec, snapshot: &Snapshot, draft: Draft) -> Result<Plan> {
    let Draft { mut revision, action, is_shape_unknown } = draft;
    let planner = ObjectPlanner::new(spec, snapshot, action);
    let remover = RemovalPlanner::new(snapshot, &planner.rules.consent);
    let removals = remover.prune(&revision, action, spec.guard);
    revision.kept = remover.kept(&removals);
    if let Some(deployed) = snapshot.history.deployed() {
        revision.date_secrets(deployed);
    }
    let mut plan = Plan {
        release: snapshot.release.clone(),
        action,
        is_shape_unknown,
        rules: planner.rules.clone(),
        settings: Settings::of(spec),
        opening: opening(spec, snapshot, &revision, action),
        hooks: turns(spec, snapshot.record(), &revision, action),
        post_hooks: spec.inputs.post_hooks.unwrap_or_default(),
        revision,
        removals,
        ..Plan::default()
    };
    plan_starts(&mut plan, spec, snapshot)?;
    let hook_faults = plan_turns(&mut plan, snapshot, &spec.rules);
    let (objects, mut faults): (Vec<_>, Vec<_>) = planner.plan_objects(&plan).into_iter().partition(Result::is_ok);
    faults.extend(hook_faults.into_iter().map(Err));
    if action != Action::Rollback {
        faults.extend(
            abandoned_claims(snapshot, &plan.revision, &plan.removals, &plan.rules.consent).into_iter().map(Err),
        );
    }
    together(faults.into_iter().filter_map(Result::err).collect())?;
    plan.objects = objects.into_iter().flatten().collect();
    plan_waits(&mut plan, spec, snapshot)?;
    Ok(Plan { stages: lay_out(&plan), ..plan })
}

fn opening(spec: &Spec, snapshot: &Snapshot, revision: &Revision, action: Action) -> Opening {
    let (history, name) = (&snapshot.history, &snapshot.release.namespace);
    let resumed = history.attempt().filter(|it| (it.now, &it.digest) == (revision.now, &revision.digest));
    // A transform may change an object without changing the revision's digest, and `publicValues` what shows of it.
    let differs = |stored: &Revision| stored.transformed != revision.transformed || !stored.is_masked_like(revision);

    let is_in_chart = revision.objects_and_hooks().any(|object| object.key == Key::new("v1", "Namespace", "", name));
    let mut namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    if let Some(labels) = &spec.inputs.namespace_labels {
        namespace["metadata"]["labels"] = json!(labels);
    }
    if is_in_chart {
        namespace["metadata"]["annotations"] = json!({CREATED: "true"});
    }
    let guards = spec.children.iter().map(|(key, options)| (key.clone(), options.guard));
    Opening {
        namespace: (is_in_chart || spec.inputs.create_namespace == Some(true)).then_some(namespace),
        marks_deleting: false,
        awaits_namespace: snapshot.record().is_none() && !snapshot.has_namespace,
        owner: snapshot.record().map(|record| record.owner.clone()),
        // A rollback may undo what the hooks of the attempt did, so no later run can resume that.
        is_new_attempt: action == Action::Rollback || (action != Action::Keep && resumed.is_none()),
        stores_revision: match action {
            Action::Keep => history.deployed().is_some_and(differs),
            Action::Install | Action::Upgrade => resumed.is_none_or(|it| differs(it) || it.kept != revision.kept),
            Action::Rollback | Action::Destroy => false,
        },
        restoring: None,
        has_spare_revisions: history.attempt().is_some() || history.is_locked,
        is_uninstalled: history.is_uninstalled,
        has_helm_moved: history.has_helm_moved(),
        inherited: snapshot.inherited.clone(),
        guards: (spec.engine == Engine::Pulumi).then(|| guards.collect()),
    }
}

/// Fills in what the run waits for besides the objects that it applies.
fn plan_waits(plan: &mut Plan, spec: &Spec, snapshot: &Snapshot) -> Result<()> {
    let Plan { revision, objects, action, release, .. } = plan;
    // A run without a new revision answers only for what it sends, and for the rules that no run has tested yet.
    let now = AwaitInputs::of(&spec.inputs);
    let added = now.added_since(snapshot.record().and_then(|record| record.settings.awaited.as_ref()).unwrap_or(&now));
    let webhooks = OwnWebhooks::of(snapshot, revision);
    let new_crds = revision.sent_objects().filter(|crd| crd.key.is_crd() && snapshot.live(&crd.key).is_none());
    let new_groups: HashSet<_> = new_crds.map(|crd| text(&crd.manifest.value, "/spec/group")).collect();
    let minima = minimum_counts(revision);
    let has_server = revision.objects.iter().any(|object| object.key.group == "apps");
    for (object, planned) in revision.sent_objects().zip(objects) {
        planned.is_always_awaited = planned.change != Change::LeftAlone
            && planned.before.is_some()
            && planned.wait.rule.is_some()
            && (*action != Action::Keep || added.names(&object.key));
        planned.is_operator_new =
            object.group == Group::CustomResources && has_server && new_groups.contains(&*object.key.group);
        planned.serves_webhook = webhooks.is_served_by(object);
        let minimum = minima.get(&(&*object.key.namespace, &*object.key.kind, &*object.key.name));
        let least = minimum.filter(|(_, wave)| *wave <= object.wave).map_or(0, |(least, _)| *least);
        // An autoscaler first acts some 15 s after it is made, so a new workload starts at its minimum.
        if planned.before.is_none()
            && (1..least).contains(&object.manifest.value["spec"]["replicas"].as_i64().unwrap_or(1))
        {
            planned.options.replicas = planned.options.replicas.max(Some(least)).filter(|_| object.key.group == "apps");
        }
        if let Some(rule) = &mut planned.wait.rule {
            rule.declared.least_replicas = least;
            planned.before.iter().filter(|_| object.key.is("", "Pod")).for_each(|pod| rule.declared.follow(pod));
        }
    }
    plan.own_webhooks = webhooks.names;
    if !plan.is_shape_unknown && *action != Action::Rollback {
        let held: Vec<_> = revision.objects_and_hooks().chain(revision.transformed.values()).collect();
        plan.outside = spec.rules.outside(&held, &release.namespace)?;
        plan.outside.retain(|outside| *action != Action::Keep || added.names(&outside.key));
        let exports = spec.inputs.exports.as_ref().map(|rules| resolve(rules, revision, &release.namespace));
        plan.exports = exports.transpose()?.unwrap_or_default();
    }
    Ok(())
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
    /// In a rollback, what knows the passwords of both revisions.
    scrubber: Option<Scrubber>,
}

impl<'a> ObjectPlanner<'a> {
    pub fn new(spec: &'a Spec, snapshot: &'a Snapshot, action: Action) -> Self {
        let rules = ChangeRules {
            claimant: snapshot.claimant(),
            digest_key: snapshot.digest_key.clone(),
            adopts: spec.may_adopt(),
            retries_failures: action != Action::Keep,
            consent: Consent::of_inputs(spec),
        };
        let attempt = snapshot.history.stored.as_ref().and_then(|stored| stored.attempt.as_deref());
        let [deployed, attempted] = [snapshot.history.deployed(), attempt].map(|revision| {
            revision.into_iter().flat_map(Revision::sent_objects).map(|object| (&object.key, object)).collect()
        });
        let scrubber = (action == Action::Rollback).then(|| scrubber(&snapshot.history.revisions(), &[]));
        Self { rules, spec, snapshot, action, deployed, attempted, scrubber }
    }

    pub fn subject<'b>(&'b self, object: &'b Object, scaling: Scaling) -> Subject<'b> {
        let (snapshot, key) = (self.snapshot, &object.key);
        let entry = snapshot.entry(key);
        let is_standing = !snapshot.history.is_uninstalled && snapshot.record().is_some_and(Record::is_standing);
        let mut ignored = self.spec.ignored_fields(key);
        let left = self.left_by_rollback(object, scaling).into_iter();
        ignored.extend(left.map(|(pointer, _)| FieldPath(davit_marks::segments(pointer).collect())));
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
            pods: snapshot.pods.get(key).filter(|_| key.is("apps", "StatefulSet")).map_or(Some(&[]), Option::as_deref),
        }
    }

    /// The change of each of the revision's objects, given the plan's hooks and removals.
    fn plan_objects(&self, plan: &Plan) -> Vec<Result<ObjectChange>> {
        let scalings = plan_scaling(self.snapshot, &plan.revision, self.action, &plan.removals);
        // For each object that shares its name with a due hook, the first slot in which that hook runs.
        let slots: HashMap<_, _> =
            plan.hooks.iter().rev().filter(|it| it.is_due).map(|it| (&plan.hook_object(it).key, it.slot)).collect();
        let plan_object = |object: &Object| {
            let key = &object.key;
            let subject = self.subject(object, scalings.get(key).copied().unwrap_or_default());
            let left = self.left_by_rollback(object, subject.tolerance.scaling).into_iter().map(|(_, why)| why);
            let mut unrestored = Some(left.collect::<Vec<_>>().join(", and ")).filter(|why| !why.is_empty());
            let planned = self.change(&subject, slots.get(key).copied()).and_then(|change| {
                let is_checked = change != Change::LeftAlone && (change.writes() || key.is_stateful_set());
                let besides = (&plan.revision, &plan.removals[..]);
                let lost = is_checked.then(|| losses(&self.rules, &subject, besides, &self.snapshot.dependents));
                Ok((change, lost.transpose()?.unwrap_or_default()))
            });
            let (change, losses) = match planned {
                Ok((Change::Update { .. }, _)) if self.action == Action::Rollback && key.is_crd() => {
                    unrestored = Some("objects may already be stored with its new fields".into());
                    (Change::LeftAlone, Vec::new())
                }
                Err(fault) if self.action == Action::Rollback => {
                    unrestored = Some(fault.message);
                    (Change::LeftAlone, Vec::new())
                }
                planned => planned?,
            };
            let may_grow = matches!(self.action, Action::Install | Action::Upgrade) && key.is_stateful_set();
            let growth = if may_grow { growth(&subject, &self.snapshot.dependents) } else { Vec::new() };
            let (before, options) = (self.snapshot.live.get(key).cloned(), self.rules.options(&subject, &change));
            Ok(ObjectChange {
                unrestored,
                losses,
                growth,
                ..ObjectChange::new(before, change, options, self.spec.rules.for_object(object)?)
            })
        };
        plan.revision.sent_objects().map(plan_object).collect()
    }

    /// `hook` is the slot of a due hook that has the object's name.
    fn change(&self, subject: &Subject, hook: Option<Slot>) -> Result<Change> {
        let (change, object) = (self.rules.change(subject)?, subject.object);
        if object.key.runs() && hook == Some(Slot::Pre) {
            // The hook leaves a finished Job under this name, which cannot be updated.
            let made = self.rules.claimant.stamp(&object.manifest.value, "");
            let permit = self.rules.decide(subject, &made, Cause::Rerun, Target::MadeByHook, &Default::default());
            let reason = "a hook of the same name runs before it".into();
            return Ok(permit.map_or(change, |permit| Change::Replace(Replacement { reason, permit }.into())));
        }
        // A hook of the same name writes over an object, which therefore has to be sent again.
        let is_overwritten = change == Change::None && subject.live.is_some() && hook.is_some();
        Ok(if is_overwritten { Change::Update { drift: Vec::new() } } else { change })
    }

    /// The fields that a rollback leaves as they are live, each with the reason.
    fn left_by_rollback<'b>(&self, object: &'b Object, scaling: Scaling) -> Vec<(&'b str, String)> {
        let Some((scrubber, live)) = self.scrubber.as_ref().zip(self.snapshot.live(&object.key)) else {
            return Vec::new();
        };
        let (manifest, revisions) = (&object.manifest.value, self.snapshot.history.revisions());
        let passwords = changed_passwords(object, live, &Tolerance::default(), scrubber).into_iter();
        let passwords = passwords.filter(|field| outlives_rollback(object, field, live, &revisions));
        let mut left: Vec<_> = passwords
            .map(|field| (field, format!("the password in {} stays as it is", path_text(manifest, field))))
            .collect();
        if object.key.is_claim() && claims::has_outgrown(live, manifest) {
            left.push((claims::SIZE, format!("a claim cannot shrink, so it stays at {}", text(live, claims::SIZE))));
        }
        let count = replicas::after_apply(manifest, live, scaling, false).unwrap_or(1);
        if dropped_ordinals(live, manifest, count).next().is_some() && !self.rules.consent.covers(&object.key) {
            let running = &live["spec"]["replicas"];
            left.push((replicas::POINTER, format!("it stays at {running} replicas, as fewer would delete claims")));
        }
        left
    }
}
