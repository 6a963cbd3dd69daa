//! Downloads, with limits and retries. Redirects are followed here, so that credentials stay with their server.

use std::time::{Duration, Instant};

use davit_proxy::Proxy;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, StatusCode, Url};

use crate::address::{self, is_same_server, shown};
use crate::{Auth, Error, Progress, blocking, tls};

pub(crate) const MAX_ARCHIVE_BYTES: usize = 100 << 20;
pub(crate) const MAX_INDEX_BYTES: usize = 512 << 20;
/// For manifests, tokens, provenance and each page of tags.
pub(crate) const MAX_DOCUMENT_BYTES: usize = 16 << 20;
const MAX_REFUSAL_BYTES: usize = 64 << 10;
const MAX_REDIRECTS: usize = 10;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);
pub(crate) const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(if cfg!(test) { 1 } else { 250 });
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);

/// A client whose certificate, if it has one, is for one server.
pub(crate) struct Http {
    home: Url,
    identified: Client,
    anonymous: Client,
    progress: Progress,
}

/// A request that is safe to repeat.
#[derive(Clone)]
pub(crate) struct Call {
    pub url: Url,
    /// Sent to the server of `url`, and to no other that it redirects to.
    pub authorization: Option<String>,
    pub accept: &'static str,
    /// Makes it a POST.
    pub form: Option<String>,
    pub limit: usize,
    /// The `ETag` of a copy at hand, for which the server may answer 304.
    pub known_tag: Option<String>,
    /// False if the cache can stand in for the server, so that a run without a network does not wait.
    pub is_retried: bool,
}

impl Call {
    pub fn get(url: Url, authorization: Option<String>) -> Self {
        Self {
            url,
            authorization,
            accept: "*/*",
            form: None,
            limit: MAX_DOCUMENT_BYTES,
            known_tag: None,
            is_retried: true,
        }
    }
}

pub(crate) struct Answer {
    /// Where the redirects ended.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// An error page may echo credentials, so they must be hidden before the body is quoted in a message.
    pub body: Vec<u8>,
}

impl Answer {
    pub fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn success(self) -> Result<Self, Error> {
        let advice = match self.status.as_u16() {
            200..300 => return Ok(self),
            401 | 403 => "; the credentials are missing, wrong or not allowed to read it",
            _ => "",
        };
        Err(Error::Unavailable(format!("{} answered {}{advice}", shown(&self.url), self.status)))
    }
}

/// One failed attempt.
struct Fault {
    error: Error,
    may_pass: bool,
}

impl Fault {
    fn lasting(url: &Url, problem: &str) -> Self {
        Self { error: Error::Unavailable(format!("cannot get {}: {problem}", shown(url))), may_pass: false }
    }

    fn transport(url: &Url, error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        if cause.contains("corrupt message") {
            return Self::lasting(url, "the server does not speak TLS; ask for plain HTTP if that is intended");
        }
        if cause.contains("UnknownIssuer") || cause.contains("CaUsedAsEndEntity") {
            return Self::lasting(url, "the server's certificate is not from a trusted CA; give its CA certificate");
        }
        let is_tls_refusal = cause.to_lowercase().contains("certificate") || cause.contains("fatal alert");
        Self {
            may_pass: !is_tls_refusal && !error.is_builder(),
            ..Self::lasting(url, &Proxy::blame(Proxy::for_url(url).as_ref(), &cause))
        }
    }
}

impl Http {
    pub async fn new(home: &Url, auth: &Auth, progress: Progress) -> Result<Self, Error> {
        let (home, auth) = (home.clone(), auth.clone());
        blocking(move || {
            let (identified, anonymous) = tls::configs(&auth)?;
            Ok(Self { home, identified: client(identified)?, anonymous: client(anonymous)?, progress })
        })
        .await?
    }

    /// The body of a successful answer.
    pub async fn download(&self, call: &Call) -> Result<Vec<u8>, Error> {
        Ok(self.send(call).await?.success()?.body)
    }

