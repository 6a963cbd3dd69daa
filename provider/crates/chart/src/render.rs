//! One render, from the user's values to documents.

pub(crate) mod capabilities;
mod context;
mod notes;
pub(crate) mod request;
mod schema;
pub(crate) mod unused;

use std::collections::BTreeSet;

use davit_template::{Engine, Map, Str, Value};

use self::capabilities::KubeVersion;
use self::context::Scope;
use crate::findings::Findings;
use crate::load::files::{File, base_name};
use crate::output::cipher_text::GivenCiphers;
use crate::output::documents::{self, CrdFile, Output};
use crate::output::manifest;
use crate::values::coalesce::{Nulls, coalesce};
use crate::values::{dependencies, layers};
use crate::{Chart, Error, Release, Rendered, Request, version};

/// Helm's limit, which leaves charts room for a suffix within a DNS label.
const MAX_NAME_LENGTH: usize = 53;
/// The most bytes that all templates together may put out.
const MAX_OUTPUT_BYTES: usize = 256 << 20;

impl Chart {
    /// Renders the chart.
    pub fn render(&self, request: &Request) -> Result<Rendered, Error> {
        self.on_render_thread(|| self.render_here(request))
    }

    /// Does `work` on a thread of its own, with a stack for the deepest templates allowed.
    fn on_render_thread<T: Send>(&self, work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
        std::thread::scope(|scope| {
            let thread =
                std::thread::Builder::new().name("render".into()).stack_size(davit_template::limits::STACK_SIZE);
            let thread = thread.spawn_scoped(scope, work);
            let thread =
                thread.map_err(|cause| Error::Request(format!("cannot start a thread to render on: {cause}")))?;
            thread
                .join()
                .unwrap_or_else(|_| Err(Error::in_file(&self.origin, "the renderer crashed, which is a bug in davit")))
        })
    }

    fn render_here(&self, request: &Request) -> Result<Rendered, Error> {
        let mut findings = Findings::default();
        let kube_version = KubeVersion::of(request.capabilities)?;
        self.check_installable(request.release, &kube_version, &mut findings)?;

        let given = layers::merge(request.values, &mut findings)?;
        if self.is_plain && !given.is_empty() {
            let problem = "values were given, but these are plain manifests and no chart, so nothing would use them";
            return Err(Error::in_file(&self.origin, problem));
        }
        let ciphers = GivenCiphers::new(&given, request.values);
        let mut rendered =
            self.render_values(request, given, kube_version, findings).map_err(|error| ciphers.explain(error))?;
        match ciphers.check(&rendered.outputs, &rendered.documents) {
            _ if request.has_post_renderer => {}
            // The object that decrypts it may be among those that are not known yet.
            Err(error) if rendered.unknown_decided_structure => {
                rendered.warnings.push(format!("this is likely to fail once all values are known: {error}"));
            }
            checked => checked?,
        }
        Ok(rendered)
    }

    fn render_values(
        &self,
        request: &Request,
        given: Map,
        kube_version: KubeVersion,
        mut findings: Findings,
    ) -> Result<Rendered, Error> {
        let root = dependencies::resolve(self, &given, &mut findings)?;
        let all_values = coalesce(&root, &given, Nulls::Delete, &mut findings)?;
        let large_numbers = documents::LargeNumbers::in_values(&all_values);
        let scopes = context::scopes(&root, all_values, request.release);
        if !request.skips_schema {
            schema::check(&scopes, &mut findings)?;
        }

        let crds: Vec<_> = scopes.iter().flat_map(Scope::crd_files).collect();
        set_capabilities(&scopes, &crds, request, kube_version)?;

        let mut engine = Engine::new();
        let outputs =
            if self.is_plain { Ok(self.verbatim()) } else { execute(&mut engine, &scopes, request, &mut findings) };
        let mut outputs = outputs.map_err(|cause| {
            let apis = capabilities::take_absent_apis();
            if apis.is_empty() { cause } else { Error::WithoutApis { cause: Box::new(cause), apis } }
        })?;
        let generated = engine.generated().finish();

        let secrets: BTreeSet<_> = outputs.iter().flat_map(Output::secrets).collect();
        let notes = notes::gather(&outputs, self.name(), request.adds_subchart_notes);
        outputs.retain(|output| !output.source.ends_with("NOTES.txt"));
        outputs.sort_unstable_by(|a, b| a.source.cmp(&b.source));
        let documents = documents::classify(&mut outputs, &large_numbers, &mut findings)?;

        Ok(Rendered {
            notes,
            has_undeclared_values: unused::has_undeclared(&given, &root),
            user_values: Value::Map(given).to_marked().map_err(|fault| Error::Request(fault.to_string()))?,
            generated,
            unknown_decided_structure: findings.unknown_decided_structure || engine.unknown_decided_structure(),
            only_emptiness_decided: !findings.unknown_decided_structure && engine.only_emptiness_decided(),
            absent_apis: capabilities::take_absent_apis(),
            secrets: secrets.into_iter().collect(),
            warnings: findings.warnings.into_iter().collect(),
            crds,
            outputs,
            documents,
            carried_marks: Vec::new(),
            carried_key_stand_ins: Default::default(),
        })
    }

