//! Deletes a release's objects, in the reverse of the order in which they are applied.

use std::collections::BTreeMap;
use std::time::Duration;

use davit_cluster::{Cluster, Propagation};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::live::address::Versioned;
use crate::live::during::During;
use davit_plan::model::error::Result;
use davit_plan::model::key::{Key, is_kept, items, text, uid};
use davit_plan::model::kinds::Group;
use davit_plan::model::ownership::{Claimant, Holder, is_hook_leftover};
use davit_plan::model::record::Entry;
use davit_plan::model::report::Report;

/// A delete mostly waits, and the garbage collector works through many at once.
const CONCURRENCY: usize = 128;

pub struct Remover<'a> {
    pub cluster: &'a Cluster,
    pub claimant: &'a Claimant,
    pub deletes_crds: bool,
    pub timeout: Duration,
    pub report: &'a Report,
}

impl Remover<'_> {
    /// Deletes `entries`, each group gone before the next.
    pub async fn remove_all(&self, entries: Vec<(Key, Entry)>) -> Result<()> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (key, entry) in &entries {
            // Hooks keep data in claims and Secrets that the next install may need.
            let is_spared =
                entry.is_hook && (key.holds_data() || key.is("", "Secret")) && !(key.is_crd() && self.deletes_crds);
            if !is_spared && !entry.keep {
                groups.entry((entry.wave, entry.group)).or_default().push(self.remove(key, &entry.api_version));
            }
        }
        for removals in groups.into_values().rev() {
            stream::iter(removals).buffer_unordered(CONCURRENCY).try_collect::<()>().await?;
        }
        Ok(())
    }

    /// Deletes one object and waits until it is gone, unless it is another's or is to be kept.
    pub async fn remove(&self, key: &Key, api_version: &str) -> Result<()> {
        let (reference, action) = (key.at(api_version), || format!("delete {}", key.title()));
        let is_home = Group::of(key) == Group::Namespaces
            && self.claimant.release.as_ref().is_some_and(|release| release.namespace == key.name);
        if is_home || (key.is_crd() && !self.deletes_crds && self.claimant.release.is_some()) {
            return Ok(());
        }
        let Some(live) = self.cluster.get(&reference).await.during(action)? else { return Ok(()) };
        match self.claimant.holder(&live) {
            Holder::Us => {}
            Holder::Nobody if is_hook_leftover(&live) && self.claimant.release.is_some() => {}
            holder => {
                self.report.info(format!("{} stays, as it now belongs to {}", key.title(), holder.describe()));
                return Ok(());
            }
        }
        if is_kept(&live) {
            self.report.info(format!("{} stays, as its helm.sh/resource-policy asks", key.title()));
            return Ok(());
        }
        self.delete(key, api_version, &live).await
    }

    /// Deletes the objects that would go with the CRD at `key` anyway, but for those that `is_spared`.
    ///
    /// The CRD goes last, and by then no operator is left to see to their finalizers.
    pub async fn remove_instances(&self, key: &Key, api_version: &str, is_spared: impl Fn(&Key) -> bool) -> Result<()> {
        let action = || format!("list the objects of {}", key.title());
        let is_doomed = |crd: &Value| self.claimant.holder(crd) == Holder::Us && !is_kept(crd);
        let Some(crd) = self.cluster.get(&key.at(api_version)).await.during(action)?.filter(is_doomed) else {
            return Ok(());
        };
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
        let deletes: Vec<_> = due.iter().map(|(key, live)| self.delete(key, &api_version, live)).collect();
        stream::iter(deletes).buffer_unordered(CONCURRENCY).try_collect().await
    }

    async fn delete(&self, key: &Key, api_version: &str, live: &Value) -> Result<()> {
        let (reference, action) = (key.at(api_version), || format!("delete {}", key.title()));
        // A workload is gone when its pods are: until then they need their account, and hold their claims.
        let has_pods = Group::of(key) == Group::Workloads && matches!(key.group.as_str(), "apps" | "batch");
        let propagation = if has_pods { Propagation::Foreground } else { Propagation::Background };
        self.cluster.delete(&reference, Some(uid(live)), propagation).await.during(action)?;
        self.report.status(format!("waiting for {} to go", key.title()));
        self.cluster.wait_gone(&reference, uid(live), self.timeout).await.during(action)
    }
}
