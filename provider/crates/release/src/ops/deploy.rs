//! An install, an upgrade or a repair under way: its executor, its outputs, and what follows a failure.

use std::sync::Arc;
use std::time::Duration;

use davit_cluster::Cluster;
use davit_plan::model::action::Action;
use davit_plan::model::error::{Error, ErrorKind, Result};
use davit_plan::model::history::Head;
use davit_plan::model::record::{Record, Status};
use davit_plan::model::report::Report;
use davit_plan::model::spec::Engine;
use davit_plan::plan::steps::StepId;
use davit_schema::ChartOutputs;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::cleanup::clean_up;
use super::rollback::roll_back;
use crate::execute::{Awaited, Executor, Records};
use crate::live::exports::await_exports;
use crate::live::read::read_all;
use crate::prepare::dry_run::CheckedPlan;
use crate::prepare::prepared::{has_addresses, outputs};
use crate::storage::helm;
use crate::storage::lease::Lease;
use crate::storage::session::{Session, unless_stopped};

/// The run may have failed because the cluster is gone, and davit's own record has yet to be saved.
const HELM_PATIENCE: Duration = Duration::from_secs(3);

pub struct Deploy {
    pub plan: CheckedPlan,
    executor: Executor,
    cluster: Cluster,
    /// The engine's word to stop, which also ends a rollback.
    interrupt: CancellationToken,
    /// The first failure, with the outcome of the rollback that followed it.
    failure: OnceCell<Error>,
}

impl Deploy {
    /// `stop` ends every step, and leaves the release for the next run to resume.
    pub fn new(plan: CheckedPlan, cluster: &Cluster, stop: &CancellationToken) -> Self {
        let history = &plan.snapshot.history;
        let head = history.stored.as_ref().map(|stored| stored.head.clone());
        let head = head.unwrap_or_else(|| Head::unsaved(Record::new(plan.digest_key().into())));
        let records = Records { head, helm: history.helm.clone(), rendering: plan.rendering.clone() };
        let executor = Executor::new(Arc::clone(&plan.plan), cluster, records, plan.scrubber.clone(), stop);
        Self {
            executor: executor.scheduled_by_engine(plan.spec.engine == Engine::Pulumi),
            cluster: cluster.with_patience(plan.spec.timeout()),
            interrupt: stop.clone(),
            failure: OnceCell::new(),
            plan,
        }
    }

    /// Says on whose behalf the run acts. The caller has asked the plan to admit it.
    pub fn set_owner(&self, owner: &str) {
        self.executor.set_owner(owner);
    }

    pub fn owner(&self) -> Option<&str> {
        self.executor.owner()
    }

    /// Whether this run has written to the cluster.
    pub fn has_begun(&self) -> bool {
        self.executor.session().is_some()
    }

    /// Has the step of the object at `index` delete it and make it anew. Fails if the deletion rule keeps it.
    pub fn request_replacement(&self, index: usize) -> Result<()> {
        self.executor.request_replacement(index)
    }

    /// Whether the step of the object at `index` writes it.
    pub fn is_due(&self, index: usize) -> bool {
        self.executor.is_due(index)
    }

    /// Runs one step on an engine's word.
    pub async fn run(&self, step: StepId, report: &Report) -> Result<()> {
        self.or_give_up(self.executor.run(step, report).await).await
    }

    /// Waits for one object for as long as it makes progress. With `may_block` false it does not wait.
    pub async fn wait_for(&self, index: usize, may_block: bool, report: &Report) -> Result<Awaited> {
        self.or_give_up(self.executor.wait_for(index, may_block, report).await).await
    }

    /// Runs the steps that are left, and gives up the lock.
    pub async fn finish(&self, report: &Report) -> Result<ChartOutputs> {
        let (outputs, lease) = self.finish_holding_lease(report).await?;
        if let Some(lease) = lease {
            lease.release().await;
        }
        Ok(outputs)
    }

