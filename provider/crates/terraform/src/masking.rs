//! Masks what is stored of a release that was rendered before its values were screened.

use davit_marks::Marked;
use davit_release::{Masker, values_documents};
use serde_json::Value;

use crate::block::Block;
use crate::call::Failure;

/// The masker for the values in `state`, or `None` if there are none to have leaked.
pub fn of_state(state: &Block) -> Result<Option<Masker>, Failure> {
    let (values, files) = (state.get("values")?, state.get("values_files")?.value);
    let files: Vec<_> = files.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    // A refresh must work without the files. Their secrets are then found by their look alone.
    let contents = files.iter().filter_map(|name| std::fs::read(name).ok());
    let documents = contents.flat_map(|bytes| values_documents(&bytes)).map(Marked::from);
    let names = [state.get("name")?.value, state.get("namespace")?.value];
    let names = names.iter().filter_map(Value::as_str).map(Into::into).collect();
    let masker = Masker::new(&documents.chain([values]).collect::<Vec<_>>(), None, names);
    Ok(Some(masker).filter(|masker| masker.has_cause(!files.is_empty())))
}

/// Masks a state that no apply has pinned yet, and so none has screened.
///
/// A refresh would mask it too, but the CLI prints what a refresh changes.
pub fn mask_unscreened(state: &mut Block) -> Result<(), Failure> {
    if !state.get("source_digests")?.value.is_null() {
        return Ok(());
    }
    let Some(masker) = of_state(state)? else { return Ok(()) };
    let mut resources = state.get("resources")?.value;
    for shown in resources.as_object_mut().into_iter().flat_map(|objects| objects.values_mut()) {
        if let Some(object) = shown.as_str().and_then(|json| serde_json::from_str(json).ok()) {
            *shown = masker.masked_by_look(object).to_string().into();
        }
    }
    state.set("resources", &resources.into())?;
    Ok(state.set("notes", &masker.masked_by_look(state.get("notes")?.value).into())?)
}
