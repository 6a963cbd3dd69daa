//! Carries out, or refuses, a replacement that the user asks of the engine.
//!
//! The engine sends a Create and, once the chart's run is over, a Delete. The Create alone looks like that of a child
//! which the state has lost, and whose object must stay. So the wish is read from the engine's command line, or from a
//! Create that follows a Diff which asked for no replacement.

use std::sync::LazyLock;

use regex::Regex;
use tonic::Status;

use crate::command_line::engine_arguments;
use crate::context::Step;
use crate::failure::failed;
use crate::proto::DiffResponse;
use crate::resource::Resource;

/// How far the engine has come with a child in this run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Course {
    /// Diff has asked for no replacement.
    Diffed,
    /// davit knows that the child is being replaced.
    Replaced,
    /// It was created as if it were new.
    Created,
}

pub fn note_diff(child: &Resource<'_>, diff: &DiffResponse) {
    if child.checked_step().is_some() {
        let course = if diff.replaces.is_empty() { Course::Diffed } else { Course::Replaced };
        child.context.registry().courses.insert(child.urn.into(), course);
    }
}

/// Whether the child that is being created has to replace its object. Fails for a child that cannot.
pub fn admit_create(child: &Resource<'_>) -> Result<bool, Status> {
    let Some((install, step)) = child.step() else { return Ok(false) };
    let mut registry = child.context.registry();
    let course = registry.courses.entry(child.urn.into()).or_insert(Course::Created);
    let is_deployed = install.run.plan.snapshot.history.deployed().is_some();
    if *course != Course::Diffed && !(is_deployed && is_named(child.urn)) {
        return Ok(false);
    }
    *course = Course::Replaced;
    match step {
        Step::Object { .. } => Ok(true),
        Step::Hook { is_due: true, .. } => Ok(false),
        Step::Hook { .. } => {
            Err(failed("a hook cannot be replaced. To run the hooks again, change the Chart's `trigger`"))
        }
        Step::Kept => Err(failed("this object has left the chart and is only kept, so it cannot be replaced")),
        Step::Begin | Step::Gate { .. } | Step::Done { .. } => Err(whole_chart("a Stage")),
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
    if child.context.registry().courses.get(child.urn) != Some(&Course::Created) {
        return Ok(());
    }
    Err(failed(
        "Pulumi has told davit of this replacement only after the chart's run, so the object was not replaced. Delete it \
         with kubectl and run `pulumi up`, which makes it anew and tidies the state",
    ))
}

fn is_named(urn: &str) -> bool {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| patterns(engine_arguments()));
    PATTERNS.iter().any(|pattern| pattern.is_match(urn))
}

/// The URNs to replace. In them `*` stands for any text without a colon, and `**` for any text.
fn patterns(arguments: &[String]) -> Vec<Regex> {
    const FLAGS: [&str; 2] = ["--replace", "--target-replace"];
    let after_flag = arguments.windows(2).filter(|pair| FLAGS.contains(&&*pair[0])).map(|pair| &*pair[1]);
    let joined = arguments.iter().filter_map(|it| it.split_once('=')).filter(|(flag, _)| FLAGS.contains(flag));
    let pattern = |glob| regex::escape(glob).replace(r"\*\*", ".*").replace(r"\*", "[^:]*");
    let globs = after_flag.chain(joined.map(|(_, glob)| glob));
    globs.filter_map(|glob| Regex::new(&format!("^{}$", pattern(glob))).ok()).collect()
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
