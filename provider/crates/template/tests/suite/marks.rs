//! Marks follow the data, and only the data.

use davit_marks::Marks;
use davit_template::{Engine, Function, Map, Shape, Str, Type, Value};
use serde_json::json;

use crate::{marked_data, render, render_with};

/// The text with `«»` around what is secret and `?` in place of what is unknown.
fn shown(text: &Str) -> String {
    let (mut shown, mut done) = (String::new(), 0);
    for span in text.spans() {
        shown += &text.slice(done..span.start).lossy();
        let part = text.slice(span.start..span.end);
        shown += &if span.marks.has(Marks::UNKNOWN) { "?".to_owned() } else { format!("«{}»", part.lossy()) };
        done = span.end;
    }
    shown + &text.slice(done..text.len()).lossy()
}

#[test]
fn secrets_keep_exact_spans_or_mark_the_whole_result() {
    for (source, expected) in [
        (r#"{{ .user }}:{{ .password }}:{{ .pin }}"#, "admin:«hunter2»:«4711»"),
        (r#"{{ printf "%s:%s@%05d" .user .password .pin | quote }}"#, r#""admin:«hunter2»@«04711»""#),
        (r#"{{ print "a\n" .password "\nb" | nindent 1 | trim | squote }}"#, "'a\n «hunter2»\n b'"),
        (r#"{{ cat .user .password | replace "n" "NN" | trimSuffix "2" | trunc 99 }}"#, "admiNN «huNNter»"),
        (r#"{{ list .user .password | join "," | splitList "," }}"#, "[admin «hunter2»]"),
        (r#"{{ regexReplaceAll "([mh])(.)" (cat .user .password) "$2$1" }}"#, "adimn «uhnter2»"),
        (r#"{{ define "d" }}a={{ .password }}{{ end }}{{ tpl "{{ include \"d\" . }};{{ .x }}" . }}"#, "a=«hunter2»;"),
        (r#"{{ tpl (print "{{ upper `" .password "` }}") . }}"#, "«HUNTER2»"),
        (r#"{{ merge (dict "x" 1) (deepCopy .db) }}"#, "map[host:db password:«hunter2» x:1]"),
        (r#"{{ range $k, $v := dict .password 1 }}{{ $k }}={{ $v }}{{ end }}"#, "«hunter2»=1"),
        (r#"{{ cat .user .password | b64enc }}"#, "«YWRtaW4gaHVudGVyMg==»"),
        (r#"{{ add .pin 1 }} {{ len .password }} {{ index .password 0 }}"#, "«4712» «7» «104»"),
        (r#"{{ (urlParse (print "//" .password)).host }}"#, "«hunter2»"),
        (r#"{{ printf .password }} {{ .password | toString | default "x" }}"#, "«hunter2» «hunter2»"),
        (r#"{{ if .password }}set{{ end }} {{ ternary "a" "b" (empty .password) }} {{ kindOf .pin }}"#, "set b int64"),
        (r#"{{ hasKey .db "host" }} {{ len .db }} {{ get .db "host" }}"#, "true 2 db"),
    ] {
        assert_eq!(shown(&render(source).unwrap()), expected, "{source}");
    }
}

#[test]
fn unknowns_spread_to_what_depends_on_them() {
    for (source, expected, decides_structure) in [
        (r#"{{ .user }}-{{ .later }} {{ .later.a.b }} {{ index .later "a" 0 }}"#, "admin-? ? ?", false),
        (r#"{{ printf "%d:%s" .later .user }} {{ .later | quote }} {{ add .later 1 }}"#, r#"?:admin "?" ?"#, false),
        (r#"{{ keys .later }} {{ first .later }} {{ indent .later "a" }} {{ div 1 .later }}"#, "? ? ? ?", false),
        (r#"{{ until (int .later) }} {{ splitList "," .later }} {{ regexFind "[0-9]" .later }}"#, "? ? ?", false),
        (r#"{{ required "m" .later }} {{ int .later | default 1 }} {{ ternary 1 2 (eq .later 1) }}"#, "? ? ?", false),
        (r#"{{ or (eq .later "a") "b" }} {{ if and .later false }}x{{ end }}"#, "? ", false),
        (r#"{{ lookup "v1" "Secret" "a" .later }} {{ dig "later" "a" 0 . }}"#, "? ?", false),
        (r#"{{ if eq .later "a" }}x{{ else }}{{ fail "no" }}{{ end }}"#, "", true),
        (r#"{{ with .later }}{{ .name }}{{ end }}"#, "?", true),
        (r#"{{ range $k, $v := .later }}{{ $k }}={{ $v.name }}{{ end }}"#, "?=?", true),
        (r#"{{ if print .user .later }}x{{ end }}"#, "x", false),
        (r#"{{ $_ := merge .db .later }}{{ .db.host }}"#, "db", true),
        (r#"{{ include .later . }}"#, "?", true),
    ] {
        let mut engine = Engine::new();
        assert_eq!(shown(&render_with(&mut engine, source, &marked_data()).unwrap()), expected, "{source}");
        assert_eq!(engine.unknown_decided_structure(), decides_structure, "{source}");
    }
}

#[test]
fn whole_numbers_of_typed_input_print_as_integers_and_serve_as_floats() {
    let source = r#"{{ .count }} {{ typeOf .count }} {{ gt .count 1 }} {{ gt .count 1.5 }} {{ printf "%.0f" .count }}"#;
    assert_eq!(render(source).unwrap().lossy(), "1000000 int64 true true 1000000");
}

#[test]
fn a_secret_key_marks_its_map_and_stays_out_of_pointers() {
    let inner = Map::from_iter([(Str::marked("hunter2", Marks::SECRET), Value::int(1))]);
    let marked = Value::from(Map::from_iter([("users", inner)])).to_marked().unwrap();
    assert_eq!(marked.value, json!({"users": {"hunter2": 1}}));
    assert_eq!(Vec::from_iter(marked.marks), [("/users".to_owned(), Marks::SECRET)]);
}

#[test]
fn a_call_site_describes_the_place_without_positions_or_secrets() {
    static PROBE: Shape = Shape {
        name: "Probe",
        item: Type::Any,
        methods: &[Function::new("Site", &[], |call| Ok(format!("{:?}", call.site()).into()))],
    };
    let data = marked_data();
    data.as_map().unwrap().insert("probe", Map::new().with_shape(&PROBE));
    let source = r#"{{ define "d" }}x
        {{- "\n" }}{{ .password }} key: {{ .probe.Site | trim }}{{ end }}
        {{- range list (dict "name" "web") }}a: {{ $out := include "d" $ }}{{ $out }}{{ end }}"#;
    let expected = concat!(
        r#"CallSite { file: "main", includes: ["d"], variables: ["$out"], lines: ["a: ", " key: "], "#,
        r#"ranges: ["web"], action: ".probe.Site | trim" }"#
    );
    let text = render_with(&mut Engine::new(), source, &data).unwrap();
    assert_eq!(text.lossy(), format!("a: x\nhunter2 key: {expected}"));
}
