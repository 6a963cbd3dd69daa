//! The lines that a release's objects give, worded as in a summary but with nothing left out.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use davit_plan::model::key::Key;
use davit_plan::plan::summary::edits::{Edit, UNKNOWN, edits};
use serde_json::Value;

use super::model::{Fate, Line, Object, Subject, counted};

/// How many objects are named on one line.
const MOST_NAMED: usize = 6;
/// Matching the items of two lists by name takes quadratic time, so an object with a longer list is not compared.
const LONGEST_LIST: usize = 2000;

/// The objects of a subject, with the edits that are made to them.
pub struct Objects<'a> {
    all: &'a [Object],
    /// The namespace that goes without saying.
    home: &'a str,
    pub edits: BTreeMap<Edit, BTreeSet<&'a Key>>,
    /// The objects that change in fields which the run does not hold.
    pub opaque: Vec<&'a Key>,
    /// The objects that are applied with the manifest that they had.
    reapplied: Vec<&'a Key>,
}

impl<'a> Objects<'a> {
    pub fn of(subject: &'a Subject) -> Self {
        let home = subject.release.as_deref().and_then(|id| id.split_once('/')).map_or("", |(namespace, _)| namespace);
        let mut objects =
            Self { all: &subject.objects, home, edits: BTreeMap::new(), opaque: Vec::new(), reapplied: Vec::new() };
        for object in subject.objects.iter().filter(|object| matches!(object.fate, Fate::Update | Fate::Replace)) {
            if ![&object.before, &object.after].into_iter().all(|it| it.is_object() && !has_long_list(it)) {
                objects.opaque.push(&object.key);
                continue;
            }
            let found = edits(&object.before, &object.after);
            objects.reapplied.extend((found.is_empty() && object.fate == Fate::Update).then_some(&object.key));
            for edit in found {
                objects.edits.entry(edit).or_default().insert(&object.key);
            }
        }
        objects
    }

    pub fn with(&self, fate: Fate) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.all.iter().filter(move |object| object.fate == fate && !object.is_hook)
    }

    pub fn keys(&self, fate: Fate) -> Vec<&'a Key> {
        self.with(fate).map(|object| &object.key).collect()
    }

    /// Such as `Deployment web, worker`, for each kind and each handful of names.
    pub fn names(&self, keys: &[&Key]) -> Vec<String> {
        let mut kinds: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for key in keys {
            kinds.entry(&key.kind).or_default().push(if key.namespace == self.home {
                key.name.clone()
            } else {
                key.path()
            });
        }
        let rows = kinds.iter().flat_map(|(kind, names)| names.chunks(MOST_NAMED).map(move |names| (kind, names)));
        rows.map(|(kind, names)| format!("{kind} {}", names.join(", "))).collect()
    }

    /// A line that names all of `keys`, if there are any.
    pub fn line(&self, mark: char, start: &str, keys: &[&Key]) -> Option<Line> {
        match keys.len() {
            0 => None,
            1..=MOST_NAMED => Some(Line::new(mark, format!("{start} {}", self.names(keys).join("; ")))),
            count => Some(Line { mark, text: format!("{start} {count} objects:"), continuation: self.names(keys) }),
        }
    }

    /// What a summary would say besides creations and edits. Lines of `given` are not said again.
    pub fn consequences(&self, given: &[Line]) -> Vec<Line> {
        let [(lost, deleted), (emptied, replaced)] = [Fate::Delete, Fate::Replace]
            .map(|fate| self.keys(fate).into_iter().partition::<Vec<_>, _>(|key| key.holds_data()));
        let changed = || self.all.iter().filter(|it| matches!(it.fate, Fate::Update | Fate::Replace) && !it.is_hook);
        let restarted: Vec<_> = changed().filter(|object| restarts(object)).map(|object| &object.key).collect();
        let lines = [
            self.line('!', "delete, with its data:", &lost),
            self.line('!', "replace, and lose its data:", &emptied),
            self.line('!', "replace", &replaced),
            self.line('-', "delete", &deleted),
            self.line('=', "keep in the cluster", &self.keys(Fate::Keep)),
            self.line('*', "restart the pods of", &restarted),
            self.line('?', "known only on apply: the fields of", &self.keys(Fate::Unknown)),
            self.line('~', "apply again", &self.reapplied),
        ];
        let is_said = given.iter().any(|line| line.text.starts_with("renew "));
        lines.into_iter().flatten().chain(changed().filter(|_| !is_said).filter_map(changed_secret)).collect()
    }

    /// One line for each edit, however many objects get it. Labels and CRDs say least, and so come last.
    pub fn edit_lines(&self) -> Vec<Line> {
        let mut edits: Vec<_> = self.edits.iter().collect();
        edits.sort_by_cached_key(|(edit, keys)| {
            (keys.iter().all(|key| key.is_crd()), edit.is_of_label, Reverse(keys.len()))
        });
        let hooks: BTreeSet<_> = self.all.iter().filter(|object| object.is_hook).map(|object| &object.key).collect();
        let lines = edits.into_iter().map(|(edit, keys)| {
            let (count, names) =
                (counted(keys.len(), "object"), self.names(&Vec::from_iter(keys.iter().copied())).join("; "));
            let text = match keys.len() {
                ..=2 if keys.iter().all(|key| hooks.contains(key)) => format!("hook {names}: {}", edit.text),
                ..=2 => format!("{names}: {}", edit.text),
                _ if edit.is_of_label => format!("{count}: {}", edit.text),
                _ => format!("{count}: {} ({names})", edit.text),
            };
            Line { mark: '~', text, continuation: edit.lines.clone() }
        });
        lines.collect()
    }
}

fn has_long_list(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(has_long_list),
        Value::Array(items) => {
            (items.len() > LONGEST_LIST && items.iter().any(|item| item["name"].is_string()))
                || items.iter().any(has_long_list)
        }
        _ => false,
    }
}

fn restarts(object: &Object) -> bool {
    let (old, new) = (&object.before["spec"], &object.after["spec"]);
    object.key.group == "apps"
        && object.key.kind != "ReplicaSet"
        && new["updateStrategy"]["type"] != "OnDelete"
        && new["replicas"] != 0
        && new.is_object()
        && old["template"] != new["template"]
}

/// Says which of the keys that a Secret had get another value.
fn changed_secret(Object { key, before, after, .. }: &Object) -> Option<Line> {
    if !key.is("", "Secret") || before == after {
        return None;
    }
    if !before.is_object() || !after.is_object() {
        return Some(Line::new('!', format!("perhaps change the data of {}", key.title())));
    }
    let mut fields = Vec::new();
    for part in ["data", "stringData"].into_iter().filter(|part| !before[part].is_null() && before[part] != after[part])
    {
        match before[part].as_object().filter(|_| after[part] != UNKNOWN) {
            Some(old) => {
                let changed = old.iter().filter(|(name, value)| after[part][name] != **value);
                fields.extend(changed.map(|(name, _)| format!("{part}.{name}")));
            }
            None => fields.push(part.into()),
        }
    }
    (!fields.is_empty()).then(|| Line::new('!', format!("change the secret {} of {}", fields.join(", "), key.title())))
}
