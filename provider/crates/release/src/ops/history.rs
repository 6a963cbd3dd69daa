//! The revisions and failed attempts of a release, from davit's record and from Helm's.

use davit_cluster::Cluster;
use davit_plan::model::error::Result;
use davit_plan::model::key::{ReleaseId, text};
use davit_plan::model::record::{Record, Status};
use davit_plan::model::runs::{Run, RunStatus};
use serde::Serialize;
use serde_json::Value;

use crate::storage::helm;
use crate::storage::store::read_head;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HistoryRow {
    #[serde(flatten)]
    pub run: Run,
    /// Whether `davit rollback` can bring it back.
    pub can_restore: bool,
}

/// Oldest first. `None` if davit has no record of the release.
pub async fn read_history(cluster: &Cluster, release: &ReleaseId) -> Result<Option<Vec<HistoryRow>>> {
    let (head, helms) = tokio::try_join!(read_head(cluster, release), helm::read_all(cluster, release))?;
    Ok(head.map(|head| rows(&head.record, &helms)))
}

fn rows(record: &Record, helms: &[Value]) -> Vec<HistoryRow> {
    let mut runs = record.runs.0.clone();
    // Helm's records tell of its own runs, and of those before davit noted any.
    let unfinished = if record.status == Status::Pending { RunStatus::Pending } else { RunStatus::Failed };
    let attempt = record.attempt.as_ref().filter(|_| record.status != Status::Uninstalled);
    let stored = [(record.deployed.as_ref(), RunStatus::Deployed), (attempt, unfinished)].into_iter();
    let stored = stored.filter_map(|(place, status)| Some(Run { revision: place?.number, status, ..Run::default() }));
    for run in helms.iter().map(run_of).chain(stored) {
        let is_known = |own: &Run| own.revision == run.revision && (is_done(own) || !is_done(&run));
        runs.extend((!runs.iter().any(is_known)).then_some(run));
    }
    runs.sort_by_key(|run| run.revision);
    let live = runs.iter().rposition(is_done);
    let row = |(index, mut run): (usize, Run)| {
        let number = run.restores.unwrap_or(run.revision);
        let can_restore = is_done(&run) && record.earlier.iter().chain(&record.deployed).any(|it| it.number == number);
        if is_done(&run) {
            run.status = if Some(index) == live { RunStatus::Deployed } else { RunStatus::Superseded };
        }
        HistoryRow { run, can_restore }
    };
    runs.into_iter().enumerate().map(row).collect()
}

fn is_done(run: &Run) -> bool {
    matches!(run.status, RunStatus::Deployed | RunStatus::Superseded)
}

fn run_of(helms: &Value) -> Run {
    let (status, restores) = (text(helms, "/info/status"), helm::restored_by(helms));
    let status = match status {
        "failed" => RunStatus::Failed,
        _ if status.starts_with("pending") => RunStatus::Pending,
        _ => RunStatus::Superseded,
    };
    Run {
        revision: helm::number_of(helms),
        status,
        started: text(helms, "/info/last_deployed").parse().unwrap_or_default(),
        chart: text(helms, "/chart/metadata/name").into(),
        chart_version: text(helms, "/chart/metadata/version").into(),
        app_version: text(helms, "/chart/metadata/appVersion").into(),
        restores,
        // Helm's description of a failure may quote a secret.
        reason: restores.map_or("see `helm history`".into(), |number| format!("rollback to {number}")),
        ..Run::default()
    }
}

#[cfg(test)]
mod tests {
    use davit_plan::model::record::RevisionRef;
    use serde_json::json;

    use super::*;

    #[test]
    fn helms_runs_fill_in_what_the_record_lacks() {
        let mut record = Record { status: Status::Deployed, ..Record::new(String::new()) };
        for error in [Some("no"), None] {
            record.runs.begin(Run { revision: 2, ..Run::default() });
            error.into_iter().for_each(|error| record.runs.fail(error));
            record.runs.succeed();
        }
        record.deploy(Some(RevisionRef { number: 2, digest: String::new(), id: String::new(), parts: 1 }));
        let helms = [(3, "Rollback to 1"), (1, "Install complete"), (2, "Upgrade complete")]
            .map(|(number, text)| json!({"version": number, "info": {"status": "superseded", "description": text}}));
        let found: Vec<_> =
            rows(&record, &helms).into_iter().map(|it| (it.run.revision, it.run.status, it.can_restore)).collect();
        use RunStatus::*;
        assert_eq!(found, [(1, Superseded, false), (2, Failed, false), (2, Superseded, true), (3, Deployed, false)]);
    }
}
