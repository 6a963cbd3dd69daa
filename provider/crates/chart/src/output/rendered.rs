//! The result of a render.

use std::collections::BTreeMap;

use davit_marks::{Marked, Marks};
use davit_template::generated::Generated;

use super::documents::{CrdFile, Document, Output};

/// The result of a render.
pub struct Rendered {
    /// The root chart's `NOTES.txt` as a string, which is empty if there is none.
    pub notes: Marked,
    /// The merged layers, as Helm's `config`.
    pub user_values: Marked,
    /// The generated values that were used.
    pub generated: Generated,
    /// Once the unknowns are known, there may be other objects and fields.
    pub unknown_decided_structure: bool,
    /// If so, whether all that mattered of them was whether they are empty.
    pub only_emptiness_decided: bool,
    /// The arguments for which `APIVersions.Has` answered false.
    pub absent_apis: Vec<String>,
    /// The text of every hidden span in the output, for scrubbing logs.
    pub secrets: Vec<String>,
    pub warnings: Vec<String>,
    /// Whether a given key is missing from the defaults. If none is, no value is unused.
    pub has_undeclared_values: bool,
    pub(crate) crds: Vec<CrdFile>,
    pub(crate) outputs: Vec<Output>,
    /// In the order of their kinds.
    pub(crate) documents: Vec<Document>,
    /// After a post-renderer, the marks of each output's object, which its text no longer has.
    pub(crate) carried_marks: Vec<BTreeMap<String, Marks>>,
    pub(crate) carried_key_stand_ins: BTreeMap<String, String>,
}

impl std::fmt::Debug for Rendered {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rendered")
            .field("documents", &self.documents.len())
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}
