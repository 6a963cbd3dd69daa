//! What has to happen to one object, whether a chart holds it or a program declares it on its own.

use std::borrow::Cow;

use serde_json::Value;

use crate::model::additions::Addition;
use crate::model::appended::{Appended, appended};
use crate::model::claims::TEMPLATES;
use crate::model::defaults::stays_headless;
use crate::model::drift::{self, Baseline, Difference, Tolerance};
use crate::model::dropped::{Dropped, dropped};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::input::Input;
use crate::model::keep::{Guard, KeepReason};
use crate::model::key::{Key, annotation, has_failed, is_terminating, items, text, uid};
use crate::model::object::Object;
use crate::model::ownership::{Claimant, DIGEST, Holder, is_hook};
use crate::model::record::Entry;
use crate::model::replicas::Scaling;
use crate::model::snapshot::{Dependents, Live};
use crate::model::{digest, managers, replicas};
use crate::plan::deletion::{Candidate, Cause, Consent, Permit, Policy, Target, decide};
use crate::plan::stale_pods::{StalePod, changes_pod_identity, stale_pods};

/// The annotation by which an object that is declared on its own gives up its data.
pub const DELETE_DATA: &str = "davit.dev/delete-data";

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    None,
    Create,
    Update {
        drift: Vec<Difference>,
    },
    /// The object is deleted and made anew.
    Replace(Box<Replacement>),
    /// It differs and stays so: a CRD that someone else installed, or what a rollback cannot restore.
    LeftAlone,
}

impl Change {
    pub fn replacement(&self) -> Option<&Replacement> {
        if let Self::Replace(replacement) = self { Some(replacement) } else { None }
    }

    pub fn writes(&self) -> bool {
        !matches!(self, Self::None | Self::LeftAlone)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Replacement {
    pub reason: String,
    pub permit: Permit,
}

/// What is known of an object's last apply.
#[derive(Clone, Default)]
pub struct LastApply {
    pub digest: String,
    pub baseline: Baseline,
    pub finished: Option<String>,
    pub unsettled: bool,
    pub uid: Option<String>,
    /// The count of replicas that an interrupted run has saved.
    pub replicas: Option<i64>,
}

impl LastApply {
    pub fn of(entry: Option<&Entry>) -> Self {
        entry.filter(|entry| !entry.is_hook).map_or_else(Self::default, |entry| Self {
            digest: entry.digest.clone(),
            baseline: entry.baseline.clone(),
            finished: entry.finished.clone(),
            unsettled: entry.unsettled,
            uid: entry.uid.clone(),
            replicas: entry.replicas,
        })
    }

    fn made(&self, live: &Value) -> bool {
        !self.digest.is_empty() && self.uid.as_ref().is_none_or(|made| made == uid(live))
    }
}

/// The digest that decides whether a finished Job or Pod has to run again.
pub fn run_digest(digest_key: &str, object: &Object) -> String {
    digest::keyed(digest_key, &object.manifest.value["spec"])
}

/// One desired object, and all that is known about it.
pub struct Subject<'a> {
    pub object: &'a Object,
    pub live: Option<&'a Value>,
    pub last: LastApply,
    pub tolerance: Tolerance,
    pub is_in_helms_record: bool,
    pub guard: Guard,
    /// The object in the revision that last succeeded.
    pub deployed: Option<&'a Object>,
    /// The manifests under which it may have been applied before, the later one first.
    pub earlier: Vec<&'a Value>,
    /// A StatefulSet's pods, if any may be stale. `None` if they may not be listed.
    pub pods: Option<&'a [Live]>,
}

impl<'a> Subject<'a> {
    /// An object of which no record knows.
    pub fn new(object: &'a Object, live: Option<&'a Value>) -> Self {
        let (last, tolerance, guard) = Default::default();
        Self {
            object,
            live,
            last,
            tolerance,
            is_in_helms_record: false,
            guard,
            deployed: None,
            earlier: Vec::new(),
            pods: Some(&[]),
        }
    }

