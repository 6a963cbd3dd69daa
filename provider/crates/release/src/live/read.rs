//! Reads objects, and what decides whether their differing fields are drift.

use std::collections::{BTreeMap, HashMap};

use crate::live::address::Versioned;
use davit_cluster::Cluster;
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;

use crate::live::address::Addressed;
use crate::live::concurrent::{CONCURRENCY, each};
use crate::live::during::During;
use davit_plan::model::drift::Tolerance;
use davit_plan::model::error::Result;
use davit_plan::model::key::{Key, text};
use davit_plan::model::object::Object;
use davit_plan::model::replicas::{self, SCALERS, Scaling};
use davit_plan::model::selector::FieldPath;
use davit_plan::model::snapshot::Live;
use davit_plan::plan::scaling::scaling_among;

/// With fewer objects of a kind in a namespace, reading each costs less than listing them.
const FEWEST_LISTED: usize = 8;

/// How many objects a list may hold for each that is wanted.
const LISTED_PER_WANTED: usize = 3;

/// Objects that have been read, and those that were found missing, so that a plan asks for each only once.
#[derive(Default)]
pub struct Seen(HashMap<Key, Option<Value>>);

impl Seen {
    /// Reads those of the objects that have not been read in this API version, and forgets none.
    pub(crate) async fn add(&mut self, cluster: &Cluster, mut keys: Vec<(&Key, &str)>) -> Result<()> {
        let is_seen =
            |live: &Option<Value>, api_version| live.as_ref().is_none_or(|it| it["apiVersion"] == api_version);
        keys.retain(|(key, api_version)| !self.0.get(key).is_some_and(|live| is_seen(live, *api_version)));
        let mut found = read_keys(cluster, keys.clone()).await?;
        self.0.extend(keys.into_iter().map(|(key, _)| (key.clone(), found.remove(key))));
        Ok(())
    }

    pub(crate) fn get(&self, key: &Key) -> Option<&Value> {
        self.0.get(key)?.as_ref()
    }

    /// What [`read_keys`] gives, without reading an object again.
    pub(crate) async fn into_live(mut self, cluster: &Cluster, keys: Vec<(&Key, &str)>) -> Result<HashMap<Key, Value>> {
        self.add(cluster, keys.clone()).await?;
        Ok(keys.into_iter().filter_map(|(key, _)| Some((key.clone(), self.0.remove(key)??))).collect())
    }
}

/// Those of `objects` that exist.
pub async fn read_all(cluster: &Cluster, objects: Vec<&Object>) -> Result<HashMap<Key, Value>> {
    read_keys(cluster, objects.into_iter().map(|object| (&object.key, object.api_version())).collect()).await
}

/// Those that exist of the objects with these keys and API versions.
pub async fn read_keys(cluster: &Cluster, keys: Vec<(&Key, &str)>) -> Result<HashMap<Key, Value>> {
    let mut kinds: BTreeMap<_, Vec<&Key>> = BTreeMap::new();
    keys.into_iter()
        .for_each(|(key, api_version)| kinds.entry((api_version, &key.kind, &key.namespace)).or_default().push(key));
    let kinds: Vec<_> = kinds.into_iter().map(|((api_version, ..), keys)| (api_version, keys)).collect();
    let lists = each(kinds.len(), CONCURRENCY, |index| read_listed(cluster, kinds[index].0, &kinds[index].1));
    let (mut found, mut unread) = (HashMap::new(), Vec::new());
    for (listed, rest) in lists.collect::<Vec<_>>().await {
        found.extend(listed);
        unread.extend(rest);
    }
    let reads = each(unread.len(), CONCURRENCY, |index| read_one(cluster, unread[index].0, unread[index].1));
    found.extend(reads.try_collect::<Vec<_>>().await?.into_iter().flatten());
    Ok(found)
}

/// Reads objects of one kind and namespace with a single request, if that pays. Also returns those that are left to read.
async fn read_listed<'a>(
    cluster: &Cluster,
    api_version: &'a str,
    keys: &[&'a Key],
) -> (Vec<(Key, Value)>, Vec<(&'a Key, &'a str)>) {
    let (mut wanted, mut found): (HashMap<_, _>, _) =
        (keys.iter().map(|key| (key.name.as_str(), *key)).collect(), Vec::new());
    // Whatever keeps a list from being read, such as a missing right, is for the single reads to deal with.
    if let Some(Key { kind, namespace, .. }) =
        keys.first().filter(|key| keys.len() >= FEWEST_LISTED && !key.namespace.is_empty())
        && let Ok((listed, is_whole)) =
            cluster.list_first(api_version, kind, namespace, keys.len() * LISTED_PER_WANTED).await
    {
        found.extend(
            listed.into_iter().filter_map(|live| Some((wanted.remove(text(&live, "/metadata/name"))?.clone(), live))),
        );
        wanted.retain(|_, _| !is_whole);
    }
    (found, wanted.into_values().map(|key| (key, api_version)).collect())
}

async fn read_one(cluster: &Cluster, key: &Key, api_version: &str) -> Result<Option<(Key, Value)>> {
    let live = cluster.get(&key.at(api_version)).await.during(|| format!("read {}", key.title()))?;
    Ok(live.map(|live| (key.clone(), live)))
}

pub async fn read(cluster: &Cluster, object: &Object) -> Result<Option<Value>> {
    cluster.get(&object.reference()).await.during(|| format!("read {}", object.key.title()))
}

/// The tolerance for an object that is looked at on its own.
pub async fn tolerance(cluster: &Cluster, object: &Object, live: &Value, ignored: &[FieldPath]) -> Tolerance {
    let mut scaling = Scaling::Unknown;
    if is_rescaled(object, live)
        && let Some(scalers) = read_scalers(cluster, &object.key.namespace, replicas::is_stopped(Some(live))).await
    {
        scaling = scaling_among(&scalers, &object.key);
    }
    Tolerance { ignored: ignored.to_vec(), scaling }
}

/// Whether the live count of replicas is not the one that the manifest leads to.
pub fn is_rescaled(object: &Object, live: &Value) -> bool {
    let written = object.manifest.value.pointer(replicas::POINTER).and_then(Value::as_i64);
    live.pointer(replicas::POINTER).and_then(Value::as_i64).is_some_and(|running| running != written.unwrap_or(1))
}

/// The autoscalers of a namespace. `None` if they may not be listed.
///
/// KEDA works through a HorizontalPodAutoscaler except while it is paused, so its own kind matters only `at_zero`.
pub async fn read_scalers(cluster: &Cluster, namespace: &str, at_zero: bool) -> Option<Vec<Live>> {
    let [horizontal, keda] = SCALERS.map(|(api_version, kind)| cluster.list(api_version, kind, Some(namespace), None));
    let mut scalers = horizontal.await.ok()?;
    if at_zero {
        scalers.extend(keda.await.unwrap_or_default());
    }
    Some(scalers.into_iter().map(Live::from).collect())
}
