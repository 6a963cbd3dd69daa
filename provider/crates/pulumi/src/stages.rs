//! The calls for Stages: `begin`, the gates between phases, and `done`.

use std::sync::Arc;

use davit_marks::Marked;
use davit_release::{Action, DestroyPlan, digest, text};
use serde_json::json;
use tonic::Status;

use crate::context::Step;
use crate::diff::Fields;
use crate::failure::failed;
use crate::moves;
use crate::proto::DiffResponse;
use crate::resource::{Failure, Resource};

pub fn diff(stage: &Resource<'_>, old_inputs: &Marked) -> Result<DiffResponse, Status> {
    let fields = Fields::between(old_inputs, &stage.inputs);
    let Some((install, step)) = stage.checked_step() else { return Ok(fields.update(false)) };
    let plan = &install.run.plan;
    let is_revision = plan.action != Action::Keep;
    Ok(fields.update(match step {
        Step::Begin => {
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
        Step::Gate { phase } => is_revision && plan.phases[phase].has_gate(),
        _ => is_revision,
    }))
}

/// Create and Update alike. Returns the outputs.
pub async fn write(stage: &Resource<'_>, is_preview: bool) -> Result<Marked, Failure> {
    let (install, step) = match stage.step() {
        None if is_preview => return Ok(stage.outputs.clone()),
        _ => stage.planned_step()?,
    };
    let (run, report, _slot) = (&install.run, &stage.report, stage.context.slots.hold());
    if let Step::Begin = step {
        let owner = Some(stage.owner()).filter(|owner| !owner.is_empty());
        run.plan.admit(owner)?;
        run.set_owner(&owner.map_or_else(digest::token, |owner| Ok(owner.into()))?);
    }
    match step {
        _ if is_preview => {}
        Step::Begin => run.begin(report).await?,
        Step::Gate { phase } => run.pass(phase, report).await?,
        Step::Done { phase } => {
            if let Some(phase) = phase {
                run.pass(phase, report).await?;
            }
            let outputs = run.done(report).await?;
            install.outputs.get_or_init(|| outputs);
        }
        Step::Object { .. } | Step::Hook { .. } | Step::Kept => {}
    }
    report.status("");
    Ok(match step {
        Step::Begin | Step::Done { .. } => {
            json!({"release": run.plan.release.to_string(), "owner": run.owner()}).into()
        }
        _ => json!({"owner": run.owner()}).into(),
    })
}

/// The engine deletes in reverse, so `done` starts a destroy and `begin` ends it.
pub async fn delete(stage: &Resource<'_>) -> Result<(), Status> {
    let (context, report, name) = (stage.context, &stage.report, text(&stage.inputs.value, "/stage"));
    let Some(release) = stage.release().filter(|_| matches!(name, "begin" | "done")) else { return Ok(()) };
    // While the program declares the release, no Delete may uninstall it: that is a rename or a replaced Stage.
    if context.registry().releases.contains_key(&release) {
        return Ok(());
    }
    let started = context.registry().teardowns.remove(&release);
    let teardown = match started {
        Some(teardown) => teardown,
        None => {
            let cluster = context.cluster().await?;
            let reading = DestroyPlan::read(cluster, &release, Some(stage.owner()), false, report);
            let read = context.stop.run_until_cancelled(reading).await.ok_or_else(|| failed("cancelled"))?;
            let Some(destroy) = read.map_err(failed)? else { return Ok(()) };
            moves::admit_uninstall(context, &destroy)?;
            Arc::new(destroy.open(cluster, &context.stop, report).await.map_err(failed)?)
        }
    };
    if name == "done" {
        context.registry().teardowns.insert(release, Arc::clone(&teardown));
        teardown.start(report).await.map_err(failed)?;
    } else {
        teardown.finish(true, report).await.map_err(failed)?;
    }
    report.status("");
    Ok(())
}
