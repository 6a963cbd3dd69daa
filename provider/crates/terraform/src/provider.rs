//! The gRPC service. Each call is decoded and handed to the module of its resource type.

use std::sync::Arc;

use crate::replacing::Replaced;
use davit_marks::{Marked, Marks};
use davit_release::{Connector, Location};
use davit_schema::terraform::{self as schemas, Schema};
use tonic::{Request, Response, Status};

use crate::block::{Block, null};
use crate::call::{Applied, Call, Context, Failure, Planned};
use crate::detail::Detail;
use crate::diagnostics::attribute_path;
use crate::kind::Type;
use crate::private::Private;
use crate::proto::provider_server::Provider as Service;
use crate::proto::*;
use crate::schema::to_proto;
use crate::{arrival, chart, helm_release, home, manifests, masking, object, outputs, renames};

type Answer<T> = Result<Response<T>, Status>;

const MANIFESTS: &str = "davit_manifests";
const CAPABILITIES: ServerCapabilities =
    ServerCapabilities { plan_destroy: true, get_provider_schema_optional: true, move_resource_state: true };

pub struct Provider(pub Arc<Context>);

fn required(schema: &'static Schema, value: &Option<DynamicValue>) -> Result<Block, Failure> {
    Ok(Block::decode(schema, value.as_ref())?.unwrap_or_else(|| Block::empty(schema)))
}

fn encoded(state: Option<Block>) -> Option<DynamicValue> {
    Some(state.as_ref().map_or_else(null, Block::encode))
}

/// A call's value, or the default one and the diagnostic that says why.
fn settle<T: Default>(call: Call<'_>, action: &str, result: Result<T, Failure>) -> (T, Vec<Diagnostic>) {
    match result {
        Ok(value) => (value, call.finish(action, None)),
        Err(failure) => (T::default(), call.finish(action, Some(failure))),
    }
}

fn check_inputs(schema: &'static Schema, config: &Option<DynamicValue>) -> Result<(), Failure> {
    Ok(helm_release::spec(required(schema, config)?.inputs()?).map(drop)?)
}

/// An older CLI would store the attribute, and then blame the provider for leaving it out of the plan.
fn check_write_only(request: &ValidateResourceConfigRequest) -> Result<(), Failure> {
    let is_allowed = request.client_capabilities.is_some_and(|client| client.write_only_attributes_allowed);
    let config = required(helm_release::schema(), &request.config)?;
    for (name, stored) in [("sensitive_values_wo", "sensitive_values"), ("set_wo", "set_sensitive")] {
        let given = config.get(name)?;
        // A variable is unknown during validation, and may yet turn out to be null.
        if !(is_allowed || given.value.is_null() || given.at("").has(Marks::UNKNOWN)) {
            return Err(Failure(format!(
                "`{name}` needs Terraform or OpenTofu 1.11 or later. Upgrade, or use `{stored}`"
            )));
        }
    }
    Ok(())
}

fn only_for_charts(type_name: &str) -> Result<(), Failure> {
    match Type::named(type_name)? {
        Type::Chart => Ok(()),
        Type::Object => Err(Failure("import the davit_object, or declare it with `adopt = true`".into())),
    }
}

async fn upgrade(call: &Call<'_>, request: &UpgradeResourceStateRequest) -> Result<Option<Block>, Failure> {
    let kind = Type::named(&request.type_name)?;
    let schema = kind.schema();
    if request.version > schema.version {
        return Err(Failure(format!(
            "the state has schema version {}, which a newer davit wrote; upgrade davit",
            request.version
        )));
    }
    let mut state = request.raw_state.as_ref().map(|state| Block::from_state_json(schema, &state.json)).transpose()?;
    if let Some(state) = state.as_mut().filter(|_| kind == Type::Chart) {
        if request.version < 2 {
            masking::mask_first_version(call, state).await?;
        }
        // The CLI asks for this whenever it loads a state, and reports no difference that it makes.
        outputs::OF_ONE_PLAN.into_iter().try_for_each(|name| state.set(name, &Marked::default()))?;
        arrival::detail(call, Some(state)).apply_to(state)?;
    }
    Ok(state)
}

