//! Reads and rewrites `metadata.managedFields`.

use davit_cluster::FIELD_MANAGER;
use serde_json::{Value, json};

use crate::object::{items, text};

/// One who wrote fields of an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Manager {
    pub name: String,
    /// Whether it wrote through the `scale` subresource, as autoscalers do.
    pub scales: bool,
}

impl Manager {
    /// Whether this is a tool that people edit objects with by hand.
    pub fn is_person(&self) -> bool {
        let tools = ["kubectl", "k9s", "lens", "dashboard", "Mozilla", "node-fetch", "curl"];
        self.name == "oc" || tools.iter().any(|tool| self.name.starts_with(tool))
    }

    /// Whether this is davit, or a tool that installs charts and whose fields davit takes over.
    pub fn is_installer(&self) -> bool {
        let tools = ["helm", "terraform-provider-helm", "pulumi-kubernetes", "pulumi-resource-kubernetes"];
        self.name == FIELD_MANAGER || tools.iter().any(|tool| self.name.starts_with(tool))
    }

    fn of(entry: &Value) -> Self {
        Self { name: text(entry, "/manager").into(), scales: text(entry, "/subresource") == "scale" }
    }
}

pub fn field_sets(live: &Value) -> Vec<(Manager, &Value)> {
    items(live, "/metadata/managedFields").iter().map(|entry| (Manager::of(entry), &entry["fieldsV1"])).collect()
}

/// New `managedFields` in which davit's apply owns what earlier installers wrote, or `None` if there is nothing to move.
///
/// Apply removes a field that the chart dropped only when no other manager holds it.
pub fn taken_over(live: &Value) -> Option<Value> {
    let entries = items(live, "/metadata/managedFields");
    let is_ours = |entry: &Value| entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply";
    let is_inherited = |entry: &Value| {
        // Programs that embed Helm write under their own name, but stamp the same annotation.
        let stamped = &entry["fieldsV1"]["f:metadata"]["f:annotations"]["f:meta.helm.sh/release-name"];
        text(entry, "/subresource").is_empty() && (Manager::of(entry).is_installer() || stamped.is_object())
    };
    let (inherited, mut kept): (Vec<Value>, Vec<Value>) = entries.iter().cloned().partition(is_inherited);
    if inherited.iter().all(is_ours) {
        return None;
    }
    let mut fields = json!({});
    inherited.iter().for_each(|entry| unite(&mut fields, &entry["fieldsV1"]));
    kept.push(json!({
        "manager": FIELD_MANAGER,
        "operation": "Apply",
        "apiVersion": live["apiVersion"],
        "time": inherited[0]["time"],
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    }));
    Some(kept.into())
}

fn unite(into: &mut Value, set: &Value) {
    for (member, below) in set.as_object().into_iter().flatten() {
        if !into[member].is_object() {
            into[member] = json!({});
        }
        unite(&mut into[member], below);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn helms_fields_become_ours_and_a_controllers_stay_its_own() {
        let entry = |manager, operation, field: &str| json!({"manager": manager, "operation": operation, "fieldsV1": {"f:spec": {field: {}}}});
        let entries = [entry("helm", "Update", "f:a"), entry("davit", "Apply", "f:b"), entry("hpa", "Update", "f:c")];
        let moved = taken_over(&json!({"metadata": {"managedFields": entries}})).unwrap();
        assert_eq!(moved[0], entries[2]);
        assert_eq!(moved[1]["fieldsV1"], json!({"f:spec": {"f:a": {}, "f:b": {}}}));
        assert_eq!(taken_over(&json!({"metadata": {"managedFields": moved}})), None);
    }
}
