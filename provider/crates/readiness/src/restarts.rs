//! Ends a wait as soon as waiting cannot help: for a crash loop, and for work that has failed in a pod which lives on.

use std::collections::HashMap;
use std::time::Duration;

use crate::builtin::Family;
use crate::evaluation::Evaluation;
use crate::fields::{count, is_terminating, name_of, text, uid_of};
use crate::job::failed_work;
use crate::pod;
use crate::workload::is_current_pod;

/// After this many restarts of a new pod, while an old one serves beside it, the new version is at fault.
const HOPELESS_RESTARTS: i64 = 3;
/// How long the other containers get to end by themselves once the work of their pod has failed.
const HELPER_GRACE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, Default)]
pub(crate) struct Restarts {
    /// By the pod's uid and the container's name: its restarts, and when the last of them was seen, if it was.
    containers: HashMap<(String, String), (i64, Option<Duration>)>,
    /// By the pod's uid, since when its work has failed.
    failed_since: HashMap<String, Duration>,
}

impl Restarts {
    /// Why an object that is not ready will not become so.
    pub(crate) fn hopeless(&mut self, evaluation: &Evaluation, installing: bool) -> Option<String> {
        let Evaluation { object, context, rule, now, .. } = evaluation;
        let all = if Family::of(object) == Family::Pod { vec![*object] } else { context.pods.clone()? };
        let staying = all.into_iter().filter(|pod| !is_terminating(pod));
        let (current, old): (Vec<_>, Vec<_>) = staying.partition(|pod| is_current_pod(object, pod, context));
        let is_version_at_fault = !installing && old.iter().any(|pod| pod::is_pod_ready(pod));
        let mut reasons = Vec::new();
        for pod in current {
            let mut reason = None;
            for status in pod::statuses(pod) {
                let (key, restarts) =
                    ((uid_of(pod).into(), text(&status["name"]).into()), count(&status["restartCount"]));
                let (known, restarted_at) = self.containers.entry(key).or_insert((restarts, None));
                if std::mem::replace(known, restarts) < restarts {
                    *restarted_at = Some(*now);
                }
                // An attempt that began before this wait, or while another object was coming up, may have lacked that.
                let had_its_chance =
                    restarted_at.is_some_and(|at| context.since_others_came_up.is_none_or(|ago| *now - at < ago));
                let is_down = status["state"]["running"].is_null();
                let Some(crash) = pod::crash(pod, status).filter(|_| is_down) else { continue };
                let why = match rule.max_restarts {
                    Some(most) => {
                        (restarts > most.into() && restarted_at.is_some()).then_some("which is more than `maxRestarts`")
                    }
                    None => (is_version_at_fault && restarts >= HOPELESS_RESTARTS && had_its_chance).then_some(
                        "while the old version still serves. To wait longer, set `maxRestarts` in a `waitFor` rule",
                    ),
                };
                let times = if restarts == 1 { "once".into() } else { format!("{restarts} times") };
                reason =
                    reason.or(why.map(|why| format!("{crash}. Its pod {} has restarted {times}, {why}", name_of(pod))));
            }
            if let Some((crash, _)) =
                failed_work(pod).filter(|(_, are_helpers)| *are_helpers || !evaluation.may_retry())
                && rule.success.is_empty()
                && !evaluation.is_within(*self.failed_since.entry(uid_of(pod).into()).or_insert(*now) + HELPER_GRACE)
            {
                reason = Some(format!("{crash}, and other containers keep its pod {} from ending", name_of(pod)));
            }
            reasons.extend(reason);
        }
        reasons.sort();
        reasons.into_iter().nth(rule.tolerate_unready as usize)
    }
}
