//! Container logs: streamed as a hook runs, and saved when a container crashes, before its pod is deleted.

use std::sync::Arc;
use std::time::Duration;

use davit_readiness::{Crash, Verdict, crashes};
use serde_json::Value;
use tokio::time::timeout;

use crate::log_state::Evidence;
use crate::pod_secrets::{Unreadable, have_same_secrets};
use crate::reference::escape;
use crate::tracker::Tracked;
use crate::transport::Request;
use crate::{Error, Tracker, items, lock, name_of, text, uid_of};

/// How much of a log is searched for a cause, and how much is read in its place if that is too large.
const TAIL_LINES: [usize; 2] = [400, 15];
const TAIL_BYTES: usize = 256 << 10;
const LONGEST_LINE: usize = 2000;
const CONCURRENT_STREAMS: usize = 8;

/// How long the end of a log may keep a caller waiting.
const STREAM_DRAIN: Duration = Duration::from_secs(1);
const CAPTURE_TIMEOUT: Duration = Duration::from_secs(4);

/// The kubelet answers 200 with this in place of a log that it has removed.
const LOG_REMOVED: &str = "unable to retrieve container logs for";

/// One line of a log, without the control characters that would garble a terminal.
fn printable(line: &str) -> String {
    let mut plain = String::new();
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        if character == '\u{1b}' && characters.next_if_eq(&'[').is_some() {
            characters.find(|last| ('@'..='~').contains(last));
        } else if character == '\t' || !character.is_control() {
            plain.push(character);
        }
    }
    plain
}

/// Drops the last word of a log that reached the size limit. That word may be the start of a secret, which scrubbing
/// would not recognise.
fn without_cut_word(log: &str) -> &str {
    if log.len() < TAIL_BYTES { log } else { log.trim_end_matches(|it: char| !it.is_whitespace()) }
}

impl Tracker {
    /// Waits, for a second at most, until `on_log` has had the last lines of a hook that has ended.
    pub async fn finish_logs(&self) {
        self.inner.logs.streams.idle(STREAM_DRAIN).await;
    }
}

impl Tracked {
    /// Streams the pods' logs if the caller wants them, and saves the log of the latest crash while the object is not
    /// ready.
    pub(crate) fn read_logs(self: &Arc<Self>, pods: &[Arc<Value>], verdict: &Verdict) {
        if self.options.on_log.is_some() {
            pods.iter().for_each(|pod| self.stream(pod));
        }
        if !verdict.is_ready() {
            self.capture(pods);
        }
    }

    pub(crate) async fn finish_captures(&self) {
        self.logs.captures.idle(CAPTURE_TIMEOUT).await;
    }

    fn capture(self: &Arc<Self>, pods: &[Arc<Value>]) {
        let all = pods.iter().flat_map(|pod| crashes(pod).into_iter().map(move |crash| (pod, crash)));
        let Some((pod, crash)) = all.max_by_key(|(_, crash)| (crash.finished_at.clone(), crash.attempt.clone())) else {
            return;
        };
        let mut evidence = lock(&self.logs.evidence);
        // A container that is killed because its pod is being deleted is not the cause of anything.
        let is_aftermath = !pod["metadata"]["deletionTimestamp"].is_null() && matches!(crash.exit_code, 137 | 143);
        let is_known = evidence.as_ref().is_some_and(|known| {
            (&known.crash.finished_at, &known.crash.attempt) >= (&crash.finished_at, &crash.attempt)
        });
        if is_aftermath || is_known {
            return;
        }
        let earlier = evidence
            .take()
            .filter(|known| known.crash.container == crash.container && have_same_secrets(&known.pod, pod));
        let log = earlier.map(|known| known.log).unwrap_or_default();
        *evidence = Some(Evidence { pod: pod.clone(), crash: crash.clone(), log });
        self.logs.captures.begin();
        let (tracked, pod) = (self.clone(), pod.clone());
        self.spawn(async move {
            let log = tracked.log_of(&crash).await;
            if let Some(evidence) = lock(&tracked.logs.evidence).as_mut()
                && !log.is_empty()
                && have_same_secrets(&evidence.pod, &pod)
                && (evidence.crash == crash || (evidence.log.is_empty() && evidence.crash.container == crash.container))
            {
                evidence.log = log;
            }
            tracked.logs.captures.end();
        });
    }

    /// The end of a crashed attempt's log. The container may have been restarted since the crash was seen.
    pub(crate) async fn log_of(&self, crash: &Crash) -> Vec<String> {
        match self.tail(&crash.pod, &crash.container, crash.previous).await {
            log if log.is_empty() => self.tail(&crash.pod, &crash.container, !crash.previous).await,
            log => log,
        }
    }

