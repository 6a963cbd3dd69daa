//! Puts what a plan does in order: CRDs, pre hooks, each wave with its tests, deletions, post hooks, the other tests.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::model::action::Action;
use crate::model::hook::Slot;
use crate::model::key::Key;
use crate::model::kinds::Group;
use crate::model::replicas;
use crate::plan::hooks::held_wave;
use crate::plan::order::prerequisite;
use crate::plan::steps::{HookStart, HookTurn, Op, Plan, Removal, Stage, Step, StepId, Until};

pub const BEGIN: &str = "begin";
pub const DONE: &str = "done";
const EVERYTHING: (u32, Group) = (u32::MAX, Group::CustomResources);

/// Collects rounds into stages.
#[derive(Default)]
pub struct Stages {
    ended: Vec<Stage>,
    rounds: Vec<Vec<Step>>,
    has_awaited_unfinished_hooks: bool,
}

impl Stages {
    pub fn round(&mut self, ops: impl IntoIterator<Item = Op>) {
        let (stage, round) = (self.ended.len(), self.rounds.len());
        let step = |(place, op)| Step { id: StepId { stage, round, place }, op };
        let steps: Vec<_> = ops.into_iter().enumerate().map(step).collect();
        self.rounds.extend((!steps.is_empty()).then_some(steps));
    }

    pub fn end(&mut self, name: &str) {
        self.round([Op::End]);
        self.ended.push(Stage { name: name.into(), rounds: std::mem::take(&mut self.rounds) });
    }

    pub fn finish(mut self) -> Vec<Stage> {
        self.end(DONE);
        self.ended
    }

    /// The deletions among the `chosen` removals, in the reverse of the order in which objects are applied.
    pub fn delete(&mut self, plan: &Plan, needs_ready: bool, chosen: impl Fn(usize, &Removal) -> bool) {
        let mut places: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, removal) in
            plan.removals.iter().enumerate().filter(|(index, it)| it.deletes() && chosen(*index, it))
        {
            places.entry(removal.place).or_default().push(Op::Delete { removal: index, needs_ready });
        }
        places.into_values().rev().for_each(|ops| self.round(ops));
    }

    fn await_unfinished_hooks(&mut self, plan: &Plan) {
        if !plan.unfinished_hooks.is_empty() && !std::mem::replace(&mut self.has_awaited_unfinished_hooks, true) {
            self.round([Op::AwaitUnfinishedHooks]);
        }
    }

    /// The hooks of `slot`, one after another. `gate` gives the wait that must end before one starts.
    pub fn hooks(&mut self, plan: &Plan, slot: Slot, gate: impl FnMut(usize) -> Option<Op>) {
        self.hooks_before(plan, slot, None, gate);
    }

    /// The same for those that hold `wave` back, or with `None` for those that hold none back.
    fn hooks_before(&mut self, plan: &Plan, slot: Slot, wave: Option<u32>, mut gate: impl FnMut(usize) -> Option<Op>) {
        let is_chosen = |turn: &HookTurn| turn.slot == slot && held_wave(&plan.revision, turn) == wave;
        for (index, turn) in plan.hooks.iter().enumerate().filter(|(_, turn)| is_chosen(turn)) {
            if turn.is_pending {
                self.round(gate(index));
                self.await_unfinished_hooks(plan);
            }
            self.round([Op::Hook(index)]);
        }
        // The event ends only once, with its last hook, since a resumed run skips every hook of an event that has ended.
        let last = plan.due_hooks().filter(|turn| turn.slot == slot).last();
        self.round(last.filter(|turn| is_chosen(turn)).map(|turn| Op::EndHooks(turn.event)));
    }

    fn apply(&mut self, plan: &Plan, indices: &[usize]) {
        let objects = &plan.revision.objects;
        let places: HashMap<&Key, usize> = indices.iter().map(|index| (&objects[*index].key, *index)).collect();
        let after = |index: usize| places.get(&prerequisite(&objects[index])?).copied();
        for is_second in [false, true] {
            let steps = indices.iter().map(|index| (*index, after(*index)));
            let steps = steps.filter(|(_, after)| after.is_some() == is_second);
            self.round(steps.map(|(object, after)| Op::Apply { object, after }));
        }
    }
}

