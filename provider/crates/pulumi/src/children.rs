//! The calls for a chart's objects and hooks.

use davit_marks::{Marked, Marks};
use davit_release::{Awaited, Change, ErrorKind, Key, Object, Op, delete_child, normalize, shown_paths};
use serde_json::json;
use tonic::Status;

use crate::abridge::{abridge, are_alike, restore};
use crate::context::Planned;
use crate::diff::Fields;
use crate::failure::failed;
use crate::proto::DiffResponse;
use crate::resource::{CONTROL, Failure, Refreshed, Resource};
use crate::{destroys, targets};

/// A hook that is not due keeps the inputs with which it last ran, and a kept object those with which it was applied.
pub fn check(child: Resource<'_>, old_inputs: &Marked) -> Result<Marked, Status> {
    let Some(planned) = child.step() else { return Ok(child.inputs) };
    let plan = &planned.install.deploy.plan;
    let (written, sent) = match planned.op() {
        Some(Op::Apply { object, .. }) => (&plan.revision.objects[object], plan.object(object)),
        Some(Op::Hook(turn)) if plan.hooks[turn].is_due => {
            (&plan.revision.hooks[plan.hooks[turn].index].object, plan.hook_object(&plan.hooks[turn]))
        }
        _ if old_inputs.value.get(CONTROL).is_none() => return Ok(child.inputs),
        _ => {
            let mut old_inputs = old_inputs.clone();
            // What has become secret since must not stay readable in the state.
            for pointer in child.inputs.outermost(Marks::HIDDEN) {
                if old_inputs.value.pointer(pointer).is_some() {
                    old_inputs.mark(pointer, Marks::SECRET);
                }
            }
            return Ok(old_inputs);
        }
    };
    let mut given = restore(manifest_of(child.inputs.clone()), &written.manifest);
    if given.value != written.manifest.value {
        normalize(&mut given);
    }
    // The engine has put the old values of the fields in `ignoreChanges` into the inputs.
    let is_comparable = plan.spec.children.get(&sent.key).is_some_and(|options| options.ignored.is_empty());
    if is_comparable && given.value != sent.manifest.value && !child.inputs.within("").has(Marks::UNKNOWN) {
        return Err(failed(
            "a transform has given this child other inputs than when the chart was planned, a moment ago. It runs twice \
             for each child, so work out a time or a random value outside it",
        ));
    }
    Ok(child.inputs)
}

pub fn diff(child: &Resource<'_>, old_inputs: &Marked) -> DiffResponse {
    let is_same = are_alike(old_inputs, &child.inputs);
    let fields = Fields::between(old_inputs, if is_same { old_inputs } else { &child.inputs });
    let Some(planned) = child.checked_step() else { return fields.update(false) };
    let deploy = &planned.install.deploy;
    let index = match planned.op() {
        Some(Op::Apply { object, .. }) => object,
        Some(Op::Hook(turn)) => return fields.update(deploy.plan.hooks[turn].is_pending),
        _ => return fields.update(false),
    };
    if deploy.plan.is_shape_unknown {
        return fields.update(true);
    }
    if Key::of(&old_inputs.value) != Key::of(&child.inputs.value) {
        let response = fields.replace(|path| matches!(path, "metadata.name" | "metadata.namespace" | "kind"));
        return DiffResponse { delete_before_replace: false, ..response };
    }
    let (change, manifest) = (&deploy.plan.objects[index].change, &deploy.plan.object(index).manifest);
    match change {
        Change::Create if is_same => child.report.info("it is missing from the cluster"),
        Change::Update { drift } if !drift.is_empty() && child.outputs.value.get("drift").is_none() => {
            let paths = shown_paths(manifest, drift.iter().map(|difference| &*difference.pointer));
            child.report.info(format!("changed in the cluster: {}", paths.join(", ")));
        }
        _ => {}
    }
    fields.answer(change, manifest)
}

/// Create and Update alike. Returns the outputs.
pub async fn write(child: &Resource<'_>, is_preview: bool, is_replacement: bool) -> Result<Marked, Failure> {
    if let Some(planned) = child.step().filter(|it| is_replacement && !it.install.deploy.plan.is_shape_unknown)
        && let Some(Op::Apply { object, .. }) = planned.op()
    {
        planned.install.deploy.request_replacement(object)?;
    }
    if is_preview {
        return Ok(json!({"owner": child.owner()}).into());
    }
    let planned = child.planned_step()?;
    let (Planned { install, step, can_wait }, report, slots) = (&planned, &child.report, &child.context.slots);
    let (deploy, outputs) =
        (&install.deploy, Marked::from(json!({"owner": install.deploy.owner().unwrap_or(child.owner())})));
    match planned.op().zip(*step) {
        Some((Op::Apply { object, .. }, step)) if deploy.is_due(object) => {
            deploy.run(step, report).await?;
            let slot = can_wait.then(|| slots.try_hold()).flatten();
            match deploy.wait_for(object, slot.is_some(), report).await {
                Ok(Awaited::Ready) => report.status(""),
                Ok(Awaited::HandedOver) => report.status("applied; a later Stage waits for it"),
                // The object is applied, and whatever stopped the run has its own say.
                Err(error) if error.kind == ErrorKind::Stopped => {}
                Err(error) => return Err(Failure { reason: error.message, outputs: Some(outputs) }),
            }
        }
        Some((Op::Hook(turn), step)) if deploy.plan.hooks[turn].is_pending => {
            let _slot = slots.hold();
            deploy.run(step, report).await?;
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
    let object = Object::new(manifest_of(inputs), "the state").map_err(failed)?;
    let (install, key, report) = (context.registry().releases.get(&release).cloned(), &object.key, &child.report);
    let plan = install.as_ref().and_then(|install| Some(&install.as_ref()?.deploy.plan));
    // It lives on under another child's name, or its replacement is about to deal with it.
    let hooks = plan.into_iter().flat_map(|plan| plan.revision.hooks.iter().map(|hook| &hook.object));
    if plan.into_iter().flat_map(|plan| plan.revision.sent_objects()).chain(hooks).any(|it| it.key == *key) {
        return Ok(());
    }
    // Only the Delete of a Stage shows that a targeted destroy is for the whole chart.
    let is_destroy =
        install.is_none() && (!targets::has_targets() || context.registry().destroys.contains_key(&release));
    let destroy = if is_destroy { destroys::of(child, &release).await? } else { None };
    let deleted = match destroy.filter(|destroy| destroy.names(key)) {
        Some(destroy) => destroy.delete(key, report).await,
        None => {
            let (cluster, plan) = (context.cluster().await?, plan.map(|plan| &***plan));
            delete_child(cluster, (&release, child.owner()), &object, plan, &context.stop, report).await
        }
    };
    report.status("");
    deleted.map_err(failed)
}

fn is_hook(child: &Resource<'_>) -> bool {
    child.inputs.value[CONTROL].get("hook").is_some()
}

fn manifest_of(mut inputs: Marked) -> Marked {
    inputs.remove(CONTROL);
    inputs
}
