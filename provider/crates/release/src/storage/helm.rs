//! Helm's own release Secrets: read to take a release over, written so that Helm can take it back.

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use davit_chart::{Chart, Manifest};
use davit_cluster::{Cluster, ObjectRef};
use davit_plan::model::helm::{HelmHistory, HelmRevision, HelmStatus};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::live::during::During;
use crate::live::scopes::Scopes;
use crate::storage::store::{delete_secrets, pack, payload, unpack};
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::key::{Key, ReleaseId, annotation, items, text};
use davit_plan::model::normalize::normalize;
use davit_plan::model::object::Object;
use davit_plan::model::ownership::OWNER;
use davit_plan::model::record::Record;
use davit_plan::model::report::Report;
use davit_plan::model::revision::Revision;

/// As many revisions as Helm keeps by default.
const HISTORY: u32 = 10;
const LARGEST_SECRET: usize = 1024 * 1024;
/// Without this field in a record, Helm 4 upgrades client-side and meets no conflict with davit's field manager.
const APPLY_METHOD: &str = "apply_method";

const FAILED: &str = "failed";
const PENDING: &str = "pending-upgrade";
/// How Helm describes a rollback, before the number of the revision that it has brought back.
const ROLLBACK: &str = "Rollback to ";

/// The labels that Helm sets itself. All others on a record are the user's, from `--labels`.
const SYSTEM_LABELS: [&str; 6] = ["name", "owner", "status", "version", "createdAt", "modifiedAt"];

/// Helm's records, without those of davit's unfinished attempts. These are only for Helm to show: davit's own record
/// knows of the attempt, whose number the next one uses again.
pub async fn read(cluster: &Cluster, release: &ReleaseId) -> Result<HelmHistory> {
    let selector = format!("{},status!=superseded", selector(release));
    let listed = cluster.list("v1", "Secret", Some(&release.namespace), Some(&selector)).await;
    let mut secrets = listed.during(|| format!("read Helm's records of release {release}"))?;
    let is_attempt = |secret: &Value| [FAILED, PENDING].contains(&text(secret, "/metadata/labels/status"));
    secrets.retain(|secret| annotation(secret, OWNER).is_none() || !is_attempt(secret));
    Ok(HelmHistory::of(secrets))
}

/// All of Helm's records that can be read, as its JSON.
pub async fn read_all(cluster: &Cluster, release: &ReleaseId) -> Result<Vec<Value>> {
    let listed = cluster.list("v1", "Secret", Some(&release.namespace), Some(&selector(release))).await;
    let secrets = listed.during(|| format!("read Helm's records of release {release}"))?;
    Ok(secrets.iter().filter_map(|secret| decode(secret).ok()).collect())
}

/// The revision that Helm itself has gone back to, if its latest one is a rollback.
pub fn restored(history: &HelmHistory) -> Option<u32> {
    let last = history.0.last().filter(|_| !history.is_last_by_davit())?;
    restored_by(&decode(&last.secret).ok()?)
}

pub fn restored_by(helms: &Value) -> Option<u32> {
    text(helms, "/info/description").strip_prefix(ROLLBACK)?.parse().ok()
}

/// Whether the release is on record where `HELM_DRIVER=configmap` puts it.
pub async fn is_in_config_maps(cluster: &Cluster, release: &ReleaseId) -> Result<bool> {
    let selector = format!("{},status notin (superseded,uninstalled)", selector(release));
    match cluster.list("v1", "ConfigMap", Some(&release.namespace), Some(&selector)).await {
        // The marks on the release's objects still tell.
        Err(error) if error.is_forbidden() => Ok(false),
        listed => Ok(!listed.during(|| format!("read Helm's records of release {release}"))?.is_empty()),
    }
}

/// The releases in these records, as Helm's JSON.
pub fn releases(history: &HelmHistory) -> Result<Vec<Value>> {
    history.0.iter().filter(|it| it.status != HelmStatus::Uninstalled).map(|it| decode(&it.secret)).collect()
}

