//! What a plan is for, and what it does to a release and to each object.

use crate::model::drift::Difference;
use crate::model::revision::Revision;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Other resources of the run may not exist yet.
    Preview,
    /// A preview whose known parts must come out the same when the plan is made again, just before the apply.
    StablePreview,
    Apply,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// No new revision and no hook. Drift is repaired.
    Keep,
    Install,
    Upgrade,
}

impl Action {
    pub fn of(revision: &Revision) -> Self {
        if revision.is_install { Self::Install } else { Self::Upgrade }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    None,
    Create,
    Update {
        drift: Vec<Difference>,
    },
    /// The object is deleted and made anew, for the given reason.
    Replace {
        reason: String,
    },
    /// A CRD that someone else installed. It is left as it is.
    Foreign,
}

impl Change {
    pub fn writes(&self) -> bool {
        !matches!(self, Self::None | Self::Foreign)
    }
}
