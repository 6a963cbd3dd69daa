//! Walks values and schema together, applying the keywords that lead to further schemas.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use davit_marks::Marks;
use davit_template::{Map, Str, Value, compile_regex};
use regex::bytes::Regex;

use super::document::Json;
use super::keywords::Form;
use super::references::{Draft, References, Target};
use super::{assertions, malformed};
use crate::Error;
use crate::findings::Findings;

/// References can loop, or fan out without end.
const MAX_DEPTH: usize = 2_000;
const MAX_STEPS: usize = 5_000_000;

type Schema<'a> = &'a Json<'a>;

/// The violations of the schema in `file`, each as `path: rule`. `prefix` is the path of `values`.
pub(super) fn validate(
    file: &str,
    bytes: &[u8],
    values: &Value,
    prefix: &[String],
    findings: &mut Findings,
) -> Result<Vec<String>, Error> {
    let text = davit_yaml::decode(bytes).map_err(|error| Error::at_line(file, error.line, error.problem))?;
    let root: Json = serde_json::from_str(&text)
        .map_err(|error| Error::at_line(file, error.line(), format!("invalid JSON: {error}")))?;
    if !matches!(root, Json::Object(_) | Json::Bool(_)) {
        return Err(Error::in_file(file, "a schema must be a JSON object"));
    }
    let draft = Draft::of(&root).unwrap_or(Draft::Of2020);
    let references = References::new(&root, draft);
    if Draft::of(&root).is_some() {
        malformed::check(&root, &references)
            .map_err(|problem| Error::in_file(file, format!("invalid schema: {problem}")))?;
    }
    let mut validator = Validator {
        file,
        draft,
        references,
        resources: vec![&root],
        tracks_evaluation: text.contains("\"unevaluated"),
        patterns: BTreeMap::new(),
        path: prefix.iter().map(|alias| Step::Key(alias.as_str().into())).collect(),
        violations: Vec::new(),
        depth: 0,
        steps: 0,
        findings,
    };
    validator.apply(&root, values)?;
    Ok(validator.violations)
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Key(Str),
    Index(usize),
}

/// The parts of a value that a schema has dealt with, which `unevaluatedProperties` and `unevaluatedItems` leave alone.
type Evaluated = BTreeSet<Step>;

struct Validator<'a, 'f> {
    file: &'a str,
    /// The draft of the innermost resource.
    draft: Draft,
    references: References<'a>,
    /// The schemas with an address of their own that the walk has entered, outermost first.
    resources: Vec<Schema<'a>>,
    tracks_evaluation: bool,
    /// By their source, and by whether they are for ASCII text, for which they compile much faster.
    patterns: BTreeMap<(&'a str, bool), Regex>,
    path: Vec<Step>,
    violations: Vec<String>,
    depth: usize,
    steps: usize,
    findings: &'f mut Findings,
}

impl<'a> Validator<'a, '_> {
    fn report(&mut self, problem: impl std::fmt::Display) {
        let spell = |step: &Step| match step {
            Step::Key(key) if key.contains(&b'.') => format!("[{key:?}]"),
            Step::Key(key) => format!(".{}", key.redacted()),
            Step::Index(index) => format!("[{index}]"),
        };
        let path: String = self.path.iter().map(spell).collect();
        let path = if path.is_empty() { "the values" } else { path.trim_start_matches('.') };
        self.violations.push(format!("{path}: {problem}"));
    }

