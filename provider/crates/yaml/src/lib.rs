//! The YAML dialect that Helm reads and writes: go-yaml v2 as seen through `sigs.k8s.io/yaml`.
//!
//! Reading follows YAML 1.1 (`yes` and `off` are booleans, `010` is octal) and yields the data model of JSON: aliases
//! and merge keys are expanded, keys become strings, timestamps stay strings, and the last duplicate key wins.
//!
//! | To get | Use |
//! |---|---|
//! | text from a file's bytes (BOM, UTF-16) | [`decode`] |
//! | a [`serde_json::Value`] | [`to_json`], [`to_json_documents`] |
//! | a value of your own type | [`build`] with a [`Builder`] |
//! | a few fields, or only a verdict | [`parse`] with a [`Sink`] |
//! | every document of a stream | [`Parser`] |
//! | YAML text | [`from_json`], or an [`Emitter`] for your own type |
//!
//! ```
//! let value = davit_yaml::to_json("debug: yes\nmode: 0644\n")?;
//! assert_eq!(value, serde_json::json!({"debug": true, "mode": 420}));
//! assert_eq!(davit_yaml::from_json(&value, davit_yaml::Dialect::Standard)?, "debug: true\nmode: 420\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod emitter;
mod encoding;
mod error;
mod json;
mod parser;
mod resolve;
mod sink;
#[cfg(test)]
mod tests;

pub use emitter::{Dialect, Emitter, sort_keys};
pub use encoding::decode;
pub use error::{EmitError, Error};
pub use json::{from_json, to_json, to_json_documents};
pub use parser::Parser;
pub use sink::{Builder, Scalar, Sink, Span};

/// The deepest nesting of collections that is read or written.
pub const MAX_DEPTH: usize = 500;

/// The most nodes that anchors and aliases may copy in one text.
pub const MAX_ALIAS_NODES: usize = 2_000_000;

/// How many nodes aliases may copy for each that is written, so that a small text stays small. Helm allows 99, but
/// counts a merged node once where this parser copies it twice.
const ALIAS_NODES_PER_NODE: usize = 250;

/// The most bytes of strings that anchors and aliases may copy in one text.
pub const MAX_ALIAS_BYTES: usize = 128 << 20;

/// Sends the first document of `text` to `sink`, and tells whether there was one. Pass `&mut ()` only to validate.
///
/// Like go-yaml's `Unmarshal`, it ignores whatever follows that document, even a line that is merely indented less
/// than the first.
pub fn parse(text: &str, sink: &mut impl Sink) -> Result<bool, Error> {
    Parser::new(text).next_document(sink)
}

/// Builds the first document of `text`, as [`parse`] reads it. Text with only blanks and comments gives `None`.
pub fn build<B: Builder>(text: &str, builder: &mut B) -> Result<Option<B::Value>, Error> {
    Parser::new(text).build_next(builder)
}
