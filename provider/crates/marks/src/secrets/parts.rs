//! Takes a secret apart, since a program prints the password that it read from a URL or a file, and not the whole.
//!
//! Only JSON is parsed. YAML, INI, TOML, XML, `.env` files and connection strings are scanned for keys with values,
//! which also works on a file that is a template or is not valid. Where a value's end is in doubt, each end counts.

use std::collections::BTreeSet;

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use serde_json::Value;

use super::ordinary::{irregularity, is_harmless, is_quantity, is_word, names_credential};
use super::{SHORTEST_SECRET, escapes, spellings};

/// A log may quote one line of a key or a configuration file. Short lines are mostly syntax.
const SHORTEST_LINE: usize = 12;
/// A shorter run of letters and digits cannot be told from a name.
const SHORTEST_TOKEN: usize = 8;
/// Enough for a password in base64 in JSON in base64.
const DEEPEST: usize = 6;
/// With [`MOST_PAIRS`], this keeps the work on a very long line from growing with its square.
const LONGEST_VALUE: usize = 4096;
const MOST_PAIRS: usize = 256;
/// What may end a value that is not in quotes.
const ENDS: [char; 9] = [' ', '\t', ';', '&', ',', '}', '<', '"', '\''];

/// The secret itself, what it decodes to, and each part of those that is not plainly harmless.
pub fn of(secret: &str) -> BTreeSet<String> {
    let mut parts = Parts::default();
    parts.add(secret);
    parts.found
}

#[derive(Default)]
struct Parts {
    found: BTreeSet<String>,
    depth: usize,
}

impl Parts {
    /// Adds a secret without looking into it. Returns whether it is a new one.
    fn keep(&mut self, secret: &str) -> bool {
        let trimmed = secret.trim();
        trimmed.len() >= SHORTEST_SECRET
            && !matches!(trimmed, "true" | "false" | "null")
            && self.found.insert(secret.into())
    }

    fn add(&mut self, secret: &str) {
        if self.keep(secret) && self.depth < DEEPEST {
            self.keep(secret.trim());
            self.depth += 1;
            self.add_decoded(secret.trim());
            if !is_blob(secret.trim()) {
                self.look_into(secret.trim());
            }
            self.depth -= 1;
        }
    }

    /// Adds a value that was cut out of a line. The line's own scan finds whatever is inside it.
    fn add_value(&mut self, value: &str) {
        if self.keep(value) {
            self.add_decoded(value);
        }
    }

    fn add_decoded(&mut self, secret: &str) {
        if let Some(decoded) = escapes::percent_decoded(secret) {
            self.keep(&decoded);
            self.keep(&escapes::percent_decoded(&secret.replace('+', " ")).unwrap_or_default());
        }
        let digits = secret.trim_end_matches('=').replace(['\r', '\n'], "");
        let Ok(bytes) = STANDARD_NO_PAD.decode(&digits).or_else(|_| URL_SAFE_NO_PAD.decode(&digits)) else { return };
        match str::from_utf8(&bytes) {
            Ok(text) => self.add(text),
            Err(_) => {
                self.keep(&spellings::hex(&bytes[..bytes.len().min(LONGEST_VALUE)]));
                let texts = bytes.utf8_chunks().map(|chunk| chunk.valid());
                texts.filter(|text| text.len() >= SHORTEST_TOKEN).for_each(|text| self.add(text));
            }
        }
    }

