//! Conditions, read by the sense of their type.

use std::collections::BTreeMap;

use serde_json::Value;

use super::words::{FIRST_STEPS, READY, Sense, is_among, sense, words};
use super::{Objection, Place, Reading, Scope, flag, is_good, states};
use crate::Basis;
use crate::fields::{condition_status, explain, items, join, lags, text};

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

    /// Whether the type ends in a word of `list` and is about the whole object, as `ClusterAvailable` is.
    fn is_of_whole(&self, list: &str, place: &Place) -> bool {
        let is_general =
            |word| place.leaves_whole(word) || is_among(word, "all replicas pods condition reconciliation");
        matches!(self.named.split_last(), Some((last, rest)) if is_among(last, list) && rest.iter().all(is_general))
    }

    /// Whether this says that the whole object is paused or stopped, or gives that as the reason why it is not ready.
    fn says_idle(&self, place: &Place) -> bool {
        match self.holds() {
            true => self.is_of_whole("paused suspended hibernated hibernating hibernation stopped halted", place),
            false => self.is(READY) && self.reason() == Some(Sense::Idle),
        }
    }

    /// Whether this leaves it open that the object is ready, although its type has no known sense.
    fn raises_doubt(&self) -> bool {
        let is_under_way = matches!(&self.named[..], [word] if states::is_activity(word));
        self.sense.is_none()
            && match self.holds() {
                true => is_under_way || self.reason() == Some(Sense::Bad),
                false => self.is(FIRST_STEPS) || self.reason() == Some(Sense::Busy),
            }
    }

    /// Whether this shows that the controller has come further than the first steps.
    fn shows_progress(&self) -> bool {
        match self.sense {
            None | Some(Sense::Good | Sense::Done) => self.holds() && !self.is(FIRST_STEPS),
            // Some controllers only ever report that nothing is wrong.
            Some(Sense::Bad | Sense::Lacking) => flag(&self.fields["status"]) == Some(false),
            Some(Sense::Busy) => matches!(self.reason(), Some(Sense::Good | Sense::Done)),
            Some(Sense::Idle) => false,
        }
    }

    fn speaks_against(&self) -> bool {
        let (holds, reason) = (self.holds(), self.reason());
        match self.sense {
            // Autoscalers are inactive for as long as there is no work.
            _ if self.is("active") => false,
            // Operators made with Ansible, among others, say `Running` of their own work until that has succeeded.
            _ if holds && self.is("running") && reason != Some(Sense::Done) => {
                let message = text(&self.fields["message"]);
                sense(message) == Some(Sense::Busy) || message.ends_with("reconciliation")
            }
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

impl Place<'_> {
    /// The name of the list of conditions, which a few APIs qualify, as in `clusterConditions`.
    pub(super) fn conditions_name(&self) -> &str {
        let is_list = |(name, list): &(&String, &Value)| name.ends_with("Conditions") && !latest(list).is_empty();
        let other = self.entries().find(is_list).filter(|_| self.fields["conditions"].is_null());
        other.map_or("conditions", |(name, _)| name)
    }
}

impl Reading {
    pub(super) fn read_conditions(&mut self, place: &Place, object: &Value) {
        let (listed, path) = (&place.fields[place.conditions_name()], place.path_of(place.conditions_name()));
        let mut all = latest(listed);
        if all.is_empty() {
            return self.read_log(listed, &path, place.scope);
        }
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
            self.has_good_sign |= all.iter().any(|it| is_good(&it) && !it.is("initialized initialised"));
            let working = if self.is_task { "ready" } else { "ready available healthy running programmed deployed" };
            self.has_ready_sign |= all.iter().filter(is_good).any(|it| it.is_of_whole(working, place));
        }
        self.has_progress |= place.scope <= Scope::Part && all.iter().any(Condition::shows_progress);
        // Whatever the object is for, a controller that reports on its own start will report on more.
        let has_only_begun = place.scope == Scope::Whole && !all.iter().any(Condition::shows_progress);
        for condition in &all {
            let (kind, status) = (condition.kind, condition_status(condition.fields));
            let at = if place.scope == Scope::Whole { String::new() } else { format!("{} has ", place.path) };
            let shown = join(&format!("{at}{kind}={status}"), &explain(condition.fields));
            let basis = Basis::field(&format!("the condition {kind} in {path}"));
            let is_superseded = logged.is_some_and(|good| condition.is_superseded_by(good));
            if place.scope == Scope::Whole && condition.says_idle(place) && !is_superseded {
                let test = condition.holds().then(|| format!("condition={kind}"));
                let said = if condition.holds() { kind } else { text(&condition.fields["reason"]) };
                self.note_idle(&format!("its conditions say {said}"), Basis { test, ..basis.clone() });
            }
            if has_only_begun && (condition.is("initialized initialised launched") || status == "Unknown") {
                self.object_to(
                    Scope::Doubt,
                    format!("no condition says that it is ready, only {shown}"),
                    basis.clone(),
                );
            } else if place.scope <= Scope::Part && condition.raises_doubt() && !is_superseded {
                self.object_to(Scope::Doubt, shown.clone(), basis.clone());
            }
            let is_unfinished = self.is_task && condition.is("running") && condition.holds();
            let is_minor = condition.fields["severity"] == "Info" && !condition.is_summary() && summary.is_some();
            if !(condition.speaks_against() || is_unfinished) || is_minor || is_superseded {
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
            self.objections.push(Objection {
                scope: scope.max(place.scope),
                is_final: place.scope == Scope::Whole
                    && (condition.is("stalled") || condition.named.last().is_some_and(|word| word == "terminal")),
                is_fault: [condition.sense, condition.reason()].contains(&Some(Sense::Bad)),
                text: shown,
                basis,
            });
        }
    }

    /// Reads a list of conditions that have no status. It is a log of states, of which the last counts.
    fn read_log(&mut self, listed: &Value, path: &str, scope: Scope) {
        if let Some((at, last)) = items(listed).iter().enumerate().next_back() {
            let state = ["state", "phase", "type"].iter().find_map(|name| Some((name, last[name].as_str()?)));
            state.inspect(|(name, it)| self.read_state(&format!("{path}[{at}].{name}"), it, scope.max(Scope::Part)));
        } else if listed.is_array() && scope == Scope::Part && path.ends_with("].conditions") {
            self.object_to(Scope::Past, format!("{path} is still empty"), Basis::field(path));
        }
    }
}
