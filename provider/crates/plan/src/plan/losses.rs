//! The applies that lose data although they delete nothing. Each needs a permit, or the plan is refused.

use serde_json::{Value, json};

use crate::model::claims;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::input::Input;
use crate::model::keep::{Guard, KeepReason};
use crate::model::key::{Key, items, text};
use crate::model::ownership::Holder;
use crate::model::replicas;
use crate::model::revision::Revision;
use crate::model::snapshot::{Dependents, Live, Snapshot};
use crate::plan::change::{ChangeRules, DELETE_DATA, Subject};
use crate::plan::deletion::{Candidate, Cause, Consent, Permit, Policy, Target, decide};
use crate::plan::pruned_fields::{may_prune, pruned_fields};
use crate::plan::steps::{Loss, Removal};

/// How many claims of a set are named when they may not be listed.
const MOST_ASSUMED: usize = 100;

/// What applying the subject loses. `revision` and `removals` are what the run applies and removes besides.
pub fn losses(
    rules: &ChangeRules,
    subject: &Subject,
    (revision, removals): (&Revision, &[Removal]),
    dependents: &Dependents,
) -> Result<Vec<Loss>> {
    let is_deleted = |key: &Key| removals.iter().any(|removal| removal.key == *key && removal.deletes());
    match subject.live {
        Some(live) if subject.object.key.is_crd() => {
            lost_fields(rules, subject, live, revision, is_deleted, dependents)
        }
        _ if subject.object.key.is_stateful_set() => lost_claims(rules, subject, revision, dependents),
        _ => Ok(Vec::new()),
    }
}

fn permit(consent: &Consent, live: &Value, holder: Holder) -> Result<Permit, KeepReason> {
    let policy = Policy { consent, dependents: &Dependents::default(), release: None, may_go_along: &|_| false };
    let (key, guard, target) = (&Key::of(live), Guard::None, Target::Examined);
    decide(policy, &Candidate { key, live, holder, entry: None, guard, target }, Cause::Displaced)
}

fn how_to_consent(rules: &ChangeRules, key: &Key) -> String {
    match rules.claimant.release {
        Some(_) => format!("add \"{}/{}\" to `{}`", key.kind, key.name, Input::DeleteData),
        None => format!("give the {} the annotation {DELETE_DATA}: \"true\"", key.kind),
    }
}

/// The ordinals of `old` whose claims the controller deletes once the set is `new` and has this many replicas.
pub fn dropped_ordinals(old: &Value, new: &Value, replicas: i64) -> impl Iterator<Item = i64> + use<> {
    let running = old["spec"]["replicas"].as_i64().unwrap_or(1);
    let had = claims::ordinals(old, if claims::are_deleted(new, "whenScaled") { running } else { 0 });
    let has = claims::ordinals(new, replicas);
    (had.start..had.end.min(has.start)).chain(had.start.max(has.end)..had.end)
}

fn lost_claims(
    rules: &ChangeRules,
    subject: &Subject,
    revision: &Revision,
    dependents: &Dependents,
) -> Result<Vec<Loss>> {
    let (key, set) = (&subject.object.key, &*subject.effective_manifest());
    // An interrupted replacement leaves the pods, which the next set adopts.
    let interrupted = subject
        .earlier
        .last()
        .zip(subject.last.replicas)
        .map(|(old, replicas)| json!({"spec": {"ordinals": old["spec"]["ordinals"], "replicas": replicas}}));
    let Some(old) = subject.live.or(interrupted.as_ref()) else { return Ok(Vec::new()) };
    let scalers = revision.sent_objects().filter(|it| it.key.namespace == key.namespace).map(|it| &it.manifest.value);
    let scalers = scalers.filter(|scaler| replicas::target(scaler) == Some((&key.kind, &key.name)));
    let maxima = scalers.filter_map(|it| it["spec"]["maxReplicas"].as_i64().or(it["spec"]["maxReplicaCount"].as_i64()));
    let count = maxima.fold(subject.replicas().or(set["spec"]["replicas"].as_i64()).unwrap_or(1), i64::min);

    let dropped = || dropped_ordinals(old, set, count);
    let lost: Vec<Live> = match dependents.claims_of_set(set) {
        Some(all) => {
            let is_dropped = |(_, ordinal)| dropped().any(|dropped| dropped == ordinal);
            all.filter(|claim| claims::place_in(set, &Key::of(claim)).is_some_and(is_dropped)).cloned().collect()
        }
        None => {
            let keys = dropped()
                .flat_map(|ordinal| claims::templates(set).iter().map(move |it| claims::key(set, it, ordinal)));
            let claim = |Key { kind, namespace, name, .. }| {
                json!({"apiVersion": "v1", "kind": kind, "metadata": {"namespace": namespace, "name": name}}).into()
            };
            keys.take(MOST_ASSUMED).map(claim).collect()
        }
    };
    let consent = if rules.consent.covers(key) { &Consent::all() } else { &rules.consent };
    let lose = |claim: &Live| {
        let permit = permit(consent, claim, Holder::Us).map_err(|reason| {
            let consent = reason.consent().map(|_| format!(", or {}", how_to_consent(rules, key))).unwrap_or_default();
            ErrorKind::Input.error(format_args!(
                "{} would no longer have the pod of {}, and `whenScaled: Delete` would delete that claim with its data. \
                 Undo the change, or set the policy to Retain{consent}",
                key.title(),
                Key::of(claim).title()
            ))
        })?;
        Ok(Loss { permit, fields: Vec::new() })
    };
    lost.iter().map(lose).collect()
}

