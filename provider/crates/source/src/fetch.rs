//! Works out where a chart is, and gets it from the cache or from there.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use davit_chart::Chart;
use futures::{StreamExt, TryStreamExt};
use reqwest::{StatusCode, Url};
use tokio::sync::{Mutex, OnceCell};

use crate::address::{self, is_same_server, shown};
use crate::cache::{Cache, Digest, Package};
use crate::http::{Call, Http, MAX_ARCHIVE_BYTES, MAX_INDEX_BYTES};
use crate::local::{Local, Wanted};
use crate::logins::Login;
use crate::reference::{Reference, Target, is_name};
use crate::registry::Registry;
use crate::request::given;
use crate::settings::Settings;
use crate::{Auth, Error, Progress, Request, blocking, index, provenance, versions};

const CONCURRENT_DEPENDENCIES: usize = 6;

type Index = Arc<Vec<u8>>;

/// Loads one chart and its dependencies.
pub(crate) struct Fetcher {
    pub settings: Settings,
    pub cache: Cache,
    pub progress: Progress,
    /// Dependencies tend to share a repository, whose index is downloaded once.
    indexes: Mutex<HashMap<Url, Arc<OnceCell<Index>>>>,
}

/// A chart that is not on disk.
struct Remote {
    url: Url,
    /// The chart's name, if `url` is a repository with an index.
    name: Option<String>,
    version: Option<String>,
    auth: Auth,
    keyring: Option<PathBuf>,
}

impl Fetcher {
    pub fn new(settings: Settings, progress: Progress) -> Self {
        Self { cache: Cache { folder: settings.cache.clone() }, settings, progress, indexes: Mutex::default() }
    }

    pub async fn load(&self, request: &Request) -> Result<Chart, Error> {
        let owned = request.clone();
        let Some(local) = blocking(move || Local::read(&owned)).await?.transpose()? else {
            return self.remote(request).await;
        };
        let wanted = local.wanted();
        let downloads: Vec<_> =
            wanted.iter().map(|each| self.dependency(each, auth_for(each, &wanted, request))).collect();
        let charts: Vec<_> = futures::stream::iter(downloads).buffered(CONCURRENT_DEPENDENCIES).try_collect().await?;
        Ok(local.assemble(&mut charts.into_iter()))
    }

    async fn dependency(&self, wanted: &Wanted, auth: Auth) -> Result<Chart, Error> {
        let Wanted { name, version, repository, replaces } = wanted.clone();
        let action = match replaces.as_str() {
            "" => "cannot fetch a dependency".to_owned(),
            stale => format!("charts/ holds {name} {stale}, and the wanted version {version:?} cannot be fetched"),
        };
        let request =
            Request { chart: name, version: Some(version), repository: Some(repository), auth, keyring: None };
        self.remote(&request).await.map_err(|error| error.during(&action))
    }

    async fn remote(&self, request: &Request) -> Result<Chart, Error> {
        let remote = self.locate(request).await?;
        let origin = match &remote.name {
            Some(name) => shown(&address::child(&remote.url, name)),
            None => shown(&remote.url),
        };
        let in_context = |error: Error| error.during(&format!("chart {origin}"));
        // What came over a connection that nobody vouched for must not serve a run that asks for a safe one.
        let is_unchecked = remote.auth.insecure || remote.auth.plain_http;
        let pin =
            remote.pin().map_err(in_context)?.map(|pin| if is_unchecked { format!("unchecked {pin}") } else { pin });
        if let Some(pin) = &pin
            && let Some(package) = self.cache.pinned(pin).await
            && let Ok((chart, _)) = self.open(&origin, package, &remote).await
        {
            return Ok(chart);
        }
        let package = self.download(&remote).await.map_err(in_context)?;
        // Only what loads and verifies is kept, so a bad answer does not outlive its repair.
        let (chart, package) = self.open(&origin, package, &remote).await?;
        self.cache.store(pin.as_deref(), package).await;
        Ok(chart)
    }

