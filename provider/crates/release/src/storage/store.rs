//! Keeps the record in Secrets: a small head that each step rewrites, and the revisions that it points to.

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Duration;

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
use crate::live::read::{Seen, read_keys};
use davit_plan::model::error::{Error, ErrorKind, Result};
use davit_plan::model::key::{Key, ReleaseId, annotation, text};
use davit_plan::model::ownership::{OWNER, named_release};
use davit_plan::model::record::{Entry, FORMAT, Record, RevisionRef, Status};
use davit_plan::model::revision::Revision;

const SECRET_TYPE: &str = "davit.dev/release.v1";
pub(super) const RELEASE_LABEL: &str = "davit.dev/release";
pub(super) const STATUS_LABEL: &str = "davit.dev/status";
pub(super) const CONTENT_LABEL: &str = "davit.dev/content";
/// Far above any release. It stops a damaged record from filling the memory.
const LARGEST_UNPACKED: u64 = 1 << 30;

pub async fn read_head(cluster: &Cluster, release: &ReleaseId) -> Result<Option<Head>> {
    let Some(secret) = read_secret(cluster, release, &head_name(release)).await? else { return Ok(None) };
    open_head(release, &secret).map(Some)
}

pub(super) fn open_head(release: &ReleaseId, secret: &Value) -> Result<Head> {
    let json: Value = unpack(&payload(secret, "record")).map_err(|problem| damaged(release, &problem))?;
    if json["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
        let format = &json["format"];
        return Err(ErrorKind::Record.error(format_args!(
            "the record of release {release} has format {format}, which a newer davit wrote; upgrade davit"
        )));
    }
    let record = serde_json::from_value(json).map_err(|_| damaged(release, "it has an unknown layout"))?;
    Ok(Head { record, resource_version: text(secret, "/metadata/resourceVersion").into() })
}

pub async fn read_stored(cluster: &Cluster, release: &ReleaseId) -> Result<Option<Stored>> {
    Ok(read_with_objects(cluster, release, |_| false).await?.0)
}

/// Reads the record, and beside its revisions the objects that it lists and that are `wanted`.
pub async fn read_with_objects(
    cluster: &Cluster,
    release: &ReleaseId,
    wanted: impl Fn(&Entry) -> bool,
) -> Result<(Option<Stored>, Seen)> {
    let mut seen = Seen::default();
    let Some(head) = read_head(cluster, release).await? else { return Ok((None, seen)) };
    let listed = head.record.inventory.iter().filter(|(_, entry)| wanted(entry));
    let listed: Vec<_> = listed.map(|(key, entry)| (key.clone(), entry.api_version.clone())).collect();
    let objects = async {
        // Whoever needs an object that could not be read asks for it again, and meets the fault then.
        let keys = listed.iter().map(|(key, api_version)| (key, api_version.as_str())).collect();
        let _ = seen.add(&cluster.with_patience(Duration::ZERO), keys).await;
        Ok(())
    };
    let (stored, ()) = tokio::try_join!(read_revisions(cluster, release, head), objects)?;
    Ok((Some(stored), seen))
}

/// The releases that have a record, in one namespace or in all. With `status`, only those that have it.
pub async fn list_releases(
    cluster: &Cluster,
    namespace: Option<&str>,
    status: Option<Status>,
) -> Result<Vec<ReleaseId>> {
    Ok(list_heads(cluster, namespace, status).await?.into_iter().map(|(release, _)| release).collect())
}

/// The same, each with the Secret that holds its head.
pub(super) async fn list_heads(
    cluster: &Cluster,
    namespace: Option<&str>,
    status: Option<Status>,
) -> Result<Vec<(ReleaseId, Value)>> {
    let status = status.map(|status| format!(",{STATUS_LABEL}={}", status.name())).unwrap_or_default();
    let selector = format!("{RELEASE_LABEL},!{CONTENT_LABEL}{status}");
    let secrets = cluster.list("v1", "Secret", namespace, Some(&selector)).await.during(|| "list releases".into())?;
    let release = |secret: &Value| {
        let name = secret["metadata"]["labels"][RELEASE_LABEL].as_str()?.into();
        let release = ReleaseId { namespace: text(secret, "/metadata/namespace").into(), name };
        (text(secret, "/metadata/name") == head_name(&release)).then_some(release)
    };
    Ok(secrets.into_iter().filter_map(|secret| Some((release(&secret)?, secret))).collect())
}

