use davit_histories::event::Trouble;
use davit_plan::model::action::Action;
use davit_plan::model::error::Result;
use davit_plan::model::object::Object;
use davit_plan::plan::change::Immutable;
use davit_plan::plan::deletion::Cascade;
use davit_plan::plan::release::ObjectPlanner;
use serde_json::{Value, json};

use super::world::*;

fn set(selector: &str, templates: &[&str]) -> Value {
    let templates: Vec<_> = templates.iter().map(|name| json!({"metadata": {"name": name}})).collect();
    with_spec(object("StatefulSet", "db"), json!({"selector": selector, "volumeClaimTemplates": templates}))
}

/// What the plan makes of the server's word that `new` cannot be had in place.
fn replace(world: &World, new: Value) -> Result<Cascade> {
    let (spec, object) = (world.spec(), Object::new(new.into(), "").unwrap());
    let planner = ObjectPlanner::new(&spec, &world.snapshot, Action::Upgrade);
    let (subject, refusal) =
        (planner.subject(&object, Default::default()), Immutable { fields: vec!["spec".into()], message: "no".into() });
    let change = planner.rules.replacement(&subject, subject.live.unwrap(), &refusal, &world.snapshot.dependents)?;
    Ok(change.permit.cascade(subject.live.unwrap()))
}

#[test]
fn a_custom_resource_is_replaced_only_on_consent() {
    let mut world = World::with(&[object("Database", "main")]);
    let refusal = replace(&world, object("Database", "main")).unwrap_err().message;
    assert!(refusal.ends_with("add \"Database/main\" to `deleteData` to replace it"), "{refusal}");

    world.consent(&["Database/main"]);
    assert_eq!(replace(&world, object("Database", "main")).unwrap(), Cascade::Background);
}

#[test]
fn a_stateful_set_is_made_anew_around_its_pods_and_never_takes_its_claims_along() {
    let mut world = World::with(&[set("a", &["data"])]);
    assert_eq!(replace(&world, set("b", &["data"])).unwrap(), Cascade::Foreground);

    world.hang_claim("data-db-0", &key("StatefulSet", "db"));
    assert_eq!(replace(&world, set("a", &["data", "logs"])).unwrap(), Cascade::Orphan);
    assert!(replace(&world, set("b", &["data"])).unwrap_err().message.contains("data-db-0 would be deleted"));
}

#[test]
fn a_claim_template_may_go_only_if_it_never_was_deployed() {
    let mut world = World::with(&[set("a", &["data"])]);
    for lost in [set("a", &[]), set("a", &["renamed"])] {
        assert!(world.try_plan(&[lost]).unwrap_err().message.contains("the claim template data"));
    }
    world.run(&world.plan(&[set("a", &["data", "logs"])]), false);
    assert!(world.plan_rollback().objects[0].change.writes());
}

#[test]
fn a_count_that_an_interrupted_replacement_saved_yields_to_a_new_one_in_the_chart() {
    let web = |count: Option<i64>| {
        with_spec(object("Deployment", "web"), count.map_or(json!({}), |count| json!({"replicas": count})))
    };
    for (old, new, restored) in
        [(None, None, Some(3)), (Some(2), Some(2), Some(3)), (Some(1), Some(2), None), (None, Some(2), None)]
    {
        let (mut world, key) = (World::with(&[web(old)]), key("Deployment", "web"));
        world.record().inventory.get_mut(&key).unwrap().replicas = Some(3);
        world.remove(&key, false);
        assert_eq!(world.plan(&[web(new)]).objects[0].options.replicas, restored, "{old:?} to {new:?}");
    }
}

#[test]
fn a_saved_count_outlives_a_rollback_that_cannot_make_the_workload() {
    let (web, key) = (with_spec(object("Deployment", "web"), json!({})), key("Deployment", "web"));
    let (mut world, changed) = (World::with(std::slice::from_ref(&web)), [annotated(web, "a", "b")]);
    world.run(&world.plan(&changed), false);
    world.record().inventory.get_mut(&key).unwrap().replicas = Some(3);
    world.remove(&key, false);
    world.execute(&world.plan_rollback(), Trouble::Denial("Deployment"), |_| true).unwrap();
    assert_eq!(world.plan(&changed).objects[0].options.replicas, Some(3));
}