async fn read(call: &Call<'_>, request: &ReadResourceRequest, private: &mut Private) -> Result<Option<Block>, Failure> {
    let kind = Type::named(&request.type_name)?;
    let state = match kind.decode(&request.current_state)? {
        Some(state) if call.connector().is_some() => state,
        state => return Ok(state),
    };
    let reading = async {
        match kind {
            Type::Chart => chart::read(call, state.clone(), private).await,
            Type::Object => object::read(call, state.clone()).await,
        }
    };
    // Without its cluster the owner token stays, in case an apply finds the release after all.
    let Some((location, mut read)) = home::read_at_home(call, kind, &state, reading).await? else {
        return Ok(Some(state));
    };
    if let (Location::Here(home), Some(state)) = (location, &mut read) {
        home::store(state, &home)?;
    }
    Ok(read)
}

/// Where the resource of a plan is, if it exists and there is a cluster to ask.
async fn locate_for_plan(call: &Call<'_>, kind: Type, prior: Option<&Block>) -> Result<Option<Location>, Failure> {
    let Some(connector) = call.connector() else { return Ok(None) };
    let Some(prior) = prior else { return Ok(connector.is_cluster_gone().then_some(Location::Gone)) };
    let may_do_without = kind == Type::Chart && !prior.get("kube_version")?.value.is_null();
    if may_do_without && !connector.is_cluster_gone() && !call.is_cluster_reachable().await {
        return Ok(None);
    }
    home::locate(call, kind, prior).await.map(Some)
}

async fn plan(call: &Call<'_>, request: &PlanResourceChangeRequest) -> Result<PlanResourceChangeResponse, Failure> {
    let kind = Type::named(&request.type_name)?;
    let prior = kind.decode(&request.prior_state)?;
    let location = locate_for_plan(call, kind, prior.as_ref()).await?;
    let is_gone = location == Some(Location::Gone);
    if is_gone {
        // A destroy plans the configuration first, and nothing tells that plan from one for an apply.
        call.do_without_cluster();
        call.report.warning(
            "`clusterGone` is set, so this plan has read no cluster. A destroy only forgets, and an apply installs \
             what is missing. Unset it afterwards",
        );
    }
    let Some(proposed) = kind.decode(&request.proposed_new_state)? else {
        if let Some(prior) = prior.filter(|_| !is_gone) {
            let is_previewed = kind == Type::Chart && location.is_some();
            let preview = async { if is_previewed { chart::plan_destroy(call, &prior).await } else { Ok(None) } };
            let (noted, planned) = tokio::join!(renames::note_destroy(call, kind, &prior), preview);
            noted.and(planned)?.iter().for_each(|destroy| destroy.warn(&call.report));
        }
        return Ok(PlanResourceChangeResponse { planned_state: encoded(None), ..Default::default() });
    };
    let (config, declared) = (required(kind.schema(), &request.config)?, proposed.clone());
    let old = Replaced::from_private(&request.prior_private).filter(|_| prior.is_none());
    let Planned { mut state, replaced } = match kind {
        Type::Chart => {
            chart::plan(call, prior.as_ref(), proposed, &config, old.as_ref(), &Private::decode(&request.prior_private))
                .await?
        }
        Type::Object => object::plan(call, prior.as_ref(), proposed, old.as_ref()).await?,
    };
    home::plan(kind, &mut state, location.as_ref())?;
    if old.is_none() && !is_gone {
        renames::note_declared(call, kind, prior.as_ref(), &declared).await?;
        if let Some(prior) = prior.as_ref().filter(|_| !replaced.is_empty()) {
            renames::note_destroy(call, kind, prior).await?;
        }
    }
    Ok(PlanResourceChangeResponse {
        planned_state: encoded(Some(state)),
        requires_replace: replaced.into_iter().map(attribute_path).collect(),
        planned_private: prior.map(|prior| Replaced::to_private(kind, &prior)).transpose()?.unwrap_or_default(),
        diagnostics: Vec::new(),
    })
}

async fn apply(call: &Call<'_>, request: &ApplyResourceChangeRequest) -> Result<Applied, Failure> {
    let kind = Type::named(&request.type_name)?;
    let (prior, config) = (kind.decode(&request.prior_state)?, required(kind.schema(), &request.config)?);
    let mut planned = kind.decode(&request.planned_state)?;
    if let Some(planned) = &mut planned {
        call.interruptible(home::enter(call, kind, prior.as_ref(), planned)).await?;
    }
    let result = match (kind, &prior, planned) {
        (Type::Chart, _, Some(planned)) => chart::apply(call, prior.as_ref(), planned, &config).await.map(Some),
        (Type::Object, _, Some(planned)) => return Ok(object::apply(call, prior, planned).await),
        (_, Some(prior), None) => destroy(call, kind, prior).await.map(|()| None),
        (_, None, None) => Ok(None),
    };
    Ok(Applied::of(result, prior))
}

