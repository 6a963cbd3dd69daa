//! Reads the JSON of a Pulumi preview. A Chart's summary is a diagnostic, and its objects are its children's inputs.

use std::collections::{BTreeMap, HashSet};

use davit_plan::model::key::Key;
use davit_plan::model::placeholder::PLACEHOLDER;
use davit_plan::model::selector::FieldPath;
use davit_plan::plan::summary::edits::UNKNOWN;
use davit_readiness::fields::{items, text};
use serde_json::Value;

use super::masking::{EARLIER_SECRET, masked};
use super::model::{Action, Failure, Fate, Line, Object, Preview, Subject, transition};
use super::{destroy, summary};

const CHART: &str = "davit:index:Chart";
const STAGE: &str = "davit:index:Stage";
/// The key by which Pulumi marks an object as a secret's envelope or another special value.
const SIGNATURE_KEY: &str = "4dabf18193072939515e22adb298388d";
const UNKNOWN_VALUE: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

/// The parts of `urn:pulumi:STACK::PROJECT::PARENT_TYPE$TYPE::NAME`.
struct Urn<'a> {
    stack: &'a str,
    project: &'a str,
    parent_token: &'a str,
    token: &'a str,
    name: &'a str,
}

impl<'a> Urn<'a> {
    fn parse(urn: &'a str) -> Self {
        let mut parts = urn.trim_start_matches("urn:pulumi:").splitn(4, "::");
        let [stack, project, types, name] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        let mut types = types.rsplit('$');
        let [token, parent_token] = std::array::from_fn(|_| types.next().unwrap_or_default());
        Self { stack, project, parent_token, token, name }
    }
}

pub fn read(digest: &Value, preview: &mut Preview) {
    let mut charts: BTreeMap<&str, Subject> = BTreeMap::new();
    let mut standalone = Subject::default();
    for step in items(&digest["steps"]) {
        let urn = Urn::parse(text(&step["urn"]));
        let fate = match text(&step["op"]) {
            "create" => Fate::Create,
            "replace" => Fate::Replace,
            "delete" if step["oldState"]["retainOnDelete"] == true => Fate::Keep,
            "delete" => Fate::Delete,
            "same" | "refresh" | "read" | "discard" | "remove-pending-replace" => continue,
            // These are the halves of a `replace`.
            op if op.ends_with("-replacement") || op.ends_with("-replaced") => continue,
            // A step of a later Pulumi must not pass for no change.
            _ => Fate::Update,
        };
        let state = if step["newState"].is_object() { &step["newState"] } else { &step["oldState"] };
        if !urn.token.starts_with("davit:") {
            let is_resource = state["custom"] != false && !urn.token.starts_with("pulumi:");
            preview.other_changes += usize::from(is_resource);
        } else if urn.token == STAGE {
            add_stage(charts.entry(text(&state["parent"])).or_default(), step, fate);
        } else if urn.parent_token == CHART && state["inputs"].get("davit").is_some() {
            add_child(charts.entry(text(&state["parent"])).or_default(), &urn, step, fate);
        } else if urn.token != CHART {
            standalone.objects.extend(standalone_objects(&urn, step, fate));
        }
    }
    let diagnostics = items(&digest["diagnostics"]);
    for diagnostic in diagnostics {
        let (chart, message) = (text(&diagnostic["urn"]), text(&diagnostic["message"]));
        let urn = Urn::parse(chart);
        if diagnostic["severity"] == "error" {
            // Only davit's own messages are known to be free of secrets. A program's may quote any of its values.
            let message =
                if urn.token.starts_with("davit:") { message.trim_start_matches("error: ").trim() } else { "" };
            preview.failures.push(Failure { resource: urn.name.into(), message: message.into() });
        } else if urn.token == CHART && summary::parse(message).is_some() {
            charts.entry(chart).or_default().summary = Some(message.into());
        }
    }
    for warning in diagnostics.iter().filter(|diagnostic| diagnostic["severity"] == "warning") {
        if let Some(subject) = charts.get_mut(text(&warning["urn"])) {
            subject.warnings.push(text(&warning["message"]).trim().into());
        }
    }
    preview.subjects.extend(charts.into_iter().map(|(urn, subject)| finished(subject, &Urn::parse(urn))));
    preview.subjects.extend((!standalone.objects.is_empty()).then_some(standalone));
}

fn finished(mut subject: Subject, urn: &Urn) -> Subject {
    subject.address = format!("{}/{}/{}", urn.project, urn.stack, urn.name);
    subject.release.get_or_insert_with(|| urn.name.into());
    // An object whose child gets another name stays in the cluster.
    let staying = subject.objects.iter().filter(|object| object.fate != Fate::Delete);
    let staying: HashSet<_> = staying.map(|object| object.key.clone()).collect();
    subject.objects.retain(|object| object.fate != Fate::Delete || !staying.contains(&object.key));
    match subject.action {
        Action::Destroy => subject.lines.extend(destroy::data_lines(&mut subject.objects, None)),
        Action::Forget => subject.objects.clear(),
        _ => {}
    }
    subject
}