/// The stages of an install, an upgrade, a repair or a rollback.
pub fn lay_out(plan: &Plan) -> Vec<Stage> {
    let mut stages = Stages::default();
    if plan.action == Action::Rollback {
        stages.await_unfinished_hooks(plan);
    }
    stages.round(plan.opening.awaits_namespace.then_some(Op::EnsureNamespace));
    stages.round([Op::Open]);
    stages.end(BEGIN);

    let mut groups: BTreeMap<(u32, Group), Vec<usize>> = BTreeMap::new();
    for (index, object) in plan.revision.objects.iter().enumerate() {
        groups.entry((object.wave, object.group)).or_default().push(index);
    }
    if let Some(crds) = groups.remove(&(0, Group::Crds)) {
        stages.apply(plan, &crds);
        stages.round([Op::Await { up_to: (0, Group::Crds), until: Until::Ready }]);
        stages.end(Group::Crds.name());
    }
    let has_hooks =
        |slot: Slot| plan.hooks.iter().any(|turn| turn.slot == slot && held_wave(&plan.revision, turn).is_none());
    if has_hooks(Slot::Pre) {
        stages.hooks(plan, Slot::Pre, |_| None);
        stages.round(plan.has_acting_pre_hook().then_some(Op::Recheck));
        stages.end(&format!("{}s", Slot::Pre));
    }

    let first_post_hook = plan.hooks.iter().position(|turn| turn.slot == Slot::Post && turn.is_pending);
    let until_post_hook =
        |index| if plan.action == Action::Rollback { Until::Ready } else { Until::HookMayStart(index) };
    let (successors, goes_early) = (successors(plan), goes_early(plan));
    let first_successor = successors.iter().map(|index| plan.revision.objects[*index].wave).min();
    let last_of_wave: HashMap<u32, Group> = groups.keys().copied().collect();
    let (last, mut stale_sets, mut growing_sets) = (groups.keys().next_back().copied(), Vec::new(), Vec::new());
    let mut held_waves: HashSet<_> = plan.hooks.iter().filter_map(|turn| held_wave(&plan.revision, turn)).collect();
    for (&(wave, group), indices) in &groups {
        // The wave before has ended with a wait until it is ready, so the tests need no wait of their own.
        if group > Group::Namespaces && held_waves.remove(&wave) {
            stages.hooks_before(plan, Slot::Test, Some(wave), |_| None);
            stages.end(&format!("{}s-{wave}", Slot::Test));
        }
        if group == Group::Workloads && Some(wave) == first_successor && goes_early.contains(&true) {
            let is_next = |index: usize| plan.revision.objects[index].wave == wave;
            stages.round(successors.iter().map(|&object| Op::Try { object, is_next: is_next(object) }));
            stages.delete(plan, false, |index, _| goes_early[index]);
        }
        stages.apply(plan, indices);
        growing_sets.extend(indices.iter().filter(|index| !plan.objects[**index].growth.is_empty()));
        stale_sets.extend(indices.iter().filter(|index| !plan.objects[**index].options.stale_pods.is_empty()));
        let is_last = Some((wave, group)) == last;
        if last_of_wave[&wave] == group {
            // A pod that crashes on a full volume turns ready only once that has grown, and a volume may finish growing
            // only when its pod is replaced.
            stages.round(growing_sets.drain(..).map(Op::Grow).chain(stale_sets.drain(..).map(Op::ReplacePods)));
            let until = first_post_hook.filter(|_| is_last).map_or(Until::Ready, until_post_hook);
            stages.round([Op::Await { up_to: (wave, group), until }]);
        }
        if is_last {
            stages.delete(plan, true, |index, _| !goes_early[index]);
        }
        stages.end(&if wave == 0 { group.name().into() } else { format!("{}-{}", group.name(), wave + 1) });
    }

    if has_hooks(Slot::Post) {
        let mut passed: Option<HookStart> = first_post_hook.map(|index| plan.hooks[index].start);
        stages.hooks(plan, Slot::Post, |index| {
            let start = plan.hooks[index].start;
            (passed.replace(start) != Some(start))
                .then(|| Op::Await { up_to: EVERYTHING, until: until_post_hook(index) })
        });
        stages.end(&format!("{}s", Slot::Post));
    }
    let await_everything = Op::Await { up_to: EVERYTHING, until: Until::Ready };
    if has_hooks(Slot::Test) {
        let mut gate = Some(await_everything);
        stages.hooks(plan, Slot::Test, |_| gate.take());
        stages.end(&format!("{}s", Slot::Test));
    }
    stages.round([await_everything]);
    stages.delete(plan, true, |_, _| last.is_none());
    stages.round((!plan.outside.is_empty() || !plan.exports.is_empty()).then_some(Op::AwaitOutside));
    stages.round(matches!(plan.action, Action::Install | Action::Upgrade).then_some(Op::Verify));
    stages.round([Op::Commit]);
    stages.finish()
}

/// The workloads that the plan writes. Any of them may need a port, a volume or a quota that an old one holds.
fn successors(plan: &Plan) -> Vec<usize> {
    let objects = plan.revision.objects.iter().zip(&plan.objects).enumerate();
    let written = objects.filter(|(_, (object, planned))| object.group == Group::Workloads && planned.change.writes());
    written.map(|(index, _)| index).collect()
}

/// For each removal, whether it goes before the successors are applied.
///
/// Old workloads do, and with them the webhooks and custom resources that they may serve. So does an autoscaler, which
/// would undo the count that its workload is about to get.
fn goes_early(plan: &Plan) -> Vec<bool> {
    let has_successors = !successors(plan).is_empty();
    let is_ordinary = |removal: &Removal| has_successors && removal.deletes() && !removal.is_hook;
    let has_pods = |it: &Removal| it.place.1 == Group::Workloads && matches!(it.key.group.as_str(), "" | "apps");
    let do_pods_go = plan.removals.iter().any(|removal| is_ordinary(removal) && has_pods(removal));
    let is_scaler = |removal: &Removal| removal.before.as_deref().and_then(replicas::target).is_some();
    let is_early = |it: &Removal| is_ordinary(it) && ((do_pods_go && it.place.1 >= Group::Workloads) || is_scaler(it));
    plan.removals.iter().map(is_early).collect()
}
