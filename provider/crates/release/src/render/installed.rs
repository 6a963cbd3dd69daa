//! Finds the chart version on which a release that has moved in from Helm stays until the inputs name another.

use davit_plan::model::error::Result;
use davit_plan::model::history::ReleaseHistory;
use davit_plan::model::key::text;
use davit_plan::model::spec::InstalledChart;

use crate::storage::helm;

/// `None` for a release that davit has installed itself, which follows the newest version.
pub fn installed_chart(history: &ReleaseHistory) -> Result<Option<InstalledChart>> {
    if history.deployed().is_none() && history.has_helm_moved() {
        let releases = helm::releases(&history.helm)?;
        // A later revision that has failed may be of a version that has never run.
        let running = releases.iter().rfind(|it| it["info"]["status"] == "deployed").or(releases.last());
        return Ok(running.map(|release| {
            let [name, version] = ["name", "version"].map(|it| text(&release["chart"]["metadata"][it], "").to_owned());
            InstalledChart { name, version, is_moving_in: true }
        }));
    }
    let revision = history.deployed().or(history.attempt()).filter(|_| history.record().is_some_and(|it| it.moved_in));
    Ok(revision.map(|revision| InstalledChart {
        name: revision.chart_name.clone(),
        version: revision.chart_version.clone(),
        is_moving_in: false,
    }))
}
