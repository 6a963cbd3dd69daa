//! Operators made with kopf, which keep the progress of their handlers beside the status rather than in it.

use serde_json::Value;

use crate::fields::{is_blank, items, join, one_line, text};
use crate::{Basis, Verdict};

const FINALIZER: &str = "kopf.zalando.org/KopfFinalizerMarker";

/// Under this name kopf stores the object as it was when all of its handlers last ended.
const LAST_HANDLED: &str = "last-handled-configuration";

/// What kopf has recorded, by name. It uses annotations, `status.kopf`, or both.
fn records(object: &Value) -> impl Iterator<Item = (&str, Value)> {
    let (annotations, kopf) = (&object["metadata"]["annotations"], &object["status"]["kopf"]);
    let annotated = annotations.as_object().into_iter().flatten().filter_map(move |(key, value)| {
        let (prefix, name) = key.split_once('/')?;
        // An operator may choose a prefix of its own, which kopf then marks.
        let is_kopf = prefix.starts_with("kopf.") || annotations.get(format!("{prefix}/kopf-managed")).is_some();
        is_kopf.then_some((name, value))
    });
    let encoded = annotated.chain([(LAST_HANDLED, &kopf[LAST_HANDLED])]);
    let progress = kopf["progress"].as_object().into_iter().flatten();
    encoded
        .filter_map(|(name, value)| Some((name, serde_json::from_str(text(value)).ok()?)))
        .chain(progress.map(|(name, record)| (name.as_str(), record.clone())))
        .filter(|(_, record)| record.is_object())
}

/// Whether kopf has handled some generation of the object to the end.
pub(crate) fn has_handled(object: &Value) -> bool {
    records(object).any(|(name, _)| name == LAST_HANDLED)
}

/// Why kopf is not done with the object. `says_ready` is whether the status says that the object is ready.
pub(crate) fn unfinished(object: &Value, says_ready: bool) -> Option<(Verdict, Basis)> {
    let (handled, mut handlers): (Vec<_>, Vec<_>) = records(object).partition(|(name, _)| *name == LAST_HANDLED);
    handlers.retain(|(_, record)| ["started", "retries", "success", "failure"].iter().any(|it| !record[it].is_null()));
    let open = handlers.iter().filter(|(_, record)| record["success"] != true);
    if let Some((name, record)) = open.min_by_key(|(_, it)| (it["failure"] != true, is_blank(&it["message"]))) {
        let (name, message) = (one_line(name), one_line(text(&record["message"])));
        let verdict = match record["failure"] == true {
            true => Verdict::failed(join(&format!("its operator's handler {name} has failed for good"), &message)),
            false => Verdict::waiting(join(&format!("its operator's handler {name} has not succeeded yet"), &message)),
        };
        return Some((verdict, Basis::field("kopf's record of the handler's progress")));
    }
    let is_due = if handled.is_empty() {
        // An operator that has only timers or daemons sets the finalizer too, and never stores what it has handled.
        let is_claimed = items(&object["metadata"]["finalizers"]).iter().any(|it| it == FINALIZER);
        !handlers.is_empty() || (is_claimed && !says_ready)
    } else {
        handled.iter().all(|(_, last)| last["spec"] != object["spec"])
    };
    let waiting = Verdict::waiting("waiting for its operator's handlers to end");
    is_due.then(|| (waiting, Basis::field(&format!("kopf's {LAST_HANDLED}"))))
}
