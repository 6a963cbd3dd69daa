//! The `oidc` auth provider. An issuer may take each refresh token only once, so the next one has to be saved.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use davit_proxy::Proxy;
use jiff::Timestamp;
use kube::config::AuthInfo;
use reqwest::{Client, RequestBuilder, StatusCode, header};
use serde_json::Value;
use tokio::sync::Mutex;
use url::{Url, form_urlencoded};

use crate::expiry::EXPIRY_MARGIN;
use crate::token_store::TokenStore;
use crate::{Error, terminal, text, tls};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_ANSWER: usize = 1 << 20;
const LONGEST_REASON: usize = 300;

#[derive(Clone)]
pub(crate) struct Oidc(Arc<Mutex<Session>>);

struct Session {
    settings: HashMap<String, String>,
    /// What the file held when it was last read. It is behind `settings` if the file cannot be written.
    stored: HashMap<String, String>,
    store: Option<TokenStore>,
}

impl Oidc {
    pub(crate) fn new(settings: HashMap<String, String>, store: Option<TokenStore>) -> Oidc {
        Oidc(Arc::new(Mutex::new(Session { stored: settings.clone(), settings, store })))
    }

    /// An ID token, and when it expires.
    pub(crate) async fn token(&self) -> Result<(String, Option<Timestamp>), Error> {
        // In a task of its own, a renewal is saved even if the caller stops waiting.
        let session = self.0.clone();
        let task = tokio::spawn(async move { session.lock().await.token().await });
        let token = task.await.map_err(|_| Error::Auth("the renewal of the OIDC token was cut short".into()))??;
        let expiry = expiry_of(&token);
        Ok((token, expiry))
    }
}

impl Session {
    fn get(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }

    fn require(&self, name: &str) -> Result<&str, Error> {
        self.get(name).ok_or_else(|| Error::Auth(format!("the OIDC token has expired, and the user has no `{name}`")))
    }

    async fn token(&mut self) -> Result<String, Error> {
        if let Some(token) = self.unexpired() {
            return Ok(token);
        }
        let store = self.store.clone();
        let mut _turn = None;
        if let Some(store) = &store {
            _turn = store.take_turn().await?;
            // If another program keeps the kubeconfig locked, the new refresh token could not be saved. So the old one,
            // which may work only once, is not used.
            if let Some(error) = store.lock().await.err().filter(|error| error.kind() == ErrorKind::AlreadyExists) {
                return Err(Error::Auth(format!("cannot renew the OIDC token: {error}")));
            }
            if let Some(token) = self.unexpired() {
                return Ok(token);
            }
        }
        let answer = self.refresh().await?;
        let tokens: Vec<_> = [("refresh-token", &answer["refresh_token"]), ("id-token", &answer["id_token"])]
            .into_iter()
            .map(|(field, token)| (field, text(token).to_owned()))
            .filter(|(field, token)| !token.is_empty() && self.get(field) != Some(token.as_str()))
            .collect();
        self.settings.extend(tokens.iter().map(|(field, token)| ((*field).to_owned(), token.clone())));
        let unsaved = match &store {
            Some(store) => store.save(&tokens).await.err().map(|error| format!("{}: {error}", store.path.display())),
            None => Some("a kubeconfig that is given as text".to_owned()),
        };
        if let Some(place) = unsaved.filter(|_| tokens.iter().any(|(field, _)| *field == "refresh-token")) {
            let warning =
                format!("warning: you may have to sign in again; cannot save the new OIDC token in {place}\n");
            terminal::show(warning.as_bytes()).await;
        }
        match text(&answer["id_token"]) {
            "" => Err(Error::Auth("the OIDC issuer sent no ID token; sign in again with the scope `openid`".into())),
            token => Ok(token.into()),
        }
    }

    /// The ID token if it is still good, after taking up what another program has saved for the same client.
    fn unexpired(&mut self) -> Option<String> {
        if let Some(stored) = self.store.as_ref().and_then(TokenStore::read)
            && stored != self.stored
            && ["idp-issuer-url", "client-id"].into_iter().all(|name| stored.get(name) == self.stored.get(name))
        {
            self.settings.clone_from(&stored);
            self.stored = stored;
        }
        let token = self.get("id-token")?;
        (expiry_of(token)? > Timestamp::now() + EXPIRY_MARGIN).then(|| token.to_owned())
    }

