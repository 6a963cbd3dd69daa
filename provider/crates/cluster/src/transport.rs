//! Sends requests, and rides out the faults that pass.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use davit_proxy::Proxy;
use http::{Method, Response, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use crate::client::{Clients, Lane, auth_error};
use crate::connection::Target;
use crate::throttle::Throttle;
use crate::{ApiError, Cluster, Error, lock};

const CONCURRENT_REQUESTS: usize = 32;

/// A little more than the API server's own limit for a request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);

/// A server that has never answered more likely has a wrong address than a bad moment.
const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(4);
const FIRST_CONTACT_TIMEOUT: Duration = Duration::from_secs(10);

/// The API server also answers 500 to some bad objects, so an unfamiliar one is not retried for long.
const INTERNAL_ERROR_PATIENCE: Duration = Duration::from_secs(30);

/// For this long after an outage, the server may not have loaded its roles and CRDs yet.
const WARM_UP: Duration = Duration::from_secs(5);

/// A gateway may reject sound credentials for a moment. All requests share this time, so that the run then ends at once.
const REJECTION_PATIENCE: Duration = Duration::from_secs(5);

const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// The user hears of a fault once the pause has grown to this, which takes four failures in a row.
const NOTICED_PAUSE: Duration = FIRST_PAUSE.saturating_mul(8);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);

/// Answers of 500 that blame the object.
const BAD_OBJECT: [&str; 9] = [
    "field not declared in schema",
    "failed to create typed",
    "failed to create manager",
    "failed to convert",
    "convert CR to an invalid group/version",
    "failed to prune fields",
    "request is too large",
    "larger than max",
    "resourceVersion should not be set",
];

/// Answers of 500 that blame the server's storage.
const BAD_MOMENT: [&str; 5] = ["etcd", "rpc error", "connection re", "deadline exceeded", "shutting down"];

pub(crate) struct Transport {
    /// The server's address without any password in it.
    pub(crate) server: String,
    clients: Clients,
    throttle: Option<Throttle>,
    slots: Semaphore,
    has_answered: AtomicBool,
    last_outage: Mutex<Option<Instant>>,
    /// Since when every answer has been 401.
    rejected_since: Mutex<Option<Instant>>,
}

pub(crate) struct Request {
    method: Method,
    path: String,
    accept: &'static str,
    body: Option<(&'static str, Bytes)>,
    is_repeatable: bool,
    /// Set once an attempt has failed in a way that leaves open whether it took effect.
    is_in_doubt: AtomicBool,
}

pub(crate) const ANY_JSON: &str = "application/json, */*";

impl Request {
    pub(crate) fn get(path: impl Into<String>) -> Request {
        Request {
            method: Method::GET,
            path: path.into(),
            accept: ANY_JSON,
            body: None,
            is_repeatable: true,
            is_in_doubt: AtomicBool::new(false),
        }
    }

    pub(crate) fn write(method: Method, path: String, content_type: &'static str, body: &Value) -> Request {
        Request { method, body: Some((content_type, serialize(body).into())), ..Request::get(path) }
    }

    pub(crate) fn accepting(self, accept: &'static str) -> Request {
        Request { accept, ..self }
    }

    /// With false, the request is not sent again if it may have taken effect.
    pub(crate) fn repeatable(self, is_repeatable: bool) -> Request {
        Request { is_repeatable, ..self }
    }

    pub(crate) fn is_in_doubt(&self) -> bool {
        self.is_in_doubt.load(Ordering::Relaxed)
    }

    fn changes_the_cluster(&self) -> bool {
        self.method != Method::GET && !self.path.contains("&dryRun=All")
    }

