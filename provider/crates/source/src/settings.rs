//! Where this machine keeps the cache and Helm's and Docker's configuration.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::request::given;
use crate::{Auth, Error};

/// A path is `None` if there is no home folder to put it in.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub cache: Option<PathBuf>,
    /// Helm's `repositories.yaml`.
    pub repositories: Option<PathBuf>,
    /// Files in the format of Docker's `config.json`. The first that knows a registry wins.
    pub logins: Vec<PathBuf>,
}

/// An entry of `repositories.yaml`.
pub(crate) struct Repository {
    pub name: String,
    pub url: String,
    pub auth: Auth,
}

pub(crate) fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

impl Settings {
    pub fn from_environment() -> Self {
        let in_home = |path: &str| Some(std::env::home_dir()?.join(path));
        let (config, cache) = match std::env::consts::OS {
            "macos" => (in_home("Library/Preferences"), in_home("Library/Caches")),
            "windows" => (variable("APPDATA"), variable("LOCALAPPDATA")),
            _ => (in_home(".config"), in_home(".cache")),
        };
        let helm = variable("HELM_CONFIG_HOME").or_else(|| Some(variable("XDG_CONFIG_HOME").or(config)?.join("helm")));
        let in_helm = |path: &str| Some(helm.as_ref()?.join(path));
        let logins = [
            variable("HELM_REGISTRY_CONFIG").or_else(|| in_helm("registry/config.json")),
            variable("DOCKER_CONFIG").or_else(|| in_home(".docker")).map(|folder| folder.join("config.json")),
        ];
        Self {
            cache: variable("DAVIT_CACHE_DIR").or_else(|| Some(variable("XDG_CACHE_HOME").or(cache)?.join("davit"))),
            repositories: variable("HELM_REPOSITORY_CONFIG").or_else(|| in_helm("repositories.yaml")),
            logins: logins.into_iter().flatten().collect(),
        }
    }

    /// What `helm repo add` has stored.
    pub async fn repositories(&self) -> Result<Vec<Repository>, Error> {
        let Some(path) = &self.repositories else { return Ok(Vec::new()) };
        let bytes = match tokio::fs::read(path).await {
            Ok(bytes) => bytes,
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
            Err(cause) => return Err(Error::Unavailable(format!("{}: {cause}", path.display()))),
        };
        let file = davit_yaml::decode(&bytes).and_then(|text| davit_yaml::to_json(&text));
        let file = file.map_err(|cause| Error::Unavailable(format!("{}: {cause}", path.display())))?;
        Ok(file["repositories"].as_array().into_iter().flatten().map(Repository::from_json).collect())
    }
}

impl Repository {
    /// Whether the certificates and the key that the entry names still exist.
    pub fn has_its_files(&self) -> bool {
        let files = [&self.auth.ca_certificate, &self.auth.client_certificate, &self.auth.client_key];
        files.into_iter().filter_map(given).all(|path| Path::new(path).is_file())
    }

    fn from_json(entry: &Value) -> Self {
        let text = |field: &str| match &entry[field] {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        let auth = Auth {
            username: text("username"),
            password: text("password"),
            ca_certificate: text("caFile"),
            client_certificate: text("certFile"),
            client_key: text("keyFile"),
            insecure: entry["insecure_skip_tls_verify"] == true,
            pass_credentials: entry["pass_credentials_all"] == true,
            ..Auth::default()
        };
        Self { name: text("name").unwrap_or_default(), url: text("url").unwrap_or_default(), auth }
    }
}
