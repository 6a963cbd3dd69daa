//! Sprig's changes of letter case.

use crate::{Call, Function, Outcome, Type, runes};

const TEXT: &[Type] = &[Type::String];

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("upper", TEXT, |call| map_runes(call, |_, rune| runes::upper(rune))),
    Function::new("lower", TEXT, |call| map_runes(call, |_, rune| runes::lower(rune))),
    Function::new("title", TEXT, |call| map_runes(call, title)),
    Function::new("untitle", TEXT, |call| map_runes(call, untitle)),
    Function::new("swapcase", TEXT, |call| map_runes(call, swap)),
    Function::new("camelcase", TEXT, camelcase),
    Function::new("snakecase", TEXT, |call| separated(call, '_')),
    Function::new("kebabcase", TEXT, |call| separated(call, '-')),
];

/// Maps each character, given the one before it, or a space.
fn map_runes(call: &Call<'_>, map: impl Fn(char, char) -> char) -> Outcome {
    let mut previous = ' ';
    Ok(runes::all(call.str(0)).map(|rune| map(std::mem::replace(&mut previous, rune), rune)).collect::<String>().into())
}

fn title(previous: char, rune: char) -> char {
    let starts_word =
        if previous.is_ascii() { !previous.is_alphanumeric() && previous != '_' } else { previous.is_whitespace() };
    if starts_word { runes::upper(rune) } else { rune }
}

fn untitle(previous: char, rune: char) -> char {
    if previous.is_whitespace() { runes::lower(rune) } else { rune }
}

fn swap(_: char, rune: char) -> char {
    if rune.is_lowercase() { runes::upper(rune) } else { runes::lower(rune) }
}

fn is_connector(rune: char) -> bool {
    rune == '-' || rune == '_' || rune.is_whitespace()
}

/// As `xstrings.ToPascalCase`: the last connector before each word goes, and a word's leading capitals become one.
fn camelcase(call: &Call<'_>) -> Outcome {
    let text: Vec<char> = runes::all(call.str(0)).collect();
    let Some(first) = text.iter().position(|rune| !is_connector(*rune)) else {
        // With nothing but connectors, xstrings repeats the last.
        return Ok(text.iter().chain(text.last()).collect::<String>().into());
    };
    let mut output: String = text[..first].iter().collect();
    let mut in_capitals = false;
    for (at, rune) in text.iter().copied().enumerate().skip(first) {
        if !is_connector(rune) && (at == first || is_connector(text[at - 1])) {
            if at > first {
                output.pop();
            }
            in_capitals = rune.is_uppercase();
            output.push(runes::upper(rune));
        } else {
            in_capitals &= rune.is_uppercase();
            output.push(if in_capitals { runes::lower(rune) } else { rune });
        }
    }
    Ok(output.into())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Connector,
    Punctuation,
    Capital,
    Small,
    Number,
    Other,
}

fn class(rune: char) -> Class {
    let is_ideograph = matches!(rune, '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}');
    match rune {
        _ if is_connector(rune) => Class::Connector,
        '$' | '+' | '<' | '=' | '>' | '^' | '`' | '|' | '~' => Class::Other,
        '¡' | '§' | '«' | '¶' | '·' | '»' | '¿' | '\u{2010}'..='\u{2027}' | '\u{3001}'..='\u{3003}' => {
            Class::Punctuation
        }
        _ if rune.is_ascii_punctuation() => Class::Punctuation,
        _ if rune.is_uppercase() => Class::Capital,
        _ if rune.is_numeric() => Class::Number,
        _ if rune.is_alphabetic() && !is_ideograph => Class::Small,
        _ => Class::Other,
    }
}

/// Cuts text into runs of one class, except that a capital joins the small letters after it.
fn words(mut text: &[char]) -> Vec<(Class, &[char])> {
    let run = |text: &[char], wanted: Class| {
        // A run of punctuation takes in the connectors that are also punctuation.
        let belongs = |rune: char| class(rune) == wanted || (wanted == Class::Punctuation && matches!(rune, '-' | '_'));
        text.iter().take_while(|rune| belongs(**rune)).count()
    };
    let mut words = Vec::new();
    while let Some(kind) = text.first().copied().map(class) {
        let mut length = run(text, kind);
        if kind == Class::Capital {
            let small = run(&text[length..], Class::Small);
            length = if length == 1 { 1 + small } else { length - small.min(1) };
        }
        words.push((kind, &text[..length]));
        text = &text[length..];
    }
    words
}

/// As `xstrings.ToSnakeCase`. A number ends the word before it, unless small letters follow: then it starts a word,
/// which runs on through further numbers and small letters.
fn separated(call: &Call<'_>, connector: char) -> Outcome {
    let text: Vec<char> = runes::all(call.str(0)).collect();
    let words = words(&text);
    let kind_at = |index: usize| words.get(index).map(|(kind, _)| *kind);
    let (mut output, mut in_number_word) = (String::new(), false);
    for (index, (kind, word)) in words.iter().enumerate() {
        let previous = index.checked_sub(1).and_then(kind_at);
        let follows_break = matches!(previous, None | Some(Class::Connector | Class::Punctuation));
        let starts_word = match kind {
            Class::Connector | Class::Punctuation => false,
            Class::Number | Class::Small if in_number_word => false,
            Class::Number => kind_at(index + 1) == Some(Class::Small),
            _ => true,
        };
        in_number_word = *kind == Class::Number || (in_number_word && *kind == Class::Small);
        if starts_word && !follows_break {
            output.push(connector);
        }
        output.extend(word.iter().map(|rune| if *kind == Class::Connector { connector } else { runes::lower(*rune) }));
    }
    Ok(output.into())
}
