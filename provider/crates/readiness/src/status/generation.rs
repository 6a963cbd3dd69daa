//! Which generation of an object its status describes.

use serde_json::Value;

use super::conditions::latest;
use super::words::{is_among, words};
use crate::fields::{items, lags, number, text};

/// Words before `Generation` in the name of a field that holds the generation of the object itself.
const STAMPS: &str = "last observed reconciled applied synced processed evaluated handled";

/// The generation that the status describes, and the field that says so. `None` if it does not say.
pub(crate) fn observed(object: &Value) -> Option<(i64, String)> {
    let status = &object["status"];
    let stamp = |part: &Value| number(&part["observedGeneration"]).filter(|stamp| *stamp > 0);
    let is_stamp = |name: &str| {
        let named = words(name);
        matches!(named.split_last(), Some((last, rest)) if last == "generation" && !rest.is_empty()
            && rest.iter().all(|word| is_among(word, STAMPS)))
    };
    let fields = status.as_object().into_iter().flatten().filter(|(name, _)| is_stamp(name));
    let own =
        fields.filter_map(|(name, value)| Some((number(value).filter(|it| *it > 0)?, format!("status.{name}")))).max();
    let conditions = latest(&status["conditions"]);
    let in_conditions = |stamp| (stamp, "observedGeneration in status.conditions".to_owned());
    let summaries = ["ready", "available", "programmed", "healthy", "synced", "reconciled"];
    let summary = summaries.iter().find_map(|kind| conditions.iter().find(|condition| condition.is(kind)));
    let summary = summary.and_then(|summary| stamp(summary.fields)).map(in_conditions);
    // Other conditions are often left as they were for as long as they hold, so the newest of them counts.
    let parts = status.as_object().into_iter().flat_map(|fields| fields.values()).flat_map(items);
    let nested = parts.flat_map(|part| items(&part["conditions"]));
    let others =
        || conditions.iter().map(|it| it.fields).filter_map(stamp).max().or_else(|| nested.filter_map(stamp).max());
    own.into_iter().chain(summary).min().or_else(|| others().map(in_conditions))
}

/// Whether `part` is by a controller that has written none of `parts` for the present generation. Where each controller
/// writes its own entries, one may be ahead of another.
pub(super) fn is_behind(part: &Value, parts: &[Value], object: &Value) -> bool {
    let is_old = |part: &Value| {
        let conditions = items(&part["conditions"]);
        !conditions.is_empty() && conditions.iter().all(|condition| lags(condition, object))
    };
    let controller = &part["controllerName"];
    controller.is_string() && is_old(part) && parts.iter().filter(|it| it["controllerName"] == *controller).all(is_old)
}

/// When a manager last wrote the status, or the rest of the object, by the API server's clock.
pub(crate) fn last_write(object: &Value, of_status: bool) -> Option<&str> {
    let entries = items(&object["metadata"]["managedFields"]).iter();
    // Before Kubernetes 1.22 an entry does not name its subresource.
    let is_of_status = |entry: &Value| entry["subresource"] == "status" || entry["fieldsV1"]["f:status"].is_object();
    entries.filter(|entry| is_of_status(entry) == of_status).map(|entry| text(&entry["time"])).max()
}
