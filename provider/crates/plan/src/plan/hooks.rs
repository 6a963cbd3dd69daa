//! Plans each hook's turn: whether it is due, when it may start, and what is deleted before and after it.

use std::collections::HashSet;

use davit_chart::{DeletePolicy, Event};
use davit_readiness::has_run;
use davit_schema::PostHooks;

use crate::model::action::Action;
use crate::model::digest;
use crate::model::error::{Error, Result};
use crate::model::hook::{HookKey, Slot};
use crate::model::key::annotation;
use crate::model::kinds::Group;
use crate::model::object::Object;
use crate::model::ownership::{DIGEST, Holder};
use crate::model::record::{Progress, Record};
use crate::model::revision::{HookObject, Revision};
use crate::model::rules::Rules;
use crate::model::snapshot::{Live, Snapshot};
use crate::model::spec::Spec;
use crate::plan::change::Subject;
use crate::plan::deletion::{Cause, Target};
use crate::plan::in_use::hooks_in_use;
use crate::plan::steps::{HookStart, HookTurn, Plan};

/// The turns of an install, an upgrade, a repair or a rollback. A hook that was due in an earlier revision is listed too.
pub fn turns(spec: &Spec, record: Option<&Record>, revision: &Revision, action: Action) -> Vec<HookTurn> {
    let runs_hooks = spec.inputs.skip_hooks != Some(true);
    if action == Action::Rollback {
        return turns_around(revision, [Event::PreRollback, Event::PostRollback].map(|it| runs_hooks.then_some(it)));
    }
    let runs_hooks = runs_hooks && action != Action::Keep && !revision.is_takeover;
    let key = |index: usize| &revision.hooks[index].object.key;
    let turns_in = |slot: Slot| {
        let event = slot.events()[usize::from(!revision.is_install)];
        let may_run = runs_hooks && (slot != Slot::Test || spec.inputs.run_tests == Some(true));
        let due = revision.hooks_at(event).into_iter().filter(|_| may_run).map(|index| turn(index, slot, event, true));
        let was_due = |index: &usize| record.is_some_and(|it| it.hooks_seen.contains(&HookKey::new(slot, key(*index))));
        let earlier = slot.events().into_iter().flat_map(|event| revision.hooks_at(event)).filter(was_due);
        let mut listed = HashSet::new();
        let all = due.chain(earlier.map(|index| turn(index, slot, event, false)));
        let mut all: Vec<_> = all.filter(|turn| listed.insert(key(turn.index))).collect();
        let waves_before = |index| revision.waves_before_test.get(key(index)).filter(|_| slot == Slot::Test).copied();
        all.sort_by_key(|turn| (waves_before(turn.index).unwrap_or(u32::MAX), revision.hooks[turn.index].rank()));
        all
    };
    let mut all: Vec<_> = Slot::ALL.into_iter().flat_map(turns_in).collect();
    // The sort is stable, and only moves the tests that hold a wave back to before the post hooks.
    all.sort_by_key(|turn| if held_wave(revision, turn).is_some() { Slot::Pre } else { turn.slot });
    all
}

/// The first wave that waits for this turn, if it is that of a test between two waves.
pub fn held_wave(revision: &Revision, turn: &HookTurn) -> Option<u32> {
    revision.wave_held_by(turn.index).filter(|_| turn.slot == Slot::Test)
}

/// The turns of the hooks of one event before the objects and of one after them.
pub fn turns_around(revision: &Revision, events: [Option<Event>; 2]) -> Vec<HookTurn> {
    let events = [Slot::Pre, Slot::Post].into_iter().zip(events).filter_map(|(slot, event)| Some((slot, event?)));
    let turns = |(slot, event)| revision.hooks_at(event).into_iter().map(move |index| turn(index, slot, event, true));
    events.flat_map(turns).collect()
}

fn turn(index: usize, slot: Slot, event: Event, is_due: bool) -> HookTurn {
    HookTurn {
        index,
        slot,
        event,
        is_due,
        is_pending: is_due,
        before: None,
        is_in_helms_record: false,
        start: HookStart::default(),
        rule: None,
        renews: None,
        cleans_on_success: None,
        cleans_on_failure: None,
    }
}

/// The digest that tells a hook's object of this attempt and event from any other of its name.
pub fn stamp(digest_key: &str, attempt: &str, event: Event, hook: &Object) -> String {
    digest::keyed(digest_key, &(attempt, event, &hook.manifest.value))
}

