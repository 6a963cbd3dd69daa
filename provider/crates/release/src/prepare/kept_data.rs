//! An install must not run on the data that the destroy of another release has kept, unless it gets its passwords too.

use std::sync::Arc;

use davit_cluster::Cluster;
use davit_plan::model::claims;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::key::ReleaseId;
use davit_plan::model::record::Status;
use davit_plan::model::revision::Revision;

use crate::live::read::read_keys;
use crate::storage::store::{list_releases, read_stored};

/// The passwords of the uninstalled release whose claims `install` would use. Fails for one unless the run `adopts`.
pub async fn find_predecessor(
    cluster: &Cluster,
    release: &ReleaseId,
    install: &Revision,
    adopts: bool,
) -> Result<Option<Arc<Revision>>> {
    if !install.objects_and_hooks().any(|it| it.key.is_claim() || !claims::templates(&it.manifest.value).is_empty()) {
        return Ok(None);
    }
    for other in list_releases(cluster, Some(&release.namespace), Some(Status::Uninstalled)).await? {
        let Some(stored) = read_stored(cluster, &other).await?.filter(|_| other != *release) else { continue };
        let used = stored.record().inventory.keys().filter(|key| key.is_claim() && install.uses_claim(key));
        let Some(claim) = read_keys(cluster, used.map(|key| (key, "v1")).collect()).await?.into_keys().min() else {
            continue;
        };
        if adopts {
            return Ok(stored.attempt);
        }
        return Err(ErrorKind::Ownership.error(format_args!(
            "{} holds the data that the destroy of release {other} has kept. Set `adopt` to take it over with its \
             passwords, or delete it with: {} --delete-data",
            claim.title(),
            other.uninstall_command()
        )));
    }
    Ok(None)
}
