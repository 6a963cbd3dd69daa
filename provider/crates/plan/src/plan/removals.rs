//! Plans what happens to the objects that a release has and is not to have.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use crate::model::action::Action;
use crate::model::hook::{HookKey, Slot};
use crate::model::keep::{Guard, KeepReason};
use crate::model::key::{Key, is_kept, is_terminating, items, uid};
use crate::model::kinds::Group;
use crate::model::object::Object;
use crate::model::ownership::Holder;
use crate::model::record::Entry;
use crate::model::revision::{KeptObject, Revision};
use crate::model::selector::Selector;
use crate::model::snapshot::{Live, Snapshot};
use crate::plan::deletion::{Candidate, Cause, Consent, Permit, Policy, Target, decide};
use crate::plan::in_use::used_by_held_pods;
use crate::plan::references::Wanted;
use crate::plan::steps::{Deleter, Fate, Removal};

const OWNERS: &str = "/metadata/ownerReferences";

/// The entries of the objects that `revision` lacks. Without a new revision, only those that an earlier run has kept.
pub fn leftovers<'a>(snapshot: &'a Snapshot, revision: &Revision, action: Action) -> Vec<(&'a Key, &'a Entry)> {
    let hooks = revision.hooks.iter().map(|hook| &hook.object).chain(revision.transformed_hooks.values());
    let wanted: HashSet<_> = revision.sent_objects().chain(hooks).map(|object| &object.key).collect();
    let is_left = |key: &Key, entry: &Entry| {
        let is_wanted = wanted.contains(key) || (entry.made_by.is_some() && revision.uses_claim(key));
        !is_wanted && (action != Action::Keep || entry.kept.is_some())
    };
    snapshot.inventory().filter(|(key, entry)| is_left(key, entry)).collect()
}

/// Turns the decision on one object into a step of the plan.
pub struct RemovalPlanner<'a> {
    snapshot: &'a Snapshot,
    consent: &'a Consent,
    /// The objects of the stored revisions as they were last rendered, by where they are in the cluster.
    rendered: HashMap<&'a Key, (&'a Object, Option<Vec<Slot>>)>,
    /// The claims that hang from the release's objects.
    undeclared_claims: HashSet<&'a Key>,
}

impl<'a> RemovalPlanner<'a> {
    pub fn new(snapshot: &'a Snapshot, consent: &'a Consent) -> Self {
        let mut rendered = HashMap::new();
        let was_due = |slot, key| snapshot.record().is_some_and(|it| it.hooks_seen.contains(&HookKey::new(slot, key)));
        for revision in snapshot.history.revisions().into_iter().rev() {
            rendered.extend(revision.kept.iter().map(|kept| (&kept.key, (&kept.object, kept.slots.clone()))));
            for object in revision.hooks.iter().map(|hook| &hook.object) {
                let slots = Slot::ALL.into_iter().filter(|slot| was_due(*slot, &object.key));
                rendered.insert(&object.key, (object, Some(slots.collect())));
            }
            rendered.extend(revision.objects.iter().map(|object| (&revision.as_sent(object).key, (object, None))));
        }
        let owners = snapshot.inventory().filter_map(|(key, _)| snapshot.live(key));
        let undeclared_claims = owners.flat_map(|live| snapshot.dependents.claims_of(live)).collect();
        Self { snapshot, consent, rendered, undeclared_claims }
    }

    /// `live` is the object, or for a hook that has yet to run, what it will be.
    pub fn plan(&self, key: &Key, entry: &Entry, live: Option<&Value>, guard: Guard, cause: Cause) -> Removal {
        let snapshot = self.snapshot;
        let fate = live.map_or(Fate::Gone, |live| {
            let holder = snapshot.holder(key, live);
            // Nothing brings back an object whose deletion has begun, so all that is left is to wait for it.
            let is_going = holder == Holder::Us && is_terminating(live);
            let target = if uid(live).is_empty() { Target::MadeByHook } else { Target::Examined };
            match self.decide(&Candidate { key, live, holder, entry: Some(entry), guard, target }, cause) {
                Fate::Keep { .. } if is_going => Fate::Gone,
                fate => fate,
            }
        });
        let rendered = self.rendered.get(key).filter(|(object, _)| object.key == *key);
        let is_registered = entry.kept.is_none() || self.rendered.contains_key(key);
        Removal {
            key: key.clone(),
            public_key: rendered.map_or_else(|| key.clone(), |(object, _)| object.public_key(&snapshot.digest_key)),
            before: snapshot.live.get(key).cloned(),
            fate,
            place: (entry.wave, entry.group),
            is_hook: entry.is_hook,
            is_in_engine_state: entry.in_engine_state && !entry.is_hook && is_registered,
            by: Deleter::Run,
        }
    }

