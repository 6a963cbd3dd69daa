//! A plan as data: all that a run does, as steps in order. One executor carries it out for every engine.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use davit_chart::Event;
use davit_readiness::Rule;
use davit_schema::PostHooks;

use crate::model::action::Action;
use crate::model::error::Result;
use crate::model::exports::Export;
use crate::model::hook::Slot;
use crate::model::keep::{Guard, KeepReason};
use crate::model::key::{Key, ReleaseId};
use crate::model::kinds::Group;
use crate::model::object::Object;
use crate::model::record::{Entry, Settings};
use crate::model::revision::Revision;
use crate::model::rules::{Outside, Wait};
use crate::model::snapshot::Live;
use crate::plan::change::{ApplyOptions, Change, ChangeRules, Replacement};
use crate::plan::deletion::Permit;
use crate::plan::growth::Growth;

/// An install, an upgrade, a repair, a rollback or a destroy, of a release or of one object.
#[derive(Clone, Default)]
pub struct Plan {
    pub release: ReleaseId,
    pub action: Action,
    /// The objects and hooks as they are to be. In a destroy, the revision whose hooks run.
    pub revision: Revision,
    /// Whether something unknown decides which objects or fields there are. Then any object may change.
    pub is_shape_unknown: bool,
    pub rules: ChangeRules,
    pub settings: Settings,
    pub opening: Opening,
    /// What happens to each of the revision's objects, in their order.
    pub objects: Vec<ObjectChange>,
    /// In the order in which they run.
    pub hooks: Vec<HookTurn>,
    /// The Jobs and Pods of earlier runs' hooks that have not ended.
    pub unfinished_hooks: Vec<Live>,
    /// What happens to each object that the release has and is not to have.
    pub removals: Vec<Removal>,
    /// The objects outside the chart that are awaited.
    pub outside: Vec<Outside>,
    pub exports: Vec<Export>,
    /// When post hooks start, where neither a hook nor an object says otherwise.
    pub post_hooks: PostHooks,
    /// The names of the admission webhooks that the release itself serves.
    pub own_webhooks: HashSet<String>,
    /// Whether a destroy keeps data, and therefore leaves a record.
    pub keeps_data: bool,
    /// What such a record holds in place of the revisions.
    pub leftover: Revision,
    /// The steps, which refer to the lists above by index.
    pub stages: Vec<Stage>,
}

/// Steps that start once the stage before has ended. Pulumi stores the name, so it must stay as it is.
#[derive(Clone, Debug)]
pub struct Stage {
    pub name: String,
    /// The steps of one round run side by side, once those of the round before have ended.
    pub rounds: Vec<Vec<Step>>,
}

/// A step's place in its plan. A step can start once those of all earlier rounds have ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId {
    pub stage: usize,
    pub round: usize,
    pub place: usize,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub id: StepId,
    pub op: Op,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    /// Waits for the release's namespace, or creates it.
    EnsureNamespace,
    /// Takes the lock, and writes all that the run may do to the record.
    Open,
    /// Waits until no container of an unfinished hook runs.
    AwaitUnfinishedHooks,
    Hook(usize),
    /// Deletes those of the event's hooks that ask for it.
    EndHooks(Event),
    /// Finds the unchanged objects that a hook has changed, so that they are applied again.
    Recheck,
    /// Has the server try an object, before anything is deleted to make room for it.
    Try {
        object: usize,
        /// Whether all that the object needs has been applied by now.
        is_next: bool,
    },
    Apply {
        object: usize,
        /// An object of the round before that this one needs.
        after: Option<usize>,
    },
    /// Gives the claims of a StatefulSet the sizes of its templates, and waits until they have them.
    Grow(usize),
    /// Replaces the stale pods of a StatefulSet.
    ReplacePods(usize),
    /// Waits for the objects up to this wave and group.
    Await {
        up_to: (u32, Group),
        until: Until,
    },
    /// Waits for the objects outside the chart, and for the exported fields.
    AwaitOutside,
    Delete {
        removal: usize,
        /// Whether the old pods may need the object for as long as the new ones are not ready.
        needs_ready: bool,
    },
    /// Compares the live objects with the plan.
    Verify,
    /// Writes the outcome to the record.
    Commit,
    /// Notes that a destroy has passed its pre-delete hooks.
    MarkDeleting,
    /// Notes that a destroy has come to its post-delete hooks.
    MarkEmptied,
    /// Deletes the record, or the release's own namespace and the record with it. If data stays, a small record does.
    Erase {
        namespace: Option<usize>,
    },
    /// The last step of each stage. It does nothing itself.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Until {
    Ready,
    /// The post hook at this index may start, which may be before the objects are ready.
    HookMayStart(usize),
}

