//! Shows a release of Helm's as if davit had installed it, so that an engine's plan of the move is a true diff.

use std::collections::BTreeMap;

use davit_cluster::Cluster;
use davit_plan::model::abridge::abridge;
use davit_plan::model::error::Result;
use davit_plan::model::foreign::{align, as_edited, masked};
use davit_plan::model::key::{ReleaseId, text};
use davit_plan::model::masking::with_stand_ins;
use davit_plan::model::placeholder::{PLACEHOLDER, dated};
use davit_plan::model::report::Scrubber;
use davit_plan::model::show::LONGEST_TEXT;
use serde_json::Value;

use crate::live::read::read_all;
use crate::prepare::prepared::PreparedPlan;
use crate::storage::helm;

pub struct HelmRelease {
    pub chart: String,
    pub chart_version: String,
    /// The objects that exist, as masked JSON by key.
    pub resources: BTreeMap<String, String>,
}

/// Helm's last revision. `secrets` are texts that the engine knows to be secret.
pub async fn read_helm_release(
    cluster: &Cluster,
    release: &ReleaseId,
    secrets: &[String],
) -> Result<Option<HelmRelease>> {
    let Some(last) = helm::releases(&helm::read(cluster, release).await?)?.pop() else { return Ok(None) };
    let objects = helm::objects_in(Some(cluster), None, release, &last).await?;
    let objects: Vec<_> = objects.into_iter().filter(|(_, is_hook)| !is_hook).map(|(object, _)| object).collect();
    let live = read_all(cluster, objects.iter().collect()).await?;

    let scrubber = Scrubber::new(secrets.iter().map(String::as_str), objects.iter().map(|object| &object.manifest));
    let resources = objects.iter().filter_map(|object| {
        let shown = masked(&as_edited(object.manifest.value.clone(), live.get(&object.key)?), &scrubber);
        // Nothing says where Helm's render took a text from, so only the public fields show.
        let shown = with_stand_ins(&shown, |text| (!text.is_empty()).then(|| PLACEHOLDER.into()));
        Some((object.key.to_string(), abridge(&shown.into(), LONGEST_TEXT).value.to_string()))
    });
    let [chart, chart_version] =
        ["name", "version"].map(|field| text(&last["chart"]["metadata"][field], "").to_owned());
    Ok(Some(HelmRelease { chart, chart_version, resources: resources.collect() }))
}

impl PreparedPlan {
    /// Finds the values that the user has given as sensitive.
    pub fn sensitive_inputs(&self) -> Scrubber {
        let assigned = self.spec.assignments.iter().filter(|it| it.is_sensitive).map(|it| &it.values);
        Scrubber::new([], self.spec.values.iter().skip(1).chain(assigned))
    }

    /// Rewrites the plan's objects so that they differ from `before`, as [`read_helm_release`] gave it, just where the
    /// real objects do. The two were masked with different knowledge.
    pub fn align_with(&self, before: &Value, shown: &mut BTreeMap<String, Option<String>>) {
        for object in &self.revision.objects {
            let id = object.public_key(self.digest_key()).to_string();
            let old = before[&id].as_str().and_then(|json| serde_json::from_str::<Value>(json).ok());
            match (old.zip(self.snapshot.helms.get(&object.key)), shown.get_mut(&id)) {
                (Some((old, real)), Some(Some(json))) => {
                    let mut new = serde_json::from_str(json).unwrap_or_default();
                    align([real, &object.manifest.value], &old, &mut new, &dated(Some(self.revision.number)));
                    *json = new.to_string();
                }
                // Helm does not record what it installs from `crds/`.
                (None, _)
                    if object.key.is_crd() && before[&id].is_null() && self.snapshot.live(&object.key).is_some() =>
                {
                    shown.remove(&id);
                }
                _ => {}
            }
        }
    }
}
