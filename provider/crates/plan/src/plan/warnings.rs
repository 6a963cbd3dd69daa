//! What a reviewer has to know about a plan beyond its diff.

use crate::model::action::Action;
use crate::model::claims;
use crate::model::input::Input;
use crate::model::keep::KeepReason;
use crate::model::key::Key;
use crate::model::managers;
use crate::model::replicas::{self, Scaling};
use crate::model::revision::scrubber;
use crate::model::selector::path_text;
use crate::model::snapshot::{Live, Snapshot};
use crate::plan::change::Change;
use crate::plan::passwords::changed_passwords;
use crate::plan::stale_pods;
use crate::plan::steps::{Fate, Plan, Removal};

/// One line for each loss of data, each replacement of an object or a pod, and each object that is kept for the first time.
pub fn warnings(plan: &Plan, snapshot: &Snapshot) -> Vec<String> {
    let mut lines: Vec<_> = plan.removals.iter().filter_map(|removal| about_removal(removal, plan.action)).collect();
    let secrets = (plan.action == Action::Rollback).then(|| scrubber(&snapshot.history.revisions(), &[]));
    for (object, planned) in plan.revision.sent_objects().zip(&plan.objects) {
        let title = || object.public_key(&snapshot.digest_key).title();
        match (&planned.change, &planned.before) {
            (Change::Replace(replacement), Some(_)) => {
                lines.push(format!("{} will be replaced: {}", title(), replacement.reason));
            }
            (Change::LeftAlone, Some(live)) if matches!(plan.action, Action::Install | Action::Upgrade) => {
                let holder = snapshot.claimant().holder(live);
                lines.push(format!("{} is left alone, as it belongs to {}", title(), holder.describe()));
            }
            _ => {}
        }
        lines.extend(planned.unrestored.iter().map(|reason| format!("{} was not restored: {reason}", title())));
        let is_resized = |live: &&Live| !claims::have_same_templates(live, &object.manifest.value);
        if planned.before.as_ref().filter(is_resized).is_some()
            && !snapshot.dependents.listed.contains_key(&object.key.namespace)
        {
            lines.push(format!("the claims of {} keep their size, as davit may not list them", title()));
        }
        lines.extend(planned.losses.iter().map(|loss| format!("the change of {} will {}", title(), loss.describe())));
        if let Some((secrets, live)) = secrets.as_ref().zip(planned.before.as_ref()).filter(|_| planned.change.writes())
        {
            let fields = changed_passwords(object, live, &planned.options.tolerance, secrets).into_iter();
            let paths = fields.map(|field| path_text(&object.manifest.value, field));
            lines.extend(
                paths.map(|path| format!("! the rollback restores the given password in {path} of {}", title())),
            );
        }
        if !planned.options.stale_pods.is_empty() {
            lines.extend(stale_pods::describe(&title(), &planned.options.stale_pods));
        }
        let (manifest, scaling) = (&object.manifest.value, planned.options.tolerance.scaling);
        if let Some(live) = planned
            .before
            .as_ref()
            .filter(|live| scaling == Scaling::Reset && replicas::is_due(manifest, live, scaling))
        {
            let was_scaled = managers::field_sets(live).iter().any(|(manager, _)| manager.scales);
            let (running, count) = (&live["spec"]["replicas"], manifest["spec"]["replicas"].as_i64().unwrap_or(1));
            lines.extend(
                was_scaled.then(|| format!("{} will go from {running} replicas to the chart's {count}", title())),
            );
        }
    }
    for turn in plan.due_hooks().filter(|turn| turn.before.is_some()) {
        if turn.renews.as_ref().is_some_and(|permit| permit.loses_data()) {
            let (title, event) = (plan.hook_object(turn).public_key(&snapshot.digest_key).title(), turn.event);
            lines.push(format!("{title} will be deleted with its data, by the delete policy of its {event} hook"));
        }
    }
    lines.extend(plan.keeps_data.then(|| {
        let asks_to_stay = plan.removals.iter().any(|removal| removal.listed_as() == Some(&KeepReason::ResourcePolicy));
        let first = if asks_to_stay { ", use kubectl for what has helm.sh/resource-policy, and then" } else { "" };
        format!(
            "release {} leaves data behind, with its passwords. The next install of this chart and name takes both \
             back. To delete them instead{first}: {} --delete-data",
            plan.release,
            plan.release.uninstall_command()
        )
    }));
    lines
}

fn about_removal(removal: &Removal, action: Action) -> Option<String> {
    let Removal { key, public_key, fate, before, .. } = removal;
    let title = public_key.title();
    match fate {
        _ if before.is_none() => None,
        Fate::Delete(permit) if !permit.claims().is_empty() => {
            let claims: Vec<_> = permit.claims().iter().map(Key::title).collect();
            Some(format!("{title} will be deleted, and with it {}", claims.join(", ")))
        }
        Fate::Delete(permit) if permit.loses_data() => Some(format!("{title} will be deleted with its data")),
        Fate::Delete(permit) if permit.sets_off_finalizer() => {
            Some(format!("{title} will be deleted, with whatever its operator keeps for it"))
        }
        // Every destroy leaves these, and the manual says so.
        Fate::Keep { reason: KeepReason::Crd | KeepReason::ResourcePolicy, .. }
            if action == Action::Destroy && !key.is_claim() =>
        {
            None
        }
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
