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
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::judge::Judgement;
use super::logs::StartedHook;
use super::look::Look;
use super::row::{ObjectStatus, State};
use super::survey::Survey;
use crate::live::concurrent::CONCURRENCY;

/// A hook at an event, with the state that it has if the cluster shows nothing of it. Without one, such a hook is left out.
type Turn<'a> = (Event, &'a Object, Option<State>);

impl Look {
    /// The hooks of the run that is going or has failed. In a watch, also those of a run that has succeeded meanwhile.
    pub(super) fn turns(&self) -> Vec<Turn<'_>> {
        let (stored, record) = (&self.stored, self.stored.record());
        let mut turns = Vec::new();
        let pending = (record.status != Status::Deployed).then_some(State::Pending);
        match (stored.attempt.as_deref(), stored.deployed.as_deref()) {
            _ if record.settings.skip_hooks || self.by_helm.is_some() => {}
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
            (None, Some(deployed)) if self.is_new => turns.extend(self.hooks_of_run(deployed, Some(State::Succeeded))),
            (None, _) => {}
        }
        turns
    }

    pub(super) async fn hooks(&self, survey: &Survey<'_>) -> Result<Vec<ObjectStatus>> {
        let rows: Vec<_> = self.turns().into_iter().map(|turn| self.hook(survey, turn)).collect();
        let rows: Vec<_> = stream::iter(rows).buffered(CONCURRENCY).try_collect().await?;
        Ok(rows.into_iter().flatten().collect())
    }

    /// The hooks' objects that the latest attempt has made, each with its title and the rule by which it is awaited.
    pub(super) fn started<'a>(&'a self, survey: &'a Survey) -> impl Iterator<Item = StartedHook<'a>> {
        self.turns().into_iter().filter_map(move |(event, object, _)| {
            let (live, rule) = (self.made(survey, event, object).ok()??, self.rules.for_hook(object).ok()??);
            Some(StartedHook { title: self.hook_row(event, object, State::Pending).title(), object, live, rule })
        })
    }

    fn made<'a>(&self, survey: &'a Survey, event: Event, hook: &Object) -> Result<Option<&'a Value>> {
        let record = self.stored.record();
        let stamp = stamp(&record.digest_key, &record.progress.id, event, hook);
        Ok(survey.live(&hook.key)?.filter(|live| annotation(live, DIGEST) == Some(&stamp)))
    }

    fn hook_row(&self, event: Event, hook: &Object, state: State) -> ObjectStatus {
        ObjectStatus { event: Some(event.to_string()), ..self.row(hook, state, "") }
    }

    fn hooks_of_run<'a>(&self, revision: &'a Revision, unseen: Option<State>) -> Vec<Turn<'a>> {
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

    async fn hook(&self, survey: &Survey<'_>, (event, hook, unseen): Turn<'_>) -> Result<Option<ObjectStatus>> {
        let row = |state| self.hook_row(event, hook, state);
        if unseen == Some(State::Succeeded) || self.stored.record().progress.is_done(event, &hook.key) {
            return Ok(Some(row(State::Succeeded)));
        }
        let Some(live) = self.made(survey, event, hook)? else { return Ok(unseen.map(row)) };
        let Some(rule) = self.rules.for_hook(hook)? else { return Ok(Some(row(State::Succeeded))) };
        // A hook that keeps restarting until the run's time is up never fails, but its log holds the cause just the same.
        let explains_wait = self.stored.record().status == Status::Failed;
        let Judgement { state, reason, details } = self.judge(survey, hook, live, rule, explains_wait).await?;
        Ok(Some(ObjectStatus { reason, details, ..row(if state == State::Ready { State::Succeeded } else { state }) }))
    }
}

fn hooks_at<const N: usize>(
    revision: &Revision,
    events: [Event; N],
    unseen: Option<State>,
) -> impl Iterator<Item = Turn<'_>> {
    let turns = move |event| {
        revision.hooks_at(event).into_iter().map(move |index| (event, &revision.hooks[index].object, unseen))
    };
    events.into_iter().flat_map(turns)
}
