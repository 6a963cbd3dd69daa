//! The two questions that loading and rendering ask about versions.

use davit_template::semver::{Constraint, Version};

pub(crate) fn is_valid(version: &str) -> bool {
    Version::parse(version).is_ok()
}

/// As in Helm, nothing satisfies a malformed or empty range.
pub(crate) fn satisfies(version: &str, range: &str) -> bool {
    matches!((Version::parse(version), Constraint::parse(range)), (Ok(version), Ok(range)) if range.matches(&version))
}
