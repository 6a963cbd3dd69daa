//! Explains why a tracked object is not ready.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use davit_readiness::{Verdict, crashes, current_replica_set, is_custom, is_pod_ready, pod_node, pod_trouble};
use futures::future::{join, join_all};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use crate::discovery::Resource;
use crate::excerpt::{excerpt, names_error};
use crate::log_state::Evidence;
use crate::reference::escape;
use crate::tracker::Tracked;
use crate::{Error, Tracker, items, lock, name_of, text, uid_of};

const PODS_SHOWN: usize = 3;
const EVENTS_SHOWN: usize = 5;
const LONGEST_EVENT: usize = 500;
const CHILDREN_TIMEOUT: Duration = Duration::from_secs(8);
const EVENTS_TIMEOUT: Duration = Duration::from_secs(4);

/// Events that only repeat what the status says, or that keep no pod from running.
const REDUNDANT_EVENTS: [&str; 5] =
    ["BackOff", "BackoffLimitExceeded", "DeadlineExceeded", "MissingClusterDNS", "DNSConfigForming"];
const REDUNDANT_MESSAGES: [&str; 2] = ["ErrImagePull", "ImagePullBackOff"];

impl Tracker {
    /// The details behind the verdict, one per line: the pods at fault, the log of the crashed attempt and the
    /// warning events. It repeats neither the object's name nor the verdict, and is empty if there is nothing to add.
    pub async fn diagnose(&self) -> String {
        let tracked = &self.inner;
        join(self.finish_logs(), tracked.finish_captures()).await;
        tracked.pod_secrets.retry_failed().await;
        self.finish_verdict().await;
        let (mut pods, mut subjects, missing, read_error) = {
            let state = lock(&tracked.state);
            let mut subjects = Vec::new();
            if let Some(observed) = state.observed() {
                let replica_set = current_replica_set(&observed.object, &state.context().replica_sets);
                subjects.extend([&*observed.object].into_iter().chain(replica_set).map(|it| Arc::new(it.clone())));
            }
            (state.current_pods(), subjects, state.missing.clone(), state.read_error.clone())
        };
        let verdict = match tracked.progress.borrow().verdict.clone() {
            Verdict::Waiting { status: text } | Verdict::Failed { reason: text } => text,
            Verdict::Ready { .. } => String::new(),
        };
        let runs_once = matches!(tracked.target.kind.as_str(), "Job" | "Pod");
        pods.retain(|pod| pod["status"]["phase"] != "Succeeded" && (runs_once || !is_pod_ready(pod)));
        // A saved crash is left out if its pod has recovered while other pods are unready, because it does not explain
        // their state.
        let evidence = lock(&tracked.logs.evidence).clone().filter(|evidence| {
            runs_once
                || pods.is_empty()
                || pods.iter().any(|pod| uid_of(pod) == uid_of(&evidence.pod) && has_crashed(pod))
        });
        let has_evidence = |pod: &Value| evidence.as_ref().is_some_and(|evidence| uid_of(&evidence.pod) == uid_of(pod));
        pods.sort_by_key(|pod| (!has_evidence(pod), name_of(pod).to_owned()));

        let total = pods.len();
        let mut troubles = HashSet::new();
        pods.retain(|pod| troubles.len() < PODS_SHOWN && troubles.insert(pod_trouble(pod, &missing)));
        let mut lines = Vec::new();
        if let Some(evidence) = evidence.as_ref().filter(|_| !pods.iter().any(|pod| has_evidence(pod))) {
            let crash = tracked.screened_text(&evidence.crash.to_string(), &evidence.pod).await;
            lines.push(format!("pod {}: {crash}", evidence.crash.pod));
            lines.extend(tracked.crash_log(evidence).await);
            subjects.push(evidence.pod.clone());
        }
        for (position, pod) in pods.iter().enumerate() {
            let node = pod_node(pod).filter(|_| tracked.target.kind == "DaemonSet");
            let place = node.map(|node| format!(" on node {node}")).unwrap_or_default();
            let log = match &evidence {
                Some(evidence) if has_evidence(pod) => tracked.crash_log(evidence).await,
                None if position == 0 => tracked.running_log(pod).await,
                _ => Vec::new(),
            };
            let trouble = tracked.screened_text(&pod_trouble(pod, &missing), pod).await;
            if !log.is_empty() || !verdict.contains(&format!("{}{place} {trouble}", name_of(pod))) {
                lines.push(format!("pod {}{place}: {trouble}", name_of(pod)));
            }
            lines.extend(log);
            subjects.push(pod.clone());
        }
        match total - pods.len() {
            0 => {}
            1 => lines.push("and 1 more pod".into()),
            more => lines.push(format!("and {more} more pods")),
        }
        lines.extend(tracked.warnings(&subjects, &format!("{verdict}\n{}", lines.join("\n"))).await);
        // Events can be late, dropped or forbidden, and the verdict does not tell why a pull fails.
        if !lines.iter().any(|line| line.contains("Failed to pull image"))
            && let Some((pod, message)) = pods.iter().find_map(|pod| Some((pod, pull_error(pod)?)))
            && tracked.pod_secrets.read_for(pod).await.is_ok()
        {
            lines.push(abridged(&tracked.pod_secrets.scrub(message)));
        }
        if is_custom(tracked.target.group(), &tracked.target.kind)
            && let Some(object) = self.latest()
        {
            lines.extend(timeout(CHILDREN_TIMEOUT, tracked.unready_children(&object)).await.unwrap_or_default());
        }
        lines.extend(read_error.map(|error| format!("the last read of it failed: {error}")));
        if tracked.target.kind == "DaemonSet" && self.latest().is_some_and(|set| runs_on_other_nodes(&set)) {
            lines.push("to pass without some nodes, set `tolerateUnready` in a `waitFor` rule".into());
        }
        lines.join("\n")
    }