    /// The last answer, whatever its status.
    pub async fn send(&self, call: &Call) -> Result<Answer, Error> {
        let mut pause = FIRST_PAUSE;
        for _ in 1..if call.is_retried { ATTEMPTS } else { 1 } {
            let (reason, asked) = match self.attempt(call).await {
                Ok(answer) if matches!(answer.status.as_u16(), 408 | 429 | 500 | 502..) => {
                    let seconds = answer.header(header::RETRY_AFTER).and_then(|text| text.parse().ok());
                    (format!("{} answered {}", shown(&answer.url), answer.status), seconds.map(Duration::from_secs))
                }
                Err(fault) if fault.may_pass => (fault.error.to_string(), None),
                outcome => return outcome.map_err(|fault| fault.error),
            };
            (self.progress)(&format!("{reason}; trying again"));
            tokio::time::sleep(asked.unwrap_or_default().clamp(pause, LONGEST_RETRY_AFTER)).await;
            pause *= 2;
        }
        self.attempt(call).await.map_err(|fault| fault.error)
    }

    async fn attempt(&self, call: &Call) -> Result<Answer, Fault> {
        let mut url = call.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.exchange(call, &url).await?;
            let (status, headers) = (response.status(), response.headers().clone());
            let Some(location) = headers.get(header::LOCATION).filter(|_| status.is_redirection()) else {
                let body = if status.is_success() {
                    self.read(call, response).await?
                } else {
                    self.read(&Call { limit: MAX_REFUSAL_BYTES, ..call.clone() }, response).await.unwrap_or_default()
                };
                return Ok(Answer { url, status, headers, body });
            };
            let next = url.join(&String::from_utf8_lossy(location.as_bytes())).ok();
            let next =
                next.filter(|next| next.scheme() == "https" || (next.scheme() == "http" && url.scheme() == "http"));
            url = next.ok_or_else(|| {
                Fault::lasting(&url, "it redirects to something other than an HTTP URL, or from HTTPS to HTTP")
            })?;
            address::take_login(&mut url);
        }
        Err(Fault::lasting(&call.url, &format!("it redirects more than {MAX_REDIRECTS} times")))
    }

    async fn exchange(&self, call: &Call, url: &Url) -> Result<Response, Fault> {
        let client = if is_same_server(url, &self.home) { &self.identified } else { &self.anonymous };
        let is_addressee = is_same_server(url, &call.url);
        let mut request = match call.form.clone().filter(|_| is_addressee) {
            Some(form) => {
                client.post(url.clone()).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
            }
            None => client.get(url.clone()),
        };
        if let Some(authorization) = call.authorization.as_ref().filter(|_| is_addressee) {
            let mut value = HeaderValue::from_str(authorization)
                .map_err(|_| Fault::lasting(url, "the token holds a character that a header cannot carry"))?;
            value.set_sensitive(true);
            request = request.header(header::AUTHORIZATION, value);
        }
        if let Some(tag) = &call.known_tag {
            request = request.header(header::IF_NONE_MATCH, tag);
        }
        request.header(header::ACCEPT, call.accept).send().await.map_err(|error| Fault::transport(url, error))
    }

    async fn read(&self, call: &Call, mut response: Response) -> Result<Vec<u8>, Fault> {
        let too_large = || Fault::lasting(&call.url, &format!("it is larger than {} MiB", call.limit >> 20));
        let total = response.content_length();
        if total.is_some_and(|total| total > call.limit as u64) {
            return Err(too_large());
        }
        let (mut body, mut reported) = (Vec::new(), Instant::now());
        while let Some(chunk) = response.chunk().await.map_err(|error| Fault::transport(&call.url, error))? {
            if body.len() + chunk.len() > call.limit {
                return Err(too_large());
            }
            body.extend_from_slice(&chunk);
            if reported.elapsed() >= PROGRESS_INTERVAL {
                reported = Instant::now();
                let of_total = total.map(|total| format!(" of {}", total >> 10)).unwrap_or_default();
                (self.progress)(&format!("downloading {}: {}{of_total} KiB", shown(&call.url), body.len() >> 10));
            }
        }
        Ok(body)
    }
}

fn client(tls: rustls::ClientConfig) -> Result<Client, Error> {
    davit_proxy::client_builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("davit/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(SILENCE_TIMEOUT)
        .timeout(DOWNLOAD_TIMEOUT)
        .build()
        .map_err(|cause| Error::Unavailable(format!("cannot set up an HTTP client: {cause}")))
}
