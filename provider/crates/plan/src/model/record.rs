//! What the cluster remembers about a release between runs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::model::hook::{HookKey, Slot};
use crate::model::keep::{Guard, KeepReason};
use crate::model::rules::AwaitInputs;
use davit_chart::Event;
use serde::{Deserialize, Serialize};

use crate::model::drift::Baseline;
use crate::model::key::{Key, ReleaseId, is_kept};
use crate::model::kinds::Group;
use crate::model::object::Object;
use crate::model::runs::Runs;
use crate::model::selector::{FieldPath, Selector, fields_for};
use crate::model::spec::Spec;

/// The version of the stored form. A new field needs a default; any other change needs a migration.
pub const FORMAT: u32 = 1;
const MOST_EARLIER: usize = 3;

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    /// The release for which the record was written. A copy of it in another namespace still names the original.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<ReleaseId>,
    pub owner: String,
    /// Whether the last run brought the owner token, which an engine may store only once that run has ended.
    #[serde(default)]
    pub is_owner_new: bool,
    /// Keys the digests that objects carry.
    pub digest_key: String,
    /// Differs on each write, and starts with the id of the run that wrote.
    pub write: String,
    pub status: Status,
    /// The last revision that succeeded.
    pub deployed: Option<RevisionRef>,
    /// A later revision that is under way or has failed.
    pub attempt: Option<RevisionRef>,
    /// The last revisions that succeeded besides `deployed`, oldest first. A rollback can bring each of them back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<RevisionRef>,
    #[serde(default, skip_serializing_if = "Runs::is_empty")]
    pub runs: Runs,
    /// Whether the release was running before davit took it over.
    pub inherited: bool,
    /// Whether Helm installed the release. Without a `version` it then stays on the one that it has.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub moved_in: bool,
    /// Whether Helm's own record of the deployed revision was written.
    pub in_helm: bool,
    pub settings: Settings,
    /// Every object that the release may have created, written before it is.
    pub inventory: BTreeMap<Key, Entry>,
    pub progress: Progress,
    /// The hooks that have been due.
    pub hooks_seen: BTreeSet<HookKey<Slot>>,
    /// Whether the install started a post hook before its objects were ready. `None` if davit did not note it.
    #[serde(default)]
    pub install_needed_hooks: Option<bool>,
    /// Digests of what each `lookup` found when the revision was done.
    pub settled_lookups: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pending,
    Failed,
    Deployed,
    Deleting,
    /// A destroy has kept data. The record lists that, and its attempt holds the passwords.
    Uninstalled,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Failed => "failed",
            Self::Deployed => "deployed",
            Self::Deleting => "deleting",
            Self::Uninstalled => "uninstalled",
        }
    }
}

/// Where a revision is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RevisionRef {
    pub number: u32,
    pub digest: String,
    pub id: String,
    pub parts: usize,
}

/// The inputs that a refresh and a destroy need.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub timeout_seconds: u64,
    pub skip_hooks: bool,
    pub delete_crds: bool,
    pub ignored: Vec<(Selector, FieldPath)>,
    #[serde(default)]
    pub delete_data: Vec<Selector>,
    /// `None` in a record that was written without them.
    #[serde(default)]
    pub awaited: Option<AwaitInputs>,
    /// With these the deployed revision was masked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub public_values: Vec<FieldPath>,
}

impl Settings {
    pub fn of(spec: &Spec) -> Self {
        Self {
            timeout_seconds: spec.timeout().as_secs(),
            skip_hooks: spec.inputs.skip_hooks == Some(true),
            delete_crds: spec.inputs.delete_crds == Some(true),
            ignored: spec.ignored.clone(),
            delete_data: spec.delete_data.clone(),
            awaited: Some(AwaitInputs::of(&spec.inputs)),
            public_values: spec.public_values.clone(),
        }
    }

    /// Whether these are the settings of `spec`. Rules that the record lacks are no reason to write it.
    pub fn agree_with(&self, spec: &Spec) -> bool {
        let wanted = Self::of(spec);
        *self == Self { awaited: wanted.awaited.filter(|_| self.awaited.is_some()), ..wanted }
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds)
    }

    pub fn ignored_fields(&self, key: &Key) -> Vec<FieldPath> {
        fields_for(&self.ignored, key)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub api_version: String,
    pub wave: u32,
    pub group: Group,
    pub is_hook: bool,
    pub keep: bool,
    /// Of the manifest last sent. Empty until one was.
    pub digest: String,
    pub baseline: Baseline,
    /// The digest of the spec with which a Job or Pod ran to its end.
    pub finished: Option<String>,
    /// Whether a repair sent the object and did not see it turn ready.
    pub unsettled: bool,
    /// Whether the engine holds the object as a resource of its own.
    pub in_engine_state: bool,
    /// Whether one of the engine's transforms changed the manifest.
    pub transformed: bool,
    /// Of the object that was last applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// Why the object stays although it has left the chart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<KeepReason>,
    /// The options with which the engine holds the object. `None` if they are not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guard: Option<Guard>,
    /// A workload's count of replicas, from before a replacement or a hook may take it away until the next apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i64>,
    /// For a claim that no set of the release uses any longer, the StatefulSet that made it. Such a claim bears no marks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub made_by: Option<Key>,
}

