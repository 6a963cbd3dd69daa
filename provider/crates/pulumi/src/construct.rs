//! Construct: plans a chart, and turns the plan into children and their dependencies.

use std::sync::Arc;

use crate::layout::{Layout, stage, transform};
use crate::{caveats, moves, options, previewed, replacements, state};
use davit_marks::{Marked, Marks};
use davit_release::{BEGIN, Deploy, Drafted, Engine, Purpose, ReleaseId, Spec, text};
use serde_json::json;
use tonic::Status;

use crate::context::{Context, Install, LastCall};
use crate::failure::failed;
use crate::offline::Offline;
use crate::outputs::{final_outputs, preview_outputs, untouched_outputs};
use crate::property::{decode, encode, field_paths};
use crate::proto::{ConstructRequest, ConstructResponse, PropertyDependencies};
use crate::register::Registrar;

/// `urn` is the chart's, if another process has registered it already.
pub async fn construct(
    context: &Context,
    request: &ConstructRequest,
    urn: Option<String>,
) -> Result<ConstructResponse, Status> {
    context.charts.run(plan_and_register(context, request, urn)).await
}

async fn plan_and_register(
    context: &Context,
    request: &ConstructRequest,
    urn: Option<String>,
) -> Result<ConstructResponse, Status> {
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
    let registrar = Registrar::new(request, configuration, urn).await?;
    let report = context.report(&registrar.urn);
    replacements::admit_chart(&registrar.urn)?;
    caveats::of_options(request, &report);
    for input in ignored_inputs {
        report.warning(format!(
            "`ignoreChanges` names fields of the chart's objects, and cannot hold the input `{input}`"
        ));
    }
    let begun =
        if spec.is_release_known() { None } else { Some(begin_unnamed(&registrar, &request.name, &mut spec).await?) };

    let purpose = if request.dry_run { Purpose::Preview } else { Purpose::Apply };
    let (cluster, offline) = match request.dry_run && !configuration.connector.is_known() {
        true => (None, Some(Offline::new(request, &registrar.urn, &mut spec, &report).await)),
        false => (configuration.connector.cluster_for(&spec, purpose, &report).await.map_err(failed)?, None),
    };
    let report = offline.as_ref().map_or_else(|| report.clone(), |offline| offline.report(&report));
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

    if request.dry_run {
        caveats::of_preview(&plan, &report);
    }

    let (registrar, prefix, is_revision_known) = (&registrar, request.name.as_str(), offline.is_none());
    let (outputs, done) = match cluster.filter(|_| plan.spec.is_release_known()) {
        None => {
            let layout = Layout { context, registrar, prefix, plan: &plan, install: None, is_revision_known };
            let (mut outputs, done) = (preview_outputs(&plan), layout.register(begun).await?);
            if let Some(offline) = &offline {
                offline.hold_the_rest(context, registrar).await?;
                ["/revision", "/notes"].into_iter().for_each(|output| outputs.mark(output, Marks::UNKNOWN));
            }
            (outputs, done)
        }
        Some(cluster) => {
            let install =
                Arc::new(Install { deploy: Deploy::new(plan, cluster, &context.stop), outputs: Default::default() });
            let plan = &install.deploy.plan;
            context.registry().releases.insert(plan.release.clone(), Some(Arc::clone(&install)));
            if has_default_name {
                moves::note_default_name(context, plan);
            }
            let layout = Layout { context, registrar, prefix, plan, install: Some(&install), is_revision_known };
            let registered = layout.register(begun).await;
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
            let begin = registrar.urn_of(&stage(prefix, BEGIN, json!({})));
            if request.dry_run && context.registry().last_calls.get(&begin) == Some(&LastCall::Created) {
                moves::explain_adoption(request, &registrar.urn, plan, &report).await;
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
