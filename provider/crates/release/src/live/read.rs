//! Reads objects, and what decides whether their differing fields are drift.

use std::collections::HashMap;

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
pub(crate) async fn read_all(cluster: &Cluster, objects: Vec<&Object>) -> Result<HashMap<Key, Value>> {
    let reads: Vec<_> = objects.into_iter().map(|object| read_one(cluster, object)).collect();
    let found: Vec<_> = stream::iter(reads).buffer_unordered(CONCURRENCY).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

async fn read_one(cluster: &Cluster, object: &Object) -> Result<Option<(Key, Value)>> {
    Ok(read(cluster, object).await?.map(|live| (object.key.clone(), live)))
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
