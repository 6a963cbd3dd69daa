//! What the engines' JSON says, in one form and without secrets.

use davit_plan::model::key::Key;
use serde_json::Value;

#[derive(Default)]
pub struct Preview {
    pub failures: Vec<Failure>,
    pub subjects: Vec<Subject>,
    /// How many resources of other providers change.
    pub other_changes: usize,
}

/// Both fields are empty if the engine does not say more than that the run has failed.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct Failure {
    pub resource: String,
    pub message: String,
}

/// A release, or all the standalone objects of a run.
#[derive(Default)]
pub struct Subject {
    /// `namespace/name`, or `None` for standalone objects.
    pub release: Option<String>,
    /// The engine's name for the resource.
    pub address: String,
    pub action: Action,
    /// The chart's version, or its old and new one.
    pub chart: String,
    /// The text in which the provider has summed the change up.
    pub summary: Option<String>,
    pub objects: Vec<Object>,
    /// What stands in for a summary that the run lacks, beyond what the objects tell.
    pub lines: Vec<Line>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Action {
    Install,
    #[default]
    Update,
    /// Only inputs change that touch no object.
    Configure,
    Destroy,
    /// The first half of a replacement, whose second half is an `Install`.
    Replace,
    /// The release leaves the state and stays in the cluster.
    Forget,
}

pub struct Object {
    pub key: Key,
    pub fate: Fate,
    /// The manifests are null where the run does not hold them.
    pub before: Value,
    pub after: Value,
    pub is_hook: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Create,
    Update,
    /// The new manifest is known only on apply.
    Unknown,
    Replace,
    Delete,
    Keep,
}

impl Object {
    pub fn new(key: Key, fate: Fate, [before, after]: [Value; 2]) -> Self {
        Self { key, fate, before, after, is_hook: false }
    }
}

/// A line as in a summary, whose marks docs/reference/previews.md lists.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub mark: char,
    pub text: String,
    pub continuation: Vec<String>,
}

impl Line {
    pub fn new(mark: char, text: impl Into<String>) -> Self {
        Self { mark, text: text.into(), continuation: Vec::new() }
    }

    pub fn joined(&self) -> String {
        let continuation = self.continuation.join("; ");
        format!("{} {continuation}", self.text).trim_end().into()
    }
}

/// `old -> new`, or the one of them that there is.
pub fn transition(old: &str, new: &str) -> String {
    match (old, new) {
        (only, "") | ("", only) => only.into(),
        _ if old == new => new.into(),
        _ => format!("{old} -> {new}"),
    }
}

/// Such as `1 object` or `2 objects`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
