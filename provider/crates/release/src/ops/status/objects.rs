//! How each ordinary object of a release stands.

use std::collections::{HashMap, HashSet};

use davit_plan::model::digest;
use davit_plan::model::error::Result;
use davit_plan::model::key::{Key, annotation, is_terminating, items};
use davit_plan::model::object::Object;
use davit_plan::model::ownership::DIGEST;
use davit_plan::model::record::Status;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::judge::Judgement;
use super::look::Look;
use super::row::{ObjectStatus, State};
use super::survey::Survey;
use crate::live::concurrent::CONCURRENCY;
use crate::ops::observe::{has_finished, last_apply};

impl Look {
    /// The key and the API version of each object and hook that the rows are about.
    pub(super) fn wanted(&self) -> Vec<(&Key, &str)> {
        let (current, leaving) = self.members();
        let objects = current.into_iter().chain(leaving).chain(self.turns().into_iter().map(|(_, hook, _)| hook));
        let kept = self.stored.record().inventory.iter().filter(|(_, entry)| entry.kept.is_some());
        let kept = kept.map(|(key, entry)| (key, entry.api_version.as_str()));
        objects.map(|object| (&object.key, object.api_version())).chain(kept).collect()
    }

    /// The objects of the current revision, and those that have left the chart and are to be deleted.
    fn members(&self) -> (Vec<&Object>, Vec<&Object>) {
        let record = self.stored.record();
        if record.status == Status::Uninstalled {
            return Default::default();
        }
        let is_kept =
            |key: &Key| !record.is_standing() && record.inventory.get(key).is_some_and(|it| it.kept.is_some());
        let current = self.stored.current_revision().into_iter().flat_map(|revision| revision.sent_objects());
        let current: Vec<_> = current.filter(|it| !is_kept(&it.key)).collect();
        let keys: HashSet<_> = current.iter().map(|object| &object.key).collect();
        let is_listed = |key| record.inventory.get(key).is_some_and(|entry| entry.kept.is_none());
        let leaving = self.deployed().filter(|it| !keys.contains(&it.key) && is_listed(&it.key)).collect();
        (current, leaving)
    }

    fn deployed(&self) -> impl Iterator<Item = &Object> {
        self.stored.deployed.iter().flat_map(|revision| revision.sent_objects())
    }

    pub(super) async fn objects(&self, survey: &Survey<'_>) -> Result<Vec<ObjectStatus>> {
        let (mut current, leaving) = self.members();
        // An object that Helm has removed with its own revision is not missing.
        if let Some(helms) = &self.by_helm {
            current.retain(|it| helms.keys.contains(&it.key) || !matches!(survey.live(&it.key), Ok(None)));
        }
        let earlier: HashMap<_, _> = self.deployed().map(|object| (&object.key, object)).collect();
        let rows = current.iter().map(|object| self.object(survey, object, earlier.get(&object.key).copied()));
        let mut rows: Vec<_> = stream::iter(rows).buffered(CONCURRENCY).try_collect().await?;
        for object in leaving {
            rows.push(self.leaving(object, survey.live(&object.key)?));
        }
        rows.extend(self.kept(survey)?);
        Ok(rows)
    }

    async fn object(&self, survey: &Survey<'_>, object: &Object, earlier: Option<&Object>) -> Result<ObjectStatus> {
        let (record, live) = (self.stored.record(), survey.live(&object.key)?);
        if record.status == Status::Deleting {
            return Ok(self.leaving(object, live));
        }
        let Some(live) = live else {
            let state = match record.status {
                _ if has_finished(object, &last_apply(record, &object.key), &record.digest_key) => State::Collected,
                Status::Pending => State::Pending,
                _ => State::Missing,
            };
            return Ok(self.row(object, state, ""));
        };
        let outdated = earlier.filter(|earlier| {
            earlier.manifest.value != object.manifest.value
                && annotation(live, DIGEST) == Some(&digest::keyed(&record.digest_key, &earlier.manifest.value))
        });
        let standing = outdated.unwrap_or(object);
        let Judgement { state, reason, details } = match self.rules.for_object(standing)?.rule {
            // The readiness of the version that is about to be changed says nothing about the run.
            _ if outdated.is_some() && self.is_running && record.status == Status::Pending => {
                Judgement::plain(State::Pending)
            }
            Some(rule) => self.judge(survey, standing, live, rule, false).await?,
            None if object.key.is("batch", "CronJob") && !self.rules.skips(standing) => {
                self.judge_runs(survey, standing, live).await
            }
            None => Judgement::plain(State::Present),
        };
        let (drift, changes) = self.drift(survey, standing, live).await;
        Ok(ObjectStatus {
            reason,
            details,
            drift,
            changes,
            outdated: outdated.is_some(),
            ..self.row(object, state, "")
        })
    }

    fn leaving(&self, object: &Object, live: Option<&Value>) -> ObjectStatus {
        let Some(live) = live else { return self.row(object, State::Deleted, "") };
        let finalizers: Vec<_> = items(live, "/metadata/finalizers").iter().filter_map(Value::as_str).collect();
        let is_held = is_terminating(live) && !finalizers.is_empty();
        let reason =
            if is_held { format!("waiting for the finalizers {}", finalizers.join(", ")) } else { String::new() };
        self.row(object, State::Deleting, &reason)
    }

    fn kept(&self, survey: &Survey) -> Result<Vec<ObjectStatus>> {
        let (record, revisions) = (self.stored.record(), self.stored.revisions());
        let rendered = revisions.iter().flat_map(|revision| &revision.kept).map(|kept| &kept.object);
        let rendered: HashMap<_, _> = rendered.map(|object| (&object.key, object)).collect();
        let public_key = |key: &Key| match rendered.get(key) {
            Some(object) => object.public_key(&record.digest_key),
            None => Key {
                name: self.scrubber.text(&key.name),
                namespace: self.scrubber.text(&key.namespace),
                ..key.clone()
            },
        };
        let mut rows = Vec::new();
        for (key, reason) in record.inventory.iter().filter_map(|(key, entry)| Some((key, entry.kept.as_ref()?))) {
            if survey.live(key)?.is_some() {
                rows.push(ObjectStatus::new(public_key(key), State::Kept, self.scrubber.text(&reason.to_string())));
            }
        }
        Ok(rows)
    }
}
