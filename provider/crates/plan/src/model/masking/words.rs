//! Tells words, numbers and quantities from random text.

use std::sync::LazyLock;

use regex::Regex;

/// For each letter from a to z, the letters that commonly follow it in English and in the names of software.
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxyz",
    "aeilorsuy",
    "acehiklorstuy",
    "abdegilmnorsuy",
    "abcdefgilmnpqrstuvwxy",
    "aefilorstuy",
    "aeghilnorsu",
    "aeiortuy",
    "abcdefgklmnoprstvxz",
    "aeosu",
    "aeilsu",
    "adefilopstuvy",
    "abeilmopsuy",
    "acdefgiklnopstuvy",
    "abcdfgiklmnoprstuvwxy",
    "acehiloprstuy",
    "lu",
    "abcdefgiklmnoprstuvwy",
    "acehiklmopqstuwy",
    "acehiloprstuwy",
    "abcdefgilmnprstx",
    "aeio",
    "aehinors",
    "aeipty",
    "aelmnopst",
    "aeiou",
];
/// Parts of a camelCase name that are short without being random.
const SHORT_WORDS: [&str; 24] = [
    "an", "as", "at", "by", "ca", "db", "do", "go", "id", "if", "in", "io", "ip", "is", "mb", "ms", "my", "no", "of",
    "on", "or", "to", "ui", "up",
];
/// Enough for a time in milliseconds or an account's number, and too few for a card's.
const LONGEST_NUMBER: usize = 15;
/// The length of an abbreviated commit.
const SHORTEST_HEX: usize = 7;
/// In one case, anything this short passes for an abbreviation.
const LONGEST_ABBREVIATION: usize = 5;

static MEASURE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(\d{1,12}(ns|us|ms|[smhdwy]))+",
        r"\d{1,12}([kKMGTPE]i?[Bb]?|[mg]b|[kg]|x?large|x\d{1,5})",
        r"\d{0,8}T\d{2,6}Z?|\d{1,9}Z",
        r"[vV]?\d{1,4}((alpha|beta|rc)\d{0,3})?",
        r"(TLS|SSL|IP)v\d{1,2}",
        r"(?i:sha|aes|rsa|hs|rs|es)\d{3,4}",
    ];
    pattern(&format!("^(?:{})$", forms.join("|")))
});

/// Compiles a pattern that is part of davit's source.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

pub fn is_measure(word: &str) -> bool {
    (word.len() <= LONGEST_NUMBER && word.bytes().all(|byte| byte.is_ascii_digit())) || MEASURE.is_match(word)
}

/// Whether every run of ASCII letters and digits in `text` reads as a word, a number or a quantity.
pub fn is_plain(text: &str) -> bool {
    let words = || text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    // A key may come in short groups, each of which would pass alone.
    let is_mixed = |word: &&str| parts(word).len() > 2 && word.len() <= LONGEST_ABBREVIATION && !is_measure(word);
    words().all(is_plain_word) && words().filter(is_mixed).count() < 2
}

fn is_plain_word(word: &str) -> bool {
    if word.len() <= 3 || is_measure(word) {
        return true;
    }
    let has = |test: fn(&u8) -> bool| word.as_bytes().iter().any(test);
    if word.len() >= SHORTEST_HEX && has(u8::is_ascii_digit) && word.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return false;
    }
    if word.len() <= LONGEST_ABBREVIATION && !(has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase)) {
        return true;
    }
    let parts = parts(word);
    let oddity = |(index, part): (usize, &&str)| match part.as_bytes() {
        [b'0'..=b'9', ..] => usize::from(index + 1 < parts.len()) + part.len() / 5 * 2,
        [_] | [_, _] => usize::from(!SHORT_WORDS.iter().any(|short| short.eq_ignore_ascii_case(part))),
        // An abbreviation, as in `HTTPRoute`, need not be pronounceable.
        letters if letters.len() <= LONGEST_ABBREVIATION && letters.iter().all(u8::is_ascii_uppercase) => {
            rare_pairs(letters).min(1)
        }
        letters => rare_pairs(letters),
    };
    // Two words that are written as one may meet in a rare pair.
    parts.iter().enumerate().map(oddity).sum::<usize>()
        <= 1 + usize::from(word.len() >= 14 && parts.len() * 4 <= word.len())
}

fn rare_pairs(letters: &[u8]) -> usize {
    let is_common = |pair: &[u8]| {
        let followers = FOLLOWERS.get(usize::from(pair[0].to_ascii_lowercase().wrapping_sub(b'a')));
        followers.is_some_and(|followers| followers.as_bytes().contains(&pair[1].to_ascii_lowercase()))
    };
    letters.windows(2).filter(|pair| !is_common(pair)).count()
}

/// The words and numbers of a name in any style: `HTTPRoute2_name` has `HTTP`, `Route`, `2` and `name`.
pub fn parts(name: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for word in name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        let (bytes, mut start) = (word.as_bytes(), 0);
        for at in 1..bytes.len() {
            let (before, here) = (bytes[at - 1], bytes[at]);
            let opens_word = before.is_ascii_lowercase() || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            if before.is_ascii_digit() != here.is_ascii_digit() || (here.is_ascii_uppercase() && opens_word) {
                parts.push(&word[start..at]);
                start = at;
            }
        }
        parts.push(&word[start..]);
    }
    parts
}
