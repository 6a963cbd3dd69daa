//! Reads the records of many releases with a few lists, once or again and again.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use davit_cluster::Cluster;
use davit_plan::model::error::Result;
use davit_plan::model::history::{Head, Stored};
use davit_plan::model::key::{ReleaseId, text};
use davit_plan::model::record::RevisionRef;
use davit_plan::model::revision::Revision;
use futures::StreamExt;
use serde_json::Value;

use crate::live::concurrent::in_order;
use crate::storage::store::{
    CONTENT_LABEL, assemble, head_name, list_heads, open_head, part_name, payload, read_secret, read_stored, unpack,
};

/// How many revisions one list asks for. Their ids are in its URL, whose length proxies limit.
const MOST_LISTED: usize = 100;

/// Which releases are meant.
#[derive(Clone)]
pub enum Scope {
    Release(ReleaseId),
    Namespace(String),
    Cluster,
}

impl Scope {
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Release(ReleaseId { namespace, .. }) | Self::Namespace(namespace) => Some(namespace),
            Self::Cluster => None,
        }
    }
}

/// Remembers the revisions that it has read, since they are large and a stored one never changes.
#[derive(Default)]
pub struct Listing {
    revisions: HashMap<(ReleaseId, String), Arc<Revision>>,
}

impl Listing {
    /// Each release's record, or why it cannot be read. Only the deployed and the attempted revision are fetched.
    pub async fn read(&mut self, cluster: &Cluster, scope: &Scope) -> Result<BTreeMap<ReleaseId, Result<Stored>>> {
        let secrets = match scope {
            Scope::Release(release) => Vec::from_iter(
                read_secret(cluster, release, &head_name(release)).await?.map(|it| (release.clone(), it)),
            ),
            _ => list_heads(cluster, scope.namespace(), None).await?,
        };
        let heads: Vec<_> = secrets.into_iter().map(|(release, it)| (open_head(&release, &it), release)).collect();
        self.fetch(cluster, scope, &heads).await;
        let reads = in_order(heads.len(), |index| self.record(cluster, &heads[index].1, heads[index].0.clone()));
        let records: Vec<_> = reads.collect().await;
        let records = heads.into_iter().zip(records);
        Ok(records.filter_map(|((_, release), record)| Some((release, record.transpose()?))).collect())
    }

    /// Keeps exactly the revisions that `heads` point to, as far as they can be listed.
    async fn fetch(&mut self, cluster: &Cluster, scope: &Scope, heads: &[(Result<Head>, ReleaseId)]) {
        let (mut known, mut wanted) = (std::mem::take(&mut self.revisions), Vec::new());
        for (head, release) in heads {
            let Ok(Head { record, .. }) = head else { continue };
            for content in [&record.deployed, &record.attempt].into_iter().flatten() {
                match known.remove_entry(&(release.clone(), content.id.clone())) {
                    Some((id, revision)) => drop(self.revisions.insert(id, revision)),
                    None => wanted.push((release, content)),
                }
            }
        }
        for wanted in wanted.chunks(MOST_LISTED) {
            let ids = wanted.iter().map(|(_, content)| content.id.as_str()).collect::<Vec<_>>().join(",");
            let selector = format!("{CONTENT_LABEL} in ({ids})");
            let parts = cluster.list("v1", "Secret", scope.namespace(), Some(&selector)).await.unwrap_or_default();
            for (release, content) in wanted {
                let revision = revision_among(&parts, release, content);
                self.revisions.extend(revision.map(|it| (((*release).clone(), content.id.clone()), it)));
            }
        }
    }

    async fn record(&self, cluster: &Cluster, release: &ReleaseId, head: Result<Head>) -> Result<Option<Stored>> {
        let head = head?;
        let listed = |content: &Option<RevisionRef>| match content {
            Some(content) => self.revisions.get(&(release.clone(), content.id.clone())).cloned().map(Some),
            None => Some(None),
        };
        match listed(&head.record.deployed).zip(listed(&head.record.attempt)) {
            Some((deployed, attempt)) => Ok(Some(assemble(cluster, release, head, deployed, attempt).await)),
            // A run may have replaced the revision since the head was read. If not, this read says what is wrong.
            None => read_stored(cluster, release).await,
        }
    }
}

fn revision_among(parts: &[Value], release: &ReleaseId, content: &RevisionRef) -> Option<Arc<Revision>> {
    let mut packed = Vec::new();
    for part in 0..content.parts {
        let name = part_name(release, &content.id, part);
        let is_it =
            |it: &&Value| it["metadata"]["name"] == *name && text(it, "/metadata/namespace") == release.namespace;
        packed.extend(payload(parts.iter().find(is_it)?, "part"));
    }
    unpack(&packed).ok().map(Arc::new)
}
