use davit_plan::model::action::Action;
use davit_plan::model::keep::KeepReason as Keep;
use davit_plan::plan::change::Change;
use serde_json::json;

use super::world::*;

#[test]
fn a_claim_that_leaves_is_kept_warned_of_once_taken_back_and_deleted_on_consent() {
    let (chart, claim) = ([object(CLAIM, "data")], key(CLAIM, "data"));
    let mut world = World::with(&chart);

    let plan = world.plan(&[]);
    assert_eq!(
        world.warnings(&plan),
        ["PersistentVolumeClaim shop/data is no longer in the chart and is kept, as it holds data. \
          To delete it, add \"PersistentVolumeClaim/data\" to `deleteData`"]
    );
    world.run(&plan, true);
    for later in [world.plan(&[]), world.plan(&[object("ConfigMap", "other")])] {
        assert!(world.warnings(&later).is_empty());
        assert_eq!(later.revision.kept[0].key, claim);
    }

    assert_eq!(world.plan(&chart).objects[0].change, Change::None);

    world.consent(&["PersistentVolumeClaim/other"]);
    assert!(!world.plan(&[]).writes());
    world.consent(&["PersistentVolumeClaim/data"]);
    let plan = world.plan(&[]);
    assert_eq!((plan.action, fate(&plan, &claim)), (Action::Keep, Some(Ok(()))));
}

#[test]
fn what_stays_keeps_what_it_uses_for_as_long_as_it_does() {
    let database = with_spec(object("Database", "main"), json!({"passwordSecret": "login"}));
    let app = with_spec(object("Deployment", "app"), json!({"envFrom": [{"configMapRef": {"name": "settings"}}]}));
    let mut world = World::with(&[database, app.clone(), object("Secret", "login"), object("ConfigMap", "settings")]);
    world.hang_claim("disk", &key("Database", "main"));

    let plan = world.plan(std::slice::from_ref(&app));
    assert_eq!(fate(&plan, &key("Secret", "login")), Some(Err(Keep::InUse(key("Database", "main")))));
    assert_eq!(fate(&plan, &key("ConfigMap", "settings")), Some(Err(Keep::InUse(key("Deployment", "app")))));
    world.run(&plan, true);

    world.consent(&["Database"]);
    let plan = world.plan(&[]);
    assert_eq!(plan.removals.iter().filter(|removal| removal.deletes()).count(), 4);
    assert_eq!(
        world.warnings(&plan),
        ["Database shop/main will be deleted, and with it PersistentVolumeClaim shop/disk"]
    );
}

#[test]
fn a_rollback_keeps_the_claim_that_the_failed_upgrade_added() {
    let mut world = World::with(&[object("ConfigMap", "old")]);
    world.run(&world.plan(&[object(CLAIM, "data"), object("ConfigMap", "new")]), false);

    let plan = world.plan_rollback();

    assert_eq!(fate(&plan, &key(CLAIM, "data")), Some(Err(Keep::HoldsData)));
    assert_eq!(fate(&plan, &key("ConfigMap", "new")), Some(Ok(())));
}

#[test]
fn a_removed_workload_goes_early_only_for_a_successor_that_has_been_tried() {
    let [settings, custom, workload] = ["ConfigMap", "Database", "Deployment"].map(|kind| object(kind, "a"));
    let world = World::with(&[settings, custom, workload]);
    assert_eq!(
        order(&world.plan(&[object("Service", "b")])),
        ["apply Service", "delete Database", "delete Deployment", "delete ConfigMap"]
    );
    assert_eq!(
        order(&world.plan(&[object("StatefulSet", "b")])),
        ["try StatefulSet", "delete Database", "delete Deployment", "apply StatefulSet", "delete ConfigMap"]
    );
}

#[test]
fn a_plan_is_data_whose_debug_form_hides_secrets() {
    let mut secret = object("Secret", "login");
    secret["data"] = json!({"password": "cGxhbnRlZA=="});
    let plan = World::with(&[secret]).plan(&[]);

    assert_eq!(plan.removals[0].before.as_ref().unwrap()["data"]["password"], "cGxhbnRlZA==");
    assert!(!format!("{plan:?}").contains("cGxhbnRlZA"));
}
