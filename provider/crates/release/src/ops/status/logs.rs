//! Passes on the logs of the hooks that a watch comes across.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use davit_cluster::{Cluster, TrackOptions};
use davit_plan::model::key::{ReleaseId, uid};
use davit_plan::model::object::Object;
use davit_plan::model::report::{Report, Scrubber};
use davit_readiness::Rule;
use serde_json::Value;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::live::address::Addressed;
use crate::live::glance::SETTLE;
use crate::live::watch::Watched;

/// How long the end of a watch waits for the last lines. A hook that outlives its run would never end its log.
const PATIENCE: Duration = Duration::from_secs(3);

type OnLine = Arc<dyn Fn(&ReleaseId, &str, &str) + Send + Sync>;

pub struct StartedHook<'a> {
    pub title: String,
    pub object: &'a Object,
    pub live: &'a Value,
    pub rule: Rule,
}

pub struct HookLogs {
    on_line: OnLine,
    /// The uids of the hooks whose logs are or were being read.
    followed: HashSet<String>,
    tasks: JoinSet<()>,
}

impl HookLogs {
    pub fn new(on_line: OnLine) -> Self {
        Self { on_line, followed: HashSet::new(), tasks: JoinSet::new() }
    }

    /// Reads the hook's log from its start to its end, once. The tracker also hides the Secrets that its pods use.
    pub fn follow(&mut self, cluster: &Cluster, release: &ReleaseId, scrubber: &Scrubber, hook: StartedHook) {
        let StartedHook { title, object, live, rule } = hook;
        if !object.key.runs() || !self.followed.insert(uid(live).into()) {
            return;
        }
        let (on_line, release) = (self.on_line.clone(), release.clone());
        let report = scrubber.report(&Report::new(move |_, line| on_line(&release, &title, line)));
        let (cluster, reference, live, log) = (cluster.clone(), object.reference(), live.clone(), report.clone());
        let options = TrackOptions { on_log: Some(Arc::new(move |line| log.info(line))), ..TrackOptions::default() };
        self.tasks.spawn(async move {
            // The hook's row tells of whatever keeps it from being followed.
            let Ok(watched) = Watched::start(&cluster, &reference, &rule, options, Duration::ZERO, &report).await
            else {
                return;
            };
            watched.tracker.applied(&live);
            let _ = watched.tracker.progress().wait_for(|progress| !progress.verdict.is_waiting()).await;
            // The pods of a hook that had ended before it was found have yet to be listed.
            sleep(SETTLE).await;
            watched.tracker.finish_logs().await;
        });
    }

    pub async fn finish(&mut self) {
        let _ = timeout(PATIENCE, async { while self.tasks.join_next().await.is_some() {} }).await;
    }
}
