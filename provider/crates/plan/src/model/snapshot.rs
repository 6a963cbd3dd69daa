//! All that a plan knows of the cluster.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use crate::model::claims;
use crate::model::history::ReleaseHistory;
use crate::model::key::{Key, ReleaseId, text, uid};
use crate::model::kinds::Group;
use crate::model::object::Object;
use crate::model::ownership::{Claimant, Holder};
use crate::model::record::{Entry, Record};
use crate::model::revision::Revision;

/// An object as the cluster held it. A snapshot and its plan share it.
#[derive(Clone, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Live(Arc<Value>);

impl From<Value> for Live {
    fn from(object: Value) -> Self {
        Self(Arc::new(object))
    }
}

impl Deref for Live {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

// Nothing marks the secrets of a live object.
impl fmt::Debug for Live {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Live({})", uid(self))
    }
}

#[derive(Clone)]
pub struct Snapshot {
    pub release: ReleaseId,
    /// Keys the digests of this release.
    pub digest_key: String,
    pub history: ReleaseHistory,
    /// What the record does not list yet: what Helm has added since davit last ran, and the claims that a set leaves.
    pub inherited: BTreeMap<Key, Entry>,
    /// The objects as Helm last deployed them, if it has done so since davit last ran.
    pub helms: HashMap<Key, Value>,
    /// Those of the release's objects that exist, whether the chart still holds them or not.
    pub live: HashMap<Key, Live>,
    /// The autoscalers of each namespace in which they have been listed.
    pub scalers: HashMap<String, Vec<Live>>,
    /// The pods of those workloads and ServiceAccounts for which the plan needs them. `None` if they may not be listed.
    pub pods: HashMap<Key, Option<Vec<Live>>>,
    /// The pods and revisions that an interrupted run has left without their StatefulSet, by that set.
    pub orphans: HashMap<Key, Vec<Live>>,
    pub dependents: Dependents,
    /// Whether the namespace of a new release has been seen, and is not being deleted.
    pub has_namespace: bool,
}

/// What would be deleted along with the objects that a run may delete.
#[derive(Clone, Debug, Default)]
pub struct Dependents {
    /// The claims that hang from an object by owner references, however indirectly, by that object's uid.
    pub claims: HashMap<String, Vec<Key>>,
    /// The claims that are not being deleted, of each namespace in which they have been listed.
    pub listed: HashMap<String, Vec<Live>>,
    /// Whether some claims or their owners could not be read.
    pub are_claims_unknown: bool,
    /// What each namespace holds, by its name. One that could not be read is absent.
    pub namespaces: HashMap<String, Occupants>,
    /// The objects of each CRD's kind, in all namespaces. A CRD whose objects could not be listed is absent.
    pub instances: HashMap<Key, Vec<Live>>,
    /// For a claim that is to be replaced or that a destroy has kept, the words that name a pod which mounts it.
    pub mounts: HashMap<Key, String>,
}

#[derive(Clone, Debug, Default)]
pub struct Occupants {
    /// The claims, the custom resources with a finalizer, and what a person or a deploying tool has made.
    pub objects: Vec<Live>,
    /// The releases that davit or Helm has on record there.
    pub releases: Vec<ReleaseId>,
}

impl Dependents {
    pub fn claims_of(&self, live: &Value) -> &[Key] {
        self.claims.get(uid(live)).map_or(&[], Vec::as_slice)
    }

    /// The claims that the StatefulSet uses or has used, of any ordinal. `None` if they are not known.
    pub fn claims_of_set<'a>(&'a self, set: &'a Value) -> Option<impl Iterator<Item = &'a Live>> {
        let listed = self.listed.get(text(set, "/metadata/namespace"))?;
        Some(listed.iter().filter(move |claim| claims::place_in(set, &Key::of(claim)).is_some()))
    }

    /// The claims that deleting `live`, the object at `key`, would delete too.
    pub fn claims_lost_with(&self, key: &Key, live: &Value) -> Vec<Key> {
        let inside = self.namespaces.get(&key.name).filter(|_| Group::of(key) == Group::Namespaces);
        let inside =
            inside.into_iter().flat_map(|occupants| &occupants.objects).map(|it| Key::of(it)).filter(Key::is_claim);
        inside.chain(self.claims_of(live).iter().cloned()).collect()
    }
}

impl Snapshot {
    /// A snapshot in which no object has been read yet.
    pub fn new(release: ReleaseId, digest_key: String, history: ReleaseHistory) -> Self {
        let (inherited, helms, live, scalers, pods, orphans, dependents) = Default::default();
        Self {
            release,
            digest_key,
            history,
            inherited,
            helms,
            live,
            scalers,
            pods,
            orphans,
            dependents,
            has_namespace: false,
        }
    }

    pub fn record(&self) -> Option<&Record> {
        self.history.record()
    }

    pub fn entry(&self, key: &Key) -> Option<&Entry> {
        self.record()?.inventory.get(key)
    }

    pub fn live(&self, key: &Key) -> Option<&Value> {
        self.live.get(key).map(Deref::deref)
    }

    /// Every object that the release may have in the cluster, by davit's record or by Helm's.
    pub fn inventory(&self) -> impl Iterator<Item = (&Key, &Entry)> {
        let recorded = self.record().into_iter().flat_map(|record| &record.inventory);
        recorded.chain(self.inherited.iter().filter(|(key, _)| self.entry(key).is_none()))
    }

    pub fn is_in_helms_record(&self, key: &Key) -> bool {
        self.inherited.contains_key(key) || self.record().is_some_and(|record| record.may_have_inherited(key))
    }

    /// Whose the `live` object at `key` is. A StatefulSet's claim is the release's until another has a set of that name.
    pub fn holder(&self, key: &Key, live: &Value) -> Holder {
        let holder = self.claimant().holder_given(live, self.is_in_helms_record(key));
        let set = self.entry(key).or(self.inherited.get(key)).and_then(|entry| entry.made_by.as_ref());
        match set.filter(|_| holder == Holder::Nobody).map(|set| self.live(set).map(|it| self.claimant().holder(it))) {
            Some(Some(other @ Holder::Other(_))) => other,
            Some(_) => Holder::Us,
            None => holder,
        }
    }

    /// Lists the claims of the release's StatefulSets that no set of `next` uses. `others` are sets of its operators.
    pub fn track_claims(&mut self, next: &Revision, others: &[Value]) {
        let stored = self.history.revisions().into_iter().flat_map(Revision::sent_objects).map(|it| &it.manifest.value);
        let live = self.inventory().filter_map(|(key, _)| self.live(key));
        let mut found = Vec::new();
        for set in stored.chain(live).chain(others).filter(|set| !claims::templates(set).is_empty()) {
            let made_by = Key::of(set);
            let wave = self.entry(&made_by).map_or(0, |entry| entry.wave);
            for claim in self.dependents.claims_of_set(set).into_iter().flatten() {
                let Ok(object) = Object::new((**claim).clone().into(), "") else { continue };
                if self.entry(&object.key).is_none() && !next.uses_claim(&object.key) {
                    let entry = Entry { wave, made_by: Some(made_by.clone()), ..Entry::new(&object, false) };
                    found.push((object.key, entry, claim.clone()));
                }
            }
        }
        for (key, entry, claim) in found {
            self.live.insert(key.clone(), claim);
            self.inherited.entry(key).or_insert(entry);
        }
    }

    /// The release as its record has it. Whether a run is that owner is for `admit` to settle.
    pub fn claimant(&self) -> Claimant {
        let owner = self.record().map_or("new", |record| &record.owner);
        Claimant { owner: owner.into(), release: Some(self.release.clone()) }
    }
}
