//! The first step: takes the release, and writes down all that the run may do before doing any of it.

use std::sync::Arc;
use std::time::Duration;

use davit_plan::model::ownership::CREATED;
use davit_plan::plan::inventory::enter_plan;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::Run;
use crate::live::address::Versioned;
use crate::live::during::During;
use crate::storage::session::Session;
use davit_plan::model::action::Action;
use davit_plan::model::digest;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::key::Key;
use davit_plan::model::record::{Progress, Record, Settings, Status};
use davit_plan::model::report::Report;

/// An engine may be creating the namespace beside this release, with no dependency declared.
const NAMESPACE_PATIENCE: Duration = Duration::from_secs(10);

impl Run {
    /// Opens the revision, or with nothing new, records the owner and the settings.
    pub async fn begin(&self, report: &Report) -> Result<()> {
        let report = self.report(report);
        self.step(self.open(&report)).await.map(drop)
    }

    pub(super) async fn open(&self, report: &Report) -> Result<&Session> {
        self.session.get_or_try_init(async || self.open_once(report).await.map(Arc::new)).await.map(Arc::as_ref)
    }

    async fn open_once(&self, report: &Report) -> Result<Session> {
        let plan = &self.plan;
        let owner = self
            .owner
            .get()
            .ok_or_else(|| ErrorKind::Ownership.error(format_args!("release {} has no owner yet", plan.release)))?;
        let head = plan.snapshot.history.stored.as_ref().map(|stored| &stored.head);
        if head.is_none() {
            self.ensure_namespace(report).await?;
        }
        let session =
            Session::open(&self.cluster, &plan.release, owner, head, plan.digest_key(), plan.spec.timeout(), report)
                .await?;
        match self.write_ahead(&session).await {
            Ok(()) => Ok(session),
            Err(error) => {
                session.close().await;
                Err(error)
            }
        }
    }

    async fn write_ahead(&self, session: &Session) -> Result<()> {
        let (plan, writer) = (&self.plan, &session.writer);
        let is_anothers = |record: &Record| record.has_been_live() && record.owner != session.claimant.owner;
        // The plan took the owner for lost on seeing a Lease, but its holder has let go since, and so was alive.
        if plan.record().is_some_and(is_anothers) && !plan.spec.adopts() && !session.follows_dead_run {
            return Err(ErrorKind::Ownership.error(format_args!(
                "release {} has just been deployed by another resource or stack. To take it over in place, set `adopt`",
                plan.release
            )));
        }
        let (history, is_new) = (&plan.snapshot.history, plan.action != Action::Keep && !plan.resumes_attempt());
        let keeps_others =
            plan.action != Action::Keep && history.attempt().is_some_and(|it| it.kept != plan.revision.kept);
        let attempt = if is_new || keeps_others { Some(writer.write_revision(&plan.revision).await?) } else { None };
        let progress = Progress { id: digest::token()?, ..Progress::default() };
        {
            let mut record = writer.record();
            record.is_owner_new = record.owner != session.claimant.owner;
            if record.is_owner_new {
                record.owner = session.claimant.owner.clone();
                record.inventory.values_mut().for_each(|entry| (entry.in_engine_state, entry.guard) = (false, None));
            }
            record.settings = Settings::of(&plan.spec);
            if history.is_uninstalled || record.status == Status::Deleting {
                record.inventory.values_mut().for_each(|entry| entry.finished = None);
            }
            if history.is_uninstalled {
                record.deployed = None;
            }
            record.attempt = attempt.or(record.attempt.take());
            if is_new {
                record.progress = progress;
                record.settled_lookups.clear();
            }
            if plan.action != Action::Keep {
                record.status = Status::Pending;
                record.inherited |= history.has_helm_moved();
            }
            // Another tool did the install, so nothing is known of what its hooks were needed for.
            if plan.record().is_none() && (plan.revision.is_takeover || !plan.revision.is_install) {
                record.install_needed_hooks = None;
            }
            enter_plan(&mut record, plan, &plan.snapshot);
        }
        writer.save().await
    }

    async fn ensure_namespace(&self, report: &Report) -> Result<()> {
        let (plan, name) = (&self.plan, &self.plan.release.namespace);
        let key = Key::new("v1", "Namespace", "", name);
        let is_in_chart = plan.revision.objects_and_hooks().any(|object| object.key == key);
        let may_create = is_in_chart || plan.spec.inputs.create_namespace == Some(true);
        let deadline = Instant::now() + NAMESPACE_PATIENCE.min(plan.spec.timeout());
        loop {
            let live = match self.cluster.get(&key.at("v1")).await {
                // A user who may not read the namespace can only have been given one that exists.
                Err(error) if error.is_forbidden() => return Ok(()),
                read => read.during(|| format!("read namespace {name}"))?,
            };
            match live {
                Some(live) if live["status"]["phase"] != "Terminating" => return Ok(()),
                Some(live) => {
                    report.status(format!("waiting for the old namespace {name} to go"));
                    let gone = self
                        .cluster
                        .wait_gone(&key.at("v1"), davit_plan::model::key::uid(&live), plan.spec.timeout())
                        .await;
                    gone.during(|| format!("use namespace {name}"))?;
                }
                None if may_create => {
                    let mut namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
                    if let Some(labels) = &plan.spec.inputs.namespace_labels {
                        namespace["metadata"]["labels"] = json!(labels);
                    }
                    if is_in_chart {
                        namespace["metadata"]["annotations"] = json!({CREATED: "true"});
                    }
                    return match self.cluster.create(&namespace, false).await {
                        Err(error) if error.is_already_exists() => Ok(()),
                        created => created.map(drop).during(|| format!("create namespace {name}")),
                    };
                }
                None if Instant::now() < deadline => {
                    report.status(format!("waiting for namespace {name} to exist"));
                    sleep(Duration::from_millis(500)).await;
                }
                None => {
                    return Err(ErrorKind::Input
                        .error(format_args!("namespace {name} does not exist; create it, or set `createNamespace`")));
                }
            }
        }
    }
}
