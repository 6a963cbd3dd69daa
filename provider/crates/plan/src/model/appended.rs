//! Entries that a controller adds to a list which the server treats as one value, such as an account's pull secrets.
//!
//! Whoever writes such a list writes all of it, so an apply has to carry the controller's entries along.

use serde_json::Value;

use crate::model::drift::{Baseline, Difference, differences, extra_entries, insert, is_by_controller};
use crate::model::named_path::{NamedPath, is_within};

#[derive(Clone)]
pub struct Appended {
    list: NamedPath,
    entries: Vec<Value>,
}

/// What controllers have added to the lists of the manifest that was last `sent`. `baseline` is of that apply, and
/// knows the entries that it carried along.
pub fn appended(sent: &Value, live: &Value, baseline: &Baseline, digest_key: &str) -> Vec<Appended> {
    let found =
        differences(sent, live).into_iter().filter(|it| is_by_controller(sent, it) || baseline.accepts(it, digest_key));
    let appended = |Difference { pointer, live, .. }| {
        let mut entries = extra_entries(sent.pointer(&pointer)?, live.as_ref())?;
        // Admission adds its own again for as long as it has cause to.
        entries.retain(|entry| !baseline.is_admitted(entry, digest_key));
        Some(Appended { list: NamedPath::of(sent, &pointer)?, entries }).filter(|it| !it.entries.is_empty())
    };
    found.filter_map(appended).collect()
}

impl Appended {
    pub fn holds(&self, entry: &Value) -> bool {
        self.entries.contains(entry)
    }

    /// Adds the entries to the list in `body`, also if the chart no longer has the list.
    pub fn add_to(&self, body: &mut Value) {
        let Some(pointer) = self.list.pointer_in(body) else { return };
        let mut list = body.pointer(&pointer).and_then(Value::as_array).cloned().unwrap_or_default();
        let is_new = |entry: &&Value| {
            !list.iter().any(|own| is_within(own, entry) || (own["name"].is_string() && own["name"] == entry["name"]))
        };
        let new: Vec<_> = self.entries.iter().filter(is_new).cloned().collect();
        list.extend(new);
        insert(body, &pointer, list.into());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_apply_carries_a_controllers_entries_and_no_others() {
        let with = |names: &str| match names {
            "" => json!({}),
            _ => json!({"list": names.chars().map(|name| json!({"name": name})).collect::<Vec<_>>()}),
        };
        // The list as it was sent, as it is live, who wrote that, whether the last apply left it so, the chart's new
        // list, and the list to send.
        let table = [
            ("a", "ax", "openshift", false, "a", "ax"),
            ("a", "xa", "openshift", false, "b", "bx"),
            ("ab", "abx", "openshift", false, "a", "ax"),
            ("a", "ax", "openshift", false, "", "x"),
            ("a", "ax", "openshift", false, "xa", "xa"),
            ("a", "ax", "davit", true, "b", "bx"),
            ("a", "ax", "admission", true, "b", "b"),
            ("a", "ax", "helm", false, "a", "a"),
            ("a", "ax", "kubectl-edit", false, "a", "a"),
            ("ab", "axy", "openshift", false, "ab", "ab"),
        ];
        for (sent, now, manager, was_carried, new, expected) in table {
            let (mut live, mut body) = (with(now), with(new));
            live["metadata"]["managedFields"] = json!([{"manager": manager, "fieldsV1": {"f:list": {}}}]);
            let mut baseline = if was_carried { Baseline::of(&with(sent), &live, "key") } else { Baseline::default() };
            baseline.note_admitted(&with(sent), &live, "key", |_| manager != "admission");
            appended(&with(sent), &live, &baseline, "key").iter().for_each(|it| it.add_to(&mut body));
            assert_eq!(body, with(expected), "{sent} is {now} by {manager}, and becomes {new}");
        }
    }
}
