//! Plans the attributes that tell of live objects and of the change itself.
//!
//! The CLI plans again during an apply, so what is promised here comes from the state, which is the same both times.

use davit_marks::{Marked, Marks, child};
use davit_release::{CheckedPlan, Wording};
use serde_json::{Value, json};

use crate::block::Block;
use crate::call::{Call, Failure};
use crate::detail::Detail;

/// The attributes that tell of one plan. Each plan starts with them null, so that it prints them whole.
pub const OF_ONE_PLAN: [&str; 2] = ["summary", "deletions"];

/// An entry of a map as the prior state has it, or else unknown.
fn carry(planned: &mut Marked, name: &str, known: Option<&Value>) {
    planned.insert(name, known.cloned().unwrap_or_default().into());
    if known.is_none() {
        planned.mark(child("", name), Marks::UNKNOWN);
    }
}

pub fn plan_addresses(state: &mut Block, prior: &Block, plan: &CheckedPlan, drifted: &[String]) -> Result<(), Failure> {
    let (old, mut planned) = (prior.get("addresses")?.value, Marked::from(json!({})));
    for (id, is_steady) in plan.steady_addresses() {
        carry(
            &mut planned,
            &id,
            old.get(&id).filter(|old| is_steady && old.get(0).is_some() && !drifted.contains(&id)),
        );
    }
    Ok(state.set("addresses", &planned)?)
}

pub fn plan_exported(
    state: &mut Block,
    prior: Option<&Block>,
    plan: Option<&CheckedPlan>,
    drifted: &[String],
) -> Result<(), Failure> {
    let rules = state.get("exports")?;
    let Some(plan) = plan.filter(|plan| !plan.is_shape_unknown && !rules.within("").has(Marks::UNKNOWN)) else {
        state.set("exported", &Marked::default())?;
        if !rules.value.is_null() || rules.at("").has(Marks::UNKNOWN) {
            state.set_unknown("exported");
        }
        return Ok(());
    };
    let [old_rules, old] =
        ["exports", "exported"].map(|name| prior.and_then(|prior| prior.get(name).ok()).unwrap_or_default().value);
    let mut planned = Marked::from(if rules.value.is_null() { Value::Null } else { json!({}) });
    for export in &plan.exports {
        let is_same =
            old_rules[&export.name] == rules.value[&export.name] && !drifted.contains(&export.key.to_string());
        carry(&mut planned, &export.name, old.get(&export.name).filter(|_| is_same && plan.is_steady(export)));
    }
    Ok(state.set("exported", &planned)?)
}

/// The plan's `changes`. What has `drifted` is as the refresh found it, since the cluster may change until the apply.
pub fn changes(call: &Call<'_>, plan: &CheckedPlan, drifted: &[String]) -> Value {
    let mut changes = json!(plan.changes);
    changes["repaired"] = json!(drifted);
    call.detail().of_changes(changes)
}

/// The plan's `deletions`. A plan that cannot tell promises none, so the CLI stops an apply that would delete unseen.
pub fn deletions(plan: Option<&CheckedPlan>) -> Value {
    json!(plan.map(|plan| &plan.changes.deleted).filter(|deleted| !deleted.is_empty()))
}

/// The plan's `summary`, or with no `drifted` the one that tells all that holds at this moment.
pub fn summary(call: &Call<'_>, plan: &CheckedPlan, owner: Option<&str>, drifted: Option<&[String]>) -> Option<String> {
    let text = plan.summary_for(owner, Wording { is_whole: call.detail() == Detail::Summary, drifted })?;
    Some(crate::spelling::respell(&text))
}
