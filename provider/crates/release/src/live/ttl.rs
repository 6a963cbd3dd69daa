//! A Job gets its `ttlSecondsAfterFinished` only once its outcome is in the record.
//!
//! The cluster could otherwise collect it while no run is watching, and the next could not tell whether it had run.

use davit_cluster::Cluster;
use serde_json::{Value, json};

use crate::live::address::Addressed;
use crate::live::during::During;
use davit_plan::model::error::Result;
use davit_plan::model::object::Object;

pub const POINTER: &str = "/spec/ttlSecondsAfterFinished";

/// The TTL that `object` asks for, if it is a Job.
pub fn of(object: &Object) -> Option<&Value> {
    object.manifest.value.pointer(POINTER).filter(|_| object.key.runs())
}

/// The Job without its TTL, or `None` for an object that has none.
pub fn withheld(object: &Object) -> Option<Object> {
    of(object)?;
    let mut held = object.clone();
    held.manifest.remove_at(POINTER);
    Some(held)
}

/// Gives the live Job the TTL of `object`, if both exist.
pub async fn grant(cluster: &Cluster, object: &Object) -> Result<()> {
    let Some(seconds) = of(object) else { return Ok(()) };
    match cluster.merge_patch(&object.reference(), &json!({"spec": {"ttlSecondsAfterFinished": seconds}})).await {
        Err(error) if error.is_not_found() => Ok(()),
        patched => patched.map(drop).during(|| format!("set the TTL of {}", object.key.title())),
    }
}
