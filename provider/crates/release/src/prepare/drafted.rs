//! A chart that has been rendered and is yet to be planned. In between, an engine's transforms may change its objects.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use davit_chart::Event;
use davit_cluster::Cluster;
use davit_marks::{Marked, Marks};
use davit_plan::model::action::{Action, Purpose};
use davit_plan::model::digest;
use davit_plan::model::draft::Draft;
use davit_plan::model::drift::{differences, overlay};
use davit_plan::model::error::Result;
use davit_plan::model::history::ReleaseHistory;
use davit_plan::model::hook::Slot;
use davit_plan::model::key::Key;
use davit_plan::model::normalize::normalize;
use davit_plan::model::object::Object;
use davit_plan::model::report::{Report, Scrubber};
use davit_plan::model::revision::{Revision, scrubber};
use davit_plan::model::snapshot::Snapshot;
use davit_plan::model::spec::{ChildOptions, Engine, Spec};
use davit_plan::plan::hooks::turns;
use davit_plan::plan::release::plan;

use super::kept_data::find_predecessor;
use super::new_fields::notice_new_fields;
use super::observe::observe_objects;
use super::prepared::PreparedPlan;
use super::risks::is_namespace_active;
use super::{Vacated, namespace_labels, unready};
use crate::live::exports::read_exports;
use crate::live::read::Seen;
use crate::render::installed::installed_chart;
use crate::render::renderer::Renderer;
use crate::render::revisions::{choose_revision, is_unrenderable, unknown_render};
use crate::render::source::{Source, is_version_open};
use crate::render::unknowns::{self, PlanUnknowns};
use crate::storage::helm::Rendering;
use crate::storage::history::{Found, find_release};
use crate::storage::session::reporting_retries;

pub struct Drafted {
    pub spec: Spec,
    /// Holds the release's history, and no live object yet.
    pub snapshot: Snapshot,
    draft: Draft,
    /// `None` if there is no cluster, or no telling which release to look for in it.
    cluster: Option<Cluster>,
    vacated: HashSet<Key>,
    seen: Seen,
    unknowns: PlanUnknowns,
    rendering: Option<Arc<Rendering>>,
    renewed: Vec<String>,
    warnings: Vec<String>,
    is_preview: bool,
}

/// Something that an engine holds as a resource.
pub struct Part {
    /// As the chart has it.
    pub object: Object,
    /// For a hook, when it runs.
    pub turn: Option<(Slot, Event)>,
    role: Role,
}

enum Role {
    Object,
    Hook(Slot, usize),
    /// It has left the chart, and is at this key in the cluster.
    Former(Key),
}

/// Stops hiding a name that is no longer secret. The child follows by an alias, which here gives nothing away.
fn reveal_name(object: &mut Object) {
    let is_secret = ["/metadata/name", "/metadata/namespace"].map(|place| object.manifest.at(place).has(Marks::SECRET));
    let hidden = object.first_hidden.map(|[name, namespace]| [name && is_secret[0], namespace && is_secret[1]]);
    object.first_hidden = hidden.filter(|hidden| *hidden != [false; 2] || is_secret != [false; 2]);
}

impl Drafted {
    /// Renders the revision that a run is about. Without a cluster that is an install from the chart alone.
    pub async fn new(cluster: Option<&Cluster>, spec: Spec, purpose: Purpose, report: &Report) -> Result<Self> {
        Self::after(cluster, spec, purpose, Vacated::default(), None, report).await
    }

    pub(super) async fn after(
        cluster: Option<&Cluster>,
        spec: Spec,
        purpose: Purpose,
        vacated: Vacated,
        refreshed: Option<Found>,
        report: &Report,
    ) -> Result<Self> {
        let cluster =
            cluster.map(|cluster| reporting_retries(&cluster.with_patience(spec.timeout()).as_of_now(), report));
        let scrubber = spec.scrubber.clone();
        Self::render(cluster.as_ref(), spec, purpose, vacated, refreshed, report)
            .await
            .map_err(|error| scrubber.error(error))
    }

