//! `davit list`.

use std::error::Error;
use std::io::Write;

use davit_release::{Key, ListedRelease};

use crate::Format;
use crate::release::Place;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: Place,
    /// List the releases of every namespace.
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// `json` prints an array with one object for each release.
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
}

pub async fn run(arguments: Args) -> Result<(), Box<dyn Error>> {
    let (cluster, namespace) = arguments.place.find().await?;
    let releases = ListedRelease::all(&cluster, (!arguments.all_namespaces).then_some(&namespace)).await?;
    for problem in releases.iter().filter_map(|release| release.problem.as_ref()) {
        crate::tell(&format!("warning: {problem}"));
    }
    let text = match arguments.output {
        Format::Json => serde_json::to_string(&releases)?,
        Format::Text => table(&releases),
    };
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

/// The first few of the keys, as `Kind/name`.
fn kept(keys: &[String]) -> String {
    const MOST_NAMED: usize = 3;
    let short =
        |key: &String| Key::try_from(key.clone()).map_or_else(|_| key.clone(), |it| format!("{}/{}", it.kind, it.name));
    let more = (keys.len() > MOST_NAMED).then(|| format!("and {} more", keys.len() - MOST_NAMED));
    keys.iter().take(MOST_NAMED).map(short).chain(more).collect::<Vec<_>>().join(", ")
}

fn table(releases: &[ListedRelease]) -> String {
    let head = ["NAME", "NAMESPACE", "REVISION", "STATUS", "CHART", "APP VERSION", "UPDATED", "KEPT"];
    let row = |release: &ListedRelease| {
        [
            release.name.clone(),
            release.namespace.clone(),
            release.revision.map_or("-".into(), |number| number.to_string()),
            release.status.into(),
            [&*release.chart, &release.chart_version].join("-"),
            release.app_version.clone(),
            release.updated.clone().unwrap_or_default(),
            kept(&release.kept),
        ]
    };
    crate::table::format(head, releases.iter().map(row))
}
