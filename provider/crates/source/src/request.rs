//! What the caller asks for.

use std::path::PathBuf;

/// Names a chart. It has no `Debug`, since it holds credentials. An empty text counts as not given.
#[derive(Clone, Default)]
pub struct Request {
    /// A path, a URL, a name in `repository`, or `repo/name` from Helm's configuration.
    pub chart: String,
    /// A version or a range. Without one, the newest version that is no prerelease.
    pub version: Option<String>,
    /// A URL, a name from Helm's configuration, or a folder of charts.
    pub repository: Option<String>,
    pub auth: Auth,
    /// If given, the chart's provenance must verify against these keys.
    pub keyring: Option<PathBuf>,
    /// For the chart and its dependencies, where `auth` has no login.
    pub registries: Vec<RegistryLogin>,
    /// Takes the place of `version`, if a repository or a registry offers this chart in several.
    pub installed: Option<Installed>,
}

/// The chart that a release has.
#[derive(Clone)]
pub struct Installed {
    pub name: String,
    pub version: String,
    /// Whether the user has yet to be told that the release stays on this version.
    pub is_moving_in: bool,
}

/// A login for every chart in a registry.
#[derive(Clone)]
pub struct RegistryLogin {
    /// A host, with or without a scheme and a path.
    pub url: String,
    pub username: String,
    pub password: String,
}

/// How to talk to the chart's server.
#[derive(Clone, Default)]
pub struct Auth {
    pub username: Option<String>,
    pub password: Option<String>,
    /// Sent as a bearer token.
    pub token: Option<String>,
    /// PEM text or a path. Trusted on top of the system's roots.
    pub ca_certificate: Option<String>,
    /// PEM text or a path.
    pub client_certificate: Option<String>,
    /// PEM text or a path.
    pub client_key: Option<String>,
    /// Skips the check of the server's certificate.
    pub insecure: bool,
    /// Speaks HTTP, not HTTPS, to a registry.
    pub plain_http: bool,
    /// Also sends the credentials to another host that the repository's index names.
    pub pass_credentials: bool,
}

/// The name in `@name` or `alias:name`.
pub(crate) fn alias(repository: &str) -> Option<&str> {
    repository.strip_prefix('@').or_else(|| repository.strip_prefix("alias:"))
}

/// The text of an option, unless it is empty.
pub(crate) fn given(option: &Option<String>) -> Option<&str> {
    option.as_deref().filter(|text| !text.is_empty())
}

impl Auth {
    /// Whether there is a user name, a password or a token.
    pub(crate) fn has_login(&self) -> bool {
        [&self.username, &self.password, &self.token].into_iter().any(|part| given(part).is_some())
    }

    /// The same trust in servers, with nothing that identifies the user.
    pub(crate) fn anonymous(&self) -> Self {
        let Self { insecure, plain_http, .. } = *self;
        Self { ca_certificate: self.ca_certificate.clone(), insecure, plain_http, ..Self::default() }
    }

    /// Takes from `stored` what is not given. Halves of two logins, or of two key pairs, are never mixed.
    pub(crate) fn or(&self, stored: &Self) -> Self {
        let login = if self.has_login() { self } else { stored };
        let identity = if given(&self.client_certificate).is_some() { self } else { stored };
        Self {
            username: login.username.clone(),
            password: login.password.clone(),
            token: login.token.clone(),
            ca_certificate: given(&self.ca_certificate).or(given(&stored.ca_certificate)).map(str::to_owned),
            client_certificate: identity.client_certificate.clone(),
            client_key: given(&identity.client_key).or(given(&self.client_key)).map(str::to_owned),
            insecure: self.insecure || stored.insecure,
            plain_http: self.plain_http || stored.plain_http,
            pass_credentials: self.pass_credentials || (stored.pass_credentials && !self.has_login()),
        }
    }
}
