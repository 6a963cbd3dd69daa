//! How the command line finds a release without any engine's state, and `davit uninstall`.

use std::error::Error;
use std::io::Write;

use davit_release::{Cluster, Connector, DestroyOptions, DestroyPlan, Level, ReleaseId, Report};
use serde_json::json;
use tokio_util::sync::CancellationToken;

#[derive(clap::Args)]
pub struct Target {
    /// The release's name.
    name: String,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Args)]
pub struct Place {
    /// The namespace [default: that of the kubeconfig's context]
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
    /// Also delete the release's data and passwords, or those that an earlier destroy has kept.
    #[arg(long)]
    delete_data: bool,
}

impl Place {
    /// The cluster and the namespace.
    pub async fn find(&self) -> Result<(Cluster, String), Box<dyn Error>> {
        let connector = Connector::new(json!({"kubeconfig": self.kubeconfig, "context": self.kube_context}).into())?;
        let cluster = connector.cluster().await?.clone();
        let namespace = self.namespace.as_deref().unwrap_or(cluster.default_namespace()).into();
        Ok((cluster, namespace))
    }
}

impl Target {
    pub async fn find(&self) -> Result<(Cluster, ReleaseId), Box<dyn Error>> {
        let (cluster, namespace) = self.place.find().await?;
        Ok((cluster, ReleaseId { namespace, name: self.name.clone() }))
    }
}

pub fn missing(release: &ReleaseId) -> String {
    format!("davit has no release {} in namespace {}", release.name, release.namespace)
}

pub fn stop_on_interrupt() -> CancellationToken {
    let stop = CancellationToken::new();
    let interrupt = stop.clone();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| interrupt.cancel()) });
    stop
}

pub async fn uninstall(arguments: Uninstall) -> Result<(), Box<dyn Error>> {
    let (cluster, release) = arguments.target.find().await?;
    let stop = stop_on_interrupt();
    let report = Report::new(|level, text| {
        crate::tell(&format!("{}{text}", if level == Level::Warning { "warning: " } else { "" }));
    });
    let options = DestroyOptions {
        skips_hooks: arguments.skip_hooks,
        deletes_data: arguments.delete_data,
        ..DestroyOptions::default()
    };
    let planned = DestroyPlan::read(&cluster, &release, None, options, &report);
    let planned = stop.run_until_cancelled(planned).await.ok_or("interrupted")??.ok_or_else(|| missing(&release))?;
    planned.start(&cluster, &stop, &report).finish(&report).await?;
    Ok(writeln!(std::io::stdout(), "release {release} is uninstalled")?)
}
