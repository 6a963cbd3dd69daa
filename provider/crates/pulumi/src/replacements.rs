//! Carries out, or refuses, a replacement that the user asks of the engine.
//!
//! The engine sends a Create and, once the chart's run is over, a Delete. The Create alone looks like that of a child
//! which the state has lost, and whose object must stay. So the wish is read from the engine's command line, or from a
//! Create that follows a Diff which asked for no replacement.

use std::sync::LazyLock;

use davit_release::Op;
use regex::Regex;
use tonic::Status;

use crate::command_line::{engine_arguments, flag_values, urn_pattern};
use crate::context::LastCall;
use crate::failure::failed;
use crate::proto::DiffResponse;
use crate::resource::Resource;

pub fn note_diff(child: &Resource<'_>, diff: &DiffResponse) {
    if child.checked_step().is_some() {
        let call = if diff.replaces.is_empty() { LastCall::Diffed } else { LastCall::Replaced };
        child.context.registry().last_calls.insert(child.urn.into(), call);
    }
}

/// Whether the child that is being created has to replace its object. Fails for a child that cannot.
pub fn admit_create(child: &Resource<'_>) -> Result<bool, Status> {
    let Some(planned) = child.step() else { return Ok(false) };
    let (mut registry, plan) = (child.context.registry(), &planned.install.deploy.plan);
    let call = registry.last_calls.entry(child.urn.into()).or_insert(LastCall::Created);
    if *call != LastCall::Diffed && !(plan.snapshot.history.deployed().is_some() && is_named(child.urn)) {
        return Ok(false);
    }
    *call = LastCall::Replaced;
    match planned.op() {
        Some(Op::Apply { .. }) => Ok(true),
        Some(Op::Hook(turn)) if plan.hooks[turn].is_due => Ok(false),
        Some(Op::Hook(_)) => {
            Err(failed("a hook cannot be replaced. To run the hooks again, change the Chart's `trigger`"))
        }
        Some(_) => Err(whole_chart("a Stage")),
        None => Err(failed("this object has left the chart and is only kept, so it cannot be replaced")),
    }
}

/// Fails if the command line asks to replace the Chart itself, which to the engine is an empty shell.
pub fn admit_chart(urn: &str) -> Result<(), Status> {
    if is_named(urn) { Err(whole_chart("a Chart")) } else { Ok(()) }
}

fn whole_chart(what: &str) -> Status {
    failed(format_args!(
        "{what} cannot be replaced. Name single objects with `--replace`, or change the Chart's `trigger` to start a \
         revision and run its hooks"
    ))
}

/// Fails if only this Delete shows that the Create before it was meant as a replacement.
pub fn admit_delete(child: &Resource<'_>) -> Result<(), Status> {
    if child.context.registry().last_calls.get(child.urn) != Some(&LastCall::Created) {
        return Ok(());
    }
    Err(failed(
        "Pulumi has told davit of this replacement only after the chart's run, so the object was not replaced. Delete it \
         with kubectl and run `pulumi up`, which makes it anew and tidies the state",
    ))
}

/// Whether the command line asks to replace the resource.
pub fn is_named(urn: &str) -> bool {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| patterns(engine_arguments()));
    PATTERNS.iter().any(|pattern| pattern.is_match(urn))
}

fn patterns(arguments: &[String]) -> Vec<Regex> {
    flag_values(arguments, &["--replace", "--target-replace"]).into_iter().filter_map(urn_pattern).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_line_names_what_is_to_be_replaced() {
        let urn = "urn:pulumi:s::p::davit:index:Chart$davit:apps/v1:Deployment::web:shop/app";
        for (line, expected) in [
            ("up --yes", false),
            ("up --target URN", false),
            ("up --replace URN", true),
            ("up --replace=URN", true),
            ("up --replace other --target-replace URN", true),
            ("up --replace URN2", false),
            ("up --replace **:Deployment::web:*", true),
            ("up --replace *:Deployment::web:*", false),
            ("up --replace **shop.app", false),
        ] {
            let arguments: Vec<_> = line.replace("URN", urn).split(' ').map(Into::into).collect();
            assert_eq!(patterns(&arguments).iter().any(|pattern| pattern.is_match(urn)), expected, "{line}");
        }
    }
}
