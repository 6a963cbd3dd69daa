//! Finds the parts of a text that its own syntax calls secret: a URL's password, `token=...`, a PEM block.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::words::{parts, pattern};
use crate::model::sensitive::is_reference;

/// Words that make a name secret wherever they stand in it.
const SECRET_WORDS: [&str; 9] =
    ["password", "passwd", "passphrase", "pwd", "secret", "token", "credential", "apikey", "privatekey"];
/// Words that do so as its last.
const SECRET_ENDINGS: [&str; 14] = [
    "authorization",
    "accesskey",
    "connectionstring",
    "cookie",
    "creds",
    "dsn",
    "masterauth",
    "pass",
    "pepper",
    "pin",
    "psk",
    "pw",
    "requirepass",
    "salt",
];
/// A name that ends in one of these is a setting about a secret, as `passwordFile` is.
const SETTINGS: &str = "address annotation annotations audience class claim create dir directory duration enabled encoding \
    endpoint engine env expiration expiry field file files format header host id interval issuer keys kind label labels length \
    lifetime manager method mode mount name names namespace path policy prefix provider ref refs region role seconds secrets \
    selector source store suffix template timeout ttl type uri url user username version volume";
/// What comes before a secret in an `Authorization` header.
const SCHEMES: [&str; 4] = ["bearer ", "basic ", "token ", "apikey "];

/// In each of these, the one group that takes part in a match is the secret.
static FORMS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let forms = [
        r"(?s)-----BEGIN [A-Z0-9 ]+-----\s*(.*?)\s*(?:-----END|\z)",
        r#"://[^\s:/@"']*:([^\s"]+)@[A-Za-z0-9_\[$({/]"#,
        r#"(?:^|[\s"'=])[A-Za-z0-9_.-]+:((?:[^\s"/]|/[^\s"/])(?:[^\s"/]|/[^\s"/])*)@[A-Za-z0-9_(/]+(?:[^0-9:A-Za-z_]|:[0-9]{1,5}(?-u:\b)|$)"#,
        r#"\s(?:-u|--user)[ =]["']?[^\s:"']+:([^\s"']+)"#,
        r#"(?:mysql|mariadb)[a-z]* (?:[^\n]* )?-p["']?([^\s"']+)"#,
        r#"(?:redis-cli (?:[^\n]* )?-a|(?:sshpass|login|mongo|mongosh) (?:[^\n]* )?-p) +["']?([^\s"']+)"#,
        r"(?i-u:password|identified by) +'([^'\n]+)'",
        r#"(?-u:\b)Bearer +([^\s"',]+)"#,
        r"(\$(?:2[abxy]?|apr1|[156y]|argon2[a-z]*|scrypt)\$[A-Za-z0-9./$=,+]{12,})",
    ];
    forms.map(pattern).into()
});
/// Each has a name as its first group, and ends where the value begins.
static ASSIGNMENTS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let forms = [
        r#"([A-Za-z][A-Za-z0-9_.-]*)\\?["']?\]?[ \t]*(?:=>|:=|[=:])[ \t]*"#,
        r#"--([A-Za-z][A-Za-z0-9_.-]*)(?:[ \t]+|["'],\s*|["']?\n\s*- +)"#,
        r"<([A-Za-z][A-Za-z0-9_.-]*)>",
        r#"(?:name|key)["']?[ \t]*[=:][ \t]*["']?([A-Za-z0-9_.-]+)["']?[\s,]+["']?value["']?[ \t]*[=:][ \t]*"#,
    ];
    forms.map(pattern).into()
});
/// A line of a name and one value, as in `requirepass swordfish`.
static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^[ \t]*([A-Za-z][A-Za-z0-9_.-]*)[ \t]+("[^"\n]+"|[^\s=:]\S*?);?[ \t\r]*$"#));
/// What stands for a value that is kept elsewhere, or for none.
static NO_SECRET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:(?i-u:true|false|null|none|yes|no)|~|\{\}|\[\]|%s|\$[A-Z_]+|\$(?:__[a-z]+)?\{[A-Za-z0-9_.:/]+\}|\$\([A-Za-z0-9_]+\)|\{\{.*\}\})$",
    )
});

