//! The releases of a namespace or a cluster.

use davit_cluster::Cluster;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::history::Stored;
use davit_plan::model::key::ReleaseId;
use davit_plan::model::record::Status;
use davit_plan::model::revision::scrubber;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use crate::live::concurrent::CONCURRENCY;
use crate::storage::store::{list_releases, read_stored};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedRelease {
    pub name: String,
    pub namespace: String,
    pub status: &'static str,
    /// The last revision that succeeded.
    pub revision: Option<u32>,
    /// A later one that is under way or has failed.
    pub attempted_revision: Option<u32>,
    pub chart: String,
    pub chart_version: String,
    pub app_version: String,
    /// When the revision that the chart belongs to was begun.
    pub updated: Option<String>,
    /// The objects that stay although the chart no longer has them, or although the release is uninstalled.
    pub kept: Vec<String>,
    /// Why the record cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl ListedRelease {
    /// The releases of one namespace or of all, in order. A damaged record hides no other.
    pub async fn all(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<Self>> {
        let mut releases = list_releases(cluster, namespace, None).await?;
        releases.sort();
        let reads: Vec<_> = releases.into_iter().map(|release| Self::read(cluster, release)).collect();
        let listed: Vec<_> = stream::iter(reads).buffered(CONCURRENCY).try_collect().await?;
        Ok(listed.into_iter().flatten().collect())
    }

    pub fn id(&self) -> ReleaseId {
        ReleaseId { namespace: self.namespace.clone(), name: self.name.clone() }
    }

    async fn read(cluster: &Cluster, release: ReleaseId) -> Result<Option<Self>> {
        match read_stored(cluster, &release).await {
            Err(error) if error.kind == ErrorKind::Record => {
                let ReleaseId { name, namespace } = release;
                Ok(Some(Self {
                    name,
                    namespace,
                    status: "unreadable",
                    problem: Some(error.message),
                    ..Self::default()
                }))
            }
            read => Ok(read?.map(|stored| Self::of(&release, &stored))),
        }
    }

    pub(crate) fn of(release: &ReleaseId, stored: &Stored) -> Self {
        let (current, record) = (stored.current_revision(), stored.record());
        let kept: Vec<_> = record.inventory.iter().filter(|(_, entry)| entry.kept.is_some()).collect();
        let secrets = if kept.is_empty() { Default::default() } else { scrubber(&stored.revisions(), &[]) };
        let attempt = stored.attempt.as_ref().filter(|_| record.status != Status::Uninstalled);
        Self {
            name: release.name.clone(),
            namespace: release.namespace.clone(),
            status: stored.record().status.name(),
            revision: stored.deployed.as_ref().map(|revision| revision.number),
            attempted_revision: attempt.map(|revision| revision.number),
            kept: kept.iter().map(|(key, _)| secrets.text(&key.to_string())).collect(),
            chart: current.map(|revision| revision.chart_name.clone()).unwrap_or_default(),
            chart_version: current.map(|revision| revision.chart_version.clone()).unwrap_or_default(),
            app_version: current.map(|revision| revision.app_version.clone()).unwrap_or_default(),
            updated: current.map(|revision| format!("{:.0}", revision.now)),
            problem: None,
        }
    }
}
