//! What a reviewer has to know about a plan beyond its diff.

use crate::model::action::{Action, Change};
use crate::model::input::Input;
use crate::model::keep::KeepReason;
use crate::model::key::Key;
use crate::model::snapshot::Snapshot;
use crate::plan::steps::{Fate, Plan, Removal};

/// One line for each loss of data, each replacement, and each object that is kept for the first time.
pub fn warnings(plan: &Plan, snapshot: &Snapshot) -> Vec<String> {
    let mut lines: Vec<_> = plan.removals.iter().filter_map(|removal| about_removal(removal, plan.action)).collect();
    for (object, planned) in plan.revision.sent_objects().zip(&plan.objects) {
        let title = || object.public_key(&snapshot.digest_key).title();
        match (&planned.change, &planned.before) {
            (Change::Replace(replacement), Some(_)) => {
                lines.push(format!("{} will be replaced: {}", title(), replacement.reason));
            }
            (Change::Foreign, Some(live)) if matches!(plan.action, Action::Install | Action::Upgrade) => {
                let holder = snapshot.claimant().holder(live);
                lines.push(format!("{} is left alone, as it belongs to {}", title(), holder.describe()));
            }
            _ => {}
        }
    }
    for (event, step) in plan.due_hooks().filter(|(_, step)| step.is_renewed) {
        let object = plan.hook_object(step);
        let holds_data = |live: &_| object.key.holds_data() || !snapshot.dependents.claims_of(live).is_empty();
        if step.before.as_deref().is_some_and(holds_data) {
            let title = object.public_key(&snapshot.digest_key).title();
            lines.push(format!("{title} will be deleted with its data, by the delete policy of its {event} hook"));
        }
    }
    lines
}

fn about_removal(removal: &Removal, action: Action) -> Option<String> {
    let Removal { key, public_key, fate, before, .. } = removal;
    let title = public_key.title();
    match fate {
        _ if before.is_none() => None,
        Fate::Delete { claims } if !claims.is_empty() => {
            let claims: Vec<_> = claims.iter().map(Key::title).collect();
            Some(format!("{title} will be deleted, and with it {}", claims.join(", ")))
        }
        Fate::Delete { .. } if key.holds_data() => Some(format!("{title} will be deleted with its data")),
        // Every destroy leaves these, and the manual says so.
        Fate::Keep { reason: KeepReason::Crd | KeepReason::ResourcePolicy, .. } if action == Action::Destroy => None,
        Fate::Keep { reason, .. } if action == Action::Destroy => Some(format!("{title} is kept, as {reason}")),
        Fate::Keep { reason, is_news: true } => {
            let way_out = match reason.consent() {
                Some(input @ Input::DeleteData) => {
                    format!(". To delete it, add \"{}/{}\" to `{input}`", key.kind, public_key.name)
                }
                Some(input) => format!(". To delete it, set `{input}`"),
                None => String::new(),
            };
            Some(format!("{title} is no longer in the chart and is kept, as {reason}{way_out}"))
        }
        _ => None,
    }
}
