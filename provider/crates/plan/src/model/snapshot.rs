//! All that a plan knows of the cluster.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use crate::model::history::ReleaseHistory;
use crate::model::key::{Key, ReleaseId, uid};
use crate::model::kinds::Group;
use crate::model::ownership::Claimant;
use crate::model::record::{Entry, Record};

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
    /// What Helm has put in the cluster under this release's name since davit last ran.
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
}

/// What would be deleted along with the objects that a run may delete.
#[derive(Clone, Debug, Default)]
pub struct Dependents {
    /// The claims that hang from an object by owner references, however indirectly, by that object's uid.
    pub claims: HashMap<String, Vec<Key>>,
    /// Whether some claims or their owners could not be read.
    pub are_claims_unknown: bool,
    /// What each namespace holds, by its name. One that could not be read is absent.
    pub namespaces: HashMap<String, Occupants>,
    /// The objects of each CRD's kind, in all namespaces. A CRD whose objects could not be listed is absent.
    pub instances: HashMap<Key, Vec<Live>>,
    /// For a claim that is to be replaced, the words that name a pod which mounts it.
    pub mounts: HashMap<Key, String>,
}

#[derive(Clone, Debug, Default)]
pub struct Occupants {
    pub claims: Vec<Live>,
    /// The releases that davit or Helm has on record there.
    pub releases: Vec<ReleaseId>,
}

impl Dependents {
    pub fn claims_of(&self, live: &Value) -> &[Key] {
        self.claims.get(uid(live)).map_or(&[], Vec::as_slice)
    }

    /// The claims that deleting `live`, the object at `key`, would delete too.
    pub fn claims_lost_with(&self, key: &Key, live: &Value) -> Vec<Key> {
        let inside = self.namespaces.get(&key.name).filter(|_| Group::of(key) == Group::Namespaces);
        let inside = inside.into_iter().flat_map(|occupants| &occupants.claims).map(|claim| Key::of(claim));
        inside.chain(self.claims_of(live).iter().cloned()).collect()
    }
}

impl Snapshot {
    /// A snapshot in which no object has been read yet.
    pub fn new(release: ReleaseId, digest_key: String, history: ReleaseHistory) -> Self {
        let (inherited, helms, live, scalers, pods, orphans, dependents) = Default::default();
        Self { release, digest_key, history, inherited, helms, live, scalers, pods, orphans, dependents }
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

    /// The release as its record has it. Whether a run is that owner is for `admit` to settle.
    pub fn claimant(&self) -> Claimant {
        let owner = self.record().map_or("new", |record| &record.owner);
        Claimant { owner: owner.into(), release: Some(self.release.clone()) }
    }
}
