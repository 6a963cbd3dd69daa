//! The steps that take a release, write its outcome down and let go of it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use davit_plan::model::action::Action;
use davit_plan::model::digest;
use davit_plan::model::error::{Error, ErrorKind, Result};
use davit_plan::model::keep::KeepReason;
use davit_plan::model::key::{Key, uid};
use davit_plan::model::ownership::Claimant;
use davit_plan::model::record::{Entry, Status};
use davit_plan::model::report::Report;
use davit_plan::plan::journal::Note;
use tokio::time::{Instant, sleep};

use super::Executor;
use crate::live::address::Versioned;
use crate::live::during::During;
use crate::render::lookups::{Query, fingerprint};
use crate::storage::helm;
use crate::storage::session::Session;

/// An engine may be creating the namespace beside this release, with no dependency declared.
const NAMESPACE_PATIENCE: Duration = Duration::from_secs(10);

/// The run may have failed because the cluster is gone. The note stays in memory, and goes with the next write.
const EVIDENCE_PATIENCE: std::time::Duration = std::time::Duration::from_secs(3);

impl Executor {
    pub(super) async fn ensure_namespace(&self, report: &Report) -> Result<()> {
        let name = &self.plan.release.namespace;
        let reference = Key::new("v1", "Namespace", "", name).at("v1");
        let deadline = Instant::now() + NAMESPACE_PATIENCE.min(self.timeout());
        loop {
            let live = match self.cluster.get(&reference).await {
                // A user who may not read the namespace can only have been given one that exists.
                Err(error) if error.is_forbidden() => return Ok(()),
                read => read.during(|| format!("read namespace {name}"))?,
            };
            match (live, &self.plan.opening.namespace) {
                (Some(live), _) if live["status"]["phase"] != "Terminating" => return Ok(()),
                (Some(live), _) => {
                    report.status(format!("waiting for the old namespace {name} to go"));
                    let gone = self.cluster.wait_gone(&reference, uid(&live), self.timeout()).await;
                    gone.during(|| format!("use namespace {name}"))?;
                }
                (None, Some(namespace)) => {
                    return match self.cluster.create(namespace, false).await {
                        Err(error) if error.is_already_exists() => Ok(()),
                        created => created.map(drop).during(|| format!("create namespace {name}")),
                    };
                }
                (None, None) if Instant::now() < deadline => {
                    report.status(format!("waiting for namespace {name} to exist"));
                    sleep(Duration::from_millis(500)).await;
                }
                (None, None) => {
                    return Err(ErrorKind::Input
                        .error(format_args!("namespace {name} does not exist; create it, or set `createNamespace`")));
                }
            }
        }
    }

    pub(super) async fn open(&self, report: &Report) -> Result<()> {
        self.watch_ahead();
        if let Some(session) = self.session() {
            return self.write_ahead(session).await;
        }
        let on_record = &self.plan.rules.claimant;
        let claimant = Claimant { owner: self.owner().unwrap_or(&on_record.owner).into(), ..on_record.clone() };
        let session = Session::open(&self.cluster, claimant, self.records.head.clone(), report).await?;
        if let Err(error) = self.write_ahead(&session).await {
            session.close().await;
            return Err(error);
        }
        self.session.get_or_init(async || Arc::new(session)).await;
        Ok(())
    }

    async fn write_ahead(&self, session: &Session) -> Result<()> {
        let (plan, writer, owner) = (&self.plan, &session.writer, &session.claimant.owner);
        let is_anothers = {
            let record = writer.record();
            record.has_been_live() && record.owner != *owner
        };
        // The plan took the owner for lost on seeing a Lease, but its holder has let go since, and so was alive.
        if is_anothers && !plan.rules.adopts && !session.follows_dead_run {
            return Err(ErrorKind::Ownership.error(format_args!(
                "release {} has just been deployed by another resource or stack. To take it over in place, set `adopt`",
                plan.release
            )));
        }
        let (mut revision, collects) = (None, plan.opening.stores_revision && plan.opening.has_spare_revisions);
        // Old revisions go before and after the new one is stored, so that they never fill a quota of Secrets.
        if collects {
            writer.collect().await?;
        }
        if plan.opening.stores_revision && plan.action != Action::Keep {
            revision = Some(writer.write_revision(&plan.revision).await?);
        }
        writer.note(plan, Note::Opened { owner, revision, attempt_id: digest::token()? });
        writer.note(plan, Note::Began(jiff::Timestamp::now()));
        match collects {
            true => writer.save_and_collect().await?,
            false => writer.save().await?,
        }
        if let Some(rendering) = self.records.rendering.as_deref().filter(|_| plan.action == Action::Upgrade) {
            // Nothing of davit's depends on this note. A fault that lasts is met again at the commit.
            let _ = helm::note_pending(
                &self.records.helm,
                &session.cluster,
                &plan.release,
                owner,
                (&plan.revision, rendering),
            )
            .await;
        }
        Ok(())
    }