/// Completes each due turn, and finds the unfinished hooks. Returns a fault for each hook whose name another owner holds.
pub fn plan_turns(plan: &mut Plan, snapshot: &Snapshot, waits: &Rules) -> Vec<Error> {
    let resumed = snapshot.record().filter(|_| !plan.opening.is_new_attempt).map(|record| &record.progress);
    let Plan { revision, rules, hooks, .. } = plan;
    let ordinary: HashSet<_> = revision.sent_objects().map(|object| &object.key).collect();
    let due = hooks.iter().filter(|turn| turn.is_due).map(|turn| revision.hook_as_sent(turn.slot, turn.index));
    let (in_use, mut faults) = (hooks_in_use(snapshot, due), Vec::new());
    for turn in hooks.iter_mut().filter(|turn| turn.is_due) {
        let (hook, object) = (&revision.hooks[turn.index], revision.hook_as_sent(turn.slot, turn.index));
        let (key, live) = (&object.key, snapshot.live(&object.key));
        turn.is_pending = !resumed.is_some_and(|progress| progress.is_done(turn.event, key));
        (turn.before, turn.is_in_helms_record) = (snapshot.live.get(key).cloned(), snapshot.is_in_helms_record(key));
        turn.rule = waits.for_hook(object).unwrap_or_default();
        let subject = Subject {
            is_in_helms_record: turn.is_in_helms_record,
            guard: snapshot.entry(key).and_then(|entry| entry.guard).unwrap_or_default(),
            ..Subject::new(object, live)
        };
        // A CRD that is another's is left alone when its turn comes.
        let rival = live.filter(|_| !key.is_crd()).and_then(|live| rules.rival(&subject, live));
        faults.extend(rival.map(|holder| holder.refusal(key)));

        let made = rules.claimant.stamp(&object.manifest.value, "");
        // No policy of a hook reaches an object that the chart also holds as an ordinary one, or that pods depend on.
        let is_spared = turn.event != Event::PostDelete && (ordinary.contains(key) || in_use.contains(key));
        let decide = |live, cause, target| rules.decide(&subject, live, cause, target, &snapshot.dependents).ok();
        let by_policy =
            |live, is_named, target| decide(live, Cause::HookPolicy { is_named }, target).filter(|_| !is_spared);
        let (old, in_the_way) = (live.unwrap_or(&made), Target::InTheWayOfHook);
        // What a failed run left of a hook that goes on success is in the way just as much.
        let is_renewed_by_default = !hook.hook.names_a_policy || hook.names_policy(DeletePolicy::HookSucceeded);
        turn.renews = match key.runs() {
            true => decide(old, Cause::Rerun, in_the_way),
            false if hook.names_policy(DeletePolicy::BeforeHookCreation) => by_policy(old, true, in_the_way),
            false => by_policy(old, false, in_the_way).filter(|_| is_renewed_by_default),
        };
        // A hook that is applied over an object does not make that object its own to delete.
        let after = if turn.renews.is_some() { &made } else { old };
        [turn.cleans_on_success, turn.cleans_on_failure] = [DeletePolicy::HookSucceeded, DeletePolicy::HookFailed]
            .map(|policy| by_policy(after, true, Target::MadeByHook).filter(|_| hook.names_policy(policy)));
    }
    plan.unfinished_hooks = unfinished_hooks(plan, snapshot, waits, resumed);
    faults
}

/// The hooks' Jobs and Pods that have not ended, but for those to which this run attaches.
fn unfinished_hooks(plan: &Plan, snapshot: &Snapshot, waits: &Rules, resumed: Option<&Progress>) -> Vec<Live> {
    let stamp = |turn: &HookTurn| Some(stamp(&snapshot.digest_key, &resumed?.id, turn.event, plan.hook_object(turn)));
    let attached: HashSet<_> = plan.due_hooks().filter_map(stamp).collect();
    let is_unfinished = |live: &&Live| {
        // A hook with tests of its own may be meant to run on once it has passed them.
        let rule = Object::new((***live).clone().into(), "").and_then(|object| waits.for_hook(&object));
        !has_run(live)
            && plan.rules.claimant.holder_given(live, true) == Holder::Us
            && annotation(live, DIGEST).is_none_or(|stamp| !attached.contains(stamp))
            && rule.unwrap_or_default().is_none_or(|rule| rule.success.is_empty())
    };
    let hooks = snapshot.inventory().filter(|(key, entry)| entry.is_hook && key.runs());
    hooks.filter_map(|(key, _)| snapshot.live.get(key)).filter(is_unfinished).cloned().collect()
}

/// Fills in when each due post hook may start.
pub fn plan_starts(plan: &mut Plan, spec: &Spec, snapshot: &Snapshot) -> Result<()> {
    let came_up_alone = snapshot.record().is_some_and(|record| record.install_needed_hooks == Some(false));
    // In an upgrade a stall more often means a broken version than one that waits for its hook.
    let may_be_needed = |hook: &HookObject, event| match event {
        Event::PostInstall => true,
        Event::PostUpgrade => hook.runs_at(Event::PostInstall) && !came_up_alone,
        _ => false,
    };
    let mut next: Option<(Event, HookStart)> = None;
    for turn in plan.hooks.iter_mut().filter(|turn| turn.is_due).rev() {
        let hook = &plan.revision.hooks[turn.index];
        let mode = spec.rules.for_object(plan.revision.hook_as_sent(turn.slot, turn.index))?.post_hooks;
        turn.start = HookStart { mode, on_stall: may_be_needed(hook, turn.event) };
        // An account or a ConfigMap hurries along with the Job that follows it, but does not wait with it: the objects
        // may need it too.
        let is_support = mode.is_none() && hook.object.group <= Group::Config;
        if let Some((_, follower)) = next.filter(|(at, _)| is_support && *at == turn.event) {
            turn.start.mode = follower.mode.filter(|mode| patience(*mode) <= patience(plan.post_hooks));
            turn.start.on_stall |= follower.on_stall;
        }
        next = Some((turn.event, turn.start));
    }
    Ok(())
}

fn patience(mode: PostHooks) -> u8 {
    match mode {
        PostHooks::AfterApply => 0,
        PostHooks::Auto => 1,
        PostHooks::AfterReady => 2,
    }
}
