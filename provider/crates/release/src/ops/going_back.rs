//! A rollback that a person asks for. It needs only the record, and no chart or engine.

use std::sync::Arc;

use davit_cluster::Cluster;
use davit_plan::model::action::Action;
use davit_plan::model::draft::Draft;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::history::{Head, ReleaseHistory, Stored};
use davit_plan::model::key::ReleaseId;
use davit_plan::model::report::Report;
use davit_plan::model::revision::{Revision, scrubber};
use davit_plan::model::rules::Rules;
use davit_plan::model::snapshot::Snapshot;
use davit_plan::model::spec::{Engine, Spec};
use davit_plan::plan::going_back::target;
use davit_plan::plan::release::plan;
use davit_plan::plan::steps::Restoring;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::execute::{Executor, Records};
use crate::prepare::dry_run::CheckedPlan;
use crate::prepare::observe::observe_objects;
use crate::prepare::prepared::PreparedPlan;
use crate::render::donor::by_force;
use crate::storage::history::{Found, find_release};
use crate::storage::store::read_revision;

#[derive(Clone, Copy, Default)]
pub struct RollbackOptions {
    /// Defaults to the last good revision before the newest attempt.
    pub revision: Option<u32>,
    pub skips_hooks: bool,
    /// Seconds for each wait, in place of the release's own.
    pub timeout: Option<u32>,
}

pub struct Rollback {
    pub plan: CheckedPlan,
    /// As it is in the cluster. The plan was made from the record as the run's first write will leave it.
    head: Head,
}

impl Rollback {
    /// Plans the rollback and reports its summary. `None` if the revision is live already.
    pub async fn plan(
        cluster: &Cluster,
        release: &ReleaseId,
        options: RollbackOptions,
        report: &Report,
    ) -> Result<Option<Self>> {
        let Found { history, objects } = find_release(cluster, release, false).await?;
        let Some(stored) = history.stored.as_ref().filter(|_| !history.is_uninstalled) else {
            return Err(ErrorKind::Input
                .error(format_args!("davit has no release {} in namespace {}", release.name, release.namespace)));
        };
        let mut record = stored.record().clone();
        if record.release.as_ref().is_some_and(|original| original != release) {
            return Err(ErrorKind::Input.error(format_args!(
                "the record of release {release} is a copy of another's, whose revisions it holds"
            )));
        }
        let Some(wanted) = target(release, &record, options.revision, history.has_helm_moved())?.cloned() else {
            return Ok(None);
        };
        let revision = read_revision(cluster, release, &wanted).await?;
        // The record keeps the revision whose passwords are live, so that the next upgrade finds them.
        let in_force = by_force(Some(cluster), &history).await?.first().map(|it| it.digest.clone());
        let stand = [(&stored.record().attempt, &stored.attempt), (&stored.record().deployed, &stored.deployed)];
        let mut stand = stand.into_iter().filter_map(|(place, revision)| place.clone().zip(revision.clone()));
        let is_live = |(_, it): &(_, Arc<Revision>)| {
            Some(&it.digest) == in_force.as_ref() || Some(&wanted) == record.deployed.as_ref()
        };
        let (live_place, live) = stand.find(is_live).unwrap_or_else(|| (wanted.clone(), revision.clone()));

        let numbers =
            record.revisions().map(|it| it.number).chain([record.runs.last_number(), history.helm.last_number()]);
        let restoring = Restoring {
            number: numbers.max().unwrap_or_default() + 1,
            by_hand: Some([wanted.clone(), live_place.clone()]),
        };
        let scrubber = scrubber(&[stored.revisions(), vec![&revision]].concat(), &[]);
        let (spec, head) = (spec_of(release, stored, &revision, options)?, stored.head.clone());
        record.go_back([wanted, live_place]);
        let (digest_key, attempt) = (record.digest_key.clone(), record.attempt.as_ref().map(|_| live));
        let stored = Some(Stored { head: Head::unsaved(record), deployed: Some(revision.clone()), attempt });
        let mut snapshot = Snapshot::new(release.clone(), digest_key, ReleaseHistory { stored, ..history.clone() });
        let revision = Revision { is_install: false, ..Revision::clone(&revision) };
        let draft = Draft { revision, action: Action::Rollback, is_shape_unknown: false };
        let planned = async {
            observe_objects(cluster, &spec, &mut snapshot, &draft, objects).await?;
            let mut plan = plan(&spec, &snapshot, draft)?;
            plan.opening.restoring = Some(restoring);
            PreparedPlan::new(plan, spec, snapshot, scrubber.clone()).dry_run(Some(cluster), report).await
        };
        Ok(Some(Self { plan: planned.await.map_err(|error| scrubber.error(error))?, head }))
    }

    /// Fails unless the revision is back and ready.
    pub async fn run(self, cluster: &Cluster, stop: &CancellationToken, report: &Report) -> Result<()> {
        let Self { plan, head } = self;
        let executor = Executor::new(Arc::clone(&plan.plan), cluster, Records::of(head), plan.scrubber.clone(), stop);
        let outcome = executor.finish(report).await;
        if let Err(error) = &outcome {
            executor.keep_evidence(error).await;
        }
        executor.close().await;
        let refused = executor.unrestored().into_iter().map(|refusal| format!("this was not restored: {refusal}"));
        let refused = plan.scrubber.text(&refused.collect::<Vec<_>>().join("\n"));
        outcome.and(if refused.is_empty() { Ok(()) } else { Err(ErrorKind::Cluster.error(refused)) })
    }
}

/// The inputs as far as the record has them. They give no consent, so a rollback by hand deletes no data.
fn spec_of(release: &ReleaseId, stored: &Stored, revision: &Revision, options: RollbackOptions) -> Result<Spec> {
    let settings = &stored.record().settings;
    let inputs = json!({
        "chart": if revision.chart_name.is_empty() { &release.name } else { &revision.chart_name },
        "name": release.name,
        "namespace": release.namespace,
        "timeout": options.timeout.map_or(settings.timeout_seconds, u64::from),
        "skipHooks": options.skips_hooks || settings.skip_hooks,
    });
    let rules = Rules::parse(&settings.awaited.clone().unwrap_or_default()).unwrap_or_default();
    // No engine takes part, so the run does all that is to be done, as it does under Terraform.
    Ok(Spec { rules, ignored: settings.ignored.clone(), ..Spec::parse(inputs.into(), Engine::Terraform)? })
}
