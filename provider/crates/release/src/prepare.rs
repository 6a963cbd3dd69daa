//! Makes a [`Plan`] from a chart's inputs and what the cluster holds.

pub mod inspect;
pub mod prepared;
pub mod view;

use std::collections::{HashMap, HashSet};

use davit_cluster::Cluster;
use futures::{StreamExt, stream};

use crate::live::apply::Applier;
use crate::live::read::{CONCURRENCY, read_all};
use crate::prepare::inspect::{Inspector, LastApply};
use crate::prepare::prepared::Plan;
use crate::render::renderer::Renderer;
use crate::render::revisions::{decide, is_unrenderable};
use crate::render::source::Source;
use crate::render::unknowns::{self, PlanUnknowns};
use crate::storage::history::load_history;
use crate::storage::store::Stored;
use davit_plan::model::action::Change;
use davit_plan::model::action::{Action, Purpose};
use davit_plan::model::digest;
use davit_plan::model::error::{Error, Result};
use davit_plan::model::key::{Key, ReleaseId, text};
use davit_plan::model::object::Object;
use davit_plan::model::ownership::Claimant;
use davit_plan::model::record::Status;
use davit_plan::model::report::Report;
use davit_plan::model::revision::scrubber;
use davit_plan::model::spec::Spec;
use davit_plan::plan::phases::{Phase, lay_out};

/// How many faults one error lists.
const MOST_FAULTS: usize = 10;

/// Plans a run. Without a cluster it plans an install from the chart alone.
pub async fn prepare(cluster: Option<&Cluster>, spec: Spec, purpose: Purpose, report: &Report) -> Result<Plan> {
    let scrubber = spec.scrubber.clone();
    let cluster = cluster.map(|cluster| cluster.with_patience(spec.timeout()));
    let release = spec.release(cluster.as_ref().map_or("default", Cluster::default_namespace));
    let mut plan =
        build_plan(cluster.as_ref(), release, spec, purpose, report).await.map_err(|error| scrubber.error(error))?;
    if let Some(cluster) = cluster.filter(|_| plan.spec.is_release_known()) {
        let compared = diff_live(&cluster, &mut plan).await;
        compared.map_err(|error| plan.scrubber.error(error))?;
    }
    Ok(plan)
}

async fn build_plan(
    cluster: Option<&Cluster>,
    release: ReleaseId,
    spec: Spec,
    purpose: Purpose,
    report: &Report,
) -> Result<Plan> {
    let load = async { if spec.is_chart_known() { Source::load(&spec, report).await.map(Some) } else { Ok(None) } };
    let (source, history) =
        tokio::try_join!(load, load_history(cluster.filter(|_| spec.is_release_known()), &release))?;
    let record = history.stored.as_ref().map(Stored::record);
    let digest_key = record.map_or_else(digest::token, |record| Ok(record.digest_key.clone()))?;
    let mut unknowns = PlanUnknowns::default();
    let (draft, action) = match source.filter(|_| !is_unrenderable(&spec, &history)) {
        Some(source) => {
            let renderer =
                Renderer { cluster, spec: &spec, release: &release, record, digest_key: &digest_key, source };
            let (draft, action) = decide(&renderer, &history, purpose).await?;
            if purpose == Purpose::StablePreview && action != Action::Keep {
                unknowns = unknowns::find(&renderer, &history, &draft).await;
            }
            (draft, action)
        }
        None => {
            let draft = history.unknown_draft();
            let action = Action::of(&draft.revision);
            (draft, action)
        }
    };
    let mut revision = draft.revision;
    if let Some(deployed) = history.stored.as_ref().and_then(|stored| stored.deployed.as_ref()) {
        revision.date_secrets(deployed);
        if spec.may_be_transformed {
            revision.expect_transforms(deployed);
        }
    }
    let scrubber = scrubber(&[history.revisions(), vec![&revision]].concat(), &spec.values);
    draft.warnings.iter().for_each(|warning| report.warning(scrubber.text(warning)));
    let held: Vec<_> = revision.objects_and_hooks().collect();
    held.iter().try_for_each(|object| spec.rules.for_object(object).map(drop))?;
    let outside = if draft.is_shape_unknown { Vec::new() } else { spec.rules.outside(&held, &release.namespace)? };
    Ok(Plan {
        phases: lay_out(&revision, action, &spec, record),
        changes: vec![Change::Create; revision.objects.len()],
        is_shape_unknown: draft.is_shape_unknown,
        rendering: draft.rendering,
        live: HashMap::new(),
        release,
        spec,
        action,
        revision,
        digest_key,
        scrubber,
        history,
        unknowns,
        outside,
    })
}

/// Finds what happens to each object, and fails for those that belong to someone else.
pub(crate) async fn diff_live(cluster: &Cluster, plan: &mut Plan) -> Result<()> {
    let hooks = plan.due_hook_objects();
    plan.live = read_all(cluster, plan.revision.sent_objects().chain(hooks).collect()).await?;
    let (claimant, silent) = (plan.claimant(), Report::silent());
    let (mut changes, mut faults) = (Vec::new(), Vec::new());
    for object in plan.revision.sent_objects() {
        if plan.awaits_transform(&object.key) {
            changes.push(Change::Update { drift: Vec::new() });
            continue;
        }
        let ignored = plan.spec.ignored_fields(&object.key);
        let inspector = plan.inspector(Applier { cluster, claimant: &claimant, ignored: &ignored, report: &silent });
        match inspector.compare(object, plan.live.get(&object.key), &plan.last_apply(&object.key)).await {
            Ok(change) => changes.push(change),
            Err(fault) => faults.push(fault),
        }
    }
    let inspector = plan.inspector(Applier { cluster, claimant: &claimant, ignored: &[], report: &silent });
    for hook in plan.due_hook_objects().into_iter().filter(|hook| !hook.key.is_crd()) {
        let was_ours = plan.record().is_some_and(|record| record.inventory.contains_key(&hook.key));
        if let Some(live) = plan.live.get(&hook.key).filter(|live| !inspector.may_take(hook, live, was_ours)) {
            faults.push(claimant.holder(live).refusal(&hook.key));
        }
    }
    // A hook of the same name writes over an object, which therefore has to be sent again.
    let hooks: HashSet<_> = plan.due_hook_objects().into_iter().map(|hook| &hook.key).collect();
    for (object, change) in plan.revision.sent_objects().zip(&mut changes) {
        if *change == Change::None && hooks.contains(&object.key) && plan.live.contains_key(&object.key) {
            *change = Change::Update { drift: Vec::new() };
        }
    }
    plan.changes = changes;
    together(faults)
}

