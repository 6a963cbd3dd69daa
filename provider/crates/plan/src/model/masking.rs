//! Decides where text from a user's values may show, for an engine that does not say which of them are secret.
//!
//! Each value goes through the render with [`Marks::FROM_VALUES`], so it does not matter what the chart does to it. It
//! shows in a public field. After [`Masker::screen`] the mark is on the other fields alone, each with its stand-in.

mod by_text;
mod public;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use davit_marks::{Marked, Marks, child, is_harmless};
use serde_json::Value;

use self::by_text::Search;
use self::public::PublicFields;
use crate::model::object::Object;
use crate::model::placeholder::PLACEHOLDER;
use crate::model::report::Scrubber;
use crate::model::revision::Revision;

pub struct Masker {
    given: Vec<Given>,
}

/// One string or number of the values.
struct Given {
    text: String,
    stand_in: Arc<str>,
    /// Whether a log may show it. Hiding each short word and small number there would leave little to read.
    is_harmless: bool,
}

/// A string, number, boolean or null of an object.
struct Field<'a> {
    pointer: &'a str,
    /// The keys that lead to it, without indices.
    path: &'a [&'a str],
    value: &'a Value,
    is_public: bool,
}

fn visit_fields(object: &Value, visit: &mut dyn FnMut(Field)) {
    fn walk<'a>(
        value: &'a Value,
        pointer: &str,
        path: &mut Vec<&'a str>,
        visit: &mut dyn FnMut(&str, &[&str], &Value),
    ) {
        match value {
            Value::Array(items) => items
                .iter()
                .enumerate()
                .for_each(|(index, item)| walk(item, &format!("{pointer}/{index}"), path, visit)),
            // A CRD's schema shows as a digest.
            Value::Object(_) if path.last() == Some(&"openAPIV3Schema") => {}
            Value::Object(fields) => {
                for (name, field) in fields {
                    path.push(name);
                    walk(field, &child(pointer, name), path, visit);
                    path.pop();
                }
            }
            _ => visit(pointer, path, value),
        }
    }
    let public = PublicFields::of(object);
    walk(object, "", &mut Vec::new(), &mut |pointer, path, value| {
        visit(Field { pointer, path, value, is_public: public.contains(path, value) })
    });
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// `object` with what `stand_in` gives in place of each field that is not public.
pub fn with_stand_ins(object: &Value, mut stand_in: impl FnMut(&str) -> Option<String>) -> Value {
    let mut shown = object.clone();
    visit_fields(object, &mut |field| {
        if let Some(stand_in) = (!field.is_public).then(|| stand_in(&text_of(field.value))).flatten() {
            shown.pointer_mut(field.pointer).into_iter().for_each(|place| *place = stand_in.as_str().into());
        }
    });
    shown
}

impl Masker {
    /// `values` are all that the user has given, with the marks that they carry into the render.
    pub fn new(values: &Marked) -> Self {
        let given = values.outermost(Marks::FROM_VALUES).filter_map(|pointer| {
            let (parent, key) = pointer.rsplit_once('/')?;
            // An entry of an `env` list is named by its sibling.
            let name = values.value.pointer(parent)?["name"].as_str().filter(|_| key == "value");
            let key = name.or_else(|| pointer.rsplit('/').find(|step| step.parse::<usize>().is_err()))?;
            let text = text_of(values.value.pointer(pointer)?);
            Some(Given { is_harmless: is_harmless(key, &text), stand_in: values.at(pointer).stand_in(), text })
        });
        Self { given: given.collect() }
    }

    fn secrets(&self) -> impl Iterator<Item = &str> {
        self.given.iter().filter(|it| !it.is_harmless).map(|it| it.text.as_str())
    }

    /// For the error of a render, when it is not known yet where the values land.
    pub fn scrubber(&self) -> Scrubber {
        Scrubber::new(self.secrets(), [])
    }

