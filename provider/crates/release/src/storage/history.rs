//! Reads all that the cluster holds of a release's history.

use davit_cluster::Cluster;
use davit_plan::model::error::Result;
use davit_plan::model::history::{ReleaseHistory, Stored};
use davit_plan::model::key::{ReleaseId, is_kept};
use davit_plan::model::record::Status;

use crate::live::read::Seen;
use crate::storage::helm;
use crate::storage::lease::Lease;
use crate::storage::store::read_with_objects;

/// A release's history, and the objects that have been read along with it.
///
/// A plan that follows a refresh at once takes this over, and so reads and parses each object only once.
#[derive(Default)]
pub struct Found {
    pub history: ReleaseHistory,
    pub objects: Seen,
}

/// Reads the history, and the release's objects except hooks. With `may_be_new` it looks for Helm's ConfigMaps at once,
/// and otherwise only if there turns out to be no other record.
pub async fn find_release(cluster: &Cluster, release: &ReleaseId, may_be_new: bool) -> Result<Found> {
    let ((stored, mut objects), helm, holder, in_config_maps) = tokio::try_join!(
        read_with_objects(cluster, release, |entry| !entry.is_hook && entry.kept.is_none()),
        helm::read(cluster, release),
        Lease::holder(cluster, release),
        async { Ok(if may_be_new { Some(helm::is_in_config_maps(cluster, release).await) } else { None }) }
    )?;
    let mut is_uninstalled = false;
    if let Some(Stored { head, deployed: Some(deployed), .. }) = &stored
        && head.record.status == Status::Deployed
        && head.record.in_helm
        && !helm.exists()
    {
        let removable =
            || deployed.sent_objects().filter(|object| !object.key.is_crd() && !is_kept(&object.manifest.value));
        objects.add(cluster, removable().map(|object| (&object.key, object.api_version())).collect()).await?;
        is_uninstalled = removable().all(|object| objects.get(&object.key).is_none());
    }
    let is_in_config_maps = stored.is_none()
        && !helm.exists()
        && match in_config_maps {
            Some(answer) => answer?,
            None => helm::is_in_config_maps(cluster, release).await?,
        };
    let history = ReleaseHistory {
        helm_restored: helm::restored(&helm),
        stored,
        helm,
        is_in_config_maps,
        is_uninstalled,
        is_locked: holder.is_some(),
        predecessor: None,
    };
    Ok(Found { history, objects })
}
