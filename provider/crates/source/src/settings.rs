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
    /// The folders that hold Helm's plugins.
    pub plugins: Vec<PathBuf>,
    /// What Helm tells a plugin about itself.
    pub helm_variables: Vec<(&'static str, PathBuf)>,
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
        let (config, cache, data) = match std::env::consts::OS {
            "macos" => (in_home("Library/Preferences"), in_home("Library/Caches"), in_home("Library")),
            "windows" => (variable("APPDATA"), variable("LOCALAPPDATA"), variable("APPDATA")),
            _ => (in_home(".config"), in_home(".cache"), in_home(".local/share")),
        };
        let helm = variable("HELM_CONFIG_HOME").or_else(|| Some(variable("XDG_CONFIG_HOME").or(config)?.join("helm")));
        let in_helm = |path: &str| Some(helm.as_ref()?.join(path));
        let logins = [
            variable("HELM_REGISTRY_CONFIG").or_else(|| in_helm("registry/config.json")),
            variable("DOCKER_CONFIG").or_else(|| in_home(".docker")).map(|folder| folder.join("config.json")),
        ];
        let helm_cache = variable("XDG_CACHE_HOME").or(if cfg!(windows) { variable("TEMP") } else { cache.clone() });
        let helm_cache = variable("HELM_CACHE_HOME").or_else(|| Some(helm_cache?.join("helm")));
        let cache = variable("XDG_CACHE_HOME").or(cache);
        let helm_data = variable("HELM_DATA_HOME").or_else(|| Some(variable("XDG_DATA_HOME").or(data)?.join("helm")));
        let plugins = variable("HELM_PLUGINS").or_else(|| Some(helm_data.as_ref()?.join("plugins")));
        let repositories = variable("HELM_REPOSITORY_CONFIG").or_else(|| in_helm("repositories.yaml"));
        let helm_variables = [
            ("HELM_BIN", Some("helm".into())),
            ("HELM_DEBUG", Some("false".into())),
            ("HELM_REPOSITORY_CACHE", helm_cache.as_ref().map(|folder| folder.join("repository"))),
            ("HELM_CACHE_HOME", helm_cache),
            ("HELM_CONFIG_HOME", helm.clone()),
            ("HELM_DATA_HOME", helm_data),
            ("HELM_PLUGINS", plugins.clone()),
            ("HELM_REGISTRY_CONFIG", logins[0].clone()),
            ("HELM_REPOSITORY_CONFIG", repositories.clone()),
        ];
        let helm_variables =
            helm_variables.into_iter().filter_map(|(name, usual)| Some((name, variable(name).or(usual)?)));
        Self {
            cache: variable("DAVIT_CACHE_DIR").or_else(|| Some(cache?.join("davit"))),
            repositories,
            plugins: plugins.iter().flat_map(std::env::split_paths).collect(),
            helm_variables: helm_variables.collect(),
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
