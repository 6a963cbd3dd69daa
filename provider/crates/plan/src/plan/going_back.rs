//! Which revision a rollback by hand brings back.

use crate::model::error::{ErrorKind, Result};
use crate::model::key::ReleaseId;
use crate::model::record::{Record, RevisionRef, Status};

/// The revision that is `wanted`, or else the last good one before the newest attempt. `None` if it is live already.
pub fn target<'a>(
    release: &ReleaseId,
    record: &'a Record,
    wanted: Option<u32>,
    has_helm_moved: bool,
) -> Result<Option<&'a RevisionRef>> {
    let refuse = |problem: String| Err(ErrorKind::Input.error(problem));
    let is_standing = !matches!(record.status, Status::Deleting | Status::Uninstalled);
    let Some(deployed) = record.deployed.as_ref().filter(|_| is_standing) else {
        return refuse(format!("release {release} has no revision to go back to, as davit has none of it deployed"));
    };
    let mut stored: Vec<_> = record.earlier.iter().chain([deployed]).collect();
    stored.sort_by_key(|revision| revision.number);
    let reach = stored.iter().map(|it| it.number.to_string()).collect::<Vec<_>>().join(", ");
    let reach = format!("davit's record holds only revision {reach}");
    let found = match wanted {
        Some(number) => {
            let restored = record.runs.0.iter().rfind(|run| run.revision == number).and_then(|run| run.restores);
            stored.into_iter().find(|it| it.number == restored.unwrap_or(number))
        }
        None if has_helm_moved => {
            return refuse(format!(
                "Helm has changed release {release} since davit did, so name the revision: {reach}"
            ));
        }
        None if record.attempt.is_some() => Some(deployed),
        None => stored.into_iter().rfind(|it| it.number < deployed.number),
    };
    match found {
        Some(found) => Ok((found != deployed || record.status != Status::Deployed || has_helm_moved).then_some(found)),
        None => {
            let wanted = wanted.map_or("an earlier revision".into(), |number| format!("revision {number}"));
            refuse(format!(
                "release {release} cannot go back to {wanted}: {reach}. To go further, run the pipeline with the earlier inputs"
            ))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::runs::Run;

    fn revision(number: u32) -> RevisionRef {
        RevisionRef { number, digest: String::new(), id: number.to_string(), parts: 1 }
    }

    #[test]
    fn the_default_is_the_last_good_revision_and_never_the_one_that_was_left() {
        let mut sound = Record { status: Status::Deployed, ..Record::new(String::new()) };
        (1..=5).for_each(|number| sound.deploy(Some(revision(number))));
        let failed = Record { status: Status::Failed, attempt: Some(revision(6)), ..sound.clone() };
        let mut rolled_back = sound.clone();
        rolled_back.go_back([revision(4), revision(5)]);
        let interrupted = rolled_back.clone();
        rolled_back.status = Status::Deployed;
        rolled_back.runs.begin(Run { revision: 6, restores: Some(4), ..Run::default() });
        let old = Record { earlier: Vec::new(), ..sound.clone() };
        for (record, wanted, has_helm_moved, expected) in [
            (&sound, None, false, "4"),
            (&sound, Some(2), false, "2"),
            (&sound, Some(5), false, "live"),
            (&sound, Some(1), false, "only revision 2, 3, 4, 5."),
            (&sound, None, true, "name the revision"),
            (&sound, Some(5), true, "5"),
            (&failed, None, false, "5"),
            (&failed, Some(6), false, "cannot go back"),
            (&interrupted, None, false, "4"),
            (&rolled_back, None, false, "live"),
            (&rolled_back, Some(6), false, "live"),
            (&rolled_back, Some(5), false, "5"),
            (&old, None, false, "only revision 5."),
        ] {
            match target(&ReleaseId::default(), record, wanted, has_helm_moved) {
                Ok(found) => assert_eq!(found.map_or("live", |it| &it.id), expected, "{wanted:?}"),
                Err(error) => assert!(expected.len() > 4 && error.message.contains(expected), "{error}"),
            }
        }
    }
}
