//! Has the server try each change of a plan. That finds what it would refuse, and what cannot change in place.

use std::collections::HashSet;
use std::ops::Deref;

use davit_cluster::Cluster;
use davit_marks::Marks;
use davit_plan::model::action::{Action, Change};
use davit_plan::model::digest;
use davit_plan::model::error::{ErrorKind, Result, together};
use davit_plan::model::key::text;
use davit_plan::model::object::Object;
use davit_plan::model::report::Report;
use davit_plan::plan::change::{ChangeRules, Subject, Terms};
use davit_plan::plan::release::awaits_transform;
use davit_plan::plan::summary::Summary;
use davit_plan::plan::warnings::warnings;
use futures::StreamExt;

use crate::live::apply::{Applier, Trial};
use crate::live::concurrent::in_order;
use crate::live::dependents::read_dependents;
use crate::prepare::prepared::PreparedPlan;

const LARGEST_DRY_RUN_CRD: usize = 16 * 1024;

/// A plan that the server has tried. Only such a plan can be run.
pub struct CheckedPlan(PreparedPlan);

impl Deref for CheckedPlan {
    type Target = PreparedPlan;

    fn deref(&self) -> &PreparedPlan {
        &self.0
    }
}

impl PreparedPlan {
    /// Fails if the server would refuse a change. Otherwise adds the replacements, and reports the plan's warnings.
    ///
    /// A preview that has no cluster, or does not know which objects there are, has nothing to try.
    pub async fn dry_run(mut self, cluster: Option<&Cluster>, report: &Report) -> Result<CheckedPlan> {
        let Some(cluster) = cluster.filter(|_| !self.is_shape_unknown) else {
            self.summarize(report);
            return Ok(CheckedPlan(self));
        };
        let (cluster, report) = (cluster.with_patience(self.spec.timeout()), self.scrubber.report(report));
        let cluster = crate::storage::session::reporting_retries(&cluster, &report);
        let changes = self.try_changes(&cluster, &report).await.map_err(|error| self.scrubber.error(error))?;
        for (planned, change) in self.plan.objects.iter_mut().zip(changes) {
            planned.change = change.unwrap_or_else(|refusal| {
                planned.unrestored = Some(refusal.message);
                Change::Foreign
            });
        }
        self.summarize(&report);
        warnings(&self.plan, &self.snapshot).iter().for_each(|warning| report.warning(warning));
        Ok(CheckedPlan(self))
    }

    fn summarize(&mut self, report: &Report) {
        if self.writes() && !self.is_shape_unknown {
            let summary = Summary::of(&self.plan, &self.snapshot, self.renewed.clone(), &self.scrubber);
            self.scrubber.report(report).summary(summary.to_string());
            self.changes = summary.changes();
        }
    }

    /// Only a rollback goes on although some of its changes are refused.
    async fn try_changes(&self, cluster: &Cluster, report: &Report) -> Result<Vec<Result<Change>>> {
        let objects = || self.revision.sent_objects().zip(&self.objects);
        // The server would check these against a schema that the run replaces first.
        let changed_crds = objects().filter(|(object, planned)| object.key.is_crd() && planned.change.writes());
        let redefined: HashSet<_> = changed_crds.map(|(crd, _)| text(&crd.manifest.value, "/spec/group")).collect();
        // A hook that exists is deleted first, so what is live says nothing about it.
        let hooks = self.due_hooks().filter(|(_, step)| step.before.is_none());
        let no_terms = Terms::default();
        let hooks = hooks.map(|(_, step)| (self.hook_object(step), Change::Create, &no_terms));
        let (planner, redefined) = (&self.planner(), &redefined);
        let due: Vec<_> =
            objects().map(|(object, planned)| (object, planned.change.clone(), &planned.terms)).chain(hooks).collect();
        let trials = in_order(due.len(), |index| {
            let (object, change, terms) = due[index].clone();
            async move {
                let key = &object.key;
                // The run has these tried once the engine has passed them on.
                let is_transformed = self.snapshot.entry(key).is_some_and(|entry| entry.transformed)
                    || awaits_transform(&self.spec, &self.snapshot, &self.revision, key);
                if is_transformed || redefined.contains(key.group.as_str()) {
                    return Ok(change);
                }
                let (subject, report) = (planner.subject(object, terms.tolerance.scaling), report.about(key.title()));
                let (claimant, removals) = (&planner.rules.claimant, &self.removals);
                let applier = Applier { cluster, claimant, terms, removals, may_remove: &|_| false, report: &report };
                if self.vacated.contains(key) {
                    return try_as_new(applier, object).await.map(|()| change);
                }
                try_change(applier, &planner.rules, &subject, change).await
            }
        });
        let results: Vec<_> = trials.collect().await;
        if self.action != Action::Rollback {
            together(results.iter().filter_map(|result| result.as_ref().err().cloned()).collect())?;
        }
        Ok(results)
    }
}

/// Asks the server whether it would take `change`, and whether that needs a replacement.
pub async fn try_change(
    applier: Applier<'_>,
    rules: &ChangeRules,
    subject: &Subject<'_>,
    change: Change,
) -> Result<Change> {
    let object = subject.object;
    if !matches!(change, Change::Create | Change::Update { .. }) || !can_be_tried(object) {
        return Ok(change);
    }
    let digest = digest::keyed(&rules.digest_key, &object.manifest.value);
    match (passed(object, applier.try_out(object, subject.live, &digest).await?)?, subject.live) {
        // An object that is on its way out is made anew in any case.
        (Trial::NeedsReplacement(refusal), Some(live)) if change != Change::Create => {
            rules.replacement(subject, live, &refusal, &read_dependents(applier.cluster, vec![&object.key]).await?)
        }
        _ => Ok(change),
    }
}

/// Asks the server whether it would create the object once the one that has its name is gone.
pub async fn try_as_new(applier: Applier<'_>, object: &Object) -> Result<()> {
    if can_be_tried(object) {
        passed(object, applier.try_as_new(object, None, "").await?)?;
    }
    Ok(())
}

fn can_be_tried(object: &Object) -> bool {
    // CRDs are the first thing that a run sends, and checking a large one takes the server seconds.
    let is_large_crd = object.key.is_crd() && object.manifest.value.to_string().len() > LARGEST_DRY_RUN_CRD;
    !is_large_crd && !object.manifest.within("").has(Marks::UNKNOWN)
}

fn passed(object: &Object, trial: Trial) -> Result<Trial> {
    let Trial::Refused(error) = trial else { return Ok(trial) };
    let (source, title) = (&object.source, object.key.title());
    Err(ErrorKind::Input.error(format_args!("{source}: the API server would refuse {title}: {error}")))
}
