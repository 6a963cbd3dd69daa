//! The last step: everything is applied and ready, what left the chart is gone, and the record says so.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use davit_cluster::TrackOptions;
use davit_schema::ChartOutputs;

use super::Run;
use crate::live::address::Versioned;
use crate::live::during::During;
use crate::live::exports::await_exports;
use crate::live::read::read_all;
use crate::live::watch::Watched;
use crate::prepare::prepared::{has_addresses, outputs};
use crate::render::lookups::{Query, fingerprint};
use crate::storage::helm;
use crate::storage::session::Session;
use davit_plan::model::action::Action;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::record::{Progress, Status};
use davit_plan::model::report::Report;
use davit_plan::model::revision::Revision;
use davit_plan::model::rules::Outside;
use davit_plan::plan::steps::Removal;

impl Run {
    /// Finishes the run. Without a revision, and with nothing repaired, there is nothing to finish.
    pub async fn done(&self, report: &Report) -> Result<ChartOutputs> {
        let (plan, report) = (&self.plan, self.report(report));
        let retransformed = self.retransformed();
        let has_news = retransformed.is_some() || plan.removals.iter().any(Removal::deletes) || self.has_new_guards();
        if plan.action == Action::Keep && !self.is_open() && (!has_news || self.has_begun()) {
            return match self.failure() {
                Some(failure) => Err(failure.clone()),
                None => Ok(ChartOutputs { exported: self.step(self.exported()).await?, ..plan.outputs() }),
            };
        }
        self.step(async {
            let session = self.session(&report).await?;
            if plan.action != Action::Keep {
                self.check_all_applied().await?;
            }
            self.await_ready(u32::MAX, |_| true, &report).await?;
            self.settle_jobs(session).await?;
            if plan.action != Action::Keep {
                self.await_outside(&report).await?;
            }
            let exported = self.exported().await?;
            if plan.action != Action::Keep {
                self.prune(session, &report).await?;
                self.verify(session, &report).await?;
                self.commit(session, retransformed.as_ref(), &report).await?;
            } else {
                self.prune(session, &report).await?;
                self.drop_removed(session);
                if let Some(revision) = &retransformed {
                    self.amend(session, revision, &report).await?;
                }
            }
            session.writer.save().await?;
            session.writer.collect().await?;
            let revision = retransformed.as_ref().unwrap_or(&plan.revision);
            let addressed = revision.sent_objects().filter(|object| has_addresses(&object.key)).collect();
            let live = read_all(&self.cluster, addressed).await?;
            if !self.keeps_lease {
                session.close().await;
            }
            let outputs = outputs(revision, plan.digest_key(), |key| live.get(key));
            Ok(ChartOutputs { exported, changes: plan.changes.clone(), ..outputs })
        })
        .await
    }

    async fn exported(&self) -> Result<BTreeMap<String, String>> {
        await_exports(&self.cluster, &self.plan.exports, self.plan.spec.timeout()).await
    }

    /// An engine can skip steps, and then the cluster does not hold this revision.
    async fn check_all_applied(&self) -> Result<()> {
        for (index, object) in self.plan.revision.objects.iter().enumerate() {
            if !self.object_state(index).is_current && self.change(index).await?.writes() {
                let (object, release) = (object.key.title(), &self.plan.release);
                return Err(ErrorKind::NotReady
                    .error(format_args!("{object} was not applied, so release {release} is not complete")));
            }
        }
        Ok(())
    }

    async fn await_outside(&self, report: &Report) -> Result<()> {
        let (timeout, mut all) = (self.plan.spec.timeout(), Vec::new());
        for Outside { key, api_version, rule } in &self.plan.outside {
            let mut object = key.at(api_version);
            let scope = self.cluster.is_namespaced(&object.api_version, &object.kind).await;
            if scope.during(|| format!("look up the kind {}", object.kind))? == Some(false) {
                object.namespace = None;
            }
            let options = TrackOptions::default();
            let watched = Watched::start(&self.cluster, &object, rule, options, timeout, report).await?;
            self.notifier.attach(&watched);
            watched.tracker.follow_any();
            all.push(Arc::new(watched));
        }
        self.notifier.wait(&all, |_| true, timeout, report).await.map(drop)
    }

    /// A change of transforms alone starts no revision, so the deployed one is stored anew.
    async fn amend(&self, session: &Session, revision: &Revision, report: &Report) -> Result<()> {
        let (plan, Session { cluster, release, claimant, writer, .. }) = (&self.plan, session);
        let content = writer.write_revision(revision).await?;
        if writer.record().in_helm {
            let deployed = (revision, plan.rendering.as_ref());
            helm::note(&plan.snapshot.history.helm, cluster, release, &claimant.owner, deployed, report).await?;
        }
        writer.record().deployed = Some(content);
        Ok(())
    }

    async fn commit(&self, session: &Session, retransformed: Option<&Revision>, report: &Report) -> Result<()> {
        let (plan, Session { cluster, release, claimant, writer, .. }) = (&self.plan, session);
        if let Some(revision) = retransformed {
            let content = writer.write_revision(revision).await?;
            writer.record().attempt = Some(content);
        }
        let deployed = (retransformed.unwrap_or(&plan.revision), plan.rendering.as_ref());
        let in_helm =
            helm::note(&plan.snapshot.history.helm, cluster, release, &claimant.owner, deployed, report).await?;
        let mut answers = BTreeMap::new();
        for (id, query) in plan.revision.lookups.keys().filter_map(|id| Some((id, Query::from_id(id)?))) {
            answers.extend(query.ask(cluster).await.ok().map(|answer| (id.clone(), answer)));
        }
        self.drop_removed(session);
        let mut record = writer.record();
        record.settled_lookups = answers.into_iter().map(|(id, answer)| (id, fingerprint(&answer, &record))).collect();
        let hooks: HashSet<_> = plan.revision.hooks.iter().map(|hook| &hook.object.key).collect();
        record.hooks_seen.retain(|seen| hooks.contains(&seen.key));
        record.progress = Progress { id: std::mem::take(&mut record.progress.id), ..Progress::default() };
        (record.deployed, record.status, record.in_helm) = (record.attempt.take(), Status::Deployed, in_helm);
        Ok(())
    }
}
