//! Carries out the deletions of a plan. It decides none, and passes over one whose object has changed hands since.

use std::collections::BTreeMap;
use std::time::Duration;

use davit_cluster::{Cluster, ObjectRef, Propagation};
use davit_plan::model::action::Cascade;
use davit_plan::model::error::Result;
use davit_plan::model::keep::KeepReason;
use davit_plan::model::key::{Key, is_kept, is_terminating, items, text, uid};
use davit_plan::model::kinds::Group;
use davit_plan::model::ownership::{Claimant, Holder};
use davit_plan::model::report::Report;
use davit_plan::plan::steps::{Fate, Removal};
use futures::TryStreamExt;
use serde_json::Value;

use crate::live::address::Versioned;
use crate::live::concurrent::each;
use crate::live::dependents::read_occupants;
use crate::live::during::During;

/// A delete mostly waits, and the garbage collector works through many at once.
const CONCURRENCY: usize = 128;

pub struct Remover<'a> {
    pub cluster: &'a Cluster,
    pub claimant: &'a Claimant,
    pub timeout: Duration,
    pub report: &'a Report,
}

impl Remover<'_> {
    /// Deletes in the reverse of the order in which objects are applied, each group gone before the next.
    pub async fn remove_all(&self, removals: Vec<&Removal>) -> Result<()> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for removal in removals {
            groups.entry(removal.place).or_default().push(removal);
        }
        for removals in groups.into_values().rev() {
            each(removals.len(), CONCURRENCY, |index| self.remove(removals[index]))
                .try_for_each(async |_| Ok(()))
                .await?;
        }
        Ok(())
    }

    /// Deletes the object if the plan does, and waits until it is gone. Returns whether there was one to delete.
    pub async fn remove(&self, removal: &Removal) -> Result<bool> {
        let Some(live) = self.find(removal).await? else { return Ok(false) };
        self.delete(&removal.key, &removal.api_version, &live).await.map(|()| true)
    }

    /// The object, if the plan deletes it and it still is as the plan found it.
    async fn find(&self, removal: &Removal) -> Result<Option<Value>> {
        let Removal { key, api_version, before, fate: Fate::Delete { claims }, .. } = removal else { return Ok(None) };
        let live = self.cluster.get(&key.at(api_version)).await.during(|| format!("delete {}", key.title()))?;
        let is_planned = |live: &Value| before.as_ref().is_none_or(|before| uid(before) == uid(live));
        let Some(live) = live.filter(is_planned) else { return Ok(None) };
        let reason = match self.claimant.holder_given(&live, removal.is_in_helms_record) {
            Holder::Us if is_kept(&live) => Some(KeepReason::ResourcePolicy),
            Holder::Us if removal.place.1 == Group::Namespaces => self.newcomer(&key.name, claims).await?,
            Holder::Us => None,
            holder => Some(KeepReason::Foreign(holder.describe().into())),
        };
        if let Some(reason) = &reason {
            self.report.warning(format!("{} is kept, as {reason}", removal.public_key.title()));
        }
        Ok(reason.is_none().then_some(live))
    }

    /// A release or a claim that has moved into the namespace since the plan found only `known` there.
    async fn newcomer(&self, namespace: &str, known: &[Key]) -> Result<Option<KeepReason>> {
        let Some(occupants) = read_occupants(self.cluster, namespace).await? else {
            return Ok(Some(KeepReason::Occupied("objects that davit may not list".into())));
        };
        let release = occupants.releases.iter().find(|other| Some(*other) != self.claimant.release.as_ref());
        let claim = occupants.claims.iter().find(|claim| !is_terminating(claim) && !known.contains(&Key::of(claim)));
        let newcomer = release.map(|other| format!("release {other}")).or_else(|| Some(Key::of(claim?).title()));
        Ok(newcomer.map(KeepReason::Occupied))
    }

    /// Deletes the objects that would go with a CRD anyway, but for those that `is_spared`.
    ///
    /// The CRD goes last, and by then no operator is left to see to their finalizers.
    pub async fn remove_instances(&self, crd: &Removal, is_spared: impl Fn(&Key) -> bool) -> Result<()> {
        let Some(crd) = self.find(crd).await? else { return Ok(()) };
        // The stored version needs no conversion webhook.
        let served = items(&crd, "/spec/versions").iter().filter(|version| version["served"] == true);
        let Some(version) = served.max_by_key(|version| version["storage"] == true) else { return Ok(()) };
        let api_version = format!("{}/{}", text(&crd, "/spec/group"), text(version, "/name"));
        let kind = text(&crd, "/spec/names/kind");
        // Deleting a CRD takes no right to its objects, and one that was never established has none.
        let Ok(instances) = self.cluster.list(&api_version, kind, None, None).await else { return Ok(()) };
        // What has an owner goes with that, and would only be made again.
        let roots = instances.iter().filter(|live| items(live, "/metadata/ownerReferences").is_empty());
        let keyed = roots.map(|live| {
            (Key::new(&api_version, kind, text(live, "/metadata/namespace"), text(live, "/metadata/name")), live)
        });
        let due: Vec<_> = keyed.filter(|(key, _)| !is_spared(key)).collect();
        each(due.len(), CONCURRENCY, |index| self.delete(&due[index].0, &api_version, due[index].1)).try_collect().await
    }

    async fn delete(&self, key: &Key, api_version: &str, live: &Value) -> Result<()> {
        // A workload is gone when its pods are: until then they need their account, and hold their claims.
        let has_pods = Group::of(key) == Group::Workloads && matches!(key.group.as_str(), "apps" | "batch");
        let cascade = if has_pods { Cascade::Foreground } else { Cascade::Background };
        self.report.status(format!("waiting for {} to go", key.title()));
        let deleted = delete(self.cluster, &key.at(api_version), live, cascade, self.timeout).await;
        deleted.during(|| format!("delete {}", key.title()))
    }
}

/// Deletes `live`, and no other object of its name, and waits until it is gone.
pub async fn delete(
    cluster: &Cluster,
    reference: &ObjectRef,
    live: &Value,
    cascade: Cascade,
    patience: Duration,
) -> Result<(), davit_cluster::Error> {
    let propagation = match cascade {
        Cascade::Background => Propagation::Background,
        Cascade::Foreground => Propagation::Foreground,
        Cascade::Orphan => Propagation::Orphan,
    };
    if !is_terminating(live) {
        cluster.delete(reference, Some(uid(live)), propagation).await?;
    }
    cluster.wait_gone(reference, uid(live), patience).await
}
