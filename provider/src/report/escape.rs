//! Keeps users' text from acting as Markdown.
//!
//! Escaping would not stop GitHub from finding mentions, references and links, as it looks for them after rendering.
//! It leaves only code alone, so all such text goes into code.

/// Renderers give up on very long runs of backticks, and would then read a code span's content as Markdown.
const LONGEST_RUN: usize = 16;

/// The text on one line, without the characters that hide or reorder others.
pub fn one_line(text: &str) -> String {
    let visible = |letter: char| match letter {
        '\n' | '\r' | '\t' | '\u{2028}' | '\u{2029}' => ' ',
        '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            '\u{fffd}'
        }
        _ if letter.is_control() => '\u{fffd}',
        _ => letter,
    };
    text.chars().map(visible).collect()
}

/// At most `most` characters of the text, and a sign if it has more.
pub fn clipped(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// A code span.
pub fn code(text: &str) -> String {
    let run = "`".repeat(LONGEST_RUN);
    let text = one_line(text).replace(&run, &format!("{run} "));
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let (ticks, padding) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    if text.trim().is_empty() { String::new() } else { format!("{ticks}{padding}{text}{padding}{ticks}") }
}

/// A code span for a table, where a bar ends the cell even within code.
pub fn cell(text: &str) -> String {
    // Renderers disagree on whether a backslash can escape the backslash before a bar.
    code(&text.replace("\\|", "\\ |")).replace('|', "\\|")
}

/// Code for a line of HTML, where Markdown is not read.
pub fn html_code(text: &str) -> String {
    format!("<code>{}</code>", one_line(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn text_is_put_into_code() {
        for (found, expected) in [
            (code("@a #1 <b>"), "`@a #1 <b>`"),
            (code("`a``\n# b"), "``` `a`` # b ```"),
            (code(" "), ""),
            (cell("a|b\\|c"), "`a\\|b\\ \\|c`"),
            (html_code("</code>\n\n&"), "<code>&lt;/code&gt;  &amp;</code>"),
            (one_line("a\u{202e}b\u{1b}"), "a\u{fffd}b\u{fffd}"),
            (clipped("äöü", 2), "äö…"),
        ] {
            assert_eq!(found, expected);
        }
    }

    proptest! {
        #[test]
        fn no_text_ends_its_span_or_its_cell(text in "x([`|\\\\\n\r <@é]|`{10,90}){0,30}") {
            let span = cell(&text);
            let runs: Vec<_> = span.split(|letter| letter != '`').map(str::len).filter(|run| *run > 0).collect();
            prop_assert!(span.starts_with('`') && span.ends_with('`') && !span.contains(['\n', '\r']));
            prop_assert!(runs[0] == runs[runs.len() - 1] && runs[0] <= LONGEST_RUN + 1);
            prop_assert!(runs[1..runs.len() - 1].iter().all(|run| *run < runs[0]));
            prop_assert!(!span.contains("\\\\|") && !span.replace("\\|", "").contains('|'));
        }
    }
}
