//! Which kinds the cluster serves, and where.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::{join_all, try_join};
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::reference::segment;
use crate::transport::Request;
use crate::{Cluster, Error, group_of, items, lock, text};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

/// Every cluster serves these, which hold the records of releases.
const RECORD_KINDS: [(&str, &str, &str); 3] =
    [("v1", "Secret", "secrets"), ("v1", "ConfigMap", "configmaps"), ("coordination.k8s.io/v1", "Lease", "leases")];

/// For a read, a kind that is missing from a catalog younger than this counts as not served, without a refresh.
const TRUST: Duration = Duration::from_secs(2);

/// The least time from one refresh for a missing kind to the next.
const REFRESH_GAP: Duration = Duration::from_millis(50);

/// Without aggregated discovery, how long one group gets to list its kinds.
const GROUP_TIMEOUT: Duration = Duration::from_secs(10);
const GROUP_PATIENCE: Duration = Duration::from_secs(1);

/// A kind at one version.
#[derive(Clone, Debug)]
pub(crate) struct Resource {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    pub(crate) plural: String,
    pub(crate) is_namespaced: bool,
    pub(crate) has_status: bool,
}

impl Resource {
    /// A namespaced built-in kind that every cluster serves.
    pub(crate) fn built_in(api_version: &str, kind: &str, plural: &str) -> Resource {
        let (api_version, kind, plural) = (api_version.into(), kind.into(), plural.into());
        Resource { api_version, kind, plural, is_namespaced: true, has_status: true }
    }

    /// The path of the kind's objects in one namespace, or in all.
    pub(crate) fn collection(&self, namespace: Option<&str>) -> Result<String, Error> {
        let root = root_of(&self.api_version);
        Ok(match namespace.filter(|_| self.is_namespaced) {
            Some(namespace) => format!("{root}/namespaces/{}/{}", segment(namespace)?, self.plural),
            None => format!("{root}/{}", self.plural),
        })
    }
}

fn root_of(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

/// The APIs of a cluster. One whose server is down is still there, although Helm leaves it out.
pub struct Apis {
    /// Each `group/version` and `group/version/Kind`.
    pub names: Vec<String>,
    /// Those `group/version` whose kinds are not known, since their server is down.
    pub unlisted: Vec<String>,
}

#[derive(Clone, Default)]
struct GroupVersion {
    name: String,
    resources: Vec<Resource>,
    /// The kinds of its subresources, such as `Scale`, which Helm lists too.
    other_kinds: Vec<String>,
    is_unavailable: bool,
}

struct Catalog {
    /// When its first request was sent.
    begun: Instant,
    /// By group, the preferred version first.
    groups: HashMap<String, Vec<GroupVersion>>,
}

impl Catalog {
    fn versions(&self, api_version: &str) -> &[GroupVersion] {
        self.groups.get(group_of(api_version)).map_or(&[], Vec::as_slice)
    }

    fn served(&self, api_version: &str, kind: &str) -> impl Iterator<Item = &Resource> {
        self.versions(api_version).iter().filter_map(move |it| it.resources.iter().find(|it| it.kind == kind))
    }

    fn find(&self, api_version: &str, kind: &str, version: Version) -> Option<Resource> {
        let exact = self.served(api_version, kind).find(|resource| resource.api_version == api_version);
        exact.or_else(|| self.served(api_version, kind).next().filter(|_| version == Version::Any)).cloned()
    }
}

/// Whether another version of a kind will do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Version {
    Exact,
    Any,
}

/// How new the catalog must be before a kind that it lacks counts as not served.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Proof {
    /// The catalog is younger than [`TRUST`], so that many lookups of missing kinds share one refresh.
    Recent,
    /// The catalog's refresh began after this lookup did.
    Fresh,
}

#[derive(Default)]
pub(crate) struct Cache {
    catalog: Mutex<Option<Arc<Catalog>>>,
    /// Held while refreshing. Keeps the latest failure for those who were queued behind it.
    refresh: tokio::sync::Mutex<Option<(Instant, Error)>>,
    /// Starts the first discovery before anything waits for it.
    ahead: std::sync::OnceLock<()>,
    /// When we last wrote a CRD or an APIService.
    last_definition: Mutex<Option<Instant>>,
}

impl Cache {
    /// Notes a write, after which kinds may be about to appear.
    pub(crate) fn note_write(&self, kind: &str) {
        if matches!(kind, "CustomResourceDefinition" | "APIService") {
            *lock(&self.last_definition) = Some(Instant::now());
        }
    }

    pub(crate) fn known(&self, api_version: &str, kind: &str) -> Option<Resource> {
        self.current()?.find(api_version, kind, Version::Any)
    }

    fn current(&self) -> Option<Arc<Catalog>> {
        lock(&self.catalog).clone()
    }
}

impl Cluster {
    /// A handle for which a discovery that begins from now on is fresh enough.
    pub fn as_of_now(&self) -> Cluster {
        Cluster { as_of: Some(Instant::now()), ..self.clone() }
    }

