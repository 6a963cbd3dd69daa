//! The summary as text: what is dangerous first, and the same change of many objects on one line.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::Summary;
use super::edits::Edit;
use crate::model::key::Key;

/// How many objects a line names before it only counts them.
const MOST_NAMED: usize = 4;
/// What is deleted or replaced is named for longer.
const MOST_NAMED_AT_RISK: usize = 20;
const MOST_EDITS: usize = 7;
const MOST_REPAIRS: usize = 5;

/// Such as `Deployment web, worker; Job migrate`, or with more than `most` of them `12 objects (7 Role, 5 Service)`.
fn named(keys: &[Key], most: usize) -> String {
    let mut kinds: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    keys.iter().for_each(|key| kinds.entry(&key.kind).or_default().push(&key.name));
    let mut kinds = Vec::from_iter(kinds);
    if keys.len() <= most {
        return kinds.iter().map(|(kind, names)| format!("{kind} {}", names.join(", "))).collect::<Vec<_>>().join("; ");
    }
    kinds.sort_by_key(|(_, names)| Reverse(names.len()));
    let counts = kinds.iter().take(MOST_NAMED).map(|(kind, names)| format!("{} {kind}", names.len()));
    let counts: Vec<_> = counts.chain((kinds.len() > MOST_NAMED).then(|| "...".into())).collect();
    format!("{} objects ({})", keys.len(), counts.join(", "))
}

/// Which version of the summary is wanted.
#[derive(Clone, Copy, Default)]
pub struct Wording<'a> {
    /// Lists every edit outside CRDs, for a reader who has no other diff.
    pub is_whole: bool,
    /// Leaves out what can change from one moment to the next, and names these objects as repaired.
    pub drifted: Option<&'a [String]>,
}

impl Summary {
    /// Whether the summary has nothing to say besides its headline.
    pub fn is_empty(&self, wording: Wording) -> bool {
        self.lines(wording).is_empty()
    }

    pub fn text(&self, wording: Wording) -> String {
        let (lines, mut text) = (self.lines(wording), self.headline.clone());
        if lines.is_empty()
            || (self.cause.is_some()
                && wording.drifted.map_or(self.repaired.is_empty() && self.passing_edits.is_empty(), <[_]>::is_empty))
        {
            text += ", with no change to any object";
        }
        text.extend(self.cause.map(|cause| format!(", since {cause}")));
        text.extend(lines.iter().map(|line| format!("\n  {line}")));
        text
    }

    fn lines(&self, wording: Wording) -> Vec<String> {
        let line =
            |start: &str, keys: &[Key], most| (!keys.is_empty()).then(|| format!("{start} {}", named(keys, most)));
        let mut lines: Vec<_> = self.losses.iter().map(|loss| format!("! {loss}")).collect();
        lines.extend(
            self.undone_rollback
                .map(|to| format!("! undo the rollback to revision {to}. Make sure that its cause is mended")),
        );
        lines.extend(self.is_taken_over.then(|| "! take over the release from another resource or stack".into()));
        lines.extend((!self.renewed.is_empty()).then(|| format!("! renew {}", self.renewed.join(", "))));
        let reverted = self.reverted.join(", ");
        lines.extend(
            (!reverted.is_empty() && wording.drifted.is_none())
                .then(|| format!("! overwrite what was changed in the cluster in {reverted}")),
        );
        let mut reasons: BTreeMap<&str, Vec<Key>> = BTreeMap::new();
        self.replaced.iter().for_each(|(key, reason)| reasons.entry(reason).or_default().push(key.clone()));
        lines.extend(
            reasons.iter().map(|(reason, keys)| format!("! replace {}: {reason}", named(keys, MOST_NAMED_AT_RISK))),
        );
        let deleted: Vec<_> = self.deleted.iter().filter(|key| !key.holds_data()).cloned().collect();
        lines.extend(line("- delete", &deleted, MOST_NAMED_AT_RISK));
        lines.extend(line("= keep, though no longer in the chart:", &self.kept, MOST_NAMED));
        lines.extend(line("= take back, with the passwords that the destroy kept:", &self.taken_back, MOST_NAMED));
        lines.extend(
            self.grown.iter().filter_map(|(size, claims)| line(&format!("~ grow to {size}:"), claims, MOST_NAMED)),
        );
        let passing = self.passing_restarts.iter().filter(|_| wording.drifted.is_some());
        let doubtful: Vec<_> = self.perhaps_restarted.iter().chain(passing).cloned().collect();
        let restarted: Vec<_> = self.restarted.iter().filter(|it| !doubtful.contains(it)).cloned().collect();
        lines.extend(line("* restart the pods of", &restarted, MOST_NAMED_AT_RISK));
        lines.extend(line("* perhaps restart the pods of", &doubtful, MOST_NAMED_AT_RISK));
        lines.extend(
            line("* replace stale pods of", &self.unstuck, MOST_NAMED_AT_RISK).filter(|_| wording.drifted.is_none()),
        );
        let perhaps = if self.is_doubtful { "perhaps " } else { "" };
        for hooks in self.hooks.chunk_by(|(one, _), (next, _)| one == next) {
            // The accounts and roles that a hook's Job comes with are only counted.
            let (jobs, rest): (Vec<_>, Vec<_>) = hooks.iter().map(|(_, key)| key.clone()).partition(Key::runs);
            let shown = named(if jobs.is_empty() { &rest } else { &jobs }, MOST_NAMED);
            let more = if jobs.is_empty() || rest.is_empty() {
                String::new()
            } else {
                format!(", with {} more objects", rest.len())
            };
            lines.push(format!("> {perhaps}run {} hooks: {shown}{more}", hooks[0].0));
        }
        for hooks in self.new_hooks.chunk_by(|(one, _), (next, _)| one == next) {
            let keys: Vec<_> = hooks.iter().map(|(_, key)| key.clone()).collect();
            lines.extend(line(&format!("+ new hooks for {}:", hooks[0].0), &keys, MOST_NAMED));
        }
        lines.extend(line("+ create", &self.created, MOST_NAMED));
        match wording.drifted {
            Some(drifted) => lines.extend(drifted.iter().map(|id| format!("~ repair {id}"))),
            None => {
                let listed = self.repaired.iter().take(MOST_REPAIRS);
                lines.extend(listed.map(|(key, drift)| format!("~ repair {} {}: {drift}", key.kind, key.name)));
                let unlisted: Vec<_> = self.repaired.iter().skip(MOST_REPAIRS).map(|(key, _)| key.clone()).collect();
                lines.extend(line("~ repair", &unlisted, 0));
                let cleaned = self.cleaned.iter();
                lines.extend(cleaned.map(|(key, paths)| {
                    format!("~ remove what was added by hand to {} {}: {paths}", key.kind, key.name)
                }));
            }
        }
        lines.extend(self.edit_lines(wording.is_whole));
        let passing = self.passing_edits.iter().filter(|_| wording.drifted.is_none()).take(MOST_EDITS);
        lines.extend(passing.map(|(edit, keys)| format!("~ {}: {}", self.subject(keys), edit.text)));
        if !self.unknown.is_empty() {
            let outcome = if self.is_doubtful { ", so there may be no new revision" } else { "" };
            lines.push(format!("? known only on apply: {}{outcome}", self.unknown.join(", ")));
        }
        lines
    }

