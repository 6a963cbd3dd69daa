use davit_plan::plan::cleanup::{added, plan_cleanup};
use serde_json::json;

use super::world::*;

#[test]
fn a_cleanup_deletes_only_what_the_upgrade_added_and_never_data() {
    let mut world = World::with(&[object("ConfigMap", "leaving"), object("ConfigMap", "missing")]);
    world.snapshot.live.remove(&key("ConfigMap", "missing"));
    world.put(object("ConfigMap", "adopted"));
    world.inputs["adopt"] = json!(true);
    world.consent(&["*"]);
    let table = [
        ("ConfigMap", "added", Some(true)),
        (CLAIM, "data", Some(false)),
        ("ConfigMap", "missing", None),
        ("ConfigMap", "adopted", None),
    ];
    let failed = world.plan(&table.map(|(kind, name, _)| object(kind, name)));
    let added = added(&failed.revision, &world.snapshot);
    world.run(&failed, false);

    let plan = plan_cleanup(&failed, &added, &world.snapshot);

    for (kind, name, is_deleted) in table {
        assert_eq!(fate(&plan, &key(kind, name)).map(|fate| fate.is_ok()), is_deleted, "{name}");
    }
    assert_eq!(order(&plan), ["delete ConfigMap"]);
}
