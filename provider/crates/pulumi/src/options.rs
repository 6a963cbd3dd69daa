//! Finds out what the program's transforms make of a child, before the chart is planned.
//!
//! The engine tells a provider a resource's options only in Construct. So each child is first sent as a remote resource:
//! the engine runs the transforms and calls Construct, which only answers with the inputs and the options that it got.
//! That leaves nothing in the state.

use davit_marks::Marked;
use davit_release::{ChildOptions, Guard};
use serde_json::json;
use tonic::Status;

use crate::failure::failed;
use crate::property::{decode, encode, field_paths};
use crate::proto::{ConstructRequest, ConstructResponse};

/// The options that a child takes over from its chart.
#[derive(Clone, Copy, Default)]
pub enum Inherits {
    #[default]
    Both,
    /// For what an upgrade has to replace or drop as a matter of course, and a retained release has to keep.
    Retention,
    /// For what davit deletes by the chart's own rules.
    Neither,
}

/// The answer to a Construct that only asks what the transforms have made of a child.
pub fn answer(request: &ConstructRequest) -> Result<ConstructResponse, Status> {
    let urn = format!("urn:pulumi:{}::{}::davit:index:Options::{}", request.stack, request.project, request.name);
    let replaces = !request.replace_on_changes.is_empty();
    let mut state =
        Marked::from(json!({"guard": guard(request), "ignored": request.ignore_changes, "replaces": replaces}));
    state.insert("inputs", decode(request.inputs.as_ref()).map_err(failed)?);
    Ok(ConstructResponse { urn, state: Some(encode(&state)), ..Default::default() })
}

pub fn guard(request: &ConstructRequest) -> Guard {
    match (request.protect, request.retain_on_delete) {
        (Some(true), _) => Guard::Protect,
        (_, Some(true)) => Guard::Retain,
        _ => Guard::None,
    }
}

/// The inputs and the options in the outputs of [`answer`]. `None` if the engine has not asked this provider.
pub fn from_answer(mut outputs: Marked) -> Result<Option<(Marked, ChildOptions)>, Status> {
    let Some(inputs) = outputs.remove("inputs") else { return Ok(None) };
    let ignored: Vec<String> = serde_json::from_value(outputs.value["ignored"].take()).unwrap_or_default();
    let options = ChildOptions {
        guard: serde_json::from_value(outputs.value["guard"].take()).map_err(failed)?,
        ignored: field_paths(&ignored).map_err(failed)?,
        may_ask_for_replacement: outputs.value["replaces"] == true,
    };
    Ok(Some((inputs, options)))
}
