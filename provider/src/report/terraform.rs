//! Reads the JSON of a saved Terraform or OpenTofu plan.
//!
//! It holds sensitive inputs in the clear. So of a chart only computed attributes are shown, which the provider has masked.

use std::collections::{BTreeSet, HashSet};

use davit_plan::model::key::{Key, annotation};
use davit_plan::model::selector::Selector;
use davit_plan::plan::change::DELETE_DATA;
use davit_plan::plan::summary::edits::UNKNOWN;
use davit_readiness::fields::{items, text};
use serde_json::Value;

use super::destroy::{self, Consent};
use super::masking::{marks_any, masked, masked_alike};
use super::model::{Action, Failure, Fate, Line, Object, Preview, Subject, transition};

pub fn read(plan: &Value, preview: &mut Preview) {
    preview.failures.extend((plan["errored"] == true).then(Failure::default));
    let mut standalone = Subject::default();
    for resource in items(&plan["resource_changes"]).iter().filter(|resource| resource["mode"] != "data") {
        let (change, address) = (&resource["change"], text(&resource["address"]));
        let has = |action: &str| items(&change["actions"]).iter().any(|it| it == action);
        // The attributes of an unchanged resource describe its last change.
        if !["create", "update", "delete", "forget"].into_iter().any(has) {
            continue;
        }
        match text(&resource["type"]) {
            "davit_chart" => {
                let subject = |action, side: &str| Subject {
                    release: Some(change[side]["id"].as_str().unwrap_or(address).into()),
                    address: address.into(),
                    action,
                    chart: text(&change[side]["chart_version"]).into(),
                    ..Subject::default()
                };
                if has("delete") {
                    let action = if has("create") { Action::Replace } else { Action::Destroy };
                    preview.subjects.push(destroyed(subject(action, "before"), &change["before"]));
                }
                preview.subjects.extend(has("forget").then(|| subject(Action::Forget, "before")));
                if has("create") {
                    preview.subjects.push(applied(subject(Action::Install, "after"), &Value::Null, change));
                } else if has("update") {
                    preview.subjects.push(applied(subject(Action::Update, "after"), &change["before"], change));
                }
            }
            "davit_object" => standalone.objects.extend(standalone_objects(address, change, has)),
            _ => preview.other_changes += 1,
        }
    }
    standalone.lines = standalone.objects.iter().filter_map(data_at_risk).collect();
    preview.subjects.extend((!standalone.objects.is_empty()).then_some(standalone));
}

/// The plan shows an update even where the provider replaces a standalone object for an immutable field.
fn data_at_risk(Object { key, fate, before, after, .. }: &Object) -> Option<Line> {
    let is_edited = *fate == Fate::Update && before["spec"] != after["spec"];
    let text = format!("lose the data of {} if it cannot change in place, as {DELETE_DATA} allows", key.title());
    (is_edited && annotation(after, DELETE_DATA) == Some("true")).then(|| Line::new('!', text))
}

fn names(map: &Value) -> impl Iterator<Item = &str> {
    map.as_object().into_iter().flat_map(|fields| fields.keys().map(String::as_str))
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    items(list).iter().filter_map(Value::as_str)
}

fn key_of(id: &str) -> Key {
    Key::try_from(id.to_owned()).unwrap_or_else(|_| Key::new("", "object", "", id))
}

/// An entry of `resources` or `hook_manifests`, or null if it is only a digest.
fn manifest_of(entry: &Value) -> Value {
    serde_json::from_str(text(entry)).ok().filter(Value::is_object).unwrap_or_default()
}

