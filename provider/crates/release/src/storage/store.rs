//! Keeps the record in Secrets: a small head that each step rewrites, and the revisions that it points to.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex, MutexGuard};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use davit_cluster::{Cluster, ObjectRef, Propagation};
use davit_plan::model::history::{Head, Stored};
use futures::future::try_join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::live::address::Versioned;
use crate::live::during::During;
use crate::storage::lease::Lease;
use davit_plan::model::digest;
use davit_plan::model::error::{Error, ErrorKind, Result};
use davit_plan::model::key::{Key, ReleaseId, text, uid};
use davit_plan::model::record::{FORMAT, Record, RevisionRef};
use davit_plan::model::revision::Revision;
use davit_plan::model::sync::lock;

const SECRET_TYPE: &str = "davit.dev/release.v1";
const RELEASE_LABEL: &str = "davit.dev/release";
const CONTENT_LABEL: &str = "davit.dev/content";
/// A Secret holds 1 MiB.
const PART_BYTES: usize = 900 * 1024;
/// Far above any release. It stops a damaged record from filling the memory.
const LARGEST_UNPACKED: u64 = 1 << 30;

pub async fn read_head(cluster: &Cluster, release: &ReleaseId) -> Result<Option<Head>> {
    let Some(secret) = read_secret(cluster, release, &head_name(release)).await? else { return Ok(None) };
    let json: Value = unpack(&payload(&secret, "record")).map_err(|problem| damaged(release, &problem))?;
    if json["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
        let format = &json["format"];
        return Err(ErrorKind::Record.error(format_args!(
            "the record of release {release} has format {format}, which a newer davit wrote; upgrade davit"
        )));
    }
    let record = serde_json::from_value(json).map_err(|_| damaged(release, "it has an unknown layout"))?;
    Ok(Some(Head { record, resource_version: text(&secret, "/metadata/resourceVersion").into() }))
}

pub async fn read_stored(cluster: &Cluster, release: &ReleaseId) -> Result<Option<Stored>> {
    read_stored_anew(cluster, release, None).await
}

/// Reads the record, and its revisions unless it has not been written since `known` was read.
pub async fn read_stored_anew(cluster: &Cluster, release: &ReleaseId, known: Option<Stored>) -> Result<Option<Stored>> {
    let Some(head) = read_head(cluster, release).await? else { return Ok(None) };
    if known.as_ref().is_some_and(|known| known.head.resource_version == head.resource_version) {
        return Ok(known);
    }
    read_revisions(cluster, release, head).await.map(Some)
}

