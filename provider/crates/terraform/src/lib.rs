//! The Terraform and OpenTofu provider: a thin adapter between plugin protocol 6 and the release engine.

mod arrival;
mod block;
mod call;
mod chart;
mod cty;
mod declarations;
mod detail;
mod diagnostics;
mod handover;
mod helm_release;
mod home;
mod kind;
mod log;
mod manifests;
mod masking;
mod object;
mod outputs;
mod private;
mod proto;
mod provider;
mod recent;
mod renames;
mod replacing;
mod saved_plan;
mod schema;
mod server;
mod spelling;
mod tls;

use std::sync::Arc;
use std::time::Duration;

pub use server::Error;

/// How long running applies get to write down their progress and give up their locks.
const EXIT_GRACE: Duration = Duration::from_secs(2);

/// Serves the CLI that started this process, until it ends the plugin or dies.
pub async fn serve() -> Result<(), Error> {
    let context = Arc::new(call::Context::default());
    let served = server::serve(provider::Provider(Arc::clone(&context)), context.handovers.clone()).await;
    context.stop.cancel();
    context.handovers.abandon();
    let _ = tokio::time::timeout(EXIT_GRACE, context.applies.write()).await;
    served
}
