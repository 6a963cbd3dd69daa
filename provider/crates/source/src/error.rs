//! Why a chart cannot be had, or cannot be trusted.

/// No variant holds a credential: a URL is shown without its user, password and query.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A path is missing, or a server cannot be reached, refuses, or has no such chart.
    #[error("{0}")]
    Unavailable(String),
    /// The request, or what a server sent, makes no sense.
    #[error("{0}")]
    Invalid(String),
    /// A digest or a signature does not hold.
    #[error("{0}")]
    Verification(String),
    /// The chart's files do not load.
    #[error(transparent)]
    Chart(#[from] davit_chart::Error),
}

impl Error {
    /// Whether the chart could not be had, as opposed to being invalid or failing verification.
    pub fn is_unavailable(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::Chart(davit_chart::Error::Io { .. }))
    }

    /// Says what was under way.
    pub(crate) fn during(self, action: &str) -> Self {
        self.reworded(|message| format!("{action}: {message}"))
    }

    pub(crate) fn reworded(self, reword: impl FnOnce(String) -> String) -> Self {
        let message = reword(self.to_string());
        match self {
            Self::Verification(_) => Self::Verification(message),
            _ if self.is_unavailable() => Self::Unavailable(message),
            _ => Self::Invalid(message),
        }
    }
}
