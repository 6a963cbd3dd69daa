//! What a reviewer reads first.

use davit_plan::model::report::Scrubber;
use davit_plan::plan::summary::Summary;
use serde_json::{Value, json};

use super::world::{CLAIM, World, hook, key, object, with_spec};

fn labelled(mut object: Value, version: &str) -> Value {
    object["metadata"]["labels"] = json!({"version": version});
    object
}

fn chart(version: &str) -> Vec<Value> {
    let template = json!({"template": {"spec": {"containers": [{"name": "main", "image": format!("web:{version}")}]}}});
    let settings = (0..30).map(|number| object("ConfigMap", &format!("settings-{number}")));
    settings.chain([with_spec(object("Deployment", "web"), template)]).map(|it| labelled(it, version)).collect()
}

#[test]
fn danger_comes_first_and_one_change_of_many_objects_is_one_line() {
    let mut world = World::with(
        &[chart("1"), vec![object(CLAIM, "old"), object(CLAIM, "spare"), object("Service", "old")]].concat(),
    );
    world.consent(&["*/old"]);
    let plan = world
        .plan(&[chart("2"), vec![object("Service", "new"), hook("pre-upgrade", object("Job", "migrate"))]].concat());

    let summary = Summary::of(
        &plan,
        &world.snapshot,
        vec!["/data/key of Secret shop/tls".into()],
        Vec::new(),
        &Scrubber::default(),
    );

    let expected = "shop/web: upgrade to revision 2 (c)
  ! delete PersistentVolumeClaim shop/old with its data
  ! renew /data/key of Secret shop/tls
  - delete Service old
  = keep, though no longer in the chart: PersistentVolumeClaim spare
  * restart the pods of Deployment web
  > run pre-upgrade hooks: Job migrate
  + new hooks for pre-upgrade: Job migrate
  + create Service new
  ~ Deployment web: image: web:1 -> web:2
  ~ 31 objects: label version: 1 -> 2";
    assert_eq!(summary.to_string(), expected);
    let changes = summary.changes();
    assert_eq!((changes.updated.len(), changes.restarted), (31, vec!["Deployment.apps/shop/web".to_owned()]));
    assert_eq!(changes.deleted, ["PersistentVolumeClaim/shop/old", "Service/shop/old"]);
}

#[test]
fn a_release_of_helms_is_compared_without_showing_its_secrets() {
    let with_data = |data| {
        let mut settings = object("ConfigMap", "settings");
        settings["data"] = data;
        settings
    };
    let old = with_data(json!({"region": "north", "url": "db://app:swordfish@db", "word": "marlin"}));
    let mut world = World::new();
    world.inputs["adopt"] = true.into();
    world.put(old.clone());
    world.snapshot.helms.insert(key("ConfigMap", "settings"), old);
    let plan = world.plan(&[with_data(json!({"url": "db://db", "word": "plain"}))]);

    let text = Summary::of(&plan, &world.snapshot, Vec::new(), Vec::new(), &Scrubber::new(["marlin"], [])).to_string();

    let lines: Vec<_> = text.lines().skip(1).map(|line| line.trim_start_matches("  ~ ConfigMap settings: ")).collect();
    assert_eq!(lines, ["data.region: removed", "data.url: (sensitive) -> db://db", "data.word: (sensitive) -> plain"]);
}
