//! Sends one object, and deals with each way in which the server may refuse it.

use std::sync::Arc;
use std::time::Duration;

use davit_cluster::{Cluster, Error as Refusal};
use davit_plan::model::action::{Cascade, Replacement};
use davit_plan::model::drift::{self, Baseline};
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::key::{annotation, group_of, is_terminating, uid};
use davit_plan::model::kinds::{Group, is_built_in};
use davit_plan::model::object::Object;
use davit_plan::model::ownership::{CREATED, Claimant, Holder, is_hook};
use davit_plan::model::replicas::{self, Count};
use davit_plan::model::report::Report;
use davit_plan::model::{defaults, digest, managers};
use davit_plan::plan::change::{Immutable, Terms};
use davit_plan::plan::predecessors::predecessors;
use davit_plan::plan::steps::Removal;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::live::address::Addressed;
use crate::live::during::During;
use crate::live::remove::Remover;
use crate::live::{body, read, remove, ttl};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(2);

/// How long a quota gets to count a deletion, before a further predecessor is deleted.
const QUOTA_DELAY: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct Applier<'a> {
    pub cluster: &'a Cluster,
    pub claimant: &'a Claimant,
    pub terms: &'a Terms,
    /// The deletions of the plan.
    pub removals: &'a [Removal],
    /// Whether one of them may be brought forward for this object's sake.
    pub may_remove: &'a (dyn Fn(&Removal) -> bool + Sync),
    pub report: &'a Report,
}

/// What a dry run found.
pub enum Trial {
    Passes,
    NeedsReplacement(Immutable),
    Refused(Refusal),
}

/// What a plan allows one write to do.
#[derive(Clone, Copy)]
pub struct SendOptions<'a> {
    pub timeout: Duration,
    pub adopts: bool,
    /// The object that the plan has examined and found to be ours to write to, whatever its marks.
    pub examined: Option<&'a Value>,
    pub replacement: Option<&'a Replacement>,
}

/// An ordinary object that has been applied.
pub struct Sent {
    pub live: Value,
    pub digest: String,
    pub baseline: Baseline,
    /// Whether it is a Job that has yet to get its TTL.
    pub lacks_ttl: bool,
}

