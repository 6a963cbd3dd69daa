//! Reads and rewrites `metadata.managedFields`.

use serde_json::{Value, json};

use crate::model::key::{items, text};

/// The manager under which davit writes.
pub const FIELD_MANAGER: &str = "davit";

/// The manager of what an import has left out, and the program does not declare.
pub const DATA_KEEPER: &str = "before-import";

/// One who wrote fields of an object.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Manager {
    pub name: String,
    /// Whether it wrote through the `scale` subresource, as autoscalers do.
    pub scales: bool,
}

impl Manager {
    /// Whether this is a tool that people edit objects with by hand.
    pub fn is_person(&self) -> bool {
        let tools = ["kubectl", "k9s", "lens", "dashboard", "headlamp", "portainer", "Mozilla", "node-fetch", "curl"];
        // Rancher's pages write as `agent` in a cluster that it manages, and as `rancher` in its own.
        ["oc", "agent", "rancher"].contains(&self.name.as_str()) || tools.iter().any(|tool| self.name.starts_with(tool))
    }

    /// Whether this may be a person. Dashboards and scripts write under any name, and controllers mostly say what they are.
    pub fn may_be_person(&self) -> bool {
        const CONTROLLERS: &str = "before-first-apply controller operator manager inject webhook reloader scaler keda \
            openshift kyverno kube- k3s istio pilot-discovery linkerd";
        let name = self.name.to_ascii_lowercase();
        self.is_person()
            || !(self.is_author() || name == DATA_KEEPER || CONTROLLERS.split(' ').any(|word| name.contains(word)))
    }

    /// Whether this is davit, or a tool that installs charts and whose fields davit takes over.
    pub fn is_installer(&self) -> bool {
        let tools = ["helm", "terraform-provider-helm"];
        self.name == FIELD_MANAGER || self.is_pulumi() || tools.iter().any(|tool| self.name.starts_with(tool))
    }

    /// Whether this writes what someone has declared, unlike a controller, which makes its objects by itself.
    pub fn is_author(&self) -> bool {
        let tools = ["Terraform", "terraform", "HashiCorp", "argocd", "kustomize-controller"];
        self.is_person() || self.is_installer() || tools.iter().any(|tool| self.name.starts_with(tool))
    }

    fn is_pulumi(&self) -> bool {
        ["pulumi-kubernetes", "pulumi-resource-kubernetes"].iter().any(|tool| self.name.starts_with(tool))
    }

    pub fn of(entry: &Value) -> Self {
        Self { name: text(entry, "/manager").into(), scales: text(entry, "/subresource") == "scale" }
    }
}

pub fn field_sets(live: &Value) -> Vec<(Manager, &Value)> {
    items(live, "/metadata/managedFields").iter().map(|entry| (Manager::of(entry), &entry["fieldsV1"])).collect()
}

/// A manager, and its set of fields at one place. An empty set owns the whole place.
pub(crate) type Owned<'a> = (&'a Manager, &'a Value);

pub(crate) fn descend<'a>(sets: &[Owned<'a>], member: &str) -> Vec<Owned<'a>> {
    sets.iter().filter_map(|(manager, set)| Some((*manager, set.get(member)?))).collect()
}

/// One part of a list item's key. Ports are the one case where a part has a default.
pub(crate) fn key_part(item: &Value, name: &str) -> Option<Value> {
    item.get(name).cloned().or_else(|| (name == "protocol").then(|| "TCP".into()))
}

/// Whether pulumi-kubernetes made the object.
pub fn is_made_by_pulumi(live: &Value) -> bool {
    field_sets(live).iter().any(|(manager, _)| manager.is_pulumi())
}

/// New `managedFields` in which davit's apply owns what earlier installers wrote, or `None` if there is nothing to move.
///
/// Apply removes a field that the chart dropped only when no other manager holds it.
pub fn taken_over(live: &Value) -> Option<Value> {
    let entries = items(live, "/metadata/managedFields");
    let is_ours = |entry: &Value| entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply";
    let is_installers = |entry: &Value| {
        // Programs that embed Helm write under their own name, but stamp the same annotation.
        let stamped = &entry["fieldsV1"]["f:metadata"]["f:annotations"]["f:meta.helm.sh/release-name"];
        text(entry, "/subresource").is_empty() && (Manager::of(entry).is_installer() || stamped.is_object())
    };
    // pulumi-kubernetes applies each resource under a name of its own, also a `Patch` of another's object. A patch
    // keeps its fields, and is told from the object's maker by having fewer.
    let may_be_patch = |entry: &Value| text(entry, "/manager").starts_with("pulumi-kubernetes-");
    let installers = entries.iter().filter(|entry| is_installers(entry));
    let maker = installers.max_by_key(|entry| (is_ours(entry), count(&entry["fieldsV1"])));
    let is_inherited = |entry: &Value| is_installers(entry) && (!may_be_patch(entry) || Some(entry) == maker);
    let (inherited, mut kept): (Vec<Value>, Vec<Value>) = entries.iter().cloned().partition(is_inherited);
    if inherited.iter().all(is_ours) {
        return None;
    }
    let mut fields = json!({});
    inherited.iter().for_each(|entry| unite(&mut fields, &entry["fieldsV1"]));
    // An apply of `stringData` is on record under that name, but the server stores it as `data`.
    if live["kind"] == "Secret"
        && let Some(plain) = fields.as_object_mut().and_then(|fields| fields.remove("f:stringData"))
    {
        unite(&mut fields, &json!({"f:data": plain}));
    }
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

fn count(set: &Value) -> usize {
    set.as_object().into_iter().flatten().map(|(_, below)| 1 + count(below)).sum()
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
