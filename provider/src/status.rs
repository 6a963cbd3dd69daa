//! `davit status`.

mod follower;
mod watch;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use davit_release::{ReleaseStatus, StatusReader};

use crate::Format;
use crate::release::{Target, missing};

/// 1 is any error, and 2 a wrong command line.
const NOT_READY: u8 = 3;
const DRIFTED: u8 = 4;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// `json` prints one line of JSON, and with --watch another for each change.
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    /// Follow the run that is going, or the next one, and end when it does. The release need not exist yet.
    #[arg(short, long)]
    watch: bool,
    /// How long --watch waits for a run to begin [default: 60, or without limit if there is no release yet]
    #[arg(long, value_name = "SECONDS", requires = "watch")]
    start_timeout: Option<u32>,
    /// Exit with 3 unless the latest revision is deployed and ready, and otherwise with 4 if an object has drifted.
    #[arg(long)]
    exit_code: bool,
}

pub async fn run(arguments: Args) -> Result<ExitCode, Box<dyn Error>> {
    let (cluster, release) = arguments.target.find().await?;
    let mut reader = StatusReader::new(cluster, release.clone());
    let status = if arguments.watch {
        let start_timeout = arguments.start_timeout.map(|seconds| Duration::from_secs(seconds.into()));
        watch::watch(reader, &release, arguments.output, start_timeout).await?
    } else {
        let status = reader.read().await?.ok_or_else(|| missing(&release))?;
        match print(&status, arguments.output) {
            // A reader that has seen enough must not turn the verdict into a success.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            printed => printed?,
        }
        Some(status)
    };
    Ok(match status.filter(ReleaseStatus::is_ready) {
        _ if !arguments.exit_code => ExitCode::SUCCESS,
        None => NOT_READY.into(),
        Some(status) if status.objects.iter().any(|object| !object.drift.is_empty()) => DRIFTED.into(),
        Some(_) => ExitCode::SUCCESS,
    })
}

fn print(status: &ReleaseStatus, format: Format) -> io::Result<()> {
    let (mut out, release) = (io::stdout().lock(), &status.release);
    if let Format::Json = format {
        return writeln!(out, "{}", serde_json::json!(status));
    }
    let facts = [
        ("NAME", Some(release.name.clone())),
        ("NAMESPACE", Some(release.namespace.clone())),
        ("STATUS", Some(release.status.into())),
        ("REVISION", release.revision.map(|number| number.to_string())),
        ("ATTEMPTED REVISION", release.attempted_revision.map(|number| number.to_string())),
        ("CHART", Some(format!("{} {}", release.chart, release.chart_version))),
        ("LOCKED BY", status.locked_by.clone()),
    ];
    for (label, fact) in facts.into_iter().filter_map(|(label, fact)| Some((label, fact?))) {
        writeln!(out, "{label}: {fact}")?;
    }
    let rows: Vec<_> = status.hooks.iter().chain(&status.objects).map(|row| (row.title(), row.condition())).collect();
    let width = rows.iter().map(|(title, _)| title.len()).max().unwrap_or_default();
    writeln!(out)?;
    rows.iter().try_for_each(|(title, condition)| writeln!(out, "{title:width$}  {condition}"))
}
