//! Construct: plans a chart, and turns the plan into children and their dependencies.

use std::collections::HashMap;
use std::sync::Arc;

use davit_marks::{Marked, Marks};
use davit_release::{
    Action, Change, Event, HookStep, Object, ObjectStep, Plan, Pruning, Purpose, ReleaseId, Report, Run, Slot, Spec,
    Work, prepare, text,
};
use davit_schema::ChartOutputs;
use davit_schema::pulumi::CHART_TOKEN;
use futures::future::try_join_all;
use serde_json::{Value, json};
use tonic::Status;

use crate::abridge::abridge;
use crate::context::{Context, Install, Step};
use crate::failure::failed;
use crate::property::{decode, encode};
use crate::proto::{ConstructRequest, ConstructResponse, PropertyDependencies};
use crate::register::{Child, Registrar};
use crate::resource::{CONTROL, STAGE_TOKEN, field_paths};

pub async fn construct(context: &Context, request: &ConstructRequest) -> Result<ConstructResponse, Status> {
    if request.r#type != CHART_TOKEN {
        return Err(failed(format_args!("{} is not a component of this provider", request.r#type)));
    }
    context.slots.set_total(request.parallel);
    let mut inputs = decode(request.inputs.as_ref()).map_err(failed)?;
    if inputs.value["name"].is_null() {
        inputs.insert("name", json!(request.name).into());
    }
    let ignored = field_paths(&request.ignore_changes)?;
    let is_input = |step: &&String| inputs.value.get(step).is_some();
    let ignored_inputs: Vec<_> = ignored.iter().filter_map(|path| path.0.first().filter(is_input).cloned()).collect();
    let mut spec = Spec::parse(inputs).map_err(failed)?;
    spec.may_be_transformed = true;
    spec.ignore(ignored);
    let configuration = context.configuration()?;
    let registrar = Registrar::new(request, &configuration.version).await?;
    let report = context.report(&registrar.urn);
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
        let mut plan = prepare(cluster, spec, purpose, &report).await?;
        if let Some(cluster) = cluster {
            plan.dry_run(cluster, &report).await?;
        }
        Ok::<_, davit_release::Error>(plan)
    };
    let plan = context.stop.run_until_cancelled(planning).await.ok_or_else(|| failed("cancelled"))?.map_err(failed)?;

    let (outputs, done) = match cluster.filter(|_| plan.spec.is_release_known()) {
        None => (
            preview_outputs(&plan, None),
            Layout { context, registrar: &registrar, prefix: &request.name, plan: &plan, install: None }
                .register(begun)
                .await?,
        ),
        Some(cluster) => {
            let is_guarded = request.protect == Some(true) || request.retain_on_delete == Some(true);
            let run =
                Run::new(plan, cluster, if is_guarded { Pruning::Engine } else { Pruning::Shared }, &context.stop);
            let install = Arc::new(Install { run, outputs: Default::default() });
            let plan = &install.run.plan;
            context.registry().releases.insert(plan.release.clone(), Some(Arc::clone(&install)));
            let registered =
                Layout { context, registrar: &registrar, prefix: &request.name, plan, install: Some(&install) }
                    .register(begun)
                    .await;
            let outputs = match &registered {
                Ok(_) if let Some(outputs) = untouched_outputs(context, plan) => Ok(outputs),
                Ok(_) if request.dry_run => Ok(preview_outputs(plan, install.run.retransformed_outputs())),
                Ok(_) => final_outputs(&install, &report).await,
                Err(status) => Err(status.clone()),
            };
            install.run.close().await;
            (outputs?, registered?)
        }
    };
    registrar.finish(&outputs).await?;
    let dependencies = PropertyDependencies { urns: vec![registrar.urn.clone(), done] };
    let names = outputs.value.as_object().into_iter().flat_map(|outputs| outputs.keys());
    let state_dependencies = names.map(|name| (name.clone(), dependencies.clone())).collect();
    Ok(ConstructResponse { urn: registrar.urn, state: Some(encode(&outputs)), state_dependencies })
}

/// Registers `begin` for a release whose name is not known yet. If the Stage exists, its outputs tell the name.
async fn begin_unnamed(registrar: &Registrar<'_>, prefix: &str, spec: &mut Spec) -> Result<(String, Marked), Status> {
    let mut child = stage(prefix, "begin", json!({"release": null}));
    child.inputs.mark("/release", Marks::UNKNOWN);
    let (urn, outputs) = registrar.child(child, Vec::new()).await?;
    if let Some(release) = ReleaseId::parse(text(&outputs.value, "/release")) {
        spec.assume_release(release);
    }
    Ok((urn, outputs))
}

/// A repair has no Stage to hand its waits to, so they end here, where no slot of the engine is held.
async fn final_outputs(install: &Install, report: &Report) -> Result<Marked, Status> {
    let plan = &install.run.plan;
    let outputs = match install.outputs.get() {
        Some(outputs) => outputs.clone(),
        None if plan.action == Action::Keep => install.run.done(report).await.map_err(failed)?,
        // `--target` has skipped `done`.
        None => plan.outputs(),
    };
    Ok(marked_outputs(&outputs, plan.revision.notes.within("")))
}

/// An engine that has checked no child, as in `refresh --run-program`, leaves the release as it is deployed.
fn untouched_outputs(context: &Context, plan: &Plan) -> Option<Marked> {
    let (outputs, notes) = plan.deployed_outputs().filter(|_| !context.registry().is_updating(&plan.release))?;
    Some(marked_outputs(&outputs, notes))
}

fn preview_outputs(plan: &Plan, retransformed: Option<ChartOutputs>) -> Marked {
    let is_changing = plan.action != Action::Keep || retransformed.is_some() || plan.changes.iter().any(Change::writes);
    let mut outputs = marked_outputs(&retransformed.unwrap_or_else(|| plan.outputs()), plan.revision.notes.within(""));
    if is_changing {
        outputs.mark("/addresses", Marks::UNKNOWN);
    }
    if plan.is_shape_unknown {
        ["/resources", "/notes", "/chartVersion", "/appVersion"]
            .into_iter()
            .for_each(|output| outputs.mark(output, Marks::UNKNOWN));
    }
    outputs
}

fn marked_outputs(outputs: &ChartOutputs, notes: Marks) -> Marked {
    let mut outputs = Marked::from(json!(outputs));
    outputs.mark("/notes", notes);
    outputs
}

fn stage(prefix: &str, name: &str, mut inputs: Value) -> Child {
    inputs["stage"] = name.into();
    Child { token: STAGE_TOKEN.into(), name: format!("{prefix}:{name}"), inputs: inputs.into(), earlier_token: None }
}

fn token(api_version: &str, kind: &str) -> String {
    let group = if api_version.contains('/') { "" } else { "core/" };
    format!("davit:{group}{api_version}:{kind}")
}

struct Layout<'a> {
    context: &'a Context,
    registrar: &'a Registrar<'a>,
    /// The chart's resource name. A child's URN does not hold its parent's name, so its own name must.
    prefix: &'a str,
    plan: &'a Plan,
    /// `None` in a preview without a cluster.
    install: Option<&'a Arc<Install>>,
}

