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
        engine.generated().replay(&previous, self.clock, files.iter().map(|(name, _)| name));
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
fn values_survive_unrelated_edits() {
    let edits = [
        ("a: <a={{ randAlpha 20 }}>", "# note\nb: <b={{ randAlpha 20 }}>\n  a: <a={{ randAlpha 20 | quote }}>"),
        (
            "a: <a={{ randAlpha 20 }}>\nb: <b={{ randAlpha 20 }}>",
            "b: <b={{ randAlpha 20 }}>\na: <a={{ randAlpha 20 }}>",
        ),
        (
            "chart: demo-1.0\n{{- $a := randAlpha 20 }}\n<a={{ $a }}>",
            "version: 2\n{{- $b := randAlpha 20 }}{{ $a := randAlpha 20 }}\n<a={{ $a }}><b={{ $b }}>",
        ),
        (
            r#"{{ range list "a" }}v: <{{ . }}={{ randAlpha 20 }}>{{ "\n" }}{{ end }}"#,
            r#"{{ range list "b" "a" }}v: <{{ . }}={{ randAlpha 20 }}>{{ "\n" }}{{ end }}"#,
        ),
        (
            "- name: A\n  value: <a={{ randAlpha 20 }}>",
            "- name: B\n  value: <b={{ randAlpha 20 }}>\n- name: A\n  # note\n  value: <a={{ randAlpha 20 }}>",
        ),
        (
            "metadata:\n  name: a\ndata:\n  v: <a={{ randAlpha 20 }}>",
            "metadata:\n  name: b\ndata:\n  v: <b={{ randAlpha 20 }}>\n---\n\
             metadata:\n  name: a\ndata:\n  name: other\n  v: <a={{ randAlpha 20 }}>",
        ),
        ("name: old\nv: <a={{ randAlpha 20 }}>", "name: new\nv: <a={{ randAlpha 20 }}>"),
        (
            r#"{{ $d := dict }}{{ $_ := set $d "a" (randAlpha 20) }}<a={{ $d.a }}>"#,
            r#"{{ $d := dict }}{{ $_ := set $d "b" (randAlpha 20) }}{{ $_ := set $d "a" (randAlpha 20) }}<a={{ $d.a }}>"#,
        ),
        (
            "{{ define \"old.pw\" }}{{ $pw := randAlpha 20 }}<{{ . }}={{ $pw }}>{{ end }}a: {{ include \"old.pw\" \"a\" }}",
            "{{ define \"new.pw\" }}{{ $pw := randAlpha 20 }}<{{ . }}={{ $pw }}>{{ end }}\
             b: {{ include \"new.pw\" \"b\" }}\na: {{ include \"new.pw\" \"a\" }}",
        ),
        (
            "{{ define \"data\" }}a: <a={{ randAlpha 20 }}>{{ end }}data:\n{{- include \"data\" . | nindent 2 }}",
            "{{ define \"data\" }}a: <a={{ randAlpha 20 }}>{{ end }}data:\n  b: c\n{{- include \"data\" . | nindent 2 }}",
        ),
    ];
    for (before, after) in edits {
        let mut release = Release::default();
        let (old, new) = (tagged(&release.render(before)), tagged(&release.render(after)));
        assert!(!old.is_empty() && old.iter().all(|(name, value)| new[name] == *value), "{after}");
        assert_eq!(new.values().collect::<BTreeSet<_>>().len(), new.len(), "{after}");
        assert_eq!(tagged(&release.render(after)), new);
        assert!(!release.fresh);
    }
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
fn values_follow_a_renamed_chart_or_file_but_not_a_copy_or_another_subchart() {
    let source = "a: {{ randAlpha 20 }}";
    let mut release = Release::default();
    let first = release.render_files(&[(FILE, source)]).remove(0);
    let renamed = "other/templates/auth.yaml";
    assert_eq!(release.render_files(&[(renamed, source)])[0], first);
    let with_copy = release.render_files(&[("other/templates/copy.yaml", source), (renamed, source)]);
    assert!(with_copy[0] != first && with_copy[1] == first);
    assert!(!with_copy.contains(&release.render_files(&[("other/charts/db/templates/auth.yaml", source)])[0]));
}

#[test]
fn changed_arguments_give_a_new_value_and_secrets_are_not_stored() {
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
    assert_eq!(text.marks(), Marks::GENERATED);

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
