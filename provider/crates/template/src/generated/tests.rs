use std::collections::{BTreeMap, BTreeSet};

use davit_marks::Marks;
use jiff::{SignedDuration, Timestamp};

use super::Generated;
use crate::{Engine, Map, Offline, Str, Value};

const FILE: &str = "demo/templates/secret.yaml";

/// A release that keeps its store, as JSON, from one render to the next.
#[derive(Default)]
struct Release {
    stored: Option<String>,
    clock: Timestamp,
    values: Map,
    fresh: bool,
}

impl Release {
    fn render_files(&mut self, files: &[(&str, &str)]) -> Vec<Str> {
        let previous: Generated = serde_json::from_str(self.stored.as_deref().unwrap_or("{}")).unwrap();
        let mut engine = Engine::new();
        files.iter().for_each(|(name, source)| engine.add(name, *source).unwrap());
        engine.generated().replay(&previous, self.clock);
        let data = self.values.clone().into();
        let texts = files.iter().map(|(name, _)| engine.render(name, &data, &Offline::default()).unwrap()).collect();
        let store = engine.generated().finish();
        let fresh = store.entries().values().any(|new| previous.entries().values().all(|old| old.parts != new.parts));
        (self.stored, self.fresh) = (Some(serde_json::to_string(&store).unwrap()), fresh);
        texts
    }

    fn render(&mut self, source: &str) -> String {
        self.render_files(&[(FILE, source)])[0].lossy().into_owned()
    }
}

/// The values of a text in which each is written `<name=value>`.
fn tagged(text: &str) -> BTreeMap<String, String> {
    let pairs = text.split('<').skip(1).filter_map(|rest| rest.split_once('>')?.0.split_once('='));
    pairs.map(|(name, value)| (name.to_owned(), value.trim_matches('"').to_owned())).collect()
}

#[test]
fn like_calls_differ_from_each_other_and_between_releases() {
    let source = "{{ range until 12 }}{{ uuidv4 }} {{ end }}".to_owned() + &"{{ uuidv4 }} ".repeat(12);
    let mut release = Release::default();
    let first = release.render(&source);
    assert_eq!(release.render(&source), first);
    let both = first + &Release::default().render(&source);
    assert_eq!(both.split_whitespace().collect::<BTreeSet<_>>().len(), 48);
}

#[test]
fn another_plaintext_gives_a_new_ciphertext_and_secrets_are_not_stored() {
    let mut release = Release::default();
    release.values.insert("text", Str::marked("first-marker", Marks::SECRET));
    let source = r#"{{ .text }}: {{ encryptAES "key" .text }}"#;
    let first = release.render(source);
    assert!(!release.stored.as_ref().unwrap().contains("marker"));
    assert_eq!(release.render(source), first);
    release.values.insert("text", Str::marked("other-marker", Marks::SECRET));
    assert_ne!(release.render(source)[14..], first[14..]);
    assert!(release.fresh);
}

#[test]
fn results_are_marked_and_unknown_arguments_store_nothing() {
    let mut release = Release::default();
    let text = release.render_files(&[(FILE, "a: {{ randInt 10 99 }}!")]).remove(0);
    assert_eq!(text.redacted(), "a: [secret]!");
    assert_eq!(text.marks(), Marks::generated(0));

    release.values.insert("name", Value::unknown());
    let text = release.render_files(&[(FILE, "{{ (genSignedCert \"a\" nil nil 1 (genCA .name 1)).Cert }}")]).remove(0);
    assert!(text.marks().has(Marks::UNKNOWN));
    assert_eq!(release.stored.unwrap(), "{}");
}

#[test]
fn a_certificate_is_renewed_in_its_last_sixth_and_with_its_authority() {
    let source = r#"{{ $key := genPrivateKey "ecdsa" }}{{ $ca := genCAWithKey "ca" 60 $key }}
        {{ $leaf := genSignedCertWithKey "leaf" nil nil 600 $ca $key }}<key={{ sha1sum $key }}>
        <ca={{ sha1sum $ca.Cert }}><leaf={{ sha1sum $leaf.Cert }}>"#;
    let mut release = Release::default();
    let first = tagged(&release.render(source));
    release.clock += SignedDuration::from_hours(24 * 49);
    assert_eq!(tagged(&release.render(source)), first);
    release.clock += SignedDuration::from_hours(24 * 2);
    let renewed = tagged(&release.render(source));
    assert!(renewed["key"] == first["key"] && renewed["ca"] != first["ca"] && renewed["leaf"] != first["leaf"]);
    assert_eq!(tagged(&release.render(source)), renewed);
}

/// Clusters hold stores like this one, so it must replay for ever.
#[test]
fn a_store_of_the_first_format_still_replays() {
    let mut release = Release { stored: Some(include_str!("store.json").to_owned()), ..Release::default() };
    let text = release.render(
        "{{ $token := randNumeric 4 }}\nname: db\n{{ range list \"a\" }}password: {{ randAlpha 6 }}{{ end }} {{ $token }}",
    );
    assert_eq!(text, "\nname: db\npassword: VzkTjw 4455");
    assert!(!release.fresh);
}
