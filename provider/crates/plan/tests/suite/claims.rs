//! The claims of a StatefulSet, as its release changes.

use davit_plan::model::claims::has_outgrown;
use davit_plan::model::keep::KeepReason as Keep;
use serde_json::{Value, json};

use super::world::*;

fn edited(mut set: Value, pointer: &str, value: Value) -> Value {
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    set.pointer_mut(parent).unwrap()[name] = value;
    set
}

#[test]
fn whatever_drops_an_ordinal_under_the_delete_policy_needs_consent() {
    let set = |replicas| database("db", replicas, "whenScaled");
    let target = json!({"kind": "StatefulSet", "name": "db"});
    let scaler =
        with_spec(object("HorizontalPodAutoscaler", "db"), json!({"scaleTargetRef": target, "maxReplicas": 1}));
    for (chart, lost) in [
        (vec![set(1)], Some("data-db-1")),
        (vec![edited(set(2), "/spec/ordinals", json!({"start": 1}))], Some("data-db-0")),
        (vec![set(2), scaler], Some("data-db-1")),
        (vec![set(3)], None),
        (vec![database("db", 1, "whenDeleted")], None),
    ] {
        let mut world = World::with(&[set(2)]);
        let refusal = world.try_plan(&chart).err().map(|error| error.message);
        assert_eq!(refusal.as_ref().map(|it| it.contains(lost.unwrap_or_default())), lost.map(|_| true), "{refusal:?}");
        world.consent(&["StatefulSet/db"]);
        let line = format!("! delete PersistentVolumeClaim shop/{}", lost.unwrap_or_default());
        assert_eq!(world.summary(&world.plan(&chart)).contains(&line), lost.is_some());
    }
}

#[test]
fn a_rollback_does_not_scale_claims_away() {
    let mut world = World::with(&[database("db", 1, "whenScaled")]);
    world.run(&world.plan(&[database("db", 3, "whenScaled")]), false);
    let plan = world.plan_rollback();
    assert!(world.warnings(&plan)[0].ends_with("it stays at 3 replicas, as fewer would delete claims"));
    world.run(&plan, true);
    assert!(world.snapshot.live(&key(CLAIM, "data-db-2")).is_some());
}

#[test]
fn a_renamed_set_is_refused_and_one_that_leaves_has_its_claims_tracked() {
    let (mut world, claim) = (World::with(&[database("db", 1, "")]), key(CLAIM, "data-db-0"));
    assert!(world.try_plan(&[database("web-db", 1, "")]).unwrap_err().message.contains("shop/data-db-0"));

    let cache = edited(
        database("cache", 1, ""),
        "/spec/template/spec/containers",
        json!([{"name": "redis", "image": "redis:8"}]),
    );
    let plan = world.plan(std::slice::from_ref(&cache));
    assert_eq!(fate(&plan, &claim), Some(Err(Keep::HoldsData)));
    world.run(&plan, true);
    assert_eq!(fate(&world.plan(&[cache.clone(), database("db", 1, "")]), &claim), None);
    world.consent(&["*"]);
    assert_eq!(fate(&world.plan(&[cache]), &claim), Some(Ok(())));
}

#[test]
fn a_larger_template_grows_the_bound_claims_that_are_smaller() {
    let sized = |size: &str| {
        edited(database("db", 2, ""), "/spec/volumeClaimTemplates/0/spec/resources/requests/storage", size.into())
    };
    let mut world = World::with(&[sized("1Gi")]);
    for (name, size) in [("data-db-0", "1Gi"), ("data-db-1", "5Gi"), ("data-db-7", "1Gi"), ("data-other-0", "1Gi")] {
        let mut claim = object(CLAIM, name);
        claim["status"] = json!({"capacity": {"storage": size}});
        world.put(claim);
    }
    let growth = |set| {
        let mut all: Vec<_> =
            world.plan(&[set]).objects[0].growth.iter().map(|it| (it.claim.name.clone(), it.is_in_use)).collect();
        all.sort();
        all
    };
    assert_eq!(growth(sized("3Gi")), [("data-db-0".into(), true), ("data-db-7".into(), false)]);
    assert_eq!(growth(sized("1024Mi")), []);
}

#[test]
fn a_claim_that_is_larger_than_the_chart_says_stays_so_unless_its_growth_has_failed() {
    let sized = |size| with_spec(object(CLAIM, "a"), json!({"resources": {"requests": {"storage": size}}}));
    for (asked, outcome, written, expected) in [
        ("5Gi", "", "2Gi", true),
        ("5Gi", "", "6Gi", false),
        ("9Ti", "ControllerResizeInfeasible", "2Gi", false),
        ("9Ti", "ControllerResizeInfeasible", "1Gi", true),
    ] {
        let mut live = sized(asked);
        live["status"] = json!({"capacity": {"storage": "1Gi"}, "allocatedResourceStatuses": {"storage": outcome}});
        assert_eq!(has_outgrown(&live, &sized(written)), expected, "{asked} {outcome} {written}");
    }
}
