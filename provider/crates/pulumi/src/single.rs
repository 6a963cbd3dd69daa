//! The calls for an object that the program declares itself.

mod import;
mod inputs;
mod outputs;

use std::time::Duration;

use davit_marks::{Marked, Marks};
use davit_release::{Change, DEFAULT_TIMEOUT, Error, ErrorKind, Key, Receipt, StandaloneObject, digest, text};
use davit_schema::pulumi::CUSTOM_RESOURCE_TOKEN;
use tonic::Status;

pub use self::inputs::manifest;
pub use self::outputs::as_custom_resource;
use crate::diff::Fields;
use crate::failure::failed;
use crate::property::field_paths;
use crate::proto::DiffResponse;
use crate::resource::{Failure, Refreshed, Resource};

/// Fills in what the type token and the resource's name imply.
pub fn check(object: Resource<'_>) -> Result<Marked, Status> {
    let inputs = inputs::completed(&object)?;
    import::admit(&object, &inputs)?;
    import::note_undeclared_data(&object, &inputs);
    import::note_undeclared_variables(&object, &inputs);
    Ok(inputs)
}

pub async fn diff(object: &Resource<'_>, old_inputs: &Marked, ignored: &[String]) -> Result<DiffResponse, Status> {
    let fields = Fields::between(old_inputs, &object.inputs);
    if object.inputs.within("").has(Marks::UNKNOWN) {
        return Ok(fields.update(false));
    }
    let (mut single, old) = (open(object, &object.inputs, 0.0, ignored).await?, previous(object, old_inputs).await?);
    if single.key() != old.key() {
        let response =
            fields.replace(|path| matches!(path, "metadata.name" | "metadata.namespace" | "kind" | "apiVersion"));
        return Ok(DiffResponse { delete_before_replace: false, ..response });
    }
    // In the run that imports it, the old inputs are not the program's, and it need not declare them all.
    let is_arriving = import::is_arriving(object);
    single.previous = (!is_arriving).then_some(old.object.manifest.value);
    let change = single.change(&object.report).await.map_err(|error| failed(explained(error)))?;
    Ok(match change {
        Change::None if !is_arriving && outputs::are_stale(&single, &object.outputs) => fields.update(true),
        Change::None if single.receipt().is_imported() => Fields::between(old_inputs, old_inputs).update(false),
        _ => fields.answer(&change, &single.object.manifest),
    })
}

/// Create and Update alike. Returns the outputs.
pub async fn write(
    object: &Resource<'_>,
    old_inputs: Option<&Marked>,
    is_preview: bool,
    timeout: f64,
    ignored: &[String],
) -> Result<Marked, Failure> {
    let opened = open(object, &object.inputs, timeout, ignored).await;
    if is_preview {
        // Without a cluster, or with unknown inputs, only the default namespace is missing.
        let manifest = opened.map_or_else(|_| inputs::manifest(object.token, &object.inputs), |it| it.object.manifest);
        return Ok(outputs::expected(object, manifest));
    }
    let (mut single, _slot) = (opened?, object.context.slots.hold());
    if let Some(old_inputs) = old_inputs {
        single.previous = Some(previous(object, old_inputs).await?.object.manifest.value);
    }
    let applied = single.apply(&object.context.stop, &object.report).await;
    object.report.status("");
    match applied {
        Ok((receipt, live)) => Ok(outputs::stored(object, &single, &receipt, Some(&live))),
        Err(unfinished) => Err(Failure {
            outputs: unfinished.receipt.map(|receipt| outputs::stored(object, &single, &receipt, None)),
            reason: explained(unfinished.error),
        }),
    }
}

/// Whether a Read is the refresh of an object that the stack manages.
pub fn is_managed(object: &Resource<'_>) -> bool {
    object.outputs.value.get("receipt").is_some() && object.inputs.value.get("kind").is_some()
}

/// A refresh, or else an import or a `get`, which have nothing but `id` to go by.
pub async fn read(object: &Resource<'_>, id: &str) -> Result<Refreshed, Status> {
    if !is_managed(object) {
        return import::read(object, id).await;
    }
    let applied = object.applied_inputs();
    let single = open(object, &applied, 0.0, &[]).await?;
    let (drift_status, live) = single.look().await.map_err(failed)?;
    let outputs = match live {
        Some(live) => outputs::stored(object, &single, single.receipt(), Some(&live)),
        None => object.outputs.clone(),
    };
    Ok(object.refreshed(drift_status, outputs, |seen| inputs::spelt_like(&applied, seen)))
}

pub async fn delete(object: &Resource<'_>, timeout: f64) -> Result<(), Status> {
    let single = open(object, &object.applied_inputs(), timeout, &[]).await?;
    single.delete(&object.context.stop, &object.report).await.map_err(failed)?;
    object.report.status("");
    Ok(())
}

/// The id of an object or a hook, in the form that an import takes. A name that derives from a secret stays out of it.
pub fn id(resource: &Resource<'_>) -> String {
    let inputs = &resource.inputs;
    let identity = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];
    let key = Key::of(&inputs.value);
    if key.path().is_empty() || identity.iter().any(|place| inputs.at(place).has(Marks::HIDDEN)) {
        resource.name.into()
    } else if resource.token == CUSTOM_RESOURCE_TOKEN {
        format!("{}:{}:{}", text(&inputs.value, "/apiVersion"), key.kind, key.path())
    } else {
        key.path()
    }
}

/// A new object's token comes from its URN, so that a Create that was killed finds its own object when it is repeated.
fn receipt(object: &Resource<'_>) -> Receipt {
    serde_json::from_str(text(&object.outputs.value, "/receipt"))
        .unwrap_or_else(|_| Receipt::new(&digest::plain(&object.urn)))
}

async fn open(
    object: &Resource<'_>,
    inputs: &Marked,
    timeout: f64,
    ignored: &[String],
) -> Result<StandaloneObject, Status> {
    let timeout =
        Duration::try_from_secs_f64(timeout).ok().filter(|timeout| !timeout.is_zero()).unwrap_or(DEFAULT_TIMEOUT);
    let (cluster, manifest) = (object.context.cluster().await?, inputs::manifest(object.token, inputs));
    let mut single = StandaloneObject::new(cluster, manifest, receipt(object), timeout).await.map_err(failed)?;
    single.ignored = field_paths(ignored).map_err(failed)?.into_iter().map(inputs::in_manifest).collect();
    Ok(single)
}

/// The object as the program last declared it. After a refresh that found drift, `old_inputs` hold the live values.
pub async fn previous(object: &Resource<'_>, old_inputs: &Marked) -> Result<StandaloneObject, Status> {
    open(object, object.outputs.part("/applied").as_ref().unwrap_or(old_inputs), 0.0, &[]).await
}

/// An object has no `adopt` input, which a refusal points to.
fn explained(error: Error) -> String {
    match error.kind {
        ErrorKind::Ownership => format!("{error}, as the annotation davit.dev/adopt: \"true\""),
        _ => error.message,
    }
}
