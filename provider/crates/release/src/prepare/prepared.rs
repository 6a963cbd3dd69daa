//! What a run will do, as data. Making a plan writes nothing.

use std::collections::{BTreeMap, HashMap};

use davit_chart::Event;
use davit_marks::Marks;
use davit_schema::{ChartOutputs, ObjectIdentity, PostHooks};
use serde_json::Value;

use crate::render::unknowns::PlanUnknowns;
use crate::storage::helm::Rendering;
use crate::storage::history::ReleaseHistory;
use davit_plan::model::action::Action;
use davit_plan::model::action::Change;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::key::{Key, ReleaseId, items, text};
use davit_plan::model::ownership::holds_object_of;
use davit_plan::model::record::{Record, Settings, Status};
use davit_plan::model::report::Scrubber;
use davit_plan::model::revision::Revision;
use davit_plan::model::rules::Outside;
use davit_plan::model::spec::Spec;
use davit_plan::plan::phases::{Phase, Slot, Work};

pub struct Plan {
    pub release: ReleaseId,
    pub spec: Spec,
    pub action: Action,
    pub revision: Revision,
    /// Whether something unknown decides which objects or fields there are. Then any object may change.
    pub is_shape_unknown: bool,
    /// What happens to each of the revision's objects.
    pub changes: Vec<Change>,
    /// The steps between `begin` and `done`, in order.
    pub phases: Vec<Phase>,
    /// Keys the digests of this release.
    pub digest_key: String,
    pub scrubber: Scrubber,
    pub(crate) history: ReleaseHistory,
    /// Only found for [`Purpose::StablePreview`].
    pub(crate) unknowns: PlanUnknowns,
    pub(crate) rendering: Option<Rendering>,
    /// The revision's objects that existed when the plan was made.
    pub(crate) live: HashMap<Key, Value>,
    /// Objects outside the chart that are awaited.
    pub(crate) outside: Vec<Outside>,
}

impl Plan {
    pub(crate) fn record(&self) -> Option<&Record> {
        self.history.stored.as_ref().map(|stored| stored.record())
    }

    /// Whether this run carries on with the stored attempt, and so with the progress of its hooks.
    pub(crate) fn resumes_attempt(&self) -> bool {
        let attempt = self.history.stored.as_ref().and_then(|stored| stored.attempt.as_ref());
        attempt.is_some_and(|attempt| (attempt.now, &attempt.digest) == (self.revision.now, &self.revision.digest))
    }

    /// Refuses a release that is not `owner`'s to change. A resource that is being created has no owner token yet.
    pub fn admit(&self, owner: Option<&str>) -> Result<()> {
        let release = &self.release;
        let refusal = match self.record() {
            _ if self.spec.adopts() || self.spec.unknown.contains("adopt") => return Ok(()),
            Some(record) if Some(record.owner.as_str()) == owner || !record.has_been_live() => return Ok(()),
            Some(record) if self.history.is_owner_lost() && owner.is_none() && record.status == Status::Deployed => {
                return Ok(());
            }
            Some(_) => format!(
                "release {release} is deployed and belongs to another resource or stack. If this resource was renamed, \
                 give its old name under `aliases` (Pulumi 3.217 or later) or in a `moved` block (Terraform). \
                 Otherwise set `adopt` to take the release over in place"
            ),
            None if self.history.helm.exists() && !self.history.helm.is_last_by_davit() => {
                format!("release {release} exists and belongs to Helm. To take it over in place, set `adopt`")
            }
            None if self.history.helm.exists() || owner.is_some_and(|owner| holds_object_of(&self.live, owner)) => {
                format!(
                    "release {release} is live, but davit's record of it is missing, and with it the generated passwords. \
                 Restore the record's Secrets, or set `adopt` to rebuild it from what is live"
                )
            }
            None => return Ok(()),
        };
        Err(ErrorKind::Ownership.error(refusal))
    }

    /// Whether the record must be written although there is no new revision. That includes tidying up after a run that
    /// was stopped in its last steps, which has left its Lease behind.
    pub fn changes_record(&self, owner: Option<&str>) -> bool {
        self.history.is_locked
            || self.record().is_none_or(|record| {
                Some(record.owner.as_str()) != owner || record.settings != Settings::of(&self.spec)
            })
    }

