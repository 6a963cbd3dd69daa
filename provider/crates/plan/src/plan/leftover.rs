//! What a destroy leaves with the data that it keeps: what that data needs, and a small record with its passwords.

use std::collections::{HashMap, HashSet};

use davit_marks::Marks;
use serde_json::Value;

use crate::model::claims;
use crate::model::keep::KeepReason;
use crate::model::key::{Key, text};
use crate::model::kinds::{Group, data_finalizer};
use crate::model::object::Object;
use crate::model::revision::Revision;
use crate::model::snapshot::Snapshot;
use crate::plan::references::Wanted;
use crate::plan::steps::{Fate, Plan, Removal};

/// Keeps what the objects that stay depend on, and fills in the plan's leftover revision.
pub fn keep_with_data(plan: &mut Plan, snapshot: &Snapshot, in_force: &Revision) {
    let Plan { removals, rules, release, .. } = plan;
    keep_what_is_used(removals, snapshot);
    let may_have_claims = |it: &Removal| {
        let has_templates = it.before.as_deref().is_some_and(|set| !claims::templates(set).is_empty());
        has_templates && !snapshot.dependents.listed.contains_key(&it.key.namespace) && !rules.consent.covers(&it.key)
    };
    let keeps_data = removals.iter().any(|removal| is_kept_data(removal, snapshot) || may_have_claims(removal));
    for removal in removals.iter_mut().filter(|removal| keeps_data && removal.deletes()) {
        let is_irreplaceable = removal.before.as_deref().is_some_and(|live| is_irreplaceable(live, snapshot, in_force));
        if Group::of(&removal.key) == Group::Namespaces && removal.key.name == release.namespace {
            removal.fate = Fate::Keep { reason: KeepReason::HoldsRecord, is_news: true };
        } else if is_irreplaceable && !rules.consent.covers(&removal.key) {
            removal.fate = Fate::Keep { reason: KeepReason::HoldsPasswords, is_news: true };
        }
    }
    let kept = removals.iter().filter(|removal| removal.listed_as().is_some()).map(|removal| &removal.key).collect();
    (plan.leftover, plan.keeps_data) = (leftover(in_force, &kept), keeps_data);
}

fn stays(removal: &Removal) -> bool {
    matches!(&removal.fate, Fate::Keep { reason, .. } if !matches!(reason, KeepReason::Foreign(_)))
}

/// Whether the object stays, and is a volume or stands for one.
pub fn is_kept_data(removal: &Removal, snapshot: &Snapshot) -> bool {
    let stands_for_data = |live: &Value| {
        (removal.key.holds_data() && Group::of(&removal.key) > Group::Namespaces)
            || !snapshot.dependents.claims_of(live).is_empty()
            || data_finalizer(live).is_some()
            || removal.listed_as() == Some(&KeepReason::MayOwnClaims)
    };
    stays(removal) && removal.before.as_deref().is_some_and(stands_for_data)
}

/// Data keeps all that it refers to. Anything else that stays keeps its claims, which could not go while it runs.
fn keep_what_is_used(removals: &mut [Removal], snapshot: &Snapshot) {
    let examined = || removals.iter().filter_map(|removal| Some((removal, removal.before.as_deref()?)));
    let deleted: HashMap<_, _> = examined().filter(|(it, _)| it.deletes()).map(|(it, live)| (&it.key, live)).collect();
    let wanted = Wanted::among(deleted.iter().map(|(key, live)| (*key, *live)));
    let staying = examined().filter(|(removal, _)| stays(removal));
    let mut users: Vec<_> = staying.map(|(it, live)| (&it.key, live, is_kept_data(it, snapshot))).collect();
    let mut used = HashMap::new();
    while let Some((user, live, is_data)) = users.pop() {
        for key in wanted.by(user, live).into_iter().filter(|key| is_data || key.is_claim()) {
            if Group::of(key) != Group::Namespaces && !used.contains_key(key) {
                used.insert(key.clone(), user.clone());
                users.push((key, deleted[key], true));
            }
        }
    }
    for removal in removals.iter_mut().filter(|removal| removal.deletes()) {
        if let Some(user) = used.get(&removal.key) {
            removal.fate = Fate::Keep { reason: KeepReason::InUse(user.clone()), is_news: true };
        }
    }
}

/// Whether this is a Secret that the next install could not render again from the record: one that the chart has read
/// back with `lookup`, one that someone has changed, or one that only Helm has rendered.
fn is_irreplaceable(live: &Value, snapshot: &Snapshot, in_force: &Revision) -> bool {
    let key = Key::of(live);
    if !key.is("", "Secret") || text(live, "/type") == "kubernetes.io/service-account-token" {
        return false;
    }
    let is_helms = snapshot.record().is_some_and(|record| record.deployed.is_none() && record.attempt.is_none());
    let was_kept = snapshot.entry(&key).is_some_and(|entry| entry.kept == Some(KeepReason::HoldsPasswords));
    let is_looked_up = in_force.lookups.values().any(|answer| Key::of(&answer.value) == key);
    let rendered = in_force.sent_objects().find(|object| object.key == key).map(|it| &it.manifest.value["data"]);
    let mut data = live["data"].as_object().into_iter().flatten();
    let is_changed = rendered.is_some_and(|rendered| data.any(|(name, value)| rendered[name] != *value));
    is_helms || was_kept || is_looked_up || is_changed
}

/// The generated values of `revision`, with the objects that hold them and those that are `kept`. No render equals it.
fn leftover(revision: &Revision, kept: &HashSet<&Key>) -> Revision {
    let is_needed = |object: &Object| {
        let is_generated = object.manifest.outermost(Marks::GENERATED).any(|field| !field.contains("/annotations/"));
        is_generated || object.key.is("", "Secret") || (kept.contains(&object.key) && !object.key.is_crd())
    };
    let mut hooks: Vec<_> = revision.hooks.iter().filter(|hook| is_needed(&hook.object)).cloned().collect();
    hooks.iter_mut().for_each(|hook| hook.hook.events.clear());
    Revision {
        is_install: true,
        now: revision.now,
        regenerate: revision.regenerate.clone(),
        spent: revision.spent.clone(),
        generated: revision.generated.clone(),
        pins: revision.pins.clone(),
        chart_name: revision.chart_name.clone(),
        chart_version: revision.chart_version.clone(),
        app_version: revision.app_version.clone(),
        objects: revision.objects.iter().filter(|object| is_needed(object)).cloned().collect(),
        hooks,
        is_masked: revision.is_masked,
        kept: revision.kept.iter().filter(|it| kept.contains(&it.key)).cloned().collect(),
        ..Revision::default()
    }
}
