//! The plugin process: go-plugin's handshake, its gRPC server, and its end.

use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::{Request, Response, Status};

use crate::handover::Handovers;
use crate::proto::plugin::Empty;
use crate::proto::plugin::grpc_controller_server::{GrpcController, GrpcControllerServer};
use crate::proto::provider_server::{Provider, ProviderServer};
use crate::tls::{self, Tls};

/// The same for every provider. It only tells a start by the CLI from one by hand.
const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const PROTOCOL_VERSION: &str = "6";
/// The CLI's own limit. tonic's default of 4 MiB is less than some charts' plans.
const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;
/// How long the answer to Shutdown may take to get out.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(100);

/// The plugin could not talk with the CLI.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this program is a provider: Terraform or OpenTofu starts it when a configuration needs it")]
    NotStartedByCli,
    #[error("davit needs plugin protocol {PROTOCOL_VERSION}, but the CLI offers `{0}`: use Terraform 1.0 or later")]
    Protocol(String),
    #[error("the CLI sent no PLUGIN_CLIENT_CERT, so any local process could call davit: unset TF_DISABLE_PLUGIN_TLS")]
    NoClientCertificate,
    #[error(transparent)]
    Tls(#[from] tls::Error),
    #[error("cannot start the Terraform plugin: {0}")]
    Start(#[from] io::Error),
    #[error("the Terraform plugin's server failed: {0}")]
    Serve(#[from] tonic::transport::Error),
}

/// Serves `provider` on a loopback port, to the CLI that started this process and to nobody else.
///
/// Returns when the CLI shuts the plugin down or has died, or when SIGTERM arrives. Calls that are still running are
/// not waited for.
pub async fn serve<P: Provider>(provider: P, handovers: Handovers) -> Result<(), Error> {
    let client_certificate = check_environment(|name| std::env::var(name).ok())?;
    let (terminated, abandoned) = (davit_os::take_over_signals()?, davit_os::parent_gone());
    let tls = Tls::new(&client_certificate)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let certificate = BASE64_STANDARD_NO_PAD.encode(&tls.certificate);
    writeln!(io::stdout(), "1|{PROTOCOL_VERSION}|tcp|{}|grpc|{certificate}", listener.local_addr()?)?;

    let service = ProviderServer::new(provider)
        .max_decoding_message_size(MAX_MESSAGE_BYTES)
        .max_encoding_message_size(MAX_MESSAGE_BYTES);
    let outcome = tokio::select! {
        served = serve_until_shutdown(Routes::new(service), tls, listener, handovers) => served,
        () = terminated => Ok(()),
        () = abandoned => Ok(()),
    };
    crate::log::flush().await;
    outcome
}

/// Checks the CLI's half of the handshake, and returns its certificate.
fn check_environment(variable: impl Fn(&str) -> Option<String>) -> Result<String, Error> {
    if variable("TF_PLUGIN_MAGIC_COOKIE").as_deref() != Some(MAGIC_COOKIE) {
        return Err(Error::NotStartedByCli);
    }
    let versions = variable("PLUGIN_PROTOCOL_VERSIONS").unwrap_or_default();
    if !versions.split(',').any(|version| version == PROTOCOL_VERSION) {
        return Err(Error::Protocol(versions));
    }
    variable("PLUGIN_CLIENT_CERT").filter(|pem| !pem.is_empty()).ok_or(Error::NoClientCertificate)
}

async fn serve_until_shutdown(
    routes: Routes,
    tls: Tls,
    listener: TcpListener,
    handovers: Handovers,
) -> Result<(), Error> {
    let shutdown = CancellationToken::new();
    // The CLI's -parallelism already bounds the calls, and a waiting apply must never hold up StopProvider.
    let server = Server::builder()
        .max_concurrent_streams(None)
        .add_routes(routes)
        .add_service(GrpcControllerServer::new(Controller { shutdown: shutdown.clone(), handovers }))
        .serve_with_incoming_shutdown(tls.incoming(listener), shutdown.cancelled());
    let overdue = async {
        shutdown.cancelled().await;
        tokio::time::sleep(SHUTDOWN_GRACE).await;
    };
    tokio::select! {
        served = server => Ok(served?),
        () = overdue => Ok(()),
    }
}

struct Controller {
    shutdown: CancellationToken,
    handovers: Handovers,
}

#[tonic::async_trait]
impl GrpcController for Controller {
    async fn shutdown(&self, _: Request<Empty>) -> Result<Response<Empty>, Status> {
        self.handovers.finish().await;
        self.shutdown.cancel();
        Ok(Response::new(Empty {}))
    }
}

#[cfg(test)]
mod tests;
