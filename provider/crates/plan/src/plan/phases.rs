//! Lays a revision out as phases: CRDs, pre hooks, the groups of each wave, post hooks, tests.

use std::collections::{BTreeMap, HashMap, HashSet};

use davit_chart::Event;

use crate::model::hook::{HookKey, Slot};
use crate::model::key::Key;
use crate::model::kinds::Group;
use crate::model::record::Record;
use crate::model::revision::Revision;
use crate::plan::order::prerequisite;
use crate::plan::steps::{HookStep, ObjectStep, Phase, Work};

/// The phases of an install, an upgrade or a repair.
pub fn lay_out(revision: &Revision, runs_hooks: bool, runs_tests: bool, record: Option<&Record>) -> Vec<Phase> {
    let hooks = |slot: Slot, may_run: bool| hook_phase(revision, slot, may_run, record);
    let (crds, objects): (Vec<_>, Vec<_>) =
        object_phases(revision).into_iter().partition(|phase| phase.name == Group::Crds.name());
    crds.into_iter()
        .chain(hooks(Slot::Pre, runs_hooks))
        .chain(objects)
        .chain(hooks(Slot::Post, runs_hooks))
        .chain(hooks(Slot::Test, runs_hooks && runs_tests))
        .collect()
}

/// `phases` between the hooks of two events, as a rollback and a destroy have them.
pub fn between_hooks(revision: &Revision, events: Option<[Event; 2]>, phases: Vec<Phase>) -> Vec<Phase> {
    let Some([pre, post]) = events else { return phases };
    let hooks = |slot: Slot, event: Event| {
        let steps: Vec<_> = revision.hooks_at(event).into_iter().map(|index| step(index, true)).collect();
        (!steps.is_empty()).then(|| Phase { name: event.to_string(), work: Work::Hooks { steps, slot, event } })
    };
    hooks(Slot::Pre, pre).into_iter().chain(phases).chain(hooks(Slot::Post, post)).collect()
}

pub fn object_phases(revision: &Revision) -> Vec<Phase> {
    let mut groups: BTreeMap<(u32, Group), Vec<usize>> = BTreeMap::new();
    for (index, object) in revision.objects.iter().enumerate() {
        groups.entry((object.wave, object.group)).or_default().push(index);
    }
    let last_of_wave: HashMap<u32, Group> = groups.keys().copied().collect();
    let phase = |((wave, group), indices): ((u32, Group), Vec<usize>)| {
        let places: HashMap<&Key, usize> =
            indices.iter().map(|index| (&revision.objects[*index].key, *index)).collect();
        let after = |index: usize| places.get(&prerequisite(&revision.objects[index])?).copied();
        let steps = indices.iter().map(|index| ObjectStep { index: *index, after: after(*index) }).collect();
        let name = if wave == 0 { group.name().into() } else { format!("{}-{}", group.name(), wave + 1) };
        let ends_wave = group != Group::Crds && last_of_wave[&wave] == group;
        Phase { name, work: Work::Objects { steps, wave, group, ends_wave } }
    };
    groups.into_iter().map(phase).collect()
}

fn hook_phase(revision: &Revision, slot: Slot, may_run: bool, record: Option<&Record>) -> Option<Phase> {
    let [on_install, on_upgrade] = slot.events();
    let event = if revision.is_install { on_install } else { on_upgrade };
    let due = revision.hooks_at(event).into_iter().filter(|_| may_run).map(|index| step(index, true));
    let key = |index: usize| &revision.hooks[index].object.key;
    let was_due = |index: &usize| record.is_some_and(|it| it.hooks_seen.contains(&HookKey::new(slot, key(*index))));
    let earlier = slot.events().into_iter().flat_map(|event| revision.hooks_at(event)).filter(was_due);
    let mut listed = HashSet::new();
    let steps = due.chain(earlier.map(|index| step(index, false)));
    let mut steps: Vec<_> = steps.filter(|step| listed.insert(key(step.index))).collect();
    steps.sort_by_key(|step| revision.hooks[step.index].rank());
    (!steps.is_empty()).then(|| Phase { name: format!("{slot}s"), work: Work::Hooks { steps, slot, event } })
}

fn step(index: usize, is_due: bool) -> HookStep {
    HookStep { index, is_due, ..HookStep::default() }
}
