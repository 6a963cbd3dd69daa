//! Says what a Chart's options do not do, and what its preview cannot show or promise.

use davit_marks::Marks;
use davit_release::{Action, Input, Object, PreparedPlan, Report, Revision};
use prost_types::value::Kind;

use crate::command_line::{engine_arguments, flag_values};
use crate::fresh::Fresh;
use crate::proto::ConstructRequest;

pub fn of_options(request: &ConstructRequest, report: &Report) {
    if request.custom_timeouts.as_ref().is_some_and(|timeouts| *timeouts != Default::default()) {
        report.warning("`customTimeouts` has no effect on a Chart. Set its input `timeout`, in seconds");
    }
    let trigger = request.replacement_trigger.as_ref().and_then(|trigger| trigger.kind.as_ref());
    let has_trigger = trigger.is_some_and(|kind| !matches!(kind, Kind::NullValue(_)));
    for (option, is_set) in [("replacementTrigger", has_trigger), ("replaceWith", !request.replace_with.is_empty())] {
        if is_set {
            report.warning(format!(
                "`{option}` has no effect on a Chart, which is never replaced as a whole. To start a revision and run \
                 its hooks, change its input `trigger`"
            ));
        }
    }
}

pub fn of_preview(plan: &PreparedPlan, report: &Report) {
    let report = plan.scrubber.report(report);
    let lines = [blindness(plan), secret_names(plan), saves_plan().then(|| unsteady_names(plan)).flatten()];
    lines.into_iter().flatten().for_each(|line| report.warning(line));
    let has_exports = |is_secret| plan.exports.iter().any(|export| export.is_secret == is_secret);
    if plan.action == Action::Install && has_exports(true) && has_exports(false) {
        report.info(
            "`exported` holds a secret, and Pulumi's SDKs then treat all of that output as one. To show another of its \
             fields, pass the field to `unsecret`",
        );
    }
}

/// Whether this preview writes an update plan.
pub fn saves_plan() -> bool {
    !flag_values(engine_arguments(), &["--save-plan"]).is_empty()
}

fn blindness(plan: &PreparedPlan) -> Option<String> {
    if !plan.is_shape_unknown {
        return None;
    }
    let spec = &plan.spec;
    let mut names = spec.unknown_names();
    // The keys of a secret map are as secret as its values.
    for (input, _) in Input::VALUES.iter().zip(&spec.values).filter(|(_, values)| values.at("").has(Marks::SECRET)) {
        let inner = names.iter_mut().filter(|name| name.starts_with(&format!("`{input}.")));
        inner.for_each(|name| *name = format!("a part of `{input}`"));
    }
    names.dedup();
    let cause = if names.is_empty() { "something that the chart needs".into() } else { names.join(", ") };
    let advice = match Input::VALUES.into_iter().any(|input| spec.is_unknown(input)) {
        true => {
            ". One unknown makes all of an Output unknown, and all of `sensitiveValues`. To see the other changes, \
             put that Output, as a secret if need be, at its own place inside a plain `values`"
        }
        false => "",
    };
    Some(format!(
        "this preview is incomplete, and the update may create, change or delete any of the chart's objects. Not known \
         yet: {cause}{advice}"
    ))
}

fn is_named_by_digest(plan: &PreparedPlan, object: &Object) -> bool {
    object.public_key(plan.digest_key()) != object.key
}

fn secret_names(plan: &PreparedPlan) -> Option<String> {
    let is_all_secret = plan.spec.values.first().is_some_and(|values| values.at("").has(Marks::SECRET));
    let has_digests = plan.revision.objects_and_hooks().any(|object| is_named_by_digest(plan, object));
    (is_all_secret && has_digests && plan.writes()).then(|| {
        "all of `values` is secret, so the names that come from it show as `secret-` and a digest. Make only the \
         secret itself a secret Output, inside a plain `values`"
            .into()
    })
}

/// An update plan knows each child by its name, which no provider can leave unknown.
fn unsteady_names(plan: &PreparedPlan) -> Option<String> {
    // Until there is a record, each run has its own key for digests.
    let is_first = plan.snapshot.record().is_none();
    // The deployed random name of a Job or a Pod is the seed of its next one.
    let deployed = plan
        .snapshot
        .history
        .deployed()
        .filter(|it| it.regenerate == plan.revision.regenerate || !plan.spec.regenerated.is_empty());
    let has_seed = |object: &Object| {
        let mut earlier = deployed.into_iter().flat_map(Revision::objects_and_hooks);
        earlier.any(|it| it.source == object.source && it.key.runs() && it.identity_marks().has(Marks::GENERATED))
    };
    let is_unsteady = |object: &&Object| {
        let is_drawn = Fresh::of(&object.manifest, &plan.revision, plan.snapshot.live(&object.key)).has_identity();
        let is_seeded = object.key.runs() && has_seed(object) && !object.identity_marks().has(Marks::VOLATILE);
        (is_first && is_named_by_digest(plan, object)) || (is_drawn && !is_seeded)
    };
    let mut objects = plan.revision.sent_objects().chain(plan.due_hooks().map(|turn| plan.hook_object(turn)));
    let object = objects.find(is_unsteady).filter(|_| plan.writes())?;
    Some(format!(
        "`up --plan` will refuse this plan, since the child for a {} of {} gets another name in each run. Run this \
         update without the plan",
        object.key.kind, object.source
    ))
}
