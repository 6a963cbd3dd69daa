//! How each ordinary object of a release stands.

use std::collections::{HashMap, HashSet};

use davit_plan::model::digest;
use davit_plan::model::error::Result;
use davit_plan::model::key::{Key, annotation, is_terminating, items, text, uid};
use davit_plan::model::object::Object;
use davit_plan::model::ownership::DIGEST;
use davit_plan::model::record::Status;
use davit_plan::model::report::Report;
use davit_readiness::{Rule, Verdict, cron_failure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::{Look, ObjectStatus, State};
use crate::live::concurrent::CONCURRENCY;
use crate::live::glance::glance;
use crate::live::read::{read_all, read_keys};
use crate::ops::observe::{DriftStatus, drift_status, last_apply};

impl Look<'_> {
    pub(super) async fn objects(&self, ready_at: &mut HashMap<Key, String>) -> Result<Vec<ObjectStatus>> {
        let record = self.stored.record();
        if record.status == Status::Uninstalled {
            return self.kept().await;
        }
        let is_kept =
            |key: &Key| !record.is_standing() && record.inventory.get(key).is_some_and(|it| it.kept.is_some());
        let current: Vec<_> = self
            .stored
            .current_revision()
            .into_iter()
            .flat_map(|it| it.sent_objects())
            .filter(|it| !is_kept(&it.key))
            .collect();
        let deployed: Vec<_> = self.stored.deployed.iter().flat_map(|revision| revision.sent_objects()).collect();
        let earlier: HashMap<_, _> = deployed.iter().map(|object| (&object.key, *object)).collect();
        let keys: HashSet<_> = current.iter().map(|object| &object.key).collect();
        let is_listed = |key| record.inventory.get(key).is_some_and(|entry| entry.kept.is_none());
        let leaving: Vec<_> = deployed.into_iter().filter(|it| !keys.contains(&it.key) && is_listed(&it.key)).collect();
        let live = read_all(self.cluster, [&current[..], &leaving].concat()).await?;

        let version = |key| live.get(key).map(|live| text(live, "/metadata/resourceVersion"));
        let rows = current.iter().map(|object| {
            let key = &object.key;
            let was_ready = ready_at.get(key).is_some_and(|ready| Some(ready.as_str()) == version(key));
            self.object(object, live.get(key), earlier.get(key).copied(), was_ready)
        });
        let mut rows: Vec<_> = stream::iter(rows.collect::<Vec<_>>()).buffered(CONCURRENCY).try_collect().await?;
        let ready = current.iter().zip(&rows).filter(|(_, row)| row.state == State::Ready);
        *ready_at = ready.filter_map(|(it, _)| Some((it.key.clone(), version(&it.key)?.into()))).collect();
        rows.extend(leaving.iter().map(|object| self.leaving(object, live.get(&object.key))));
        rows.extend(self.kept().await?);
        Ok(rows)
    }

    async fn object(
        &self,
        object: &Object,
        live: Option<&Value>,
        earlier: Option<&Object>,
        was_ready: bool,
    ) -> Result<ObjectStatus> {
        let record = self.stored.record();
        if record.status == Status::Deleting {
            return Ok(self.leaving(object, live));
        }
        let (digest_key, is_pending) = (&record.digest_key, record.status == Status::Pending);
        let row = |state, reason: &str| self.row(object.public_key(digest_key), state, reason);
        let (last, ignored) = (last_apply(record, &object.key), record.settings.ignored_fields(&object.key));
        let revisions = self.stored.revisions();
        let drift = match drift_status(self.cluster, object, live, &last, digest_key, &ignored, &revisions).await {
            DriftStatus::Gone => return Ok(row(if is_pending { State::Pending } else { State::Missing }, "")),
            DriftStatus::Unchanged => Vec::new(),
            DriftStatus::Drifted { paths, .. } => paths.iter().map(|path| self.scrubber.text(path)).collect(),
        };
        let Some(live) = live else { return Ok(row(State::Collected, "")) };
        // The readiness of the version that is about to be changed says nothing about the run.
        let is_outdated = |earlier: &Object| {
            earlier.manifest.value != object.manifest.value
                && annotation(live, DIGEST) == Some(&digest::keyed(digest_key, &earlier.manifest.value))
        };
        let (state, reason) = match self.rules.for_object(object)?.rule {
            _ if is_pending && earlier.is_some_and(is_outdated) => (State::Pending, String::new()),
            None if object.key.is("batch", "CronJob") => self.judge_runs(object, live).await,
            None => (State::Present, String::new()),
            Some(_) if was_ready => (State::Ready, String::new()),
            Some(rule) => self.judge(object, live, rule).await?,
        };
        Ok(ObjectStatus { drift, ..row(state, &reason) })
    }

    pub(super) async fn judge(&self, object: &Object, live: &Value, rule: Rule) -> Result<(State, String)> {
        Ok(match glance(self.cluster, object, live, rule, &self.scrubber.report(&Report::silent())).await? {
            Verdict::Ready { .. } => (State::Ready, String::new()),
            Verdict::Waiting { status } => (State::Waiting, status),
            Verdict::Failed { reason } => (State::Failed, reason),
        })
    }

    /// No run waits for a CronJob, so this is the one place that tells of its failures.
    async fn judge_runs(&self, object: &Object, live: &Value) -> (State, String) {
        let mut jobs = Vec::new();
        if text(live, "/status/lastScheduleTime") > text(live, "/status/lastSuccessfulTime") {
            jobs = self.cluster.list("batch/v1", "Job", Some(&object.key.namespace), None).await.unwrap_or_default();
        }
        let is_its =
            |job: &&Value| items(job, "/metadata/ownerReferences").iter().any(|it| text(it, "/uid") == uid(live));
        let failure = cron_failure(live, &jobs.iter().filter(is_its).collect::<Vec<_>>());
        failure.map_or((State::Present, String::new()), |reason| (State::Failed, reason))
    }

    fn leaving(&self, object: &Object, live: Option<&Value>) -> ObjectStatus {
        let key = object.public_key(&self.stored.record().digest_key);
        let Some(live) = live else { return self.row(key, State::Deleted, "") };
        let finalizers: Vec<_> = items(live, "/metadata/finalizers").iter().filter_map(Value::as_str).collect();
        let is_held = is_terminating(live) && !finalizers.is_empty();
        let reason =
            if is_held { format!("waiting for the finalizers {}", finalizers.join(", ")) } else { String::new() };
        self.row(key, State::Deleting, &reason)
    }

    async fn kept(&self) -> Result<Vec<ObjectStatus>> {
        let (record, revisions) = (self.stored.record(), self.stored.revisions());
        let kept = record.inventory.iter().filter(|(_, entry)| entry.kept.is_some());
        let live =
            read_keys(self.cluster, kept.clone().map(|(key, it)| (key, it.api_version.as_str())).collect()).await?;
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
        let kept = kept.filter(|(key, _)| live.contains_key(key));
        Ok(kept
            .filter_map(|(key, it)| Some(self.row(public_key(key), State::Kept, &it.kept.as_ref()?.to_string())))
            .collect())
    }
}
