//! Gets hold of the chart and the values that the inputs name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use davit_chart::{Chart, ValuesLayer};
use davit_source::{Auth, Installed, RegistryLogin, Request, ValuesFile};

use davit_plan::model::assignments::Assignment;
use davit_plan::model::digest;
use davit_plan::model::error::{Error, ErrorKind, Result};
use davit_plan::model::masking::Masker;
use davit_plan::model::report::Report;
use davit_plan::model::spec::{Engine, Spec, refuse_placeholder};

/// The range that holds prereleases too.
const ANY_VERSION: &str = ">0.0.0-0";

pub struct Source {
    pub chart: Arc<Chart>,
    pub values: Vec<ValuesLayer>,
    /// Only for an engine that does not say which values are secret.
    pub masker: Option<Masker>,
    pub files_digest: Option<String>,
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
        let files = read_files(spec, Some(&chart), &report).await.into_iter().collect::<Result<Vec<_>>>()?;
        let files_digest = digest_of(&files);
        let (values, mut masker) = (layers(spec, files), None);
        if spec.engine == Engine::Terraform {
            // The render reports a file that does not parse.
            for layer in &values {
                if let ValuesLayer::File { name, .. } = layer {
                    refuse_placeholder(name, &layer.alone().unwrap_or_default().value)?;
                }
            }
            masker = Some(Masker::new(&ValuesLayer::merged(&values).unwrap_or_default()));
        }
        Ok(Arc::new(Self { chart: Arc::new(chart), values, masker, files_digest }))
    }

    /// The error of a render, without the values that may be secret.
    pub fn scrub(&self, error: Error) -> Error {
        match &self.masker {
            Some(masker) => masker.scrubber().error(error),
            None => error,
        }
    }
}

/// Reads each values file. Without the `chart`, its own files are left out.
async fn read_files(spec: &Spec, chart: Option<&Chart>, report: &Report) -> Vec<Result<ValuesFile>> {
    let (request, mut files) = (request(spec), Vec::new());
    for name in spec.inputs.values_files.iter().flatten() {
        if chart.is_some() || !ValuesFile::is_in_chart(name) {
            let report = report.clone();
            let file = ValuesFile::read(name, &request, chart, Arc::new(move |text| report.status(text))).await;
            files.push(file.map_err(|error| ErrorKind::Source.error(format_args!("valuesFiles: {error}"))));
        }
    }
    files
}

/// The chart's own files are left to the chart's digest.
fn digest_of(files: &[ValuesFile]) -> Option<String> {
    let outside = files.iter().filter(|file| !ValuesFile::is_in_chart(&file.name));
    let contents: Vec<_> = outside.map(|file| &file.bytes).collect();
    (!contents.is_empty()).then(|| digest::plain(&contents))
}

/// What [`Source::files_digest`] would be, without fetching the chart.
pub async fn files_digest(spec: &Spec, report: &Report) -> Result<Option<String>> {
    let files = read_files(spec, None, &spec.scrubber.report(report)).await;
    Ok(digest_of(&files.into_iter().collect::<Result<Vec<_>>>()?))
}

/// The values in the order in which they are merged.
fn layers(spec: &Spec, files: Vec<ValuesFile>) -> Vec<ValuesLayer> {
    let stand_ins = |file: Option<&str>| {
        // The folder may differ from one machine to the next.
        let file = file
            .and_then(|file| Path::new(file).file_name())
            .map(|name| name.to_string_lossy().replace(['(', ')'], ""));
        let public = spec.public_values.iter().map(|path| path.0.clone()).collect();
        (spec.engine == Engine::Terraform).then_some(ValuesLayer::StandIns { file, public })
    };
    let mut layers = Vec::new();
    for ValuesFile { name, bytes } in files {
        let marking = stand_ins(Some(&name));
        layers.extend([ValuesLayer::File { name, bytes }].into_iter().chain(marking));
    }
    let texts = spec.texts.iter().enumerate();
    layers.extend(
        texts.map(|(at, text)| ValuesLayer::File { name: format!("values[{at}]"), bytes: text.clone().into() }),
    );
    let mut typed = spec.values.iter().cloned().map(ValuesLayer::Typed);
    layers.extend(typed.next().into_iter().chain(spec.assignments.iter().flat_map(Assignment::layers)).chain(typed));
    layers.extend(stand_ins(None));
    layers
}

/// The masker for inputs that are stored in a state. A refresh must work without the values files.
pub async fn masker_of(spec: &Spec, report: &Report) -> Masker {
    let files = read_files(spec, None, &spec.scrubber.report(report)).await;
    let given = ValuesLayer::merged(&layers(spec, files.into_iter().flatten().collect()));
    Masker::new(&given.or_else(|_| ValuesLayer::merged(&layers(spec, Vec::new()))).unwrap_or_default())
}

/// Whether it takes the release's history to tell which version of the chart is meant.
pub fn is_version_open(spec: &Spec) -> bool {
    spec.is_chart_known() && spec.version().is_none() && !davit_source::is_on_disk(&request(spec))
}

fn request(spec: &Spec) -> Request {
    let Spec { inputs, registries, .. } = spec;
    let installed = spec.installed.clone();
    let registries = registries.iter().cloned();
    let auth = inputs.auth.clone().unwrap_or_default();
    let keyring = || inputs.keyring.as_ref().map_or_else(davit_source::default_keyring, PathBuf::from);
    Request {
        chart: inputs.chart.clone(),
        version: spec.version().or(spec.takes_prereleases.then_some(ANY_VERSION)).map(Into::into),
        installed: installed.map(|it| Installed { name: it.name, version: it.version, is_moving_in: it.is_moving_in }),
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
