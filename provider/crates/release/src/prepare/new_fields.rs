//! A field that the server has dropped as unknown is sent again once the schema of its kind has it.

use davit_cluster::Cluster;
use davit_plan::model::digest;
use davit_plan::model::key::text;
use davit_plan::model::kinds::Group;
use davit_plan::model::object::Object;
use davit_plan::model::report::Report;
use davit_plan::model::revision::Revision;
use davit_plan::model::snapshot::Snapshot;
use futures::StreamExt;

use crate::live::apply::Applier;
use crate::live::concurrent::{CONCURRENCY, each};

/// Takes out of the record's baselines the fields that a dry run now keeps, or whose CRD the run is about to change.
pub async fn notice_new_fields(cluster: &Cluster, snapshot: &mut Snapshot, revision: &Revision) {
    let is_changed = |it: &Object| {
        snapshot
            .entry(&it.key)
            .is_some_and(|entry| entry.digest != digest::keyed(&snapshot.digest_key, &it.manifest.value))
    };
    let mut lacking = Vec::new();
    for object in revision.sent_objects().filter(|object| object.group == Group::CustomResources) {
        let Some((entry, live)) = snapshot.entry(&object.key).zip(snapshot.live(&object.key)) else { continue };
        let fields = entry.baseline.left_out(&object.manifest.value, live);
        lacking.extend((!fields.is_empty() && !is_changed(object)).then_some((object, live, fields)));
    }
    let (claimant, options, report) = (snapshot.claimant(), Default::default(), Report::silent());
    let applier = Applier { cluster, claimant: &claimant, options: &options, report: &report };
    let known = each(lacking.len(), CONCURRENCY, |index| {
        let (object, live, mut fields) = lacking[index].clone();
        let is_its_crd = |it: &&Object| it.key.is_crd() && text(&it.manifest.value, "/spec/group") == object.key.group;
        let is_redefined = revision.sent_objects().filter(is_its_crd).any(is_changed);
        async move {
            if !is_redefined {
                let tried = applier
                    .write(object, &applier.body(object, Some(live), ""), Some(live), true)
                    .await
                    .unwrap_or_default();
                fields.retain(|pointer| tried.pointer(pointer).is_some());
            }
            (&object.key, fields)
        }
    });
    let known: Vec<_> = known.collect().await;
    for (key, fields) in known {
        if let Some(entry) = snapshot.history.stored.as_mut().and_then(|it| it.head.record.inventory.get_mut(key)) {
            fields.iter().for_each(|pointer| entry.baseline.forget(pointer));
        }
    }
}