    fn to_http(&self) -> Result<http::Request<Body>, Error> {
        let builder = http::Request::builder()
            .method(&self.method)
            .uri(&self.path)
            .header(header::ACCEPT, self.accept)
            .header(header::USER_AGENT, concat!("davit/", env!("CARGO_PKG_VERSION")));
        let request = match &self.body {
            Some((content_type, body)) => builder.header(header::CONTENT_TYPE, *content_type).body(body.clone().into()),
            None => builder.body(Body::empty()),
        };
        request.map_err(|error| Error::BadObject(format!("cannot build a request for {}: {error}", self.path)))
    }
}

/// JSON that means the same when it is read as YAML, which is how the server reads an apply. YAML refuses some
/// characters that JSON allows in a string, and takes others for line breaks.
fn serialize(body: &Value) -> String {
    let json = body.to_string();
    let is_unsafe =
        |it: char| matches!(it, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let (mut escaped, mut done) = (String::with_capacity(json.len()), 0);
    for (at, character) in json.char_indices().filter(|(_, character)| is_unsafe(*character)) {
        escaped.push_str(&json[done..at]);
        escaped.push_str(&format!("\\u{:04x}", u32::from(character)));
        done = at + character.len_utf8();
    }
    escaped + &json[done..]
}

/// What to tell the user of a request that is being repeated. The server's own message may quote a secret.
fn retry_notice(error: &Error) -> String {
    match error.api() {
        Some(refusal) => {
            let answer = format!("{} {}", refusal.code, refusal.reason);
            format!("the cluster answers {}; trying again", answer.trim_end())
        }
        None => format!("{error}; trying again"),
    }
}

/// One failed attempt.
struct Fault {
    error: Error,
    retry_after: Option<Duration>,
    /// The serial number of the client whose credentials were rejected.
    rejected: Option<u64>,
    may_have_landed: bool,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        Fault { error, retry_after: None, rejected: None, may_have_landed: false }
    }
}

impl Transport {
    pub(crate) fn new(target: Target, throttle: Option<Throttle>) -> Transport {
        let url = &target.config.cluster_url;
        let authority = url.authority().and_then(|authority| authority.as_str().rsplit('@').next());
        Transport {
            server: format!("{}://{}", url.scheme_str().unwrap_or("https"), authority.unwrap_or_default()),
            clients: Clients::new(target),
            throttle,
            slots: Semaphore::new(CONCURRENT_REQUESTS),
            has_answered: AtomicBool::new(false),
            last_outage: Mutex::new(None),
            rejected_since: Mutex::new(None),
        }
    }

    /// Whether the server may have restarted a moment ago.
    pub(crate) fn is_warming_up(&self) -> bool {
        lock(&self.last_outage).is_some_and(|outage| outage.elapsed() < WARM_UP)
    }

    fn broken(&self, problem: impl Into<String>) -> Error {
        Error::Transport {
            server: self.server.clone(),
            problem: Proxy::blame(self.clients.proxy.as_ref(), &problem.into()),
        }
    }

    fn fault(&self, error: kube::Error) -> Fault {
        if let kube::Error::Auth(problem) = &error {
            return auth_error(problem).into();
        }
        let chain: Vec<_> = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source()).collect();
        let never_connected = chain.iter().any(|cause| {
            cause.downcast_ref::<hyper_util::client::legacy::Error>().is_some_and(|cause| cause.is_connect())
        });
        if never_connected && self.has_answered.load(Ordering::Relaxed) {
            *lock(&self.last_outage) = Some(Instant::now());
        }
        let root_cause = chain.last().map(ToString::to_string).unwrap_or_default();
        Fault { may_have_landed: !never_connected, ..self.broken(root_cause).into() }
    }

    /// Whether credentials that cannot be renewed have been rejected for so long that no wait can end well.
    pub(crate) fn is_locked_out(&self) -> bool {
        let is_lasting = lock(&self.rejected_since).is_some_and(|since| since.elapsed() >= REJECTION_PATIENCE);
        is_lasting && !self.clients.can_renew() && !self.is_warming_up()
    }

    /// For how long a request that keeps meeting this error is worth repeating.
    fn patience_for(&self, error: &Error) -> Duration {
        let has_answered = self.has_answered.load(Ordering::Relaxed);
        match error {
            Error::Transport { .. } | Error::Auth(_) if has_answered => Duration::MAX,
            Error::Rejected(_) if has_answered && !self.is_locked_out() => Duration::MAX,
            Error::Transport { problem, .. } if !problem.contains("certificate") => FIRST_CONTACT_PATIENCE,
            Error::Api(refusal) if refusal.is_denial() || refusal.is_webhook_failure() => Duration::ZERO,
            Error::Api(refusal) => match refusal.code {
                500 if refusal.says(&BAD_OBJECT) => Duration::ZERO,
                500 if refusal.reason == "ServerTimeout" || refusal.says(&BAD_MOMENT) => Duration::MAX,
                500 if refusal.message.starts_with("HTTP ") => Duration::MAX,
                500 => INTERNAL_ERROR_PATIENCE,
                408 | 429 | 502.. => Duration::MAX,
                403 if self.is_warming_up() => Duration::MAX,
                _ => Duration::ZERO,
            },
            _ => Duration::ZERO,
        }
    }
}