/// Makes Helm's records show `revision` as the deployed one, and tells whether they do.
pub async fn note(
    history: &HelmHistory,
    cluster: &Cluster,
    release: &ReleaseId,
    owner: &str,
    (revision, rendering): (&Revision, Option<&Rendering>),
    report: &Report,
) -> Result<bool> {
    if let Some(HelmRevision { secret, .. }) = history.0.last().filter(|_| revision.is_takeover && history.exists()) {
        let standing = decode(secret)?;
        if standing.get(APPLY_METHOD).is_some() {
            rewrite(cluster, secret, standing, "deployed").await?;
        }
        return Ok(true);
    }
    let is_noted = match rendering {
        Some(rendering) => {
            let (payload, kept) = (describe(release, revision, rendering), rendering.max_history.unwrap_or(HISTORY));
            append(history, cluster, release, owner, payload, kept, report).await?
        }
        None => false,
    };
    if !is_noted {
        forget_failure(cluster, release, revision).await?;
    }
    Ok(is_noted)
}

/// Makes Helm's records show an upgrade as under way, so that `helm rollback` goes back to the revision before it.
pub async fn note_pending(
    history: &HelmHistory,
    cluster: &Cluster,
    release: &ReleaseId,
    owner: &str,
    (revision, rendering): (&Revision, &Rendering),
) -> Result<()> {
    if !history.exists() || history.last_number() >= revision.number {
        return Ok(());
    }
    let mut payload = describe(release, revision, rendering);
    (payload["info"]["status"], payload["info"]["description"]) = (PENDING.into(), "Preparing upgrade".into());
    store(history, cluster, release, owner, payload).await.map(drop)
}

/// Adds the revision `number` to Helm's records, as a rollback to `target`. `kept` is as for an upgrade.
pub async fn note_rollback(
    cluster: &Cluster,
    release: &ReleaseId,
    owner: &str,
    (number, target): (u32, &Revision),
    kept: Option<u32>,
    report: &Report,
) -> Result<()> {
    let (history, all) = tokio::try_join!(read(cluster, release), read_all(cluster, release))?;
    let is_of_target = |helms: &&Value| restored_by(helms).unwrap_or(number_of(helms)) == target.number;
    let own = all.iter().filter(|helms| ![FAILED, PENDING].contains(&text(helms, "/info/status"))).find(is_of_target);
    let Some(mut payload) = own.or(all.iter().max_by_key(|helms| number_of(helms))).cloned() else { return Ok(()) };
    if own.is_none() {
        // The target's own record is gone. Helm needs its objects, and has no use for the templates that made them.
        payload["manifest"] =
            target.sent_objects().map(|it| format!("---\n{:#}\n", it.manifest.value)).collect::<String>().into();
        (payload["hooks"], payload["config"]) = (json!([]), json!({}));
        payload["chart"]["metadata"]["version"] = target.chart_version.as_str().into();
        payload["chart"]["metadata"]["appVersion"] = target.app_version.as_str().into();
    }
    davit_marks::remove(&mut payload, &format!("/{APPLY_METHOD}"));
    (payload["version"], payload["info"]["status"]) = (number.into(), "deployed".into());
    payload["info"]["description"] = format!("{ROLLBACK}{}", target.number).into();
    payload["info"]["last_deployed"] = json!(Timestamp::now());
    append(&history, cluster, release, owner, payload, kept.unwrap_or(HISTORY), report).await.map(drop)
}

/// Makes Helm's records show `revision` as failed. As under Helm, the revision before it stays the deployed one.
pub async fn note_failure(
    cluster: &Cluster,
    release: &ReleaseId,
    owner: &str,
    (revision, rendering): (&Revision, &Rendering),
    problem: &str,
) -> Result<()> {
    let history = read(cluster, release).await?;
    // A takeover has the number of Helm's own revision, and a run can fail after it has noted its success.
    if history.last_number() >= revision.number {
        return Ok(());
    }
    let mut payload = describe(release, revision, rendering);
    let operation = if revision.is_install { "Release" } else { "Upgrade" };
    let problem = problem.lines().next().unwrap_or_default();
    payload["info"]["status"] = FAILED.into();
    payload["info"]["description"] = format!("{operation} {:?} failed: {problem}", release.name).into();
    store(&history, cluster, release, owner, payload).await.map(drop)
}

