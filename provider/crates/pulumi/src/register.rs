//! Registers a chart and its children with the engine, passing on the options that the program gave the chart.

use std::collections::HashSet;
use std::sync::Mutex;

use crate::options::{self, Inherits};
use davit_marks::Marked;
use davit_release::{ChildOptions, lock};
use tonic::Status;
use tonic::transport::Channel;

use crate::charts::child_failed;
use crate::context::Configuration;
use crate::failure::failed;
use crate::property::{decode, encode};
use crate::proto::resource_monitor_client::ResourceMonitorClient;
use crate::proto::{Alias, ConstructRequest, Outcome, RegisterResourceOutputsRequest, RegisterResourceRequest, alias};
use crate::resource::{CONTROL, STAGE_TOKEN};

pub const PACKAGE: &str = "davit";

pub struct Registrar<'a> {
    monitor: ResourceMonitorClient<Channel>,
    request: &'a ConstructRequest,
    configuration: &'a Configuration,
    /// The chart's own URN.
    pub urn: String,
    /// The URNs of the children so far.
    registered: Mutex<HashSet<String>>,
}

#[derive(Default)]
pub struct Child {
    pub token: String,
    pub name: String,
    pub inputs: Marked,
    /// The token that the child had under another API version.
    pub earlier_token: Option<String>,
    /// The name that the child had while that of its object was secret.
    pub earlier_name: Option<String>,
    pub inherits: Inherits,
}

impl<'a> Registrar<'a> {
    /// Registers the chart itself, unless it has a `urn` already.
    pub async fn new(
        request: &'a ConstructRequest,
        configuration: &'a Configuration,
        urn: Option<String>,
    ) -> Result<Self, Status> {
        let monitor = crate::server::monitor(&request.monitor_endpoint).await.map_err(failed)?;
        let urn = match urn {
            Some(urn) => urn,
            None => send(&monitor, component(request)).await?.0,
        };
        Ok(Self { monitor, request, configuration, urn, registered: Mutex::default() })
    }

    /// Returns the child's URN and outputs once the engine has carried out its step.
    pub async fn child(&self, child: Child, dependencies: Vec<String>) -> Result<(String, Marked), Status> {
        lock(&self.registered).insert(self.urn_of(&child));
        send(&self.monitor, self.request_for(child, dependencies)).await
    }

    pub fn has_registered(&self, urn: &str) -> bool {
        lock(&self.registered).contains(urn)
    }

    pub fn is_preview(&self) -> bool {
        self.request.dry_run
    }

    /// The inputs and the options that the child would have after the program's transforms.
    pub async fn transformed(&self, child: Child) -> Result<Option<(Marked, ChildOptions)>, Status> {
        let request = RegisterResourceRequest { remote: true, ..self.request_for(child, Vec::new()) };
        options::from_answer(send(&self.monitor, request).await?.1)
    }

    /// The URN that the engine will give the child.
    pub fn urn_of(&self, child: &Child) -> String {
        let stem = self.urn.strip_suffix(&format!("::{}", self.request.name)).unwrap_or(&self.urn);
        format!("{stem}${}::{}", child.token, child.name)
    }

    fn request_for(&self, child: Child, dependencies: Vec<String>) -> RegisterResourceRequest {
        let request = self.request;
        // A current engine inherits an option that is unset, so dropping one takes an explicit `false`.
        let dropped = |option: Option<bool>| option.map(|_| false);
        let (protect, retain_on_delete) = match child.inherits {
            Inherits::Both => (request.protect, request.retain_on_delete),
            Inherits::Retention => (dropped(request.protect), request.retain_on_delete),
            Inherits::Neither => (dropped(request.protect), dropped(request.retain_on_delete)),
        };
        let object_option = |paths: &Vec<String>| if child.token == STAGE_TOKEN { Vec::new() } else { paths.clone() };
        // An empty type or name in an alias stands for the present one.
        let types = || child.earlier_token.iter().cloned().chain([String::new()]);
        let names = child.earlier_name.iter().cloned().chain([String::new()]);
        let earlier = names.flat_map(|name| {
            types().map(move |r#type| alias::Spec { r#type, name: name.clone(), ..Default::default() })
        });
        let earlier = earlier.filter(|spec| *spec != alias::Spec::default());
        let aliases = earlier.map(|spec| Alias { alias: Some(alias::Alias::Spec(spec)) }).collect();
        RegisterResourceRequest {
            protect,
            retain_on_delete,
            parent: self.urn.clone(),
            custom: true,
            object: Some(encode(&child.inputs)),
            dependencies,
            // Given no entry at all, the engine stores each dependency once more for each property.
            property_dependencies: [(CONTROL.into(), Default::default())].into(),
            // These bring the child back to this process, which holds its plan.
            provider: request.providers.get(PACKAGE).unwrap_or(&self.configuration.reference).clone(),
            version: self.configuration.version.clone(),
            plugin_download_url: self.configuration.download_url.clone(),
            ignore_changes: object_option(&request.ignore_changes),
            replace_on_changes: object_option(&request.replace_on_changes),
            aliases,
            r#type: child.token,
            name: child.name,
            ..common(request)
        }
    }

    pub async fn finish(&self, outputs: &Marked) -> Result<(), Status> {
        let request = RegisterResourceOutputsRequest { urn: self.urn.clone(), outputs: Some(encode(outputs)) };
        self.monitor.clone().register_resource_outputs(request).await.map(drop)
    }
}

/// The registration of the resource that `request` is about.
pub fn component(request: &ConstructRequest) -> RegisterResourceRequest {
    // What the inputs refer to must outlive the children too.
    let inputs = request.input_dependencies.values().flat_map(|dependencies| &dependencies.urns);
    let mut dependencies: Vec<_> = request.dependencies.iter().chain(inputs).cloned().collect();
    dependencies.sort();
    dependencies.dedup();
    RegisterResourceRequest {
        r#type: request.r#type.clone(),
        name: request.name.clone(),
        parent: request.parent.clone(),
        dependencies,
        providers: request.providers.clone(),
        alias_urns: request.alias_urns.clone(),
        aliases: request.aliases.clone(),
        hooks: request.resource_hooks.clone(),
        ..common(request)
    }
}

pub fn common(request: &ConstructRequest) -> RegisterResourceRequest {
    RegisterResourceRequest {
        protect: request.protect,
        retain_on_delete: request.retain_on_delete,
        deleted_with: request.deleted_with.clone(),
        accept_secrets: true,
        alias_specs: true,
        supports_partial_values: true,
        supports_result_reporting: true,
        ..RegisterResourceRequest::default()
    }
}

/// Returns the resource's URN and outputs.
pub async fn send(
    monitor: &ResourceMonitorClient<Channel>,
    request: RegisterResourceRequest,
) -> Result<(String, Marked), Status> {
    let name = request.name.clone();
    let response = monitor.clone().register_resource(request).await?.into_inner();
    if response.result() != Outcome::Success {
        return Err(child_failed(&name));
    }
    Ok((response.urn, decode(response.object.as_ref()).map_err(failed)?))
}