/// What [`Op::EnsureNamespace`] and [`Op::Open`] know of the release as the plan found it.
#[derive(Clone, Default)]
pub struct Opening {
    /// The namespace to create if it is missing.
    pub namespace: Option<serde_json::Value>,
    /// Whether neither a record nor a read has shown the namespace to be usable.
    pub awaits_namespace: bool,
    /// The owner on record, if there is a record.
    pub owner: Option<String>,
    /// Whether the run starts its hooks afresh. Otherwise it carries on with those of the stored attempt.
    pub is_new_attempt: bool,
    /// Whether the record does not hold the plan's revision yet.
    pub stores_revision: bool,
    /// Set for a rollback to a revision, and not for the undoing of an install.
    pub restoring: Option<Restoring>,
    /// Whether earlier runs may have left revisions behind that nothing points to.
    pub has_spare_revisions: bool,
    pub is_uninstalled: bool,
    pub has_helm_moved: bool,
    /// Whether it is a destroy that no hook can refuse, so that the first write stands for [`Op::MarkDeleting`] too.
    pub marks_deleting: bool,
    /// What the record does not list yet.
    pub inherited: BTreeMap<Key, Entry>,
    /// The options with which the engine holds each object from now on. `None` if it holds no single objects.
    pub guards: Option<BTreeMap<Key, Guard>>,
}

#[derive(Clone, Debug)]
pub struct ObjectChange {
    pub before: Option<Live>,
    pub change: Change,
    pub options: ApplyOptions,
    pub wait: Wait,
    /// Whether the run waits for the object even if it does not apply it.
    pub is_always_awaited: bool,
    /// Whether the run installs both the object's kind and a workload, which may be its operator.
    pub is_operator_new: bool,
    /// Whether the object's pods answer for one of [`Plan::own_webhooks`].
    pub serves_webhook: bool,
    /// What happens in place of `change` if the engine asks for a replacement.
    pub on_request: Option<Result<Box<Replacement>>>,
    /// Why a rollback leaves the object, or a part of it, as the failed upgrade has made it.
    pub unrestored: Option<String>,
    /// The data that goes when the object is applied.
    pub losses: Vec<Loss>,
    /// The claims of a StatefulSet that are smaller than its templates.
    pub growth: Vec<Growth>,
}

impl ObjectChange {
    pub fn new(before: Option<Live>, change: Change, options: ApplyOptions, wait: Wait) -> Self {
        let (is_always_awaited, is_operator_new, serves_webhook, on_request, unrestored) = Default::default();
        Self {
            before,
            change,
            options,
            wait,
            is_always_awaited,
            is_operator_new,
            serves_webhook,
            on_request,
            unrestored,
            losses: Vec::new(),
            growth: Vec::new(),
        }
    }
}

/// Data that an apply loses.
#[derive(Clone, Debug)]
pub struct Loss {
    pub permit: Permit,
    /// The fields that go, or none if the whole object does.
    pub fields: Vec<String>,
}

impl Loss {
    pub fn describe(&self) -> String {
        match &self.fields[..] {
            [] => format!("delete {} with its data", self.permit.key().title()),
            fields => format!("erase {} from {}", fields.join(", "), self.permit.key().title()),
        }
    }
}

/// One hook at one event.
#[derive(Clone, Debug)]
pub struct HookTurn {
    /// Into the revision's hooks.
    pub index: usize,
    pub slot: Slot,
    pub event: Event,
    /// False for a hook that ran in an earlier revision and is only listed.
    pub is_due: bool,
    /// Whether it is due, and has not run in the attempt that this run resumes.
    pub is_pending: bool,
    pub before: Option<Live>,
    pub is_in_helms_record: bool,
    pub start: HookStart,
    /// `None` if it is not awaited.
    pub rule: Option<Rule>,
    /// Deletes an object of the hook's name first. Without it, the hook is applied over that.
    pub renews: Option<Permit>,
    pub cleans_on_success: Option<Permit>,
    pub cleans_on_failure: Option<Permit>,
}

/// When a post hook may start.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct HookStart {
    /// The hook's own choice, which outranks those of the objects and of the chart.
    pub mode: Option<PostHooks>,
    /// Whether `auto` lets it start while the objects have stalled.
    pub on_stall: bool,
}

