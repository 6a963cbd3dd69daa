//! The HTTP client, which is built anew whenever its credentials have to be renewed.

use std::time::Duration;

use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use jiff::Timestamp;
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use tokio::sync::Mutex;
use tokio::time::Instant;
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

use crate::{Error, exec};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const KEEPALIVE: Duration = Duration::from_secs(15);

/// Credentials are renewed this long before they expire.
const EXPIRY_MARGIN: Duration = Duration::from_secs(10);

/// A plugin that fails, or hands out credentials at the end of their life, is not run more often than this.
const RENEWAL_GAP: Duration = Duration::from_secs(1);

pub(crate) struct Clients {
    config: Config,
    current: Mutex<Option<Issued>>,
}

struct Issued {
    outcome: Result<Client, Error>,
    serial: u64,
    /// `None` if it is good until the server rejects it.
    renew_at: Option<Instant>,
}

impl Clients {
    pub(crate) fn new(mut config: Config) -> Clients {
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        Clients { config, current: Mutex::new(None) }
    }

    /// A client and its serial number. Many requests that report the same `rejected` serial cause one renewal.
    pub(crate) async fn get(&self, rejected: Option<u64>) -> Result<(Client, u64), Error> {
        let mut current = self.current.lock().await;
        let is_usable = |issued: &&Issued| {
            Some(issued.serial) != rejected && issued.renew_at.is_none_or(|renew_at| Instant::now() < renew_at)
        };
        let issued = match current.as_ref().filter(is_usable) {
            Some(issued) => issued,
            None => {
                let serial = current.as_ref().map_or(0, |issued| issued.serial + 1);
                let (outcome, lifetime) = match self.issue().await {
                    Ok((client, lifetime)) => (Ok(client), lifetime),
                    Err(error) => (Err(error), Some(Duration::ZERO)),
                };
                let renew_at = lifetime.and_then(|lifetime| Instant::now().checked_add(lifetime.max(RENEWAL_GAP)));
                current.insert(Issued { outcome, serial, renew_at })
            }
        };
        Ok((issued.outcome.clone()?, issued.serial))
    }

    async fn issue(&self) -> Result<(Client, Option<Duration>), Error> {
        let mut config = self.config.clone();
        let user = &mut config.auth_info;
        let mut expiry = None;
        // As in kubectl, a token that is given outright wins over a plugin.
        if let Some(plugin) = user.exec.take().filter(|_| user.token.is_none() && user.token_file.is_none()) {
            expiry = exec::sign_in(&plugin, user).await?;
        }
        let lifetime = expiry.map(|expiry| {
            let left = Duration::try_from(expiry.duration_since(Timestamp::now())).unwrap_or_default();
            left.saturating_sub(EXPIRY_MARGIN)
        });
        let client = build(config).map_err(|error| match error {
            kube::Error::Auth(problem) => auth_error(&problem),
            // This one's own message quotes the URL, which may hold a password.
            kube::Error::ProxyProtocolUnsupported { .. } => {
                Error::Config("the proxy URL must start with http://, https:// or socks5://".into())
            }
            other => Error::Config(other.to_string()),
        })?;
        Ok((client, lifetime))
    }
}

pub(crate) fn auth_error(problem: &kube::client::AuthError) -> Error {
    Error::Auth(match problem {
        kube::client::AuthError::AuthExecRun { cmd, out } => {
            format!("{cmd} failed ({}): {}", out.status, String::from_utf8_lossy(&out.stderr).trim())
        }
        other => other.to_string(),
    })
}

/// kube's own stack, but with `TCP_NODELAY`: without it, a request that spans two writes waits for a delayed ACK.
fn build(config: Config) -> Result<Client, kube::Error> {
    // Fails only if a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    if config.proxy_url.is_some() {
        return Client::try_from(config);
    }
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_keepalive(Some(KEEPALIVE));
    connector.set_connect_timeout(config.connect_timeout);
    let pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build::<_, Body>(config.rustls_https_connector_with_connector(connector)?);
    // Compression only costs time when the server is on this machine.
    let is_local = matches!(config.cluster_url.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression && !is_local))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(Client::new(service, config.default_namespace))
}
