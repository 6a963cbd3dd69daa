//! How much of a ResourceQuota an object takes, which is what deleting it gives back.

use serde_json::Value;

use crate::model::key::{Key, items, text};
use davit_readiness::quantity::amount_of;

/// How much `live` uses of `resource`, for which an object of the same kind was refused.
pub fn usage(live: &Value, resource: &str) -> f64 {
    let (key, spec) = (Key::of(live), &live["spec"]);
    let (class, resource) = match resource.split_once(".storageclass.storage.k8s.io/") {
        Some((class, resource)) => (Some(class), resource),
        None => (None, resource),
    };
    let of_containers = |side: &str, name: &str| {
        items(spec, "/containers").iter().filter_map(|container| amount_of(&container["resources"][side][name])).sum()
    };
    match resource {
        _ if class.is_some_and(|class| class != text(spec, "/storageClassName")) => 0.0,
        "services.nodeports" => items(spec, "/ports").iter().filter(|port| port["nodePort"].is_number()).count() as f64,
        "services.loadbalancers" => f64::from(spec["type"] == "LoadBalancer"),
        "requests.storage" => amount_of(&spec["resources"]["requests"]["storage"]).unwrap_or_default(),
        _ if resource == "pods" || resource.starts_with("count/") || !key.is("", "Pod") => 1.0,
        _ => match resource.split_once('.') {
            Some((side @ ("requests" | "limits"), name)) => of_containers(side, name),
            _ => of_containers("requests", resource),
        },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_gives_back_only_what_it_uses() {
        let of = |kind: &str, spec: Value| json!({"apiVersion": "v1", "kind": kind, "spec": spec});
        let internal = of("Service", json!({"ports": [{"port": 80}]}));
        let exposed = of("Service", json!({"type": "LoadBalancer", "ports": [{"nodePort": 1}, {"nodePort": 2}]}));
        let claim = of(
            "PersistentVolumeClaim",
            json!({"storageClassName": "a", "resources": {"requests": {"storage": "1Ki"}}}),
        );
        let pod =
            of("Pod", json!({"containers": [{"resources": {"requests": {"cpu": "500m"}, "limits": {"cpu": 1}}}]}));
        for (live, resource, expected) in [
            (&internal, "services", 1.0),
            (&internal, "services.nodeports", 0.0),
            (&internal, "services.loadbalancers", 0.0),
            (&exposed, "services.nodeports", 2.0),
            (&exposed, "services.loadbalancers", 1.0),
            (&claim, "a.storageclass.storage.k8s.io/requests.storage", 1024.0),
            (&claim, "b.storageclass.storage.k8s.io/persistentvolumeclaims", 0.0),
            (&pod, "count/pods", 1.0),
            (&pod, "cpu", 0.5),
            (&pod, "limits.cpu", 1.0),
            (&pod, "requests.memory", 0.0),
        ] {
            assert_eq!(usage(live, resource), expected, "{resource}");
        }
    }
}