    async fn render(
        cluster: Option<&Cluster>,
        mut spec: Spec,
        purpose: Purpose,
        vacated: Vacated,
        refreshed: Option<Found>,
        report: &Report,
    ) -> Result<Self> {
        let release = spec.release(cluster.map_or("default", Cluster::default_namespace));
        let observed = cluster.filter(|_| spec.is_release_known());
        // After a refresh the plan is most often empty, and then needs neither.
        cluster.filter(|_| refreshed.is_none()).inspect(|cluster| cluster.read_ahead());
        let recall = async {
            match (observed.filter(|_| vacated.release.as_ref() != Some(&release)), refreshed) {
                (Some(_), Some(found)) => Ok(found),
                (Some(cluster), None) => find_release(cluster, &release, true).await,
                (None, _) => Ok(Found::default()),
            }
        };
        let (source, Found { mut history, objects: seen }) = if is_version_open(&spec) {
            let found = recall.await?;
            spec.installed = installed_chart(&found.history)?;
            (Some(Source::load(&spec, report).await?), found)
        } else {
            let load =
                async { if spec.is_chart_known() { Source::load(&spec, report).await.map(Some) } else { Ok(None) } };
            tokio::try_join!(load, recall)?
        };
        let masker = source.as_ref().and_then(|source| source.masker.as_ref());
        if let Some((masker, stored)) = masker.zip(history.stored.as_mut()) {
            masker.screen_stored([&mut stored.deployed, &mut stored.attempt]);
        }
        let record = history.record();
        let digest_key = record.map_or_else(digest::token, |record| Ok(record.digest_key.clone()))?;

        let mut unknowns = PlanUnknowns::default();
        let (render, action) = match source.filter(|_| !is_unrenderable(&spec, &history)) {
            Some(source) => {
                let renderer =
                    Renderer { cluster, spec: &spec, release: &release, record, digest_key: &digest_key, source };
                let (mut render, mut action) = choose_revision(&renderer, &history, purpose).await?;
                if let Some(cluster) = observed.filter(|_| record.is_none() && !history.helm.exists())
                    && let predecessor @ Some(_) =
                        find_predecessor(cluster, &release, &render.revision, spec.may_adopt()).await?
                {
                    (render, action) =
                        choose_revision(&renderer, &ReleaseHistory { predecessor, ..history.clone() }, purpose).await?;
                }
                if purpose == Purpose::StablePreview && action != Action::Keep {
                    unknowns = unknowns::find(&renderer, &history, &render).await;
                }
                (render, action)
            }
            None => {
                let render = unknown_render(&history);
                let action = Action::of(&render.revision);
                (render, action)
            }
        };
        let mut draft = Draft { revision: render.revision, action, is_shape_unknown: render.is_shape_unknown };
        if spec.engine == Engine::Pulumi {
            // A child's name is its identity in the state.
            draft.revision.keep_public_keys(&history.revisions());
            let Revision { objects, hooks, .. } = &mut draft.revision;
            objects.iter_mut().chain(hooks.iter_mut().map(|hook| &mut hook.object)).for_each(reveal_name);
        }
        Ok(Self {
            snapshot: Snapshot::new(release, digest_key, history),
            draft,
            cluster: observed.cloned(),
            vacated: vacated.objects,
            seen,
            unknowns,
            rendering: render.rendering,
            renewed: render.renewed,
            warnings: render.warnings,
            is_preview: purpose != Purpose::Apply,
            spec,
        })
    }

    pub fn revision(&self) -> &Revision {
        &self.draft.revision
    }

    /// The revision's objects and hooks, and the objects of earlier revisions that it lacks.
    pub fn parts(&self) -> Vec<Part> {
        let Draft { revision, action, .. } = &self.draft;
        let part = |object: &Object, turn, role| Part { object: object.clone(), turn, role };
        let mut parts: Vec<_> = revision.objects.iter().map(|object| part(object, None, Role::Object)).collect();
        for turn in turns(&self.spec, self.snapshot.record(), revision, *action) {
            parts.push(part(
                &revision.hooks[turn.index].object,
                Some((turn.slot, turn.event)),
                Role::Hook(turn.slot, turn.index),
            ));
        }
        let mut listed: HashSet<_> = revision.objects_and_hooks().map(|object| &object.key).collect();
        for earlier in self.snapshot.history.revisions() {
            let sent = earlier.objects.iter().map(|object| (object, &earlier.as_sent(object).key));
            let kept = earlier.kept.iter().filter(|kept| kept.slots.is_none()).map(|kept| (&kept.object, &kept.key));
            let former = sent.chain(kept).filter(|(object, _)| listed.insert(&object.key));
            parts.extend(former.map(|(object, key)| part(object, None, Role::Former(key.clone()))));
        }
        parts
    }

