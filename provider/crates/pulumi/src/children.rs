//! The calls for a chart's objects and hooks.

use davit_marks::{Marked, Marks};
use davit_release::{Awaited, Change, ErrorKind, FieldPath, Key, Object, Run, normalize, path_text, remove_object};
use serde_json::json;
use tonic::Status;

use crate::abridge::{abridge, are_alike, restore};
use crate::context::Step;
use crate::diff::Fields;
use crate::failure::failed;
use crate::proto::DiffResponse;
use crate::resource::{CONTROL, Failure, Refreshed, Resource, field_paths};

/// A hook that is not due keeps the inputs with which it last ran, and a kept object those with which it was applied.
pub fn check(child: Resource<'_>, mut old_inputs: Marked) -> Marked {
    let is_resting = matches!(child.step(), Some((_, Step::Hook { is_due: false, .. } | Step::Kept)));
    if !is_resting || old_inputs.value.get(CONTROL).is_none() {
        return child.inputs;
    }
    // What has become secret since must not stay readable in the state.
    for pointer in child.inputs.outermost(Marks::HIDDEN) {
        if old_inputs.value.pointer(pointer).is_some() {
            old_inputs.mark(pointer, Marks::SECRET);
        }
    }
    old_inputs
}

pub async fn diff(child: &Resource<'_>, old_inputs: &Marked, ignored: &[String]) -> Result<DiffResponse, Status> {
    let is_same = are_alike(old_inputs, &child.inputs);
    let fields = Fields::between(old_inputs, if is_same { old_inputs } else { &child.inputs });
    let Some((install, step)) = child.checked_step() else { return Ok(fields.update(false)) };
    let run = &install.run;
    let index = match step {
        Step::Object { index, .. } => index,
        Step::Hook { index, event, is_due } => return Ok(fields.update(is_due && run.is_hook_pending(event, index))),
        _ => return Ok(fields.update(false)),
    };
    let ignored = field_paths(ignored)?;
    let manifest = receive(without_ignored_drift(child, &ignored), ignored, run, index)?;
    run.mark_in_engine_state(index);
    if run.plan.is_shape_unknown {
        return Ok(fields.update(true));
    }
    if Key::of(&old_inputs.value) != Key::of(&child.inputs.value) {
        return Ok(fields.replace(|path| matches!(path, "metadata.name" | "metadata.namespace" | "kind")));
    }
    let change = run.change(index).await.map_err(failed)?;
    match &change {
        Change::Create if is_same => child.report.info("it is missing from the cluster"),
        Change::Update { drift } if !drift.is_empty() && child.outputs.value.get("drift").is_none() => {
            let paths: Vec<_> =
                drift.iter().map(|difference| path_text(&manifest.value, &difference.pointer)).collect();
            child.report.info(format!("changed in the cluster: {}", paths.join(", ")));
        }
        _ => {}
    }
    Ok(fields.answer(&change, &manifest.value))
}

/// Create and Update alike. Returns the outputs.
pub async fn write(
    child: &Resource<'_>,
    is_preview: bool,
    is_replacement: bool,
    ignored: &[String],
) -> Result<Marked, Failure> {
    if is_preview {
        // A new child gets no Diff, so this is the preview's only look at what the transforms made of it.
        if let Some((install, Step::Object { index, .. })) = child.step()
            && child.owner().is_empty()
            && !install.run.plan.is_shape_unknown
            && !child.inputs.within("").has(Marks::UNKNOWN)
        {
            receive(child.inputs.clone(), Vec::new(), &install.run, index)?;
            install.run.change(index).await?;
            if is_replacement {
                install.run.request_replacement(index).await?;
            }
        }
        return Ok(json!({"owner": child.owner()}).into());
    }
    let (install, step) = child.planned_step()?;
    let (run, report, slots) = (&install.run, &child.report, &child.context.slots);
    let outputs = Marked::from(json!({"owner": run.owner().unwrap_or_else(|| child.owner())}));
    match step {
        Step::Object { index, can_wait } => {
            receive(child.inputs.clone(), field_paths(ignored)?, run, index)?;
            if is_replacement {
                run.request_replacement(index).await?;
            }
            run.apply(index, report).await?;
            run.mark_in_engine_state(index);
            let slot = can_wait.then(|| slots.try_hold()).flatten();
            match run.wait(index, slot.is_some(), report).await {
                Ok(Awaited::Ready) => report.status(""),
                Ok(Awaited::HandedOver) => report.status("applied; a later Stage waits for it"),
                // The object is applied, and whatever stopped the run has its own say.
                Err(error) if error.kind == ErrorKind::Stopped => {}
                Err(error) => return Err(Failure { reason: error.message, outputs: Some(outputs) }),
            }
        }
        Step::Hook { index, event, is_due: true } => {
            let _slot = slots.hold();
            let manifest = restore(manifest_of(child.inputs.clone()), &run.plan.revision.hooks[index].object.manifest);
            run.receive_hook(index, manifest)?;
            if let Some(step) = run.plan.hooks_at(event).into_iter().find(|step| step.index == index) {
                run.hook(event, step, report).await?;
            }
            report.status("");
        }
        _ => {}
    }
    Ok(outputs)
}

