//! Logins to registries: those that `helm registry login` and `docker login` store, and credential helpers.

use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::request::given;
use crate::{Auth, RegistryLogin, program};

const HELPER_TIMEOUT: Duration = Duration::from_secs(60);

/// The host that serves `docker.io`, and the name under which its login is stored.
pub(crate) const DOCKER_HUB: &str = "registry-1.docker.io";
const DOCKER_HUB_LOGIN: &str = "https://index.docker.io/v1/";

#[derive(Clone)]
pub(crate) enum Login {
    Basic {
        username: String,
        password: String,
    },
    /// Sent as it is.
    Bearer(String),
    /// An OAuth refresh token, to be exchanged for a bearer token.
    Identity(String),
}

impl Login {
    pub fn from_auth(auth: &Auth) -> Option<Self> {
        if let Some(token) = given(&auth.token) {
            // A token read from a file or a command tends to end in a newline.
            return Some(Self::Bearer(token.trim().to_owned()));
        }
        let text = |part: &Option<String>| part.clone().unwrap_or_default();
        auth.has_login().then(|| Self::Basic { username: text(&auth.username), password: text(&auth.password) })
    }

    /// The provider's login for a registry. Of several for one host, the one with the longest matching path wins.
    pub fn among(logins: &[RegistryLogin], host: &str, repository: &str) -> Option<Self> {
        let closeness = |login: &&RegistryLogin| {
            let rest = login.url.split_once("://").map_or(&*login.url, |(_, rest)| rest);
            let path = rest.split_once('/').map_or("", |(_, path)| path.trim_matches('/'));
            (path.is_empty() || format!("{repository}/").starts_with(&format!("{path}/"))).then_some(path.len())
        };
        let login =
            logins.iter().filter(|it| host_of(&it.url).eq_ignore_ascii_case(host_of(host))).max_by_key(closeness)?;
        Some(Self::Basic { username: login.username.clone(), password: login.password.clone() })
    }

    /// The texts to hide when a server's answer is quoted in an error.
    pub fn secrets(&self) -> Vec<String> {
        let (Self::Basic { password: secret, .. } | Self::Bearer(secret) | Self::Identity(secret)) = self;
        let sent = self.header().and_then(|header| Some(header.split_once(' ')?.1.to_owned()));
        sent.into_iter().chain([secret.clone()]).collect()
    }

    /// The value of the `Authorization` header.
    pub fn header(&self) -> Option<String> {
        match self {
            Self::Basic { username, password } => {
                Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}"))))
            }
            Self::Bearer(token) => Some(format!("Bearer {token}")),
            Self::Identity(_) => None,
        }
    }
}

/// The first login for `host` in `files`. A broken file or helper is an error only if no other has one.
pub(crate) async fn stored(files: &[PathBuf], host: &str) -> Result<Option<Login>, String> {
    let server = if host == DOCKER_HUB { DOCKER_HUB_LOGIN } else { host };
    let mut fault = None;
    for file in files {
        match in_file(file, server).await {
            Ok(None) => {}
            Ok(login) => return Ok(login),
            Err(problem) => fault = fault.or(Some(format!("{}: {problem}", file.display()))),
        }
    }
    fault.map_or(Ok(None), Err)
}

async fn in_file(file: &Path, server: &str) -> Result<Option<Login>, String> {
    let bytes = match tokio::fs::read(file).await {
        Ok(bytes) if !bytes.trim_ascii().is_empty() => bytes,
        Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => return Err(cause.to_string()),
        _ => return Ok(None),
    };
    let config: Value = serde_json::from_slice(&bytes).map_err(|cause| cause.to_string())?;
    let helper = for_server(&config["credHelpers"], server).and_then(text).or(text(&config["credsStore"]));
    let from_helper = match helper {
        Some(helper) => ask_helper(helper, server).await,
        None => Ok(None),
    };
    match (from_helper, for_server(&config["auths"], server).and_then(from_entry)) {
        (Ok(None) | Err(_), Some(login)) => Ok(Some(login)),
        (from_helper, _) => from_helper,
    }
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// Old clients stored a URL where new ones store a host.
fn for_server<'a>(map: &'a Value, server: &str) -> Option<&'a Value> {
    map.get(server).or_else(|| Some(map.as_object()?.iter().find(|(key, _)| host_of(key) == host_of(server))?.1))
}

fn host_of(key: &str) -> &str {
    let rest = key.split_once("://").map_or(key, |(_, rest)| rest);
    match rest.split('/').next().unwrap_or(rest).trim_end_matches(":443") {
        "docker.io" | "index.docker.io" => DOCKER_HUB,
        host => host,
    }
}

fn from_entry(entry: &Value) -> Option<Login> {
    if let Some(token) = text(&entry["identitytoken"]) {
        return Some(Login::Identity(token.into()));
    }
    if let Some(token) = text(&entry["registrytoken"]) {
        return Some(Login::Bearer(token.into()));
    }
    let pair = text(&entry["auth"]).and_then(|pair| String::from_utf8(BASE64_STANDARD.decode(pair).ok()?).ok());
    let (username, password) = match &pair {
        Some(pair) => pair.split_once(':')?,
        None => (text(&entry["username"])?, text(&entry["password"])?),
    };
    Some(Login::Basic { username: username.into(), password: password.into() })
}

async fn ask_helper(helper: &str, server: &str) -> Result<Option<Login>, String> {
    if !helper.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')) {
        return Err(format!("{helper:?} is not the name of a credential helper"));
    }
    let program = format!("docker-credential-{helper}");
    let mut command = program::command(&program)?;
    command.arg("get");
    let output = program::run(command, server, 1 << 20, HELPER_TIMEOUT).await;
    let output = output.map_err(|problem| format!("{program} {problem}"))?;
    if !output.status.success() {
        let said = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        if said[0].contains("credentials not found") {
            return Ok(None);
        }
        // By the protocol a failed helper prints its reason in place of the login, but one may fail after printing that.
        let reasons: Vec<_> = said.iter().map(|text| &**text).filter(|text| !text.contains("\"Secret\"")).collect();
        return Err(format!("{program} failed ({}): {}", output.status, program::quote(&reasons.join(" "), &[])));
    }
    let answer: Value = serde_json::from_slice(&output.stdout).map_err(|_| format!("{program} did not print JSON"))?;
    Ok(text(&answer["Secret"]).map(|secret| match answer["Username"].as_str().unwrap_or_default() {
        "<token>" => Login::Identity(secret.into()),
        username => Login::Basic { username: username.into(), password: secret.into() },
    }))
}
