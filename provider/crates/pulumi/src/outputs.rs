//! A Chart's outputs, and in a preview as much of them as is known.

use davit_marks::{Marked, Marks, child};
use davit_release::{Action, Export, Object, PreparedPlan, Report};
use davit_schema::ChartOutputs;
use serde_json::{Value, json};
use tonic::Status;

use crate::context::{Context, Install};
use crate::failure::failed;
use crate::fresh::Fresh;
use crate::stages;

/// A repair has no Stage to hand its waits to, so they end here, where no slot of the engine is held.
pub async fn final_outputs(install: &Install, report: &Report) -> Result<Marked, Status> {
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
pub fn untouched_outputs(context: &Context, plan: &PreparedPlan) -> Option<Marked> {
    let (outputs, notes) = plan.deployed_outputs().filter(|_| !context.registry().is_updating(&plan.release))?;
    Some(marked_outputs(plan, &outputs, notes))
}

pub fn preview_outputs(plan: &PreparedPlan) -> Marked {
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
        if !outputs.value["exported"][&export.name].as_str().is_some_and(|now| stays(plan, export, now)) {
            outputs.value["exported"][&export.name] = Value::Null;
            outputs.mark(child("/exported", &export.name), Marks::UNKNOWN);
        }
    }
    let is_new = plan.action != Action::Keep;
    if is_new {
        let deployed = plan.snapshot.history.deployed().map_or(&Value::Null, |deployed| &deployed.notes.value);
        if !Fresh::of(&plan.revision.notes, &plan.revision, Some(deployed)).is_empty() {
            outputs.mark("/notes", Marks::UNKNOWN);
        }
    }
    // The edits in `changes` hide generated values, but would quote a time.
    let shows_time = |object: &Object| {
        let mut manifest = object.manifest.clone();
        manifest.marks.retain(|_, marks| !marks.has(Marks::HIDDEN));
        !Fresh::of(&manifest, &plan.revision, plan.snapshot.live(&object.key)).is_empty()
    };
    let is_volatile = |object: &&Object| object.manifest.within("").has(Marks::VOLATILE);
    if plan.are_changes_open() || (is_new && plan.revision.objects_and_hooks().filter(is_volatile).any(shows_time)) {
        outputs.mark("/changes", Marks::UNKNOWN);
    }
    if plan.is_shape_unknown {
        ["/resources", "/addresses", "/exported", "/notes", "/chartVersion", "/appVersion"]
            .into_iter()
            .for_each(|output| outputs.mark(output, Marks::UNKNOWN));
    }
    outputs
}

/// Whether the exported field, which reads `now`, reads the same after the run.
fn stays(plan: &PreparedPlan, export: &Export, now: &str) -> bool {
    let object = plan.revision.sent_objects().find(|object| object.key == export.key);
    let is_declared = object.is_some_and(|object| export.read(&object.manifest.value).is_ok_and(|new| new == now));
    let is_repaired = match object {
        Some(object) => plan.changes.repaired.contains(&object.public_key(plan.digest_key()).to_string()),
        None => !plan.changes.repaired.is_empty(),
    };
    is_declared || (plan.is_steady(export) && !is_repaired)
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