pub async fn read(child: &Resource<'_>) -> Result<Refreshed, Status> {
    let Some(release) = child.release().filter(|_| !is_hook(child)) else {
        return Ok(Some((child.inputs.clone(), child.outputs.clone())));
    };
    let (observer, shown) = (child.context.observer(&release).await?, manifest_of(child.applied_inputs()));
    let key = Key::of(&shown.value);
    let mut manifest = observer.versions_of(&key).fold(shown, |shown, version| restore(shown, &version.manifest));
    normalize(&mut manifest);
    let drift_status = observer.look_at(&Object::new(manifest, "the state").map_err(failed)?).await.map_err(failed)?;
    Ok(child.refreshed(drift_status, child.outputs.clone(), |seen| {
        let mut inputs = abridge(seen);
        inputs.insert(CONTROL, child.inputs.value[CONTROL].clone().into());
        inputs
    }))
}

/// A hook's object is the record's to clean up, after the post-delete hooks that may still need it.
pub async fn delete(child: &Resource<'_>) -> Result<(), Status> {
    let (context, inputs) = (child.context, child.applied_inputs());
    let Some(release) = child.release().filter(|_| !is_hook(child)) else { return Ok(()) };
    let key = Key::of(&inputs.value);
    let install = context.registry().releases.get(&release).cloned().flatten();
    // It lives on under another child's name, or its replacement is about to deal with it.
    if install.as_ref().is_some_and(|install| install.run.drop_from_engine_state(&key)) {
        return Ok(());
    }
    let teardown = context.registry().teardowns.get(&release).cloned();
    let (cluster, report) = (context.cluster().await?, &child.report);
    let removal = async {
        let planned = match (&install, &teardown) {
            // A chart under a new name has taken the release over, and this child is its predecessor's.
            (Some(install), _) if install.run.owner() != Some(child.owner()) => None,
            (Some(install), _) => install.run.remove(&key, report).await,
            (None, Some(teardown)) => teardown.remove(&key, report).await,
            (None, None) => None,
        };
        match planned {
            Some(outcome) => outcome,
            None => {
                let object = Object::new(manifest_of(inputs), "the state")?;
                remove_object(cluster, &release, child.owner(), &object, install.is_none(), report).await
            }
        }
    };
    let removed = context
        .stop
        .run_until_cancelled(removal)
        .await
        .map_or_else(|| Err(failed("cancelled")), |removed| removed.map_err(failed));
    child.report.status("");
    if let Some(teardown) = teardown.filter(|_| removed.is_err()) {
        teardown.close().await;
    }
    removed
}

fn is_hook(child: &Resource<'_>) -> bool {
    child.inputs.value[CONTROL].get("hook").is_some()
}

fn manifest_of(mut inputs: Marked) -> Marked {
    inputs.remove(CONTROL);
    inputs
}

/// Hands the run the object as the user's transforms have left it.
fn receive(inputs: Marked, ignored: Vec<FieldPath>, run: &Run, index: usize) -> Result<Marked, Status> {
    let manifest = restore(manifest_of(inputs), &run.plan.revision.objects[index].manifest);
    run.receive(index, manifest.clone(), ignored).map_err(failed)?;
    Ok(manifest)
}

/// A refresh stores drift in the inputs, from where `ignoreChanges` copies it to the new ones. That is no change.
fn without_ignored_drift(child: &Resource<'_>, ignored: &[FieldPath]) -> Marked {
    let (mut inputs, applied) = (child.inputs.clone(), child.applied_inputs());
    let drift = child.outputs.value["drift"].as_array().into_iter().flatten();
    for FieldPath(steps) in drift.filter_map(|path| FieldPath::parse(path.as_str()?).ok()) {
        let pointer = steps.iter().fold(String::new(), |pointer, step| davit_marks::child(&pointer, step));
        if let Some((place, value)) = inputs.value.pointer_mut(&pointer).zip(applied.value.pointer(&pointer))
            && ignored.iter().any(|path| path.covers(&pointer))
        {
            place.clone_from(value);
        }
    }
    inputs
}