fn destroyed(mut subject: Subject, before: &Value) -> Subject {
    let object = |id| Object::new(key_of(id), Fate::Delete, [manifest_of(&before["resources"][id]), Value::Null]);
    subject.objects = names(&before["resources"]).map(object).collect();
    let selectors = texts(&before["delete_data"]).filter_map(|it| Selector::parse(it).ok()).collect();
    let consent = Consent { selectors, crds: before["delete_crds"] == true };
    subject.lines = destroy::data_lines(&mut subject.objects, Some(&consent));
    for id in names(&before["hook_manifests"]).filter(|_| before["skip_hooks"] != true) {
        let (hook, key) = (manifest_of(&before["hook_manifests"][id]), key_of(id));
        let events = annotation(&hook, "helm.sh/hook").unwrap_or_default().split(',').map(str::trim);
        let events = events.filter(|event| key.runs() && event.ends_with("-delete"));
        subject.lines.extend(events.map(|event| Line::new('>', format!("run {event}: {} {}", key.kind, key.name))));
    }
    subject
}

fn applied(mut subject: Subject, before: &Value, change: &Value) -> Subject {
    let (after, unknown) = (&change["after"], &change["after_unknown"]);
    subject.chart = transition(text(&before["chart_version"]), &subject.chart);
    subject.summary = after["summary"].as_str().filter(|text| !text.is_empty()).map(String::from);
    let differs = |name: &str| marks_any(&unknown[name]) || before[name] != after[name];
    let has_work =
        subject.summary.is_some() || unknown["summary"] == true || differs("resources") || differs("revision");
    if !has_work && subject.action == Action::Update {
        return Subject { action: Action::Configure, ..subject };
    }
    subject.objects = objects(before, after, unknown);
    let hooks = names(&after["hook_manifests"]).filter_map(|id| {
        let sides = [before, after].map(|side| &side["hook_manifests"][id]);
        let is_edited = sides.iter().all(|side| side.is_string()) && sides[0] != sides[1];
        is_edited.then(|| Object {
            is_hook: true,
            ..Object::new(key_of(id), Fate::Update, masked_alike(sides.map(manifest_of)))
        })
    });
    subject.objects.extend(hooks);

    let changes = &after["changes"];
    subject.lines.extend(texts(&changes["renewed"]).map(|field| Line::new('!', format!("renew {field}"))));
    // The accounts and roles that a hook's Job comes with are left out, as in a summary.
    let runs = |hook: &&str| hook.contains(": Job ") || hook.contains(": Pod ");
    let has_jobs = texts(&after["hooks"]).any(|hook| runs(&hook));
    let hooks = texts(&after["hooks"]).filter(|hook| !has_jobs || runs(hook));
    subject.lines.extend(hooks.map(|hook| Line::new('>', format!("run {hook}"))));
    subject
        .lines
        .extend(texts(&changes["repaired"]).map(|id| Line::new('~', format!("repair {}", key_of(id).title()))));
    let is_open =
        |name: &str| !before.is_null() && (unknown["changes"] == true || marks_any(&unknown["changes"][name]));
    let open = [
        (unknown["resources"] == true, "which objects there are and what they hold"),
        (is_open("deleted"), "what is deleted"),
        (is_open("replaced") && !after["replacements"].is_array(), "what is replaced"),
        (is_open("renewed"), "which passwords change"),
        (marks_any(&unknown["hooks"]), "which hooks run"),
    ];
    let open: Vec<_> = open.into_iter().filter_map(|(is_open, what)| is_open.then_some(what)).collect();
    subject
        .lines
        .extend((!open.is_empty()).then(|| Line::new('?', format!("known only on apply: {}", open.join(", ")))));
    subject
}

fn objects(before: &Value, after: &Value, unknown: &Value) -> Vec<Object> {
    let (old, new, unknown, changes) =
        (&before["resources"], &after["resources"], &unknown["resources"], &after["changes"]);
    let deleted: HashSet<_> = texts(&changes["deleted"]).collect();
    let kept: HashSet<_> = texts(&changes["kept"]).collect();
    let replaced: HashSet<_> = texts(&changes["replaced"]).chain(texts(&after["replacements"])).collect();
    let ids: BTreeSet<_> = [old, new, unknown].into_iter().flat_map(names).chain(deleted.iter().copied()).collect();
    let objects = ids.into_iter().filter_map(|id| {
        let key = key_of(id);
        let fate = match (&old[id], &new[id]) {
            _ if deleted.contains(id) => Fate::Delete,
            _ if kept.contains(id) => Fate::Keep,
            _ if replaced.contains(id) => Fate::Replace,
            _ if *unknown == true => return None,
            (Value::Null, _) => Fate::Create,
            _ if unknown[id] == true => Fate::Unknown,
            (_, Value::Null) if changes["deleted"].is_array() => Fate::Keep,
            (_, Value::Null) => Fate::Delete,
            (old, new) if old == new => return None,
            _ => Fate::Update,
        };
        Some(Object::new(key, fate, masked_alike([&old[id], &new[id]].map(manifest_of))))
    });
    objects.collect()
}