    /// [`Self::finish`] for an engine that stores the owner token only afterwards, and releases the Lease once it has.
    pub async fn finish_holding_lease(&self, report: &Report) -> Result<(ChartOutputs, Option<Lease>)> {
        let (plan, cluster) = (&self.plan, &self.cluster);
        let finished = async {
            if !self.has_begun() && !plan.has_work(self.owner()) && !plan.has_news_of_engine() {
                let exported =
                    unless_stopped(&self.interrupt, await_exports(cluster, &plan.exports, plan.spec.timeout())).await?;
                return Ok(ChartOutputs { exported, ..plan.outputs() });
            }
            self.executor.finish(report).await?;
            let (mut watched, mut unread) = (Vec::new(), Vec::new());
            for (index, object) in plan.revision.sent_objects().enumerate().filter(|(_, it)| has_addresses(&it.key)) {
                match self.executor.latest(index) {
                    Some(live) => watched.push((object.key.clone(), live)),
                    None => unread.push(object),
                }
            }
            let mut live = unless_stopped(&self.interrupt, read_all(cluster, unread)).await?;
            live.extend(watched);
            let outputs = outputs(&plan.revision, plan.digest_key(), |key| live.get(key));
            Ok(ChartOutputs { exported: self.executor.exported(), changes: plan.changes.clone(), ..outputs })
        };
        let outputs = self.or_give_up(finished.await.map_err(|error| plan.scrubber.error(error))).await?;
        Ok((outputs, self.executor.session().and_then(Session::take_lease)))
    }

    /// Lets go of a release that the engine will take no further in this run.
    pub async fn close(&self) {
        let is_unfinished = |session: &Session| session.is_open() && session.writer.record().status == Status::Pending;
        if self.executor.session().is_some_and(is_unfinished) {
            self.show_failure_to_helm(&ErrorKind::Stopped.error("the engine ended the run")).await;
        }
        self.executor.close().await;
    }

    async fn or_give_up<T>(&self, result: Result<T>) -> Result<T> {
        let Err(error) = result else { return result };
        let cause = self.executor.failure().unwrap_or(&error).clone();
        let first = self.failure.get_or_init(|| Box::pin(self.give_up(cause))).await;
        Err(if first.message.starts_with(&error.message) { first.clone() } else { error })
    }

    async fn give_up(&self, error: Error) -> Error {
        // An interrupted run is resumed, and one that has lost its record has no right to go on.
        let may_go_on = self.executor.session().is_some_and(Session::is_open) && error.kind != ErrorKind::Record;
        let (mut error, mut rollback) = (error, None);
        if may_go_on && error.kind != ErrorKind::Stopped {
            // The facts are read anew, so a risk that another resource has met since the preview is not repeated.
            let risks =
                tokio::time::timeout(HELM_PATIENCE, self.plan.risks(Some(&self.cluster))).await.unwrap_or_default();
            let came_true =
                risks.iter().filter(|risk| risk.stops_the_run() && error.message.contains(&risk.object.title()));
            let lines: String = came_true.map(|risk| format!("\n? {risk}")).collect();
            error.message += &lines;
        }
        if may_go_on {
            tokio::join!(self.executor.keep_evidence(&error), self.show_failure_to_helm(&error));
        }
        if may_go_on && error.kind != ErrorKind::Stopped {
            let Self { plan, executor, cluster, interrupt, .. } = self;
            let mut outcomes = Vec::from_iter(roll_back(plan, executor, cluster, interrupt, &mut rollback).await);
            if rollback.is_none() {
                outcomes.extend(clean_up(plan, executor, cluster, interrupt, &mut rollback).await);
            }
            error.message.extend(outcomes.iter().map(|outcome| format!("\n{}", plan.scrubber.text(outcome))));
        }
        rollback.as_ref().unwrap_or(&self.executor).close().await;
        error
    }

    /// Nothing of davit's depends on this note, so a failure to write it does not hide the run's own error.
    async fn show_failure_to_helm(&self, error: &Error) {
        let (plan, rendering) =
            (&self.plan, self.plan.rendering.as_deref().filter(|_| self.plan.action != Action::Keep));
        let Some((session, rendering)) = self.executor.session().zip(rendering) else { return };
        let (cluster, owner) = (session.cluster.with_patience(Duration::ZERO), &session.claimant.owner);
        let write = helm::note_failure(&cluster, &plan.release, owner, (&plan.revision, rendering), &error.message);
        let _ = tokio::time::timeout(HELM_PATIENCE, write).await;
    }
}
