//! What a plan does, as data for a policy and as a few lines for a reviewer.

pub mod edits;
mod text;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use davit_chart::Event;
use davit_marks::{Marked, Marks};
use davit_schema::ChartChanges;
use serde_json::Value;

use self::edits::{Edit, edits};
pub use self::text::Wording;
use crate::model::action::Action;
use crate::model::drift::{Tolerance, differences, overlay};
use crate::model::key::{Key, text};
use crate::model::object::Object;
use crate::model::placeholder::DRIFTED;
use crate::model::report::Scrubber;
use crate::model::revision::{HookObject, Revision};
use crate::model::selector::path_text;
use crate::model::snapshot::Snapshot;
use crate::model::{digest, foreign};
use crate::plan::change::Change;
use crate::plan::growth::Growth;
use crate::plan::passwords::changed_passwords;
use crate::plan::steps::{Fate, Loss, ObjectChange, Plan};

/// All keys are the public ones, and all texts are masked.
#[derive(Clone, Default)]
pub struct Summary {
    headline: String,
    /// Why there is a new revision, if no object or hook changes.
    cause: Option<&'static str>,
    /// The inputs that are not known yet.
    unknown: Vec<String>,
    /// Whether there may be no new revision once they are.
    is_doubtful: bool,
    /// Whether the release is another resource's until this run.
    pub is_taken_over: bool,
    /// The revision that a person has gone back to, and that this upgrade leaves again.
    undone_rollback: Option<u32>,
    /// Lines about data that is lost.
    losses: Vec<String>,
    created: Vec<Key>,
    updated: Vec<Key>,
    /// With the reason.
    replaced: Vec<(Key, String)>,
    deleted: Vec<Key>,
    kept: Vec<Key>,
    /// With what has drifted.
    repaired: Vec<(Key, String)>,
    /// The objects that change, with what people have added to them and the apply removes.
    cleaned: Vec<(Key, String)>,
    restarted: Vec<Key>,
    /// Those of `restarted` in whose pods nothing changes that is known.
    perhaps_restarted: Vec<Key>,
    /// StatefulSets of which only stuck pods are replaced. That can change from one moment to the next.
    unstuck: Vec<Key>,
    /// With the event.
    hooks: Vec<(String, Key)>,
    /// The hooks that the deployed revision lacks, with their events. In an install, those that do not run now.
    new_hooks: Vec<(String, Key)>,
    /// The hooks whose manifests change.
    edited_hooks: Vec<Key>,
    /// The fields in which a live password changes with the chart or its inputs.
    renewed: Vec<String>,
    /// Those in which someone has changed it, and it is put back. That can change from one moment to the next.
    reverted: Vec<String>,
    /// The claims that grow, by their new size.
    grown: BTreeMap<String, Vec<Key>>,
    /// The data that a destroy has kept, and that an install uses again.
    taken_back: Vec<Key>,
    /// The objects to which each edit is made.
    edits: BTreeMap<Edit, Vec<Key>>,
    /// The same for what comes from the clock or a lookup. That can change from one moment to the next.
    passing_edits: BTreeMap<Edit, Vec<Key>>,
    /// The workloads whose pods have something of that sort, and no other change.
    passing_restarts: Vec<Key>,
}

/// An object as it was last applied, by davit or by another.
struct Before<'a> {
    real: Cow<'a, Value>,
    /// `None` if it was not davit.
    rendered: Option<(&'a Revision, &'a Object)>,
}

