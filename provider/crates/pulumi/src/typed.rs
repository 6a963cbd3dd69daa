//! Construct for the classes of a chart's package.
//!
//! The engine gives such a package a provider of its own, which has none of davit's settings and might thus reach
//! another cluster. So that process only translates, and davit's own provider does the work.

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_marks::{Marked, Marks};
use davit_package::{EXTRA_VALUES, object_token};
use davit_schema::pulumi::{CHART_TOKEN, CUSTOM_RESOURCE_TOKEN};
use prost::Message;
use serde_json::json;
use tonic::Status;

use crate::context::Context;
use crate::failure::failed;
use crate::property::{decode, encode};
use crate::proto::{Alias, ConstructRequest, ConstructResponse, PropertyDependencies, RegisterResourceRequest, alias};
use crate::register::{PACKAGE, common, component, send};
use crate::resource::CHART_CLASS;
use crate::{server, single};

/// The call by which a package's provider hands a Chart to davit's own. It leaves nothing in the state.
pub const HANDOVER_TOKEN: &str = "davit:index:Handover";

pub async fn construct(context: &Context, request: ConstructRequest) -> Result<ConstructResponse, Status> {
    if request.r#type.ends_with(CHART_CLASS) { chart(context, request).await } else { object(context, &request).await }
}

