//! The text that a release's `NOTES.txt` files give.

use davit_marks::{Marked, Marks};

use crate::output::documents::Output;

/// The notes of the chart `name`, and if asked for, those of its subcharts in the order of their paths.
pub(super) fn gather(outputs: &[Output], name: &str, adds_subcharts: bool) -> Marked {
    let own = format!("{name}/templates/NOTES.txt");
    let is_subcharts = |output: &Output| !output.subchart.is_empty() && output.source.ends_with("/templates/NOTES.txt");
    let mut parts: Vec<_> =
        outputs.iter().filter(|output| output.source == own || (adds_subcharts && is_subcharts(output))).collect();
    parts.sort_by_key(|output| (output.source != own, &output.source));
    let texts = parts.iter().map(|output| String::from_utf8_lossy(&output.text)).filter(|text| !text.is_empty());
    let mut notes = Marked::from(serde_json::Value::from(texts.collect::<Vec<_>>().join("\n")));
    let marks = parts.iter().fold(Marks::NONE, |marks, output| marks | output.marks_in(0..output.text.len()));
    notes.mark("", marks.without(Marks::FROM_VALUES));
    if marks.has(Marks::FROM_VALUES) {
        let shown = parts.iter().map(|output| output.redacted(0..output.text.len(), str::to_owned));
        notes.mark("", Marks::from_values(&shown.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")));
    }
    notes
}
