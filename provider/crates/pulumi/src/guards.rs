//! Finds out whether a child is protected or retained, so that davit deletes nothing which the engine would not.
//!
//! A transform can give a child either option, and the engine tells a provider of neither, except in Construct. So each
//! child is first sent as a remote resource: the engine runs the transforms and calls Construct, which only answers with
//! the options that it got. That leaves nothing in the state.

use davit_release::Guard;
use serde_json::{Value, json};

use crate::property::encode;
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

/// The answer to a Construct that only asks for a child's options.
pub fn answer(request: &ConstructRequest) -> ConstructResponse {
    let urn = format!("urn:pulumi:{}::{}::davit:index:Options::{}", request.stack, request.project, request.name);
    ConstructResponse { urn, state: Some(encode(&json!({"guard": of(request)}).into())), ..Default::default() }
}

pub fn of(request: &ConstructRequest) -> Guard {
    match (request.protect, request.retain_on_delete) {
        (Some(true), _) => Guard::Protect,
        (_, Some(true)) => Guard::Retain,
        _ => Guard::None,
    }
}

/// The guard in the outputs of [`answer`].
pub fn from_answer(outputs: &Value) -> Option<Guard> {
    serde_json::from_value(outputs["guard"].clone()).ok()
}
