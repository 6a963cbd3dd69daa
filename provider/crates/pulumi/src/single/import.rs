//! Reads an object by its id, for an import or a `get`.
//!
//! The engine asks for both with the same Read, which does not show the program's inputs. Only an import goes on to
//! Check, so that is where another owner's object is refused.

use davit_marks::Marked;
use davit_release::{Key, StandaloneObject};
use serde_json::Value;
use tonic::Status;

use super::{explained, inputs, outputs, receipt};
use crate::context::Arrival;
use crate::failure::failed;
use crate::resource::{Refreshed, Resource};

pub async fn read(object: &Resource<'_>, id: &str) -> Result<Refreshed, Status> {
    let (identity, owner) = (identity(object.token, id)?, receipt(object).owner);
    let found = StandaloneObject::find(object.context.cluster().await?, identity, &owner).await.map_err(failed)?;
    let Some((single, live)) = found else { return Ok(None) };
    let outputs = outputs::stored(object, &single, single.receipt(), Some(&live));
    // The refresh of a `get`. With inputs in the state, its next preview would show them as removed.
    if object.outputs.value.get("receipt").is_some() {
        return Ok(Some((object.inputs.clone(), outputs)));
    }
    let arrival = Arrival { refusal: single.refusal(&live).map(explained), live };
    object.context.registry().arrivals.insert(object.urn.into(), arrival);
    Ok(Some((inputs::properties(object.token, single.object.manifest), outputs)))
}

/// Whether this run imports the resource.
pub fn is_arriving(object: &Resource<'_>) -> bool {
    object.context.registry().arrivals.contains_key(object.urn)
}

/// Refuses the import of another owner's object, unless `inputs` ask to adopt it.
pub fn admit(object: &Resource<'_>, inputs: &Marked) -> Result<(), Status> {
    match object.context.registry().arrivals.get(object.urn) {
        Some(Arrival { refusal: Some(refusal), .. }) if !StandaloneObject::asks_to_adopt(&inputs.value) => {
            Err(failed(refusal))
        }
        _ => Ok(()),
    }
}

/// Says why the code that `pulumi import` generates for a Secret has no data.
pub fn note_undeclared_data(object: &Resource<'_>, inputs: &Marked) {
    let manifest = inputs::manifest(object.token, inputs).value;
    let has_data = manifest.get("data").or(manifest.get("stringData")).is_some();
    if is_arriving(object) && Key::of(&manifest).is("", "Secret") && !has_data {
        object.report.warning(
            "the Secret's data is not among the imported inputs, as Pulumi would print it. It stays in the cluster as \
             it is. To have it repaired, or restored when the Secret is made anew, declare `data` or `stringData`",
        );
    }
}

/// Says why the code that `pulumi import` generates for a workload has no `env`.
pub fn note_undeclared_variables(object: &Resource<'_>, inputs: &Marked) {
    let (manifest, registry) = (inputs::manifest(object.token, inputs).value, object.context.registry());
    let arrival = registry.arrivals.get(object.urn);
    if let Some(warning) = arrival.and_then(|it| StandaloneObject::undeclared_variables(&it.live, &manifest)) {
        object.report.warning(warning);
    }
}

/// A manifest that only names the object with this id.
fn identity(token: &str, id: &str) -> Result<Value, Status> {
    let implied = inputs::kind_of(token)?;
    let invalid = || {
        let prefix = if implied.is_some() { "" } else { "APIVERSION:KIND:" };
        failed(format_args!("the id {id:?} is not of the form {prefix}NAMESPACE/NAME or {prefix}NAME"))
    };
    let whole = implied.map_or_else(|| id.into(), |(api_version, kind)| format!("{api_version}:{kind}:{id}"));
    StandaloneObject::identity(&whole).ok_or_else(invalid)
}

#[cfg(test)]
mod tests {
    use davit_release::Key;
    use davit_schema::pulumi::CUSTOM_RESOURCE_TOKEN;

    use super::*;

    const ROLE: &str = "davit:rbac.authorization.k8s.io/v1:ClusterRole";

    #[test]
    fn an_id_names_the_object_and_for_a_custom_resource_its_kind() {
        for (token, id, key) in [
            ("davit:core/v1:Service", "shop/web", "Service/shop/web"),
            (ROLE, "system:a:b", "ClusterRole.rbac.authorization.k8s.io//system:a:b"),
            (CUSTOM_RESOURCE_TOKEN, "x.io/v1:Widget:shop/a:b", "Widget.x.io/shop/a:b"),
            (CUSTOM_RESOURCE_TOKEN, "v1:Namespace:shop", "Namespace//shop"),
        ] {
            assert_eq!(Key::of(&identity(token, id).unwrap()).to_string(), key);
        }
    }

    #[test]
    fn another_id_is_refused_with_the_form_to_use() {
        for id in ["", "/web", "shop/", "a/b/c"] {
            assert!(identity(ROLE, id).unwrap_err().message().contains("form NAMESPACE/NAME"), "{id}");
        }
        for id in ["shop/web", "x.io/v1::web", "x.io/v1:Widget:"] {
            assert!(identity(CUSTOM_RESOURCE_TOKEN, id).unwrap_err().message().contains("APIVERSION:KIND:"), "{id}");
        }
    }
}
