//! Lays the report out. Each part gets room only if all the more important ones are whole.

use std::collections::HashSet;

use super::entry::Entry;
use super::escape::{cell, clipped, code, html_code, one_line};
use super::model::{Failure, Line, counted};

/// GitHub takes 65,536 characters. This counts bytes, and leaves a pipeline room for a marker and a link.
pub const LARGEST_COMMENT: usize = 65_000;
/// The room that is set aside for saying what was left out.
const LAST_WORDS: usize = 400;

const MOST_FAILURES: usize = 5;
const MOST_IN_CELL: usize = 3;
// These lengths are in characters.
const LONGEST_NAME: usize = 200;
const LONGEST_IN_CELL: usize = 100;
const LONGEST_SENTENCE: usize = 500;
const LONGEST_DETAIL: usize = 2000;

#[derive(Default)]
struct Comment {
    text: String,
    left_out: Vec<String>,
}

pub fn comment(failures: &[Failure], entries: &[Entry], other_changes: usize) -> String {
    let others = counted(other_changes, "resource");
    if failures.is_empty() && entries.is_empty() {
        return match other_changes {
            0 => "davit: no release or object changes.\n".into(),
            _ => format!("davit: no release or object changes. The plan changes {others} of other providers.\n"),
        };
    }
    let mut comment = Comment::default();
    comment.failures(failures);
    if !entries.is_empty() {
        comment.text += &heading(entries);
        comment.dangers(entries);
        comment.table(entries);
        let notes = entries.iter().flat_map(|entry| entry.notes.iter().map(move |note| (entry, note)));
        let notes: Vec<_> = notes.map(|(entry, note)| bullet(entry, &clipped(note, LONGEST_DETAIL))).collect();
        comment.section("\n**Kept, not known yet, or a risk**\n\n", &notes, "note");
        comment.folds(entries);
    }
    if other_changes > 0 {
        comment.text += &format!("\nThe plan also changes {others} of other providers.\n");
    }
    if !comment.left_out.is_empty() {
        let parts = comment.left_out.join(", ");
        comment.text += &format!("\n**Left out to fit a comment:** {parts}. The engine's own output has it all.\n");
    }
    comment.text
}

fn heading(entries: &[Entry]) -> String {
    let releases: HashSet<_> = entries.iter().filter_map(|entry| entry.name.as_ref()).collect();
    let subjects = match (releases.len(), entries.iter().any(|entry| entry.name.is_none())) {
        (0, _) => "single objects".into(),
        (count, false) => counted(count, "release"),
        (count, true) => format!("{} and single objects", counted(count, "release")),
    };
    format!("### davit: changes to {subjects}\n")
}

fn name(entry: &Entry, as_code: fn(&str) -> String) -> String {
    entry.name.as_ref().map_or_else(|| "Single objects".into(), |name| as_code(&clipped(name, LONGEST_NAME)))
}

fn bullet(entry: &Entry, text: &str) -> String {
    format!("- {}: {}\n", name(entry, code), code(text))
}

impl Comment {
    fn room(&self) -> usize {
        if self.left_out.is_empty() { (LARGEST_COMMENT - LAST_WORDS).saturating_sub(self.text.len()) } else { 0 }
    }

    /// Adds `head` and as many rows as there is room for.
    fn section(&mut self, head: &str, rows: &[String], noun: &str) {
        let shown = fitting(rows, self.room().saturating_sub(head.len()));
        if shown > 0 {
            self.text += head;
            self.text.extend(rows[..shown].iter().map(String::as_str));
        }
        self.left_out.extend((shown < rows.len()).then(|| counted(rows.len() - shown, noun)));
    }