    /// What a hook does comes first. Labels say little, and one release can change hundreds of fields in its CRDs.
    fn sorted_edits(&self) -> Vec<(&Edit, &Vec<Key>)> {
        let mut edits: Vec<_> = self.edits.iter().collect();
        edits.sort_by_cached_key(|(edit, keys)| {
            (keys.iter().all(Key::is_crd), edit.is_of_label, !self.is_of_hook(keys), Reverse(keys.len()))
        });
        edits
    }

    fn is_of_hook(&self, keys: &[Key]) -> bool {
        keys.iter().any(|key| self.edited_hooks.contains(key))
    }

    fn subject(&self, keys: &[Key]) -> String {
        match keys.len() {
            3.. => format!("{} objects", keys.len()),
            _ if keys.iter().all(|key| self.edited_hooks.contains(key)) => format!("hook {}", named(keys, 2)),
            _ => named(keys, 2),
        }
    }

    fn edit_lines(&self, is_whole: bool) -> Vec<String> {
        let (edits, mut lines) = (self.sorted_edits(), Vec::new());
        let is_needed = |(edit, keys): &&(&Edit, &Vec<Key>)| {
            (is_whole && !keys.iter().all(Key::is_crd)) || (!edit.is_of_label && self.is_of_hook(keys))
        };
        let most = edits.iter().take_while(is_needed).count().max(MOST_EDITS);
        let (shown, rest) = edits.split_at(if edits.len() > most + 1 { most } else { edits.len() });
        for (edit, keys) in shown {
            lines.push(format!("~ {}: {}", self.subject(keys), edit.text));
            lines.extend(edit.lines.iter().map(|changed| format!("    {changed}")));
        }
        let others = Vec::from_iter(BTreeSet::from_iter(rest.iter().flat_map(|(_, keys)| keys.iter().cloned())));
        lines.extend(
            (!rest.is_empty()).then(|| format!("~ {} more changes in {}", rest.len(), named(&others, MOST_NAMED))),
        );
        lines
    }

    /// The edits of a CRD are many, and its entry in `updated` tells a policy as much.
    pub(super) fn edit_texts(&self) -> Vec<String> {
        let edits = self.sorted_edits().into_iter().filter(|(_, keys)| !keys.iter().all(Key::is_crd));
        let text = |(edit, keys): (&Edit, &Vec<Key>)| {
            [format!("{}: {}", self.subject(keys), edit.text)]
                .into_iter()
                .chain(edit.lines.clone())
                .collect::<Vec<_>>()
                .join(" ")
        };
        edits.map(text).collect()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text(Wording::default()))
    }
}
