//! Reads what would be deleted along with an object: the claims that hang from it, what a namespace holds, and a
//! CRD's objects.

use std::collections::{BTreeSet, HashMap, HashSet};

use davit_cluster::Cluster;
use davit_plan::model::error::Result;
use davit_plan::model::key::{Key, ReleaseId, is_terminating, items, text, uid};
use davit_plan::model::kinds::{Group, data_finalizer};
use davit_plan::model::snapshot::{Dependents, Live, Occupants};
use davit_plan::model::{claims, managers};
use davit_plan::plan::deletion::Consent;
use futures::StreamExt;
use serde_json::Value;

use crate::live::address::Versioned;
use crate::live::concurrent::{CONCURRENCY, each};
use crate::live::during::During;
use crate::live::pods::read_mount;

const OWNERS: &str = "/metadata/ownerReferences";
/// Where releases are on record: the kind, a selector, and the label that holds the release's name.
const RECORDS: [(&str, &str, &str); 3] = [
    ("Secret", "davit.dev/release,davit.dev/status", "davit.dev/release"),
    ("Secret", "owner=helm,status notin (superseded,uninstalled)", "name"),
    ("ConfigMap", "owner=helm,status notin (superseded,uninstalled)", "name"),
];

/// The dependents of these live objects. The objects of a CRD's kind are read only if `consent` covers that CRD.
pub async fn read_dependents(cluster: &Cluster, objects: Vec<(&Key, &Value)>, consent: &Consent) -> Result<Dependents> {
    let mut dependents = read_claims(cluster, objects.iter().map(|(key, _)| *key).collect()).await?;
    for (key, live) in objects {
        if Group::of(key) == Group::Namespaces {
            dependents
                .namespaces
                .extend(read_occupants(cluster, &key.name).await?.map(|found| (key.name.clone(), found)));
        } else if key.is_crd() && consent.covers(key) {
            dependents.instances.extend(read_instances(cluster, live).await.map(|found| (key.clone(), found)));
        }
    }
    Ok(dependents)
}

/// The dependents of an object that is to be replaced, with a pod that would keep it from going.
pub async fn read_for_replacement(cluster: &Cluster, key: &Key, live: &Value, consent: &Consent) -> Result<Dependents> {
    let mut dependents = read_dependents(cluster, vec![(key, live)], consent).await?;
    if key.is("", "PersistentVolumeClaim") && consent.covers(key) {
        dependents.mounts.extend(read_mount(cluster, key).await?.map(|pod| (key.clone(), pod)));
    }
    Ok(dependents)
}

/// `None` if they cannot be listed.
pub async fn read_instances(cluster: &Cluster, crd: &Value) -> Option<Vec<Live>> {
    // The stored version needs no conversion webhook.
    let served = items(crd, "/spec/versions").iter().filter(|version| version["served"] == true);
    let version = served.max_by_key(|version| version["storage"] == true)?;
    let api_version = format!("{}/{}", text(crd, "/spec/group"), text(version, "/name"));
    match cluster.list(&api_version, text(crd, "/spec/names/kind"), None, None).await {
        // A CRD that was never established has no objects.
        Err(error) if error.is_unknown_kind() => Some(Vec::new()),
        listed => Some(listed.ok()?.into_iter().map(Live::from).collect()),
    }
}

/// The claims that hang from the objects at `keys`.
pub async fn read_claims(cluster: &Cluster, keys: Vec<&Key>) -> Result<Dependents> {
    let mut dependents = Dependents::default();
    // An object without a namespace may own claims in any.
    let mut namespaces: BTreeSet<_> = keys.iter().map(|key| key.namespace.as_str()).collect();
    let mut claims = None;
    if namespaces.remove("") {
        claims = list(cluster, "PersistentVolumeClaim", "", None).await?;
        dependents.are_claims_unknown = claims.is_none() && keys.iter().any(|key| is_unscoped_custom(key));
    }
    let is_complete = claims.is_some();
    let mut claims = claims.unwrap_or_default();
    dependents.listed.extend(namespaces.iter().filter(|_| is_complete).map(|it| ((*it).into(), Vec::new())));
    for namespace in namespaces.into_iter().filter(|_| !is_complete) {
        let listed = list(cluster, "PersistentVolumeClaim", namespace, None).await?;
        dependents.are_claims_unknown |= listed.is_none();
        dependents.listed.extend(listed.is_some().then(|| (namespace.into(), Vec::new())));
        claims.extend(listed.into_iter().flatten());
    }
    let namespaces: HashSet<_> = keys.iter().map(|key| key.namespace.as_str()).collect();
    let follows_all = keys.iter().any(|key| is_unscoped_custom(key));
    let mut chains = OwnerChains { cluster, owners: HashMap::new() };
    for claim in claims.iter().filter(|claim| !is_terminating(claim)) {
        let key = Key::of(claim);
        dependents.listed.get_mut(&key.namespace).into_iter().for_each(|listed| listed.push(claim.clone().into()));
        // Following every claim of a large cluster takes a request for each of their owners.
        let is_followed = follows_all || namespaces.contains(key.namespace.as_str());
        let (ancestors, is_whole) = chains.ancestors(claim, is_followed).await?;
        dependents.are_claims_unknown |= !is_whole;
        ancestors.into_iter().for_each(|owner| dependents.claims.entry(owner).or_default().push(key.clone()));
    }
    Ok(dependents)
}

