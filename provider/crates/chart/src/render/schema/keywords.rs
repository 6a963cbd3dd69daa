//! Which keywords each draft has, and the form that its metaschema gives their arguments.

use std::collections::BTreeSet;

use super::document::Json;
use super::formats::has_format;
use super::references::Draft;

const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Anything,
    Flag,
    Number,
    Positive,
    Count,
    Text,
    Pattern,
    Uri,
    Reference,
    /// A reference without a fragment.
    Address,
    Anchor,
    Types,
    List,
    /// A list with at least one item, and none twice.
    Choices,
    Names,
    NamesByKey,
    FlagsByUri,
    Schema,
    SchemaOrFlag,
    Schemas,
    SchemaOrSchemas,
    SchemasByKey,
    SchemasByPattern,
    SchemasOrNamesByKey,
}

impl Form {
    /// `None` if the draft has no such keyword, which then means nothing.
    pub fn of(keyword: &str, draft: Draft) -> Option<Self> {
        use Draft::{Four, Of2019, Of2020, Seven, Six};
        let (since, form) = match keyword {
            "type" => (Four, Self::Types),
            "default" => (Four, Self::Anything),
            "title" | "description" | "format" => (Four, Self::Text),
            "definitions" | "properties" => (Four, Self::SchemasByKey),
            "patternProperties" => (Four, Self::SchemasByPattern),
            "dependencies" => (Four, Self::SchemasOrNamesByKey),
            "additionalProperties" => (Four, Self::SchemaOrFlag),
            "additionalItems" if draft < Of2020 => (Four, Self::SchemaOrFlag),
            "items" => (Four, if draft < Of2020 { Self::SchemaOrSchemas } else { Self::Schema }),
            "allOf" | "anyOf" | "oneOf" => (Four, Self::Schemas),
            "not" => (Four, Self::Schema),
            "enum" => (Four, if draft < Of2019 { Self::Choices } else { Self::List }),
            "required" => (Four, Self::Names),
            "pattern" => (Four, Self::Pattern),
            "uniqueItems" => (Four, Self::Flag),
            "minimum" | "maximum" => (Four, Self::Number),
            "exclusiveMinimum" | "exclusiveMaximum" => (Four, if draft == Four { Self::Flag } else { Self::Number }),
            "multipleOf" => (Four, Self::Positive),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
                (Four, Self::Count)
            }
            "$schema" => (Four, Self::Uri),
            "$ref" => (Four, Self::Reference),
            "id" if draft == Four => (Four, Self::Text),
            "$id" => (Six, if draft < Of2019 { Self::Reference } else { Self::Address }),
            "const" => (Six, Self::Anything),
            "contains" | "propertyNames" => (Six, Self::Schema),
            "if" | "then" | "else" => (Seven, Self::Schema),
            "$comment" | "contentEncoding" | "contentMediaType" => (Seven, Self::Text),
            "readOnly" | "writeOnly" => (Seven, Self::Flag),
            "examples" => (Seven, Self::List),
            "$defs" | "dependentSchemas" => (Of2019, Self::SchemasByKey),
            "dependentRequired" => (Of2019, Self::NamesByKey),
            "contentSchema" | "unevaluatedItems" | "unevaluatedProperties" => (Of2019, Self::Schema),
            "minContains" | "maxContains" => (Of2019, Self::Count),
            "deprecated" => (Of2019, Self::Flag),
            "$anchor" => (Of2019, Self::Anchor),
            "$recursiveAnchor" => (Of2019, if draft == Of2019 { Self::Flag } else { Self::Anchor }),
            "$recursiveRef" => (Of2019, Self::Reference),
            "$vocabulary" => (Of2019, Self::FlagsByUri),
            "prefixItems" => (Of2020, Self::Schemas),
            "$dynamicAnchor" => (Of2020, Self::Anchor),
            "$dynamicRef" => (Of2020, Self::Reference),
            _ => return None,
        };
        (draft >= since).then_some(form)
    }

    /// What `argument` must be, if it is not that. The schemas and patterns within it are left to the caller.
    pub fn demand(self, argument: &Json, draft: Draft) -> Option<&'static str> {
        let is_flag = |part: &Json| matches!(part, Json::Bool(_));
        let is_type = |part: &Json| part.as_str().is_some_and(|name| TYPES.contains(&name));
        let is_names = |part: &Json| {
            is_set(part)
                && part.items().iter().all(|item| item.as_str().is_some())
                && (draft > Draft::Four || !part.items().is_empty())
        };
        let (text, number, items, entries) =
            (argument.as_str(), argument.as_number(), argument.items(), argument.entries());
        let (is_list, is_map) = (matches!(argument, Json::Array(_)), matches!(argument, Json::Object(_)));
        let (fits, demand) = match self {
            Self::Anything | Self::Schema | Self::SchemaOrFlag => return None,
            Self::Flag => (is_flag(argument), "true or false"),
            Self::Number => (number.is_some(), "a number"),
            Self::Positive => (number.is_some_and(|it| it > 0.0), "a number above 0"),
            Self::Count => (number.is_some_and(|it| it >= 0.0 && it.fract() == 0.0), "a whole number, 0 or more"),
            Self::Text | Self::Pattern => (text.is_some(), "a string"),
            Self::Uri => (text.is_some_and(|it| has_format("uri", it)), "a URI"),
            Self::Reference => (text.is_some_and(|it| has_format("uri-reference", it)), "a URI reference"),
            Self::Address => (
                text.is_some_and(|it| {
                    has_format("uri-reference", it) && it.find('#').is_none_or(|at| at + 1 == it.len())
                }),
                "a URI reference with nothing after a #",
            ),
            Self::Anchor => (text.is_some_and(|it| is_anchor(it, draft)), "a name that starts with a letter"),
            Self::Types => (
                is_type(argument) || (!items.is_empty() && items.iter().all(is_type) && is_set(argument)),
                "array, boolean, integer, null, number, object or string, or a list of several of them",
            ),
            Self::List => (is_list, "a list"),
            Self::Choices => (!items.is_empty() && is_set(argument), "a list of one or more different values"),
            Self::Names if draft == Draft::Four => (is_names(argument), "a list of one or more different strings"),
            Self::Names => (is_names(argument), "a list of different strings"),
            Self::NamesByKey => {
                (is_map && entries.iter().all(|(_, part)| is_names(part)), "a map of lists of different strings")
            }
            Self::FlagsByUri => (
                is_map && entries.iter().all(|(key, part)| has_format("uri", key) && is_flag(part)),
                "a map from URIs to true or false",
            ),
            Self::Schemas => (!items.is_empty(), "a list of one or more schemas"),
            Self::SchemaOrSchemas => (!is_list || !items.is_empty(), "a schema, or a list of one or more"),
            Self::SchemasByKey | Self::SchemasByPattern => (is_map, "a map of schemas"),
            Self::SchemasOrNamesByKey => (
                is_map && entries.iter().all(|(_, part)| !matches!(part, Json::Array(_)) || is_names(part)),
                "a map of schemas and of lists of different strings",
            ),
        };
        (!fits).then_some(demand)
    }
}

/// Whether this is a list in which no item is repeated.
fn is_set(list: &Json) -> bool {
    let Json::Array(items) = list else { return false };
    items.len() < 2 || items.iter().map(Json::to_string).collect::<BTreeSet<_>>().len() == items.len()
}

fn is_anchor(text: &str, draft: Draft) -> bool {
    let (first, later) = if draft == Draft::Of2019 { ("", "-._:") } else { ("_", "-._") };
    text.starts_with(|letter: char| letter.is_ascii_alphabetic() || first.contains(letter))
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || later.contains(letter))
}
