//! The plugin process: its gRPC server, its connections back to the engine, and its end.

use std::future::pending;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::time::Duration;

use tokio::net::TcpStream;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};

use crate::endpoint::endpoint;
use crate::engine::Engine;
use crate::proto::resource_monitor_client::ResourceMonitorClient;
use crate::proto::resource_provider_server::{ResourceProvider, ResourceProviderServer};

/// The engine's own limit. tonic's default of 4 MiB is less than some charts' objects.
const MAX_MESSAGE_BYTES: usize = 400 << 20;
const EXIT_GRACE: Duration = Duration::from_secs(2);
const PROBE_INTERVAL: Duration = Duration::from_millis(500);

/// The plugin could not talk with the engine.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot start the Pulumi plugin: {0}")]
    Start(#[from] io::Error),
    #[error("the Pulumi plugin's server failed: {0}")]
    Serve(#[source] tonic::transport::Error),
    #[error("cannot reach Pulumi's resource monitor at {address}: {source}")]
    Monitor { address: String, source: tonic::transport::Error },
}

/// Serves the provider that `make` builds on a loopback port, and prints that port for the engine.
///
/// Returns when the engine has died or SIGTERM arrives, after giving `on_exit` two seconds. At the end of a normal
/// run the engine kills the process instead. `engine_address` is empty if an engine is to attach later.
pub async fn serve<P: ResourceProvider>(
    engine_address: &str,
    make: impl FnOnce(Engine) -> P,
    on_exit: impl Future<Output = ()>,
) -> Result<(), Error> {
    let terminated = davit_os::take_over_signals()?;
    let incoming = TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into())?.with_nodelay(Some(true));
    let service = ResourceProviderServer::new(make(Engine::new(engine_address)))
        .max_decoding_message_size(MAX_MESSAGE_BYTES)
        .max_encoding_message_size(MAX_MESSAGE_BYTES);
    writeln!(io::stdout(), "{}", incoming.local_addr()?.port())?;

    // The engine's --parallel already bounds the calls, and a waiting Create must never hold up Cancel.
    let server = Server::builder().max_concurrent_streams(None).serve_with_incoming(service, incoming);
    let outcome = tokio::select! {
        served = server => served.map_err(Error::Serve),
        () = engine_gone(engine_address) => Ok(()),
        () = terminated => Ok(()),
    };
    let _ = tokio::time::timeout(EXIT_GRACE, on_exit).await;
    outcome
}

/// Connects to the resource monitor that a Construct call names.
pub async fn monitor(address: &str) -> Result<ResourceMonitorClient<Channel>, Error> {
    let unreachable = |source| Error::Monitor { address: address.to_owned(), source };
    let channel = endpoint(address).map_err(unreachable)?.connect().await.map_err(unreachable)?;
    Ok(ResourceMonitorClient::new(channel)
        .max_decoding_message_size(MAX_MESSAGE_BYTES)
        .max_encoding_message_size(MAX_MESSAGE_BYTES))
}

/// Resolves once nothing listens at the engine's address.
///
/// A killed engine tells nobody, and it need not be our parent: the plugin may run under a wrapper script.
async fn engine_gone(address: &str) {
    if address.is_empty() {
        return pending().await;
    }
    loop {
        tokio::time::sleep(PROBE_INTERVAL).await;
        if TcpStream::connect(address).await.is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused) {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn the_engine_is_gone_once_it_stops_listening() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let watch = tokio::spawn(async move { engine_gone(&address).await });
        for _ in 0..2 {
            listener.accept().await.unwrap();
        }
        assert!(!watch.is_finished());
        drop(listener);
        watch.await.unwrap();
    }

    #[tokio::test]
    async fn a_bad_monitor_address_is_named() {
        let error = monitor("not an address").await.unwrap_err();
        assert!(error.to_string().contains("not an address"), "{error}");
    }
}
