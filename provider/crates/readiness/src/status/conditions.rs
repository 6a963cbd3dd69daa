//! Conditions, read by the sense of their type.

use std::collections::BTreeMap;

use serde_json::Value;

use super::words::{READY, Sense, is_among, sense, words};
use super::{Objection, Place, Reading, Scope, flag, is_good, states};
use crate::Basis;
use crate::fields::{condition_status, explain, join, lags, text};

pub(super) struct Condition<'a> {
    kind: &'a str,
    pub(super) fields: &'a Value,
    position: usize,
    /// The words of the type, without a domain before it.
    named: Vec<String>,
    sense: Option<Sense>,
}

/// The latest condition of each type, in order. Some controllers keep a history, and a few a map.
pub(super) fn latest(conditions: &Value) -> Vec<Condition<'_>> {
    let listed: Vec<(&str, &Value)> = match conditions {
        Value::Array(list) => list.iter().map(|fields| (text(&fields["type"]), fields)).collect(),
        Value::Object(map) => map.iter().map(|(kind, fields)| (kind.as_str(), fields)).collect(),
        _ => Vec::new(),
    };
    let mut by_kind = BTreeMap::<&str, Condition>::new();
    for (position, (kind, fields)) in listed.into_iter().enumerate() {
        let name = kind.rsplit('/').next().unwrap_or(kind);
        let condition = Condition { kind, fields, position, named: words(name), sense: sense(name) };
        let is_latest = by_kind.get(kind).is_none_or(|known| known.time() <= condition.time());
        if is_latest && !condition_status(fields).is_empty() {
            by_kind.insert(kind, condition);
        }
    }
    let mut all: Vec<_> = by_kind.into_values().collect();
    all.sort_by_key(|condition| (!condition.is("ready"), condition.position));
    all
}

impl Condition<'_> {
    /// Whether the type is a single word of `list`, and so speaks of the whole object.
    pub(super) fn is(&self, list: &str) -> bool {
        matches!(&self.named[..], [word] if is_among(word, list))
    }

    fn time(&self) -> &str {
        text(&self.fields["lastTransitionTime"])
    }

    fn holds(&self) -> bool {
        flag(&self.fields["status"]).unwrap_or_else(|| is_good(text(&self.fields["status"])))
    }

    fn reason(&self) -> Option<Sense> {
        sense(text(&self.fields["reason"]))
    }

    fn is_summary(&self) -> bool {
        self.is("ready succeeded successful complete completed finished")
    }

    fn speaks_against(&self) -> bool {
        let (holds, reason) = (self.holds(), self.reason());
        match self.sense {
            // Autoscalers are inactive for as long as there is no work.
            _ if self.is("active") => false,
            // A task is complete also when it has failed.
            Some(Sense::Done) if holds => reason == Some(Sense::Bad),
            Some(Sense::Good | Sense::Done) => !holds && (self.is(READY) || reason != Some(Sense::Idle)),
            Some(Sense::Bad | Sense::Lacking) => holds,
            // As on a Deployment, `Progressing` may stay true once all is done, and turn false on giving up.
            Some(Sense::Busy) if holds => {
                let is_step =
                    words(text(&self.fields["reason"])).last().is_some_and(|last| is_among(last, "created updated"));
                !self.is("progressing") || is_step || !matches!(reason, Some(Sense::Good | Sense::Done))
            }
            Some(Sense::Busy) => {
                reason == Some(Sense::Bad) || (self.is("progressing") && self.fields["status"] == "Unknown")
            }
            Some(Sense::Idle) => false,
            None => !holds && reason == Some(Sense::Bad),
        }
    }

    /// Whether this is an earlier entry of a log in which conditions never turn false.
    fn is_superseded_by(&self, good: &Condition) -> bool {
        let is_older = !self.time().is_empty() && self.time() < good.time();
        let denies_it = self.named.last() == good.named.last();
        (is_older && !self.is("degraded stalled"))
            || (denies_it && self.time() == good.time() && self.position < good.position)
    }
}

impl Reading {
    pub(super) fn read_conditions(&mut self, place: &Place, object: &Value) {
        let mut all = latest(&place.fields["conditions"]);
        // Whether the status as a whole is out of date has been asked before.
        all.retain(|condition| !lags(condition.fields, object) || (place.scope == Scope::Whole && condition.is(READY)));
        // Nothing is available of an object that is scaled to zero.
        all.retain(|condition| !(condition.is("available") && object["spec"]["replicas"] == 0));
        let is_good =
            |it: &&Condition| matches!(it.sense, Some(Sense::Good | Sense::Done)) && it.holds() && !it.speaks_against();
        let summary = all.iter().filter(is_good).find(|condition| condition.is_summary());
        let last_good = all
            .iter()
            .filter(is_good)
            .filter(|it| it.named.len() == 1 && !it.is("available"))
            .max_by_key(|it| it.time());
        let logged = summary.or(last_good).filter(|_| all.iter().all(Condition::holds));
        if place.scope == Scope::Whole {
            self.has_good_summary |= summary.is_some();
            self.has_good_sign |= all.iter().any(|condition| is_good(&condition));
            self.is_idle |= all.iter().any(|condition| {
                condition.sense == Some(Sense::Idle) && condition.holds() && !condition.named.contains(&"no".into())
            });
        }
        for condition in &all {
            let is_unfinished = self.is_task && condition.is("running") && condition.holds();
            let is_minor =
                text(&condition.fields["severity"]) == "Info" && !condition.is_summary() && summary.is_some();
            if !(condition.speaks_against() || is_unfinished)
                || is_minor
                || logged.is_some_and(|good| condition.is_superseded_by(good))
            {
                continue;
            }
            // A missing good sign about a part is the summary's business. Trouble and work are the whole object's.
            let is_of_whole = condition.is(READY) || (condition.holds() && !is_unfinished);
            let scope = match is_of_whole {
                _ if states::is_past(&condition.named) => Scope::Past,
                true => Scope::Whole,
                false if summary.is_some() => continue,
                false => Scope::Part,
            };
            let (kind, status) = (condition.kind, condition_status(condition.fields));
            let (at, test) = match place.scope {
                Scope::Whole => (String::new(), Some(format!("condition={kind}={status}"))),
                _ => (format!("{} has ", place.path), None),
            };
            self.objections.push(Objection {
                scope: scope.max(place.scope),
                is_final: place.scope == Scope::Whole
                    && (condition.is("stalled") || condition.named.last().is_some_and(|word| word == "terminal")),
                text: join(&format!("{at}{kind}={status}"), &explain(condition.fields)),
                basis: Basis { field: format!("the condition {kind} in {}.conditions", place.path), test },
            });
        }
    }
}
