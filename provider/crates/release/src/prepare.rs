//! From a chart's inputs to a plan that can be run: observe, render, plan, dry run.

pub mod dry_run;
mod namespace_labels;
pub mod observe;
pub mod prepared;
pub mod refreshed;
mod unready;
pub mod view;

use std::collections::HashSet;

use davit_cluster::Cluster;
use davit_plan::model::action::{Action, Purpose};
use davit_plan::model::digest;
use davit_plan::model::draft::Draft;
use davit_plan::model::error::Result;
use davit_plan::model::exports::resolve;
use davit_plan::model::history::ReleaseHistory;
use davit_plan::model::key::{Key, ReleaseId};
use davit_plan::model::masking::Masker;
use davit_plan::model::report::Report;
use davit_plan::model::revision::scrubber;
use davit_plan::model::snapshot::Snapshot;
use davit_plan::model::spec::{Engine, Spec};
use davit_plan::plan::release::plan;

use crate::live::exports::read_exports;
use crate::prepare::observe::observe_objects;
use crate::prepare::prepared::PreparedPlan;
use crate::prepare::refreshed::Refreshed;
use crate::render::renderer::Renderer;
use crate::render::revisions::{choose_revision, is_unrenderable, unknown_render};
use crate::render::source::Source;
use crate::render::unknowns::{self, PlanUnknowns};
use crate::storage::history::load_history;
use crate::storage::session::reporting_retries;

/// What the destroy of another release, which comes first, will have removed.
#[derive(Default)]
pub struct Vacated {
    pub release: Option<ReleaseId>,
    pub objects: HashSet<Key>,
}

/// Plans a run. Without a cluster it plans an install from the chart alone.
pub async fn prepare(cluster: Option<&Cluster>, spec: Spec, purpose: Purpose, report: &Report) -> Result<PreparedPlan> {
    prepare_after(cluster, spec, purpose, Vacated::default(), Refreshed::default(), report).await
}

/// [`prepare`] for the cluster as it will be once `vacated` is gone, without reading again what has been `refreshed`.
pub async fn prepare_after(
    cluster: Option<&Cluster>,
    spec: Spec,
    purpose: Purpose,
    vacated: Vacated,
    refreshed: Refreshed,
    report: &Report,
) -> Result<PreparedPlan> {
    let (scrubber, cluster) = (spec.scrubber.clone(), cluster.map(|cluster| cluster.with_patience(spec.timeout())));
    let cluster = cluster.map(|cluster| reporting_retries(&cluster, report));
    build_plan(cluster.as_ref(), spec, purpose, vacated, refreshed, report).await.map_err(|error| scrubber.error(error))
}

async fn build_plan(
    cluster: Option<&Cluster>,
    spec: Spec,
    purpose: Purpose,
    vacated: Vacated,
    refreshed: Refreshed,
    report: &Report,
) -> Result<PreparedPlan> {
    let release = spec.release(cluster.map_or("default", Cluster::default_namespace));
    let observed = cluster.filter(|_| spec.is_release_known());
    let load = async { if spec.is_chart_known() { Source::load(&spec, report).await.map(Some) } else { Ok(None) } };
    let recall = async {
        match observed.filter(|_| vacated.release.as_ref() != Some(&release)) {
            Some(cluster) => load_history(cluster, &release, refreshed.stored).await,
            None => Ok(ReleaseHistory::default()),
        }
    };
    let (source, mut history) = tokio::try_join!(load, recall)?;
    let masker = source.as_ref().and_then(|source| source.masker.as_ref());
    let may_hold_secrets = |masker: &&Masker| masker.has_cause(spec.inputs.values_files.is_some());
    if let Some((masker, stored)) = masker.filter(may_hold_secrets).zip(history.stored.as_mut()) {
        masker.screen_stored(stored);
    }
    let record = history.record();
    let digest_key = record.map_or_else(digest::token, |record| Ok(record.digest_key.clone()))?;
    let mut unknowns = PlanUnknowns::default();
    let (render, action) = match source.filter(|_| !is_unrenderable(&spec, &history)) {
        Some(source) => {
            let renderer =
                Renderer { cluster, spec: &spec, release: &release, record, digest_key: &digest_key, source };
            let (render, action) = choose_revision(&renderer, &history, purpose).await?;
            if purpose == Purpose::StablePreview && action != Action::Keep {
                unknowns = unknowns::find(&renderer, &history, &render).await;
            }
            (render, action)
        }
        None => {
            let render = unknown_render(&history);
            let action = Action::of(&render.revision);
            (render, action)
        }
    };
    let mut draft = Draft { revision: render.revision, action, is_shape_unknown: render.is_shape_unknown };
    if spec.engine == Engine::Pulumi {
        // A child's name is its identity in the state.
        draft.revision.keep_public_keys(&history.revisions());
    }
    if let Some(deployed) = history.deployed().filter(|_| spec.engine == Engine::Pulumi) {
        draft.revision.expect_transforms(deployed);
    }
    let scrubber = scrubber(&[history.revisions(), vec![&draft.revision]].concat(), &spec.marked_values());
    render.warnings.iter().for_each(|warning| report.warning(scrubber.text(warning)));

    let mut snapshot = Snapshot::new(release, digest_key, history);
    let planned = async {
        let held: Vec<_> = draft.revision.objects_and_hooks().collect();
        held.iter().try_for_each(|object| spec.rules.for_object(object).map(drop))?;
        let namespace = &snapshot.release.namespace;
        let outside = if draft.is_shape_unknown { Vec::new() } else { spec.rules.outside(&held, namespace)? };
        if let Some(cluster) = observed {
            observe_objects(cluster, &mut snapshot, &draft, refreshed.live).await?;
            snapshot.live.retain(|key, _| !vacated.objects.contains(key));
        }
        Ok((plan(&spec, &snapshot, draft)?, outside))
    };
    let (plan, outside) = planned.await.map_err(|error| scrubber.error(error))?;
    let mut exports = Vec::new();
    if let Some(rules) = spec.inputs.exports.as_ref().filter(|_| !plan.is_shape_unknown) {
        exports = resolve(rules, &plan.revision, &plan.release.namespace).map_err(|error| scrubber.error(error))?;
    }
    let exported = match observed {
        Some(cluster) => read_exports(cluster, &exports).await.map_err(|error| scrubber.error(error))?.0,
        None => Default::default(),
    };
    let prepared = PreparedPlan {
        unknowns,
        rendering: render.rendering,
        renewed: render.renewed,
        outside,
        vacated: vacated.objects,
        exports,
        exported,
        ..PreparedPlan::new(plan, spec, snapshot, scrubber)
    };
    if let Some(cluster) = observed.filter(|_| prepared.action == Action::Keep && !prepared.writes()) {
        unready::warn_of_unready(cluster, &prepared, report).await;
    }
    if let Some(cluster) = observed {
        namespace_labels::warn_of_missing(cluster, &prepared, report).await;
    }
    Ok(prepared)
}