    async fn refresh(&self) -> Result<Value, Error> {
        let (refresh_token, id) = (self.require("refresh-token")?, self.require("client-id")?);
        let issuer = self.require("idp-issuer-url")?.trim_end_matches('/');
        let discovery = Url::parse(&format!("{issuer}/.well-known/openid-configuration"))
            .map_err(|error| Error::Config(format!("`idp-issuer-url` is not valid: {error}")))?;
        let client = self.client(discovery.scheme() == "https")?;
        let (status, metadata) = fetch(&discovery, client.get(discovery.clone())).await?;
        let endpoint = Url::parse(text(&metadata["token_endpoint"]))
            .map_err(|_| failure(&discovery, &format!("answered {status} and named no token endpoint")))?;
        let secret = self.get("client-secret");
        let request = |in_header: bool| {
            let mut form = form_urlencoded::Serializer::new(String::new());
            form.append_pair("grant_type", "refresh_token").append_pair("refresh_token", refresh_token);
            let mut request =
                client.post(endpoint.clone()).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
            if in_header {
                let escape = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                request = request.basic_auth(escape(id), secret.map(escape));
            } else {
                form.append_pair("client_id", id).extend_pairs(secret.map(|secret| ("client_secret", secret)));
            }
            request.body(form.finish())
        };
        // RFC 6749 lets a client name itself in a header or in the form, and some issuers take only one of the two.
        let (mut status, mut answer) = fetch(&endpoint, request(secret.is_some())).await?;
        if status.is_client_error() && answer["error"] != "invalid_grant" {
            (status, answer) = fetch(&endpoint, request(secret.is_none())).await?;
        }
        if status.is_success() && text(&answer["error"]).is_empty() {
            return Ok(answer);
        }
        let reason = format!("{} {}", text(&answer["error"]), text(&answer["error_description"]));
        let reason =
            secret.into_iter().chain([refresh_token]).fold(reason, |reason, it| reason.replace(it, "[secret]"));
        let reason: String = reason.trim().chars().take(LONGEST_REASON).collect();
        Err(failure(&endpoint, &format!("refused to renew the token ({status}): {reason}; sign in again")))
    }

    fn client(&self, https_only: bool) -> Result<Client, Error> {
        let (data, file) = (self.get("idp-certificate-authority-data"), self.get("idp-certificate-authority"));
        let roots = tls::certificates("OIDC issuer's CA certificate", data, file)?;
        davit_proxy::client_builder()
            .tls_backend_preconfigured(tls::config(roots, false, &AuthInfo::default())?)
            .user_agent(concat!("davit/", env!("CARGO_PKG_VERSION")))
            .https_only(https_only)
            .timeout(REQUEST_TIMEOUT)
            .build()
            .map_err(|cause| Error::Config(format!("cannot set up an HTTP client: {cause}")))
    }
}

/// The answer is null unless it is JSON.
async fn fetch(url: &Url, request: RequestBuilder) -> Result<(StatusCode, Value), Error> {
    let broken = |error: reqwest::Error| {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        failure(url, &format!("cannot be reached: {}", Proxy::blame(Proxy::for_url(url).as_ref(), &cause)))
    };
    let mut response = request.header(header::ACCEPT, "application/json").send().await.map_err(broken)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        body.extend_from_slice(&chunk);
        if body.len() > LONGEST_ANSWER {
            return Err(failure(url, &format!("sent more than {} MiB", LONGEST_ANSWER >> 20)));
        }
    }
    Ok((response.status(), serde_json::from_slice(&body).unwrap_or_default()))
}

fn failure(url: &Url, problem: &str) -> Error {
    Error::Auth(format!("the OIDC issuer at {} {problem}", url.origin().ascii_serialization()))
}

fn expiry_of(token: &str) -> Option<Timestamp> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    Timestamp::from_second(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()? as i64).ok()
}