impl Summary {
    /// `unknown` names the inputs that are not known yet.
    pub fn of(
        plan: &Plan,
        snapshot: &Snapshot,
        renewed: Vec<String>,
        unknown: Vec<String>,
        scrubber: &Scrubber,
    ) -> Self {
        let mut summary = Self { headline: headline(plan, snapshot), renewed, unknown, ..Self::default() };
        summary.undone_rollback =
            snapshot.history.restored().filter(|_| plan.action == Action::Upgrade && !plan.revision.is_takeover);
        let mut stored: HashMap<&Key, Vec<(&Revision, &Object)>> = HashMap::new();
        for revision in snapshot.history.revisions() {
            revision.sent_objects().for_each(|object| stored.entry(&object.key).or_default().push((revision, object)));
        }
        for (object, planned) in plan.revision.sent_objects().zip(&plan.objects).filter(|(_, it)| it.change.writes()) {
            let before = before(object, planned, plan, snapshot, stored.get(&object.key).map_or(&[], Vec::as_slice));
            let rendered = stored.get(&object.key).and_then(|all| all.last()).map(|(_, old)| &old.manifest.value);
            if let Some(old) = planned.before.as_deref().or(rendered) {
                let sent = before.as_ref().map(|before| &*before.real);
                summary.add_passwords(plan, (object, &planned.options.tolerance), old, sent, scrubber);
            }
            summary.add(plan, object.public_key(&snapshot.digest_key), (object, planned), before, scrubber);
        }
        for object in plan.revision.sent_objects().filter(|it| plan.action == Action::Upgrade && is_rolling(it)) {
            let Some((_, old)) = stored.get(&object.key).and_then(|all| all.last()) else { continue };
            let is_passing = has_only(Marks::VOLATILE, &object.manifest, &old.manifest.value);
            summary.passing_restarts.extend(is_passing.then(|| object.public_key(&snapshot.digest_key)));
        }
        for planned in &plan.objects {
            summary.losses.extend(planned.losses.iter().map(Loss::describe));
            summary
                .deleted
                .extend(planned.losses.iter().filter(|it| it.fields.is_empty()).map(|it| it.permit.key().clone()));
            for Growth { claim, size, .. } in &planned.growth {
                summary
                    .grown
                    .entry(size.as_str().map_or_else(|| size.to_string(), Into::into))
                    .or_default()
                    .push(claim.clone());
            }
        }
        for (turn, live) in plan.due_hooks().filter_map(|turn| Some((turn, turn.before.as_deref()?))) {
            let hook = Some(plan.hook_object(turn)).filter(|hook| !hook.key.runs());
            hook.into_iter()
                .for_each(|hook| summary.add_passwords(plan, (hook, &Tolerance::default()), live, None, scrubber));
        }
        let left = snapshot.inventory().map(|(key, _)| key).filter(|_| snapshot.history.is_leftover());
        summary.taken_back = left
            .filter(|key| !key.is_crd() && plan.revision.uses_claim(key) && snapshot.live.contains_key(key))
            .cloned()
            .collect();
        for removal in plan.removals.iter().filter(|removal| removal.before.is_some()) {
            let key = removal.public_key.clone();
            match &removal.fate {
                Fate::Delete(permit) if permit.loses_data() => {
                    summary.losses.push(format!("delete {} with its data", key.title()));
                    summary.deleted.push(key);
                }
                // The finished Job of an earlier hook is nothing to review.
                Fate::Delete(_) if !(removal.is_hook && key.runs()) => summary.deleted.push(key),
                Fate::Keep { is_news: true, .. } => summary.kept.push(key),
                _ => {}
            }
        }
        let hooks = plan
            .due_hooks()
            .map(|turn| (turn.event.to_string(), plan.hook_object(turn).public_key(&snapshot.digest_key)));
        summary.hooks = hooks.collect();
        if matches!(plan.action, Action::Install | Action::Upgrade) && !plan.revision.is_takeover {
            summary.add_hook_edits(plan, snapshot, scrubber);
        }
        if let Some(deployed) = snapshot.history.deployed().filter(|_| plan.action == Action::Upgrade) {
            let Self { ref created, ref deleted, ref kept, ref edits, ref new_hooks, .. } = summary;
            let is_listed = [created, deleted, kept].iter().any(|keys| !keys.is_empty()) || !new_hooks.is_empty();
            summary.is_doubtful = !summary.unknown.is_empty()
                && deployed.source_digest == plan.revision.source_digest
                && !is_listed
                && edits.keys().all(|edit| edit.text.contains(edits::UNKNOWN));
            summary.cause = (!is_listed && edits.is_empty()).then(|| cause(deployed, &plan.revision, snapshot));
        }
        summary
    }

