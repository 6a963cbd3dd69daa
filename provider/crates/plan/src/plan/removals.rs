//! Plans what happens to the objects that a release has and is not to have.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use crate::model::action::Action;
use crate::model::hook::{HookKey, Slot};
use crate::model::keep::{Guard, KeepReason};
use crate::model::key::{Key, is_kept, is_terminating, items, text};
use crate::model::kinds::Group;
use crate::model::object::Object;
use crate::model::ownership::Holder;
use crate::model::record::Entry;
use crate::model::replicas;
use crate::model::revision::{KeptObject, Revision};
use crate::model::snapshot::{Dependents, Live, Snapshot};
use crate::plan::change::ChangeRules;
use crate::plan::deletion::{Candidate, Cause, Consent, Policy, reason_to_keep};
use crate::plan::references::Wanted;
use crate::plan::steps::{Fate, Moment, Removal};

/// The entries of the objects that `revision` lacks. Without a new revision, only those that an earlier run has kept.
pub fn leftovers<'a>(snapshot: &'a Snapshot, revision: &Revision, action: Action) -> Vec<(&'a Key, &'a Entry)> {
    let mut wanted: HashSet<_> =
        revision.objects_and_hooks().chain(revision.sent_objects()).map(|it| &it.key).collect();
    // An engine's transform may well give an object the same name again.
    for earlier in snapshot.history.revisions() {
        let renamed: Vec<_> = earlier.transformed.iter().filter(|(key, _)| wanted.contains(key)).collect();
        wanted.extend(renamed.into_iter().map(|(_, object)| &object.key));
    }
    let is_left = |key: &Key, entry: &Entry| !wanted.contains(key) && (action != Action::Keep || entry.kept.is_some());
    snapshot.inventory().filter(|(key, entry)| is_left(key, entry)).collect()
}

/// Turns the decision on one object into a step of the plan.
pub struct RemovalPlanner<'a> {
    snapshot: &'a Snapshot,
    consent: &'a Consent,
    /// The objects of the stored revisions as they were last rendered, by where they are in the cluster.
    rendered: HashMap<&'a Key, (&'a Object, Option<Vec<Slot>>)>,
    /// The claims that are the release's own although the chart does not declare them.
    undeclared_claims: HashSet<&'a Key>,
    /// The namespace, and what the name starts with, of the claims that the release's StatefulSets make.
    claim_prefixes: HashSet<(&'a str, String)>,
}

impl<'a> RemovalPlanner<'a> {
    pub fn new(snapshot: &'a Snapshot, consent: &'a Consent) -> Self {
        let (mut rendered, mut claim_prefixes) = (HashMap::new(), HashSet::new());
        let was_due = |slot, key| snapshot.record().is_some_and(|it| it.hooks_seen.contains(&HookKey::new(slot, key)));
        for revision in snapshot.history.revisions().into_iter().rev() {
            rendered.extend(revision.kept.iter().map(|kept| (&kept.key, (&kept.object, kept.slots.clone()))));
            for object in revision.hooks.iter().map(|hook| &hook.object) {
                let slots = Slot::ALL.into_iter().filter(|slot| was_due(*slot, &object.key));
                rendered.insert(&object.key, (object, Some(slots.collect())));
            }
            rendered.extend(revision.objects.iter().map(|object| (&revision.as_sent(object).key, (object, None))));
            for set in revision.sent_objects().filter(|object| object.key.is("apps", "StatefulSet")) {
                let prefix = |template| format!("{}-{}", text(template, "/metadata/name"), set.key.name);
                let templates = items(&set.manifest.value, "/spec/volumeClaimTemplates");
                claim_prefixes.extend(templates.iter().map(|template| (set.key.namespace.as_str(), prefix(template))));
            }
        }
        let owners =
            snapshot.inventory().filter(|(_, entry)| is_declared(entry)).filter_map(|(key, _)| snapshot.live(key));
        let undeclared_claims = owners.flat_map(|live| snapshot.dependents.claims_of(live)).collect();
        Self { snapshot, consent, rendered, undeclared_claims, claim_prefixes }
    }

    /// `live` is the object, or for a hook that has yet to run, what it will be.
    pub fn plan(&self, key: &Key, entry: &Entry, live: Option<&Value>, guard: Guard, cause: Cause) -> Removal {
        let Snapshot { release, dependents, digest_key, .. } = self.snapshot;
        let is_in_helms_record = self.snapshot.is_in_helms_record(key);
        let is_own_claim = |claim: &Value| self.is_own_claim(claim);
        let policy = Policy { consent: self.consent, dependents, release: Some(release), is_own_claim: &is_own_claim };
        let fate = live.map_or(Fate::Gone, |live| {
            let holder = self.snapshot.claimant().holder_given(live, is_in_helms_record);
            // Nothing brings back an object whose deletion has begun, so all that is left is to wait for it.
            let is_going = holder == Holder::Us && is_terminating(live);
            let candidate = Candidate { key, live, holder, entry: Some(entry), guard };
            match reason_to_keep(policy, &candidate, cause) {
                Some(_) if is_going => Fate::Gone,
                Some(reason) => Fate::Keep { reason, is_news: entry.kept.is_none() },
                None => Fate::Delete { claims: dependents.claims_lost_with(key, live) },
            }
        });
        let rendered = self.rendered.get(key).filter(|(object, _)| object.key == *key);
        Removal {
            key: key.clone(),
            public_key: rendered.map_or_else(|| key.clone(), |(object, _)| object.public_key(digest_key)),
            api_version: entry.api_version.clone(),
            before: self.snapshot.live.get(key).cloned(),
            fate,
            moment: Moment::AfterObjects,
            place: (entry.wave, entry.group),
            is_hook: entry.is_hook,
            is_in_helms_record,
            is_in_engine_state: entry.in_engine_state && !entry.is_hook && self.rendered.contains_key(key),
        }
    }