    pub(crate) fn ignores(&self, pointer: &str) -> bool {
        self.tolerance.ignored.iter().any(|path| path.covers(pointer))
    }

    /// The manifest with the live values of the fields that are ignored.
    pub(crate) fn effective_manifest(&self) -> Cow<'a, Value> {
        let (manifest, tolerance) = (&self.object.manifest, &self.tolerance);
        let Some(live) = self.live.filter(|_| !tolerance.ignored.is_empty()) else {
            return Cow::Borrowed(&manifest.value);
        };
        let mut ignored = drift::differences(&manifest.value, live);
        ignored.retain(|difference| tolerance.ignores(difference));
        Cow::Owned(drift::overlay(manifest, &ignored).value)
    }

    /// The count that the workload is to have, should the apply find it missing or at zero.
    pub(crate) fn replicas(&self) -> Option<i64> {
        let (manifest, scaling) = (&self.object.manifest.value, self.tolerance.scaling);
        let is_ignored = self.ignores(replicas::POINTER);
        let is_reset = scaling == Scaling::Reset && !is_ignored;
        let saved = self.last.replicas.filter(|_| replicas::is_stopped(self.live) && !is_reset);
        saved.or_else(|| replicas::after_apply(manifest, self.live?, scaling, is_ignored))
    }
}

/// What an apply has to mind besides the manifest.
#[derive(Clone, Default)]
pub struct ApplyOptions {
    pub tolerance: Tolerance,
    pub appended: Vec<Appended>,
    pub dropped: Vec<Dropped>,
    /// The baseline of the last apply, with its digest key. Without one the object keeps all that was added to it.
    pub baseline: Option<(Baseline, String)>,
    /// What the server made of fields that the chart has left as they were. If they cannot change, they stay so.
    pub server_edits: Vec<Difference>,
    /// Whether the manifest is another than was last sent.
    pub is_edited: bool,
    pub stale_pods: Vec<StalePod>,
    /// The count that a workload gets if the apply finds it missing or at zero.
    pub replicas: Option<i64>,
}

// The fields' values may be secrets.
impl std::fmt::Debug for ApplyOptions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut shown = f.debug_struct("ApplyOptions");
        shown.field("scaling", &self.tolerance.scaling).field("replicas", &self.replicas);
        shown.field("stale_pods", &self.stale_pods).finish_non_exhaustive()
    }
}

impl ApplyOptions {
    /// What people have added to `live`, and the apply removes.
    pub fn additions_to<'a>(&self, manifest: &Value, live: &'a Value) -> Vec<Addition<'a>> {
        let found =
            self.baseline.as_ref().map(|(baseline, key)| baseline.additions_to(manifest, live, key, &self.tolerance));
        found.unwrap_or_default()
    }

    /// Whether a hook has undone the last apply of `object`, which `entry` tells of and which the plan found in place.
    pub fn is_disturbed(&self, object: &Object, live: Option<&Value>, entry: &Entry, digest_key: &str) -> bool {
        let manifest = &object.manifest.value;
        let Some(live) = live.filter(|live| !is_terminating(live)) else {
            // The cluster collects a finished Job with a TTL by itself.
            return !object.key.runs() || manifest["spec"].get("ttlSecondsAfterFinished").is_none();
        };
        annotation(live, DIGEST) != Some(&entry.digest)
            || (replicas::is_stopped(Some(live)) && self.replicas.is_some_and(|count| count > 0))
            || !drift::drift(manifest, live, &entry.baseline, digest_key, &self.tolerance).is_empty()
    }
}

/// The server's word that an update would change immutable fields.
pub struct Immutable {
    pub fields: Vec<String>,
    pub message: String,
}

/// What holds for all objects of a run.
#[derive(Clone, Default)]
pub struct ChangeRules {
    pub claimant: Claimant,
    pub digest_key: String,
    pub adopts: bool,
    /// Whether a Job or Pod that failed is run again.
    pub retries_failures: bool,
    pub consent: Consent,
}

