//! Errors in the forms that Pulumi's engine understands.

use std::fmt::Display;

use prost::Message;
use prost_types::{Any, Struct};
use tonic::{Code, Status};

use crate::engine::printable;
use crate::proto::{ErrorResourceInitFailed, rpc};

const INIT_FAILED_TYPE: &str = "type.googleapis.com/pulumirpc.ErrorResourceInitFailed";

/// A failure that leaves the state as it was. The engine prints `reason` as it stands.
pub fn failed(reason: impl Display) -> Status {
    Status::unknown(printable(&reason.to_string()))
}

/// A failure after which the resource exists: the engine stores it, and calls Update for it in the next run.
pub fn init_failed(id: impl Into<String>, outputs: Struct, inputs: Struct, reason: impl Display) -> Status {
    let message = printable(&reason.to_string());
    let detail = ErrorResourceInitFailed {
        id: id.into(),
        properties: Some(outputs),
        reasons: vec![message.clone()],
        inputs: Some(inputs),
    };
    let envelope = rpc::Status {
        code: Code::Unknown.into(),
        message: message.clone(),
        details: vec![Any { type_url: INIT_FAILED_TYPE.to_owned(), value: detail.encode_to_vec() }],
    };
    Status::with_details(Code::Unknown, message, envelope.encode_to_vec().into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::property::encode;

    #[test]
    fn a_partial_failure_carries_the_state_to_keep() {
        let (outputs, inputs) = (encode(&json!({"uid": "1"}).into()), encode(&json!({"kind": "Job"}).into()));
        let status = init_failed("prod/migrate", outputs.clone(), inputs.clone(), "exit code 3");

        // Go's client drops the details unless the envelope repeats the status code.
        let envelope = rpc::Status::decode(status.details()).unwrap();
        assert_eq!((Code::from(envelope.code), envelope.message.as_str()), (status.code(), status.message()));
        assert_eq!(
            ErrorResourceInitFailed::decode(envelope.details[0].value.as_slice()).unwrap(),
            ErrorResourceInitFailed {
                id: "prod/migrate".into(),
                properties: Some(outputs),
                reasons: vec!["exit code 3".into()],
                inputs: Some(inputs),
            }
        );
    }

    #[test]
    fn reasons_hold_no_colour_directive() {
        let partial = init_failed("id", Struct::default(), Struct::default(), "<{%x%}>");
        assert!(!partial.details().windows(3).any(|bytes| bytes == b"<{%"));
        assert!(!failed("<{%x%}>").message().contains("<{%"));
    }
}
