//! The first render of a release that Helm, another installer, or a davit whose record is lost has left running.

use std::collections::{BTreeSet, HashMap, HashSet};

use davit_chart::generated::Share;
use davit_cluster::Cluster;
use davit_marks::Marks;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::live::read::read_all;
use crate::render::certificates::{adds_a_name, is_due};
use crate::render::generated::fields::fields;
use crate::render::inherit::{self};
use crate::render::renderer::{Render, RenderContext, Renderer};
use crate::storage::helm;
use davit_plan::model::drift::{self, Tolerance};
use davit_plan::model::error::Result;
use davit_plan::model::history::ReleaseHistory;
use davit_plan::model::key::{Key, text};
use davit_plan::model::kinds::Group;
use davit_plan::model::managers;
use davit_plan::model::object::Object;
use davit_plan::model::ownership::names_release;
use davit_plan::model::pin::Pin;
use davit_plan::model::revision::Revision;

/// Adding this to a time changes every part of it from the year to the second, so that any field that depends on the
/// clock renders differently.
const ANOTHER_TIME: SignedDuration = SignedDuration::from_secs(((400 * 24 + 1) * 60 + 1) * 60 + 1);
/// How many fields a warning lists.
const MOST_LISTED: usize = 10;

/// What is known of the release that runs.
struct Predecessor<'a> {
    renderer: &'a Renderer<'a>,
    /// When its certificates were made.
    deployed: Timestamp,
    /// The objects in Helm's record, each with whether it is a hook.
    recorded: Vec<(Object, bool)>,
}

/// Renders `next` with the generated values that are live. If Helm's last revision already is this one, it is taken
/// over as it stands: under its own number, and with no hook run.
pub async fn render(renderer: &Renderer<'_>, history: &ReleaseHistory, next: RenderContext) -> Result<Render> {
    let last = helm::releases(&history.helm)?.pop().unwrap_or_default();
    let predecessor = Predecessor {
        renderer,
        deployed: text(&last, "/info/last_deployed").parse().unwrap_or(next.now),
        recorded: helm::objects_in(renderer.cluster, renderer.record, renderer.release, &last).await?,
    };
    if text(&last, "/info/status") == "deployed" && !renderer.spec.has_unknowns() {
        let number = history.helm.last_number();
        let standing = RenderContext { number, is_install: number == 1, ..next.clone() };
        if let Ok(mut draft) = predecessor.render_with_its_values(standing).await
            && is_same(&draft, &predecessor.recorded)
        {
            draft.revision.is_takeover = true;
            return Ok(draft);
        }
    }
    predecessor.render_with_its_values(next).await.map(warn_of_pins)
}

/// The same for objects that no record describes, such as those of a pulumi-kubernetes `Chart`. `install` is the render
/// of a first install.
pub async fn render_unrecorded(renderer: &Renderer<'_>, install: Render) -> Result<Render> {
    let Some(cluster) = renderer.cluster else { return Ok(install) };
    let live = read_all(cluster, install.revision.objects.iter().collect()).await?;
    if live.keys().all(Key::is_crd) {
        return Ok(install);
    }
    let first = RenderContext::of(&install.revision);
    let predecessor = Predecessor::of(renderer, &live, first.now);
    let mut draft = predecessor.render_with_its_values(first.clone()).await?;
    if !is_running(renderer, &install.revision.objects, &live) {
        return Ok(warn_of_pins(draft));
    }
    if !renderer.spec.has_unknowns() && is_applied(cluster, &draft.revision.objects, &live).await {
        draft.revision.is_takeover = true;
        return Ok(draft);
    }
    predecessor.render_with_its_values(RenderContext { number: 2, is_install: false, ..first }).await.map(warn_of_pins)
}

/// Renders an install again with the values of the release's Secrets that a destroy has kept.
pub async fn over_kept_secrets(renderer: &Renderer<'_>, install: Render) -> Result<Render> {
    let Some(cluster) = renderer.cluster else { return Ok(install) };
    let is_holder = |it: &&Object| it.key.is("", "Secret") && it.manifest.within("").has(Marks::GENERATED);
    let holders: Vec<_> = install.revision.objects_and_hooks().filter(is_holder).cloned().collect();
    let mut live = read_all(cluster, holders.iter().collect()).await?;
    live.retain(|_, live| names_release(live, renderer.release));
    if inherit::pins(&holders, &live, renderer.digest_key).is_empty() {
        return Ok(install);
    }
    let first = RenderContext::of(&install.revision);
    Predecessor::of(renderer, &live, first.now).render_with_its_values(first).await.map(warn_of_pins)
}

