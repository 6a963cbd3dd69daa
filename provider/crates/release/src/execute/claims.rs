//! The steps that change a StatefulSet's claims: they grow them, or take them from a set that is about to be deleted.

use std::time::Duration;

use davit_cluster::Refusal;
use davit_plan::model::claims;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::key::{Key, items, text, uid};
use davit_plan::model::report::Report;
use davit_plan::plan::growth::Growth;
use davit_readiness::quantity::amount_of;
use futures::future::try_join_all;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::Executor;
use crate::live::address::Versioned;
use crate::live::during::During;

const POLL: Duration = Duration::from_millis(250);

impl Executor {
    pub(super) async fn grow(&self, index: usize, report: &Report) -> Result<()> {
        let planned = &self.plan.objects[index];
        let is_awaited = planned.wait.rule.is_some();
        try_join_all(planned.growth.iter().map(|it| self.grow_claim(it, is_awaited && it.is_in_use, report)))
            .await
            .map(drop)
    }

    async fn grow_claim(&self, Growth { claim, size, .. }: &Growth, is_awaited: bool, report: &Report) -> Result<()> {
        let (cluster, reference, title) = (&self.held()?.cluster, claim.at("v1"), claim.title());
        let (wanted, deadline) = (amount_of(size), Instant::now() + self.timeout());
        while let Some(live) = cluster.get(&reference).await.during(|| format!("read {title}"))? {
            let has = text(&live, "/status/capacity/storage");
            if claims::size(&live) < wanted {
                let patch = json!({"spec": {"resources": {"requests": {"storage": size}}}});
                match cluster.merge_patch(&reference, &patch).await {
                    Err(error) if error.refusal() == Some(Refusal::NotExpandable) => {
                        report.warning(format!("{title} stays at {has}, as its StorageClass does not allow expansion"));
                        break;
                    }
                    patched => drop(patched.during(|| format!("grow {title}"))?),
                }
            }
            if claims::capacity(&live) >= wanted || !is_awaited {
                break;
            }
            let conditions = items(&live, "/status/conditions").iter().filter(|it| it["status"] == "True");
            let reasons: String =
                conditions.map(|it| format!("; {} {}", text(it, "/type"), text(it, "/message"))).collect();
            let status = format!(
                "{title} has {has} and not yet {}{}",
                size.as_str().unwrap_or("its new size"),
                reasons.trim_end()
            );
            if davit_readiness::failed_resize(&live).is_some() || Instant::now() >= deadline {
                return Err(ErrorKind::NotReady.error(status));
            }
            report.status(status);
            sleep(POLL).await;
        }
        Ok(())
    }

    /// Has the claims of the live `set` outlive it.
    pub(super) async fn detach_claims(&self, set: &Value) -> Result<()> {
        let (key, cluster) = (Key::of(set), &self.held()?.cluster);
        let (reference, action) = (key.at("apps/v1"), || format!("keep the claims of {}", key.title()));
        // The controller ties the claims to their set again for as long as it sees the old policy.
        let retain = json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}}});
        cluster.merge_patch(&reference, &retain).await.during(action)?;
        self.observed_set(&reference).await?;
        for claim in cluster.list("v1", claims::KIND, Some(&key.namespace), None).await.during(action)? {
            let owners = items(&claim, "/metadata/ownerReferences");
            let others: Vec<_> = owners.iter().filter(|owner| text(owner, "/uid") != uid(set)).collect();
            if others.len() < owners.len() {
                let patch = json!({"metadata": {"ownerReferences": others}});
                cluster.merge_patch(&Key::of(&claim).at("v1"), &patch).await.during(action)?;
            }
        }
        Ok(())
    }
}
