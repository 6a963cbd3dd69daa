//! Writes one object once, in whichever way the server can take it. It deletes nothing and waits for nothing.

use std::cmp::Reverse;
use std::sync::Arc;

use davit_cluster::{Cluster, Error, Refusal};
use davit_marks::segments;
use davit_plan::model::additions::{Addition, additions};
use davit_plan::model::key::{Key, annotation, group_of, is_terminating, text, uid};
use davit_plan::model::kinds::{Group, is_built_in};
use davit_plan::model::named_path::NamedPath;
use davit_plan::model::object::Object;
use davit_plan::model::ownership::{CREATED, Claimant, is_hook};
use davit_plan::model::replicas::{self, Count};
use davit_plan::model::report::Report;
use davit_plan::model::{defaults, drift, managers};
use davit_plan::plan::change::ApplyOptions;
use serde_json::{Value, json};

use crate::live::address::Addressed;
use crate::live::body;

#[derive(Clone, Copy)]
pub struct Applier<'a> {
    pub cluster: &'a Cluster,
    pub claimant: &'a Claimant,
    pub options: &'a ApplyOptions,
    pub report: &'a Report,
}

impl Applier<'_> {
    /// Makes the cluster hold `body`, and returns the object as the server stored it.
    pub async fn apply(&self, object: &Object, body: &Body, live: Option<&Value>) -> Result<Value, Error> {
        self.remove_unwanted(object, self.write(object, body, live, false).await?).await
    }

    /// What to send for `object`. `live` is the object of its name, or the one that it has just replaced.
    pub fn body(&self, object: &Object, live: Option<&Value>, digest: &str) -> Body {
        let whole = self.claimant.stamp(&object.manifest.value, digest);
        let mut body = Body { whole, yielded: Vec::new(), is_conditional: false };
        if object.group == Group::Namespaces && live.is_none_or(|live| annotation(live, CREATED).is_some()) {
            body.whole["metadata"]["annotations"][CREATED] = "true".into();
        }
        let restored = self.options.replicas.filter(|count| replicas::is_stopped(live) && *count > 0 || live.is_none());
        let Some(live) = live else {
            body.set_replicas(restored);
            return body;
        };
        let (manifest, tolerance) = (&object.manifest.value, &self.options.tolerance);
        let differences = drift::differences(manifest, live).into_iter().rev();
        for difference in differences.filter(|it| it.pointer != replicas::POINTER || tolerance.ignores(it)) {
            if tolerance.yields(manifest, live, &difference) || tolerance.ignores(&difference) {
                match (difference.live, body.whole.pointer_mut(&difference.pointer)) {
                    (Some(live), Some(place)) => *place = live,
                    _ => drop(davit_marks::remove(&mut body.whole, &difference.pointer)),
                }
            }
        }
        self.options.appended.iter().for_each(|appended| appended.add_to(&mut body.whole));
        defaults::derive_anew(&mut body.whole, live);
        let is_ignored = tolerance.ignored.iter().any(|path| path.covers(replicas::POINTER));
        let count = match replicas::count(manifest, live, tolerance.scaling) {
            _ if restored.is_some() => restored,
            Count::Leave(count) => {
                body.yielded.push(replicas::POINTER.into());
                Some(count)
            }
            // Leaving out a count that davit owns would put it back to 1.
            _ if is_ignored => live.pointer(replicas::POINTER).and_then(Value::as_i64),
            Count::Set(count) => Some(count),
            Count::AsWritten => None,
        };
        body.set_replicas(count);
        if object.key.is_crd() {
            for version in body::keep_stored_versions(&mut body.whole, live) {
                self.report.warning(format!("version {version} stays, as objects are stored in it"));
            }
        }
        body
    }

    /// Removes what the apply has spared since others own it: what people have added, what admission no longer has cause
    /// to add, and the fields that have left the chart and that a person once wrote too.
    async fn remove_unwanted(&self, object: &Object, applied: Value) -> Result<Value, Error> {
        let manifest = &object.manifest.value;
        let mut unwanted = self.options.additions_to(manifest, &applied);
        let mut admitted = additions(manifest, &applied);
        admitted
            .retain(|it| self.options.is_edited && !it.is_by_hand() && !self.options.tolerance.ignores_addition(it));
        if !admitted.is_empty()
            && let Some(new) = self.as_new(object).await
        {
            // A new object may get other values, such as a later image of a sidecar.
            let is_due = |it: &Addition| {
                NamedPath::of(&applied, &it.pointer_in_live).is_none_or(|path| path.value_in(&new).is_some())
            };
            unwanted.extend(admitted.into_iter().filter(|it| !is_due(it)));
        }
        // Later entries go first, so that the places of the others still hold.
        let order = |it: &Addition| segments(&it.pointer_in_live).map(|step| (step.len(), step)).collect::<Vec<_>>();
        unwanted.sort_by_cached_key(|it| Reverse(order(it)));
        let mut cleaned = (!unwanted.is_empty()).then(|| applied.clone());
        if let Some(cleaned) = &mut cleaned {
            unwanted.iter().for_each(|it| drop(davit_marks::remove(cleaned, &it.pointer_in_live)));
        }
        for field in self.options.dropped.iter().filter(|field| field.lingers_in(&applied)) {
            let managers = field.path.managers_in(&applied);
            if !managers.is_empty() && managers.iter().all(|manager| manager.is_person()) {
                let cleaned = cleaned.get_or_insert_with(|| applied.clone());
                field.path.pointer_in(cleaned).inspect(|pointer| drop(davit_marks::remove(cleaned, pointer)));
            }
        }
        match cleaned {
            Some(cleaned) => self.cluster.replace(&cleaned, false).await,
            None => Ok(applied),
        }
    }

    /// Server-side apply, or a plain write where apply cannot express the object.
    pub async fn write(
        &self,
        object: &Object,
        body: &Body,
        live: Option<&Value>,
        dry_run: bool,
    ) -> Result<Value, Error> {
        let report = self.report.clone();
        let cluster = self.cluster.with_warnings(Arc::new(move |warning| report.warning(warning)));
        // Two releases may start a hook of one name at the same moment, and only a create tells the later one.
        if live.is_none() && object.key.runs() && is_hook(&body.whole) {
            return cluster.create(&body.whole, dry_run).await;
        }
        let mut live = live.cloned();
        if let Some(old) = live.as_ref().filter(|_| !dry_run)
            && let Some(entries) = managers::taken_over(old)
        {
            let metadata = json!({"resourceVersion": old["metadata"]["resourceVersion"], "managedFields": entries});
            live = Some(self.cluster.merge_patch(&object.reference(), &json!({"metadata": metadata})).await?);
        }
        let mut sent = body.whole.clone();
        // A replacement has no live value to fall back on.
        if live.is_some() {
            body.yielded.iter().for_each(|pointer| drop(davit_marks::remove(&mut sent, pointer)));
        }
        let mut server_edits = Some(&self.options.server_edits).filter(|edits| live.is_some() && !edits.is_empty());
        let refusal = loop {
            if body.is_conditional {
                require(&mut sent, live.as_ref());
            }
            let refusal = match cluster.apply(&sent, dry_run).await {
                Ok(applied) => return Ok(applied),
                Err(refusal) => refusal,
            };
            if let Some(old) = &live
                && let Some(entries) = moved_to_version(old, &refusal, object.api_version())
            {
                if dry_run {
                    return Ok(old.clone());
                }
                let metadata = json!({"resourceVersion": old["metadata"]["resourceVersion"], "managedFields": entries});
                let moved = self.cluster.merge_patch(&object.reference(), &json!({"metadata": metadata})).await?;
                if moved_to_version(&moved, &refusal, object.api_version()).is_some() {
                    break refusal;
                }
                live = Some(moved);
                continue;
            }
            if matches!(refusal.refusal(), Some(Refusal::Immutable(_)))
                && let Some(edits) = server_edits.take()
            {
                sent = drift::overlay(&sent.into(), edits).value;
                continue;
            }
            let Some(warnings) = refusal.api().and_then(|error| body::mend(&mut sent, &error.message)) else {
                break refusal;
            };
            warnings.iter().for_each(|warning| self.report.warning(warning));
        };

        // Merged with fields that others own, such as a defaulted `rollingUpdate`, a valid object can turn invalid.
        let may_be_spoilt = live.is_some() && !object.key.holds_data();
        match refusal.refusal() {
            Some(Refusal::RepeatedKey) => {
                self.report.warning("a list in it repeats a key, so it is written whole and not merged")
            }
            Some(Refusal::Invalid) if may_be_spoilt && self.is_valid_alone(body).await => {}
            _ => return Err(refusal),
        }
        match live {
            None => cluster.create(&body.whole, dry_run).await,
            Some(live) => cluster.replace(&body::written_over(live, &body.whole), dry_run).await,
        }
    }

    /// Whether the server would take the object if it did not exist, apart from what the existing one holds.
    async fn is_valid_alone(&self, body: &Body) -> bool {
        let refusal = self.cluster.create(&body.whole, true).await.err().map(|error| error.refusal());
        matches!(refusal, None | Some(Some(Refusal::NameTaken | Refusal::Allocated | Refusal::OverQuota(_))))
    }
}

