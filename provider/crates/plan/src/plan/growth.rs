//! A larger claim template reaches the claims that exist, which Kubernetes leaves as they are.

use serde_json::Value;

use crate::model::claims::{self, SIZE};
use crate::model::key::Key;
use crate::model::snapshot::Dependents;
use crate::plan::change::Subject;

#[derive(Clone, Debug, PartialEq)]
pub struct Growth {
    pub claim: Key,
    /// The template's quantity.
    pub size: Value,
    /// Whether a pod of the set uses the claim. Without one, a file system does not finish growing.
    pub is_in_use: bool,
}

/// Whether the claims of `set` matter to its plan, given its live form and the `earlier` manifests.
pub fn needs_claims(set: &Value, live: Option<&Value>, earlier: &[&Value]) -> bool {
    let differs = |other: &&Value| !claims::have_same_templates(set, other);
    claims::are_deleted(set, "whenScaled")
        || (live.is_none() && !claims::templates(set).is_empty())
        || live.iter().chain(earlier).any(differs)
}

/// The bound claims that have to grow. A template that has not changed grows none, so that a claim whose class cannot
/// expand is reported once.
pub fn growth(subject: &Subject, dependents: &Dependents) -> Vec<Growth> {
    let set = &subject.object.manifest.value;
    let is_new_size = |template: &Value, claim: &Key| {
        let differs = |other: &&Value| {
            claims::place_in(other, claim).is_none_or(|(old, _)| claims::size(old) != claims::size(template))
        };
        subject.live.is_none() || subject.live.iter().chain(&subject.earlier).any(differs)
    };
    let ordinals = claims::ordinals(set, subject.replicas().or(set["spec"]["replicas"].as_i64()).unwrap_or(1));
    let grow = |live: &Value| {
        let claim = Key::of(live);
        let (template, ordinal) = claims::place_in(set, &claim)?;
        let is_due = Some(claims::capacity(live)?) < claims::size(template) && is_new_size(template, &claim);
        is_due.then_some(Growth {
            claim,
            size: template.pointer(SIZE)?.clone(),
            is_in_use: ordinals.contains(&ordinal),
        })
    };
    let claims = dependents.claims_of_set(set).filter(|_| !subject.ignores(claims::TEMPLATES));
    claims.into_iter().flatten().filter_map(|live| grow(live)).collect()
}
