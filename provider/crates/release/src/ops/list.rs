//! The releases of a namespace or a cluster.

mod by_helm;

use davit_cluster::Cluster;
use davit_plan::model::error::{Error, Result};
use davit_plan::model::history::Stored;
use davit_plan::model::key::ReleaseId;
use davit_plan::model::record::Status;
use davit_plan::model::revision::scrubber;
use serde::Serialize;

pub(crate) use self::by_helm::{ByHelm, HelmChanges};
use crate::storage::listing::{Listing, Scope};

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
    /// Whether Helm has made the latest revision, which davit's next run replaces.
    pub by_helm: bool,
    /// Why the release cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl ListedRelease {
    /// The releases of one namespace or of all, in order. A damaged record hides no other.
    pub async fn all(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<Self>> {
        let scope = namespace.map_or(Scope::Cluster, |namespace| Scope::Namespace(namespace.into()));
        let (records, mut helm) = (Listing::default().read(cluster, &scope).await?, HelmChanges::default());
        helm.read(cluster, &scope, &records).await?;
        let listed = records.iter().map(|(release, stored)| match (stored, helm.of(release)) {
            (Ok(stored), Ok(by_helm)) => Self::of(release, stored, by_helm),
            (Err(error), _) | (_, Err(error)) => Self::unreadable(release, error),
        });
        Ok(listed.collect())
    }

    pub fn id(&self) -> ReleaseId {
        ReleaseId { namespace: self.namespace.clone(), name: self.name.clone() }
    }

    pub fn unreadable(release: &ReleaseId, error: &Error) -> Self {
        let ReleaseId { name, namespace } = release.clone();
        Self { name, namespace, status: "unreadable", problem: Some(error.message.clone()), ..Self::default() }
    }

    pub(crate) fn of(release: &ReleaseId, stored: &Stored, by_helm: Option<&ByHelm>) -> Self {
        let (current, record) = (stored.current_revision(), stored.record());
        let kept: Vec<_> = record.inventory.iter().filter(|(_, entry)| entry.kept.is_some()).collect();
        let secrets = if kept.is_empty() { Default::default() } else { scrubber(&stored.revisions(), &[]) };
        let attempt = stored.attempt.as_ref().filter(|_| record.status != Status::Uninstalled);
        let own = Self {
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
            by_helm: false,
            problem: None,
        };
        let Some(helms) = by_helm.cloned() else { return own };
        Self {
            status: helms.status.name(),
            revision: helms.last_good.or(own.revision),
            attempted_revision: Some(helms.number).filter(|_| helms.status != Status::Deployed),
            chart: helms.chart,
            chart_version: helms.chart_version,
            app_version: helms.app_version,
            updated: helms.updated,
            by_helm: true,
            ..own
        }
    }
}
