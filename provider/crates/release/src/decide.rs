//! Decides which revision a run is about: the deployed one, an attempt to resume, or a new one.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;

use crate::error::Result;
use crate::helm::History;
use crate::kinds::is_add_on;
use crate::lookups::Query;
use crate::plan::{Action, Purpose};
use crate::record::Status;
use crate::render::{Circumstances, Draft, Outcome, Renderer};
use crate::revision::Revision;
use crate::spec::{Spec, VALUES_INPUTS};
use crate::store::Stored;
use crate::takeover;

/// Inputs without which no render says anything about the objects.
const SHAPING_INPUTS: [&str; 6] = ["postRenderer", "valuesFiles", "kubeVersion", "apiVersions", "skipCrds", "order"];

/// What the cluster holds of a release.
#[derive(Default)]
pub struct Past {
    pub stored: Option<Stored>,
    pub helm: History,
    /// Whether everything but davit's record is gone, as after `helm uninstall`.
    pub is_uninstalled: bool,
    /// Whether the release's Lease exists: a run is going, or the last one never let go.
    pub is_locked: bool,
}

impl Past {
    /// Whether the run that brought the owner token has not let go of the release, so that no state holds the token.
    pub fn is_owner_lost(&self) -> bool {
        self.is_locked && self.stored.as_ref().is_some_and(|stored| stored.record().is_owner_new)
    }

    /// Whether Helm's latest revision is one that the record does not account for.
    pub fn has_helm_moved(&self) -> bool {
        let Some(stored) = &self.stored else { return self.helm.exists() };
        let deployed = stored.deployed.as_ref().map_or(0, |revision| revision.number);
        self.helm.exists() && !self.helm.is_last_by_davit() && self.helm.last_number() > deployed
    }

    pub fn revisions(&self) -> Vec<&Revision> {
        self.stored.as_ref().map(Stored::revisions).unwrap_or_default()
    }

    /// The revision that an unchanged run would replay, and what such a run does.
    pub fn current(&self) -> Option<(&Revision, Action)> {
        let stored = self.stored.as_ref()?;
        match (stored.record().status, &stored.attempt, &stored.deployed) {
            (Status::Deployed, _, Some(deployed)) if !self.has_helm_moved() && !self.is_uninstalled => {
                Some((deployed, Action::Keep))
            }
            (Status::Pending | Status::Failed, Some(attempt), _)
                if !self.has_helm_moved()
                    || attempt.number + u32::from(attempt.is_takeover) > self.helm.last_number() =>
            {
                Some((attempt, Action::of(attempt)))
            }
            _ => None,
        }
    }

    /// The number of the next revision, and whether it is an install. A failed attempt uses up no number.
    fn next(&self) -> (u32, bool) {
        let deployed =
            self.stored.as_ref().and_then(|stored| stored.deployed.as_ref()).filter(|_| !self.is_uninstalled);
        let in_helm = if self.has_helm_moved() || !self.helm.exists() { self.helm.last_number() } else { 0 };
        let attempt = self.stored.as_ref().and_then(|stored| stored.attempt.as_ref()).filter(|_| !self.is_uninstalled);
        let was_adopting = attempt.is_some_and(|attempt| attempt.is_takeover || !attempt.is_install);
        let is_live = deployed.is_some() || was_adopting || (self.has_helm_moved() && self.helm.has_deployed());
        (deployed.map_or(u32::from(was_adopting), |revision| revision.number).max(in_helm) + 1, !is_live)
    }

    /// The revision whose generated values live on, unless the user has asked for new ones.
    fn donor(&self, spec: &Spec) -> Option<&Revision> {
        let is_current = |revision: &&Revision| {
            revision.regenerate == spec.inputs.regenerate && !spec.unknown.contains("regenerate")
        };
        self.revisions().into_iter().find(is_current)
    }

    /// What a preview shows when it cannot render: all that is there now, as possibly changing.
    pub fn unknown_draft(&self) -> Draft {
        let (number, is_install) = self.next();
        let mut draft = Draft {
            revision: Revision { number, is_install, ..Revision::default() },
            rendering: None,
            warnings: Vec::new(),
            is_shape_unknown: true,
            undefined_kinds: Vec::new(),
            absent_apis: Vec::new(),
        };
        self.keep_what_may_stay(&mut draft.revision);
        draft
    }

