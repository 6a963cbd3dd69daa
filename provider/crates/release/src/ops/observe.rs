//! Reads a release back from the cluster, for a refresh. It needs no chart and writes nothing.

use std::collections::BTreeMap;

use davit_cluster::Cluster;
use davit_marks::{Marked, Marks};
use davit_schema::{ChartOutputs, ExportRule};
use serde_json::Value;

use crate::live::exports::read_exports;
use crate::live::read::{self, Seen, read_all};
use crate::prepare::prepared::outputs;
use crate::storage::store::read_stored;
use davit_plan::model::digest;
use davit_plan::model::drift::{self, Difference};
use davit_plan::model::error::Result;
use davit_plan::model::exports::resolve;
use davit_plan::model::history::Stored;
use davit_plan::model::key::{Key, ReleaseId};
use davit_plan::model::masking::Masker;
use davit_plan::model::object::Object;
use davit_plan::model::ownership::holds_object_of;
use davit_plan::model::record::{Entry, Record, Status};
use davit_plan::model::revision::{Revision, scrubber};
use davit_plan::model::selector::{FieldPath, shown_paths};
use davit_plan::plan::change::{LastApply, run_digest};

/// One object as a refresh finds it.
pub enum DriftStatus {
    Gone,
    Unchanged,
    Drifted {
        /// The manifest with the live values of the fields that drifted.
        seen: Marked,
        /// Those fields.
        paths: Vec<String>,
    },
}

/// A whole release as a refresh finds it.
pub struct Observation {
    pub owner: String,
    pub status: &'static str,
    pub chart_name: String,
    /// The objects that exist, as JSON with their drift in it.
    pub resources: BTreeMap<String, String>,
    /// The keys of those that have drifted, and of those that are missing.
    pub drifted: Vec<String>,
    /// Those of the deployed revision, with placeholders for secrets.
    pub outputs: ChartOutputs,
}

/// A release's record, read once for the refresh of all its objects.
pub struct Observer {
    cluster: Cluster,
    pub(crate) stored: Option<Stored>,
    /// Whether a destroy has left only kept data of the release.
    pub is_uninstalled: bool,
}

impl Observer {
    pub async fn read(cluster: &Cluster, release: &ReleaseId) -> Result<Self> {
        Ok(Self::of(cluster, read_stored(cluster, release).await?))
    }

    pub fn of(cluster: &Cluster, mut stored: Option<Stored>) -> Self {
        let is_uninstalled = stored.take_if(|stored| stored.record().status == Status::Uninstalled).is_some();
        Self { cluster: cluster.clone(), stored, is_uninstalled }
    }

    /// Whether a stored revision was rendered without a masker.
    pub fn is_unscreened(&self) -> bool {
        self.stored.iter().flat_map(Stored::revisions).any(|revision| !revision.is_masked)
    }

    pub fn screen(&mut self, masker: &Masker) {
        self.stored.iter_mut().for_each(|stored| masker.screen_stored([&mut stored.deployed, &mut stored.attempt]));
    }