    fn is_own_claim(&self, claim: &Value) -> bool {
        let key = Key::of(claim);
        let is_from_template = key.name.rsplit_once('-').is_some_and(|(prefix, ordinal)| {
            ordinal.parse::<u32>().is_ok() && self.claim_prefixes.contains(&(key.namespace.as_str(), prefix.into()))
        });
        let holder = self.snapshot.claimant().holder_given(claim, self.snapshot.is_in_helms_record(&key));
        match (holder, self.snapshot.entry(&key)) {
            _ if is_kept(claim) => false,
            (Holder::Us, Some(entry)) if entry.guard != Some(Guard::Retain) => {
                is_declared(entry) || self.consent.covers(&key)
            }
            (_, Some(_)) => false,
            (_, None) => is_from_template || self.undeclared_claims.contains(&key),
        }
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
        let hooks = revision.hooks.iter().map(|hook| &hook.object);
        let mut users: Vec<_> = revision.sent_objects().chain(hooks).map(|it| (&it.key, &it.manifest.value)).collect();
        let is_staying = |removal: &Removal| match &removal.fate {
            Fate::Keep { reason, .. } => !matches!(reason, KeepReason::Foreign(_)),
            _ => false,
        };
        let staying = removals.iter().filter(|(_, removal)| is_staying(removal));
        users.extend(staying.filter_map(|(key, _)| Some((*key, snapshot.live(key)?))));
        while let Some((user, manifest)) = users.pop().filter(|_| !entries.is_empty()) {
            for key in wanted.by(user, manifest) {
                if removals[key].deletes() {
                    removals.insert(key, plan(key, Some(user)));
                    users.extend(snapshot.live(key).map(|live| (key, live)));
                }
            }
        }

        let mut removals: Vec<_> = removals.into_values().collect();
        // A hook that a transform has renamed, or that only Helm ran, was never shown and has not left.
        removals.retain(|it| !it.is_hook || it.listed_as().is_none() || self.rendered.contains_key(&it.key));
        let is_ordinary = |removal: &Removal| removal.deletes() && !removal.is_hook;
        let has_pods = |it: &Removal| it.place.1 == Group::Workloads && matches!(it.key.group.as_str(), "" | "apps");
        if removals.iter().any(|removal| is_ordinary(removal) && has_pods(removal)) {
            let early = removals.iter_mut().filter(|it| is_ordinary(it) && it.place.1 >= Group::Workloads);
            early.for_each(|removal| removal.moment = Moment::BeforeWorkloads);
        }
        // An autoscaler would undo the count that its workload is about to get.
        let is_scaler = |removal: &Removal| removal.before.as_deref().and_then(replicas::target).is_some();
        removals
            .iter_mut()
            .filter(|it| is_ordinary(it) && is_scaler(it))
            .for_each(|it| it.moment = Moment::BeforeWorkloads);
        removals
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

/// The removal of an object that a program has declared on its own, and now destroys.
pub fn plan_standalone(object: &Object, live: Live, rules: &ChangeRules, dependents: &Dependents) -> Removal {
    let key = &object.key;
    // A CRD that was asked for by name needs no further consent.
    let consent = if key.is_crd() { &Consent::all() } else { &rules.consent };
    let policy = Policy { consent, dependents, release: None, is_own_claim: &|_| false };
    let candidate =
        Candidate { key, live: &live, holder: rules.claimant.holder(&live), entry: None, guard: Guard::None };
    let fate = match reason_to_keep(policy, &candidate, Cause::Destroyed) {
        Some(reason) => Fate::Keep { reason, is_news: true },
        None => Fate::Delete { claims: dependents.claims_lost_with(key, &live) },
    };
    Removal {
        key: key.clone(),
        public_key: object.public_key(&rules.digest_key),
        api_version: object.api_version().into(),
        before: Some(live),
        fate,
        moment: Moment::AfterObjects,
        place: (object.wave, object.group),
        is_hook: false,
        is_in_helms_record: false,
        is_in_engine_state: true,
    }
}

/// Whether the chart declares the object as an ordinary one that a destroy deletes.
fn is_declared(entry: &Entry) -> bool {
    !entry.is_hook && !entry.keep && entry.kept.is_none()
}
