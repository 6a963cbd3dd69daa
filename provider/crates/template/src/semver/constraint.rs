//! Version ranges such as `^1.2`, `>= 1.19-0, < 2` and `1.x || 2.1 - 2.4`.

use super::{Error, Parts, Version, check_prerelease};

/// A range of versions.
#[derive(Clone, Debug)]
pub struct Constraint {
    /// A version must pass every term of one alternative.
    alternatives: Vec<Vec<Term>>,
}

#[derive(Clone, Debug)]
struct Term {
    operator: Operator,
    /// Has zeros in place of wildcards and omitted numbers.
    bound: Version,
    /// How many numbers are given: 2 for `1.2` and `1.2.x`.
    given: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    Below,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come first.
const OPERATORS: &[(&str, Operator)] = &[
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    ("=", Operator::Equal),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

impl Constraint {
    /// Reads a range. The empty text is none.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let parse = |text: &str| parse_terms(text).ok_or_else(|| Error::Constraint(text.to_owned()));
        Ok(Self { alternatives: text.split("||").map(parse).collect::<Result<_, _>>()? })
    }

    /// Whether `version` is in the range. A prerelease is only in an alternative that names one, as `>= 1.2-0` does.
    pub fn matches(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|terms| {
            (version.prerelease.is_empty() || terms.iter().any(|term| !term.bound.prerelease.is_empty()))
                && terms.iter().all(|term| term.matches(version))
        })
    }
}

/// Reads terms that are separated by blanks or commas.
fn parse_terms(text: &str) -> Option<Vec<Term>> {
    let is_blank = |character: char| character.is_ascii_whitespace();
    let mut terms = Vec::new();
    for mut rest in text.split(',') {
        loop {
            rest = rest.trim_ascii_start();
            let operator = OPERATORS.iter().find(|(spelling, _)| rest.starts_with(spelling));
            let bound = take_word(&mut rest, operator.map_or(0, |(spelling, _)| spelling.len()));
            if operator.is_none() && rest.strip_prefix('-').is_some_and(|after| after.starts_with(is_blank)) {
                terms.push(Term::new(Operator::AtLeast, bound)?);
                terms.push(Term::new(Operator::AtMost, take_word(&mut rest, 1))?);
            } else {
                terms.push(Term::new(operator.map_or(Operator::Equal, |(_, operator)| *operator), bound)?);
            }
            if rest.is_empty() {
                break;
            }
        }
    }
    Some(terms)
}

/// Takes the word that follows `skip` bytes, and the blanks around it.
fn take_word<'a>(rest: &mut &'a str, skip: usize) -> &'a str {
    let text = rest[skip..].trim_ascii_start();
    let (word, after) = text.split_once(|blank: char| blank.is_ascii_whitespace()).unwrap_or((text, ""));
    *rest = after.trim_ascii_start();
    word
}

impl Term {
    fn new(operator: Operator, bound: &str) -> Option<Self> {
        let parts = Parts::split(bound)?;
        check_prerelease(parts.prerelease).ok()?;
        let written = parts.numbers.into_iter().flatten();
        let is_number_like =
            |text: &str| !text.is_empty() && text.bytes().all(|byte| b"0123456789xX*|".contains(&byte));
        if !written.clone().all(is_number_like) {
            return None;
        }
        let (mut numbers, mut given) = ([0; 3], 0);
        for text in written.take_while(|text| !matches!(*text, "x" | "X" | "*")) {
            numbers[given] = text.parse().ok()?;
            given += 1;
        }
        let [major, minor, patch] = numbers;
        let bound = Version { major, minor, patch, prerelease: parts.prerelease.to_owned(), ..Version::default() };
        Some(Self { operator, bound, given })
    }

    /// With a bare wildcard the operators other than `=` and `~` act oddly, as they do in Helm.
    fn matches(&self, version: &Version) -> bool {
        let Self { operator, ref bound, given } = *self;
        let order = version.cmp(bound);
        let leading = |count: usize| version.numbers()[..count].cmp(&bound.numbers()[..count]);
        match (operator, given) {
            (Operator::Below, _) => order.is_lt(),
            (Operator::AtLeast, _) => order.is_ge(),
            (Operator::Above, 1 | 2) => leading(given).is_gt(),
            (Operator::Above, _) => order.is_gt(),
            (Operator::AtMost, 3) => order.is_le(),
            (Operator::AtMost, 1) => leading(1).is_le(),
            (Operator::AtMost, _) => leading(2).is_le(),
            (Operator::NotEqual, 1) => leading(1).is_ne(),
            (Operator::NotEqual, 2) => leading(2).is_ne() || version.prerelease != bound.prerelease,
            (Operator::NotEqual, _) => order.is_ne(),
            (Operator::Equal, 3) => order.is_eq(),
            (Operator::Equal | Operator::Tilde, 0 | 3) if bound.numbers() == [0; 3] => order.is_ge(),
            (Operator::Equal | Operator::Tilde, _) => order.is_ge() && leading(given.min(2)).is_eq(),
            (Operator::Caret, _) => {
                let first_nonzero = bound.numbers().iter().position(|&number| number > 0);
                let fixed = first_nonzero.map_or(if given == 0 { 3 } else { given }, |index| index + 1);
                order.is_ge() && leading(fixed).is_eq()
            }
        }
    }
}
