//! A release that is rendered from revision to revision without a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use davit_chart::generated::Entry;
use davit_chart::{Chart, ValuesLayer};
use davit_marks::Marks;
use davit_plan::model::action::{Action, Purpose};
use davit_plan::model::history::{Head, ReleaseHistory, Stored};
use davit_plan::model::pin::decoded;
use davit_plan::model::record::{Record, Status};
use davit_plan::model::revision::Revision;
use davit_plan::model::spec::{Engine, Spec};
use serde_json::{Value, json};

use crate::render::renderer::Renderer;
use crate::render::revisions::choose_revision;
use crate::render::source::Source;

/// The text of each generated field, by its object's name and the last step of its pointer.
pub type Fields = BTreeMap<String, String>;

#[derive(Clone, Default)]
pub struct Release {
    pub inputs: Value,
    deployed: Option<Arc<Revision>>,
    warnings: Vec<String>,
}

pub fn secret(name: &str, fields: &[(&str, &str)]) -> String {
    let fields: String = fields.iter().map(|(key, value)| format!("  {key}: {value}\n")).collect();
    format!("\n---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\nstringData:\n{fields}")
}

/// The values of fields in which each is written `<name=value>`.
pub fn tagged(fields: &Fields) -> Fields {
    let pairs = fields.values().flat_map(|text| text.split('<')).filter_map(|it| it.split_once('>')?.0.split_once('='));
    pairs.map(|(name, value)| (name.into(), value.into())).collect()
}

impl Release {
    pub fn up(&mut self, template: &str) -> Fields {
        self.up_files(&[("all.yaml", template.into())])
    }

    /// Deploys a chart of these templates, and checks that a second run would change nothing. `sub/` is a subchart.
    pub fn up_files(&mut self, templates: &[(impl AsRef<str>, String)]) -> Fields {
        let folder = tempfile::tempdir().unwrap();
        for (name, root) in [("app", ""), ("sub", "charts/sub")] {
            std::fs::create_dir_all(folder.path().join(root).join("templates")).unwrap();
            let metadata = format!("apiVersion: v2\nname: {name}\nversion: 1.0.0");
            std::fs::write(folder.path().join(root).join("Chart.yaml"), metadata).unwrap();
        }
        for (name, text) in templates {
            let in_subchart = name.as_ref().strip_prefix("sub/").map(|name| format!("charts/sub/templates/{name}"));
            std::fs::write(folder.path().join(in_subchart.unwrap_or(format!("templates/{}", name.as_ref()))), text)
                .unwrap();
        }
        let chart = Arc::new(Chart::load(folder.path()).unwrap());
        let (revision, _, warnings) = self.render(&chart);
        self.warnings = warnings;
        self.store(&revision);
        assert!(self.render(&chart).1 == Action::Keep);

        let mut fields = Fields::new();
        for object in &revision.objects {
            for pointer in object.manifest.outermost(Marks::GENERATED) {
                let text = object.manifest.value.pointer(pointer).unwrap().as_str().unwrap();
                let text = if pointer.starts_with("/data") { decoded(text).unwrap() } else { text.into() };
                fields.insert(format!("{}/{}", object.key.name, pointer.trim_start_matches("/data/")), text);
            }
        }
        fields
    }

    fn render(&self, chart: &Arc<Chart>) -> (Revision, Action, Vec<String>) {
        let mut inputs = json!({"chart": "app", "name": "rel", "namespace": "n"});
        inputs.as_object_mut().unwrap().extend(self.inputs.as_object().cloned().unwrap_or_default());
        let spec = Spec::parse(inputs.into(), Engine::Pulumi).unwrap();
        let source = Source {
            chart: chart.clone(),
            files_digest: None,
            values: spec.values.iter().cloned().map(ValuesLayer::Typed).collect(),
            masker: None,
        };
        let record = Record { status: Status::Deployed, ..Record::new("key".into()) };
        let head = Head { record, resource_version: String::new() };
        let stored = self.deployed.is_some().then(|| Stored { head, deployed: self.deployed.clone(), attempt: None });
        let (history, release) = (ReleaseHistory { stored, ..ReleaseHistory::default() }, spec.release("n"));
        let (record, source) = (history.record(), Arc::new(source));
        let renderer = Renderer { cluster: None, spec: &spec, release: &release, record, digest_key: "key", source };
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let (render, action) = runtime.block_on(choose_revision(&renderer, &history, Purpose::Apply)).unwrap();
        (render.revision, action, render.warnings)
    }

    fn store(&mut self, revision: &Revision) {
        self.deployed = Some(Arc::new(serde_json::from_value(json!(revision)).unwrap()));
    }

    /// Leaves of each generated value only what a record of format 1 holds.
    pub fn forget_fields(&mut self) {
        let bare =
            |Entry { function, args, parts, expiry, .. }| Entry { function, args, parts, expiry, ..Entry::default() };
        let revision = self.deployed.as_deref().unwrap().clone();
        let entries = revision.generated.entries().clone().into_iter().map(|(key, entry)| (key, bare(entry)));
        self.store(&Revision { generated: entries.collect::<BTreeMap<_, _>>().into(), ..revision });
    }

    /// How many generated values the record holds, in use or idle.
    pub fn stored_values(&self) -> usize {
        self.deployed.as_ref().unwrap().generated.entries().len()
    }

    pub fn number(&self) -> u32 {
        self.deployed.as_ref().unwrap().number
    }

    /// Whether one warning of the last run has all of `phrases`.
    pub fn warned_of(&self, phrases: &[&str]) -> bool {
        self.warnings.iter().any(|warning| phrases.iter().all(|phrase| warning.contains(phrase)))
    }
}
