//! An old object may hold what its successor needs. It is deleted first only if that is all that stands in the way.

use serde_json::Value;

use crate::model::key::{items, text};
use crate::model::named_path::is_within;
use crate::model::object::Object;
use crate::plan::quota::usage;
use crate::plan::steps::{Deleter, Removal};

/// A refusal that deleting another object may end.
#[derive(Clone, Debug, PartialEq)]
pub enum Shortage {
    /// Another Service has the node port or the address.
    Allocation,
    /// Each resource of which a quota has too little, and by how much.
    Quota(Vec<(String, f64)>),
    /// An admission rule has refused the object in these words.
    Denial(String),
}

impl Shortage {
    /// Whether `old` has any of what `wanted` lacks.
    fn is_held_by(&self, old: &Value, wanted: &Value) -> bool {
        let name = text(old, "/metadata/name");
        match self {
            Self::Allocation => allocations(old).any(|held| allocations(wanted).any(|it| it == held)),
            Self::Quota(lacking) => {
                old["metadata"]["namespace"] == wanted["metadata"]["namespace"]
                    && lacking.iter().any(|(resource, _)| usage(old, resource) > 0.0)
            }
            // A rule that allows only one object for each host, or only one default, names the one that there is.
            Self::Denial(words) => {
                let mut names = words.split(|it: char| !it.is_alphanumeric() && !"-.".contains(it));
                name != text(wanted, "/metadata/name")
                    && words.contains("already")
                    && names.any(|word| word.trim_end_matches('.') == name)
            }
        }
    }

    /// Whether deleting all of `old` leaves nothing of this shortage for `wanted`.
    pub fn is_ended_by(&self, old: &[&Value], wanted: &Value) -> bool {
        let holders: Vec<_> = old.iter().filter(|old| self.is_held_by(old, wanted)).collect();
        let is_covered = |(resource, lacking): &(String, f64)| {
            holders.iter().map(|old| usage(old, resource)).sum::<f64>() >= lacking * (1.0 - 1e-9)
        };
        !holders.is_empty() && if let Self::Quota(lacking) = self { lacking.iter().all(is_covered) } else { true }
    }
}

/// The node ports and the address, each of which only one Service can have.
fn allocations(service: &Value) -> impl Iterator<Item = &Value> {
    let ports = items(service, "/spec/ports").iter().map(|port| &port["nodePort"]);
    let all = ports.chain(["healthCheckNodePort", "clusterIP"].map(|name| &service["spec"][name]));
    all.filter(|it| {
        it.as_u64().is_some_and(|port| port > 0) || it.as_str().is_some_and(|it| !matches!(it, "" | "None"))
    })
}

/// `service` without the ports and the address that one of `old` holds. The server checks those before all else, so only
/// a dry run of this shows whether anything else is wrong.
pub fn without_allocations(service: &Value, old: &[&Value]) -> Value {
    let (held, mut free): (Vec<_>, _) = (old.iter().flat_map(|old| allocations(old)).collect(), service.clone());
    let release = |fields: &mut Value| {
        let is_held = |value: &Value| held.contains(&value) || value.get(0).is_some_and(|first| held.contains(&first));
        let is_allocation =
            |name: &str| name == "nodePort" || name == "healthCheckNodePort" || name.starts_with("clusterIP");
        fields
            .as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|name, value| !(is_allocation(name) && is_held(value))));
    };
    if let Some(spec) = free.get_mut("spec") {
        release(spec);
        spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten().for_each(release);
    }
    free
}

/// The indices of those of the plan's deletions that hold what `object` lacks, the likeliest first.
pub fn predecessors(object: &Object, shortage: &Shortage, removals: &[Removal]) -> Vec<usize> {
    let (key, wanted) = (&object.key, &object.manifest.value);
    let is_alike =
        |it: &Removal| it.deletes() && it.by == Deleter::Run && !it.is_hook && it.key.is(&key.group, &key.kind);
    let alike = removals.iter().enumerate().filter(|(_, removal)| is_alike(removal));
    let holders = alike.filter_map(|(index, it)| Some((index, it.before.as_deref()?)));
    let mut holders: Vec<_> = holders.filter(|(_, old)| shortage.is_held_by(old, wanted)).collect();
    let likeness = |old: &Value| ["spec", "data"].iter().filter(|part| is_within(&wanted[part], &old[part])).count();
    holders.sort_by_key(|(_, old)| std::cmp::Reverse(likeness(old)));
    holders.into_iter().map(|(index, _)| index).collect()
}
