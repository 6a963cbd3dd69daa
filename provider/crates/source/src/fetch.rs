//! Works out where a chart is, and gets it from the cache or from there.

mod installed;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use davit_chart::Chart;
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt};
use reqwest::{StatusCode, Url, header};
use tokio::sync::{Mutex, OnceCell};

use crate::address::{self, is_same_server, shown};
use crate::cache::{Cache, Digest, Package};
use crate::http::{Call, Http, MAX_ARCHIVE_BYTES, MAX_DOCUMENT_BYTES, MAX_INDEX_BYTES};
use crate::local::{Local, Wanted};
use crate::logins::Login;
use crate::reference::{Reference, Target, is_name};
use crate::registry::Registry;
use crate::request::{alias, given};
use crate::settings::Settings;
use crate::{Auth, Error, Progress, RegistryLogin, Request, archive, blocking, git, index, plugins, versions};

const CONCURRENT_DEPENDENCIES: usize = 6;
const MAX_GIT_DEPTH: usize = 8;
/// What Helm sends. Some servers answer anything else with a description of the file.
const ARCHIVE_TYPES: &str = "application/gzip,application/octet-stream";

type Index = Arc<Vec<u8>>;

/// Loads one chart and its dependencies.
pub(crate) struct Fetcher {
    settings: Settings,
    cache: Cache,
    progress: Progress,
    warn: Progress,
    /// Dependencies tend to share a repository, whose index is downloaded once.
    indexes: Mutex<HashMap<Url, Arc<OnceCell<Index>>>>,
}

/// A chart that is not on disk.
#[derive(Clone)]
struct Remote {
    url: Url,
    /// The chart's name, if `url` is a repository with an index.
    name: Option<String>,
    version: Option<String>,
    auth: Auth,
    keyring: Option<PathBuf>,
    registries: Vec<RegistryLogin>,
    /// Whether the cache can stand in for the server.
    has_copy: bool,
}

impl Fetcher {
    pub fn new(settings: Settings, progress: Progress, warn: Progress) -> Self {
        Self { cache: Cache { folder: settings.cache.clone() }, settings, progress, warn, indexes: Mutex::default() }
    }

    pub async fn load(&self, request: &Request) -> Result<Chart, Error> {
        let owned = request.clone();
        match blocking(move || Local::read(&owned)).await?.transpose()? {
            Some(local) => self.complete(local, request, 0).await,
            None => self.elsewhere(request, 0).await,
        }
    }

    /// Adds the dependencies. `depth` counts the git repositories that have led here.
    async fn complete(&self, local: Local, request: &Request, depth: usize) -> Result<Chart, Error> {
        let wanted = local.wanted();
        let dependency = |each: &Wanted| {
            let Wanted { name, version, repository, replaces } = each.clone();
            let action = match replaces.as_str() {
                "" => "cannot fetch a dependency".to_owned(),
                stale => format!("charts/ holds {name} {stale}, and the wanted version {version:?} cannot be fetched"),
            };
            let (auth, registries) = (auth_for(each, &wanted, request), request.registries.clone());
            let (version, repository) = (Some(version), Some(repository));
            self.dependency(
                Request { chart: name, version, repository, auth, keyring: None, registries, installed: None },
                action,
                depth,
            )
        };
        let downloads: Vec<_> = wanted.iter().map(dependency).collect();
        let charts: Vec<_> = futures::stream::iter(downloads).buffered(CONCURRENT_DEPENDENCIES).try_collect().await?;
        Ok(local.assemble(&mut charts.into_iter()))
    }

