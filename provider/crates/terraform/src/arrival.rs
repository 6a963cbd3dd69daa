//! A release that arrives by `terraform import`, or by a `moved` block from `helm_release`.
//!
//! Neither may write to the cluster, so the state shows the release as it is, and the next apply takes it over.

use std::collections::BTreeMap;

use davit_release::{CheckedPlan, ReleaseId, digest, read_helm_release};
use serde_json::{Value, json};

use crate::block::Block;
use crate::call::{Call, Failure};
use crate::detail::Detail;
use crate::helm_release;
use crate::private::Private;

/// The `status` that stands for the user's consent to `adopt`.
const IMPORTED: &str = "imported";

pub fn is_imported(state: &Block) -> bool {
    state.get("status").is_ok_and(|status| status.value == IMPORTED)
}

/// The plan of a move is a diff of whole objects, since the two sides have to be made to agree field by field.
pub fn detail(call: &Call<'_>, prior: Option<&Block>) -> Detail {
    if prior.is_some_and(is_imported) { Detail::Objects } else { call.detail() }
}

pub fn import(id: &str) -> Result<Block, Failure> {
    let release = ReleaseId::parse(id).filter(|release| !release.namespace.is_empty() && !release.name.is_empty());
    let release = release.ok_or_else(|| Failure(format!("the id {id:?} is not of the form namespace/name")))?;
    let mut state = Block::empty(helm_release::schema());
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
pub fn move_from(source: &str, state: &[u8]) -> Result<(Block, Private), Failure> {
    let state: Value = serde_json::from_slice(state).unwrap_or_default();
    match (source, state["namespace"].as_str(), state["name"].as_str()) {
        ("helm_release", Some(namespace), Some(name)) => {
            let entries = state["set_sensitive"].as_array().into_iter().flatten();
            let secrets = entries.filter_map(|entry| entry["value"].as_str()).map(String::from).collect();
            Ok((import(&format!("{namespace}/{name}"))?, Private { secrets, ..Private::default() }))
        }
        _ => Err(Failure(format!("a davit_chart can take the place of a helm_release, but not of this {source}"))),
    }
}

/// Fills the state in from Helm's record, so that the plan is a diff against it. Returns whether there is one.
pub async fn read_helms(
    call: &Call<'_>,
    state: &mut Block,
    release: &ReleaseId,
    private: &Private,
) -> Result<bool, Failure> {
    let Some(found) = read_helm_release(call.cluster().await?, release, &private.secrets).await? else {
        return Ok(false);
    };
    state.set("resources", &json!(found.resources).into())?;
    name_chart(state, &found.chart, &found.chart_version).map(|()| true)
}

/// With these the CLI can generate a configuration. No record says where the chart came from.
pub fn name_chart(state: &mut Block, chart: &str, version: &str) -> Result<(), Failure> {
    let attributes = [("chart", chart), ("version", version), ("chart_version", version)];
    Ok(attributes.into_iter().try_for_each(|(name, text)| state.set(name, &json!(text).into()))?)
}

/// The objects of `shown` as the plan of a move has them.
pub fn aligned(
    prior: Option<&Block>,
    plan: &CheckedPlan,
    mut shown: BTreeMap<String, Option<String>>,
) -> Result<BTreeMap<String, Option<String>>, Failure> {
    let Some(prior) = prior.filter(|prior| is_imported(prior)) else { return Ok(shown) };
    let before = prior.get("resources")?.value;
    // The refresh did not see the configuration, so it could not know that these are secret. An error prints no diff.
    if plan.spec.has_sensitive_values() && plan.sensitive_inputs().finds_in(&before) {
        return Err(Failure(format!(
            "the plan of this import would print a sensitive value, which release {} holds in an ordinary field. \
             Remove the import, and set `adopt` for one run instead",
            plan.release
        )));
    }
    plan.align_with(&before, &mut shown);
    Ok(shown)
}
