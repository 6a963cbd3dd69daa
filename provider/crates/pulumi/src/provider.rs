//! The gRPC service. Each call is decoded and handed to the module for its kind of resource.

use std::sync::Arc;

use davit_marks::Marked;
use davit_release::Location;
use davit_schema::pulumi::CHART_TOKEN;
use prost_types::Struct;
use tonic::{Request, Response, Status};

use crate::construct::construct;
use crate::context::Context;
use crate::diff::Fields;
use crate::failure::{failed, init_failed};
use crate::property::{decode, encode};
use crate::proto::resource_provider_server::ResourceProvider;
use crate::proto::*;
use crate::resource::{CHART_CLASS, Failure, Resource, Role, take_home};
use crate::settings::configuration;
use crate::{
    caveats, children, destroys, home, moves, options, package, replacements, settings, single, stages, targets, typed,
};

type Answer<T> = Result<Response<T>, Status>;

pub struct Provider(pub Arc<Context>);

impl Provider {
    /// Sends the messages that a call has queued before its answer, after which the engine may end the process.
    async fn answer<T>(&self, result: Result<T, Status>) -> Answer<T> {
        self.0.engine.flush().await;
        result.map(Response::new)
    }

    async fn write(
        &self,
        resource: &Resource<'_>,
        old_inputs: Option<&Struct>,
        is_preview: bool,
        timeout: f64,
        ignored: &[String],
    ) -> Result<Struct, Status> {
        let is_create = old_inputs.is_none() && resource.outputs.value.get("owner").is_none();
        let is_replacement = is_create && replacements::admit_create(resource)?;
        if is_create {
            moves::admit_create(resource)?;
        }
        let written = match resource.role() {
            Role::Stage => stages::write(resource, is_preview).await,
            Role::Child => children::write(resource, is_preview, is_replacement).await,
            Role::Standalone => {
                let mut old_inputs = old_inputs.map(|inputs| decode(Some(inputs))).transpose().map_err(failed)?;
                old_inputs.as_mut().and_then(take_home);
                single::write(resource, old_inputs.as_ref(), is_preview, timeout, ignored).await
            }
        };
        written.map(|outputs| encode(&outputs)).map_err(|Failure { reason, outputs }| match outputs {
            Some(outputs) => {
                let inputs = home::with(resource.inputs.clone(), resource.home.as_ref());
                init_failed(single::id(resource), encode(&outputs), encode(&inputs), reason)
            }
            None => failed(reason),
        })
    }
}

/// The ID of a provider that a preview has not created.
const UNKNOWN_ID: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

#[tonic::async_trait]
impl ResourceProvider for Provider {
    async fn handshake(&self, _: Request<ProviderHandshakeRequest>) -> Answer<ProviderHandshakeResponse> {
        Ok(Response::new(ProviderHandshakeResponse { accept_secrets: true, ..Default::default() }))
    }

    async fn get_plugin_info(&self, _: Request<()>) -> Answer<PluginInfo> {
        Ok(Response::new(PluginInfo { version: env!("CARGO_PKG_VERSION").into() }))
    }

    async fn parameterize(&self, request: Request<ParameterizeRequest>) -> Answer<ParameterizeResponse> {
        self.answer(package::parameterize(&self.0, request.into_inner()).await).await
    }

    async fn get_schema(&self, _: Request<GetSchemaRequest>) -> Answer<GetSchemaResponse> {
        self.answer(package::schema(&self.0).await.map(|schema| GetSchemaResponse { schema })).await
    }

    async fn check_config(&self, request: Request<CheckRequest>) -> Answer<CheckResponse> {
        let news = request.get_ref().news.as_ref();
        configuration(news)?;
        let config = decode(news).map_err(failed)?;
        if config.within("").has(davit_marks::Marks::UNKNOWN) && caveats::saves_plan() {
            self.0.report(&request.get_ref().urn).warning(
                "`up --plan` will refuse this plan, since it holds a stand-in for this provider's unknown settings. \
                 First update what they come from, with `--target`",
            );
        }
        let config = settings::checked(config);
        self.answer(Ok(CheckResponse { inputs: Some(encode(&config)), failures: Vec::new() })).await
    }

