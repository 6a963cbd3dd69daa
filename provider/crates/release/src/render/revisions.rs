//! Decides which revision a run is about: the deployed one, an attempt to resume, or a new one.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::render::donor::Donor;
use crate::render::generated::Handover;
use davit_chart::Generated;
use davit_plan::model::input::Input;
use davit_plan::model::pin::Pin;
use jiff::Timestamp;

use crate::render::lookups::{Query, still_standing};
use crate::render::renderer::{Outcome, Render, RenderContext, Renderer};
use crate::render::{emptiness, takeover, unused};
use davit_plan::model::action::{Action, Purpose};
use davit_plan::model::error::{ErrorKind, Result};
use davit_plan::model::history::ReleaseHistory;
use davit_plan::model::kinds::is_add_on;
use davit_plan::model::revision::Revision;
use davit_plan::model::spec::Spec;

/// Inputs that can change which objects a chart renders, so that the list of objects is unknown while one of them is.
const SHAPING_INPUTS: [Input; 7] = [
    Input::PostRenderer,
    Input::ValuesFiles,
    Input::KubeVersion,
    Input::ApiVersions,
    Input::SkipCrds,
    Input::Order,
    Input::RenderSubchartNotes,
];

/// What a preview shows when it cannot render: every object of the stored revisions, each of which may change.
pub fn unknown_render(history: &ReleaseHistory) -> Render {
    let (number, is_install) = history.next();
    let mut draft = Render {
        revision: Revision { number, is_install, ..Revision::default() },
        drawn: Generated::default(),
        rendering: None,
        warnings: Vec::new(),
        is_shape_unknown: true,
        only_emptiness_decided: false,
        renewed: Vec::new(),
        undefined_kinds: Vec::new(),
        absent_apis: Vec::new(),
        has_undeclared_values: false,
    };
    keep_what_may_stay(history, &mut draft.revision);
    draft
}

/// Adds the stored objects and hooks that `revision` lacks. They may be missing only because an input is unknown, so a
/// preview must not show them as deleted.
fn keep_what_may_stay(history: &ReleaseHistory, revision: &mut Revision) {
    let mut objects: HashSet<_> = revision.objects.iter().map(|object| object.key.clone()).collect();
    for earlier in history.revisions() {
        let hooks: HashSet<_> = revision.hooks.iter().map(|hook| hook.object.key.clone()).collect();
        revision.objects.extend(earlier.objects.iter().filter(|object| objects.insert(object.key.clone())).cloned());
        revision.hooks.extend(earlier.hooks.iter().filter(|hook| !hooks.contains(&hook.object.key)).cloned());
    }
}

/// Whether the inputs are too unknown to be worth a render.
pub fn is_unrenderable(spec: &Spec, history: &ReleaseHistory) -> bool {
    !spec.is_chart_known() || (history.stored.is_some() && is_shape_unknown(spec))
}

fn is_shape_unknown(spec: &Spec) -> bool {
    let shaping = SHAPING_INPUTS.iter().chain(&Input::VALUES);
    !spec.is_release_known() || shaping.into_iter().any(|input| spec.is_unknown(*input))
}

pub async fn choose_revision(
    renderer: &Renderer<'_>,
    history: &ReleaseHistory,
    purpose: Purpose,
) -> Result<(Render, Action)> {
    let spec = renderer.spec;
    let ((number, is_install), donor) = (history.next(), Donor::choose(renderer.cluster, history, spec).await?);
    let (earlier, regenerate) = (donor.revision.as_deref(), donor.regenerate.clone());
    if let Some((current, action)) = history.current()
        && !spec.has_unknowns()
        && current.source_digest == renderer.source_digest(regenerate.as_deref())
        && let lookups = still_standing(renderer.cluster, current, history).await?
        && let Some(draft) = replay(renderer, current, RenderContext { lookups, ..RenderContext::of(current) }).await
    {
        return Ok((draft, action));
    }
    let spreading = |pin: &Pin| Pin { spreads: pin.spreads.or(Some(true)), ..pin.clone() };
    let (capabilities, unlisted) = renderer.capabilities(&history.revisions()).await?;
    let context = RenderContext {
        number,
        is_install,
        now: Timestamp::now(),
        capabilities,
        regenerate,
        spent: donor.spent.clone(),
        generated: earlier.map(|revision| revision.generated.clone()).unwrap_or_default(),
        pins: earlier.iter().flat_map(|revision| &revision.pins).map(spreading).collect(),
        is_takeover: false,
        lookups: BTreeMap::new(),
        pending: BTreeSet::new(),
        inherited: BTreeSet::new(),
    };
    // What Helm generated is what is in use, whether it installed the release or has upgraded it by hand since.
    let keeps_all = history.stored.is_none() || (earlier.is_some() && donor.renewed.is_empty());
    let inherits = history.has_helm_moved() && keeps_all;
    let outcome = match inherits {
        true => Outcome {
            draft: takeover::render(renderer, history, context.clone()).await,
            absent: BTreeSet::new(),
            absent_apis: Vec::new(),
        },
        false => renderer.render(&context).await,
    };
    let is_unrecorded = !inherits && history.stored.is_none() && spec.may_adopt();
    let mut draft = match outcome.draft {
        Ok(draft) if inherits => draft,
        Ok(draft) => match hand_over(renderer, history, &donor, context, draft).await? {
            draft if !spec.is_release_known() => draft,
            draft if is_unrecorded => takeover::render_unrecorded(renderer, draft).await?,
            draft if is_install && keeps_all => takeover::over_kept_secrets(renderer, draft).await?,
            draft => draft,
        },
        Err(error) if purpose == Purpose::Apply => return Err(error),
        Err(error) => {
            let retried = match render_assuming_missing(renderer, context, outcome.absent, outcome.absent_apis).await {
                Some((context, draft)) => hand_over(renderer, history, &donor, context, draft).await.ok(),
                None => None,
            };
            let stand_in = || spec.has_unknowns().then(|| unknown_render(history));
            let mut draft = retried.or_else(stand_in).ok_or_else(|| error.clone())?;
            draft.warnings.push(format!(
                "the chart does not render with what is known so far, and is tried again on apply: {error}"
            ));
            (draft.is_shape_unknown, draft.only_emptiness_decided) = (true, false);
            draft
        }
    };
    if let Some(asked) = draft.absent_apis.iter().find(|asked| unlisted.iter().any(|api| asked.starts_with(api))) {
        return Err(ErrorKind::Cluster.error(format_args!(
            "the chart asks whether the cluster has {asked}, and the server of that API is unavailable. Run again once \
             it is back, or list the kind in `apiVersions`"
        )));
    }
    if draft.has_undeclared_values && !draft.is_shape_unknown && !is_shape_unknown(spec) {
        let found = renderer.unused_values(&draft).await;
        draft.warnings.extend(unused::lines(&found, spec.values.first()));
    }
    if draft.is_shape_unknown && draft.only_emptiness_decided {
        draft.is_shape_unknown = emptiness::narrow(renderer, &mut draft.revision).await.is_none();
    }
    draft.is_shape_unknown |= is_shape_unknown(spec);
    if draft.is_shape_unknown {
        keep_what_may_stay(history, &mut draft.revision);
    }
    let action = Action::of(&draft.revision);
    Ok((draft, action))
}

