//! Finds the destroy that a Delete belongs to.
//!
//! Construct is called alike in an update and in `destroy --run-program`, and the engine names neither. In an update the engine checks the children that Construct gives it. In a destroy it checks none, and deletes them.

use std::sync::Arc;

use davit_release::{BEGIN, DONE, Destroy, DestroyOptions, DestroyPlan, ReleaseId, text};
use tonic::Status;

use crate::failure::failed;
use crate::resource::{Resource, STAGE_TOKEN};
use crate::{moves, targets};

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
    } else if child.token == STAGE_TOKEN && matches!(text(&child.inputs.value, "/stage"), BEGIN | DONE) {
        // A destroy and an update that skips the new name look the same. Either guess could lose the release.
        return Err(failed(format_args!(
            "the program declares release {release} under another name, which this run has skipped. To remove the \
             release, destroy without `--run-program`. To keep it, run `up` on the whole chart"
        )));
    }
    Ok(())
}

/// The destroy of `release`, which the first of its Deletes plans. `None` if the release is gone or another's.
pub async fn of(child: &Resource<'_>, release: &ReleaseId) -> Result<Option<Arc<Destroy>>, Status> {
    let (context, report) = (child.context, &child.report);
    let shared = Arc::clone(context.registry().destroys.entry(release.clone()).or_default());
    let plan = async || {
        let options =
            DestroyOptions { is_by_engine: true, may_be_partial: targets::has_exclusions(), ..Default::default() };
        let cluster = context.cluster().await?;
        let reading = DestroyPlan::read(cluster, release, Some(child.owner()), options, report);
        let read = context.stop.run_until_cancelled(reading).await.ok_or_else(|| failed("cancelled"))?;
        let Some(planned) = read.map_err(failed)? else { return Ok(None) };
        moves::admit_uninstall(context, &planned)?;
        Ok(Some(Arc::new(planned.start(cluster, &context.stop, report))))
    };
    shared.get_or_try_init(plan).await.cloned()
}
