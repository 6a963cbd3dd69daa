//! A release that arrives by `terraform import`, or by a `moved` block from `helm_release`.
//!
//! Neither may write to the cluster, so the state only names the release, and the next apply takes it over.

use davit_release::{ReleaseId, digest};
use davit_schema::terraform as schemas;
use serde_json::{Value, json};

use crate::block::Block;
use crate::call::Failure;

/// The `status` that stands for the user's consent to `adopt`.
const IMPORTED: &str = "imported";

pub fn is_imported(state: &Block) -> bool {
    state.get("status").is_ok_and(|status| status.value == IMPORTED)
}

pub fn import(id: &str) -> Result<Block, Failure> {
    let release = ReleaseId::parse(id).filter(|release| !release.namespace.is_empty() && !release.name.is_empty());
    let release = release.ok_or_else(|| Failure(format!("the id {id:?} is not of the form namespace/name")))?;
    let mut state = Block::empty(schemas::chart());
    let attributes = [
        ("id", id),
        ("name", &release.name),
        ("namespace", &release.namespace),
        ("owner", &digest::token()?),
        ("status", IMPORTED),
    ];
    attributes.into_iter().try_for_each(|(name, text)| state.set(name, &json!(text).into()))?;
    Ok(state)
}

/// `state` is the JSON of a resource of the type `source`.
pub fn move_from(source: &str, state: &[u8]) -> Result<Block, Failure> {
    let state: Value = serde_json::from_slice(state).unwrap_or_default();
    match (source, state["namespace"].as_str(), state["name"].as_str()) {
        ("helm_release", Some(namespace), Some(name)) => import(&format!("{namespace}/{name}")),
        _ => Err(Failure(format!("a davit_chart can take the place of a helm_release, but not of this {source}"))),
    }
}
