//! A status as text.

use davit_release::{Error, ObjectStatus, ReleaseId, ReleaseStatus, Statuses};

const BY_HELM: &str = "Helm has made this revision, and davit's next run replaces it";

/// All that is known of one release.
pub fn page(status: &ReleaseStatus) -> String {
    let release = &status.release;
    let facts = [
        ("NAME", Some(release.name.clone())),
        ("NAMESPACE", Some(release.namespace.clone())),
        ("STATUS", Some(release.status.into())),
        ("REVISION", release.revision.map(|number| number.to_string())),
        ("ATTEMPTED REVISION", release.attempted_revision.map(|number| number.to_string())),
        ("CHART", Some(format!("{} {}", release.chart, release.chart_version))),
        ("LOCKED BY", status.locked_by.clone()),
        ("NOTE", note(status).map(String::from)),
    ];
    let facts = facts.into_iter().filter_map(|(label, fact)| Some(format!("{label}: {}", fact?)));
    let rows = table(status.hooks.iter().chain(&status.objects).collect());
    facts.chain([String::new()]).chain(rows).collect::<Vec<_>>().join("\n")
}

/// A line for each release, and below it what needs attention.
pub fn overview(statuses: &Statuses) -> String {
    let mut lines = Vec::new();
    for (release, status) in statuses {
        let status = match status {
            Ok(status) => status,
            Err(error) => {
                lines.push(unreadable(release, error));
                continue;
            }
        };
        let fine = status.objects.iter().filter(|row| row.is_fine()).count();
        lines.push(format!("{}; objects in order: {fine} of {}", headline(status), status.objects.len()));
        let lock = status.locked_by.iter().map(|holder| format!("locked by {holder}"));
        let rows = table(status.hooks.iter().chain(&status.objects).filter(|row| !row.is_fine()).collect());
        lines.extend(lock.chain(note(status).map(String::from)).chain(rows).map(|line| format!("  {line}")));
    }
    lines.join("\n")
}

pub fn headline(status: &ReleaseStatus) -> String {
    let release = &status.release;
    let opening = format!("release {} is {}", release.id(), release.status);
    let chart = format!("{} {}", release.chart, release.chart_version);
    match (release.attempted_revision, release.revision) {
        (Some(failed), Some(number)) if release.status == "deployed" => {
            format!("{opening}: revision {number}, {chart}, as revision {failed} was rolled back")
        }
        (Some(number), _) | (None, Some(number)) => format!("{opening}: revision {number}, {chart}"),
        (None, None) => opening,
    }
}

pub fn unreadable(release: &ReleaseId, error: &Error) -> String {
    format!("release {release} is unreadable: {error}")
}

fn note(status: &ReleaseStatus) -> Option<&'static str> {
    match status.locked_by {
        _ if status.release.by_helm => Some(BY_HELM),
        None if status.is_unfinished && status.renewal.is_some() => Some(STOPPED),
        _ => None,
    }
}

pub const STOPPED: &str = "the run has stopped without finishing; the next one resumes it";

fn table(rows: Vec<&ObjectStatus>) -> Vec<String> {
    let width = rows.iter().map(|row| row.title().len()).max().unwrap_or_default();
    let mut lines = Vec::new();
    for row in rows {
        lines.push(format!("{:width$}  {}", row.title(), row.condition()));
        lines.extend(row.details.iter().map(|line| format!("  {line}")));
    }
    lines
}