    /// Takes each part as the engine's transforms have left it, with the options under which the engine holds it.
    pub fn receive(&mut self, received: Vec<(Part, Marked, ChildOptions)>) -> Result<()> {
        let sent = self.snapshot.history.deployed().into_iter().flat_map(Revision::sent_objects);
        let sent: HashMap<_, _> = sent.map(|object| (&object.key, &object.manifest.value)).collect();
        for (Part { object: planned, role, .. }, mut manifest, options) in received {
            if manifest.value != planned.manifest.value {
                normalize(&mut manifest);
            }
            // The engine holds an ignored field at its old value, so a change of only that is no change.
            if let Some(old) = sent.get(&Key::of(&manifest.value)).filter(|_| !options.ignored.is_empty()) {
                let mut ignored = differences(&manifest.value, old);
                ignored.retain(|it| options.ignored.iter().any(|path| path.covers(&it.pointer)));
                manifest = overlay(&manifest, &ignored);
            }
            let mut transformed = None;
            if manifest.value != planned.manifest.value && !matches!(role, Role::Former(_)) {
                let object = Object::new(manifest, &planned.source)?;
                let first_hidden = planned.first_hidden.filter(|_| object.key == planned.key);
                let is_named = !object.identity_marks().has(Marks::UNKNOWN);
                self.draft.is_shape_unknown |=
                    !is_named && !planned.identity_marks().has(Marks::UNKNOWN) && self.cluster.is_some();
                transformed = is_named.then_some(Object { wave: planned.wave, first_hidden, ..object });
            }
            let (revision, key) = (&mut self.draft.revision, transformed.as_ref().unwrap_or(&planned).key.clone());
            let key = match role {
                Role::Object => {
                    revision.transformed.extend(transformed.map(|object| (planned.key, object)));
                    key
                }
                Role::Hook(slot, index) => {
                    revision.transformed_hooks.extend(transformed.map(|object| ((slot, index), object)));
                    key
                }
                Role::Former(key) => key,
            };
            // An object and a hook may share a key. The object comes first, and only a hook's guard adds to its options.
            let known = self.spec.children.entry(key).or_insert_with(|| options.clone());
            known.guard = known.guard.max(options.guard);
        }
        Ok(())
    }

    /// Reads the objects from the cluster, and plans the run.
    pub async fn plan(self, report: &Report) -> Result<PreparedPlan> {
        let revisions = [self.snapshot.history.revisions(), vec![&self.draft.revision]].concat();
        let scrubber = scrubber(&revisions, &self.spec.marked_values());
        self.warnings.iter().for_each(|warning| report.warning(scrubber.text(warning)));
        let inputs = self.spec.scrubber.clone();
        Box::pin(self.plan_with(scrubber.clone(), report)).await.map_err(|error| inputs.error(scrubber.error(error)))
    }

    async fn plan_with(self, scrubber: Scrubber, report: &Report) -> Result<PreparedPlan> {
        let Self {
            spec, mut snapshot, draft, cluster, vacated, seen, unknowns, rendering, renewed, is_preview, ..
        } = self;
        draft.revision.objects_and_hooks().try_for_each(|object| spec.rules.for_object(object).map(drop))?;
        if let Some(cluster) = &cluster {
            // The destroy that vacates objects may take the namespace along.
            let (is_new, namespace) =
                (snapshot.record().is_none() && vacated.is_empty(), snapshot.release.namespace.clone());
            let has_namespace = async { Ok(is_new && is_namespace_active(cluster, &namespace).await) };
            ((), snapshot.has_namespace) =
                tokio::try_join!(observe_objects(cluster, &spec, &mut snapshot, &draft, seen), has_namespace)?;
            notice_new_fields(cluster, &mut snapshot, &draft.revision).await;
            snapshot.live.retain(|key, _| !vacated.contains(key));
        }
        let plan = plan(&spec, &snapshot, draft)?;
        let mut prepared = PreparedPlan {
            unknowns,
            rendering,
            renewed,
            vacated,
            is_preview,
            ..PreparedPlan::new(plan, spec, snapshot, scrubber)
        };
        if let Some(cluster) = &cluster {
            prepared.exported = read_exports(cluster, &prepared.exports).await?.0;
            if prepared.action == Action::Keep && !prepared.writes() {
                unready::warn_of_unready(cluster, &prepared, report).await;
            }
            namespace_labels::warn_of_missing(cluster, &prepared, report).await;
        }
        Ok(prepared)
    }
}
