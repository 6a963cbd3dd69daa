//! Keeps a release on the version that it has, where a repository or a registry would give the newest.

use davit_chart::Chart;

use super::Fetcher;
use crate::reference::{Reference, Target};
use crate::{Error, Installed, Request};

impl Fetcher {
    pub(super) async fn remote_or_installed(&self, request: &Request) -> Result<Chart, Error> {
        let Some(Installed { name, version, is_moving_in }) = &request.installed else {
            return self.remote(request).await;
        };
        if !self.offers_versions(request).await? {
            return self.remote(request).await;
        }
        let reason = format!(
            "the release has moved in with {name} {version}, and stays on that while `version` is not set. Set it to \
             upgrade, or to \"*\" to follow the newest"
        );
        let held = match self.remote(&Request { version: Some(version.clone()), ..request.clone() }).await {
            Ok(chart) if chart.name() == name => {
                if *is_moving_in {
                    (self.warn)(&reason);
                }
                return Ok(chart);
            }
            held => held,
        };
        // The version says nothing about another chart, and only a chart's own files tell whether it is one.
        match (self.remote(request).await, held) {
            (Ok(newest), Err(error)) if newest.name() == name => {
                Err(error.reworded(|message| format!("{message}\nThis version is wanted because {reason}")))
            }
            (Err(_), Err(error)) => Err(error),
            (newest, _) => newest,
        }
    }

    /// The URL of an archive names one version, and so does a tag or a digest.
    async fn offers_versions(&self, request: &Request) -> Result<bool, Error> {
        let remote = self.locate(request).await?;
        let is_bare = || Reference::parse(&remote.url, None).is_ok_and(|it| it.target == Target::Range(None));
        Ok(remote.name.is_some() || (remote.url.scheme() == "oci" && is_bare()))
    }
}
