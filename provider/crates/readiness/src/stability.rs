//! Whether an object that looks ready stays so: containers that have only just started, crashes, and `stableFor`.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;

use crate::Verdict;
use crate::builtin::Family;
use crate::evaluation::Evaluation;
use crate::fields::{count, is_terminating, name_of, text, uid_of};
use crate::pod;
use crate::workload::is_current_pod;

/// How long a new container without a probe must stay up. The kubelet calls it ready as soon as it runs, and takes a
/// second or so to notice that it has exited.
const SETTLE: Duration = Duration::from_secs(2);

/// The same after a restart, when a crash loop is likely.
const SETTLE_AFTER_RESTART: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
struct Container {
    restarts: i64,
    /// When its present run was first seen.
    since: Duration,
    /// From when it can be trusted, if it has no probe.
    settled_at: Duration,
    /// The longest that it has run and then crashed, after the object had passed.
    longest_failed_run: Duration,
    is_down: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Stability {
    /// By the pod's uid and the container's name. `None` until the pods are known.
    containers: Option<HashMap<(String, String), Container>>,
    ready_since: Option<Duration>,
    has_passed: bool,
    /// The crashes that have followed a pass, by pod.
    crashes: Vec<(String, String)>,
}

/// The pods that are meant to keep running. `None` if there are none to look at.
fn serving_pods<'a>(evaluation: &Evaluation<'a>) -> Option<Vec<&'a Value>> {
    let Evaluation { object, context, .. } = evaluation;
    let pods = match Family::of(object) {
        Family::Replicated => context.pods.clone()?,
        Family::Pod if !evaluation.runs_once() && pod::phase(object) != "Succeeded" => vec![*object],
        _ => return None,
    };
    Some(pods.into_iter().filter(|pod| is_current_pod(object, pod, context) && !is_terminating(pod)).collect())
}

impl Stability {
    /// Takes the verdict on the object's present state, and gives the one that its history allows.
    pub(crate) fn review(&mut self, evaluation: &Evaluation, installing: bool, verdict: Verdict) -> Verdict {
        let (rule, tolerated) = (evaluation.rule, evaluation.rule.tolerate_unready as usize);
        let unsettled =
            serving_pods(evaluation).map(|pods| self.observe(evaluation, installing, &pods)).unwrap_or_default();
        // A rule of the user's own says all that there is to readiness.
        let is_ours = rule.success.is_empty();
        if let Some((pod, crash)) = self.crashes.get(tolerated).filter(|_| is_ours && rule.max_restarts.is_none()) {
            return Verdict::failed(format!("pod {pod} crashed after it had turned ready: {crash}"));
        }
        if !verdict.is_ready() {
            self.ready_since = None;
            return verdict;
        }
        let since = *self.ready_since.get_or_insert(evaluation.now);
        if let Some(pod) = unsettled.get(tolerated).filter(|_| is_ours) {
            return Verdict::waiting(format!("{pod} has only just started; waiting to see that it stays up"));
        }
        if evaluation.is_within(since + rule.stable_for) {
            return Verdict::waiting(format!("waiting to see that it stays ready for {} s", rule.stable_for.as_secs()));
        }
        self.has_passed = true;
        verdict
    }

    /// Whether the object looks ready, and only has to stay so.
    pub(crate) fn is_on_probation(&self) -> bool {
        self.ready_since.is_some()
    }

    /// Notes starts and crashes. Returns the pods whose readiness cannot be trusted yet.
    fn observe<'a>(&mut self, evaluation: &Evaluation, installing: bool, pods: &[&'a Value]) -> Vec<&'a str> {
        // Containers that run at the first look may have done so for days.
        let (is_first_look, now) = (self.containers.is_none(), evaluation.now);
        let (containers, mut unsettled) = (self.containers.get_or_insert_default(), Vec::new());
        for pod in pods {
            let mut settled_at = Duration::ZERO;
            for status in pod::lasting_statuses(pod).filter(|it| it["containerID"].is_string()) {
                let (name, restarts) = (text(&status["name"]), count(&status["restartCount"]));
                let (is_probed, is_down) = (
                    pod::is_probed(pod, name),
                    ["terminated", "waiting"].iter().any(|it| status["state"][it].is_object()),
                );
                let settle = if restarts == 0 { SETTLE } else { SETTLE_AFTER_RESTART };
                let known = containers.entry((uid_of(pod).into(), name.into())).or_insert(Container {
                    restarts,
                    since: now,
                    settled_at: if is_first_look { Duration::ZERO } else { now + settle },
                    longest_failed_run: Duration::ZERO,
                    is_down: false,
                });
                let ended = [&status["state"], &status["lastState"]].into_iter().find_map(|it| it.get("terminated"));
                let has_restarted = restarts > known.restarts;
                if let Some(ended) = ended.filter(|_| !known.is_down && (is_down || has_restarted)) {
                    self.ready_since = None;
                    // Without a probe a pass was only a guess, and on an install the container may have started before
                    // what it needs. So it may try again, but has to outlast its failed runs by far.
                    if self.has_passed && installing && !is_probed {
                        known.longest_failed_run = known.longest_failed_run.max(now - known.since);
                    } else if self.has_passed && self.crashes.iter().all(|(crashed, _)| crashed != name_of(pod)) {
                        let crash = format!("container {name} exited with code {}", count(&ended["exitCode"]));
                        self.crashes.push((name_of(pod).into(), crash));
                    }
                }
                if has_restarted {
                    (known.restarts, known.since) = (restarts, now);
                    known.settled_at = now + settle + known.longest_failed_run * 2;
                }
                known.is_down = is_down;
                settled_at = settled_at.max(if is_probed { Duration::ZERO } else { known.settled_at });
            }
            if evaluation.is_within(settled_at) {
                unsettled.push(name_of(pod));
            }
        }
        unsettled.sort_unstable();
        unsettled
    }
}