    fn add_hook_edits(&mut self, plan: &Plan, snapshot: &Snapshot, scrubber: &Scrubber) {
        let deployed = snapshot.history.deployed().filter(|_| !snapshot.history.is_leftover());
        for HookObject { object, hook } in &plan.revision.hooks {
            let key = object.public_key(&snapshot.digest_key);
            let earlier = || deployed.iter().flat_map(|it| &it.hooks).filter(|old| old.object.key.kind == key.kind);
            // A hook's name often holds the revision's number.
            let is_renamed = |old: &&HookObject| {
                old.object.source == object.source
                    && !plan.revision.hooks.iter().any(|it| it.object.key == old.object.key)
            };
            let same =
                earlier().filter(|old| old.object.key == object.key).min_by_key(|old| old.hook.events != hook.events);
            match deployed.zip(same.or_else(|| earlier().find(is_renamed))) {
                Some((deployed, HookObject { object: old, .. })) if old.manifest.value != object.manifest.value => {
                    let before = Before { real: Cow::Borrowed(&old.manifest.value), rendered: Some((deployed, old)) };
                    self.add_edits(plan, &key, object, &before, scrubber);
                    self.edited_hooks.push(key);
                }
                None if deployed.is_some()
                    || hook.events.iter().any(|it| matches!(it, Event::PreDelete | Event::PostDelete)) =>
                {
                    self.new_hooks.push((hook.events.iter().map(Event::to_string).collect::<Vec<_>>().join(", "), key));
                }
                _ => {}
            }
        }
    }

    fn add(
        &mut self,
        plan: &Plan,
        key: Key,
        (object, planned): (&Object, &ObjectChange),
        before: Option<Before>,
        scrubber: &Scrubber,
    ) {
        let Some(before) = before else { return self.created.push(key) };
        let manifest = &object.manifest;
        let is_edited = *before.real != manifest.value || manifest.within("").has(Marks::UNKNOWN);
        match &planned.change {
            Change::Replace(replacement) if !key.runs() => {
                self.losses.extend(key.holds_data().then(|| format!("replace {} and lose its data", key.title())));
                self.replaced.push((key.clone(), replacement.reason.clone()));
            }
            _ if is_edited => self.updated.push(key.clone()),
            Change::Create => self.repaired.push((key.clone(), "it is missing".into())),
            Change::Replace(replacement) => self.repaired.push((key.clone(), replacement.reason.clone())),
            Change::Update { drift } if !drift.is_empty() => {
                let shown = plan.revision.masked(object, manifest).value;
                let paths = drift
                    .iter()
                    .filter(|it| shown.pointer(&it.pointer).is_some() || manifest.value.pointer(&it.pointer).is_none());
                let mut paths = paths.map(|it| path_text(&shown, &it.pointer)).collect::<Vec<_>>().join(", ");
                let restarts = key.group == "apps" && drift.iter().any(|it| it.pointer.starts_with("/spec/template"));
                paths.extend(restarts.then_some(", which replaces its pods"));
                self.repaired.push((key.clone(), paths));
            }
            _ => {}
        }
        if let Some(live) = planned.before.as_deref().filter(|_| is_edited) {
            let added = planned.options.additions_to(&manifest.value, live);
            let paths = added.iter().map(|it| path_text(live, &it.pointer_in_live)).collect::<Vec<_>>();
            self.cleaned.extend((!paths.is_empty()).then(|| (key.clone(), paths.join(", "))));
        }
        let is_rolled = is_rolling(object)
            && (before.real["spec"]["template"] != manifest.value["spec"]["template"]
                || before.real["spec"]["selector"] != manifest.value["spec"]["selector"]
                || manifest.within("/spec/template").has(Marks::UNKNOWN));
        let mut stale = planned.options.stale_pods.iter().filter(|pod| pod.permit.is_some()).peekable();
        if is_rolled || (stale.peek().is_some() && planned.change.replacement().is_some()) {
            self.perhaps_restarted.extend(has_only(Marks::UNKNOWN, manifest, &before.real).then(|| key.clone()));
            self.restarted.push(key.clone());
        } else if stale.peek().is_some() {
            self.unstuck.push(key.clone());
        }
        if is_edited {
            self.add_edits(plan, &key, object, &before, scrubber);
        }
    }