#[derive(Clone, Debug)]
pub struct Removal {
    pub key: Key,
    /// The key without a name that derives from a secret.
    pub public_key: Key,
    /// `None` for an object that is gone, and for one that a delete hook has yet to make.
    pub before: Option<Live>,
    pub fate: Fate,
    /// Deletions go in the reverse of this order, each place gone before the next.
    pub place: (u32, Group),
    pub is_hook: bool,
    /// Whether the engine holds the object as a resource, and will ask for its deletion.
    pub is_in_engine_state: bool,
    pub by: Deleter,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Delete(Permit),
    Keep {
        reason: KeepReason,
        /// Whether no earlier run has said so.
        is_news: bool,
    },
    /// It no longer exists.
    Gone,
}

/// On whose word a deletion is carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deleter {
    Run,
    /// The engine may protect or retain the object, so it goes only if the engine asks.
    Engine,
    /// The engine asks for it in its own order. If it has not done so by the end, the run deletes it.
    EngineOrRun,
}

impl Removal {
    pub fn permit(&self) -> Option<&Permit> {
        if let Fate::Delete(permit) = &self.fate { Some(permit) } else { None }
    }

    pub fn deletes(&self) -> bool {
        self.permit().is_some()
    }

    pub fn deletes_data(&self) -> bool {
        self.permit().is_some_and(Permit::loses_data)
    }

    /// Why the object stays in the release's inventory, if it does.
    pub fn listed_as(&self) -> Option<&KeepReason> {
        match &self.fate {
            Fate::Keep { reason, .. } if reason.is_listed() => Some(reason),
            _ => None,
        }
    }
}

impl Stage {
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.rounds.iter().flatten()
    }
}

impl Plan {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.stages.iter().flat_map(Stage::steps)
    }

    pub fn op(&self, id: StepId) -> Op {
        self.stages[id.stage].rounds[id.round][id.place].op
    }

    /// The object at `index`, as it goes to the cluster.
    pub fn object(&self, index: usize) -> &Object {
        self.revision.as_sent(&self.revision.objects[index])
    }

    pub fn hook_object(&self, turn: &HookTurn) -> &Object {
        self.revision.hook_as_sent(turn.slot, turn.index)
    }

    /// The hooks that are due, in order.
    pub fn due_hooks(&self) -> impl Iterator<Item = &HookTurn> {
        self.hooks.iter().filter(|turn| turn.is_due)
    }

    pub fn hooks_at(&self, event: Event) -> Vec<&HookTurn> {
        self.due_hooks().filter(|turn| turn.event == event).collect()
    }

    /// Whether a hook that can do anything to the cluster has its turn before the objects.
    pub fn has_acting_pre_hook(&self) -> bool {
        self.hooks.iter().any(|turn| turn.slot == Slot::Pre && turn.is_pending && self.hook_object(turn).key.runs())
    }

    /// Whether the run changes any object or runs any hook.
    pub fn writes(&self) -> bool {
        self.action != Action::Keep
            || self.objects.iter().any(|object| object.change.writes())
            || self.removals.iter().any(Removal::deletes)
    }

    /// Whether the run waits for something that it does not apply.
    pub fn awaits_unchanged(&self) -> bool {
        !self.outside.is_empty() || self.objects.iter().any(|object| object.is_always_awaited)
    }

    /// Every permit of the plan that is for an object which exists.
    pub fn permits(&self) -> impl Iterator<Item = &Permit> {
        let removed = self.removals.iter().filter(|it| it.before.is_some()).filter_map(Removal::permit);
        let replaced = self.objects.iter().filter_map(|object| Some(&object.change.replacement()?.permit));
        let pods = self.objects.iter().flat_map(|object| &object.options.stale_pods).flat_map(|pod| &pod.permit);
        let hooks = self.due_hooks().filter(|turn| turn.before.is_some());
        let hooks = hooks.flat_map(|turn| [&turn.renews, &turn.cleans_on_success, &turn.cleans_on_failure]).flatten();
        removed.chain(replaced).chain(pods).chain(hooks)
    }
}

// The other fields hold secrets.
impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Plan");
        shown.field("action", &self.action).field("revision", &self.revision).field("objects", &self.objects);
        shown.field("hooks", &self.hooks).field("removals", &self.removals).field("stages", &self.stages);
        shown.finish_non_exhaustive()
    }
}

#[derive(Clone, Debug)]
pub struct Restoring {
    /// The rollback's own number, in the record's runs and in Helm's.
    pub number: u32,
    /// If a person has asked for it: the revision to bring back, and the one whose passwords are live.
    pub by_hand: Option<[crate::model::record::RevisionRef; 2]>,
}