    fn decide(&self, candidate: &Candidate, cause: Cause) -> Fate {
        let Snapshot { release, dependents, .. } = self.snapshot;
        let may_go_along = |other: &Value| {
            if candidate.key.is_crd() { self.is_own_instance(other) } else { self.is_own_occupant(other) }
        };
        let policy = Policy { consent: self.consent, dependents, release: Some(release), may_go_along: &may_go_along };
        let is_news = candidate.entry.is_none_or(|entry| entry.kept.is_none());
        decide(policy, candidate, cause).map_or_else(|reason| Fate::Keep { reason, is_news }, Fate::Delete)
    }

    /// The removal of an object that the record does not list, and that is the release's through one that it does.
    pub fn plan_unlisted(&self, live: &Live, wave: u32) -> Removal {
        let (key, holder, target) = (&Key::of(live), Holder::Us, Target::Examined);
        Removal {
            key: key.clone(),
            public_key: key.clone(),
            before: Some(live.clone()),
            fate: self
                .decide(&Candidate { key, live, holder, entry: None, guard: Guard::None, target }, Cause::Destroyed),
            place: (wave, Group::of(key)),
            is_hook: false,
            is_in_engine_state: false,
            by: Deleter::Run,
        }
    }

    /// The removals of what an interrupted run has left of the StatefulSet at `key`.
    pub fn orphans(&self, key: &Key, entry: &Entry) -> Vec<Removal> {
        let orphans = self.snapshot.orphans.get(key).into_iter().flatten();
        orphans.map(|live| self.plan_unlisted(live, entry.wave)).collect()
    }

    /// The removals of the objects that would go with `crd` anyway, when no operator is left to see to their finalizers.
    ///
    /// What has an owner goes with that, and would only be made again.
    pub fn instances(&self, crd: &Removal) -> Vec<Removal> {
        let instances =
            self.snapshot.dependents.instances.get(&crd.key).filter(|_| crd.deletes()).into_iter().flatten();
        let is_root = |live: &&Live| items(live, OWNERS).is_empty() && self.snapshot.entry(&Key::of(live)).is_none();
        instances.filter(is_root).map(|live| self.plan_unlisted(live, 0)).collect()
    }

    /// Whether a custom resource is the release's, or stands beside it and is covered by the consent for its CRD.
    fn is_own_instance(&self, live: &Value) -> bool {
        let (snapshot, key) = (self.snapshot, Key::of(live));
        let is_beside = key.namespace.is_empty() || key.namespace == snapshot.release.namespace;
        let keeps_claim = snapshot.dependents.claims_of(live).iter().any(|claim| !self.consent.covers(claim));
        match (snapshot.holder(&key, live), snapshot.entry(&key)) {
            _ if is_kept(live) || (keeps_claim && !self.consent.covers(&key)) => false,
            (Holder::Us, entry) => entry.is_none_or(|entry| entry.guard != Some(Guard::Retain)),
            (Holder::Nobody | Holder::Helm, _) => {
                is_beside && (self.consent.covers_crds() || !items(live, OWNERS).is_empty())
            }
            (Holder::Other(_), _) => false,
        }
    }

    /// Whether an object may go with its namespace: it is the release's, and if it is a claim, consent covers it.
    fn is_own_occupant(&self, live: &Value) -> bool {
        let key = Key::of(live);
        let entry = self.snapshot.entry(&key).or(self.snapshot.inherited.get(&key));
        let is_own = match entry {
            Some(entry) => self.snapshot.holder(&key, live) == Holder::Us && entry.guard != Some(Guard::Retain),
            None => self.undeclared_claims.contains(&key) || self.snapshot.holder(&key, live) == Holder::Us,
        };
        is_own && !is_kept(live) && (!key.is_claim() || self.consent.covers(&key))
    }

