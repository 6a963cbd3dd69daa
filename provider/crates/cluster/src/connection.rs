//! From the provider's settings to a client configuration.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::Config;
use kube::config::{self, AuthInfo, ExecConfig, Kubeconfig, KubeconfigError};

use crate::Error;

/// How to reach a cluster. With neither `kubeconfig` nor `host`: `$KUBECONFIG`, then `~/.kube/config`, then the
/// pod's service account. With either, none of those is read. The other fields override what the kubeconfig says.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Connection {
    /// A path, in which `~` is expanded, or the text of a kubeconfig.
    pub kubeconfig: Option<String>,
    /// The context to use in place of the current one.
    pub context: Option<String>,
    /// The API server's URL; `https://` may be left out.
    pub host: Option<String>,
    /// The certificates to trust, as PEM.
    pub cluster_ca_certificate: Option<String>,
    /// A bearer token.
    pub token: Option<String>,
    /// A client certificate, as PEM.
    pub client_certificate: Option<String>,
    /// Its key, as PEM.
    pub client_key: Option<String>,
    /// Accepts any server certificate.
    pub insecure: Option<bool>,
    /// An HTTP, HTTPS or SOCKS5 proxy.
    pub proxy_url: Option<String>,
    /// A credential plugin.
    pub exec: Option<Exec>,
    /// What only the environment can say. [`Connection::with_variables`] fills it in.
    pub environment: Environment,
}

/// The parts of a connection that have a `KUBE_*` variable and no setting.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Environment {
    /// The names of the variables that are in use.
    pub(crate) used: Vec<&'static str>,
    /// The kubeconfigs to merge in place of the ambient ones, and the variable that lists them.
    pub(crate) files: Option<(&'static str, Vec<PathBuf>)>,
    /// The kubeconfig's cluster and user to take in place of the context's.
    pub(crate) context_cluster: Option<String>,
    pub(crate) context_user: Option<String>,
    pub(crate) tls_server_name: Option<String>,
    pub(crate) username: Option<String>,
    pub(crate) password: Option<String>,
}

/// A program that prints an `ExecCredential`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Exec {
    /// The version of `ExecCredential` to ask for.
    pub api_version: Option<String>,
    /// The program, which is run without a shell.
    pub command: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Added to our own environment.
    pub env: BTreeMap<String, String>,
}

// Most fields may hold credentials, so these print none of them.
impl std::fmt::Debug for Connection {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Connection").field("context", &self.context).finish_non_exhaustive()
    }
}

impl std::fmt::Debug for Exec {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Exec").field("command", &self.command).finish_non_exhaustive()
    }
}

/// The name of the cluster, user and context that are made up when there is no kubeconfig.
const SYNTHETIC: &str = "davit";

/// A longer "path" is more likely an encoded kubeconfig, which must not be quoted.
const LONGEST_QUOTED_PATH: usize = 255;

impl Connection {
    /// A fault may lie in a variable that the user has forgotten, so the error names those in use.
    pub(crate) fn load(&self) -> Result<Config, Error> {
        self.build().map_err(|error| match (error, &self.environment.used[..]) {
            (Error::Config(problem), used @ [_, ..]) => {
                Error::Config(format!("{problem} (the environment sets {})", used.join(", ")))
            }
            (error, _) => error,
        })
    }

    fn build(&self) -> Result<Config, Error> {
        for (field, value) in [("kubeconfig", &self.kubeconfig), ("host", &self.host)] {
            if value.as_ref().is_some_and(|value| value.trim().is_empty()) {
                return Err(Error::Config(format!("`{field}` is set but empty")));
            }
        }
        let file = match (&self.kubeconfig, &self.host) {
            (Some(given), _) => Some(read_given(given)?),
            (None, _) if let Some((variable, paths)) = &self.environment.files => Some(read_merged(variable, paths)?),
            (None, Some(_)) if given(&self.context).is_some() => {
                return Err(Error::Config("`context` needs `kubeconfig` when `host` is set".into()));
            }
            (None, Some(_)) => Some(synthetic(config::Cluster::default(), AuthInfo::default(), None)),
            (None, None) => read_ambient()?,
        };
        let mut file = match file {
            Some(file) => file,
            None => in_cluster()?,
        };
        self.override_cluster(&mut file)?;
        let mut config = Config::try_from(file).map_err(|error| describe(&error, "the kubeconfig"))?;
        // Generated kubeconfigs may hold `token: ""` beside a plugin. kube hides the text, except from serde.
        if serde_json::json!(config.auth_info)["token"] == "" {
            config.auth_info.token = None;
        }
        self.override_user(&mut config.auth_info)?;
        if config.default_namespace.is_empty() {
            config.default_namespace = "default".into();
        }
        Ok(config)
    }

