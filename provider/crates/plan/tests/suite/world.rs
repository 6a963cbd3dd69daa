//! A release in a cluster that is a map in memory.

use davit_chart::{Event, Hook};
use davit_histories::event::Trouble;
use davit_plan::model::action::Action;
use davit_plan::model::digest;
use davit_plan::model::draft::Draft;
use davit_plan::model::error::Result;
use davit_plan::model::history::ReleaseHistory;
use davit_plan::model::keep::KeepReason;
use davit_plan::model::key::{Key, ReleaseId, items, text, uid};
use davit_plan::model::normalize::hide_secret_data;
use davit_plan::model::object::Object;
use davit_plan::model::record::Record;
use davit_plan::model::replicas;
use davit_plan::model::report::Scrubber;
use davit_plan::model::revision::{HookObject, Revision};
use davit_plan::model::snapshot::{Dependents, Occupants, Snapshot};
use davit_plan::model::spec::{Engine, Spec};
use davit_plan::plan::destroy::{DestroyOptions, plan_destroy};
use davit_plan::plan::order::assign_waves;
use davit_plan::plan::release::plan;
use davit_plan::plan::steps::{Fate, Op, Plan};
use davit_plan::plan::summary::Summary;
use davit_plan::plan::warnings::warnings;
use serde_json::{Value, json};

pub const OWNER: &str = "token";
pub const CLAIM: &str = "PersistentVolumeClaim";
pub const CRD: &str = "CustomResourceDefinition";

/// An object in the release's namespace, or in none if its kind has none.
pub fn object(kind: &str, name: &str) -> Value {
    let api_version = match kind {
        "Deployment" | "StatefulSet" => "apps/v1",
        "Job" => "batch/v1",
        "HorizontalPodAutoscaler" => "autoscaling/v2",
        "Database" => "example.com/v1",
        CRD => "apiextensions.k8s.io/v1",
        _ => "v1",
    };
    let namespace = if matches!(kind, "Namespace" | "PersistentVolume" | CRD) { "" } else { "shop" };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}})
}

pub fn key(kind: &str, name: &str) -> Key {
    Key::of(&object(kind, name))
}

pub fn with_spec(mut object: Value, spec: Value) -> Value {
    object["spec"] = spec;
    object
}

/// A StatefulSet with a claim template, whose policy is Delete `when`.
pub fn database(name: &str, replicas: i64, when: &str) -> Value {
    let template = json!({"metadata": {"name": "data"}, "spec": {"resources": {"requests": {"storage": "1Gi"}}}});
    let spec = json!({"serviceName": "db", "replicas": replicas, "volumeClaimTemplates": [template],
        "persistentVolumeClaimRetentionPolicy": {when: "Delete"},
        "template": {"spec": {"containers": [{"name": "postgres", "image": "library/postgres:17"}]}}});
    with_spec(object("StatefulSet", name), spec)
}

pub fn annotated(mut object: Value, name: &str, text: &str) -> Value {
    object["metadata"]["annotations"][name] = text.into();
    object
}

pub fn hook(events: &str, object: Value) -> Value {
    annotated(object, "helm.sh/hook", events)
}

pub fn with_policy(object: Value, policy: &str) -> Value {
    annotated(object, "helm.sh/hook-delete-policy", policy)
}

/// What the plan does to the object at `key`: `Ok` if it deletes it.
pub fn fate(plan: &Plan, key: &Key) -> Option<Result<(), KeepReason>> {
    match &plan.removals.iter().find(|removal| removal.key == *key)?.fate {
        Fate::Delete { .. } => Some(Ok(())),
        Fate::Keep { reason, .. } => Some(Err(reason.clone())),
        Fate::Gone => None,
    }
}

/// The deletions, applies and hooks of a plan, in its order.
pub fn order(plan: &Plan) -> Vec<String> {
    let line = |op| match op {
        Op::Try { object, .. } => Some(("try", &plan.object(object).key)),
        Op::Apply { object, .. } => Some(("apply", &plan.object(object).key)),
        Op::Hook(turn) => Some(("run", &plan.hook_object(&plan.hooks[turn]).key)),
        Op::Delete { removal, .. } => Some(("delete", &plan.removals[removal].key)),
        _ => None,
    };
    plan.steps().filter_map(|step| line(step.op)).map(|(verb, key)| format!("{verb} {}", key.kind)).collect()
}

pub struct World {
    pub snapshot: Snapshot,
    pub inputs: Value,
    made: usize,
}

impl World {
    pub fn new() -> Self {
        let release = ReleaseId { namespace: "shop".into(), name: "web".into() };
        let snapshot = Snapshot::new(release, "key".into(), ReleaseHistory::default());
        Self { snapshot, inputs: json!({"chart": "c"}), made: 0 }
    }

    pub fn with(chart: &[Value]) -> Self {
        let mut world = Self::new();
        world.up(chart);
        world
    }

    pub fn spec(&self) -> Spec {
        Spec::parse(self.inputs.clone().into(), Engine::Terraform).unwrap()
    }

    pub fn consent(&mut self, selectors: &[&str]) {
        self.inputs["deleteData"] = json!(selectors);
    }

    /// Puts an object into the cluster, as someone else would.
    pub fn put(&mut self, mut object: Value) {
        self.made += 1;
        if uid(&object).is_empty() {
            object["metadata"]["uid"] = format!("uid-{}", self.made).into();
        }
        self.snapshot.live.insert(Key::of(&object), object.into());
        self.find_dependents();
    }

    pub fn edit(&mut self, key: &Key, edit: impl FnOnce(&mut Value)) {
        let mut live = self.snapshot.live(key).unwrap().clone();
        edit(&mut live);
        self.put(live);
    }

