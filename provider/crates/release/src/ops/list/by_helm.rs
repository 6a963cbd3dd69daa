//! Finds the releases that Helm has rolled back or upgraded since davit's last run, which their records cannot tell.

use std::collections::{BTreeMap, HashMap, HashSet};

use davit_cluster::Cluster;
use davit_plan::model::error::Result;
use davit_plan::model::helm::{HelmHistory, HelmStatus};
use davit_plan::model::history::{ReleaseHistory, Stored};
use davit_plan::model::key::{Key, ReleaseId, text};
use davit_plan::model::record::Status;
use jiff::Timestamp;
use serde_json::Value;

use crate::live::during::During;
use crate::storage::helm;
use crate::storage::listing::Scope;

/// The latest revision of a release, if Helm has made it.
#[derive(Clone)]
pub struct ByHelm {
    pub number: u32,
    pub status: Status,
    pub last_good: Option<u32>,
    pub chart: String,
    pub chart_version: String,
    pub app_version: String,
    pub updated: Option<String>,
    /// Its ordinary objects.
    pub keys: HashSet<Key>,
}

/// For each such release, the resource version of Helm's latest record and what that says.
#[derive(Default)]
pub struct HelmChanges(HashMap<ReleaseId, (String, Result<Option<ByHelm>>)>);

impl HelmChanges {
    /// One list of labels tells which releases Helm has changed. Only their records are fetched, and only once.
    pub async fn read(
        &mut self,
        cluster: &Cluster,
        scope: &Scope,
        records: &BTreeMap<ReleaseId, Result<Stored>>,
    ) -> Result<()> {
        let mut known = std::mem::take(&mut self.0);
        let mut labels = if records.is_empty() { HashMap::new() } else { list(cluster, scope).await? };
        for (release, stored) in records {
            let (Ok(stored), Some(secrets)) = (stored, labels.remove(release)) else { continue };
            let helm = HelmHistory::of(secrets);
            let version = helm.0.last().map_or("", |last| text(&last.secret, "/metadata/resourceVersion")).to_owned();
            if is_helms(stored, helm) {
                let found = match known.remove(release) {
                    Some((read_at, Ok(found))) if read_at == version => Ok(found),
                    _ => latest(cluster, release, stored).await,
                };
                self.0.insert(release.clone(), (version, found));
            }
        }
        Ok(())
    }

    pub fn of(&self, release: &ReleaseId) -> Result<Option<&ByHelm>, &davit_plan::model::error::Error> {
        self.0.get(release).map_or(Ok(None), |(_, found)| found.as_ref().map(Option::as_ref))
    }
}

async fn list(cluster: &Cluster, scope: &Scope) -> Result<HashMap<ReleaseId, Vec<Value>>> {
    let name = if let Scope::Release(release) = scope { format!(",name={}", release.name) } else { String::new() };
    let selector = format!("owner=helm,status!=superseded{name}");
    let secrets = match cluster.list_metadata("v1", "Secret", scope.namespace(), &selector).await {
        // One release's status needs only the right to get its record.
        Err(error) if error.is_forbidden() => Vec::new(),
        listed => listed.during(|| "read Helm's records".into())?,
    };
    let mut releases: HashMap<_, Vec<_>> = HashMap::new();
    for secret in secrets {
        let [namespace, name] = ["/metadata/namespace", "/metadata/labels/name"].map(|at| text(&secret, at).into());
        releases.entry(ReleaseId { namespace, name }).or_default().push(secret);
    }
    Ok(releases)
}

/// Whether Helm has acted since davit last began a run.
fn is_helms(stored: &Stored, helm: HelmHistory) -> bool {
    let history = ReleaseHistory { stored: Some(stored.clone()), helm, ..ReleaseHistory::default() };
    stored.record().is_standing() && history.has_helm_moved() && history.current().is_none()
}

async fn latest(cluster: &Cluster, release: &ReleaseId, stored: &Stored) -> Result<Option<ByHelm>> {
    let history = helm::read(cluster, release).await?;
    let (Some(last), Some(helms)) = (history.0.last(), helm::releases(&history)?.pop()) else { return Ok(None) };
    // A parser's message could quote the manifest, whose secrets davit does not know.
    let objects = helm::objects_in(Some(cluster), Some(stored.record()), release, &helms).await.ok();
    let keys = match objects {
        Some(objects) => objects.into_iter().filter(|(_, is_hook)| !is_hook).map(|(object, _)| object.key).collect(),
        None => stored.record().inventory.keys().cloned().collect(),
    };
    let of_chart = |field: &str| helms["chart"]["metadata"][field].as_str().unwrap_or_default().to_owned();
    Ok(Some(ByHelm {
        number: last.number,
        status: match last.status {
            HelmStatus::Deployed => Status::Deployed,
            HelmStatus::Failed => Status::Failed,
            _ => Status::Pending,
        },
        last_good: history.0.iter().rfind(|it| it.status == HelmStatus::Deployed).map(|it| it.number),
        chart: of_chart("name"),
        chart_version: of_chart("version"),
        app_version: of_chart("appVersion"),
        updated: text(&helms, "/info/last_deployed").parse::<Timestamp>().ok().map(|time| format!("{time:.0}")),
        keys,
    }))
}