    /// The errors are few and short enough to leave most of the room to the dangers.
    fn failures(&mut self, failures: &[Failure]) {
        if failures.is_empty() {
            return;
        }
        self.text += "### The preview failed\n\nThis report is incomplete. The job's log has the errors in full.\n\n";
        let mut seen = HashSet::new();
        let mut named: Vec<_> = failures.iter().filter(|it| !it.resource.is_empty() && seen.insert(*it)).collect();
        named.sort_by_key(|failure| failure.message.is_empty());
        for Failure { resource, message } in named.iter().take(MOST_FAILURES) {
            let message = message.split_whitespace().collect::<Vec<_>>().join(" ");
            let message =
                if message.is_empty() { "see the log".into() } else { code(&clipped(&message, LONGEST_SENTENCE)) };
            self.text += &format!("- {}: {message}\n", code(&clipped(resource, LONGEST_NAME)));
        }
        if named.len() > MOST_FAILURES {
            self.text += &format!("- and {} more\n", named.len() - MOST_FAILURES);
        }
        self.text += if named.is_empty() { "" } else { "\n" };
    }

    fn dangers(&mut self, entries: &[Entry]) {
        const HEAD: &str = "\n**⚠️ Dangers**\n\n";
        let mut dangers: Vec<_> =
            entries.iter().flat_map(|entry| entry.dangers.iter().map(move |it| (entry, it))).collect();
        dangers.sort_by_key(|(_, (danger, _))| *danger);
        let rows =
            |most| dangers.iter().map(|(entry, (_, text))| bullet(entry, &clipped(text, most))).collect::<Vec<_>>();
        let whole = rows(usize::MAX);
        if fitting(&whole, self.room().saturating_sub(HEAD.len())) == whole.len() {
            return self.section(HEAD, &whole, "danger");
        }
        // One very long danger must not crowd out the others.
        let short = rows(LONGEST_SENTENCE);
        self.section(HEAD, &short, "danger");
        self.left_out.extend((short != whole).then(|| "the ends of long dangers".into()));
    }

    fn table(&mut self, entries: &[Entry]) {
        const TITLES: [&str; 6] = ["Release", "Change", "Chart", "Images", "Restarts", "Hooks"];
        let cells = entries.iter().map(|entry| {
            let chart = cell(&clipped(&entry.chart, LONGEST_IN_CELL));
            [
                name(entry, cell),
                action(&entry.action),
                chart,
                list(&entry.images),
                list(&entry.restarts),
                list(&entry.hooks),
            ]
        });
        let cells: Vec<_> = cells.collect();
        let used: Vec<_> = (0..TITLES.len()).filter(|at| cells.iter().any(|row| !row[*at].is_empty())).collect();
        let row = |cells: &[String; 6]| used.iter().map(|at| format!("| {} ", cells[*at])).collect::<String>() + "|\n";
        let head = format!("\n{}{}|\n", row(&TITLES.map(String::from)), "|---".repeat(used.len()));
        self.section(&head, &cells.iter().map(row).collect::<Vec<_>>(), "table row");
    }

    /// The folds share the room evenly, and a small one hands on what it does not need.
    fn folds(&mut self, entries: &[Entry]) {
        let entries = entries.iter().filter(|entry| !entry.details.is_empty());
        let mut folds: Vec<_> =
            entries.map(|entry| (entry, entry.details.iter().map(detail).collect::<Vec<_>>())).enumerate().collect();
        folds.sort_by_cached_key(|(_, (_, rows))| rows.iter().map(String::len).sum::<usize>());
        let (mut room, mut texts, mut left_out) = (self.room().saturating_sub(1), vec![String::new(); folds.len()], 0);
        for (done, (place, (entry, rows))) in folds.iter().enumerate() {
            let (text, shown) = fold(entry, rows, room / (folds.len() - done));
            room -= text.len();
            left_out += rows.len() - shown;
            texts[*place] = text;
        }
        if texts.iter().any(|text| !text.is_empty()) {
            self.text += &format!("\n{}", texts.concat());
        }
        self.left_out.extend((left_out > 0).then(|| counted(left_out, "detail")));
    }
}

/// How many of the first rows fit into `room` bytes.
fn fitting(rows: &[String], mut room: usize) -> usize {
    rows.iter().take_while(|row| room.checked_sub(row.len()).inspect(|left| room = *left).is_some()).count()
}

