//! The rules of `rules/`, for projects whose resources the general reading of a status would get wrong.

use std::sync::{LazyLock, OnceLock};

use serde::Deserialize;
use serde_json::Value;

use crate::expression::Expression;
use crate::jsonpath::Path;

/// Each file's name and text.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/rules.rs"));

static RULES: LazyLock<Vec<ProjectRule>> = LazyLock::new(|| {
    let parse = |(name, text): &(&str, &str)| {
        let rules = davit_yaml::to_json(text).map_err(|error| error.to_string());
        let rules = rules.and_then(|rules| Vec::deserialize(rules).map_err(|error| error.to_string()));
        rules.unwrap_or_else(|problem| panic!("rules/{name}, which the tests check: {problem}"))
    };
    FILES.iter().flat_map(parse).collect()
});

/// What "ready" means for some kinds. `rules/README.md` describes the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProjectRule {
    groups: Vec<String>,
    kinds: Vec<String>,
    #[serde(default)]
    pub(crate) configuration: bool,
    #[serde(default, rename = "holdsNoData")]
    holds_no_data: bool,
    #[serde(default)]
    checks: Vec<Check>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Check {
    when: String,
    pub(crate) then: Outcome,
    #[serde(default)]
    pub(crate) say: String,
    /// The path of the field that the check goes by.
    pub(crate) field: String,
    /// Compiling every rule would slow each start of the program down.
    #[serde(skip)]
    compiled: OnceLock<Result<Expression, String>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Ready,
    /// Ready if the manifest asks the object to rest, and otherwise waiting.
    Idle,
    Waiting,
    Failed,
}

pub(crate) fn rule_for(group: &str, kind: &str) -> Option<&'static ProjectRule> {
    let covers = |patterns: &[String], name: &str| {
        patterns.iter().any(|pattern| pattern.strip_prefix('*').map_or(pattern == name, |end| name.ends_with(end)))
    };
    RULES.iter().find(|rule| covers(&rule.groups, group) && covers(&rule.kinds, kind))
}

/// Whether a project's rule says that deleting an object of the kind loses nothing, whatever its finalizers.
pub fn holds_no_data(group: &str, kind: &str) -> bool {
    rule_for(group, kind).is_some_and(|rule| rule.holds_no_data || rule.configuration)
}

impl ProjectRule {
    /// A rule for all the kinds of a group also covers those that are only configuration.
    pub(crate) fn promises_status(&self) -> bool {
        self.kinds != ["*"]
    }

    /// The first check that holds. One that reads an absent field does not.
    pub(crate) fn first_check(&self, object: &Value) -> Option<&Check> {
        self.checks.iter().find(|check| check.expression().as_ref().is_ok_and(|when| when.holds(object) == Ok(true)))
    }
}

impl Check {
    fn expression(&self) -> &Result<Expression, String> {
        self.compiled.get_or_init(|| Expression::parse(&self.when))
    }

    /// Whether the check goes by what the user asked for, and so needs no controller to have answered.
    pub(crate) fn reads_spec(&self) -> bool {
        self.field.starts_with("spec.")
    }

    /// The value of the field that the check goes by.
    pub(crate) fn value<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        Path::parse(&self.field).ok()?.select(object).first().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_compiles() {
        for rule in RULES.iter() {
            assert!(!rule.configuration || rule.checks.is_empty(), "{:?}", rule.kinds);
            for check in &rule.checks {
                assert_eq!(check.expression().as_ref().err(), None, "{}", check.when);
                assert!(Path::parse(&check.field).is_ok(), "{}", check.field);
            }
        }
    }
}
