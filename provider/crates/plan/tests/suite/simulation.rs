//! Carries out a plan's steps on the cluster in memory, and plays the controllers that make and delete claims.

use std::collections::HashSet;
use std::sync::Arc;

use davit_histories::chart::claims_of_set;
use davit_histories::event::Trouble;
use davit_plan::model::action::Action;
use davit_plan::model::digest;
use davit_plan::model::drift::Baseline;
use davit_plan::model::error::Result;
use davit_plan::model::history::{Head, Stored};
use davit_plan::model::hook::Slot;
use davit_plan::model::key::{Key, items, text, uid};
use davit_plan::model::kinds::Group;
use davit_plan::model::object::Object;
use davit_plan::model::ownership::{CREATED, Claimant};
use davit_plan::model::record::{Record, RevisionRef, Status};
use davit_plan::model::replicas;
use davit_plan::plan::change::{ApplyOptions, Change, Immutable};
use davit_plan::plan::deletion::{Cascade, Permit};
use davit_plan::plan::journal::{Note, note};
use davit_plan::plan::release::ObjectPlanner;
use davit_plan::plan::steps::{HookTurn, Op, Plan};
use serde_json::{Value, json};

use super::world::*;

/// Why a run has ended early.
#[derive(Debug, PartialEq)]
pub enum Halt {
    Killed,
    Refused,
}

/// The fields that the API server lets no update change.
fn immutable_fields(live: &Value) -> &'static [&'static str] {
    match text(live, "/kind") {
        "Deployment" => &["/spec/selector"],
        "StatefulSet" => &["/spec/selector", "/spec/serviceName", "/spec/volumeClaimTemplates"],
        "Service" => &["/spec/clusterIP"],
        "ConfigMap" if live["immutable"] == true => &["/data", "/immutable"],
        CLAIM => &["/spec/storageClassName"],
        _ => &[],
    }
}

fn scaled_by(manager: &str) -> Value {
    json!([{"manager": manager, "operation": "Apply", "fieldsV1": {"f:spec": {"f:replicas": {}}}}])
}

impl World {
    /// Turns the updates that the server would refuse into replacements.
    pub fn dry_run(&self, mut plan: Plan) -> Result<Plan> {
        let spec = self.spec();
        let planner = ObjectPlanner::new(&spec, &self.snapshot, plan.action);
        for (object, planned) in plan.revision.objects.iter().zip(&mut plan.objects) {
            let (Change::Update { .. }, Some(live)) = (&planned.change, &planned.before) else { continue };
            let changed =
                immutable_fields(live).iter().filter(|it| live.pointer(it) != object.manifest.value.pointer(it));
            let refusal = Immutable { fields: changed.map(|it| it.to_string()).collect(), message: "immutable".into() };
            if !refusal.fields.is_empty() {
                let subject = planner.subject(object, planned.options.tolerance.scaling);
                planned.change = match planner.rules.replacement(&subject, live, &refusal, &self.snapshot.dependents) {
                    Err(_) if plan.action == Action::Rollback => Change::LeftAlone,
                    replacement => Change::Replace(replacement?),
                };
            }
        }
        Ok(plan)
    }

    /// Runs the `chosen` steps. A run that leaves out the commit has failed.
    pub fn execute(&mut self, plan: &Plan, trouble: Trouble, chosen: impl Fn(Op) -> bool) -> Result<(), Halt> {
        let record = self.snapshot.record().cloned().unwrap_or_else(|| Record::new("key".into()));
        let claimant = Claimant { owner: OWNER.into(), ..plan.rules.claimant.clone() };
        let mut run = Run { world: self, plan, trouble, claimant, record, writes: 0, disturbed: HashSet::new() };
        let result = plan.steps().filter(|step| chosen(step.op)).try_for_each(|step| run.step(step.op));
        if result == Err(Halt::Refused) || !chosen(Op::Commit) {
            run.save(Note::Failed)?;
        }
        result
    }

    pub fn scale(&mut self, key: &Key, count: i64) {
        self.edit(key, |live| {
            (live["spec"]["replicas"], live["metadata"]["managedFields"]) = (count.into(), scaled_by("kubectl"))
        });
        self.reconcile(key);
    }

    /// Deletes an object, and unless it `orphans` them, the claims that it owns.
    pub fn remove(&mut self, key: &Key, orphans: bool) {
        let Some(live) = self.snapshot.live.remove(key) else { return };
        for claim in self.snapshot.dependents.claims_of(&live).to_vec() {
            match orphans {
                true => self.edit(&claim, |claim| claim["metadata"]["ownerReferences"] = json!([])),
                false => self.remove(&claim, false),
            }
        }
        self.find_dependents();
    }

