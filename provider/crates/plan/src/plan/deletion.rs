//! Decides every deletion: by pruning, replacing, rolling back, cleaning up hooks and destroying.
//!
//! Only [`decide`] makes a [`Permit`], and nothing is deleted without one. `docs/reference/deleting.md` states these
//! rules in prose. When in doubt, an object is kept.

use serde_json::Value;

use crate::model::claims;
use crate::model::input::Input;
use crate::model::keep::{Guard, KeepReason};
use crate::model::key::{Key, ReleaseId, annotation, is_kept, is_terminating, items, text, uid};
use crate::model::kinds::{Group, data_finalizer};
use crate::model::ownership::{CREATED, Claimant, Holder, OWNER, is_hook, named_release};
use crate::model::record::{Entry, Settings};
use crate::model::selector::Selector;
use crate::model::snapshot::{Dependents, Live};
use crate::model::spec::Spec;

/// Why a run would delete an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause<'a> {
    /// It has left the chart, or a rollback goes back to a revision without it.
    Pruned {
        /// An object that stays and refers to it.
        used_by: Option<&'a Key>,
    },
    /// A field of it cannot change in place.
    Replaced {
        /// A claim template of a StatefulSet that the new version lacks.
        lost_template: Option<&'a str>,
        /// Whether what it owns outlives it.
        orphans: bool,
    },
    /// It is a Job or Pod that has to run again.
    Rerun,
    /// A hook's delete policy applies.
    HookPolicy {
        /// Whether the chart writes the policy out, and does not merely get Helm's default.
        is_named: bool,
    },
    /// It is a pod that does not fit its StatefulSet.
    StalePod,
    /// Applying another object loses it or a part of it: a claim that is scaled away, or a field that a CRD drops.
    Displaced,
    Destroyed,
}

/// Which object of a name a deletion is meant for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The very object that the plan has examined.
    Examined,
    /// The one that a hook of this run makes.
    MadeByHook,
    /// Whichever has the name of a hook that is about to start, once the hook may write to it.
    InTheWayOfHook,
}

/// What becomes of the objects that a deleted object owns, as in `kubectl delete --cascade`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cascade {
    Background,
    Foreground,
    Orphan,
}

/// The deletion rule's leave to delete one object.
#[derive(Clone, Debug, PartialEq)]
pub struct Permit {
    key: Key,
    api_version: String,
    target: Target,
    cascade: Cascade,
    /// The uid, and the annotations that say whose the object is and whether it asks to stay, as they were examined.
    examined: (String, Marks),
    /// The claims that are known to go with the object.
    claims: Vec<Key>,
    /// The same for the objects of a CRD's kind, and for those in a namespace.
    contents: Vec<Key>,
    has_consent: bool,
    /// Whether the object has to stay should it gain a finalizer.
    minds_finalizers: bool,
    /// Whether it is a StatefulSet that must first let go of its claims, so that they outlive it.
    detaches: bool,
    is_finalized: bool,
}

type Marks = (Option<ReleaseId>, Option<String>, bool);

fn marks(live: &Value) -> Marks {
    (named_release(live), annotation(live, OWNER).map(Into::into), is_kept(live))
}

impl Permit {
    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    pub fn claims(&self) -> &[Key] {
        &self.claims
    }

    pub fn target(&self) -> Target {
        self.target
    }

    pub fn loses_data(&self) -> bool {
        self.key.holds_data() || !self.claims.is_empty() || (self.is_finalized && self.minds_finalizers)
    }

    /// Whether an operator may delete data with the object, and the user has not said that it may.
    pub fn sets_off_finalizer(&self) -> bool {
        self.is_finalized && !self.has_consent
    }

    pub fn detaches(&self) -> bool {
        self.detaches
    }

    /// The pods of a Job that is still working go first, so that they never work beside those of its successor.
    pub fn cascade(&self, live: &Value) -> Cascade {
        let is_working = self.key.runs() && live["status"]["active"].as_u64().is_some_and(|pods| pods > 0);
        if is_working { Cascade::Foreground } else { self.cascade }
    }

    /// Whether `live`, which has the permit's name, is the object that the permit is for.
    pub fn is_for(&self, live: &Value, claimant: &Claimant) -> bool {
        match self.target {
            Target::Examined => self.examined.0 == uid(live),
            Target::MadeByHook => is_hook(live) && claimant.holder(live) == Holder::Us,
            Target::InTheWayOfHook => true,
        }
    }