    /// Never a replacement: which cluster this is shows in the records that it holds, not in how it is reached.
    async fn diff_config(&self, request: Request<DiffRequest>) -> Answer<DiffResponse> {
        let DiffRequest { olds, old_inputs, news, .. } = request.into_inner();
        let settings = |properties: Option<Struct>| {
            let mut config: Marked = decode(properties.as_ref()).map_err(failed)?;
            config.remove("__internal");
            Ok::<_, Status>(config)
        };
        Ok(Response::new(Fields::between(&settings(old_inputs.or(olds))?, &settings(news)?).update(false)))
    }

    async fn configure(&self, request: Request<ConfigureRequest>) -> Answer<ConfigureResponse> {
        let ConfigureRequest { args, urn, id, .. } = request.get_ref();
        let mut configuration = configuration(args.as_ref())?;
        // The engine names a default provider after its version and its URL.
        let has_url = urn.rsplit("::").next().is_some_and(|name| name.starts_with("default") && name.contains('/'));
        if has_url && configuration.download_url.is_empty() {
            configuration.reference = format!("{urn}::{}", if id.is_empty() { UNKNOWN_ID } else { id });
        }
        self.0.configuration.get_or_init(|| configuration);
        Ok(Response::new(ConfigureResponse { accept_secrets: true, supports_preview: true, ..Default::default() }))
    }

