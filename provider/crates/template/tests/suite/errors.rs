//! Errors say where and why, and never show a secret. Limits refuse instead of crashing.

use davit_template::{Engine, ErrorKind, limits};

use crate::{marked_data, render, render_with, with_stack};

#[test]
fn an_error_gives_the_place_the_line_and_the_callers() {
    let mut engine = Engine::new();
    engine.add("_helpers.tpl", "{{ define \"name\" }}\n  x: {{ .image.tag }}\n{{ end }}").unwrap();
    let error = render_with(&mut engine, "a: 1\nb: {{ include \"name\" . }}", &marked_data()).unwrap_err();
    let expected = "_helpers.tpl:2:9 (in \"name\"): at <.image.tag>: nil pointer evaluating interface {}.tag\n    \
        2 | x: {{ .image.tag }}\n  called from main:2:7";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn errors_tell_their_stage() {
    for (source, kind, line, message) in [
        ("\n{{ nosuch }}", ErrorKind::Parse, 2, "function \"nosuch\" not defined"),
        ("\n{{ if 1 }}\n\n", ErrorKind::Parse, 2, "unexpected EOF: this has no {{end}}"),
        ("{{ upper 1 }}", ErrorKind::Execution, 1, "at <1>: expected string; found int(1)"),
        ("{{ required \"set a name\" .name }}", ErrorKind::Refused, 1, "set a name"),
        ("{{ fail (cat \"bad\" .password) }}", ErrorKind::Refused, 1, "bad [secret]"),
    ] {
        let error = render(source).unwrap_err();
        assert_eq!((error.kind, error.trace[0].line, error.message.as_str()), (kind, line, message));
    }
}

#[test]
fn no_error_shows_a_secret() {
    for source in [
        "{{ required .password .missing }}",
        "{{ include .password . }}",
        "{{ tpl .snippet . }}",
        "{{ tpl (print `{{ .missing.` .password ` }}`) . }}",
        "{{ tpl (print `{{ indent \"` .password `\" 1 }}`) . }}",
        "{{ range .password }}{{ end }}",
        "{{ range $a, $b := .pin }}{{ end }}",
        "{{ index (list) .pin }}",
        "{{ substr (int .pin) 1 .user }}",
        "{{ regexFind (print .password \"(\") .user }}",
        "{{ urlParse (print \"http://h:\" .password) }}",
        "{{ mustFromJson .password }}",
        "{{ semver .password }}",
    ] {
        let error = render(source).unwrap_err();
        let text = format!("{error} {error:?}");
        assert!(!text.contains("hunter") && !text.contains("4711"), "{text}");
    }
}

#[test]
fn runaway_templates_are_refused() {
    with_stack(|| {
        let circular = "{{ $m := dict }}{{ $_ := set $m `a` $m }}{{ $_ := set $m `b` $m }}";
        for (source, complaint) in [
            ("{{ define `a` }}{{ include `a` . }}{{ end }}{{ include `a` . }}".to_owned(), "nested reference"),
            ("{{ define `a` }}{{ template `a` }}{{ end }}{{ template `a` }}".to_owned(), "maximum template depth"),
            ("{{ tpl `{{ tpl . . }}` `{{ tpl . . }}` }}".to_owned(), "maximum template depth"),
            (format!("{{{{ {}", "(".repeat(limits::MAX_SYNTAX_DEPTH + 1)), "nesting exceeds"),
            ("{{ if 1 }}".repeat(limits::MAX_SYNTAX_DEPTH + 1), "nesting exceeds"),
            ("{{ until 9000000000 }}".to_owned(), "exceeds the limit"),
            ("{{ seq 9000000000 }}".to_owned(), "exceeds the limit"),
            ("{{ repeat 9000000000 `a` }}".to_owned(), "exceeds the limit"),
            ("{{ indent 9000000000 `a` }}".to_owned(), "exceeds the limit"),
            ("{{ $s := repeat 9000000 `a` }}{{ range 99 }}{{ $s }}{{ end }}".to_owned(), "exceeds the limit"),
            (format!("{circular}{{{{ $m }}}}"), "contains itself"),
            (format!("{circular}{{{{ deepCopy $m }}}}"), "contains itself"),
        ] {
            let error = render(&source).unwrap_err();
            assert!(error.message.contains(complaint), "{source:.80}: {error}");
        }
    });
}

#[test]
fn a_deeply_nested_value_is_dropped_on_an_ordinary_stack() {
    let source = "{{ $l := list }}{{ range 100000 }}{{ $l = list (dict `a` $l) }}{{ end }}{{ len $l }}";
    assert_eq!(render(source).unwrap().lossy(), "1");
}