    /// Why the object has to stay after all, given what has changed since the plan. `dependents` are as they are now.
    pub fn objection(&self, live: &Value, claimant: &Claimant, dependents: &Dependents) -> Option<KeepReason> {
        let ((release, owner, is_kept), (old_release, old_owner, was_kept)) = (marks(live), &self.examined.1);
        let is_new_claim = |claim: &&Key| !self.claims.contains(claim);
        match claimant.holder(live) {
            _ if self.target != Target::Examined => None,
            holder if holder != Holder::Us && (&release, &owner) != (old_release, old_owner) => {
                Some(KeepReason::Foreign(holder.describe().into()))
            }
            _ if is_kept && !was_kept => Some(KeepReason::ResourcePolicy),
            _ if Group::of(&self.key) == Group::Namespaces => {
                let is_known = |live: &Value| self.contents.contains(&Key::of(live));
                occupant(dependents, &self.key.name, claimant.release.as_ref(), &is_known).map(KeepReason::Occupied)
            }
            _ if self.key.is_crd() => {
                let is_new = |it: &&Live| {
                    items(it, "/metadata/ownerReferences").is_empty() && !self.contents.contains(&Key::of(it))
                };
                let newcomer = dependents.instances.get(&self.key).into_iter().flatten().find(is_new);
                newcomer.map(|live| KeepReason::DefinesOthers(Key::of(live).title()))
            }
            _ if self.has_consent || self.detaches || self.cascade == Cascade::Orphan => None,
            _ if let Some(name) = data_finalizer(live).filter(|_| self.minds_finalizers) => {
                Some(KeepReason::Finalizer(name.into()))
            }
            _ => dependents.claims_of(live).iter().find(is_new_claim).cloned().map(KeepReason::OwnsClaim),
        }
    }
}

/// The objects whose data the user has given up.
#[derive(Clone, Debug, Default)]
pub struct Consent {
    selectors: Vec<Selector>,
    crds: bool,
}

impl Consent {
    pub fn of(settings: &Settings) -> Self {
        Self { selectors: settings.delete_data.clone(), crds: settings.delete_crds }
    }

    /// A preview must show every deletion that the apply may make, so consent that is not known yet counts as given.
    pub fn of_inputs(spec: &Spec) -> Self {
        let given = Self::of(&Settings::of(spec));
        match spec.is_unknown(Input::DeleteData) {
            true => Self::all(),
            false => Self { crds: given.crds || spec.is_unknown(Input::DeleteCrds), ..given },
        }
    }

    /// Consent for whatever is asked about.
    pub fn all() -> Self {
        Self { selectors: vec![Selector::every()], crds: true }
    }

    /// This consent without `deleteCrds`, which speaks only of deleting a CRD.
    pub fn without_crds(&self) -> Self {
        Self { crds: false, ..self.clone() }
    }

    /// This consent, and that of `deleteData = ["*"]`.
    pub fn with_all_data(self) -> Self {
        Self { selectors: vec![Selector::every()], ..self }
    }

    /// Whether `deleteCrds` is set, which also gives up what people have made of a CRD's kind beside the release.
    pub fn covers_crds(&self) -> bool {
        self.crds
    }

    pub fn covers(&self, key: &Key) -> bool {
        (self.crds && key.is_crd()) || self.selectors.iter().any(|selector| selector.matches(key))
    }
}

/// An object that a run would delete.
pub struct Candidate<'a> {
    pub key: &'a Key,
    pub live: &'a Value,
    pub holder: Holder,
    /// What the record says about it.
    pub entry: Option<&'a Entry>,
    pub guard: Guard,
    pub target: Target,
}

/// What holds for all deletions of a run.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub consent: &'a Consent,
    pub dependents: &'a Dependents,
    /// `None` for an object that is declared on its own.
    pub release: Option<&'a ReleaseId>,
    /// Whether an object may go with the namespace that holds it, or a custom resource with its CRD.
    pub may_go_along: &'a (dyn Fn(&Value) -> bool + Sync),
}

