//! Plans an object that a program declares on its own. It has no record, no lock and no hooks.

use std::time::Duration;

use serde_json::Value;

use crate::model::action::Action;
use crate::model::keep::Guard;
use crate::model::object::Object;
use crate::model::ownership::Holder;
use crate::model::record::Settings;
use crate::model::revision::Revision;
use crate::model::snapshot::{Dependents, Live};
use crate::plan::change::ChangeRules;
use crate::plan::deletion::{Candidate, Cause, Policy, Target, decide};
use crate::plan::stages::{Stages, lay_out};
use crate::plan::steps::{Deleter, Fate, ObjectChange, Op, Plan, Removal};

fn empty(rules: ChangeRules, timeout: Duration) -> Plan {
    Plan { rules, settings: Settings { timeout_seconds: timeout.as_secs(), ..Settings::default() }, ..Plan::default() }
}

/// Applies `object` as `planned`, and waits for it.
pub fn plan_apply(object: Object, planned: ObjectChange, rules: ChangeRules, timeout: Duration) -> Plan {
    let revision = Revision { objects: vec![object], ..Revision::default() };
    let plan = Plan { revision, objects: vec![planned], ..empty(rules, timeout) };
    Plan { stages: lay_out(&plan), ..plan }
}

/// Deletes `live`, which is `object` in the cluster, if the deletion rule allows it.
pub fn plan_delete(
    object: &Object,
    live: Live,
    cause: Cause,
    rules: ChangeRules,
    dependents: &Dependents,
    timeout: Duration,
) -> Plan {
    let (key, holder) = (&object.key, rules.claimant.holder(&live));
    // The annotation by which a CRD consents covers the objects of its kind that no release or resource holds.
    let may_go_along = |other: &Value| key.is_crd() && rules.claimant.holder(other) == Holder::Nobody;
    let policy = Policy { consent: &rules.consent, dependents, release: None, may_go_along: &may_go_along };
    let candidate = Candidate { key, live: &live, holder, entry: None, guard: Guard::None, target: Target::Examined };
    let removal = Removal {
        key: key.clone(),
        public_key: object.public_key(&rules.digest_key),
        fate: decide(policy, &candidate, cause)
            .map_or_else(|reason| Fate::Keep { reason, is_news: true }, Fate::Delete),
        before: Some(live),
        place: (object.wave, object.group),
        is_hook: false,
        is_in_engine_state: true,
        by: Deleter::Run,
    };
    plan_removal(removal, rules, timeout)
}

/// Carries out one removal that has been decided already.
pub fn plan_removal(removal: Removal, rules: ChangeRules, timeout: Duration) -> Plan {
    let removals = vec![Removal { by: Deleter::Run, ..removal }];
    let (plan, mut stages) = (Plan { action: Action::Destroy, removals, ..empty(rules, timeout) }, Stages::default());
    stages.round([Op::Open]);
    stages.delete(&plan, false, |_, _| true);
    Plan { stages: stages.finish(), ..plan }
}
