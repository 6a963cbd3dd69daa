//! Compares with the answers of Helm 4.2.0, which `tables/record.py` keeps in the tables.

use davit_template::{Engine, Error, Map, Str};

use crate::{render_with, with_stack};

fn render(case: &str) -> Result<Str, Error> {
    let mut engine = Engine::new();
    engine.add("case", case.replace('⏎', "\n"))?;
    let data = Map::from_iter([("json", include_str!("../tables/data.json"))]);
    render_with(&mut engine, r#"{{ include "case" (fromJson .json) | quote }}"#, &data.into())
}

fn check(table: &'static str) {
    with_stack(move || {
        let lines: Vec<_> = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
        let mut differences = Vec::new();
        for pair in lines.chunks(2) {
            let (case, expected) = (pair[0], pair[1].strip_prefix("  => ").expect("each case has an answer"));
            match render(case) {
                Ok(text) if text.lossy() == expected => {}
                Err(_) if expected == "error" => {}
                Ok(text) => differences.push(format!("{case}\n  Helm: {expected}\n  ours: {}", text.lossy())),
                Err(error) => differences.push(format!("{case}\n  Helm: {expected}\n  ours: {}", error.message)),
            }
        }
        assert!(differences.is_empty(), "\n{}", differences.join("\n"));
    });
}

#[test]
fn the_language_matches_helm() {
    check(include_str!("../tables/language.txt"));
}

#[test]
fn printing_matches_helm() {
    check(include_str!("../tables/printing.txt"));
}

#[test]
fn text_functions_match_helm() {
    check(include_str!("../tables/text.txt"));
}

#[test]
fn data_functions_match_helm() {
    check(include_str!("../tables/data.txt"));
}
