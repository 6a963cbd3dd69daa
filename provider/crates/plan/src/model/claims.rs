//! Volume claims: their sizes, and those that a StatefulSet makes from its templates.

use std::ops::Range;

use serde_json::Value;

use crate::model::key::{Key, items, text};
use davit_readiness::failed_resize;
use davit_readiness::quantity::amount_of;

pub const KIND: &str = "PersistentVolumeClaim";
pub const SIZE: &str = "/spec/resources/requests/storage";
pub const TEMPLATES: &str = "/spec/volumeClaimTemplates";

/// The size that a claim or a claim template asks for.
pub fn size(claim: &Value) -> Option<f64> {
    amount_of(claim.pointer(SIZE)?)
}

/// The size of a bound claim's volume.
pub fn capacity(claim: &Value) -> Option<f64> {
    amount_of(&claim["status"]["capacity"]["storage"])
}

/// Whether the `live` claim is larger than `manifest` says, and stays so. Only a request that has failed can be lowered.
pub fn has_outgrown(live: &Value, manifest: &Value) -> bool {
    size(live) > size(manifest) && !(failed_resize(live).is_some() && size(manifest) > capacity(live))
}

/// The claim templates of a StatefulSet. Any other object has none.
pub fn templates(set: &Value) -> &[Value] {
    if Key::of(set).is_stateful_set() { items(set, TEMPLATES) } else { &[] }
}

/// Whether the set's retention policy deletes its claims `when`, which is `whenDeleted` or `whenScaled`.
pub fn are_deleted(set: &Value, when: &str) -> bool {
    set["spec"]["persistentVolumeClaimRetentionPolicy"][when] == "Delete" && !templates(set).is_empty()
}

pub fn ordinals(set: &Value, replicas: i64) -> Range<i64> {
    let first = set["spec"]["ordinals"]["start"].as_i64().unwrap_or(0);
    first..first.saturating_add(replicas)
}

/// The claim that the set makes from `template` for the pod with this ordinal.
pub fn key(set: &Value, template: &Value, ordinal: i64) -> Key {
    let name = format!("{}-{}-{ordinal}", text(template, "/metadata/name"), text(set, "/metadata/name"));
    Key::new("v1", KIND, text(set, "/metadata/namespace"), &name)
}

/// The template and the ordinal for which the set would use `claim`.
pub fn place_in<'a>(set: &'a Value, claim: &Key) -> Option<(&'a Value, i64)> {
    let ordinal = claim.name.rsplit_once('-')?.1.parse().ok()?;
    templates(set).iter().find(|template| key(set, template, ordinal) == *claim).map(|template| (template, ordinal))
}

/// Whether both sets have claim templates of the same names and sizes.
pub fn have_same_templates(one: &Value, other: &Value) -> bool {
    let outline = |set| templates(set).iter().map(|template| (text(template, "/metadata/name"), size(template)));
    outline(one).eq(outline(other))
}