    fn look_into(&mut self, text: &str) {
        for line in text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE) {
            self.keep(line);
        }
        if let Ok(json @ (Value::Object(_) | Value::Array(_) | Value::String(_))) = serde_json::from_str(text) {
            return self.add_json(if json.is_object() { "" } else { "secret" }, &json);
        }
        // In a text without keys, such as a list of recovery words, each line is a secret.
        let is_list = !text.contains([' ', ':', '=', '<']);
        let mut heading = "";
        for line in text.lines().map(str::trim) {
            let line = line.strip_prefix("- ").or(line.strip_prefix("export ")).unwrap_or(line);
            if let Some(key) = line.trim_end_matches([' ', '|', '>', '-', '+']).strip_suffix(':') {
                heading = key;
                continue;
            }
            if line.contains(": ") {
                heading = "";
            }
            let is_alone = !line.contains([' ', ':']) && !line.starts_with(['[', '<', '#']);
            if is_list || names_credential(heading) || (is_alone && !is_word(line) && !is_harmless("", line)) {
                self.add_value(line.trim_matches(['"', '\'']));
            }
            self.add_pairs(line);
            self.add_words(line);
            self.add_tokens(line);
        }
    }

    fn add_json(&mut self, key: &str, value: &Value) {
        match value {
            Value::String(text) if !is_harmless(key, text) => self.add(text),
            Value::Number(number) if !is_harmless(key, &number.to_string()) => self.add(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_json(key, item)),
            Value::Object(fields) => fields.iter().for_each(|(key, field)| self.add_json(key, field)),
            _ => {}
        }
    }

    /// The values of `key=value`, `key: value` and `<key>value`.
    fn add_pairs(&mut self, line: &str) {
        for (count, (position, _)) in line.match_indices(['=', ':', '>']).take(MOST_PAIRS).enumerate() {
            let before = line[..position].trim_end_matches([' ', '\t', '"', '\'', ']']);
            let key = before.rsplit(|it: char| !it.is_alphanumeric() && !"_-.".contains(it)).next().unwrap_or_default();
            let rest = &line[position + 1..];
            let rest = rest.strip_prefix("> ").unwrap_or(rest).trim_start();
            let rest = &rest[..rest.floor_char_boundary(LONGEST_VALUE)];
            if key.is_empty() || rest.starts_with("//") {
                continue;
            }
            let mut values = in_quotes(rest);
            if values.is_empty() {
                let first = rest.split(ENDS).next().unwrap_or_default();
                let opens_sentence = is_word(first) && rest[first.len()..].starts_with(' ');
                values.extend((!opens_sentence).then(|| first.into()));
                if count == 0 && key == before {
                    values.extend([rest, rest.split(" #").next().unwrap_or_default().trim_end()].map(String::from));
                }
            }
            if names_credential(key) {
                values.extend(ENDS.map(|end| rest.split(end).next().unwrap_or_default().trim_end().into()));
            }
            values.iter().filter(|value| !is_harmless(key, value)).for_each(|value| self.add_value(value));
        }
    }

    /// The passwords of `user:password`, `user:password@host` and `requirepass password`.
    fn add_words(&mut self, line: &str) {
        let words: Vec<_> = line.split_whitespace().collect();
        for word in words.iter().flat_map(|word| [*word, word.trim_matches(['"', '\'', ','])]) {
            word.split("://").skip(usize::from(word.contains("://"))).for_each(|address| self.add_login(address));
        }
        if !line.contains("://")
            && let Some((user, password)) = line.split_once(':')
            && !user.contains([' ', '=', '"'])
            && !password.starts_with([' ', '\t'])
        {
            // The last field is the password in a `.pgpass`. A number after the colon is a port.
            let candidates = [password, password.rsplit(':').next().unwrap_or_default()];
            let is_port = |text: &str| text.split(['/', ',']).next().is_some_and(is_quantity);
            candidates.into_iter().filter(|it| !is_port(it)).for_each(|password| self.add_value(password));
        }
        // In a sentence, the word after `password` is no password.
        let is_directive = !line.starts_with('#') && (words.len() == 2 || words.contains(&"login"));
        for [key, value] in words.array_windows() {
            let value = value.trim_matches(['"', '\'', ';']);
            let is_bare = !key.contains(['=', ':']);
            if is_bare
                && names_credential(key)
                && (is_directive || key.starts_with('-') || !(is_word(value) || is_harmless("", value)))
            {
                self.add_value(value);
            }
        }
    }

    fn add_login(&mut self, address: &str) {
        // A password may hold an `@` that nobody escaped, and so may the path.
        for (login, _) in [address.split_once('@'), address.rsplit_once('@')].into_iter().flatten() {
            if let Some((user, password)) = login.split_once(':').or(login.split_once('/')) {
                self.add_value(password);
                // Some services take a token in the user's place.
                self.add_tokens(user);
            } else if !is_harmless("user", login) {
                self.add_value(login);
            }
        }
    }

    /// Whatever looks random, wherever it stands, such as the path of a webhook.
    fn add_tokens(&mut self, line: &str) {
        let is_host = |text: &str| text.contains('.') && !text.contains(|it: char| it.is_ascii_uppercase());
        let names = line.split(|it: char| !it.is_ascii_alphanumeric() && !"-_.".contains(it));
        for token in names.filter(|name| !is_host(name)).flat_map(|name| name.split('.')) {
            if token.len() >= SHORTEST_TOKEN && irregularity(token.as_bytes()) >= 3 {
                self.add_value(token);
            }
        }
    }
}

/// Whether the text is a file in base64. Its fragments hide it, and it would fall into thousands of tokens.
fn is_blob(text: &str) -> bool {
    text.len() > LONGEST_VALUE
        && text.trim_end_matches('=').bytes().all(|it| it.is_ascii_alphanumeric() || b"+/".contains(&it))
}

/// If `text` opens with a quote, what the quotes hold: as written, and with each style of escape undone.
fn in_quotes(text: &str) -> Vec<String> {
    let Some(quote @ ('"' | '\'')) = text.chars().next() else { return Vec::new() };
    let inner = &text[1..];
    let mut characters = inner.char_indices().peekable();
    let mut end = inner.len();
    while let Some((position, character)) = characters.next() {
        if character == '\\' && quote == '"' {
            characters.next();
        } else if character == quote && characters.next_if(|(_, next)| *next == quote).is_none() {
            end = position;
            break;
        }
    }
    let written = &inner[..end];
    let undoubled = written.replace(&format!("{quote}{quote}"), &quote.to_string());
    [written.to_owned(), undoubled].into_iter().chain(escapes::unescaped(written)).collect()
}
