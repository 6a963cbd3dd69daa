//! Single fields: words for a phase, state or health, flags, and errors.

use serde_json::Value;

use super::words::{FIRST_STEPS, READY, Sense, is_among, sense, words};
use super::{Place, Reading, Scope, flag, says_nothing};
use crate::Basis;
use crate::fields::{is_blank, items, join, one_line, text};

/// The last word of the name of a field that holds a state.
pub(super) const STATE_NAMES: &str = "phase state status health result stage compliant compliance";

/// Words in a field's name which say that it holds a wish.
const WISHES: &str = "desired target expected requested next previous prev";

/// States in -ing that last for as long as all is well.
const LASTING: &str = "watching listening monitoring streaming working accepting forwarding replicating tracking \
    enforcing mirroring polling scanning observing protecting existing leading following sleeping logging tracing \
    routing alerting networking";

/// Good as a state, although as the type of a condition they may be false while all is well.
const SETTLED: &str = "enabled started processed pass latest prepared claimed allocated assigned mounted propagated \
    distributed exists present alive managed scheduled launched primary secondary leader follower standby steady \
    nominal uploaded imported exported restored replicated granted signed generated stored discovered detached";

/// Bad as a state, although harmless in the type of a condition such as `DeadLetterSinkResolved`.
const ENDED: &str = "warn warning dead terminated deleted removed gone";

/// Good states which say that the controller has done its part, and not that the object works.
const PAPERWORK: &str = "valid configured synced synchronized reconciled applied resolved processed";

pub(super) fn is_past(named: &[String]) -> bool {
    named.iter().any(|word| is_among(word, "last latest recent"))
}

/// Whether a word that has no known sense looks like work under way.
pub(super) fn is_activity(word: &str) -> bool {
    word.len() > 5 && word.ends_with("ing") && !is_among(word, LASTING)
}

/// The sense of a state's value. More can be told here than from a condition's type, which is often a mere noun.
fn sense_of_state(value: &str) -> Option<Sense> {
    let all = words(value);
    let has = |list| all.iter().any(|word| is_among(word, list));
    match (sense(value), flag(&value.into())) {
        (None | Some(Sense::Good | Sense::Done), _) if has(ENDED) => Some(Sense::Bad),
        (None, Some(is_set)) => Some(if is_set { Sense::Good } else { Sense::Lacking }),
        (None, _) if all.iter().any(|word| is_activity(word)) => None,
        // Controllers have a word for success, and whole sentences for what keeps them from it.
        (None, _) if all.len() <= 3 && (has(SETTLED) || has(LASTING)) => Some(Sense::Good),
        (found, _) => found,
    }
}

impl Reading {
    pub(super) fn read_fields(&mut self, place: &Place) {
        for (name, value) in place.entries() {
            let (named, path) = (words(name), place.path_of(name));
            let Some((last, qualifiers)) = named.split_last() else { continue };
            if qualifiers.iter().any(|word| is_among(word, WISHES)) {
                continue;
            }
            let is_of_whole = qualifiers.iter().all(|word| place.leaves_whole(word));
            let scope = place.scope.max(match is_of_whole {
                _ if is_past(&named) => Scope::Past,
                true => Scope::Whole,
                false => Scope::Part,
            });
            if let Some(state) = value.as_str().filter(|_| is_among(last, STATE_NAMES)) {
                self.read_state(&path, state, scope);
            } else if value.is_object() && (is_among(last, STATE_NAMES) || is_among(last, "phases states statuses")) {
                self.read_map_of_states(&Place { fields: value, path, scope, ..*place });
            } else if value.is_boolean() && is_among(last, STATE_NAMES) && scope == Scope::Whole {
                self.read_state(&path, &value.to_string(), scope);
            } else if let Some(is_set) = flag(value) {
                self.read_flag(&path, name, is_set, scope);
            } else if is_error(&named) && !value.is_number() && !says_nothing(value) {
                let first = value.get(0).unwrap_or(value);
                let message = one_line(first.as_str().unwrap_or(text(&first["message"])));
                self.find_fault(Scope::Past, join(&format!("{path} is set"), &message), Basis::field(&path));
            } else if is_among(&named[0], "failed unready unhealthy unavailable") && !items(value).is_empty() {
                self.object_to(Scope::Past, format!("{path} is not empty"), Basis::field(&path));
            } else if (name == "reason" || (name == "message" && place.scope == Scope::Whole))
                && sense(text(value)) == Some(Sense::Bad)
            {
                self.find_fault(Scope::Past, format!("{path}: {}", one_line(text(value))), Basis::field(&path));
            } else if is_among(&named[0], "completion completed finished") && !is_blank(value) {
                self.has_progress |= self.is_task && scope == Scope::Part && value.is_string();
            }
        }
    }

