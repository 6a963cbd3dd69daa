//! The format, time, version and crypto functions against what Helm 4.2.0 printed, and how they carry marks.

use davit_marks::Marks;

use crate::{Engine, Error, Map, Offline, Str, Value};

fn render(source: &str) -> Result<Str, Error> {
    let mut engine = Engine::new();
    engine.add("test", source)?;
    let data = Map::from_iter([
        ("secret", Str::marked("hunter2", Marks::SECRET).into()),
        ("pin", Value::int64(1234).with_marks(Marks::SECRET)),
        ("unknown", Value::unknown()),
    ]);
    engine.render("test", &data.into(), &Offline::default())
}

/// A case is `--- template` and one line, then `--- fails`, or Helm's output between `--- prints` and `--- end`.
fn check(golden: &str) {
    let mut differences = Vec::new();
    for case in golden.split("--- template\n").skip(1) {
        let (source, rest) = case.split_once('\n').unwrap();
        let expected = rest.strip_prefix("--- prints\n").map(|rest| rest.strip_suffix("\n--- end\n").unwrap());
        let actual = render(source).map(|text| text.lossy().into_owned());
        if actual.as_deref().ok() != expected {
            differences.push(format!("{source}\n  Helm: {expected:?}\n  ours: {actual:?}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn yaml_matches_helm() {
    check(include_str!("testdata/yaml.golden"));
}

#[test]
fn json_matches_helm() {
    check(include_str!("testdata/json.golden"));
}

#[test]
fn toml_matches_helm() {
    check(include_str!("testdata/toml.golden"));
}

#[test]
fn time_matches_helm() {
    check(include_str!("testdata/time.golden"));
}

#[test]
fn semver_matches_helm() {
    check(include_str!("testdata/semver.golden"));
}

#[test]
fn crypto_matches_helm() {
    check(include_str!("testdata/crypto.golden"));
}

#[test]
fn a_secret_marks_only_its_own_scalar_in_both_directions() {
    let cases = [
        ("toYaml $v", "a: [secret]\nb:\n- [secret]\n- open"),
        ("toYamlPretty $v", "a: [secret]\nb:\n  - [secret]\n  - open"),
        ("toJson $v", r#"{"a":[secret],"b":[[secret],"open"]}"#),
        ("toToml $v", "a = [secret]\nb = [[secret], \"open\"]\n"),
        ("toYaml $v | fromYaml", "map[a:[secret] b:[[secret] open]]"),
        ("toPrettyJson $v | fromJson", "map[a:[secret] b:[[secret] open]]"),
        ("toToml $v | fromToml", "map[a:[secret] b:[[secret] open]]"),
        (r#"dict .secret 1 | toYaml"#, "[secret]: 1"),
        (r#"dict "a" (print .secret "\nb\n") "c" 1 | toYaml"#, "a: [secret]\nc: 1"),
        (r#"printf "a: &x %s\nb: *x\nc: 1" .secret | fromYaml"#, "map[a:[secret] b:[secret] c:1]"),
        ("fromJson .secret", "map[Error:[secret]]"),
        (r#"htpasswd "admin" .secret"#, "admin:[secret]"),
    ];
    for (pipeline, expected) in cases {
        let source = format!(r#"{{{{ $v := dict "a" .secret "b" (list .pin "open") }}}}{{{{ {pipeline} }}}}"#);
        assert_eq!(render(&source).unwrap().redacted(), expected, "{pipeline}");
    }
}

#[test]
fn the_clock_is_volatile_and_a_decoded_unknown_stays_unknown() {
    let cases = [
        ("now | unixEpoch", Marks::VOLATILE),
        ("now.UTC.Year", Marks::VOLATILE),
        ("now | toYaml", Marks::VOLATILE),
        (r#"date "2006" "anything""#, Marks::VOLATILE),
        (r#"date "2006" 0"#, Marks::NONE),
        ("fromYaml .unknown", Marks::UNKNOWN),
        ("fromJsonArray .unknown", Marks::UNKNOWN),
    ];
    for (pipeline, expected) in cases {
        assert_eq!(render(&format!("{{{{ {pipeline} }}}}")).unwrap().marks(), expected, "{pipeline}");
    }
}

#[test]
fn a_map_that_contains_itself_is_refused() {
    let check = || {
        for function in ["toYaml", "toYamlPretty", "toJson", "toToml"] {
            let source = format!(r#"{{{{ $m := dict }}}}{{{{ $_ := set $m "m" $m }}}}{{{{ {function} $m }}}}"#);
            assert!(render(&source).unwrap_err().message.contains("contains itself"), "{function}");
        }
    };
    std::thread::Builder::new().stack_size(crate::limits::STACK_SIZE).spawn(check).unwrap().join().unwrap();
}