impl Applier<'_> {
    /// Applies an ordinary object, a chart's or a standalone one.
    pub async fn apply(&self, object: &Object, digest_key: &str, options: SendOptions<'_>) -> Result<Sent> {
        let digest = digest::keyed(digest_key, &object.manifest.value);
        let held = ttl::withheld(object)
            .filter(|_| !self.terms.tolerance.ignored.iter().any(|path| path.covers(ttl::POINTER)));
        let mut live = self.send(held.as_ref().unwrap_or(object), &digest, options).await?;
        if held.is_some() {
            // With the TTL in the baseline, a Job that an interrupted run leaves without one has drifted.
            live["spec"]["ttlSecondsAfterFinished"] = json!(ttl::of(object));
        }
        let baseline = Baseline::of(&object.manifest.value, &live, digest_key);
        Ok(Sent { live, digest, baseline, lacks_ttl: held.is_some() })
    }

    /// Makes the cluster hold `object`, and returns it as the server stored it. Deletes only what `options` name.
    pub async fn send(&self, object: &Object, digest: &str, options: SendOptions<'_>) -> Result<Value> {
        let (title, deadline, mut pause) = (object.key.title(), Instant::now() + options.timeout, FIRST_RETRY);
        let (mut deleted, mut made_room_at) = (None, None::<Instant>);
        loop {
            let live = read::read(self.cluster, object).await?;
            if let Some(live) = &live {
                self.check_holder(object, live, options)?;
                if is_terminating(live) {
                    self.clear(object, live, Cascade::Background, deadline).await?;
                    continue;
                }
            }
            let body = self.body(object, live.as_ref().or(deleted.as_ref()), digest);
            let is_doomed = |(replacement, live): &(&Replacement, &Value)| {
                deleted.is_none() && replacement.uid.as_ref().is_none_or(|planned| planned == uid(live))
            };
            let refusal = match options.replacement.zip(live.as_ref()).filter(is_doomed) {
                None => match self.write(object, &body, live.as_ref(), false).await {
                    Ok(applied) => match self.remove_lingering(applied).await {
                        Ok(applied) => return Ok(applied),
                        Err(refusal) => refusal,
                    },
                    Err(refusal) => refusal,
                },
                Some((replacement, old)) => match self.refusal_as_new(&body).await {
                    Some(refusal) => refusal,
                    None => {
                        self.report.info(format!("replacing it: {}", replacement.reason));
                        self.clear(object, old, replacement.dependents, deadline).await?;
                        deleted = live;
                        continue;
                    }
                },
            };
            let mut holders = predecessors(object, &refusal.to_string(), self.removals);
            holders.retain(|holder| (self.may_remove)(holder));
            if made_room_at.is_none_or(|at| at.elapsed() > QUOTA_DELAY)
                && self.remove_one_of(&holders, options.timeout).await?
            {
                made_room_at = Some(Instant::now());
            }
            let is_passing =
                !holders.is_empty() || refusal.is_premature() || refusal.is_conflict() || refusal.is_already_exists();
            if refusal.is_immutable_conflict() {
                return Err(ErrorKind::Input.error(format_args!(
                    "{title} cannot be changed in place: {refusal}. Nothing was deleted, as the plan of this run does \
                     not replace it. The next preview shows what the change takes"
                )));
            } else if !is_passing || is_removed_version(&refusal) || Instant::now() >= deadline {
                return Err(refusal).during(|| format!("apply {title} ({})", object.source));
            }
            self.report.status(format!("trying again: {refusal}"));
            sleep(pause).await;
            pause = (pause * 2).min(SLOWEST_RETRY);
        }
    }

    async fn remove_one_of(&self, holders: &[&Removal], timeout: Duration) -> Result<bool> {
        let remover = Remover { cluster: self.cluster, claimant: self.claimant, timeout, report: self.report };
        for holder in holders {
            if remover.remove(holder).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Refuses an object that another owner has made or taken since the plan. One without any owner may be the work of a
    /// controller, such as a new namespace's default account.
    fn check_holder(&self, object: &Object, live: &Value, options: SendOptions<'_>) -> Result<()> {
        let holder = self.claimant.holder_given(live, false);
        let is_as_examined = |old: &Value| uid(old) == uid(live) && self.claimant.holder_given(old, false) == holder;
        match holder {
            Holder::Us | Holder::Nobody => Ok(()),
            _ if options.adopts || options.examined.is_some_and(is_as_examined) => Ok(()),
            _ => Err(holder.refusal(&object.key)),
        }
    }

    /// A dry run of [`Self::send`]. What may well be different by the time of the apply is no refusal.
    pub async fn try_out(&self, object: &Object, live: Option<&Value>, digest: &str) -> Result<Trial> {
        let body = self.body(object, live, digest);
        let Err(refusal) = self.write(object, &body, live, true).await else { return Ok(Trial::Passes) };
        if live.is_none() || !refusal.is_immutable_conflict() {
            return self.judge(object, refusal);
        }
        let trial = self.try_as_new(object, live, digest).await?;
        Ok(if matches!(trial, Trial::Passes) { Trial::NeedsReplacement(immutable(&refusal)) } else { trial })
    }

    /// A dry run of making the object once whatever has its name is gone.
    pub async fn try_as_new(&self, object: &Object, old: Option<&Value>, digest: &str) -> Result<Trial> {
        let refusal = self.refusal_as_new(&self.body(object, old, digest)).await;
        refusal.map_or(Ok(Trial::Passes), |refusal| self.judge(object, refusal))
    }

    fn judge(&self, object: &Object, refusal: Refusal) -> Result<Trial> {
        let says = |phrase| refusal.to_string().contains(phrase);
        let lacks_right = refusal.is_forbidden() && (says("cannot patch") || says("cannot create") || says("RBAC"));
        // These depend on other objects, which the run may yet create or prune.
        let depends_on_others = says("admission webhook")
            || says("ValidatingAdmissionPolicy")
            || says("exceeded quota")
            || says("already allocated");
        if is_removed_version(&refusal) {
            Ok(Trial::Refused(refusal))
        } else if let Some(holder) = predecessors(object, &refusal.to_string(), self.removals).first() {
            let holder = holder.public_key.title();
            self.report.warning(format!("{holder} will be deleted before it is made, as it is in the way: {refusal}"));
            Ok(Trial::Passes)
        } else if refusal.is_premature() || refusal.is_not_found() || refusal.is_conflict() || lacks_right {
            Ok(Trial::Passes)
        } else if depends_on_others {
            self.report.warning(format!("the API server would refuse it as things stand: {refusal}"));
            Ok(Trial::Passes)
        } else if refusal.api().is_some() {
            Ok(Trial::Refused(refusal))
        } else {
            Err(refusal).during(|| format!("check {}", object.key.title()))
        }
    }

    /// Deletes `live` and waits until it is gone.
    pub async fn clear(&self, object: &Object, live: &Value, cascade: Cascade, deadline: Instant) -> Result<()> {
        self.report.status("waiting for the old object to go");
        let patience = deadline.saturating_duration_since(Instant::now());
        let deleted = remove::delete(self.cluster, &object.reference(), live, cascade, patience).await;
        deleted.during(|| format!("delete the old {}", object.key.title()))
    }

    fn body(&self, object: &Object, live: Option<&Value>, digest: &str) -> Body {
        let mut body = Body { whole: self.claimant.stamp(&object.manifest.value, digest), yielded: Vec::new() };
        if object.group == Group::Namespaces && live.is_none_or(|live| annotation(live, CREATED).is_some()) {
            body.whole["metadata"]["annotations"][CREATED] = "true".into();
        }
        let Some(live) = live else { return body };
        let (manifest, tolerance) = (&object.manifest.value, &self.terms.tolerance);
        let differences = drift::differences(manifest, live).into_iter().rev();
        for difference in differences.filter(|it| it.pointer != replicas::POINTER || tolerance.ignores(it)) {
            if tolerance.yields(manifest, live, &difference) || tolerance.ignores(&difference) {
                match (difference.live, body.whole.pointer_mut(&difference.pointer)) {
                    (Some(live), Some(place)) => *place = live,
                    _ => drop(davit_marks::remove(&mut body.whole, &difference.pointer)),
                }
            }
        }
        self.terms.appended.iter().for_each(|appended| appended.add_to(&mut body.whole));
        defaults::derive_anew(&mut body.whole, live);
        let is_ignored = tolerance.ignored.iter().any(|path| path.covers(replicas::POINTER));
        let count = match replicas::count(manifest, live, tolerance.scaling) {
            Count::Leave(count) => {
                body.yielded.push(replicas::POINTER.into());
                Some(count)
            }
            Count::Set(count) if !is_ignored => Some(count),
            _ => None,
        };
        if let Some((spec, count)) = body.whole.get_mut("spec").and_then(Value::as_object_mut).zip(count) {
            spec.insert("replicas".into(), count.into());
        }
        if object.key.is_crd() {
            for version in body::keep_stored_versions(&mut body.whole, live) {
                self.report.warning(format!("version {version} stays, as objects are stored in it"));
            }
        }
        body
    }

    /// Removes the fields that have left the chart and that the apply has spared, because a person once wrote them too.
    async fn remove_lingering(&self, applied: Value) -> Result<Value, Refusal> {
        let mut cleaned = None;
        for field in self.terms.dropped.iter().filter(|field| field.lingers_in(&applied)) {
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

    /// The object as the server would store it if it were new. `None` if the server does not tell.
    pub async fn as_new(&self, object: &Object) -> Option<Value> {
        let mut body = self.claimant.stamp(&object.manifest.value, "");
        body["metadata"]["name"] = format!("dry-run-{}", &digest::plain(&object.key)[..8]).into();
        self.cluster.create(&body, true).await.ok()
    }

    /// Server-side apply, or a plain write where apply cannot express the object.
    async fn write(&self, object: &Object, body: &Body, live: Option<&Value>, dry_run: bool) -> Result<Value, Refusal> {
        let report = self.report.clone();
        let cluster = self.cluster.with_warnings(Arc::new(move |warning| report.warning(warning)));
        // Two releases may start a hook of one name at the same moment, and only a create tells the later one.
        if live.is_none() && !dry_run && object.key.runs() && is_hook(&body.whole) {
            return cluster.create(&body.whole, false).await;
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
        let refusal = loop {
            let refusal = match cluster.apply(&sent, dry_run).await {
                Ok(applied) => return Ok(applied),
                Err(refusal) => refusal,
            };
            if let Some(old) = &live
                && let Some(entries) = moved_from_dropped_version(old, &refusal, object.api_version())
            {
                if dry_run {
                    return Ok(old.clone());
                }
                let metadata = json!({"resourceVersion": old["metadata"]["resourceVersion"], "managedFields": entries});
                let moved = self.cluster.merge_patch(&object.reference(), &json!({"metadata": metadata})).await?;
                if moved_from_dropped_version(&moved, &refusal, object.api_version()).is_some() {
                    break refusal;
                }
                live = Some(moved);
                continue;
            }
            let Some(warnings) = refusal.api().and_then(|error| body::mend(&mut sent, &error.message)) else {
                break refusal;
            };
            warnings.iter().for_each(|warning| self.report.warning(warning));
        };

        let has_repeats = refusal.to_string().contains("duplicate entries for key");
        // Merged with fields that others own, such as a defaulted `rollingUpdate`, a valid object can turn invalid.
        let is_spoilt = live.is_some()
            && refusal.api().is_some_and(|error| error.code == 422)
            && !refusal.is_immutable_conflict()
            && !object.key.holds_data();
        if has_repeats {
            self.report.warning("a list in it repeats a key, so it is written whole and not merged");
        } else if !is_spoilt || self.refusal_as_new(body).await.is_some() {
            return Err(refusal);
        }
        match live {
            None => cluster.create(&body.whole, dry_run).await,
            Some(live) => cluster.replace(&body::written_over(live, &body.whole), dry_run).await,
        }
    }

    /// Why the server would refuse the object if it did not exist.
    async fn refusal_as_new(&self, body: &Body) -> Option<Refusal> {
        let refusal = self.cluster.create(&body.whole, true).await.err()?;
        let says = |phrase| refusal.to_string().contains(phrase);
        // The old object holds its name, its addresses and its share of the quota only until it is deleted.
        (!refusal.is_already_exists() && !says("already allocated") && !says("exceeded quota")).then_some(refusal)
    }
}

struct Body {
    /// With the live values of the fields that are others' to set.
    whole: Value,
    /// Fields to leave out of an apply, since their live value may move at any moment.
    yielded: Vec<String>,
}

/// The server refuses every apply while a field's manager is on record under a version that its CRD has dropped. Gives
/// the managers with that version changed to `api_version`, if that is what `refusal` is about.
fn moved_from_dropped_version(live: &Value, refusal: &Refusal, api_version: &str) -> Option<Vec<Value>> {
    let (_, rest) = refusal.api()?.message.split_once("convert CR to an invalid group/version: ")?;
    let dropped = rest.split_whitespace().next().filter(|dropped| *dropped != api_version)?;
    let mut entries = live["metadata"]["managedFields"].as_array()?.clone();
    let mut is_changed = false;
    for entry in entries.iter_mut().filter(|entry| entry["apiVersion"] == dropped) {
        (entry["apiVersion"], is_changed) = (api_version.into(), true);
    }
    is_changed.then_some(entries)
}

/// No wait brings back a version of one of Kubernetes' own kinds.
fn is_removed_version(refusal: &Refusal) -> bool {
    matches!(refusal, Refusal::UnknownKind { api_version, .. } if is_built_in(group_of(api_version)))
}

fn immutable(refusal: &Refusal) -> Immutable {
    let causes = refusal.api().into_iter().flat_map(|error| &error.causes);
    let mut fields: Vec<_> = causes.map(|cause| cause.field.clone()).collect();
    fields.dedup();
    Immutable { fields, message: refusal.to_string() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn plans_know_the_manager_under_which_objects_are_written() {
        assert_eq!(davit_plan::model::managers::FIELD_MANAGER, davit_cluster::FIELD_MANAGER);
    }
}