    /// What Helm offers as `.Capabilities.APIVersions`, read afresh.
    pub async fn api_versions(&self) -> Result<Apis, Error> {
        let (catalog, mut names) =
            (self.catalog_since(self.as_of.unwrap_or_else(Instant::now)).await?, BTreeSet::new());
        for version in catalog.groups.values().flatten() {
            let kinds = version.resources.iter().map(|resource| &resource.kind).chain(&version.other_kinds);
            names.extend(kinds.map(|kind| format!("{}/{kind}", version.name)));
            names.insert(version.name.clone());
        }
        let unlisted = catalog.groups.values().flatten().filter(|it| it.is_unavailable && it.resources.is_empty());
        Ok(Apis { names: names.into_iter().collect(), unlisted: unlisted.map(|it| it.name.clone()).collect() })
    }

    /// The API version and the name of each kind whose objects live in namespaces, at the version that the server prefers.
    pub async fn namespaced_kinds(&self) -> Result<Vec<(String, String)>, Error> {
        let (catalog, mut seen) = (self.catalog_since(Instant::now()).await?, BTreeSet::new());
        let available =
            catalog.groups.values().flatten().filter(|it| !(it.is_unavailable && it.name.contains("metrics.k8s.io/")));
        let kinds = available.flat_map(|version| &version.resources).filter(|it| it.is_namespaced);
        let kinds = kinds.filter(|it| seen.insert((group_of(&it.api_version), &it.kind)));
        Ok(kinds.map(|it| (it.api_version.clone(), it.kind.clone())).collect())
    }

