//! Refuses a plan that destroys a release or an object under one address and declares it under another.
//!
//! The CLI takes a rename without a `moved` block for a destroy and a create, and runs them in either order. It tells a
//! provider no addresses, but one process plans both halves, and whichever comes second finds the first.

use davit_marks::{Marked, Marks};
use davit_release::{Key, text};

use crate::arrival::is_imported;
use crate::block::Block;
use crate::call::{Call, Failure};
use crate::chart::string;
use crate::declarations::Identity;
use crate::helm_release;
use crate::kind::Type;
use crate::{home, object};

/// Notes that the plan destroys the resource of `prior`. That does no harm if another resource has taken it over.
pub async fn note_destroy(call: &Call<'_>, kind: Type, prior: &Block) -> Result<(), Failure> {
    if call.connector().is_some()
        && !(kind == Type::Chart && is_imported(prior))
        && !home::is_held(call, kind, prior).await?
    {
        return Ok(());
    }
    Ok(call.declarations().leave(of_state(kind, prior)?, kind.title(&string(prior, "id")?))?)
}

/// Notes that the destroy has happened, after which the create half of a replacement is planned again.
pub fn note_destroyed(call: &Call<'_>, kind: Type, prior: &Block) -> Result<(), Failure> {
    call.declarations().forget_leaving(&of_state(kind, prior)?);
    Ok(())
}

/// Notes what the configuration of a resource names.
pub async fn note_declared(call: &Call<'_>, kind: Type, prior: Option<&Block>, state: &Block) -> Result<(), Failure> {
    let inputs = helm_release::translate(&state.inputs()?)?;
    let mut identity = match kind {
        Type::Chart => {
            Identity { kind: Some(String::new()), namespace: known(&inputs, "/namespace"), ..named(&inputs, "/name") }
        }
        Type::Object => of_manifest(&inputs.part("/manifest").unwrap_or_default()),
    };
    if identity.namespace.as_deref() == Some("") {
        identity.namespace = call.cluster().await.ok().map(|cluster| cluster.default_namespace().into());
    }
    identity.owner = prior.map(|prior| owner(kind, prior)).transpose()?.unwrap_or_default();
    // Only a new resource can be the other half of a rename. Without `adopt`, one whose name is still unknown is far
    // more likely to get a new name than the old one.
    let is_suspect = prior.is_none() && (identity.name.is_some() || inputs.value["adopt"] == true);
    if identity.is_known() || is_suspect { Ok(call.declarations().declare(identity)?) } else { Ok(()) }
}

fn of_state(kind: Type, state: &Block) -> Result<Identity, Failure> {
    let id = string(state, "id")?;
    let id = if kind == Type::Chart { format!("/{id}") } else { id };
    let mut parts = id.splitn(3, '/').map(str::to_owned);
    Ok(Identity { kind: parts.next(), namespace: parts.next(), name: parts.next(), owner: owner(kind, state)? })
}

fn owner(kind: Type, state: &Block) -> Result<String, Failure> {
    match kind {
        Type::Chart => string(state, "owner"),
        Type::Object => Ok(object::receipt(state)?.owner),
    }
}

fn known(data: &Marked, pointer: &str) -> Option<String> {
    (!data.at(pointer).has(Marks::UNKNOWN)).then(|| text(&data.value, pointer).into())
}

fn named(data: &Marked, pointer: &str) -> Identity {
    Identity { name: known(data, pointer), ..Identity::default() }
}

fn of_manifest(given: &Marked) -> Identity {
    let manifest = match object::manifest(&given.value) {
        Ok(parsed) if given.value.is_string() => parsed,
        _ => given.clone(),
    };
    let is_kind_known = known(&manifest, "/apiVersion").and(known(&manifest, "/kind")).is_some();
    let id = Key::of(&manifest.value).to_string();
    Identity {
        kind: id.split('/').next().filter(|_| is_kind_known).map(Into::into),
        namespace: known(&manifest, "/metadata/namespace"),
        ..named(&manifest, "/metadata/name")
    }
}
