//! The calls for Stages: `begin`, the end of each of the plan's stages, and `done`.

use davit_marks::{Marked, Marks};
use davit_release::{Action, BEGIN, DONE, Group, Op, Plan, Stage, digest, text};
use serde_json::json;
use tonic::Status;

use crate::abridge::are_alike;
use crate::diff::Fields;
use crate::failure::failed;
use crate::proto::DiffResponse;
use crate::resource::{Failure, Resource};
use crate::{delete_hooks, destroys};

fn name<'a>(stage: &'a Resource<'_>) -> &'a str {
    text(&stage.inputs.value, "/stage")
}

/// Whether `done` shows as updated. A mere repair ends without it.
pub fn has_work_at_end(plan: &Plan) -> bool {
    plan.action != Action::Keep || plan.awaits_unchanged() || plan.removals.iter().any(|removal| removal.deletes())
}

pub fn diff(stage: &Resource<'_>, mut old_inputs: Marked) -> Result<DiffResponse, Status> {
    let Some(planned) = stage.checked_step() else {
        return Ok(Fields::between(&old_inputs, &stage.inputs).update(false));
    };
    let plan = &planned.install.deploy.plan;
    delete_hooks::complete(name(stage), plan, &mut old_inputs, &stage.inputs);
    let fields =
        Fields::between(&old_inputs, if are_alike(&old_inputs, &stage.inputs) { &old_inputs } else { &stage.inputs });
    let is_revision = plan.action != Action::Keep;
    Ok(fields.update(match name(stage) {
        BEGIN => {
            let (old, new) = (text(&stage.outputs.value, "/release"), plan.release.to_string());
            if old != new {
                return Err(failed(format_args!(
                    "this Chart holds release {old} and cannot become {new}: a release cannot be renamed or moved. \
                     Declare a new Chart for {new}, or set `name` and `namespace` back"
                )));
            }
            plan.admit(Some(stage.owner())).map_err(failed)?;
            is_revision || plan.changes_record(Some(stage.owner()))
        }
        DONE => has_work_at_end(plan),
        _ => is_revision && planned.step.is_some_and(|end| has_long_wait(plan, &plan.stages[end.stage])),
    }))
}

/// Whether the stage waits for changed workloads or custom resources, or for a wave that others follow.
///
/// Any other Stage needs no row, since the next child runs its steps. After a wave that would be many children, each of
/// which would hold one of the engine's slots.
fn has_long_wait(plan: &Plan, stage: &Stage) -> bool {
    let waits = stage.steps().filter_map(|step| if let Op::Await { up_to, .. } = step.op { Some(up_to) } else { None });
    // A CRD's own child waits for it.
    let Some((wave, _)) = waits.filter(|(_, group)| *group != Group::Crds).max() else { return false };
    let mut objects = plan.revision.objects.iter().zip(&plan.objects);
    objects.any(|(object, planned)| object.wave > wave || (object.group >= Group::Workloads && planned.change.writes()))
}

/// Create and Update alike. Returns the outputs.
pub async fn write(stage: &Resource<'_>, is_preview: bool) -> Result<Marked, Failure> {
    let planned = match stage.step() {
        None if is_preview => return Ok(stage.outputs.clone()),
        _ => stage.planned_step()?,
    };
    let (deploy, report, _slot) = (&planned.install.deploy, &stage.report, stage.context.slots.hold());
    if name(stage) == BEGIN {
        let owner = Some(stage.owner()).filter(|owner| !owner.is_empty());
        deploy.plan.admit(owner)?;
        // Only this resource's state tells whose the release is, so the chart's own summary could not say it.
        if deploy.plan.takes_from_another(owner) {
            deploy.plan.summary_for(owner, Default::default()).inspect(|summary| report.summary(summary));
        }
        deploy.set_owner(&owner.map_or_else(digest::token, |owner| Ok(owner.into()))?);
    }
    match planned.step.filter(|_| !is_preview) {
        Some(_) if name(stage) == DONE => {
            let outputs = deploy.finish(report).await?;
            planned.install.outputs.get_or_init(|| outputs);
        }
        Some(step) => deploy.run(step, report).await?,
        None => {}
    }
    report.status("");
    let mut outputs = Marked::from(match name(stage) {
        BEGIN | DONE => json!({"release": deploy.plan.release.to_string(), "owner": deploy.owner()}),
        _ => json!({"owner": deploy.owner()}),
    });
    // The update draws a token of its own.
    if is_preview && stage.owner().is_empty() {
        outputs.mark("/owner", Marks::UNKNOWN);
    }
    Ok(outputs)
}

/// The engine deletes in reverse, so `done` starts a destroy and `begin` ends it.
pub async fn delete(stage: &Resource<'_>) -> Result<(), Status> {
    let Some(release) = stage.release().filter(|_| matches!(name(stage), BEGIN | DONE)) else { return Ok(()) };
    // While the program declares the release, no Delete may uninstall it: that is a rename or a replaced Stage.
    if stage.context.registry().releases.contains_key(&release) {
        return Ok(());
    }
    let Some(destroy) = destroys::of(stage, &release).await? else { return Ok(()) };
    let report = &stage.report;
    if name(stage) == DONE { destroy.begin(report).await } else { destroy.finish(report).await }.map_err(failed)?;
    report.status("");
    Ok(())
}
