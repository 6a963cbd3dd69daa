//! Holds `pulumi up` to the chart that its own preview showed.
//!
//! The engine starts the provider once for the preview and again for the update, and passes nothing from one to the
//! other. In between, a version range or a git branch may move. So the preview leaves the chart's digest in a file that
//! only the provider of the same engine process looks for.

use std::io::Write;
use std::path::Path;

use davit_release::{PreparedPlan, Report, chart_digest, digest};
use tonic::Status;

use crate::command_line::engine_arguments;
use crate::failure::failed;

/// Notes the chart in a preview, and fails in an update that has fetched another.
pub async fn pin_chart(urn: &str, plan: &PreparedPlan, is_preview: bool, report: &Report) -> Result<(), Status> {
    let inputs = &plan.spec.inputs;
    // Local files are part of the program, which Pulumi runs anew and which may write them itself.
    let is_fetched = inputs.repository.is_some() || !Path::new(&inputs.chart).exists();
    let is_up = engine_arguments().iter().any(|word| matches!(&**word, "up" | "update"));
    let Some(engine) = davit_os::parent_identity().filter(|_| is_fetched && is_up) else { return Ok(()) };
    let Some(chart) = chart_digest(&plan.spec, Some(plan), report).await.map_err(failed)? else { return Ok(()) };
    let name =
        format!("davit-preview-{}", digest::plain(&(engine, urn, &inputs.chart, &inputs.version, &inputs.repository)));
    let (path, current) = (std::env::temp_dir().join(&name), chart.secret.unwrap_or(chart.public));
    if is_preview {
        // The builder makes a file that only this user can read, and follows no link.
        let file = tempfile::Builder::new().prefix(&name).rand_bytes(0).disable_cleanup(true).tempfile();
        if let Err(error) = file.and_then(|mut file| file.write_all(current.as_bytes())) {
            report.warning(format!("the update cannot be held to this preview's chart: {error}"));
        }
        return Ok(());
    }
    let Ok(shown) = std::fs::read_to_string(&path) else { return Ok(()) };
    // No other run has this name, so a file that stays does no harm.
    let _ = std::fs::remove_file(&path);
    if shown == current {
        return Ok(());
    }
    Err(failed(format_args!(
        "the chart of release {} has changed at its source since the preview, and is now {} {}. Nothing of it was \
         applied; run `up` again",
        plan.release, plan.revision.chart_name, plan.revision.chart_version
    )))
}
