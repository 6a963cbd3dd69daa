//! A chart's own admission webhook may be down, and refuse the very upgrade that mends it.
//!
//! What such a webhook refuses is tried again after the workloads that serve it have been applied.

use std::collections::HashSet;

use serde_json::Value;

use crate::model::key::{Key, items, text};
use crate::model::kinds::Group;
use crate::model::named_path::is_within;
use crate::model::object::Object;
use crate::model::revision::Revision;
use crate::model::snapshot::Snapshot;

/// The live webhooks whose Service is part of a revision.
#[derive(Default)]
pub struct OwnWebhooks<'a> {
    pub names: HashSet<String>,
    services: Vec<&'a Object>,
}

impl<'a> OwnWebhooks<'a> {
    pub fn of(snapshot: &Snapshot, revision: &'a Revision) -> Self {
        let mut own = Self::default();
        let configurations = snapshot.live.iter().filter(|(key, _)| Group::of(key) == Group::Webhooks);
        for webhook in configurations.flat_map(|(_, live)| items(live, "/webhooks")) {
            let target = &webhook["clientConfig"]["service"];
            let key = Key::new("v1", "Service", text(target, "/namespace"), text(target, "/name"));
            if let Some(service) = revision.sent_objects().find(|object| object.key == key) {
                own.names.insert(text(webhook, "/name").into());
                own.services.push(service);
            }
        }
        own
    }

    pub fn is_served_by(&self, workload: &Object) -> bool {
        let labels: &Value = &workload.manifest.value["spec"]["template"]["metadata"]["labels"];
        self.services.iter().any(|service| {
            let selector = &service.manifest.value["spec"]["selector"];
            service.key.namespace == workload.key.namespace && selector.is_object() && is_within(selector, labels)
        })
    }
}