    /// The stored versions of the object at `key`, the later one first.
    pub fn versions_of<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = &'a Object> {
        let revisions = self.stored.iter().flat_map(Stored::revisions);
        let objects = revisions
            .flat_map(|revision| revision.transformed.values().chain(&revision.objects).chain(revision.kept_objects()));
        objects.filter(move |object| object.key == *key)
    }

    /// Adds every object of the release to `live`, and compares them. `None` if there is no record.
    pub async fn look_at_all(&self, live: &mut Seen) -> Result<Option<Observation>> {
        let Some(stored) = &self.stored else { return Ok(None) };
        let (record, revisions) = (stored.record(), stored.revisions());
        // Of an object's versions the one last sent counts, or else the deployed one.
        let mut versions: BTreeMap<&Key, (&Revision, &Object)> = BTreeMap::new();
        for (age, revision) in revisions.iter().rev().enumerate() {
            let is_listed = |object: &&Object| record.inventory.get(&object.key).is_some_and(|it| it.kept.is_some());
            versions.extend(revision.kept_objects().filter(is_listed).map(|object| (&object.key, (*revision, object))));
            for object in revision.sent_objects() {
                let is_sent = |entry: &Entry| entry.digest == digest::keyed(&record.digest_key, &object.manifest.value);
                if age == 0 || record.inventory.get(&object.key).is_some_and(is_sent) {
                    versions.insert(&object.key, (revision, object));
                }
            }
        }
        live.add(&self.cluster, versions.iter().map(|(key, (_, object))| (*key, object.api_version())).collect())
            .await?;
        let (mut resources, mut drifted) = (BTreeMap::new(), Vec::new());
        for (key, (revision, object)) in versions {
            let (last, ignored) = (last_apply(record, key), record.settings.ignored_fields(key));
            let id = object.public_key(&record.digest_key).to_string();
            let status =
                drift_status(&self.cluster, object, live.get(key), &last, &record.digest_key, &ignored, &revisions)
                    .await;
            let is_kept = record.inventory.get(key).is_none_or(|entry| entry.kept.is_some());
            drifted.extend((!matches!(status, DriftStatus::Unchanged) && !is_kept).then(|| id.clone()));
            let shown = match status {
                DriftStatus::Gone => continue,
                DriftStatus::Unchanged => revision.show(object, &object.manifest),
                DriftStatus::Drifted { seen, .. } => revision.show(object, &seen),
            };
            resources.insert(id, shown);
        }
        let outputs = |revision: &&Revision| ChartOutputs {
            notes: revision.shown_notes(),
            ..outputs(revision, &record.digest_key, |key| live.get(key))
        };
        let outputs = revisions.last().map(outputs).unwrap_or_default();
        let chart_name = revisions.last().map(|revision| revision.chart_name.clone()).unwrap_or_default();
        Ok(Some(Observation {
            chart_name,
            owner: record.owner.clone(),
            status: record.status.name(),
            resources,
            drifted,
            outputs,
        }))
    }

    /// Those of the exported fields that can be read now.
    pub async fn exported(
        &self,
        rules: &BTreeMap<String, ExportRule>,
        namespace: &str,
    ) -> Result<BTreeMap<String, String>> {
        let deployed = self.stored.as_ref().and_then(|stored| stored.deployed.as_deref());
        let exports = deployed.and_then(|deployed| resolve(rules, deployed, namespace).ok()).unwrap_or_default();
        Ok(read_exports(&self.cluster, &exports).await?.0)
    }

    /// Compares `object`, as an engine remembers having applied it, with the cluster.
    pub async fn look_at(&self, object: &Object) -> Result<DriftStatus> {
        let live = read::read(&self.cluster, object).await?;
        let Some(record) = self.stored.as_ref().map(Stored::record) else {
            return Ok(if live.is_some() { DriftStatus::Unchanged } else { DriftStatus::Gone });
        };
        let (last, ignored) = (last_apply(record, &object.key), record.settings.ignored_fields(&object.key));
        let revisions: Vec<_> = self.stored.iter().flat_map(Stored::revisions).collect();
        Ok(drift_status(&self.cluster, object, live.as_ref(), &last, &record.digest_key, &ignored, &revisions).await)
    }
}

/// No run repairs an object that is only kept, so it is compared with nothing.
pub(crate) fn last_apply(record: &Record, key: &Key) -> LastApply {
    LastApply::of(record.inventory.get(key).filter(|entry| entry.kept.is_none()))
}

/// Whether the object is a Job or Pod that has run to its end, so that the cluster may have removed it.
pub(crate) fn has_finished(object: &Object, last: &LastApply, digest_key: &str) -> bool {
    last.finished.as_ref() == Some(&run_digest(digest_key, object))
}

/// False if another manifest was sent since, by a run that failed. The next plan sees that; it is not drift.
pub(crate) fn can_drift(object: &Object, last: &LastApply, digest_key: &str) -> bool {
    last.digest == digest::keyed(digest_key, &object.manifest.value)
}

pub(crate) async fn drift_status(
    cluster: &Cluster,
    object: &Object,
    live: Option<&Value>,
    last: &LastApply,
    digest_key: &str,
    ignored: &[FieldPath],
    revisions: &[&Revision],
) -> DriftStatus {
    let Some(live) = live else {
        return if has_finished(object, last, digest_key) { DriftStatus::Unchanged } else { DriftStatus::Gone };
    };
    if !can_drift(object, last, digest_key) {
        return DriftStatus::Unchanged;
    }
    let tolerance = read::tolerance(cluster, object, live, ignored).await;
    let drift: Vec<Difference> = drift::drift(&object.manifest.value, live, &last.baseline, digest_key, &tolerance);
    if drift.is_empty() {
        return DriftStatus::Unchanged;
    }
    let paths = shown_paths(&object.manifest, drift.iter().map(|difference| &*difference.pointer));
    // A hand edit may have moved a secret to a field that the chart leaves readable.
    let (mut marked, scrubber) = (object.manifest.clone(), scrubber(revisions, std::slice::from_ref(&object.manifest)));
    for difference in
        drift.iter().filter(|difference| difference.live.as_ref().is_some_and(|live| scrubber.finds_in(live)))
    {
        marked.mark(difference.pointer.as_str(), Marks::SECRET);
    }
    let mut seen = drift::overlay(&marked, &drift);
    davit_plan::model::normalize::hide_secret_data(&mut seen);
    DriftStatus::Drifted { seen, paths }
}

/// Whether any of `objects` exists in a namespace and bears the token of `owner`. For a release whose record is gone.
pub async fn is_any_live(cluster: &Cluster, objects: &[Value], owner: &str) -> Result<bool> {
    let objects: Vec<_> =
        objects.iter().filter_map(|object| Object::new(object.clone().into(), "the state").ok()).collect();
    Ok(holds_object_of(read_all(cluster, objects.iter().collect()).await?.values(), owner))
}
