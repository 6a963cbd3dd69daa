//! Gets a chart from wherever it is: a folder, an archive, a URL, a chart repository, an OCI registry, git, or a
//! Helm plugin.
//!
//! Downloads are checked against their digests and kept in a cache, from which a pinned chart (an exact version or a
//! digest) loads when its server is away. Credentials go only to the scheme, host and port that they were given for.

mod address;
mod archive;
mod cache;
mod complaint;
mod confinement;
mod error;
mod fetch;
mod git;
mod http;
mod index;
mod local;
mod logins;
mod manifests;
mod plugins;
mod program;
mod provenance;
mod reference;
mod registry;
mod request;
mod settings;
#[cfg(test)]
mod tests;
mod tls;
mod values;
mod versions;

use std::sync::Arc;

use davit_chart::Chart;

pub use error::Error;
pub use request::{Auth, Installed, RegistryLogin, Request};
pub use values::ValuesFile;

use fetch::Fetcher;
use local::Local;
use settings::Settings;

/// Receives a line of text about a download under way, or a warning.
pub type Progress = Arc<dyn Fn(&str) + Send + Sync>;

/// Loads a local chart without a runtime. `None` if the chart or one of its dependencies needs [`load`].
pub fn load_local(request: &Request) -> Option<Result<Chart, Error>> {
    match Local::read(request)? {
        Ok(local) if local.wanted().is_empty() => Some(Ok(local.assemble(&mut std::iter::empty()))),
        Ok(_) => None,
        Err(error) => Some(Err(error)),
    }
}

/// Whether the request is for a path, which holds just one version.
pub fn is_on_disk(request: &Request) -> bool {
    local::local_path(request).is_some()
}

/// Loads any chart. The missing dependencies of a local one are fetched into memory; its folder is never written to.
pub async fn load(request: &Request, progress: Progress, warn: Progress) -> Result<Chart, Error> {
    Fetcher::new(Settings::from_environment(), progress, warn).load(request).await
}

/// The keyring that Helm uses unless told otherwise.
pub fn default_keyring() -> std::path::PathBuf {
    let folder = settings::variable("GNUPGHOME").or_else(|| Some(std::env::home_dir()?.join(".gnupg")));
    folder.unwrap_or_else(|| ".gnupg".into()).join("pubring.gpg")
}

/// Runs file and CPU work off the runtime's threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Error::Unavailable("loading the chart was cancelled".into()),
    })
}
