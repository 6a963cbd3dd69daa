//! Gets hold of the chart and the values that the inputs name.

use std::path::PathBuf;
use std::sync::Arc;

use davit_chart::{Chart, ValuesLayer};
use davit_schema::ChartInputs;
use davit_source::{Auth, Request};
use serde_json::Value;

use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::report::Report;
use davit_plan::model::sensitive::secrets_of;
use davit_plan::model::spec::{Engine, Spec};

pub struct Source {
    pub chart: Arc<Chart>,
    pub values: Vec<ValuesLayer>,
}

impl Source {
    pub async fn load(spec: &Spec, report: &Report) -> Result<Arc<Self>> {
        let report = spec.scrubber.report(report);
        let chart = davit_source::load(&request(&spec.inputs), Arc::new(move |progress| report.status(progress))).await;
        let chart = chart
            .map_err(|error| if error.is_unavailable() { ErrorKind::Source } else { ErrorKind::Input }.error(error))?;
        let mut values = Vec::new();
        for name in spec.inputs.values_files.iter().flatten() {
            let unreadable = |error| ErrorKind::Source.error(format_args!("valuesFiles: cannot read {name}: {error}"));
            let bytes = tokio::fs::read(name).await.map_err(unreadable)?;
            // A file that does not parse is the renderer's to report.
            let text = davit_yaml::decode(&bytes).ok().filter(|_| spec.engine == Engine::Terraform);
            let documents = text.and_then(|text| davit_yaml::to_json_documents(&text).ok()).unwrap_or_default();
            values.push(ValuesLayer::File { bytes, name: name.clone() });
            values.extend(
                documents.into_iter().filter(Value::is_object).map(|document| ValuesLayer::Typed(secrets_of(document))),
            );
        }
        values.extend(spec.values.iter().cloned().map(ValuesLayer::Typed));
        Ok(Arc::new(Self { chart: Arc::new(chart), values }))
    }
}

fn request(inputs: &ChartInputs) -> Request {
    let auth = inputs.auth.clone().unwrap_or_default();
    let keyring = || inputs.keyring.as_ref().map_or_else(davit_source::default_keyring, PathBuf::from);
    Request {
        chart: inputs.chart.clone(),
        version: inputs.version.clone(),
        repository: inputs.repository.clone(),
        keyring: (inputs.verify == Some(true)).then(keyring),
        auth: Auth {
            username: auth.username,
            password: auth.password,
            token: auth.token,
            ca_certificate: auth.ca_certificate,
            client_certificate: auth.client_certificate,
            client_key: auth.client_key,
            insecure: auth.insecure.unwrap_or_default(),
            plain_http: auth.plain_http.unwrap_or_default(),
            pass_credentials: auth.pass_credentials.unwrap_or_default(),
        },
    }
}
