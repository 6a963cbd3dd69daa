//! How a manifest asks its object to rest.

use serde_json::Value;

use super::flag;
use super::words::{is_among, words};
use crate::fields::text;

const RESTS: &str = "pause paused suspend suspended stop stopped halt halted hibernate hibernated hibernating \
    hibernation shutdown sleep idle";

/// Beside one of those, these words make a name a setting for some later event, as in `stopOnFailure`.
const OCCASIONS: &str = "on after when if before pre post disable allow graceful timeout delay policy options";

/// Fields that hold the settings of other things.
const FOREIGN: &str = "template containers env config configuration values";

/// An Argo Rollout's steps are this deep in its spec.
const DEEPEST: usize = 5;

/// Whether the spec tells the controller to leave the object alone.
pub(crate) fn is_paused(object: &Value) -> bool {
    ["suspend", "suspended", "pause", "paused"].iter().any(|name| object["spec"][name] == true)
}

/// Whether the spec or an annotation asks the object to stop, hibernate, wait at a step or run nothing.
pub(crate) fn asks_to_idle(manifest: &Value) -> bool {
    let mut annotations = manifest["metadata"]["annotations"].as_object().into_iter().flatten();
    asks_within(&manifest["spec"], 0)
        || annotations.any(|(key, value)| {
            // Many annotations act by their presence, and hold a time, a count or nothing.
            let named = words(key.rsplit('/').next().unwrap_or(key));
            (names_rest(&named) && switch(value) != Some(false)) || is_among(&text(value).to_lowercase(), RESTS)
        })
}

fn asks_within(value: &Value, depth: usize) -> bool {
    match value {
        _ if depth > DEEPEST => false,
        Value::Array(list) => list.iter().any(|item| asks_within(item, depth + 1)),
        Value::Object(fields) => fields.iter().any(|(name, value)| {
            let named = words(name);
            let is_foreign = named.last().is_some_and(|last| is_among(last, FOREIGN));
            asks(&named, value, depth == 0) || (!is_foreign && asks_within(value, depth + 1))
        }),
        _ => false,
    }
}

/// Deep in a spec, a switch that is off or a count of zero is about one feature, and so counts only if `is_top`.
fn asks(named: &[String], value: &Value, is_top: bool) -> bool {
    let is = |list| matches!(named, [word] if is_among(word, list));
    let has = |list| named.iter().any(|word| is_among(word, list));
    let says = |list| words(text(value)).last().is_some_and(|word| is_among(word, list));
    match switch(value).or(switch(&value["enabled"]).filter(|_| names_rest(named))) {
        Some(true) => names_rest(named) || (is_top && is("disabled")),
        Some(false) => {
            (is_top && (is("running online active enabled") || has("power state")))
                || (has("auto") && has("promote promotion"))
        }
        None if has("state status phase strategy mode") => says(RESTS) || (is_top && says("off disabled inactive")),
        None => (is("pause") && value.is_object()) || (is_top && is("replicas instances count size") && *value == 0),
    }
}

fn names_rest(named: &[String]) -> bool {
    named.iter().any(|word| is_among(word, RESTS)) && !named.iter().any(|word| is_among(word, OCCASIONS))
}

fn switch(value: &Value) -> Option<bool> {
    let word = text(value).to_lowercase();
    flag(value).or(is_among(&word, "on yes off no").then(|| is_among(&word, "on yes")))
}
