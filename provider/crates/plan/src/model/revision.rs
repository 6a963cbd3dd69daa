//! One rendered version of a release, with all that it takes to render it the same way again.

use std::collections::BTreeMap;

use crate::model::hook::Slot;
use davit_chart::{Capabilities, DeletePolicy, Event, Generated, Hook};
use davit_marks::{Marked, Marks, Secrets, is_harmless};
use serde::{Deserialize, Serialize};

use crate::model::claims;
use crate::model::key::Key;
use crate::model::kinds::Group;
use crate::model::object::Object;
use crate::model::pin::Pin;
use crate::model::report::Scrubber;

/// Stored in the release record. A new field needs a default, so that older records still open.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Revision {
    pub number: u32,
    pub is_install: bool,
    /// Whether Helm deployed this revision, and davit only takes it over. Its hooks have run.
    #[serde(default)]
    pub is_takeover: bool,
    /// What `now` gives.
    pub now: jiff::Timestamp,
    /// Of the chart's files and the inputs that are not values.
    pub source_digest: String,
    /// Of the chart's files alone. Empty if it was not stored.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub chart_digest: String,
    /// Of the source, the values and all that was rendered.
    pub digest: String,
    /// The `regenerate` under which the generated values were made. The input may have been removed since.
    pub regenerate: Option<String>,
    /// Those before it, which renew nothing again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spent: Vec<String>,
    pub capabilities: Capabilities,
    pub generated: Generated,
    #[serde(default)]
    pub pins: Vec<Pin>,
    /// The answer that each `lookup` got.
    pub lookups: BTreeMap<String, Marked>,
    pub chart_name: String,
    pub chart_version: String,
    pub app_version: String,
    pub objects: Vec<Object>,
    pub hooks: Vec<HookObject>,
    /// For each test hook that names a wave, how many waves must be ready before it runs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub waves_before_test: BTreeMap<Key, u32>,
    pub notes: Marked,
    /// What shows in place of the notes, if they hold text from the values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notes_stand_in: Option<String>,
    /// Whether each value was marked in the render, for an engine that does not say which are secret.
    #[serde(default)]
    pub is_masked: bool,
    /// Texts to keep out of messages, beyond the hidden fields of the objects.
    pub secrets: Vec<String>,
    /// For each secret field that has changed since it first appeared, the revision in which it last did.
    #[serde(default)]
    pub secrets_since: BTreeMap<Key, BTreeMap<String, u32>>,
    /// What an engine's transforms made of `objects`, by the key that the chart gave each.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub transformed: BTreeMap<Key, Object>,
    /// The same for `hooks`, by slot and index. It is not stored, since no transform reaches a delete or rollback hook.
    #[serde(skip)]
    pub transformed_hooks: BTreeMap<(Slot, usize), Object>,
    /// The objects of earlier revisions that stay in the cluster.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<KeptObject>,
}

// Most other fields hold secrets as plain text.
impl std::fmt::Debug for Revision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Revision");
        fields.field("number", &self.number).field("objects", &self.objects).field("hooks", &self.hooks);
        fields.finish_non_exhaustive()
    }
}

/// An object that has left the chart, as it was last rendered. Engines go on holding it, and so show no deletion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeptObject {
    /// Where it is in the cluster, which an engine's transform may have decided.
    pub key: Key,
    pub object: Object,
    /// For a hook, the slots in which it has been due.
    pub slots: Option<Vec<Slot>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HookObject {
    pub object: Object,
    pub hook: Hook,
}

impl HookObject {
    pub fn runs_at(&self, event: Event) -> bool {
        self.hook.events.contains(&event)
    }

    pub fn names_policy(&self, policy: DeletePolicy) -> bool {
        self.hook.delete_policies.contains(&policy)
    }

    /// Weight, then name, as in Helm. At one weight, accounts and configuration go before what uses them.
    pub fn rank(&self) -> impl Ord + '_ {
        let Object { key, group, .. } = &self.object;
        let kind = davit_chart::kind_rank(&key.kind).unwrap_or(usize::MAX);
        (
            self.hook.weight,
            if *group <= Group::Config { (*group, kind) } else { (Group::Workloads, 0) },
            &key.name,
            kind,
        )
    }
}

