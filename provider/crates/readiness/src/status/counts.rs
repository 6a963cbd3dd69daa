//! Counts of replicas and the like, and the revisions of a rollout.

use serde_json::Value;

use super::words::{is_among, words};
use super::{Place, Reading, Scope};
use crate::Basis;
use crate::fields::{items, number, text};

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
    Failed,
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
            // `updatedReadyReplicas` is held back by a partition just as `updatedReplicas` is.
            "ready" | "available" if role == Role::Updated => {}
            "current" if name.ends_with("Healthy") || name.ends_with("Ready") => {}
            "ready" | "available" | "healthy" | "succeeded" => role = Role::Ready,
            "allocated" | "reserved" => role = Role::InUse,
            "updated" | "uptodate" => role = Role::Updated,
            "unavailable" | "unready" | "unhealthy" => role = Role::Unready,
            "failed" | "errors" => role = Role::Failed,
            "total" => {}
            other => unit = Some(other.trim_end_matches('s')).filter(|it| is_among(it, UNITS))?.into(),
        }
    }
    Some(Count { name, role, unit, value })
}

/// What a spec asks for in groups, such as `nodeSets` with a `count` each.
fn count_in_groups<'a>((name, groups): (&'a String, &Value)) -> Option<Count<'a>> {
    let unit = words(name).iter().map(|word| word.trim_end_matches('s')).find(|it| is_among(it, UNITS))?.into();
    let sizes = items(groups).iter().map(|group| group["count"].as_i64().or(group["replicas"].as_i64()));
    let value = sizes.reduce(|sum, size| Some(sum?.saturating_add(size?)))??;
    Some(Count { name, role: Role::Total, unit, value })
}

/// How many pods the user has asked to stay on an old revision. It is all of them where that is not a plain number.
fn held_back(spec: &Value) -> i64 {
    let strategies = spec.as_object().into_iter().flatten().filter(|(name, _)| name.ends_with("trategy"));
    let held = strategies.flat_map(|(_, strategy)| {
        let partitions = [strategy, &strategy["rollingUpdate"]].map(|it| &it["partition"]);
        let partitions = partitions.into_iter().filter(|it| !it.is_null()).map(|it| number(it).unwrap_or(i64::MAX));
        partitions.chain((strategy["type"] == "OnDelete").then_some(i64::MAX))
    });
    held.max().unwrap_or(0)
}

impl Reading {
    pub(super) fn read_counts(&mut self, place: &Place, object: &Value) {
        let counts: Vec<_> = place.entries().filter_map(count).collect();
        let is_top = place.scope == Scope::Whole;
        // An operator that scales by itself ignores the spec, and then its summary says that it is content.
        let spec = place.spec.as_object().filter(|_| !self.has_good_summary).into_iter().flatten();
        let asked = spec.filter_map(|field| count(field).or_else(|| count_in_groups(field)));
        let asked: Vec<_> = asked.filter(|it| it.role == Role::Total).collect();
        let held = held_back(&object["spec"]);
        let has = |role| counts.iter().any(|count| count.role == role);
        for own in &counts {
            let of = |list: &[Count], role| {
                let is_alike = |it: &&Count| {
                    it.unit == own.unit
                        || (own.unit.is_empty() && (role == Role::Desired || is_among(&it.unit, "replica size")))
                };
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
                (Role::Ready, _) => {
                    self.has_progress |= place.scope <= Scope::Part && value > 0;
                    self.has_ready_sign |= is_top && value > 0 && desired.is_some();
                    continue;
                }
                (Role::Updated, Some(desired)) if value < desired.max(total.unwrap_or(0)).saturating_sub(held) => {
                    format!("{path} is {value} of {}", desired.max(total.unwrap_or(0)))
                }
                (Role::Total, Some(desired)) if own.unit == "replica" && !has(Role::Ready) && value < desired => {
                    format!("{path} is {value} of {desired}")
                }
                (Role::Desired, _) if is_top && value > 0 && counts.len() == 1 && !self.has_good_sign => {
                    format!("{path} is {value}, but none is ready")
                }
                (Role::Failed, _) if is_top && value > 0 => {
                    self.find_fault(Scope::Past, format!("{path} is {value}"), Basis::field(&path));
                    continue;
                }
                // The API leaves out a count of zero.
                (Role::Updated, Some(1..)) if !own.unit.is_empty() && !has(Role::Ready) && !self.has_good_sign => {
                    format!("{path} is {value}, but none is ready")
                }
                (Role::Unready, _) if value > 0 => format!("{path} is {value}"),
                _ => continue,
            };
            let scope = if own.unit == "replica" { place.scope } else { place.scope.max(Scope::Part) };
            self.object_to(scope, text, Basis::field(&path));
        }
        for (name, value) in place.entries().filter(|(_, value)| ratio(text(value)).is_some()) {
            if words(name)
                .iter()
                .any(|word| is_among(word, "ready available") || is_among(word.trim_end_matches('s'), UNITS))
            {
                self.read_ratio(&place.path_of(name), text(value), place.scope);
            }
        }
        self.read_goals(place, held == 0 && !has(Role::Updated));
    }

    /// Compares each field such as `currentVersion` with its `targetVersion`, `desiredVersion` or `updateVersion`.
    fn read_goals(&mut self, place: &Place, is_update_due: bool) {
        for (name, current) in place.entries() {
            let Some(subject) = name.strip_prefix("current") else { continue };
            for goal in ["desired", "target"].into_iter().chain(is_update_due.then_some("update")) {
                let goal = format!("{goal}{subject}");
                let [is, wanted] = [current, &place.fields[&goal]].map(|it| text(it).to_lowercase());
                // A goal may be less exact than what meets it, as version 7.0 is beside 7.0.3.
                if !is.is_empty() && !wanted.is_empty() && is != wanted && !is.starts_with(&format!("{wanted}.")) {
                    let path = place.path_of(name);
                    let text = format!("{path} is not yet the {goal}");
                    self.object_to(place.scope.max(Scope::Part), text, Basis::field(&path));
                }
            }
        }
    }

    pub(super) fn read_ratio(&mut self, path: &str, value: &str, scope: Scope) {
        match ratio(value) {
            Some((some, all)) if some < all => self.object_to(scope, format!("{path} is {value}"), Basis::field(path)),
            Some((1.., _)) => {
                self.has_progress |= scope <= Scope::Part;
                self.has_ready_sign |= scope == Scope::Whole;
            }
            _ => {}
        }
    }
}

/// The numbers of a text such as `1/3`.
fn ratio(text: &str) -> Option<(u32, u32)> {
    let (some, all) = text.split_once('/')?;
    Some((some.trim().parse().ok()?, all.trim().parse().ok()?))
}
