//! Chooses the lines of a log that an error shows: its end, and the line above that which names the cause.

const LAST_LINES: usize = 15;
/// How programs open the report of a crash, and then how they report any error.
const SIGNS: [&[&str]; 2] = [
    &["panic:", "panicked at", "fatal", "exception in thread", "unhandled", "uncaught", "segmentation fault", "emerg"],
    &["exception", "error", "critical"],
];

pub(crate) fn names_error(line: &str) -> bool {
    let lower = line.to_lowercase();
    SIGNS.into_iter().flatten().any(|sign| lower.contains(sign))
}

/// `lines` must have been scrubbed, since a secret of several lines is not found in a part of them.
pub(crate) fn excerpt(mut lines: Vec<String>) -> Vec<String> {
    let last = lines.split_off(lines.len().saturating_sub(LAST_LINES));
    let first_with = |signs: &[&str]| {
        // Frames are indented, and often hold such words too.
        let names_cause = |line: &String| {
            let lower = line.to_lowercase();
            !line.starts_with([' ', '\t']) && signs.iter().any(|sign| lower.contains(sign))
        };
        lines.iter().chain(&last).position(names_cause)
    };
    let Some(cause) = SIGNS.into_iter().find_map(first_with).filter(|at| *at < lines.len()) else { return last };
    // Rust gives the message on the line after the place, and Java the root cause last.
    let next = Some(cause + 1).filter(|at| lines[cause].ends_with(':') && *at < lines.len());
    let root = lines.iter().rposition(|line| line.starts_with("Caused by")).filter(|at| *at > next.unwrap_or(cause));
    let chosen: Vec<_> = [cause].into_iter().chain(next).chain(root).collect();
    let gap = (chosen.len() < lines.len() - cause).then(|| "...".to_owned());
    chosen.into_iter().map(|at| lines[at].clone()).chain(gap).chain(last).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_above_a_long_trace_is_shown() {
        for (above, expected) in [
            ("starting|listening", ""),
            ("error: retrying|panic: no port|goroutine 1", "panic: no port|..."),
            ("thread 'main' panicked at a.rs:1:|no port", "thread 'main' panicked at a.rs:1:|no port"),
            (
                "java.lang.IllegalStateException: boot|\tat ErrorHandler|Caused by: no port",
                "java.lang.IllegalStateException: boot|Caused by: no port|...",
            ),
            ("  at handleError", ""),
        ] {
            let frames = vec!["  frame".to_owned(); LAST_LINES];
            let shown = excerpt(above.split('|').map(String::from).chain(frames.clone()).collect());
            let (first, last) = shown.split_at(shown.len() - LAST_LINES);
            assert_eq!((first.join("|"), last), (expected.into(), &frames[..]));
        }
    }
}
