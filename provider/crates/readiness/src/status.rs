//! A general reading of any custom resource's status. `docs/reference/readiness.md` lists the principles.
//!
//! Each part of the status gives signs, for or against. The object is ready unless a sign against it is strong enough,
//! or there is room for doubt and nothing says that it is ready.

mod columns;
mod conditions;
mod counts;
pub(crate) mod generation;
pub(crate) mod purpose;
mod rest;
mod states;
mod words;

use serde_json::Value;

pub use self::columns::Definition;
use self::purpose::Purpose;
pub(crate) use self::rest::{asks_to_idle, is_paused};
use self::words::{Sense, is_among, sense, words};
use crate::Basis;
use crate::fields::{group_and_kind, is_blank, items, join, one_line, text};

/// Follows the words for a pause that holds an object up.
pub(crate) const UNASKED: &str = "which the chart does not ask for";

/// How deep into the status the parts of an object are looked for.
const DEEPEST: usize = 4;

/// Fields whose content is no report on the object's present state.
const NO_REPORTS: &str = "spec specs template config configuration history previous prev desired target events labels \
    annotations metadata provider deprecated kopf";

/// Words that leave the name of a field or a condition about the whole object.
const WHOLE: &str = "current overall cluster printable display lifecycle health sync ready readiness app application \
    operational observed actual";

/// What a sign is about. The strongest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    /// The object itself. Nothing outweighs it.
    Whole,
    /// One of its parts. The controller's own summary outweighs it.
    Part,
    /// Something that may be over. Any good word on the whole outweighs it.
    Past,
    /// Not a fault, but a want of certainty. Only a statement that the object is ready outweighs it.
    Doubt,
}

/// A reason to think that the object is not ready.
pub(crate) struct Objection {
    scope: Scope,
    /// Whether the controller has said that it will not try again.
    pub(crate) is_final: bool,
    /// Whether something has gone wrong, where other objections are only to something absent or unfinished.
    is_fault: bool,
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
    /// Whether a state or a flag of the whole object says that it is ready.
    has_ready_state: bool,
    /// Whether a condition such as `Available`, or a full count of replicas, says that it is ready.
    has_ready_sign: bool,
    /// Whether the object or one of its parts has come further than the first steps.
    has_progress: bool,
    /// What says that the object is paused or stopped.
    idle: Option<Objection>,
    /// Whether the manifest asks for that.
    may_idle: bool,
    is_task: bool,
    /// What the object asks for, if its kind can be expected to report on that.
    pub(crate) purpose: Option<Purpose>,
}

/// A map within the status.
struct Place<'a> {
    fields: &'a Value,
    path: String,
    scope: Scope,
    /// The part of the spec that has the same path.
    spec: &'a Value,
    /// The words of the object's kind, which may qualify a field's name, as in `clusterState`.
    kind: &'a [String],
}

impl Place<'_> {
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.fields.as_object().into_iter().flatten()
    }

    fn leaves_whole(&self, qualifier: &String) -> bool {
        is_among(qualifier, WHOLE) || self.kind.contains(qualifier)
    }

    fn path_of(&self, name: &str) -> String {
        format!("{}.{}", self.path, name.replace('.', "\\."))
    }
}

impl Reading {
    pub(crate) fn of(object: &Value, definition: Option<&Definition>, may_idle: bool) -> Self {
        let kind = words(group_and_kind(object).1);
        let purpose = Purpose::of(object).filter(|it| definition.is_none_or(|known| known.may_report_on(*it)));
        let mut reading = Self { is_task: purpose::is_task(object), purpose, may_idle, ..Self::default() };
        let (fields, spec) = (&object["status"], &object["spec"]);
        let top = Place { fields, path: "status".into(), scope: Scope::Whole, spec, kind: &kind };
        if let Some(state) = top.fields.as_str() {
            reading.read_state("status", state, Scope::Whole);
        }
        reading.read_place(&top, object, 0);
        definition.inspect(|definition| reading.read_columns(definition, object));
        // A provider reports on its own calls long before the cloud has made anything.
        let is_unanswered = |it: &Purpose| *it == Purpose::CloudResource || !reading.has_progress;
        if let Some(purpose) = purpose.filter(|_| !says_nothing(fields)).filter(is_unanswered) {
            let text = format!("{}, and nothing in its status says that it is ready", purpose.describe());
            reading.object_to(Scope::Doubt, text, Basis::field("the absence of a sign of readiness"));
        }
        reading
    }