/// davit's own words need no code span. Anything else in their place gets one.
fn action(text: &str) -> String {
    let text = clipped(text, LONGEST_IN_CELL);
    let is_plain = text.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | ' ' | ','));
    if is_plain { text } else { cell(&text) }
}

fn list(items: &[String]) -> String {
    let shown = items.iter().take(MOST_IN_CELL).map(|item| cell(&clipped(item, LONGEST_IN_CELL)));
    let more = (items.len() > MOST_IN_CELL).then(|| format!("and {} more", items.len() - MOST_IN_CELL));
    shown.chain(more).collect::<Vec<_>>().join("<br>")
}

/// No row can close the fence around it, since each starts with a mark or with four spaces.
fn detail(line: &Line) -> String {
    let row = |start: &str, text: &str| format!("{start} {}\n", one_line(&clipped(text, LONGEST_DETAIL)));
    let continuation = line.continuation.iter().map(|text| row("     ", text));
    [row(&line.mark.to_string(), &line.text)].into_iter().chain(continuation).collect()
}

/// A fold of at most `room` bytes, and how many of the rows it holds.
fn fold(entry: &Entry, rows: &[String], room: usize) -> (String, usize) {
    const END: &str = "```\n\n</details>\n";
    let colon = if entry.counts.is_empty() { "" } else { ": " };
    let start = format!("<details><summary>{}{colon}{}</summary>\n\n```diff\n", name(entry, html_code), entry.counts);
    let room = room.saturating_sub(start.len() + END.len());
    let rest = |count| format!("# and {count} more, left out\n");
    let (shown, rest) = match fitting(rows, room) {
        all if all == rows.len() => (all, String::new()),
        _ => {
            let shown = fitting(rows, room.saturating_sub(rest(rows.len()).len()));
            (shown, rest(rows.len() - shown))
        }
    };
    (if shown == 0 { String::new() } else { format!("{start}{}{rest}{END}", rows[..shown].concat()) }, shown)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::report::entry::Danger;

    fn entry(text: &str, dangers: usize, details: usize) -> Entry {
        let line = Line { continuation: vec![text.into()], ..Line::new('~', text) };
        Entry {
            name: Some(text.into()),
            action: text.into(),
            chart: text.into(),
            images: vec![text.into(); 4],
            dangers: vec![(Danger::Deletion, format!("DANGER{text}END")); dangers],
            notes: vec![text.into()],
            details: vec![line; details],
            ..Entry::default()
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]

        #[test]
        fn any_report_fits_and_cuts_its_dangers_last(
            shapes in vec(("[a`|<&\n😀]{1,6}", prop_oneof![8 => 1..30usize, 1 => 1..4000usize], 0..4usize, 0..40usize), 1..40),
            failures in 0..8usize,
        ) {
            let entries: Vec<_> =
                shapes.iter().map(|(text, times, dangers, details)| entry(&text.repeat(*times), *dangers, *details)).collect();
            let failure = |at| Failure { resource: format!("{at}{}", "😀".repeat(300)), message: "😀".repeat(900) };
            let text = comment(&(0..failures).map(failure).collect::<Vec<_>>(), &entries, 3);
            prop_assert!(text.len() <= LARGEST_COMMENT);
            let rows = |start: &str| text.lines().filter(|row| row.starts_with(start)).count();
            if text.matches("END").count() < entries.iter().map(|entry| entry.dangers.len()).sum() {
                prop_assert_eq!((rows("|"), rows("<details>"), rows("**Left out")), (0, 0, 1));
            }
            if rows("~ ") < entries.iter().map(|entry| entry.details.len()).sum() {
                prop_assert_eq!(rows("**Left out"), 1);
            }
            prop_assert_eq!((rows("```"), rows("</details>")), (2 * rows("<details>"), rows("<details>")));
        }
    }

    #[test]
    fn a_large_release_leaves_a_small_one_its_details() {
        let text = comment(&[], &[entry("large", 0, 50_000), entry("small", 0, 3)], 0);
        assert_eq!(text.matches("~ small").count(), 3);
        assert!(text.len() > LARGEST_COMMENT - 2 * LAST_WORDS && text.contains("more, left out"));
    }
}
