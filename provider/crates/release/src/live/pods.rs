//! Reads the pods that a plan has to know of.

use davit_cluster::Cluster;
use davit_plan::model::error::Result;
use davit_plan::model::key::{Key, items, text, uid};
use davit_plan::model::snapshot::Live;
use davit_plan::plan::stale_pods::ordinal;
use davit_readiness::fields::label_selector;
use davit_readiness::{has_failed_work, has_run};
use serde_json::Value;

use crate::live::during::During;

fn if_allowed(listed: Result<Vec<Value>, davit_cluster::Error>, of: &Key) -> Result<Option<Vec<Live>>> {
    match listed {
        Err(error) if error.is_forbidden() => Ok(None),
        listed => Ok(Some(
            listed.during(|| format!("list the pods of {}", of.title()))?.into_iter().map(Live::from).collect(),
        )),
    }
}

async fn selected(cluster: &Cluster, workload: &Value, api_version: &str, kind: &str) -> Result<Option<Vec<Live>>> {
    let (key, selector) = (Key::of(workload), label_selector(&workload["spec"]["selector"]["matchLabels"]));
    if_allowed(cluster.list(api_version, kind, Some(&key.namespace), Some(&selector)).await, &key)
}

fn controller(object: &Value) -> Option<&Value> {
    items(object, "/metadata/ownerReferences").iter().find(|owner| owner["controller"] == true)
}

/// The pods that a workload has, or would adopt. `None` if they may not be listed.
pub async fn read_pods(cluster: &Cluster, manifest: &Value, live: Option<&Value>) -> Result<Option<Vec<Live>>> {
    let is_its = |pod: &Live| match (controller(pod), live) {
        // An interrupted replacement leaves the pods without an owner.
        (None, _) => live.is_none(),
        (Some(owner), Some(live)) => {
            uid(live) == text(owner, "/uid") || (live["kind"] == "Deployment" && owner["kind"] == "ReplicaSet")
        }
        (Some(_), None) => false,
    };
    let pods = selected(cluster, live.unwrap_or(manifest), "v1", "Pod").await?;
    Ok(pods.map(|pods| pods.into_iter().filter(is_its).collect()))
}

/// The pods and the revisions that a StatefulSet has left without an owner.
pub async fn read_orphans(cluster: &Cluster, set: &Value) -> Result<Vec<Live>> {
    let (pods, revisions) =
        tokio::try_join!(selected(cluster, set, "v1", "Pod"), selected(cluster, set, "apps/v1", "ControllerRevision"))?;
    let name = |live: &Live| text(live, "/metadata/name").to_owned();
    let pods = pods.into_iter().flatten().filter(|pod| ordinal(set, &name(pod)).is_some());
    let is_of_set = |it: &Live| name(it).rsplit_once('-').is_some_and(|(stem, _)| stem == text(set, "/metadata/name"));
    let all = pods.chain(revisions.into_iter().flatten().filter(is_of_set));
    Ok(all.filter(|live| items(live, "/metadata/ownerReferences").is_empty()).collect())
}

/// The pods that run as the ServiceAccount. `None` if they may not be listed.
pub async fn read_pods_of_account(cluster: &Cluster, account: &Key) -> Result<Option<Vec<Live>>> {
    if_allowed(cluster.pods_of_account(&account.namespace, &account.name).await, account)
}

/// The words for a pod that mounts the claim, if one does or may.
pub async fn read_mount(cluster: &Cluster, claim: &Key) -> Result<Option<String>> {
    let Some(pods) = if_allowed(cluster.list("v1", "Pod", Some(&claim.namespace), None).await, claim)? else {
        return Ok(Some("perhaps a pod that davit may not list".into()));
    };
    let is_claim = |volume: &Value| volume["persistentVolumeClaim"]["claimName"] == *claim.name;
    // A pod that no node has taken does not hold its claims.
    let mounts = |pod: &&Live| pod["spec"]["nodeName"].is_string() && items(pod, "/spec/volumes").iter().any(is_claim);
    Ok(pods.iter().find(mounts).map(|pod| Key::of(pod).title()))
}

/// Whether a container of the Job or Pod is running. One that cannot start has nothing to finish.
pub async fn is_working(cluster: &Cluster, live: &Value) -> Result<bool> {
    let is_running = |pod: &Value| {
        let statuses =
            items(pod, "/status/initContainerStatuses").iter().chain(items(pod, "/status/containerStatuses"));
        statuses.into_iter().any(|status| status["state"]["running"].is_object()) && !has_failed_work(pod)
    };
    if live["kind"] == "Pod" {
        return Ok(is_running(live));
    }
    let is_active = live["status"]["active"].as_u64().is_some_and(|pods| pods > 0);
    Ok(read_pods(cluster, live, Some(live)).await?.map_or(is_active, |pods| pods.iter().any(|pod| is_running(pod))))
}

/// Whether the work of the Job or Pod has failed, although it has not ended.
pub async fn has_given_up(cluster: &Cluster, live: &Value) -> Result<bool> {
    Ok(match Key::of(live) {
        key if key.is("batch", "Job") && !has_run(live) => {
            read_pods(cluster, live, Some(live)).await?.into_iter().flatten().any(|pod| has_failed_work(&pod))
        }
        _ => has_failed_work(live),
    })
}
