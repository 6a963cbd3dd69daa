//! Guards a Chart that has changed its provider or its name, which the engine takes for a new one.

use std::collections::BTreeSet;

use davit_marks::Marked;
use davit_release::{BEGIN, Cluster, DestroyPlan, Home, ListedRelease, Op, PreparedPlan, Report, text};
use serde_json::Value;
use tonic::Status;

use crate::context::Context;
use crate::failure::failed;
use crate::proto::ConstructRequest;
use crate::resource::{Resource, STAGE_TOKEN};
use crate::state;
use crate::urn::Urn;

/// Notes a `begin` that the state holds for this cluster. If a Create follows, the Chart has a new provider.
pub fn note_check(stage: &Resource<'_>, old_inputs: &Marked, stored: Option<&Home>, current: Option<&Home>) {
    let is_same =
        old_inputs.value["release"] == stage.inputs.value["release"] && (stored.is_none() || stored == current);
    if is_same && stage.step().is_some_and(|planned| planned.op() == Some(Op::Open)) {
        stage.context.registry().stored_begins.insert(stage.urn.into());
    }
}

/// Fails for the Create of a `begin` whose Chart has a new provider, unless `adopt` is set.
pub fn admit_create(stage: &Resource<'_>) -> Result<(), Status> {
    let is_stored = stage.context.registry().stored_begins.contains(stage.urn);
    let Some(planned) = stage.step().filter(|_| is_stored) else { return Ok(()) };
    let (plan, cause) = (&planned.install.deploy.plan, "this Chart has moved to another provider resource");
    if plan.admit(None).is_err() && plan.snapshot.record().is_some() {
        return Err(failed(format_args!(
            "{cause}, so Pulumi replaces its children and drops the owner token of release {}. Set `adopt` for one \
             run, and every object stays in place",
            plan.release
        )));
    }
    if plan.snapshot.record().is_some() {
        stage.report.warning(format!(
            "{cause}, so Pulumi shows each child as replaced. The move itself deletes no object and restarts no pod"
        ));
    }
    Ok(())
}

/// Notes a release that is named after its Chart, if this run installs it.
pub fn note_default_name(context: &Context, plan: &PreparedPlan) {
    if plan.snapshot.record().is_none_or(|record| record.deployed.is_none()) {
        context.registry().named_by_default.push((plan.release.clone(), plan.revision.chart_name.clone()));
    }
}

/// Refuses the uninstall of a release with data, if this run has installed what may be the same Chart under a new name.
pub fn admit_uninstall(context: &Context, destroy: &DestroyPlan) -> Result<(), Status> {
    let (old, chart) = (&destroy.plan.release, &destroy.plan.revision.chart_name);
    let has_data = destroy.plan.keeps_data || destroy.plan.removals.iter().any(|removal| removal.deletes_data());
    let registry = context.registry();
    let twin = registry.named_by_default.iter().find(|(new, name)| new.namespace == old.namespace && name == chart);
    let Some((new, _)) = twin else { return Ok(()) };
    let reason = match destroy.finalized().next() {
        _ if has_data => "holds data",
        Some(_) => "has a custom resource with a finalizer",
        None => return Ok(()),
    };
    let lost = destroy.plan.removals.iter().filter(|removal| removal.deletes_data()).chain(destroy.finalized());
    let lost: BTreeSet<_> = lost.map(|removal| removal.public_key.title()).collect();
    let outcome = match lost.is_empty() {
        true => "That keeps the data".into(),
        false => format!("That deletes {}, with any data", Vec::from_iter(lost).join(", ")),
    };
    Err(failed(format_args!(
        "release {old} {reason}, and is kept: this run has installed {new} from the same chart, as it does when a \
         Chart without `name` is renamed. If you have only renamed it, go back to the old name and run `up`. Then \
         rename it with `name` set to {}, and `adopt` for one run. To uninstall {old}, run `up` again. {outcome}",
        old.name
    )))
}

/// Explains the deletions that a preview shows if a Chart adopts its release from another Chart of the same stack.
pub async fn explain_adoption(request: &ConstructRequest, chart_urn: &str, plan: &PreparedPlan, report: &Report) {
    if !plan.spec.adopts() || plan.snapshot.record().is_none() {
        return;
    }
    // This is only an explanation, so a failure to read the state must not fail the preview.
    let (resources, release) = (state::resources(request).await.unwrap_or_default(), plan.release.to_string());
    let is_former_begin = |it: &&Value| {
        it["type"] == STAGE_TOKEN
            && it["inputs"]["stage"] == BEGIN
            && it["inputs"]["release"] == release
            && it["parent"] != chart_urn
    };
    if let Some(former) = resources.iter().find(is_former_begin).and_then(|it| Urn::parse(text(it, "/parent")).ok()) {
        report.warning(format!(
            "release {release} passes from the Chart {} to this one, so Pulumi shows its children as deleted there \
             and as created here. The move itself deletes no object, runs no hook and restarts no pod",
            former.name
        ));
    }
}

/// Warns if a new release that is named after its Chart may be an existing one whose Chart was renamed.
///
/// Engines before 3.217 pass no aliases to Construct, so a rename looks like one Chart going and another coming.
pub async fn warn_of_rename(context: &Context, cluster: &Cluster, plan: &PreparedPlan, report: &Report) {
    if plan.snapshot.record().is_some() {
        return;
    }
    // The warning is only a hint, so a failure to list must not fail the preview.
    let listed = ListedRelease::all(cluster, Some(&plan.release.namespace)).await.unwrap_or_default();
    let is_declared = |other: &ListedRelease| context.registry().releases.contains_key(&other.id());
    let alike = listed
        .iter()
        .filter(|other| other.revision.is_some() && other.chart == plan.revision.chart_name && !is_declared(other));
    let names: Vec<_> = alike.map(|other| other.name.as_str()).collect();
    if !names.is_empty() {
        report.warning(format!(
            "this installs a new release {}, beside {} of the same chart. If you have only renamed the Chart, an update \
             would not move the old release, even with an alias. To keep it, set `name` to its name, and `adopt` for one run",
            plan.release,
            names.join(", ")
        ));
    }
}
