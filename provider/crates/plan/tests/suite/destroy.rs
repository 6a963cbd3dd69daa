use std::collections::BTreeSet;

use davit_plan::model::keep::KeepReason as Keep;
use davit_plan::model::key::ReleaseId;
use serde_json::{Value, json};

use super::world::*;

fn login(password: &str) -> Value {
    let mut secret = object("Secret", "login");
    secret["data"] = json!({"password": password});
    secret
}

#[test]
fn a_destroy_keeps_and_names_data_and_the_next_install_takes_it_back() {
    let chart = [object(CLAIM, "uploads"), database("db", 1, "whenDeleted"), login("YQ=="), object("Service", "db")];
    let mut world = World::with(&chart);
    assert_eq!(
        world.warnings(&world.plan_destroy()),
        [
            "PersistentVolumeClaim shop/uploads is kept, as it holds data",
            "PersistentVolumeClaim shop/data-db-0 is kept, as it holds data",
            "release shop/web leaves data behind, with its passwords. The next install of this chart and name takes \
             both back. To delete them instead: davit uninstall web --namespace shop --delete-data",
        ]
    );
    world.destroy();
    let left = [key(CLAIM, "data-db-0"), key(CLAIM, "uploads")];
    assert_eq!(world.snapshot.live.keys().cloned().collect::<BTreeSet<_>>(), left.clone().into());
    assert_eq!(world.record().inventory.keys().cloned().collect::<Vec<_>>(), left);

    let summary = world.summary(&world.plan(&chart));
    assert!(
        summary.contains(
            "= take back, with the passwords that the destroy kept: PersistentVolumeClaim data-db-0, uploads"
        ),
        "{summary}"
    );
    assert!(world.summary(&world.plan(&[login("Yg==")])).contains("! renew /data/password of Secret shop/login"));
}

#[test]
fn the_way_to_delete_a_claim_that_asks_to_stay_is_kubectl() {
    let mut world = World::new();
    world.consent(&["*"]);
    world.up(&[annotated(object(CLAIM, "uploads"), "helm.sh/resource-policy", "keep")]);
    let warnings = world.warnings(&world.plan_destroy()).join("\n");
    assert!(warnings.contains("use kubectl for what has helm.sh/resource-policy, and then: davit"), "{warnings}");
}

#[test]
fn what_kept_data_needs_stays_with_it() {
    let owner = with_spec(object("Database", "main"), json!({"configMapRef": {"name": "settings"}}));
    let mut world = World::with(&[owner, object("ConfigMap", "settings"), object("ConfigMap", "other"), login("YQ==")]);
    world.put(annotated(world.snapshot.live(&key("Secret", "login")).unwrap().clone(), "note", "no change of data"));
    assert!(!world.plan_destroy().keeps_data);

    world.hang_claim("disk", &key("Database", "main"));
    let plan = world.plan_destroy();
    assert_eq!(fate(&plan, &key("ConfigMap", "settings")), Some(Err(Keep::InUse(key("Database", "main")))));
    assert_eq!(
        [key("ConfigMap", "other"), key("Secret", "login")].map(|key| fate(&plan, &key)),
        [Some(Ok(())), Some(Ok(()))]
    );

    world.edit(&key("Secret", "login"), |secret| secret["data"]["password"] = "cm90YXRlZA==".into());
    assert_eq!(fate(&world.plan_destroy(), &key("Secret", "login")), Some(Err(Keep::HoldsPasswords)));
}

#[test]
fn a_namespace_goes_only_with_nothing_in_it_that_is_to_stay() {
    let chart = [object("Namespace", "shop"), object(CLAIM, "own"), database("db", 1, "")];
    let outcome = |consent: &[&str], change: &dyn Fn(&mut World)| {
        let mut world = World::new();
        world.consent(consent);
        world.up(&chart);
        change(&mut world);
        fate(&world.plan_destroy(), &key("Namespace", "shop")).unwrap()
    };
    let occupied = |by: &str| Err(Keep::Occupied(by.into()));
    assert_eq!(outcome(&["*"], &|_| {}), Ok(()));
    assert_eq!(outcome(&[CLAIM], &|world| world.hang_claim("made", &key("StatefulSet", "db"))), Ok(()));
    assert_eq!(outcome(&["PersistentVolumeClaim/own"], &|_| {}), occupied("PersistentVolumeClaim shop/data-db-0"));
    assert_eq!(
        outcome(&["*"], &|world| world.put(object(CLAIM, "data-my-db-0"))),
        occupied("PersistentVolumeClaim shop/data-my-db-0")
    );
    let asks_to_stay = annotated(object("Secret", "login"), "helm.sh/resource-policy", "keep");
    assert_eq!(
        outcome(&["*"], &|world| world.up(&[&chart[..], std::slice::from_ref(&asks_to_stay)].concat())),
        occupied("Secret shop/login")
    );
    let move_in = |world: &mut World| {
        let other = ReleaseId { namespace: "shop".into(), name: "other".into() };
        world.snapshot.dependents.namespaces.get_mut("shop").unwrap().releases.push(other);
    };
    assert_eq!(outcome(&["*"], &move_in), occupied("release shop/other"));
}

#[test]
fn what_delete_hooks_will_make_is_planned_for_too() {
    let hooks = [("pre-install", "ConfigMap"), ("pre-delete", "Job"), ("post-delete", "Pod")];
    let plan = World::with(&hooks.map(|(event, kind)| hook(event, object(kind, "a")))).plan_destroy();

    assert_eq!(order(&plan), ["run Job", "delete Job", "run Pod", "delete Pod", "delete ConfigMap"]);
}
