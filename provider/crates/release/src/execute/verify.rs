//! Compares the live objects with the plan, once the run has done all that it does to them.

use std::collections::HashSet;

use davit_plan::model::drift::{self, Difference};
use davit_plan::model::dropped::Dropped;
use davit_plan::model::error::{ErrorKind, Result, together};
use davit_plan::model::hook::Slot;
use davit_plan::model::key::{is_terminating, items, text, uid};
use davit_plan::model::kinds::Group;
use davit_plan::model::report::Report;
use davit_plan::model::selector::{path_text, shown_paths, shown_pointer};
use davit_plan::plan::journal::Note;
use serde_json::Value;

use super::Executor;
use crate::live::apply::Applier;
use crate::live::read::read_all;
use crate::storage::session::Session;

impl Executor {
    /// Fails for a difference that davit has caused, and warns of one that another has.
    ///
    /// What the release's own hooks and operators did to its objects on the way up is part of the revision. A common
    /// case is a Job that turns a webhook's `failurePolicy` to `Fail` once it serves.
    pub(super) async fn verify(&self, report: &Report) -> Result<()> {
        let (plan, session) = (&self.plan, self.held()?);
        let has_post_hooks = plan.due_hooks().any(|turn| turn.slot == Slot::Post);
        let deleted = plan.removals.iter().filter(|removal| removal.deletes()).filter_map(|it| it.before.as_deref());
        let deleted: HashSet<_> = deleted.map(uid).collect();
        let sent = self.state().sent.clone();
        // A Job may be collected at any time. A CRD is large, and nothing that a run does later can reach it.
        let compared = plan.revision.sent_objects().enumerate().filter(|(index, object)| {
            let is_exposed =
                sent.contains(index) || has_post_hooks || !deleted.is_empty() || object.group >= Group::Webhooks;
            is_exposed && !object.key.runs() && !object.key.is_crd()
        });
        let compared: Vec<_> = compared.collect();
        let live = read_all(&self.cluster, compared.iter().map(|(_, object)| *object).collect()).await?;

        let mut faults = Vec::new();
        for (index, object) in compared {
            let title = object.public_key(&plan.rules.digest_key).title();
            let Some(live) = live.get(&object.key).filter(|live| !is_terminating(live)) else {
                let before = plan.objects[index].before.as_deref().unwrap_or(&Value::Null);
                let owners = items(before, "/metadata/ownerReferences");
                if deleted.contains(uid(before)) || owners.iter().any(|owner| deleted.contains(text(owner, "/uid"))) {
                    faults.push(format!(
                        "{title} has been deleted along with an object that left the chart. Run again to make it anew"
                    ));
                } else {
                    report.warning(format!("{title} was deleted during the run. The next run makes it anew"));
                }
                continue;
            };
            let differences = self.settle_differences(session, index, live, has_post_hooks);
            let is_ours = |it: &&Difference| !it.managers.is_empty() && it.managers.iter().all(|it| it.is_installer());
            let (ours, others): (Vec<_>, Vec<_>) = differences.iter().partition(is_ours);
            let paths =
                |found: &[&Difference]| shown_paths(&object.manifest, found.iter().map(|it| &*it.pointer)).join(", ");
            if !ours.is_empty() {
                faults.push(format!(
                    "{title} is not as planned in {}, which another write of davit has changed",
                    paths(&ours)
                ));
            }
            if !others.is_empty() {
                report.warning(format!(
                    "{title} was changed during the run, in {}. The next run repairs it",
                    paths(&others)
                ));
            }
            if let Some(path) = self.lingering_field(session, index, live, report).await {
                faults.push(format!(
                    "{title} still has {path}, which has left the chart, as the server keeps it. \
                     Delete the object to have it made anew, or list the field in `ignoreFields`"
                ));
            }
        }
        together(faults.into_iter().map(|fault| ErrorKind::Cluster.error(fault)).collect())
    }

    /// Takes the edits of the release's own hooks and operators into the record, and returns the other differences.
    fn settle_differences(
        &self,
        session: &Session,
        index: usize,
        live: &Value,
        has_post_hooks: bool,
    ) -> Vec<Difference> {
        let (object, digest_key) = (self.plan.object(index), &self.plan.rules.digest_key);
        let manifest = &object.manifest.value;
        let is_also_a_hook = has_post_hooks && self.plan.revision.hooks.iter().any(|it| it.object.key == object.key);
        // A hook may well use kubectl, so after one the manager's name says nothing.
        let is_own = |found: &Difference| {
            let mut others = found.managers.iter().filter(|manager| !manager.is_installer()).peekable();
            match others.peek() {
                None => is_also_a_hook,
                Some(_) => has_post_hooks || (object.group >= Group::Webhooks && others.all(|it| !it.is_person())),
            }
        };
        let applied =
            session.writer.record().inventory.get(&object.key).filter(|entry| !entry.digest.is_empty()).cloned();
        let Some(mut baseline) = applied.map(|entry| entry.baseline) else { return Vec::new() };
        baseline.absorb(manifest, live, digest_key, is_own);
        let others = drift::drift(manifest, live, &baseline, digest_key, &self.plan.objects[index].options.tolerance);
        self.note(Note::Settled(index, baseline));
        others
    }

    /// A field that has left the chart, that nobody else wants, and that a new object would not have.
    async fn lingering_field(&self, session: &Session, index: usize, live: &Value, report: &Report) -> Option<String> {
        let is_unwanted = |field: &&Dropped| field.lingers_in(live) && field.path.managers_in(live).is_empty();
        let options = &self.plan.objects[index].options;
        let lingering: Vec<_> = options.dropped.iter().filter(is_unwanted).collect();
        lingering.first()?;
        let new = Applier { cluster: &session.cluster, claimant: &session.claimant, options, report }
            .as_new(self.plan.object(index))
            .await?;
        let field = lingering.into_iter().find(|field| !field.lingers_in(&new))?;
        Some(path_text(live, shown_pointer(&self.plan.object(index).manifest, &field.path.pointer_in(live)?)))
    }
}