    fn apply(&mut self, schema: Schema<'a>, value: &Value) -> Result<Evaluated, Error> {
        let mut evaluated = Evaluated::new();
        if matches!(schema, Json::Bool(false)) {
            self.report("is not allowed");
        }
        if value.is_unknown() {
            return Ok(evaluated);
        }
        (self.depth, self.steps) = (self.depth + 1, self.steps + 1);
        if self.depth > MAX_DEPTH || self.steps > MAX_STEPS {
            return Err(Error::in_file(self.file, "the schema's references loop or multiply without end"));
        }
        let (outer_resources, outer_draft) = (self.resources.len(), self.draft);
        if self.draft.starts_resource(schema) {
            self.resources.push(schema);
            self.draft = self.draft.within(schema);
        }
        match schema.get("$ref") {
            Some(reference) if self.draft < Draft::Of2019 => evaluated = self.follow("$ref", reference, value)?,
            _ => {
                for (keyword, rule) in schema.entries() {
                    if Form::of(keyword, self.draft).is_some() {
                        self.keyword(keyword, rule, schema, value, &mut evaluated)?;
                    }
                }
                self.unevaluated(schema, value, &mut evaluated)?;
            }
        }
        self.resources.truncate(outer_resources);
        (self.depth, self.draft) = (self.depth - 1, outer_draft);
        Ok(evaluated)
    }

    /// The argument of `keyword` in `schema`, if the draft has that keyword.
    fn argument(&self, schema: Schema<'a>, keyword: &str) -> Option<Schema<'a>> {
        Form::of(keyword, self.draft).and(schema.get(keyword))
    }

    /// Applies a schema whose failure is not yet a violation.
    fn attempt(&mut self, schema: Schema<'a>, value: &Value) -> Result<Result<Evaluated, Vec<String>>, Error> {
        let earlier = self.violations.len();
        let evaluated = self.apply(schema, value)?;
        Ok(if self.violations.len() == earlier { Ok(evaluated) } else { Err(self.violations.split_off(earlier)) })
    }

    fn descend(
        &mut self,
        step: Step,
        schema: Schema<'a>,
        part: &Value,
        evaluated: &mut Evaluated,
    ) -> Result<(), Error> {
        self.path.push(step);
        self.apply(schema, part)?;
        evaluated.extend(self.path.pop().filter(|_| self.tracks_evaluation));
        Ok(())
    }

    fn keyword(
        &mut self,
        keyword: &str,
        rule: Schema<'a>,
        schema: Schema<'a>,
        value: &Value,
        evaluated: &mut Evaluated,
    ) -> Result<(), Error> {
        if let Some(problem) = assertions::violation(keyword, rule, schema, value, self.draft) {
            self.report(problem);
        }
        match (keyword, value) {
            ("$ref" | "$dynamicRef" | "$recursiveRef", _) => evaluated.extend(self.follow(keyword, rule, value)?),
            ("allOf", _) => {
                for part in rule.items() {
                    evaluated.extend(self.apply(part, value)?);
                }
            }
            ("anyOf" | "oneOf", _) => self.choose(keyword, rule.items(), value, evaluated)?,
            // An unknown passes every schema, so a pass proves nothing while there is one.
            ("not", _) if self.attempt(rule, value)?.is_ok() && !has_unknown(value) => {
                self.report(format!("must not match {rule}"));
            }
            ("if", _) => {
                let branch = match self.attempt(rule, value)? {
                    Ok(seen) => {
                        evaluated.extend(seen);
                        schema.get("then").filter(|_| !has_unknown(value))
                    }
                    Err(_) => schema.get("else"),
                };
                if let Some(branch) = branch {
                    evaluated.extend(self.apply(branch, value)?);
                }
            }
            ("pattern", Value::Str(text)) if !self.matches(rule.as_str().unwrap_or_default(), text)? => {
                self.report(format!("must match the pattern {rule}"));
            }
            (_, Value::Map(map)) => self.map_keyword(keyword, rule, schema, map, evaluated)?,
            (_, Value::List(items)) => self.list_keyword(keyword, rule, schema, items, evaluated)?,
            _ => {}
        }
        Ok(())
    }

    fn choose(
        &mut self,
        keyword: &str,
        choices: &'a [Json<'a>],
        value: &Value,
        evaluated: &mut Evaluated,
    ) -> Result<(), Error> {
        let (mut passes, mut reasons) = (0, Vec::new());
        for choice in choices {
            match self.attempt(choice, value)? {
                Ok(seen) => {
                    passes += 1;
                    evaluated.extend(seen);
                }
                Err(violations) => reasons.extend(violations.into_iter().next()),
            }
        }
        if passes == 0 {
            let reasons: String = reasons.join("; or ").chars().take(1_000).collect();
            self.report(format!("matches none of the allowed forms ({reasons})"));
        } else if passes > 1 && keyword == "oneOf" && !has_unknown(value) {
            self.report("matches more than one of the forms in oneOf");
        }
        Ok(())
    }

