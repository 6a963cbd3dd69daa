//! A plan together with what it was made from, and what adapters ask of the two.

use std::collections::{BTreeMap, HashSet};
use std::ops::Deref;
use std::sync::Arc;

use davit_chart::Event;
use davit_marks::Marks;
use davit_plan::model::action::Action;
use davit_plan::model::error::Result;
use davit_plan::model::exports::Export;
use davit_plan::model::keep::Guard;
use davit_plan::model::key::{Key, items, text};
use davit_plan::model::object::Object;
use davit_plan::model::record::Record;
use davit_plan::model::report::Scrubber;
use davit_plan::model::revision::Revision;
use davit_plan::model::selector::Selector;
use davit_plan::model::snapshot::Snapshot;
use davit_plan::model::spec::Spec;
use davit_plan::plan::admission::admit;
use davit_plan::plan::release::ObjectPlanner;
use davit_plan::plan::removals::respect_state;
use davit_plan::plan::steps::Plan;
use davit_plan::plan::summary::{Summary, Wording};
use davit_schema::{ChartChanges, ChartOutputs, ObjectIdentity};
use serde_json::Value;

use crate::render::unknowns::PlanUnknowns;
use crate::storage::helm::Rendering;

pub struct PreparedPlan {
    pub(crate) plan: Arc<Plan>,
    pub spec: Spec,
    pub snapshot: Snapshot,
    pub scrubber: Scrubber,
    /// Only found for a stable preview.
    pub(crate) unknowns: PlanUnknowns,
    pub(crate) rendering: Option<Arc<Rendering>>,

    /// Objects that exist, and that the plan takes to be gone by the time it runs.
    pub(crate) vacated: HashSet<Key>,
    /// The fields whose generated values are renewed.
    pub(crate) renewed: Vec<String>,

    /// Those of the exported fields that could be read when the plan was made.
    pub(crate) exported: BTreeMap<String, String>,
    /// Made by the dry run, which finds the replacements.
    pub changes: ChartChanges,
    pub(crate) summary: Summary,
    /// Whether someone is about to review the plan, so that reading facts for its risks is worth the time.
    pub(crate) is_preview: bool,
}

impl Deref for PreparedPlan {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.plan
    }
}

impl PreparedPlan {
    pub(crate) fn new(plan: Plan, spec: Spec, snapshot: Snapshot, scrubber: Scrubber) -> Self {
        let (unknowns, rendering, vacated, renewed, exported, changes, summary, is_preview) = Default::default();
        Self {
            plan: plan.into(),
            spec,
            snapshot,
            scrubber,
            unknowns,
            rendering,
            vacated,
            renewed,
            exported,
            changes,
            summary,
            is_preview,
        }
    }

    pub(crate) fn record(&self) -> Option<&Record> {
        self.snapshot.record()
    }

    pub fn digest_key(&self) -> &str {
        &self.snapshot.digest_key
    }

