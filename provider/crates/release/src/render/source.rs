//! Gets hold of the chart and the values that the inputs name.

use std::path::PathBuf;
use std::sync::Arc;

use davit_chart::{Chart, ValuesLayer};
use davit_marks::{Marked, Marks};
use davit_source::{Auth, RegistryLogin, Request};
use serde_json::Value;

use davit_plan::model::assignments::Assignment;
use davit_plan::model::error::{Error, ErrorKind, Result};
use davit_plan::model::masking::Masker;
use davit_plan::model::report::Report;
use davit_plan::model::sensitive::{mark_by_name, secrets_of};
use davit_plan::model::spec::{Engine, Spec, refuse_placeholder};

pub struct Source {
    pub chart: Arc<Chart>,
    pub values: Vec<ValuesLayer>,
    /// Only for an engine that does not say which values are secret.
    pub masker: Option<Masker>,
}

impl Source {
    pub async fn load(spec: &Spec, report: &Report) -> Result<Arc<Self>> {
        let report = spec.scrubber.report(report);
        let (status, warnings) = (report.clone(), report.clone());
        let chart = davit_source::load(
            &request(spec),
            Arc::new(move |text| status.status(text)),
            Arc::new(move |text| warnings.warning(text)),
        )
        .await;
        let chart = chart
            .map_err(|error| if error.is_unavailable() { ErrorKind::Source } else { ErrorKind::Input }.error(error))?;
        let (chart, is_masked) = (Arc::new(chart), spec.engine == Engine::Terraform);
        let (mut values, mut plain) = (Vec::new(), Vec::new());
        let mut files = Vec::new();
        for name in spec.inputs.values_files.iter().flatten() {
            let unreadable = |error| ErrorKind::Source.error(format_args!("valuesFiles: cannot read {name}: {error}"));
            files.push((name.clone(), tokio::fs::read(name).await.map_err(unreadable)?));
        }
        files.extend(
            spec.texts.iter().enumerate().map(|(index, text)| (format!("values[{index}]"), text.clone().into())),
        );
        for (name, bytes) in files {
            let documents = if is_masked { values_documents(&bytes) } else { Vec::new() };
            values.push(ValuesLayer::File { bytes, name: name.clone() });
            for document in documents {
                refuse_placeholder(&format!("valuesFiles: {name}"), &document)?;
                values.push(ValuesLayer::Typed(secrets_of(document.clone())));
                let mut document = Marked::from(document);
                mark_by_name(&mut document);
                plain.push(document);
            }
        }
        let mut typed = spec.values.iter().cloned().map(ValuesLayer::Typed);
        values
            .extend(typed.next().into_iter().chain(spec.assignments.iter().flat_map(Assignment::layers)).chain(typed));
        plain.extend(spec.values.first().cloned());
        plain.extend(spec.assignments.iter().filter(|it| !it.is_sensitive).map(|it| it.values.clone()));
        let names = [&spec.inputs.name, &spec.inputs.namespace].into_iter().flatten().cloned().collect();
        let masker = is_masked.then(|| Masker::new(&plain, Some(chart.clone()), names));
        if let Some(texts) = masker.as_ref().map(Masker::holders).filter(|texts| !texts.is_empty()) {
            values.push(ValuesLayer::Marks { texts: texts.clone(), marks: Marks::FROM_VALUES });
        }
        Ok(Arc::new(Self { chart, values, masker }))
    }

    /// The error of a render, without the tokens that the render would have masked.
    pub fn scrub(&self, error: Error) -> Error {
        match &self.masker {
            Some(masker) => masker.scrubber().error(error),
            None => error,
        }
    }
}

/// The documents of a values file. A file that does not parse gives none here, because the render reports its error.
pub fn values_documents(bytes: &[u8]) -> Vec<Value> {
    let documents = davit_yaml::decode(bytes).ok().and_then(|text| davit_yaml::to_json_documents(&text).ok());
    documents.into_iter().flatten().filter(Value::is_object).collect()
}

fn request(Spec { inputs, registries, .. }: &Spec) -> Request {
    let registries = registries.iter().cloned();
    let auth = inputs.auth.clone().unwrap_or_default();
    let keyring = || inputs.keyring.as_ref().map_or_else(davit_source::default_keyring, PathBuf::from);
    Request {
        chart: inputs.chart.clone(),
        version: inputs.version.clone(),
        repository: inputs.repository.clone(),
        keyring: (inputs.verify == Some(true)).then(keyring),
        registries: registries
            .map(|it| RegistryLogin { url: it.url, username: it.username, password: it.password })
            .collect(),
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
