//! The calls for an object that the program declares itself.

use std::time::Duration;

use davit_marks::{Marked, Marks};
use davit_release::{DEFAULT_TIMEOUT, FieldPath, Key, Receipt, Single, digest, hide_secret_data, text};
use serde_json::{Value, json};
use tonic::Status;

use crate::diff::Fields;
use crate::failure::failed;
use crate::proto::DiffResponse;
use crate::resource::{Failure, Refreshed, Resource};

/// Fills in what the type token and the resource's name imply.
pub fn check(object: Resource<'_>) -> Result<Marked, Status> {
    let mut inputs = object.inputs;
    let [_, module, kind] = object.token.split(':').collect::<Vec<_>>()[..] else {
        return Err(failed(format_args!("{} is not a type of this provider", object.token)));
    };
    if module != "index" {
        inputs.insert("apiVersion", json!(module.strip_prefix("core/").unwrap_or(module)).into());
        inputs.insert("kind", json!(kind).into());
    }
    let metadata = &inputs.value["metadata"];
    if metadata.is_null() || (metadata.is_object() && metadata["name"].is_null()) {
        inputs.value["metadata"]["name"] = object.name.into();
    }
    hide_secret_data(&mut inputs);
    Ok(inputs)
}

pub async fn diff(object: &Resource<'_>, old_inputs: &Marked, ignored: &[String]) -> Result<DiffResponse, Status> {
    let fields = Fields::between(old_inputs, &object.inputs);
    if object.inputs.within("").has(Marks::UNKNOWN) {
        return Ok(fields.update(false));
    }
    let (single, old) =
        (open(object, object.inputs.clone(), 0.0, ignored).await?, open(object, old_inputs.clone(), 0.0, &[]).await?);
    if single.key() != old.key() {
        let response =
            fields.replace(|path| matches!(path, "metadata.name" | "metadata.namespace" | "kind" | "apiVersion"));
        return Ok(DiffResponse { delete_before_replace: false, ..response });
    }
    Ok(fields.answer(&single.change(&object.report).await.map_err(failed)?, &single.object.manifest.value))
}

/// Create and Update alike. Returns the outputs.
pub async fn write(
    object: &Resource<'_>,
    is_preview: bool,
    timeout: f64,
    ignored: &[String],
) -> Result<Marked, Failure> {
    if is_preview {
        let mut outputs = Marked::from(json!({"status": null}));
        outputs.insert("metadata", object.inputs.part("/metadata").unwrap_or_default());
        outputs.mark("/status", Marks::UNKNOWN);
        return Ok(outputs);
    }
    let (single, _slot) = (open(object, object.inputs.clone(), timeout, ignored).await?, object.context.slots.hold());
    let applied = single.apply(&object.context.stop, &object.report).await;
    object.report.status("");
    match applied {
        Ok((receipt, live)) => Ok(outputs(&single, &receipt, &live)),
        Err(unfinished) => Err(Failure {
            outputs: unfinished.receipt.map(|receipt| outputs(&single, &receipt, &Value::Null)),
            reason: unfinished.error.message,
        }),
    }
}

pub async fn read(object: &Resource<'_>) -> Result<Refreshed, Status> {
    let single = open(object, object.applied_inputs(), 0.0, &[]).await?;
    let (sighting, live) = single.look().await.map_err(failed)?;
    let outputs = live.map_or_else(|| object.outputs.clone(), |live| outputs(&single, &receipt(object), &live));
    Ok(object.refreshed(sighting, outputs, Marked::clone))
}

pub async fn delete(object: &Resource<'_>, timeout: f64) -> Result<(), Status> {
    let single = open(object, object.applied_inputs(), timeout, &[]).await?;
    single.delete(&object.context.stop, &object.report).await.map_err(failed)?;
    object.report.status("");
    Ok(())
}

/// The id of an object or a hook. A name that derives from a secret stays out of it.
pub fn id(resource: &Resource<'_>) -> String {
    let is_hidden =
        (resource.inputs.at("/metadata/name") | resource.inputs.at("/metadata/namespace")).has(Marks::HIDDEN);
    let path = Key::of(&resource.inputs.value).path();
    if is_hidden || path.is_empty() { resource.name.into() } else { path }
}

/// A new object's token comes from its URN, so that a Create that was killed finds its own object when it is repeated.
fn receipt(object: &Resource<'_>) -> Receipt {
    serde_json::from_str(text(&object.outputs.value, "/receipt"))
        .unwrap_or_else(|_| Receipt::new(&digest::plain(&object.urn)))
}

async fn open(object: &Resource<'_>, manifest: Marked, timeout: f64, ignored: &[String]) -> Result<Single, Status> {
    let timeout =
        Duration::try_from_secs_f64(timeout).ok().filter(|timeout| !timeout.is_zero()).unwrap_or(DEFAULT_TIMEOUT);
    let mut single =
        Single::new(object.context.cluster().await?, manifest, receipt(object), timeout).await.map_err(failed)?;
    single.ignored = ignored.iter().map(|path| FieldPath::parse(path)).collect::<Result<_, _>>().map_err(failed)?;
    Ok(single)
}

fn outputs(single: &Single, receipt: &Receipt, live: &Value) -> Marked {
    let (manifest, mut outputs) =
        (&single.object.manifest, Marked::from(json!({"receipt": json!(receipt).to_string()})));
    let mut metadata = manifest.part("/metadata").unwrap_or_default();
    metadata.insert("uid", live["metadata"]["uid"].clone().into());
    outputs.insert("metadata", metadata);
    outputs.insert("status", live["status"].clone().into());
    // The receipt holds digests of the manifest, and a controller may echo any of it in the status.
    if manifest.within("").has(Marks::HIDDEN) {
        outputs.mark("/receipt", Marks::SECRET);
        outputs.mark("/status", Marks::SECRET);
    }
    outputs
}
