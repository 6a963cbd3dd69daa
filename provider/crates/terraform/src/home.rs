//! Keeps each resource with the cluster that its attribute `cluster` names.

use davit_release::{Home, Location, holds_object, holds_release};
use serde_json::json;

use crate::block::Block;
use crate::call::{Call, Failure};
use crate::chart::{self, string};
use crate::kind::Type;
use crate::object;

const ATTRIBUTE: &str = "cluster";

/// Fails if the resource of `state` lives in another cluster than the provider's.
pub async fn locate(call: &Call<'_>, kind: Type, state: &Block) -> Result<Location, Failure> {
    let (stored, subject) = (stored(state)?, kind.title(&string(state, "id")?));
    let is_held = async {
        let held = is_held(call, kind, state).await;
        held.map_err(|Failure(message)| davit_release::ErrorKind::Cluster.error(message))
    };
    Ok(davit_release::locate(call.known_connector()?, stored.as_ref(), (&subject, &namespace(kind, state)?), is_held)
        .await?)
}

/// Locates the resource beside `reading`, which must write nothing. `None` if the resource's cluster is gone.
pub async fn read_at_home<T>(
    call: &Call<'_>,
    kind: Type,
    state: &Block,
    reading: impl Future<Output = Result<T, Failure>>,
) -> Result<Option<(Location, T)>, Failure> {
    let locating = locate(call, kind, state);
    let (location, read) = match call.known_connector()?.is_cluster_gone() {
        true => match locating.await? {
            Location::Gone => return Ok(None),
            location => (location, reading.await),
        },
        // What is read counts only once the cluster has proved to be the right one.
        false => tokio::try_join!(locating, async { Ok(reading.await) })?,
    };
    Ok(Some((location, read?)))
}

/// Whether the provider's cluster holds the resource under the owner token of `state`.
pub async fn is_held(call: &Call<'_>, kind: Type, state: &Block) -> Result<bool, Failure> {
    Ok(match kind {
        Type::Chart => holds_release(call.cluster().await?, &chart::release(state)?, &string(state, "owner")?).await?,
        Type::Object => holds_object(&object::open(call, state, Some(state)).await?).await?,
    })
}

/// Stores what a refresh has found.
pub fn store(state: &mut Block, home: &Home) -> Result<(), Failure> {
    Ok(state.set(ATTRIBUTE, &json!(home.to_json()).into())?)
}

/// Leaves the cluster to the apply, unless the resource stays in the stored one.
///
/// A plan and its apply may have different credentials, and so see one cluster differently.
pub fn plan(kind: Type, state: &mut Block, location: Option<&Location>) -> Result<(), Failure> {
    let is_staying = matches!(location, Some(Location::Here(_))) && stored(state)?.is_some();
    let has_work = state.is_unknown(match kind {
        Type::Chart => "addresses",
        Type::Object => "receipt",
    });
    if has_work && !is_staying {
        state.set_unknown(ATTRIBUTE);
    }
    Ok(())
}

/// Checks the cluster before an apply writes to it, and fills it in.
pub async fn enter(call: &Call<'_>, kind: Type, prior: Option<&Block>, state: &mut Block) -> Result<(), Failure> {
    let is_cluster_gone = call.known_connector()?.is_cluster_gone();
    if let Some(prior) = prior.filter(|_| !is_cluster_gone) {
        locate(call, kind, prior).await?;
    }
    if state.is_unknown(ATTRIBUTE) {
        let stored = prior.map(stored).transpose()?.flatten();
        store(
            state,
            &Home::of(call.cluster().await?, &namespace(kind, state)?, stored.as_ref(), is_cluster_gone).await?,
        )?;
    }
    Ok(())
}

fn stored(state: &Block) -> Result<Option<Home>, Failure> {
    Ok(Home::parse(&string(state, ATTRIBUTE)?))
}

/// Empty if the resource has none, or if its `id` is not known yet.
fn namespace(kind: Type, state: &Block) -> Result<String, Failure> {
    let id = string(state, "id")?;
    Ok(id.split('/').nth(usize::from(kind == Type::Object)).unwrap_or_default().into())
}
