//! Under any series of edits, no field that survives changes and no value changes place.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::release::{Release, secret};

const FILES: [&str; 4] = ["a.yaml", "b.yaml", "sub/a.yaml", "sub/c.yaml"];
const HELPERS: &str = r#"{{ define "pw" }}{{ $pw := randAlphaNum 20 }}{{ $pw }}{{ end }}"#;
const WAYS: [&str; 6] = [
    "{{ randAlphaNum 16 | quote }}",
    "{{ $token := randAlpha 12 }}{{ $token }}",
    r#"{{ include "pw" . }}"#,
    "{{ uuidv4 | sha256sum | trunc 24 | quote }}",
    "{{ range until 1 }}{{ randAlpha 30 }}{{ end }}",
    "{{ .Values.none | default (randAlphaNum 16) | b64enc | quote }}",
];

/// A Secret: its file, where it stands in that, and for each of its keys the way in which it is generated.
type Layout = (usize, u8, Vec<(&'static str, usize)>);

fn layout() -> impl Strategy<Value = Layout> {
    let keys = prop::collection::btree_map(prop::sample::select(&["admin", "app", "token"][..]), 0..WAYS.len(), 1..=3);
    (0..FILES.len(), any::<u8>(), keys.prop_map(|keys| keys.into_iter().collect::<Vec<_>>()).prop_shuffle())
}

fn chart(secrets: &BTreeMap<u8, Layout>) -> Vec<(&'static str, String)> {
    let mut files = BTreeMap::from([("_helpers.tpl", HELPERS.to_owned())]);
    let mut secrets: Vec<_> = secrets.iter().collect();
    secrets.sort_by_key(|(_, (_, position, _))| position);
    for (name, (file, _, keys)) in secrets {
        let fields: Vec<_> = keys.iter().map(|(key, way)| (*key, WAYS[*way])).collect();
        *files.entry(FILES[*file]).or_default() += &secret(&format!("s{name}"), &fields);
    }
    files.into_iter().collect()
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_field_changes_and_no_value_changes_place(
        charts in prop::collection::vec(prop::collection::btree_map(0..5u8, layout(), 1..=5), 2..=5),
    ) {
        let (mut release, mut last, mut homes) = (Release::default(), BTreeMap::<String, String>::new(), BTreeMap::new());
        for secrets in &charts {
            let fields = release.up_files(&chart(secrets));
            for (field, value) in &fields {
                prop_assert_eq!(last.get(field).unwrap_or(value), value, "{}", field);
                // One call that fills a new field in the very edit in which its old one goes is a rename.
                let home = homes.insert(value.clone(), field.clone()).unwrap_or(field.clone());
                prop_assert!(home == *field || (last.contains_key(&home) && !fields.contains_key(&home)), "{field} has the value of {home}");
            }
            last = fields;
        }
    }
}
