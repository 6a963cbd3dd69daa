//! The one function that decides deletions, as a table.

use davit_plan::model::keep::{Guard, KeepReason as Keep};
use davit_plan::model::key::Key;
use davit_plan::model::object::Object;
use davit_plan::model::ownership::{CREATED, Holder};
use davit_plan::model::record::Entry;
use davit_plan::model::snapshot::{Dependents, Occupants};
use davit_plan::plan::deletion::{self, Candidate, Cause, Consent, Policy, Target};
use serde_json::{Value, json};

use super::world::*;

const PRUNED: Cause = Cause::Pruned { used_by: None };
const REPLACED: Cause = Cause::Replaced { lost_template: None, orphans: false };
const NAMED_POLICY: Cause = Cause::HookPolicy { is_named: true };
const DEFAULT_POLICY: Cause = Cause::HookPolicy { is_named: false };

/// The decision without consent and with it. The object named `owner` has a claim, and the namespace `full` holds one.
fn decide(mut live: Value, cause: Cause, holder: Holder, guard: Guard) -> [Option<Keep>; 2] {
    live["metadata"]["uid"] = live["metadata"]["name"].clone();
    let mut dependents = Dependents::default();
    dependents.claims.insert("owner".into(), vec![key(CLAIM, "disk")]);
    dependents.instances.insert(key(CRD, "a"), Vec::new());
    dependents.instances.insert(key(CRD, "shared"), vec![object("Database", "theirs").into()]);
    dependents.mounts.insert(key(CLAIM, "mounted"), "Pod shop/web".into());
    for name in ["empty", "shop"] {
        dependents.namespaces.insert(name.into(), Occupants::default());
    }
    dependents
        .namespaces
        .insert("full".into(), Occupants { objects: vec![object(CLAIM, "theirs").into()], releases: vec![] });
    let is_hook = !live["metadata"]["annotations"]["helm.sh/hook"].is_null();
    let (key, entry) = (Key::of(&live), Entry::new(&Object::new(live.clone().into(), "").unwrap(), is_hook));
    let release = World::new().snapshot.release;
    [Consent::default(), Consent::all()].map(|consent| {
        let policy =
            Policy { consent: &consent, dependents: &dependents, release: Some(&release), may_go_along: &|_| false };
        let (holder, target) = (holder.clone(), Target::Examined);
        let candidate = Candidate { key: &key, live: &live, holder, entry: Some(&entry), guard, target };
        deletion::decide(policy, &candidate, cause).err()
    })
}

fn made(name: &str) -> Value {
    annotated(object("Namespace", name), CREATED, "true")
}

fn finalized(mut live: Value) -> Value {
    live["metadata"]["finalizers"] = json!(["example.com/drop"]);
    live
}

fn finished(mut job: Value) -> Value {
    job["status"] = json!({"conditions": [{"type": "Complete", "status": "True"}]});
    job
}