impl ChangeRules {
    /// Fails for an object that is not ours to change, and for a change that would part a StatefulSet from its data.
    pub fn change(&self, subject: &Subject) -> Result<Change> {
        let Subject { object, last, .. } = subject;
        let Some(live) = subject.live else {
            let has_run = last.finished.as_ref() == Some(&run_digest(&self.digest_key, object));
            return Ok(if has_run { Change::None } else { Change::Create });
        };
        if let Some(holder) = self.rival(subject, live) {
            return if object.key.is_crd() { Ok(Change::LeftAlone) } else { Err(holder.refusal(&object.key)) };
        }
        if is_terminating(live) && last.finished.is_none() {
            return Ok(Change::Create);
        }
        if self.retries_failures && object.key.runs() && has_failed(live) {
            let permit = self.permit(subject, live, Cause::Rerun, &Dependents::default(), "it failed")?;
            return Ok(Change::Replace(Replacement { reason: "it failed, and runs again".into(), permit }.into()));
        }
        if subject.pods.is_none() && changes_pod_identity(&subject.effective_manifest(), live) {
            return Err(ErrorKind::Input.error(format_args!(
                "{} gets another Service or other claim templates, for which its pods have to be replaced. That takes \
                 the rights to list, get and delete pods",
                object.key.title()
            )));
        }
        // This needs no dry run, which a preview cannot make while a field is unknown.
        if let lost_template @ Some(_) = lost_template(subject, live) {
            let cause = Cause::Replaced { lost_template, orphans: false };
            self.permit(subject, live, cause, &Dependents::default(), "its claim templates differ")?;
        }
        let digest = digest::keyed(&self.digest_key, &object.manifest.value);
        let was_headless = |earlier: &&Value| !stays_headless(earlier, live);
        if stays_headless(&object.manifest.value, live)
            && subject.earlier.iter().any(was_headless)
            && !subject.ignores("/spec/clusterIP")
        {
            let (fields, message) = (vec!["spec.clusterIP".into()], "it is no longer headless".into());
            let replacement = self.replacement(subject, live, &Immutable { fields, message }, &Dependents::default());
            return replacement.map(Change::Replace);
        }
        // A `helm upgrade` by hand may have added fields, which go only with another apply.
        let is_in_revision = self.retries_failures && self.claimant.release.is_some();
        let has_helms_fields = is_in_revision && managers::taken_over(live).is_some();
        let is_sent = last.digest == digest && annotation(live, DIGEST) == Some(&digest) && !has_helms_fields;
        let mut drift = Vec::new();
        if last.digest == digest {
            drift = drift::drift(&object.manifest.value, live, &last.baseline, &self.digest_key, &subject.tolerance);
        }
        let is_left_stopped = replicas::is_stopped(Some(live)) && last.replicas.is_some_and(|count| count > 0);
        let is_rescaled = is_left_stopped
            || (!subject.ignores(replicas::POINTER)
                && replicas::is_due(&object.manifest.value, live, subject.tolerance.scaling));
        // An interrupted run may have applied a StatefulSet and not got to its pods.
        let has_stale_pods =
            self.retries_failures && self.stale_pods(subject, &[]).iter().any(|pod| pod.permit.is_some());
        let is_settled = is_sent && drift.is_empty() && !last.unsettled && !is_rescaled && !has_stale_pods;
        Ok(if is_settled { Change::None } else { Change::Update { drift } })
    }

