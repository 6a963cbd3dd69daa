//! The warnings and doubts that a render collects.

use std::collections::BTreeSet;

use crate::Error;

/// What the steps of a render notice on their way.
#[derive(Default)]
pub(crate) struct Findings {
    pub warnings: BTreeSet<String>,
    pub unknown_decided_structure: bool,
}

impl Findings {
    pub fn warn(&mut self, warning: String) {
        self.warnings.insert(warning);
    }

    /// Turns a failure into a warning, because the stand-in for an unknown may be all that is wrong.
    pub fn excuse(&mut self, source: &str, error: &Error) {
        self.unknown_decided_structure = true;
        self.warn(format!("{source} cannot be previewed in full until all values are known: {error}"));
    }
}
