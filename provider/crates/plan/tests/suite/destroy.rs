use davit_plan::model::keep::KeepReason as Keep;
use davit_plan::model::key::ReleaseId;
use serde_json::json;

use super::world::*;

#[test]
fn a_destroy_deletes_and_names_the_declared_claim_and_leaves_the_kept_one() {
    let mut world = World::with(&[object(CLAIM, "declared"), object(CLAIM, "dropped")]);
    world.up(&[object(CLAIM, "declared")]);

    assert_eq!(
        world.warnings(&world.plan_destroy()),
        [
            "PersistentVolumeClaim shop/declared will be deleted with its data",
            "PersistentVolumeClaim shop/dropped is kept, as it holds data"
        ]
    );
}

#[test]
fn a_namespace_goes_only_with_nothing_in_it_that_is_to_stay() {
    let set = with_spec(object("StatefulSet", "db"), json!({"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}));
    let chart = [object("Namespace", "shop"), object(CLAIM, "own"), set];
    let outcome = |change: &dyn Fn(&mut World)| {
        let mut world = World::with(&chart);
        change(&mut world);
        fate(&world.plan_destroy(), &key("Namespace", "shop")).unwrap()
    };
    let occupied = |by: &str| Err(Keep::Occupied(by.into()));

    assert_eq!(outcome(&|world| world.put(object(CLAIM, "data-db-0"))), Ok(()));
    assert_eq!(outcome(&|world| world.hang_claim("made", &key("StatefulSet", "db"))), Ok(()));
    assert_eq!(
        outcome(&|world| world.put(object(CLAIM, "data-my-db-0"))),
        occupied("PersistentVolumeClaim shop/data-my-db-0")
    );
    assert_eq!(outcome(&|world| world.up(&chart[..1])), occupied("PersistentVolumeClaim shop/own"));
    let asks_to_stay = annotated(object("Secret", "login"), "helm.sh/resource-policy", "keep");
    assert_eq!(
        outcome(&|world| world.up(&[&chart[..], std::slice::from_ref(&asks_to_stay)].concat())),
        occupied("Secret shop/login")
    );
    let move_in = |world: &mut World| {
        let other = ReleaseId { namespace: "shop".into(), name: "other".into() };
        world.snapshot.dependents.namespaces.get_mut("shop").unwrap().releases.push(other);
    };
    assert_eq!(outcome(&move_in), occupied("release shop/other"));
}

#[test]
fn what_delete_hooks_will_make_is_planned_for_too() {
    let hooks = [("pre-install", "ConfigMap"), ("pre-delete", "Job"), ("post-delete", "Pod")];
    let plan = World::with(&hooks.map(|(event, kind)| hook(event, object(kind, "a")))).plan_destroy();

    assert_eq!(order(&plan), ["run Job", "delete Job", "run Pod", "delete Pod", "delete ConfigMap"]);
}