    fn add_edits(&mut self, plan: &Plan, key: &Key, object: &Object, before: &Before, scrubber: &Scrubber) {
        let open = |marked: &Marked| marked.replaced(Marks::UNKNOWN, |_, _| edits::UNKNOWN.into());
        let (after, real) = (open(&plan.revision.masked(object, &object.manifest)), open(&object.manifest));
        let mut shown = match before.rendered {
            Some((revision, old)) => revision.masked(old, &old.manifest).value,
            None => foreign::masked(&before.real, scrubber),
        };
        if before.rendered.is_none_or(|(revision, _)| plan.revision.is_masked && !revision.is_masked) {
            shown = foreign::reduced_to(&shown, &after);
        }
        foreign::cover([&real, &after], &before.real, &mut shown);
        foreign::align([&real, &before.real], &after, &mut shown, DRIFTED);
        let marked = Marked { value: after, marks: object.manifest.marks.clone() };
        let steady = marked.replaced(Marks::VOLATILE, |pointer, _| {
            shown.pointer(pointer).cloned().unwrap_or_else(|| edits::UNKNOWN.into())
        });
        let found =
            [(&mut self.edits, edits(&shown, &steady)), (&mut self.passing_edits, edits(&steady, &marked.value))];
        for (all, edits) in found {
            for edit in edits {
                let objects = all.entry(edit).or_default();
                objects.extend((objects.last() != Some(key)).then(|| key.clone()));
            }
        }
    }

    /// `old` is the live object, and `sent` the manifest with which it was last applied.
    fn add_passwords(
        &mut self,
        plan: &Plan,
        (object, tolerance): (&Object, &Tolerance),
        old: &Value,
        sent: Option<&Value>,
        scrubber: &Scrubber,
    ) {
        for field in changed_passwords(object, old, tolerance, scrubber) {
            let title = format!("{field} of {}", object.public_key(&plan.rules.digest_key).title());
            let is_repair = sent.is_some_and(|sent| sent.pointer(field) == object.manifest.value.pointer(field));
            let list = if is_repair { &mut self.reverted } else { &mut self.renewed };
            let title =
                if object.manifest.within(field).has(Marks::UNKNOWN) { format!("perhaps {title}") } else { title };
            list.extend((!list.contains(&title)).then_some(title));
        }
    }

    pub fn changes(&self) -> ChartChanges {
        let ids = |keys: &[Key]| keys.iter().map(Key::to_string).collect();
        let explained = |keys: &[(Key, String)]| keys.iter().map(|(key, _)| key.to_string()).collect();
        ChartChanges {
            created: ids(&self.created),
            updated: ids(&self.updated),
            replaced: explained(&self.replaced),
            deleted: ids(&self.deleted),
            kept: ids(&self.kept),
            repaired: explained(&self.repaired),
            restarted: ids(&self.restarted),
            hooks: self.hooks.iter().map(|(event, key)| format!("{event}: {key}")).collect(),
            renewed: self.renewed.clone(),
            edits: self.edit_texts(),
        }
    }
}

/// Whether the workload replaces its pods when their template changes.
fn is_rolling(Object { key, manifest, .. }: &Object) -> bool {
    let spec = &manifest.value["spec"];
    key.group == "apps"
        && key.kind != "ReplicaSet"
        && spec["updateStrategy"]["type"] != "OnDelete"
        && spec["replicas"] != 0
}

/// Whether the template of `new` has parts with `marks`, and is otherwise that of `old`.
fn has_only(marks: Marks, new: &Marked, old: &Value) -> bool {
    let rest = || new.replaced(marks, |pointer, part| old.pointer(pointer).unwrap_or(part).clone());
    new.within("/spec/template").has(marks) && rest()["spec"]["template"] == old["spec"]["template"]
}