impl Layout<'_> {
    /// Registers every child, and returns the URN of `done`.
    ///
    /// Each phase hangs on the Stage before it, which gives the order of a destroy without an edge between every two objects.
    async fn register(&self, begun: Option<(String, Marked)>) -> Result<String, Status> {
        let (plan, revision) = (self.plan, &self.plan.revision);
        let release = plan.release.to_string();
        let chart = format!("{} {}", revision.chart_name, revision.chart_version);
        let outer = |name, list: &str, event| {
            let mut inputs = json!({"release": release, "revision": revision.number, "chart": chart});
            let hooks = plan.delete_hooks(event);
            if !hooks.is_empty() {
                inputs[list] = json!(hooks);
            }
            stage(self.prefix, name, inputs)
        };
        let (begin, outputs) = match begun {
            Some(begun) => begun,
            None => self.child(outer("begin", "postDeleteHooks", Event::PostDelete), Step::Begin, Vec::new()).await?,
        };
        if let Some((install, owner)) = self.install.zip(outputs.value["owner"].as_str()) {
            install.run.set_owner(owner);
        }
        let mut before = vec![begin];
        for (index, phase) in plan.phases.iter().enumerate() {
            before = match &phase.work {
                Work::Objects { steps, .. } => self.objects(steps, plan.can_wait_in(phase), &before).await?,
                Work::Hooks { steps, slot, event } => self.hooks(steps, *slot, *event, before).await?,
            };
            if index + 1 < plan.phases.len() {
                let gate = stage(self.prefix, &phase.name, json!({"release": release}));
                before = vec![self.child(gate, Step::Gate { phase: index }, before).await?.0];
            }
        }
        let step = Step::Done { phase: plan.phases.len().checked_sub(1) };
        Ok(self.child(outer("done", "preDeleteHooks", Event::PreDelete), step, before).await?.0)
    }

    async fn objects(&self, steps: &[ObjectStep], can_wait: bool, before: &[String]) -> Result<Vec<String>, Status> {
        let mut urns: HashMap<usize, String> = HashMap::new();
        for is_second in [false, true] {
            let round =
                steps.iter().filter(|step| step.after.is_some() == is_second).map(|&ObjectStep { index, after }| {
                    let child = self.object_child(&self.plan.revision.objects[index], "", json!({}));
                    let dependencies = after.map_or_else(|| before.to_vec(), |first| vec![urns[&first].clone()]);
                    async move {
                        self.child(child, Step::Object { index, can_wait }, dependencies)
                            .await
                            .map(|(urn, _)| (index, urn))
                    }
                });
            let registered = try_join_all(round.collect::<Vec<_>>()).await?;
            urns.extend(registered);
        }
        Ok(steps.iter().filter_map(|step| urns.remove(&step.index)).collect())
    }

    async fn hooks(
        &self,
        steps: &[HookStep],
        slot: Slot,
        event: Event,
        mut before: Vec<String>,
    ) -> Result<Vec<String>, Status> {
        for &HookStep { index, is_due } in steps {
            let control = json!({"hook": event.to_string(), "revision": self.plan.revision.number});
            let child =
                self.object_child(&self.plan.revision.hooks[index].object, &format!("{}:", slot.name()), control);
            before = vec![self.child(child, Step::Hook { index, event, is_due }, before).await?.0];
        }
        Ok(before)
    }

    fn object_child(&self, object: &Object, role: &str, mut control: Value) -> Child {
        let (plan, mut inputs) = (self.plan, abridge(&object.manifest));
        control["release"] = plan.release.to_string().into();
        inputs.insert(CONTROL, control.into());
        if plan.spec.unknown.contains("namespace") && object.key.namespace == plan.release.namespace {
            inputs.mark("/metadata/namespace", Marks::UNKNOWN);
        }
        let earlier = plan.earlier_api_version(&object.key).filter(|earlier| *earlier != object.api_version());
        Child {
            token: token(object.api_version(), &object.key.kind),
            name: format!("{}:{role}{}", self.prefix, object.public_key(&plan.digest_key).path()),
            earlier_token: earlier.map(|earlier| token(earlier, &object.key.kind)),
            inputs,
        }
    }

    async fn child(&self, child: Child, step: Step, dependencies: Vec<String>) -> Result<(String, Marked), Status> {
        if let Some(install) = self.install {
            let id = (self.plan.release.clone(), child.token.clone(), child.name.clone());
            self.context.registry().children.insert(id, (Arc::clone(install), step));
        }
        self.registrar.child(child, dependencies).await
    }
}
