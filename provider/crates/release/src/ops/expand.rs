//! Renders a chart to objects without a release: no record and no hooks run.

use std::collections::BTreeMap;

use davit_cluster::Cluster;
use davit_marks::Marks;

use crate::render::renderer::Renderer;
use crate::render::revisions::choose_revision;
use crate::render::source::Source;
use crate::render::takeover::with_live_values;
use davit_plan::model::action::Purpose;
use davit_plan::model::error::Result;
use davit_plan::model::history::ReleaseHistory;
use davit_plan::model::report::Report;
use davit_plan::model::revision::scrubber;
use davit_plan::model::spec::Spec;

pub struct Expansion {
    /// Every object as JSON, with placeholders for secret fields.
    pub shown: BTreeMap<String, String>,
    /// The real JSON of the objects that have secret fields.
    pub secret: BTreeMap<String, String>,
    pub hooks: Vec<String>,
    pub notes: String,
    pub chart_version: String,
    pub app_version: String,
}

pub async fn expand(cluster: Option<&Cluster>, spec: &Spec, report: &Report) -> Result<Expansion> {
    let release = spec.release(cluster.map_or("default", Cluster::default_namespace));
    let rendered = async {
        // With no record to hold a key, a fixed one keeps the keys of the result the same from run to run.
        let renderer = Renderer {
            cluster,
            spec,
            release: &release,
            record: None,
            digest_key: "",
            source: Source::load(spec, report).await?,
        };
        let (draft, _) = choose_revision(&renderer, &ReleaseHistory::default(), Purpose::Apply).await?;
        with_live_values(&renderer, draft).await
    };
    let draft = rendered.await.map_err(|error| spec.scrubber.error(error))?;
    let (revision, report) = (&draft.revision, scrubber(&[&draft.revision], &[]).report(report));
    draft.warnings.iter().for_each(|warning| report.warning(warning));
    if !revision.generated.is_empty() {
        report.warning(
            "the chart generates values. Passwords and certificates are read back from their live objects, if there \
             are any. Without a release record, a salted hash differs on each run",
        );
    }
    let (mut shown, mut secret) = (BTreeMap::new(), BTreeMap::new());
    for object in &revision.objects {
        let (key, manifest) = (object.public_key("").to_string(), &object.manifest);
        if manifest.within("").has(Marks::HIDDEN | Marks::FROM_VALUES) || !object.key_stand_ins.is_empty() {
            secret.insert(key.clone(), manifest.value.to_string());
        }
        shown.insert(key, revision.masked(object, manifest).value.to_string());
    }
    let events = revision.hooks.iter().flat_map(|hook| hook.hook.events.iter().map(move |event| (event, &hook.object)));
    Ok(Expansion {
        shown,
        secret,
        hooks: events.map(|(event, object)| format!("{event}: {}", object.public_key("").title())).collect(),
        notes: revision.shown_notes(),
        chart_version: revision.chart_version.clone(),
        app_version: revision.app_version.clone(),
    })
}