    /// How `change` is to be applied.
    pub fn options(&self, subject: &Subject, change: &Change) -> ApplyOptions {
        let (manifest, tolerance, replicas) =
            (&subject.object.manifest.value, subject.tolerance.clone(), subject.replicas());
        let is_edited = self.last_sent(subject).is_some_and(|sent| sent != manifest);
        let removes_additions =
            !subject.last.digest.is_empty() && (is_edited || subject.last.baseline.counts_additions(manifest));
        let baseline = removes_additions.then(|| (subject.last.baseline.clone(), self.digest_key.clone()));
        let drift = match change {
            Change::None | Change::LeftAlone => {
                return ApplyOptions { tolerance, replicas, baseline, ..ApplyOptions::default() };
            }
            Change::Update { drift } => &drift[..],
            Change::Create | Change::Replace(_) => &[],
        };
        let sent = self.last_sent(subject).unwrap_or(manifest);
        let appended = subject.live.map(|live| appended(sent, live, &subject.last.baseline, &self.digest_key));
        let mut dropped: Vec<_> = subject.earlier.iter().flat_map(|earlier| dropped(earlier, manifest)).collect();
        dropped.retain(|field| {
            let pointer =
                subject.live.filter(|live| field.lingers_in(live)).and_then(|live| field.path.pointer_in(live));
            pointer.is_some_and(|pointer| !tolerance.ignored.iter().any(|path| path.covers(&pointer)))
        });
        let mut server_edits = subject.live.map(|live| drift::differences(sent, live)).unwrap_or_default();
        server_edits.retain(|edit| {
            subject.last.baseline.accepts(edit, &self.digest_key)
                && sent.pointer(&edit.pointer) == manifest.pointer(&edit.pointer)
        });
        ApplyOptions {
            tolerance,
            replicas,
            baseline,
            server_edits,
            is_edited,
            appended: appended.unwrap_or_default(),
            dropped,
            stale_pods: self.stale_pods(subject, drift),
        }
    }