    /// Whether objects of the kind live in namespaces. `None` if no version of its group is known to serve it.
    pub async fn is_namespaced(&self, api_version: &str, kind: &str) -> Result<Option<bool>, Error> {
        match self.resolve(api_version, kind, Version::Any, Proof::Recent).await {
            Ok(resource) => Ok(Some(resource.is_namespaced)),
            Err(Error::UnknownKind { .. } | Error::Unavailable(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) async fn resolve(
        &self,
        api_version: &str,
        kind: &str,
        version: Version,
        proof: Proof,
    ) -> Result<Resource, Error> {
        let cache = &self.shared.discovery;
        let started = Instant::now();
        let mut asked = started;
        let mut known = cache.current();
        if known.is_none() {
            // A record is read first of all, so the discovery that later requests need runs beside that.
            if let Some((_, _, plural)) = RECORD_KINDS.iter().find(|it| (it.0, it.1) == (api_version, kind)) {
                let cluster = self.in_background();
                cache.ahead.get_or_init(|| drop(tokio::spawn(async move { cluster.any_catalog().await })));
                return Ok(Resource { has_status: false, ..Resource::built_in(api_version, kind, plural) });
            }
            known = Some(self.any_catalog().await?);
        }
        loop {
            if let Some(catalog) = known {
                if let Some(resource) = catalog.find(api_version, kind, version) {
                    return Ok(resource);
                }
                let is_changing = lock(&cache.last_definition).is_some_and(|at| catalog.begun < at + TRUST);
                let is_recent = proof == Proof::Recent && !is_changing && catalog.begun.elapsed() < TRUST;
                if proof == Proof::Fresh && is_changing && started.elapsed() < TRUST {
                    // Discovery lists a new kind a moment after its CRD is established.
                    asked = Instant::now();
                } else if self.shared.transport.is_warming_up() {
                    // A server that has just restarted lists its CRDs late, and "not served" would read as "deleted".
                    sleep(REFRESH_GAP * 10).await;
                    asked = Instant::now();
                } else if is_recent || catalog.begun >= asked {
                    return Err(match catalog.versions(api_version).iter().find(|it| it.is_unavailable) {
                        Some(down) => Error::Unavailable(down.name.clone()),
                        None => Error::UnknownKind {
                            api_version: api_version.into(),
                            kind: kind.into(),
                            served: catalog.served(api_version, kind).map(|it| it.api_version.clone()).collect(),
                        },
                    });
                }
                sleep_until(catalog.begun + REFRESH_GAP).await;
            }
            known = Some(self.catalog_since(asked).await?);
        }
    }

    async fn any_catalog(&self) -> Result<Arc<Catalog>, Error> {
        self.catalog(None, Instant::now()).await
    }

    pub(crate) async fn rediscover(&self) -> Result<(), Error> {
        self.catalog_since(Instant::now()).await.map(drop)
    }

    /// A catalog begun no earlier than `asked`. Callers that ask at about the same time share one refresh.
    async fn catalog_since(&self, asked: Instant) -> Result<Arc<Catalog>, Error> {
        self.catalog(Some(asked), asked).await
    }

    async fn catalog(&self, oldest: Option<Instant>, asked: Instant) -> Result<Arc<Catalog>, Error> {
        let cache = &self.shared.discovery;
        let mut last_failure = cache.refresh.lock().await;
        let earlier = cache.current();
        if let Some(catalog) = earlier.as_ref().filter(|catalog| Some(catalog.begun) >= oldest) {
            return Ok(catalog.clone());
        }
        if let Some((_, error)) = last_failure.as_ref().filter(|(failed, _)| *failed > asked) {
            return Err(error.clone());
        }
        let begun = Instant::now();
        let (core, named) =
            try_join(self.fetch_groups("/api"), self.fetch_groups("/apis")).await.inspect_err(|error| {
                // The failure of a caller that does not retry is not shared, because queued callers that do retry may
                // still succeed.
                *last_failure = (!self.patience.is_zero()).then(|| (Instant::now(), error.clone()));
            })?;
        let mut groups: HashMap<_, Vec<_>> = HashMap::new();
        for mut version in core.into_iter().chain(named) {
            if version.is_unavailable
                && let Some(earlier) = &earlier
                && let Some(known) = earlier.versions(&version.name).iter().find(|it| it.name == version.name)
            {
                version = GroupVersion { is_unavailable: true, ..known.clone() };
            }
            groups.entry(group_of(&version.name).to_owned()).or_default().push(version);
        }
        let catalog = Arc::new(Catalog { begun, groups });
        *lock(&cache.catalog) = Some(catalog.clone());
        Ok(catalog)
    }

    async fn fetch_groups(&self, root: &str) -> Result<Vec<GroupVersion>, Error> {
        let listing = self.json(&Request::get(root).accepting(AGGREGATED)).await?;
        let names: Vec<&str> = match text(&listing["kind"]) {
            "APIGroupDiscoveryList" => return Ok(items(&listing["items"]).iter().flat_map(read_aggregated).collect()),
            "APIVersions" => items(&listing["versions"]).iter().map(text).collect(),
            "APIGroupList" => {
                let versions = items(&listing["groups"]).iter().flat_map(|group| items(&group["versions"]));
                versions.map(|version| text(&version["groupVersion"])).collect()
            }
            _ => return Err(Error::Protocol(format!("{root} does not list API groups"))),
        };
        let fetches: Vec<_> = names.into_iter().map(|name| self.fetch_legacy(name)).collect();
        join_all(fetches).await.into_iter().collect()
    }

    async fn fetch_legacy(&self, name: &str) -> Result<GroupVersion, Error> {
        let request = Request::get(root_of(name));
        if !group_of(name).contains('.') {
            return Ok(read_legacy(name, &self.json(&request).await?));
        }
        let hasty = self.with_patience(self.patience.min(GROUP_PATIENCE));
        match timeout(GROUP_TIMEOUT, hasty.json(&request)).await {
            Ok(Ok(list)) => Ok(read_legacy(name, &list)),
            // The fault may be the API server's and not the group's, so the request is repeated with the usual retries.
            Ok(Err(Error::Transport { .. } | Error::Auth(_) | Error::Rejected(_))) => {
                Ok(read_legacy(name, &self.json(&request).await?))
            }
            _ => Ok(GroupVersion { name: name.into(), is_unavailable: true, ..Default::default() }),
        }
    }
}

fn read_aggregated(group: &Value) -> Vec<GroupVersion> {
    let read_version = |version: &Value| {
        let name = match text(&group["metadata"]["name"]) {
            "" => text(&version["version"]).to_owned(),
            group => format!("{group}/{}", text(&version["version"])),
        };
        let entries = items(&version["resources"]);
        let kind_of =
            |entry: &Value| entry["responseKind"]["kind"].as_str().filter(|it| !it.is_empty()).map(Into::into);
        let read_resource = |entry: &Value| {
            Some(Resource {
                api_version: name.clone(),
                kind: kind_of(entry)?,
                plural: text(&entry["resource"]).into(),
                is_namespaced: entry["scope"] == "Namespaced",
                has_status: items(&entry["subresources"]).iter().any(|it| it["subresource"] == "status"),
            })
        };
        GroupVersion {
            resources: entries.iter().filter_map(read_resource).collect(),
            other_kinds: entries.iter().flat_map(|entry| items(&entry["subresources"])).filter_map(kind_of).collect(),
            is_unavailable: version["freshness"] == "Stale",
            name,
        }
    };
    items(&group["versions"]).iter().map(read_version).collect()
}

fn read_legacy(name: &str, list: &Value) -> GroupVersion {
    let (subresources, resources): (Vec<&Value>, Vec<&Value>) =
        items(&list["resources"]).iter().partition(|entry| text(&entry["name"]).contains('/'));
    let read_resource = |entry: &Value| Resource {
        api_version: name.into(),
        kind: text(&entry["kind"]).into(),
        plural: text(&entry["name"]).into(),
        is_namespaced: entry["namespaced"] == true,
        has_status: subresources.iter().any(|it| text(&it["name"]).strip_suffix("/status") == entry["name"].as_str()),
    };
    GroupVersion {
        name: name.into(),
        resources: resources.into_iter().map(read_resource).collect(),
        other_kinds: subresources.iter().map(|entry| text(&entry["kind"]).into()).collect(),
        is_unavailable: false,
    }
}
