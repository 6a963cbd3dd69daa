//! The HTTP client, which is built anew whenever its credentials have to be renewed.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use davit_proxy::Proxy;
use http::{HeaderValue, Uri};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client as Pool;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use jiff::Timestamp;
use kube::client::{Body, ConfigExt};
use kube::config::AuthInfo;
use kube::{Client, Config};
use rustls::pki_types::ServerName;
use tokio::sync::Mutex;
use tokio::time::Instant;
use tower::{BoxError, ServiceBuilder, ServiceExt};
use tower_http::decompression::DecompressionLayer;

use crate::connection::Target;
use crate::expiry::EXPIRY_MARGIN;
use crate::oidc::Oidc;
use crate::pool::pool;
use crate::{Error, exec, text, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const KEEPALIVE: Duration = Duration::from_secs(15);

/// A plugin that fails, or hands out credentials at the end of their life, is not run more often than this.
const RENEWAL_GAP: Duration = Duration::from_secs(1);

/// A token file is read again this often, since the kubelet rotates it.
const TOKEN_FILE_LIFETIME: Duration = Duration::from_secs(60);

/// The API server allows 100 streams on a connection of HTTP/2. Further requests would wait for a watch to end.
const MOST_STREAMS: usize = 90;

/// A client with connections of its own. Each request keeps a clone for as long as it is open, which counts them.
pub(crate) type Lane = Arc<Client>;

struct Lanes {
    /// With the credentials in it.
    config: Config,
    all: Vec<Lane>,
}

impl Lanes {
    fn with_room(&mut self, proxy: Option<&Proxy>) -> Result<Lane, Error> {
        if let Some(lane) = self.all.iter().find(|lane| Arc::strong_count(lane) <= MOST_STREAMS) {
            return Ok(Arc::clone(lane));
        }
        let lane = Arc::new(build(self.config.clone(), proxy)?);
        self.all.push(Arc::clone(&lane));
        Ok(lane)
    }
}

pub(crate) struct Clients {
    config: Config,
    pub(crate) proxy: Option<Proxy>,
    oidc: Option<Oidc>,
    current: Mutex<Option<Issued>>,
}

struct Issued {
    outcome: Result<Lanes, Error>,
    serial: u64,
    /// `None` if it is good until the server rejects it.
    renew_at: Option<Instant>,
}

impl Clients {
    pub(crate) fn new(Target { mut config, proxy, store }: Target) -> Clients {
        let provider = config.auth_info.auth_provider.take_if(|provider| provider.name == "oidc");
        let oidc = provider.map(|provider| Oidc::new(provider.config, store));
        Clients { config, proxy, oidc, current: Mutex::new(None) }
    }

    /// Whether asking again could give other credentials. The order is that of [`Self::sign_in`].
    pub(crate) fn can_renew(&self) -> bool {
        let user = &self.config.auth_info;
        let has_plugin =
            self.oidc.is_some() || user.auth_provider.is_some() || (user.exec.is_some() && user.password.is_none());
        user.token_file.is_some() || (user.token.is_none() && has_plugin)
    }

    /// A client and its serial number. Many requests that report the same `rejected` serial cause one renewal.
    pub(crate) async fn get(&self, rejected: Option<u64>) -> Result<(Lane, u64), Error> {
        let mut current = self.current.lock().await;
        let is_usable = |issued: &Issued| {
            Some(issued.serial) != rejected && issued.renew_at.is_none_or(|renew_at| Instant::now() < renew_at)
        };
        let issued = match &mut *current {
            Some(issued) if is_usable(issued) => issued,
            current => {
                let serial = current.as_ref().map_or(0, |issued| issued.serial + 1);
                let (outcome, lifetime) = match self.issue().await {
                    Ok((lanes, lifetime)) => (Ok(lanes), lifetime),
                    Err(error) => (Err(error), Some(Duration::ZERO)),
                };
                let renew_at = lifetime.and_then(|lifetime| Instant::now().checked_add(lifetime.max(RENEWAL_GAP)));
                current.insert(Issued { outcome, serial, renew_at })
            }
        };
        let lanes = issued.outcome.as_mut().map_err(|error| error.clone())?;
        Ok((lanes.with_room(self.proxy.as_ref())?, issued.serial))
    }

    async fn issue(&self) -> Result<(Lanes, Option<Duration>), Error> {
        let mut config = self.config.clone();
        let expiry = self.sign_in(&mut config.auth_info).await?;
        let lifetime = expiry.map(|expiry| {
            let left = Duration::try_from(expiry.duration_since(Timestamp::now())).unwrap_or_default();
            left.saturating_sub(EXPIRY_MARGIN)
        });
        Ok((Lanes { config, all: Vec::new() }, lifetime))
    }

    /// Puts current credentials into `user`, and returns when they expire. As in kubectl, a token file wins over a
    /// token, and both win over OIDC and a plugin.
    async fn sign_in(&self, user: &mut AuthInfo) -> Result<Option<Timestamp>, Error> {
        let mut expiry = None;
        let plugin = user.exec.take();
        if let Some(path) = user.token_file.take() {
            match std::fs::read_to_string(&path) {
                Ok(token) => user.token = Some(token.into()),
                Err(_) if user.token.is_some() => {}
                Err(problem) => return Err(Error::Auth(format!("cannot read the token file {path}: {problem}"))),
            }
            expiry = Some(Timestamp::now() + TOKEN_FILE_LIFETIME);
        } else if let Some(oidc) = self.oidc.as_ref().filter(|_| user.token.is_none()) {
            let (token, until) = oidc.token().await?;
            (user.token, expiry) = (Some(token.into()), until);
        } else if let Some(plugin) = plugin.filter(|_| user.token.is_none() && user.password.is_none()) {
            expiry = exec::sign_in(&plugin, user).await?;
        }
        // kube hides the token's text, except from serde, and panics on one that is no header value.
        let token = text(&serde_json::json!(user)["token"]).trim().to_owned();
        if HeaderValue::from_str(&token).is_err() {
            return Err(Error::Auth("the token holds a character that a header cannot carry".into()));
        }
        user.token = (!token.is_empty()).then(|| token.into());
        Ok(expiry)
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

fn unusable(problem: impl ToString) -> Error {
    Error::Config(problem.to_string())
}

fn build(config: Config, proxy: Option<&Proxy>) -> Result<Client, Error> {
    let tls = tls::config(config.root_cert.clone(), config.accept_invalid_certs, &config.auth_info)?;
    let secure = || HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
    let mut to_server = secure();
    if let Some(name) = &config.tls_server_name {
        let name = ServerName::try_from(name.clone()).map_err(|_| {
            Error::Config(format!("the TLS server name {name:?} is neither a host name nor an address"))
        })?;
        to_server = to_server.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    // kubectl reads the same variable. HTTP/2 would send a login in the address along, which servers refuse.
    let is_http1_only = std::env::var_os("DISABLE_HTTP2").is_some_and(|value| !value.is_empty())
        || config.cluster_url.authority().is_some_and(|authority| authority.as_str().contains('@'));
    let to_server = to_server.enable_http1();
    macro_rules! over {
        ($connector:expr) => {
            match is_http1_only {
                true => stack(config, pool(to_server.wrap_connector($connector))),
                false => stack(config, pool(to_server.enable_http2().wrap_connector($connector))),
            }
        };
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // Without this, a request that spans two writes waits for a delayed ACK.
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let Some(proxy) = proxy else { return over!(tcp) };
    let address: Uri = proxy.to_string().parse().map_err(unusable)?;
    // Both kinds of tunnel would take a URL without a port for HTTPS.
    let url = &config.cluster_url;
    let port = url.port_u16().unwrap_or(if url.scheme_str() == Some("http") { 80 } else { 443 });
    let server: Uri = format!("{}:{port}", url.host().unwrap_or_default()).parse().map_err(unusable)?;
    let with_port = move |_: Uri| server.clone();
    if proxy.scheme() == "socks5" {
        let mut socks = SocksV5::new(address, tcp);
        if let Some((user, password)) = proxy.login() {
            socks = socks.with_auth(user, password);
        }
        return over!(socks.map_request(with_port));
    }
    let mut tunnel = Tunnel::new(address, secure().enable_http1().wrap_connector(tcp));
    if let Some((user, password)) = proxy.login() {
        let login = format!("Basic {}", STANDARD.encode(format!("{user}:{password}")));
        tunnel = tunnel.with_auth(HeaderValue::from_str(&login).map_err(unusable)?);
    }
    over!(tunnel.map_request(with_port))
}

/// kube's own layers, over our connections.
fn stack(config: Config, pool: Pool<impl Connect + Clone + Send + Sync + 'static, Body>) -> Result<Client, Error> {
    let authorization = config.auth_layer().map_err(|error| match error {
        kube::Error::Auth(problem) => auth_error(&problem),
        other => unusable(other),
    })?;
    // Compression only costs time when the server is on this machine.
    let is_local = matches!(config.cluster_url.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression && !is_local))
        .option_layer(authorization)
        .layer(config.extra_headers_layer().map_err(unusable)?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(Client::new(service, config.default_namespace))
}
