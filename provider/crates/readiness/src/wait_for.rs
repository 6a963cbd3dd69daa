//! Predicates on an object, written as for `kubectl wait --for` and `pulumi.com/waitFor`.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use crate::expression::{Expression, NoAnswer};
use crate::fields::{condition, condition_status, describe_condition, is_blank, lags, one_line};
use crate::jsonpath::{Path, find_outside, unquote};

/// A question about an object: `condition=Ready`, `condition=Ready=False`, `jsonpath={.status.phase}=Running`,
/// `jsonpath={.status.address}` (is set and not empty), `cel=status.ready == spec.size`, or a JSON array of these, which must all hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Predicate {
    source: String,
    question: Question,
}

#[derive(Clone, Debug, PartialEq)]
enum Question {
    Condition { kind: String, status: String },
    Field { path: Path, expected: Option<String> },
    Cel(Expression),
    All(Vec<Predicate>),
}

/// Text that is not a [`Predicate`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot wait for {text:?}: {problem}")]
pub struct ParsePredicateError {
    text: String,
    problem: String,
}

impl FromStr for Predicate {
    type Err = ParsePredicateError;

    fn from_str(text: &str) -> Result<Predicate, ParsePredicateError> {
        let source = text.trim();
        let question = parse(source).map_err(|problem| ParsePredicateError { text: one_line(text), problem })?;
        Ok(Predicate { source: source.into(), question })
    }
}

impl fmt::Display for Predicate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.source)
    }
}

fn parse(source: &str) -> Result<Question, String> {
    if source.starts_with('[') {
        let parts: Vec<String> = serde_json::from_str(source).map_err(|_| "a list must be a JSON array of strings")?;
        if parts.is_empty() {
            return Err("the list is empty".into());
        }
        let predicates = parts.iter().map(|part| part.parse().map_err(|error: ParsePredicateError| error.problem));
        return predicates.collect::<Result<_, _>>().map(Question::All);
    }
    match source.split_once('=') {
        Some((form, rest)) if form.eq_ignore_ascii_case("condition") => {
            let (kind, status) = rest.split_once('=').unwrap_or((rest, "True"));
            if kind.is_empty() || status.is_empty() {
                return Err("expected condition=TYPE or condition=TYPE=STATUS".into());
            }
            Ok(Question::Condition { kind: kind.into(), status: status.into() })
        }
        Some((form, rest)) if form.eq_ignore_ascii_case("jsonpath") => parse_field_predicate(rest),
        Some((form, rest)) if form.eq_ignore_ascii_case("cel") => Expression::parse(rest).map(Question::Cel),
        _ => Err("expected condition=TYPE[=STATUS], jsonpath={.path}[=VALUE] or cel=EXPRESSION".into()),
    }
}

fn parse_field_predicate(source: &str) -> Result<Question, String> {
    let (path, expected) = match find_outside(source, |tail| tail.starts_with('=')) {
        Some(at) => (source[..at].trim(), Some(source[at + 1..].trim())),
        None => (source, None),
    };
    if expected.is_some_and(|value| value.is_empty() || value.starts_with('=')) {
        return Err("expected one = and then a value after the path".into());
    }
    // Quotes that were meant for a shell are often copied along.
    let path = unquote(path).unwrap_or(path);
    let path = match path.strip_prefix('{') {
        Some(inside) => inside.strip_suffix('}').ok_or("expected } at the end of the path")?,
        None => path,
    };
    let expected = expected.map(|value| unquote(value).unwrap_or(value).to_owned());
    Ok(Question::Field { path: Path::parse(path)?, expected })
}

impl Predicate {
    /// Whether the object passes. A path that leads to several values passes if any of them does, and a condition
    /// that describes an earlier generation never does.
    pub fn holds(&self, object: &Value) -> bool {
        match &self.question {
            Question::Condition { kind, status } => condition(object, kind)
                .is_some_and(|found| !lags(found, object) && condition_status(found).eq_ignore_ascii_case(status)),
            Question::Field { path, expected } => path.select(object).into_iter().any(|found| match expected {
                Some(expected) => scalar(found).is_some_and(|found| found.trim() == expected),
                None => !is_blank(found),
            }),
            Question::Cel(expression) => expression.holds(object) == Ok(true),
            Question::All(predicates) => predicates.iter().all(|predicate| predicate.holds(object)),
        }
    }

    /// Why the predicate can have no answer on this object, if it is at fault itself.
    pub(crate) fn fault(&self, object: &Value) -> Option<String> {
        match &self.question {
            Question::Cel(expression) => match expression.holds(object) {
                Err(NoAnswer::Faulty(problem)) => Some(format!("cannot evaluate {self}: {problem}")),
                _ => None,
            },
            Question::All(predicates) => predicates.iter().find_map(|predicate| predicate.fault(object)),
            Question::Condition { .. } | Question::Field { .. } => None,
        }
    }

    /// The predicate, with what the object shows at present. Only the status is quoted: other fields may be secret.
    pub(crate) fn describe(&self, object: &Value) -> String {
        let present = match &self.question {
            Question::Condition { kind, .. } => condition(object, kind).map(describe_condition),
            Question::Field { path, .. } => {
                let status_only = serde_json::json!({ "status": object["status"] });
                path.select(&status_only).into_iter().find_map(scalar).map(|found| one_line(&found))
            }
            Question::Cel(expression) => match expression.holds(object) {
                Err(NoAnswer::NotYet(lack)) => Some(lack),
                _ => None,
            },
            Question::All(predicates) => match predicates.iter().find(|predicate| !predicate.holds(object)) {
                Some(unmet) => return unmet.describe(object),
                None => None,
            },
        };
        match present {
            Some(present) if !present.is_empty() => format!("{self} (now {present})"),
            _ => self.to_string(),
        }
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}
