//! What the report says of one release, as plain text: its dangers, its row of the table and its details.

use std::collections::{HashMap, HashSet};

use super::lines::Objects;
use super::model::{Action, Fate, Line, Subject, counted};
use super::{images, summary};

/// The order in which dangers are listed, and in which they get room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Danger {
    Data,
    Release,
    Password,
    Replacement,
    Deletion,
}

#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// `None` for the standalone objects.
    pub name: Option<String>,
    pub action: String,
    pub chart: String,
    pub images: Vec<String>,
    pub restarts: Vec<String>,
    pub hooks: Vec<String>,
    pub dangers: Vec<(Danger, String)>,
    /// What is kept, not known or a risk.
    pub notes: Vec<String>,
    /// Such as `2 created, 1 deleted`, in davit's own words.
    pub counts: String,
    pub details: Vec<Line>,
}

pub fn all(subjects: &[Subject]) -> Vec<Entry> {
    let mut entries: Vec<_> = subjects.iter().map(entry).collect();
    // Two clusters can each have a release of one name.
    let mut addresses: HashMap<_, HashSet<_>> = HashMap::new();
    for (entry, subject) in entries.iter().zip(subjects) {
        addresses.entry(entry.name.clone()).or_default().insert(&subject.address);
    }
    for (entry, subject) in entries.iter_mut().zip(subjects) {
        if addresses.get(&entry.name).is_some_and(|addresses| addresses.len() > 1) {
            entry.name = entry.name.take().map(|name| format!("{name} ({})", subject.address));
        }
    }
    entries
}

fn entry(subject: &Subject) -> Entry {
    let objects = Objects::of(subject);
    let mut entry = Entry { name: subject.release.clone(), chart: subject.chart.clone(), ..Entry::default() };
    let mut lines = match subject.summary.as_deref().and_then(summary::parse) {
        Some(summary) => {
            entry.name = Some(summary.release.into());
            (entry.action, entry.chart) = (summary.action.into(), summary.chart.into());
            // The headline may go on to say why there is a new revision.
            let remark = summary.lines.first().filter(|line| line.mark == '#');
            entry.action.extend(remark.map(|line| format!(", {}", line.text)));
            let mut lines = completed(summary.lines, &objects);
            lines.extend(objects.edit_lines());
            lines.extend(subject.warnings.iter().map(|warning| wrapped('#', warning)));
            lines
        }
        None => {
            entry.action = if subject.release.is_some() { action(subject).into() } else { counts(subject, &objects) };
            derived(subject, &objects)
        }
    };
    lines.sort_by_key(|line| "!-=?*>+~".find(line.mark).unwrap_or(usize::MAX));

    let is_destroyed = matches!(subject.action, Action::Destroy | Action::Replace);
    if is_destroyed {
        let then = if subject.action == Action::Replace { ", to replace it" } else { "" };
        let count = counted(objects.with(Fate::Delete).count(), "object");
        entry.dangers.push((Danger::Release, format!("destroy the release and delete {count}{then}")));
    }
    for line in &lines {
        let without = |start| line.joined().trim_start_matches(start).to_owned();
        match line.mark {
            '!' => entry.dangers.push((danger(&line.text), line.joined())),
            '-' if !is_destroyed => entry.dangers.push((Danger::Deletion, line.joined())),
            '=' | '?' => entry.notes.push(line.joined()),
            '*' => entry.restarts.push(without("restart the pods of ")),
            '>' if line.text.trim_start_matches("perhaps ").starts_with("run ") => entry.hooks.push(hook(&line.text)),
            _ => {}
        }
    }
    Entry { images: images::of(&subject.objects, &lines), counts: counts(subject, &objects), details: lines, ..entry }
}

fn action(subject: &Subject) -> &'static str {
    match subject.action {
        Action::Install => "install",
        Action::Update => "update",
        Action::Configure => "change settings, and no object",
        Action::Destroy => "destroy",
        Action::Replace => "destroy, to replace it",
        Action::Forget => "forget, and leave in the cluster",
    }
}

fn wrapped(mark: char, text: &str) -> Line {
    let mut rows = text.lines();
    Line { mark, text: rows.next().unwrap_or_default().into(), continuation: rows.map(String::from).collect() }
}

/// A summary's lines with names where it only counts, and without the edits that the objects tell as well.
fn completed(mut lines: Vec<Line>, objects: &Objects) -> Vec<Line> {
    let known: HashSet<_> = objects.edits.keys().map(|edit| edit.text.as_str()).collect();
    let is_complete = objects.opaque.is_empty() && objects.with(Fate::Unknown).next().is_none() && !known.is_empty();
    lines.retain(|line| {
        let is_repeated = line.text.split_once(": ").is_some_and(|(_, edit)| known.contains(edit));
        line.mark != '~' || !(is_repeated || (is_complete && line.text.contains(" more changes in ")))
    });
    for (start, fate) in [("delete ", Fate::Delete), ("replace ", Fate::Replace), ("create ", Fate::Create)] {
        let only_counts = |line: &&mut Line| {
            let rest = line.text.strip_prefix(start).filter(|_| line.continuation.is_empty());
            rest.and_then(|rest| rest.split_once(" objects (")).is_some_and(|(count, _)| count.parse::<usize>().is_ok())
        };
        if let Some(line) = lines.iter_mut().find(only_counts) {
            line.continuation = objects.names(&objects.keys(fate));
        }
    }
    lines
}

fn derived(subject: &Subject, objects: &Objects) -> Vec<Line> {
    let mut lines = subject.lines.clone();
    lines.extend(objects.consequences(&subject.lines));
    lines.extend(objects.line('+', "create", &objects.keys(Fate::Create)));
    lines.extend(objects.edit_lines());
    lines.extend(objects.line('~', "change, in fields that are not shown:", &objects.opaque));
    // Without a summary, a warning is all that tells why.
    lines.extend(subject.warnings.iter().map(|warning| wrapped('?', warning)));
    lines
}

fn danger(text: &str) -> Danger {
    match text.split(' ').next() {
        Some("renew" | "overwrite" | "change" | "perhaps") => Danger::Password,
        Some("take") => Danger::Release,
        Some("replace") if !text.contains("lose its data") => Danger::Replacement,
        _ => Danger::Data,
    }
}

/// `run pre-upgrade hooks: Job migrate, with 5 more objects` as `pre-upgrade: Job migrate`.
fn hook(text: &str) -> String {
    text.split_once(", with ").map_or(text, |(jobs, _)| jobs).replacen("run ", "", 1).replacen(" hooks:", ":", 1)
}

fn counts(subject: &Subject, objects: &Objects) -> String {
    let fates = [
        (Fate::Create, "created"),
        (Fate::Update, "changed"),
        (Fate::Unknown, "not known yet"),
        (Fate::Replace, "replaced"),
        (Fate::Delete, "deleted"),
        (Fate::Keep, "kept"),
    ];
    // A digest leaves the labels out, so it does not tell how many objects change.
    let is_countable = |fate| fate != Fate::Update || subject.release.is_none() || objects.opaque.is_empty();
    let counts = fates
        .into_iter()
        .filter(|(fate, _)| is_countable(*fate))
        .map(|(fate, word)| (objects.with(fate).count(), word));
    let counts = counts.filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}"));
    let warnings = (!subject.warnings.is_empty()).then(|| counted(subject.warnings.len(), "warning"));
    counts.chain(warnings).collect::<Vec<_>>().join(", ")
}
