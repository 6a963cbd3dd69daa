//! Whether a live object is ready, and why not.

use davit_plan::model::error::Result;
use davit_plan::model::key::{items, text, uid};
use davit_plan::model::object::Object;
use davit_plan::model::report::Report;
use davit_plan::model::sync::lock;
use davit_readiness::{Rule, Verdict, cron_failure};
use serde_json::Value;

use super::look::Look;
use super::row::State;
use super::survey::Survey;
use crate::live::during::During;
use crate::live::glance::settled;

/// Its texts are scrubbed.
pub struct Judgement {
    pub state: State,
    pub reason: String,
    pub details: Vec<String>,
}

impl Judgement {
    pub fn plain(state: State) -> Self {
        Self { state, reason: String::new(), details: Vec::new() }
    }
}

impl Look {
    /// A failure comes with its details, and with `explains_wait` a wait does too.
    pub(super) async fn judge(
        &self,
        survey: &Survey<'_>,
        object: &Object,
        live: &Value,
        rule: Rule,
        explains_wait: bool,
    ) -> Result<Judgement> {
        let (key, version) = (&object.key, text(live, "/metadata/resourceVersion"));
        if let Some((_, verdict, details)) = lock(&self.lasting).get(key).filter(|(at, ..)| at == version) {
            return Ok(self.judgement(verdict, details));
        }
        let is_ready = survey.cluster.is_plainly_ready(live, &rule).await.during(|| format!("read {}", key.title()))?;
        let (mut verdict, mut details) = (Verdict::Ready { note: None }, Vec::new());
        if !is_ready {
            let watched = settled(survey.cluster, object, live, rule, &self.scrubber.report(&Report::silent())).await?;
            verdict = watched.verdict();
            if verdict.is_failed() || (explains_wait && verdict.is_waiting()) {
                details = watched.tracker.diagnose().await.lines().map(String::from).collect();
            }
        }
        let judgement = self.judgement(&verdict, &details);
        // Any other verdict may rest on the object's pods, which change without it.
        if verdict.is_ready() || (verdict.is_failed() && key.runs()) {
            lock(&self.lasting).insert(key.clone(), (version.into(), verdict, details));
        }
        Ok(judgement)
    }

    /// No run waits for a CronJob, so this is the one place that tells of its failures.
    pub(super) async fn judge_runs(&self, survey: &Survey<'_>, object: &Object, live: &Value) -> Judgement {
        if text(live, "/status/lastScheduleTime") <= text(live, "/status/lastSuccessfulTime") {
            return Judgement::plain(State::Present);
        }
        let jobs = survey.jobs(&object.key.namespace).await;
        let is_its =
            |job: &&Value| items(job, "/metadata/ownerReferences").iter().any(|it| text(it, "/uid") == uid(live));
        match cron_failure(live, &jobs.iter().filter(is_its).collect::<Vec<_>>()) {
            Some(reason) => self.judgement(&Verdict::failed(reason), &[]),
            None => Judgement::plain(State::Present),
        }
    }

    fn judgement(&self, verdict: &Verdict, details: &[String]) -> Judgement {
        let (state, reason) = match verdict {
            Verdict::Ready { .. } => (State::Ready, ""),
            Verdict::Waiting { status } => (State::Waiting, status.as_str()),
            Verdict::Failed { reason } => (State::Failed, reason.as_str()),
        };
        let details = details.iter().map(|line| self.scrubber.text(line)).collect();
        Judgement { state, reason: self.scrubber.text(reason), details }
    }
}
