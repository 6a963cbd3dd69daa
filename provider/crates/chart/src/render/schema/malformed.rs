//! Refuses a schema that Helm would not compile, whichever values are set.

use std::collections::{BTreeMap, BTreeSet};

use davit_marks::child;
use davit_template::is_regex;

use super::document::Json;
use super::keywords::Form;
use super::references::{Draft, References, Target};

/// The first fault in the schema `root`, with its place.
pub(super) fn check<'a>(root: &'a Json<'a>, references: &References<'a>) -> Result<(), String> {
    let mut walk = Walk { references, pending: vec![("#", root, root)], patterns: BTreeMap::new() };
    let mut seen = BTreeSet::new();
    while let Some((reference, schema, resource)) = walk.pending.pop() {
        if seen.insert(std::ptr::from_ref(schema)) {
            let place = Place { resource, draft: references.draft_of(resource), is_used: true };
            walk.schema(schema, place)
                .map_err(|Fault { pointer, problem }| format!("{reference}{pointer} {problem}"))?;
        }
    }
    Ok(())
}

struct Fault {
    /// It grows on the way out, so that a sound schema costs no text.
    pointer: String,
    problem: String,
}

impl Fault {
    fn new(problem: impl Into<String>) -> Self {
        Self { pointer: String::new(), problem: problem.into() }
    }

    fn under(self, key: &str) -> Self {
        Self { pointer: child("", key) + &self.pointer, ..self }
    }
}

#[derive(Clone, Copy)]
struct Place<'a> {
    resource: &'a Json<'a>,
    draft: Draft,
    /// Whether some value could be held to the schema here. Only then must its references lead somewhere.
    is_used: bool,
}

struct Walk<'a, 'r> {
    references: &'r References<'a>,
    /// Each reference that was met, with its target and the target's resource.
    pending: Vec<(&'a str, &'a Json<'a>, &'a Json<'a>)>,
    /// Whether each is valid.
    patterns: BTreeMap<&'a str, bool>,
}

impl<'a> Walk<'a, '_> {
    fn schema(&mut self, schema: &'a Json<'a>, mut place: Place<'a>) -> Result<(), Fault> {
        match schema {
            Json::Object(_) => {}
            Json::Bool(_) if place.draft > Draft::Four => {}
            _ => return Err(Fault::new("must be a schema, which is a JSON object")),
        }
        if place.draft.starts_resource(schema) {
            (place.resource, place.draft) = (schema, place.draft.within(schema));
        }
        for (keyword, argument) in schema.entries() {
            let Some(form) = Form::of(keyword, place.draft) else { continue };
            let place = Place { is_used: place.is_used && has_effect(keyword, schema, place.draft), ..place };
            self.keyword(keyword, form, argument, place).map_err(|fault| fault.under(keyword))?;
        }
        if place.draft == Draft::Four {
            for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
                if schema.get(flag).is_some() && schema.get(bound).is_none() {
                    return Err(Fault::new(format!("must have {bound} beside it")).under(flag));
                }
            }
        }
        Ok(())
    }

    fn keyword(&mut self, keyword: &str, form: Form, argument: &'a Json<'a>, place: Place<'a>) -> Result<(), Fault> {
        if let Some(demand) = form.demand(argument, place.draft) {
            return Err(Fault::new(format!("must be {demand}")));
        }
        match (form, argument) {
            (Form::Pattern, Json::String(pattern)) => self.pattern(pattern),
            (Form::Reference, Json::String(reference)) if place.is_used && keyword != "$id" => {
                match self.references.resolve(reference, place.resource) {
                    Target::Found { schema, resource } => self.pending.push((reference, schema, resource)),
                    Target::Remote(_) => {}
                    Target::Missing => {
                        return Err(Fault::new(format!("is {reference:?}, which leads to nothing in this file")));
                    }
                }
                Ok(())
            }
            (Form::Schemas | Form::SchemaOrSchemas, Json::Array(items)) => items
                .iter()
                .enumerate()
                .try_for_each(|(index, item)| self.schema(item, place).map_err(|it| it.under(&index.to_string()))),
            (Form::SchemaOrFlag, Json::Bool(_)) => Ok(()),
            (Form::Schema | Form::SchemaOrFlag | Form::SchemaOrSchemas, _) => self.schema(argument, place),
            (Form::SchemasByKey | Form::SchemasByPattern | Form::SchemasOrNamesByKey, Json::Object(entries)) => {
                for (key, part) in entries {
                    if form == Form::SchemasByPattern && (place.is_used || place.draft >= Draft::Seven) {
                        self.pattern(key).map_err(|fault| fault.under(key))?;
                    }
                    if !matches!((form, part), (Form::SchemasOrNamesByKey, Json::Array(_))) {
                        self.schema(part, place).map_err(|fault| fault.under(key))?;
                    }
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn pattern(&mut self, pattern: &'a str) -> Result<(), Fault> {
        match self.patterns.entry(pattern).or_insert_with(|| is_regex(pattern)) {
            true => Ok(()),
            false => Err(Fault::new("must be a regular expression that Go accepts")),
        }
    }
}

/// Whether `keyword` can bear on a value that is held to `schema`.
fn has_effect(keyword: &str, schema: &Json, draft: Draft) -> bool {
    let is_condition_not = |truth| schema.get("if").is_some_and(|it| !matches!(it, Json::Bool(flag) if *flag == truth));
    match keyword {
        "$ref" => true,
        _ if draft < Draft::Of2019 && schema.get("$ref").is_some() => false,
        "definitions" | "$defs" | "contentSchema" => false,
        "then" => is_condition_not(false),
        "else" => is_condition_not(true),
        "additionalItems" => matches!(schema.get("items"), Some(Json::Array(_))),
        _ => true,
    }
}
