//! Runs a plan's steps for an engine that does not schedule them itself.

use davit_schema::ChartOutputs;
use futures::StreamExt;

use crate::live::concurrent::{CONCURRENCY, each};
use crate::run::Run;
use davit_plan::model::action::Action;
use davit_plan::model::error::Result;
use davit_plan::model::kinds::Group;
use davit_plan::model::report::Report;
use davit_plan::plan::steps::{ObjectStep, Phase, Work};

impl Run {
    /// Carries out the whole plan. The error is that of the step that failed first.
    pub async fn execute(&self, report: &Report) -> Result<ChartOutputs> {
        // A step scrubs what it says, but the subject that is put before that has to pass the scrubber too.
        let result = self.execute_steps(&self.plan.scrubber.report(report)).await;
        result.map_err(|error| self.failure().cloned().unwrap_or(error))
    }

    async fn execute_steps(&self, report: &Report) -> Result<ChartOutputs> {
        if self.plan.action != Action::Keep || self.plan.changes_record(self.owner()) {
            self.begin(report).await?;
        }
        self.execute_phases(report).await?;
        self.done(report).await
    }

    pub(crate) async fn execute_phases(&self, report: &Report) -> Result<()> {
        for (index, phase) in self.plan.phases.iter().enumerate() {
            self.execute_phase(phase, report).await?;
            self.pass(index, report).await?;
        }
        Ok(())
    }

    async fn execute_phase(&self, phase: &Phase, report: &Report) -> Result<()> {
        for (event, step) in phase.due_hooks().collect::<Vec<_>>() {
            let report = report.about(self.plan.hook_object(step).public_key(self.plan.digest_key()).title());
            report.status(format!("running as a {event} hook"));
            self.hook(event, step, &report).await?;
        }
        let Work::Objects { steps, .. } = &phase.work else { return Ok(()) };
        let (first, second): (Vec<&ObjectStep>, Vec<_>) = steps.iter().partition(|step| step.after.is_none());
        for round in [first, second] {
            let applies = each(round.len(), CONCURRENCY, |at| self.execute_object(round[at].index, report));
            // A failed step is still saving the record when the others return, so none is dropped.
            let results: Vec<_> = applies.collect().await;
            results.into_iter().collect::<Result<()>>()?;
        }
        Ok(())
    }

    async fn execute_object(&self, index: usize, report: &Report) -> Result<()> {
        let object = &self.plan.revision.objects[index];
        let report = report.about(object.public_key(self.plan.digest_key()).title());
        self.apply(index, &report).await?;
        if object.group == Group::Crds {
            self.wait(index, true, &report).await?;
        }
        Ok(())
    }
}
