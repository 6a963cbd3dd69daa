//! Jobs, and the CronJobs that make them.

use serde_json::Value;

use crate::evaluation::Evaluation;
use crate::fields::{count, explain, items, join, name_of, number, text, true_condition};
use crate::{Crash, Pause, Verdict, crashes};

/// Words in the names and images of containers that only serve the one that works.
const HELPERS: [&str; 9] = ["proxy", "sidecar", "envoy", "istio", "linkerd", "agent", "tunnel", "exporter", "daprd"];

/// The crash that has settled the outcome of a pod which is kept alive by other containers, and whether those are all
/// helpers that never end by themselves.
pub(crate) fn failed_work(pod: &Value) -> Option<(Crash, bool)> {
    let is_running = |spec: &&Value| {
        let mut statuses = items(&pod["status"]["containerStatuses"]).iter();
        statuses.any(|status| status["name"] == spec["name"] && status["state"]["running"].is_object())
    };
    let containers = items(&pod["spec"]["containers"]);
    let mut running = containers.iter().filter(is_running).peekable();
    running.peek().filter(|_| pod["spec"]["restartPolicy"] == "Never")?;
    let crash =
        crashes(pod).into_iter().find(|crash| containers.iter().any(|spec| spec["name"] == *crash.container))?;
    let is_helper = |spec: &Value| {
        let named = |field| {
            HELPERS.iter().any(|word| text(&spec[field]).rsplit('/').next().is_some_and(|it| it.contains(word)))
        };
        named("name") || named("image") || spec["readinessProbe"].is_object() || !items(&spec["ports"]).is_empty()
    };
    Some((crash, running.all(is_helper)))
}

/// Whether the pod's work has failed, and only helpers such as a proxy keep it alive.
pub fn has_failed_work(pod: &Value) -> bool {
    failed_work(pod).is_some_and(|(_, are_helpers)| are_helpers)
}

fn failure(job: &Value) -> Option<&Value> {
    true_condition(job, "Failed").or_else(|| true_condition(job, "FailureTarget"))
}

/// Why the latest finished run of a CronJob has failed, if it has. `jobs` are those that it owns.
pub fn cron_failure(cron_job: &Value, jobs: &[&Value]) -> Option<String> {
    let (status, made) = (&cron_job["status"], |job: &&Value| text(&job["metadata"]["creationTimestamp"]).to_owned());
    let finished = jobs.iter().copied().filter(|job| failure(job).or(true_condition(job, "Complete")).is_some());
    let latest = finished.max_by_key(made).filter(|job| *made(job) >= *text(&status["lastSuccessfulTime"]))?;
    Some(join(&format!("its last run {} failed", name_of(latest)), &explain(failure(latest)?)))
}

impl Evaluation<'_> {
    pub(crate) fn job(&self) -> Verdict {
        let (spec, status) = (&self.object["spec"], &self.object["status"]);
        if true_condition(self.object, "Complete").is_some() {
            return Verdict::READY;
        }
        if let Some(failure) = true_condition(self.object, "Failed") {
            return Verdict::failed(join("the Job failed", &explain(failure)));
        }
        // A Job is only over, and safe to run again, once its pods have stopped.
        if let Some(failure) = true_condition(self.object, "FailureTarget") {
            return Verdict::waiting(join("it has failed, and is stopping its pods", &explain(failure)));
        }
        if spec["suspend"] == true {
            return match self.rule.declared.pause {
                Pause::Paused if self.rule.to_completion => Verdict::waiting("suspended"),
                Pause::Paused => Verdict::noted("it is suspended, so it has not run"),
                _ => Verdict::waiting("suspended by something other than the chart, such as a queue"),
            };
        }
        let completions = number(&spec["completions"]).unwrap_or(1);
        let mut headline = format!("{}/{completions} completed", count(&status["succeeded"]));
        if let failed @ 1.. = count(&status["failed"]) {
            headline += &format!(", {failed} failed");
        }
        self.waiting_for_pods(&headline)
    }

    /// Whether the Job would make another pod if one failed now.
    pub(crate) fn may_retry(&self) -> bool {
        let spec = &self.object["spec"];
        self.object["kind"] == "Job"
            && (count(&self.object["status"]["failed"]) < number(&spec["backoffLimit"]).unwrap_or(6)
                || !spec["podFailurePolicy"].is_null()
                || !spec["successPolicy"].is_null())
    }
}
