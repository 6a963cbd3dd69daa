//! Finds the live passwords that an apply would change, wherever they came from.

use std::collections::HashSet;

use davit_marks::{Marks, names_credential};
use serde_json::Value;

use crate::model::drift::{self, Tolerance};
use crate::model::key::{Key, text};
use crate::model::object::Object;
use crate::model::pin::decoded;
use crate::model::placeholder::stand_ins_in;
use crate::model::report::Scrubber;
use crate::model::revision::Revision;

/// The hidden fields of `object` in which `old` has a password that the apply would overwrite.
pub fn changed_passwords<'a>(
    object: &'a Object,
    old: &Value,
    tolerance: &Tolerance,
    scrubber: &Scrubber,
) -> Vec<&'a str> {
    let (manifest, is_secret) = (&object.manifest, object.key.is("", "Secret"));
    // A checksum or a name may derive from a password, and is none.
    let hidden = manifest.outermost(Marks::HIDDEN).chain(given_passwords(object));
    let hidden: Vec<_> = hidden.filter(|field| !field.contains("/metadata/")).collect();
    if hidden.is_empty() {
        return hidden;
    }
    let text = |value: Option<&Value>| {
        let text = value?.as_str()?;
        Some(decoded(text).filter(|_| is_secret).unwrap_or_else(|| text.into()))
    };
    let differences = drift::differences(&manifest.value, old);
    let is_changed = |field: &&str| {
        let is_written = |it: &drift::Difference| !tolerance.ignores(it) && !tolerance.yields(&manifest.value, old, it);
        let Some((before, after)) = text(old.pointer(field)).zip(text(manifest.value.pointer(field))) else {
            return false;
        };
        // In a list a value may only have moved.
        let has_moved = || hidden.iter().any(|other| manifest.value.pointer(other) == old.pointer(field));
        differences.iter().any(|it| davit_marks::contains(&it.pointer, field) && is_written(it))
            && loses_secret(&before, &after, scrubber)
            && (is_secret || (scrubber.finds_in(&before.into()) && !has_moved()))
    };
    hidden.iter().copied().filter(is_changed).collect()
}

/// The fields outside a Secret that hold a value from Terraform's `values` which is named like a password.
fn given_passwords(object: &Object) -> impl Iterator<Item = &str> {
    let is_password = |(field, stand_in): &(&String, &String)| {
        let variable = field.strip_suffix("/value").map(|entry| text(&object.manifest.value, &format!("{entry}/name")));
        let paths = stand_ins_in(stand_in).filter_map(|it| it.split(" in ").next()?.rsplit('.').next());
        variable.into_iter().chain(paths).any(names_credential)
    };
    object.stand_ins.iter().filter(is_password).map(|(field, _)| field.as_str())
}

/// A single line or a PEM block is a secret as a whole. In a file, only a secret word that goes counts.
fn loses_secret(before: &str, after: &str, scrubber: &Scrubber) -> bool {
    let (before, after) = (before.trim(), after.trim());
    if !before.contains('\n') || before.starts_with("-----BEGIN ") {
        return !before.is_empty() && before != after;
    }
    let staying: HashSet<_> = after.split_whitespace().collect();
    before.split_whitespace().filter(|word| !staying.contains(word)).any(|word| scrubber.text(word) != word)
}

/// Whether a rollback to `target` leaves the `live` password in this field. Only one that was given is an input.
pub fn outlives_rollback(target: &Object, field: &str, live: &Value, revisions: &[&Revision]) -> bool {
    let answers = || revisions.iter().flat_map(|it| it.lookups.values()).filter(|it| Key::of(&it.value) == target.key);
    let is_generated = |object: &Object| object.manifest.within(field).has(Marks::GENERATED);
    let attempted = revisions.first().and_then(|it| it.sent_objects().find(|object| object.key == target.key));
    match attempted.filter(|object| object.manifest.value.pointer(field) == live.pointer(field)) {
        _ if answers().any(|answer| answer.value.pointer(field) == live.pointer(field)) => true,
        Some(attempted) => is_generated(attempted) && is_generated(target),
        None => is_generated(target) || answers().next().is_some(),
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine as _;
    use base64::engine::general_purpose::STANDARD;
    use davit_marks::Marked;
    use serde_json::json;

    use super::*;
    use crate::model::normalize::hide_secret_data;

    fn secret(text: &str) -> Marked {
        let data = json!({"field": STANDARD.encode(text)});
        let mut secret =
            Marked::from(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": data}));
        hide_secret_data(&mut secret);
        secret
    }

    #[test]
    fn a_change_of_a_secret_counts_unless_only_the_file_around_its_passwords_changes() {
        for (before, after, is_changed) in [
            ("old", "new", true),
            ("same", "same\n", false),
            ("", "first", false),
            ("-----BEGIN KEY-----\nold", "-----BEGIN KEY-----\nnew", true),
            ("workers: 1\npassword: Zq8xK2mP9v\n", "workers: 2\npassword: Zq8xK2mP9v\n", false),
            ("workers: 1\npassword: Zq8xK2mP9v\n", "workers: 1\npassword: Lw3nB7cT1y\n", true),
        ] {
            let (old, new) = (secret(before), Object::new(secret(after), "").unwrap());
            let changed = changed_passwords(&new, &old.value, &Tolerance::default(), &Scrubber::new([], [&old]));
            assert_eq!(!changed.is_empty(), is_changed, "{before}");
        }
    }
}
