//! Reads all that the cluster holds of a release's history.

use davit_cluster::Cluster;
use davit_plan::model::error::Result;
use davit_plan::model::history::{ReleaseHistory, Stored};
use davit_plan::model::key::{ReleaseId, is_kept};
use davit_plan::model::record::Status;

use crate::live::read::read_all;
use crate::storage::helm;
use crate::storage::lease::Lease;
use crate::storage::store::read_stored_anew;

/// The revisions of `known` are not read again.
pub async fn load_history(cluster: &Cluster, release: &ReleaseId, known: Option<Stored>) -> Result<ReleaseHistory> {
    let may_be_new = known.is_none();
    let (stored, helm, holder, in_config_maps) = tokio::try_join!(
        read_stored_anew(cluster, release, known),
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
            deployed.sent_objects().filter(|object| !object.key.is_crd() && !is_kept(&object.manifest.value));
        is_uninstalled = read_all(cluster, removable.collect()).await?.is_empty();
    }
    let is_in_config_maps = stored.is_none()
        && !helm.exists()
        && match in_config_maps {
            Some(answer) => answer?,
            None => helm::is_in_config_maps(cluster, release).await?,
        };
    Ok(ReleaseHistory {
        helm_restored: helm::restored(&helm),
        stored,
        helm,
        is_in_config_maps,
        is_uninstalled,
        is_locked: holder.is_some(),
        predecessor: None,
    })
}
