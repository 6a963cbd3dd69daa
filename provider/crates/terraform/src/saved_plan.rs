//! The attributes that hold a saved plan's apply to the hooks and the source that the plan showed.
//!
//! The CLI plans again during an apply, and fails if an attribute that it knew has changed.

use davit_marks::{Marked, Marks, child};
use davit_release::Input;
use davit_release::{Action, CheckedPlan, Spec, chart_digest, hook_manifests, is_version_open, values_files_digest};
use serde_json::{Map, Value, json};

use crate::arrival;
use crate::block::Block;
use crate::call::{Call, Failure};
use crate::detail::Detail;

const DIGESTS: &str = "source_digests";
const MANIFESTS: &str = "hook_manifests";
const HOOKS: [&str; 2] = ["hooks", MANIFESTS];

/// Plans the digests. One stays unknown if its source cannot be had yet, as another resource may write it.
pub async fn plan_source(
    call: &Call<'_>,
    state: &mut Block,
    spec: &Spec,
    plan: Option<&CheckedPlan>,
) -> Result<(), Failure> {
    // Only the cluster tells whether a release with no `version` stays on the one that it has.
    let is_open = plan.is_none() && is_version_open(spec) && (spec.may_adopt() || !state.is_unknown("owner"));
    let plan = plan.map(|plan| &**plan);
    let chart = if is_open { None } else { chart_digest(spec, plan, &call.report).await.ok().flatten() };
    let files =
        values_files_digest(spec, plan, &call.report).await.ok().filter(|_| !spec.is_unknown(Input::ValuesFiles));
    let (chart, secrets) = chart.map(|digest| (digest.public, digest.secret)).unzip();
    let mut digests = Marked::from(json!({"chart": chart, "secrets": secrets, "values_files": files}));
    for (place, is_known) in
        [("/chart", chart.is_some()), ("/secrets", chart.is_some()), ("/values_files", files.is_some())]
    {
        if !is_known {
            digests.mark(place, Marks::UNKNOWN);
        }
    }
    Ok(state.set(DIGESTS, &digests)?)
}

/// Plans the hooks' manifests, once `hooks` is planned. Those that the plan cannot promise are shown in a warning.
pub fn plan_hooks(
    call: &Call<'_>,
    state: &mut Block,
    prior: Option<&Block>,
    plan: &CheckedPlan,
) -> Result<(), Failure> {
    let is_list_known = !state.is_unknown("hooks");
    // A repair runs no hook and leaves the revision as it is, with the hooks that it ran.
    if let Some(prior) = prior.filter(|_| plan.action == Action::Keep && is_list_known) {
        return HOOKS.into_iter().try_for_each(|name| Ok(state.set(name, &prior.get(name)?)?));
    }
    let (mut promised, mut unpromised) = (Marked::from(json!({})), String::new());
    let stored = prior.map(|prior| prior.get(MANIFESTS)).transpose()?.unwrap_or_default().value;
    for (key, hook) in hook_manifests(plan) {
        promised.insert(&key, json!(hook.manifest).into());
        if !(is_list_known && hook.is_stable) {
            promised.mark(child("", &key), Marks::UNKNOWN);
            let is_same = call.detail().of(json!({"it": hook.manifest}))["it"] == stored[&key];
            let shown = if call.detail() == Detail::Objects { hook.manifest.as_str() } else { "see the summary" };
            unpromised.extend((!is_same).then(|| format!("\n  {key}: {shown}")));
        }
    }
    if !unpromised.is_empty() {
        let release = &plan.release;
        call.report.warning(format!(
            "these hooks of release {release} are rendered again on apply, from the same chart. As things stand:{unpromised}"
        ));
    }
    if is_list_known {
        state.set(MANIFESTS, &Marked { value: call.detail().of(promised.value), ..promised })?;
    }
    Ok(())
}

/// Fails if `plan` would run anything that the planned `state` does not hold, and fills in what that left open.
pub async fn settle(
    call: &Call<'_>,
    state: &mut Block,
    prior: Option<&Block>,
    plan: &CheckedPlan,
) -> Result<(), Failure> {
    let manifests = hook_manifests(plan).into_iter().map(|(key, hook)| (key, hook.manifest.into()));
    let chart = chart_digest(&plan.spec, Some(plan), &call.report).await?;
    let (chart, secrets) = chart.map(|digest| (digest.public, digest.secret)).unzip();
    let digests = json!({
        "chart": chart,
        "secrets": secrets,
        "values_files": values_files_digest(&plan.spec, Some(plan), &call.report).await?,
    });
    let actual = [
        (DIGESTS, digests),
        ("hooks", json!(plan.shown_hooks())),
        (MANIFESTS, call.detail().of(Map::from_iter(manifests).into())),
    ];
    let replacements = json!(plan.shown_replacements());
    if filled(&state.get("replacements")?, &replacements) != replacements {
        return Err(differs(plan, "replacements"));
    }
    state.set("replacements", &replacements.into())?;
    let promised = state.get("deletions")?;
    let is_named = |id: &String| promised.value.as_array().is_some_and(|ids| ids.iter().any(|it| it == id));
    if promised.marks.is_empty() && !plan.changes.deleted.iter().all(is_named) {
        return Err(differs(plan, "deletions"));
    }
    // A repair sends only what the deployed revision holds, so it needs no check.
    if plan.action != Action::Keep {
        let mut shown = plan.shown_objects().into_iter().map(|(key, json)| (key, Some(json))).collect();
        if !state.get("resources")?.at("").has(Marks::UNKNOWN) {
            shown = arrival::aligned(prior, plan, shown)?;
        }
        let others =
            [("revision", json!(plan.revision.number)), ("resources", arrival::detail(call, prior).of(json!(shown)))];
        for (name, actual) in actual.iter().chain(&others) {
            if filled(&state.get(name)?, actual) != *actual {
                return Err(differs(plan, name));
            }
        }
    }
    for (name, actual) in actual {
        let kept = prior.filter(|_| plan.action == Action::Keep && HOOKS.contains(&name));
        let actual = kept.map_or(Ok(actual), |prior| prior.get(name).map(|kept| kept.value))?;
        state.set(name, &filled(&state.get(name)?, &actual).into())?;
    }
    Ok(())
}

fn differs(plan: &CheckedPlan, attribute: &str) -> Failure {
    Failure(format!(
        "release {} is no longer what the plan showed: `{attribute}` would differ. The chart, a values file or the \
         cluster has changed since. Nothing was applied; plan again",
        plan.release
    ))
}

/// `promised` with each unknown part taken from `actual`.
pub fn filled(promised: &Marked, actual: &Value) -> Value {
    promised.replaced(Marks::UNKNOWN, |pointer, _| actual.pointer(pointer).cloned().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unknown_part_may_become_anything() {
        let actual = json!({"a": "1", "b": "2"});
        for (promised, unknown, is_kept) in [
            (json!({"a": "1", "b": "2"}), None, true),
            (json!({"a": "1", "b": null}), Some("/b"), true),
            (Value::Null, Some(""), true),
            (json!({"a": "0", "b": null}), Some("/b"), false),
            (json!({"b": null}), Some("/b"), false),
            (json!({"a": "1", "b": "2", "c": null}), Some("/c"), false),
            (Value::Null, None, false),
        ] {
            let mut promised = Marked::from(promised);
            unknown.into_iter().for_each(|place| promised.mark(place, Marks::UNKNOWN));
            assert_eq!(filled(&promised, &actual) == actual, is_kept, "{}", promised.value);
        }
    }
}
