//! Waits for objects to turn ready, and explains those that do not.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use davit_cluster::{Cluster, ObjectRef, Progress, TrackOptions, Tracker};
use davit_readiness::{Basis, Rule, Suspicion, Verdict};
use davit_schema::PostHooks;
use futures::future::join_all;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use crate::live::during::During;
use davit_plan::model::error::{Error, ErrorKind, Result};
use davit_plan::model::key::Key;
use davit_plan::model::kinds::Group;
use davit_plan::model::report::Report;
use davit_plan::model::sync::lock;

/// How many objects one error explains in full.
const MOST_DIAGNOSED: usize = 6;
/// How many more it names.
const MOST_NAMED: usize = 10;

/// One object that is being awaited.
pub struct Watched {
    pub title: String,
    pub tracker: Tracker,
    pub post_hooks: Option<PostHooks>,
    /// How `waitFor` names the object. `None` for one that is declared on its own, and takes annotations instead.
    pub selector: Option<String>,
    group: Group,
    progress: watch::Receiver<Progress>,
    since: Mutex<Instant>,
    own_timeout: Option<Duration>,
    has_noted: AtomicBool,
}

impl Watched {
    /// Starts to watch, waiting for the object's kind to be served if it must.
    pub async fn start(
        cluster: &Cluster,
        object: &ObjectRef,
        rule: &Rule,
        options: TrackOptions,
        timeout: Duration,
        report: &Report,
    ) -> Result<Self> {
        let (deadline, options) =
            (Instant::now() + timeout, TrackOptions { secrets: report.secrets().into(), ..options });
        let tracker = loop {
            match cluster.track(object, rule.clone(), options.clone()).await {
                Err(error)
                    if error.is_premature()
                        && !davit_plan::model::kinds::is_built_in(object.group())
                        && Instant::now() < deadline =>
                {
                    report.status(format!("waiting, as {error}"));
                    sleep(Duration::from_millis(250)).await;
                }
                tracked => break tracked.during(|| format!("apply {object}"))?,
            }
        };
        let group = Group::of(&Key::new(&object.api_version, &object.kind, "", &object.name));
        let (progress, since) = (tracker.progress(), Instant::now().into());
        Ok(Self {
            title: object.to_string(),
            tracker,
            post_hooks: None,
            selector: Some(format!("{}/{}", object.kind, object.name)),
            group,
            progress,
            since,
            own_timeout: rule.timeout,
            has_noted: false.into(),
        })
    }

    pub fn verdict(&self) -> Verdict {
        self.progress.borrow().verdict.clone()
    }

    pub fn is_ready(&self) -> bool {
        self.progress.borrow().verdict.is_ready()
    }

    pub fn has_failed(&self) -> bool {
        self.progress.borrow().verdict.is_failed()
    }

    pub fn is_stalled(&self) -> bool {
        self.progress.borrow().stalled
    }

    fn suspicion(&self) -> Suspicion {
        self.progress.borrow().suspicion
    }

    /// Which field the verdict rests on, and how to overrule it.
    fn way_out(&self) -> Option<String> {
        let Basis { field, test } = self.progress.borrow().basis.clone()?;
        let (rule, skip) = match &self.selector {
            Some(object) => (
                test.map(|test| format!("`waitFor` to {}", json!([{"object": object, "success": [test]}]))),
                format!("`skipAwait` to {}", json!([object])),
            ),
            None => (
                test.map(|test| format!("the annotation davit.dev/wait-for to {}", json!(test))),
                r#"the annotation davit.dev/skip-await to "true""#.into(),
            ),
        };
        let rule = rule.map(|rule| format!("{rule}, or ")).unwrap_or_default();
        Some(format!("davit went by {field}. If the object is fine as it is, set {rule}{skip}"))
    }

    /// Gives the object its full timeout from now.
    pub fn restart_clock(&self) {
        *lock(&self.since) = Instant::now();
    }

