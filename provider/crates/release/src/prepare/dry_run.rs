//! Has the server try each change of a plan. That finds what it would refuse, and what cannot change in place.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::Arc;

use davit_cluster::{Cluster, Refusal};
use davit_marks::Marks;
use davit_plan::model::action::Action;
use davit_plan::model::digest;
use davit_plan::model::error::{ErrorKind, Result, together};
use davit_plan::model::key::text;
use davit_plan::model::object::Object;
use davit_plan::model::report::Report;
use davit_plan::plan::change::{ApplyOptions, Change, ChangeRules, Immutable, Replacement, Subject};
use davit_plan::plan::steps::{ObjectChange, Removal};
use davit_plan::plan::successors::predecessors;
use davit_plan::plan::summary::Summary;
use davit_plan::plan::warnings::warnings;
use futures::StreamExt;

use crate::live::apply::{Applier, is_removed_version};
use crate::live::concurrent::in_order;
use crate::live::dependents::read_for_replacement;
use crate::live::during::During;
use crate::live::read::read;
use crate::live::trial::shortage;
use crate::prepare::prepared::PreparedPlan;

const MOST_RISKS: usize = 20;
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
        let (changes, risks) =
            tokio::join!(self.try_changes(&cluster, &report), self.risks(self.is_preview.then_some(&cluster)));
        let changes = changes.map_err(|error| self.scrubber.error(error))?;
        let on_request =
            self.plan_requested_replacements(&cluster).await.map_err(|error| self.scrubber.error(error))?;
        let objects = &mut Arc::make_mut(&mut self.plan).objects;
        on_request.into_iter().for_each(|(index, replacement)| objects[index].on_request = Some(replacement));
        for (planned, change) in objects.iter_mut().zip(changes) {
            planned.change = change.unwrap_or_else(|refusal| {
                planned.unrestored = Some(refusal.message);
                Change::LeftAlone
            });
        }
        self.summarize(&report);
        warnings(&self.plan, &self.snapshot).iter().for_each(|warning| report.warning(warning));
        let more = (risks.len() > MOST_RISKS).then(|| format!("? and {} more risks", risks.len() - MOST_RISKS));
        let lines: Vec<_> = risks.iter().take(MOST_RISKS).map(|risk| format!("? {risk}")).chain(more).collect();
        if !lines.is_empty() {
            report.warning(lines.join("\n"));
        }
        Ok(CheckedPlan(self))
    }

    fn summarize(&mut self, report: &Report) {
        if self.is_shape_unknown {
            return;
        }
        let (renewed, unknown) = (self.renewed.clone(), self.spec.unknown_names());
        let summary = Summary::of(&self.plan, &self.snapshot, renewed, unknown, &self.scrubber);
        if self.writes() {
            self.scrubber.report(report).summary(summary.to_string());
            self.changes = summary.changes();
            self.changes.edits.iter_mut().for_each(|edit| *edit = self.scrubber.text(edit));
        }
        self.summary = summary;
    }

    /// Only a rollback goes on although some of its changes are refused.
    async fn try_changes(&self, cluster: &Cluster, report: &Report) -> Result<Vec<Result<Change>>> {
        let objects = || self.revision.sent_objects().zip(&self.objects);
        // The server would check these against a schema that the run replaces first.
        let changed_crds = objects().filter(|(object, planned)| object.key.is_crd() && planned.change.writes());
        let redefined: HashSet<_> = changed_crds.map(|(crd, _)| text(&crd.manifest.value, "/spec/group")).collect();
        // A hook that exists is deleted first, so what is live says nothing about it.
        let (hooks, plain) = (self.due_hooks().filter(|turn| turn.before.is_none()), ApplyOptions::default());
        let hooks = hooks.map(|turn| (self.hook_object(turn), Change::Create, &plain));
        let (planner, redefined) = (&self.planner(), &redefined);
        let due: Vec<_> = objects()
            .map(|(object, planned)| (object, planned.change.clone(), &planned.options))
            .chain(hooks)
            .collect();
        let trials = in_order(due.len(), |index| {
            let (object, change, options) = due[index].clone();
            async move {
                if redefined.contains(object.key.group.as_str()) || !change.writes() {
                    return Ok(change);
                }
                let (subject, report) =
                    (planner.subject(object, options.tolerance.scaling), report.about(object.key.title()));
                let applier = Applier { cluster, claimant: &self.rules.claimant, options, report: &report };
                let trial = Trial { applier, rules: &self.rules, removals: &self.removals };
                if self.vacated.contains(&object.key) {
                    return trial.try_as_new(object).await.map(|()| change);
                }
                trial.try_change(&subject, change).await
            }
        });
        let results: Vec<_> = trials.collect().await;
        if self.action != Action::Rollback {
            together(results.iter().filter_map(|result| result.as_ref().err().cloned()).collect())?;
        }
        Ok(results)
    }

    /// The replacement of each object for which the engine may ask for one, by its index.
    async fn plan_requested_replacements(&self, cluster: &Cluster) -> Result<Vec<(usize, Result<Box<Replacement>>)>> {
        let (planner, mut planned) = (self.planner(), Vec::new());
        for (index, ObjectChange { before, options, .. }) in self.objects.iter().enumerate() {
            let object = self.object(index);
            let child = self.spec.children.get(&object.key).filter(|child| child.may_ask_for_replacement);
            let Some((child, live)) = child.zip(before.as_deref()) else { continue };
            let subject = Subject { guard: child.guard, ..planner.subject(object, options.tolerance.scaling) };
            let dependents = read_for_replacement(cluster, &object.key, live, &self.rules.consent).await?;
            planned.push((index, self.rules.requested_replacement(&subject, live, &dependents)));
        }
        Ok(planned)
    }
}

