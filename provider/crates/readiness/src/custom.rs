//! Custom resources: the rules in `custom.json`, or else the standard conditions.

use std::sync::LazyLock;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::evaluation::Evaluation;
use crate::fields::{
    condition, describe_condition, generation, group_and_kind, is_blank, is_true, items, join, lags, number, one_line,
    text, true_condition,
};
use crate::jsonpath::Path;
use crate::{Predicate, Verdict};

/// How long a controller gets to react when nothing shows that it will. Many kinds never get a status.
pub(crate) const STATUS_GRACE: Duration = Duration::from_secs(5);

/// How long it gets when the status names an earlier generation, which shows that there is a controller.
const LAG_GRACE: Duration = Duration::from_secs(60);

/// The standard conditions that mean success. The first one that an object has decides.
const SUCCESS_CONDITIONS: [&str; 2] = ["Ready", "Available"];

/// What "ready" means for some kinds of one group.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KindRule {
    group: String,
    kinds: Vec<String>,
    /// These kinds only configure something else: ready once they exist.
    #[serde(default)]
    inert: bool,
    /// Any of these fails the object.
    #[serde(default)]
    failed: Vec<Predicate>,
    /// Any of these keeps it waiting.
    #[serde(default)]
    waiting: Vec<Predicate>,
    /// Any of these makes it ready.
    #[serde(default)]
    ready: Vec<Alternative>,
    /// A path to the controller's own explanation.
    message: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Alternative {
    all: Vec<Predicate>,
    note: Option<String>,
}

static RULES: LazyLock<Vec<KindRule>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("custom.json")).expect("custom.json is checked by the predicates")
});

fn rule_for(group: &str, kind: &str) -> Option<&'static KindRule> {
    RULES.iter().find(|rule| rule.group == group && rule.kinds.iter().any(|known| known == kind))
}

pub(crate) fn is_inert(group: &str, kind: &str) -> bool {
    rule_for(group, kind).is_some_and(|rule| rule.inert)
}

impl KindRule {
    fn judge(&self, object: &Value) -> Verdict {
        let path = self.message.as_deref().and_then(|path| Path::parse(path).ok());
        let message = path.and_then(|path| path.select(object).first().map(|found| one_line(text(found))));
        let explained = |headline: String| join(&headline, message.as_deref().unwrap_or_default());
        if let Some(predicate) = self.failed.iter().find(|predicate| predicate.holds(object)) {
            return Verdict::failed(explained(format!("it reports {predicate}")));
        }
        if let Some(predicate) = self.waiting.iter().find(|predicate| predicate.holds(object)) {
            return Verdict::waiting(explained(format!("it reports {predicate}")));
        }
        if let Some(alternative) =
            self.ready.iter().find(|alternative| alternative.all.iter().all(|predicate| predicate.holds(object)))
        {
            return Verdict::Ready { note: alternative.note.clone() };
        }
        match self
            .ready
            .first()
            .and_then(|alternative| alternative.all.iter().find(|predicate| !predicate.holds(object)))
        {
            Some(unmet) => Verdict::waiting(explained(format!("waiting for {}", unmet.describe(object)))),
            None => Verdict::READY,
        }
    }
}

fn success_condition(object: &Value) -> Option<&Value> {
    SUCCESS_CONDITIONS.iter().find_map(|kind| condition(object, kind))
}

/// The verdict of the standard conditions, if the object has any.
fn by_conditions(object: &Value) -> Option<Verdict> {
    if let Some(stalled) = true_condition(object, "Stalled").filter(|found| !lags(found, object)) {
        return Some(Verdict::failed(describe_condition(stalled)));
    }
    if let Some(reconciling) = true_condition(object, "Reconciling") {
        return Some(Verdict::waiting(describe_condition(reconciling)));
    }
    let found = success_condition(object)?;
    Some(if is_true(found) { Verdict::READY } else { Verdict::waiting(describe_condition(found)) })
}

/// The parts of the status that may name the generation which they describe.
fn stamped_parts(object: &Value) -> Vec<&Value> {
    let status = &object["status"];
    let routes = items(&status["parents"]).iter().flat_map(|parent| items(&parent["conditions"]));
    let named = ["Programmed", "Accepted", "Reconciled"].iter().filter_map(|kind| condition(object, kind));
    [status].into_iter().chain(success_condition(object)).chain(named).chain(routes).collect()
}

fn names_this_generation(object: &Value) -> bool {
    stamped_parts(object).iter().any(|part| number(&part["observedGeneration"]) == Some(generation(object)))
}

/// When a manager last wrote the status, or the rest of the object, by the API server's clock.
fn last_write(object: &Value, of_status: bool) -> Option<&str> {
    let entries = items(&object["metadata"]["managedFields"]).iter();
    entries.filter(|entry| (entry["subresource"] == "status") == of_status).map(|entry| text(&entry["time"])).max()
}

impl Evaluation<'_> {
    /// Whether the status is absent, or only the default from the kind's schema.
    fn lacks_status(&self) -> bool {
        let is_default = self.context.has_status_subresource
            && last_write(self.object, false).is_some()
            && last_write(self.object, true).is_none();
        is_default || is_blank(&self.object["status"])
    }

    /// Whether a status that names no generation may predate the latest change of the object.
    pub(crate) fn may_be_outdated(&self) -> bool {
        self.context.has_status_subresource
            && generation(self.object) > 1
            && self.object["status"] == self.first["status"]
            && !names_this_generation(self.object)
            && last_write(self.object, true) <= last_write(self.object, false)
    }

    pub(crate) fn custom(&self) -> Verdict {
        let object = self.object;
        if self.lacks_status() {
            return if !self.context.has_status_subresource {
                Verdict::READY
            } else if self.is_within(STATUS_GRACE) {
                Verdict::waiting("waiting for its controller to report a status")
            } else {
                Verdict::noted("no controller has reported a status")
            };
        }
        // Without the subresource, writing the status raises the generation, so it always seems to lag.
        let is_lagging =
            self.context.has_status_subresource && stamped_parts(object).iter().any(|part| lags(part, object));
        if (is_lagging && self.is_within(LAG_GRACE)) || (self.may_be_outdated() && self.is_within(STATUS_GRACE)) {
            return Verdict::waiting("waiting for its controller to see the change");
        }
        let (group, kind) = group_and_kind(object);
        match rule_for(group, kind).map(|rule| rule.judge(object)).or_else(|| by_conditions(object)) {
            Some(Verdict::Ready { .. }) | None if is_lagging => {
                Verdict::noted("its status still describes an earlier generation")
            }
            Some(verdict) => verdict,
            // A controller that has only begun to write the status may be about to add a condition.
            None if object["status"] != self.first["status"]
                && !names_this_generation(object)
                && self.is_within(STATUS_GRACE) =>
            {
                Verdict::waiting("waiting for its controller to report a condition")
            }
            None => Verdict::READY,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_is_well_formed_and_names_its_kinds_once() {
        for rule in RULES.iter() {
            assert_eq!(rule.inert, rule.ready.is_empty() && rule.waiting.is_empty(), "{}", rule.group);
            assert!(rule.message.iter().all(|path| Path::parse(path).is_ok()), "{}", rule.group);
            assert!(rule.kinds.iter().all(|kind| std::ptr::eq(rule_for(&rule.group, kind).unwrap(), rule)));
        }
    }
}
