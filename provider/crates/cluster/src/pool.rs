//! The connections to the server: one of HTTP/2 that pings keep watch on, or many of HTTP/1.1.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use http::Uri;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connect, Connection};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::Body;
use tokio::sync::Mutex;
use tower::{BoxError, Service, ServiceExt};

/// Together these are shorter than the time for which a renewed Lease is trusted.
const PING_AFTER: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(7);

/// The connection's window is far larger than a stream's, so that a log which is read slowly holds up nothing else.
const STREAM_WINDOW: u32 = 4 << 20;
const CONNECTION_WINDOW: u32 = 1 << 30;

/// How long a request gets to find the connection that another has just opened.
const HANDOVER: Duration = Duration::from_secs(1);

pub(crate) fn pool<C>(connector: C) -> Client<impl Connect + Clone + Send + Sync + 'static, Body>
where
    C: Service<Uri, Error: Into<BoxError>, Future: Send> + Clone + Send + Sync + 'static,
    C::Response: Connection + hyper::rt::Read + hyper::rt::Write + Unpin + Send,
{
    let opening = Arc::new(Opening::default());
    let connect = move |uri| -> BoxFuture<'static, _> { Arc::clone(&opening).connect(connector.clone(), uri).boxed() };
    Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .http2_keep_alive_interval(PING_AFTER)
        .http2_keep_alive_timeout(PING_TIMEOUT)
        .http2_initial_stream_window_size(STREAM_WINDOW)
        .http2_initial_connection_window_size(CONNECTION_WINDOW)
        .build(tower::service_fn(connect))
}

/// The pool starts a connection for each request that finds none, since only the handshake tells the protocol.
#[derive(Default)]
struct Opening {
    /// Held during a handshake. Tells those who have waited for it whether it gave HTTP/2.
    gave_http2: Mutex<bool>,
    is_http1: AtomicBool,
}

impl Opening {
    async fn connect<C>(self: Arc<Self>, connector: C, uri: Uri) -> Result<C::Response, BoxError>
    where
        C: Service<Uri, Error: Into<BoxError>, Response: Connection>,
    {
        let mut first = self.gave_http2.try_lock().ok();
        if first.is_none() && !self.is_http1.load(Ordering::Relaxed) && *self.gave_http2.lock().await {
            // The pool gives the request that connection, and then ignores this error.
            tokio::time::sleep(HANDOVER).await;
            return Err("the connection was closed".into());
        }
        first.iter_mut().for_each(|gave_http2| **gave_http2 = false);
        let connection = connector.oneshot(uri).await.map_err(Into::into)?;
        let is_http2 = connection.connected().is_negotiated_h2();
        self.is_http1.store(!is_http2, Ordering::Relaxed);
        first.iter_mut().for_each(|gave_http2| **gave_http2 = is_http2);
        Ok(connection)
    }
}
