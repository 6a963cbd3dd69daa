//! Renders a chart as one revision.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use davit_chart::{Capabilities, Chart, Generated, Release, Request, UnusedValue};
use davit_cluster::Cluster;
use davit_marks::{Marked, Marks};
use jiff::Timestamp;

use crate::live::during::During;
use crate::live::scopes::Scopes;
use crate::render::gather::gather;
use crate::render::generated::fields::locate;
use crate::render::lookups::{Lookups, Query};
use crate::render::pins::apply_pins;
use crate::render::source::Source;
use crate::storage::helm::{self, Rendering};
use davit_plan::model::digest;
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::key::{Key, ReleaseId};
use davit_plan::model::pin::Pin;
use davit_plan::model::record::Record;
use davit_plan::model::revision::Revision;
use davit_plan::model::spec::Spec;

/// All that a render sees besides the chart and its values.
#[derive(Clone)]
pub struct RenderContext {
    pub number: u32,
    pub is_install: bool,
    pub now: Timestamp,
    pub capabilities: Capabilities,
    pub regenerate: Option<String>,
    pub spent: Vec<String>,
    pub generated: Generated,
    pub pins: Vec<Pin>,
    pub is_takeover: bool,
    pub lookups: BTreeMap<String, Marked>,
    /// Objects whose `lookup` is to read as unknown.
    pub pending: BTreeSet<Query>,
    /// The objects of the Helm release that is taken over.
    pub inherited: BTreeSet<Key>,
}

impl RenderContext {
    /// The context in which `revision` was rendered.
    pub fn of(revision: &Revision) -> Self {
        Self {
            number: revision.number,
            is_install: revision.is_install,
            now: revision.now,
            capabilities: revision.capabilities.clone(),
            regenerate: revision.regenerate.clone(),
            spent: revision.spent.clone(),
            generated: revision.generated.clone(),
            pins: revision.pins.clone(),
            is_takeover: revision.is_takeover,
            lookups: revision.lookups.clone(),
            pending: BTreeSet::new(),
            inherited: BTreeSet::new(),
        }
    }
}

/// A render's revision, and what else was learned on the way.
pub struct Render {
    pub revision: Revision,
    /// The calls that generated a value.
    pub drawn: Generated,
    pub rendering: Option<Arc<Rendering>>,
    pub warnings: Vec<String>,
    /// Whether something unknown decided which objects or fields there are.
    pub is_shape_unknown: bool,
    /// If so, whether all that mattered was whether the unknown is empty.
    pub only_emptiness_decided: bool,
    /// The fields whose live generated values are renewed.
    pub renewed: Vec<String>,
    pub undefined_kinds: Vec<String>,
    pub absent_apis: Vec<String>,
    /// Whether a given key is missing from the chart's defaults.
    pub has_undeclared_values: bool,
}

/// A render's result, with the objects and APIs that the chart looked for and did not find.
pub struct Outcome {
    pub draft: Result<Render>,
    pub absent: BTreeSet<Query>,
    pub absent_apis: Vec<String>,
}

pub struct Renderer<'a> {
    pub cluster: Option<&'a Cluster>,
    pub spec: &'a Spec,
    pub release: &'a ReleaseId,
    pub record: Option<&'a Record>,
    pub digest_key: &'a str,
    pub source: Arc<Source>,
}

