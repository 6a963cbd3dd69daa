//! Counts of replicas and the like, and the revisions of a rollout.

use serde_json::Value;

use super::words::{is_among, words};
use super::{Place, Reading, Scope};
use crate::Basis;
use crate::fields::{number, text};

/// What is counted. Addresses, bytes and the like are not, since it is normal for few of those to be available.
const UNITS: &str = "replica pod node member instance machine broker shard worker server size";
const FILLERS: &str = "number num count of scheduled status";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Desired,
    Total,
    Ready,
    /// Taken out of the ready ones because they are in use.
    InUse,
    Updated,
    Unready,
}

struct Count<'a> {
    name: &'a str,
    role: Role,
    /// Empty for a bare `ready` or `desired`.
    unit: String,
    value: i64,
}

fn count<'a>((name, value): (&'a String, &Value)) -> Option<Count<'a>> {
    let (value, mut role, mut unit) = (value.as_i64()?, Role::Total, String::new());
    for word in words(name).iter().filter(|word| !is_among(word, FILLERS)) {
        match word.as_str() {
            "desired" | "expected" | "wanted" => role = Role::Desired,
            "ready" | "available" | "healthy" => role = Role::Ready,
            "allocated" | "reserved" => role = Role::InUse,
            "updated" | "uptodate" => role = Role::Updated,
            "unavailable" | "unready" | "unhealthy" => role = Role::Unready,
            "total" => {}
            other => unit = Some(other.trim_end_matches('s')).filter(|it| is_among(it, UNITS))?.into(),
        }
    }
    Some(Count { name, role, unit, value })
}

/// Whether the user has asked that some pods stay on an old revision.
fn is_rollout_held(spec: &Value) -> bool {
    let mut strategies = spec.as_object().into_iter().flatten().filter(|(name, _)| name.ends_with("trategy"));
    strategies.any(|(_, strategy)| {
        let partition = [strategy, &strategy["rollingUpdate"]].map(|it| &it["partition"]);
        strategy["type"] == "OnDelete" || partition.iter().any(|it| !it.is_null() && number(it) != Some(0))
    })
}

impl Reading {
    pub(super) fn read_counts(&mut self, place: &Place, object: &Value) {
        let counts: Vec<_> = place.entries().filter_map(count).collect();
        let is_top = place.scope == Scope::Whole;
        // An operator that scales by itself ignores the spec, and then its summary says that it is content.
        let spec = object["spec"].as_object().filter(|_| is_top && !self.has_good_summary);
        let asked: Vec<_> = spec.into_iter().flatten().filter_map(count).filter(|it| it.role == Role::Total).collect();
        let is_held = is_rollout_held(&object["spec"]);
        let has = |role| counts.iter().any(|count| count.role == role);
        for own in &counts {
            let of = |list: &[Count], role| {
                let is_alike =
                    |it: &&Count| it.unit == own.unit || (own.unit.is_empty() && is_among(&it.unit, "replica size"));
                list.iter().filter(is_alike).filter(|it| it.role == role).map(|it| it.value).reduce(i64::saturating_add)
            };
            let total = of(&counts, Role::Total).filter(|_| !own.unit.is_empty() || own.name != "available");
            let desired = of(&counts, Role::Desired).or(total.max(of(&asked, Role::Total)));
            let (path, value) = (place.path_of(own.name), own.value);
            let text = match (own.role, desired) {
                (Role::Ready, Some(desired))
                    if value.saturating_add(of(&counts, Role::InUse).unwrap_or(0)) < desired =>
                {
                    format!("{path} is {value} of {desired}")
                }
                (Role::Updated, Some(desired)) if !is_held && Some(value) < total.max(Some(desired)) => {
                    format!("{path} is {value} of {}", desired.max(total.unwrap_or(0)))
                }
                // The API leaves out a count of zero.
                (Role::Updated, Some(1..)) if !own.unit.is_empty() && !has(Role::Ready) && !self.has_good_sign => {
                    format!("{path} is {value}, but none is ready")
                }
                (Role::Unready, _) if value > 0 => format!("{path} is {value}"),
                _ => continue,
            };
            let scope = if own.unit == "replica" { place.scope } else { place.scope.max(Scope::Part) };
            self.object_to(scope, text, Basis::value(&path, &value.to_string()));
        }
        for (name, value) in place.entries().filter(|(_, value)| is_short(text(value))) {
            if words(name)
                .iter()
                .any(|word| is_among(word, "ready available") || is_among(word.trim_end_matches('s'), UNITS))
            {
                self.read_ratio(&place.path_of(name), text(value), place.scope);
            }
        }
        let [current, update] = ["currentRevision", "updateRevision"].map(|name| text(&place.fields[name]));
        if !is_held && !current.is_empty() && !update.is_empty() && current != update && !has(Role::Updated) {
            let path = place.path_of("currentRevision");
            self.object_to(
                place.scope.max(Scope::Part),
                format!("{path} is not yet the updateRevision"),
                Basis::field(&path),
            );
        }
    }

    pub(super) fn read_ratio(&mut self, path: &str, value: &str, scope: Scope) {
        if is_short(value) {
            self.object_to(scope, format!("{path} is {value}"), Basis::value(path, value));
        }
    }
}

/// Whether the text is a ratio such as `1/3` that is below one.
fn is_short(ratio: &str) -> bool {
    let parsed = ratio.split_once('/').map(|(some, all)| [some, all].map(|part| part.trim().parse::<u32>()));
    matches!(parsed, Some([Ok(some), Ok(all)]) if some < all)
}
