//! Any source renders or is refused within the limits, and neither shows a secret.

#![no_main]

use std::sync::LazyLock;

use davit_marks::{Marked, Marks};
use davit_template::{Engine, Offline, Value, limits};
use libfuzzer_sys::{Corpus, fuzz_target};

const SECRET: &str = "zqxjkvwpfm";

/// These functions are slow by design.
const SLOW: [&str; 6] = ["bcrypt", "htpasswd", "derivePassword", "genPrivateKey", "genCA", "SignedCert"];

fuzz_target!(|source: &[u8]| -> Corpus {
    let holds = |part: &[u8]| source.windows(part.len()).any(|window| window == part);
    // The fuzzer learns the operands of comparisons, so it would soon spell the secret out in a template.
    if SLOW.iter().any(|name| holds(name.as_bytes())) || SECRET.as_bytes().windows(3).any(holds) {
        return Corpus::Reject;
    }
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(limits::STACK_SIZE).spawn_scoped(scope, || render(source)).unwrap();
    });
    Corpus::Keep
});

fn render(source: &[u8]) {
    let mut engine = Engine::new();
    let rendered = engine
        .add("main", source.to_vec())
        .and_then(|()| engine.render("main", &Value::from_marked(&DATA), &Offline::default()));
    let shown = match rendered {
        Ok(text) => {
            let bounds = text.spans().iter().flat_map(|span| [span.start, span.end]);
            assert!(bounds.chain([text.len()]).is_sorted(), "the marked spans are out of order");
            text.redacted()
        }
        Err(error) => error.to_string(),
    };
    assert!(!shown.contains(SECRET), "{shown}");
}

/// The data that the seeds were written for, with a secret and an unknown in it.
static DATA: LazyLock<Marked> = LazyLock::new(|| {
    let json = include_str!("../../provider/crates/template/tests/tables/data.json");
    let mut json: serde_json::Value = serde_json::from_str(json).unwrap();
    json["secret"] = SECRET.into();
    json["map"]["b"]["c"] = SECRET.into();
    let mut data = Marked::from(json);
    data.mark("/secret", Marks::SECRET);
    data.mark("/map/b/c", Marks::SECRET);
    data.mark("/empty", Marks::UNKNOWN);
    data
});