/// Renders again with the generated values that the live objects hold, for a caller that keeps no record.
///
/// Without a record a pin would hold back each later change of its field. So only what is chance as a whole is pinned:
/// a certificate that still serves, and a line that nothing but random values land in.
pub async fn with_live_values(renderer: &Renderer<'_>, draft: Render) -> Result<Render> {
    let Some(cluster) = renderer.cluster.filter(|_| !draft.revision.generated.is_empty()) else { return Ok(draft) };
    let Revision { objects, generated, now, .. } = &draft.revision;
    let holders = objects.iter().filter(|object| object.manifest.within("").has(Marks::GENERATED));
    let live = read_all(cluster, holders.collect()).await?;
    let generated = inherit::read_values(generated, objects, &live).put_into(generated);
    let draft = renderer.render(&RenderContext { generated, ..RenderContext::of(&draft.revision) }).await.draft?;

    let Revision { objects, generated, .. } = &draft.revision;
    let all = fields(objects.iter(), Marks::GENERATED, generated);
    let is_chance = |pin: &Pin| {
        let place = all.iter().find(|it| it.object.key == pin.key && it.pointer == pin.pointer).map(|it| &it.place);
        let landings = generated.entries().values().flat_map(|entry| entry.landings.iter().map(move |it| (entry, it)));
        let mut landings = landings.filter(|(_, landing)| Some(&landing.place) == place).peekable();
        landings.peek().is_some()
            && landings.all(|(entry, landing)| entry.class().is_random() && landing.share == Share::Whole)
    };
    let mut pins = inherit::pins(objects, &live, renderer.digest_key);
    let is_spent =
        |pin: &Pin| is_due(&pin.value, *now) || pin.field_in(objects).is_some_and(|it| adds_a_name(it, &pin.value));
    let renews_certificates = pins.iter().filter(|pin| pin.is_pem()).any(is_spent);
    pins.retain(|pin| if pin.is_pem() { !renews_certificates } else { pin.is_restart_trigger() || is_chance(pin) });
    if pins.is_empty() {
        return Ok(draft);
    }
    render_pinned(renderer, RenderContext::of(&draft.revision), pins, &live).await
}

async fn render_pinned(
    renderer: &Renderer<'_>,
    context: RenderContext,
    mut pins: Vec<Pin>,
    live: &HashMap<Key, Value>,
) -> Result<Render> {
    let pinned = renderer.render(&RenderContext { pins: pins.clone(), ..context.clone() }).await.draft?;
    if !pins.iter().any(Pin::is_restart_trigger) || !changes_configuration(&pinned, live) {
        return Ok(pinned);
    }
    // Pods have to see the new configuration, and a kept checksum would hide it from them.
    pins.retain(|pin| !pin.is_restart_trigger());
    renderer.render(&RenderContext { pins, ..context }).await.draft
}

impl<'a> Predecessor<'a> {
    /// For `live` objects that no record describes.
    fn of(renderer: &'a Renderer<'a>, live: &HashMap<Key, Value>, now: Timestamp) -> Self {
        let created = live.values().filter_map(|live| text(live, "/metadata/creationTimestamp").parse().ok());
        Self { renderer, deployed: created.min().unwrap_or(now), recorded: Vec::new() }
    }

    fn keys(&self) -> BTreeSet<Key> {
        self.recorded.iter().filter(|(_, is_hook)| !is_hook).map(|(object, _)| object.key.clone()).collect()
    }

    /// A render that has the predecessor's generated values.
    async fn render_with_its_values(&self, context: RenderContext) -> Result<Render> {
        let render = async |context| self.renderer.render(&context).await.draft;
        let mut draft = render(context.clone()).await?;
        let Some(cluster) = self.renderer.cluster else { return Ok(draft) };
        let with = |generated| RenderContext { generated, pins: Vec::new(), ..context.clone() };

        let names = inherit::read_names(&draft.revision.generated, &all(&draft), &self.recorded);
        if !names.is_empty() || !draft.revision.pins.is_empty() {
            draft = render(with(names.put_into(&draft.revision.generated))).await?;
        }
        let objects = all(&draft);
        let live = read_all(cluster, objects.iter().collect()).await?;
        let values = inherit::read_values(&draft.revision.generated, &objects, &live);
        let age = context.now.duration_since(self.deployed);
        draft = render(with(inherit::aged(&values.put_into(&draft.revision.generated), age))).await?;

        let objects = all(&draft);
        let mut pins = inherit::pins(&objects, &live, self.renderer.digest_key);
        // If one certificate needs a name that the live one lacks, all are generated again, because they must share one
        // authority.
        let falls_short = |pin: &Pin| pin.field_in(&objects).is_some_and(|ours| adds_a_name(ours, &pin.value));
        if pins.iter().filter(|pin| pin.is_pem()).any(falls_short) {
            pins.retain(|pin| !pin.is_pem());
        }
        // A field that renders the same with other random values and at another time differs from the live one because
        // the inputs changed, so it must not be pinned.
        let is_plain = |pin: &Pin| !pin.is_pem() && !pin.is_restart_trigger();
        if pins.iter().any(is_plain) {
            let now = context.now.checked_add(ANOTHER_TIME).unwrap_or_default();
            if let Ok(other) = render(RenderContext { now, ..with(values.only(&draft.revision.generated)) }).await {
                let others = all(&other);
                pins.retain(|pin| !is_plain(pin) || pin.field_in(&objects) != pin.field_in(&others));
            }
        }
        pins.extend(inherit::cosmetic_pins(&objects, &live, self.renderer.digest_key));
        // The renders above marked looked-up values as volatile, because Helm generated a value where its lookup found
        // none. From here on, lookups of the release's own objects count as fixed, so that a plan can show the fields
        // derived from them as known.
        let settled =
            RenderContext { inherited: self.keys(), lookups: [].into(), ..RenderContext::of(&draft.revision) };
        pins.extend(context.pins.iter().filter(|pin| !live.contains_key(&pin.key)).cloned());
        render_pinned(self.renderer, settled, pins, &live).await
    }
}

