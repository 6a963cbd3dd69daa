//! Finds what a plan cannot promise, because the cluster or the inputs may change before the plan is made again.

use std::collections::{HashMap, HashSet};

use davit_marks::Marks;

use crate::render::lookups::Query;
use crate::render::renderer::{Render, RenderContext, Renderer};
use davit_plan::model::history::ReleaseHistory;
use davit_plan::model::key::Key;
use davit_plan::model::kinds::is_add_on;
use davit_plan::model::object::Object;
use davit_plan::model::revision::Revision;

#[derive(Default)]
pub struct PlanUnknowns {
    /// Why the apply may render a different list of objects than the plan.
    pub reason: Option<String>,
    /// Objects whose content may differ between the plan and the apply.
    pub objects: HashSet<Key>,
    /// Whether there may be no new revision after all.
    pub revision: bool,
}

pub async fn find(renderer: &Renderer<'_>, history: &ReleaseHistory, draft: &Render) -> PlanUnknowns {
    let revision = &draft.revision;
    let is_unsure = |object: &&Object| object.manifest.within("").has(Marks::UNKNOWN | Marks::VOLATILE);
    let mut unknowns = PlanUnknowns {
        reason: reason(renderer, draft).await,
        objects: revision.objects.iter().filter(is_unsure).map(|object| object.key.clone()).collect(),
        revision: renderer.spec.has_unknowns() && history.stored.is_some(),
    };
    // Once known, the inputs may be those of the current revision, which is then replayed.
    if let Some((current, _)) = history.current().filter(|_| unknowns.revision && unknowns.reason.is_none()) {
        match renderer.render(&RenderContext::of(current)).await.draft {
            Ok(replay) if keys(&replay.revision) == keys(revision) => {
                let replayed: HashMap<_, _> =
                    replay.revision.objects.iter().map(|object| (&object.key, &object.manifest.value)).collect();
                let differing =
                    revision.objects.iter().filter(|object| replayed.get(&object.key) != Some(&&object.manifest.value));
                unknowns.objects.extend(differing.map(|object| object.key.clone()));
            }
            _ => unknowns.reason = Some("an input is not known yet".into()),
        }
    }
    unknowns
}

fn keys(revision: &Revision) -> HashSet<&Key> {
    revision.objects_and_hooks().map(|object| &object.key).collect()
}

async fn reason(renderer: &Renderer<'_>, draft: &Render) -> Option<String> {
    let revision = &draft.revision;
    if draft.is_shape_unknown {
        let names = renderer.spec.unknown_names();
        let subject = if names.is_empty() { "something".into() } else { names.join(", ") };
        return Some(format!("what is not known yet decides which objects there are: {subject}"));
    }
    if let Some(kind) = draft.undefined_kinds.first() {
        return Some(format!("the cluster does not define the kind {kind} yet"));
    }
    let is_listed = |key: &Key| renderer.record.is_some_and(|record| record.inventory.contains_key(key));
    let has_new_name = |object: &&Object| {
        let marks = object.identity_marks();
        marks.has(Marks::VOLATILE) || (marks.has(Marks::HIDDEN) && !is_listed(&object.key))
    };
    if let Some(object) = revision.objects_and_hooks().find(has_new_name) {
        return Some(format!("{} makes up the name of a {}", object.source, object.key.kind));
    }

    let mut apis: Vec<_> = draft.absent_apis.iter().filter(|api| is_add_on(api)).cloned().collect();
    let own = keys(revision);
    let is_own = |key: &Key| own.contains(key) || own.contains(&Key { namespace: String::new(), ..key.clone() });
    let may_grow = |(id, answer): (&String, &davit_marks::Marked)| {
        Query::from_id(id).filter(|query| !is_own(&query.key) && answer.value["metadata"].get("name").is_none())
    };
    let mut later = RenderContext {
        pending: revision.lookups.iter().filter_map(may_grow).collect(),
        ..RenderContext::of(revision)
    };
    if apis.is_empty() && later.pending.is_empty() {
        return None;
    }
    // One render with all of these APIs and objects present shows whether they change the result. It is repeated if the
    // chart then asks for further APIs.
    let named: Vec<_> = apis.iter().cloned().chain(later.pending.iter().map(|query| query.key.title())).collect();
    loop {
        later.capabilities.api_versions.append(&mut apis);
        match renderer.render(&later).await.draft {
            Ok(other)
                if other.revision.digest == revision.digest
                    && (!other.is_shape_unknown || other.only_emptiness_decided) =>
            {
                let is_new = |api: &String| is_add_on(api) && !later.capabilities.api_versions.contains(api);
                apis = other.absent_apis.into_iter().filter(is_new).collect();
            }
            _ => return Some(format!("the chart looks for what another resource may yet add: {}", named.join(", "))),
        }
        if apis.is_empty() {
            return None;
        }
    }
}
