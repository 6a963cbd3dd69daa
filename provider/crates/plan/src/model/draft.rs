//! What a render hands to the planner.

use crate::model::action::Action;
use crate::model::revision::Revision;

/// The revision that a run is about.
pub struct Draft {
    pub revision: Revision,
    pub action: Action,
    /// Whether something unknown decided which objects or fields there are.
    pub is_shape_unknown: bool,
}