async fn destroy(call: &Call<'_>, kind: Type, prior: &Block) -> Result<(), Failure> {
    let planning = async { if kind == Type::Chart { chart::plan_destroy(call, prior).await } else { Ok(None) } };
    match call.interruptible(home::read_at_home(call, kind, prior, planning)).await? {
        Some((_, Some(planned))) => chart::destroy(call, planned).await?,
        Some(_) if kind == Type::Object => object::destroy(call, prior).await?,
        _ => {}
    }
    renames::note_destroyed(call, kind, prior)
}

#[tonic::async_trait]
impl Service for Provider {
    async fn get_metadata(&self, _: Request<GetMetadataRequest>) -> Answer<GetMetadataResponse> {
        let named = |name: &str| TypeName { type_name: name.into() };
        Ok(Response::new(GetMetadataResponse {
            server_capabilities: Some(CAPABILITIES),
            diagnostics: Vec::new(),
            data_sources: vec![named(MANIFESTS)],
            resources: Type::ALL.map(|kind| named(kind.name())).into(),
        }))
    }

    async fn get_provider_schema(&self, _: Request<GetProviderSchemaRequest>) -> Answer<GetProviderSchemaResponse> {
        Ok(Response::new(GetProviderSchemaResponse {
            provider: Some(to_proto(schemas::provider())),
            resource_schemas: Type::ALL.map(|kind| (kind.name().to_owned(), to_proto(kind.schema()))).into(),
            data_source_schemas: [(MANIFESTS.to_owned(), to_proto(schemas::manifests()))].into(),
            diagnostics: Vec::new(),
            server_capabilities: Some(CAPABILITIES),
        }))
    }

    async fn validate_provider_config(
        &self,
        _: Request<ValidateProviderConfigRequest>,
    ) -> Answer<ValidateProviderConfigResponse> {
        // The schema says all that can be said before the values are known.
        Ok(Response::new(ValidateProviderConfigResponse::default()))
    }

    async fn validate_resource_config(
        &self,
        request: Request<ValidateResourceConfigRequest>,
    ) -> Answer<ValidateResourceConfigResponse> {
        let request = request.get_ref();
        let checked = Type::named(&request.type_name).and_then(|kind| match kind {
            Type::Chart => check_write_only(request).and_then(|()| check_inputs(kind.schema(), &request.config)),
            Type::Object => object::check(&required(kind.schema(), &request.config)?),
        });
        let ((), diagnostics) = settle(Call::new(&self.0), "use these arguments", checked);
        Ok(Response::new(ValidateResourceConfigResponse { diagnostics }))
    }

    async fn validate_data_resource_config(
        &self,
        request: Request<ValidateDataResourceConfigRequest>,
    ) -> Answer<ValidateDataResourceConfigResponse> {
        let checked = check_inputs(schemas::manifests(), &request.get_ref().config);
        let ((), diagnostics) = settle(Call::new(&self.0), "use these arguments", checked);
        Ok(Response::new(ValidateDataResourceConfigResponse { diagnostics }))
    }

    async fn upgrade_resource_state(
        &self,
        request: Request<UpgradeResourceStateRequest>,
    ) -> Answer<UpgradeResourceStateResponse> {
        let call = Call::new(&self.0);
        let upgraded = upgrade(&call, request.get_ref()).await;
        let (state, diagnostics) = settle(call, "read the state", upgraded);
        Ok(Response::new(UpgradeResourceStateResponse { upgraded_state: encoded(state), diagnostics }))
    }

