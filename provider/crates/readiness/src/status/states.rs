//! Single fields: words for a phase, state or health, flags, and errors.

use super::words::{READY, Sense, is_among, sense, words};
use super::{Place, Reading, Scope, flag, says_nothing};
use crate::Basis;
use crate::fields::{join, one_line, text};

/// The last word of the name of a field that holds a state.
pub(super) const STATE_NAMES: &str = "phase state status health result";

/// Words before those that still leave the field about the whole object.
const WHOLE: &str = "current overall cluster printable display lifecycle health sync ready readiness app application";

/// Words in a field's name which say that it holds a wish.
const WISHES: &str = "desired target expected requested next previous prev";

/// States in -ing that last for as long as all is well.
const LASTING: &str = "watching listening monitoring streaming working accepting forwarding replicating tracking enforcing \
    mirroring polling scanning observing protecting existing leading following sleeping";

pub(super) fn is_past(named: &[String]) -> bool {
    named.iter().any(|word| is_among(word, "last latest recent"))
}

/// The sense of a state's value. More can be guessed here than from a condition's type, which is often a mere noun.
fn sense_of_state(value: &str) -> Option<Sense> {
    let all = words(value);
    let has = |list| all.iter().any(|word| is_among(word, list));
    let is_activity = |word: &String| word.len() > 5 && word.ends_with("ing") && !is_among(word, LASTING);
    match sense(value) {
        _ if has("warn warning") => Some(Sense::Bad),
        None if flag(&value.into()) == Some(false) => Some(Sense::Lacking),
        None if all.iter().any(is_activity) => Some(Sense::Busy),
        found => found,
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
            let is_of_whole = qualifiers.iter().all(|word| is_among(word, WHOLE) || place.kind.contains(word));
            let scope = place.scope.max(match is_of_whole {
                _ if is_past(&named) => Scope::Past,
                true => Scope::Whole,
                false => Scope::Part,
            });
            if let Some(state) = value.as_str().filter(|_| is_among(last, STATE_NAMES)) {
                self.read_state(&path, state, scope);
            } else if let Some(is_set) = flag(value) {
                self.read_flag(&path, name, is_set, scope);
            } else if is_error(&named) && !value.is_number() && !says_nothing(value) {
                let first = value.get(0).unwrap_or(value);
                let message = one_line(first.as_str().unwrap_or(text(&first["message"])));
                self.object_to(Scope::Past, join(&format!("{path} is set"), &message), Basis::field(&path));
            } else if name == "reason" && sense(text(value)) == Some(Sense::Bad) {
                self.read_state(&path, text(value), Scope::Past);
            }
        }
    }

    pub(super) fn read_state(&mut self, path: &str, value: &str, scope: Scope) {
        let is_whole = scope == Scope::Whole;
        let scope = match sense_of_state(value) {
            Some(Sense::Good) if is_whole && self.is_task && words(value).iter().any(|word| word == "running") => scope,
            Some(good @ (Sense::Good | Sense::Done)) => {
                self.has_good_sign |= is_whole;
                self.has_good_summary |= is_whole && good == Sense::Done;
                return;
            }
            Some(Sense::Idle) => return self.is_idle |= is_whole,
            Some(Sense::Busy | Sense::Bad | Sense::Lacking) => scope,
            // Controllers have a word for success, and whole sentences for what keeps them from it.
            None if is_whole && (value.split(' ').count() > 3 || value.eq_ignore_ascii_case("unknown")) => Scope::Past,
            None => return,
        };
        self.object_to(scope, format!("{path} is {}", one_line(value)), Basis::value(path, value));
    }

    pub(super) fn read_flag(&mut self, path: &str, name: &str, is_set: bool, scope: Scope) {
        let named = words(name);
        let tells_readiness = named.iter().any(|word| is_among(word, READY));
        let is_against = match sense(name) {
            Some(Sense::Good | Sense::Done) if tells_readiness || scope == Scope::Whole => {
                self.has_good_sign |= is_set && tells_readiness && scope == Scope::Whole;
                !is_set && !named.iter().any(|word| is_among(word, "active updated"))
            }
            Some(Sense::Bad | Sense::Lacking | Sense::Busy) => is_set && path.matches('.').count() == 1,
            _ => false,
        };
        if is_against {
            // `running: false` is also what a task says once it is over.
            let scope = if tells_readiness || is_set { scope } else { Scope::Past };
            self.object_to(scope, format!("{path} is {is_set}"), Basis::value(path, &is_set.to_string()));
        }
    }
}

/// Whether a field of this name holds an error's text.
fn is_error(named: &[String]) -> bool {
    let mut telling = named.iter().rev().skip_while(|word| is_among(word, "message msg reason details"));
    telling.next().is_some_and(|word| is_among(word, "error errors err failure"))
}
