//! What a deletion does to data, as far as the state tells. No summary is made for one.

use davit_plan::model::key::{Key, annotation, is_kept, items};
use davit_plan::model::selector::Selector;
use davit_plan::plan::change::DELETE_DATA;
use serde_json::Value;

use super::model::{Fate, Line, Object};

/// The inputs `delete_data` and `delete_crds` of the last apply.
pub struct Consent {
    pub selectors: Vec<Selector>,
    pub crds: bool,
}

/// The fate of a standalone object whose resource is deleted.
pub fn standalone_fate(key: &Key, manifest: &Value) -> Fate {
    // A manifest that is secret as a whole may have the annotation.
    let is_refused = manifest["metadata"].is_object() && annotation(manifest, DELETE_DATA) != Some("true");
    if is_kept(manifest) || (is_data(key) && is_refused) { Fate::Keep } else { Fate::Delete }
}

/// A namespace is left out, since davit deletes one that it has made and that holds nothing to keep.
fn is_data(key: &Key) -> bool {
    key.holds_data() && !key.is("", "Namespace")
}

/// Takes what holds data out of the `objects` of a destroyed release, and says what becomes of it.
///
/// `consent` is `None` with Pulumi, whose preview does not hold a Chart's inputs.
pub fn data_lines(objects: &mut Vec<Object>, consent: Option<&Consent>) -> Vec<Line> {
    let (mut lost, mut at_risk, mut kept) = (Vec::new(), Vec::new(), Vec::new());
    objects.iter_mut().filter(|object| is_kept(&object.before)).for_each(|object| object.fate = Fate::Keep);
    for Object { key, before, .. } in objects.iter().filter(|object| object.fate == Fate::Delete) {
        let covers = |key: &Key| consent.is_some_and(|it| it.selectors.iter().any(|selector| selector.matches(key)));
        if is_data(key) {
            match consent {
                None => at_risk.push(key.title()),
                Some(consent) if covers(key) || (consent.crds && key.is_crd()) => lost.push(key.title()),
                Some(_) => kept.push(key.title()),
            }
        } else if key.is_stateful_set() {
            let templates = items(before, "/spec/volumeClaimTemplates");
            let mut names: Vec<_> = templates.iter().map(|it| it["metadata"]["name"].as_str().unwrap_or("*")).collect();
            // A digest does not tell whether the set has claims.
            names.extend(before.is_null().then_some("*"));
            for name in names {
                let claims = Key::new("v1", "PersistentVolumeClaim", &key.namespace, &format!("{name}-{}-*", key.name));
                let is_for_claims = |it: &Selector| Selector { name: None, ..it.clone() }.matches(&claims);
                match consent {
                    Some(_) if covers(&claims) => lost.push(claims.title()),
                    Some(it) if !covers(key) && !it.selectors.iter().any(is_for_claims) => kept.push(claims.title()),
                    _ => at_risk.push(claims.title()),
                }
            }
        }
    }
    objects.retain(|object| object.fate != Fate::Delete || !is_data(&object.key));
    let input = if consent.is_some() { "delete_data" } else { "deleteData" };
    let lines = [
        ('!', "delete with its data, by the last apply's consent:".into(), lost),
        ('!', format!("delete with its data if the last apply's {input} covers it, and otherwise keep:"), at_risk),
        ('=', format!("keep the data, since {input} does not cover it:"), kept),
    ];
    let lines = lines.into_iter().filter(|(_, _, titles)| !titles.is_empty());
    lines.map(|(mark, text, continuation)| Line { mark, text, continuation }).collect()
}
