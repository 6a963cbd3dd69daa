//! What a plan is for, and what it does to a release and to each object.

use crate::model::drift::Difference;
use crate::model::revision::Revision;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Other resources of the run may not exist yet.
    Preview,
    /// A preview whose known parts must come out the same when the plan is made again, just before the apply.
    StablePreview,
    Apply,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Action {
    /// No new revision and no hook. Drift is repaired.
    Keep,
    Install,
    Upgrade,
    /// Brings the deployed revision back after a failed upgrade.
    Rollback,
    Destroy,
}

impl Action {
    pub fn of(revision: &Revision) -> Self {
        if revision.is_install { Self::Install } else { Self::Upgrade }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Change {
    None,
    Create,
    Update {
        drift: Vec<Difference>,
    },
    /// The object is deleted and made anew.
    Replace(Replacement),
    /// A CRD that someone else installed. It is left as it is.
    Foreign,
}

impl Change {
    pub fn replacement(&self) -> Option<&Replacement> {
        if let Self::Replace(replacement) = self { Some(replacement) } else { None }
    }

    pub fn writes(&self) -> bool {
        !matches!(self, Self::None | Self::Foreign)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Replacement {
    pub reason: String,
    /// Of the object to delete. `None` for the one that a hook of the same name leaves in this run.
    pub uid: Option<String>,
    pub dependents: Cascade,
}

/// What becomes of the objects that a deleted object owns, as in `kubectl delete --cascade`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Cascade {
    Background,
    Foreground,
    Orphan,
}
