//! Who may change a release.

use crate::model::error::{ErrorKind, Result};
use crate::model::ownership::holds_object_of;
use crate::model::record::Status;
use crate::model::snapshot::Snapshot;
use crate::model::spec::{Engine, Spec};

/// Refuses a release that is not `owner`'s to change. A resource that is being created has no owner token yet.
///
/// `chart` is the name of the chart that the run brings. It is empty while that is not known.
pub fn admit(spec: &Spec, snapshot: &Snapshot, chart: &str, owner: Option<&str>) -> Result<()> {
    let Snapshot { release, history, .. } = snapshot;
    let stored_chart = history.revisions().first().map(|revision| revision.chart_name.as_str());
    let other_chart = stored_chart.filter(|stored| *stored != chart && !chart.is_empty());
    let is_live = |owner| holds_object_of(snapshot.live.values().map(|live| &**live), owner);
    // Helm may have installed a release of this name since a destroy left its record.
    let record = history.record().filter(|_| !(history.is_leftover() && history.helm.exists()));
    let refusal = match (record, other_chart) {
        _ if spec.may_adopt() => return Ok(()),
        (Some(_), Some(other)) if history.is_leftover() => format!(
            "a destroy has kept the data of release {release}, which was of the chart {other}. Set `adopt` to take it \
             over, or delete it with: {} --delete-data",
            release.uninstall_command()
        ),
        (Some(record), _) if Some(record.owner.as_str()) == owner => return Ok(()),
        // No state holds the token of an install that failed, so only its chart tells whose it was.
        (Some(record), None) if !record.has_been_live() => return Ok(()),
        (Some(record), Some(other)) if !record.has_been_live() => format!(
            "release {release} is an unfinished install of the chart {other}, which may be another stack's. Set `adopt` \
             to take it over, or remove it with: {}",
            release.uninstall_command()
        ),
        (Some(record), None) if history.is_owner_lost() && owner.is_none() && record.status == Status::Deployed => {
            return Ok(());
        }
        (Some(_), _) => format!(
            "release {release} is deployed and belongs to another resource or stack. If this resource was renamed, \
             give its old name {}. Otherwise set `adopt` to take the release over in place",
            match spec.engine {
                Engine::Pulumi => "under `aliases` (Pulumi 3.217 or later)",
                Engine::Terraform => "in a `moved` block",
            }
        ),
        (None, _) if history.is_in_config_maps || (history.helm.exists() && !history.helm.is_last_by_davit()) => {
            format!("release {release} exists and belongs to Helm. To take it over in place, set `adopt`")
        }
        (None, _) if history.helm.exists() || owner.is_some_and(is_live) => format!(
            "release {release} is live, but davit's record of it is missing, and with it the generated passwords. \
             Restore the record's Secrets, or set `adopt` to rebuild it from what is live"
        ),
        (None, _) => return Ok(()),
    };
    Err(ErrorKind::Ownership.error(refusal))
}
