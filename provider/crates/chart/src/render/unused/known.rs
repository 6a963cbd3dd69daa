//! Gathers the places in the values that a chart and all its subcharts know, whether those are enabled or not.

use std::collections::{BTreeMap, BTreeSet};

use davit_marks::Marks;
use davit_template::survey::{Place, Places, Survey};
use davit_template::{Engine, Map, Value};
use serde_json::Value as Json;

use crate::findings::Findings;
use crate::render::context::{self, Scope};
use crate::render::{is_partial, load_templates};
use crate::values::coalesce::{Nulls, coalesce};
use crate::values::node::Node;
use crate::{Error, Request};

pub(super) struct Known {
    pub places: Places,
    pub sums_all_values: bool,
}

/// There is no result if the templates are too much for a survey.
pub(super) fn gather(root: &Node, given: &Map, request: &Request, engine: &mut Engine) -> Result<Option<Known>, Error> {
    let (mut places, quiet) = (Places::default(), &mut Findings::default());
    let defaults = coalesce(root, &Map::new(), Nulls::Keep, quiet)?;
    let scopes = context::scopes(root, coalesce(root, given, Nulls::Keep, quiet)?, request.release);
    let charts: Vec<_> = scopes.iter().map(|scope| (scope, add_chart(&mut places, scope))).collect();
    add_defaults(&mut places, Places::ROOT, &defaults);

    load_templates(engine, &scopes)?;
    let (mut survey, mut files) = (Survey::new(engine, &mut places), BTreeMap::new());
    for &(scope, place) in &charts {
        let chart = scope.node.chart;
        for file in &chart.templates {
            let source = format!("{}/{}", scope.path, file.name);
            if !is_partial(file) {
                survey.template(&source, place);
            }
            files.insert(source, place);
        }
        let may_be_templates =
            chart.files.iter().filter(|file| memchr::memmem::find(file.data(), b".Values").is_some());
        may_be_templates.for_each(|file| survey.text(&file.text(), place));
        survey_texts(&mut survey, &scope.values.clone().into(), place, &scope.node.children);
    }
    survey.rest(|file| files.get(file).copied());
    let (is_complete, sums_all_values) = (survey.is_complete(), survey.sums_all_values());
    Ok(is_complete.then_some(Known { places, sums_all_values }))
}

/// Adds what a chart's `Chart.yaml` and schema name, and returns the place of its values.
fn add_chart(places: &mut Places, scope: &Scope) -> Place {
    let chart = scope.subchart.iter().fold(Places::ROOT, |parent, name| places.key(parent, name));
    places[chart].is_chart = true;
    places.key(chart, "global");
    for entry in scope.node.dependencies.iter().flatten() {
        for condition in entry.condition.trim().split(',').filter(|path| !path.is_empty()) {
            let switch = condition.split('.').fold(chart, |parent, key| places.key(parent, key));
            places[switch].is_named = true;
        }
        for tag in &entry.tags {
            let tags = places.key(Places::ROOT, "tags");
            places.key(tags, tag);
        }
    }
    if let Some(schema) = scope.node.chart.schema.as_ref().and_then(|file| serde_json::from_slice(file.data()).ok()) {
        add_schema(places, chart, &schema, vec![&schema], &scope.values);
    }
    chart
}

fn add_defaults(places: &mut Places, parent: Place, defaults: &Map) {
    for (key, default) in defaults.borrow().iter() {
        let place = places.key(parent, &key.lossy());
        let is_shared = places[place].is_chart || (places[parent].is_chart && key.as_bytes() == b"global");
        match default {
            Value::Map(inner) if is_shared || !inner.is_empty() => add_defaults(places, place, inner),
            _ => places[place].is_free_form = !is_shared,
        }
    }
}

/// Adds what the `parts` of `schema` say of `place`. A schema may refer to itself, so only the maps that `values` has
/// are entered.
fn add_schema<'a>(places: &mut Places, place: Place, schema: &'a Json, mut parts: Vec<&'a Json>, values: &Map) {
    let entries = |part: &'a Json, keyword: &str| part[keyword].as_object().into_iter().flatten();
    let items = |part: &'a Json, keyword: &str| part[keyword].as_array().into_iter().flatten();
    let (mut seen, mut named, mut for_any_key) = (BTreeSet::new(), BTreeMap::<&str, Vec<_>>::new(), Vec::new());
    while let Some(part) = parts.pop() {
        if !seen.insert(std::ptr::from_ref(part)) {
            continue;
        }
        if let Some(reference) = part["$ref"].as_str() {
            let target = reference.strip_prefix('#').and_then(|pointer| schema.pointer(pointer));
            places[place].is_taken_whole |= target.is_none();
            parts.extend(target);
        }
        parts.extend(["allOf", "anyOf", "oneOf"].into_iter().flat_map(|keyword| items(part, keyword)));
        parts.extend(["if", "then", "else"].into_iter().filter_map(|keyword| part.get(keyword)));
        parts.extend(entries(part, "dependentSchemas").map(|(_, inner)| inner));
        entries(part, "properties").for_each(|(key, inner)| named.entry(key).or_default().push(inner));
        for key in items(part, "required").filter_map(Json::as_str) {
            named.entry(key).or_default();
        }
        for_any_key.extend(entries(part, "patternProperties").map(|(_, inner)| inner));
        for_any_key.extend(part.get("additionalProperties").filter(|inner| inner.is_object()));
    }
    for key in named.keys() {
        places.key(place, key);
    }
    let any_key = (!for_any_key.is_empty()).then(|| places.any_key(place));
    for (key, value) in values.borrow().iter() {
        let Value::Map(values) = value else { continue };
        if let Some(parts) = named.remove(&*key.lossy()) {
            let inner = places.key(place, &key.lossy());
            add_schema(places, inner, schema, parts, values);
        } else if let Some(inner) = any_key {
            add_schema(places, inner, schema, for_any_key.clone(), values);
        }
    }
}

/// Reads the strings in the values as templates, since the chart may pass any of them to `tpl`. A secret one is left
/// out, because a suggestion could quote it.
fn survey_texts(survey: &mut Survey, value: &Value, chart: Place, subcharts: &[Node]) {
    match value {
        Value::Str(text) if !text.marks().has(Marks::HIDDEN) => survey.text(text, chart),
        Value::List(items) => items.iter().for_each(|item| survey_texts(survey, item, chart, &[])),
        Value::Map(map) => {
            for (key, item) in map.borrow().iter() {
                if subcharts.iter().all(|subchart| subchart.name.as_bytes() != key.as_bytes()) {
                    survey_texts(survey, item, chart, &[]);
                }
            }
        }
        _ => {}
    }
}
