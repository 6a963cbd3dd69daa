//! Finds the values by their text, in what an earlier version of davit stored without marks.

use aho_corasick::{AhoCorasick, MatchKind};
use davit_marks::{GENERAL_STAND_IN, SHORTEST_SECRET, Secrets};

use super::Given;
use crate::model::placeholder;

pub struct Search<'a> {
    given: &'a [Given],
    /// Those of `given` that are long enough to be looked for inside a longer text.
    long: Vec<&'a Given>,
    automaton: Option<AhoCorasick>,
    encodings: Secrets,
}

impl<'a> Search<'a> {
    pub fn new(given: &'a [Given]) -> Self {
        let long: Vec<_> = given.iter().filter(|it| it.text.len() >= SHORTEST_SECRET).collect();
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::LeftmostLongest).ascii_case_insensitive(true);
        let automaton = builder.build(long.iter().map(|it| &it.text)).ok();
        let encodings = Secrets::new(given.iter().filter(|it| !it.is_harmless).map(|it| it.text.as_str()), []);
        Self { given, long, automaton, encodings }
    }

    /// What stands for `text`, if it holds a value. Doing this twice changes nothing more.
    pub fn stand_in(&self, text: &str) -> Option<String> {
        if let Some(found) = placeholder::found_in(text) {
            return found.starts_with("(sensitive").then(|| found.into());
        }
        if let Some(given) = self.given.iter().find(|it| it.text == text) {
            return Some(given.stand_in.to_string());
        }
        let Some(automaton) = &self.automaton else { return Some(GENERAL_STAND_IN.into()) };
        let (mut shown, mut rest, mut done) = (String::new(), String::new(), 0);
        for found in automaton.find_iter(text) {
            shown.extend([&text[done..found.start()], &self.long[found.pattern()].stand_in]);
            rest.extend([&text[done..found.start()], "\n"]);
            done = found.end();
        }
        if self.encodings.are_in(&(rest + &text[done..])) {
            return Some(GENERAL_STAND_IN.into());
        }
        (done > 0).then(|| shown + &text[done..])
    }
}