/// The component keeps its own type, under which the engine holds its transforms. An alias makes it the plain Chart.
async fn chart(context: &Context, mut request: ConstructRequest) -> Result<ConstructResponse, Status> {
    let mut inputs = decode(request.inputs.as_ref()).map_err(failed)?;
    for (input, value) in context.package.get().map(|package| package.arguments.inputs()).unwrap_or_default() {
        if inputs.value.get(input).is_none() {
            inputs.insert(input, value.into());
        }
    }
    if let Some(extra) = inputs.remove(EXTRA_VALUES) {
        let values = inputs.remove("values").unwrap_or_default();
        inputs.insert("values", merged(values, extra));
    }
    request.inputs = Some(encode(&inputs));
    let plain = alias::Spec { r#type: CHART_TOKEN.into(), ..Default::default() };
    request.aliases.push(Alias { alias: Some(alias::Alias::Spec(plain)) });
    if context.package.get().is_none() {
        return crate::construct::construct(context, &request, None).await;
    }
    let monitor = server::monitor(&request.monitor_endpoint).await.map_err(failed)?;
    let (urn, _) = send(&monitor, component(&request)).await?;
    let handover = RegisterResourceRequest {
        r#type: HANDOVER_TOKEN.into(),
        name: request.name.clone(),
        parent: urn,
        remote: true,
        object: Some(encode(&sealed(&request))),
        ..to_davit(context, &request, common(&request))?
    };
    let (_, answer) = send(&monitor, handover).await?;
    answer.value["error"].as_str().map_or_else(|| unsealed(&answer), |error| Err(failed(error)))
}

/// Carries out a Chart that a package's provider has handed over.
pub async fn take_over(context: &Context, handover: &ConstructRequest) -> Result<ConstructResponse, Status> {
    let request = unsealed(&decode(handover.inputs.as_ref()).map_err(failed)?)?;
    // The engine prints the error of each Construct, so only the outer one fails.
    let answer = match crate::construct::construct(context, &request, Some(handover.parent.clone())).await {
        Ok(response) => sealed(&response),
        Err(error) => json!({"error": error.message()}).into(),
    };
    let urn = format!("urn:pulumi:{}::{}::{HANDOVER_TOKEN}::{}", handover.stack, handover.project, handover.name);
    Ok(ConstructResponse { urn, state: Some(encode(&answer)), ..Default::default() })
}

/// A class of a CRD stands for the object of davit's own provider, and is no resource besides that.
async fn object(context: &Context, request: &ConstructRequest) -> Result<ConstructResponse, Status> {
    let inputs = single::manifest(CUSTOM_RESOURCE_TOKEN, &decode(request.inputs.as_ref()).map_err(failed)?);
    let object = RegisterResourceRequest {
        r#type: object_token(&request.r#type),
        custom: true,
        object: Some(encode(&inputs)),
        property_dependencies: request.input_dependencies.clone(),
        ignore_changes: request.ignore_changes.clone(),
        replace_on_changes: request.replace_on_changes.clone(),
        replace_with: request.replace_with.clone(),
        replacement_trigger: request.replacement_trigger.clone(),
        delete_before_replace: request.delete_before_replace.unwrap_or_default(),
        delete_before_replace_defined: request.delete_before_replace.is_some(),
        additional_secret_outputs: request.additional_secret_outputs.clone(),
        custom_timeouts: request.custom_timeouts.clone(),
        ..to_davit(context, request, component(request))?
    };
    let monitor = server::monitor(&request.monitor_endpoint).await.map_err(failed)?;
    let (urn, outputs) = context.charts.run(send(&monitor, object)).await?;
    let outputs = single::as_custom_resource(outputs);
    let names = outputs.value.as_object().into_iter().flat_map(|outputs| outputs.keys());
    let state_dependencies =
        names.map(|name| (name.clone(), PropertyDependencies { urns: vec![urn.clone()] })).collect();
    Ok(ConstructResponse { urn, state: Some(encode(&outputs)), state_dependencies })
}

/// Addresses `registration` to the provider that a plain Chart with the same options would have.
fn to_davit(
    context: &Context,
    request: &ConstructRequest,
    registration: RegisterResourceRequest,
) -> Result<RegisterResourceRequest, Status> {
    Ok(RegisterResourceRequest {
        provider: request.providers.get(PACKAGE).cloned().unwrap_or_default(),
        version: env!("CARGO_PKG_VERSION").into(),
        plugin_download_url: context.configuration()?.download_url.clone(),
        ..registration
    })
}

/// A message as one secret property, which passes the program's transforms unchanged.
fn sealed(message: &impl Message) -> Marked {
    let mut properties = Marked::from(json!({"message": BASE64_STANDARD.encode(message.encode_to_vec())}));
    properties.mark("/message", Marks::SECRET);
    properties
}

fn unsealed<T: Message + Default>(properties: &Marked) -> Result<T, Status> {
    let bytes = properties.value["message"].as_str().and_then(|message| BASE64_STANDARD.decode(message).ok());
    let message = bytes.and_then(|bytes| T::decode(&bytes[..]).ok());
    message.ok_or_else(|| failed(format_args!("a transform must leave the properties of {HANDOVER_TOKEN} as they are")))
}

/// `top` over `base`, as Helm merges values.
fn merged(mut base: Marked, top: Marked) -> Marked {
    let Some(fields) = top.value.as_object().filter(|_| !top.at("").has(Marks::UNKNOWN)) else { return top };
    if base.at("").has(Marks::UNKNOWN) {
        return base;
    }
    if !base.value.is_object() {
        return top;
    }
    for key in fields.keys() {
        let below = base.remove(key).unwrap_or_default();
        base.insert(key, merged(below, top.part(&davit_marks::child("", key)).unwrap_or_default()));
    }
    base
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extra_values_merge_over_the_typed_ones_and_keep_their_marks() {
        let mut base = Marked::from(json!({"a": {"x": 1, "y": 2}, "list": [1], "later": null, "gone": {"x": 1}}));
        let mut top = Marked::from(json!({"a": {"y": "pw"}, "list": [2], "later": {"x": 1}, "gone": null, "b.c": 3}));
        base.mark("/later", Marks::UNKNOWN);
        top.mark("/a/y", Marks::SECRET);

        let merged = merged(base, top);

        assert_eq!(merged.value, json!({"a": {"x": 1, "y": "pw"}, "list": [2], "later": null, "gone": null, "b.c": 3}));
        assert_eq!(
            ["/a/x", "/a/y", "/later"].map(|place| merged.at(place)),
            [Marks::NONE, Marks::SECRET, Marks::UNKNOWN]
        );
    }
}
