//! Parameterize and GetSchema: davit's own package, or the one that `pulumi package add davit CHART` asks for.

use std::sync::Arc;

use davit_package::{Arguments, Package};
use tokio::sync::OnceCell;
use tonic::Status;

use crate::context::{ChartPackage, Context};
use crate::failure::failed;
use crate::proto::parameterize_request::Parameters;
use crate::proto::{ParameterizeRequest, ParameterizeResponse};

/// Only GetSchema reads it, so other runs do not even load it from the binary.
const SCHEMA: &str = include_str!("../../../../schema/schema.json");

pub async fn parameterize(context: &Context, request: ParameterizeRequest) -> Result<ParameterizeResponse, Status> {
    let keep = |arguments| context.package.get_or_init(|| ChartPackage { arguments, made: OnceCell::new() });
    match request.parameters.ok_or_else(|| failed("name a chart after `davit`"))? {
        Parameters::Words(given) => {
            let Package { name, version, .. } =
                keep(Arguments::from_words(&given.words).map_err(failed)?).get(context).await?;
            Ok(ParameterizeResponse { name: name.clone(), version: version.clone() })
        }
        Parameters::Stored(stored) => {
            keep(Arguments::from_parameter(&stored.parameter).map_err(failed)?);
            Ok(ParameterizeResponse { name: stored.name, version: stored.version })
        }
    }
}

pub async fn schema(context: &Context) -> Result<String, Status> {
    match context.package.get() {
        Some(package) => Ok(package.get(context).await?.schema.to_string()),
        None => Ok(SCHEMA.into()),
    }
}

impl ChartPackage {
    async fn get(&self, context: &Context) -> Result<&Package, Status> {
        let make = async || {
            let (mut arguments, report) = (self.arguments.clone(), context.report(""));
            let chart = arguments.load(Arc::new(move |text| report.warning(text))).await.map_err(failed)?;
            let made = tokio::task::spawn_blocking(move || Package::new(&arguments, &chart, SCHEMA)).await;
            made.map_err(failed)?.map_err(failed)
        };
        self.made.get_or_try_init(make).await
    }
}
