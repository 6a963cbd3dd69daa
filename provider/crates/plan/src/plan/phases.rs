//! Lays a revision out as phases: CRDs, pre hooks, the groups of each wave, post hooks, tests.

use std::collections::{BTreeMap, HashMap, HashSet};

use davit_chart::Event;

use crate::model::action::Action;
use crate::model::key::Key;
use crate::model::kinds::Group;
use crate::model::record::{Record, Settings};
use crate::model::revision::Revision;
use crate::model::spec::Spec;
use crate::plan::order::prerequisite;

/// Steps that may start once the phase before has been passed.
#[derive(Clone, Debug, PartialEq)]
pub struct Phase {
    /// Stays the same from one revision to the next.
    pub name: String,
    pub work: Work,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Work {
    /// Applied side by side.
    Objects { steps: Vec<ObjectStep>, wave: u32, group: Group, ends_wave: bool },
    /// Run one after another.
    Hooks { steps: Vec<HookStep>, slot: Slot, event: Event },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ObjectStep {
    /// Into the revision's objects.
    pub index: usize,
    /// An object of the same phase that goes first. That one has no such object itself.
    pub after: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HookStep {
    /// Into the revision's hooks.
    pub index: usize,
    /// False for a hook that ran in an earlier revision and is only listed.
    pub is_due: bool,
}

/// A hook's place in a run, whether that is an install or an upgrade.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Pre,
    Post,
    Test,
}

impl Slot {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pre => "pre-hook",
            Self::Post => "post-hook",
            Self::Test => "test-hook",
        }
    }

    /// How the record lists a hook that has been due in this slot.
    pub fn entry(self, key: &Key) -> String {
        format!("{} {key}", self.name())
    }

    /// The slot's events on an install and on an upgrade.
    fn events(self) -> [Event; 2] {
        match self {
            Self::Pre => [Event::PreInstall, Event::PreUpgrade],
            Self::Post => [Event::PostInstall, Event::PostUpgrade],
            Self::Test => [Event::Test; 2],
        }
    }
}

impl Phase {
    pub fn due_hooks(&self) -> Vec<(Event, usize)> {
        let Work::Hooks { steps, event, .. } = &self.work else { return Vec::new() };
        steps.iter().filter(|step| step.is_due).map(|step| (*event, step.index)).collect()
    }

    /// Whether passing the phase takes more than its steps having run.
    pub fn has_gate(&self) -> bool {
        match &self.work {
            Work::Objects { ends_wave, .. } => *ends_wave,
            Work::Hooks { steps, .. } => steps.iter().any(|step| step.is_due),
        }
    }
}

pub fn lay_out(revision: &Revision, action: Action, spec: &Spec, record: Option<&Record>) -> Vec<Phase> {
    let runs_hooks = action != Action::Keep && !revision.is_takeover && !Settings::of(spec).skips_hooks();
    let hooks = |slot: Slot, may_run: bool| hook_phase(revision, slot, may_run, record);
    let (crds, objects): (Vec<_>, Vec<_>) =
        object_phases(revision).into_iter().partition(|phase| phase.name == Group::Crds.name());
    let tests = hooks(Slot::Test, runs_hooks && spec.inputs.run_tests == Some(true));
    crds.into_iter()
        .chain(hooks(Slot::Pre, runs_hooks))
        .chain(objects)
        .chain(hooks(Slot::Post, runs_hooks))
        .chain(tests)
        .collect()
}

/// The phases that bring `revision` back, between its rollback hooks.
pub fn lay_out_rollback(revision: &Revision, spec: &Spec) -> Vec<Phase> {
    let hooks = |slot: Slot, event: Event| {
        let steps: Vec<_> =
            revision.hooks_at(event).into_iter().map(|index| HookStep { index, is_due: true }).collect();
        let is_due = !steps.is_empty() && !Settings::of(spec).skips_hooks();
        is_due.then(|| Phase { name: event.to_string(), work: Work::Hooks { steps, slot, event } })
    };
    let (pre, post) = (hooks(Slot::Pre, Event::PreRollback), hooks(Slot::Post, Event::PostRollback));
    pre.into_iter().chain(object_phases(revision)).chain(post).collect()
}

fn object_phases(revision: &Revision) -> Vec<Phase> {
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
    let due = revision.hooks_at(event).into_iter().filter(|_| may_run).map(|index| HookStep { index, is_due: true });
    let key = |index: usize| &revision.hooks[index].object.key;
    let was_due = |index: &usize| record.is_some_and(|record| record.hooks_seen.contains(&slot.entry(key(*index))));
    let earlier = slot.events().into_iter().flat_map(|event| revision.hooks_at(event)).filter(was_due);
    let mut listed = HashSet::new();
    let steps = due.chain(earlier.map(|index| HookStep { index, is_due: false }));
    let mut steps: Vec<_> = steps.filter(|step| listed.insert(key(step.index))).collect();
    steps.sort_by_key(|step| revision.hooks[step.index].rank());
    (!steps.is_empty()).then(|| Phase { name: format!("{}s", slot.name()), work: Work::Hooks { steps, slot, event } })
}
