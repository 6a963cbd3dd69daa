//! Dry runs: whether the server would take an object, now or once certain others are gone.

use davit_cluster::{Error, Overdraft, Refusal};
use davit_plan::model::digest;
use davit_plan::model::object::Object;
use davit_plan::plan::successors::{Shortage, without_allocations};
use davit_readiness::quantity::amount;
use serde_json::Value;

use crate::live::apply::{Applier, Body};

/// The refusal, if it is one that deleting another object may end.
pub fn shortage(error: &Error) -> Option<Shortage> {
    let lacking = |Overdraft { resource, requested, used, limit }| {
        let [requested, used, limit] = [requested, used, limit].map(|it: String| amount(&it).unwrap_or_default());
        (resource, requested + used - limit)
    };
    match error.refusal()? {
        Refusal::Allocated => Some(Shortage::Allocation),
        Refusal::OverQuota(overdrafts) => Some(Shortage::Quota(overdrafts.into_iter().map(lacking).collect())),
        Refusal::Denied => Some(Shortage::Denial(error.to_string())),
        _ => None,
    }
}

impl Applier<'_> {
    /// Why the server would refuse the object even once all of `gone` are deleted. `live` is the object to update, if
    /// there is one that stays.
    pub async fn refusal_without(
        &self,
        object: &Object,
        body: &Body,
        live: Option<&Value>,
        gone: &[&Value],
    ) -> Option<Error> {
        let mut body = body.clone();
        body.whole = without_allocations(&body.whole, gone);
        let error = match live {
            Some(_) => self.write(object, &body, live, true).await.err()?,
            None => self.cluster.create(&body.whole, true).await.err()?,
        };
        let is_ended =
            shortage(&error).is_some_and(|it| it != Shortage::Allocation && it.is_ended_by(gone, &body.whole));
        (!is_ended && !error.is_already_exists()).then_some(error)
    }

    /// The object as the server would store it if it were new. `None` if the server does not tell.
    pub async fn as_new(&self, object: &Object) -> Option<Value> {
        let mut body = self.claimant.stamp(&object.manifest.value, "");
        body["metadata"]["name"] = format!("dry-run-{}", &digest::plain(&object.key)[..8]).into();
        self.cluster.create(&body, true).await.ok()
    }
}