    async fn configure_provider(
        &self,
        request: Request<ConfigureProviderRequest>,
    ) -> Answer<ConfigureProviderResponse> {
        let configure = || {
            let mut config = required(schemas::provider(), &request.get_ref().config)?.inputs()?;
            let detail = Detail::parse(&config.remove("planDetail").unwrap_or_default()).ok_or_else(|| {
                Failure(r#"planDetail: it must be "objects" or "summary", and be known in the plan"#.into())
            })?;
            self.0.detail.get_or_init(|| detail);
            let connector = Connector::new(config)?;
            self.0.connector.set(connector).map_err(|_| Failure("the provider is already configured".into()))
        };
        let ((), diagnostics) = settle(Call::new(&self.0), "configure the provider", configure());
        Ok(Response::new(ConfigureProviderResponse { diagnostics }))
    }

    async fn read_resource(&self, request: Request<ReadResourceRequest>) -> Answer<ReadResourceResponse> {
        let call = Call::new(&self.0);
        let mut private = Private { drifted: Vec::new(), ..Private::decode(&request.get_ref().private) };
        let result = call.interruptible(read(&call, request.get_ref(), &mut private)).await.map(encoded);
        let (state, diagnostics) = settle(call, "refresh", result);
        let (current_state, private) = (request.into_inner().current_state, private.encode());
        Ok(Response::new(ReadResourceResponse { new_state: state.or(current_state), diagnostics, private }))
    }

    async fn plan_resource_change(
        &self,
        request: Request<PlanResourceChangeRequest>,
    ) -> Answer<PlanResourceChangeResponse> {
        let call = Call::new(&self.0);
        let result = call.interruptible(plan(&call, request.get_ref())).await;
        let (response, diagnostics) = settle(call, "plan", result);
        Ok(Response::new(PlanResourceChangeResponse { diagnostics, ..response }))
    }

    async fn apply_resource_change(
        &self,
        request: Request<ApplyResourceChangeRequest>,
    ) -> Answer<ApplyResourceChangeResponse> {
        let (context, request) = (Arc::clone(&self.0), request.into_inner());
        // A task of its own outlives a CLI that hangs up, and so gets to give up its lock.
        let task = tokio::spawn(async move {
            let (call, _running) = (Call::new(&context), context.applies.read().await);
            let (new_state, failure) = match apply(&call, &request).await {
                Ok(Applied { state, failure }) => (encoded(state), failure),
                Err(failure) => (request.prior_state, Some(failure)),
            };
            ApplyResourceChangeResponse { new_state, private: Vec::new(), diagnostics: call.finish("apply", failure) }
        });
        task.await
            .map(Response::new)
            .map_err(|_| Status::internal("the apply stopped unexpectedly; this is a bug in davit"))
    }

    async fn import_resource_state(
        &self,
        request: Request<ImportResourceStateRequest>,
    ) -> Answer<ImportResourceStateResponse> {
        let ImportResourceStateRequest { type_name, id } = request.into_inner();
        let call = Call::new(&self.0);
        let state = match Type::named(&type_name) {
            Ok(Type::Object) => call.interruptible(object::import(&call, &id)).await,
            kind => kind.and_then(|_| arrival::import(&id)),
        };
        let imported =
            state.map(|state| vec![ImportedResource { type_name, state: encoded(Some(state)), private: Vec::new() }]);
        let (imported_resources, diagnostics) = settle(call, "import", imported);
        Ok(Response::new(ImportResourceStateResponse { imported_resources, diagnostics }))
    }

    async fn move_resource_state(
        &self,
        request: Request<MoveResourceStateRequest>,
    ) -> Answer<MoveResourceStateResponse> {
        let request = request.into_inner();
        let source = request.source_state.unwrap_or_default().json;
        let state = only_for_charts(&request.target_type_name)
            .and_then(|()| arrival::move_from(&request.source_type_name, &source));
        let (moved, diagnostics) = settle(Call::new(&self.0), "move", state.map(Some));
        let (state, private) = moved.unzip();
        Ok(Response::new(MoveResourceStateResponse {
            target_state: encoded(state),
            diagnostics,
            target_private: private.unwrap_or_default().encode(),
        }))
    }

    async fn read_data_source(&self, request: Request<ReadDataSourceRequest>) -> Answer<ReadDataSourceResponse> {
        let call = Call::new(&self.0);
        let render = async {
            manifests::read(&call, required(schemas::manifests(), &request.get_ref().config)?).await.map(Some)
        };
        let result = call.interruptible(render).await;
        let (state, diagnostics) = settle(call, "render the chart", result);
        Ok(Response::new(ReadDataSourceResponse { state: encoded(state), diagnostics }))
    }

    async fn stop_provider(&self, _: Request<StopProviderRequest>) -> Answer<StopProviderResponse> {
        self.0.stop.cancel();
        Ok(Response::new(StopProviderResponse::default()))
    }
}
