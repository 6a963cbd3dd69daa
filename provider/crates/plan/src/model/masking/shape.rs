//! Finds the tokens of a text that are not plainly harmless, by their look alone.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::words::{is_measure, is_plain, parts, pattern};

/// Under a key with one of these words, hexadecimal digits identify a build.
const BUILD_KEYS: [&str; 11] =
    ["tag", "image", "digest", "version", "revision", "commit", "sha", "checksum", "ref", "build", "release"];

/// A stretch without spaces, quotes or their escapes.
static CHUNK: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\\[nrt"]|([^\s"'`\\<>]+)"#));
/// A name and its sign, at the start of a chunk or after a separator.
static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^[{(\[]*|[,;&?])([A-Za-z_-][A-Za-z0-9_./-]*)(?:=|:$)"));
static SEGMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"[^/?&#:@,;=]+=*$|[^/?&#:@,;=]+"));
/// Identifiers that hold random characters and are public all the same.
static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(?:[a-z0-9][a-z0-9._:/-]*@)?sha(?:256:[0-9a-f]{64}|512:[0-9a-f]{128})",
        r"(?:\*\.)?(?:[a-z0-9][a-z0-9-]*\.)+(?:[a-z]{2}|com|net|org|edu|gov|dev|app|svc|cloud|local|internal|example|test)(?::[0-9]+)?",
        r"[a-z0-9][a-z0-9.:-]*(?:/[a-z0-9][a-z0-9._-]*)+:[a-z0-9][a-z0-9._-]*",
        r"v?[0-9]+\.[0-9]+\.[0-9]+[+-][a-z0-9.+-]{1,48}",
        r"-X(?:m[nsx]|ss)[0-9]+[kKmMgG]?|-XX:[+-]Use(?:G1|Z)GC",
        r"arn:aws[a-z-]*:[A-Za-z0-9:/_.*+=@-]+",
        r"(?:ami|eipalloc|fs|fsap|i|sg|snap|subnet|vol|vpc)-[0-9a-f]{8,17}",
        r"[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,7}(?:/[0-9]+)?",
    ];
    pattern(&format!("^(?:{})$", forms.join("|")))
});
static BUILD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:[a-z0-9._/:-]*[._:-]g?)?[0-9a-f]{7,64}(?:[._-][a-z0-9._-]*)?$"));
/// A variable, a regular expression or an expression, whose signs are syntax.
static SYNTAX: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$[({]|^\$[A-Z_0-9]+$|^[\^/.-]|\.[*+]|\{\{|://|^[A-Za-z_]+\(.*\)$"));

/// `key` is the name under which `text` stands.
pub fn find(text: &str, key: &str) -> Vec<Range<usize>> {
    if is_made_up(text.trim()) {
        let start = text.len() - text.trim_start().len();
        return std::iter::once(start..start + text.trim().len()).collect();
    }
    let (mut found, mut key) = (Vec::new(), key);
    for chunk in CHUNK.captures_iter(text).filter_map(|all| all.get(1)) {
        let mut start = chunk.start();
        for label in LABEL.captures_iter(chunk.as_str()) {
            let (Some(whole), Some(name)) = (label.get(0), label.get(1)) else { continue };
            // Base64 ends in the same sign.
            if is_plain(name.as_str()) {
                found.extend(suspect(text, start..chunk.start() + whole.start(), key));
                (start, key) = (chunk.start() + whole.end(), name.as_str());
            }
        }
        found.extend(suspect(text, start..chunk.end(), key));
    }
    found
}

/// The parts to mask of the token at `range`.
fn suspect(text: &str, range: Range<usize>, key: &str) -> Vec<Range<usize>> {
    let opened = text[range.clone()].trim_start_matches(['(', '[', '{']);
    let (start, token) = (range.end - opened.len(), opened.trim_end_matches([')', ']', '}', ',', ';', '.', ':']));
    let names_build = || parts(key).iter().any(|part| BUILD_KEYS.iter().any(|word| word.eq_ignore_ascii_case(part)));
    let is_harmless = |token: &str| (is_plain(token) && !is_made_up(token)) || IDENTIFIER.is_match(token);
    if is_harmless(token) || (BUILD.is_match(token) && names_build()) || token.split(',').all(is_harmless) {
        return Vec::new();
    }
    let is_address = token.contains("://") || token.split('/').next().is_some_and(|host| IDENTIFIER.is_match(host));
    let is_path = token.strip_prefix('/').and_then(|path| path.split('/').next()).is_some_and(|first| {
        first.len() > 2 && is_plain(first) && !first.contains(|letter: char| letter.is_ascii_uppercase())
    });
    if !is_address && !is_path {
        return std::iter::once(start..start + token.len()).collect();
    }
    let segments = SEGMENT.find_iter(token).filter(|segment| !is_harmless(segment.as_str()));
    segments.map(|segment| start + segment.start()..start + segment.end()).collect()
}

/// Whether `token` is built as people build passwords: of words, with capitals, digits or signs thrown in.
fn is_made_up(token: &str) -> bool {
    const SIGNS: [char; 7] = ['!', '#', '$', '%', '^', '&', '*'];
    let has = |test: fn(&u8) -> bool| token.as_bytes().iter().any(test);
    let is_one_token = !token.contains(|letter: char| letter.is_whitespace() || "=/:,\"".contains(letter));
    if token.len() < 8 || !is_one_token || !has(u8::is_ascii_lowercase) || SYNTAX.is_match(token) {
        return false;
    }
    let has_sign = token.contains(SIGNS) || (token.contains('@') && !token.contains('.'));
    let is_long_number = |part: &&str| {
        part.len() >= 3
            && part.bytes().all(|byte| byte.is_ascii_digit())
            && !matches!(*part, "128" | "256" | "384" | "509" | "512")
    };
    let is_numbered = || !token.contains('.') && !is_measure(token) && parts(token).iter().any(is_long_number);
    (has_sign && (has(u8::is_ascii_digit) || has(u8::is_ascii_uppercase)) && !token.starts_with(['*', '%']))
        || (has(u8::is_ascii_uppercase) && is_numbered())
}
