//! Tells the credentials in a secret file from its settings, whose words a reader needs in a log.

/// Parts of keys that hold a credential, whatever it looks like.
const CREDENTIAL_PARTS: [&str; 6] = ["pass", "pwd", "secret", "token", "credential", "bearer"];
/// Endings of such keys.
const CREDENTIAL_ENDINGS: [&str; 6] = ["key", "keys", "pw", "pin", "salt", "signature"];
/// Endings of keys that say where something is, what it is called or how it works.
const SETTING_ENDINGS: &str = "host hosts server servers source address addr endpoint url uri port name namespace user \
    database db catalog schema bucket region path file dir type mode method version enabled encryption level env \
    environment driver engine provider backend format protocol";
/// Values that settings often have under any key, and that are as long as a password.
const COMMON_WORDS: &str = "localhost production development postgres postgresql rabbitmq kubernetes standard \
    required optional disabled external internal critical password database";
/// Under a key that does not say what it holds, a word of this length may be a password.
const SHORTEST_PASSWORD: usize = 8;
const LONGEST_WORD: usize = 15;
const LONGEST_NUMBER: usize = 5;

fn letters(key: &str) -> String {
    key.chars().filter(char::is_ascii_alphabetic).map(|letter| letter.to_ascii_lowercase()).collect()
}

fn names_setting(letters: &str) -> bool {
    SETTING_ENDINGS.split(' ').any(|ending| letters.ends_with(ending))
}

/// Whether a key is named like a password, a token or a key.
pub fn names_credential(key: &str) -> bool {
    let letters = letters(key);
    !names_setting(&letters)
        && (CREDENTIAL_PARTS.iter().any(|part| letters.contains(part))
            || CREDENTIAL_ENDINGS.iter().any(|ending| letters.ends_with(ending)))
}

/// Whether the value of `key` is plainly harmless: a small number, a quantity, a version, a host, a path, a short or
/// common word, or any words or name under a key for a setting.
pub fn is_harmless(key: &str, value: &str) -> bool {
    let is_name = value.chars().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || "-_./:".contains(it));
    let mut pieces = value.split(|it: char| !it.is_ascii_alphanumeric());
    !names_credential(key)
        && (is_quantity(value)
            || (is_word(value) && value.len() < SHORTEST_PASSWORD)
            || COMMON_WORDS.split(' ').any(|word| word.eq_ignore_ascii_case(value))
            || (names_setting(&letters(key)) && (is_name || value.split(' ').all(is_word)))
            || (is_name && value.contains(['.', '/']) && pieces.all(is_piece_of_name)))
}

pub fn is_word(text: &str) -> bool {
    text.len() <= LONGEST_WORD && text.bytes().all(|it| it.is_ascii_alphabetic()) && irregularity(text.as_bytes()) == 0
}

/// Such as `5432`, `30s` or `512Mi`.
pub fn is_quantity(text: &str) -> bool {
    let unit = text.trim_start_matches(|it: char| it.is_ascii_digit());
    (1..=LONGEST_NUMBER).contains(&(text.len() - unit.len())) && unit.len() <= 2 && is_word(unit)
}

fn is_piece_of_name(piece: &str) -> bool {
    piece.len() <= 3 || is_quantity(piece) || (piece.len() <= LONGEST_WORD && irregularity(piece.as_bytes()) <= 1)
}

/// How often the text does what words and names seldom do: turn to upper case, switch between letters and digits, or
/// use a symbol.
pub fn irregularity(text: &[u8]) -> usize {
    let is_irregular = |[left, right]: &&[u8; 2]| {
        (left.is_ascii_lowercase() && right.is_ascii_uppercase())
            || (left.is_ascii_alphabetic() && right.is_ascii_digit())
            || (left.is_ascii_digit() && right.is_ascii_alphabetic())
            || b"!#$%*+^~".contains(right)
    };
    text.array_windows().filter(is_irregular).count()
}