/// Removes the note that `revision` has failed or is under way, which would otherwise stand for the state of the release.
async fn forget_failure(cluster: &Cluster, release: &ReleaseId, revision: &Revision) -> Result<()> {
    if read(cluster, release).await?.last_number() >= revision.number {
        return Ok(());
    }
    delete_secrets(
        cluster,
        release,
        &format!("{},status in ({FAILED},{PENDING}),version={}", selector(release), revision.number),
    )
    .await
}

/// Writes one record, and tells whether it fits into a Secret.
async fn store(
    history: &HelmHistory,
    cluster: &Cluster,
    release: &ReleaseId,
    owner: &str,
    mut payload: Value,
) -> Result<bool> {
    let (number, now) = (number_of(&payload), Timestamp::now());
    let first = history.0.iter().filter(|other| other.number != number).find_map(|other| decode(&other.secret).ok());
    payload["info"]["first_deployed"] =
        first.map_or_else(|| json!(now), |first| first["info"]["first_deployed"].clone());
    let encoded = STANDARD.encode(pack(&payload));
    if encoded.len() > LARGEST_SECRET {
        return Ok(false);
    }
    let mut labels = json!({"name": release.name, "owner": "helm", "status": payload["info"]["status"],
        "version": number.to_string(), "modifiedAt": now.as_second().to_string()});
    let last = history.0.last().filter(|_| history.exists());
    let inherited = last.and_then(|last| last.secret["metadata"]["labels"].as_object()).into_iter().flatten();
    for (name, value) in inherited.filter(|(name, _)| !SYSTEM_LABELS.contains(&name.as_str())) {
        labels[name] = value.clone();
    }
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "helm.sh/release.v1",
        "metadata": {"name": format!("sh.helm.release.v1.{}.v{number}", release.name),
            "namespace": release.namespace, "labels": labels, "annotations": {OWNER: owner}},
        "data": {"release": STANDARD.encode(encoded)},
    });
    cluster.apply(&secret, false).await.during(|| format!("write Helm's record of release {release}"))?;
    Ok(true)
}

pub fn number_of(payload: &Value) -> u32 {
    payload["version"].as_u64().and_then(|number| u32::try_from(number).ok()).unwrap_or_default()
}

async fn append(
    history: &HelmHistory,
    cluster: &Cluster,
    release: &ReleaseId,
    owner: &str,
    payload: Value,
    kept: u32,
    report: &Report,
) -> Result<bool> {
    let number = number_of(&payload);
    let fits = store(history, cluster, release, owner, payload).await?;
    if !fits {
        report.warning("the release is too large for Helm's own record, so `helm list` will not show this revision");
    }
    for other in history.0.iter().filter(|other| other.number != number && other.status != HelmStatus::Failed) {
        if let Ok(earlier) = decode(&other.secret) {
            rewrite(cluster, &other.secret, earlier, "superseded").await?;
        }
    }
    if kept > 0 && number > kept {
        delete_secrets(cluster, release, &format!("{},version<{}", selector(release), number - kept + 1)).await?;
    }
    Ok(fits)
}

pub async fn erase(cluster: &Cluster, release: &ReleaseId) -> Result<()> {
    delete_secrets(cluster, release, &selector(release)).await
}

/// Stores a release of Helm's again, with another status.
async fn rewrite(cluster: &Cluster, secret: &Value, mut release: Value, status: &str) -> Result<()> {
    release["info"]["status"] = status.into();
    davit_marks::remove(&mut release, &format!("/{APPLY_METHOD}"));
    let data = STANDARD.encode(STANDARD.encode(pack(&release)));
    let patch = json!({"metadata": {"labels": {"status": status}}, "data": {"release": data}});
    let Some(reference) = ObjectRef::of(secret) else { return Ok(()) };
    cluster
        .merge_patch(&reference, &patch)
        .await
        .map(drop)
        .during(|| format!("update Helm's record {}", reference.name))
}

/// The objects of one of Helm's releases, as davit would hold them, each with whether it is a hook.
pub async fn objects_in(
    cluster: Option<&Cluster>,
    record: Option<&Record>,
    release: &ReleaseId,
    helms: &Value,
) -> Result<Vec<(Object, bool)>> {
    let hooks = items(helms, "/hooks").iter().map(|hook| (text(hook, "/manifest"), true));
    let (mut scopes, mut objects) = (Scopes::new(cluster, record, &[]), Vec::new());
    for (manifests, is_hook) in [(text(helms, "/manifest"), false)].into_iter().chain(hooks).collect::<Vec<_>>() {
        for object in davit_chart::parse_manifest(manifests)? {
            let mut manifest = object.into();
            normalize(&mut manifest);
            scopes.place(&mut manifest, &release.namespace).await?;
            // A hook that had only a `generateName` cannot be found again.
            objects.extend(Object::new(manifest, "Helm's record").ok().map(|object| (object, is_hook)));
        }
    }
    Ok(objects)
}

