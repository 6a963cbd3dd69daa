//! The first render of a release that Helm, or a davit whose record is lost, has left running.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;

use crate::decide::Past;
use crate::error::Result;
use crate::helm;
use crate::inherit;
use crate::object::{Key, Object, text};
use crate::prepare::read_all;
use crate::render::{Circumstances, Draft, Renderer};

/// Renders `next` with the generated values that are live. If Helm's last revision already is this one, it is taken
/// over as it stands: under its own number, and with no hook run.
pub async fn render(renderer: &Renderer<'_>, past: &Past, next: Circumstances) -> Result<Draft> {
    let last = past.helm.releases()?.pop().unwrap_or_default();
    let deployed = text(&last, "/info/last_deployed").parse().unwrap_or(next.now);
    if text(&last, "/info/status") == "deployed" && !renderer.spec.has_unknowns() {
        let number = past.helm.last_number();
        let standing = Circumstances { number, is_install: number == 1, ..next.clone() };
        if let Ok(mut draft) = inheriting(renderer, standing, deployed).await
            && is_same(&draft, &helm::objects_in(renderer.cluster, renderer.record, renderer.release, &last).await?)
        {
            draft.revision.is_takeover = true;
            return Ok(draft);
        }
    }
    inheriting(renderer, next, deployed).await
}

async fn inheriting(renderer: &Renderer<'_>, circumstances: Circumstances, deployed: Timestamp) -> Result<Draft> {
    let first = renderer.render(&circumstances).await.draft?;
    let Some(cluster) = renderer.cluster else { return Ok(first) };
    let all = |draft: &Draft| draft.revision.objects_and_hooks().cloned().collect::<Vec<_>>();
    let objects = all(&first);
    let live = read_all(cluster, objects.iter().filter(|object| !object.manifest.marks.is_empty()).collect()).await?;
    let generated =
        inherit::recover(&first.revision.generated, &objects, &live, circumstances.now.duration_since(deployed));
    let second = renderer.render(&Circumstances { generated, pins: Vec::new(), ..circumstances }).await.draft?;
    let pins = inherit::pins(&all(&second), &live, renderer.digest_key);
    renderer.render(&Circumstances { pins, ..Circumstances::of(&second.revision) }).await.draft
}

/// Whether the draft's objects are those of Helm's manifest, which leaves out `crds/`.
fn is_same(draft: &Draft, helms: &[(Object, bool)]) -> bool {
    let mut helms: HashMap<&Key, &Value> =
        helms.iter().filter(|(_, is_hook)| !is_hook).map(|(object, _)| (&object.key, &object.manifest.value)).collect();
    let is_there = |object: &Object| {
        helms.remove(&object.key).map_or(object.key.is_crd(), |helms| *helms == object.manifest.value)
    };
    draft.revision.objects.iter().all(is_there) && helms.is_empty()
}