impl Entry {
    /// The entry of an object that has not been applied.
    pub fn new(object: &Object, is_hook: bool) -> Self {
        Self {
            api_version: object.api_version().into(),
            wave: object.wave,
            group: object.group,
            is_hook,
            keep: is_kept(&object.manifest.value),
            digest: String::new(),
            baseline: Baseline::default(),
            finished: None,
            unsettled: false,
            in_engine_state: false,
            transformed: false,
            uid: None,
            kept: None,
            guard: None,
            replicas: None,
            made_by: None,
        }
    }
}

/// How far the hooks of the attempt, or of a destroy, have come.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    /// Tells the hook objects of this attempt from those of an earlier one.
    pub id: String,
    /// Jobs and Pods that succeeded.
    pub hooks: BTreeSet<HookKey<Event>>,
    /// Events whose hooks have all run and been cleaned up.
    pub events: BTreeSet<Event>,
    /// Whether a destroy has come to its post-delete hooks. A hook's Job that exists from then on is one of those.
    #[serde(default)]
    pub is_emptied: bool,
}

impl Progress {
    /// Whether nothing is left to do for this hook. An account or a ConfigMap is needed until its event is over.
    pub fn is_done(&self, event: Event, key: &Key) -> bool {
        self.events.contains(&event) || self.hooks.contains(&HookKey::new(event, key))
    }

    pub fn finish(&mut self, event: Event, key: &Key) {
        self.hooks.insert(HookKey::new(event, key));
    }

    pub fn forget(&mut self, event: Event) {
        self.events.remove(&event);
        self.hooks.retain(|hook| hook.at != event);
    }
}

impl Record {
    pub fn new(digest_key: String) -> Self {
        Self {
            format: FORMAT,
            release: None,
            owner: String::new(),
            is_owner_new: false,
            digest_key,
            write: String::new(),
            status: Status::Pending,
            deployed: None,
            attempt: None,
            earlier: Vec::new(),
            runs: Runs::default(),
            inherited: false,
            moved_in: false,
            in_helm: false,
            settings: Settings::default(),
            inventory: BTreeMap::new(),
            progress: Progress::default(),
            hooks_seen: BTreeSet::new(),
            install_needed_hooks: Some(false),
            settled_lookups: BTreeMap::new(),
        }
    }

    /// Makes `revision` the deployed one, and keeps the one that was.
    pub fn deploy(&mut self, revision: Option<RevisionRef>) {
        self.earlier.extend(std::mem::replace(&mut self.deployed, revision));
        self.earlier.retain(|earlier| Some(earlier.number) != self.deployed.as_ref().map(|it| it.number));
        self.earlier.sort_by_key(|earlier| earlier.number);
        self.earlier.drain(..self.earlier.len().saturating_sub(MOST_EARLIER));
    }

    /// Makes the record read as after a failed upgrade from `target`, so that one kind of rollback serves both cases.
    pub fn go_back(&mut self, [target, live]: [RevisionRef; 2]) {
        self.attempt = Some(live).filter(|live| *live != target);
        self.deploy(Some(target));
        (self.status, self.settled_lookups) = (Status::Pending, BTreeMap::new());
    }

    /// Every revision that is stored.
    pub fn revisions(&self) -> impl Iterator<Item = &RevisionRef> {
        self.earlier.iter().chain(&self.deployed).chain(&self.attempt)
    }

    /// Whether someone may be relying on the release.
    pub fn has_been_live(&self) -> bool {
        self.deployed.is_some() || self.inherited
    }

    /// Whether the objects are as the last apply left them, with no destroy since.
    pub fn is_standing(&self) -> bool {
        !matches!(self.status, Status::Deleting | Status::Uninstalled)
    }

    /// Lists `object` in the inventory, keeping what is known of its last apply.
    pub fn enter(&mut self, object: &Object, is_hook: bool) -> &mut Entry {
        let entry = self.inventory.entry(object.key.clone()).or_insert_with(|| Entry::new(object, is_hook));
        (entry.api_version, entry.kept, entry.made_by) = (object.api_version().into(), None, None);
        (entry.wave, entry.is_hook, entry.keep) = (object.wave, is_hook, is_kept(&object.manifest.value));
        entry
    }

    /// Whether the object at `key` may have come with a revision of Helm's, and so without davit's token.
    pub fn may_have_inherited(&self, key: &Key) -> bool {
        self.inherited && self.inventory.contains_key(key)
    }
}