fn all(draft: &Render) -> Vec<Object> {
    draft.revision.objects_and_hooks().cloned().collect()
}

/// Whether the draft has other data for a ConfigMap or Secret that exists.
fn changes_configuration(draft: &Render, live: &HashMap<Key, Value>) -> bool {
    let is_configuration = |object: &&Object| object.key.is("", "ConfigMap") || object.key.is("", "Secret");
    let objects = draft.revision.objects.iter().filter(is_configuration);
    let mut changes = objects.filter_map(|object| Some(differences(object, live.get(&object.key)?))).flatten();
    changes.any(|(pointer, _)| pointer.starts_with("/data") || pointer.starts_with("/binaryData"))
}

/// Warns of pinned fields when a takeover also changes the release, because a pin may keep a part of that change from
/// being applied.
fn warn_of_pins(mut draft: Render) -> Render {
    let is_secret_name =
        |pin: &Pin| draft.revision.objects_and_hooks().any(|it| it.key == pin.key && !it.identity_marks().is_empty());
    let pins =
        draft.revision.pins.iter().filter(|pin| !pin.is_cosmetic && !pin.is_restart_trigger() && !is_secret_name(pin));
    let fields: Vec<_> = pins.take(MOST_LISTED).map(Pin::title).collect();
    if !fields.is_empty() {
        draft.warnings.push(format!(
            "these fields hold generated values that cannot be read back, so they stay as they are live: {}. \
             A new `regenerate` renews all generated values",
            fields.join(", ")
        ));
    }
    draft
}

/// Whether the draft's objects are those of Helm's manifest, which leaves out `crds/`.
fn is_same(draft: &Render, helms: &[(Object, bool)]) -> bool {
    let mut helms: HashMap<&Key, &Value> =
        helms.iter().filter(|(_, is_hook)| !is_hook).map(|(object, _)| (&object.key, &object.manifest.value)).collect();
    let is_there = |object: &Object| {
        helms.remove(&object.key).map_or(object.key.is_crd(), |helms| *helms == object.manifest.value)
    };
    draft.revision.objects.iter().all(is_there) && helms.is_empty()
}

/// Whether the live objects are an installation of the chart, and not just a few that stand in the way of one.
fn is_running(renderer: &Renderer<'_>, objects: &[Object], live: &HashMap<Key, Value>) -> bool {
    let is_installed = |live: &Value| names_release(live, renderer.release) || managers::is_made_by_pulumi(live);
    let installed: HashSet<_> = live.iter().filter(|(_, live)| is_installed(live)).map(|(key, _)| key).collect();
    let lasting = || objects.iter().filter(|object| !object.key.is_crd() && !object.key.runs());
    lasting().any(|object| object.group == Group::Workloads && installed.contains(&object.key))
        || (!installed.is_empty() && lasting().all(|object| installed.contains(&object.key)))
}

/// Whether applying `objects` would change none of the fields that they set.
async fn is_applied(cluster: &Cluster, objects: &[Object], live: &HashMap<Key, Value>) -> bool {
    for object in objects.iter().filter(|object| !object.key.is_crd()) {
        let Some(live) = live.get(&object.key) else { return false };
        let found = differences(object, live);
        if found.is_empty() {
            continue;
        }
        // The differences may only be the server's normalization, such as of units. A dry run shows whether an apply
        // would give the same values.
        let Ok(applied) = cluster.apply(&object.manifest.value, true).await else { return false };
        let respelt = differences(object, &applied);
        if !found.iter().all(|difference| respelt.contains(difference)) {
            return false;
        }
    }
    true
}

/// The fields of `object` that differ in `live`, with their live values. Fields that controllers set are left out.
fn differences(object: &Object, live: &Value) -> Vec<(String, Option<Value>)> {
    let manifest = &object.manifest.value;
    let found = drift::differences(manifest, live).into_iter();
    found.filter(|it| !Tolerance::default().yields(manifest, live, it)).map(|it| (it.pointer, it.live)).collect()
}