    /// The removals of an install, an upgrade, a repair or a rollback. `guard` holds where the record knows of none.
    pub fn prune(&self, revision: &Revision, action: Action, guard: Guard) -> Vec<Removal> {
        let snapshot = self.snapshot;
        let entries: BTreeMap<_, _> = leftovers(snapshot, revision, action).into_iter().collect();
        let plan = |key: &Key, used_by: Option<&Key>| {
            let entry = entries[key];
            let inherits_guard = entry.in_engine_state && !entry.is_hook;
            let guard = entry.guard.unwrap_or(if inherits_guard { guard } else { Guard::None });
            let mut removal = self.plan(key, entry, snapshot.live(key), guard, Cause::Pruned { used_by });
            // A hook's Job that has ended meanwhile is no reason for a run.
            if action == Action::Keep && entry.is_hook && removal.deletes() && !self.consent.covers(key) {
                removal.fate = Fate::Keep { reason: KeepReason::MadeByHook, is_news: false };
            }
            removal
        };
        let mut removals: BTreeMap<&Key, Removal> = entries.keys().map(|key| (*key, plan(key, None))).collect();

        // What stays keeps what it needs, and that in turn keeps what it needs.
        let wanted = Wanted::among(entries.keys().filter_map(|key| Some((*key, snapshot.live(key)?))));
        let used_by = |user, manifest| wanted.by(user, manifest).into_iter().map(move |needed| (user, needed));
        let hooks = revision.hooks.iter().map(|hook| &hook.object);
        let mut users: Vec<_> = revision.sent_objects().chain(hooks).map(|it| (&it.key, &it.manifest.value)).collect();
        let is_staying = |removal: &Removal| match &removal.fate {
            Fate::Keep { reason, .. } => !matches!(reason, KeepReason::Foreign(_)),
            _ => false,
        };
        let staying = removals.iter().filter(|(_, removal)| is_staying(removal));
        users.extend(staying.filter_map(|(key, _)| Some((*key, snapshot.live(key)?))));
        let mut used = used_by_held_pods(snapshot, revision, &wanted);
        used.extend(
            users.into_iter().filter(|_| !entries.is_empty()).flat_map(|(user, manifest)| used_by(user, manifest)),
        );
        while let Some((user, key)) = used.pop() {
            if removals.get(key).is_some_and(Removal::deletes) {
                removals.insert(key, plan(key, Some(user)));
                used.extend(snapshot.live(key).into_iter().flat_map(|live| used_by(key, live)));
            }
        }

        let mut removals: Vec<_> = removals.into_values().collect();
        forget_claims_that_go_along(&mut removals);
        // A hook that a transform has renamed, or that only Helm ran, was never shown and has not left.
        removals.retain(|it| !it.is_hook || it.listed_as().is_none() || self.rendered.contains_key(&it.key));
        let unlisted = |it: &Removal| [self.instances(it), self.orphans(&it.key, entries[&it.key])].concat();
        let unlisted: Vec<_> = removals.iter().flat_map(unlisted).collect();
        [removals, unlisted].concat()
    }

    /// The objects of `removals` that stay listed, as they were last rendered.
    pub fn kept(&self, removals: &[Removal]) -> Vec<KeptObject> {
        let kept = |removal: &Removal| {
            let (object, slots) = self.rendered.get(&removal.key).filter(|_| removal.listed_as().is_some())?;
            Some(KeptObject { key: removal.key.clone(), object: (*object).clone(), slots: slots.clone() })
        };
        removals.iter().filter_map(kept).collect()
    }
}

/// Makes the run delete nothing that the engine's state protects or retains, whatever the record says.
pub fn respect_state(removals: &mut [Removal], guards: &[(Selector, Guard)]) {
    let guard = |key: &Key| guards.iter().filter(|(selector, _)| selector.matches(key)).map(|(_, guard)| *guard).max();
    let guarded_crds: Vec<_> = removals.iter().filter(|it| it.key.is_crd() && guard(&it.key).is_some()).collect();
    let guarded_groups: HashSet<_> =
        guarded_crds.iter().filter_map(|crd| Some(crd.key.name.split_once('.')?.1.to_owned())).collect();
    for removal in removals.iter_mut().filter(|removal| removal.deletes()) {
        match guard(&removal.key).filter(|_| removal.is_in_engine_state) {
            Some(Guard::Retain) => removal.fate = Fate::Keep { reason: KeepReason::Retained, is_news: true },
            // Keeping it would register it again, and that would take its protection away.
            Some(Guard::Protect) => removal.by = Deleter::Engine,
            _ if !removal.is_in_engine_state && guarded_groups.contains(&removal.key.group) => {
                removal.by = Deleter::Engine
            }
            _ => {}
        }
    }
}

/// Says of no claim that it stays if another deletion of the plan takes it along.
pub fn forget_claims_that_go_along(removals: &mut [Removal]) {
    let lost: HashSet<_> = removals.iter().filter_map(Removal::permit).flat_map(Permit::claims).cloned().collect();
    for removal in removals.iter_mut().filter(|removal| !removal.deletes() && lost.contains(&removal.key)) {
        removal.fate = Fate::Gone;
    }
}
