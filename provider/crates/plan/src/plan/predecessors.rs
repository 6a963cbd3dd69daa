//! An object that leaves the chart may hold what its successor needs. Then its deletion cannot wait until the end.

use serde_json::Value;

use crate::model::key::{items, text};
use crate::model::object::Object;
use crate::plan::steps::Removal;

/// The node ports and the address, each of which only one Service can have.
fn allocations(service: &Value) -> impl Iterator<Item = &Value> {
    let ports = items(service, "/spec/ports").iter().map(|port| &port["nodePort"]);
    let all = ports.chain(["healthCheckNodePort", "clusterIP"].map(|name| &service["spec"][name]));
    all.filter(|it| {
        it.as_u64().is_some_and(|port| port > 0) || it.as_str().is_some_and(|it| !matches!(it, "" | "None"))
    })
}

/// Those of the plan's deletions that may end `refusal`, the server's answer to a write of `object`. The likeliest is first.
pub fn predecessors<'a>(object: &Object, refusal: &str, removals: &'a [Removal]) -> Vec<&'a Removal> {
    let (key, is_over_quota) = (&object.key, refusal.contains("exceeded quota"));
    let words: Vec<_> = refusal
        .split(|it: char| !it.is_alphanumeric() && !"-.".contains(it))
        .map(|it| it.trim_end_matches('.'))
        .collect();
    let holds_it = |removal: &&Removal| {
        let Some(old) = removal.before.as_deref() else { return false };
        if refusal.contains("already allocated") {
            allocations(old).any(|held| allocations(&object.manifest.value).any(|wanted| wanted == held))
        } else if is_over_quota {
            removal.key.namespace == key.namespace
        } else {
            // An admission rule that allows only one object per host, or only one default, names the one that there is.
            let name = text(old, "/metadata/name");
            name != key.name && words.contains(&name) && refusal.contains("already")
        }
    };
    let alike = removals.iter().filter(|it| it.deletes() && !it.is_hook && it.key.is(&key.group, &key.kind));
    let mut found: Vec<_> = alike.filter(holds_it).collect();
    let likeness = |old: &Value| {
        ["spec", "data"]
            .iter()
            .filter(|part| crate::model::named_path::is_within(&object.manifest.value[part], &old[part]))
            .count()
    };
    found.sort_by_key(|removal| std::cmp::Reverse(removal.before.as_deref().map(likeness)));
    found
}