/// Renders `current` again, if the inputs still give it.
async fn replay(renderer: &Renderer<'_>, current: &Revision, context: RenderContext) -> Option<Render> {
    let mut draft = renderer.render(&context).await.draft.ok()?;
    // The key of a generated value leaves secret text out, so it changes when a value beside it stops being secret.
    let has_new_key = draft.drawn.entries().keys().any(|key| !current.generated.entries().contains_key(key));
    if has_new_key && draft.revision.digest != current.digest {
        let mut handover = Handover::new(current, &draft.revision, &draft.drawn);
        draft = renderer.render(&RenderContext { generated: handover.store.take()?, ..context }).await.draft.ok()?;
        draft.revision.generated = handover.with_idle(&draft.revision);
    }
    (draft.revision.digest == current.digest).then_some(draft)
}

/// Turns a first render into one in which each field has the generated value that it had before.
async fn hand_over(
    renderer: &Renderer<'_>,
    history: &ReleaseHistory,
    donor: &Donor<'_>,
    mut context: RenderContext,
    mut draft: Render,
) -> Result<Render> {
    let Some(earlier) = donor.revision.as_deref() else {
        if let Some(live) = history.revisions().last().filter(|_| !renderer.spec.is_unknown(Input::Regenerate)) {
            let notices = Handover::nothing_of(live).notices(&draft.revision, &[], renderer.digest_key);
            draft.warnings.extend(notices.lines);
            draft.renewed = notices.renewed;
        }
        return Ok(draft);
    };
    let mut handover = Handover::new(earlier, &draft.revision, &draft.drawn);
    if let Some(store) = handover.store.take() {
        context.generated = store;
        draft = renderer.render(&context).await.draft?;
    }
    let mut held = handover.pins(&draft.revision, renderer.digest_key);
    held.retain(|pin| !donor.renews(pin, &draft.revision));
    if !held.is_empty() {
        context.generated = draft.revision.generated;
        context.pins = [draft.revision.pins, held.clone()].concat();
        draft = renderer.render(&context).await.draft?;
    }
    donor.check_inherited(&draft.revision, renderer.spec, renderer.digest_key)?;
    let notices = handover.notices(&draft.revision, &held, renderer.digest_key);
    draft.warnings.extend(notices.lines);
    draft.renewed = notices.renewed;
    draft.revision.generated = handover.with_idle(&draft.revision);
    Ok(draft)
}

/// Renders as if the objects and add-on APIs that a failed render missed were there, as an earlier resource of the same
/// run may yet make them.
async fn render_assuming_missing(
    renderer: &Renderer<'_>,
    mut context: RenderContext,
    mut objects: BTreeSet<Query>,
    mut apis: Vec<String>,
) -> Option<(RenderContext, Render)> {
    loop {
        apis.retain(|api| is_add_on(api) && !context.capabilities.api_versions.contains(api));
        if objects.is_subset(&context.pending) && apis.is_empty() {
            return None;
        }
        context.pending.append(&mut objects);
        context.capabilities.api_versions.append(&mut apis);
        let outcome = renderer.render(&context).await;
        if let Ok(draft) = outcome.draft {
            return Some((context, draft));
        }
        (objects, apis) = (outcome.absent, outcome.absent_apis);
    }
}