    /// Adds a claim that hangs from the object at `owner`.
    pub fn hang_claim(&mut self, name: &str, owner: &Key) {
        let mut claim = object(CLAIM, name);
        claim["metadata"]["ownerReferences"] = json!([{"uid": uid(self.snapshot.live(owner).unwrap())}]);
        self.put(claim);
    }

    pub fn record(&mut self) -> &mut Record {
        &mut self.snapshot.history.stored.as_mut().unwrap().head.record
    }

    pub fn find_dependents(&mut self) {
        let mut dependents = Dependents { listed: [("shop".into(), Vec::new())].into(), ..Dependents::default() };
        for key in self.snapshot.live.keys().filter(|key| key.kind == "Namespace") {
            dependents.namespaces.insert(key.name.clone(), Occupants::default());
        }
        for (key, claim) in self.snapshot.live.iter().filter(|(key, _)| key.kind == CLAIM) {
            for owner in items(claim, "/metadata/ownerReferences") {
                dependents.claims.entry(text(owner, "/uid").into()).or_default().push(key.clone());
            }
            dependents.namespaces.entry(key.namespace.clone()).or_default().objects.push(claim.clone());
            dependents.listed.entry(key.namespace.clone()).or_default().push(claim.clone());
        }
        let live = || self.snapshot.live.iter();
        for (crd, _) in live().filter(|(key, _)| key.is_crd()) {
            let instances = live().filter(|(key, _)| crd.name.split_once('.').is_some_and(|(_, it)| it == key.group));
            dependents.instances.insert(crd.clone(), instances.map(|(_, live)| live.clone()).collect());
        }
        let scalers = live().filter(|(_, live)| replicas::target(live).is_some()).map(|(_, live)| live.clone());
        (self.snapshot.scalers, self.snapshot.dependents) = ([("shop".into(), scalers.collect())].into(), dependents);
    }

    pub fn draft(&self, chart: &[Value]) -> Draft {
        let (history, digest) = (&self.snapshot.history, digest::plain(&chart));
        let (number, is_install) = history.next();
        let mut revision = Revision { number, is_install, digest, chart_name: "c".into(), ..Revision::default() };
        for manifest in chart {
            let mut manifest = manifest.clone().into();
            hide_secret_data(&mut manifest);
            let object = Object::new(manifest, "t.yaml").unwrap();
            let list = |name| object.annotation(name).map(|list| json!(list.split(',').collect::<Vec<_>>()));
            let Some(events) = list("helm.sh/hook") else {
                revision.objects.push(object);
                continue;
            };
            let policies = list("helm.sh/hook-delete-policy");
            let hook = json!({"events": events, "weight": 0, "names_a_policy": policies.is_some(),
                "delete_policies": policies.unwrap_or(json!([]))});
            revision.hooks.push(HookObject { object, hook: serde_json::from_value::<Hook>(hook).unwrap() });
        }
        let tests = revision.hooks.iter().filter(|hook| hook.runs_at(Event::Test));
        let tests: Vec<_> = tests.map(|hook| (hook.object.clone(), String::new())).collect();
        let subcharts = vec![String::new(); revision.objects.len()];
        revision.waves_before_test = assign_waves(&mut revision.objects, &subcharts, &tests, &[]).unwrap().before_test;
        let action = match history.current().filter(|(current, _)| current.digest == revision.digest) {
            Some((current, action)) => {
                (revision.number, revision.is_install) = (current.number, current.is_install);
                action
            }
            None => Action::of(&revision),
        };
        Draft { revision, action, is_shape_unknown: false }
    }

    pub fn try_plan(&self, chart: &[Value]) -> Result<Plan> {
        self.plan_draft(self.draft(chart))
    }

    fn plan_draft(&self, draft: Draft) -> Result<Plan> {
        let mut snapshot = self.snapshot.clone();
        if draft.action != Action::Keep {
            snapshot.track_claims(&draft.revision, &[]);
        }
        plan(&self.spec(), &snapshot, draft)
    }

    pub fn plan(&self, chart: &[Value]) -> Plan {
        self.try_plan(chart).unwrap()
    }

    pub fn warnings(&self, plan: &Plan) -> Vec<String> {
        warnings(plan, &self.snapshot)
    }

    pub fn summary(&self, plan: &Plan) -> String {
        Summary::of(plan, &self.snapshot, Vec::new(), Vec::new(), &Scrubber::default()).to_string()
    }

    pub fn plan_rollback(&self) -> Plan {
        let revision = Revision { is_install: false, ..self.snapshot.history.deployed().unwrap().clone() };
        self.plan_draft(Draft { revision, action: Action::Rollback, is_shape_unknown: false }).unwrap()
    }

    pub fn plan_destroy(&self) -> Plan {
        let (mut snapshot, in_force) = (self.snapshot.clone(), self.snapshot.history.revisions().pop().cloned());
        snapshot.track_claims(&Revision::default(), &[]);
        plan_destroy(&snapshot, snapshot.record().unwrap(), &in_force.unwrap_or_default(), DestroyOptions::default())
    }

    pub fn destroy(&mut self) {
        self.execute(&self.plan_destroy(), Trouble::None, |_| true).unwrap();
    }

    pub fn up(&mut self, chart: &[Value]) {
        self.run(&self.plan(chart), true);
    }

    /// A run that does not succeed has applied everything, and deleted nothing.
    pub fn run(&mut self, plan: &Plan, succeeds: bool) {
        self.execute(plan, Trouble::None, |op| succeeds || !matches!(op, Op::Delete { .. } | Op::Commit)).unwrap();
    }
}