/// The parts of Helm's record that only a render has.
pub struct Rendering {
    pub chart: Arc<Chart>,
    /// The digest of the values files as they were rendered.
    pub files_digest: Option<String>,
    pub values: Value,
    pub manifest: String,
    pub hooks: Vec<Value>,
    pub description: Option<String>,
    /// How many records to keep, where zero is all.
    pub max_history: Option<u32>,
}

pub fn hook_entry(manifest: &Manifest) -> Option<Value> {
    let hook = manifest.hook.as_ref()?;
    Some(json!({
        "name": manifest.object.value["metadata"]["name"],
        "kind": manifest.object.value["kind"],
        "path": manifest.source,
        "manifest": manifest.text,
        "events": hook.events,
        "weight": hook.weight,
        "delete_policies": hook.delete_policies,
        "last_run": {"phase": ""},
    }))
}

/// Helm's JSON for a deployed revision.
fn describe(release: &ReleaseId, revision: &Revision, rendering: &Rendering) -> Value {
    let mut hooks = rendering.hooks.clone();
    hooks.iter_mut().for_each(|hook| hook["manifest"] = as_sent(text(hook, "/manifest"), revision).into());
    let usual = if revision.is_install { "Install complete" } else { "Upgrade complete" };
    let description = rendering.description.as_deref().filter(|text| !text.is_empty()).unwrap_or(usual);
    json!({
        "name": release.name,
        "namespace": release.namespace,
        "version": revision.number,
        "info": {"last_deployed": Timestamp::now(), "description": description, "status": "deployed", "notes": revision.notes.value},
        "chart": rendering.chart.helm_record(),
        "config": rendering.values,
        "manifest": as_sent(&rendering.manifest, revision),
        "hooks": hooks,
    })
}

/// Rendered text, with pinned and transformed objects as they were sent. A `helm rollback` applies this text.
fn as_sent(manifests: &str, revision: &Revision) -> String {
    const SEPARATOR: &str = "\n---\n";
    let is_changed = |object: &&Object| {
        revision.transformed.contains_key(&object.key) || revision.pins.iter().any(|pin| pin.key == object.key)
    };
    let changed: Vec<_> = revision.objects_and_hooks().filter(is_changed).collect();
    if changed.is_empty() {
        return manifests.into();
    }
    let replacement = |document: &str| {
        let [rendered] = &davit_chart::parse_manifest(document).ok()?[..] else { return None };
        let key = Key::of(rendered);
        let is_it = |object: &&&Object| {
            let namespace = if key.namespace.is_empty() { &object.key.namespace } else { &key.namespace };
            object.key == Key { namespace: namespace.clone(), ..key.clone() }
        };
        let heading = document.split_inclusive('\n').take_while(|line| line.starts_with(['#', '-']));
        Some(format!(
            "{}{:#}\n",
            heading.collect::<String>(),
            revision.as_sent(changed.iter().find(is_it)?).manifest.value
        ))
    };
    let documents = manifests.split(SEPARATOR).map(|document| replacement(document).unwrap_or_else(|| document.into()));
    documents.collect::<Vec<_>>().join(SEPARATOR)
}

fn selector(release: &ReleaseId) -> String {
    format!("owner=helm,name={}", release.name)
}

fn decode(secret: &Value) -> Result<Value> {
    let bytes = STANDARD.decode(payload(secret, "release")).unwrap_or_default();
    let release = unpack::<Value>(&bytes).or_else(|problem| serde_json::from_slice(&bytes).map_err(|_| problem));
    let release = release
        .and_then(|release| if release["info"].is_object() { Ok(release) } else { Err("it has no info".into()) });
    release.map_err(|problem| {
        ErrorKind::Record.error(format_args!("Helm's record {} is damaged: {problem}", text(secret, "/metadata/name")))
    })
}
