//! Why a chart cannot be loaded or rendered.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// No variant holds hidden text.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or folder cannot be read.
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: std::io::Error },
    /// A file of the chart, a values file or a template's output is not what it must be.
    #[error("{file}{}: {problem}", line.map(|line| format!(":{line}")).unwrap_or_default())]
    File { file: String, line: Option<usize>, problem: String },
    /// A template does not parse, or fails.
    #[error(transparent)]
    Template(#[from] davit_template::Error),
    /// The values break a `values.schema.json`. Each item names a value's path and the rule.
    #[error("the values do not meet the chart's schema:\n- {}", .0.join("\n- "))]
    Schema(Vec<String>),
    /// A render failed after it had asked `APIVersions.Has` in vain for `apis`, which may be why.
    #[error("{cause}")]
    WithoutApis { cause: Box<Error>, apis: Vec<String> },
    /// The release name, the values or the cluster do not suit the chart.
    #[error("{0}")]
    Request(String),
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    pub(crate) fn in_file(file: impl Display, problem: impl Into<String>) -> Self {
        Self::File { file: file.to_string(), line: None, problem: problem.into() }
    }

    pub(crate) fn at_line(file: &str, line: usize, problem: impl Into<String>) -> Self {
        Self::File { file: file.to_owned(), line: Some(line), problem: problem.into() }
    }

    /// A fault in the YAML document that follows the text `before` in `file`.
    pub(crate) fn yaml(file: &str, before: &str, error: &davit_yaml::Error) -> Self {
        let line = line_at(before.as_bytes(), before.len()) + error.line - 1;
        let hint = error.hint.map(|hint| format!(" ({hint})")).unwrap_or_default();
        Self::at_line(file, line, format!("invalid YAML at column {}: {}{hint}", error.column, error.problem))
    }
}

/// The number, from 1, of the line that holds `offset`.
pub(crate) fn line_at(text: &[u8], offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &text[..offset]).count() + 1
}