    /// Reads a state that is wrapped with its details, or the states of several parts by their names.
    fn read_map_of_states(&mut self, map: &Place) {
        let is_state = |value: &Value| words(text(value)).len() <= 2 && sense_of_state(text(value)).is_some();
        let is_of_parts = map.entries().all(|(_, value)| is_state(value));
        for (name, value) in map.entries() {
            if is_among(name, STATE_NAMES) && map.scope == Scope::Whole {
                self.read_state(&map.path_of(name), text(value), Scope::Whole);
            } else if is_of_parts {
                self.read_state(&map.path_of(name), text(value), map.scope.max(Scope::Part));
            }
        }
    }

    pub(super) fn read_state(&mut self, path: &str, value: &str, scope: Scope) {
        let (is_whole, all) = (scope == Scope::Whole, words(value));
        let has = |list| all.iter().any(|word| is_among(word, list));
        let (text, field) = (format!("{path} is {}", one_line(value)), Basis::field(path));
        match sense_of_state(value) {
            Some(Sense::Good) if is_whole && self.is_task && has("running started") => {
                self.object_to(scope, text, field)
            }
            // As a state, `Initialized` is where some controllers come to rest.
            Some(Sense::Good) if all.len() == 1 && has(FIRST_STEPS) && !has("initialized initialised") => {
                self.has_good_sign |= is_whole;
            }
            Some(good @ (Sense::Good | Sense::Done)) => {
                self.has_progress |= scope <= Scope::Part;
                self.has_good_sign |= is_whole;
                self.has_ready_state |= is_whole && !has(FIRST_STEPS) && !has(PAPERWORK);
                self.has_good_summary |= is_whole && good == Sense::Done;
            }
            Some(Sense::Idle) if is_whole => self.note_idle(&text, Basis::value(path, value)),
            Some(Sense::Idle) => {}
            Some(Sense::Bad) => self.find_fault(scope, text, field),
            Some(Sense::Busy | Sense::Lacking) => self.object_to(scope, text, field),
            None if all.iter().any(|word| is_activity(word)) => self.object_to(scope, text, Basis::value(path, value)),
            None if has("unknown") && scope <= Scope::Part => self.object_to(Scope::Doubt, text, field),
            // A number or a time is no word for a state.
            None if is_whole && all.first().is_some_and(|word| word.starts_with(char::is_alphabetic)) => {
                let text = format!("{text}, which davit does not know to mean ready");
                self.object_to(Scope::Doubt, text, Basis::value(path, value));
            }
            None => {}
        }
    }

    pub(super) fn read_flag(&mut self, path: &str, name: &str, is_set: bool, scope: Scope) {
        let (named, text) = (words(name), format!("{path} is {is_set}"));
        let has = |list| named.iter().any(|word| is_among(word, list));
        let (tells_readiness, is_whole) = (has(READY), scope == Scope::Whole);
        let is_top = path.matches('.').count() == 1;
        match sense(name) {
            Some(Sense::Good | Sense::Done) if is_set => {
                self.has_progress |= scope <= Scope::Part && !has(FIRST_STEPS);
                self.has_good_sign |= tells_readiness && is_whole;
                self.has_ready_state |= is_whole && has("ready available healthy");
            }
            Some(Sense::Good | Sense::Done) if (tells_readiness || is_whole) && !has("active updated") => {
                // `running: false` is also what a task says once it is over.
                self.object_to(if tells_readiness { scope } else { Scope::Past }, text, Basis::field(path));
            }
            Some(Sense::Bad) if is_set && is_top => self.find_fault(scope, text, Basis::field(path)),
            Some(Sense::Lacking | Sense::Busy) if is_set && is_top => self.object_to(scope, text, Basis::field(path)),
            Some(Sense::Idle) if is_set && is_whole => self.note_idle(&text, Basis::value(path, "true")),
            _ => {}
        }
    }
}

/// Whether a field of this name holds an error's text.
fn is_error(named: &[String]) -> bool {
    let mut telling = named.iter().rev().skip_while(|word| is_among(word, "message msg reason details"));
    telling.next().is_some_and(|word| is_among(word, "error errors err failure"))
}