/// Whether what stands under `name` is a secret.
pub fn is_secret_name(name: &str) -> bool {
    let words: Vec<_> =
        parts(name).into_iter().filter(|part| !part.starts_with(|first: char| first.is_ascii_digit())).collect();
    let (whole, last) = (words.concat().to_ascii_lowercase(), words.last().unwrap_or(&"").to_ascii_lowercase());
    let is_named = SECRET_WORDS.iter().any(|word| whole.contains(word))
        || SECRET_ENDINGS.iter().any(|ending| *ending == last || (ending.len() > 6 && whole.ends_with(ending)))
        // A bare `key` mostly belongs to a selector.
        || (last == "key" && words.len() > 1);
    let is_setting = SETTINGS.split(' ').any(|setting| setting == last) && !whole.ends_with("apikeys");
    is_named && !is_reference(&whole) && !is_setting
}

/// Whether a value under a secret's name can be one.
pub fn may_be_secret(value: &str) -> bool {
    !value.is_empty() && !NO_SECRET.is_match(value)
}

pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for form in FORMS.iter() {
        found.extend(form.captures_iter(text).filter_map(|all| Some(all.get(1)?.range())));
    }
    for all in ASSIGNMENTS.iter().flat_map(|form| form.captures_iter(text)) {
        let (Some(whole), Some(name)) = (all.get(0), all.get(1)) else { continue };
        if is_secret_name(name.as_str()) {
            found.extend(value_after(text, whole.range()));
        }
    }
    let directives = DIRECTIVE.captures_iter(text).filter(|all| is_secret_name(&all[1]) && text.contains('\n'));
    found.extend(directives.filter_map(|all| all.get(2)).filter(|value| value.len() > 1).map(|value| value.range()));
    found.retain(|range| may_be_secret(&text[range.clone()]));
    found
}

/// The value that follows the name and the sign at `head`.
fn value_after(text: &str, head: Range<usize>) -> Vec<Range<usize>> {
    let line_start = text[..head.start].rfind('\n').map_or(0, |newline| newline + 1);
    let (before, sign) = (&text[line_start..head.start], &text[head.clone()]);
    let line = text[head.end..].lines().next().unwrap_or_default().trim_end();
    if matches!(line, "|" | "|-" | "|+" | ">" | ">-" | "\"\"\"" | "'''") {
        return block(text, head.end, before.len(), line);
    }
    if let Some(quote) = ["\\\"", "\"", "'"].into_iter().find(|quote| line.starts_with(quote)) {
        let (start, inside) = (head.end + quote.len(), &line[quote.len()..]);
        let closing = inside.match_indices(quote).find(|(at, _)| !inside[..*at].ends_with('\\'));
        return vec![without_scheme(text, start..start + closing.map_or(inside.len(), |(at, _)| at))];
    }
    let is_nested = line.starts_with(['{', '[']) && line.len() == 1 || line.starts_with("{\"");
    if line.starts_with("{{")
        || line.starts_with("//")
        || is_nested
        || (sign.starts_with("--") && line.starts_with('-'))
    {
        return Vec::new();
    }
    let value = without_scheme(text, head.end..head.end + line.len());
    let opens_line = before.trim_start_matches([' ', '\t', '-', '#']).is_empty() && !sign.starts_with("--");
    let ends: &[char] = match before.chars().next_back() {
        _ if sign.starts_with('<') => &['<'],
        _ if opens_line => &[],
        Some(';') => &[';', '"'],
        Some('?' | '&') => &['&', ' ', '"', '\''],
        Some('"') => &['"', ','],
        Some('\'') => &['\''],
        _ => &[' ', '\t', '"'],
    };
    let length = text[value.clone()].find(ends).unwrap_or(value.len());
    std::iter::once(value.start..value.start + length).collect()
}

fn without_scheme(text: &str, value: Range<usize>) -> Range<usize> {
    let opens =
        |scheme: &&str| text[value.clone()].get(..scheme.len()).is_some_and(|it| it.eq_ignore_ascii_case(scheme));
    value.start + SCHEMES.into_iter().find(opens).map_or(0, str::len)..value.end
}

/// The lines of the block of YAML or TOML that `opening` begins at `start`, under a key at column `indent`.
fn block(text: &str, start: usize, indent: usize, opening: &str) -> Vec<Range<usize>> {
    let (mut lines, mut at) = (Vec::new(), start);
    for line in text[start..].split_inclusive('\n') {
        let (depth, content) = (line.len() - line.trim_start().len(), line.trim());
        let is_over = if opening.len() == 3 { content == opening } else { depth <= indent && !content.is_empty() };
        if at > start && is_over {
            break;
        }
        lines.extend((at > start).then_some(at + depth..at + depth + content.len()));
        at += line.len();
    }
    lines
}