    async fn open(&self, origin: &str, package: Package, remote: &Remote) -> Result<(Chart, Package), Error> {
        let (name, keyring) = (origin.to_owned(), remote.keyring.clone());
        let (opened, package) = blocking(move || (open(&name, &package, keyring.as_deref()), package)).await?;
        let (chart, signer) = opened?;
        if let Some(version) = &remote.version
            && remote.url.scheme() == "oci"
            && matches!(Reference::parse(&remote.url, None)?.target, Target::Digest(_))
            && !versions::satisfies(chart.version(), version)
        {
            return Err(Error::Invalid(format!("{origin} is version {}, not {version}", chart.version())));
        }
        if let Some(signer) = signer {
            (self.progress)(&format!("{} {} is signed by {signer}", chart.name(), chart.version()));
        }
        Ok((chart, package))
    }

    async fn locate(&self, request: &Request) -> Result<Remote, Error> {
        let chart = request.chart.as_str();
        let (location, name) = match (given(&request.repository), chart.split_once('/')) {
            _ if chart.contains("://") => (chart, None),
            (Some(repository), _) => (repository, Some(chart)),
            (None, Some((repository, name))) => (repository, Some(name)),
            (None, None) => (chart, None),
        };
        let (mut url, auth) =
            self.server(location, &request.auth).await.map_err(|error| match given(&request.repository) {
                None if !chart.contains("://") => error.during(&format!("{chart} is not an existing path")),
                _ => error,
            })?;
        let mut name = name.map(str::to_owned);
        if let Some(name) = name.take_if(|_| url.scheme() == "oci") {
            url = address::child(&url, &name);
        }
        let version = given(&request.version).map(str::to_owned);
        Ok(Remote { url, name, version, auth: request.auth.or(&auth), keyring: request.keyring.clone() })
    }

    /// The URL that a URL or a repository's name stands for, and what this machine knows of it.
    async fn server(&self, location: &str, own: &Auth) -> Result<(Url, Auth), Error> {
        let stored = self.settings.repositories().await;
        if location.contains("://") {
            let (url, login) = address::parse(location)?;
            // A URL does not depend on Helm's configuration: with a login it is not consulted, and what is broken in
            // it is passed over.
            if own.has_login() || login.has_login() {
                return Ok((url, login));
            }
            let inside = address::child(&url, "");
            let known = stored.unwrap_or_default().into_iter().filter_map(|repository| {
                let base = address::child(&address::parse(&repository.url).ok()?.0, "");
                let holds_url = is_same_server(&base, &url) && inside.path().starts_with(base.path());
                (holds_url && repository.has_its_files()).then(|| (base.path().len(), repository.auth))
            });
            let (_, auth) = known.max_by_key(|(length, _)| *length).unwrap_or_default();
            return Ok((url, auth));
        }
        let name = alias(location).unwrap_or(location);
        match stored?.into_iter().find(|repository| repository.name == name) {
            Some(repository) => address::parse(&repository.url).map(|(url, login)| (url, repository.auth.or(&login))),
            None if is_name(name) => Err(Error::Unavailable(format!(
                "Helm's configuration has no repository named {name:?}; give its URL, or run `helm repo add`"
            ))),
            None => Err(Error::Invalid("a repository's URL must start with http://, https:// or oci://".into())),
        }
    }

    async fn download(&self, remote: &Remote) -> Result<Package, Error> {
        let Some(name) = remote.name.clone() else { return self.package(remote, None).await };
        let (index, version) = (self.index(remote).await?, remote.version.clone());
        let entry = blocking(move || index::find(&index, &name, version.as_deref())).await??;
        let link = entry.urls.iter().flatten().next().map_or("", String::as_str);
        let (url, login) = address::resolve(&remote.url, link)?;
        let is_trusted = remote.auth.pass_credentials || is_same_server(&url, &remote.url);
        let auth = login.or(&if is_trusted { remote.auth.clone() } else { remote.auth.anonymous() });
        let listed = Remote { url, name: None, version: entry.version, auth, keyring: remote.keyring.clone() };
        self.package(&listed, entry.digest.as_deref().and_then(Digest::parse)).await
    }

    async fn index(&self, remote: &Remote) -> Result<Index, Error> {
        let url = address::child(&remote.url, "index.yaml");
        let cell = self.indexes.lock().await.entry(url.clone()).or_default().clone();
        let download = || async {
            (self.progress)(&format!("reading {}", shown(&url)));
            let http = Http::new(&url, &remote.auth, self.progress.clone()).await?;
            let call = Call { limit: MAX_INDEX_BYTES, ..Call::get(url.clone(), remote.authorization()) };
            http.download(&call).await.map(Arc::new)
        };
        cell.get_or_try_init(download).await.cloned()
    }

