//! Selectors and field paths are read or refused, and select what they spell out.

#![no_main]

use davit_plan::model::key::Key;
use davit_plan::model::selector::{FieldPath, Selector, path_text};
use libfuzzer_sys::fuzz_target;
use serde_json::Value;

fuzz_target!(|text: &str| {
    if let Ok(selector) = Selector::parse(text) {
        let (kind, group) = selector.kind.split_once('.').unwrap_or((&selector.kind, "apps"));
        for filling in ["", "a*é"] {
            let fill = |pattern: &Option<String>| pattern.as_deref().unwrap_or("any").replace('*', filling);
            let (namespace, name) = (fill(&selector.namespace), fill(&selector.name));
            assert!(selector.matches(&Key { kind: kind.into(), group: group.into(), namespace, name }));
        }
    }
    if let Ok(path) = FieldPath::parse(text) {
        let pointer = path.0.iter().fold(String::new(), |pointer, step| davit_marks::child(&pointer, step));
        assert!(path.covers(&pointer));
        assert!(!path.covers(&pointer[..pointer.rfind('/').unwrap()]), "a field does not cover its parent");
        // A path in a message can be pasted into an input. The notation has no way to end a key with a backslash.
        if !path.0.iter().any(|step| step.ends_with('\\')) {
            assert_eq!(FieldPath::parse(&path_text(&Value::Null, &pointer)), Ok(path));
        }
    }
});
