//! The one error type of plans and runs.

use std::fmt::Display;

/// Why a plan or a step failed. The message is complete: it names the object and says what to do.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The inputs or the chart are at fault.
    Input,
    /// The chart or a values file cannot be had.
    Source,
    /// The API server refused a request or could not be reached.
    Cluster,
    /// The release or an object belongs to someone else.
    Ownership,
    /// The release record cannot be read or written, or another run holds it.
    Record,
    /// An object or a hook failed, or was not ready in time.
    NotReady,
    /// The run was cancelled, or another of its steps failed.
    Stopped,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl ErrorKind {
    pub fn error(self, message: impl Display) -> Error {
        Error { kind: self, message: message.to_string() }
    }
}

impl From<davit_chart::Error> for Error {
    fn from(error: davit_chart::Error) -> Self {
        ErrorKind::Input.error(error)
    }
}

/// One error that lists `faults`, if there are any.
pub fn together(faults: Vec<Error>) -> Result<()> {
    const MOST_LISTED: usize = 10;
    let Some(first) = faults.first() else { return Ok(()) };
    let mut lines: Vec<_> = faults.iter().take(MOST_LISTED).map(|fault| fault.message.clone()).collect();
    if faults.len() > MOST_LISTED {
        lines.push(format!("and {} more", faults.len() - MOST_LISTED));
    }
    Err(first.kind.error(lines.join("\n")))
}
