//! The keywords that judge one value by themselves. No message quotes the value, which may be hidden.

use std::collections::BTreeSet;

use davit_marks::Marks;
use davit_template::Value;

use super::document::{Json, number};
use super::formats::has_format;
use super::references::Draft;

/// What is wrong with `value` by one `keyword` of `schema`, whose argument is `rule`.
pub(super) fn violation(keyword: &str, rule: &Json, schema: &Json, value: &Value, draft: Draft) -> Option<String> {
    match (keyword, value) {
        ("type", _) => {
            let allowed = if rule.as_str().is_some() { std::slice::from_ref(rule) } else { rule.items() };
            let names = || allowed.iter().filter_map(Json::as_str);
            let is_whole = || number(value).is_some_and(|number| number.fract() == 0.0);
            let fits =
                allowed.is_empty() || names().any(|name| name == type_of(value) || (name == "integer" && is_whole()));
            (!fits).then(|| {
                format!("must be of type {}, not {}", names().collect::<Vec<_>>().join(" or "), type_of(value))
            })
        }
        ("enum", _) => {
            (!rule.items().iter().any(|item| item.may_equal(value))).then(|| format!("must be one of {rule}"))
        }
        ("const", _) => (!rule.may_equal(value)).then(|| format!("must be {rule}")),
        ("format", Value::Str(text)) if draft < Draft::Of2019 => {
            (!has_format(rule.as_str()?, &text.lossy())).then(|| format!("must have the format {rule}"))
        }
        ("minLength" | "maxLength", Value::Str(text)) => {
            count(keyword, rule, text.lossy().chars().count(), "characters")
        }
        ("minItems" | "maxItems", Value::List(items)) => count(keyword, rule, items.len(), "items"),
        ("minProperties" | "maxProperties", Value::Map(map)) => count(keyword, rule, map.len(), "keys"),
        ("uniqueItems", Value::List(items)) if rule.is_true() => {
            let mut seen = BTreeSet::new();
            let known = items.iter().filter(|item| !item.marks().has(Marks::UNKNOWN));
            let mut texts = known.filter_map(|item| Some(item.to_marked().ok()?.value.to_string()));
            texts.any(|text| !seen.insert(text)).then(|| "must not have the same item twice".into())
        }
        ("required", _) => missing(rule, value),
        ("dependentRequired" | "dependencies", Value::Map(map)) => {
            let mut present = rule.entries().iter().filter(|(key, _)| map.contains(key.as_ref()));
            present.find_map(|(key, needed)| Some(format!("{}, since it has {key:?}", missing(needed, value)?)))
        }
        _ => bound(keyword, rule.as_number()?, schema, number(value)?),
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Nil => "null",
        Value::Bool(..) => "boolean",
        Value::Int(..) | Value::Float(..) => "number",
        Value::Str(_) | Value::Bytes(_) => "string",
        Value::List(_) => "array",
        Value::Map(_) | Value::Object(_) => "object",
    }
}

pub(super) fn count(keyword: &str, rule: &Json, actual: usize, things: &str) -> Option<String> {
    let (limit, actual) = (rule.as_number()?, actual as f64);
    let (fits, side) = if keyword.starts_with("min") { (actual >= limit, "least") } else { (actual <= limit, "most") };
    (!fits).then(|| format!("must have at {side} {limit} {things}"))
}

fn missing(required: &Json, value: &Value) -> Option<String> {
    let map = value.as_map()?;
    let absent = required.items().iter().filter(|key| key.as_str().is_some_and(|key| !map.contains(key)));
    let absent: Vec<_> = absent.map(Json::to_string).collect();
    (!absent.is_empty()).then(|| format!("must have {}", absent.join(", ")))
}

fn bound(keyword: &str, limit: f64, schema: &Json, actual: f64) -> Option<String> {
    // Draft 4 makes a bound exclusive with a flag beside it.
    let flag = |name| schema.get(name).is_some_and(Json::is_true);
    let (fits, relation) = match keyword {
        "minimum" if !flag("exclusiveMinimum") => (actual >= limit, "at least"),
        "maximum" if !flag("exclusiveMaximum") => (actual <= limit, "at most"),
        "minimum" | "exclusiveMinimum" => (actual > limit, "more than"),
        "maximum" | "exclusiveMaximum" => (actual < limit, "less than"),
        "multipleOf" if limit > 0.0 => {
            // Decimal fractions are inexact as floats: 0.3 / 0.1 is not quite 3.
            let times = actual / limit;
            ((times - times.round()).abs() <= times.abs() * 4.0 * f64::EPSILON, "a multiple of")
        }
        _ => return None,
    };
    (!fits).then(|| format!("must be {relation} {limit}"))
}
