//! Fields that an earlier manifest set and the new one does not.

use serde_json::Value;

use crate::model::named_path::{NamedPath, Step, is_within};

/// What the server allocates or binds once, and rightly keeps when the chart no longer names it. `replicas` has its own rule.
const LASTING: [&str; 10] = [
    "nodePort",
    "healthCheckNodePort",
    "clusterIP",
    "clusterIPs",
    "ipFamilies",
    "ipFamilyPolicy",
    "volumeName",
    "storageClassName",
    "replicas",
    "status",
];

#[derive(Clone)]
pub struct Dropped {
    pub path: NamedPath,
    value: Value,
}

impl Dropped {
    /// Whether `object` still has the field as the chart used to set it.
    pub fn lingers_in(&self, object: &Value) -> bool {
        self.path.value_in(object).is_some_and(|live| is_within(&self.value, live))
    }
}

pub fn dropped(earlier: &Value, manifest: &Value) -> Vec<Dropped> {
    let mut found = Vec::new();
    collect(&NamedPath::default(), earlier, manifest, &mut found);
    found
}

fn collect(path: &NamedPath, earlier: &Value, now: &Value, found: &mut Vec<Dropped>) {
    let parts: Vec<_> = match earlier {
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(name, _)| !LASTING.contains(&name.as_str()));
            fields.map(|(name, field)| (Step::Field(name.clone()), field, &now[name])).collect()
        }
        Value::Array(items) => {
            let twin = |item: &Value| now.as_array().into_iter().flatten().find(|twin| twin["name"] == item["name"]);
            let named = items.iter().filter_map(|item| Some((item["name"].as_str()?, item)));
            named.map(|(name, item)| (Step::Item(name.into()), item, twin(item).unwrap_or(&Value::Null))).collect()
        }
        _ => Vec::new(),
    };
    for (step, earlier, now) in parts.into_iter().filter(|(_, earlier, now)| earlier != now) {
        // Others add their own keys to these maps, so each key leaves by itself.
        let is_shared = matches!(&step, Step::Field(name) if ["metadata", "labels", "annotations", "data"].contains(&name.as_str()));
        if !now.is_null() || is_shared {
            collect(&path.then(step), earlier, now, found);
        } else if !davit_readiness::fields::is_blank(earlier) {
            found.push(Dropped { path: path.then(step), value: earlier.clone() });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_dropped_field_is_found_wherever_the_live_object_has_moved_it() {
        let earlier = json!({"metadata": {"labels": {"a": "1", "b": "2"}}, "spec": {"replicas": 2, "paused": true,
            "containers": [{"name": "main", "tty": true, "probe": {"port": 1}}, {"name": "old"}]}});
        let manifest = json!({"spec": {"containers": [{"name": "main", "tty": true}]}});
        let live = json!({"metadata": {"labels": {"a": "1", "b": "other", "c": "3"}}, "spec": {"replicas": 2,
            "containers": [{"name": "injected"}, {"name": "main", "tty": true, "probe": {"port": 1, "scheme": "HTTP"}}]}});
        let lingering = dropped(&earlier, &manifest).into_iter().filter(|field| field.lingers_in(&live));
        let pointers: Vec<_> = lingering.filter_map(|field| field.path.pointer_in(&live)).collect();
        assert_eq!(pointers, ["/metadata/labels/a", "/spec/containers/1/probe"]);
    }
}
