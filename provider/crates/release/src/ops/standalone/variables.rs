//! Finds the environment variables that an import leaves out.
//!
//! An engine prints imported inputs as code, and nothing tells a password from another value. A container's list goes
//! whole, because a variable may refer to those before it. In a custom resource it stays, since an apply there may
//! replace all containers at once and so would delete it.

use serde_json::{Value, json};

use davit_plan::model::key::{Key, items, text};
use davit_plan::model::kinds::is_built_in;

const POD_SPECS: [&str; 4] = ["/spec", "/template/spec", "/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];

/// The `env` of one container, in which some variable has a literal value.
pub struct Variables {
    /// The place of the list that holds the container.
    list: String,
    index: usize,
    pub container: String,
}

impl Variables {
    pub fn all_in(object: &Value) -> Vec<Self> {
        let is_known_kind = is_built_in(&Key::of(object).group);
        let lists = POD_SPECS.iter().flat_map(|spec| ["containers", "initContainers"].map(|it| format!("{spec}/{it}")));
        let mut found = Vec::new();
        for list in lists.filter(|_| is_known_kind) {
            for (index, container) in items(object, &list).iter().enumerate() {
                if items(container, "/env").iter().any(|variable| !text(variable, "/value").is_empty()) {
                    found.push(Self { list: list.clone(), index, container: text(container, "/name").into() });
                }
            }
        }
        found
    }

    pub fn place(&self) -> String {
        format!("{}/{}/env", self.list, self.index)
    }

    /// The place in a set of `managedFields`.
    pub fn member(&self) -> String {
        format!("{}/k:{}/f:env", self.list.replace('/', "/f:"), json!({"name": self.container}))
    }

    pub fn are_declared_in(&self, manifest: &Value) -> bool {
        items(manifest, &self.list).iter().any(|it| it["name"] == *self.container && it.get("env").is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_literal_values_of_built_in_kinds_count() {
        let (literal, reference) = (json!({"name": "A", "value": "a"}), json!({"name": "B", "valueFrom": {}}));
        for (api_version, env, expected) in [
            ("apps/v1", json!([reference, literal]), vec!["/spec/template/spec/initContainers/1/env"]),
            ("apps/v1", json!([reference]), vec![]),
            ("example.com/v1", json!([literal]), vec![]),
        ] {
            let pod = json!({"initContainers": [{"name": "a"}, {"name": "b", "env": env}]});
            let object = json!({"apiVersion": api_version, "kind": "Deployment", "spec": {"template": {"spec": pod}}});
            assert_eq!(Variables::all_in(&object).iter().map(Variables::place).collect::<Vec<_>>(), expected);
        }
    }
}
