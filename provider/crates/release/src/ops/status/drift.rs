//! Which fields of an object were changed in the cluster, by whom and when.

use davit_plan::model::drift::{Tolerance, drift};
use davit_plan::model::key::items;
use davit_plan::model::managers::{FIELD_MANAGER, Manager};
use davit_plan::model::object::Object;
use davit_plan::model::selector::shown_paths;
use serde_json::Value;

use super::look::Look;
use super::row::FieldChange;
use super::survey::Survey;
use crate::ops::observe::{can_drift, last_apply};

impl Look {
    /// The fields, and their authors. A field that was removed has none.
    pub(super) async fn drift(
        &self,
        survey: &Survey<'_>,
        object: &Object,
        live: &Value,
    ) -> (Vec<String>, Vec<FieldChange>) {
        let (record, mut fields, mut changes) = (self.stored.record(), Vec::new(), Vec::new());
        let last = last_apply(record, &object.key);
        if !can_drift(object, &last, &record.digest_key) {
            return (fields, changes);
        }
        let tolerance = Tolerance {
            ignored: record.settings.ignored_fields(&object.key),
            scaling: survey.scaling(object, live).await,
        };
        for difference in drift(&object.manifest.value, live, &last.baseline, &record.digest_key, &tolerance) {
            let field = self.scrubber.text(&shown_paths(&object.manifest, [&*difference.pointer]).concat());
            for manager in difference.managers.iter().filter(|manager| manager.name != FIELD_MANAGER) {
                let (time, manager) = (last_write(live, manager), self.scrubber.text(&manager.name));
                let change = FieldChange { field: field.clone(), manager, time };
                changes.extend(Some(change).filter(|change| !changes.contains(change)));
            }
            fields.push(field);
        }
        fields.dedup();
        (fields, changes)
    }
}

fn last_write(live: &Value, manager: &Manager) -> Option<String> {
    let entries = items(live, "/metadata/managedFields").iter();
    let own = entries.filter(|entry| Manager::of(entry) == *manager && entry["subresource"] != "status");
    own.filter_map(|entry| entry["time"].as_str()).max().map(String::from)
}
