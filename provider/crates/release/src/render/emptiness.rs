//! Most charts ask of a value such as a password only whether it is given. Rendering both answers shows which fields
//! an unknown one can reach, so that all others stay known.

use std::sync::Arc;

use davit_chart::ValuesLayer;
use davit_marks::{Marked, Marks, child};
use davit_plan::model::revision::Revision;
use serde_json::Value;

use crate::render::renderer::{RenderContext, Renderer};
use crate::render::source::Source;

/// Each combination of empty unknowns takes a render.
const MOST_UNKNOWNS: usize = 4;

/// Marks as unknown the fields of `revision` that differ if unknown values turn out empty. Returns `None` if the list
/// of objects may differ too, or if that cannot be checked.
pub async fn narrow(renderer: &Renderer<'_>, revision: &mut Revision) -> Option<()> {
    let mut unknowns = Vec::new();
    for (index, layer) in renderer.source.values.iter().enumerate() {
        match layer {
            ValuesLayer::Typed(values) => unknowns.extend(values.outermost(Marks::UNKNOWN).map(|place| (index, place))),
            ValuesLayer::Marks { marks, .. } if marks.has(Marks::UNKNOWN) => return None,
            _ => {}
        }
    }
    let has_unknown_lookup = revision.lookups.values().any(|answer| answer.within("").has(Marks::UNKNOWN));
    if !(1..=MOST_UNKNOWNS).contains(&unknowns.len()) || has_unknown_lookup {
        return None;
    }
    let context = RenderContext::of(revision);
    for combination in 1..1 << unknowns.len() {
        let mut values = renderer.source.values.clone();
        for (_, (index, place)) in unknowns.iter().enumerate().filter(|(bit, _)| combination >> bit & 1 == 1) {
            if let ValuesLayer::Typed(values) = &mut values[*index] {
                *values.value.pointer_mut(place)? = "".into();
                values.marks.entry((*place).into()).and_modify(|marks| *marks = marks.without(Marks::UNKNOWN));
            }
        }
        let source =
            Arc::new(Source { chart: renderer.source.chart.clone(), values, masker: None, files_digest: None });
        // If the chart refuses the empty value, the apply fails before it could differ from the preview, so this
        // combination is skipped.
        let Ok(other) = (Renderer { source, ..*renderer }).render(&context).await.draft else { continue };
        let is_alike =
            revision.objects_and_hooks().map(|it| &it.key).eq(other.revision.objects_and_hooks().map(|it| &it.key));
        if !is_alike || (other.is_shape_unknown && !other.only_emptiness_decided) {
            return None;
        }
        let hooks = revision.hooks.iter_mut().map(|hook| &mut hook.object);
        for (object, twin) in revision.objects.iter_mut().chain(hooks).zip(other.revision.objects_and_hooks()) {
            mark_differences(&mut object.manifest, &twin.manifest);
            if object.identity_marks().has(Marks::UNKNOWN) {
                return None;
            }
        }
        mark_differences(&mut revision.notes, &other.revision.notes);
    }
    Some(())
}

fn mark_differences(marked: &mut Marked, other: &Marked) {
    let mut places = Vec::from_iter(
        other.outermost(Marks::UNKNOWN).filter(|it| marked.value.pointer(it).is_some()).map(String::from),
    );
    differing("", &marked.value, &other.value, &mut places);
    places.into_iter().for_each(|place| marked.mark(place, Marks::UNKNOWN));
}

/// The innermost places of `ours` that hold all of its differences from `theirs`.
fn differing(pointer: &str, ours: &Value, theirs: &Value, places: &mut Vec<String>) {
    match (ours, theirs) {
        _ if ours == theirs => {}
        (Value::Object(fields), Value::Object(twins)) if twins.keys().all(|name| fields.contains_key(name)) => {
            fields.iter().for_each(|(name, field)| differing(&child(pointer, name), field, &theirs[name], places));
        }
        (Value::Array(items), Value::Array(twins)) if items.len() == twins.len() => {
            let pairs = items.iter().zip(twins).enumerate();
            pairs.for_each(|(index, (item, twin))| differing(&format!("{pointer}/{index}"), item, twin, places));
        }
        _ => places.push(pointer.into()),
    }
}
