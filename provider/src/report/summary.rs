//! Reads the text in which the provider has summed a release's change up.

use super::model::Line;

#[derive(Debug, PartialEq)]
pub struct Summary<'a> {
    pub release: &'a str,
    /// Such as `upgrade to revision 2`.
    pub action: &'a str,
    pub chart: &'a str,
    pub lines: Vec<Line>,
}

/// `None` if the text does not start with a headline.
pub fn parse(text: &str) -> Option<Summary<'_>> {
    let mut rows = text.lines();
    let (release, rest) = rows.next()?.split_once(": ")?;
    let (action, rest) = rest.split_once(" (")?;
    let (chart, remark) = rest.split_once(')')?;
    if !release.contains('/') || release.contains(' ') || !action.contains("revision") {
        return None;
    }
    let remark = remark.trim_start_matches([',', ':', ' ']);
    let mut lines = Vec::from_iter((!remark.is_empty()).then(|| Line::new('#', remark)));
    for row in rows.filter(|row| !row.trim().is_empty()) {
        let mut letters = row.strip_prefix("  ").unwrap_or_default().chars();
        match (letters.next(), letters.next(), lines.last_mut()) {
            (Some(mark), Some(' '), _) if "!-=*>+~?".contains(mark) => lines.push(Line::new(mark, letters.as_str())),
            (_, _, Some(last)) => last.continuation.push(row.trim().into()),
            (_, _, None) => lines.push(Line::new('#', row.trim())),
        }
    }
    Some(Summary { release, action, chart, lines })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_line_of_a_text_is_no_deletion() {
        let text = "a/b: upgrade to revision 2 (app 1 -> 2)\n  ~ ConfigMap c: data.a:\n      - old\n  - delete Job j\n";
        let edit = Line { continuation: vec!["- old".into()], ..Line::new('~', "ConfigMap c: data.a:") };
        let lines = vec![edit, Line::new('-', "delete Job j")];
        let expected = Summary { release: "a/b", action: "upgrade to revision 2", chart: "app 1 -> 2", lines };
        assert_eq!(parse(text), Some(expected));
    }

    #[test]
    fn other_messages_are_no_summary() {
        for text in ["", "changed in the cluster: data.a", "a/b: waiting (1 of 2)", "warning: a/b: revision 2 (x)"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