    /// The API version under which the object at `key` was last planned.
    pub fn earlier_api_version(&self, key: &Key) -> Option<&str> {
        self.record()?.inventory.get(key).map(|entry| entry.api_version.as_str())
    }

    /// Whether the objects of `phase` can be awaited one by one, with nothing kept from starting that they may need.
    pub fn can_wait_in(&self, phase: &Phase) -> bool {
        let post_hooks = self.phases.iter().filter(|phase| matches!(phase.work, Work::Hooks { slot: Slot::Post, .. }));
        let mut hooks =
            post_hooks.flat_map(Phase::due_hooks).map(|(_, index)| &self.revision.hooks[index].object).peekable();
        let is_eager = |mode| mode == Some(PostHooks::AfterApply);
        let asks_early = |object| self.spec.rules.for_object(object).is_ok_and(|wait| is_eager(wait.post_hooks));
        let is_hook_waiting = hooks.peek().is_some()
            && (is_eager(self.spec.inputs.post_hooks) || hooks.chain(&self.revision.objects).any(asks_early));
        phase.has_gate() && !is_hook_waiting
    }

    /// Whether a run of `owner` would write anything.
    pub fn has_work(&self, owner: Option<&str>) -> bool {
        self.action != Action::Keep || self.changes.iter().any(Change::writes) || self.changes_record(owner)
    }

    /// Whether the release is running, under whichever owner.
    pub fn is_live(&self) -> bool {
        let is_adopted = self.revision.is_takeover || !self.revision.is_install;
        is_adopted || self.history.helm.exists() || self.record().is_some_and(Record::has_been_live)
    }

    pub fn shown_notes(&self) -> String {
        self.revision.shown_notes()
    }

    /// The hooks that a destroy will run at `event`.
    pub fn delete_hooks(&self, event: Event) -> Vec<String> {
        if self.spec.inputs.skip_hooks == Some(true) {
            Vec::new()
        } else {
            self.revision.describe_hooks(event, &self.digest_key)
        }
    }

    /// The outputs, with addresses as they were when the plan was made.
    pub fn outputs(&self) -> ChartOutputs {
        outputs(&self.revision, &self.digest_key, &self.live)
    }

    /// The outputs of the deployed revision, if there is one, and the marks of its notes.
    pub fn deployed_outputs(&self) -> Option<(ChartOutputs, Marks)> {
        let deployed = self.history.stored.as_ref()?.deployed.as_ref()?;
        Some((outputs(deployed, &self.digest_key, &self.live), deployed.notes.within("")))
    }
}

pub(crate) fn outputs(revision: &Revision, digest_key: &str, live: &HashMap<Key, Value>) -> ChartOutputs {
    let (mut resources, mut addresses) = (BTreeMap::new(), BTreeMap::new());
    for object in revision.sent_objects() {
        let key = object.public_key(digest_key);
        if let Some(live) = live.get(&object.key).filter(|_| has_addresses(&key)) {
            addresses.insert(key.to_string(), addresses_of(live));
        }
        let (id, api_version) = (key.to_string(), object.api_version().into());
        resources.insert(id, ObjectIdentity { api_version, kind: key.kind, namespace: key.namespace, name: key.name });
    }
    ChartOutputs {
        resources,
        addresses,
        notes: text(&revision.notes.value, "").into(),
        revision: revision.number,
        chart_version: revision.chart_version.clone(),
        app_version: revision.app_version.clone(),
    }
}

pub(crate) fn has_addresses(key: &Key) -> bool {
    key.is("", "Service") || key.is("networking.k8s.io", "Ingress")
}

fn addresses_of(live: &Value) -> Vec<String> {
    let balanced = items(live, "/status/loadBalancer/ingress").iter();
    let balanced: Vec<_> =
        balanced.filter_map(|ingress| ingress["ip"].as_str().or(ingress["hostname"].as_str())).collect();
    let internal =
        items(live, "/spec/clusterIPs").iter().filter_map(Value::as_str).filter(|address| *address != "None");
    let addresses = if balanced.is_empty() { internal.collect() } else { balanced };
    addresses.into_iter().map(Into::into).collect()
}
