//! Keeps each resource with the cluster that the state names.
//!
//! The cluster is an input that Check adds. The engine stores checked inputs even when nothing changes, so an older
//! state gains it without a step, and it shows no property whose name starts with two underscores.

use std::sync::Arc;
use std::time::Duration;

use davit_marks::{Marked, Marks};
use davit_release::{ErrorKind, Home, Location, holds_object, holds_release, text};
use serde_json::json;
use tonic::Status;

use crate::failure::failed;
use crate::resource::{HOME, Resource, Role};
use crate::single;

/// `inputs` as the engine is to store them.
pub fn with(mut inputs: Marked, home: Option<&Home>) -> Marked {
    if let Some(home) = home {
        inputs.insert(HOME, json!(home.to_json()).into());
    }
    inputs
}

/// The cluster to store for a resource that is being checked. A preview may have none, and then `stored` stays.
///
/// This refuses nothing, because a resource that moves to another provider is checked by the new one.
pub async fn current(resource: &Resource<'_>, stored: Option<Home>) -> Option<Home> {
    let context = resource.context;
    context.registry().checked_urns.insert(resource.urn.into());
    let found = async {
        let connector = &context.configuration().ok()?.connector;
        let cluster = match resource.role() {
            Role::Standalone => connector.cluster().await.ok()?.with_patience(Duration::ZERO),
            Role::Stage | Role::Child => {
                resource.step()?;
                connector.cluster().await.ok()?.clone()
            }
        };
        Home::of(&cluster, &namespace(resource, &resource.inputs), stored.as_ref(), connector.is_cluster_gone())
            .await
            .ok()
    };
    context.stop.run_until_cancelled(found).await.flatten().or(stored)
}

/// Empty if the resource has none, or takes the connection's.
fn namespace(resource: &Resource<'_>, inputs: &Marked) -> String {
    resource.release().map_or_else(|| text(&inputs.value, "/metadata/namespace").into(), |release| release.namespace)
}

/// Fails before a Diff if the resource lives in another cluster. Returns whether the Diff may use the cluster.
pub async fn admit_diff(resource: &Resource<'_>, old_inputs: &Marked, stored: Option<&Home>) -> Result<bool, Status> {
    let context = resource.context;
    if !context.configuration()?.connector.is_known() {
        return Ok(false);
    }
    if context.configuration()?.connector.is_cluster_gone() {
        // A refresh diffs too, with no Check, and must not connect.
        return Ok(context.registry().checked_urns.contains(resource.urn));
    }
    // A preview may have no cluster. Then it has planned no step, and Check has left the stored one as it was.
    let has_cluster = match resource.role() {
        Role::Standalone => !resource.inputs.within("").has(Marks::UNKNOWN),
        Role::Stage | Role::Child => resource.step().is_some(),
    };
    if stored.is_some() && (has_cluster || stored != resource.home.as_ref()) {
        locate(resource, old_inputs, stored).await?;
    }
    Ok(true)
}

/// Fails before a Delete if the resource lives in another cluster. Returns whether there is anything to delete.
pub async fn admit_delete(resource: &Resource<'_>) -> Result<bool, Status> {
    if resource.home.is_none() && !resource.context.configuration()?.connector.is_cluster_gone() {
        return Ok(true);
    }
    Ok(locate(resource, &resource.inputs, resource.home.as_ref()).await? != Location::Gone)
}

/// Fails if the resource, whose stored inputs are `inputs`, lives in another cluster than the provider's.
pub async fn locate(resource: &Resource<'_>, inputs: &Marked, stored: Option<&Home>) -> Result<Location, Status> {
    let (context, release) = (resource.context, resource.release());
    let connector = &context.configuration()?.connector;
    let subject = match &release {
        Some(release) => format!("release {release}"),
        None => format!("{} {}", resource.token.rsplit(':').next().unwrap_or_default(), resource.name),
    };
    let is_held = async {
        match (resource.role(), &release) {
            (Role::Standalone, _) => {
                let opened = single::previous(resource, inputs).await;
                holds_object(&opened.map_err(|status| ErrorKind::Cluster.error(status.message()))?).await
            }
            (_, Some(release)) => holds_release(connector.cluster().await?, release, resource.owner()).await,
            (_, None) => Ok(false),
        }
    };
    let asker = if release.is_some() { resource.owner() } else { resource.urn };
    let question = [subject.clone(), asker.to_owned(), stored.map(Home::to_json).unwrap_or_default()];
    let answer = Arc::clone(context.registry().locations.entry(question).or_default());
    let ask = || async {
        let location =
            davit_release::locate(connector, stored, (&subject, &namespace(resource, inputs)), is_held).await?;
        if location == Location::Gone {
            resource.report.warning(format!("`clusterGone` is set, so {subject} is not looked for in any cluster"));
        }
        Ok::<_, davit_release::Error>(location)
    };
    let answered = context.stop.run_until_cancelled(answer.get_or_init(ask)).await;
    answered.ok_or_else(|| failed("cancelled"))?.clone().map_err(failed)
}

/// [`locate`] for a refresh, which goes on after a failure. Only the first child of a release fails. The others get
/// `None`, and stay as they are stored.
pub async fn locate_for_refresh(resource: &Resource<'_>) -> Result<Option<Location>, Status> {
    match (locate(resource, &resource.inputs, resource.home.as_ref()).await, resource.release()) {
        (Err(status), Some(release)) if !resource.context.registry().reported.insert(format!("{release} {status}")) => {
            Ok(None)
        }
        (located, _) => located.map(Some),
    }
}