    /// Adds the objects that `revision` lacks perhaps only because something is unknown.
    fn keep_what_may_stay(&self, revision: &mut Revision) {
        let mut objects: HashSet<_> = revision.objects.iter().map(|object| object.key.clone()).collect();
        for earlier in self.revisions() {
            let hooks: HashSet<_> = revision.hooks.iter().map(|hook| hook.object.key.clone()).collect();
            revision
                .objects
                .extend(earlier.objects.iter().filter(|object| objects.insert(object.key.clone())).cloned());
            revision.hooks.extend(earlier.hooks.iter().filter(|hook| !hooks.contains(&hook.object.key)).cloned());
        }
    }
}

/// Whether the inputs are too unknown to be worth a render.
pub fn is_unrenderable(spec: &Spec, past: &Past) -> bool {
    !spec.is_chart_known() || (past.stored.is_some() && is_shape_unknown(spec))
}

fn is_shape_unknown(spec: &Spec) -> bool {
    let shaping = SHAPING_INPUTS.iter().chain(&VALUES_INPUTS);
    !spec.is_release_known() || shaping.into_iter().any(|input| spec.unknown.contains(*input))
}

pub async fn decide(renderer: &Renderer<'_>, past: &Past, purpose: Purpose) -> Result<(Draft, Action)> {
    let spec = renderer.spec;
    if let Some((current, action)) = past.current()
        && !spec.has_unknowns()
        && current.source_digest == renderer.source_digest()
        && let Ok(draft) = renderer.render(&Circumstances::of(current)).await.draft
        && draft.revision.digest == current.digest
    {
        return Ok((draft, action));
    }
    let ((number, is_install), donor) = (past.next(), past.donor(spec));
    let circumstances = Circumstances {
        number,
        is_install,
        now: Timestamp::now(),
        capabilities: renderer.capabilities().await?,
        generated: donor.map(|revision| revision.generated.clone()).unwrap_or_default(),
        pins: donor.map(|revision| revision.pins.clone()).unwrap_or_default(),
        is_takeover: false,
        lookups: BTreeMap::new(),
        pending: BTreeSet::new(),
    };
    // What Helm generated is what is in use, whether it installed the release or has upgraded it by hand since.
    let inherits = past.has_helm_moved() && (past.stored.is_none() || donor.is_some());
    let outcome = match inherits {
        true => Outcome {
            draft: takeover::render(renderer, past, circumstances.clone()).await,
            absent: BTreeSet::new(),
            absent_apis: Vec::new(),
        },
        false => renderer.render(&circumstances).await,
    };
    let is_unrecorded = !inherits && past.stored.is_none() && (spec.adopts() || spec.unknown.contains("adopt"));
    let mut draft = match outcome.draft {
        Ok(draft) if is_unrecorded && spec.is_release_known() => takeover::render_unrecorded(renderer, draft).await?,
        Ok(draft) => draft,
        Err(error) if purpose == Purpose::Apply => return Err(error),
        Err(error) => {
            let retried = render_hopefully(renderer, circumstances, outcome.absent, outcome.absent_apis).await;
            let stand_in = || spec.has_unknowns().then(|| past.unknown_draft());
            let mut draft = retried.or_else(stand_in).ok_or_else(|| error.clone())?;
            draft.warnings.push(format!(
                "the chart does not render with what is known so far, and is tried again on apply: {error}"
            ));
            draft.is_shape_unknown = true;
            draft
        }
    };
    draft.is_shape_unknown |= is_shape_unknown(spec);
    if draft.is_shape_unknown {
        past.keep_what_may_stay(&mut draft.revision);
    }
    let action = Action::of(&draft.revision);
    Ok((draft, action))
}

/// Renders as if the objects and add-on APIs that a failed render missed were there, as an earlier resource of the same
/// run may yet make them.
async fn render_hopefully(
    renderer: &Renderer<'_>,
    mut circumstances: Circumstances,
    mut objects: BTreeSet<Query>,
    mut apis: Vec<String>,
) -> Option<Draft> {
    loop {
        apis.retain(|api| is_add_on(api) && !circumstances.capabilities.api_versions.contains(api));
        if objects.is_subset(&circumstances.pending) && apis.is_empty() {
            return None;
        }
        circumstances.pending.append(&mut objects);
        circumstances.capabilities.api_versions.append(&mut apis);
        let outcome = renderer.render(&circumstances).await;
        if let Ok(draft) = outcome.draft {
            return Some(draft);
        }
        (objects, apis) = (outcome.absent, outcome.absent_apis);
    }
}
