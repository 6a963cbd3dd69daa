//! The rows in which a record tells of past runs. They are few and short, so that the record stays small.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

const MOST_RUNS: usize = 20;
/// Only the latest failures keep their whole error.
const MOST_REPORTS: usize = 3;
const LONGEST_REPORT: usize = 8 << 10;
const LONGEST_REASON: usize = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    #[default]
    Pending,
    Failed,
    Deployed,
    Superseded,
}

/// One install, upgrade or rollback.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Run {
    pub revision: u32,
    pub status: RunStatus,
    pub started: Timestamp,
    pub chart: String,
    pub chart_version: String,
    pub app_version: String,
    /// For a rollback, the revision that it brings back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restores: Option<u32>,
    /// Whether a person has asked for that rollback.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub by_hand: bool,
    /// What the run was, or in one line why it failed.
    pub reason: String,
    /// The masked error of a failed run, with its logs and events.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub report: String,
}

/// Oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Runs(pub Vec<Run>);

impl Runs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn begin(&mut self, run: Run) {
        self.fail("it was interrupted");
        self.0.push(run);
        // A pipeline that fails over and over does not push out the runs that went well.
        if self.0.len() > MOST_RUNS {
            let is_failed = |run: &Run| run.status == RunStatus::Failed;
            let are_many = self.0.iter().filter(|run| is_failed(run)).count() > MOST_RUNS / 2;
            self.0.remove(self.0.iter().position(is_failed).filter(|_| are_many).unwrap_or(0));
        }
    }

    fn pending(&mut self) -> Option<&mut Run> {
        self.0.last_mut().filter(|run| run.status == RunStatus::Pending)
    }

    /// Ends the run that is under way, if there is one.
    pub fn succeed(&mut self) {
        if self.pending().is_some() {
            let deployed = self.0.iter_mut().filter(|run| run.status == RunStatus::Deployed);
            deployed.for_each(|run| run.status = RunStatus::Superseded);
            self.pending().into_iter().for_each(|run| run.status = RunStatus::Deployed);
        }
    }

    /// Ends the run that is under way, if there is one. `error` holds no secret.
    pub fn fail(&mut self, error: &str) {
        let Some(run) = self.pending() else { return };
        let mut lines = error.lines().map(str::trim);
        // A first line that ends in a colon only introduces a list.
        let first = lines.next().unwrap_or_default();
        let reason =
            lines.next().filter(|_| first.ends_with(':')).map_or(first.into(), |next| format!("{first} {next}"));
        (run.status, run.reason, run.report) =
            (RunStatus::Failed, cut(&reason, LONGEST_REASON), cut(error, LONGEST_REPORT));
        let reports = self.0.iter_mut().rev().filter(|run| !run.report.is_empty());
        reports.skip(MOST_REPORTS).for_each(|run| run.report.clear());
    }

    /// The rollback that a person has asked for, if no upgrade has succeeded since.
    pub fn standing_rollback(&self) -> Option<&Run> {
        let is_news = |run: &&Run| {
            run.by_hand
                || (run.restores.is_none() && run.status != RunStatus::Failed && run.status != RunStatus::Pending)
        };
        self.0.iter().rfind(is_news).filter(|run| run.by_hand)
    }

    /// The highest number that no later revision may have. A failed attempt uses up none.
    pub fn last_number(&self) -> u32 {
        let done = self.0.iter().filter(|run| matches!(run.status, RunStatus::Deployed | RunStatus::Superseded));
        done.map(|run| run.revision).max().unwrap_or_default()
    }
}

fn cut(text: &str, longest: usize) -> String {
    if text.len() <= longest { text.into() } else { format!("{}...", &text[..text.floor_char_boundary(longest)]) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `+` is a success, `-` a failure, `?` a killed run, `r` a rollback by hand and `a` an automatic one.
    fn after(history: &str) -> Runs {
        let mut runs = Runs::default();
        for letter in history.chars() {
            let restores = "ra".contains(letter).then_some(1);
            runs.begin(Run { revision: runs.last_number() + 1, restores, by_hand: letter == 'r', ..Run::default() });
            match letter {
                '-' => runs.fail(&"é no\n".repeat(5000)),
                '?' => {}
                _ => runs.succeed(),
            }
        }
        runs
    }

    #[test]
    fn a_rollback_stands_until_an_upgrade_succeeds() {
        for (history, stands) in [("++r", true), ("++r-?", true), ("++r-a", true), ("++r+", false), ("+-a", false)] {
            assert_eq!(after(history).standing_rollback().is_some(), stands, "{history}");
        }
    }

    #[test]
    fn endless_failures_leave_a_small_record_that_still_has_the_good_runs() {
        let runs = after(&format!("++{}", "-?".repeat(100)));
        assert!(serde_json::to_string(&runs).unwrap().len() < 40 << 10);
        assert_eq!([runs.0[0].status, runs.0[1].status], [RunStatus::Superseded, RunStatus::Deployed]);
        assert_eq!(runs.last_number(), 2);
    }
}