    async fn construct(&self, request: Request<ConstructRequest>) -> Answer<ConstructResponse> {
        let (context, request) = (&*self.0, request.into_inner());
        let answer = match request.r#type.as_str() {
            CHART_TOKEN => construct(context, &request, None).await,
            typed::HANDOVER_TOKEN => typed::take_over(context, &request).await,
            other if !other.starts_with("davit:") => typed::construct(context, request).await,
            _ if request.parent.contains(CHART_CLASS) => return options::answer(&request).map(Response::new),
            other => Err(failed(format_args!("{other} is not a component of this provider"))),
        };
        self.answer(answer).await
    }

    async fn check(&self, request: Request<CheckRequest>) -> Answer<CheckResponse> {
        let request = request.get_ref();
        let resource = Resource::new(&self.0, &request.urn, request.news.as_ref(), None)?;
        if let (Role::Stage, Some(refusal)) = (resource.role(), self.0.registry().refusals.get(resource.name)) {
            return Err(refusal.clone());
        }
        if self.0.registry().held.contains(&request.urn) && request.olds.is_some() {
            return Ok(Response::new(CheckResponse { inputs: request.olds.clone(), failures: Vec::new() }));
        }
        destroys::note_check(&resource);
        let mut old_inputs = decode(request.olds.as_ref()).map_err(failed)?;
        let stored = take_home(&mut old_inputs);
        let home = home::current(&resource, stored.clone()).await;
        moves::note_check(&resource, &old_inputs, stored.as_ref(), home.as_ref());
        let mut inputs = match resource.role() {
            Role::Stage => resource.inputs,
            Role::Child => children::check(resource, &old_inputs)?,
            Role::Standalone => single::check(resource)?,
        };
        if let Some(fresh) = self.0.registry().fresh.get(&request.urn) {
            fresh.hide(&mut inputs, &old_inputs.value);
        }
        let inputs = Some(encode(&home::with(inputs, home.as_ref())));
        self.answer(Ok(CheckResponse { inputs, failures: Vec::new() })).await
    }

    async fn diff(&self, request: Request<DiffRequest>) -> Answer<DiffResponse> {
        let request = request.get_ref();
        let resource = Resource::new(&self.0, &request.urn, request.news.as_ref(), request.olds.as_ref())?;
        let mut old_inputs = decode(request.old_inputs.as_ref()).map_err(failed)?;
        let stored = take_home(&mut old_inputs);
        let may_connect = home::admit_diff(&resource, &old_inputs, stored.as_ref()).await?;
        let diff = match resource.role() {
            _ if !may_connect => Ok(Fields::between(&old_inputs, &resource.inputs).update(false)),
            Role::Stage => stages::diff(&resource, old_inputs),
            Role::Child => Ok(children::diff(&resource, &old_inputs)),
            Role::Standalone => single::diff(&resource, &old_inputs, &request.ignore_changes).await,
        };
        self.answer(diff.inspect(|diff| replacements::note_diff(&resource, diff))).await
    }

    async fn create(&self, request: Request<CreateRequest>) -> Answer<CreateResponse> {
        let request = request.get_ref();
        let resource = Resource::new(&self.0, &request.urn, request.properties.as_ref(), None)?;
        let outputs = self.write(&resource, None, request.preview, request.timeout, &[]).await;
        let id = if request.preview { String::new() } else { single::id(&resource) };
        self.answer(outputs.map(|outputs| CreateResponse { id, properties: Some(outputs) })).await
    }

    async fn read(&self, request: Request<ReadRequest>) -> Answer<ReadResponse> {
        let request = request.get_ref();
        let resource = Resource::new(&self.0, &request.urn, request.inputs.as_ref(), request.properties.as_ref())?;
        let location = match resource.role() {
            _ if !self.0.configuration()?.connector.is_known() => None,
            Role::Standalone if !single::is_managed(&resource) => Some(Location::Missing),
            _ => home::locate_for_refresh(&resource).await?,
        };
        let home = if let Some(Location::Here(home)) = &location { Some(home.clone()) } else { resource.home.clone() };
        let refreshed = match resource.role() {
            _ if matches!(location, None | Some(Location::Gone)) => Ok(Some((resource.inputs, resource.outputs))),
            Role::Stage => Ok(Some((resource.inputs, resource.outputs))),
            Role::Child => children::read(&resource).await,
            Role::Standalone => single::read(&resource, &request.id).await,
        };
        let found = |(inputs, outputs)| ReadResponse {
            id: request.id.clone(),
            properties: Some(encode(&outputs)),
            inputs: Some(encode(&home::with(inputs, home.as_ref()))),
        };
        self.answer(refreshed.map(|refreshed| refreshed.map(found).unwrap_or_default())).await
    }

    async fn update(&self, request: Request<UpdateRequest>) -> Answer<UpdateResponse> {
        let request = request.get_ref();
        let resource = Resource::new(&self.0, &request.urn, request.news.as_ref(), request.olds.as_ref())?;
        let old_inputs = request.old_inputs.as_ref();
        let outputs =
            self.write(&resource, old_inputs, request.preview, request.timeout, &request.ignore_changes).await;
        self.answer(outputs.map(|outputs| UpdateResponse { properties: Some(outputs) })).await
    }

    async fn delete(&self, request: Request<DeleteRequest>) -> Answer<()> {
        let request = request.get_ref();
        let resource = Resource::new(&self.0, &request.urn, request.old_inputs.as_ref(), request.properties.as_ref())?;
        destroys::note_delete(&resource)?;
        targets::admit_delete(&resource)?;
        replacements::admit_delete(&resource)?;
        if !home::admit_delete(&resource).await? {
            return self.answer(Ok(())).await;
        }
        let deleted = match resource.role() {
            Role::Stage => stages::delete(&resource).await,
            Role::Child => children::delete(&resource).await,
            Role::Standalone => single::delete(&resource, request.timeout).await,
        };
        self.answer(deleted).await
    }

    async fn cancel(&self, _: Request<()>) -> Answer<()> {
        self.0.shut_down().await;
        Ok(Response::new(()))
    }

    async fn attach(&self, request: Request<PluginAttach>) -> Answer<()> {
        self.0.engine.attach(&request.get_ref().address);
        Ok(Response::new(()))
    }

    async fn get_mapping(&self, _: Request<GetMappingRequest>) -> Answer<GetMappingResponse> {
        Ok(Response::new(GetMappingResponse::default()))
    }
}