/// Permits the deletion, or says why the object stays.
pub fn decide(policy: Policy, candidate: &Candidate, cause: Cause) -> Result<Permit, KeepReason> {
    let (Candidate { key, live, target, .. }, has_consent) = (candidate, policy.consent.covers(candidate.key));
    let reason = firm_reason(policy, candidate, cause)
        .or_else(|| data_reason(policy, candidate, cause).filter(|_| !has_consent))
        .or_else(|| last_reason(policy, key));
    let is_workload = Group::of(key) == Group::Workloads;
    let cascade = match cause {
        Cause::Replaced { orphans: true, .. } => Cascade::Orphan,
        // Old pods must not linger beside their successors, which may take their names.
        Cause::Replaced { .. } if is_workload => Cascade::Foreground,
        // A workload is gone when its pods are: until then they need their account, and hold their claims.
        Cause::Pruned { .. } | Cause::Destroyed if is_workload && matches!(&*key.group, "apps" | "batch") => {
            Cascade::Foreground
        }
        _ => Cascade::Background,
    };
    reason.map_or(Ok(()), Err)?;
    let (dependents, is_destroy) = (policy.dependents, cause == Cause::Destroyed);
    let takes_claims = claims::are_deleted(live, "whenDeleted") || !dependents.claims_of(live).is_empty();
    let detaches = is_destroy && key.is_stateful_set() && takes_claims && !has_consent;
    let occupants = dependents.namespaces.get(&key.name).filter(|_| Group::of(key) == Group::Namespaces);
    let contents = dependents.instances.get(key).or(occupants.map(|occupants| &occupants.objects));
    Ok(Permit {
        key: (*key).clone(),
        api_version: text(live, "/apiVersion").into(),
        target: *target,
        cascade,
        examined: (uid(live).into(), marks(live)),
        claims: if detaches || cascade == Cascade::Orphan {
            Vec::new()
        } else {
            dependents.claims_lost_with(key, live)
        },
        contents: contents.into_iter().flatten().map(|live| Key::of(live)).collect(),
        has_consent,
        minds_finalizers: !is_destroy,
        detaches,
        is_finalized: data_finalizer(live).is_some(),
    })
}

/// The reasons that hold even with consent, and that are worth naming only once it has been given.
fn last_reason(policy: Policy, key: &Key) -> Option<KeepReason> {
    if key.is_crd() {
        let Some(instances) = policy.dependents.instances.get(key) else {
            return Some(KeepReason::DefinesOthers("objects that davit may not list".into()));
        };
        let others = instances.iter().find(|live| !is_terminating(live) && !(policy.may_go_along)(live));
        return others.map(|live| KeepReason::DefinesOthers(Key::of(live).title()));
    }
    policy.dependents.mounts.get(key).cloned().map(KeepReason::Mounted)
}

/// The reasons that no consent overrules.
fn firm_reason(policy: Policy, candidate: &Candidate, cause: Cause) -> Option<KeepReason> {
    let Candidate { key, live, holder, entry, guard, .. } = candidate;
    let is_hook_policy = matches!(cause, Cause::HookPolicy { .. });
    // A Job cannot run twice, so making it anew is the only way to update it.
    let is_remade = matches!(cause, Cause::Rerun | Cause::StalePod);
    let runs_again = is_remade || (key.runs() && matches!(cause, Cause::Replaced { .. }));
    let asks_to_stay = is_kept(live) || entry.is_some_and(|entry| entry.keep);
    match (cause, guard) {
        _ if *holder != Holder::Us => Some(KeepReason::Foreign(holder.describe().into())),
        // Helm does not apply the resource policy to a hook that is due.
        _ if asks_to_stay && !is_hook_policy && !is_remade => Some(KeepReason::ResourcePolicy),
        (_, Guard::Protect) if !runs_again => Some(KeepReason::Protected),
        (_, Guard::Retain) if !runs_again => Some(KeepReason::Retained),
        (Cause::Pruned { used_by: Some(user) }, _) => Some(KeepReason::InUse(user.clone())),
        _ if is_hook_policy && key.is_crd() => Some(KeepReason::Crd),
        _ if Group::of(key) == Group::Namespaces => namespace_reason(policy, &key.name, cause),
        _ => None,
    }
}

fn namespace_reason(policy: Policy, name: &str, cause: Cause) -> Option<KeepReason> {
    if cause != Cause::Destroyed && policy.release.is_some_and(|release| release.namespace == name) {
        return Some(KeepReason::HoldsRecord);
    }
    occupant(policy.dependents, name, policy.release, policy.may_go_along).map(KeepReason::Occupied)
}