fn add_stage(subject: &mut Subject, step: &Value, fate: Fate) {
    let [old, new] = inputs(step);
    let stage = if new.is_null() { &old } else { &new };
    subject.release = stage["release"].as_str().map(String::from).or(subject.release.take());
    if stage["stage"] == "begin" {
        subject.chart = transition(text(&old["chart"]), text(&new["chart"]));
        subject.action = match fate {
            Fate::Create => Action::Install,
            Fate::Delete => Action::Destroy,
            Fate::Keep => Action::Forget,
            _ => Action::Update,
        };
    }
    let hooks = ["preDeleteHooks", "postDeleteHooks"].into_iter().flat_map(|name| items(&old[name]));
    subject.lines.extend(hooks.filter(|_| fate == Fate::Delete).map(|it| Line::new('>', format!("run {}", text(it)))));
}

fn add_child(subject: &mut Subject, urn: &Urn, step: &Value, fate: Fate) {
    let [old, new] = inputs(step);
    let control = if new.is_null() { &old["davit"] } else { &new["davit"] };
    subject.release = subject.release.take().or(control["release"].as_str().map(String::from));
    let event = control["hook"].as_str().map(String::from);
    let ([old_key, new_key], manifests) = manifests(urn, step, [old, new]);
    let key = if manifests[1].is_null() { old_key } else { new_key };
    match event {
        None => subject.objects.push(Object::new(key, fate, manifests)),
        // Deleting a hook's child deletes no object.
        Some(_) if manifests[1].is_null() => {}
        Some(event) => {
            subject.lines.extend(key.runs().then(|| Line::new('>', format!("run {event}: {} {}", key.kind, key.name))));
            let is_edited = !manifests[0].is_null() && manifests[0] != manifests[1];
            subject
                .objects
                .extend(is_edited.then(|| Object { is_hook: true, ..Object::new(key, Fate::Update, manifests) }));
        }
    }
}

/// One object, or two if the resource goes from one to another.
fn standalone_objects(urn: &Urn, step: &Value, fate: Fate) -> Vec<Object> {
    let ([old_key, new_key], [before, after]) = manifests(urn, step, inputs(step));
    let removal = destroy::standalone_fate(&old_key, &before);
    match fate {
        Fate::Delete => vec![Object::new(old_key, removal, [before, after])],
        Fate::Keep => vec![Object::new(old_key, fate, [before, after])],
        Fate::Replace if old_key != new_key => vec![
            Object::new(old_key, removal, [before, Value::Null]),
            Object::new(new_key, Fate::Create, [Value::Null, after]),
        ],
        _ => vec![Object::new(new_key, fate, [before, after])],
    }
}

/// The old and the new inputs, with davit's placeholders for what is secret or not known.
fn inputs(step: &Value) -> [Value; 2] {
    ["oldState", "newState"].map(|state| plain(&step[state]["inputs"]))
}

fn plain(value: &Value) -> Value {
    match value {
        Value::Object(fields) if fields.contains_key(SIGNATURE_KEY) => PLACEHOLDER.into(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), plain(field))).collect(),
        Value::Array(items) => items.iter().map(plain).collect(),
        _ if value == "[secret]" => PLACEHOLDER.into(),
        _ if value == UNKNOWN_VALUE => UNKNOWN.into(),
        _ => value.clone(),
    }
}

fn marks_of(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), marks_of(field))).collect(),
        Value::Array(items) => items.iter().map(marks_of).collect(),
        _ => (value == PLACEHOLDER || value == EARLIER_SECRET).into(),
    }
}

fn manifests(urn: &Urn, step: &Value, mut inputs: [Value; 2]) -> ([Key; 2], [Value; 2]) {
    // All secrets look alike, so only the provider's diff tells which of them change.
    let paths = step["detailedDiff"].as_object().into_iter().flat_map(|paths| paths.keys());
    paths.filter_map(|path| FieldPath::parse(path).ok()).for_each(|path| mark_changed(&mut inputs[0], &path.0));
    for fields in inputs.iter_mut().filter_map(Value::as_object_mut) {
        fields.retain(|name, _| name != "davit" && !name.starts_with("__"));
        if let Some(Value::Object(others)) = fields.get("otherFields").cloned() {
            fields.remove("otherFields");
            fields.extend(others);
        }
    }
    let keys = inputs.each_ref().map(|manifest| {
        let known =
            |field: String, other: &str| if field.is_empty() || field.starts_with('(') { other.into() } else { field };
        let Key { kind, group, namespace, name } = Key::of(manifest);
        let kind = known(kind, urn.token.rsplit(':').next().unwrap_or_default());
        Key { kind, group, namespace: known(namespace, ""), name: known(name, urn.name) }
    });
    let may_be_secret =
        keys.iter().zip(&inputs).any(|(key, it)| !it.is_null() && ["Secret", "CustomResource"].contains(&&*key.kind));
    let marks = inputs.each_ref().map(marks_of);
    (keys, masked(inputs.each_ref(), marks.each_ref(), may_be_secret))
}

fn mark_changed(value: &mut Value, path: &[String]) {
    let next = match (value, path.first()) {
        (Value::Object(fields), Some(name)) => fields.get_mut(name),
        (Value::Array(items), Some(index)) => index.parse().ok().and_then(|index: usize| items.get_mut(index)),
        (value, _) if *value == PLACEHOLDER => return *value = EARLIER_SECRET.into(),
        _ => None,
    };
    next.into_iter().for_each(|next| mark_changed(next, &path[1..]));
}
