//! The calls for Stages: `begin`, the end of each of the plan's stages, and `done`.

use davit_marks::Marked;
use davit_release::{Action, BEGIN, DONE, Group, Op, Plan, digest, text};
use serde_json::json;
use tonic::Status;

use crate::destroys;
use crate::diff::Fields;
use crate::failure::failed;
use crate::proto::DiffResponse;
use crate::resource::{Failure, Resource};

fn name<'a>(stage: &'a Resource<'_>) -> &'a str {
    text(&stage.inputs.value, "/stage")
}

/// Whether `done` shows as updated. A mere repair ends without it.
pub fn has_work_at_end(plan: &Plan) -> bool {
    plan.action != Action::Keep || plan.awaits_unchanged() || plan.removals.iter().any(|removal| removal.deletes())
}

pub fn diff(stage: &Resource<'_>, old_inputs: &Marked) -> Result<DiffResponse, Status> {
    let fields = Fields::between(old_inputs, &stage.inputs);
    let Some(planned) = stage.checked_step() else { return Ok(fields.update(false)) };
    let plan = &planned.install.deploy.plan;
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
        _ => {
            // A CRD's own child waits for it.
            let takes_time =
                |op| matches!(op, Op::EndHooks(_)) || matches!(op, Op::Await { up_to, .. } if up_to.1 != Group::Crds);
            is_revision
                && planned.step.is_some_and(|end| plan.stages[end.stage].steps().any(|step| takes_time(step.op)))
        }
    }))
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
    Ok(match name(stage) {
        BEGIN | DONE => json!({"release": deploy.plan.release.to_string(), "owner": deploy.owner()}).into(),
        _ => json!({"owner": deploy.owner()}).into(),
    })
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
