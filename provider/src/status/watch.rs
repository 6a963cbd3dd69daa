//! `davit status --watch`: reads the status again and again, and prints what has changed.

use std::collections::HashMap;
use std::error::Error;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use davit_release::{ErrorKind, ObjectStatus, ReleaseId, ReleaseStatus, State, StatusReader};
use serde_json::{Value, json};

use super::follower::{Follower, Next, Sight};
use crate::release::missing;
use crate::{Format, tell};

const PAUSE: Duration = Duration::from_secs(1);
/// A run deletes old revisions, so one that was just pointed to may be gone. Only a record that stays so is damaged.
const TRIES: u32 = 3;

/// Returns the last status, which is `None` if the run has removed the release.
pub async fn watch(
    mut reader: StatusReader,
    release: &ReleaseId,
    format: Format,
    start_timeout: Option<Duration>,
) -> Result<Option<ReleaseStatus>, Box<dyn Error>> {
    let (start, mut follower) = (Instant::now(), Follower::new(start_timeout));
    let mut printer = Printer { format, start, json: Value::Null, headline: String::new(), rows: HashMap::new() };
    let mut is_first = true;
    loop {
        let began = Instant::now();
        let status = read(&mut reader).await?;
        let sight = status.as_ref().map(|status| Sight {
            write: status.write.clone(),
            renewal: status.renewal.clone(),
            is_unfinished: status.is_unfinished,
            timeout: status.timeout,
        });
        let next = follower.see(sight, start.elapsed());
        if let Some(status) = &status {
            printer.print(status)?;
        }
        match next {
            Next::Wait if is_first && status.as_ref().is_none_or(|status| status.locked_by.is_none()) => {
                tell(&format!("waiting for a run of release {release} to begin"));
            }
            Next::Wait | Next::Follow => {}
            Next::NeverBegan if status.is_none() => return Err(missing(release).into()),
            Next::NeverBegan | Next::Died | Next::Ended => {
                match next {
                    Next::NeverBegan => tell("no run has begun"),
                    Next::Died => tell("the run has stopped without finishing; the next one resumes it"),
                    _ => printer.print_end(release, status.as_ref())?,
                }
                return Ok(status);
            }
        }
        is_first = false;
        // A large release is read less often, so that watching never keeps the API server busy.
        tokio::time::sleep(PAUSE.max(began.elapsed())).await;
    }
}

async fn read(reader: &mut StatusReader) -> davit_release::Result<Option<ReleaseStatus>> {
    for _ in 1..TRIES {
        match reader.read().await {
            Err(error) if matches!(error.kind, ErrorKind::Record | ErrorKind::Cluster) => {
                tokio::time::sleep(PAUSE).await
            }
            read => return read,
        }
    }
    reader.read().await
}

/// Remembers what it has printed.
struct Printer {
    format: Format,
    start: Instant,
    json: Value,
    headline: String,
    rows: HashMap<String, ObjectStatus>,
}

impl Printer {
    fn print(&mut self, status: &ReleaseStatus) -> io::Result<()> {
        if let Format::Json = self.format {
            return self.print_json(json!(status));
        }
        let headline = headline(status);
        let is_news = self.headline != headline;
        // The outcome of a run reads best after the steps that led to it.
        let goes_last = !status.is_unfinished && !self.headline.is_empty();
        if is_news && !goes_last {
            self.line(&headline)?;
        }
        for row in status.hooks.iter().chain(&status.objects) {
            let last = self.rows.insert(row.title(), row.clone());
            // A hook that its delete policy has removed looks like one that has yet to start.
            let is_cleaned_up = row.event.is_some() && row.state == State::Pending && last.is_some();
            if last.as_ref() != Some(row) && !is_cleaned_up {
                self.line(&format!("{}: {}", row.title(), row.condition()))?;
            }
        }
        if is_news && goes_last {
            self.line(&headline)?;
        }
        self.headline = headline;
        Ok(())
    }

    fn print_end(&mut self, release: &ReleaseId, status: Option<&ReleaseStatus>) -> io::Result<()> {
        match (status, self.format) {
            (Some(_), Format::Json) => Ok(()),
            (Some(_), Format::Text) => self.line("the run has ended"),
            (None, Format::Json) => {
                self.print_json(json!({"name": release.name, "namespace": release.namespace, "status": "uninstalled"}))
            }
            (None, Format::Text) => self.line(&format!("release {release} is uninstalled")),
        }
    }

    fn print_json(&mut self, json: Value) -> io::Result<()> {
        if json != self.json {
            writeln!(io::stdout(), "{json}")?;
            self.json = json;
        }
        Ok(())
    }

    fn line(&self, text: &str) -> io::Result<()> {
        writeln!(io::stdout(), "{:>4}s  {text}", self.start.elapsed().as_secs())
    }
}

fn headline(status: &ReleaseStatus) -> String {
    let release = &status.release;
    let opening = format!("release {} is {}", release.id(), release.status);
    let chart = format!("{} {}", release.chart, release.chart_version);
    match (release.attempted_revision, release.revision) {
        (Some(failed), Some(number)) if release.status == "deployed" => {
            format!("{opening}: revision {number}, {chart}, as revision {failed} was rolled back")
        }
        (Some(number), _) | (None, Some(number)) => format!("{opening}: revision {number}, {chart}"),
        (None, None) => opening,
    }
}
