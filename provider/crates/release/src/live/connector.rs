//! A provider's configuration, and the cluster that it names.

use davit_cluster::{Cluster, Connection, Exec};
use davit_marks::{Marked, Marks};
use davit_schema::{ProviderConfig, RegistryConfig};
use tokio::sync::OnceCell;

use davit_plan::model::action::Purpose;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::report::{Report, Scrubber};
use davit_plan::model::spec::{Spec, decode};

/// Connects on first use, since a provider may be configured for a cluster that does not exist yet.
pub struct Connector {
    /// `None` while part of the configuration is unknown. Then no cluster is used, least of all the ambient one.
    connection: Option<Connection>,
    is_cluster_gone: bool,
    cluster: OnceCell<Cluster>,
    pub registries: Vec<RegistryConfig>,
}

impl Connector {
    /// Reads camelCase configuration.
    pub fn new(config: Marked) -> Result<Self> {
        if config.within("").has(Marks::UNKNOWN) {
            // A chart can be fetched before its cluster exists.
            let known = Some(&config.value["registries"]).filter(|_| !config.within("/registries").has(Marks::UNKNOWN));
            let registries = known.and_then(|list| serde_json::from_value(list.clone()).ok()).unwrap_or_default();
            return Ok(Self { connection: None, is_cluster_gone: false, cluster: OnceCell::new(), registries });
        }
        let scrubber = Scrubber::new([], [&config]);
        let invalid =
            |problem| scrubber.error(ErrorKind::Input.error(format_args!("provider configuration: {problem}")));
        let config: ProviderConfig = decode(config.value).map_err(invalid)?;
        let exec = config.exec.map(|exec| Exec {
            api_version: exec.api_version,
            command: exec.command,
            args: exec.args.unwrap_or_default(),
            env: exec.env.unwrap_or_default(),
        });
        let connection = Connection {
            kubeconfig: config.kubeconfig,
            config_paths: config.config_paths.map(|paths| paths.into_iter().map(Into::into).collect()),
            context: config.context,
            host: config.host,
            cluster_ca_certificate: config.cluster_ca_certificate,
            token: config.token,
            client_certificate: config.client_certificate,
            client_key: config.client_key,
            insecure: config.insecure,
            proxy_url: config.proxy_url,
            tls_server_name: config.tls_server_name,
            qps: config.qps,
            burst_limit: config.burst_limit,
            exec,
            ..Connection::default()
        };
        let by_variable = || std::env::var("DAVIT_CLUSTER_GONE").is_ok_and(|value| matches!(&*value, "1" | "true"));
        let is_cluster_gone = config.cluster_gone.unwrap_or_else(by_variable);
        Ok(Self {
            connection: Some(connection),
            is_cluster_gone,
            cluster: OnceCell::new(),
            registries: config.registries.unwrap_or_default(),
        })
    }

    pub fn is_known(&self) -> bool {
        self.connection.is_some()
    }

    /// Whether the user has said that the cluster in the state no longer exists.
    pub fn is_cluster_gone(&self) -> bool {
        self.is_cluster_gone
    }

    pub async fn cluster(&self) -> Result<&Cluster> {
        let unknown = || ErrorKind::Input.error("the provider's configuration is not known yet");
        let connection = self.connection.as_ref().ok_or_else(unknown)?;
        let connect =
            async || Cluster::connect(&connection.clone().with_variables(|name| std::env::var(name).ok())?).await;
        self.cluster.get_or_try_init(connect).await.map_err(|error| ErrorKind::Cluster.error(error))
    }

    /// The cluster to plan against. A preview that gives `kubeVersion` does without, if none is to be had.
    pub async fn cluster_for(&self, spec: &Spec, purpose: Purpose, report: &Report) -> Result<Option<&Cluster>> {
        if purpose == Purpose::Apply || spec.inputs.kube_version.is_none() {
            return self.cluster().await.map(Some);
        }
        let reached = async {
            let cluster = self.cluster().await?;
            cluster.version().await.map(|_| cluster).map_err(|error| ErrorKind::Cluster.error(error))
        };
        Ok(reached
            .await
            .inspect_err(|error| report.warning(format!("showing an install from the chart alone: {error}")))
            .ok())
    }
}
