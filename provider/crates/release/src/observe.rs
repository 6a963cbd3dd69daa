//! Reads a release back from the cluster, for a refresh. It needs no chart and writes nothing.

use davit_cluster::Cluster;
use davit_marks::Marked;
use serde_json::Value;

use crate::digest;
use crate::drift::{self, Difference};
use crate::error::Result;
use crate::inspect::{self, LastApply, run_digest};
use crate::object::{Key, Object, ReleaseId};
use crate::selector::{FieldPath, path_text};
use crate::store::Stored;

/// One object as a refresh finds it.
pub enum Sighting {
    Gone,
    Unchanged,
    Drifted {
        /// The manifest with the live values of the fields that drifted.
        seen: Marked,
        /// Those fields.
        paths: Vec<String>,
    },
}

/// A release's record, read once for the refresh of all its objects.
pub struct Observer {
    cluster: Cluster,
    stored: Option<Stored>,
}

impl Observer {
    pub async fn read(cluster: &Cluster, release: &ReleaseId) -> Result<Self> {
        Ok(Self { cluster: cluster.clone(), stored: Stored::read(cluster, release).await? })
    }

    /// The stored versions of the object at `key`, the later one first.
    pub fn versions_of<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = &'a Object> {
        let revisions = self.stored.iter().flat_map(Stored::revisions);
        revisions.flat_map(|revision| &revision.objects).filter(move |object| object.key == *key)
    }

    /// Compares `object`, as an engine remembers having applied it, with the cluster.
    pub async fn look_at(&self, object: &Object) -> Result<Sighting> {
        let live = inspect::read(&self.cluster, object).await?;
        let Some(record) = self.stored.as_ref().map(Stored::record) else {
            return Ok(if live.is_some() { Sighting::Unchanged } else { Sighting::Gone });
        };
        let (last, ignored) =
            (LastApply::of(record.inventory.get(&object.key)), record.settings.ignored_fields(&object.key));
        Ok(sight(&self.cluster, object, live.as_ref(), &last, &record.digest_key, &ignored).await)
    }
}

pub(crate) async fn sight(
    cluster: &Cluster,
    object: &Object,
    live: Option<&Value>,
    last: &LastApply,
    digest_key: &str,
    ignored: &[FieldPath],
) -> Sighting {
    let Some(live) = live else {
        let has_run = last.finished.as_ref() == Some(&run_digest(digest_key, object));
        return if has_run { Sighting::Unchanged } else { Sighting::Gone };
    };
    // Another manifest was sent since, by a run that failed. The next plan sees that; it is not drift.
    if last.digest != digest::keyed(digest_key, &object.manifest.value) {
        return Sighting::Unchanged;
    }
    let tolerance = inspect::tolerance(cluster, object, live, ignored).await;
    let drift: Vec<Difference> = drift::drift(&object.manifest.value, live, &last.baseline, digest_key, &tolerance);
    if drift.is_empty() {
        return Sighting::Unchanged;
    }
    let paths = drift.iter().map(|difference| path_text(&object.manifest.value, &difference.pointer)).collect();
    let mut seen = drift::overlay(&object.manifest, &drift);
    crate::normalize::hide_secret_data(&mut seen);
    Sighting::Drifted { seen, paths }
}
