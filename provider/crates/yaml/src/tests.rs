use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{Dialect, MAX_DEPTH, Scalar, Sink, Span, decode, from_json, parse, to_json, to_json_documents};

/// Each line holds a text and what `sigs.k8s.io/yaml` 1.6.0 makes of it: `ok` and the JSON, or `err` and the message.
#[test]
fn reading_matches_go() {
    for line in include_str!("testdata/read.jsonl").lines() {
        let (text, expected): (String, Value) = serde_json::from_str(line).unwrap();
        let actual =
            to_json(&text).map_or_else(|error| json!({"err": error.go_message()}), |value| json!({"ok": value}));
        assert_eq!(actual, expected, "{text:?}");
    }
}

#[test]
fn a_stream_has_several_documents() {
    let documents = to_json_documents("# c\na: 1\n---\n...\n%YAML 1.1\n--- |\n text\n---\n- 2").unwrap();
    assert_eq!(documents, [json!({"a": 1}), json!(null), json!("text\n"), json!([2])]);
    assert!(to_json_documents("# only a comment").unwrap().is_empty());
    assert!(to_json_documents("  a: 1\nb: 2").is_err());
}

#[test]
fn files_decode_by_their_byte_order_mark() {
    for bytes in [&b"\xEF\xBB\xBFa\xC3\xA9"[..], b"\xFF\xFEa\0\xE9\0", b"\xFE\xFF\0a\0\xE9"] {
        assert_eq!(decode(bytes).unwrap(), "aé");
    }
    assert_eq!(decode(b"a: 1\nb: \xE9").unwrap_err().line, 2);
    assert!(decode(b"\xFF\xFEa").is_err());
}

#[test]
fn an_error_gives_the_place_and_quotes_nothing() {
    let error = to_json("a: 1\r\né: hunter2: x").unwrap_err();
    assert_eq!(error.to_string(), "line 2, column 11: mapping values are not allowed in this context");
    for text in ["a: *hunter2", "a: !!int hunter2", "[hunter2]: 1", "~: hunter2", "a: &hunter2 [*hunter2]"] {
        let error = to_json(text).unwrap_err();
        assert!(!format!("{error} {}", error.go_message()).contains("hunter2"));
    }
}

#[test]
fn spans_cover_each_key_and_scalar() {
    struct Spans(Vec<Span>);
    impl Sink for Spans {
        fn scalar(&mut self, _: Scalar<'_>, span: Span) {
            self.0.push(span);
        }
        fn key(&mut self, _: &str, span: Span) {
            self.0.push(span);
        }
    }
    let (text, mut spans) = ("a: &x 'b' # c\nd: |\n  e\n\nf : [*x, g\n  h ]", Spans(Vec::new()));
    parse(text, &mut spans).unwrap();
    let found: Vec<&str> = spans.0.into_iter().map(|span| &text[span]).collect();
    assert_eq!(found, ["a", "'b'", "d", "|\n  e", "f", "'b'", "g\n  h"]);
}

#[test]
fn nesting_is_limited() {
    let nested = |depth: usize, inner: &str| ["[".repeat(depth), inner.to_owned(), "]".repeat(depth)].concat();
    assert!(to_json(&nested(MAX_DEPTH, "")).is_ok());
    let through_alias = format!("- &a {}\n- {}", nested(MAX_DEPTH - 1, ""), nested(2, "*a"));
    for text in
        [nested(100_000, ""), "- ".repeat(100_000), "? ".repeat(100_000), "{<<: ".repeat(100_000), through_alias]
    {
        assert_eq!(to_json(&text).unwrap_err().problem, format!("exceeded max depth of {MAX_DEPTH}"));
    }
}

#[test]
fn alias_expansion_is_limited() {
    for seed in ["x".to_owned(), "x".repeat(100_000)] {
        let level = |level: usize| format!("- &a{} [{}]\n", level + 1, format!("*a{level},").repeat(9));
        let text = format!("- &a0 {seed}\n") + &(0..12).map(level).collect::<String>();
        assert_eq!(parse(&text, &mut ()).unwrap_err().problem, "document contains excessive aliasing");
    }
}

#[test]
fn aliases_copy_in_proportion_to_the_text() {
    let level = |level: usize| format!("- &a{} [{}]\n", level + 1, format!("*a{level},").repeat(10));
    let levels = |count: usize| "- &a0 {a: 1}\n".to_owned() + &(0..count).map(level).collect::<String>();
    let merged = format!("- &a {{{}}}\n{}", "a: 1, ".repeat(100), "- <<: *a\n".repeat(1000));
    for (text, is_read) in [(levels(3), true), (levels(5), false), (merged, true)] {
        assert_eq!(parse(&text, &mut ()).is_ok(), is_read, "{text}");
    }
}

fn pieces(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..12).prop_map(|pieces| pieces.concat())
}

fn value() -> impl Strategy<Value = Value> {
    let text = || {
        pieces(&[
            "a",
            "no",
            "1",
            "0",
            ".",
            "-",
            ":",
            " ",
            " ",
            "\n",
            "\t",
            "\r",
            "#",
            "'",
            "\"",
            "\\",
            "é",
            "😀",
            "\u{2028}",
            "several words that push a line past its width ",
        ])
    };
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<i32>().prop_map(|number| Value::from(f64::from(number) + 0.3)),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_parses_or_gives_a_place_inside_it(text in pieces(&[
        "a", "é", "1", " ", "\n", "\n  ", "\t", "\r", "\u{85}", "\0", ":", ": ", "- ", "? ", "[", "]", "{", "}", ",", "'",
        "\"", "\\", "\\u", "#", "|", ">2", "&a ", "*a", "!", "!!int ", "!<", "<<: ", "---", "...", "%TAG ", "\u{FEFF}",
    ])) {
        if let Err(error) = to_json_documents(&text) {
            prop_assert!(error.offset <= text.len());
        }
    }

    #[test]
    fn what_is_written_reads_back(value in value()) {
        let yaml = from_json(&value, Dialect::Standard).unwrap();
        prop_assert_eq!(to_json(&yaml), Ok(value), "{}", yaml);
    }
}
