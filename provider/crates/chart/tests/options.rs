//! What a request can turn on and off.

use davit_chart::{Request, ValuesLayer};
use davit_marks::{Marked, Marks};
use serde_json::json;

use super::{chart, with_request};

const SUBCHART: (&str, &str) = ("charts/db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0\n");

#[test]
fn the_notes_of_subcharts_follow_on_request_and_keep_their_secrets() {
    let notes = [("templates/NOTES.txt", "own\n"), ("charts/db/templates/NOTES.txt", "use {{ .Values.password }}")];
    let chart = chart(&[SUBCHART, notes[0], notes[1]]).unwrap();
    let mut secret = Marked::from(json!({"db": {"password": "hunter2"}}));
    secret.mark("/db/password", Marks::SECRET);
    let values = &[ValuesLayer::Typed(secret)];
    for (adds_subchart_notes, text) in [(false, "own\n"), (true, "own\n\nuse hunter2")] {
        let notes = with_request(|it| chart.render(&Request { values, adds_subchart_notes, ..it })).unwrap().notes;
        assert_eq!((notes.at("").has(Marks::SECRET), notes.value), (adds_subchart_notes, json!(text)));
    }
}

#[test]
fn the_schemas_can_be_skipped() {
    let chart = chart(&[SUBCHART, ("charts/db/values.schema.json", r#"{"required": ["size"]}"#)]).unwrap();
    let renders = |skips_schema| with_request(|it| chart.render(&Request { skips_schema, ..it })).is_ok();
    assert_eq!([false, true].map(renders), [false, true]);
}
