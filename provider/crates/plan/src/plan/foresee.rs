//! Finds the runs that cannot succeed, or that pass and do harm, before they start.
//!
//! A false alarm teaches people to skip the list. So each check says nothing of what it could not read, and nothing if
//! something in the run may yet put the matter right.

mod admission;
mod facts;
mod harm;
mod needs;
mod quota;
mod references;
mod rights;

pub use self::facts::{Facts, Question};
use crate::model::key::Key;
use crate::model::object::Object;
use crate::model::snapshot::Snapshot;
use crate::plan::steps::Plan;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Risk {
    pub check: &'static str,
    /// The public key of the object that is at risk.
    pub object: Key,
    /// The cause and the remedy.
    pub text: String,
}

impl Risk {
    /// Whether it makes the run fail, unlike harm that a run does in passing.
    pub fn stops_the_run(&self) -> bool {
        !harm::CHECKS.contains(&self.check)
    }

    fn new(check: &'static str, plan: &Plan, object: &Object, text: String) -> Self {
        Self { check, object: object.public_key(&plan.rules.digest_key), text }
    }
}

impl std::fmt::Display for Risk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}: {}", self.object.kind, self.object.name, self.text)
    }
}

/// The risks that `facts` show so far. Once its open questions are answered, another call may find more.
pub fn foresee(plan: &Plan, snapshot: &Snapshot, facts: &Facts) -> Vec<Risk> {
    if plan.is_shape_unknown || !plan.writes() {
        return Vec::new();
    }
    let checks = [references::check, admission::check, quota::check, rights::check, harm::check];
    let mut risks: Vec<_> = checks.into_iter().flat_map(|check| check(plan, snapshot, facts)).collect();
    let mut seen = std::collections::BTreeSet::new();
    risks.retain(|risk| seen.insert(risk.clone()));
    risks
}
