//! Custom resources: a project's rule, or else the general reading, and the wait for a status that is due.

use std::time::Duration;

use serde_json::Value;

use crate::evaluation::Evaluation;
use crate::fields::{explain, generation, group_and_kind, is_blank, join, one_line};
use crate::projects::{Check, Outcome, ProjectRule, rule_for};
use crate::status::generation::{last_write, observed};
use crate::status::purpose::is_claimed;
use crate::status::{Reading, UNASKED, is_paused, message_in, says_nothing};
use crate::{Basis, Pause, Verdict, kopf};

/// How long a controller gets to react when nothing shows that it will. Many kinds never get a status.
pub(crate) const STATUS_GRACE: Duration = Duration::from_secs(5);

/// How long it gets when this run installs it. A controller may first have to win a leader election, which takes 15 s.
const NEW_OPERATOR_GRACE: Duration = Duration::from_secs(20);

/// How long it gets when it has missed earlier generations too, and so may not keep `observedGeneration` up at all.
const LAG_GRACE: Duration = Duration::from_secs(60);

/// Whether a controller has written the object's status. A schema's default is not one.
pub fn has_status(object: &Value) -> bool {
    let is_default = last_write(object, false).is_some() && last_write(object, true).is_none();
    !is_default && !says_nothing(&object["status"])
}

/// Whether this object is evidence that a controller will report on the readiness of others of its kind.
pub fn shows_a_report_is_due(object: &Value) -> bool {
    let status = serde_json::json!({ "status": object["status"] });
    let is_reported =
        || !is_blank(&object["status"]["conditions"]) || Reading::of(&status, None, false).speaks_of_readiness();
    kopf::has_handled(object) || (has_status(object) && is_reported())
}