/// The dry runs for one object. What may well be different by the time of the apply is no refusal.
pub struct Trial<'a> {
    pub applier: Applier<'a>,
    pub rules: &'a ChangeRules,
    /// The deletions of the plan.
    pub removals: &'a [Removal],
}

impl Trial<'_> {
    /// Asks the server whether it would take `change`, and whether that needs a replacement.
    pub async fn try_change(&self, subject: &Subject<'_>, change: Change) -> Result<Change> {
        let (Subject { object, live, .. }, applier) = (subject, &self.applier);
        if !change.writes() || !can_be_tried(object) {
            return Ok(change);
        }
        let body = applier.body(object, *live, &digest::keyed(&self.rules.digest_key, &object.manifest.value));
        let mut immutable = None;
        if change.replacement().is_none() {
            let Err(error) = applier.write(object, &body, *live, true).await else { return Ok(change) };
            let Some((Refusal::Immutable(fields), _)) = error.refusal().zip(*live) else {
                return self.judge(object, error).map(|()| change);
            };
            immutable = Some(Immutable { fields, message: error.to_string() });
        }
        if let Some(error) = applier.refusal_without(object, &body, None, live.as_slice()).await {
            self.judge(object, error)?;
        }
        // An object that is on its way out is made anew in any case.
        let Some((immutable, live)) = immutable.zip(*live).filter(|_| change != Change::Create) else {
            return Ok(change);
        };
        let dependents = read_for_replacement(applier.cluster, &object.key, live, &self.rules.consent).await?;
        self.rules.replacement(subject, live, &immutable, &dependents).map(Change::Replace)
    }

    /// Asks the server whether it would create the object once the one that has its name is gone.
    pub async fn try_as_new(&self, object: &Object) -> Result<()> {
        if !can_be_tried(object) {
            return Ok(());
        }
        let (body, old) = (self.applier.body(object, None, ""), read(self.applier.cluster, object).await?);
        let refusal = self.applier.refusal_without(object, &body, None, old.as_ref().as_slice()).await;
        refusal.map_or(Ok(()), |error| self.judge(object, error))
    }

    fn judge(&self, object: &Object, error: davit_cluster::Error) -> Result<()> {
        let (report, source, title) = (self.applier.report, &object.source, object.key.title());
        let holder = shortage(&error).and_then(|it| predecessors(object, &it, self.removals).first().copied());
        match error.refusal() {
            None => return Err(error).during(|| format!("check {title}")),
            _ if let Some(holder) = holder => {
                let holder = self.removals[holder].public_key.title();
                report.warning(format!("{holder} will be deleted before it is made, as it is in the way: {error}"));
            }
            // These depend on other objects, which the engine may yet create or delete.
            Some(Refusal::Denied | Refusal::OverQuota(_) | Refusal::Allocated | Refusal::Escalation) => {
                report.warning(format!("the API server would refuse it as things stand: {error}"));
            }
            // The name was free a moment ago. The run deals with whatever has it by then.
            Some(Refusal::NameTaken) => {}
            Some(
                Refusal::Premature | Refusal::WebhookDown(_) | Refusal::NotFound | Refusal::Conflict | Refusal::NoRight,
            ) if !is_removed_version(&error) => {}
            Some(_) => {
                return Err(
                    ErrorKind::Input.error(format_args!("{source}: the API server would refuse {title}: {error}"))
                );
            }
        }
        Ok(())
    }
}

fn can_be_tried(object: &Object) -> bool {
    // CRDs are the first thing that a run sends, and checking a large one takes the server seconds.
    let is_large_crd = object.key.is_crd() && object.manifest.value.to_string().len() > LARGEST_DRY_RUN_CRD;
    !is_large_crd && !object.manifest.within("").has(Marks::UNKNOWN)
}
