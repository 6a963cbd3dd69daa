//! Reads objects, and what decides whether their differing fields are drift.

use std::collections::HashMap;

use crate::live::address::Versioned;
use davit_cluster::Cluster;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::live::address::Addressed;
use crate::live::during::During;
use davit_plan::model::drift::Tolerance;
use davit_plan::model::error::Result;
use davit_plan::model::key::Key;
use davit_plan::model::object::Object;
use davit_plan::model::replicas::{self, SCALERS, Scaling};
use davit_plan::model::selector::FieldPath;
use davit_plan::model::snapshot::Live;
use davit_plan::plan::scaling::scaling_among;

/// How many requests one release has under way at a time.
pub(crate) const CONCURRENCY: usize = 16;

/// Those of `objects` that exist.
pub async fn read_all(cluster: &Cluster, objects: Vec<&Object>) -> Result<HashMap<Key, Value>> {
    read_keys(cluster, objects.into_iter().map(|object| (&object.key, object.api_version())).collect()).await
}

/// Those that exist of the objects with these keys and API versions.
pub async fn read_keys(cluster: &Cluster, keys: Vec<(&Key, &str)>) -> Result<HashMap<Key, Value>> {
    let reads: Vec<_> = keys.into_iter().map(|(key, api_version)| read_one(cluster, key, api_version)).collect();
    let found: Vec<_> = stream::iter(reads).buffer_unordered(CONCURRENCY).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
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
        && let Some(scalers) = read_scalers(cluster, &object.key.namespace, is_at_zero(live)).await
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

pub fn is_at_zero(live: &Value) -> bool {
    live["spec"]["replicas"] == 0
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
