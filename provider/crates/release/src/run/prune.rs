//! The steps that delete what has left the chart, and what the engine's options say about them.

use std::collections::HashSet;

use davit_plan::model::error::Result;
use davit_plan::model::keep::Guard;
use davit_plan::model::key::Key;
use davit_plan::model::kinds::Group;
use davit_plan::model::report::Report;
use davit_plan::plan::inventory::drop_removed;
use davit_plan::plan::steps::{Moment, Removal};

use super::{Pruning, Run};
use crate::live::remove::Remover;
use crate::storage::session::Session;

impl Run {
    /// Notes the options with which the engine holds what the chart calls `key`.
    pub fn note_guard(&self, key: &Key, guard: Guard) {
        // An object and a hook may share a key.
        let mut state = self.state();
        let noted = state.guards.entry(key.clone()).or_default();
        *noted = guard.max(*noted);
    }

    /// Carries out the plan's step for `key` on the engine's word. `None` if the plan has no such step.
    pub async fn remove(&self, key: &Key, report: &Report) -> Option<Result<()>> {
        let removal = self.plan.removals.iter().find(|removal| removal.key == *key)?;
        let (claimant, report) = (self.plan.snapshot.claimant(), self.report(report));
        let remover =
            Remover { cluster: &self.cluster, claimant: &claimant, timeout: self.plan.spec.timeout(), report: &report };
        Some(remover.remove(removal).await.map(drop).map_err(|error| self.plan.scrubber.error(error)))
    }

    pub(super) async fn prune_workloads(&self, session: &Session, report: &Report) -> Result<()> {
        let prune = async || self.prune_at(Moment::BeforeWorkloads, session, report).await;
        self.pruned_workloads.get_or_try_init(prune).await.copied()
    }

    pub(super) async fn prune(&self, session: &Session, report: &Report) -> Result<()> {
        self.prune_workloads(session, report).await?;
        self.prune_at(Moment::AfterObjects, session, report).await
    }

    async fn prune_at(&self, moment: Moment, session: &Session, report: &Report) -> Result<()> {
        let sent = self.transformed_keys();
        let is_ours = |removal: &Removal| self.may_delete(removal, removal.place.1 >= Group::Workloads);
        let due = self.plan.removals.iter().filter(|it| it.moment == moment && !sent.contains(&it.key) && is_ours(it));
        session.remover(report).remove_all(due.collect()).await
    }

    /// Whether the run deletes the object itself. If that `cannot_wait` for the engine, it must know that the engine would.
    fn may_delete(&self, removal: &Removal, cannot_wait: bool) -> bool {
        let guard =
            self.state().guards.get(&removal.key).copied().or_else(|| self.plan.snapshot.entry(&removal.key)?.guard);
        self.pruning == Pruning::Ours || !removal.is_in_engine_state || (cannot_wait && guard == Some(Guard::None))
    }

    /// Whether a deletion may be brought forward for the sake of an object that needs what the old one holds.
    pub(super) fn may_remove_early(&self, removal: &Removal) -> bool {
        self.may_delete(removal, true) && !self.transformed_keys().contains(&removal.key)
    }

    pub(super) fn drop_removed(&self, session: &Session) {
        let sent = self.transformed_keys();
        drop_removed(&mut session.writer.record(), &self.plan, &sent);
    }

    /// Where the engine's transforms have put objects and hooks in this run.
    fn transformed_keys(&self) -> HashSet<Key> {
        let state = self.state();
        let objects = state.objects.values().filter_map(|object| object.transformed.as_deref());
        objects.chain(state.hooks.values()).map(|object| object.key.clone()).collect()
    }

    /// The guards that the engine has told of, by where their objects are in the cluster.
    pub(super) fn guards(&self) -> Vec<(Key, Guard)> {
        let (revision, state) = (&self.plan.revision, self.state());
        let sent = |index| state.objects.get(&index).and_then(|object| object.transformed.as_deref());
        let objects = revision.objects.iter().enumerate().map(|(index, it)| (&it.key, &sent(index).unwrap_or(it).key));
        let hooks = revision.hooks.iter().map(|hook| &hook.object).enumerate();
        let hooks = hooks.map(|(index, hook)| (&hook.key, &state.hooks.get(&index).unwrap_or(hook).key));
        let kept = revision.kept.iter().map(|kept| (&kept.object.key, &kept.key));
        let guard = |(own, sent): (&Key, &Key)| Some((sent.clone(), *state.guards.get(own)?));
        objects.chain(hooks).chain(kept).filter_map(guard).collect()
    }

    /// Whether the record has yet to learn of a guard. An engine takes no step for a change of options alone.
    pub(super) fn has_new_guards(&self) -> bool {
        let is_new =
            |(key, guard): &(Key, Guard)| self.plan.snapshot.entry(key).is_some_and(|it| it.guard != Some(*guard));
        self.guards().iter().any(is_new)
    }
}
