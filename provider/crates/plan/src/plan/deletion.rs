//! Decides every deletion: by pruning, replacing, rolling back, cleaning up hooks and destroying.
//!
//! `docs/deleting.md` states these rules in prose. When in doubt, an object is kept.

use serde_json::Value;

use crate::model::keep::{Guard, KeepReason};
use crate::model::key::{Key, ReleaseId, annotation, is_kept, is_terminating, text};
use crate::model::kinds::Group;
use crate::model::ownership::{CREATED, Holder, is_hook};
use crate::model::record::{Entry, Settings};
use crate::model::selector::Selector;
use crate::model::snapshot::Dependents;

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
    Destroyed,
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

    /// Consent for whatever is asked about.
    pub fn all() -> Self {
        Self { selectors: vec![Selector::every()], crds: true }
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
}

/// What holds for all deletions of a run.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub consent: &'a Consent,
    pub dependents: &'a Dependents,
    /// `None` for an object that is declared on its own.
    pub release: Option<&'a ReleaseId>,
    /// Whether a claim is the release's own, and so may go with the namespace that holds it.
    pub is_own_claim: &'a (dyn Fn(&Value) -> bool + Sync),
}

/// Says why the object stays, or `None` if it may be deleted.
pub fn reason_to_keep(policy: Policy, candidate: &Candidate, cause: Cause) -> Option<KeepReason> {
    firm_reason(policy, candidate, cause)
        .or_else(|| data_reason(policy, candidate, cause).filter(|_| !policy.consent.covers(candidate.key)))
}

/// The reasons that no consent overrules.
fn firm_reason(policy: Policy, candidate: &Candidate, cause: Cause) -> Option<KeepReason> {
    let Candidate { key, live, holder, entry, guard } = candidate;
    let is_hook_policy = matches!(cause, Cause::HookPolicy { .. });
    // A Job cannot run twice, so making it anew is the only way to update it.
    let runs_again = cause == Cause::Rerun || (key.runs() && matches!(cause, Cause::Replaced { .. }));
    let asks_to_stay = is_kept(live) || entry.is_some_and(|entry| entry.keep);
    match (cause, guard) {
        _ if *holder != Holder::Us => Some(KeepReason::Foreign(holder.describe().into())),
        // Helm does not apply the resource policy to a hook that is due.
        _ if asks_to_stay && !is_hook_policy && cause != Cause::Rerun => Some(KeepReason::ResourcePolicy),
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
    let Some(occupants) = policy.dependents.namespaces.get(name) else {
        return Some(KeepReason::Occupied("objects that davit may not list".into()));
    };
    let release = occupants.releases.iter().find(|other| Some(*other) != policy.release);
    let claim = occupants.claims.iter().find(|claim| !is_terminating(claim) && !(policy.is_own_claim)(claim));
    let occupant = release.map(|other| format!("release {other}")).or_else(|| Some(Key::of(claim?).title()));
    occupant.map(KeepReason::Occupied)
}

/// The reasons that consent overrules.
fn data_reason(policy: Policy, candidate: &Candidate, cause: Cause) -> Option<KeepReason> {
    let Candidate { key, live, entry, .. } = candidate;
    let (was_hook, data) = (entry.is_some_and(|entry| entry.is_hook), data_in(policy.dependents, key, live));
    if Group::of(key) == Group::Namespaces && annotation(live, CREATED).is_none() {
        return Some(KeepReason::NamespaceExisted);
    }
    match cause {
        Cause::Pruned { .. } if was_hook && !is_spent(key, live) => Some(KeepReason::MadeByHook),
        Cause::Pruned { .. } | Cause::Rerun => data,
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
        // The chart no longer declares an object that was kept.
        Cause::Destroyed => match entry.and_then(|entry| entry.kept.clone())? {
            KeepReason::Protected | KeepReason::ResourcePolicy => data,
            reason => data.or(Some(reason)),
        },
    }
}

/// How data would go with the object.
fn data_in(dependents: &Dependents, key: &Key, live: &Value) -> Option<KeepReason> {
    // The controller may not have tied a new claim to its set yet.
    let deletes_claims = key.is("apps", "StatefulSet")
        && text(live, "/spec/persistentVolumeClaimRetentionPolicy/whenDeleted") == "Delete"
        && live["spec"].get("volumeClaimTemplates").is_some();
    match dependents.claims_of(live).first() {
        _ if key.is_crd() => Some(KeepReason::Crd),
        Some(claim) => Some(KeepReason::OwnsClaim(claim.clone())),
        None if key.holds_data() || (deletes_claims && live["spec"]["replicas"] != 0) => Some(KeepReason::HoldsData),
        None => (dependents.are_claims_unknown && (deletes_claims || Group::of(key) == Group::CustomResources))
            .then_some(KeepReason::MayOwnClaims),
    }
}

/// Whether a hook's object has served its purpose: a Job or Pod that has ended, or what was meant to go on success.
fn is_spent(key: &Key, live: &Value) -> bool {
    match key.runs() {
        true => davit_readiness::has_run(live),
        false => annotation(live, "helm.sh/hook-delete-policy").is_some_and(|policy| policy.contains("hook-succeeded")),
    }
}