impl Plan {
    /// Has the server try each change in a dry run. Fails if it would refuse one, and finds the replacements.
    pub async fn dry_run(&mut self, cluster: &Cluster, report: &Report) -> Result<()> {
        if self.is_shape_unknown {
            return Ok(());
        }
        let (cluster, report, claimant) =
            (cluster.with_patience(self.spec.timeout()), self.scrubber.report(report), self.claimant());
        // The server would check these against a schema that the run replaces first.
        let changed_crds = self
            .revision
            .objects
            .iter()
            .zip(&self.changes)
            .filter(|(object, change)| object.key.is_crd() && change.writes());
        let redefined: HashSet<_> = changed_crds.map(|(crd, _)| text(&crd.manifest.value, "/spec/group")).collect();
        let hooks = self.due_hook_objects().into_iter().map(|hook| (hook, Change::Create, true));
        let objects =
            self.revision.sent_objects().zip(&self.changes).map(|(object, change)| (object, change.clone(), false));
        let (plan, context) = (&*self, (&cluster, &claimant, &report, &redefined));
        let trials: Vec<_> = objects
            .chain(hooks)
            .map(|(object, change, is_hook)| async move {
                let (cluster, claimant, report, redefined) = context;
                let entry = plan.record().and_then(|record| record.inventory.get(&object.key));
                if redefined.contains(object.key.group.as_str())
                    || entry.is_some_and(|entry| entry.transformed)
                    || plan.awaits_transform(&object.key)
                {
                    return Ok(change);
                }
                let (ignored, report) = (plan.spec.ignored_fields(&object.key), report.about(object.key.title()));
                let inspector = plan.inspector(Applier { cluster, claimant, ignored: &ignored, report: &report });
                let live = plan.live.get(&object.key);
                // A hook that exists is deleted first, so what is live says nothing about it.
                if is_hook && live.is_some() { Ok(change) } else { inspector.dry_run(object, live, change).await }
            })
            .collect();
        let results: Vec<_> = stream::iter(trials).buffered(CONCURRENCY).collect().await;
        together(results.iter().filter_map(|result| result.clone().err()).collect())
            .map_err(|error| self.scrubber.error(error))?;
        let changes: Vec<_> = results.into_iter().flatten().take(self.changes.len()).collect();
        for (object, change) in self.revision.sent_objects().zip(&changes) {
            match change {
                Change::Replace { reason } => {
                    report.warning(format!("{} will be replaced: {reason}", object.key.title()))
                }
                Change::Foreign if self.action != Action::Keep => {
                    let holder = claimant.holder(&self.live[&object.key]);
                    report.warning(format!(
                        "{} is left alone, as it belongs to {}",
                        object.key.title(),
                        holder.describe()
                    ));
                }
                _ => {}
            }
        }
        self.changes = changes;
        Ok(())
    }

    /// Whether the chart has changed an object that was transformed. Only the engine can tell what will be sent.
    pub(crate) fn awaits_transform(&self, key: &Key) -> bool {
        let deployed = self.history.stored.as_ref().and_then(|stored| stored.deployed.as_ref());
        self.spec.may_be_transformed
            && deployed.is_some_and(|deployed| deployed.transformed.contains_key(key))
            && !self.revision.transformed.contains_key(key)
    }

    fn due_hook_objects(&self) -> Vec<&Object> {
        self.phases.iter().flat_map(Phase::due_hooks).map(|(_, index)| &self.revision.hooks[index].object).collect()
    }

    /// The release as its record has it. [`Self::admit`] settles whether this run is that owner.
    pub(crate) fn claimant(&self) -> Claimant {
        let owner = self.record().map_or("new", |record| &record.owner);
        Claimant { owner: owner.into(), release: Some(self.release.clone()) }
    }

    pub(crate) fn inspector<'a>(&'a self, applier: Applier<'a>) -> Inspector<'a> {
        let adopts = self.spec.adopts() || self.spec.unknown.contains("adopt");
        Inspector { applier, digest_key: &self.digest_key, adopts, retries_failures: self.action != Action::Keep }
    }

    pub(crate) fn last_apply(&self, key: &Key) -> LastApply {
        let record = self.record().filter(|record| !self.history.is_uninstalled && record.status != Status::Deleting);
        LastApply::of(record.and_then(|record| record.inventory.get(key)))
    }
}

/// One error that lists `faults`, if there are any.
fn together(faults: Vec<Error>) -> Result<()> {
    let Some(first) = faults.first() else { return Ok(()) };
    let mut lines: Vec<_> = faults.iter().take(MOST_FAULTS).map(|fault| fault.message.clone()).collect();
    if faults.len() > MOST_FAULTS {
        lines.push(format!("and {} more", faults.len() - MOST_FAULTS));
    }
    Err(first.kind.error(lines.join("\n")))
}
