//! `data.davit_manifests`: a chart rendered, and nothing more.

use davit_release::expand;
use serde_json::json;

use crate::block::Block;
use crate::call::{Call, Failure};
use crate::chart::spec;

pub async fn read(call: &Call<'_>, mut state: Block) -> Result<Block, Failure> {
    let spec = spec(call, &state, None)?;
    let cluster = match spec.inputs.kube_version {
        Some(_) => None,
        None => Some(
            call.cluster()
                .await
                .map_err(|Failure(why)| Failure(format!("{why}; set `kube_version` to render without a cluster")))?,
        ),
    };
    let expansion = expand(cluster, &spec, &call.report).await?;
    let attributes = [
        ("manifests", json!(expansion.shown)),
        ("sensitive_manifests", json!(expansion.secret)),
        ("hooks", json!(expansion.hooks)),
        ("notes", json!(expansion.notes)),
        ("chart_version", json!(expansion.chart_version)),
        ("app_version", json!(expansion.app_version)),
    ];
    attributes.into_iter().try_for_each(|(name, value)| state.set(name, &value.into()))?;
    Ok(state)
}