    /// The end of the log of one of a workload's current pods, after a line that names the pod. Empty if it has none.
    pub async fn application_log(&self) -> Vec<String> {
        let (tracked, deadline) = (&self.inner, Instant::now() + EVENTS_TIMEOUT);
        tracked.update(|state| state.wants_pods = true);
        while Instant::now() < deadline && lock(&tracked.state).context().pods.is_none() {
            sleep(Duration::from_millis(50)).await;
        }
        let mut pods = lock(&tracked.state).current_pods();
        pods.sort_by_key(|pod| name_of(pod).to_owned());
        let logs = join_all(pods.iter().take(PODS_SHOWN).map(|pod| tracked.running_log(pod)).collect::<Vec<_>>()).await;
        // The test has reached only some of the pods, and those have the most to say.
        let telling = pods
            .iter()
            .zip(logs)
            .filter(|(_, log)| !log.is_empty())
            .max_by_key(|(_, log)| (log.iter().any(|it| names_error(it)), log.len()));
        telling.map(|(pod, log)| [vec![format!("pod {}:", name_of(pod))], log].concat()).unwrap_or_default()
    }
}

/// Whether a DaemonSet's current pod is available on some nodes but not on all, which suggests that the other nodes are
/// at fault.
fn runs_on_other_nodes(set: &Value) -> bool {
    let count = |field: &str| set["status"][field].as_i64().unwrap_or(0);
    count("updatedNumberScheduled") > count("numberUnavailable") && count("numberUnavailable") > 0
}

fn pull_error(pod: &Value) -> Option<&str> {
    let statuses = ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|it| items(&pod["status"][it]));
    let mut waits = statuses.map(|status| &status["state"]["waiting"]);
    let failed = waits.find(|wait| matches!(text(&wait["reason"]), "ErrImagePull" | "ImagePullBackOff"))?;
    failed["message"].as_str()
}

fn has_crashed(pod: &Value) -> bool {
    !crashes(pod).is_empty()
}

impl Tracked {
    pub(crate) async fn quote_log(&self, pod: &Value, container: &str, log: &[String]) -> Vec<String> {
        if log.is_empty() {
            return Vec::new();
        }
        if let Err(unreadable) = self.pod_secrets.read_for(pod).await {
            return vec![format!("  {}", self.withheld_log(pod, container, &unreadable))];
        }
        let lines = excerpt(self.shown(&log.join("\n"))).into_iter().map(|line| format!("    {line}"));
        std::iter::once(format!("  last log lines of container {container}:")).chain(lines).collect()
    }

    async fn crash_log(&self, evidence: &Evidence) -> Vec<String> {
        let log = if evidence.log.is_empty() { self.log_of(&evidence.crash).await } else { evidence.log.clone() };
        self.quote_log(&evidence.pod, &evidence.crash.container, &log).await
    }

