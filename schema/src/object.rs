//! The inputs of a single object in Terraform.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// One Kubernetes object, applied on the server side. It completes when the object is ready.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ObjectInputs {
    /// The object: an HCL object, or JSON or YAML text.
    pub manifest: Value,
    /// Seconds for each wait, at least 1. Defaults to 300.
    pub timeout: Option<u32>,
    /// Does not wait until the object is ready.
    pub skip_await: Option<bool>,
    /// Fields that are set when the object is created and left alone afterwards, as paths such as `spec.replicas` or
    /// `webhooks[*].failurePolicy`.
    pub ignore_fields: Option<Vec<String>>,
    /// Takes over an object that exists already.
    pub adopt: Option<bool>,
}