#[derive(Clone)]
pub struct Body {
    /// With the live values of the fields that are others' to set.
    pub whole: Value,
    /// Fields to leave out of an apply, since their live value may move at any moment.
    yielded: Vec<String>,
    /// Whether the server is to refuse it unless the live object is still the one that it was made for.
    pub is_conditional: bool,
}

impl Body {
    fn set_replicas(&mut self, count: Option<i64>) {
        if let Some((spec, count)) = self.whole.get_mut("spec").and_then(Value::as_object_mut).zip(count) {
            spec.insert("replicas".into(), count.into());
        }
    }
}

/// Makes an apply fail with a conflict unless its name holds exactly `live`, or nothing if that is `None`.
///
/// The server creates a missing object whatever version is asked for, unless a uid is given. No object has version 1,
/// which is that of an empty store.
fn require(sent: &mut Value, live: Option<&Value>) {
    sent["metadata"]["resourceVersion"] = live.map_or("1", |live| text(live, "/metadata/resourceVersion")).into();
    if let Some(live) = live {
        sent["metadata"]["uid"] = uid(live).into();
    }
}

/// Whether the server would notice that `seen` is out of date, so that it need not be read again before a write or a
/// deletion. The server of an aggregated API need not check such a condition, and its kinds look like any custom kind.
pub fn is_condition_checked(key: &Key, seen: Option<&Value>) -> bool {
    let is_usable = |live| !is_terminating(live) && !text(live, "/metadata/resourceVersion").is_empty();
    is_built_in(&key.group) && seen.is_none_or(is_usable)
}

/// The server checks an apply against each version under which a field's manager is on record. It refuses if the CRD has
/// dropped that version, or if that lacks a field. Gives the managers under `api_version`, if `refusal` may be of this sort.
fn moved_to_version(live: &Value, refusal: &Error, api_version: &str) -> Option<Vec<Value>> {
    refusal.refusal().filter(|it| matches!(it, Refusal::DroppedVersion(_) | Refusal::UndeclaredField))?;
    let mut entries = live["metadata"]["managedFields"].as_array()?.clone();
    let mut is_changed = false;
    for entry in entries.iter_mut().filter(|entry| entry["apiVersion"] != api_version) {
        (entry["apiVersion"], is_changed) = (api_version.into(), true);
    }
    is_changed.then_some(entries)
}

/// No wait brings back a version of one of Kubernetes' own kinds.
pub fn is_removed_version(refusal: &Error) -> bool {
    matches!(refusal, Error::UnknownKind { api_version, .. } if is_built_in(group_of(api_version)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn plans_know_the_manager_under_which_objects_are_written() {
        assert_eq!(davit_plan::model::managers::FIELD_MANAGER, davit_cluster::FIELD_MANAGER);
    }
}