    fn override_cluster(&self, file: &mut Kubeconfig) -> Result<(), Error> {
        let Some(name) = given(&self.context).or(given(&file.current_context)).map(str::to_owned) else {
            return Err(Error::Config("the kubeconfig has no current context; set `context`".into()));
        };
        let Some(context) = file.contexts.iter_mut().find(|it| it.name == name).and_then(|it| it.context.as_mut())
        else {
            let known: Vec<_> = file.contexts.iter().map(|known| known.name.as_str()).collect();
            return Err(Error::Config(format!("the kubeconfig has no context {name:?}, only {known:?}")));
        };
        if let Some(cluster) = &self.environment.context_cluster {
            context.cluster.clone_from(cluster);
        }
        if let Some(user) = &self.environment.context_user {
            if !file.auth_infos.iter().any(|known| known.name == *user) {
                return Err(Error::Config(format!("the kubeconfig has no user {user:?}")));
            }
            context.user = Some(user.clone());
        }
        let entry = file.clusters.iter_mut().find(|known| known.name == context.cluster);
        let Some(cluster) = entry.and_then(|entry| entry.cluster.as_mut()) else {
            return Err(Error::Config(format!("the kubeconfig has no cluster {:?}", context.cluster)));
        };
        if let Some(server) = given(&self.host).or(given(&cluster.server)).map(str::trim) {
            let scheme = if server.contains("://") { "" } else { "https://" };
            cluster.server = Some(format!("{scheme}{server}"));
        }
        if let Some(authority) = given(&self.cluster_ca_certificate) {
            cluster.certificate_authority_data = Some(encode_pem("cluster CA certificate", authority)?);
        }
        if let Some(proxy) = given(&self.proxy_url) {
            cluster.proxy_url = Some(proxy.into());
        }
        if let Some(name) = &self.environment.tls_server_name {
            cluster.tls_server_name = Some(name.clone());
        }
        if self.insecure == Some(true) {
            cluster.insecure_skip_tls_verify = Some(true);
        }
        file.current_context = Some(name);
        Ok(())
    }

    fn override_user(&self, user: &mut AuthInfo) -> Result<(), Error> {
        let (token, certificate, key) = (given(&self.token), given(&self.client_certificate), given(&self.client_key));
        if certificate.is_some() != key.is_some() {
            return Err(Error::Config("a client certificate and a client key must be given together".into()));
        }
        let Environment { username, password, .. } = &self.environment;
        if username.is_some() != password.is_some() {
            return Err(Error::Config("a user name and a password must be given together".into()));
        }
        if username.is_some() && token.is_some() {
            return Err(Error::Config("a token and a password cannot both be given".into()));
        }
        if token.is_none() && certificate.is_none() && self.exec.is_none() && username.is_none() {
            return Ok(());
        }
        // Given credentials replace the kubeconfig's; mixing them could sign in as someone else.
        *user = AuthInfo {
            token: token.map(|token| token.trim().to_owned().into()),
            client_certificate_data: certificate.map(|pem| encode_pem("client certificate", pem)).transpose()?,
            client_key_data: key.map(|pem| encode_pem("client key", pem)).transpose()?.map(Into::into),
            username: username.clone(),
            password: password.clone().map(Into::into),
            exec: self.exec.as_ref().map(Exec::to_config),
            ..Default::default()
        };
        Ok(())
    }
}

impl Exec {
    fn to_config(&self) -> ExecConfig {
        let variable = |(name, value): (&String, &String)| {
            HashMap::from([("name".to_owned(), name.clone()), ("value".to_owned(), value.clone())])
        };
        ExecConfig {
            api_version: self.api_version.clone(),
            command: Some(self.command.clone()),
            args: Some(self.args.clone()),
            env: Some(self.env.iter().map(variable).collect()),
            ..Default::default()
        }
    }
}

pub(crate) fn given(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().filter(|value| !value.is_empty())
}