    pub(super) async fn commit(&self, report: &Report) -> Result<()> {
        let (plan, Session { cluster, claimant, writer, .. }) = (&self.plan, self.held()?);
        self.settle_jobs().await?;
        // A change of transforms alone starts no revision, so the deployed one is stored anew.
        let is_amended = plan.action == Action::Keep && plan.opening.stores_revision;
        let (mut amended, mut in_helm, mut answers) = (None, writer.record().in_helm, Vec::new());
        if is_amended {
            amended = Some(writer.write_revision(&plan.revision).await?);
        }
        if self.is_revision() || (is_amended && in_helm) {
            let deployed = (&plan.revision, self.records.rendering.as_deref());
            in_helm = helm::note(&self.records.helm, cluster, &plan.release, &claimant.owner, deployed, report).await?;
        }
        if let Some(restoring) = &plan.opening.restoring {
            // Only an upgrade knows how many records the user wants kept.
            let kept = self.records.rendering.as_ref().map_or(Some(0), |rendering| rendering.max_history);
            helm::note_rollback(
                cluster,
                &plan.release,
                &claimant.owner,
                (restoring.number, &plan.revision),
                kept,
                report,
            )
            .await?;
        }
        let looks_up = self.is_revision() || plan.opening.restoring.as_ref().is_some_and(|it| it.by_hand.is_some());
        let queries = plan.revision.lookups.keys().filter(|_| looks_up);
        for (id, query) in queries.filter_map(|id| Some((id, Query::from_id(id)?))).collect::<Vec<_>>() {
            answers.extend(query.ask(cluster).await.ok().map(|answer| (id.clone(), answer)));
        }
        self.note(Note::Committed { amended, in_helm });
        // An answer's fingerprint depends on which objects the record now lists.
        let lookups: BTreeMap<_, _> =
            answers.into_iter().map(|(id, it)| (id, fingerprint(&it, &writer.record()))).collect();
        if looks_up {
            self.note(Note::LookupsSettled(lookups));
        }
        writer.save_and_collect().await
    }

    /// The head goes last, as no later run would know of anything that is left after it.
    pub(super) async fn erase(&self, namespace: Option<usize>, report: &Report) -> Result<()> {
        let session = self.held()?;
        let has_gained_data = |entry: &Entry| matches!(entry.kept, Some(KeepReason::OwnsClaim(_)));
        let keeps_data = self.plan.keeps_data || session.writer.record().inventory.values().any(has_gained_data);
        let revisions = async {
            helm::erase(&session.cluster, &self.plan.release).await?;
            // The head lets go of the revisions first, so that an interruption never leaves it pointing nowhere.
            self.note(match keeps_data {
                true => Note::Uninstalled(session.writer.write_revision(&self.plan.leftover).await?),
                false => Note::RevisionsErased,
            });
            session.writer.save_and_collect().await
        };
        let tie = async {
            if !keeps_data {
                session.writer.tie_lease().await;
            }
        };
        session.while_held(async { tokio::join!(tie, revisions).1 }).await?;
        // Either of these takes the Lease with it, which is no loss of the lock.
        let erased = match namespace {
            _ if keeps_data => Ok(()),
            Some(namespace) if self.delete(namespace, report).await? => Ok(()),
            _ => session.writer.erase_head().await,
        };
        session.close().await;
        erased
    }

    /// Saves the error that ends the run, before a rollback removes the pods that it quotes.
    pub async fn keep_evidence(&self, error: &Error) {
        let Some(session) = self.session().filter(|session| session.is_open()) else { return };
        self.note(Note::Evidence(&error.message));
        let _ = tokio::time::timeout(EVIDENCE_PATIENCE, session.writer.save()).await;
    }

    /// Lets go of a release that this run takes no further, and notes that an unfinished revision has failed.
    ///
    /// The record was written ahead, so a failure to save here loses nothing.
    pub async fn close(&self) {
        let Some(session) = self.session().filter(|session| session.is_open()) else { return };
        let writes = async {
            self.note(Note::Failed);
            self.settle_jobs().await?;
            session.writer.save().await
        };
        session.write_last(writes).await;
        let has_loose_ends = {
            // The record says that all is done although the run was cut short. Its Lease then has to stay, as the only
            // sign that old revisions are left to delete and that no state may hold the owner token.
            let record = session.writer.record();
            let may_leave_any = self.is_revision() || record.is_owner_new || self.plan.opening.has_spare_revisions;
            may_leave_any
                && self.plan.action != Action::Destroy
                && record.status == Status::Deployed
                && record.attempt.is_none()
        };
        if let Some(lease) = session.take_lease().filter(|_| !has_loose_ends) {
            lease.release().await;
        }
    }
}
