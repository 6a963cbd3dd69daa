//! The argument of `--set` and its kin gives a map, or an error that names the flag.

#![no_main]

use davit_chart::{SetKind, ValuesLayer};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| {
    // `--set-file` has the grammar of `--set-string`, and would read whatever path the fuzzer makes up.
    let [typed, string, _, _] = [SetKind::Typed, SetKind::String, SetKind::Json, SetKind::Literal].map(|kind| {
        match (ValuesLayer::Set { kind, text: text.to_owned() }).alone() {
            Ok(values) => {
                assert!(values.value.is_object());
                true
            }
            // A long list exceeds the small limit on memory that a fuzzer gets.
            Err(error) if error.to_string().starts_with("the size of all") => true,
            Err(error) => {
                assert!(error.to_string().starts_with("--set"), "{error}");
                false
            }
        }
    });
    // A null is the one scalar that a later assignment may descend into.
    if !text.replace('\\', "").to_ascii_lowercase().contains("null") {
        assert_eq!(typed, string, "--set and --set-string disagree about the grammar");
    }
});
