//! The arguments of `davit template` that say where the chart is, and the reading of it and of its values files.

use std::error::Error;
use std::io::{IsTerminal, Read};
use std::path::PathBuf;
use std::sync::Arc;

use davit_chart::Chart;
use davit_source::{Auth, Request, ValuesFile};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A folder, an archive, a URL, an oci:// or git+ reference, repo/name, a name in --repo, plain manifests, or a kustomization
    chart: String,
    /// The chart's version, or a range
    #[arg(long)]
    version: Option<String>,
    /// The repository that holds the chart
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// The name to log in with. A bearer token comes from $DAVIT_REGISTRY_TOKEN
    #[arg(long)]
    username: Option<String>,
    /// The password to log in with
    #[arg(long)]
    password: Option<String>,
    /// A certificate authority to trust besides the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<String>,
    /// A client certificate
    #[arg(long, value_name = "FILE")]
    cert_file: Option<String>,
    /// The client certificate's key
    #[arg(long, value_name = "FILE")]
    key_file: Option<String>,
    /// Skip the check of the server's certificate
    #[arg(long)]
    insecure_skip_tls_verify: bool,
    /// Reach an OCI registry over HTTP
    #[arg(long)]
    plain_http: bool,
    /// Send the credentials also to another host that the repository's index names
    #[arg(long)]
    pass_credentials: bool,
    /// Check the chart's provenance
    #[arg(long)]
    verify: bool,
    /// The public keys for --verify [default: ~/.gnupg/pubring.gpg]
    #[arg(long, value_name = "FILE")]
    keyring: Option<PathBuf>,
}

impl Args {
    pub fn request(self) -> Request {
        Request {
            installed: None,
            chart: self.chart,
            version: self.version,
            repository: self.repo,
            keyring: self.verify.then(|| self.keyring.unwrap_or_else(davit_source::default_keyring)),
            registries: Vec::new(),
            auth: Auth {
                username: self.username,
                password: self.password,
                token: std::env::var("DAVIT_REGISTRY_TOKEN").ok().filter(|token| !token.is_empty()),
                ca_certificate: self.ca_file,
                client_certificate: self.cert_file,
                client_key: self.key_file,
                insecure: self.insecure_skip_tls_verify,
                plain_http: self.plain_http,
                pass_credentials: self.pass_credentials,
            },
        }
    }
}

pub fn chart(request: &Request) -> Result<Chart, Box<dyn Error>> {
    // Starting a runtime would take a good part of the time that a local chart takes to render.
    if let Some(chart) = davit_source::load_local(request) {
        return Ok(chart?);
    }
    let warn = |text: &str| crate::tell(&format!("warning: {text}"));
    Ok(crate::block_on(davit_source::load(request, Arc::new(progress), Arc::new(warn)))??)
}

pub fn values_file(name: &str, request: &Request, chart: &Chart) -> Result<ValuesFile, Box<dyn Error>> {
    if name == "-" {
        let mut bytes = Vec::new();
        std::io::stdin().read_to_end(&mut bytes).map_err(|error| format!("cannot read standard input: {error}"))?;
        return Ok(ValuesFile { name: name.into(), bytes });
    }
    match ValuesFile::read_local(name, chart) {
        Some(file) => Ok(file?),
        None => Ok(crate::block_on(ValuesFile::read(name, request, Some(chart), Arc::new(progress)))??),
    }
}

fn progress(text: &str) {
    if std::io::stderr().is_terminal() {
        crate::tell(text);
    }
}