    fn read_place(&mut self, place: &Place, object: &Value, depth: usize) {
        self.read_conditions(place, object);
        self.read_fields(place);
        self.read_counts(place, object);
        for (name, value) in place.entries().filter(|(name, _)| depth < DEEPEST && *name != place.conditions_name()) {
            let named = words(name);
            if named.iter().any(|word| is_among(word, NO_REPORTS)) {
                continue;
            }
            let scope = place.scope.max(if states::is_past(&named) { Scope::Past } else { Scope::Part });
            let parts: Vec<_> = match value {
                Value::Object(_) => vec![(value, String::new())],
                Value::Array(items) => items.iter().enumerate().map(|(at, item)| (item, format!("[{at}]"))).collect(),
                _ => Vec::new(),
            };
            for (fields, index) in parts.into_iter().filter(|(it, _)| it.is_object() && !is_left_over(it, object)) {
                let path = place.path_of(name) + &index;
                if generation::is_behind(fields, items(value), object) {
                    let text = format!("waiting for the controller of {path} to see the change");
                    self.object_to(scope, text, Basis::field(&path));
                }
                let part = Place { fields, path, scope, spec: &place.spec[name], kind: place.kind };
                let known = self.objections.len();
                self.read_place(&part, object, depth + 1);
                self.objections[known..].iter_mut().take(1).for_each(|new| new.add_message(fields));
            }
        }
    }

    fn object_to(&mut self, scope: Scope, text: String, basis: Basis) {
        self.objections.push(Objection::new(scope, text, basis));
    }

    fn find_fault(&mut self, scope: Scope, text: String, basis: Basis) {
        self.objections.push(Objection { is_fault: true, ..Objection::new(scope, text, basis) });
    }

    /// Notes that the whole object is idle. `basis` should hold the test that accepts this.
    fn note_idle(&mut self, text: &str, basis: Basis) {
        self.idle.get_or_insert_with(|| Objection::new(Scope::Whole, format!("{text}, {UNASKED}"), basis));
    }

    /// Whether the status says in so many words, or by its counts, that the object is ready.
    pub(crate) fn says_ready(&self) -> bool {
        self.has_good_summary || self.has_ready_state || self.has_ready_sign
    }

    /// Whether the status says anything for or against readiness.
    pub(crate) fn speaks_of_readiness(&self) -> bool {
        self.says_ready() || self.has_good_sign || self.has_progress || self.is_idle() || !self.objections.is_empty()
    }

    /// Whether the object is paused or stopped. One that sums up that it is ready has paused only some of its work.
    pub(crate) fn is_idle(&self) -> bool {
        self.idle.is_some() && (self.may_idle || !(self.has_good_summary || self.has_ready_state))
    }

    /// The strongest objection that nothing outweighs, with the controller's message.
    pub(crate) fn objection(self, object: &Value) -> Option<Objection> {
        let (is_idle, says_ready) = (self.is_idle(), self.says_ready());
        let stands = |objection: &Objection| match objection.scope {
            // It is only natural that an idle object is not ready, or has no replicas.
            _ if is_idle && !objection.is_fault => false,
            Scope::Whole => true,
            Scope::Part => !self.has_good_summary,
            Scope::Past => !self.has_good_summary && !self.has_good_sign,
            Scope::Doubt => !says_ready,
        };
        let standing = self.objections.into_iter().filter(stands);
        let strongest = standing.min_by_key(|objection| (!objection.is_final, objection.scope));
        let mut strongest = strongest.or(self.idle.filter(|_| is_idle && !self.may_idle))?;
        strongest.add_message(&object["status"]);
        Some(strongest)
    }
}

/// Whether a part of the status is about a parent that the spec no longer names. Its controller may be gone.
fn is_left_over(part: &Value, object: &Value) -> bool {
    let (name, parents) = (&part["parentRef"]["name"], items(&object["spec"]["parentRefs"]));
    name.is_string() && !parents.is_empty() && parents.iter().all(|parent| parent["name"] != *name)
}

impl Objection {
    fn new(scope: Scope, text: String, basis: Basis) -> Self {
        Self { scope, is_final: false, is_fault: false, text, basis }
    }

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

/// A flag's value, which may also be written as a condition's status is.
fn flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| text(value).to_ascii_lowercase().parse().ok())
}

fn is_good(phrase: &str) -> bool {
    matches!(sense(phrase), Some(Sense::Good | Sense::Done))
}