/// The releases that have a record, in one namespace or in all.
pub async fn list_releases(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<ReleaseId>> {
    let selector = format!("{RELEASE_LABEL},!{CONTENT_LABEL}");
    let secrets = cluster.list("v1", "Secret", namespace, Some(&selector)).await.during(|| "list releases".into())?;
    let release = |secret: &Value| {
        let name = secret["metadata"]["labels"][RELEASE_LABEL].as_str()?.into();
        let release = ReleaseId { namespace: text(secret, "/metadata/namespace").into(), name };
        (text(secret, "/metadata/name") == head_name(&release)).then_some(release)
    };
    Ok(secrets.iter().filter_map(release).collect())
}

/// Reads the revisions that `head` points to.
pub async fn read_revisions(cluster: &Cluster, release: &ReleaseId, head: Head) -> Result<Stored> {
    let read = async |content: &Option<RevisionRef>| match content {
        Some(content) => read_revision(cluster, release, content).await.map(Some),
        None => Ok(None),
    };
    let (deployed, attempt) = tokio::try_join!(read(&head.record.deployed), read(&head.record.attempt))?;
    Ok(Stored { head, deployed, attempt })
}

async fn read_revision(cluster: &Cluster, release: &ReleaseId, content: &RevisionRef) -> Result<Arc<Revision>> {
    let parts = (0..content.parts).map(async |part| {
        let name = part_name(release, &content.id, part);
        let secret = read_secret(cluster, release, &name).await?;
        secret
            .map(|secret| payload(&secret, "part"))
            .ok_or_else(|| damaged(release, &format!("Secret {name} is missing")))
    });
    unpack(&try_join_all(parts).await?.concat()).map(Arc::new).map_err(|problem| damaged(release, &problem))
}

/// A record that this run may write.
pub struct RecordWriter {
    cluster: Cluster,
    release: ReleaseId,
    run: String,
    record: Mutex<Record>,
    saved: tokio::sync::Mutex<Saved>,
}

#[derive(Default)]
struct Saved {
    resource_version: Option<String>,
    write: String,
    count: u64,
}

impl RecordWriter {
    pub fn new(cluster: Cluster, release: ReleaseId, head: Option<&Head>, digest_key: &str) -> Result<Self> {
        let record = head.map_or_else(|| Record::new(digest_key.into()), |head| head.record.clone());
        let resource_version = head.map(|head| head.resource_version.clone());
        let saved = Saved { resource_version, write: record.write.clone(), count: 0 }.into();
        Ok(Self { cluster, release, run: digest::token()?, record: record.into(), saved })
    }

    /// The record in memory. Changes last once [`Self::save`] has run.
    pub fn record(&self) -> MutexGuard<'_, Record> {
        lock(&self.record)
    }

    /// Writes the head, unless another run has written it since this one read it.
    pub async fn save(&self) -> Result<()> {
        let (release, mut saved) = (&self.release, self.saved.lock().await);
        saved.count += 1;
        let write = format!("{}.{}", self.run, saved.count);
        let mut secret = {
            let mut record = self.record();
            record.write = write.clone();
            let mut secret = new_secret(release, &head_name(release), "record", &pack(&*record));
            secret["metadata"]["labels"]["davit.dev/status"] = record.status.name().into();
            secret
        };
        loop {
            let written = match &saved.resource_version {
                Some(version) => {
                    secret["metadata"]["resourceVersion"] = version.as_str().into();
                    self.cluster.replace(&secret, false).await
                }
                None => self.cluster.create(&secret, false).await,
            };
            if !written.as_ref().is_err_and(|error| error.is_conflict() || error.is_already_exists()) {
                let written = written.during(|| format!("write the record of release {release}"))?;
                (saved.resource_version, saved.write) =
                    (Some(text(&written, "/metadata/resourceVersion").into()), write);
                return Ok(());
            }
            // A write whose answer was lost, or a label that someone added, also moves the version.
            let is_ours = |head: &Head| head.record.write == saved.write || head.record.write.starts_with(&self.run);
            let head = read_head(&self.cluster, release).await?.filter(is_ours).ok_or_else(|| {
                ErrorKind::Record
                    .error(format_args!("another run changed release {release} after this one read it; run again"))
            })?;
            saved.resource_version = Some(head.resource_version);
        }
    }

    pub async fn write_revision(&self, revision: &Revision) -> Result<RevisionRef> {
        let (release, id, packed) = (&self.release, digest::token()?[..10].to_owned(), pack(revision));
        let parts = packed.chunks(PART_BYTES).enumerate().map(|(part, bytes)| {
            let mut secret = new_secret(release, &part_name(release, &id, part), "part", bytes);
            secret["metadata"]["labels"][CONTENT_LABEL] = id.as_str().into();
            async move { self.cluster.apply(&secret, false).await }
        });
        let parts = try_join_all(parts).await.during(|| format!("write the record of release {release}"))?.len();
        Ok(RevisionRef { number: revision.number, digest: revision.digest.clone(), id, parts })
    }

    /// Deletes the revisions that the head no longer points to.
    pub async fn collect(&self) -> Result<()> {
        let kept: Vec<_> = {
            let record = self.record();
            [&record.deployed, &record.attempt].into_iter().flatten().map(|content| content.id.clone()).collect()
        };
        self.delete_revisions(&kept).await
    }

    /// Deletes every revision. The head lets go of them first, so that an interruption never leaves it pointing nowhere.
    pub async fn erase_revisions(&self) -> Result<()> {
        {
            let mut record = self.record();
            (record.deployed, record.attempt) = (None, None);
        }
        self.save().await?;
        self.collect().await
    }

    /// Deletes the head, and with it the Lease. Nothing may be left to do, as no later run would know of it.
    pub async fn erase_head(&self) -> Result<()> {
        let (cluster, release, name) = (&self.cluster, &self.release, head_name(&self.release));
        let Some(head) = read_secret(cluster, release, &name).await? else { return Ok(()) };
        Lease::tie_to(cluster, release, &head).await;
        let deleted =
            cluster.delete(&secret_reference(release, &name), Some(uid(&head)), Propagation::Background).await;
        deleted.during(|| format!("delete the record of release {release}"))
    }

    async fn delete_revisions(&self, kept: &[String]) -> Result<()> {
        let others: String = kept.iter().map(|id| format!(",{CONTENT_LABEL}!={id}")).collect();
        let selector = format!("{RELEASE_LABEL}={},{CONTENT_LABEL}{others}", self.release.name);
        delete_secrets(&self.cluster, &self.release, &selector).await
    }
}

