//! A plan as data: one graph of all that a run does. Both engines follow it.

use davit_chart::Event;
use davit_schema::PostHooks;
use serde::Serialize;

use crate::model::action::{Action, Change};
use crate::model::hook::Slot;
use crate::model::keep::KeepReason;
use crate::model::key::{Key, ReleaseId};
use crate::model::kinds::Group;
use crate::model::object::Object;
use crate::model::revision::Revision;
use crate::model::snapshot::Live;
use crate::plan::change::Terms;

/// Its serialized form holds secrets, as the record does. Its `Debug` form hides them.
#[derive(Clone, Debug, Serialize)]
pub struct Plan {
    pub release: ReleaseId,
    pub action: Action,
    /// The objects and hooks as they are to be. In a destroy, the revision whose hooks run.
    pub revision: Revision,
    /// Whether something unknown decides which objects or fields there are. Then any object may change.
    pub is_shape_unknown: bool,
    /// What happens to each of the revision's objects, in their order.
    pub objects: Vec<ObjectChange>,
    /// The applies and hooks, in order.
    pub phases: Vec<Phase>,
    /// What happens to each object that the release has and is not to have.
    pub removals: Vec<Removal>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ObjectChange {
    pub before: Option<Live>,
    pub change: Change,
    pub terms: Terms,
    /// Why a rollback leaves the object, or a part of it, as the failed upgrade has made it.
    pub unrestored: Option<String>,
}

/// Steps that may start once the phase before has been passed.
#[derive(Clone, Debug, Serialize)]
pub struct Phase {
    /// Stays the same from one revision to the next.
    pub name: String,
    pub work: Work,
}

#[derive(Clone, Debug, Serialize)]
pub enum Work {
    /// Applied side by side.
    Objects { steps: Vec<ObjectStep>, wave: u32, group: Group, ends_wave: bool },
    /// Run one after another.
    Hooks { steps: Vec<HookStep>, slot: Slot, event: Event },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ObjectStep {
    /// Into the revision's objects.
    pub index: usize,
    /// An object of the same phase that goes first. That one has no such object itself.
    pub after: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct HookStep {
    /// Into the revision's hooks.
    pub index: usize,
    /// False for a hook that ran in an earlier revision and is only listed.
    pub is_due: bool,
    pub before: Option<Live>,
    pub start: HookStart,
    /// Whether an object of the hook's name is deleted first. Otherwise the hook is applied over it.
    pub is_renewed: bool,
    pub is_deleted_on_success: bool,
    pub is_deleted_on_failure: bool,
}

/// When a post hook may start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct HookStart {
    /// The hook's own choice, which outranks those of the objects and of the chart.
    pub mode: Option<PostHooks>,
    /// Whether `auto` lets it start while the objects have stalled.
    pub on_stall: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Removal {
    pub key: Key,
    /// The key without a name that derives from a secret.
    pub public_key: Key,
    pub api_version: String,
    /// `None` for an object that is gone, and for one that a delete hook has yet to make.
    pub before: Option<Live>,
    pub fate: Fate,
    pub moment: Moment,
    /// Removals of one moment go in the reverse of this order, each place gone before the next.
    pub place: (u32, Group),
    pub is_hook: bool,
    pub is_in_helms_record: bool,
    /// Whether the engine holds the object as a resource, and will ask for its deletion itself.
    pub is_in_engine_state: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Fate {
    /// With the claims that go with the object.
    Delete { claims: Vec<Key> },
    Keep {
        reason: KeepReason,
        /// Whether no earlier run has said so.
        is_news: bool,
    },
    /// It no longer exists.
    Gone,
}

/// Where among the phases a deletion has its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Moment {
    /// Before the workloads are applied or deleted: an old one may hold a port or a volume that its successor needs,
    /// and a custom resource or a webhook may need one to serve it.
    BeforeWorkloads,
    /// Once the new objects are ready. In a destroy, between the pre-delete and the post-delete hooks.
    AfterObjects,
    /// After the post-delete hooks, which may need it.
    AfterHooks,
    /// Last of all, as the namespace takes the record with it.
    WithRecord,
}

impl Removal {
    pub fn deletes(&self) -> bool {
        matches!(self.fate, Fate::Delete { .. })
    }

    pub fn deletes_data(&self) -> bool {
        matches!(&self.fate, Fate::Delete { claims } if !claims.is_empty() || self.key.holds_data())
    }

    /// Why the object stays in the release's inventory, if it does.
    pub fn listed_as(&self) -> Option<&KeepReason> {
        match &self.fate {
            Fate::Keep { reason, .. } if reason.is_listed() => Some(reason),
            _ => None,
        }
    }
}

impl Phase {
    pub fn due_hooks(&self) -> impl Iterator<Item = (Event, &HookStep)> {
        let hooks = match &self.work {
            Work::Hooks { steps, event, .. } => {
                Some(steps.iter().filter(|step| step.is_due).map(|step| (*event, step)))
            }
            Work::Objects { .. } => None,
        };
        hooks.into_iter().flatten()
    }

    pub fn holds_post_hooks(&self) -> bool {
        matches!(self.work, Work::Hooks { slot: Slot::Post, .. })
    }

    /// Whether passing the phase takes more than its steps having run.
    pub fn has_gate(&self) -> bool {
        match &self.work {
            Work::Objects { ends_wave, .. } => *ends_wave,
            Work::Hooks { steps, .. } => steps.iter().any(|step| step.is_due),
        }
    }
}

impl Plan {
    /// The hooks that the run starts, in order.
    pub fn due_hooks(&self) -> impl Iterator<Item = (Event, &HookStep)> {
        self.phases.iter().flat_map(Phase::due_hooks)
    }

    pub fn hooks_at(&self, event: Event) -> Vec<&HookStep> {
        self.due_hooks().filter(|(at, _)| *at == event).map(|(_, step)| step).collect()
    }

    pub fn hook_object(&self, step: &HookStep) -> &Object {
        &self.revision.hooks[step.index].object
    }

    /// Whether the run changes any object or runs any hook.
    pub fn writes(&self) -> bool {
        self.action != Action::Keep
            || self.objects.iter().any(|object| object.change.writes())
            || self.removals.iter().any(Removal::deletes)
    }
}
