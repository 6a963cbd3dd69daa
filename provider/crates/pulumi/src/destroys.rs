//! Tells `destroy --run-program` from an update. Construct is called alike in both, and the engine names neither.
//!
//! In an update the engine checks the children that Construct gives it. In a destroy it checks none, and deletes them.

use davit_release::text;
use tonic::Status;

use crate::failure::failed;
use crate::resource::{Resource, STAGE_TOKEN};

/// Notes that the engine is about to create or update the child.
pub fn note_check(child: &Resource<'_>) {
    child.context.registry().checked.extend(child.child_id());
}

/// Stops counting a release as declared once the engine is seen to destroy it, so that its Deletes take effect.
pub fn note_delete(child: &Resource<'_>) -> Result<(), Status> {
    let Some(release) = child.release() else { return Ok(()) };
    let is_registered = child.step().is_some();
    let mut registry = child.context.registry();
    if registry.is_updating(&release) || !registry.releases.contains_key(&release) {
        return Ok(());
    }
    if is_registered {
        registry.releases.remove(&release);
    } else if child.token == STAGE_TOKEN && matches!(text(&child.inputs.value, "/stage"), "begin" | "done") {
        // A destroy and an update that skips the new name look the same. Either guess could lose the release.
        return Err(failed(format_args!(
            "the program declares release {release} under another name, which this run has skipped. To remove the \
             release, destroy without `--run-program`. To keep it, run `up` on the whole chart"
        )));
    }
    Ok(())
}
