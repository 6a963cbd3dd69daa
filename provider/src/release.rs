//! `davit status` and `davit uninstall`: a release seen and removed without any engine's state.

use std::error::Error;
use std::io::Write;

use davit_release::{Cluster, Connector, DestroyPlan, Level, ReleaseId, Report, Summary};
use serde_json::json;
use tokio_util::sync::CancellationToken;

#[derive(clap::Args)]
pub struct Target {
    /// The release's name.
    name: String,
    /// The release's namespace [default: that of the kubeconfig's context]
    #[arg(short, long)]
    namespace: Option<String>,
    /// The kubeconfig to use, in place of $KUBECONFIG or ~/.kube/config.
    #[arg(long, value_name = "PATH")]
    kubeconfig: Option<String>,
    /// The kubeconfig's context.
    #[arg(long, visible_alias = "context", value_name = "NAME")]
    kube_context: Option<String>,
}

#[derive(clap::Args)]
pub struct Uninstall {
    #[command(flatten)]
    target: Target,
    /// Run no delete hooks.
    #[arg(long, visible_alias = "no-hooks")]
    skip_hooks: bool,
}

impl Target {
    async fn find(&self) -> Result<(Cluster, ReleaseId), Box<dyn Error>> {
        let connector = Connector::new(json!({"kubeconfig": self.kubeconfig, "context": self.kube_context}).into())?;
        let cluster = connector.cluster().await?.clone();
        let namespace = self.namespace.as_deref().unwrap_or(cluster.default_namespace()).into();
        Ok((cluster, ReleaseId { namespace, name: self.name.clone() }))
    }
}

fn missing(release: &ReleaseId) -> String {
    format!("davit has no release {} in namespace {}", release.name, release.namespace)
}

pub async fn status(target: Target) -> Result<(), Box<dyn Error>> {
    let (cluster, release) = target.find().await?;
    let summary = Summary::read(&cluster, &release).await?.ok_or_else(|| missing(&release))?;
    let facts = [
        ("NAME", Some(release.name)),
        ("NAMESPACE", Some(release.namespace)),
        ("STATUS", Some(summary.status.into())),
        ("REVISION", summary.deployed.map(|number| number.to_string())),
        ("ATTEMPTED REVISION", summary.attempt.map(|number| number.to_string())),
        ("CHART", Some(summary.chart)),
        ("LOCKED BY", summary.locked_by),
    ];
    let mut out = std::io::stdout().lock();
    for (label, fact) in facts.into_iter().filter_map(|(label, fact)| Some((label, fact?))) {
        writeln!(out, "{label}: {fact}")?;
    }
    let width = summary.objects.iter().map(|(title, _)| title.len()).max().unwrap_or_default();
    writeln!(out)?;
    Ok(summary.objects.iter().try_for_each(|(title, condition)| writeln!(out, "{title:width$}  {condition}"))?)
}

pub async fn uninstall(arguments: Uninstall) -> Result<(), Box<dyn Error>> {
    let (cluster, release) = arguments.target.find().await?;
    let stop = CancellationToken::new();
    let interrupt = stop.clone();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| interrupt.cancel()) });
    let report = Report::new(|level, text| {
        crate::tell(&format!("{}{text}", if level == Level::Warning { "warning: " } else { "" }));
    });
    let planned = DestroyPlan::read(&cluster, &release, None, arguments.skip_hooks, &report);
    let planned = stop.run_until_cancelled(planned).await.ok_or("interrupted")??.ok_or_else(|| missing(&release))?;
    planned.open(&cluster, &stop, &report).await?.execute(&report).await?;
    Ok(writeln!(std::io::stdout(), "release {release} is uninstalled")?)
}
