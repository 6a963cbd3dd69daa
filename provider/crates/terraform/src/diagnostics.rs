//! The errors and warnings that the CLI shows.

use crate::proto::{AttributePath, Diagnostic, PathStep, Severity};

/// Fails the call. The summary is the headline.
pub fn error(summary: impl Into<String>, detail: impl Into<String>) -> Diagnostic {
    Diagnostic { severity: Severity::Error.into(), summary: summary.into(), detail: detail.into(), attribute: None }
}

/// Is shown at the end of the run. The CLI folds warnings with the same summary into one.
pub fn warning(summary: impl Into<String>, detail: impl Into<String>) -> Diagnostic {
    Diagnostic { severity: Severity::Warning.into(), ..error(summary, detail) }
}

/// The path of a top-level attribute, for a diagnostic or for `requires_replace`.
pub fn attribute_path(name: &str) -> AttributePath {
    AttributePath { steps: vec![PathStep { attribute_name: Some(name.to_owned()) }] }
}
