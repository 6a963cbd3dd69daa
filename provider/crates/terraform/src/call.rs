//! What one call of the CLI has to hand, and what it has to say at the end.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use davit_release::{CheckedPlan, Cluster, Connector, Found, Level, Report, lock};
use tokio_util::sync::CancellationToken;

use crate::block::Block;
use crate::declarations::Declarations;
use crate::detail::Detail;
use crate::handover::Handovers;
use crate::proto::Diagnostic;
use crate::recent::{Change, Recent};
use crate::spelling::respell;
use crate::{diagnostics, log};

/// What the calls of one provider process share.
#[derive(Default)]
pub struct Context {
    pub connector: OnceLock<Connector>,
    pub detail: OnceLock<Detail>,
    pub stop: CancellationToken,
    pub plans: Recent<Change, CheckedPlan>,
    /// By the owner token of the release.
    pub refreshes: Recent<String, Found>,
    /// Each running apply holds it for reading.
    pub applies: tokio::sync::RwLock<()>,
    pub handovers: Handovers,
    pub declarations: Declarations,
}

/// Why a call failed: a whole message, free of secrets.
pub struct Failure(pub String);

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

/// A planned change.
pub struct Planned {
    pub state: Block,
    /// The attributes whose change needs a new resource.
    pub replaced: Vec<&'static str>,
}

/// An apply's end. A failed one may still have a state to keep.
pub struct Applied {
    pub state: Option<Block>,
    pub failure: Option<Failure>,
}

impl Applied {
    /// A failed create keeps nothing, as the CLI would taint it and destroy it on the next run.
    pub fn of(result: Result<Option<Block>, Failure>, prior: Option<Block>) -> Self {
        match result {
            Ok(state) => Self { state, failure: None },
            Err(failure) => Self { state: prior, failure: Some(failure) },
        }
    }
}

#[derive(Default)]
struct Said {
    /// The release or object that the call is about.
    subject: String,
    summary: Option<String>,
    warnings: BTreeSet<String>,
    notes: Vec<String>,
}

pub struct Call<'a> {
    context: &'a Context,
    pub report: Report,
    said: Arc<Mutex<Said>>,
    is_without_cluster: AtomicBool,
}

impl<'a> Call<'a> {
    /// A provider cannot stream progress, so everything goes to the log, and what lasts is kept for the answer.
    pub fn new(context: &'a Context) -> Self {
        let said = Arc::new(Mutex::new(Said::default()));
        let kept = Arc::clone(&said);
        let report = Report::new(move |level, text| {
            log::log(if level == Level::Warning { log::Level::Warn } else { log::Level::Info }, text);
            let mut said = lock(&kept);
            match level {
                Level::Status => {}
                Level::Summary => said.summary = Some(text.into()),
                Level::Info => said.notes.push(text.into()),
                Level::Warning => drop(said.warnings.insert(text.into())),
            }
        });
        Self { context, report, said, is_without_cluster: AtomicBool::new(false) }
    }

    /// Names the call's resource in the titles of its warnings.
    pub fn set_subject(&self, subject: impl std::fmt::Display) {
        lock(&self.said).subject = format!(" for {subject}");
    }

    /// Replaces the summary that the call shows as a warning.
    pub fn set_summary(&self, summary: Option<String>) {
        lock(&self.said).summary = summary;
    }

    pub fn detail(&self) -> Detail {
        self.context.detail.get().copied().unwrap_or_default()
    }

    pub fn stop(&self) -> &'a CancellationToken {
        &self.context.stop
    }

    pub fn plans(&self) -> &'a Recent<Change, CheckedPlan> {
        &self.context.plans
    }

    pub fn refreshes(&self) -> &'a Recent<String, Found> {
        &self.context.refreshes
    }

    pub fn declarations(&self) -> &'a Declarations {
        &self.context.declarations
    }

    /// Makes the rest of the call go as if the provider's configuration were not known.
    pub fn do_without_cluster(&self) {
        self.is_without_cluster.store(true, Ordering::Relaxed);
    }

    /// `None` while the provider's configuration is not known.
    pub fn connector(&self) -> Option<&'a Connector> {
        let is_allowed = !self.is_without_cluster.load(Ordering::Relaxed);
        self.context.connector.get().filter(|connector| connector.is_known() && is_allowed)
    }

    pub fn registries(&self) -> Vec<davit_schema::RegistryConfig> {
        self.context.connector.get().map(|connector| connector.registries.clone()).unwrap_or_default()
    }

    pub fn known_connector(&self) -> Result<&'a Connector, Failure> {
        self.connector().ok_or_else(|| Failure("the provider's configuration is not known yet".into()))
    }

    pub async fn cluster(&self) -> Result<&'a Cluster, Failure> {
        Ok(self.known_connector()?.cluster().await?)
    }

    pub async fn is_cluster_reachable(&self) -> bool {
        match self.cluster().await {
            Ok(cluster) => cluster.version().await.is_ok(),
            Err(_) => false,
        }
    }

    /// Runs work that writes nothing, and so can be dropped when the user interrupts.
    pub async fn interruptible<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        self.stop().run_until_cancelled(work).await.unwrap_or_else(|| Err(Failure("interrupted".into())))
    }

    pub fn handovers(&self) -> &'a Handovers {
        &self.context.handovers
    }

    /// The diagnostics of the call. `action` completes "Cannot ...".
    pub fn finish(self, action: &str, failure: Option<Failure>) -> Vec<Diagnostic> {
        let Said { subject, summary, warnings, notes } = std::mem::take(&mut *lock(&self.said));
        // The CLI shows only the first of the warnings that share a summary. So each kind is one diagnostic, and
        // names its resource and its action, lest those of another resource or of the plan hide it.
        let summary = Vec::from_iter(summary.filter(|_| action == "plan"));
        let lists = [
            ("Summary from davit", summary),
            ("Warnings from davit", Vec::from_iter(warnings)),
            ("Notes from davit", notes),
        ];
        let lists = lists.into_iter().filter(|(_, lines)| !lines.is_empty());
        let warnings = lists.map(|(summary, lines)| {
            diagnostics::warning(format!("{summary}{subject} ({action})"), preformatted(&respell(&lines.join("\n"))))
        });
        warnings
            .chain(failure.map(|Failure(message)| {
                diagnostics::error(format!("Cannot {action}"), preformatted(&respell(&message)))
            }))
            .collect()
    }
}

/// The CLI folds every line that does not start with a space, which would break names and log lines apart.
fn preformatted(text: &str) -> String {
    text.lines().map(|line| format!(" {line}")).collect::<Vec<_>>().join("\n")
}
