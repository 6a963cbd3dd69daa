//! Turns a plan's graph into children and their dependencies.

use std::collections::HashMap;
use std::sync::Arc;

use davit_marks::{Marked, Marks};
use davit_release::{Event, HookStep, Input, Object, ObjectStep, PreparedPlan, Slot, Work};
use futures::future::try_join_all;
use serde_json::{Value, json};
use tonic::Status;

use crate::abridge::abridge;
use crate::context::{Context, Install, Step};
use crate::guards::Inherits;
use crate::register::{Child, Registrar};
use crate::resource::{CONTROL, STAGE_TOKEN};

pub fn stage(prefix: &str, name: &str, mut inputs: Value) -> Child {
    inputs["stage"] = name.into();
    Child { token: STAGE_TOKEN.into(), name: format!("{prefix}:{name}"), inputs: inputs.into(), ..Child::default() }
}

fn token(api_version: &str, kind: &str) -> String {
    let group = if api_version.contains('/') { "" } else { "core/" };
    format!("davit:{group}{api_version}:{kind}")
}

pub struct Layout<'a> {
    pub context: &'a Context,
    pub registrar: &'a Registrar<'a>,
    /// The chart's resource name. A child's URN does not hold its parent's name, so its own name must.
    pub prefix: &'a str,
    pub is_preview: bool,
    pub plan: &'a PreparedPlan,
    /// `None` in a preview without a cluster.
    pub install: Option<&'a Arc<Install>>,
}

