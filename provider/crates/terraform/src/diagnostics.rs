//! The errors and warnings that the CLI shows.

use crate::proto::{AttributePath, Diagnostic, PathStep, Severity};

/// Fails the call. The summary is the headline.
pub fn error(summary: impl Into<String>, detail: impl Into<String>) -> Diagnostic {
    Diagnostic { severity: Severity::Error.into(), summary: summary.into(), detail: detail.into(), attribute: None }
}

/// Is shown at the end of the run. The CLI folds warnings with the same summary into one.
///
/// The CLI quotes the line of the configuration that a diagnostic is about, and that line may hold a secret, as in JSON
/// on one line. For a path that selects nothing it gives only the resource's address.
pub fn warning(summary: impl Into<String>, detail: impl Into<String>) -> Diagnostic {
    let nowhere = AttributePath { steps: vec![PathStep { attribute_name: None }] };
    Diagnostic { severity: Severity::Warning.into(), attribute: Some(nowhere), ..error(summary, detail) }
}

/// The path of a top-level attribute, for a diagnostic or for `requires_replace`.
pub fn attribute_path(name: &str) -> AttributePath {
    AttributePath { steps: vec![PathStep { attribute_name: Some(name.to_owned()) }] }
}