/// `stored` holds the object in each of davit's revisions that has it, the latest first.
fn before<'a>(
    object: &'a Object,
    planned: &ObjectChange,
    plan: &Plan,
    snapshot: &'a Snapshot,
    stored: &[(&'a Revision, &'a Object)],
) -> Option<Before<'a>> {
    let sent = snapshot.entry(&object.key).map(|entry| entry.digest.as_str()).filter(|digest| !digest.is_empty());
    let was_sent = |(_, old): &&(&Revision, &Object)| {
        stored.len() == 1 || Some(&*digest::keyed(&snapshot.digest_key, &old.manifest.value)) == sent
    };
    let own = stored.iter().find(was_sent).or(stored.last()).filter(|_| sent.is_some());
    // A run of davit may have failed since Helm wrote the object, so the live one tells which of the two is in force.
    let distance = |manifest: &Value| planned.before.as_ref().map_or(0, |live| differences(manifest, live).len());
    let is_in_force = |helms: &&Value| own.is_none_or(|(_, old)| distance(helms) <= distance(&old.manifest.value));
    if let Some(helms) = snapshot.helms.get(&object.key).filter(is_in_force) {
        return Some(Before { real: Cow::Borrowed(helms), rendered: None });
    }
    if let Some((revision, old)) = own {
        return Some(Before { real: Cow::Borrowed(&old.manifest.value), rendered: Some((revision, old)) });
    }
    // No record says what was applied, so only the fields that the chart sets can be compared.
    let (live, manifest) = (planned.before.as_ref()?, &object.manifest);
    let mut found = differences(&manifest.value, live);
    let is_omitted = |it: &Value| crate::model::named_path::is_within(it, &Value::Null);
    found.retain(|it| it.live.is_some() || !manifest.value.pointer(&it.pointer).is_some_and(is_omitted));
    let is_same = plan.revision.is_takeover && !object.key.is_crd();
    let real = if is_same { Cow::Borrowed(&manifest.value) } else { Cow::Owned(overlay(manifest, &found).value) };
    Some(Before { real, rendered: None })
}

/// Why `new` is a revision of its own, although it has the objects and hooks of `deployed`.
fn cause(deployed: &Revision, new: &Revision, snapshot: &Snapshot) -> &'static str {
    if snapshot.history.has_helm_moved() {
        "Helm has changed the release"
    } else if snapshot.history.attempt().is_some() {
        "the last run did not finish"
    } else if deployed.source_digest == new.source_digest {
        "the values, or an object that the chart looks up, have changed"
    } else if deployed.chart_digest == new.chart_digest {
        "`trigger` or another input has changed"
    } else if deployed.chart_digest.is_empty() {
        "the chart's files or an input have changed"
    } else {
        "the chart's files have changed"
    }
}

fn headline(plan: &Plan, snapshot: &Snapshot) -> String {
    let Revision { number, chart_name, chart_version, .. } = &plan.revision;
    let earlier =
        if plan.action == Action::Rollback { snapshot.history.attempt() } else { snapshot.history.deployed() };
    let earlier = earlier.map(|earlier| earlier.chart_version.as_str()).filter(|it| it != chart_version);
    let chart = format!("{chart_name} {}{chart_version}", earlier.map(|it| format!("{it} -> ")).unwrap_or_default());
    let is_moving_in = snapshot.history.stored.is_none()
        && plan
            .objects
            .iter()
            .any(|it| it.before.as_ref().is_some_and(|live| text(live, "/kind") != "CustomResourceDefinition"));
    let action = match plan.action {
        _ if plan.revision.is_takeover && plan.action != Action::Keep => "take over",
        Action::Upgrade if is_moving_in => "take over and upgrade to",
        Action::Install => "install",
        Action::Upgrade => "upgrade to",
        Action::Keep => "stay at",
        Action::Rollback => "roll back to",
        Action::Destroy => "destroy",
    };
    format!("{}: {action} revision {number} ({})", plan.release, chart.trim())
}
