use davit_plan::model::keep::KeepReason as Keep;
use davit_plan::model::object::Object;
use davit_plan::model::record::Entry;
use davit_plan::plan::admission::admit;
use serde_json::Value;

use super::world::*;

fn of_release(name: &str, object: Value) -> Value {
    annotated(annotated(object, "meta.helm.sh/release-name", name), "meta.helm.sh/release-namespace", "shop")
}

fn with_token(object: Value) -> Value {
    annotated(object, "davit.dev/owner", "earlier")
}

#[test]
fn an_object_is_ours_only_on_evidence() {
    let (secret, job) = (|| object("Secret", "a"), || object("Job", "a"));
    let hooked = |object| hook("pre-install", object);
    for (live, wanted, is_allowed) in [
        (secret(), secret(), false),
        (secret(), hooked(secret()), false),
        (of_release("web", secret()), secret(), false),
        (with_token(of_release("web", secret())), secret(), true),
        (with_token(of_release("other", secret())), secret(), false),
        (with_token(of_release("other", secret())), hooked(secret()), false),
        (hooked(secret()), secret(), false),
        (hooked(with_token(of_release("other", secret()))), secret(), false),
        (hooked(job()), hooked(job()), true),
        (hooked(with_token(of_release("other", job()))), hooked(job()), true),
        (hooked(object(CLAIM, "a")), hooked(object(CLAIM, "a")), false),
    ] {
        let (mut world, chart) = (World::new(), [wanted]);
        world.put(live.clone());
        assert_eq!(world.try_plan(&chart).is_ok(), is_allowed, "{live} for {}", chart[0]);
        world.inputs["adopt"] = true.into();
        assert!(world.try_plan(&chart).is_ok());
    }
}

#[test]
fn helms_record_is_evidence() {
    let (mut world, live) = (World::new(), of_release("web", object("ConfigMap", "a")));
    let listed = Object::new(live.clone().into(), "").unwrap();
    world.put(live);
    world.snapshot.inherited.insert(listed.key.clone(), Entry::new(&listed, false));

    assert!(world.try_plan(&[object("ConfigMap", "a")]).is_ok());
    assert_eq!(fate(&world.plan(&[]), &listed.key), Some(Ok(())));
}

#[test]
fn an_object_that_lost_its_marks_is_repaired_but_a_successor_is_anothers() {
    let (chart, key) = ([object("ConfigMap", "a")], key("ConfigMap", "a"));
    let mut world = World::with(&chart);

    world.edit(&key, |live| live["metadata"]["annotations"] = Value::Null);
    assert!(world.plan(&chart).objects[0].change.writes());

    world.put(chart[0].clone());
    assert!(world.try_plan(&chart).unwrap_err().message.contains("belongs to something else"));
    assert_eq!(fate(&world.plan(&[]), &key), Some(Err(Keep::Foreign("something else".into()))));
}

#[test]
fn a_failed_install_is_resumed_by_its_owner_or_the_same_chart() {
    let mut world = World::new();
    world.run(&world.plan(&[]), false);
    for (chart, owner, is_admitted) in
        [("c", None, true), ("", None, true), ("other", Some(OWNER), true), ("other", None, false)]
    {
        assert_eq!(admit(&world.spec(), &world.snapshot, chart, owner).is_ok(), is_admitted, "{chart} {owner:?}");
    }
}

#[test]
fn a_record_in_config_maps_is_helms() {
    let mut world = World::new();
    world.snapshot.history.is_in_config_maps = true;
    assert!(admit(&world.spec(), &world.snapshot, "c", None).unwrap_err().message.contains("belongs to Helm"));
}
