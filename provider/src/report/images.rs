//! The images of a release that change or are new, in a form that fits a table.

use std::collections::{BTreeMap, BTreeSet};

use davit_readiness::fields::{items, text};
use serde_json::Value;

use super::model::{Fate, Line, Object};

/// How many digits of a digest are shown.
const DIGEST_DIGITS: usize = 12;

/// The images that change, and then the new ones. `lines` stand in for manifests that the run does not hold.
pub fn of(objects: &[Object], lines: &[Line]) -> Vec<String> {
    let (mut changed, mut new) = (BTreeSet::new(), BTreeSet::new());
    for object in
        objects.iter().filter(|object| !object.is_hook && (object.fate == Fate::Create || object.before.is_object()))
    {
        let [before, after] = [&object.before, &object.after].map(|manifest| {
            let mut found = BTreeMap::new();
            collect(&manifest["spec"], &mut found);
            found
        });
        for (container, image) in after {
            match before.get(container) {
                Some(old) => changed.extend((*old != image).then(|| change(old, image))),
                None => new.extend([short(image)]),
            }
        }
    }
    if changed.is_empty() {
        let edits = lines.iter().filter(|line| line.mark == '~').filter_map(|line| line.text.split_once(": image: "));
        changed.extend(edits.filter_map(|(_, edit)| edit.split_once(" -> ")).map(|(old, new)| change(old, new)));
    }
    changed.into_iter().chain(new).collect()
}

/// Finds the image of each container, by the container's name.
fn collect<'a>(value: &'a Value, found: &mut BTreeMap<&'a str, &'a str>) {
    let containers = items(&value["containers"]).iter().chain(items(&value["initContainers"]));
    found.extend(containers.filter_map(|container| Some((text(&container["name"]), container["image"].as_str()?))));
    value.as_object().into_iter().flat_map(|fields| fields.values()).for_each(|field| collect(field, found));
}

fn short(image: &str) -> String {
    match image.split_once("@sha256:").and_then(|(name, digest)| Some((name, digest.get(..DIGEST_DIGITS)?))) {
        Some((name, digits)) => format!("{name}@{digits}"),
        None => image.into(),
    }
}

/// A registry is named only if the image moves, since that is what a reviewer must not miss.
fn change(old: &str, new: &str) -> String {
    let (old, new) = (short(old), short(new));
    let name_start = old.rfind('/').map_or(0, |slash| slash + 1);
    let tag = old[name_start..].find([':', '@']).and_then(|sign| new.strip_prefix(&old[..=name_start + sign]));
    match tag {
        Some(tag) => format!("{} -> {tag}", &old[name_start..]),
        None => format!("{old} -> {new}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_short_unless_it_moves() {
        for (old, new, expected) in [
            ("docker.io/a/web:1", "docker.io/a/web:2", "web:1 -> 2"),
            ("host:5000/web:1@sha256:0123456789abcdef", "host:5000/web:2", "web:1@0123456789ab -> 2"),
            ("docker.io/a/web:1", "other.io/a/web:1", "docker.io/a/web:1 -> other.io/a/web:1"),
            ("web", "web:2", "web -> web:2"),
        ] {
            assert_eq!(change(old, new), expected);
        }
    }
}