    fn since(&self) -> Instant {
        *lock(&self.since)
    }

    fn deadline(&self, timeout: Duration) -> Instant {
        self.since() + self.own_timeout.unwrap_or(timeout)
    }

    /// Waits for this object alone. Returns false, with the object not ready, once its status has not moved for `patience`.
    pub async fn wait(&self, timeout: Duration, patience: Option<Duration>, report: &Report) -> Result<bool> {
        let (mut progress, mut last) = (self.progress.clone(), (String::new(), Instant::now()));
        loop {
            let verdict = progress.borrow_and_update().verdict.clone();
            match verdict {
                Verdict::Ready { .. } => {
                    self.note(report);
                    return Ok(true);
                }
                Verdict::Failed { .. } => return Err(explain(&[self], timeout).await),
                Verdict::Waiting { status } if status != last.0 => {
                    report.status(&status);
                    last = (status, Instant::now());
                }
                Verdict::Waiting { .. } => {}
            }
            if patience.is_some() && self.is_stalled() {
                return Ok(false);
            }
            tokio::select! {
                Ok(()) = progress.changed() => {}
                () = sleep_until(self.deadline(timeout)) => return Err(explain(&[self], timeout).await),
                () = sleep_until(last.1 + patience.unwrap_or_default()), if patience.is_some() => return Ok(false),
            }
        }
    }

    /// Has the wait say nothing of an object that turns out ready.
    pub fn skip_note(&self) {
        self.has_noted.store(true, Ordering::Relaxed);
    }

    /// Says once what is unusual about an object that is ready.
    fn note(&self, report: &Report) {
        if let Verdict::Ready { note: Some(note) } = self.verdict()
            && !self.has_noted.swap(true, Ordering::Relaxed)
        {
            let text = format!("{}: {note}", self.title);
            // A DaemonSet that runs nowhere is nearly always a mistake in its selector.
            let runs_nowhere = |live: serde_json::Value| live["status"]["desiredNumberScheduled"] == 0;
            if self.tracker.latest().is_some_and(runs_nowhere) { report.warning(text) } else { report.info(text) }
        }
    }
}

/// Wakes waits that span many objects whenever any of them moves.
#[derive(Clone)]
pub struct ReadinessNotifier(watch::Sender<LastStart>);

/// When a workload last turned ready.
type LastStart = Option<Instant>;

impl Default for ReadinessNotifier {
    fn default() -> Self {
        Self(watch::channel(None).0)
    }
}

impl ReadinessNotifier {
    pub fn attach(&self, watched: &Watched) {
        let (notifier, mut progress, is_workload) =
            (self.0.clone(), watched.progress.clone(), watched.group == Group::Workloads);
        tokio::spawn(async move {
            let mut was_waiting = false;
            while progress.changed().await.is_ok() {
                let is_ready = progress.borrow().verdict.is_ready();
                let has_started = is_workload && is_ready && was_waiting;
                notifier.send_modify(|last| *last = has_started.then(Instant::now).or(*last));
                was_waiting = !is_ready;
            }
        });
    }

    /// Judges anew the custom resources that passed in silence or on an old status, as their operator may have only just started.
    /// Returns whether there are any.
    pub fn recall_silent(&self, all: &[Arc<Watched>]) -> bool {
        let Some(last_start) = *self.0.borrow() else { return false };
        let early =
            all.iter().filter(|watched| watched.group == Group::CustomResources && watched.since() < last_start);
        let silent = early.filter_map(|watched| Some((watched, watched.tracker.latest()?)));
        let silent: Vec<_> = silent
            .filter(|(watched, live)| !watched.tracker.has_heard() || live["status"].get("conditions").is_none())
            .collect();
        for (watched, live) in &silent {
            watched.tracker.applied(live);
            watched.restart_clock();
        }
        !silent.is_empty()
    }

