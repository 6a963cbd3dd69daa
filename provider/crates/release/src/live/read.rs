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
use davit_plan::model::key::{Key, text};
use davit_plan::model::object::Object;
use davit_plan::model::selector::FieldPath;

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

pub async fn tolerance(cluster: &Cluster, object: &Object, live: &Value, ignored: &[FieldPath]) -> Tolerance {
    let wanted = object.manifest.value.pointer("/spec/replicas");
    let is_rescaled = wanted.is_some() && wanted != live.pointer("/spec/replicas") && was_scaled(live);
    Tolerance { ignored: ignored.to_vec(), autoscaled: is_rescaled && is_autoscaled(cluster, object, live).await }
}

/// Whether a HorizontalPodAutoscaler drives the object.
pub async fn is_autoscaled(cluster: &Cluster, object: &Object, live: &Value) -> bool {
    let key = &object.key;
    // Without the right to list autoscalers, the managers of the field still tell.
    let scalers = cluster.list("autoscaling/v2", "HorizontalPodAutoscaler", Some(&key.namespace), None).await;
    let targets = |scaler: &Value| {
        text(scaler, "/spec/scaleTargetRef/kind") == key.kind && text(scaler, "/spec/scaleTargetRef/name") == key.name
    };
    // An autoscaler does nothing for a workload at zero.
    live["spec"]["replicas"] != 0 && scalers.unwrap_or_default().iter().any(targets)
}

fn was_scaled(live: &Value) -> bool {
    davit_plan::model::managers::field_sets(live).iter().any(|(manager, _)| manager.scales)
}