fn lost_fields(
    rules: &ChangeRules,
    subject: &Subject,
    live: &Value,
    revision: &Revision,
    is_deleted: impl Fn(&Key) -> bool,
    dependents: &Dependents,
) -> Result<Vec<Loss>> {
    let (key, crd) = (&subject.object.key, &*subject.effective_manifest());
    let refusal = |words: String| ErrorKind::Input.error(format_args!("the new schema of {} {words}", key.title()));
    if !may_prune(live, crd) {
        return Ok(Vec::new());
    }
    let (given, mut losses) = (rules.consent.without_crds(), Vec::new());
    let consent = if given.covers(key) { Consent::all() } else { given };
    let unlisted = || {
        refusal("lacks fields, and davit cannot list the objects that could be using them. That takes the right to list them in all namespaces".into())
    };
    let instances = dependents.instances.get(key).ok_or_else(unlisted)?;
    for instance in instances {
        let its = Key::of(instance);
        // Of an object that the chart holds, a field goes only if the chart still sets it.
        let rendered = revision.sent_objects().find(|object| object.key == its).map(|object| &object.manifest.value);
        let fields = pruned_fields(live, crd, instance, |pointer| {
            rendered.is_some_and(|it| it.pointer(pointer).is_none()) && !is_written_by_others(instance, pointer)
        });
        if fields.is_empty() || is_deleted(&its) {
            continue;
        }
        let is_beside =
            rules.claimant.release.as_ref().is_none_or(|it| its.namespace.is_empty() || its.namespace == it.namespace);
        let holder = match rules.claimant.holder(instance) {
            Holder::Nobody | Holder::Helm if is_beside => Holder::Us,
            holder => holder,
        };
        let permit = permit(&consent, instance, holder).map_err(|reason| {
            let consent = reason.consent().map(|_| format!(", or {}", how_to_consent(rules, key))).unwrap_or_default();
            refusal(format!(
                "lacks {}, which {} uses and the server would erase. Undo the change, or first take the field out of \
                 that object{consent}",
                fields.join(", "),
                its.title()
            ))
        })?;
        losses.push(Loss { permit, fields });
    }
    Ok(losses)
}

/// Whether a manager other than an installer holds the field at `pointer`, or the list that it is in.
fn is_written_by_others(live: &Value, pointer: &str) -> bool {
    let steps: Vec<_> = davit_marks::segments(pointer).take_while(|step| step.parse::<usize>().is_err()).collect();
    let holds = |set: &Value| steps.iter().try_fold(set, |set, step| set.get(format!("f:{step}"))).is_some();
    crate::model::managers::field_sets(live).iter().any(|(manager, set)| !manager.is_installer() && holds(set))
}

/// Refuses a StatefulSet that takes the place of another under a new name, and would start on empty volumes.
pub fn abandoned_claims(
    snapshot: &Snapshot,
    revision: &Revision,
    removals: &[Removal],
    consent: &Consent,
) -> Vec<Error> {
    let has_claims = |set| snapshot.dependents.claims_of_set(set).is_some_and(|mut claims| claims.next().is_some());
    let arriving = revision.sent_objects().filter(|it| it.key.is_stateful_set() && snapshot.live(&it.key).is_none());
    let arriving =
        arriving.map(|set| &set.manifest.value).filter(|set| !claims::templates(set).is_empty() && !has_claims(set));
    let arriving: Vec<_> = arriving.collect();
    let has_served = |key: &Key| {
        snapshot.is_in_helms_record(key)
            || snapshot.history.deployed().is_some_and(|it| it.sent_objects().any(|object| object.key == *key))
    };
    let leaving =
        removals.iter().filter(|it| it.key.is_stateful_set() && has_served(&it.key) && !consent.covers(&it.key));
    let refusal = |removal: &Removal| {
        let old = removal.before.as_deref().filter(|live| snapshot.holder(&removal.key, live) == Holder::Us)?;
        let new = arriving.iter().find(|new| runs_the_same(old, new))?;
        let claim = snapshot.dependents.claims_of_set(old)?.map(|it| Key::of(it)).find(|it| !consent.covers(it))?;
        Some(ErrorKind::Input.error(format_args!(
            "{} takes the place of {}, and would start on empty volumes while the data stays in {}. Undo the new name, \
             as with a value such as fullnameOverride. To start afresh, add \"StatefulSet/{}\" to `{}`",
            Key::of(new).title(),
            removal.public_key.title(),
            claim.title(),
            removal.public_key.name,
            Input::DeleteData
        )))
    };
    leaving.filter_map(refusal).collect()
}

/// Whether the first containers of two sets share a name or an image, of whichever version and registry.
fn runs_the_same(old: &Value, new: &Value) -> bool {
    let traits = |set| {
        let container = items(set, "/spec/template/spec/containers").first().unwrap_or(&Value::Null);
        let image = text(container, "/image").rsplit('/').next().and_then(|image| image.split([':', '@']).next());
        (text(container, "/name"), image)
    };
    let (old, new) = (traits(old), traits(new));
    old.0 == new.0 || old.1 == new.1
}
