//! Says what davit was doing when the cluster refused a request.

use davit_plan::model::error::{ErrorKind, Result};

/// Names the action under way when a request fails.
pub trait During<T> {
    fn during(self, action: impl FnOnce() -> String) -> Result<T>;
}

impl<T> During<T> for Result<T, davit_cluster::Error> {
    fn during(self, action: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|error| {
            let is_unlocked = matches!(error, davit_cluster::Error::Withheld(_));
            let kind = if is_unlocked { ErrorKind::Record } else { ErrorKind::Cluster };
            kind.error(format_args!("cannot {}: {error}", action()))
        })
    }
}
