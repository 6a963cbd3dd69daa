//! Writes pinned values into rendered objects.

use std::collections::HashSet;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use davit_marks::Marks;
use davit_plan::model::digest;
use davit_plan::model::object::Object;
use davit_plan::model::pin::{Pin, decoded};
use serde_json::Value;

/// A pinned text shorter than this is not replaced in other fields, where it could match by accident.
const SHORTEST_SPREAD: usize = 6;

/// How many pins are kept for fields that have left the chart.
const MOST_IDLE: usize = 100;

/// Writes the pins that still hold into `objects`. Returns those, and the ones whose fields are absent and may come back.
pub fn apply_pins(objects: &mut [&mut Object], pins: &[Pin], digest_key: &str) -> Vec<Pin> {
    // A field may have moved within its object, as when a list gains an item.
    let place = |pin: &Pin| {
        let index = objects.iter().position(|object| object.key == pin.key)?;
        let manifest = &objects[index].manifest;
        let is_it = |pointer: &&str| {
            manifest.value.pointer(pointer).is_some_and(|ours| digest::keyed(digest_key, ours) == pin.rendered)
        };
        let mut places =
            [pin.pointer.as_str()].into_iter().chain(manifest.outermost(Marks::GENERATED | Marks::VOLATILE));
        Some((index, places.find(is_it)?.to_owned()))
    };
    let is_absent = |pin: &&Pin| {
        let field = objects.iter().find(|it| it.key == pin.key).and_then(|it| it.manifest.value.pointer(&pin.pointer));
        field.is_none() && place(pin).is_none() && !pin.is_cosmetic && !pin.is_restart_trigger()
    };
    let (idle, pins): (Vec<_>, Vec<_>) = pins.iter().partition(is_absent);
    let places: Vec<_> = pins.iter().copied().map(place).collect();
    // If one certificate's pin no longer applies, all certificate pins are dropped, because the new certificate is
    // signed by the new authority and not by the pinned one.
    let keeps_certificates = pins.iter().zip(&places).all(|(pin, place)| place.is_some() || !pin.is_pem());
    let (mut kept, mut swaps, mut pinned) = (Vec::new(), Vec::new(), HashSet::new());
    for (pin, place) in pins.iter().zip(places).filter(|(pin, _)| keeps_certificates || !pin.is_pem()) {
        let Some((index, pointer)) = place else { continue };
        let Some(field) = objects[index].manifest.value.pointer_mut(&pointer) else { continue };
        let ours = std::mem::replace(field, pin.value.clone());
        if pin.spreads == Some(true) && !pin.is_cosmetic && !pin.is_restart_trigger() {
            let texts = plain(objects[index], &pointer, &ours).zip(plain(objects[index], &pointer, &pin.value));
            swaps.extend(texts.filter(|(ours, _)| ours.len() >= SHORTEST_SPREAD));
        }
        pinned.insert((index, pointer));
        kept.push((*pin).clone());
    }
    spread(objects, &swaps, &pinned);
    kept.extend(idle.into_iter().take(MOST_IDLE).cloned());
    kept
}

/// The text of a field, which a Secret holds in base64.
fn plain(object: &Object, pointer: &str, value: &Value) -> Option<String> {
    if is_encoded(object, pointer) { decoded(value.as_str()?) } else { value.as_str().map(Into::into) }
}

fn is_encoded(object: &Object, pointer: &str) -> bool {
    object.key.is("", "Secret") && pointer.starts_with("/data/")
}

/// Puts each pinned text in place of the rendered one in the other generated fields, so that they agree with it.
fn spread(objects: &mut [&mut Object], swaps: &[(String, String)], pinned: &HashSet<(usize, String)>) {
    for (index, object) in objects.iter_mut().enumerate().filter(|_| !swaps.is_empty()) {
        let pointers: Vec<String> = object.manifest.outermost(Marks::GENERATED).map(Into::into).collect();
        for pointer in pointers.into_iter().filter(|pointer| !pinned.contains(&(index, pointer.clone()))) {
            let text = object.manifest.value.pointer(&pointer).and_then(|value| plain(object, &pointer, value));
            let Some(text) = text.filter(|_| !pointer.starts_with("/metadata/name")) else { continue };
            let swapped = swaps.iter().fold(text.clone(), |text, (ours, theirs)| text.replace(ours, theirs));
            let is_encoded = is_encoded(object, &pointer);
            if let Some(field) = object.manifest.value.pointer_mut(&pointer).filter(|_| swapped != text) {
                *field = if is_encoded { STANDARD.encode(swapped) } else { swapped }.into();
            }
        }
    }
}