impl Renderer<'_> {
    pub fn source_digest(&self, regenerate: Option<&str>) -> String {
        let inputs = &self.spec.inputs;
        let skips_crds = inputs.skip_crds == Some(true);
        // Only a revision runs hooks, so asking for tests starts one.
        let runs_tests = inputs.run_tests == Some(true);
        let api_versions = inputs.api_versions.as_deref().unwrap_or_default();
        let facts = (&inputs.trigger, regenerate, &inputs.kube_version, api_versions, skips_crds, runs_tests);
        digest::keyed(self.digest_key, &(self.source.chart.digest(), facts))
    }

    /// The cluster's capabilities as they are now, with the overrides of the inputs, and the APIs whose kinds are not known.
    ///
    /// An API whose server is down has the kinds that an `earlier` revision saw in it.
    pub async fn capabilities(&self, earlier: &[&Revision]) -> Result<(Capabilities, Vec<String>)> {
        let (mut capabilities, mut unlisted) = (Capabilities::default(), Vec::new());
        if let Some(cluster) = self.cluster {
            let found = tokio::try_join!(cluster.version(), cluster.minor_version(), cluster.api_versions());
            let (version, minor, apis) = found.during(|| "discover the cluster's APIs".into())?;
            capabilities = Capabilities { kube_version: version, kube_minor: minor, api_versions: apis.names };
            for api in apis.unlisted.into_iter().map(|api| api + "/") {
                let seen = earlier.iter().flat_map(|revision| &revision.capabilities.api_versions);
                let kinds: BTreeSet<_> = seen.filter(|name| name.starts_with(&api)).cloned().collect();
                unlisted.extend(kinds.is_empty().then_some(api));
                capabilities.api_versions.extend(kinds);
            }
        }
        let inputs = &self.spec.inputs;
        if let Some(version) = &inputs.kube_version {
            (capabilities.kube_version, capabilities.kube_minor) = (version.clone(), None);
        }
        capabilities.api_versions.extend(inputs.api_versions.iter().flatten().cloned());
        Ok((capabilities, unlisted))
    }

    pub async fn render(&self, context: &RenderContext) -> Outcome {
        let lookups = Arc::new(self.lookups(self.cluster, context));
        let mut absent_apis = Vec::new();
        let draft = self.draft(context, &lookups, &mut absent_apis).await.map_err(|error| self.source.scrub(error));
        Outcome { draft, absent: lookups.absent(), absent_apis }
    }

    /// The values that the chart of `draft` does not use. The cluster is not asked again, and nothing of this is kept.
    pub async fn unused_values(&self, draft: &Render) -> Vec<UnusedValue> {
        let context = RenderContext { generated: draft.drawn.clone(), ..RenderContext::of(&draft.revision) };
        let lookups = Lookups { answers: context.lookups.clone().into(), ..self.lookups(None, &context) };
        self.with_request(context, lookups.into(), Chart::unused_values).await.unwrap_or_default()
    }

    fn lookups(&self, cluster: Option<&Cluster>, context: &RenderContext) -> Lookups {
        Lookups {
            cluster: cluster.cloned(),
            runtime: tokio::runtime::Handle::current(),
            record: self.record.cloned(),
            replayed: context.lookups.clone(),
            pending: context.pending.clone(),
            inherited: context.inherited.clone(),
            answers: Default::default(),
        }
    }

    /// Runs `work` where it may block, with the chart and the request for a render in `context`.
    async fn with_request<T: Send + 'static>(
        &self,
        context: RenderContext,
        lookups: Arc<Lookups>,
        work: impl FnOnce(&Chart, &Request) -> T + Send + 'static,
    ) -> Result<T> {
        let (ReleaseId { name, namespace }, inputs) = (self.release.clone(), &self.spec.inputs);
        let release = Release { name, namespace, revision: context.number, is_install: context.is_install };
        let source = self.source.clone();
        let own_crds_are_served = inputs.skip_crds != Some(true);
        let skips_schema = inputs.skip_schema_validation == Some(true);
        let adds_subchart_notes = inputs.render_subchart_notes == Some(true);
        let has_post_renderer = inputs.post_renderer.as_ref().is_some_and(|command| !command.is_empty());
        let joined = tokio::task::spawn_blocking(move || {
            let request = Request {
                release: &release,
                values: &source.values,
                capabilities: &context.capabilities,
                own_crds_are_served,
                skips_schema,
                adds_subchart_notes,
                has_post_renderer,
                now: context.now,
                clock: Timestamp::now(),
                generated: &context.generated,
                lookup: Some(&*lookups),
            };
            work(&source.chart, &request)
        });
        joined.await.map_err(|_| ErrorKind::Input.error("the renderer stopped unexpectedly; this is a bug in davit"))
    }

    async fn draft(
        &self,
        context: &RenderContext,
        lookups: &Arc<Lookups>,
        absent_apis: &mut Vec<String>,
    ) -> Result<Render> {
        let RenderContext {
            number,
            is_install,
            now,
            capabilities,
            regenerate,
            spent,
            generated,
            pins,
            is_takeover,
            ..
        } = context.clone();
        let post_renderer = self.spec.inputs.post_renderer.clone().unwrap_or_default();
        let post_renders_hooks = self.spec.post_renders_hooks;
        let result = self
            .with_request(context.clone(), lookups.clone(), move |chart, request| {
                chart.render(request).and_then(|mut rendered| {
                    rendered.post_render(&post_renderer, post_renders_hooks)?;
                    Ok((rendered.manifests()?, rendered))
                })
            })
            .await?;
        if let Err(davit_chart::Error::WithoutApis { apis, .. }) = &result {
            absent_apis.clone_from(apis);
        }
        let (manifests, mut rendered) = result?;

        let chart = &self.source.chart;
        let rendering = Rendering {
            chart: chart.clone(),
            files_digest: self.source.files_digest.clone(),
            values: rendered.user_values.value.clone(),
            manifest: rendered.helm_manifest(),
            hooks: manifests.iter().filter_map(helm::hook_entry).collect(),
            description: self.spec.inputs.description.clone(),
            max_history: self.spec.inputs.max_history,
        };
        let scopes = Scopes::new(self.cluster, self.record, &manifests);
        let mut gathered = gather(manifests, scopes, self.spec, &self.release.namespace).await?;
        let hooks = gathered.hooks.iter_mut().map(|hook| &mut hook.object);
        let mut objects: Vec<_> = gathered.objects.iter_mut().chain(hooks).collect();
        let mut entries = generated.entries().clone();
        entries.values_mut().for_each(|entry| entry.is_idle = true);
        entries.extend(locate(&rendered.generated, objects.iter().map(|object| &**object)));
        let masker = self.source.masker.as_ref();
        if let Some(masker) = masker {
            rendered.secrets.extend(masker.screen(objects.iter_mut().map(|object| &mut **object)));
        }
        let in_notes = Some(rendered.notes.at("")).filter(|it| it.has(Marks::FROM_VALUES) && !it.has(Marks::HIDDEN));
        objects.iter_mut().for_each(|object| object.manifest.forget_origins());
        rendered.notes.forget_origins();
        let pins = apply_pins(&mut objects, &pins, self.digest_key);
        let mut revision = Revision {
            number,
            is_install,
            now,
            source_digest: self.source_digest(regenerate.as_deref()),
            chart_digest: digest::keyed(self.digest_key, &chart.digest()),
            digest: String::new(),
            regenerate,
            spent,
            capabilities,
            generated: entries.into(),
            pins,
            is_takeover,
            lookups: lookups.answers(),
            chart_name: chart.name().into(),
            chart_version: chart.version().into(),
            app_version: chart.app_version().into(),
            objects: gathered.objects,
            hooks: gathered.hooks,
            waves_before_test: gathered.waves_before_test,
            notes: rendered.notes,
            notes_stand_in: in_notes.map(|marks| marks.stand_in().to_string()),
            is_masked: masker.is_some(),
            secrets: rendered.secrets,
            secrets_since: BTreeMap::new(),
            transformed: BTreeMap::new(),
            transformed_hooks: BTreeMap::new(),
            kept: Vec::new(),
        };
        let manifests: Vec<_> = revision.objects_and_hooks().map(|object| &object.manifest.value).collect();
        let content = (&revision.source_digest, &rendering.values, manifests, &revision.notes.value);
        revision.digest = digest::keyed(self.digest_key, &content);
        let has_unknown_name = revision.objects_and_hooks().any(|object| object.identity_marks().has(Marks::UNKNOWN));
        Ok(Render {
            revision,
            drawn: rendered.generated,
            rendering: Some(rendering.into()),
            warnings: [rendered.warnings, gathered.warnings].concat(),
            is_shape_unknown: rendered.unknown_decided_structure || has_unknown_name,
            only_emptiness_decided: rendered.only_emptiness_decided && !has_unknown_name,
            renewed: Vec::new(),
            undefined_kinds: gathered.undefined_kinds,
            absent_apis: rendered.absent_apis,
            has_undeclared_values: rendered.has_undeclared_values,
        })
    }
}
