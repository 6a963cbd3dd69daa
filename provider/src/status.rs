//! `davit status`.

mod follower;
mod printer;
mod text;
mod watch;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use davit_release::{ReleaseId, ReleaseStatus, Scope, StatusReader, Statuses};

use crate::Format;
use crate::release::{Place, missing};

/// 1 is any error, and 2 a wrong command line.
const NOT_READY: u8 = 3;
const DRIFTED: u8 = 4;

#[derive(clap::Args)]
pub struct Args {
    /// The release's name [default: every release of the namespace]
    name: Option<String>,
    #[command(flatten)]
    place: Place,
    /// Show the releases of every namespace.
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,
    /// `json` prints one line of JSON, which without a name is an array. With --watch it prints a release for each change.
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    /// Follow the runs that are going, or the next ones, with their hooks' logs. A release need not exist yet.
    #[arg(short, long)]
    watch: bool,
    /// How long --watch waits for a run to begin [default: 60, 30 for a further one, without limit if there is no release]
    #[arg(long, value_name = "SECONDS", requires = "watch")]
    start_timeout: Option<u32>,
    /// Exit with 3 unless each latest revision is deployed and ready, and otherwise with 4 if anything has drifted.
    #[arg(long)]
    exit_code: bool,
}

pub async fn run(arguments: Args) -> Result<ExitCode, Box<dyn Error>> {
    let (cluster, namespace) = arguments.place.find().await?;
    let scope = match arguments.name {
        Some(name) => Scope::Release(ReleaseId { namespace, name }),
        None if arguments.all_namespaces => Scope::Cluster,
        None => Scope::Namespace(namespace),
    };
    let (mut reader, format) = (StatusReader::new(cluster, scope.clone()), arguments.output);
    let start_timeout = arguments.start_timeout.map(|seconds| Duration::from_secs(seconds.into()));
    let code = if let Scope::Release(release) = &scope {
        let status = if arguments.watch {
            watch::one(reader, release, format, start_timeout).await?
        } else {
            let status = reader.read().await?.remove(release).ok_or_else(|| missing(release))??;
            print(&match format {
                Format::Json => serde_json::to_value(&status)?.to_string(),
                Format::Text => text::page(&status),
            })?;
            Some(status)
        };
        code_of(status.as_ref())
    } else {
        let statuses = if arguments.watch {
            watch::all(reader, format, start_timeout).await?
        } else {
            let statuses = reader.read().await?;
            print_all(&statuses, &scope, format)?;
            statuses
        };
        // The data that a destroy has kept is no fault, and would otherwise fail every later check.
        let standing = statuses.values().filter(|status| !status.as_ref().is_ok_and(ReleaseStatus::is_uninstalled));
        let codes: Vec<_> = standing.map(|status| code_of(status.as_ref().ok())).collect();
        [NOT_READY, DRIFTED].into_iter().find(|code| codes.contains(code)).unwrap_or_default()
    };
    Ok(if arguments.exit_code { code.into() } else { ExitCode::SUCCESS })
}

/// `status` is `None` for a release that is gone or cannot be read.
fn code_of(status: Option<&ReleaseStatus>) -> u8 {
    match status.filter(|status| status.is_ready()) {
        None => NOT_READY,
        Some(status) if status.has_drifted() => DRIFTED,
        Some(_) => 0,
    }
}

fn print_all(statuses: &Statuses, scope: &Scope, format: Format) -> io::Result<()> {
    match format {
        Format::Json => {
            let all = statuses.iter().map(|(release, status)| printer::json_of(release, status));
            print(&all.collect::<serde_json::Value>().to_string())
        }
        Format::Text if statuses.is_empty() => {
            let place = scope.namespace().map_or("the cluster".into(), |namespace| format!("namespace {namespace}"));
            print(&format!("davit has no release in {place}"))
        }
        Format::Text => print(&text::overview(statuses)),
    }
}

fn print(text: &str) -> io::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        // A reader that has seen enough must not turn the verdict into a success.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        printed => printed,
    }
}