    /// Makes a workload ready, and gives a StatefulSet's claims the owners that its retention policy asks for.
    fn reconcile(&mut self, key: &Key) {
        let Some(live) = self.snapshot.live(key).filter(|_| key.group == "apps").cloned() else { return };
        self.edit(key, |live| live["status"] = json!({"readyReplicas": live["spec"]["replicas"]}));
        let deletes = live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
        for name in claims_of_set(&live).into_iter().filter(|_| live["spec"]["serviceName"].is_string()) {
            let mut claim =
                self.snapshot.live(&super::world::key(CLAIM, &name)).cloned().unwrap_or(object(CLAIM, &name));
            claim["metadata"]["ownerReferences"] = if deletes { json!([{"uid": uid(&live)}]) } else { json!([]) };
            self.put(claim);
        }
    }
}

struct Run<'a> {
    world: &'a mut World,
    plan: &'a Plan,
    trouble: Trouble,
    claimant: Claimant,
    /// What is noted here and not saved is lost with the process.
    record: Record,
    writes: u32,
    disturbed: HashSet<usize>,
}

impl Run<'_> {
    fn step(&mut self, op: Op) -> Result<(), Halt> {
        let plan = self.plan;
        match op {
            Op::Open => {
                let (number, digest) = (plan.revision.number, plan.revision.digest.clone());
                let revision = RevisionRef { number, digest, id: "new".into(), parts: 1 };
                let revision = plan.opening.stores_revision.then_some(revision);
                self.save(Note::Opened { owner: OWNER, revision, attempt_id: String::new() })
            }
            Op::Hook(turn) if plan.hooks[turn].is_pending => self.hook(&plan.hooks[turn]),
            Op::EndHooks(event) => {
                plan.hooks_at(event)
                    .iter()
                    .flat_map(|turn| &turn.cleans_on_success)
                    .try_for_each(|it| self.delete(it))?;
                self.save(Note::HooksEnded(event))
            }
            Op::Recheck => {
                for (index, planned) in plan.objects.iter().enumerate().filter(|(_, it)| it.change == Change::None) {
                    let object = plan.object(index);
                    let (live, entry) = (self.world.snapshot.live(&object.key), &self.record.inventory[&object.key]);
                    self.disturbed.extend(planned.options.is_disturbed(object, live, entry, "key").then_some(index));
                }
                Ok(())
            }
            Op::Try { object, .. } => self.admit(plan.object(object)),
            Op::Apply { object, .. } if plan.objects[object].change.writes() || self.disturbed.contains(&object) => {
                match self.apply(object) {
                    Err(Halt::Refused) if plan.action == Action::Rollback => Ok(()),
                    applied => applied,
                }
            }
            Op::Delete { removal, .. } => self.delete(plan.removals[removal].permit().unwrap()),
            Op::Commit => self.save(Note::Committed { amended: None, in_helm: false }),
            Op::MarkDeleting => self.save(Note::Deleting),
            Op::MarkEmptied => self.save(Note::Emptied),
            Op::Erase { .. } if plan.keeps_data => self.save(Note::Uninstalled(RevisionRef {
                number: 0,
                digest: String::new(),
                id: "new".into(),
                parts: 1,
            })),
            Op::Erase { .. } => self.write().map(|()| self.world.snapshot.history.stored = None),
            _ => Ok(()),
        }
    }

    fn write(&mut self) -> Result<(), Halt> {
        self.writes += 1;
        if self.trouble == Trouble::Kill(self.writes - 1) { Err(Halt::Killed) } else { Ok(()) }
    }

    fn admit(&self, object: &Object) -> Result<(), Halt> {
        if matches!(self.trouble, Trouble::Denial(kind) if kind == object.key.kind) {
            Err(Halt::Refused)
        } else {
            Ok(())
        }
    }

    fn save(&mut self, news: Note) -> Result<(), Halt> {
        note(&mut self.record, self.plan, news);
        self.write()?;
        let history = &mut self.world.snapshot.history;
        let own = if self.record.status == Status::Uninstalled { &self.plan.leftover } else { &self.plan.revision };
        let known = [vec![own], history.revisions()].concat();
        let [deployed, attempt] = [&self.record.deployed, &self.record.attempt].map(|wanted| {
            let wanted = wanted.as_ref()?;
            let found = known.iter().find(|it| (it.number, &it.digest) == (wanted.number, &wanted.digest));
            Some(Arc::new((*found.expect("the record points to a revision that is stored")).clone()))
        });
        history.stored = Some(Stored { head: Head::unsaved(self.record.clone()), deployed, attempt });
        Ok(())
    }

    fn hook(&mut self, turn: &HookTurn) -> Result<(), Halt> {
        let hook = self.plan.hook_object(turn);
        turn.renews.iter().try_for_each(|permit| self.delete(permit))?;
        self.send(hook, &ApplyOptions::default(), "hook")?;
        if !hook.key.runs() {
            return Ok(());
        }
        let keys: Vec<_> = self.world.snapshot.live.keys().filter(|_| turn.slot == Slot::Pre).cloned().collect();
        for key in keys {
            match self.trouble {
                Trouble::HookStopsPods if key.kind == "Deployment" => self.world.scale(&key, 0),
                Trouble::HookDeletesSettings if key.name == "settings" => self.world.remove(&key, false),
                _ => {}
            }
        }
        self.save(Note::HookSucceeded(turn.event, &hook.key))
    }

    fn apply(&mut self, index: usize) -> Result<(), Halt> {
        let (object, planned) = (self.plan.object(index), &self.plan.objects[index]);
        if self.plan.action == Action::Keep {
            self.save(Note::Applying(index))?;
        }
        self.admit(object)?;
        planned.change.replacement().iter().try_for_each(|replacement| self.delete(&replacement.permit))?;
        let digest = digest::keyed("key", &object.manifest.value);
        let live = self.send(object, &planned.options, &digest)?;
        let baseline = Baseline::of(&object.manifest.value, &live, "key");
        note(
            &mut self.record,
            self.plan,
            Note::Applied { index, uid: uid(&live), digest, baseline, goes_unseen: false },
        );
        note(&mut self.record, self.plan, Note::Ready { index, has_run: object.key.runs() });
        Ok(())
    }

    fn send(&mut self, object: &Object, options: &ApplyOptions, digest: &str) -> Result<Value, Halt> {
        self.admit(object)?;
        self.write()?;
        let (manifest, old) = (&object.manifest.value, self.world.snapshot.live(&object.key));
        let mut sent = self.claimant.stamp(manifest, digest);
        if object.group == Group::Namespaces && old.is_none_or(|old| !old["metadata"]["annotations"][CREATED].is_null())
        {
            sent = annotated(sent, CREATED, "true");
        }
        sent["metadata"]["uid"] = old.map(uid).into();

        if object.key.runs() {
            sent["status"] = json!({"conditions": [{"type": "Complete", "status": "True"}]});
        }
        if object.key.group == "apps" {
            let (written, scaling) = (manifest["spec"]["replicas"].as_i64(), options.tolerance.scaling);
            let is_ignored = options.tolerance.ignored.iter().any(|path| path.covers(replicas::POINTER));
            let restored = options.replicas.filter(|_| replicas::is_stopped(old));
            let count = restored.or_else(|| replicas::after_apply(manifest, old?, scaling, is_ignored)).or(written);
            let is_left =
                old.filter(|old| matches!(replicas::count(manifest, old, scaling), replicas::Count::Leave(_)));
            sent["spec"]["replicas"] = count.unwrap_or(1).into();
            sent["metadata"]["managedFields"] = match is_left.filter(|_| restored.is_none()) {
                Some(old) => json!(items(old, "/metadata/managedFields")),
                None => scaled_by("davit"),
            };
        }
        if let Some(old) =
            old.filter(|_| sent["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete")
        {
            let staying = claims_of_set(&sent);
            let mut shrunk = sent.clone();
            (shrunk["spec"]["replicas"], shrunk["spec"]["ordinals"]) =
                (old["spec"]["replicas"].clone(), old["spec"]["ordinals"].clone());
            for name in claims_of_set(&shrunk).into_iter().filter(|name| !staying.contains(name)) {
                self.world.remove(&key(CLAIM, &name), false);
            }
        }
        self.world.put(sent);
        self.world.reconcile(&object.key);
        Ok(self.world.snapshot.live(&object.key).unwrap().clone())
    }

    fn delete(&mut self, permit: &Permit) -> Result<(), Halt> {
        let snapshot = &self.world.snapshot;
        let Some(live) = snapshot.live(permit.key()).filter(|live| permit.is_for(live, &self.claimant)) else {
            return Ok(());
        };
        if let Some(reason) = permit.objection(live, &self.claimant, &snapshot.dependents) {
            note(&mut self.record, self.plan, Note::Spared(permit.key(), &reason));
            return Ok(());
        }
        let orphans = permit.cascade(live) == Cascade::Orphan || permit.detaches();
        self.write().map(|()| self.world.remove(permit.key(), orphans))
    }
}
