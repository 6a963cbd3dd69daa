//! Turns a plan's steps into children and their dependencies.

use std::collections::HashMap;
use std::sync::Arc;

use davit_marks::{Marked, Marks};
use davit_release::{
    Action, BEGIN, DONE, Drafted, Event, Input, Key, Object, Op, Plan, PreparedPlan, Slot, Snapshot, Spec, Stage,
    StepId,
};
use davit_schema::PostHooks;
use futures::future::try_join_all;
use serde_json::{Value, json};
use tonic::Status;

use crate::abridge::{abridge, restore};
use crate::context::{Context, Install, Planned};
use crate::failure::failed;
use crate::fresh::Fresh;
use crate::options::Inherits;
use crate::register::{Child, Registrar};
use crate::resource::{CONTROL, STAGE_TOKEN};
use crate::{delete_hooks, replacements};

pub fn stage(prefix: &str, name: &str, mut inputs: Value) -> Child {
    inputs["stage"] = name.into();
    Child { token: STAGE_TOKEN.into(), name: format!("{prefix}:{name}"), inputs: inputs.into(), ..Child::default() }
}

fn token(api_version: &str, kind: &str) -> String {
    let group = if api_version.contains('/') { "" } else { "core/" };
    format!("davit:{group}{api_version}:{kind}")
}

/// What the name and the inputs of an object's child are made from.
struct Naming<'a> {
    /// The chart's resource name. A child's URN does not hold its parent's name, so its own name must.
    prefix: &'a str,
    spec: &'a Spec,
    snapshot: &'a Snapshot,
    revision: u32,
}

impl Naming<'_> {
    /// The child for an object, or for a hook at its `turn`.
    fn child(&self, object: &Object, turn: Option<(Slot, Event)>) -> Child {
        let (Snapshot { release, digest_key, .. }, mut inputs) = (self.snapshot, abridge(&object.manifest));
        let (role, mut control, inherits) = match turn {
            Some((slot, event)) => {
                (format!("{slot}:"), json!({"hook": event, "revision": self.revision}), Inherits::Neither)
            }
            None => (String::new(), json!({}), if object.key.runs() { Inherits::Retention } else { Inherits::Both }),
        };
        control["release"] = release.to_string().into();
        inputs.insert(CONTROL, control.into());
        if self.spec.is_unknown(Input::Namespace) && object.key.namespace == release.namespace {
            inputs.mark("/metadata/namespace", Marks::UNKNOWN);
        }
        let earlier =
            self.snapshot.entry(&object.key).map(|entry| &entry.api_version).filter(|it| *it != object.api_version());
        let name = |object: &Object| format!("{}:{role}{}", self.prefix, object.public_key(digest_key).path());
        let revisions = self.snapshot.history.revisions();
        let stored =
            revisions.iter().flat_map(|it| it.objects_and_hooks().chain(it.kept.iter().map(|kept| &kept.object)));
        Child {
            token: token(object.api_version(), &object.key.kind),
            name: name(object),
            earlier_name: stored.filter(|it| it.key == object.key).map(name).find(|it| *it != name(object)),
            earlier_token: earlier.map(|earlier| token(earlier, &object.key.kind)),
            inputs,
            inherits,
        }
    }
}

/// Sends each of the chart's objects and hooks through the program's transforms, so that the plan is made for the result.
pub async fn transform(registrar: &Registrar<'_>, prefix: &str, drafted: &mut Drafted) -> Result<(), Status> {
    let naming =
        Naming { prefix, spec: &drafted.spec, snapshot: &drafted.snapshot, revision: drafted.revision().number };
    let asked = drafted.parts().into_iter().map(async |part| {
        let child = naming.child(&part.object, part.turn);
        let is_named = replacements::is_named(&registrar.urn_of(&child));
        let Some((mut inputs, mut options)) = registrar.transformed(child).await? else { return Ok(None) };
        inputs.remove(CONTROL);
        options.may_ask_for_replacement |= is_named;
        let manifest = restore(inputs, &part.object.manifest);
        Ok::<_, Status>(Some((part, manifest, options)))
    });
    let received = try_join_all(asked.collect::<Vec<_>>()).await?;
    drafted.receive(received.into_iter().flatten().collect()).map_err(failed)
}

pub struct Layout<'a> {
    pub context: &'a Context,
    pub registrar: &'a Registrar<'a>,
    pub prefix: &'a str,
    pub plan: &'a PreparedPlan,
    /// `None` in a preview without a cluster.
    pub install: Option<&'a Arc<Install>>,
    /// False if the release may have a record that this preview cannot read.
    pub is_revision_known: bool,
}

