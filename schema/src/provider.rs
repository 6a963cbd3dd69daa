//! The provider's configuration.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

/// How to reach the cluster. With nothing set: the Helm provider's `KUBE_*` variables, then `$KUBECONFIG`, then
/// `~/.kube/config`, then the pod's own account.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ProviderConfig {
    /// The path of a kubeconfig, or its text.
    #[schemars(extend("x-secret" = true))]
    pub kubeconfig: Option<String>,
    /// Paths of kubeconfigs to merge as `$KUBECONFIG` does, in place of `kubeconfig`.
    pub config_paths: Option<Vec<String>>,
    /// The kubeconfig's context. Defaults to its current one.
    pub context: Option<String>,
    /// The API server's URL, in place of a kubeconfig.
    pub host: Option<String>,
    /// The PEM certificate of the authority that signed the API server's.
    pub cluster_ca_certificate: Option<String>,
    /// A bearer token.
    #[schemars(extend("x-secret" = true))]
    pub token: Option<String>,
    /// A PEM client certificate.
    pub client_certificate: Option<String>,
    /// The client certificate's PEM key.
    #[schemars(extend("x-secret" = true))]
    pub client_key: Option<String>,
    /// Skips the check of the API server's certificate.
    pub insecure: Option<bool>,
    /// The URL of an HTTP or SOCKS5 proxy to the API server.
    pub proxy_url: Option<String>,
    /// The name to expect in the API server's certificate, if it is not the one in the URL.
    pub tls_server_name: Option<String>,
    /// The most requests per second to the API server. Defaults to no limit.
    pub qps: Option<f64>,
    /// How many requests may go at once before `qps` slows them. Defaults to 100.
    pub burst_limit: Option<u32>,
    /// A credential plugin, run again whenever its token expires.
    pub exec: Option<ExecConfig>,
    /// Says that the cluster in the state no longer exists. A destroy then forgets its releases and objects without
    /// connecting, and an apply installs them anew. Defaults to true if `$DAVIT_CLUSTER_GONE` is 1.
    pub cluster_gone: Option<bool>,
    /// Logins to OCI registries, for every chart and dependency whose `auth` has none.
    pub registries: Option<Vec<RegistryConfig>>,
}

/// A login to an OCI registry.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RegistryConfig {
    /// The registry, such as `oci://example.com`.
    pub url: String,
    /// The user's name.
    pub username: String,
    /// The user's password.
    #[schemars(extend("x-secret" = true))]
    pub password: String,
}

/// A program that prints an `ExecCredential`.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExecConfig {
    /// The version of `client.authentication.k8s.io` that the program speaks. Defaults to
    /// `client.authentication.k8s.io/v1beta1`.
    pub api_version: Option<String>,
    /// The program. No shell is involved.
    pub command: String,
    /// Its arguments.
    pub args: Option<Vec<String>>,
    /// Further environment variables.
    #[schemars(extend("x-secret" = true))]
    pub env: Option<BTreeMap<String, String>>,
}
