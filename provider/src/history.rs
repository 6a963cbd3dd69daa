//! `davit history` and `davit rollback`.

use std::error::Error;
use std::io::Write;

use davit_release::{HistoryRow, Level, Report, Rollback, RollbackOptions, read_history};
use serde_json::json;

use crate::release::{Target, missing, stop_on_interrupt};
use crate::{Format, table};

#[derive(clap::Args)]
pub struct History {
    #[command(flatten)]
    target: Target,
    /// `json` prints an array with one object for each row, and the error of each recent failure.
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
}

#[derive(clap::Args)]
pub struct GoBack {
    #[command(flatten)]
    target: Target,
    /// The revision to bring back [default: the last good one before the newest attempt]
    revision: Option<u32>,
    /// Only show what would change.
    #[arg(long)]
    dry_run: bool,
    /// Run no rollback hooks.
    #[arg(long, visible_alias = "no-hooks")]
    skip_hooks: bool,
    /// Seconds for each wait [default: the release's own]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
}

pub async fn show(arguments: History) -> Result<(), Box<dyn Error>> {
    let (cluster, release) = arguments.target.find().await?;
    let rows = read_history(&cluster, &release).await?.ok_or_else(|| missing(&release))?;
    let text = match arguments.output {
        Format::Json => serde_json::to_string(&rows)?,
        Format::Text => describe(&rows),
    };
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

fn describe(rows: &[HistoryRow]) -> String {
    let row = |HistoryRow { run, can_restore }: &HistoryRow| {
        [
            run.revision.to_string(),
            if run.started.as_second() == 0 { String::new() } else { format!("{:.0}", run.started) },
            json!(run.status).as_str().unwrap_or_default().into(),
            [&*run.chart, &run.chart_version].join("-"),
            run.app_version.clone(),
            if *can_restore { "yes" } else { "no" }.into(),
            run.reason.clone(),
        ]
    };
    let mut text = table::format(
        ["REVISION", "STARTED", "STATUS", "CHART", "APP VERSION", "RESTORABLE", "REASON"],
        rows.iter().map(row),
    );
    // A rollback may have followed the failure that a reader is looking for.
    let last = rows.iter().map(|row| &row.run).rfind(|run| run.restores.is_none() || !run.report.is_empty());
    text.extend(
        last.filter(|run| !run.report.is_empty())
            .map(|run| format!("\n\nRevision {} failed:\n{}", run.revision, run.report)),
    );
    text
}

pub async fn roll_back(arguments: GoBack) -> Result<(), Box<dyn Error>> {
    let (cluster, release) = arguments.target.find().await?;
    let (stop, GoBack { revision, skip_hooks, timeout, dry_run, .. }) = (stop_on_interrupt(), arguments);
    let report = Report::new(|level, text| match level {
        Level::Summary => drop(writeln!(std::io::stdout(), "{text}")),
        Level::Warning => crate::tell(&format!("warning: {text}")),
        Level::Status | Level::Info => crate::tell(text),
    });
    let planned =
        Rollback::plan(&cluster, &release, RollbackOptions { revision, skips_hooks: skip_hooks, timeout }, &report);
    let Some(rollback) = stop.run_until_cancelled(planned).await.ok_or("interrupted")?? else {
        return Ok(writeln!(
            std::io::stdout(),
            "release {release} is at that revision already. To go further, name an earlier one"
        )?);
    };
    let number = rollback.plan.revision.number;
    if dry_run {
        return Ok(writeln!(std::io::stdout(), "nothing was changed; this would bring back revision {number}")?);
    }
    rollback.run(&cluster, &stop, &report).await?;
    let next = "The next run of the pipeline undoes this, unless its inputs are set back or mended first";
    Ok(writeln!(std::io::stdout(), "release {release} is back at revision {number}, and ready. {next}")?)
}
