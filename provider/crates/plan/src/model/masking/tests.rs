use super::*;

/// `text` with each masked part between « and ».
fn outlined(text: &str, key: &str) -> String {
    let mut shown = text.to_owned();
    for range in classify(text, key, &|_| false).into_iter().rev() {
        shown.insert(range.end, '»');
        shown.insert(range.start, '«');
    }
    shown
}

#[test]
fn each_token_is_classified_as_the_table_says() {
    let cases = include_str!("cases.txt").lines().filter(|line| !line.is_empty() && !line.starts_with("# "));
    let expected = cases.map(|line| line.replace('⏎', "\n"));
    let wrong: Vec<_> = expected
        .filter_map(|expected| {
            let found = outlined(&expected.replace(['«', '»'], ""), "");
            (found != expected).then(|| format!("expected {expected:?}\n   found {found:?}"))
        })
        .collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn hexadecimal_digits_show_only_where_they_name_a_build() {
    for (key, shows) in [("tag", true), ("gitCommit", true), ("targetRevision", true), ("datadog", false)] {
        for text in ["3f2a9c1", "main-3f2a9c1", "9fceb02d0ae598e95dc970b74767f19372d61af8"] {
            assert_eq!(outlined(text, key) == text, shows, "{key}: {text}");
        }
    }
}

#[test]
fn a_setting_about_a_secret_is_no_secret() {
    for name in ["DB_PASSWORD_PROD", "secret_key_base", "adminPw", "x-api-key", "Authorization", "--token", "apiKeys"] {
        assert!(context::is_secret_name(name), "{name}");
    }
    for name in ["passwordFile", "secretName", "existingSecret", "token_url", "key", "topologyKey", "compass"] {
        assert!(!context::is_secret_name(name), "{name}");
    }
}

#[test]
fn masking_by_look_leaves_placeholders_as_they_are() {
    let masker = Masker::new(&[], None, Vec::new());
    let once = masker.masked_by_look("db://app:swordfish@db\npassword: (sensitive, set in revision 2)".into());
    assert_eq!(once, "db://app:(sensitive)@db\npassword: (sensitive, set in revision 2)");
    assert_eq!(masker.masked_by_look(once.clone()), once);
}

proptest::proptest! {
    #[test]
    fn no_text_makes_the_classifier_panic(text in r#"(password|--token|name|value|Bearer |://|[-=:@/|"'\\ \n;<>]|é|\u{2003}|aZ9){0,24}"#) {
        let masker = Masker::new(&[serde_json::json!({&text: [&text]}).into()], None, vec!["a".into()]);
        masker.unknown_tokens(&text, &[], Marks::SECRET);
        masker.masked_by_look(text.into());
    }
}