#[test]
fn what_goes_without_consent() {
    let (of, hooked) = (|kind| object(kind, "a"), |kind| hook("pre-install", object(kind, "a")));
    for (live, cause) in [
        (of("ConfigMap"), PRUNED),
        (of("Secret"), PRUNED),
        (of("Database"), PRUNED),
        (of("StatefulSet"), PRUNED),
        (finished(hooked("Job")), PRUNED),
        (with_policy(hooked("ServiceAccount"), "hook-succeeded"), PRUNED),
        (of("Service"), REPLACED),
        (object("StatefulSet", "owner"), Cause::Replaced { lost_template: None, orphans: true }),
        (of("Job"), Cause::Rerun),
        (hooked("Secret"), DEFAULT_POLICY),
        (hooked(CLAIM), NAMED_POLICY),
        (object("StatefulSet", "owner"), Cause::Destroyed),
        (finalized(of("Database")), Cause::Destroyed),
        (finalized(of("Service")), PRUNED),
        (
            finalized(json!({"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "metadata": {"name": "a"}})),
            PRUNED,
        ),
        (hooked("ConfigMap"), Cause::Destroyed),
        (made("empty"), Cause::Destroyed),
        (made("shop"), Cause::Destroyed),
    ] {
        assert_eq!(decide(live.clone(), cause, Holder::Us, Guard::None), [None, None], "{live} {cause:?}");
    }
}

#[test]
fn what_goes_only_with_consent() {
    let (of, hooked) = (|kind| object(kind, "a"), |kind| hook("pre-install", object(kind, "a")));
    let owns = || Keep::OwnsClaim(key(CLAIM, "disk"));
    let deleting =
        json!({"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}, "volumeClaimTemplates": [{}]});
    for (live, cause, reason) in [
        (of(CLAIM), PRUNED, Keep::HoldsData),
        (of("PersistentVolume"), PRUNED, Keep::HoldsData),
        (made("empty"), PRUNED, Keep::HoldsData),
        (of(CRD), PRUNED, Keep::Crd),
        (object("Database", "owner"), PRUNED, owns()),
        (object("ConfigMap", "owner"), PRUNED, owns()),
        (with_spec(of("StatefulSet"), deleting), PRUNED, Keep::HoldsData),
        (hooked("ConfigMap"), PRUNED, Keep::MadeByHook),
        (hooked("Job"), PRUNED, Keep::MadeByHook),
        (with_policy(hooked(CLAIM), "hook-succeeded"), PRUNED, Keep::HoldsData),
        (of(CLAIM), REPLACED, Keep::HoldsData),
        (of("Database"), REPLACED, Keep::CustomResource),
        (object("StatefulSet", "owner"), REPLACED, owns()),
        (
            of("StatefulSet"),
            Cause::Replaced { lost_template: Some("t"), orphans: true },
            Keep::ClaimTemplate("t".into()),
        ),
        (hooked(CLAIM), DEFAULT_POLICY, Keep::HoldsData),
        (hook("pre-install", object("Database", "owner")), DEFAULT_POLICY, owns()),
        (of(CLAIM), NAMED_POLICY, Keep::HoldsData),
        (finalized(of("Database")), PRUNED, Keep::Finalizer("example.com/drop".into())),
        (of(CLAIM), Cause::Destroyed, Keep::HoldsData),
        (of("PersistentVolume"), Cause::Destroyed, Keep::HoldsData),
        (object("Database", "owner"), Cause::Destroyed, owns()),
        (of(CLAIM), Cause::Displaced, Keep::HoldsData),
        (of(CRD), Cause::Destroyed, Keep::Crd),
        (hooked(CLAIM), Cause::Destroyed, Keep::MadeByHook),
        (hooked("Secret"), Cause::Destroyed, Keep::MadeByHook),
        (object("Namespace", "empty"), Cause::Destroyed, Keep::NamespaceExisted),
    ] {
        assert_eq!(decide(live.clone(), cause, Holder::Us, Guard::None), [Some(reason), None], "{live} {cause:?}");
    }
}

#[test]
fn consent_reaches_neither_what_is_anothers_nor_a_claim_that_could_not_go() {
    for (live, cause, reason) in [
        (object(CRD, "shared"), PRUNED, Keep::DefinesOthers("Database shop/theirs".into())),
        (object(CRD, "unlisted"), Cause::Destroyed, Keep::DefinesOthers("objects that davit may not list".into())),
        (object(CLAIM, "mounted"), REPLACED, Keep::Mounted("Pod shop/web".into())),
    ] {
        assert_eq!(decide(live.clone(), cause, Holder::Us, Guard::None)[1], Some(reason), "{live} {cause:?}");
    }
}

#[test]
fn what_no_consent_deletes() {
    let (plain, user) = (|| object("ConfigMap", "a"), key("Deployment", "web"));
    let foreign = || Keep::Foreign("something else".into());
    let occupied = |by: &str| Keep::Occupied(by.into());
    for (live, cause, holder, guard, reason) in [
        (plain(), PRUNED, Holder::Nobody, Guard::None, foreign()),
        (plain(), Cause::Destroyed, Holder::Nobody, Guard::None, foreign()),
        (
            annotated(plain(), "helm.sh/resource-policy", "keep"),
            REPLACED,
            Holder::Us,
            Guard::None,
            Keep::ResourcePolicy,
        ),
        (plain(), PRUNED, Holder::Us, Guard::Protect, Keep::Protected),
        (plain(), REPLACED, Holder::Us, Guard::Retain, Keep::Retained),
        (plain(), Cause::Pruned { used_by: Some(&user) }, Holder::Us, Guard::None, Keep::InUse(user.clone())),
        (hook("pre-install", object(CRD, "a")), NAMED_POLICY, Holder::Us, Guard::None, Keep::Crd),
        (made("shop"), PRUNED, Holder::Us, Guard::None, Keep::HoldsRecord),
        (made("full"), Cause::Destroyed, Holder::Us, Guard::None, occupied("PersistentVolumeClaim shop/theirs")),
        (made("unreadable"), Cause::Destroyed, Holder::Us, Guard::None, occupied("objects that davit may not list")),
    ] {
        assert_eq!(
            decide(live.clone(), cause, holder, guard),
            [Some(reason.clone()), Some(reason)],
            "{live} {cause:?}"
        );
    }
}
