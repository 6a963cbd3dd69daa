//! The summary as text: what is dangerous first, and the same change of many objects on one line.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use super::Summary;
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

impl Summary {
    fn lines(&self) -> Vec<String> {
        let line =
            |start: &str, keys: &[Key], most| (!keys.is_empty()).then(|| format!("{start} {}", named(keys, most)));
        let mut lines: Vec<_> = self.losses.iter().map(|loss| format!("! {loss}")).collect();
        lines.extend((!self.renewed.is_empty()).then(|| format!("! renew {}", self.renewed.join(", "))));
        let reverted = self.reverted.join(", ");
        lines.extend(
            (!reverted.is_empty()).then(|| format!("! overwrite what was changed in the cluster in {reverted}")),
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
        lines.extend(line("* restart the pods of", &self.restarted, MOST_NAMED_AT_RISK));
        lines.extend(line("* replace stale pods of", &self.unstuck, MOST_NAMED_AT_RISK));
        for hooks in self.hooks.chunk_by(|(one, _), (next, _)| one == next) {
            // The accounts and roles that a hook's Job comes with are only counted.
            let (jobs, rest): (Vec<_>, Vec<_>) = hooks.iter().map(|(_, key)| key.clone()).partition(Key::runs);
            let shown = named(if jobs.is_empty() { &rest } else { &jobs }, MOST_NAMED);
            let more = if jobs.is_empty() || rest.is_empty() {
                String::new()
            } else {
                format!(", with {} more objects", rest.len())
            };
            lines.push(format!("> run {} hooks: {shown}{more}", hooks[0].0));
        }
        lines.extend(line("+ create", &self.created, MOST_NAMED));
        lines.extend(
            self.repaired
                .iter()
                .take(MOST_REPAIRS)
                .map(|(key, drift)| format!("~ repair {} {}: {drift}", key.kind, key.name)),
        );
        let unlisted: Vec<_> = self.repaired.iter().skip(MOST_REPAIRS).map(|(key, _)| key.clone()).collect();
        lines.extend(line("~ repair", &unlisted, 0));

        let mut edits: Vec<_> = self.edits.iter().collect();
        // One release can change hundreds of fields in its CRDs.
        edits.sort_by_key(|(edit, keys)| (keys.iter().all(Key::is_crd), edit.is_of_label, Reverse(keys.len())));
        let (shown, rest) = edits.split_at(if edits.len() > MOST_EDITS + 1 { MOST_EDITS } else { edits.len() });
        for (edit, keys) in shown {
            let subject = if keys.len() > 2 { format!("{} objects", keys.len()) } else { named(keys, 2) };
            lines.push(format!("~ {subject}: {}", edit.text));
            lines.extend(edit.lines.iter().map(|changed| format!("    {changed}")));
        }
        let mut others: Vec<_> = rest.iter().flat_map(|(_, keys)| keys.iter().cloned()).collect();
        others.sort();
        others.dedup();
        lines.extend(line(&format!("~ {} more changes in", rest.len()), &others, MOST_NAMED));
        lines
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.lines();
        write!(f, "{}{}", self.headline, if lines.is_empty() { ", with no change to any object" } else { "" })?;
        lines.iter().try_for_each(|line| write!(f, "\n  {line}"))
    }
}
