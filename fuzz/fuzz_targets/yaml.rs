//! Any bytes are read or refused with a place, and what was read can be written and read again.

#![no_main]

use davit_yaml::{Dialect, EmitError, decode, from_json, parse, to_json, to_json_documents};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = decode(bytes) else { return };
    if let Err(error) = to_json_documents(&text) {
        assert!(error.offset <= text.len(), "{error}");
    }
    let first = to_json(&text);
    assert_eq!(parse(&text, &mut ()).err(), first.as_ref().err().cloned(), "validating and building disagree");
    let Ok(value) = first else { return };
    // As in Helm, some characters and long keys cannot be written, U+0085 becomes a space, and `<<` gets no quotes.
    let json = value.to_string();
    match from_json(&value, Dialect::Standard) {
        Ok(_) if json.contains('\u{85}') || json.contains("<<") => {}
        Ok(written) => assert_eq!(to_json(&written), Ok(value), "{written}"),
        Err(error) => assert!(matches!(error, EmitError::ControlCharacter | EmitError::UnsupportedKey), "{error}"),
    }
});
