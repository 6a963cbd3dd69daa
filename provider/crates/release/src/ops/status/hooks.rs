//! How far the hooks of a run have come.

use davit_chart::Event;
use davit_plan::model::error::Result;
use davit_plan::model::hook::{HookKey, Slot};
use davit_plan::model::key::annotation;
use davit_plan::model::object::Object;
use davit_plan::model::ownership::DIGEST;
use davit_plan::model::record::Status;
use davit_plan::model::revision::Revision;
use davit_plan::plan::hooks::stamp;
use davit_readiness::Rule;
use futures::{StreamExt, TryStreamExt, stream};

use super::{Look, ObjectStatus, State};
use crate::live::concurrent::CONCURRENCY;
use crate::live::read::read;

impl Look<'_> {
    /// The hooks of the run that is going or has failed. With `is_new`, also those of the run that has succeeded.
    pub(super) async fn hooks(&self, is_new: bool) -> Result<Vec<ObjectStatus>> {
        let (stored, record) = (self.stored, self.stored.record());
        // Each turn has the state of a hook of which the cluster shows nothing. Without one, such a hook is left out.
        let mut turns: Vec<(Event, &Object, Option<State>)> = Vec::new();
        let pending = (record.status != Status::Deployed).then_some(State::Pending);
        match (stored.attempt.as_deref(), stored.deployed.as_deref()) {
            _ if record.settings.skip_hooks => {}
            (attempt, deployed) if record.status == Status::Deleting => {
                if let Some(revision) = deployed.or(attempt) {
                    turns.extend(hooks_at(revision, [Event::PreDelete, Event::PostDelete], pending));
                }
            }
            (Some(attempt), deployed) => {
                turns.extend(self.hooks_of_run(attempt, pending));
                turns.extend(
                    deployed.into_iter().flat_map(|it| hooks_at(it, [Event::PreRollback, Event::PostRollback], None)),
                );
            }
            (None, Some(deployed)) if is_new => turns.extend(self.hooks_of_run(deployed, Some(State::Succeeded))),
            (None, _) => {}
        }
        let rows: Vec<_> = turns.into_iter().map(|(event, hook, unseen)| self.hook(event, hook, unseen)).collect();
        let rows: Vec<_> = stream::iter(rows).buffered(CONCURRENCY).try_collect().await?;
        Ok(rows.into_iter().flatten().collect())
    }

    fn hooks_of_run<'a>(
        &self,
        revision: &'a Revision,
        unseen: Option<State>,
    ) -> Vec<(Event, &'a Object, Option<State>)> {
        let mut turns = Vec::new();
        for slot in Slot::ALL.into_iter().filter(|_| !revision.is_takeover) {
            // The record does not say whether this run includes the tests.
            let (event, unseen) =
                (slot.events()[usize::from(!revision.is_install)], unseen.filter(|_| slot != Slot::Test));
            let is_due = |hook: &Object| self.stored.record().hooks_seen.contains(&HookKey::new(slot, &hook.key));
            turns.extend(hooks_at(revision, [event], unseen).filter(|(_, hook, _)| is_due(hook)));
        }
        turns
    }

    async fn hook(&self, event: Event, hook: &Object, unseen: Option<State>) -> Result<Option<ObjectStatus>> {
        let record = self.stored.record();
        let row = |state, reason: &str| ObjectStatus {
            event: Some(event.to_string()),
            ..self.row(hook.public_key(&record.digest_key), state, reason)
        };
        if unseen == Some(State::Succeeded) || record.progress.is_done(event, &hook.key) {
            return Ok(Some(row(State::Succeeded, "")));
        }
        let stamp = stamp(&record.digest_key, &record.progress.id, event, hook);
        let Some(live) = read(self.cluster, hook).await?.filter(|live| annotation(live, DIGEST) == Some(&stamp)) else {
            return Ok(unseen.map(|state| row(state, "")));
        };
        let (state, reason) = match self.rules.for_hook(hook)?.or_else(|| hook.key.runs().then(Rule::default)) {
            Some(rule) => self.judge(hook, &live, Rule { to_completion: true, ..rule }).await?,
            None => (State::Ready, String::new()),
        };
        Ok(Some(row(if state == State::Ready { State::Succeeded } else { state }, &reason)))
    }
}

fn hooks_at<const N: usize>(
    revision: &Revision,
    events: [Event; N],
    unseen: Option<State>,
) -> impl Iterator<Item = (Event, &Object, Option<State>)> {
    let turns = move |event| {
        revision.hooks_at(event).into_iter().map(move |index| (event, &revision.hooks[index].object, unseen))
    };
    events.into_iter().flat_map(turns)
}
