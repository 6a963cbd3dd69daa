//! Masks what an earlier version of davit has stored of a release. It showed text from the values in every field.

use davit_release::{Key, Masker, masker_of};
use serde_json::{Map, Value};

use crate::block::Block;
use crate::call::{Call, Failure};
use crate::helm_release;

/// The masker for the values in `state`, or `None` if it has no inputs yet, as after an import.
pub async fn of_state(call: &Call<'_>, state: &Block) -> Result<Option<Masker>, Failure> {
    let Ok(spec) = helm_release::spec(state.inputs()?) else { return Ok(None) };
    Ok(Some(masker_of(&spec, &call.report).await))
}

/// Migrates a state of version 1. A refresh would mask it too, but the CLI prints what a refresh changes.
pub async fn mask_first_version(call: &Call<'_>, state: &mut Block) -> Result<(), Failure> {
    let Some(masker) = of_state(call, state).await? else { return Ok(()) };
    for name in ["resources", "hook_manifests"] {
        let Value::Object(shown) = state.get(name)?.value else { continue };
        let parsed = shown.into_iter().filter_map(|(id, json)| Some((id, serde_json::from_str(json.as_str()?).ok()?)));
        let mut objects: Vec<(String, Value)> = parsed.collect();
        masker.mask_shown(objects.iter_mut().map(|(_, object)| object));
        // A hook's key used to hold its event and revision.
        let entry = |(id, object): (String, Value)| {
            (if name == "resources" { id } else { Key::of(&object).to_string() }, object.to_string().into())
        };
        state.set(name, &Value::from(Map::from_iter(objects.into_iter().map(entry))).into())?;
    }
    let mut notes = state.get("notes")?.value;
    masker.mask_shown([&mut notes].into_iter().filter(|notes| notes.is_string()));
    Ok(state.set("notes", &notes.into())?)
}
