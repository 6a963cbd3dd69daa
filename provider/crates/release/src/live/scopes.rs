//! Finds out which kinds are namespaced.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use davit_chart::Manifest;
use davit_cluster::Cluster;
use davit_marks::Marked;

use crate::live::during::During;
use davit_plan::model::error::Result;
use davit_plan::model::key::{Key, text};
use davit_plan::model::kinds;
use davit_plan::model::record::Record;

/// Knows which kinds are namespaced.
pub struct Scopes<'a> {
    cluster: Option<&'a Cluster>,
    known: HashMap<(String, String), Option<bool>>,
}

impl<'a> Scopes<'a> {
    pub fn new(cluster: Option<&'a Cluster>, record: Option<&Record>, manifests: &[Manifest]) -> Self {
        let defined = manifests.iter().map(|manifest| &manifest.object.value).filter(|object| Key::of(object).is_crd());
        let defined = defined.map(|crd| {
            let kind = (text(crd, "/spec/group").into(), text(crd, "/spec/names/kind").into());
            (kind, Some(text(crd, "/spec/scope") != "Cluster"))
        });
        // An object keeps the key that it has, even if that came from a wrong guess. A new key would delete it.
        let held = record.into_iter().flat_map(|record| record.inventory.keys());
        let held = held.map(|key| ((key.group.clone(), key.kind.clone()), Some(!key.namespace.is_empty())));
        Self { cluster, known: defined.chain(held).collect() }
    }

    /// Gives `manifest` the namespace that it will live in. Returns false if its kind's scope had to be guessed.
    pub async fn place(&mut self, manifest: &mut Marked, namespace: &str) -> Result<bool> {
        let (key, api_version) = (Key::of(&manifest.value), text(&manifest.value, "/apiVersion"));
        let known = match (self.known.entry((key.group.clone(), key.kind.clone())), self.cluster) {
            (Entry::Occupied(known), _) => *known.get(),
            (Entry::Vacant(_), None) => None,
            (Entry::Vacant(place), Some(cluster)) => {
                let found = cluster.is_namespaced(api_version, &key.kind).await;
                *place.insert(found.during(|| format!("look up the kind {}", key.kind))?)
            }
        };
        if !known.unwrap_or_else(|| kinds::is_probably_namespaced(&key)) {
            manifest.remove_at("/metadata/namespace");
        } else if key.namespace.is_empty() && manifest.value["metadata"].is_object() {
            manifest.value["metadata"]["namespace"] = namespace.into();
        }
        Ok(known.is_some() || kinds::is_built_in(&key.group))
    }
}