    fn map_keyword(
        &mut self,
        keyword: &str,
        rule: Schema<'a>,
        schema: Schema<'a>,
        map: &Map,
        evaluated: &mut Evaluated,
    ) -> Result<(), Error> {
        match keyword {
            "properties" => {
                for (key, part) in map.borrow().iter() {
                    if let Some(property) = rule.get(&key.lossy()) {
                        self.descend(Step::Key(key.clone()), property, part, evaluated)?;
                    }
                }
            }
            "patternProperties" => {
                for (pattern, property) in rule.entries() {
                    for (key, part) in map.borrow().iter() {
                        if self.matches(pattern, key)? {
                            self.descend(Step::Key(key.clone()), property, part, evaluated)?;
                        }
                    }
                }
            }
            "additionalProperties" => {
                for (key, part) in map.borrow().iter() {
                    if !self.is_declared(schema, key)? {
                        self.descend(Step::Key(key.clone()), rule, part, evaluated)?;
                    }
                }
            }
            "propertyNames" => {
                for key in map.borrow().keys() {
                    self.descend(Step::Key(key.clone()), rule, &key.clone().into(), &mut Evaluated::new())?;
                }
            }
            "dependentSchemas" | "dependencies" => {
                for (_, dependent) in rule.entries().iter().filter(|(key, _)| map.contains(key.as_ref())) {
                    evaluated.extend(self.apply(dependent, &map.clone().into())?);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn is_declared(&mut self, schema: Schema<'a>, key: &Str) -> Result<bool, Error> {
        if schema.get("properties").is_some_and(|properties| properties.get(&key.lossy()).is_some()) {
            return Ok(true);
        }
        for (pattern, _) in schema.get("patternProperties").map_or(&[][..], Json::entries) {
            if self.matches(pattern, key)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn list_keyword(
        &mut self,
        keyword: &str,
        rule: Schema<'a>,
        schema: Schema<'a>,
        items: &[Value],
        evaluated: &mut Evaluated,
    ) -> Result<(), Error> {
        let covered = match (keyword, rule, schema.get("items")) {
            ("items" | "prefixItems", Json::Array(positional), _) => {
                let mut pairs = positional.iter().zip(items).enumerate();
                return pairs
                    .try_for_each(|(index, (schema, item))| self.descend(Step::Index(index), schema, item, evaluated));
            }
            ("contains", ..) => return self.contains(rule, schema, items, evaluated),
            ("items", ..) => self.argument(schema, "prefixItems").map_or(0, |positional| positional.items().len()),
            ("additionalItems", _, Some(Json::Array(positional))) => positional.len(),
            _ => return Ok(()),
        };
        let mut rest = items.iter().enumerate().skip(covered);
        rest.try_for_each(|(index, item)| self.descend(Step::Index(index), rule, item, evaluated))
    }

    fn contains(
        &mut self,
        rule: Schema<'a>,
        schema: Schema<'a>,
        items: &[Value],
        evaluated: &mut Evaluated,
    ) -> Result<(), Error> {
        let (mut possible, mut certain) = (0, 0);
        for (index, item) in items.iter().enumerate() {
            if self.attempt(rule, item)?.is_ok() {
                possible += 1;
                certain += usize::from(!has_unknown(item));
                evaluated.insert(Step::Index(index));
            }
        }
        let things = "items that match `contains`";
        let too_few = assertions::count(
            "min",
            self.argument(schema, "minContains").unwrap_or(&Json::Number(1.0)),
            possible,
            things,
        );
        let too_many =
            self.argument(schema, "maxContains").and_then(|limit| assertions::count("max", limit, certain, things));
        too_few.or(too_many).into_iter().for_each(|problem| self.report(problem));
        Ok(())
    }

    fn unevaluated(&mut self, schema: Schema<'a>, value: &Value, evaluated: &mut Evaluated) -> Result<(), Error> {
        if !self.tracks_evaluation || self.draft < Draft::Of2019 {
            return Ok(());
        }
        let (rule, parts): (_, Vec<_>) =
            match (value, schema.get("unevaluatedProperties"), schema.get("unevaluatedItems")) {
                (Value::Map(map), Some(rule), _) => {
                    (rule, map.entries().into_iter().map(|(key, part)| (Step::Key(key), part)).collect())
                }
                (Value::List(items), _, Some(rule)) => {
                    (rule, (0..).map(Step::Index).zip(items.iter().cloned()).collect())
                }
                _ => return Ok(()),
            };
        // An unknown may decide which branch of a condition deals with a part.
        let is_undecided = has_unknown(value);
        for (step, part) in parts {
            if !is_undecided && !evaluated.contains(&step) {
                self.descend(step, rule, &part, evaluated)?;
            }
        }
        Ok(())
    }

    fn follow(&mut self, keyword: &str, reference: Schema<'a>, value: &Value) -> Result<Evaluated, Error> {
        let (Some(reference), Some(&here)) = (reference.as_str(), self.resources.last()) else {
            return Ok(Evaluated::new());
        };
        // A dynamic reference prefers the outermost schema on the way here that has its anchor.
        let is_anchor = |target: &Target| match (target, keyword) {
            (Target::Found { schema, .. }, "$dynamicRef") => schema.get("$dynamicAnchor").is_some(),
            (Target::Found { schema, .. }, "$recursiveRef") => {
                schema.get("$recursiveAnchor").is_some_and(Json::is_true)
            }
            _ => false,
        };
        let mut target = self.references.resolve(reference, here);
        if let Some(hash) = reference.find('#').filter(|_| is_anchor(&target)) {
            let mut outer = self.resources.iter().map(|resource| self.references.resolve(&reference[hash..], resource));
            target = outer.find(is_anchor).unwrap_or(target);
        }
        match target {
            Target::Found { schema, resource } => {
                let outer_draft = self.draft;
                self.draft = self.references.draft_of(resource);
                self.resources.push(resource);
                let evaluated = self.apply(schema, value);
                self.draft = outer_draft;
                self.resources.pop();
                evaluated
            }
            Target::Remote(uri) => {
                self.findings.warn(format!(
                    "{}: {uri} is not fetched, so the values that it describes are not checked",
                    self.file
                ));
                Ok(value.as_map().iter().flat_map(|map| map.entries()).map(|(key, _)| Step::Key(key)).collect())
            }
            Target::Missing => {
                Err(Error::in_file(self.file, format!("the reference {reference:?} leads to nothing in this file")))
            }
        }
    }

    fn matches(&mut self, pattern: &'a str, text: &[u8]) -> Result<bool, Error> {
        let regex = match self.patterns.entry((pattern, text.is_ascii())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let invalid = |_| {
                    Error::in_file(
                        self.file,
                        format!("the pattern {pattern:?} is not a regular expression that Go accepts"),
                    )
                };
                new.insert(compile_regex(&pattern.into(), text.is_ascii()).map_err(invalid)?)
            }
        };
        Ok(regex.is_match(text))
    }
}

fn has_unknown(value: &Value) -> bool {
    value.marks().has(Marks::UNKNOWN)
}
