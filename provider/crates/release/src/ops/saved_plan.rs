//! What a saved plan holds so that its apply runs the hooks that were reviewed, and no others.

use std::collections::BTreeMap;

use davit_marks::Marks;
use davit_plan::model::error::Result;
use davit_plan::model::report::Report;
use davit_plan::model::revision::HookObject;
use davit_plan::model::spec::Spec;

use crate::prepare::prepared::PreparedPlan;
use crate::render::source::{Source, files_digest};

/// A hook as JSON, with placeholders for its secrets.
pub struct ShownHook {
    pub manifest: String,
    /// Whether the next render of the same source gives the same text.
    pub is_stable: bool,
}

/// All hooks of the plan's revision, by their keys.
pub fn hook_manifests(plan: &PreparedPlan) -> BTreeMap<String, ShownHook> {
    let mut shown = BTreeMap::new();
    for HookObject { object, hook } in &plan.revision.hooks {
        let (id, events) = (object.public_key(plan.digest_key()).to_string(), &hook.events);
        let hook = ShownHook {
            manifest: plan.revision.show(object, &object.manifest),
            is_stable: !object.manifest.within("").has(Marks::UNKNOWN | Marks::VOLATILE),
        };
        // A chart may have hooks of one name for different events.
        let key =
            events.first().filter(|_| shown.contains_key(&id)).map_or(id.clone(), |event| format!("{id} ({event})"));
        shown.insert(key, hook);
    }
    shown
}

pub struct ChartDigest {
    pub public: String,
    /// For plain manifests that hold a Secret, whose data only this digest covers.
    pub secret: Option<String>,
}

impl ChartDigest {
    fn of(chart: &davit_chart::Chart) -> Self {
        match chart.digest_without_secrets() {
            Some(public) => Self { public: public.into(), secret: Some(chart.digest()) },
            None => Self { public: chart.digest(), secret: None },
        }
    }
}

/// The digest of the chart's files, or `None` while the inputs do not say which chart it is.
///
/// The chart is fetched only if there is no `plan` that has rendered it.
pub async fn chart_digest(spec: &Spec, plan: Option<&PreparedPlan>, report: &Report) -> Result<Option<ChartDigest>> {
    // The plan's own inputs know on which version a release that has moved in stays.
    let spec = plan.map_or(spec, |plan| &plan.spec);
    match plan.and_then(|plan| plan.rendering.as_ref()) {
        Some(rendering) => Ok(Some(ChartDigest::of(&rendering.chart))),
        None if spec.is_chart_known() => {
            // The values files may be written later in the run, and have a digest of their own.
            let mut spec = spec.clone();
            spec.inputs.values_files = None;
            let source = Source::load(&spec, report).await.map_err(|error| spec.scrubber.error(error))?;
            Ok(Some(ChartDigest::of(&source.chart)))
        }
        None => Ok(None),
    }
}

/// The digest of the values files outside the chart, or `None` if there are none. It is as secret as they are.
///
/// The files are read only if there is no `plan` that has rendered them.
pub async fn values_files_digest(spec: &Spec, plan: Option<&PreparedPlan>, report: &Report) -> Result<Option<String>> {
    match plan.and_then(|plan| plan.rendering.as_ref()) {
        Some(rendering) => Ok(rendering.files_digest.clone()),
        None => files_digest(spec, report).await.map_err(|error| spec.scrubber.error(error)),
    }
}
