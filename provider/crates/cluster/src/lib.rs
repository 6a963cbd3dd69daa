//! Talks to a Kubernetes API server: configuration, discovery, writes, watches and logs, on raw JSON.

mod arrivals;
mod children;
mod client;
mod connection;
mod custom_kinds;
mod diagnose;
mod discovery;
mod error;
mod excerpt;
mod exec;
mod expiry;
mod feed;
mod identity;
mod inquiry;
mod kubeconfig;
mod log_state;
mod logs;
mod objects;
mod oidc;
mod pod_secrets;
mod polling;
mod pool;
mod quotes;
mod reference;
mod refusal;
mod survey;
mod terminal;
mod throttle;
mod tls;
mod token_store;
mod tracker;
mod transport;
mod variables;

use std::collections::{BTreeMap, HashMap};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use davit_readiness::fields::{group_of, items, name_of, text, uid_of};
use tokio::sync::OnceCell;

pub use connection::{Connection, Environment, Exec};
pub use discovery::Apis;
pub use error::{ApiError, Cause, Error};
pub use feed::OpenWatch;
pub use identity::Identity;
pub use objects::{Deletion, FIELD_MANAGER, Propagation};
pub use reference::ObjectRef;
pub use refusal::{Overdraft, Refusal};
pub use tracker::{Progress, TrackOptions, Tracker};

/// Receives lines of text for the user.
pub type Sink = Arc<dyn Fn(&str) + Send + Sync>;

/// Is asked before each attempt at a write, and may take the given time to answer. An error says why the write must not
/// be sent.
pub type WriteGuard = Arc<dyn Fn(Duration) -> Pin<Box<dyn Future<Output = Result<(), String>> + Send>> + Send + Sync>;

const DEFAULT_PATIENCE: Duration = Duration::from_secs(60);

/// A handle to one cluster. Clones share connections, credentials, discovery and watches.
#[derive(Clone)]
pub struct Cluster {
    shared: Arc<Shared>,
    patience: Duration,
    on_warning: Option<Sink>,
    on_retry: Option<Sink>,
    write_guard: Option<WriteGuard>,
    is_urgent: bool,
    /// See [`Cluster::as_of_now`].
    as_of: Option<tokio::time::Instant>,
}

/// What the server says of its own version.
#[derive(Clone)]
struct ServerVersion {
    full: String,
    minor: Option<String>,
}

struct Shared {
    default_namespace: String,
    transport: transport::Transport,
    version: OnceCell<ServerVersion>,
    /// As far as the configuration tells it.
    configured_identity: Identity,
    identity: OnceCell<Identity>,
    ahead: std::sync::Once,
    answers: inquiry::Answers,
    /// By namespace.
    landmarks: Mutex<HashMap<String, BTreeMap<String, String>>>,
    discovery: discovery::Cache,
    custom_kinds: custom_kinds::CustomKinds,
    feeds: feed::Feeds,
    arrivals: Arc<arrivals::Arrivals>,
}

impl Cluster {
    /// Reads the configuration. Sends no request and runs no credential plugin yet.
    pub async fn connect(connection: &Connection) -> Result<Cluster, Error> {
        let target = connection.load()?;
        let shared = Shared {
            default_namespace: target.config.default_namespace.clone(),
            configured_identity: Identity::configured(&target.config),
            identity: OnceCell::new(),
            ahead: std::sync::Once::new(),
            answers: Default::default(),
            landmarks: Mutex::default(),
            transport: transport::Transport::new(
                target,
                throttle::Throttle::new(connection.qps, connection.burst_limit),
            ),
            version: OnceCell::new(),
            discovery: Default::default(),
            custom_kinds: Default::default(),
            feeds: Default::default(),
            arrivals: Default::default(),
        };
        Ok(Cluster {
            shared: Arc::new(shared),
            patience: DEFAULT_PATIENCE,
            on_warning: None,
            on_retry: None,
            write_guard: None,
            is_urgent: false,
            as_of: None,
        })
    }

    /// The namespace of the kubeconfig's context, or `default`.
    pub fn default_namespace(&self) -> &str {
        &self.shared.default_namespace
    }

    /// A handle whose requests ride out 5xx, 429, 401 and dropped connections for this long (a minute by default).
    /// A server that has never answered gets a few seconds at most.
    pub fn with_patience(&self, patience: Duration) -> Cluster {
        Cluster { patience, ..self.clone() }
    }

    /// A handle that says so, once for each request, when a fault does not pass at once.
    pub fn with_retry_notices(&self, on_retry: impl Fn(&str) + Send + Sync + 'static) -> Cluster {
        Cluster { on_retry: Some(Arc::new(on_retry)), ..self.clone() }
    }

    /// A handle that passes on the `Warning` headers of its requests.
    pub fn with_warnings(&self, on_warning: Sink) -> Cluster {
        Cluster { on_warning: Some(on_warning), ..self.clone() }
    }

    /// A handle that sends a write only if `guard` allows it at that moment.
    pub fn with_write_guard(&self, guard: WriteGuard) -> Cluster {
        Cluster { write_guard: Some(guard), ..self.clone() }
    }

    /// A handle whose requests do not queue behind others, and do not count against `qps`.
    pub fn urgent(&self) -> Cluster {
        Cluster { is_urgent: true, ..self.in_background() }
    }

    /// Starts to read what a run will ask for later: the server's version, and which cluster this is.
    pub fn read_ahead(&self) {
        let cluster = self.in_background();
        let read = async move { tokio::join!(cluster.version(), cluster.own_identity()) };
        self.shared.ahead.call_once(|| drop(tokio::spawn(read)));
    }

    /// The server's `gitVersion`, such as `v1.34.1`.
    pub async fn version(&self) -> Result<String, Error> {
        Ok(self.server_version().await?.full.clone())
    }

    /// The minor version as the server spells it, such as `33+`.
    pub async fn minor_version(&self) -> Result<Option<String>, Error> {
        Ok(self.server_version().await?.minor.clone())
    }

    async fn server_version(&self) -> Result<&ServerVersion, Error> {
        let fetch = || async {
            let info = self.json(&transport::Request::get("/version")).await?;
            let minor = info["minor"].as_str().filter(|minor| !minor.is_empty()).map(str::to_owned);
            let version = info["gitVersion"].as_str().map(|full| ServerVersion { full: full.into(), minor });
            version.ok_or_else(|| Error::Protocol("/version holds no gitVersion".into()))
        };
        self.shared.version.get_or_try_init(fetch).await
    }

    /// A handle for work that has its own schedule of retries and whose warnings the user did not cause.
    fn in_background(&self) -> Cluster {
        Cluster { patience: Duration::ZERO, on_warning: None, on_retry: None, ..self.clone() }
    }
}

impl std::fmt::Debug for Cluster {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Cluster").field("server", &self.shared.transport.server).finish_non_exhaustive()
    }
}

/// Locks a mutex. Ours guard plain caches, which stay usable after a panic elsewhere.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