    pub(crate) fn planner(&self) -> ObjectPlanner<'_> {
        ObjectPlanner::new(&self.spec, &self.snapshot, self.action)
    }

    /// Refuses a release that is not `owner`'s to change. A resource that is being created has no owner token yet.
    pub fn admit(&self, owner: Option<&str>) -> Result<()> {
        admit(&self.spec, &self.snapshot, &self.revision.chart_name, owner)
    }

    /// Whether a run of `owner` takes the release from another resource.
    pub fn takes_from_another(&self, owner: Option<&str>) -> bool {
        let is_anothers = |record: &Record| record.has_been_live() && Some(record.owner.as_str()) != owner;
        self.spec.adopts() && !self.snapshot.history.is_leftover() && self.record().is_some_and(is_anothers)
    }

    /// The summary of a run of `owner`, or `None` if that would have nothing to tell.
    pub fn summary_for(&self, owner: Option<&str>, wording: Wording) -> Option<String> {
        let mut summary = self.summary.clone();
        summary.is_taken_over = self.takes_from_another(owner);
        let is_news = self.action != Action::Keep || !summary.is_empty(wording);
        (is_news && !self.is_shape_unknown).then(|| self.scrubber.text(&summary.text(wording)))
    }

    /// Whether the record must be written although there is no new revision. That includes tidying up after a run that
    /// was stopped in its last steps, which has left its Lease behind.
    pub fn changes_record(&self, owner: Option<&str>) -> bool {
        let differs = |record: &Record| Some(record.owner.as_str()) != owner || !record.settings.agree_with(&self.spec);
        self.snapshot.history.is_locked || self.record().is_none_or(differs)
    }

    /// Whether the plan deletes an object that the engine holds as a resource.
    pub fn deletes_engines_objects(&self) -> bool {
        self.removals.iter().any(|removal| removal.deletes() && removal.is_in_engine_state)
    }

    /// Keeps the run from deleting the objects that the engine's state protects or retains.
    pub fn respect_state(&mut self, guards: &[(Selector, Guard)]) {
        respect_state(&mut Arc::make_mut(&mut self.plan).removals, guards);
    }

    /// Whether the record has yet to learn of an engine's options or transforms. An engine takes no step for those alone.
    pub(crate) fn has_news_of_engine(&self) -> bool {
        let is_new =
            |(key, guard): (&Key, &Guard)| self.snapshot.entry(key).is_some_and(|entry| entry.guard != Some(*guard));
        self.opening.stores_revision || self.opening.guards.iter().flatten().any(is_new)
    }

    /// Whether a run of `owner` would write anything.
    pub fn has_work(&self, owner: Option<&str>) -> bool {
        self.writes() || self.changes_record(owner)
    }

    /// Whether the release is running, under whichever owner.
    pub fn is_live(&self) -> bool {
        let is_adopted = self.revision.is_takeover || !self.revision.is_install;
        is_adopted || self.snapshot.history.helm.exists() || self.record().is_some_and(Record::has_been_live)
    }

    pub fn shown_notes(&self) -> String {
        self.revision.shown_notes()
    }

    /// The hooks that a destroy will run at `event`.
    pub fn delete_hooks(&self, event: Event) -> Vec<String> {
        if self.spec.inputs.skip_hooks == Some(true) {
            Vec::new()
        } else {
            self.revision.describe_hooks(event, self.digest_key())
        }
    }

    /// The outputs, with addresses as they were when the plan was made.
    pub fn outputs(&self) -> ChartOutputs {
        self.outputs_of(&self.revision)
    }

    fn outputs_of(&self, revision: &Revision) -> ChartOutputs {
        let outputs = outputs(revision, self.digest_key(), |key| self.snapshot.live(key));
        ChartOutputs { exported: self.exported.clone(), changes: self.changes.clone(), ..outputs }
    }

    /// The keys in `addresses`, each with whether the run leaves that address as it is.
    pub fn steady_addresses(&self) -> BTreeMap<String, bool> {
        let deployed = self.snapshot.history.deployed().into_iter().flat_map(Revision::sent_objects);
        let deployed: BTreeMap<_, _> =
            deployed.filter(|it| has_addresses(&it.key)).map(|it| (&it.key, &it.manifest.value)).collect();
        let is_steady = |object: &Object, id: &String| {
            let is_same = |old: &&Value| {
                ["/spec", "/metadata/annotations"].iter().all(|it| old.pointer(it) == object.manifest.value.pointer(it))
            };
            deployed.get(&object.key).is_some_and(is_same)
                && self.snapshot.live(&object.key).is_some()
                && !object.manifest.within("").has(Marks::UNKNOWN | Marks::VOLATILE)
                && !self.changes.replaced.contains(id)
        };
        let addressed = self.revision.sent_objects().filter(|object| has_addresses(&object.key));
        let identified = addressed.map(|object| (object, object.public_key(self.digest_key()).to_string()));
        identified.map(|(object, id)| (id.clone(), is_steady(object, &id))).collect()
    }

    /// Whether the run leaves the field of `export` as it is, but for the repair of drift.
    pub fn is_steady(&self, export: &Export) -> bool {
        let ChartChanges { created, updated, replaced, .. } = &self.changes;
        let is_its = |object: &&Object| object.key == export.key;
        let Some(object) = self.revision.sent_objects().find(is_its) else {
            // A hook or an operator may make it anew in any revision.
            return self.action == Action::Keep;
        };
        let id = object.public_key(self.digest_key()).to_string();
        let stays = !created.contains(&id) && !replaced.contains(&id) && !self.unknowns.objects.contains(&object.key);
        let deployed = self.snapshot.history.deployed().filter(|_| self.snapshot.history.attempt().is_none());
        let old = deployed.and_then(|deployed| deployed.sent_objects().find(is_its));
        (stays && !updated.contains(&id))
            || old.is_some_and(|old| export.is_same_in(&old.manifest.value, &object.manifest, stays))
    }

    /// Whether something that is not known yet may add to `changes`, or take from it.
    pub fn are_changes_open(&self) -> bool {
        self.is_shape_unknown || self.spec.has_unknowns() || self.unknowns.reason.is_some()
    }

    /// The outputs of the deployed revision, if there is one, and the marks of its notes.
    pub fn deployed_outputs(&self) -> Option<(ChartOutputs, Marks)> {
        let deployed = self.snapshot.history.deployed()?;
        Some((self.outputs_of(deployed), deployed.notes.within("")))
    }
}

pub(crate) fn outputs<'a>(
    revision: &Revision,
    digest_key: &str,
    live: impl Fn(&Key) -> Option<&'a Value>,
) -> ChartOutputs {
    let (mut resources, mut addresses) = (BTreeMap::new(), BTreeMap::new());
    for object in revision.sent_objects() {
        let key = object.public_key(digest_key);
        if let Some(live) = live(&object.key).filter(|_| has_addresses(&key)) {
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
        ..ChartOutputs::default()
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
