//! A general reading of any custom resource's status. `docs/readiness.md` lists the principles.
//!
//! Each part of the status gives signs, for or against. The object is ready unless a sign against it is strong enough.

mod columns;
mod conditions;
mod counts;
pub(crate) mod generation;
mod states;
mod words;

use serde_json::Value;

pub use self::columns::Definition;
use self::words::{Sense, sense, words};
use crate::Basis;
use crate::fields::{group_and_kind, is_blank, join, one_line, text};

/// How deep into the status the parts of an object are looked for.
const DEEPEST: usize = 4;

/// Fields whose content is no report on the object's present state.
const NO_REPORTS: [&str; 15] = [
    "spec",
    "specs",
    "template",
    "config",
    "configuration",
    "history",
    "previous",
    "prev",
    "desired",
    "target",
    "events",
    "labels",
    "annotations",
    "metadata",
    "provider",
];

/// Kinds with a name that ends in one of these run to an end, so that `Running` means "not yet".
const TASKS: [&str; 11] = [
    "run",
    "backup",
    "restore",
    "migration",
    "workflow",
    "experiment",
    "snapshot",
    "build",
    "test",
    "import",
    "export",
];

/// What a sign is about. The strongest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    /// The object itself. Nothing outweighs it.
    Whole,
    /// One of its parts. The controller's own summary outweighs it.
    Part,
    /// Something that may be over. Any good word on the whole outweighs it.
    Past,
}

/// A reason to think that the object is not ready.
pub(crate) struct Objection {
    scope: Scope,
    /// Whether the controller has said that it will not try again.
    pub(crate) is_final: bool,
    pub(crate) text: String,
    pub(crate) basis: Basis,
}

/// All that a status says.
#[derive(Default)]
pub(crate) struct Reading {
    objections: Vec<Objection>,
    /// Whether the controller sums up that the object is ready, or has run to a good end.
    has_good_summary: bool,
    /// Whether anything speaks well of the whole object.
    pub(crate) has_good_sign: bool,
    /// Whether the status says that the object is paused or stopped.
    pub(crate) is_idle: bool,
    is_task: bool,
}

/// A map within the status.
struct Place<'a> {
    fields: &'a Value,
    path: String,
    scope: Scope,
    /// The words of the object's kind, which may qualify a field's name, as in `clusterState`.
    kind: &'a [String],
}

impl Place<'_> {
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.fields.as_object().into_iter().flatten()
    }

    fn path_of(&self, name: &str) -> String {
        format!("{}.{}", self.path, name.replace('.', "\\."))
    }
}

impl Reading {
    pub(crate) fn of(object: &Value, definition: Option<&Definition>) -> Self {
        let kind = words(group_and_kind(object).1);
        let is_recurring = kind.iter().any(|word| matches!(word.as_str(), "cron" | "scheduled" | "continuous"));
        let is_task = !is_recurring && kind.last().is_some_and(|word| TASKS.contains(&word.as_str()));
        let mut reading = Self { is_task, ..Self::default() };
        let top = Place { fields: &object["status"], path: "status".into(), scope: Scope::Whole, kind: &kind };
        if let Some(state) = top.fields.as_str() {
            reading.read_state("status", state, Scope::Whole);
        }
        reading.read_place(&top, object, 0);
        definition.inspect(|definition| reading.read_columns(definition, object));
        reading
    }

    fn read_place(&mut self, place: &Place, object: &Value, depth: usize) {
        self.read_conditions(place, object);
        self.read_fields(place);
        self.read_counts(place, object);
        for (name, value) in place.entries().filter(|(name, _)| depth < DEEPEST && *name != "conditions") {
            let named = words(name);
            if named.iter().any(|word| NO_REPORTS.contains(&word.as_str())) {
                continue;
            }
            let scope = place.scope.max(if states::is_past(&named) { Scope::Past } else { Scope::Part });
            let parts: Vec<_> = match value {
                Value::Object(_) => vec![(value, String::new())],
                Value::Array(items) => items.iter().enumerate().map(|(at, item)| (item, format!("[{at}]"))).collect(),
                _ => Vec::new(),
            };
            for (fields, index) in parts.into_iter().filter(|(fields, _)| fields.is_object()) {
                let part = Place { fields, path: place.path_of(name) + &index, scope, kind: place.kind };
                let known = self.objections.len();
                self.read_place(&part, object, depth + 1);
                self.objections[known..].iter_mut().take(1).for_each(|new| new.add_message(fields));
            }
        }
    }

    fn object_to(&mut self, scope: Scope, text: String, basis: Basis) {
        self.objections.push(Objection { scope, is_final: false, text, basis });
    }

    /// The strongest objection that nothing outweighs, with the controller's message.
    pub(crate) fn objection(self, object: &Value) -> Option<Objection> {
        let weakest = match (self.has_good_summary, self.has_good_sign) {
            (true, _) => Scope::Whole,
            (false, true) => Scope::Part,
            (false, false) => Scope::Past,
        };
        let standing = self.objections.into_iter().filter(|objection| objection.scope <= weakest);
        let mut strongest = standing.min_by_key(|objection| (!objection.is_final, objection.scope))?;
        strongest.add_message(&object["status"]);
        Some(strongest)
    }
}

impl Objection {
    /// Adds the explanation that stands among `fields`, unless there is one already.
    fn add_message(&mut self, fields: &Value) {
        if !self.text.contains(": ") {
            self.text = join(&self.text, &message_in(fields));
        }
    }
}

/// The controller's own explanation among the fields of a status.
pub(crate) fn message_in(fields: &Value) -> String {
    let ending_in = |last: &&str| {
        let mut named = fields.as_object()?.iter().filter(|(name, _)| words(name).last().is_some_and(|it| it == last));
        named.find_map(|(_, value)| value.as_str().or(value["message"].as_str()).filter(|found| !found.is_empty()))
    };
    one_line(
        ["error", "message", "msg", "reason", "description", "details"].iter().find_map(ending_in).unwrap_or_default(),
    )
}

/// Whether a status holds nothing but empty fields and zeros, as one does that a controller has only set up.
pub(crate) fn says_nothing(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(says_nothing),
        Value::Number(number) => number.as_f64().is_some_and(|number| number <= 0.0),
        other => is_blank(other),
    }
}

/// Whether the user has told the controller to leave the object alone.
pub(crate) fn is_paused(object: &Value) -> bool {
    ["suspend", "suspended", "pause", "paused"].iter().any(|name| object["spec"][name] == true)
}

/// Whether something in a manifest asks its object to rest.
pub(crate) fn asks_to_idle(manifest: &Value) -> bool {
    manifest["spec"]["replicas"] == 0
}

/// A flag's value, which may also be written as a condition's status is.
fn flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| text(value).to_ascii_lowercase().parse().ok())
}

fn is_good(phrase: &str) -> bool {
    matches!(sense(phrase), Some(Sense::Good | Sense::Done))
}