impl Revision {
    /// The indices of the hooks of `event`, in the order in which they run.
    pub fn hooks_at(&self, event: Event) -> Vec<usize> {
        let mut indices: Vec<_> = (0..self.hooks.len()).filter(|index| self.hooks[*index].runs_at(event)).collect();
        indices.sort_by_key(|index| self.hooks[*index].rank());
        indices
    }

    /// The first wave that waits for the test hook at `index`. `None` if the hook runs after all of them.
    pub fn wave_held_by(&self, index: usize) -> Option<u32> {
        let wave = *self.waves_before_test.get(&self.hooks.get(index)?.object.key)?;
        self.objects.iter().any(|object| object.wave == wave && object.group > Group::Namespaces).then_some(wave)
    }

    /// One line for each hook of `event`, in order.
    pub fn describe_hooks(&self, event: Event, digest_key: &str) -> Vec<String> {
        let describe = |index: usize| format!("{event}: {}", self.hooks[index].object.public_key(digest_key).title());
        self.hooks_at(event).into_iter().map(describe).collect()
    }

    /// The version of `object` that goes to the cluster.
    pub fn as_sent<'a>(&'a self, object: &'a Object) -> &'a Object {
        self.transformed.get(&object.key).unwrap_or(object)
    }

    /// The objects as they go to the cluster, in the order of `objects`.
    pub fn sent_objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().map(|object| self.as_sent(object))
    }

    /// The version of the hook at `index` that goes to the cluster in `slot`.
    pub fn hook_as_sent(&self, slot: Slot, index: usize) -> &Object {
        self.transformed_hooks.get(&(slot, index)).unwrap_or(&self.hooks[index].object)
    }

    /// Has each object and hook keep the public key that it has in `earlier`, of which the later revision comes first.
    pub fn keep_public_keys(&mut self, earlier: &[&Self]) {
        let objects =
            earlier.iter().rev().flat_map(|it| it.kept.iter().map(|kept| &kept.object).chain(it.objects_and_hooks()));
        let earlier: BTreeMap<_, _> = objects.map(|object| (&object.key, object)).collect();
        for object in self.objects.iter_mut().chain(self.hooks.iter_mut().map(|hook| &mut hook.object)) {
            if let Some(earlier) = earlier.get(&object.key) {
                object.keep_public_key(earlier);
            }
        }
    }

    /// Whether the revision declares the claim, or has a StatefulSet that would use it.
    pub fn uses_claim(&self, claim: &Key) -> bool {
        let is_user = |it: &Object| it.key.is_stateful_set() && claims::place_in(&it.manifest.value, claim).is_some();
        self.sent_objects().chain(self.hooks.iter().map(|hook| &hook.object)).any(|it| it.key == *claim || is_user(it))
    }

    /// The ordinary objects that have left the chart and stay.
    pub fn kept_objects(&self) -> impl Iterator<Item = &Object> {
        self.kept.iter().filter(|kept| kept.slots.is_none()).map(|kept| &kept.object)
    }

    pub fn objects_and_hooks(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().chain(self.hooks.iter().map(|hook| &hook.object))
    }
}

/// A scrubber for the secrets of these revisions and of `inputs`.
pub fn scrubber<'a>(revisions: &[&'a Revision], inputs: &'a [Marked]) -> Scrubber {
    let texts = revisions.iter().flat_map(|revision| &revision.secrets).map(String::as_str);
    let objects = revisions.iter().flat_map(|revision| {
        revision.objects_and_hooks().chain(revision.transformed.values()).chain(revision.transformed_hooks.values())
    });
    let objects = objects.chain(revisions.iter().flat_map(|revision| &revision.kept).map(|kept| &kept.object));
    let objects: Vec<_> = objects.collect();
    let keys = objects.iter().flat_map(|object| object.key_stand_ins.keys()).filter(|key| !is_harmless("", key));
    let named = objects.iter().filter(|object| !object.identity_marks().has(Marks::HIDDEN | Marks::FROM_VALUES));
    let names = named.flat_map(|object| [&object.key.name, &object.key.namespace]);
    let names = names.chain(revisions.iter().map(|revision| &revision.chart_name)).map(String::as_str);
    let texts = texts.chain(keys.map(String::as_str));
    Secrets::new(texts, objects.iter().map(|object| &object.manifest).chain(inputs)).except_in(names).into()
}