/// The words for a release other than `release` in the namespace, or for an object there that may not go along.
fn occupant(
    dependents: &Dependents,
    namespace: &str,
    release: Option<&ReleaseId>,
    may_go_along: &dyn Fn(&Value) -> bool,
) -> Option<String> {
    let Some(occupants) = dependents.namespaces.get(namespace) else {
        return Some("objects that davit may not list".into());
    };
    let other = occupants.releases.iter().find(|other| Some(*other) != release);
    // The engine may be deleting other resources of the program beside a namespace that is declared on its own.
    let matters = |live: &Value| release.is_some() || Key::of(live).is_claim() || data_finalizer(live).is_some();
    let object = occupants.objects.iter().find(|live| !is_terminating(live) && matters(live) && !may_go_along(live));
    other.map(|other| format!("release {other}")).or_else(|| Some(Key::of(object?).title()))
}

/// The reasons that consent overrules.
fn data_reason(policy: Policy, candidate: &Candidate, cause: Cause) -> Option<KeepReason> {
    let Candidate { key, live, entry, .. } = candidate;
    let (was_hook, data) = (entry.is_some_and(|entry| entry.is_hook), data_in(policy.dependents, key, live, cause));
    if Group::of(key) == Group::Namespaces && annotation(live, CREATED).is_none() {
        return Some(KeepReason::NamespaceExisted);
    }
    match cause {
        Cause::Pruned { .. } if was_hook && !is_spent(key, live) => Some(KeepReason::MadeByHook),
        Cause::Pruned { .. } | Cause::Rerun | Cause::StalePod => data,
        Cause::Displaced => Some(KeepReason::HoldsData),
        Cause::Replaced { lost_template: Some(name), .. } => Some(KeepReason::ClaimTemplate(name.into())),
        Cause::Replaced { orphans: true, .. } => None,
        Cause::Replaced { .. } => {
            data.or_else(|| (Group::of(key) == Group::CustomResources).then_some(KeepReason::CustomResource))
        }
        // A policy speaks for what the hook made, and not for an ordinary object that had its name before.
        Cause::HookPolicy { is_named } => data.filter(|_| !(is_named && is_hook(live))),
        Cause::Destroyed if key.is_crd() => data,
        // Hooks keep data in claims and Secrets that the next install may need.
        Cause::Destroyed if was_hook => (data.is_some() || key.is("", "Secret")).then_some(KeepReason::MadeByHook),
        Cause::Destroyed => match entry.and_then(|entry| entry.kept.clone()) {
            Some(
                KeepReason::Protected
                | KeepReason::ResourcePolicy
                | KeepReason::Finalizer(_)
                | KeepReason::HoldsPasswords,
            ) => data,
            // The chart no longer declares an object that was kept.
            earlier => data.or(earlier),
        },
    }
}

/// How data would go with the object.
fn data_in(dependents: &Dependents, key: &Key, live: &Value, cause: Cause) -> Option<KeepReason> {
    // The controller may not have tied a new claim to its set yet.
    let (deletes_claims, is_destroy) = (claims::are_deleted(live, "whenDeleted"), cause == Cause::Destroyed);
    let may_own_claims = dependents.are_claims_unknown && (deletes_claims || key.may_stand_for_data());
    match (dependents.claims_of(live).first(), data_finalizer(live)) {
        _ if key.is_crd() => Some(KeepReason::Crd),
        // A destroy takes a set's claims from it first, and looks at what a namespace holds.
        _ if is_destroy && (key.is_stateful_set() || Group::of(key) == Group::Namespaces) && !may_own_claims => None,
        (Some(claim), _) => Some(KeepReason::OwnsClaim(claim.clone())),
        _ if key.holds_data() || (deletes_claims && live["spec"]["replicas"] != 0) => Some(KeepReason::HoldsData),
        (_, Some(name)) if !is_destroy => Some(KeepReason::Finalizer(name.into())),
        _ => may_own_claims.then_some(KeepReason::MayOwnClaims),
    }
}

/// Whether a hook's object has served its purpose: a Job or Pod that has ended, or what was meant to go on success.
fn is_spent(key: &Key, live: &Value) -> bool {
    match key.runs() {
        true => davit_readiness::has_run(live),
        false => annotation(live, "helm.sh/hook-delete-policy").is_some_and(|policy| policy.contains("hook-succeeded")),
    }
}