/// Adds the claims of `namespace` to those that are listed, unless they are there or may not be listed.
pub async fn list_claims(cluster: &Cluster, namespace: &str, dependents: &mut Dependents) -> Result<()> {
    if !dependents.listed.contains_key(namespace)
        && let Some(claims) = list(cluster, claims::KIND, namespace, None).await?
    {
        let staying = claims.into_iter().filter(|claim| !is_terminating(claim));
        dependents.listed.insert(namespace.into(), staying.map(Live::from).collect());
    }
    Ok(())
}

fn is_unscoped_custom(key: &Key) -> bool {
    key.namespace.is_empty() && Group::of(key) == Group::CustomResources
}

/// `None` if the user may not list them.
async fn read_occupants(cluster: &Cluster, namespace: &str) -> Result<Option<Occupants>> {
    let Some(claims) = list(cluster, "PersistentVolumeClaim", namespace, None).await? else { return Ok(None) };
    let mut releases = Vec::new();
    for (kind, selector, label) in RECORDS {
        let Some(records) = list(cluster, kind, namespace, Some(selector)).await? else { return Ok(None) };
        let names = records.iter().filter_map(|record| record["metadata"]["labels"][label].as_str());
        releases.extend(names.map(|name| ReleaseId { namespace: namespace.into(), name: name.into() }));
    }
    let Some(others) = read_authored(cluster, namespace).await? else { return Ok(None) };
    let objects = claims.into_iter().filter(|claim| !is_scratch(claim)).chain(others).map(Into::into).collect();
    Ok(Some(Occupants { objects, releases }))
}

/// The objects of a namespace that no controller would make again. `None` if some cannot be listed.
async fn read_authored(cluster: &Cluster, namespace: &str) -> Result<Option<Vec<Value>>> {
    let (apis, mut kinds) = tokio::try_join!(cluster.api_versions(), cluster.namespaced_kinds())
        .during(|| "discover the cluster's APIs".into())?;
    // The APIs for metrics store nothing.
    if apis.unlisted.iter().any(|api| !api.contains("metrics.k8s.io/")) {
        return Ok(None);
    }
    kinds.retain(|(api_version, kind)| {
        let key = Key::new(api_version, kind, "", "");
        key.may_stand_for_data()
            || Group::of(&key) == Group::Workloads
            || key.is("", "Secret")
            || key.is("", "ConfigMap")
    });
    let lists =
        each(kinds.len(), CONCURRENCY, |index| cluster.list(&kinds[index].0, &kinds[index].1, Some(namespace), None));
    let is_authored = |live: &Value| {
        let is_record = ["davit.dev/release", "helm.sh/release"].iter().any(|it| text(live, "/type").starts_with(it));
        let has_author = managers::field_sets(live).iter().any(|(manager, _)| manager.is_author());
        items(live, OWNERS).is_empty() && !is_record && (has_author || data_finalizer(live).is_some())
    };
    let mut found = Vec::new();
    for listed in lists.collect::<Vec<_>>().await {
        match listed {
            Ok(objects) => found.extend(objects.into_iter().filter(is_authored)),
            // Some kinds of an aggregated API are only requests, and store nothing.
            Err(error) if error.is_unknown_kind() || error.api().is_some_and(|it| matches!(it.code, 404 | 405)) => {}
            Err(_) => return Ok(None),
        }
    }
    Ok(Some(found))
}

async fn list(cluster: &Cluster, kind: &str, namespace: &str, selector: Option<&str>) -> Result<Option<Vec<Value>>> {
    match cluster.list("v1", kind, Some(namespace), selector).await {
        Err(error) if error.is_forbidden() => Ok(None),
        listed => listed.map(Some).during(|| format!("list the {kind}s that a deletion could affect")),
    }
}

/// An ephemeral volume's claim lives no longer than its pod in any case.
fn is_scratch(claim: &Value) -> bool {
    items(claim, OWNERS).iter().any(|owner| owner["kind"] == "Pod" && owner["controller"] == true)
}

struct OwnerChains<'a> {
    cluster: &'a Cluster,
    /// The owner references of each owner that has been read, by its uid. `None` if the user may not read it.
    owners: HashMap<String, Option<Vec<Value>>>,
}

impl OwnerChains<'_> {
    /// The uids of the claim's owners, with `is_followed` of theirs too, and whether all of them could be read.
    async fn ancestors(&mut self, claim: &Value, is_followed: bool) -> Result<(HashSet<String>, bool)> {
        let (mut found, mut is_whole) = (HashSet::new(), true);
        let mut pending = if is_scratch(claim) { Vec::new() } else { items(claim, OWNERS).to_vec() };
        while let Some(reference) = pending.pop() {
            if found.insert(text(&reference, "/uid").to_owned()) && is_followed {
                let above = self.owners_of(&reference, text(claim, "/metadata/namespace")).await?;
                is_whole &= above.is_some();
                pending.extend(above.into_iter().flatten());
            }
        }
        Ok((found, is_whole))
    }

    async fn owners_of(&mut self, reference: &Value, namespace: &str) -> Result<Option<Vec<Value>>> {
        let field = |pointer| text(reference, pointer);
        if let Some(known) = self.owners.get(field("/uid")) {
            return Ok(known.clone());
        }
        let key = Key::new(field("/apiVersion"), field("/kind"), namespace, field("/name"));
        let owners = match self.cluster.get(&key.at(field("/apiVersion"))).await {
            Err(error) if error.is_forbidden() => None,
            read => {
                let owner = read.during(|| format!("read {}, which owns a claim", key.title()))?;
                let owner = owner.filter(|owner| uid(owner) == field("/uid")).unwrap_or_default();
                Some(items(&owner, OWNERS).to_vec())
            }
        };
        self.owners.insert(field("/uid").into(), owners.clone());
        Ok(owners)
    }
}