    /// Gets the chart that `remote.url` itself names. A registry has digests of its own.
    async fn package(&self, remote: &Remote, digest: Option<Digest>) -> Result<Package, Error> {
        let Remote { url, auth, keyring, .. } = remote;
        if url.scheme() == "oci" {
            let reference = Reference::parse(url, remote.version.as_deref())?;
            return Registry::new(self, &reference, auth).await?.pull(keyring.is_some()).await;
        }
        let http = Http::new(url, auth, self.progress.clone()).await?;
        let mut call = Call::get(url.clone(), remote.authorization());
        let archive = if let Some(digest) = &digest
            && let Some(archive) = self.cache.blob(digest).await
        {
            archive
        } else {
            (self.progress)(&format!("downloading {}", shown(url)));
            let archive = http.download(&Call { limit: MAX_ARCHIVE_BYTES, ..call.clone() }).await?;
            digest.map_or(Ok(()), |digest| digest.check(&archive, &shown(url)))?;
            archive
        };
        let mut provenance = None;
        if keyring.is_some() {
            call.url.set_path(&format!("{}.prov", url.path()));
            let answer = http.send(&call).await?;
            if answer.status != StatusCode::NOT_FOUND {
                provenance = Some(answer.success()?.body);
            }
        }
        Ok(Package { archive, file_name: url.path().rsplit('/').next().map(address::decode), provenance })
    }
}

impl Remote {
    fn authorization(&self) -> Option<String> {
        Login::from_auth(&self.auth)?.header()
    }

    /// The cache's key, if the chart is pinned. Credentials are no part of it, so a new token is no new chart.
    fn pin(&self) -> Result<Option<String>, Error> {
        if self.url.scheme() == "oci" {
            return Ok(Reference::parse(&self.url, self.version.as_deref())?.pin());
        }
        let exact = self.version.as_deref().filter(|version| versions::is_exact(version));
        Ok(exact.and_then(|version| match &self.name {
            Some(name) => Some(format!("{} {name} {version}", address::child(&self.url, ""))),
            None => self.url.path().contains(version).then(|| self.url.to_string()),
        }))
    }
}

/// The name in `@name` or `alias:name`.
pub(crate) fn alias(repository: &str) -> Option<&str> {
    repository.strip_prefix('@').or_else(|| repository.strip_prefix("alias:"))
}

/// The request's credentials go to a dependency only where it is plain that they are meant for its server: the
/// request's `repository` is there, or else every download is.
fn auth_for(dependency: &Wanted, all: &[Wanted], request: &Request) -> Auth {
    let is_beside = |other: &str| match (Url::parse(&dependency.repository), Url::parse(other)) {
        (Ok(one), Ok(other)) if one.has_host() => is_same_server(&one, &other),
        _ => dependency.repository == other,
    };
    let is_meant = match given(&request.repository) {
        Some(repository) => is_beside(repository),
        None => all.iter().all(|other| is_beside(&other.repository)),
    };
    if is_meant || request.auth.pass_credentials { request.auth.clone() } else { request.auth.anonymous() }
}

/// Loads a package. With a keyring, its provenance must verify, and the signer is returned too.
pub(crate) fn open(origin: &str, package: &Package, keyring: Option<&Path>) -> Result<(Chart, Option<String>), Error> {
    let chart = Chart::from_archive(origin, &package.archive);
    let Some(keyring) = keyring else { return Ok((chart?, None)) };
    let failed = |problem: String| Error::Verification(format!("{origin} fails verification: {problem}"));
    let signed = package.provenance.as_ref().ok_or_else(|| failed("it has no provenance file".into()))?;
    let usual_name = || chart.as_ref().ok().map(|chart| format!("{}-{}.tgz", chart.name(), chart.version()));
    let signer = match package.file_name.clone().or_else(usual_name) {
        Some(file_name) => provenance::verify(&package.archive, &file_name, signed, keyring).map_err(failed)?,
        None => return Err(failed("it is not a chart's archive".into())),
    };
    Ok((chart?, Some(signer)))
}
