//! From the provider's settings to a client configuration.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use davit_proxy::Proxy;
use kube::Config;
use kube::config::{self, AuthInfo, ExecConfig};

use crate::kubeconfig::Kubeconfigs;
use crate::token_store::TokenStore;
use crate::{Error, tls};

/// How to reach a cluster. Without `kubeconfig`, `config_paths` and `host`: `$KUBECONFIG`, then `~/.kube/config`,
/// then the pod's service account. With any, none of those is read. The other fields override the kubeconfig.
#[derive(Clone, Default, PartialEq)]
pub struct Connection {
    /// A path, in which `~` is expanded, or the text of a kubeconfig.
    pub kubeconfig: Option<String>,
    /// Kubeconfigs to merge, in place of `kubeconfig`.
    pub config_paths: Option<Vec<PathBuf>>,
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
    /// The name to ask the server for and to expect in its certificate, in place of the URL's.
    pub tls_server_name: Option<String>,
    /// The most requests per second. There is no limit unless it is positive.
    pub qps: Option<f64>,
    /// How many requests may go at once before `qps` slows them.
    pub burst_limit: Option<u32>,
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

/// A connection with the kubeconfig and all overrides worked in.
pub(crate) struct Target {
    pub(crate) config: Config,
    pub(crate) proxy: Option<Proxy>,
    /// Where renewed OIDC tokens belong, if the user comes from a file.
    pub(crate) store: Option<TokenStore>,
}

/// The entries that a context selects.
#[derive(Default)]
struct Chosen {
    cluster: config::Cluster,
    user: AuthInfo,
    namespace: Option<String>,
    store: Option<TokenStore>,
}

impl Connection {
    /// A fault may lie in a variable that the user has forgotten, so the error names those in use.
    pub(crate) fn load(&self) -> Result<Target, Error> {
        self.build().map_err(|error| match (error, &self.environment.used[..]) {
            (Error::Config(problem), used @ [_, ..]) => {
                Error::Config(format!("{problem} (the environment sets {})", used.join(", ")))
            }
            (error, _) => error,
        })
    }

    fn build(&self) -> Result<Target, Error> {
        let Chosen { mut cluster, mut user, namespace, store } = self.choose()?;
        self.override_cluster(&mut cluster)?;
        if let Some(plugin) = user.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
            let info = config::ExecAuthCluster::try_from(&cluster);
            plugin.cluster = Some(info.map_err(|error| Error::Config(error.to_string()))?);
        }
        self.override_user(&mut user)?;
        let server = cluster.server.ok_or_else(|| Error::Config("the kubeconfig's cluster has no server".into()))?;
        // Neither URL is quoted, since it may hold a password.
        let bad_server = |problem: String| Error::Config(format!("the server's URL is not valid: {problem}"));
        let mut config = Config::new(server.parse::<http::Uri>().map_err(|error| bad_server(error.to_string()))?);
        let proxy = match &cluster.proxy_url {
            Some(url) => Some(Proxy::parse(url).ok_or_else(|| {
                Error::Config("the proxy URL must be valid and start with http://, https:// or socks5://".into())
            })?),
            None => url::Url::parse(&server).ok().and_then(|url| Proxy::for_url(&url)),
        };
        let (data, file) = (cluster.certificate_authority_data.as_deref(), cluster.certificate_authority.as_deref());
        config.root_cert = tls::certificates("cluster CA certificate", data, file)?;
        config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
        config.disable_compression = cluster.disable_compression == Some(true);
        config.tls_server_name = cluster.tls_server_name;
        config.default_namespace = given(&namespace).unwrap_or("default").into();
        config.auth_info = user;
        Ok(Target { config, proxy, store })
    }

    fn choose(&self) -> Result<Chosen, Error> {
        for (field, value) in [("kubeconfig", &self.kubeconfig), ("host", &self.host)] {
            if value.as_ref().is_some_and(|value| value.trim().is_empty()) {
                return Err(Error::Config(format!("`{field}` is set but empty")));
            }
        }
        let files = match (&self.kubeconfig, &self.config_paths, &self.environment.files) {
            (Some(_), Some(_), _) => return Err(Error::Config("set `kubeconfig` or `configPaths`, not both".into())),
            (Some(given), ..) => Kubeconfigs::given(given)?,
            (_, Some(paths), _) => Kubeconfigs::merged("`configPaths`", paths)?,
            (.., Some((variable, paths))) => Kubeconfigs::merged(&format!("${variable}"), paths)?,
            _ if self.host.is_some() && given(&self.context).is_some() => {
                return Err(Error::Config("`context` needs `kubeconfig` when `host` is set".into()));
            }
            _ if self.host.is_some() => return Ok(Chosen::default()),
            _ => match Kubeconfigs::ambient()? {
                Some(files) => files,
                None => return self.in_cluster(),
            },
        };
        let Some(name) = given(&self.context).or(files.current_context()) else {
            return Err(Error::Config("the kubeconfig has no current context; set `context`".into()));
        };
        let context = files.context(name)?;
        let Environment { context_cluster, context_user, .. } = &self.environment;
        let cluster = files.cluster(context_cluster.as_ref().unwrap_or(&context.cluster))?;
        let name = given(context_user).or(given(&context.user)).unwrap_or_default();
        let found = files.user(name)?;
        if found.is_none() && context_user.is_some() {
            return Err(Error::Config(format!("the kubeconfig has no user {name:?}")));
        }
        let (user, path) = found.unwrap_or_default();
        let store = path.map(|path| TokenStore { path, user: name.into() });
        Ok(Chosen { cluster, user, namespace: context.namespace, store })
    }

    /// Uses the pod's service account. It fails if a context, cluster or user was named, because those exist only in a
    /// kubeconfig.
    fn in_cluster(&self) -> Result<Chosen, Error> {
        let config = Config::incluster().map_err(|_| {
            Error::Config(
                "there is no $KUBECONFIG, ~/.kube/config or service account; set `kubeconfig` or `host`".into(),
            )
        })?;
        let Environment { context_cluster, context_user, .. } = &self.environment;
        if let Some(name) = [&self.context, context_cluster, context_user].into_iter().find_map(given) {
            return Err(Error::Config(format!("there is no kubeconfig in which to look up {name:?}")));
        }
        let cluster = config::Cluster {
            server: Some(config.cluster_url.to_string()),
            certificate_authority: config.root_cert_file.map(|path| path.display().to_string()),
            ..Default::default()
        };
        Ok(Chosen { cluster, user: config.auth_info, namespace: Some(config.default_namespace), store: None })
    }

    fn override_cluster(&self, cluster: &mut config::Cluster) -> Result<(), Error> {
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
        if let Some(name) = given(&self.tls_server_name) {
            cluster.tls_server_name = Some(name.into());
        }
        if self.insecure == Some(true) {
            cluster.insecure_skip_tls_verify = Some(true);
        }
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