    /// Waits until none of `all` is unready and `holds` the wait up. Returns those that are still unready.
    pub async fn wait(
        &self,
        all: &[Arc<Watched>],
        holds: impl Fn(&Watched) -> bool,
        timeout: Duration,
        report: &Report,
    ) -> Result<Vec<Arc<Watched>>> {
        let (mut rung, mut last_status) = (self.0.subscribe(), String::new());
        loop {
            rung.borrow_and_update();
            let unready: Vec<_> = all.iter().filter(|watched| !watched.is_ready()).collect();
            let failed: Vec<&Watched> =
                unready.iter().filter(|watched| watched.has_failed()).map(|watched| &***watched).collect();
            if !failed.is_empty() {
                return Err(explain(&failed, timeout).await);
            }
            let mut holding: Vec<&Watched> =
                unready.iter().map(|watched| &***watched).filter(|watched| holds(watched)).collect();
            // Many objects may be waiting for one that is broken, and only the first few are explained.
            holding.sort_by_cached_key(|watched| Reverse(watched.suspicion()));
            // Objects share the latest deadline, as one may be waiting for another, unless they have a limit of their own.
            let deadlines = |is_own| {
                holding.iter().filter(move |it| it.own_timeout.is_some() == is_own).map(|it| it.deadline(timeout))
            };
            let Some(deadline) = deadlines(true).chain(deadlines(false).max()).min() else {
                all.iter().for_each(|watched| watched.note(report));
                return Ok(unready.into_iter().cloned().collect());
            };
            let others = if holding.len() > 1 { format!(" (and {} more)", holding.len() - 1) } else { String::new() };
            let status = format!("waiting for {}{others}", summary(holding[0]));
            if status != last_status {
                report.status(&status);
                last_status = status;
            }
            tokio::select! {
                _ = rung.changed() => {}
                () = sleep_until(deadline) => return Err(explain(&holding, timeout).await),
            }
        }
    }

    /// Ends when one of the objects that `current` gives has failed for good.
    pub async fn first_failure(&self, current: impl Fn() -> Vec<Arc<Watched>>) -> Arc<Watched> {
        let mut rung = self.0.subscribe();
        loop {
            rung.borrow_and_update();
            if let Some(failed) = current().into_iter().find(|watched| watched.has_failed()) {
                return failed;
            }
            let _ = rung.changed().await;
        }
    }
}

pub fn summary(watched: &Watched) -> String {
    match watched.verdict() {
        Verdict::Waiting { status: text } | Verdict::Failed { reason: text } => format!("{}: {text}", watched.title),
        Verdict::Ready { .. } => format!("{}: ready", watched.title),
    }
}

/// The error for objects that failed or ran out of time.
pub async fn explain(unready: &[&Watched], timeout: Duration) -> Error {
    let (diagnosed, rest) = unready.split_at(unready.len().min(MOST_DIAGNOSED));
    let diagnoses = diagnosed.iter().map(async |watched| {
        watched.tracker.finish_verdict().await;
        let timeout = watched.own_timeout.unwrap_or(timeout);
        let headline = match watched.verdict() {
            Verdict::Failed { reason } => format!("{} failed: {reason}", watched.title),
            Verdict::Waiting { status } => {
                format!("{} was not ready after {} s: {status}", watched.title, timeout.as_secs())
            }
            Verdict::Ready { .. } => format!("{} turned ready only after {} s", watched.title, timeout.as_secs()),
        };
        let details = watched.tracker.diagnose().await;
        details
            .lines()
            .map(String::from)
            .chain(watched.way_out())
            .fold(headline, |text, line| format!("{text}\n  {line}"))
    });
    let mut parts = join_all(diagnoses).await;
    parts.extend(rest.iter().take(MOST_NAMED).map(|watched| summary(watched)));
    if rest.len() > MOST_NAMED {
        parts.push(format!("and {} more objects", rest.len() - MOST_NAMED));
    }
    ErrorKind::NotReady.error(parts.join("\n"))
}