fn encode_pem(what: &str, pem: &str) -> Result<String, Error> {
    if !pem.contains("-----BEGIN ") {
        return Err(Error::Config(format!("the {what} is not PEM text; if it is base64, decode it first")));
    }
    Ok(STANDARD.encode(pem))
}

fn read_given(given: &str) -> Result<Kubeconfig, Error> {
    let trimmed = given.trim();
    if trimmed.contains('\n') || trimmed.starts_with('{') || trimmed.contains(": ") {
        return Kubeconfig::from_yaml(given).map_err(|error| describe(&error, "the kubeconfig text"));
    }
    if trimmed.len() > LONGEST_QUOTED_PATH && !Path::new(trimmed).exists() {
        return Err(Error::Config("`kubeconfig` is neither a file nor YAML; if it is base64, decode it first".into()));
    }
    read_file(&expand_home(Path::new(trimmed)))
}

fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

fn read_file(path: &Path) -> Result<Kubeconfig, Error> {
    Kubeconfig::read_from(path).map_err(|error| describe(&error, &path.display().to_string()))
}

/// The user's own kubeconfig, if there is one.
fn read_ambient() -> Result<Option<Kubeconfig>, Error> {
    let Some(list) = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) else {
        let path = std::env::home_dir().map(|home| home.join(".kube").join("config"));
        return path.filter(|path| path.exists()).map(|path| read_file(&path)).transpose();
    };
    read_merged("KUBECONFIG", &std::env::split_paths(&list).collect::<Vec<_>>()).map(Some)
}

/// Merges the files that `variable` lists. Like kubectl, skips those that do not exist.
fn read_merged(variable: &str, listed: &[PathBuf]) -> Result<Kubeconfig, Error> {
    let paths: Vec<_> = listed.iter().map(|path| expand_home(path)).filter(|path| path.exists()).collect();
    if paths.is_empty() {
        let list = listed.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
        // A variable may hold a kubeconfig's text by mistake, which must not be quoted.
        let is_quotable = list.len() <= LONGEST_QUOTED_PATH && !list.contains(['\n', '{']);
        let quote = if is_quotable { format!(": {list}") } else { String::new() };
        return Err(Error::Config(format!("${variable} names no file that exists{quote}")));
    }
    let merge = |merged: Kubeconfig, path: &PathBuf| {
        let mut next = read_file(path)?;
        next.current_context = next.current_context.filter(|name| !name.is_empty());
        merged.merge(next).map_err(|error| describe(&error, &path.display().to_string()))
    };
    paths.iter().try_fold(Kubeconfig::default(), merge)
}

/// The pod's service account, as a kubeconfig so that the same overrides apply.
fn in_cluster() -> Result<Kubeconfig, Error> {
    let config = Config::incluster().map_err(|_| {
        Error::Config("there is no $KUBECONFIG, ~/.kube/config or service account; set `kubeconfig` or `host`".into())
    })?;
    let cluster = config::Cluster {
        server: Some(config.cluster_url.to_string()),
        certificate_authority: config.root_cert_file.map(|path| path.display().to_string()),
        ..Default::default()
    };
    Ok(synthetic(cluster, config.auth_info, Some(config.default_namespace)))
}

fn synthetic(cluster: config::Cluster, user: AuthInfo, namespace: Option<String>) -> Kubeconfig {
    let name = || SYNTHETIC.to_owned();
    let context = config::Context { cluster: name(), user: Some(name()), namespace, ..Default::default() };
    Kubeconfig {
        clusters: vec![config::NamedCluster { name: name(), cluster: Some(cluster), ..Default::default() }],
        auth_infos: vec![config::NamedAuthInfo { name: name(), auth_info: Some(user), ..Default::default() }],
        contexts: vec![config::NamedContext { name: name(), context: Some(context), ..Default::default() }],
        current_context: Some(name()),
        ..Default::default()
    }
}

fn describe(error: &KubeconfigError, source: &str) -> Error {
    Error::Config(match error {
        // The parser's own message quotes the lines around the fault, which may hold credentials.
        KubeconfigError::Parse(fault) => match fault.location() {
            Some(place) => format!("{source} is not a valid kubeconfig at line {}", place.line()),
            None => format!("{source} is not a valid kubeconfig"),
        },
        KubeconfigError::ReadConfig(problem, _) => format!("cannot read {source}: {problem}"),
        other => format!("{source}: {other}"),
    })
}