impl Cluster {
    /// Sends a request and parses the answer.
    pub(crate) async fn json(&self, request: &Request) -> Result<Value, Error> {
        serde_json::from_slice(&self.bytes(request).await?)
            .map_err(|error| Error::Protocol(format!("the answer to {} is not JSON: {error}", request.path)))
    }

    /// Sends a request and reads the whole answer.
    pub(crate) async fn bytes(&self, request: &Request) -> Result<Bytes, Error> {
        self.send(request, |body, _| body.collect_bytes()).await
    }

    /// Sends a request whose answer is read line by line. Once open, it takes none of the request slots.
    pub(crate) async fn lines(&self, request: &Request) -> Result<Lines, Error> {
        self.send(request, |body, _lane| async { Ok(Lines { body, _lane, buffer: Vec::new(), start: 0, searched: 0 }) })
            .await
    }

    async fn send<T, F>(&self, request: &Request, read: impl Fn(Body, Lane) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, kube::Error>>,
    {
        let (mut pause, mut first_failure, mut rejected) = (FIRST_PAUSE, None, None);
        loop {
            let started = Instant::now();
            let fault = match self.attempt(request, rejected, &read).await {
                Ok(answer) => return Ok(answer),
                Err(fault) => fault,
            };
            if fault.may_have_landed {
                request.is_in_doubt.store(true, Ordering::Relaxed);
                if !request.is_repeatable {
                    return Err(fault.error);
                }
            }
            // Rejected credentials always get one renewal, however little patience there is.
            let is_first_rejection = fault.rejected.is_some() && rejected.is_none();
            rejected = fault.rejected.or(rejected);
            if is_first_rejection {
                continue;
            }
            let patience = self.patience.min(self.shared.transport.patience_for(&fault.error));
            // A request that has timed out on a dead connection is worth another try on a new one.
            let since =
                if self.shared.transport.has_answered.load(Ordering::Relaxed) { Instant::now() } else { started };
            let left = patience.saturating_sub(first_failure.get_or_insert(since).elapsed());
            if left.is_zero() {
                return Err(fault.error);
            }
            if let Some(on_retry) = self.on_retry.as_ref().filter(|_| pause == NOTICED_PAUSE) {
                on_retry(&retry_notice(&fault.error));
            }
            sleep(fault.retry_after.unwrap_or_default().max(pause).min(left)).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn attempt<T, F>(
        &self,
        request: &Request,
        rejected: Option<u64>,
        read: impl Fn(Body, Lane) -> F,
    ) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, kube::Error>>,
    {
        let transport = &self.shared.transport;
        if let Some(throttle) = transport.throttle.as_ref().filter(|_| !self.is_urgent) {
            sleep(throttle.reserve(std::time::Instant::now())).await;
        }
        let _slot = if self.is_urgent { None } else { Some(transport.slots.acquire().await) };
        let (client, serial) = transport.clients.get(rejected).await?;
        if request.changes_the_cluster() {
            self.shared.answers.forget();
        }
        if let Some(guard) = self.write_guard.as_ref().filter(|_| request.changes_the_cluster()) {
            guard(self.patience).await.map_err(Error::Withheld)?;
        }
        let has_answered = transport.has_answered.load(Ordering::Relaxed);
        let limit = if has_answered { REQUEST_TIMEOUT } else { FIRST_CONTACT_TIMEOUT };
        let timed_out = |_| Fault { may_have_landed: true, ..transport.broken("the request timed out").into() };
        let response = timeout(limit, client.send(request.to_http()?)).await.map_err(timed_out)?;
        let response = response.map_err(|error| transport.fault(error))?;
        let code = response.status().as_u16();
        if code == 401 {
            lock(&transport.rejected_since).get_or_insert_with(Instant::now);
            let error = match transport.clients.can_renew() {
                true => Error::Auth(format!("{} rejected the credentials (401 Unauthorized)", transport.server)),
                false => Error::Rejected(transport.server.clone()),
            };
            return Err(Fault { rejected: Some(serial), ..error.into() });
        }
        transport.has_answered.store(true, Ordering::Relaxed);
        *lock(&transport.rejected_since) = None;
        self.report_warnings(&response);
        if response.status().is_success() {
            let answer =
                timeout(REQUEST_TIMEOUT, read(response.into_body(), client.clone())).await.map_err(timed_out)?;
            return answer.map_err(|error| transport.fault(error));
        }
        let retry_after = response.headers().get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let body = timeout(REQUEST_TIMEOUT, response.into_body().collect_bytes()).await.map_err(timed_out)?;
        Err(Fault {
            error: Error::Api(ApiError::from_answer(code, &body.map_err(|error| transport.fault(error))?)),
            retry_after: retry_after.map(|seconds| Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER)),
            rejected: None,
            may_have_landed: code >= 500 && code != 503,
        })
    }

    fn report_warnings(&self, response: &Response<Body>) {
        let Some(on_warning) = &self.on_warning else { return };
        for value in response.headers().get_all(header::WARNING) {
            warning_texts(&String::from_utf8_lossy(value.as_bytes())).iter().for_each(|text| on_warning(text));
        }
    }
}

/// The quoted texts of a header such as `299 - "first", 299 - "second"`.
fn warning_texts(header: &str) -> Vec<String> {
    let (mut texts, mut open) = (Vec::new(), None::<String>);
    let mut characters = header.chars();
    while let Some(character) = characters.next() {
        match (&mut open, character) {
            (None, '"') => open = Some(String::new()),
            (None, _) => {}
            (Some(_), '"') => texts.extend(open.take()),
            (Some(text), '\\') => text.extend(characters.next()),
            (Some(text), _) => text.push(character),
        }
    }
    texts
}

/// A streamed answer.
pub(crate) struct Lines {
    body: Body,
    _lane: Lane,
    buffer: Vec<u8>,
    /// Where the next line starts, and how far it is known to hold no newline.
    start: usize,
    searched: usize,
}

impl Lines {
    /// The next line, cut into pieces of about `limit` bytes if it is longer. `None` once the stream ends or breaks.
    pub(crate) async fn next(&mut self, limit: usize) -> Option<&[u8]> {
        loop {
            if let Some(offset) = self.buffer[self.searched..].iter().position(|byte| *byte == b'\n') {
                return Some(self.take(self.searched + offset, 1));
            }
            self.buffer.drain(..std::mem::take(&mut self.start));
            self.searched = self.buffer.len();
            if self.searched >= limit {
                return Some(self.take(self.searched, 0));
            }
            match self.body.frame().await {
                Some(Ok(frame)) => self.buffer.extend_from_slice(&frame.into_data().unwrap_or_default()),
                None if self.searched > 0 => return Some(self.take(self.searched, 0)),
                _ => return None,
            }
        }
    }

    fn take(&mut self, end: usize, separator: usize) -> &[u8] {
        let start = std::mem::replace(&mut self.start, end + separator);
        self.searched = self.start;
        &self.buffer[start..end]
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn characters_that_yaml_would_change_are_sent_as_escapes() {
        let body = json!({"\u{85}": "a \u{2028} é\\\u{7f}\u{9f}\u{a0}\u{2029}\u{fffe}\u{ffff}😀"});
        let sent = serialize(&body);
        assert_eq!(sent, "{\"\\u0085\":\"a \\u2028 é\\\\\\u007f\\u009f\u{a0}\\u2029\\ufffe\\uffff😀\"}");
        assert_eq!(serde_json::from_str::<Value>(&sent).unwrap(), body);
    }

    #[test]
    fn only_a_fault_of_the_servers_storage_is_waited_out_in_full() {
        let config = kube::Config::new("https://cluster.invalid".parse().unwrap());
        let transport = Transport::new(Target { config, proxy: None, store: None }, None);
        for (reason, message, expected) in [
            ("InternalError", "Internal error occurred: resource quota evaluation failed", INTERNAL_ERROR_PATIENCE),
            ("", "anything", INTERNAL_ERROR_PATIENCE),
            ("InternalError", "Internal error occurred: etcdserver: leader changed", Duration::MAX),
            ("ServerTimeout", "please try again", Duration::MAX),
        ] {
            let refusal = ApiError { code: 500, reason: reason.into(), message: message.into(), causes: Vec::new() };
            assert_eq!(transport.patience_for(&Error::Api(refusal)), expected, "{message}");
        }
    }
}
