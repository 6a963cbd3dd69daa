//! Construct: plans a chart, and turns the plan into children and their dependencies.

use std::sync::Arc;

use crate::layout::{Layout, stage, transform};
use crate::{moves, options, previewed, replacements, stages, state};
use davit_marks::{Marked, Marks, child};
use davit_release::{BEGIN, Deploy, Drafted, Purpose, ReleaseId, Report, Spec, text};
use davit_release::{Engine, PreparedPlan};
use davit_schema::ChartOutputs;
use davit_schema::pulumi::CHART_TOKEN;
use serde_json::{Value, json};
use tonic::Status;

use crate::context::{Context, Install};
use crate::failure::failed;
use crate::property::{decode, encode, field_paths};
use crate::proto::{ConstructRequest, ConstructResponse, PropertyDependencies};
use crate::register::Registrar;

pub async fn construct(context: &Context, request: &ConstructRequest) -> Result<ConstructResponse, Status> {
    if request.r#type != CHART_TOKEN {
        return Err(failed(format_args!("{} is not a component of this provider", request.r#type)));
    }
    context.slots.set_total(request.parallel);
    let mut inputs = decode(request.inputs.as_ref()).map_err(failed)?;
    let has_default_name = inputs.value["name"].is_null();
    if has_default_name {
        inputs.insert("name", json!(request.name).into());
    }
    let ignored = field_paths(&request.ignore_changes).map_err(failed)?;
    let is_input = |step: &&String| inputs.value.get(step).is_some();
    let ignored_inputs: Vec<_> = ignored.iter().filter_map(|path| path.0.first().filter(is_input).cloned()).collect();
    let mut spec = Spec::parse(inputs, Engine::Pulumi).map_err(failed)?;
    spec.guard = options::guard(request);
    spec.ignore(ignored);
    let configuration = context.configuration()?;
    spec.registries = configuration.connector.registries.clone();
    let registrar = Registrar::new(request, configuration).await?;
    let report = context.report(&registrar.urn);
    replacements::admit_chart(&registrar.urn)?;
    if request.custom_timeouts.as_ref().is_some_and(|timeouts| *timeouts != Default::default()) {
        report.warning("`customTimeouts` has no effect on a Chart. Set its input `timeout`, in seconds");
    }
    for input in ignored_inputs {
        report.warning(format!(
            "`ignoreChanges` names fields of the chart's objects, and cannot hold the input `{input}`"
        ));
    }
    let begun =
        if spec.is_release_known() { None } else { Some(begin_unnamed(&registrar, &request.name, &mut spec).await?) };

    let purpose = if request.dry_run { Purpose::Preview } else { Purpose::Apply };
    let cluster = configuration.connector.cluster_for(&spec, purpose, &report).await.map_err(failed)?;
    if let Some(release) =
        cluster.filter(|_| spec.is_release_known()).map(|cluster| spec.release(cluster.default_namespace()))
        && context.registry().releases.insert(release.clone(), None).is_some()
    {
        return Err(failed(format_args!("two Charts of this program declare release {release}")));
    }
    let planning = async {
        let mut drafted = Drafted::new(cluster, spec, purpose, &report).await.map_err(failed)?;
        if drafted.spec.is_release_known() {
            transform(&registrar, &request.name, &mut drafted).await?;
        }
        let mut plan = drafted.plan(&report).await.map_err(failed)?;
        if !request.dry_run && plan.deletes_engines_objects() {
            plan.respect_state(&state::guards(request, &plan.release, &report).await);
        }
        previewed::pin_chart(&registrar.urn, &plan, request.dry_run, &report).await?;
        plan.dry_run(cluster, &report).await.map_err(failed)
    };
    let plan = match context.stop.run_until_cancelled(planning).await.ok_or_else(|| failed("cancelled"))? {
        Ok(plan) => plan,
        Err(error) if begun.is_none() => return Err(refuse(context, &registrar, &request.name, error).await),
        Err(error) => return Err(error),
    };

    let (registrar, prefix) = (&registrar, request.name.as_str());
    let (outputs, done) = match cluster.filter(|_| plan.spec.is_release_known()) {
        None => (
            preview_outputs(&plan),
            Layout { context, registrar, prefix, plan: &plan, install: None }.register(begun).await?,
        ),
        Some(cluster) => {
            let install =
                Arc::new(Install { deploy: Deploy::new(plan, cluster, &context.stop), outputs: Default::default() });
            let plan = &install.deploy.plan;
            context.registry().releases.insert(plan.release.clone(), Some(Arc::clone(&install)));
            if has_default_name {
                moves::note_default_name(context, plan);
            }
            let registered = Layout { context, registrar, prefix, plan, install: Some(&install) }.register(begun).await;
            let outputs = match &registered {
                Ok(_) if let Some(outputs) = untouched_outputs(context, plan) => Ok(outputs),
                Ok(_) if request.dry_run => Ok(preview_outputs(plan)),
                Ok(_) => final_outputs(&install, &report).await,
                Err(status) => Err(status.clone()),
            };
            install.deploy.close().await;
            if has_default_name && request.dry_run {
                moves::warn_of_rename(context, cluster, plan, &report).await;
            }
            (outputs?, registered?)
        }
    };
    registrar.finish(&outputs).await?;
    let dependencies = PropertyDependencies { urns: vec![registrar.urn.clone(), done] };
    let names = outputs.value.as_object().into_iter().flat_map(|outputs| outputs.keys());
    let state_dependencies = names.map(|name| (name.clone(), dependencies.clone())).collect();
    Ok(ConstructResponse { urn: registrar.urn.clone(), state: Some(encode(&outputs)), state_dependencies })
}

/// Has the Check of `begin` fail with `refusal`. The engine prints that as it stands, while an error of Construct is
/// raised in the program, which adds a traceback.
async fn refuse(context: &Context, registrar: &Registrar<'_>, prefix: &str, refusal: Status) -> Status {
    let begin = stage(prefix, BEGIN, json!({}));
    context.registry().refusals.insert(begin.name.clone(), refusal.clone());
    registrar.child(begin, Vec::new()).await.err().unwrap_or(refusal)
}

/// Registers `begin` for a release whose name is not known yet. If the Stage exists, its outputs tell the name.
async fn begin_unnamed(registrar: &Registrar<'_>, prefix: &str, spec: &mut Spec) -> Result<(String, Marked), Status> {
    let mut child = stage(prefix, BEGIN, json!({"release": null}));
    child.inputs.mark("/release", Marks::UNKNOWN);
    let (urn, outputs) = registrar.child(child, Vec::new()).await?;
    if let Some(release) = ReleaseId::parse(text(&outputs.value, "/release")) {
        spec.assume_release(release);
    }
    Ok((urn, outputs))
}

/// A repair has no Stage to hand its waits to, so they end here, where no slot of the engine is held.
async fn final_outputs(install: &Install, report: &Report) -> Result<Marked, Status> {
    let plan = &install.deploy.plan;
    let outputs = match install.outputs.get() {
        Some(outputs) => outputs.clone(),
        None if !stages::has_work_at_end(plan) => install.deploy.finish(report).await.map_err(failed)?,
        // `--target` has skipped `done`.
        None => plan.outputs(),
    };
    Ok(marked_outputs(plan, &outputs, plan.revision.notes.within("")))
}

/// An engine that has checked no child, as in `refresh --run-program`, leaves the release as it is deployed.
fn untouched_outputs(context: &Context, plan: &PreparedPlan) -> Option<Marked> {
    let (outputs, notes) = plan.deployed_outputs().filter(|_| !context.registry().is_updating(&plan.release))?;
    Some(marked_outputs(plan, &outputs, notes))
}

fn preview_outputs(plan: &PreparedPlan) -> Marked {
    let mut outputs = marked_outputs(plan, &plan.outputs(), plan.revision.notes.within(""));
    if plan.writes() {
        for (id, is_steady) in plan.steady_addresses() {
            // Indexing for a write adds the key of a Service that does not exist yet.
            let addresses = &mut outputs.value["addresses"][&id];
            if !is_steady || addresses.get(0).is_none() {
                outputs.mark(child("/addresses", &id), Marks::UNKNOWN);
            }
        }
    }
    for export in &plan.exports {
        let is_repaired = !plan.changes.repaired.is_empty();
        if outputs.value["exported"].get(&export.name).is_none() || !plan.is_steady(export) || is_repaired {
            outputs.value["exported"][&export.name] = Value::Null;
            outputs.mark(child("/exported", &export.name), Marks::UNKNOWN);
        }
    }
    if plan.are_changes_open() {
        outputs.mark("/changes", Marks::UNKNOWN);
    }
    if plan.is_shape_unknown {
        ["/resources", "/addresses", "/exported", "/notes", "/chartVersion", "/appVersion"]
            .into_iter()
            .for_each(|output| outputs.mark(output, Marks::UNKNOWN));
    }
    outputs
}

fn marked_outputs(plan: &PreparedPlan, outputs: &ChartOutputs, notes: Marks) -> Marked {
    let mut outputs = Marked::from(json!(outputs));
    outputs.mark("/notes", notes);
    for export in &plan.exports {
        if export.is_secret || plan.scrubber.finds_in(&outputs.value["exported"][&export.name]) {
            outputs.mark(child("/exported", &export.name), Marks::SECRET);
        }
    }
    outputs
}