    fn dependency(&self, request: Request, action: String, depth: usize) -> BoxFuture<'_, Result<Chart, Error>> {
        Box::pin(async move { self.elsewhere(&request, depth).await.map_err(|error| error.during(&action)) })
    }

    async fn elsewhere(&self, request: &Request, depth: usize) -> Result<Chart, Error> {
        let (location, name) = location_and_name(request);
        let (mut url, mut auth) = (location.to_owned(), request.auth.clone());
        if !location.contains("://") {
            let mut stored = self.settings.repositories().await.unwrap_or_default().into_iter();
            if let Some(repository) = stored.find(|it| it.name == alias(location).unwrap_or(location)) {
                (url, auth) = (repository.url, auth.or(&repository.auth));
            }
        }
        if !git::is_git(&url) {
            return self.remote_or_installed(request).await;
        }
        let location = git::Location::parse(&url)?;
        // With `repository` set, `auth_for` does not send these credentials to dependencies on other servers.
        let request = Request { repository: Some(url), auth: auth.or(&location.login), ..request.clone() };
        let chart = self.in_git(&location, name, &request, depth).await;
        chart.map_err(|error| error.during(&format!("chart {}", location.shown)))
    }

    async fn in_git(
        &self,
        location: &git::Location,
        name: Option<&str>,
        request: &Request,
        depth: usize,
    ) -> Result<Chart, Error> {
        if depth == MAX_GIT_DEPTH {
            return Err(Error::Invalid(format!("the git dependencies form a circle or exceed {MAX_GIT_DEPTH} levels")));
        }
        (self.progress)(&format!("fetching {}", location.shown));
        let (local, commit) = git::read(location, name.map(Into::into), &request.auth, request.keyring.clone()).await?;
        (self.progress)(&format!("{} is commit {commit}", location.shown));
        if !location.is_local && local.wanted().iter().any(|each| each.repository.starts_with("git+file:")) {
            return Err(Error::Invalid("a chart from a server cannot depend on a git+file:// repository".into()));
        }
        let chart = self.complete(local, request, depth + 1).await?;
        match given(&request.version).filter(|wanted| !versions::satisfies(chart.version(), wanted)) {
            Some(wanted) => {
                Err(Error::Invalid(format!("commit {commit} holds version {}, not {wanted}", chart.version())))
            }
            None => Ok(chart),
        }
    }

    async fn remote(&self, request: &Request) -> Result<Chart, Error> {
        let mut remote = self.locate(request).await?;
        let origin = match &remote.name {
            Some(name) => shown(&address::child(&remote.url, name)),
            None => shown(&remote.url),
        };
        let in_context = |error: Error| error.during(&format!("chart {origin}"));
        // A chart that was downloaded without TLS verification is cached under another key, so that a run that requires
        // verification never uses it.
        let is_unchecked = remote.auth.insecure || remote.auth.plain_http;
        let pin =
            remote.pin().map_err(in_context)?.map(|pin| if is_unchecked { format!("unchecked {pin}") } else { pin });
        let copy = if let Some(pin) = &pin { self.cache.pinned(pin).await } else { None };
        let copy = if let Some(package) = copy { self.open(&origin, package, &remote).await.ok() } else { None };
        remote.has_copy = copy.is_some();
        // A version can be published again with other content, so the server is asked unless the chart is named by its
        // digest.
        let is_fixed =
            remote.url.scheme() == "oci" && matches!(Reference::parse(&remote.url, None)?.target, Target::Digest(_));
        let (chart, package) = match copy {
            Some((chart, _)) if is_fixed => return Ok(chart),
            copy => match (self.download(&remote).await, copy) {
                (Ok(package), Some((chart, kept))) if package.archive == kept.archive && remote.keyring.is_none() => {
                    (chart, kept)
                }
                // Only a chart that loads and verifies is cached, so that a bad download is not used after the server
                // has been fixed.
                (Ok(package), _) => self.open(&origin, package, &remote).await?,
                (Err(error), Some((chart, _))) if error.is_unavailable() => {
                    (self.warn)(&format!("chart {origin} comes from the cache: {error}"));
                    return Ok(chart);
                }
                (Err(error), _) => return Err(in_context(error)),
            },
        };
        self.cache.store(pin.as_deref(), package).await;
        Ok(chart)
    }

    async fn open(&self, origin: &str, package: Package, remote: &Remote) -> Result<(Chart, Package), Error> {
        let (name, keyring) = (origin.to_owned(), remote.keyring.clone());
        let (opened, package) = blocking(move || (archive::open(&name, &package, keyring.as_deref()), package)).await?;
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
        let (chart, (location, name)) = (request.chart.as_str(), location_and_name(request));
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
        let (keyring, registries) = (request.keyring.clone(), request.registries.clone());
        Ok(Remote { url, name, version, auth: request.auth.or(&auth), keyring, registries, has_copy: false })
    }

    /// Resolves a URL or a repository's name to a URL, with the credentials and TLS settings from that URL or from
    /// Helm's configuration.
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

    /// The chart's credentials if `url` is on the chart's own server, and otherwise only its trust in servers.
    pub async fn auth_at(&self, url: &Url, request: &Request) -> Auth {
        let (location, _) = location_and_name(request);
        let is_path = given(&request.repository).is_none() && std::path::Path::new(&request.chart).exists();
        let is_home = |home: &Url| match home.scheme() {
            "oci" => address::host(home) == address::host(url) && (url.scheme() == "http") == request.auth.plain_http,
            _ => is_same_server(home, url),
        };
        match self.server(location.trim_start_matches("git+"), &request.auth).await {
            Ok((home, stored)) if !is_path && is_home(&home) => request.auth.or(&stored),
            _ => request.auth.anonymous(),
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
        let listed = Remote { url, name: None, version: entry.version, auth, ..remote.clone() };
        self.package(&listed, entry.digest.as_deref().and_then(Digest::parse)).await
    }

    async fn index(&self, remote: &Remote) -> Result<Index, Error> {
        let url = address::child(&remote.url, "index.yaml");
        let cell = self.indexes.lock().await.entry(url.clone()).or_default().clone();
        let download = || async {
            (self.progress)(&format!("reading {}", shown(&url)));
            if address::needs_plugin(&url) {
                return plugins::download(&self.settings, &url, &remote.auth, MAX_INDEX_BYTES).await.map(Arc::new);
            }
            let http = Http::new(&url, &remote.auth, self.progress.clone()).await?;
            let is_unchecked = remote.auth.insecure;
            let key = format!("{url} {is_unchecked}");
            let (known_tag, known) = self.cache.index(&key).await.unzip();
            let answer = http.send(&Call { limit: MAX_INDEX_BYTES, known_tag, ..remote.call(url.clone()) }).await?;
            if let Some(index) = known.filter(|_| answer.status == StatusCode::NOT_MODIFIED) {
                return Ok(Arc::new(index));
            }
            let answer = answer.success()?;
            if let Some(tag) = answer.header(header::ETAG) {
                self.cache.store_index(&key, tag.into(), answer.body.clone()).await;
            }
            Ok(Arc::new(answer.body))
        };
        cell.get_or_try_init(download).await.cloned()
    }

    /// Gets the chart that `remote.url` itself names. A registry has digests of its own.
    async fn package(&self, remote: &Remote, digest: Option<Digest>) -> Result<Package, Error> {
        let Remote { url, auth, keyring, .. } = remote;
        if url.scheme() == "oci" {
            let reference = Reference::parse(url, remote.version.as_deref())?;
            let mut registry =
                Registry::new(&self.settings, &self.cache, &self.progress, &reference, auth, &remote.registries)
                    .await?;
            registry.is_retried = !remote.has_copy;
            return registry.pull(keyring.is_some()).await;
        }
        let archive = if let Some(digest) = &digest
            && let Some(archive) = self.cache.blob(digest).await
        {
            archive
        } else {
            (self.progress)(&format!("downloading {}", shown(url)));
            let call = Call { limit: MAX_ARCHIVE_BYTES, accept: ARCHIVE_TYPES, ..remote.call(url.clone()) };
            let archive = if address::needs_plugin(url) {
                plugins::download(&self.settings, url, auth, call.limit).await?
            } else {
                Http::new(url, auth, self.progress.clone()).await?.download(&call).await?
            };
            match digest.map(|digest| digest.check(&archive, &shown(url))) {
                Some(Err(mismatch)) => self.excuse(mismatch, archive, remote).await?,
                _ => archive,
            }
        };
        let provenance = if keyring.is_some() { self.provenance(remote).await? } else { None };
        Ok(Package { archive, file_name: url.path().rsplit('/').next().map(address::decode), provenance })
    }

    /// Accepts an archive whose digest differs from the index, with a warning, if it has the wanted version. Helm does
    /// not check that digest, so many indexes have an outdated one.
    async fn excuse(&self, mismatch: Error, archive: Vec<u8>, remote: &Remote) -> Result<Vec<u8>, Error> {
        let (chart, archive) = blocking(move || (Chart::from_archive("", &archive), archive)).await?;
        if !chart.is_ok_and(|chart| versions::satisfies(chart.version(), given(&remote.version).unwrap_or_default())) {
            return Err(mismatch);
        }
        (self.warn)(&format!("the repository's index has an outdated digest for {}", shown(&remote.url)));
        Ok(archive)
    }

    async fn provenance(&self, remote: &Remote) -> Result<Option<Vec<u8>>, Error> {
        let mut url = remote.url.clone();
        url.set_path(&format!("{}.prov", remote.url.path()));
        if address::needs_plugin(&url) {
            return plugins::download(&self.settings, &url, &remote.auth, MAX_DOCUMENT_BYTES).await.map(Some);
        }
        let answer = Http::new(&url, &remote.auth, self.progress.clone()).await?.send(&remote.call(url)).await?;
        if answer.status == StatusCode::NOT_FOUND { Ok(None) } else { Ok(Some(answer.success()?.body)) }
    }
}

impl Remote {
    fn call(&self, url: Url) -> Call {
        let authorization = Login::from_auth(&self.auth).and_then(|login| login.header());
        Call { is_retried: !self.has_copy, ..Call::get(url, authorization) }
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

/// A URL or a repository's name, and the chart's name there.
fn location_and_name(request: &Request) -> (&str, Option<&str>) {
    let chart = request.chart.as_str();
    match (given(&request.repository), chart.split_once('/')) {
        _ if chart.contains("://") => (chart, None),
        (Some(repository), _) => (repository, Some(chart)),
        (None, Some((repository, name))) => (repository, Some(name)),
        (None, None) => (chart, None),
    }
}

/// The request's credentials go to a dependency only if the request's `repository` is on the same server or, without a
/// `repository`, if all dependencies are. `pass_credentials` sends them to every dependency.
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