impl Layout<'_> {
    /// Registers every child, and returns the URN of `done`.
    ///
    /// Each stage hangs on the Stage before it, which gives the order of a destroy without an edge between every two objects.
    pub async fn register(&self, begun: Option<(String, Marked)>) -> Result<String, Status> {
        let (plan, revision) = (self.plan, &self.plan.revision);
        let (release, chart) =
            (plan.release.to_string(), format!("{} {}", revision.chart_name, revision.chart_version));
        let outer = |name| {
            let inputs = json!({"release": release, "revision": revision.number, "chart": chart});
            let mut child = stage(self.prefix, name, inputs);
            delete_hooks::add(name, plan, &mut child.inputs);
            child
        };
        let open = plan.steps().find(|step| step.op == Op::Open).map(|step| step.id);
        let (begin, outputs) = match begun {
            Some(begun) => begun,
            None => self.child(outer(BEGIN), open, false, Vec::new()).await?,
        };
        if let Some((install, owner)) = self.install.zip(outputs.value["owner"].as_str()) {
            install.deploy.set_owner(owner);
        }
        let mut before = self.kept(&begin).await?;
        before.push(begin);
        let inner: Vec<_> = plan.stages.iter().filter(|stage| ![BEGIN, DONE].contains(&&*stage.name)).collect();
        for (index, inner_stage) in inner.iter().enumerate() {
            before = self.children_of(inner_stage, before).await?;
            // `done` also ends the stage before it.
            if index + 1 < inner.len() {
                // A Stage goes when its objects do, whatever protects the chart.
                let child = Child {
                    inherits: Inherits::Neither,
                    ..stage(self.prefix, &inner_stage.name, json!({"release": release}))
                };
                before =
                    vec![self.child(child, inner_stage.steps().next_back().map(|end| end.id), false, before).await?.0];
            }
        }
        let end = plan.steps().last().map(|step| step.id);
        Ok(self.child(outer(DONE), end, false, before).await?.0)
    }

    /// Registers the stage's objects or hooks, and returns the URNs on which what follows them depends.
    async fn children_of(&self, stage: &Stage, mut before: Vec<String>) -> Result<Vec<String>, Status> {
        let (plan, can_wait, mut urns) = (self.plan, can_wait_in(self.plan, stage), HashMap::<usize, String>::new());
        for round in &stage.rounds {
            let mut objects = Vec::new();
            for step in round {
                match step.op {
                    Op::Hook(turn) => {
                        let turn = &plan.hooks[turn];
                        let child =
                            self.naming().child(&plan.revision.hooks[turn.index].object, Some((turn.slot, turn.event)));
                        before = vec![self.child(child, Some(step.id), false, before).await?.0];
                    }
                    Op::Apply { object, after } => {
                        let dependencies = after.map_or_else(|| before.clone(), |first| vec![urns[&first].clone()]);
                        objects.push(async move {
                            let child = self.naming().child(&plan.revision.objects[object], None);
                            self.child(child, Some(step.id), can_wait, dependencies).await.map(|(urn, _)| (object, urn))
                        });
                    }
                    _ => {}
                }
            }
            urns.extend(try_join_all(objects).await?);
        }
        let mut urns = Vec::from_iter(urns);
        urns.sort();
        Ok(if urns.is_empty() { before } else { urns.into_iter().map(|(_, urn)| urn).collect() })
    }

    /// Registers what has left the chart and stays, so that the engine shows no deletion of it. The rest depends on these
    /// children, which are therefore the last to go in a destroy.
    async fn kept(&self, begin: &str) -> Result<Vec<String>, Status> {
        let mut children = Vec::new();
        for kept in &self.plan.revision.kept {
            let turns =
                kept.slots.as_ref().map(|slots| slots.iter().map(|slot| Some((*slot, slot.events()[0]))).collect());
            for turn in turns.unwrap_or_else(|| vec![None]) {
                children.push(self.child(self.naming().child(&kept.object, turn), None, false, vec![begin.into()]));
            }
        }
        Ok(try_join_all(children).await?.into_iter().map(|(urn, _)| urn).collect())
    }

    fn naming(&self) -> Naming<'_> {
        Naming {
            prefix: self.prefix,
            spec: &self.plan.spec,
            snapshot: &self.plan.snapshot,
            revision: self.plan.revision.number,
        }
    }

    async fn child(
        &self,
        mut child: Child,
        step: Option<StepId>,
        can_wait: bool,
        dependencies: Vec<String>,
    ) -> Result<(String, Marked), Status> {
        if let Some(install) = self.install {
            let id = (self.plan.release.clone(), child.token.clone(), child.name.clone());
            self.context.registry().children.insert(id, Planned { install: Arc::clone(install), step, can_wait });
        }
        let counted = ["/revision", "/davit/revision"].into_iter().filter(|_| !self.is_revision_known);
        for place in
            counted.filter(|place| child.inputs.value.pointer(place).is_some_and(Value::is_number)).collect::<Vec<_>>()
        {
            child.inputs.mark(place, Marks::UNKNOWN);
        }
        if self.registrar.is_preview() && self.plan.action != Action::Keep {
            let live = self.plan.snapshot.live(&Key::of(&child.inputs.value));
            let fresh = Fresh::of(&child.inputs, &self.plan.revision, live);
            self.context.registry().fresh.insert(self.registrar.urn_of(&child), fresh);
        }
        self.registrar.child(child, dependencies).await
    }
}

/// Whether the stage's objects can be awaited one by one, with nothing kept from starting that they may need.
fn can_wait_in(plan: &Plan, stage: &Stage) -> bool {
    let is_eager = |mode| mode == Some(PostHooks::AfterApply);
    let mut post_hooks = plan.due_hooks().filter(|turn| turn.slot == Slot::Post).peekable();
    let is_hook_waiting = post_hooks.peek().is_some()
        && (is_eager(Some(plan.post_hooks))
            || post_hooks.any(|turn| is_eager(turn.start.mode))
            || plan.objects.iter().any(|object| is_eager(object.wait.post_hooks)));
    let has = |is_it: fn(Op) -> bool| stage.steps().any(|step| is_it(step.op));
    has(|op| matches!(op, Op::Await { .. })) && !has(|op| matches!(op, Op::ReplacePods(_))) && !is_hook_waiting
}