impl Layout<'_> {
    /// Registers every child, and returns the URN of `done`.
    ///
    /// Each phase hangs on the Stage before it, which gives the order of a destroy without an edge between every two objects.
    pub async fn register(&self, begun: Option<(String, Marked)>) -> Result<String, Status> {
        let (plan, revision) = (self.plan, &self.plan.revision);
        let release = plan.release.to_string();
        let chart = format!("{} {}", revision.chart_name, revision.chart_version);
        let outer = |name, list: &str, event| {
            let mut inputs = json!({"release": release, "revision": revision.number, "chart": chart});
            let hooks = plan.delete_hooks(event);
            if !hooks.is_empty() {
                inputs[list] = json!(hooks);
            }
            stage(self.prefix, name, inputs)
        };
        let (begin, outputs) = match begun {
            Some(begun) => begun,
            None => self.child(outer("begin", "postDeleteHooks", Event::PostDelete), Step::Begin, Vec::new()).await?,
        };
        if let Some((install, owner)) = self.install.zip(outputs.value["owner"].as_str()) {
            install.run.set_owner(owner);
        }
        let removed = plan.removed_with_unknown_guard().into_iter();
        try_join_all(removed.map(|object| self.note_guard(object, None)).collect::<Vec<_>>()).await?;
        let mut before = self.kept(&begin).await?;
        before.push(begin);
        for (index, phase) in plan.phases.iter().enumerate() {
            before = match &phase.work {
                Work::Objects { steps, .. } => self.objects(steps, plan.can_wait_in(phase), &before).await?,
                Work::Hooks { steps, slot, event } => self.hooks(steps, *slot, *event, before).await?,
            };
            if index + 1 < plan.phases.len() {
                // A gate goes when its phase does.
                let gate = Child {
                    inherits: Inherits::Neither,
                    ..stage(self.prefix, &phase.name, json!({"release": release}))
                };
                before = vec![self.child(gate, Step::Gate { phase: index }, before).await?.0];
            }
        }
        let step = Step::Done { phase: plan.phases.len().checked_sub(1) };
        Ok(self.child(outer("done", "preDeleteHooks", Event::PreDelete), step, before).await?.0)
    }

    async fn objects(&self, steps: &[ObjectStep], can_wait: bool, before: &[String]) -> Result<Vec<String>, Status> {
        let mut urns: HashMap<usize, String> = HashMap::new();
        for is_second in [false, true] {
            let round =
                steps.iter().filter(|step| step.after.is_some() == is_second).map(|&ObjectStep { index, after }| {
                    let object = &self.plan.revision.objects[index];
                    let dependencies = after.map_or_else(|| before.to_vec(), |first| vec![urns[&first].clone()]);
                    async move {
                        self.object(object, None, Step::Object { index, can_wait }, dependencies)
                            .await
                            .map(|urn| (index, urn))
                    }
                });
            let registered = try_join_all(round.collect::<Vec<_>>()).await?;
            urns.extend(registered);
        }
        Ok(steps.iter().filter_map(|step| urns.remove(&step.index)).collect())
    }

    async fn hooks(
        &self,
        steps: &[HookStep],
        slot: Slot,
        event: Event,
        mut before: Vec<String>,
    ) -> Result<Vec<String>, Status> {
        for &HookStep { index, is_due, .. } in steps {
            let (object, step) = (&self.plan.revision.hooks[index].object, Step::Hook { index, event, is_due });
            before = vec![self.object(object, Some((slot, event)), step, before).await?];
        }
        Ok(before)
    }

    /// Registers what has left the chart and stays, so that the engine shows no deletion of it. The rest depends on these
    /// children, which are therefore the last to go in a destroy.
    async fn kept(&self, begin: &str) -> Result<Vec<String>, Status> {
        let mut children = Vec::new();
        for kept in &self.plan.revision.kept {
            let turns =
                kept.slots.as_ref().map(|slots| slots.iter().map(|slot| Some((*slot, slot.events()[0]))).collect());
            for turn in turns.unwrap_or_else(|| vec![None]) {
                children.push(self.object(&kept.object, turn, Step::Kept, vec![begin.into()]));
            }
        }
        try_join_all(children).await
    }

    /// Registers an object, or a hook at its `turn`, and returns its URN.
    async fn object(
        &self,
        object: &Object,
        turn: Option<(Slot, Event)>,
        step: Step,
        dependencies: Vec<String>,
    ) -> Result<String, Status> {
        self.note_guard(object, turn).await?;
        Ok(self.child(self.object_child(object, turn), step, dependencies).await?.0)
    }

    async fn note_guard(&self, object: &Object, turn: Option<(Slot, Event)>) -> Result<(), Status> {
        if let Some(install) = self.install.filter(|_| !self.is_preview)
            && let Some(guard) = self.registrar.guard_of(self.object_child(object, turn)).await?
        {
            install.run.note_guard(&object.key, guard);
        }
        Ok(())
    }

    fn object_child(&self, object: &Object, turn: Option<(Slot, Event)>) -> Child {
        let (plan, mut inputs) = (self.plan, abridge(&object.manifest));
        let (role, mut control, inherits) = match turn {
            Some((slot, event)) => {
                (format!("{slot}:"), json!({"hook": event, "revision": plan.revision.number}), Inherits::Neither)
            }
            None => (String::new(), json!({}), if object.key.runs() { Inherits::Retention } else { Inherits::Both }),
        };
        control["release"] = plan.release.to_string().into();
        inputs.insert(CONTROL, control.into());
        if plan.spec.is_unknown(Input::Namespace) && object.key.namespace == plan.release.namespace {
            inputs.mark("/metadata/namespace", Marks::UNKNOWN);
        }
        let earlier = plan.earlier_api_version(&object.key).filter(|earlier| *earlier != object.api_version());
        Child {
            token: token(object.api_version(), &object.key.kind),
            name: format!("{}:{role}{}", self.prefix, object.public_key(plan.digest_key()).path()),
            earlier_token: earlier.map(|earlier| token(earlier, &object.key.kind)),
            inputs,
            inherits,
        }
    }

    async fn child(&self, child: Child, step: Step, dependencies: Vec<String>) -> Result<(String, Marked), Status> {
        if let Some(install) = self.install {
            let id = (self.plan.release.clone(), child.token.clone(), child.name.clone());
            self.context.registry().children.insert(id, (Arc::clone(install), step));
        }
        self.registrar.child(child, dependencies).await
    }
}