    /// The log of the container that the pod is waiting for: an unready one, or else any that runs.
    async fn running_log(&self, pod: &Arc<Value>) -> Vec<String> {
        let statuses = items(&pod["status"]["initContainerStatuses"]).iter();
        let running =
            statuses.chain(items(&pod["status"]["containerStatuses"])).filter(|it| it["state"]["running"].is_object());
        let Some(container) = running
            .min_by_key(|it| (it["ready"] == true, it["name"] != pod["spec"]["containers"][0]["name"]))
            .map(|it| text(&it["name"]))
        else {
            return Vec::new();
        };
        self.quote_log(pod, container, &self.tail(name_of(pod), container, false).await).await
    }

    pub(crate) async fn events_of(&self, uid: &str) -> Result<Vec<Value>, Error> {
        // Events about objects without a namespace are kept in `default`.
        let namespace = if self.resource.is_namespaced { &self.namespace } else { "default" };
        let query = format!("&fieldSelector={}", escape(&format!("involvedObject.uid={uid}")));
        let events = Resource::built_in("v1", "Event", "events");
        Ok(self.cluster.list_pages(&events, Some(namespace), &query).await?.0)
    }

    /// The latest warning of each sort about these objects, oldest first, leaving out what has been `said`.
    async fn warnings(&self, subjects: &[Arc<Value>], said: &str) -> Vec<String> {
        let reads: Vec<_> = subjects.iter().map(|it| timeout(EVENTS_TIMEOUT, self.events_of(uid_of(it)))).collect();
        let mut events = Vec::new();
        for (subject, read) in subjects.iter().zip(join_all(reads).await) {
            events.extend(read.into_iter().flatten().flatten().map(|event| (subject, event)));
        }
        events.retain(|(_, event)| {
            let (reason, message) = (text(&event["reason"]), text(&event["message"]).trim_start_matches("Error: "));
            let is_relevant = event["type"] == "Warning"
                || matches!(reason, "FailedBinding" | "ExternalProvisioning" | "Preempted")
                || (reason == "Killing" && message.contains("probe"));
            is_relevant
                && !REDUNDANT_EVENTS.contains(&reason)
                && !REDUNDANT_MESSAGES.contains(&message)
                && !said.contains(&self.pod_secrets.scrub(message))
        });
        events.sort_by(|(_, left), (_, right)| last_seen(right).cmp(last_seen(left)));
        let mut sorts = HashSet::new();
        events.retain(|(_, event)| {
            // Each kind of probe reports under the same reason.
            let probe = text(&event["message"]).split_once(" probe ").map(|(kind, _)| kind.to_owned());
            sorts.insert((event["reason"].to_string(), event["involvedObject"]["fieldPath"].to_string(), probe))
        });
        let mut lines = Vec::new();
        for (subject, event) in events.iter().take(EVENTS_SHOWN).rev() {
            lines.push(self.describe_event(subject, event).await);
        }
        lines
    }

    async fn describe_event(&self, subject: &Value, event: &Value) -> String {
        let (reason, involved) = (text(&event["reason"]), &event["involvedObject"]);
        // The scheduler never sees a Secret's data. A probe's output or a driver's complaint may hold any of it.
        let may_quote = involved["kind"] == "Pod" && reason != "FailedScheduling";
        let readable = if may_quote { self.pod_secrets.read_for(subject).await } else { Ok(()) };
        let message = match readable {
            Ok(()) => abridged(&self.pod_secrets.scrub(text(&event["message"]))),
            Err(unreadable) => format!(
                "the message is withheld, as {unreadable}. To see it, run `kubectl describe pod -n {} {}`",
                self.namespace,
                name_of(subject)
            ),
        };
        format!("event {reason} on {} {}: {message}", text(&involved["kind"]), text(&involved["name"]))
    }
}

pub(crate) fn last_seen(event: &Value) -> &str {
    let times = [&event["series"]["lastObservedTime"], &event["lastTimestamp"], &event["eventTime"]];
    times.into_iter().find_map(Value::as_str).unwrap_or_default()
}

fn abridged(message: &str) -> String {
    message.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(LONGEST_EVENT).collect()
}
