//! `davit status --watch`: reads the status again and again, until the runs have ended.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::{Duration, Instant};

use davit_release::{ErrorKind, ReleaseId, ReleaseStatus, StatusReader, Statuses};

use super::follower::{Follower, Next, Sight, idle_limit};
use super::printer::{Printer, Style};
use super::text::STOPPED;
use crate::release::missing;
use crate::{Format, tell};

const PAUSE: Duration = Duration::from_secs(1);
/// A run deletes old revisions, so one that was just pointed to may be gone. Only a record that stays so is damaged.
const TRIES: u32 = 3;

/// Follows one run of one release. Returns the last status, which is `None` if the run has removed the release.
pub async fn one(
    mut reader: StatusReader,
    release: &ReleaseId,
    format: Format,
    start_timeout: Option<Duration>,
) -> Result<Option<ReleaseStatus>, Box<dyn Error>> {
    let style = begin(&mut reader, format, false);
    let (mut follower, mut printer, mut is_first) = (Follower::new(start_timeout), Printer::new(style, release), true);
    loop {
        let began = Instant::now();
        let read = retried(async || reader.read().await?.remove(release).transpose()).await?.map(Ok);
        read.iter().try_for_each(|status| printer.print(status))?;
        let status = read.transpose()?;
        match follower.see(status.as_ref().map(sight), style.start.elapsed()) {
            Next::Wait if is_first && status.as_ref().is_none_or(|status| status.locked_by.is_none()) => {
                tell(&format!("waiting for a run of release {release} to begin"));
            }
            Next::Wait | Next::Follow => {}
            Next::NeverBegan if status.is_none() => return Err(missing(release).into()),
            end @ (Next::NeverBegan | Next::Died | Next::Ended) => {
                reader.finish_logs().await;
                match end {
                    Next::NeverBegan => tell("no run has begun"),
                    Next::Died => tell(STOPPED),
                    _ => printer.print_end(status.is_some())?,
                }
                return Ok(status);
            }
        }
        is_first = false;
        rest(began).await;
    }
}

/// Follows every run in the reader's scope, until none has been going for a while. Returns the last statuses.
pub async fn all(
    mut reader: StatusReader,
    format: Format,
    start_timeout: Option<Duration>,
) -> Result<Statuses, Box<dyn Error>> {
    let style = begin(&mut reader, format, true);
    let mut followed: BTreeMap<ReleaseId, (Follower, Printer)> = BTreeMap::new();
    let (mut last_run, mut is_first) = (None, true);
    loop {
        let began = Instant::now();
        let statuses = retried(async || reader.read().await).await?;
        let (now, mut may_be_going) = (style.start.elapsed(), false);
        for (release, status) in &statuses {
            followed.entry(release.clone()).or_insert_with(|| {
                let mut printer = Printer::new(style, release);
                if !is_first {
                    // Only a run can have made a release that was not there before.
                    return (Follower::after(None, now), printer);
                }
                status.iter().for_each(|status| printer.pass_over_fine_rows(status));
                (Follower::new(Some(Duration::ZERO)), printer)
            });
        }
        for (release, (follower, printer)) in &mut followed {
            let status = statuses.get(release);
            status.into_iter().try_for_each(|status| printer.print(status))?;
            let Ok(sight) = status.map(|status| status.as_ref().map(sight)).transpose() else { continue };
            let next = follower.see(sight.clone(), now);
            match next {
                Next::NeverBegan | Next::Follow => {}
                Next::Wait => may_be_going = true,
                Next::Died => tell(&style.about(release, STOPPED)),
                Next::Ended => printer.print_end(status.is_some())?,
            }
            if matches!(next, Next::Died | Next::Ended) {
                *follower = Follower::after(sight, now);
            }
            may_be_going |= next == Next::Follow;
            last_run = matches!(next, Next::Follow | Next::Died | Next::Ended).then_some(now).or(last_run);
        }
        followed.retain(|release, _| statuses.contains_key(release));
        if std::mem::take(&mut is_first) && statuses.values().flatten().all(|status| status.locked_by.is_none()) {
            tell("waiting for a run to begin");
        }
        let limit = idle_limit(start_timeout, last_run.is_some(), !statuses.is_empty());
        if !may_be_going && limit.is_some_and(|limit| now - last_run.unwrap_or_default() >= limit) {
            reader.finish_logs().await;
            tell(if last_run.is_some() { "no further run has begun" } else { "no run has begun" });
            return Ok(statuses);
        }
        rest(began).await;
    }
}

fn begin(reader: &mut StatusReader, format: Format, is_shared: bool) -> Style {
    let style = Style { format, start: Instant::now(), is_shared };
    reader.follow_logs(move |release, hook, line| style.log(release, hook, line));
    style
}

fn sight(status: &ReleaseStatus) -> Sight {
    Sight {
        write: status.write.clone(),
        renewal: status.renewal.clone(),
        is_unfinished: status.is_unfinished,
        timeout: status.timeout,
    }
}

/// Much is read less often than little, so that watching never keeps the API server busy.
async fn rest(began: Instant) {
    tokio::time::sleep(PAUSE.max(began.elapsed())).await;
}

async fn retried<T>(mut read: impl AsyncFnMut() -> davit_release::Result<T>) -> davit_release::Result<T> {
    for _ in 1..TRIES {
        match read().await {
            Err(error) if matches!(error.kind, ErrorKind::Record | ErrorKind::Cluster) => {
                tokio::time::sleep(PAUSE).await
            }
            read => return read,
        }
    }
    read().await
}