pub async fn delete_secrets(cluster: &Cluster, release: &ReleaseId, selector: &str) -> Result<()> {
    let action = || format!("delete old records of release {release}");
    let secrets = cluster.list("v1", "Secret", Some(&release.namespace), Some(selector)).await.during(action)?;
    let references: Vec<_> = secrets.iter().filter_map(ObjectRef::of).collect();
    let deletes = references.iter().map(|secret| cluster.delete(secret, None, Propagation::Background));
    try_join_all(deletes).await.map(drop).during(action)
}

fn head_name(release: &ReleaseId) -> String {
    format!("davit.release.{}", release.name)
}

fn part_name(release: &ReleaseId, id: &str, part: usize) -> String {
    format!("davit.revision.{}.{id}.{part}", release.name)
}

fn secret_reference(release: &ReleaseId, name: &str) -> ObjectRef {
    Key::new("v1", "Secret", &release.namespace, name).at("v1")
}

async fn read_secret(cluster: &Cluster, release: &ReleaseId, name: &str) -> Result<Option<Value>> {
    cluster.get(&secret_reference(release, name)).await.during(|| format!("read the record of release {release}"))
}

fn new_secret(release: &ReleaseId, name: &str, field: &str, bytes: &[u8]) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": SECRET_TYPE,
        "metadata": {"name": name, "namespace": release.namespace, "labels": {RELEASE_LABEL: release.name}},
        "data": {field: STANDARD.encode(bytes)},
    })
}

/// The bytes of one field of a Secret; none if it is absent.
pub fn payload(secret: &Value, field: &str) -> Vec<u8> {
    STANDARD.decode(secret["data"][field].as_str().unwrap_or_default()).unwrap_or_default()
}

/// JSON in gzip.
pub fn pack(data: &impl Serialize) -> Vec<u8> {
    let json = serde_json::to_vec(data).expect("records have only string keys");
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(4));
    packer.write_all(&json).and_then(|()| packer.finish()).expect("writing to memory cannot fail")
}

/// The error never quotes the data, which holds secrets.
pub fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Result<T, String> {
    let mut json = Vec::new();
    let read = flate2::read::GzDecoder::new(packed).take(LARGEST_UNPACKED).read_to_end(&mut json);
    read.map_err(|error| format!("it cannot be unpacked ({error})"))?;
    serde_json::from_slice(&json).map_err(|error| format!("it has an unknown layout at byte {}", error.column()))
}

fn damaged(release: &ReleaseId, problem: &str) -> Error {
    ErrorKind::Record.error(format_args!(
        "the record of release {release} is damaged: {problem}. Restore it, or delete the Secret {} and set \
         `adopt` to rebuild it from what is live",
        head_name(release)
    ))
}

#[cfg(test)]
mod tests;