/// One object, or two if the resource goes from one to another.
fn standalone_objects(address: &str, change: &Value, has: impl Fn(&str) -> bool) -> Vec<Object> {
    let sides = [&change["before"], &change["after"]];
    let mut real = sides.map(|side| match &side["manifest"] {
        Value::String(text) => davit_yaml::to_json(text).ok().filter(Value::is_object).unwrap_or_default(),
        object => object.clone(),
    });
    fill_unknown(&mut real[1], &change["after_unknown"]["manifest"]);
    let marks = ["before_sensitive", "after_sensitive"].map(|name| &change[name]);
    let marks = marks.map(|marks| if marks.is_boolean() { marks } else { &marks["manifest"] });
    let keys = [0, 1].map(|at| sides[at]["id"].as_str().map_or_else(|| Key::of(&real[at]), key_of));
    let may_be_secret = keys.iter().any(|key| key.kind == "Secret") || real[1]["kind"] == UNKNOWN;
    let shown = masked([&real[0], &real[1]], marks, may_be_secret);
    let is_other = match sides[1]["id"].is_string() {
        true => keys[0] != keys[1],
        false => has("delete") && Key::of(&real[0]) != keys[1],
    };
    let removal = if has("forget") { Fate::Keep } else { destroy::standalone_fate(&keys[0], &real[0]) };

    // The id repeats the name, and so is as secret as that is.
    let [old_key, new_key] = [0, 1].map(|at| {
        let (metadata, key) = (&shown[at]["metadata"], keys[at].clone());
        let is_named = metadata["name"].is_string() && metadata["name"] != UNKNOWN;
        let is_hidden = ["name", "namespace"].iter().any(|field| text(&metadata[field]).starts_with("(sensitive"));
        let is_kind_hidden = key.kind.is_empty() || (!sides[at]["id"].is_string() && shown[at]["kind"] != *key.kind);
        let key = if is_kind_hidden { Key { kind: "object".into(), ..key } } else { key };
        if is_named && !is_hidden { key } else { Key { namespace: String::new(), name: address.into(), ..key } }
    });
    let [before, after] = shown;
    if !(has("create") || has("update")) {
        vec![Object::new(old_key, removal, [before, Value::Null])]
    } else if sides[0].is_null() {
        vec![Object::new(new_key, Fate::Create, [Value::Null, after])]
    } else if is_other || has("forget") || (has("delete") && removal == Fate::Keep) {
        vec![
            Object::new(old_key, removal, [before, Value::Null]),
            Object::new(new_key, Fate::Create, [Value::Null, after]),
        ]
    } else {
        let is_unknown = real[1] == UNKNOWN;
        let fate = match has("delete") {
            true => Fate::Replace,
            false if is_unknown => Fate::Unknown,
            false => Fate::Update,
        };
        let after = if is_unknown { Value::Null } else { after };
        vec![Object::new(old_key, fate, [before, after])]
    }
}

/// The JSON leaves out what is not known, and that would read as removed.
fn fill_unknown(value: &mut Value, unknown: &Value) {
    match (value, unknown) {
        (value, Value::Bool(true)) => *value = UNKNOWN.into(),
        (Value::Object(fields), Value::Object(unknown)) => {
            for (name, unknown) in unknown {
                fill_unknown(fields.entry(name).or_insert(Value::Null), unknown);
            }
        }
        (Value::Array(items), Value::Array(unknown)) => {
            items.iter_mut().zip(unknown).for_each(|(item, unknown)| fill_unknown(item, unknown));
        }
        _ => {}
    }
}