    fn last_sent<'a>(&self, subject: &Subject<'a>) -> Option<&'a Value> {
        match subject.earlier[..] {
            [only] => Some(only),
            _ => subject.earlier.iter().copied().find(|it| digest::keyed(&self.digest_key, it) == subject.last.digest),
        }
    }

    fn stale_pods(&self, subject: &Subject, drift: &[Difference]) -> Vec<StalePod> {
        const TEMPLATE: &str = "/spec/template";
        let Some(pods) = subject.pods.filter(|pods| !pods.is_empty()) else { return Vec::new() };
        let manifest = &subject.object.manifest.value;
        let is_new = match (self.last_sent(subject), subject.live) {
            (Some(sent), _) => sent.pointer(TEMPLATE) != manifest.pointer(TEMPLATE),
            (None, Some(live)) => drift::differences(manifest, live).iter().any(|it| it.pointer.starts_with(TEMPLATE)),
            (None, None) => false,
        };
        stale_pods(
            &subject.effective_manifest(),
            subject.live,
            pods,
            is_new || drift.iter().any(|it| it.pointer.starts_with(TEMPLATE)),
        )
    }

    /// The replacement for an update that the server refuses. Fails if deleting the object is not allowed.
    pub fn replacement(
        &self,
        subject: &Subject,
        live: &Value,
        refusal: &Immutable,
        dependents: &Dependents,
    ) -> Result<Box<Replacement>> {
        let Object { key, manifest, .. } = subject.object;
        let is_set = key.is("apps", "StatefulSet");
        let keeps_pods = is_set && live["spec"]["selector"] == manifest.value["spec"]["selector"];
        let cause = Cause::Replaced { lost_template: lost_template(subject, live), orphans: keeps_pods };
        let permit = self.permit(subject, live, cause, dependents, &refusal.message)?;
        let note = match (permit.loses_data(), keeps_pods) {
            (true, _) => ". Its data is deleted with it",
            _ if lost_template(subject, live).is_some() => "",
            (false, true) => ". Its claims stay, and so do the pods that still fit",
            (false, false) if is_set => ". Its claims stay",
            (false, false) => "",
        };
        let reason = format!("{} cannot change in place{note}", refusal.fields.join(", "));
        Ok(Replacement { reason, permit }.into())
    }

    /// The replacement that the user may ask the engine for. Fails if deleting the object is not allowed.
    pub fn requested_replacement(
        &self,
        subject: &Subject,
        live: &Value,
        dependents: &Dependents,
    ) -> Result<Box<Replacement>> {
        let cause = Cause::Replaced { lost_template: None, orphans: false };
        if let Err(reason) = self.decide(subject, live, cause, Target::Examined, dependents) {
            let key = subject.object.public_key(&self.digest_key);
            let way_out = match reason.consent() {
                Some(_) => format!("add \"{}/{}\" to `{}`", key.kind, key.name, Input::DeleteData),
                None => "delete it yourself, and run again".into(),
            };
            let title = key.title();
            return Err(
                ErrorKind::Input.error(format_args!("{title} is not replaced, as {reason}. To replace it, {way_out}"))
            );
        }
        let asked = Immutable { fields: Vec::new(), message: "a replacement was asked for".into() };
        let permit = self.replacement(subject, live, &asked, dependents)?.permit;
        Ok(Replacement { reason: asked.message, permit }.into())
    }

    /// Who holds `live`, if that keeps this run from writing to it.
    pub fn rival(&self, subject: &Subject, live: &Value) -> Option<Holder> {
        let key = &subject.object.key;
        let is_home = key.is("", "Namespace")
            && self.claimant.release.as_ref().is_some_and(|release| release.namespace == key.name);
        let holder = self.claimant.holder_given(live, subject.is_in_helms_record);
        let may_write = match holder {
            Holder::Us => true,
            Holder::Nobody | Holder::Helm => is_home || subject.last.made(live),
            // Only hooks may share a name among releases.
            Holder::Other(_) => {
                self.claimant.release.is_some()
                    && is_hook(&subject.object.manifest.value)
                    && is_hook(live)
                    && !key.holds_data()
            }
        };
        (!may_write && !self.adopts).then_some(holder)
    }

    /// Decides whether an object that this run may write to may also be deleted.
    pub fn decide(
        &self,
        subject: &Subject,
        live: &Value,
        cause: Cause,
        target: Target,
        dependents: &Dependents,
    ) -> Result<Permit, KeepReason> {
        let release = self.claimant.release.as_ref();
        let is_ours = |other: &Value| self.claimant.holder(other) == Holder::Us;
        let policy = Policy { consent: &self.consent, dependents, release, may_go_along: &is_ours };
        let (key, holder) = (&subject.object.key, self.rival(subject, live).unwrap_or(Holder::Us));
        decide(policy, &Candidate { key, live, holder, entry: None, guard: subject.guard, target }, cause)
    }

    fn permit(
        &self,
        subject: &Subject,
        live: &Value,
        cause: Cause,
        dependents: &Dependents,
        why: &str,
    ) -> Result<Permit> {
        let decided = self.decide(subject, live, cause, Target::Examined, dependents);
        decided.map_err(|reason| self.refusal(&subject.object.key, &reason, why))
    }

    fn refusal(&self, key: &Key, reason: &KeepReason, why: &str) -> Error {
        let way_out = match (reason.consent(), &self.claimant.release) {
            _ if matches!(reason, KeepReason::Mounted(_)) => "first stop the pods that mount it".into(),
            (None, _) => "delete the object yourself".into(),
            (Some(_), Some(_)) => format!("add \"{}/{}\" to `{}` to replace it", key.kind, key.name, Input::DeleteData),
            (Some(_), None) => format!("give it the annotation {DELETE_DATA}: \"true\" to replace it"),
        };
        ErrorKind::Input.error(format_args!(
            "{} cannot be changed in place ({why}), and replacing it could lose data, as {reason}. \
             Undo the change, list the field in `{}`, or {way_out}",
            key.title(),
            Input::IgnoreFields
        ))
    }
}

/// A claim template that the live StatefulSet has and the new one lacks.
fn lost_template<'a>(subject: &Subject, live: &'a Value) -> Option<&'a str> {
    let has = |object: &Object, name: &str| {
        items(&object.manifest.value, TEMPLATES).iter().any(|template| text(template, "/metadata/name") == name)
    };
    let is_compared = subject.object.key.is("apps", "StatefulSet") && !subject.ignores(TEMPLATES);
    let mut names = items(live, TEMPLATES).iter().map(|template| text(template, "/metadata/name"));
    // A template that came with a failed upgrade may go again. Its claims stay.
    names.find(|name| is_compared && !has(subject.object, name) && subject.deployed.is_none_or(|old| has(old, name)))
}
