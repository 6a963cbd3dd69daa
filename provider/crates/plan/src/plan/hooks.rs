//! Plans each due hook: when it may start, and what is deleted before and after it.

use std::collections::HashSet;

use davit_chart::{DeletePolicy, Event};
use davit_schema::PostHooks;

use crate::model::error::{Error, Result};
use crate::model::kinds::Group;
use crate::model::revision::{HookObject, Revision};
use crate::model::snapshot::Snapshot;
use crate::model::spec::Spec;
use crate::plan::change::{ChangeRules, Subject};
use crate::plan::deletion::Cause;
use crate::plan::steps::{HookStart, HookStep, Phase, Work};

/// Fills in what each due hook of `phases` deletes. Returns a fault for each whose name another owner holds.
pub fn plan_deletions(
    phases: &mut [Phase],
    revision: &Revision,
    rules: &ChangeRules,
    snapshot: &Snapshot,
) -> Vec<Error> {
    let ordinary: HashSet<_> = revision.objects.iter().map(|object| &object.key).collect();
    let mut faults = Vec::new();
    for (event, step) in due_steps(phases) {
        let hook = &revision.hooks[step.index];
        let (key, live) = (&hook.object.key, snapshot.live(&hook.object.key));
        let subject = Subject {
            is_in_helms_record: snapshot.is_in_helms_record(key),
            guard: snapshot.entry(key).and_then(|entry| entry.guard).unwrap_or_default(),
            ..Subject::new(&hook.object, live)
        };
        // A CRD that is another's is left alone when its turn comes.
        let rival = live.filter(|_| !key.is_crd()).and_then(|live| rules.rival(&subject, live));
        faults.extend(rival.map(|holder| holder.refusal(key)));

        let made = rules.claimant.stamp(&hook.object.manifest.value, "");
        // No policy of a hook reaches an object that the chart also holds as an ordinary one.
        let is_ordinary = event != Event::PostDelete && ordinary.contains(key);
        let allows = |live, cause| rules.reason_to_keep(&subject, live, cause, &snapshot.dependents).is_none();
        let by_policy = |live, is_named| !is_ordinary && allows(live, Cause::HookPolicy { is_named });
        let old = live.unwrap_or(&made);
        step.before = snapshot.live.get(key).cloned();
        step.is_renewed = match key.runs() {
            true => allows(old, Cause::Rerun),
            false if hook.names_policy(DeletePolicy::BeforeHookCreation) => by_policy(old, true),
            // What a failed run left of a hook that goes on success is in the way just as much.
            false => {
                (!hook.hook.names_a_policy || hook.names_policy(DeletePolicy::HookSucceeded)) && by_policy(old, false)
            }
        };
        // A hook that is applied over an object does not make that object its own to delete.
        let after = if step.is_renewed { &made } else { old };
        step.is_deleted_on_success = hook.names_policy(DeletePolicy::HookSucceeded) && by_policy(after, true);
        step.is_deleted_on_failure = hook.names_policy(DeletePolicy::HookFailed) && by_policy(after, true);
    }
    faults
}

/// Fills in when each due post hook of `phases` may start.
pub fn plan_starts(phases: &mut [Phase], revision: &Revision, spec: &Spec, snapshot: &Snapshot) -> Result<()> {
    let general = spec.inputs.post_hooks.unwrap_or_default();
    let came_up_alone = snapshot.record().is_some_and(|record| record.install_needed_hooks == Some(false));
    // In an upgrade a stall more often means a broken version than one that waits for its hook.
    let may_be_needed = |hook: &HookObject, event| match event {
        Event::PostInstall => true,
        Event::PostUpgrade => hook.runs_at(Event::PostInstall) && !came_up_alone,
        _ => false,
    };
    let mut next: Option<(Event, HookStart)> = None;
    for (event, step) in due_steps(phases).into_iter().rev() {
        let hook = &revision.hooks[step.index];
        let mode = spec.rules.for_object(&hook.object)?.post_hooks;
        step.start = HookStart { mode, on_stall: may_be_needed(hook, event) };
        // An account or a ConfigMap hurries along with the Job that follows it, but does not wait with it: the objects
        // may need it too.
        let is_support = mode.is_none() && hook.object.group <= Group::Config;
        if let Some((_, follower)) = next.filter(|(at, _)| is_support && *at == event) {
            step.start.mode = follower.mode.filter(|mode| patience(*mode) <= patience(general));
            step.start.on_stall |= follower.on_stall;
        }
        next = Some((event, step.start));
    }
    Ok(())
}

fn due_steps(phases: &mut [Phase]) -> Vec<(Event, &mut HookStep)> {
    let mut due = Vec::new();
    for phase in phases {
        if let Work::Hooks { steps, event, .. } = &mut phase.work {
            due.extend(steps.iter_mut().filter(|step| step.is_due).map(|step| (*event, step)));
        }
    }
    due
}

fn patience(mode: PostHooks) -> u8 {
    match mode {
        PostHooks::AfterApply => 0,
        PostHooks::Auto => 1,
        PostHooks::AfterReady => 2,
    }
}