    /// The last lines of a log, not scrubbed yet, or none if it cannot be read.
    pub(crate) async fn tail(&self, pod: &str, container: &str, previous: bool) -> Vec<String> {
        let mut log = Default::default();
        for lines in TAIL_LINES {
            let request = self.log_request(
                pod,
                container,
                &format!("tailLines={lines}&limitBytes={TAIL_BYTES}&previous={previous}"),
            );
            let Ok(Ok(read)) = timeout(CAPTURE_TIMEOUT, self.cluster.bytes(&request)).await else { return Vec::new() };
            log = read;
            if log.len() < TAIL_BYTES {
                break;
            }
        }
        let log = String::from_utf8_lossy(&log);
        if log.starts_with(LOG_REMOVED) {
            return Vec::new();
        }
        // A log that is a single word is kept, because `shown` cuts the line long before the place where the size limit
        // cut it.
        let whole = Some(without_cut_word(&log)).filter(|whole| !whole.is_empty()).unwrap_or(&log);
        whole.trim_end().lines().map(printable).collect()
    }

    /// Lines of a log as they may be shown, once the Secrets of its pod have been read.
    pub(crate) fn shown(&self, log: &str) -> Vec<String> {
        self.pod_secrets.scrub(log).split('\n').map(|line| line.chars().take(LONGEST_LINE).collect()).collect()
    }

    /// What stands in place of a log that cannot be scrubbed.
    pub(crate) fn withheld_log(&self, pod: &Value, container: &str, unreadable: &Unreadable) -> String {
        format!(
            "the log of container {container} is withheld, as {unreadable}. To see it, run \
             `kubectl logs -n {} {} -c {container}`",
            self.namespace,
            name_of(pod)
        )
    }

    fn log_request(&self, pod: &str, container: &str, query: &str) -> Request {
        let (namespace, pod, container) = (escape(&self.namespace), escape(pod), escape(container));
        Request::get(format!("/api/v1/namespaces/{namespace}/pods/{pod}/log?container={container}&{query}"))
    }

    fn stream(self: &Arc<Self>, pod: &Arc<Value>) {
        let lists = ["initContainerStatuses", "containerStatuses"];
        let statuses: Vec<_> = lists.iter().flat_map(|list| items(&pod["status"][list])).collect();
        for status in &statuses {
            let container = text(&status["name"]);
            let has_started = status["state"]["running"].is_object() || status["state"]["terminated"].is_object();
            // A short attempt is first seen when its container is already waiting for the next one.
            if !has_started && status["lastState"]["terminated"].is_null() {
                continue;
            }
            let attempt = (uid_of(pod).into(), container.into(), status["restartCount"].as_i64().unwrap_or(0));
            if self.logs.streams.count() >= CONCURRENT_STREAMS || !lock(&self.logs.streamed).insert(attempt) {
                continue;
            }
            let prefix = if statuses.len() > 1 { format!("[{container}] ") } else { String::new() };
            self.logs.streams.begin();
            let (tracked, pod, container) = (self.clone(), pod.clone(), container.to_owned());
            self.spawn(async move {
                // Without the right to read logs, the hook simply runs in silence.
                let _ = tracked.relay(&pod, &container, &prefix).await;
                tracked.logs.streams.end();
                tracked.wake.notify_one();
            });
        }
    }

    async fn relay(&self, pod: &Value, container: &str, prefix: &str) -> Result<(), Error> {
        let Some(on_log) = &self.options.on_log else { return Ok(()) };
        let mut lines = self.cluster.lines(&self.log_request(name_of(pod), container, "follow=true")).await?;
        let (mut is_first, mut continues_line) = (true, false);
        while let Some(line) = lines.next(TAIL_BYTES).await {
            // The later pieces of a very long line may begin in the middle of a secret.
            let is_later_piece = std::mem::replace(&mut continues_line, line.len() >= TAIL_BYTES);
            let line = printable(&String::from_utf8_lossy(line));
            if is_later_piece || line.starts_with(LOG_REMOVED) {
                continue;
            }
            if std::mem::take(&mut is_first)
                && let Err(unreadable) = self.pod_secrets.read_for(pod).await
            {
                on_log(&self.withheld_log(pod, container, &unreadable));
                break;
            }
            self.shown(&line).iter().for_each(|line| on_log(&format!("{prefix}{line}")));
        }
        Ok(())
    }
}
