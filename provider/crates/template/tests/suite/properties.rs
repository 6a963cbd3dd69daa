//! Seeded random templates: whatever the source, there is a result or an error, and no secret goes unmarked.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::render;

const FRAGMENTS: &str = "{{~{{~{{- ~}}~}}~ -}}~ ~ ~\n~if ~else ~end~with ~range ~define ~block ~template ~break~(~)~|~:=~=~,~$~$x~\
    .~.db~.user~\"~\"a\"~`~'~\\~/*~*/~1~-~0x~e~nil~and ~print ~é";

const FUNCTIONS: &str = "and or not len index print printf println html js urlquery eq lt deepEqual tpl required default \
    coalesce ternary trim trimAll trimPrefix trunc substr repeat indent replace quote squote cat toString toStrings \
    sortAlpha join splitList split splitn title camelcase snakecase abbrev abbrevboth wrap wrapWith nospace list concat \
    append first rest uniq without slice chunk has dict get set pick omit dig keys merge mergeOverwrite deepCopy int \
    float64 add div mod round until untilStep seq addf divf b64dec b32enc b32dec base dir clean ext urlParse urlJoin \
    regexFind regexFindAll regexReplaceAll regexSplit regexQuoteMeta";

const OPERANDS: &str = r#".user .password .password .pin .later .db .missing nil true 0 1 2 7 -1 1.5 1e300 9223372036854775807
    -9223372036854775808 "" "a" "é\xff" "%[2]*.3x|%#v%q" "%s%" "(.)(?P<n>[^a]*)" "\\p" "${1}$n$" "a://b:1/%" "ME==" (list)"#;

fn expression() -> impl Strategy<Value = String> {
    let operand = select(Vec::from_iter(OPERANDS.split_whitespace())).prop_map(str::to_owned);
    operand.prop_recursive(3, 12, 3, |inner| {
        (select(Vec::from_iter(FUNCTIONS.split(' '))), prop::collection::vec(inner, 1..4))
            .prop_map(|(function, arguments)| format!("({function} {})", arguments.join(" ")))
    })
}

/// Checks that the spans are well formed and that they cover the secret, in a result as in an error.
fn check(source: &str) {
    let shown = match render(source) {
        Ok(text) => {
            let bounds = text.spans().iter().flat_map(|span| [span.start, span.end]);
            assert!(bounds.chain([text.len()]).is_sorted(), "{source}");
            text.redacted()
        }
        Err(error) => error.to_string(),
    };
    assert!(!shown.contains("nter2") && !shown.contains("4711"), "{source} gives {shown}");
}

proptest! {
    #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_source_parses_or_is_refused(parts in prop::collection::vec(select(Vec::from_iter(FRAGMENTS.split('~'))), 0..12)) {
        check(&parts.concat());
        check(&format!("{{{{{}}}}}", parts.concat()));
    }

    #[test]
    fn any_call_returns_or_is_refused(expression in expression()) {
        check(&format!("{{{{ {expression} }}}}"));
    }
}