/// Reads the revisions that `head` points to.
pub async fn read_revisions(cluster: &Cluster, release: &ReleaseId, head: Head) -> Result<Stored> {
    let read = async |content: &Option<RevisionRef>| match content {
        Some(content) => read_revision(cluster, release, content).await.map(Some),
        None => Ok(None),
    };
    let (deployed, attempt) = tokio::try_join!(read(&head.record.deployed), read(&head.record.attempt))?;
    Ok(assemble(cluster, release, head, deployed, attempt).await)
}

/// A whole record from its parts. A copy in another namespace is made to speak of that namespace.
pub(super) async fn assemble(
    cluster: &Cluster,
    release: &ReleaseId,
    head: Head,
    deployed: Option<Arc<Revision>>,
    attempt: Option<Arc<Revision>>,
) -> Stored {
    let mut stored = Stored { head, deployed, attempt };
    if let Some(original) = original(cluster, release, stored.record()).await.filter(|original| original != release) {
        stored.move_from(&original, &release.namespace);
    }
    stored
}

/// The release for which the record was written. An older record does not say, but the objects that it lists do.
async fn original(cluster: &Cluster, release: &ReleaseId, record: &Record) -> Option<ReleaseId> {
    const MOST_READ: usize = 8;
    if record.release.is_some() || record.inventory.keys().any(|key| key.namespace == release.namespace) {
        return record.release.clone();
    }
    let listed = record.inventory.iter().filter(|(_, entry)| !entry.is_hook).take(MOST_READ);
    let live = read_keys(cluster, listed.map(|(key, entry)| (key, entry.api_version.as_str())).collect()).await.ok()?;
    live.values().filter(|live| annotation(live, OWNER) == Some(&record.owner)).find_map(named_release)
}

pub async fn read_revision(cluster: &Cluster, release: &ReleaseId, content: &RevisionRef) -> Result<Arc<Revision>> {
    let parts = (0..content.parts).map(async |part| {
        let name = part_name(release, &content.id, part);
        let secret = read_secret(cluster, release, &name).await?;
        secret
            .map(|secret| payload(&secret, "part"))
            .ok_or_else(|| damaged(release, &format!("Secret {name} is missing")))
    });
    unpack(&try_join_all(parts).await?.concat()).map(Arc::new).map_err(|problem| damaged(release, &problem))
}

pub async fn delete_secrets(cluster: &Cluster, release: &ReleaseId, selector: &str) -> Result<()> {
    delete_secrets_after(async { Ok(()) }, cluster, release, selector).await
}

/// Lists the Secrets while `write` is under way, and deletes them only if it succeeds.
pub(super) async fn delete_secrets_after(
    write: impl Future<Output = Result<()>>,
    cluster: &Cluster,
    release: &ReleaseId,
    selector: &str,
) -> Result<()> {
    let action = || format!("delete old records of release {release}");
    let (written, secrets) =
        tokio::join!(write, cluster.list("v1", "Secret", Some(&release.namespace), Some(selector)));
    written?;
    let references: Vec<_> = secrets.during(action)?.iter().filter_map(ObjectRef::of).collect();
    #[expect(clippy::disallowed_methods, reason = "the records are davit's and Helm's own")]
    let deletes = references.iter().map(|secret| cluster.delete(secret, None, Propagation::Background));
    try_join_all(deletes).await.map(drop).during(action)
}

pub(super) fn head_name(release: &ReleaseId) -> String {
    format!("davit.release.{}", release.name)
}

pub(super) fn part_name(release: &ReleaseId, id: &str, part: usize) -> String {
    format!("davit.revision.{}.{id}.{part}", release.name)
}

pub(super) fn secret_reference(release: &ReleaseId, name: &str) -> ObjectRef {
    Key::new("v1", "Secret", &release.namespace, name).at("v1")
}

pub(super) async fn read_secret(cluster: &Cluster, release: &ReleaseId, name: &str) -> Result<Option<Value>> {
    cluster.get(&secret_reference(release, name)).await.during(|| format!("read the record of release {release}"))
}

pub(super) fn new_secret(release: &ReleaseId, name: &str, field: &str, bytes: &[u8]) -> Value {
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
