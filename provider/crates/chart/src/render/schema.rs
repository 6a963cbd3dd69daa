//! Checks values against `values.schema.json`, in drafts 4 to 2020-12 of JSON Schema.
//!
//! One pass refuses a malformed schema. The schema is then interpreted as the values are walked, so nothing is
//! compiled but the patterns in use.
//!
//! The `boon` crate cannot stand in for this. It reads patterns as JavaScript does where Helm has Go's syntax, holds
//! 0.3 to be no multiple of 0.1, and has no way to leave a condition open while a value is unknown.

mod assertions;
mod document;
mod formats;
mod keywords;
mod malformed;
mod references;
#[cfg(test)]
mod tests;
mod validator;

use davit_template::Value;

use super::context::Scope;
use crate::Error;
use crate::findings::Findings;

/// Checks the values of every enabled chart against its own schema.
pub(crate) fn check(scopes: &[Scope], findings: &mut Findings) -> Result<(), Error> {
    let mut violations = Vec::new();
    for scope in scopes {
        let Some(file) = &scope.node.chart.schema else { continue };
        let (path, values) = (scope.node.chart.path_of(&file.name), Value::Map(scope.values.clone()));
        violations.extend(validator::validate(&path, file.data(), &values, &scope.subchart, findings)?);
    }
    match violations.is_empty() {
        true => Ok(()),
        false if findings.unknown_decided_structure => {
            findings.excuse("the chart", &Error::Schema(violations));
            Ok(())
        }
        false => Err(Error::Schema(violations)),
    }
}
