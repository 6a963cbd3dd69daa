//! Refuses a destroy that would take only part of a release.
//!
//! All that comes later in a release depends on each child, so `destroy --target CHILD --target-dependents` starts with
//! the same calls as a whole destroy. The protocol does not tell the two apart, but the engine's command line does.

use tonic::Status;

use crate::command_line::{engine_arguments, flag_values, urn_pattern};
use crate::failure::failed;
use crate::resource::{CHART_CLASS, Resource, Role, STAGE_TOKEN};

const TARGET: [&str; 2] = ["--target", "-t"];

/// Fails if this Delete is only a consequence of `--target` naming children of charts.
pub fn admit_delete(child: &Resource<'_>) -> Result<(), Status> {
    let Some(release) = child.release() else { return Ok(()) };
    // An update deletes what has left the chart, and the release stays whole.
    if child.context.registry().releases.contains_key(&release) {
        return Ok(());
    }
    let arguments = engine_arguments();
    let reaches_others = matches!(child.role(), Role::Stage) || arguments.iter().any(|it| it == "--target-dependents");
    if reaches_others && targets_only_children(arguments, child.urn) {
        return Err(failed(format_args!(
            "`--target` names part of a chart, and would destroy all that release {release} applies after it. To \
             remove one object, take it out of the chart, or delete it with kubectl. To destroy the release, target \
             the Chart itself with `--target-dependents`"
        )));
    }
    Ok(())
}

/// Whether there are targets, and none can stand for a whole chart as the Chart or its `begin` can.
///
/// A destroy's first Delete is that of `done`, whose URN tells those two, so wildcards are judged there.
fn targets_only_children(arguments: &[String], deleted: &str) -> bool {
    let mut targets = flag_values(arguments, &TARGET).into_iter().peekable();
    let stem = deleted.strip_suffix(":done").filter(|stem| stem.contains(STAGE_TOKEN));
    let wholes = stem.map(|stem| [format!("{stem}:begin"), stem.replacen(&format!("${STAGE_TOKEN}"), "", 1)]);
    let is_child = |target: &str| match target.contains('*') {
        true => wholes.as_ref().is_some_and(|wholes| !wholes.iter().any(|urn| is_match(target, urn))),
        false => target.contains(&format!("{CHART_CLASS}$")) && !target.ends_with(":begin"),
    };
    targets.peek().is_some() && targets.all(is_child)
}

fn is_match(glob: &str, urn: &str) -> bool {
    urn_pattern(glob).is_some_and(|pattern| pattern.is_match(urn))
}

/// Whether the command names the resources that it is for.
pub fn has_targets() -> bool {
    !flag_values(engine_arguments(), &TARGET).is_empty()
}

/// Whether the command may spare any resource, and with it all that the resource depends on.
pub fn has_exclusions() -> bool {
    engine_arguments().iter().any(|argument| argument.starts_with("--exclude") || argument.starts_with("-x"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_target_inside_a_chart_is_partial() {
        for (line, expected) in [
            ("destroy --yes", false),
            ("destroy --target-dependents", false),
            ("destroy --target CHILD --target-dependents", true),
            ("destroy --target=CHILD", true),
            ("destroy -t CHILD -tCHILD", true),
            ("destroy --target CHILD --target urn:pulumi:s::p::davit:index:Chart::web", false),
            ("destroy --target urn:pulumi:s::p::davit:index:Chart$davit:index:Stage::web:begin", false),
            ("destroy --target **davit:index:Chart$**", false),
            ("destroy --target **::web --target-dependents", false),
            ("destroy --target **:ConfigMap::** --target-dependents", true),
            ("destroy --target urn:pulumi:*::*::davit:index:Chart::*", false),
        ] {
            let line = line.replace("CHILD", "urn:pulumi:s::p::davit:index:Chart$davit:core/v1:ConfigMap::web:shop/a");
            let arguments: Vec<_> = line.split(' ').map(Into::into).collect();
            let done = "urn:pulumi:s::p::davit:index:Chart$davit:index:Stage::web:done";
            assert_eq!(targets_only_children(&arguments, done), expected, "{line}");
        }
    }
}
