//! Warns of the keys in the values that the chart does not use.

use davit_chart::UnusedValue;
use davit_marks::{Marked, Marks, child};

/// How many keys are named.
const MOST_LINES: usize = 10;

/// `values` is the input of that name. The keys within a map that the engine marks as secret are a part of the secret,
/// so they are only counted.
pub fn lines(unused: &[UnusedValue], values: Option<&Marked>) -> Vec<String> {
    let is_secret = |path: &[String]| {
        let (Some(values), Some((key, parents))) = (values, path.split_last()) else { return false };
        let parent = parents.iter().fold(String::new(), |pointer, key| child(&pointer, key));
        values.at(&parent).has(Marks::HIDDEN) && values.value.pointer(&child(&parent, key)).is_some()
    };
    let named = unused.iter().filter(|unused| !is_secret(&unused.path)).take(MOST_LINES);
    let mut lines: Vec<_> = named.map(|unused| format!("? {unused}")).collect();
    let (rest, more) = (unused.len() - lines.len(), if lines.is_empty() { "secret" } else { "more" });
    if rest > 0 {
        let keys = if rest == 1 { "key" } else { "keys" };
        lines.push(format!("? values: the chart does not use {rest} {more} {keys}. `davit lint` lists them all."));
    }
    lines
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_a_few_keys_and_no_secret_one() {
        let mut values = Marked::from(json!({"vault": {"hunter2": 1}, "pasword": "x"}));
        values.mark("/vault", Marks::SECRET);
        values.mark("/pasword", Marks::SECRET);
        for (paths, count, last) in [
            ("pasword", 1, "? values.pasword: the chart does not use it."),
            ("vault.fromAnotherInput", 1, "? values.vault.fromAnotherInput: the chart does not use it."),
            ("vault.hunter2", 1, "? values: the chart does not use 1 secret key. `davit lint` lists them all."),
            (
                "a b c d e f g h i j k l",
                11,
                "? values: the chart does not use 2 more keys. `davit lint` lists them all.",
            ),
        ] {
            let unused = |path: &str| UnusedValue { path: path.split('.').map(Into::into).collect(), nearest: None };
            let lines = lines(&paths.split(' ').map(unused).collect::<Vec<_>>(), Some(&values));
            assert_eq!((lines.len(), lines[lines.len() - 1].as_str()), (count, last));
        }
    }
}