    /// The text of each template that does not fail, with no check of the chart or the values.
    pub(crate) fn render_what_runs(&self, request: &Request) -> Result<Vec<Output>, Error> {
        self.on_render_thread(|| {
            // While an unknown may be to blame, a template that fails is skipped.
            let mut findings = Findings { unknown_decided_structure: true, ..Findings::default() };
            let given = layers::merge(request.values, &mut findings)?;
            let root = dependencies::resolve(self, &given, &mut findings)?;
            let scopes =
                context::scopes(&root, coalesce(&root, &given, Nulls::Delete, &mut findings)?, request.release);
            set_capabilities(&scopes, &[], request, KubeVersion::of(request.capabilities)?)?;
            if self.is_plain {
                Ok(self.verbatim())
            } else {
                execute(&mut Engine::new(), &scopes, request, &mut findings)
            }
        })
    }

    fn verbatim(&self) -> Vec<Output> {
        let output = |file: &File| Output {
            source: format!("{}/{}", self.name(), file.name),
            subchart: Vec::new(),
            text: file.data().to_vec(),
            spans: Vec::new(),
        };
        self.templates.iter().map(output).collect()
    }

    fn check_installable(
        &self,
        release: &Release,
        cluster: &KubeVersion,
        findings: &mut Findings,
    ) -> Result<(), Error> {
        let refuse = |problem: String| Err(Error::in_file(self.path_of("Chart.yaml"), problem));
        let missing: Vec<_> = self.missing_dependencies().map(|dependency| dependency.name.as_str()).collect();
        let wanted = &self.metadata.kube_version;
        if self.metadata.is_library() {
            return refuse("a library chart cannot be installed".into());
        }
        if !missing.is_empty() {
            return refuse(format!("these dependencies are missing from charts/: {}", missing.join(", ")));
        }
        self.check_vendored(findings)?;
        if !wanted.is_empty() && !version::satisfies(&cluster.plain, wanted) {
            return refuse(format!("the chart requires kubeVersion {wanted}, but Kubernetes is {}", cluster.plain));
        }
        if self.metadata.deprecated {
            findings.warn(format!("the chart {} is deprecated", self.name()));
        }
        check_release_name(&release.name)
    }
}

fn check_release_name(name: &str) -> Result<(), Error> {
    let is_label = |label: &str| {
        let allowed = label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        allowed && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
    };
    if name.len() <= MAX_NAME_LENGTH && name.split('.').all(is_label) {
        return Ok(());
    }
    Err(Error::Request(format!(
        "{name:?} cannot name a release: use at most {MAX_NAME_LENGTH} lower-case letters, digits, - and ., \
         with a letter or digit at each end"
    )))
}

fn set_capabilities(scopes: &[Scope], crds: &[CrdFile], request: &Request, version: KubeVersion) -> Result<(), Error> {
    let mut own_apis = if request.own_crds_are_served { manifest::served_apis(crds)? } else { BTreeSet::new() };
    own_apis.retain(|api| !request.capabilities.api_versions.contains(api));
    let apis = request.capabilities.api_versions.iter().chain(&own_apis);
    context::set_capabilities(scopes, &capabilities::object(version, apis));
    Ok(())
}

fn is_partial(file: &File) -> bool {
    base_name(&file.name).starts_with('_')
}

/// Parses all templates into one namespace, and returns those that are not partials in the order in which they run.
fn load_templates<'a, 'b>(engine: &mut Engine, scopes: &'a [Scope<'b>]) -> Result<Vec<(String, &'a Scope<'b>)>, Error> {
    let mut templates = Vec::new();
    for scope in scopes.iter().rev() {
        let chart = scope.node.chart;
        for file in chart.templates.iter().rev().filter(|file| is_partial(file) || !chart.metadata.is_library()) {
            let source = format!("{}/{}", scope.path, file.name);
            templates.push((source.matches('/').count(), source, file, scope));
        }
    }
    // Deepest first, then backwards by name. The last `define` of a name wins, so a parent's beats its subchart's.
    templates.sort_by(|(depth_a, a, ..), (depth_b, b, ..)| (depth_b, b).cmp(&(depth_a, a)));
    templates.dedup_by(|(_, a, ..), (_, b, ..)| a == b);
    for (_, source, file, _) in &templates {
        engine.add(source, file.text())?;
    }
    templates.retain(|(_, _, file, _)| !is_partial(file));
    Ok(templates.into_iter().map(|(_, source, _, scope)| (source, scope)).collect())
}

fn execute(
    engine: &mut Engine,
    scopes: &[Scope],
    request: &Request,
    findings: &mut Findings,
) -> Result<Vec<Output>, Error> {
    let templates = load_templates(engine, scopes)?;
    engine.generated().replay(request.generated, request.clock);

    let (mut outputs, mut bytes) = (Vec::new(), 0);
    for (source, scope) in templates {
        let text = match engine.render(&source, &scope.dot(&source), request) {
            Ok(text) => text,
            Err(error) if engine.unknown_decided_structure() || findings.unknown_decided_structure => {
                findings.excuse(&source, &error.into());
                Str::default()
            }
            Err(error) => return Err(error.into()),
        };
        bytes += text.len();
        if bytes > MAX_OUTPUT_BYTES {
            return Err(Error::in_file(
                source,
                format!("the chart's output exceeds the limit of {} MiB", MAX_OUTPUT_BYTES >> 20),
            ));
        }
        outputs.push(Output {
            source,
            subchart: scope.subchart.clone(),
            text: text.to_vec(),
            spans: text.spans().to_vec(),
        });
    }
    Ok(outputs)
}