impl Evaluation<'_> {
    fn may_idle(&self) -> bool {
        self.rule.declared.pause >= Pause::Idle
    }

    fn lacks_status(&self) -> bool {
        if self.context.has_status_subresource {
            !has_status(self.object)
        } else {
            says_nothing(&self.object["status"])
        }
    }

    fn names_this_generation(&self) -> bool {
        observed(self.object).is_some_and(|(observed, _)| observed == generation(self.object))
    }

    /// Whether a status that names no generation may predate the latest change of the object.
    pub(crate) fn may_be_outdated(&self) -> bool {
        self.context.has_status_subresource
            && generation(self.object) > 1
            && self.object["status"] == self.first["status"]
            && !self.names_this_generation()
            && last_write(self.object, true) <= last_write(self.object, false)
    }

    fn waiting_by(&self, basis: Basis, status: impl Into<String>) -> Verdict {
        self.go_by(basis);
        Verdict::waiting(status)
    }

    pub(crate) fn custom(&self) -> Verdict {
        let (object, (group, kind)) = (self.object, group_and_kind(self.object));
        let rule = rule_for(group, kind).filter(|_| !self.context.ignores_project_rules);
        let check = rule.and_then(|rule| rule.first_check(object));
        if let Some(check) = check.filter(|check| check.reads_spec()) {
            return self.by_check(check);
        }
        if is_paused(object) {
            return match self.rule.declared.pause {
                Pause::Paused => Verdict::noted("it is paused"),
                _ => self.waiting_by(Basis::field("the pause in its spec"), format!("it is paused, {UNASKED}")),
            };
        }
        let reading = Reading::of(object, self.context.definition, self.may_idle());
        if let Some((verdict, basis)) = kopf::unfinished(object, reading.says_ready()) {
            self.go_by(basis);
            return verdict;
        }
        if self.lacks_status() {
            return self.without_status(rule, reading);
        }
        // Without the subresource, writing the status raises the generation, so it always seems to lag.
        let lag =
            observed(object).filter(|(seen, _)| self.context.has_status_subresource && *seen < generation(object));
        let unseen = "waiting for its controller to see the change";
        if let Some((seen, field)) = &lag {
            let is_silent = last_write(object, true) < last_write(object, false);
            if *seen + 1 == generation(object) || is_silent || self.is_within(LAG_GRACE) {
                // Some controllers record a generation only once it has succeeded, and say why it has not.
                let complaint = reading.objection(object).map(|objection| objection.text).unwrap_or_default();
                return self.waiting_by(Basis::field(field), join(unseen, &complaint));
            }
        } else if self.may_be_outdated() && self.is_within(STATUS_GRACE) {
            return Verdict::waiting(unseen);
        }
        match check.map_or_else(|| self.by_reading(reading), |check| self.by_check(check)) {
            Verdict::Ready { .. } if lag.is_some() => {
                Verdict::noted("its status still describes an earlier generation")
            }
            verdict => verdict,
        }
    }

    fn by_check(&self, check: &Check) -> Verdict {
        let value = check.value(self.object).unwrap_or(&Value::Null);
        let shown = match value {
            Value::String(text) => one_line(text),
            Value::Bool(_) | Value::Number(_) => value.to_string(),
            _ => String::new(),
        };
        let headline = match (check.say.as_str(), shown.as_str()) {
            ("", "") => format!("waiting for {}", check.field),
            ("", shown) => format!("{} is {shown}", check.field),
            (said, _) => said.into(),
        };
        let message = Some(explain(value)).filter(|own| !own.is_empty());
        let text = join(&headline, &message.unwrap_or_else(|| message_in(&self.object["status"])));
        let ready = Verdict::Ready { note: Some(check.say.clone()).filter(|note| !note.is_empty()) };
        let basis = Basis::field(&check.field);
        match check.then {
            Outcome::Ready => ready,
            Outcome::Idle if self.may_idle() => ready,
            Outcome::Idle => self.waiting_by(Basis::value(&check.field, &shown), format!("{headline}, {UNASKED}")),
            Outcome::Waiting => self.waiting_by(basis, text),
            Outcome::Failed => {
                self.go_by(basis);
                Verdict::failed(text)
            }
        }
    }

    fn by_reading(&self, reading: Reading) -> Verdict {
        let (is_idle, has_good_sign) = (reading.is_idle(), reading.has_good_sign);
        match reading.objection(self.object) {
            Some(objection) => {
                self.go_by(objection.basis);
                if objection.is_final { Verdict::failed(objection.text) } else { Verdict::waiting(objection.text) }
            }
            None if is_idle => Verdict::noted("it is paused or stopped"),
            // A controller that has only begun to write the status may be about to add more.
            None if !has_good_sign
                && self.object["status"] != self.first["status"]
                && !self.names_this_generation()
                && self.is_within(STATUS_GRACE) =>
            {
                Verdict::waiting("waiting for its controller to report a condition")
            }
            None => Verdict::READY,
        }
    }

    fn without_status(&self, rule: Option<&ProjectRule>, reading: Reading) -> Verdict {
        let (context, silence) = (self.context, "waiting for its controller to report a status");
        if context.definition.is_some_and(|definition| !definition.admits_status) {
            return Verdict::READY;
        }
        let column = context.definition.and_then(|definition| definition.awaited_column());
        let is_scaled_to_zero = self.object["spec"]["replicas"] == 0 && !is_blank(&self.object["status"]);
        // Once kopf has ended its handlers, a status is no longer the only sign that the operator has answered.
        let is_answered = kopf::has_handled(self.object);
        let can_report =
            context.definition.map_or(context.has_status_subresource, |it| it.names_readiness == Some(true));
        let purpose = reading.purpose.filter(|_| context.has_status_subresource && !self.may_idle());
        let evidence = match (column, purpose) {
            _ if is_scaled_to_zero => None,
            _ if rule.is_some_and(ProjectRule::promises_status) => Some("this kind is known to get one".into()),
            (Some((name, field)), _) => Some(format!("its CRD has a {name} column for {field}")),
            _ if is_answered => None,
            _ if context.do_others_have_status => Some("other objects of its kind have one".into()),
            (_, Some(purpose)) => Some(purpose.describe().into()),
            _ if can_report && is_claimed(self.object) => Some("a controller has put its finalizer on it".into()),
            _ => reading.objection(self.object).map(|default| format!("until then {}", default.text)),
        };
        let grace = if context.is_operator_new && !is_answered { NEW_OPERATOR_GRACE } else { STATUS_GRACE };
        match evidence {
            Some(evidence) => {
                self.waiting_by(Basis::field("the absence of a status"), format!("{silence}, as {evidence}"))
            }
            // Operators made with kopf often do without the subresource, and need a moment to leave their first mark.
            None if !context.has_status_subresource => {
                let may_answer = context.definition.is_some() && !is_answered && self.is_within(STATUS_GRACE);
                if may_answer { Verdict::waiting(silence) } else { Verdict::READY }
            }
            None if self.is_within(grace) => Verdict::waiting(silence),
            None if is_answered => Verdict::READY,
            None => Verdict::noted("no controller has reported a status"),
        }
    }
}