    /// Decides what is masked in objects that have just been rendered, and returns the values to keep out of logs.
    pub fn screen<'a>(&self, objects: impl Iterator<Item = &'a mut Object>) -> Vec<String> {
        let mut shown = HashSet::new();
        for object in objects {
            screen_object(object, &mut shown);
        }
        let shown = Vec::from_iter(shown).join("\n");
        self.secrets().filter(|secret| !shown.contains(secret)).map(Into::into).collect()
    }

    /// Decides it for the stored revisions that were rendered without the mark on each value.
    pub fn screen_stored(&self, stored: [&mut Option<Arc<Revision>>; 2]) {
        let unmasked = stored.into_iter().flatten().filter(|it| !it.is_masked);
        for revision in unmasked {
            let (search, Revision { objects, hooks, kept, notes, notes_stand_in, .. }) =
                (Search::new(&self.given), Arc::make_mut(revision));
            let hooks = hooks.iter_mut().map(|hook| &mut hook.object);
            for object in objects.iter_mut().chain(hooks).chain(kept.iter_mut().map(|kept| &mut kept.object)) {
                let found = stored_stand_ins(&mut object.manifest, &search);
                object.stand_ins.extend(found);
            }
            *notes_stand_in = stored_stand_ins(notes, &search).into_values().next();
        }
    }

    /// [`Self::screen_stored`] for the objects or the notes that an earlier version of davit has shown.
    pub fn mask_shown<'a>(&self, shown: impl Iterator<Item = &'a mut Value>) {
        let search = Search::new(&self.given);
        shown.for_each(|value| *value = with_stand_ins(value, |text| search.stand_in(text)));
    }
}

/// `shown` collects the public texts that come from the values.
fn screen_object(object: &mut Object, shown: &mut HashSet<String>) {
    let Object { manifest: Marked { value, marks }, stand_ins, key_stand_ins, .. } = object;
    if key_stand_ins.is_empty() && !marks.values().any(|marks| marks.has(Marks::FROM_VALUES)) {
        return;
    }
    // The key of a public field shows, as a label's does. In a built-in kind so do the keys that lead to it.
    let is_built_in = PublicFields::of(value).is_built_in;
    let (mut public_keys, mut keys) = (HashSet::new(), HashSet::new());
    add_keys(value, &mut keys);
    visit_fields(value, &mut |Field { pointer, path, value, is_public }| {
        let own_keys = path.iter().enumerate().filter(|(at, _)| is_built_in || *at == 0 || at + 1 == path.len());
        let own_keys = own_keys.filter(|(_, key)| key_stand_ins.contains_key(**key)).map(|(_, key)| (*key).to_owned());
        let is_named = is_public && !value.is_boolean() && !value.is_null();
        public_keys.extend(own_keys.filter(|_| is_named));
        let Some(own) = marks.get_mut(pointer).filter(|own| own.has(Marks::FROM_VALUES)) else { return };
        if is_public || own.has(Marks::HIDDEN) {
            shown.extend((!own.has(Marks::HIDDEN)).then(|| text_of(value)));
            *own = own.without(Marks::FROM_VALUES);
        } else {
            stand_ins.insert(pointer.into(), own.stand_in().to_string());
        }
    });
    marks.retain(|_, marks| !marks.is_empty());
    key_stand_ins.retain(|key, _| keys.contains(key.as_str()) && !public_keys.contains(key));
}

fn add_keys<'a>(value: &'a Value, keys: &mut HashSet<&'a str>) {
    for (key, field) in value.as_object().into_iter().flatten() {
        keys.insert(key);
        add_keys(field, keys);
    }
    value.as_array().into_iter().flatten().for_each(|item| add_keys(item, keys));
}

fn stored_stand_ins(marked: &mut Marked, search: &Search) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    visit_fields(&marked.value, &mut |Field { pointer, value, is_public, .. }| {
        let marks = marked.at(pointer);
        let stand_in = match marks.has(Marks::FROM_VALUES) {
            true => Some(PLACEHOLDER.into()),
            false => (!is_public && !marks.has(Marks::HIDDEN)).then(|| search.stand_in(&text_of(value))).flatten(),
        };
        found.extend(stand_in.map(|stand_in| (pointer.to_owned(), stand_in)));
    });
    found.keys().for_each(|pointer| marked.mark(pointer, Marks::FROM_VALUES));
    found
}
