//! What a plan is for, and what it does to a release.

use crate::model::revision::Revision;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Other resources of the run may not exist yet.
    Preview,
    /// A preview whose known parts must come out the same when the plan is made again, just before the apply.
    StablePreview,
    Apply,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Action {
    /// No new revision and no hook. Drift is repaired.
    #[default]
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
